"""Building made-up cities, drawing their streets beside a driving frame, and opening an env in a saved one."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import gymnasium
import numpy as np

from dreamland.bench.drawing import SIZE, driving_shots
from dreamland.bench.results import Result
from dreamland.cities import City, build_city, procedural_layout, views
from dreamland.cities.layout import MAX_AREA
from dreamland.core import checks
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import Shot
from dreamland.world.actors import NOBODY
from dreamland.world.episode import Episode

_SMALLEST_SIDE = 150.0  # m
_FULL_RUN_SIDE = 600.0  # m; a run with a smaller city is a quick one, and does not build the largest
_ROUNDS = 3


class _Built(NamedTuple):
    city: City
    folder: Path
    seconds: float  # to lay it out, build it and save it


def _build(side: float, scratch: Path) -> _Built:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    start = time.perf_counter()
    city = build_city(procedural_layout(0, side))
    city.save(folder)
    return _Built(city, folder, time.perf_counter() - start)


def _seconds_to_open(folder: Path) -> float:
    """For `gym.make` and the first reset."""
    start = time.perf_counter()
    with gymnasium.make("DreamlandCityNav-v0", city=folder, device="cpu") as env:
        env.reset(seed=0)
        seconds = time.perf_counter() - start
    return seconds


def _street_shots(city: City, count: int) -> list[Shot]:
    stage = city.stage()
    return [Shot(stage, NOBODY, views.street_camera(pose, SIZE)) for pose in views.street_poses(city.layout, count)]


def _milliseconds_a_shot(groups: list[list[Shot]]) -> list[float]:
    """CPU time on one core. The groups take turns, so that they meet the same load."""
    renderer = CpuRenderer(1)
    seconds = np.zeros(len(groups))
    for _ in range(_ROUNDS):
        for number, shots in enumerate(groups):
            start = time.process_time()
            for shot in shots:
                renderer.draw([shot])
            seconds[number] += (time.process_time() - start) / len(shots)
    return (1000 * seconds / _ROUNDS).tolist()


def _street_views(episodes: list[Episode], built: list[City], frames: int) -> Iterator[Result]:
    groups = [driving_shots(episodes, frames, SIZE), *(_street_shots(city, frames) for city in built)]
    driving, *costs = _milliseconds_a_shot(groups)
    for city, cost in zip(built, costs, strict=True):
        name = f"A street view among {len(city.layout.buildings):,} buildings"
        yield Result(name, cost, "ms", "A driving frame", driving, target=2, at_most=True)


def cities(episodes: list[Episode], side: float, frames: int) -> Iterator[Result]:
    """Measure a city of `side` metres, and one of ten times its area, with `frames` views of each."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        warm_up = _build(_SMALLEST_SIDE, scratch)  # compiles
        small = _build(side, scratch)
        large = _build(side * 10**0.5, scratch)
        peer = f"A city of {side:.0f} m"
        yield Result("Building ten times the area", large.seconds, "s", peer, small.seconds, target=12, at_most=True)
        yield from _street_views(episodes, [small.city, large.city], frames)

        checks.require("pybullet", "nav")
        _seconds_to_open(warm_up.folder)
        is_full_run = side >= _FULL_RUN_SIDE
        opened = _build(MAX_AREA**0.5, scratch) if is_full_run else large
        west, south, east, north = opened.city.layout.bounds
        yield Result(
            f"Opening an env in a saved city of {(east - west) * (north - south) / 1e6:.2g} km²",
            _seconds_to_open(opened.folder),
            "s",
            "Building it",
            opened.seconds,
            target=0.2 if is_full_run else None,  # in a small city, most of the cost is fixed
            at_most=True,
        )
