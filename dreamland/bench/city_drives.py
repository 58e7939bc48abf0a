"""Timing `DreamlandCityDrive-v0` on actions that were chosen beforehand, so that choosing them is not timed."""

from contextlib import closing
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from dreamland.agents import expert_action
from dreamland.bench.timing import Stopwatch
from dreamland.envs.city_drive import CityDriveVectorEnv
from dreamland.renderers.raster.renderer import Renderer
from dreamland.renderers.raster.shots import ego_shots, pack_shots
from dreamland.world.layers import Layers

ENV_ID = "DreamlandCityDrive-v0"
VEHICLES = 40  # on the move in each world
PEOPLE = 40


def _make(count: int, options: dict[str, Any]) -> VectorEnv:
    return gym.make_vec(ENV_ID, count, vehicles=VEHICLES, pedestrians=PEOPLE, **options)


def _unwrapped(envs: VectorEnv) -> CityDriveVectorEnv:
    assert isinstance(envs.unwrapped, CityDriveVectorEnv)
    return envs.unwrapped


def _random_actions(count: int, rng: np.random.Generator) -> np.ndarray:
    """Any steering, and no braking. Cars that brake half of the time hardly move, and their episodes do not end."""
    return rng.uniform(low=(-1, 0), high=(1, 1), size=(count, 2)).astype(np.float32)


class Rehearsed:
    """A vector env whose worlds are under way, and whose next actions are known.

    Args:
        count: the number of envs.
        warm_up: the steps driven first, so that traffic has spread out and episodes end at different times.
        steps: how many can then be timed.
        at_random: drive with random steering and throttle, and so with many resets, in place of the expert's.
        options: for `gym.make_vec`.

    Attributes:
        watch: counts the steps that have been timed, once for each env.
        resets: among them.
    """

    def __init__(self, count: int, *, warm_up: int, steps: int, at_random: bool = False, **options: Any) -> None:
        self.watch = Stopwatch()
        self.resets = 0
        lidar_at_most = [channel for channel in options["channels"] if channel == "lidar"]
        with closing(_make(count, options | {"channels": lidar_at_most, "renderer": "sim"})) as blind:
            blind.reset(seed=0)
            rng = np.random.default_rng(0)

            def drive() -> np.ndarray:
                actions = _random_actions(count, rng) if at_random else expert_action(blind)
                blind.step(actions)
                return actions

            for _ in range(warm_up):
                drive()
            start = _unwrapped(blind).get_state()
            self._actions = iter([drive() for _ in range(1 + steps)])
        self.envs = _make(count, options)
        self.envs.reset(seed=0)
        _unwrapped(self.envs).set_state(start)
        self.envs.step(next(self._actions))  # compiles the renderer

    def time_steps(self, steps: int) -> None:
        """Take the next steps."""
        endings = []
        with self.watch.timing(steps * self.envs.num_envs):
            for _ in range(steps):
                _, _, terminated, truncated, _ = self.envs.step(next(self._actions))
                endings.append(terminated | truncated)
            self._wait_for_gpu()
        self.resets += sum(int(ended.sum()) for ended in endings)

    def _wait_for_gpu(self) -> None:
        device = _unwrapped(self.envs).device
        if device != "cpu":
            import torch

            torch.cuda.synchronize(device)

    def time_renderer(self, renderer: Renderer, watch: Stopwatch) -> Layers:
        """Draw the current step's views again, and time nothing but the renderer's call."""
        batch = _unwrapped(self.envs).batch
        tables = batch.simulator.actors(range(self.envs.num_envs))
        shots = [ego_shots(batch.episodes.stage(env), table, batch.options.rig)[0] for env, table in enumerate(tables)]
        arguments = pack_shots(shots)
        with watch.timing(len(shots)):
            return renderer.draw_batch(*arguments)

    def close(self) -> None:
        self.envs.close()
