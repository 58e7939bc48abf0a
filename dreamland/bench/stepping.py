"""Envs beside stock MetaDrive. The expert drives once, untimed, and both sides then replay its actions."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Any

import gymnasium as gym
import numpy as np
import psutil

from dreamland.agents import expert_action
from dreamland.bench.results import Result
from dreamland.envs.scenarios import TRAIN_MAPS
from dreamland.simulators.metadrive.simulator import STOCK_WORKER, find_python
from dreamland.simulators.workers.process import WorkerProcess

_ID = "DreamlandDrive-v0"
_STOCK = "Stock MetaDrive, no camera"
_FIRST_FRAME = "import gymnasium as gym, dreamland; gym.make('DreamlandDrive-v0', device='cpu').reset(seed=0)"


def _stock() -> WorkerProcess:
    worker = WorkerProcess(STOCK_WORKER, find_python(None))
    worker.call("open", {"num_scenarios": len(TRAIN_MAPS)})
    worker.call("time", 0, [[0.0, 0.0]] * 10)
    return worker


def _expert_drive(env: gym.Env, scenario: int) -> list:
    env.reset(seed=scenario, options={"scenario": scenario})
    actions, done = [], False
    while not done:
        actions.append(expert_action(env))
        done = any(env.step(actions[-1])[2:4])
    return actions


def _replay(env: gym.Env, scenario: int, actions: list) -> tuple[float, float]:
    start = time.perf_counter()
    env.reset(seed=scenario, options={"scenario": scenario})
    middle = time.perf_counter()
    for action in actions:
        env.step(action)
    return middle - start, time.perf_counter() - middle


def single_env(maps: int) -> Iterator[Result]:
    with ExitStack() as stack:
        stock = stack.enter_context(closing(_stock()))
        sim, default = (stack.enter_context(gym.make(_ID, renderer=name, device="cpu")) for name in ("sim", "realtime"))
        default.reset(seed=0)
        seconds, steps = np.zeros((3, 2)), 0
        for scenario in range(maps):  # the sides take turns, so that a busy spell slows them alike
            actions = _expert_drive(sim, scenario)
            steps += len(actions)
            seconds += [
                stock.call("time", scenario, np.array(actions).tolist()),
                _replay(sim, scenario, actions),
                _replay(default, scenario, actions),
            ]
        memory = psutil.Process(default.unwrapped.session.simulator.worker.pid).memory_info().rss  # type: ignore[attr-defined]
    rates, resets = (steps / seconds[:, 1]).tolist(), (1000 * seconds[:, 0] / maps).tolist()
    yield Result("One env, sim", rates[1], "steps/s", _STOCK, rates[0], 0.8)
    yield Result("One env, realtime", rates[2], "steps/s", _STOCK, rates[0], 0.35)
    yield Result("Reset", resets[2], "ms", _STOCK, resets[0], 2, at_most=True)
    yield Result("A worker's memory", memory / 1e6, "MB", target=400, at_most=True)
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", _FIRST_FRAME], check=True)
    yield Result("New process to first frame", time.perf_counter() - start, "s", target=10, at_most=True)


def _vector(count: int, **options: Any) -> Any:
    return closing(gym.make_vec(_ID, count, device="cpu", autoreset_mode="SameStep", **options))


def _vector_drive(envs: Any, seed: int, steps: int) -> tuple[list[np.ndarray], list[tuple[int, list]]]:
    """The expert's batches of actions, and the same drive as each episode's scenario and actions."""
    current: list[tuple[int, list]] = [(int(scenario), []) for scenario in envs.reset(seed=seed)[1]["scenario"]]
    batches, episodes = [], list(current)
    for _ in range(steps):
        batches.append(expert_action(envs))
        _, _, terminated, truncated, info = envs.step(batches[-1])
        for number in range(envs.num_envs):
            current[number][1].append(batches[-1][number].tolist())
            if terminated[number] or truncated[number]:
                current[number] = (int(info["scenario"][number]), [])
                episodes.append(current[number])
    return batches, episodes


def _vector_seconds(envs: Any, seed: int, batches: list[np.ndarray]) -> float:
    """The clock covers as many map builds as there are episodes: each one's prefetch of the next, to its end."""
    envs.reset(seed=seed)
    start = time.perf_counter()
    for batch in batches:
        envs.step(batch)
    for session in envs.unwrapped.sessions:
        session.await_prefetch()
    return time.perf_counter() - start


def vector_env(steps: int) -> Iterator[Result]:
    """Sixteen envs drive once. Four envs, and stock MetaDrive, drive the same episodes in four rounds, in turns."""
    seconds, drives = np.zeros(3), []
    with ExitStack() as stack:
        stock = stack.enter_context(closing(_stock()))
        blind = stack.enter_context(_vector(4, channels=(), prefetch=False))
        sim, default = (stack.enter_context(_vector(4, renderer=name)) for name in ("sim", "realtime"))
        for envs in (sim, default):
            _vector_seconds(envs, 0, [])  # compiles
        for seed in range(0, 16, 4):
            batches, episodes = _vector_drive(blind, seed, steps)
            drives.append(batches)
            peer = sum(sum(stock.call("time", *episode)) for episode in episodes)
            seconds += [peer, _vector_seconds(sim, seed, batches), _vector_seconds(default, seed, batches)]
    with _vector(16) as envs:
        many = _vector_seconds(envs, 0, list(np.concatenate(drives, axis=1)))
    peer, *rates = (16 * steps / seconds).tolist()
    yield Result("4 envs, sim, with resets", rates[0], "steps/s", _STOCK, peer, 1.3)
    yield Result("4 envs, realtime, with resets", rates[1], "steps/s", _STOCK, peer, 0.6)
    cost = 1000 * many / (16 * steps)
    yield Result("16 envs, realtime, a step's cost", cost, "ms", "4 envs", 1000 / rates[1], 1.2, at_most=True)
