"""Stable-Baselines3's `VecEnv` over Dreamland's native vector env."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from dreamland.core import checks

checks.require("stable_baselines3", "rl")
from stable_baselines3.common.vec_env import VecEnv  # noqa: E402


def _info_of(batch: dict[str, Any], number: int) -> dict[str, Any]:
    keys = [key for key in batch if not key.startswith(("_", "final_")) and batch[f"_{key}"][number]]
    return {key: batch[key].item(number) for key in keys}


class Sb3VecEnv(VecEnv):
    """Takes a vector env that resets in the same step, as Stable-Baselines3 expects. `make_sb3_env` makes both."""

    def __init__(self, envs: VectorEnv) -> None:
        if envs.metadata.get("autoreset_mode") != AutoresetMode.SAME_STEP:
            raise ValueError("Sb3VecEnv needs a vector env made with autoreset_mode='SameStep'.")
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata["render_fps"] = envs.metadata["render_fps"]

    def reset(self) -> Any:
        names = {name for options in self._options for name in options}
        if any(options.keys() != names for options in self._options):
            raise ValueError("set_options must give every env the same option names.")
        options = {name: [each[name] for each in self._options] for name in names}
        observation, info = self.envs.reset(seed=self._seeds, options=options)  # type: ignore[arg-type]
        self.reset_infos = [_info_of(info, number) for number in range(self.num_envs)]
        self._reset_seeds()
        self._reset_options()
        return observation

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        observation, reward, terminated, truncated, batch = self.envs.step(self._actions)
        done, infos = terminated | truncated, [_info_of(batch, number) for number in range(self.num_envs)]
        for number in np.flatnonzero(done).tolist():
            self.reset_infos[number], infos[number] = infos[number], _info_of(batch["final_info"], number)
            infos[number]["terminal_observation"] = batch["final_obs"][number]
        for number, info in enumerate(infos):
            info["TimeLimit.truncated"] = bool(truncated[number] and not terminated[number])
        return observation, reward.astype(np.float32), done, infos

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> Any:
        return self.envs.render()

    def _owner(self, name: str) -> Any:
        return self.envs if hasattr(self.envs, name) else self.envs.unwrapped

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        """The envs share their attributes, which are the vector env's."""
        return [getattr(self._owner(attr_name), attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        if len(list(self._get_indices(indices))) != self.num_envs:
            raise ValueError("The envs of a native vector env share their attributes, so indices must name them all.")
        setattr(self._owner(attr_name), attr_name, value)

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        """Call the vector env's method once. A tuple with an item for each env is shared out."""
        result = getattr(self._owner(method_name), method_name)(*method_args, **method_kwargs)
        each = isinstance(result, tuple) and len(result) == self.num_envs
        return [result[number] if each else result for number in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type[gym.Wrapper], indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def make_sb3_env(env_id: str = "DreamlandDrive-v0", num_envs: int = 4, **options: Any) -> Sb3VecEnv:
    return Sb3VecEnv(gym.make_vec(env_id, num_envs, autoreset_mode=AutoresetMode.SAME_STEP.value, **options))
