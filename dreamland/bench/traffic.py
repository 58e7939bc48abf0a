"""`DreamlandCityDrive-v0` beside stock MetaDrive, highway-env and libsumo. Its resets are always timed."""

import importlib.util
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from subprocess import CalledProcessError
from typing import Any, NamedTuple

import gymnasium as gym
import psutil

from dreamland.bench.city_drives import ENV_ID, PEOPLE, VEHICLES, Rehearsed
from dreamland.bench.peers import STOCK, Drive, StockMetaDrive, expert_drive, start_worker
from dreamland.bench.results import Result, Rows, Skipped
from dreamland.bench.timing import Stopwatch, two_cores
from dreamland.cities import City, build_city, procedural_layout
from dreamland.cities.opening import open_city
from dreamland.core.errors import SimulatorError
from dreamland.envs.city_drive import MADE_UP_CITIES
from dreamland.renderers.devices import raster_device
from dreamland.renderers.raster.renderer import CpuRenderer

_AGENTS = 32
_LIDAR = {"channels": ("lidar",), "device": "cpu"}
_SMALL_FRAMES = {"channels": ("image",), "renderer": "sim", "size": (64, 64)}
_REALTIME_FRAMES = {"channels": ("image",), "renderer": "realtime", "size": (144, 256)}
_MEMORY_POLL = 0.01  # s


class Effort(NamedTuple):
    """How much is measured. The targets are for the defaults."""

    envs: int = 1024
    drawn_envs: int = 128  # on the CPU
    gpu_envs: int = 4096  # at 64×64, and a quarter as many at 256×144
    larger_by: float = 10  # the second city's area over the first's
    warm_up: int = 600  # steps, which is most of an episode
    rounds: int = 6  # in which the sides take turns, so that a busy spell slows them alike
    steps: int = 40  # in a round


QUICK = Effort(envs=64, drawn_envs=8, gpu_envs=64, larger_by=1.2, warm_up=10, rounds=1, steps=10)


class _Peer(NamedTuple):
    name: str
    worker: str
    modules: tuple[str, ...]
    packages: str
    steps: int  # that it takes for each step of a batch, so that it runs long enough to time


_PEERS = (
    _Peer("highway-env", "highway_peer", ("highway_env",), "highway-env", steps=2),
    _Peer("libsumo", "sumo_peer", ("libsumo", "sumo"), "libsumo eclipse-sumo", steps=25),
)


class _Yardstick:
    """Stock MetaDrive on the expert's drives. Its resets are left out, which is in its favour."""

    def __init__(self, drives: int) -> None:
        with gym.make("DreamlandDrive-v0", channels=(), device="cpu") as env:
            self._drives = [expert_drive(env, scenario) for scenario in range(drives)]
        self._stock = StockMetaDrive()
        self.watch = Stopwatch()

    def take_turn(self) -> None:
        drive = self._drives.pop()
        start = self._stock.cpu_seconds()
        self._stock.replay(Drive(drive.scenario, actions=[]))
        cpu_for_reset = self._stock.cpu_seconds() - start
        self.watch.seconds += self._stock.replay(drive).steps
        self.watch.cpu_seconds += self._stock.cpu_seconds() - start - 2 * cpu_for_reset
        self.watch.steps += len(drive.actions)

    def close(self) -> None:
        self._stock.close()


def _larger_city(area_ratio: float) -> City:
    seed = MADE_UP_CITIES["train"]
    west, _, east, _ = open_city(seed, driving=True).layout.bounds
    return build_city(procedural_layout(seed, (east - west) * area_ratio**0.5, driving=True), seed=seed)


def _rehearse(count: int, effort: Effort, **options: Any) -> closing[Rehearsed]:
    return closing(Rehearsed(count, warm_up=effort.warm_up, steps=effort.rounds * effort.steps, **options))


def _beside_stock(name: str, rate: float, unit: str, stock_rate: float | None, target: float | None = None) -> Result:
    if stock_rate is None:
        return Result(name, rate, unit)
    return Result(name, rate, unit, STOCK, stock_rate, target)


def _beside_peer(peer: _Peer, name: str, rate: float, effort: Effort) -> Result | Skipped:
    if not all(map(importlib.util.find_spec, peer.modules)):
        return Skipped(peer.name, f"it is not installed: pip install {peer.packages}")
    steps = peer.steps * effort.rounds * effort.steps
    with closing(start_worker(peer.worker)) as worker:
        try:
            worker.call("open", vehicles=VEHICLES, people=PEOPLE)
        except (ModuleNotFoundError, SimulatorError) as error:  # SUMO needs system libraries that pip does not bring
            return Skipped(peer.name, str(error))
        return Result(name, rate, "steps/CPU s", peer.name, steps / worker.call("cpu_seconds", steps))


