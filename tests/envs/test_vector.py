import threading

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import Inverter, assert_same

from dreamland.agents import expert_action
from dreamland.simulators.metadrive.engine import MetaDriveEngine

SMALL = {"size": (32, 48), "channels": ("image", "depth", "instance"), "horizon": 25, "map": 1}
ACTIONS = np.array([[0, 0.5], [1, 1]], np.float32)  # the first env runs out of time, and the second may leave the road


@pytest.mark.parametrize(("mode", "prefetch"), [("NextStep", True), ("SameStep", True), ("Disabled", False)])
def test_it_matches_gymnasiums_own_vector_env_of_single_envs(make_vec, mode, prefetch):
    ours = make_vec(2, autoreset_mode=mode, prefetch=prefetch, **SMALL)
    theirs = make_vec(2, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, **SMALL)
    assert_same(ours.reset(seed=5)[0], theirs.reset(seed=5)[0])
    assert ours.observation_space == theirs.observation_space and ours.action_space == theirs.action_space
    endings = []
    for _ in range(55):
        (observation, *rest, info), (expected, *expected_rest, expected_info) = ours.step(ACTIONS), theirs.step(ACTIONS)
        assert_same(observation, expected)
        np.testing.assert_array_equal(rest, expected_rest)
        ended = rest[1] | rest[2]
        endings.append(ended)
        if mode == "SameStep" and ended.any():
            assert_same(info.pop("final_info"), expected_info.pop("final_info"))
            for final, expected_final in zip(
                info.pop("final_obs")[ended], expected_info.pop("final_obs")[ended], strict=True
            ):
                assert_same(final, expected_final)
        assert_same(info, expected_info)
        if mode == "Disabled" and ended.any():
            with pytest.raises(ValueError, match="reset_mask"):
                ours.step(ACTIONS)
            assert_same(*(envs.reset(options={"reset_mask": ended.copy()})[0] for envs in (ours, theirs)))
    assert np.sum(endings, axis=0).min() >= 2 and 1 in np.sum(endings, axis=1)


def test_one_call_of_the_generator_serves_a_step_and_its_final_frames(make_vec):
    generator = Inverter()
    envs = make_vec(
        2, renderer=generator, cache=False, autoreset_mode="SameStep", prefetch=False, max_episode_steps=3, **SMALL
    )
    envs.reset(seed=0)
    for _ in range(3):
        observation = envs.step(expert_action(envs))[0]
    assert generator.batches == [2, 2, 2, 4]
    np.testing.assert_array_equal(observation["image"], 255 - envs.unwrapped.layers.image)


def test_the_next_episode_is_built_before_it_is_needed(make_vec, monkeypatch):
    envs = make_vec(1, autoreset_mode="SameStep", **SMALL | {"horizon": 2})
    built, release, reset = [], threading.Event(), MetaDriveEngine.reset

    def watched(self, *arguments):
        if len(built) == 2:
            release.wait(60)  # the third map is slow
        built.append(arguments[0].scenario)
        return reset(self, *arguments)

    monkeypatch.setattr(MetaDriveEngine, "reset", watched)
    envs.reset(seed=0)
    scenarios = [envs.step(ACTIONS[:1])[4]["scenario"][0] for _ in range(3)]
    assert scenarios == [built[0], built[1], built[1]] and len(built) == 2
    release.set()


def test_torch_output_lists_of_seeds_and_the_cache(make_vec):
    envs = make_vec(2, output="torch", cache=True, render_mode="rgb_array", **SMALL)
    observation, info = envs.reset(seed=[4, 4], options={"scenario": [7, 7]})
    assert observation["image"].dtype == torch.uint8 and observation["image"][0].equal(observation["image"][1])
    assert info["scenario"].tolist() == [7, 7] and envs.get_wrapper_attr("cache").hits == 1
    observation, reward, terminated, *_ = envs.step(torch.tensor(ACTIONS, requires_grad=True))
    assert all(isinstance(value, torch.Tensor) for value in (*observation.values(), reward, terminated))
    np.testing.assert_array_equal(envs.render(), observation["image"])


def test_one_bad_action_steps_no_env(make_vec):
    envs = make_vec(2, prefetch=False, channels=())
    with pytest.raises(gym.error.ResetNeeded):
        envs.step(ACTIONS)
    first = envs.reset(seed=0)[0]
    for actions in ([[0, 1], [0, np.nan]], [[0, 1]], [0, 1]):
        with pytest.raises(ValueError, match="action"):
            envs.step(actions)
    np.testing.assert_array_equal(envs.unwrapped.simulator.outcomes().state, first["state"])
