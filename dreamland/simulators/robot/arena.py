"""A city made ready for robots, which all envs of a process share."""

import os
import weakref
from functools import cached_property, lru_cache
from pathlib import Path

from dreamland.cities import City, build_city, load_city, procedural_layout
from dreamland.cities.space.navmesh import NavMesh
from dreamland.cities.space.obstacles import plan_of
from dreamland.cities.space.trips import ROBOT_RADIUS, ROOMY, Trips
from dreamland.core import checks
from dreamland.core.outputs import PathLike

_MADE_UP_SIZE = 400.0  # m
_LEAST_PAVED = 200.0  # m²
_ARENAS: "weakref.WeakValueDictionary[int, Arena]" = weakref.WeakValueDictionary()  # by their city's `id`


class Arena:
    """A city with its free space and its trips."""

    def __init__(self, city: City) -> None:
        self.city = city
        self.space = city.free_space
        self.trips = Trips(self.space)
        _ARENAS[id(city)] = self

    @cached_property
    def walkways(self) -> NavMesh:
        """Where people walk: sidewalks, paths and crossings, or any open ground in a city that has none."""
        paved = plan_of(self.city, ("sidewalks", "paths", "crossings"))
        joined = paved.buffer(0.25, quad_segs=1)  # across the gaps between a crossing and its kerbs
        walked = joined.buffer(-0.6, quad_segs=1).simplify(0.03) & self.space.room(ROBOT_RADIUS)
        return NavMesh.of(walked.buffer(0)) if walked.area > _LEAST_PAVED else self.space.mesh(ROOMY)


@lru_cache(4)
def _made_up(seed: int) -> Arena:
    return Arena(build_city(procedural_layout(seed, _MADE_UP_SIZE), seed=seed))


@lru_cache(4)
def _saved(path: Path, modified: int) -> Arena:
    """`modified` is in the cache's key, so that a city that was built again is read again."""
    return Arena(load_city(path))


def arena_of(city: City | PathLike | int) -> Arena:
    """From a `City`, its folder, or the seed of a made-up one."""
    if isinstance(city, City):
        return _ARENAS.get(id(city)) or Arena(city)
    if not isinstance(city, str | os.PathLike):
        return _made_up(checks.integer("city, if not a folder,", city, 0))
    path = Path(city).absolute()
    record = path if path.name == "city.json" else path / "city.json"
    return _saved(path, record.stat().st_mtime_ns if record.is_file() else 0)
