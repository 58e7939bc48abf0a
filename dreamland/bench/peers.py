"""The simulators that Dreamland is timed beside, each in a process of its own."""

import sys
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import psutil

from dreamland.agents import expert_action
from dreamland.envs.scenarios import TRAIN_MAPS
from dreamland.simulators.metadrive.engine import METADRIVE, STOCK_WORKER
from dreamland.simulators.workers.process import WorkerProcess

STOCK = "Stock MetaDrive, no camera"


class Drive(NamedTuple):
    """An episode of `DreamlandDrive-v0`, to be replayed."""

    scenario: int
    actions: list[list[float]]


class Timing(NamedTuple):
    """Of a drive, in seconds."""

    reset: float
    steps: float


def start_worker(name: str) -> WorkerProcess:
    """One of the scripts in `workers`, in this interpreter."""
    return WorkerProcess(Path(__file__).with_name("workers") / f"{name}.py", sys.executable)


def expert_drive(env: gym.Env, scenario: int) -> Drive:
    """Let the expert drive one episode."""
    env.reset(seed=scenario, options={"scenario": scenario})
    actions = []
    while True:
        actions.append(expert_action(env).tolist())
        _, _, terminated, truncated, _ = env.step(actions[-1])
        if terminated or truncated:
            return Drive(scenario, actions)


class StockMetaDrive:
    """MetaDrive with neither Dreamland's speed patches nor its mends, which would slow it by a few percent.

    The mends change the car so little that the expert's actions still drive it along the same route.
    """

    def __init__(self) -> None:
        self._worker = WorkerProcess(STOCK_WORKER, METADRIVE.find_python())
        self._worker.call("open", {"num_scenarios": len(TRAIN_MAPS)})
        self.replay(Drive(0, [[0.0, 0.0]] * 10))  # warms it up

    def replay(self, drive: Drive) -> Timing:
        """By the clock on the wall."""
        return Timing(*self._worker.call("time", drive.scenario, drive.actions))

    def cpu_seconds(self) -> float:
        """That its process has used so far, to a hundredth."""
        times = psutil.Process(self._worker.pid).cpu_times()
        return times.user + times.system

    def close(self) -> None:
        self._worker.close()
