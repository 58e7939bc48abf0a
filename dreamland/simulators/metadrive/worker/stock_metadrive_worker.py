"""MetaDrive as it comes, which benchmarks time and tests compare with. It only skips the assets, OpenCV and libGL."""

from __future__ import annotations

import sys
import time
import types
from typing import Any

import metadrive_mends
from metadrive_patches import run_headless


class Worker:
    def open(self, settings: dict, recorded: bool = False, mended: bool = False) -> None:
        sys.modules["cv2"] = types.ModuleType("cv2")  # it needs libGL, and nothing here draws
        from metadrive.envs import MetaDriveEnv, ScenarioEnv

        run_headless()
        if mended:
            metadrive_mends.apply()
        # Without force_destroy an episode depends on those before it, so the same actions would not replay.
        self._env = (ScenarioEnv if recorded else MetaDriveEnv)(
            {**settings, "force_destroy": True, "store_map": False, "log_level": 50}
        )
        self._env.lazy_init()

    def time(self, scenario: int, actions: list) -> tuple[float, float]:
        """The seconds that a reset takes, and those that the steps take."""
        start = time.perf_counter()
        self._env.reset(seed=scenario)
        middle = time.perf_counter()
        for action in actions:
            self._env.step(action)
        return middle - start, time.perf_counter() - middle

    def trace(self, scenario: int, actions: list) -> list[dict[str, Any]]:
        """Everything that each step returns, and every vehicle's pose, the ego's first."""
        self._env.reset(seed=scenario)
        steps = []
        for action in actions:
            observation, reward, terminated, truncated, info = self._env.step(action)
            others = [thing for thing in self._env.engine.get_objects().values() if thing is not self._env.agent]
            poses = [
                (*thing.position, thing.heading_theta)
                for thing in [self._env.agent, *others]
                if hasattr(thing, "wheels")
            ]
            steps.append(
                {
                    "observation": observation,
                    "reward": reward,
                    "ends": (terminated, truncated),
                    "cost": info["cost"],
                    "poses": poses,
                }
            )
        return steps
