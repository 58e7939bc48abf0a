"""Envs beside stock MetaDrive. The expert drives once, untimed, and both sides then replay its actions."""

import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import gymnasium as gym
import numpy as np
import psutil
from gymnasium.vector import VectorEnv

from dreamland.agents import expert_action
from dreamland.bench.peers import STOCK, Drive, StockMetaDrive, Timing, expert_drive
from dreamland.bench.results import Result
from dreamland.bench.timing import two_cores
from dreamland.envs.base import BatchOwner
from dreamland.renderers.devices import cpu_count
from dreamland.renderers.scenery.stage import forget_maps

_ID = "DreamlandDrive-v0"
_FIRST_FRAME = "import gymnasium as gym, dreamland; gym.make('DreamlandDrive-v0', device='cpu').reset(seed=0)"


@dataclass
class _Tally:
    """One side's timings, over several drives."""

    steps: int = 0
    timings: list[Timing] = field(default_factory=list)

    def add(self, drive: Drive, timing: Timing) -> None:
        self.steps += len(drive.actions)
        self.timings.append(timing)

    @property
    def steps_a_second(self) -> float:
        return self.steps / sum(timing.steps for timing in self.timings)

    @property
    def reset_milliseconds(self) -> float:
        return 1000 * fmean(timing.reset for timing in self.timings)


def _replay(env: gym.Env, drive: Drive) -> Timing:
    actions = np.array(drive.actions, np.float32)
    forget_maps()
    start = time.perf_counter()
    env.reset(seed=drive.scenario, options={"scenario": drive.scenario})
    was_reset = time.perf_counter()
    for action in actions:
        env.step(action)
    return Timing(reset=was_reset - start, steps=time.perf_counter() - was_reset)


def single_env(maps: int) -> Iterator[Result]:
    """Stock MetaDrive is one process. An env is two, which take turns but for the traffic's decisions."""
    stock = _Tally()
    sim = _Tally()
    realtime = _Tally()
    with ExitStack() as stack:
        stack.enter_context(two_cores())
        metadrive = stack.enter_context(closing(StockMetaDrive()))
        others = set(psutil.Process().children())
        realtime_env = stack.enter_context(gym.make(_ID, device="cpu"))
        (worker,) = set(psutil.Process().children()) - others
        sim_env = stack.enter_context(gym.make(_ID, renderer="sim", device="cpu"))
        realtime_env.reset(seed=0)  # compiles
        for scenario in range(maps):  # the sides take turns, so that a busy spell slows them alike
            drive = expert_drive(sim_env, scenario)
            stock.add(drive, metadrive.replay(drive))
            sim.add(drive, _replay(sim_env, drive))
            realtime.add(drive, _replay(realtime_env, drive))
        worker_bytes = worker.memory_info().rss
    yield Result("One env, sim", sim.steps_a_second, "steps/s", STOCK, stock.steps_a_second, target=1)
    yield Result("One env, realtime", realtime.steps_a_second, "steps/s", STOCK, stock.steps_a_second, target=1)
    yield Result("Reset", realtime.reset_milliseconds, "ms", STOCK, stock.reset_milliseconds, target=2, at_most=True)
    yield Result("A worker's memory", worker_bytes / 1e6, "MB", target=400, at_most=True)
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", _FIRST_FRAME], check=True)
    yield Result("New process to first frame", time.perf_counter() - start, "s", target=10, at_most=True)


def recorded_env(scenarios: Path, rounds: int) -> Iterator[Result]:
    """One env with `realtime` on the drives in `scenarios`, and one on procedural roads, for a drive each a round."""
    recorded = _Tally()
    procedural = _Tally()
    with ExitStack() as stack:
        stack.enter_context(two_cores())
        recorded_drives = stack.enter_context(gym.make(_ID, scenarios=scenarios, device="cpu"))
        procedural_roads = stack.enter_context(gym.make(_ID, device="cpu"))
        numbers = recorded_drives.get_wrapper_attr("scenario_numbers")
        for turn in range(rounds):
            drive = expert_drive(recorded_drives, numbers[turn % len(numbers)])
            recorded.add(drive, _replay(recorded_drives, drive))
            drive = expert_drive(procedural_roads, turn)
            procedural.add(drive, _replay(procedural_roads, drive))
    peer = "Procedural roads"
    yield Result("Recorded drives", recorded.steps_a_second, "steps/s", peer, procedural.steps_a_second, target=0.6)
    yield Result("Recorded drives, reset", recorded.reset_milliseconds, "ms", peer, procedural.reset_milliseconds)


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
    forget_maps()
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
        timings = [stock.replay(drive) for drive in queue]
        return sum(timing.reset + timing.steps for timing in timings)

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
