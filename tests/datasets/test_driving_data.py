"""A data set's actions, rewards and labels, and its export to Minari, against the env that gave them."""

import json
from pathlib import Path

import datasets
import gymnasium as gym
import minari
import numpy as np
import pyarrow.parquet
import pytest

from dreamland.cli import main
from dreamland.datasets.shards import Split
from dreamland.renderers.labels.boxes import named_boxes

SAMPLES = Path(__file__).parents[1] / "samples"
CITY = "DreamlandCityDrive-v0"
CAMERAS = json.dumps({"front": {"sprung": True}, "back": {"yaw": 3.1}}, separators=(",", ":"))
COLLECT = f"dataset --env {CITY} --size 64x36 --device cpu"


def run(command):
    return main(command.split())


def rows_of(folder):
    return pyarrow.parquet.read_table(folder / "data/train-000000.parquet").to_pylist()


@pytest.fixture(scope="module")
def collected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driven") / "set"
    labels = f"--labels bev,boxes,flow --bev-size 40x32 --cameras {CAMERAS}"
    assert run(f"{COLLECT} --out {folder} --episodes 2 --steps 9 --hz 10 --policy straight --noise 0.2 {labels}") == 0
    return folder


def test_minari_loads_episodes_that_its_recovered_env_repeats(collected, tmp_path, monkeypatch, closed):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    channels = "image,depth,instance,lidar,command,bev,boxes,flow"
    assert run(f"minari {collected} --out {tmp_path}/dreamland/city-v0 --channels {channels}") == 0
    assert list(minari.list_local_datasets()) == ["dreamland/city-v0"]
    exported = minari.load_dataset("dreamland/city-v0")
    assert (exported.total_episodes, exported.total_steps) == (2, 18)
    env = closed(exported.recover_environment(device="cpu"))
    assert env.observation_space == exported.observation_space
    assert env.action_space == exported.action_space

    episode = exported[1]
    (reset,) = exported.storage.get_episode_metadata([1])
    steps = [(env.reset(seed=reset["seed"], options=reset["options"])[0], 0.0)]
    steps += [env.step(action)[:2] for action in episode.actions]
    for key, stored in episode.observations.items():
        tolerance = 1 / 128 if key.startswith("depth") else 1e-4 if key.startswith(("flow", "boxes")) else 0
        np.testing.assert_allclose(stored, [observation[key] for observation, _ in steps], atol=tolerance, err_msg=key)
    assert episode.rewards.tolist() == [reward for _, reward in steps[1:]]
    assert episode.truncations.tolist() == [False] * 8 + [True]
    assert np.abs(episode.actions[:, 0]).max() > 0.02  # the noise
    assert episode.infos["expert_waypoints"].shape == (10, 6, 2)


def test_hugging_face_reads_the_labels(collected, tmp_path):
    row = datasets.load_dataset(str(collected), cache_dir=str(tmp_path))["train"][10]
    assert (row["episode"], row["frame"], row["camera"]) == (0, 5, "front")
    assert np.shape(row["flow"]) == (36, 64, 2)
    assert np.array(row["flow"])[-1, 32, 1] < 0  # the road was farther off
    assert row["bev"].size == (40, 32)
    assert sorted(named_boxes(row["boxes"])["id"]) == np.unique(row["instance"])[1:].tolist()
    assert row["action"][1] == pytest.approx(0.3)


