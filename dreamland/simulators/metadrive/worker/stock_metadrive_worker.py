"""MetaDrive as it comes, which benchmarks time and tests compare with. It only skips the assets, OpenCV and libGL."""

from __future__ import annotations

import sys
import time
import types

from metadrive_startup import run_headless


class Worker:
    def open(self, settings: dict, recorded: bool = False, mended: bool = False) -> None:
        """Make the env. If it is `mended`, it has the worker's mends, but none of its speed patches."""
        sys.modules["cv2"] = types.ModuleType("cv2")  # it needs libGL, and nothing here draws
        from metadrive.envs import MetaDriveEnv, ScenarioEnv

        run_headless()
        env_class = ScenarioEnv if recorded else MetaDriveEnv
        # Without force_destroy an episode depends on those before it, so the same actions would not replay.
        self._env = env_class({**settings, "force_destroy": True, "store_map": False, "log_level": 50})
        self._env.lazy_init()
        if mended:
            import metadrive_mends

            metadrive_mends.apply()
            metadrive_mends.replace_traffic(self._env)

    def load_log(self, tracks: dict, classes: dict[str, int]) -> None:
        """Give a mended env of recorded drives the traffic for its next episode: a `Recording`'s `tracks`."""
        self._env.engine.traffic_manager.load(tracks["actors"], tracks["valid"], classes)

    def time(self, scenario: int, actions: list) -> tuple[float, float]:
        """The seconds that a reset takes, and those that the steps take."""
        start = time.perf_counter()
        self._env.reset(seed=scenario)
        middle = time.perf_counter()
        for action in actions:
            self._env.step(action)
        return middle - start, time.perf_counter() - middle

    def trace(self, scenario: int, actions: list) -> list[dict]:
        """Everything that each step returns, and the x, y and heading of every simulated vehicle."""
        self._env.reset(seed=scenario)
        steps = []
        for action in actions:
            observation, reward, terminated, truncated, info = self._env.step(action)
            vehicles = [thing for thing in self._env.engine.get_objects().values() if hasattr(thing, "wheels")]
            steps.append(
                {
                    "observation": observation,
                    "reward": reward,
                    "ends": (terminated, truncated),
                    "cost": info["cost"],
                    "poses": [(*vehicle.position, vehicle.heading_theta) for vehicle in vehicles],
                }
            )
        return steps
