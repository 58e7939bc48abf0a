import sys
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from helpers import assert_same

from dreamland.agents import expert_action
from dreamland.envs import parallel_env

pettingzoo_test = pytest.importorskip("pettingzoo.test")


@pytest.fixture
def cars(closed):
    return lambda **options: closed(parallel_env(**{"agents": 4, "device": "cpu", "channels": ("lidar",)} | options))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "options",
    [
        {"agents": 16},
        {"agents": 1, "discrete_action": True},
        {"channels": ("image", "top_down", "command"), "size": (16, 24), "renderer": "sim"},
    ],
)
def test_pettingzoos_own_tests_pass(cars, options):
    pettingzoo_test.parallel_api_test(cars(horizon=60, **options), num_cycles=100)
    pettingzoo_test.parallel_seed_test(partial(cars, horizon=60, **options))


def test_it_converts_to_pettingzoos_turn_based_interface(cars):
    from pettingzoo.utils import parallel_to_aec

    pettingzoo_test.api_test(
        parallel_to_aec(cars(horizon=20, channels=("image",), image_only=True, size=(16, 16), renderer="sim")), 30
    )


def test_each_agent_is_a_row_of_the_vector_env(cars, closed):
    env = cars()
    envs = closed(gym.make_vec("DreamlandCityDrive-v0", 4, agents=4, channels=("lidar",), device="cpu"))
    env.reset(seed=5)
    envs.reset(seed=5)
    for _ in range(30):
        actions = expert_action(env)
        observations, rewards, _, _, infos = env.step(dict(zip(env.possible_agents, actions, strict=True)))
        batch, batch_rewards, _, _, batch_info = envs.step(actions)
    for row, agent in enumerate(env.possible_agents):
        assert_same(observations[agent], {key: rows[row] for key, rows in batch.items()})
        assert observations[agent] in env.observation_space(agent)
        assert rewards[agent] == batch_rewards[row]
        assert infos[agent]["driving_score"] == batch_info["driving_score"][row]
    assert max(rewards.values()) > 0


def test_an_agent_that_has_ended_leaves_the_world_until_the_next_reset(cars):
    env = cars(agents=2, channels=("image",), size=(32, 48), renderer="sim", render_mode="rgb_array")
    env.reset(seed=0)
    reckless_id = env.envs.get_attr("ego")[0].id
    actions = {"car_0": [1, 1], "car_1": [0, -1]}
    while len(env.agents) == 2:
        assert reckless_id in [actor.id for actor in env.envs.get_attr("actors")[1]]
        _, _, terminated, _, _ = env.step(actions)
    assert terminated == {"car_0": True, "car_1": False}
    for _ in range(5):
        results = env.step({"car_1": [0, -1]})
        assert [list(result) for result in results] == [["car_1"]] * 5
        assert reckless_id not in [actor.id for actor in env.envs.get_attr("actors")[1]]
    np.testing.assert_array_equal(env.render(), results[0]["car_1"]["image"])
    env.reset()
    assert env.agents == ["car_0", "car_1"]


def test_mistakes_are_named(cars, monkeypatch):
    env = cars(agents=2)
    with pytest.raises(ResetNeeded):
        env.step({})
    with pytest.raises(ValueError, match="Unknown reset option 'senario'"):
        env.reset(options={"senario": 1})
    env.reset(seed=0)
    with pytest.raises(ValueError, match="none for car_1"):
        env.step({"car_0": [0, 0]})
    with pytest.raises(ValueError, match="Unknown agent 'car_2'"):
        env.step(dict.fromkeys(["car_0", "car_1", "car_2"], (0, 0)))
    with pytest.raises(ValueError, match="takes no num_envs"):
        cars(num_envs=8)
    monkeypatch.setitem(sys.modules, "pettingzoo", None)
    with pytest.raises(ModuleNotFoundError, match="multiagent"):
        cars()
