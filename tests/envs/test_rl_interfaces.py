"""What RL code expects of an env."""

import inspect
import pickle
import pydoc

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from helpers import assert_same

from dreamland.agents import expert_action
from dreamland.envs import CityNavEnv, DriveEnv, DriveVectorEnv
from dreamland.envs.sb3 import Sb3VecEnv, make_sb3_env
from dreamland.renderers.scenery.prompts import PromptWarning

NAV = "DreamlandCityNav-v0"


@pytest.fixture
def small(town):
    return {"city": town, "size": (36, 48), "device": "cpu"}


def length(env, action=(0, 0)):
    env.reset(seed=0)
    for steps in range(1, 3001):
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            return steps
    return None


def test_help_shows_the_keywords_with_their_types_and_defaults():
    for kind in (DriveEnv, DriveVectorEnv):
        assert "hazard: str | None = None" in pydoc.render_doc(kind, renderer=pydoc.plaintext)
    assert list(inspect.signature(DriveVectorEnv).parameters)[:2] == ["num_envs", "autoreset_mode"]
    parameters = inspect.signature(CityNavEnv).parameters
    assert parameters["horizon"].default == 2000 and "hazard" not in parameters and "settings" not in parameters


def test_an_unknown_keyword_is_a_type_error_in_pythons_words(make):
    with pytest.raises(TypeError, match=r"got an unexpected keyword argument 'frameskip'\..*prompt.*random_traffic"):
        make(frameskip=1)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 2000),
        ({"max_episode_steps": 2500}, 2500),
        ({"horizon": 2500}, 2500),
        ({"horizon": 30, "max_episode_steps": 2500}, 30),
        ({"horizon": 2500, "max_episode_steps": 30}, 30),
        ({"horizon": None}, None),
        ({"max_episode_steps": -1}, None),
    ],
    ids=str,
)
def test_an_episode_is_as_long_as_was_asked(closed, small, options, expected):
    assert length(closed(gym.make(NAV, channels=(), **small, **options))) == expected


def test_a_longer_time_limit_reaches_metadrive_and_survives_the_spec(make, closed):
    env = make(max_episode_steps=1100, channels=(), map="S", traffic_density=0)
    assert length(env, (0, -1)) == 1100
    assert closed(gym.make(env.spec)).unwrapped.options.horizon == 1100


def test_envs_pickle_before_their_first_reset(make, closed, small):
    for env in (make(size=(36, 48), map="S"), closed(gym.make_vec(NAV, 2, **small | {"city": 0}))):
        env.unwrapped.prompt = "night"
        copy = closed(pickle.loads(pickle.dumps(env)))
        assert_same(copy.reset(seed=1)[0], env.reset(seed=1)[0])
        assert copy.unwrapped.spec.id == env.unwrapped.spec.id


def test_a_new_prompt_holds_from_the_next_reset_on(closed, small):
    env = closed(gym.make(NAV, **small))
    day = env.reset(seed=0)[0]["image"]
    with pytest.warns(PromptWarning, match="zebras"):
        env.set_wrapper_attr("prompt", "night zebras")
    assert env.step((0, 0))[0]["image"].mean() == pytest.approx(day.mean(), rel=0.02)
    for _ in range(2):
        assert env.reset(seed=0)[0]["image"].mean() < 0.6 * day.mean()
    with pytest.raises(ValueError, match="text"):
        env.unwrapped.prompt = 3


def test_a_vector_envs_attributes_are_each_envs(closed, small):
    envs = closed(gym.make_vec(NAV, 2, horizon=1, render_mode="rgb_array", autoreset_mode="SameStep", **small))
    single = closed(gym.make(NAV, **small))
    observation, _ = envs.reset(seed=3)
    single.reset(seed=4)
    assert envs.autoreset_mode == envs.unwrapped.autoreset_mode == AutoresetMode.SAME_STEP
    assert envs.get_attr("ego")[1] == single.unwrapped.ego and envs.call("goal")[1] == single.unwrapped.goal
    assert envs.get_attr("action_space") == (single.action_space,) * 2
    np.testing.assert_array_equal(envs.call("render"), observation["image"])
    envs.set_attr("prompt", ["", "night"])
    envs.step(np.zeros((2, 2)))
    assert [stage.look.time for stage in envs.get_attr("stage")] == ["day", "night"]
    envs.prompt = "fog"
    assert envs.get_attr("prompt") == ("fog", "fog")
    with pytest.raises(ValueError, match="Valid choices: prompt"):
        envs.set_attr("pedestrians", 3)


