import gc
import json

import gymnasium as gym
import numpy as np
import psutil
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import assert_same, drive

from dreamland import Episode, Mount
from dreamland import SemanticClass as Kind
from dreamland.envs.scenarios import Scenarios
from dreamland.renderers.replay import replay
from dreamland.renderers.scenery.prompts import PromptWarning


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped version")
def test_gymnasiums_checker(env):
    check_env(env, skip_close_check=False)
    check_env(env.unwrapped, skip_render_check=True, skip_close_check=True)


def test_the_default_env(make):
    from stable_baselines3.common.env_checker import check_env

    env = make()
    observation, _ = env.reset(seed=0)
    assert {key: (value.shape, value.dtype) for key, value in observation.items()} == {
        "image": ((144, 256, 3), np.uint8),
        "state": ((19,), np.float32),
    }
    assert 2 < np.abs(observation["image"].astype(int) - env.unwrapped.layers.image).mean() < 25  # re-rendered
    check_env(env)
    assert json.loads(env.spec.to_json())["id"] == "DreamlandDrive-v0"


def test_every_channel_comes_from_one_state(env):
    env.reset(seed=0, options={"scenario": 2})
    seen = set()
    for _ in range(12):
        observation = drive(env, 10)[1][-1][0]
        points, actors = env.unwrapped.camera.unproject(observation["depth"]), {a.id: a for a in env.unwrapped.actors}
        assert np.abs(points[observation["semantic"] == Kind.ROAD][:, 2]).max() < 0.005
        for number in set(np.unique(observation["instance"])) - {0}:
            mine, actor = observation["instance"] == number, actors[number]
            assert (observation["semantic"][mine] == actor.kind).all()
            assert np.linalg.norm(points[mine] - actor.position, axis=1).max() <= np.linalg.norm(actor.size) / 2
            seen.add((number, actor.size))
    assert len(seen) == len(dict(seen)) > 0  # an id keeps its actor
    np.testing.assert_array_equal(env.render(), observation["image"])


@pytest.mark.parametrize("seed", [0, -7, 2**80, np.int32(5)])
def test_a_seed_repeats_bit_for_bit_whatever_ran_before(env, seed):
    def stream():
        first = env.reset(seed=seed)
        steps = [env.step(action) for action in np.random.default_rng(0).uniform((-0.1, 0), (0.1, 1), (15, 2))]
        return first, steps[-1], env.reset()

    first, second = stream(), (env.reset(seed=99), drive(env, 30), stream())[-1]
    for a, b in zip(first, second, strict=True):
        assert_same(a[0], b[0])
        assert a[1:] == b[1:]
    assert first[0][1]["scenario"] != first[2][1]["scenario"]


def test_random_traffic_and_noisy_lidar_repeat_too(make):
    env = make(
        channels=("lidar",), random_traffic=True, vehicle_config={"lidar": {"gaussian_noise": 0.1, "num_lasers": 30}}
    )
    runs = [(env.reset(seed=seed, options={"scenario": 1})[0], env.unwrapped.actors) for seed in (1, 2, 1)]
    assert_same(runs[0][0], runs[2][0])
    assert runs[0][1] == runs[2][1] != runs[1][1] and runs[0][0]["lidar"].shape == (30,)


def test_train_and_test_scenarios_are_disjoint(make):
    train, test, default = (Scenarios(None, split, None, None).numbers for split in ("train", "test", None))
    assert default == train and not set(train) & set(test)
    env = make(channels=(), split="test", num_scenarios=2)
    assert {env.reset(seed=seed)[1]["scenario"] for seed in range(6)} == set(test[:2])
    assert list(Scenarios(None, None, 40, 3).numbers) == [40, 41, 42]


def test_settings_reach_metadrive(make):
    env = make(channels=(), map="S", traffic_density=0, horizon=5, discrete_action=True, state="motion")
    env.reset(seed=0)
    results = drive(env, 10)[1]
    assert env.action_space == gym.spaces.Discrete(25) and env.unwrapped.actors == []
    assert [result[3] for result in results] == [False] * 4 + [True]
    speed, _, steering, throttle, _ = results[-1][0]["state"]
    assert (speed * 81 - 1) / 3.6 == pytest.approx(env.unwrapped.ego.speed, rel=1e-3) and (steering, throttle) == (
        0.5,
        1,
    )
    with pytest.raises(ValueError, match=r"Discrete\(25\)"):
        env.step(25)


