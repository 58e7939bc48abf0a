"""highway-env at its fastest, with as many vehicles, steps a second and lidar rays as the city env has.

It computes a straight road with car following and lane changes, one car's collisions, its lidar and its reward. It has
no junctions, signals, people or routes.
"""

import time

import gymnasium
import highway_env  # noqa: F401  (registers its envs)

_KEEP_GOING = 1  # of its discrete actions


class Worker:
    def open(self, vehicles: int, people: int) -> None:
        config = {
            "vehicles_count": vehicles,
            "simulation_frequency": 10,
            "policy_frequency": 10,
            "observation": {"type": "LidarObservation", "cells": 240},
        }
        self._env = gymnasium.make("highway-fast-v0", config=config).unwrapped
        self._env.reset(seed=0)

    def cpu_seconds(self, steps: int) -> float:
        """For that many steps, with their resets."""
        start = time.process_time()
        for _ in range(steps):
            _, _, terminated, truncated, _ = self._env.step(_KEEP_GOING)
            if terminated or truncated:
                self._env.reset()
        return time.process_time() - start