def test_the_bare_image_is_a_box_for_wrappers_and_cnn_policies(closed, small):
    from stable_baselines3 import PPO

    expected = closed(gym.make(NAV, **small)).reset(seed=0)[0]["image"]
    env = closed(gym.make(NAV, image_only=True, **small))
    np.testing.assert_array_equal(env.reset(seed=0)[0], expected)
    assert gym.wrappers.GrayscaleObservation(env).reset(seed=0)[0].shape == (36, 48)
    envs = closed(make_sb3_env(NAV, 2, seed=0, image_only=True, horizon=3, **small))
    np.testing.assert_array_equal(envs.reset()[0], expected)
    model = PPO("CnnPolicy", envs, n_steps=4, batch_size=8, n_epochs=1, device="cpu").learn(8)
    assert [episode["l"] for episode in model.ep_info_buffer] == [3, 3]
    with pytest.raises(ValueError, match="no other channel"):
        gym.make(NAV, image_only=True, channels=("image", "depth"), **small)


def test_the_robots_reward_is_the_sum_of_its_named_terms(closed, small):
    env = closed(gym.make(NAV, channels=(), **small))
    _, info = env.reset(seed=0)
    assert info.keys() == {"scenario", *env.unwrapped.simulator.spec.info}
    while not info["is_success"]:
        _, reward, _, _, info = env.step(expert_action(env))
        assert reward == sum(value for key, value in info.items() if key.startswith("reward_"))
    assert (info["reward_outcome"], info["reward_time"]) == (10, -0.01)


def test_the_sb3_env_passes_nested_info_and_takes_the_expert(closed, small):
    options = small | {"channels": (), "horizon": 2}
    inner = gym.make_vec(NAV, 2, autoreset_mode="SameStep", **options)
    envs = closed(Sb3VecEnv(gym.wrappers.vector.RecordEpisodeStatistics(inner)))
    envs.seed(5)
    envs.reset()
    (_, first, _, early), (_, second, _, infos) = (envs.step(expert_action(envs)) for _ in range(2))
    assert "episode" not in early[1] and infos[1]["episode"]["r"] == pytest.approx(first[1] + second[1])
    envs.set_attr("prompt", "fog", indices=1)
    assert envs.get_attr("prompt") == ["", "fog"]

    monitored = closed(make_sb3_env(NAV, 2, seed=5, **options))
    theirs = closed(gym.make_vec(NAV, 2, "sync", **options))
    monitored.reset()
    assert [info["scenario"] for info in monitored.reset_infos] == theirs.reset(seed=5)[1]["scenario"].tolist()
    np.testing.assert_array_equal(expert_action(monitored), expert_action(theirs))


def test_torchrl(metadrive, closed):
    from torchrl.envs import GymEnv, check_env_specs

    env = closed(GymEnv("DreamlandDrive-v0", size=(36, 48), map="S"))
    check_env_specs(env)
    assert env.rollout(3)["next", "image"].shape == (3, 36, 48, 3)


@pytest.mark.filterwarnings("ignore:.*is set to None")
def test_minari(make, closed, tmp_path, monkeypatch):
    import minari

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = minari.DataCollector(make(size=(36, 48), map="S", horizon=5), record_infos=True, jpeg_encoding=False)
    env.reset(seed=0)
    last = [env.step(expert_action(env))[0] for _ in range(5)][-1]
    env.create_dataset("dreamland/expert-v0")
    dataset = minari.load_dataset("dreamland/expert-v0")
    np.testing.assert_array_equal(dataset[0].observations["image"][-1], last["image"])
    recovered = closed(dataset.recover_environment())
    np.testing.assert_array_equal(recovered.reset(seed=0)[0]["image"], dataset[0].observations["image"][0])
