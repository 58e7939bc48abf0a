import csv
import json

import numpy as np
import pytest
import torch
from gymnasium import spaces
from helpers import drive

from dreamland.agents import runs
from dreamland.agents.evaluate import evaluate
from dreamland.agents.extractor import DreamlandExtractor
from dreamland.agents.runs import RunSettings
from dreamland.agents.train import train

SMALL = {
    "size": [40, 48],
    "channels": ["image", "depth", "semantic"],
    "map": "S",
    "horizon": 30,
    "renderer": "sim",
    "device": "cpu",
}


def test_the_expert_arrives_through_bends_junctions_and_traffic(make):
    env, arrived = make(channels=()), 0
    for scenario in range(8):
        env.reset(seed=0, options={"scenario": scenario})
        arrived += drive(env, 1000)[1][-1][4]["is_success"]
    assert arrived >= 7


def test_the_extractor_convolves_every_pixel_channel():
    shapes = {
        "image": (3, 40, 48),
        "depth": (40, 48),
        "semantic_left": (40, 48),
        "instance": (40, 48),
        "state": (5,),
        "lidar": (9,),
    }
    extractor = DreamlandExtractor(spaces.Dict({key: spaces.Box(0, 1, shape) for key, shape in shapes.items()}))
    zeros = {key: torch.zeros(2, *shape) for key, shape in shapes.items()}
    assert extractor(zeros).shape == (2, extractor.features_dim) and extractor.cnn[0].in_channels == 3 + 1 + 4 + 1
    for key in shapes:
        assert not extractor(zeros | {key: zeros[key] + 1}).equal(extractor(zeros))


@pytest.mark.parametrize("algorithm", ["ppo", "sac"])
def test_training_resumes_and_is_scored_on_test_maps(metadrive, tmp_path, monkeypatch, algorithm):
    monkeypatch.setattr(runs, "_ROLLOUT", 64)
    monkeypatch.setattr(runs, "SAC_WARM_UP", 54)
    settings, out, states = RunSettings(algorithm, SMALL, num_envs=2), tmp_path / "run", []
    for steps in (64, 128):
        train(settings, out, steps)
        states.append(torch.load(out / "checkpoint.pt", weights_only=True))
    assert [state["steps"] for state in states] == [64, 128]
    before, after = (
        torch.cat([tensor.flatten() for tensor in state["parameters"]["policy"].values()]) for state in states
    )
    assert 0 < (after - before).abs().max() < 0.02  # it went on from the same weights
    with (out / "episodes.csv").open() as file:
        assert [float(row["steps"]) for row in csv.DictReader(file)] == [60, 60, 124, 124]
    assert list((out / "tensorboard").glob("events*"))
    with pytest.raises(ValueError, match="num_envs was 2"):
        train(RunSettings(algorithm, SMALL, num_envs=3), out, 200)
    report = evaluate(str(out), {"renderer": "realtime", "prompt": "fog"}, tmp_path / "eval", episodes=2, videos=1)
    assert [row["scenario"] for row in report["episodes"]] == [100_000, 100_001] and report["options"]["size"] == [
        40,
        48,
    ]
    assert (tmp_path / "eval" / "episode-0.mp4").stat().st_size > 10_000


def test_a_slow_run_that_is_stopped_keeps_its_last_update(metadrive, tmp_path, monkeypatch):
    def step(progress):
        if progress.num_timesteps > 70:
            raise KeyboardInterrupt
        return True

    monkeypatch.setattr(runs, "_ROLLOUT", 64)
    monkeypatch.setattr("dreamland.agents.train.CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("dreamland.agents.train._Progress._on_step", step)
    with pytest.raises(KeyboardInterrupt):
        train(RunSettings("ppo", SMALL, num_envs=1), tmp_path, 1000)
    assert torch.load(tmp_path / "checkpoint.pt", weights_only=True)["steps"] == 64


def test_default_buffers_fit_in_memory(make):
    env = make(channels=("image", "depth", "semantic", "instance"))
    buffer = runs.build_model(RunSettings("sac"), env, "cpu", training=True).replay_buffer
    assert (
        2**30
        < sum(array.nbytes for part in (buffer.observations, buffer.next_observations) for array in part.values())
        <= 2**31
    )


def test_a_runs_file_cannot_choose_the_interpreter(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps(RunSettings(env={"python": "/bin/false", "map": 2}).as_json()))
    assert RunSettings.load(tmp_path).env == {"map": 2}


def test_baselines_rank_as_they_should(metadrive, tmp_path):
    options = {"channels": (), "map": "C", "traffic_density": 0, "horizon": 400}
    scores = {
        name: evaluate(name, options, tmp_path, episodes=3)["scores"] for name in ("expert", "straight", "random")
    }
    assert scores["expert"]["success"]["mean"] == scores["straight"]["out_of_road"]["mean"] == 1
    assert (np.diff([score["route_completion"]["mean"] for score in scores.values()]) < 0).all()
