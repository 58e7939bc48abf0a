"""The pixel driver and DAgger."""

import copy
import json

import gymnasium as gym
import numpy as np
import pytest
import safetensors.torch
import torch

from dreamland.agents import expert_action, load_driver
from dreamland.agents.evaluate import evaluate
from dreamland.agents.imitation.driver import SHIPPED, Driver
from dreamland.agents.imitation.learner import Learner
from dreamland.agents.imitation.lessons import Lessons, Memory, at_a_steady_pace, disagreement
from dreamland.agents.imitation.network import HINTS, PEDAL_EDGES, DriverNetwork, Prediction
from dreamland.agents.imitation.recorded import Recordings
from dreamland.agents.imitation.segmenter import cells_shape, classes_in_cells
from dreamland.cli import main

CITY = "DreamlandCityDrive-v0"
SIZE = (18, 34)


def observations(count, rng):
    return {
        "image": rng.integers(256, size=(count, *SIZE, 3), dtype=np.uint8),
        "state": rng.random((count, 5), np.float32),
        "command": rng.random((count, 4), np.float32),
    }


def lessons_of(observation, action):
    tensors = {key: torch.from_numpy(value) for key, value in observation.items()}
    hints = torch.full((len(action), HINTS), torch.nan)
    classes = classes_in_cells(torch.zeros((len(action), *SIZE), dtype=torch.uint8))
    return Lessons(**tensors, action=torch.tensor(action, dtype=torch.float32), hints=hints, classes=classes)


def test_the_pedal_is_a_quantile_of_its_distribution():
    rng = np.random.default_rng(0)
    logits = torch.from_numpy(rng.normal(0, 2, (50, len(PEDAL_EDGES) - 1))).float()
    pedals = DriverNetwork(SIZE).actions(Prediction(torch.zeros(50), logits, None, None))[:, 1]
    for shares, pedal in zip(logits.softmax(1).numpy(), pedals, strict=True):
        assert pedal == pytest.approx(np.interp(0.45, [0, *shares.cumsum()], PEDAL_EDGES), abs=1e-3)


def test_the_teacher_settles_at_its_own_pace_under_the_speed_limit(closed):
    envs = closed(gym.make_vec(CITY, 8, channels=(), state="motion", vehicles=0, pedestrians=0, device="cpu"))
    observation, _ = envs.reset(seed=0)
    fastest = 0
    for _ in range(200):
        observation, *_, info = envs.step(at_a_steady_pace(expert_action(envs), observation["state"]))
        fastest = max(fastest, info["velocity"].max())
        assert not info["infractions"].any()
    assert fastest == pytest.approx(8, abs=0.05)


def test_drivers_disagree_by_what_the_car_would_do():
    standing = np.array([[1 / 81, 0.5, 0.5, 0.5, 0.0]])
    moving = np.array([[30 / 81, 0.5, 0.5, 0.5, 0.0]])
    braking = np.array([[0.0, -0.3]])
    assert disagreement(braking, np.array([[0.0, 0.0]]), standing) == pytest.approx(0, abs=1e-6)
    assert disagreement(braking, np.array([[0.0, 0.0]]), moving) > 1
    assert disagreement(braking, np.array([[0.0, 0.8]]), standing) > 0.5
    assert disagreement(braking, np.array([[0.2, -0.3]]), moving) > 1