def test_sparse_samples_of_a_recorded_file_keep_its_return_and_its_ending(tmp_path, capsys):
    with gym.make(CITY, channels=(), record=tmp_path / "files", renderer="sim") as env:
        env.reset(seed=0)
        rewards = []
        terminated = False
        while not terminated:
            _, reward, terminated, _, _ = env.step([-0.3, 1.0])
            rewards.append(reward)
    (path,) = (tmp_path / "files").iterdir()
    assert run(f"dataset --from {path} --size 16x16 --out {tmp_path}/set --device cpu") == 0
    rows = [row for row in rows_of(tmp_path / "set") if row["action"] is not None]
    assert sum(row["reward"] for row in rows) == pytest.approx(sum(rewards))
    assert [row["terminated"] for row in rows] == [False] * (len(rows) - 1) + [True]
    assert rows[0]["lidar"] is None
    assert rows[0]["waypoints"][2][1] < -0.1  # to the right
    assert run(f"minari {tmp_path}/set --out {tmp_path}/out") == 2
    assert "--hz 10" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_discrete_actions_are_exported_as_they_were_taken(tmp_path):
    options = "--episodes 1 --steps 3 --hz 10 --policy straight -o discrete_action=True"
    assert run(f"{COLLECT} --out {tmp_path}/set {options}") == 0
    assert run(f"minari {tmp_path}/set --out {tmp_path}/out --channels state") == 0
    exported = minari.MinariDataset(tmp_path / "out/data")
    assert exported.action_space == gym.spaces.Discrete(25)
    assert exported[0].actions.tolist() == [17] * 3


def test_version_1_has_no_actions_and_goes_on_with_its_own_columns(tmp_path, capsys):
    old = SAMPLES / "episode-v1.npz"
    options = "--size 16x16 --device cpu"
    assert run(f"dataset --from {old} {options} --hz 10 --out {tmp_path}/new") == 0
    assert rows_of(tmp_path / "new")[0]["action"] is None
    for folder in (tmp_path / "new", SAMPLES / "dataset-v1"):
        assert run(f"minari {folder} --out {tmp_path}/out") == 2
        assert "has no actions" in capsys.readouterr().err
    assert run(f"dataset --from {old} {options} --out {tmp_path}/begun") == 0
    for record in (tmp_path / "begun").glob(".dreamland*"):
        record.unlink()
    manifest = tmp_path / "begun/dreamland.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 1}))
    shard = tmp_path / "begun/data/train-000000.parquet"
    shard.rename(shard.with_name("train-000009.parquet"))
    assert run(f"dataset --from {old} {options} --out {tmp_path}/begun") == 0
    (row,) = rows_of(tmp_path / "begun")
    assert set(row) == set(rows_of(SAMPLES / "dataset-v1")[0]) - {"render"}
    assert len(row["actors"][0]) == 11


@pytest.mark.parametrize(
    ("options", "message"),
    [("--labels flw", "Did you mean 'flow'"), ("--policy random", "take no policy"), ("--noise 0.1", "action_noise")],
)
def test_bad_options_are_named(tmp_path, capsys, options, message):
    assert run(f"dataset --from {SAMPLES}/episode-v1.npz --out {tmp_path}/set --device cpu {options}") == 2
    assert message in capsys.readouterr().err


def test_a_stored_data_set_of_version_2_opens(tmp_path):
    assert Split(SAMPLES / "dataset-v2", "train").batch([2]).sim.image.shape == (1, 18, 32, 3)
    assert run(f"minari {SAMPLES}/dataset-v2 --out {tmp_path}/out --channels flow,bev") == 0
    (episode,) = minari.MinariDataset(tmp_path / "out/data")
    np.testing.assert_allclose(episode.actions, [[0.1, 1.0], [-0.2, 0.5]])
    assert episode.observations["flow"].shape == (3, 18, 32, 2)


@pytest.mark.parametrize("channels", ["", "-o channels=lidar"])
def test_a_learnt_policy_sees_its_own_channels_while_all_are_logged(tmp_path, channels):
    train = f"rl train --env {CITY} --algorithm sac --observation state --envs 1 --steps 2 --device cpu {channels}"
    assert run(f"{train} --out {tmp_path}/run") == 0
    assert run(f"{COLLECT} --policy {tmp_path}/run --episodes 1 --steps 2 --out {tmp_path}/set") == 0
    (row,) = rows_of(tmp_path / "set")
    assert (len(row["lidar"]), len(row["command"])) == (240, 4)
    assert row["action"] != row["expert_action"]
