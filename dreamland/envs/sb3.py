"""Stable-Baselines3's `VecEnv` over Dreamland's native vector env."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from dreamland.core import checks
from dreamland.envs.vector import BatchEnv, VectorInfo

checks.require("stable_baselines3", "rl")
from stable_baselines3.common.vec_env import VecEnv, VecMonitor  # noqa: E402
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn  # noqa: E402


def _split_info(batch: VectorInfo, count: int) -> list[dict]:
    """Each env's own dict, from Gymnasium's arrays and masks, at any depth."""
    infos: list[dict] = [{} for _ in range(count)]
    for key, column in batch.items():
        if key.startswith("_") and key[1:] in batch:
            continue
        if isinstance(column, dict):
            values = _split_info(column, count)
        else:
            values = column.tolist() if column.ndim == 1 else column
        present = batch.get(f"_{key}")
        for env in range(count) if present is None else present.nonzero()[0].tolist():
            infos[env][key] = values[env]
    return infos


class Sb3VecEnv(VecEnv):
    """Takes a vector env that resets in the same step, as Stable-Baselines3 expects. `make_sb3_env` makes both."""

    def __init__(self, envs: VectorEnv) -> None:
        if envs.metadata.get("autoreset_mode") != AutoresetMode.SAME_STEP:
            raise ValueError("Sb3VecEnv needs a vector env made with autoreset_mode='SameStep'.")
        if not isinstance(envs.unwrapped, BatchEnv):
            raise ValueError("Sb3VecEnv needs one of Dreamland's native vector envs, wrapped or not.")
        self.envs = envs
        self._base = envs.unwrapped
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata["render_fps"] = envs.metadata["render_fps"]

    def reset(self) -> VecEnvObs:
        names = {name for options in self._options for name in options}
        if any(options.keys() != names for options in self._options):
            raise ValueError("set_options must give every env the same option names.")
        options = {name: [own[name] for own in self._options] for name in names}
        observation, info = self.envs.reset(seed=self._seeds, options=options)  # type: ignore[arg-type]
        self.reset_infos[:] = _split_info(info, self.num_envs)
        self._reset_seeds()
        self._reset_options()
        return observation

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observation, reward, terminated, truncated, batch = self.envs.step(self._actions)
        done = terminated | truncated
        infos = _split_info(batch, self.num_envs)
        for env in np.flatnonzero(done).tolist():
            after_reset = infos[env]
            last = after_reset.pop("final_info")
            last["terminal_observation"] = after_reset.pop("final_obs")
            # What a wrapper adds, such as an episode's statistics, is about the step that has ended.
            infos[env] = after_reset | last
            self.reset_infos[env] = after_reset
        for info, timed_out in zip(infos, (truncated & ~terminated).tolist(), strict=True):
            info["TimeLimit.truncated"] = timed_out
        return observation, reward.astype(np.float32), done, infos

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> list:
        return list(self.envs.render() or [None] * self.num_envs)

    def _chosen(self, values: tuple, indices: VecEnvIndices) -> list:
        return [values[env] for env in self._get_indices(indices)]

    def _outermost(self, method: str) -> Any:
        """That method of the outermost wrapper that has it. Gymnasium's own wrappers pass none on."""
        envs: Any = self.envs
        while not hasattr(envs, method):
            envs = envs.env
        return getattr(envs, method)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list:
        return self._chosen(self._outermost("get_attr")(attr_name), indices)

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        """Set `prompt` or another standing option."""
        chosen = set(self._get_indices(indices))
        current = self._base.get_attr(attr_name)
        self._base.set_attr(attr_name, [value if env in chosen else current[env] for env in range(self.num_envs)])

    def env_method(
        self, method_name: str, *arguments: object, indices: VecEnvIndices = None, **keywords: object
    ) -> list:
        return self._chosen(self._outermost("call")(method_name, *arguments, **keywords), indices)

    def env_is_wrapped(self, wrapper_class: type[gym.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def make_sb3_env(
    env_id: str = "DreamlandDrive-v0", num_envs: int = 4, seed: int | None = None, **options: Any
) -> VecMonitor:
    """A `VecEnv` that reports each episode's return and length, which Stable-Baselines3 then logs.

    Args:
        env_id: any Dreamland env.
        num_envs: how many.
        seed: of the first reset. Env i gets `seed + i`.
        options: the vector env's.
    """
    envs = Sb3VecEnv(gym.make_vec(env_id, num_envs, autoreset_mode=AutoresetMode.SAME_STEP.value, **options))
    if seed is not None:
        envs.seed(seed)
    monitored = VecMonitor(envs)
    monitored.reset_infos = envs.reset_infos  # a wrapper would otherwise have an empty list of its own
    return monitored