def test_memory_keeps_the_latest_lessons_whole():
    memory = Memory(SIZE, most_bytes=5 * (18 * 34 * 3 + np.prod(cells_shape(SIZE))), device="cpu")
    seen = observations(8, np.random.default_rng(0))
    lessons = lessons_of(seen, np.arange(16).reshape(8, 2) // 2)
    memory.add(lessons.rows(torch.arange(3)))
    assert set(memory.sample(100).action[:, 0].tolist()) == {0, 1, 2}
    memory.add(lessons.rows(torch.arange(3, 8)))
    sample = memory.sample(100)
    assert set(sample.action[:, 0].tolist()) == {3, 4, 5, 6, 7}
    np.testing.assert_array_equal(sample.image, seen["image"][sample.action[:, 0].long()])


def test_the_learner_learns_what_only_the_image_tells_and_its_file_keeps_that(tmp_path):
    rng = np.random.default_rng(0)
    torch.manual_seed(0)

    def views(count):
        seen = observations(count, rng)
        is_left = rng.random(count) < 0.5
        seen["image"][is_left, :, :17] //= 4
        seen["image"][~is_left, :, 17:] //= 4
        return seen, np.where(is_left[:, None], [0.2, 0.5], [-0.2, -0.2])

    driver = Driver(DriverNetwork(SIZE))
    learner = Learner(driver.network)
    for update in range(240):
        learner.update(lessons_of(*views(16)), share=update / 240)
    seen, wanted = views(40)
    actions = driver(seen)
    assert np.abs(actions - wanted).mean() < 0.05
    driver.save(tmp_path / "driver.safetensors")
    loaded = load_driver(tmp_path, "cpu")
    np.testing.assert_allclose(loaded(seen), actions, atol=0.005)
    one = loaded({key: value[3] for key, value in seen.items()})
    assert one.dtype == np.float32 and one == pytest.approx(actions[3], abs=0.005)


def test_a_restored_learner_goes_on_as_if_it_had_not_stopped():
    lessons = lessons_of(observations(8, np.random.default_rng(0)), np.full((8, 2), 0.1))
    first = Learner(DriverNetwork(SIZE))
    for _ in range(3):
        first.update(lessons, share=0)
    second = Learner(DriverNetwork(SIZE))
    second.restore(copy.deepcopy(first.state()))
    second._updates = first._updates  # a sitting warms up anew
    for learner in (first, second):
        torch.manual_seed(0)
        learner.update(lessons, share=0)
    torch.testing.assert_close(second.state(), first.state(), rtol=0, atol=0)


def test_a_checkpoint_with_only_adams_moments_resumes():
    """As 0.3.0 wrote it."""
    network = DriverNetwork(SIZE)
    adam = torch.optim.AdamW(network.parameters())
    sum(weight.sum() for weight in network.parameters()).backward()
    adam.step()
    learner = Learner(DriverNetwork(SIZE))
    learner.restore({"network": network.state_dict(), "optimiser": adam.state_dict()["state"]})
    learner.update(lessons_of(observations(8, np.random.default_rng(0)), np.zeros((8, 2))), share=0)
    for before, after in zip(network.hidden_weights(), learner.network.hidden_weights(), strict=True):
        assert 0 < (after - before).abs().max() < 1e-4


@pytest.mark.parametrize(
    "change",
    [
        {"image": np.zeros((34, 18, 3), np.uint8)},
        {"image": np.zeros((*SIZE, 3))},
        {"state": np.zeros(19)},
        {"command": None},
    ],
)
def test_other_observations_are_refused_by_name(change):
    one = {key: value[0] for key, value in observations(1, np.random.default_rng(0)).items()}
    with pytest.raises(ValueError, match=next(iter(change))):
        Driver(DriverNetwork(SIZE))(one | change)


def test_files_that_are_no_driver_are_refused(tmp_path):
    path = tmp_path / "driver.safetensors"
    Driver(DriverNetwork(SIZE)).save(path)
    whole = path.read_bytes()
    tensors = safetensors.torch.load(whole)
    header = {"format": "dreamland-driver", "version": 1, "size": SIZE, "cameras": "front"}

    def saved(tensors=tensors, **changes):
        return safetensors.torch.save(tensors, {"dreamland": json.dumps(header | changes)})

    cases = {
        "Cannot read": whole[:-100],
        "not a pixel driver": safetensors.torch.save(tensors),
        "upgrade Dreamland": saved(version=2),
        "size mismatch": saved(size=[144, 256]),
        "not finite": saved(tensors | {"view.bias": tensors["view.bias"] / 0}),
    }
    for message, content in cases.items():
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            load_driver(path, "cpu")


def record(folder, **options):
    with gym.make(CITY, size=SIZE, record=folder, renderer="sim", prompt="fog", device="cpu", **options) as env:
        env.reset(seed=0)
        return [env.step(expert_action(env))[0] for _ in range(6)]


def test_recorded_lessons_pair_each_view_with_its_own_state(tmp_path, closed, monkeypatch):
    monkeypatch.setattr("dreamland.agents.imitation.recorded.replace", lambda episode, **_: episode)  # its own look
    seen = record(tmp_path / "good", channels=("image", "command"), state="motion")
    drawing = {"size": SIZE, "cameras": "front", "renderer": "sim", "prompt": "fog", "device": "cpu"}
    lessons = closed(Recordings(tmp_path / "good", drawing, np.random.default_rng(0))).draw_next()
    _, firsts = np.unique(lessons.state[:, 0], return_index=True)
    by_speed = lessons.rows(torch.from_numpy(firsts[1:]))  # it pulls away, and the first is the reset's
    for key in ("state", "command", "image"):
        np.testing.assert_array_equal(getattr(by_speed, key), [observation[key] for observation in seen[:5]])
    record(tmp_path / "bad", channels=())
    with pytest.raises(ValueError, match="Record with state='motion'"):
        closed(Recordings(tmp_path / "bad", drawing, np.random.default_rng(0))).draw_next()


def test_dagger_drives_both_envs_resumes_and_can_be_started_from(metadrive, tmp_path, monkeypatch):
    monkeypatch.setattr("dreamland.agents.imitation.dagger._CPU_BATCH", 8)
    common = "rl train --algorithm dagger --envs 7 --renderer sim --prompt fog --device cpu -o horizon=10"

    def weights(name, arguments):
        assert main(f"{common} --out {tmp_path / name} {arguments}".split()) == 0
        return load_driver(tmp_path / name, "cpu").network.view.weight

    first = weights("run", "--road-envs 1 --size 34x18 --steps 80")
    second = weights("run", "--road-envs 1 --size 34x18 --steps 160")
    assert torch.load(tmp_path / "run" / "checkpoint.pt", weights_only=True)["steps"] == 160
    assert 0 < (second - first).abs().max() < 0.01  # it went on from the same weights
    assert weights("next", f"--env {CITY} --init {tmp_path / 'run'} --steps 7").equal(second)
    report = evaluate(str(tmp_path / "run"), {"city": 0, "device": "cpu"}, tmp_path / "eval", episodes=2, blank=True)
    assert report["env"] == CITY and report["options"]["state"] == "motion"


def test_the_shipped_driver_is_small_and_needs_its_image_to_follow_the_road(metadrive, tmp_path):
    assert SHIPPED.stat().st_size < 3e6
    options = {"device": "cpu", "horizon": 200, "map": "CC", "traffic_density": 0}

    def metres(blank):
        report = evaluate("driver", options, tmp_path, episodes=2, blank=blank)
        return report["scores"]["return"]["mean"]

    seeing = metres(blank=False)
    assert seeing > 50 and metres(blank=True) < seeing / 2
