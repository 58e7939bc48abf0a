"""Building made-up cities, and drawing their streets beside a driving frame."""

import tempfile
import time
from collections.abc import Iterator

import numpy as np

from dreamland.bench.drawing import SIZE, driving_shots
from dreamland.bench.results import Result
from dreamland.cities import City, build_city, procedural_layout, views
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import Shot
from dreamland.world.actors import NOBODY
from dreamland.world.episode import Episode


def _built(side: float) -> tuple[City, float]:
    start = time.perf_counter()
    city = build_city(procedural_layout(0, side))
    with tempfile.TemporaryDirectory() as folder:
        city.save(folder)
    return city, time.perf_counter() - start


def cities(episodes: list[Episode], side: float, frames: int) -> Iterator[Result]:
    _built(150)  # compiles
    (small, short), (large, long) = _built(side), _built(side * 10**0.5)
    yield Result("Building ten times the area", long, "s", f"A city of {side:.0f} m", short, 12, at_most=True)
    groups = [driving_shots(episodes, frames, SIZE)]
    for city in (small, large):
        stage = city.stage()
        groups.append(
            [Shot(stage, NOBODY, views.street_camera(p, SIZE)) for p in views.street_poses(city.layout, frames)]
        )
    renderer, seconds = CpuRenderer(1), np.zeros(len(groups))
    for number, shots in [*enumerate(groups)] * 3:
        start = time.process_time()
        for shot in shots:
            renderer.draw([shot])
        seconds[number] += time.process_time() - start
    driving, *costs = (1000 * seconds / (3 * frames)).tolist()
    for city, cost in zip((small, large), costs, strict=True):
        name = f"A street view among {len(city.layout.buildings):,} buildings"
        yield Result(name, cost, "ms", "A driving frame", driving, 2, at_most=True)