def on_two_cores(effort: Effort) -> Rows:
    """The rows that need no GPU."""
    with ExitStack() as stack:
        stack.enter_context(two_cores())
        stock = None
        try:
            stock = stack.enter_context(closing(_Yardstick(effort.rounds)))
        except ModuleNotFoundError as error:
            yield Skipped(STOCK, str(error))
        lidar = stack.enter_context(_rehearse(effort.envs, effort, **_LIDAR))
        shared = stack.enter_context(_rehearse(effort.envs, effort, agents=_AGENTS, **_LIDAR))
        erratic = stack.enter_context(_rehearse(effort.envs, effort, at_random=True, **_LIDAR))
        larger = stack.enter_context(_rehearse(effort.envs, effort, city=_larger_city(effort.larger_by), **_LIDAR))
        drawn = stack.enter_context(_rehearse(effort.drawn_envs, effort, device="cpu", **_SMALL_FRAMES))
        renderer = stack.enter_context(closing(CpuRenderer()))
        renderer_alone = Stopwatch()
        for _ in range(effort.rounds):
            if stock:
                stock.take_turn()
            for blind in (lidar, larger, shared, erratic):
                blind.time_steps(effort.steps)
            for _ in range(effort.steps):
                drawn.time_steps(1)
                drawn.time_renderer(renderer, renderer_alone)

    name = f"{effort.envs:,} envs with lidar"
    rate = lidar.watch.steps_a_cpu_second
    stock_rate = stock.watch.steps_a_cpu_second if stock else None
    yield _beside_stock(name, rate, "steps/CPU s", stock_rate, target=100)
    for peer in _PEERS:
        yield _beside_peer(peer, name, rate, effort)
    shared_rate = shared.watch.steps_a_cpu_second
    yield _beside_stock(f"{name}, agents={_AGENTS}", shared_rate, "agent-steps/CPU s", stock_rate, target=250)
    yield _beside_stock(f"{name}, random actions", erratic.watch.steps_a_cpu_second, "steps/CPU s", stock_rate)
    yield Result("Resets among the expert's steps", 1000 * lidar.resets / lidar.watch.steps, "in 1,000")
    yield Result("Resets among the random steps", 1000 * erratic.resets / erratic.watch.steps, "in 1,000")
    yield Result(
        f"A step in a city of {effort.larger_by:g} times the area",
        1e6 / larger.watch.steps_a_cpu_second,
        "CPU µs",
        peer="The made-up city",
        peer_value=1e6 / rate,
        target=1.2,
        at_most=True,
    )
    name = f"{effort.drawn_envs} envs, sim at 64×64, two cores"
    rate = drawn.watch.steps_a_second
    yield _beside_stock(name, rate, "steps/s", stock.watch.steps_a_second if stock else None, target=15)
    yield Result(name, rate, "steps/s", "The renderer alone", renderer_alone.steps_a_second, target=0.85)


def start_up(name: str, count: int, options: dict[str, Any]) -> Iterator[Result]:
    """A new process imports Dreamland, builds the made-up city, resets and steps. The kernels must be compiled."""
    program = (
        "import gymnasium, dreamland\n"
        f"envs = gymnasium.make_vec({ENV_ID!r}, {count}, vehicles={VEHICLES}, pedestrians={PEOPLE}, **{options!r})\n"
        "envs.reset(seed=0)\n"
        "envs.step(envs.action_space.sample())\n"
    )
    peak_bytes = 0
    with two_cores():
        start = time.perf_counter()
        process = psutil.Popen([sys.executable, "-c", program])
        while process.poll() is None:  # it is watched, since Linux's own figure for a child includes its parent's peak
            with suppress(psutil.NoSuchProcess):
                peak_bytes = max(peak_bytes, process.memory_info().rss)
            time.sleep(_MEMORY_POLL)
        seconds = time.perf_counter() - start
    if process.returncode:
        raise CalledProcessError(process.returncode, process.args)
    yield Result(f"{count:,} envs {name}, new process to first step", seconds, "s", target=10, at_most=True)
    yield Result(f"{count:,} envs {name}, peak memory", peak_bytes / 1e6, "MB", target=1500, at_most=True)


def on_gpu(device: str, effort: Effort) -> Rows:
    """Whole steps, with all cores, whose observations stay on the GPU. The targets are for an H100."""
    if raster_device(device) == "cpu":
        yield Skipped("The city env on a GPU", "frames are drawn on the CPU here")
        return
    workloads = (
        ("sim at 64×64", effort.gpu_envs, _SMALL_FRAMES, 200_000),
        ("realtime at 256×144", effort.gpu_envs // 4, _REALTIME_FRAMES, 20_000),
    )
    for name, count, options, target in workloads:
        with _rehearse(count, effort, device=device, output="torch", **options) as drawn:
            drawn.time_steps(effort.rounds * effort.steps)
        yield Result(f"GPU, {count:,} envs, {name}", drawn.watch.steps_a_second, "steps/s", target=target)


def city_env(device: str, effort: Effort) -> Rows:
    """Every row. `device` is only for those on a GPU."""
    yield from on_two_cores(effort)
    yield from start_up("with lidar", effort.envs, _LIDAR)
    yield from start_up("with sim at 64×64", effort.envs, _SMALL_FRAMES | {"device": "cpu"})
    yield from on_gpu(device, effort)
