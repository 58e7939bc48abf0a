"""A city made ready for robots, which all envs of a process share."""

import weakref
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import shapely

from dreamland.cities import City, build_city, load_city, procedural_layout
from dreamland.cities.space import FreeSpace
from dreamland.cities.space.obstacles import plan_of
from dreamland.cities.space.paths import NavMesh
from dreamland.cities.space.trips import ROOMY, Trips
from dreamland.core import checks

_MADE_UP_SIZE = 400.0  # m
_LEAST_PAVED = 200.0  # m²
_ARENAS: "weakref.WeakValueDictionary[int, Arena]" = weakref.WeakValueDictionary()


class Arena:
    def __init__(self, city: City) -> None:
        self.city, self.space = city, FreeSpace.of(city)
        self.trips = Trips(self.space)
        _ARENAS[id(city)] = self

    @cached_property
    def walkways(self) -> NavMesh:
        """Where people walk: sidewalks, paths and crossings, or any open ground in a city that has none."""
        paved = plan_of(self.city, ("sidewalks", "paths", "crossings")).buffer(0.25, quad_segs=1)
        paved = shapely.intersection(paved.buffer(-0.6, quad_segs=1).simplify(0.03), self.space.room(0.35))
        return NavMesh(paved.buffer(0)) if paved.area > _LEAST_PAVED else self.space.mesh(ROOMY)


@lru_cache(4)
def _named(source: int | Path, changed: int) -> Arena:
    made_up = isinstance(source, int)
    return Arena(build_city(procedural_layout(source, _MADE_UP_SIZE), seed=source) if made_up else load_city(source))  # type: ignore[arg-type]


def arena_of(city: Any) -> Arena:
    """From a `City`, its folder, or the seed of a made-up one."""
    if isinstance(city, City):
        return _ARENAS.get(id(city)) or Arena(city)
    if not isinstance(city, str) and not hasattr(city, "__fspath__"):
        return _named(checks.integer("city, if not a folder,", city, 0), 0)
    path = Path(city).absolute()
    record = path if path.name == "city.json" else path / "city.json"
    return _named(path, record.stat().st_mtime_ns if record.is_file() else 0)
