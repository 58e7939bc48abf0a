"""`dreamland soak`: long runs, and what they leave behind."""

import gc
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import psutil
from tqdm import tqdm

from dreamland.agents import expert_action
from dreamland.jobs.pages import Table

MAX_GROWTH = 0.05
# Each env's options, and its share of the steps and of the resets. MetaUrban takes seconds to reset.
ENVS: dict[str, tuple[dict[str, Any], float, float]] = {
    "DreamlandDrive-v0": ({}, 0.35, 0.3),
    "DreamlandCityNav-v0": ({"pedestrians": 20}, 0.6, 0.68),
    "DreamlandPointNav-v0": ({}, 0.025, 0.01),
    "DreamlandSocialNav-v0": ({}, 0.025, 0.01),
}


def _family() -> list[psutil.Process]:
    return [psutil.Process(), *psutil.Process().children(recursive=True)]


def _megabytes() -> float:
    total = 0
    for process in _family():
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 1e6


def held() -> dict[str, int]:
    """What this process holds, once threads have had a moment to end."""
    gc.collect()
    time.sleep(0.6)
    me = psutil.Process()
    shared = [region for region in me.memory_maps() if region.path.startswith(("/dev/shm", "/SYSV", "/memfd"))]
    return {
        "processes": len(_family()) - 1,
        "files": me.num_fds(),
        "threads": threading.active_count(),
        "shared memory": len(shared) + sum(1 for _ in Path("/dev/shm").glob("*")),
    }


def available() -> tuple[list[str], dict[str, str]]:
    """The envs that can be made here, and why each other cannot."""
    ids, skipped = [], {}
    for name in ENVS:
        try:
            gym.make(name, channels=()).close()
            ids.append(name)
        except ModuleNotFoundError as error:
            skipped[name] = str(error).partition("\n")[0]
    return ids, skipped


def _episodes(env: Any, steps: int, resets: int) -> Iterator[None]:
    """The expert takes `steps` in all. An episode that ends early leaves its steps to later ones, or to more."""
    env.reset(seed=0)
    while steps > 0 or resets > 0:
        for _ in range(-(-steps // max(resets, 1))):
            steps -= 1
            if any(env.step(expert_action(env))[2:4]):
                break
        yield
        env.reset()
        resets -= 1


def long_run(name: str, steps: int, resets: int, device: str) -> dict[str, Any]:
    """Memory is this process's and its workers', at each episode's end. The first quarter is the warm-up."""
    start = time.monotonic()
    with closing(gym.make(name, device=device, **ENVS[name][0])) as env:
        memory = [_megabytes() for _ in tqdm(_episodes(env, steps, resets), name, resets, unit="episode")]
    _, early, _, late = (float(np.median(part)) for part in np.array_split(np.repeat(memory, 4), 4))
    row = {"env": name, "steps": steps, "resets": len(memory), "seconds": time.monotonic() - start}
    return row | {"early": early, "late": late, "growth": late / early - 1}


def cycles(ids: list[str], count: int, device: str) -> dict[str, int]:
    """Make, use and close envs, single and vector in turn. Returns what is held beyond what a first round leaves."""

    def cycle(name: str, number: int) -> None:
        with closing(gym.make_vec(name, 2, device=device) if number % 2 else gym.make(name, device=device)) as env:
            env.reset(seed=number)
            env.step(env.action_space.sample())

    for name in ids:
        cycle(name, 0)
    before, shares = held(), np.array([ENVS[name][1] for name in ids])
    names = np.repeat(ids, np.ceil(shares / shares.sum() * count).astype(int))[-count:].tolist()
    for number, name in enumerate(tqdm(names, "Making and closing", unit="env")):
        cycle(name, number)
    return {key: value - before[key] for key, value in held().items()}


def soak(steps: int, resets: int, count: int, device: str, only: list[str] | None = None) -> dict[str, Any]:
    ids, skipped = available()
    if not (ids := [name for name in ids if name in (only or ids)]):
        raise ValueError(f"No env can be made here. {' '.join(skipped.values())}")
    shares = np.array([ENVS[name][1:] for name in ids])
    amounts = np.ceil(shares / shares.sum(axis=0) * (steps, resets) - 1e-6).astype(int).tolist()
    runs = [long_run(name, *own, device) for name, own in zip(ids, amounts, strict=True)]  # type: ignore[call-arg]
    left = cycles(ids, count, device)
    passed = all(run["growth"] < MAX_GROWTH for run in runs) and all(value <= 0 for value in left.values())
    return {"runs": runs, "cycles": count, "left": left, "skipped": skipped, "passed": passed}


def table(report: dict[str, Any]) -> Table:
    formats = {"env": "", "steps": ",", "resets": ",", "early": ".0f", "late": ".0f", "growth": "+.1%"}
    rows = [[format(run[key], spec) for key, spec in formats.items()] for run in report["runs"]]
    return Table(["Env", "Steps", "Resets", "MB, second quarter", "MB, last quarter", "Growth"], rows)
