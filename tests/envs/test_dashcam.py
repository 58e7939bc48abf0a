"""The rig that each episode draws anew, and the body's sway."""

import math

import gymnasium as gym
import numpy as np
import pytest
from helpers import EGO
from scipy import signal

from dreamland import Episode, Mount, SemanticClass
from dreamland.agents import expert_action
from dreamland.renderers.replay import replay
from dreamland.world.actors import to_table
from dreamland.world.camera import Rig, dashcam_mount
from dreamland.world.suspension import sways_along

ID = "DreamlandCityDrive-v0"
OPTIONS = {"size": (36, 64), "renderer": "sim", "device": "cpu", "channels": ("depth", "semantic", "instance")}


def track(speeds, headings=0.0):
    rows = to_table([EGO]).repeat(len(speeds))
    rows["speed"] = speeds
    rows["heading"] = headings
    return rows


def test_the_pitch_is_that_of_a_damped_spring():
    accelerations = np.random.default_rng(0).uniform(-6, 3, 40)
    speeds = 100 + np.concatenate([[0], np.cumsum(accelerations * 0.1)])
    omega = 2 * math.pi * 1.3
    spring = signal.lti([omega**2 * math.radians(3) / 9.81], [1, 2 * 0.35 * omega, omega**2])
    _, expected, _ = signal.lsim(spring, [*accelerations, 0], np.arange(41) * 0.1, interp=False)
    np.testing.assert_allclose(sways_along(track(speeds), 0.1)[:, 0], expected, atol=1e-9)


def test_the_nose_dips_under_braking_and_the_body_leans_out_of_a_bend():
    rig = Rig(Mount(sprung=True), (36, 64))
    braking = track(30 - 0.5 * np.arange(40))
    ((pose,),) = rig.poses(braking[-1:], sways_along(braking, 0.1)[-1:])
    assert math.degrees(math.asin(pose[2, 2])) == pytest.approx(-3 * 5 / 9.81, abs=0.01)
    turning_left = track([10] * 40, (2.5 + 0.04 * np.arange(40) + math.pi) % (2 * math.pi) - math.pi)
    ((pose,),) = rig.poses(turning_left[-1:], sways_along(turning_left, 0.1)[-1:])
    assert math.degrees(math.asin(pose[2, 0])) == pytest.approx(-5 * 4 / 9.81, abs=0.01)  # its right sinks


def test_dashcams_differ_between_episodes():
    mounts = [dashcam_mount(seed) for seed in range(200)]
    assert np.ptp([mount.position[2] for mount in mounts]) > 0.6
    assert np.ptp([mount.pitch for mount in mounts]) > math.radians(10)
    assert np.ptp([mount.fov for mount in mounts]) > math.radians(55)


@pytest.mark.parametrize("cameras", ["front", "dashcam"])
def test_the_reported_camera_agrees_with_depth_classes_and_ids(closed, cameras):
    env = closed(gym.make(ID, cameras=cameras, **OPTIONS))
    env.reset(seed=3)
    tilts = []
    actors_seen = 0
    for _ in range(30):
        observation, *_ = env.step(expert_action(env))
        camera = env.unwrapped.camera
        tilts.append(camera.pose[2, 2])
        points = camera.unproject(observation["depth"])
        is_near = observation["depth"] < 60
        assert np.abs(points[is_near & (observation["semantic"] == SemanticClass.ROAD), 2]).max() < 0.01
        for actor in env.unwrapped.actors:
            own = points[observation["instance"] == actor.id]
            actors_seen += len(own) > 0
            assert (np.linalg.norm(own - actor.position, axis=-1) < np.linalg.norm(actor.size) / 2 + 0.3).all()
    assert actors_seen
    assert (np.ptp(tilts) > 0.005) == (cameras == "dashcam")


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_replays_of_a_batch_give_the_frames_that_it_gave(closed, tmp_path, mode):
    envs = closed(gym.make_vec(ID, 2, autoreset_mode=mode, cameras="dashcam", horizon=6, record=tmp_path, **OPTIONS))
    observations, _ = envs.reset(seed=0)
    seen = {depth.tobytes() for depth in observations["depth"]}
    for step in range(16):
        observations, _, _, _, info = envs.step(np.array([[0.2, 1.0], [0.0, 0.6]]))
        finals = [final["depth"] for final in info.get("final_obs", []) if final is not None]
        seen |= {depth.tobytes() for depth in [*observations["depth"], *finals]}
        if step == 1:
            seen.add(envs.reset(options={"reset_mask": np.array([True, False])})[0]["depth"][0].tobytes())
    envs.close()
    options = {"size": OPTIONS["size"], "cameras": "dashcam", "renderer": "sim", "device": "cpu"}
    episodes = [Episode.load(path) for path in tmp_path.iterdir()]
    replayed = {layers.depth[0].tobytes() for episode in episodes for layers, _ in replay(episode, **options)}
    assert len(replayed) > 25
    assert replayed <= seen


def test_a_saved_state_holds_the_mount_and_the_springs(closed):
    env = closed(gym.make(ID, cameras="dashcam", **OPTIONS))
    env.reset(seed=1)
    for _ in range(3):
        env.step([0.1, 1.0])
    state = env.unwrapped.get_state()
    first, *_ = env.step([0.0, -1.0])
    env.reset(seed=2)
    env.unwrapped.set_state(state)
    again, *_ = env.step([0.0, -1.0])
    np.testing.assert_array_equal(first["depth"], again["depth"])