def test_a_rig_gives_each_camera_its_keys(make):
    intrinsics = [[50, 0, 30], [0, 55, 20], [0, 0, 1]]
    cameras = {"front": Mount(intrinsics=intrinsics), "rear": {"yaw": np.pi}}
    env = make(cameras=cameras, size=(48, 70), channels=("image", "depth", "semantic", "top_down"))
    env.reset(seed=0)
    observation = drive(env, 40)[1][-1][0]
    assert observation in env.observation_space and env.unwrapped.camera.intrinsics.tolist() == intrinsics
    ego = env.unwrapped.ego
    behind = env.unwrapped.cameras["rear"].unproject(observation["depth_rear"])[
        observation["semantic_rear"] == Kind.ROAD
    ]
    assert len(behind) and (behind[:, 0] < ego.position[0]).all() and np.abs(behind[:, 2]).max() < 0.005
    assert np.abs(observation["image_rear"].astype(int) - observation["image"]).mean() > 5


def test_a_recorded_episode_draws_what_the_env_showed(make, tmp_path):
    env = make(record=tmp_path / "drives", prompt="sunset suburb")
    shown = [env.reset(seed=3)[0]["image"], *(result[0]["image"] for result in drive(env, 12)[1])]
    env.close()
    (path,) = (tmp_path / "drives").iterdir()
    np.testing.assert_array_equal([images[0] for _, images in replay(Episode.load(path), device="cpu")], shown)


def test_a_prompt_for_one_episode(env):
    day = env.reset(seed=0)[0]
    with pytest.warns(PromptWarning, match="zebras"):
        night = env.reset(seed=0, options={"prompt": "night zebras"})[0]
    sky = day["semantic"] == Kind.SKY
    assert night["image"][sky].mean() < 0.3 * day["image"][sky].mean()
    assert_same(env.reset(seed=0)[0], day)


def test_record_video(make, tmp_path):
    import imageio_ffmpeg

    env = gym.wrappers.RecordVideo(make(render_mode="rgb_array", channels=()), str(tmp_path))
    env.reset(seed=0)
    drive(env, 8)
    env.close()
    header, *frames = imageio_ffmpeg.read_frames(str(next(tmp_path.glob("*.mp4"))))
    assert header["fps"] == 10 and len(frames) >= 8 and np.frombuffer(frames[-1], np.uint8).std() > 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"renderer": "realtme"}, "Did you mean 'realtime'.*Valid choices: realtime, sim"),
        ({"channels": ("image", "normals")}, "Unknown channel 'normals'.*depth, semantic"),
        ({"trafic_density": 0.2}, "Did you mean 'traffic_density'.*Dreamland's options: renderer.*horizon"),
        ({"promt": "rain"}, "Did you mean 'prompt'"),
        ({"vehicle_config": {"lidar": {"lasers": 3}}}, "vehicle_config.lidar.lasers.*num_lasers"),
        ({"use_render": True}, "not available"),
        ({"crash_vehicle_done": "no"}, "True or False"),
        ({"success_reward": float("nan")}, "finite"),
        ({"traffic_density": 3}, "from 0 to 1"),
        ({"map": "SQ"}, "map block 'Q'"),
        ({"size": (144, 9999)}, "4096"),
        ({"background": "city"}, "procedural, none"),
        ({"split": "val"}, "train, test"),
        ({"prompt": None}, "text"),
        ({"cache": 3}, "folder"),
    ],
)
def test_bad_options_are_explained_and_leave_no_worker(make, options, message):
    gc.collect()
    before = psutil.Process().children()
    with pytest.raises(ValueError, match=message):
        make(**options)
    assert psutil.Process().children() == before


@pytest.mark.parametrize("action", [[0.0], [[0.0, 1.0]], [np.nan, 0], [0, np.inf], "left", None, [0, [1]], 3])
def test_a_bad_action_is_explained_and_changes_nothing(env, action):
    env.reset(seed=0)
    with pytest.raises(ValueError, match="steering and throttle"):
        env.step(action)
    assert len(env.unwrapped.episode.frames) == 1 and env.step([0, 1])[4]["velocity"] > 0


def test_bad_resets_are_explained_and_keep_the_episode(env):
    env.reset(seed=0)
    for keywords, message in [
        ({"options": {"map": 1}}, "scenario, prompt"),
        ({"options": {"scenario": -1}}, "from 0"),
        ({"seed": 1.5}, "integer"),
    ]:
        with pytest.raises(ValueError, match=message):
            env.reset(**keywords)
    assert env.step([0, 1])[4]["velocity"] > 0


def test_use_before_reset_and_after_close(make):
    env = make()
    for use in (lambda: env.step([0, 0]), lambda: env.unwrapped.step([0, 0]), lambda: env.unwrapped.actors):
        with pytest.raises(gym.error.ResetNeeded, match="reset"):
            use()
    env.close()
    with pytest.raises(gym.error.ClosedEnvironmentError):
        env.reset()
