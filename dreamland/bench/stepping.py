"""Envs beside stock MetaDrive. The expert drives once, untimed, and both sides then replay its actions."""

import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import psutil
from gymnasium.vector import VectorEnv

from dreamland.agents import expert_action
from dreamland.bench.results import Result
from dreamland.envs.base import BatchOwner
from dreamland.envs.scenarios import TRAIN_MAPS
from dreamland.renderers.devices import cpu_count
from dreamland.simulators.metadrive.engine import METADRIVE, STOCK_WORKER
from dreamland.simulators.workers.process import WorkerProcess

STOCK = "Stock MetaDrive, no camera"
_ID = "DreamlandDrive-v0"
_FIRST_FRAME = "import gymnasium as gym, dreamland; gym.make('DreamlandDrive-v0', device='cpu').reset(seed=0)"


class Drive(NamedTuple):
    scenario: int
    actions: list[list[float]]


class Timing(NamedTuple):
    """In seconds."""

    reset: float
    steps: float


@contextmanager
def two_cores() -> Iterator[None]:
    """Keep this thread, and the threads and processes that it starts, to two cores: the same for both sides."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:2])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


class StockMetaDrive:
    """In a process of its own. It has Dreamland's mends to the task, so the same actions give the same drive."""

    def __init__(self) -> None:
        self._worker = WorkerProcess(STOCK_WORKER, METADRIVE.find_python())
        self._worker.call("open", {"num_scenarios": len(TRAIN_MAPS)}, mended=True)
        self.replay(Drive(0, [[0.0, 0.0]] * 10))  # warms it up

    def replay(self, drive: Drive) -> Timing:
        return Timing(*self._worker.call("time", drive.scenario, drive.actions))

    def close(self) -> None:
        self._worker.close()


def expert_drive(env: gym.Env, scenario: int) -> Drive:
    env.reset(seed=scenario, options={"scenario": scenario})
    actions = []
    while True:
        actions.append(expert_action(env).tolist())
        _, _, terminated, truncated, _ = env.step(actions[-1])
        if terminated or truncated:
            return Drive(scenario, actions)


def _replay(env: gym.Env, drive: Drive) -> Timing:
    actions = np.array(drive.actions, np.float32)
    start = time.perf_counter()
    env.reset(seed=drive.scenario, options={"scenario": drive.scenario})
    was_reset = time.perf_counter()
    for action in actions:
        env.step(action)
    return Timing(reset=was_reset - start, steps=time.perf_counter() - was_reset)


def _steps_a_second(drives: list[Drive], timings: list[Timing]) -> float:
    return sum(len(drive.actions) for drive in drives) / sum(timing.steps for timing in timings)


def _reset_milliseconds(timings: list[Timing]) -> float:
    return 1000 * float(np.mean([timing.reset for timing in timings]))


def single_env(maps: int) -> Iterator[Result]:
    """Stock MetaDrive is one process. An env is two, which take turns but for the traffic's decisions."""
    with ExitStack() as stack:
        stack.enter_context(two_cores())
        stock = stack.enter_context(closing(StockMetaDrive()))
        others = set(psutil.Process().children())
        realtime = stack.enter_context(gym.make(_ID, device="cpu"))
        (worker,) = set(psutil.Process().children()) - others
        sim = stack.enter_context(gym.make(_ID, renderer="sim", device="cpu"))
        realtime.reset(seed=0)
        drives = []
        timings: dict[str, list[Timing]] = {"stock": [], "sim": [], "realtime": []}
        for scenario in range(maps):  # the sides take turns, so that a busy spell slows them alike
            drives.append(expert_drive(sim, scenario))
            timings["stock"].append(stock.replay(drives[-1]))
            timings["sim"].append(_replay(sim, drives[-1]))
            timings["realtime"].append(_replay(realtime, drives[-1]))
        memory = worker.memory_info().rss
    rates = {name: _steps_a_second(drives, own) for name, own in timings.items()}
    resets = {name: _reset_milliseconds(own) for name, own in timings.items()}
    yield Result("One env, sim", rates["sim"], "steps/s", STOCK, rates["stock"], target=1)
    yield Result("One env, realtime", rates["realtime"], "steps/s", STOCK, rates["stock"], target=1)
    yield Result("Reset", resets["realtime"], "ms", STOCK, resets["stock"], target=2, at_most=True)
    yield Result("A worker's memory", memory / 1e6, "MB", target=400, at_most=True)
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", _FIRST_FRAME], check=True)
    yield Result("New process to first frame", time.perf_counter() - start, "s", target=10, at_most=True)


