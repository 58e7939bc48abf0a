"""`dreamland soak`: long runs, and what they leave behind."""

import gc
import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import psutil
from tqdm import tqdm

from dreamland.agents import expert_action
from dreamland.core.formats import JsonObject
from dreamland.envs.job_options import EnvOptions
from dreamland.jobs.pages import Table

MAX_GROWTH = 0.05  # of the memory, from the second quarter of a run to its last


class Workload(NamedTuple):
    """One env's part in a soak."""

    options: EnvOptions
    step_share: float
    reset_share: float


ENVS = {
    "DreamlandDrive-v0": Workload({}, step_share=0.3, reset_share=0.25),
    "DreamlandCityDrive-v0": Workload({}, step_share=0.3, reset_share=0.35),
    "DreamlandCityNav-v0": Workload({"pedestrians": 20}, step_share=0.35, reset_share=0.38),
    "DreamlandPointNav-v0": Workload({}, step_share=0.025, reset_share=0.01),  # MetaUrban takes seconds to reset
    "DreamlandSocialNav-v0": Workload({}, step_share=0.025, reset_share=0.01),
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
        "shared memory": len(shared) + len(list(Path("/dev/shm").glob("*"))),
    }


def available(names: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Those of the envs that can be made here, and why each other cannot."""
    found = []
    skipped = {}
    for name in names:
        try:
            gym.make(name, channels=()).close()
            found.append(name)
        except ModuleNotFoundError as error:
            skipped[name] = str(error).partition("\n")[0]
    return found, skipped


def _episodes(env: gym.Env, steps: int, resets: int) -> Iterator[None]:
    """The expert takes `steps` in all. An episode that ends early leaves its steps to later ones, or to more."""
    env.reset(seed=0)
    while steps > 0 or resets > 0:
        for _ in range(math.ceil(steps / max(resets, 1))):
            steps -= 1
            _, _, terminated, truncated, _ = env.step(expert_action(env))
            if terminated or truncated:
                break
        yield
        env.reset()
        resets -= 1


def long_run(name: str, steps: int, resets: int, device: str) -> JsonObject:
    """Memory is this process's and its workers', at each episode's end. The first quarter is the warm-up."""
    start = time.monotonic()
    with closing(gym.make(name, device=device, **ENVS[name].options)) as env:
        memory = [_megabytes() for _ in tqdm(_episodes(env, steps, resets), name, resets, unit="episode")]
    _, early, _, late = (float(np.median(quarter)) for quarter in np.split(np.repeat(memory, 4), 4))
    return {
        "env": name,
        "steps": steps,
        "resets": len(memory),
        "seconds": time.monotonic() - start,
        "early": early,
        "late": late,
        "growth": late / early - 1,
    }


def _shared_out(total: int, shares: Sequence[float]) -> list[int]:
    """Rounded up, so that each gets some."""
    return [math.ceil(total * share / sum(shares) - 1e-6) for share in shares]


def cycles(names: Sequence[str], count: int, device: str) -> dict[str, int]:
    """Make, use and close envs, single and vector in turn. Returns what is held beyond what a first round leaves."""

    def cycle(name: str, number: int) -> None:
        with closing(gym.make_vec(name, 2, device=device) if number % 2 else gym.make(name, device=device)) as env:
            env.reset(seed=number)
            env.step(env.action_space.sample())

    for name in names:
        cycle(name, 0)
    before = held()
    turns = np.repeat(names, _shared_out(count, [ENVS[name].step_share for name in names]))[-count:].tolist()
    for number, name in enumerate(tqdm(turns, "Making and closing", unit="env")):
        cycle(name, number)
    return {resource: amount - before[resource] for resource, amount in held().items()}


def soak(steps: int, resets: int, count: int, device: str, only: Sequence[str] | None = None) -> JsonObject:
    """Share out the steps, the resets and `count` cycles among the envs, or `only` some, and report what is left."""
    names, skipped = available([name for name in ENVS if not only or name in only])
    if not names:
        raise ValueError(f"No env can be made here. {' '.join(skipped.values())}")
    step_counts = _shared_out(steps, [ENVS[name].step_share for name in names])
    reset_counts = _shared_out(resets, [ENVS[name].reset_share for name in names])
    runs = [
        long_run(name, own_steps, own_resets, device)
        for name, own_steps, own_resets in zip(names, step_counts, reset_counts, strict=True)
    ]
    left = cycles(names, count, device)
    passed = all(run["growth"] < MAX_GROWTH for run in runs) and all(amount <= 0 for amount in left.values())
    return {"runs": runs, "cycles": count, "left": left, "skipped": skipped, "passed": passed}


def table(report: JsonObject) -> Table:
    formats = {"env": "", "steps": ",", "resets": ",", "early": ".0f", "late": ".0f", "growth": "+.1%"}
    rows = [[format(run[key], spec) for key, spec in formats.items()] for run in report["runs"]]
    return Table(["Env", "Steps", "Resets", "MB, second quarter", "MB, last quarter", "Growth"], rows)
