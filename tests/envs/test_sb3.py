import numpy as np
import pytest
from helpers import assert_same
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv

from dreamland.envs.sb3 import make_sb3_env

OPTIONS = {"size": (40, 48), "horizon": 25, "map": 1, "device": "cpu", "render_mode": "rgb_array"}


def test_the_adapter_matches_single_envs_in_daemon_subprocesses(metadrive, closed):
    ours = closed(make_sb3_env(num_envs=2, **OPTIONS))
    theirs = closed(make_vec_env("dreamland:DreamlandDrive-v0", 2, env_kwargs=OPTIONS, vec_env_cls=SubprocVecEnv))
    for envs in (ours, theirs):
        envs.seed(3)
        envs.set_options([{"scenario": 1}, {"scenario": 2}])
    assert_same(ours.reset(), theirs.reset())
    limits = set()
    for _ in range(30):
        (observation, reward, done, infos), expected = (
            envs.step(np.array([[0, 0.5], [1, 1]])) for envs in (ours, theirs)
        )
        assert_same(observation, expected[0])
        np.testing.assert_allclose(reward, expected[1], rtol=1e-6)
        np.testing.assert_array_equal(done, expected[2])
        for info, other in zip(infos, expected[3], strict=True):
            if "terminal_observation" in other:
                assert_same(info.pop("terminal_observation"), other.pop("terminal_observation"))
                limits.add(info["TimeLimit.truncated"])
                episode, expected_episode = info.pop("episode"), other.pop("episode")
                assert episode["l"] == expected_episode["l"]
                assert episode["r"] == pytest.approx(expected_episode["r"], abs=1e-4)
            assert info == other
    assert limits == {True, False}
    np.testing.assert_array_equal(ours.render(), theirs.render())