def recorded_env(scenarios: Path, rounds: int) -> Iterator[Result]:
    """One env with `realtime` on recorded drives, beside one on procedural roads."""
    with ExitStack() as stack:
        stack.enter_context(two_cores())
        recorded = stack.enter_context(gym.make(_ID, scenarios=scenarios, device="cpu"))
        procedural = stack.enter_context(gym.make(_ID, device="cpu"))
        numbers = list(recorded.get_wrapper_attr("scenario_numbers"))
        drives: dict[gym.Env, list[Drive]] = {recorded: [], procedural: []}
        timings: dict[gym.Env, list[Timing]] = {recorded: [], procedural: []}
        for turn in range(rounds):
            for env, scenario in ((recorded, numbers[turn % len(numbers)]), (procedural, turn)):
                drives[env].append(expert_drive(env, scenario))
                timings[env].append(_replay(env, drives[env][-1]))
    rates = {env: _steps_a_second(drives[env], timings[env]) for env in drives}
    resets = {env: _reset_milliseconds(timings[env]) for env in drives}
    yield Result("Recorded drives", rates[recorded], "steps/s", "Procedural roads", rates[procedural], target=0.6)
    yield Result("Recorded drives, reset", resets[recorded], "ms", "Procedural roads", resets[procedural])


def _vector(count: int, **options: Any) -> closing[VectorEnv]:
    return closing(gym.make_vec(_ID, count, device="cpu", autoreset_mode="SameStep", **options))


def _vector_drive(envs: VectorEnv, seed: int, steps: int) -> tuple[np.ndarray, list[Drive]]:
    """The expert's actions (steps, envs, 2), and the same as a drive for each episode."""
    _, info = envs.reset(seed=seed)
    current = [Drive(scenario, []) for scenario in info["scenario"].tolist()]
    drives = list(current)
    batches = []
    for _ in range(steps):
        batches.append(expert_action(envs))
        _, _, terminated, truncated, info = envs.step(batches[-1])
        for env in range(envs.num_envs):
            current[env].actions.append(batches[-1][env].tolist())
            if terminated[env] or truncated[env]:
                current[env] = Drive(int(info["scenario"][env]), [])
                drives.append(current[env])
    return np.array(batches), drives


def _vector_seconds(envs: VectorEnv, seed: int, batches: np.ndarray) -> float:
    """The clock covers as many map builds as there are episodes: each one's prefetch of the next, to its end."""
    envs.reset(seed=seed)
    start = time.perf_counter()
    for batch in batches:
        envs.step(batch)
    assert isinstance(envs.unwrapped, BatchOwner)
    envs.unwrapped.batch.episodes.await_prefetch()
    return time.perf_counter() - start


def _stock_seconds(processes: list[StockMetaDrive], drives: list[Drive]) -> float:
    """The processes share the drives and run at once. One that finishes early is not charged for its wait."""
    queue = iter(drives)

    def work(stock: StockMetaDrive) -> float:
        return sum(sum(stock.replay(drive)) for drive in queue)

    with ThreadPoolExecutor(len(processes)) as pool:
        return sum(pool.map(work, processes)) / len(processes)


def vector_env(steps: int) -> Iterator[Result]:
    """Sixteen envs drive once. Four envs, and a stock process on each core, drive the same in four rounds, in turns."""
    seconds: dict[str, float] = defaultdict(float)
    rounds = []
    with two_cores():
        with ExitStack() as stack:
            stock = [stack.enter_context(closing(StockMetaDrive())) for _ in range(cpu_count())]
            blind = stack.enter_context(_vector(4, channels=(), prefetch=False))
            drawn = {name: stack.enter_context(_vector(4, renderer=name)) for name in ("sim", "realtime")}
            for envs in drawn.values():
                _vector_seconds(envs, 0, np.empty(0))  # compiles
            for seed in range(0, 16, 4):
                batches, drives = _vector_drive(blind, seed, steps)
                rounds.append(batches)
                seconds["stock"] += _stock_seconds(stock, drives)
                for name, envs in drawn.items():
                    seconds[name] += _vector_seconds(envs, seed, batches)
        with _vector(16) as envs:
            seconds["sixteen"] = _vector_seconds(envs, 0, np.concatenate(rounds, axis=1))
    rates = {name: 16 * steps / spent for name, spent in seconds.items()}
    peer = f"{len(stock)} stock MetaDrives, no camera"
    yield Result("4 envs, sim, with resets", rates["sim"], "steps/s", peer, rates["stock"], target=0.7)
    yield Result("4 envs, realtime, with resets", rates["realtime"], "steps/s", peer, rates["stock"], target=0.7)
    yield Result("16 envs, realtime", rates["sixteen"], "steps/s", "4 envs", rates["realtime"], target=1 / 1.2)
