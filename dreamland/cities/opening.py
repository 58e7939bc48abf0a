"""The city that an env's `city` option names. The last few are kept, so that envs share them."""

import os
from functools import lru_cache
from pathlib import Path

from dreamland.cities.city import City, load_city
from dreamland.cities.pipeline import build_city
from dreamland.cities.sources.procedural import procedural_layout
from dreamland.core import checks
from dreamland.core.outputs import PathLike

_WALKING_SIZE = 400.0  # m
_DRIVING_SIZE = 700.0


@lru_cache(4)
def _made_up(seed: int, driving: bool) -> City:
    size = _DRIVING_SIZE if driving else _WALKING_SIZE
    return build_city(procedural_layout(seed, size, driving=driving), seed=seed)


@lru_cache(4)
def _saved(path: Path, modified: int) -> City:
    """`modified` is in the cache's key, so that a city that was built again is read again."""
    return load_city(path)


def open_city(city: City | PathLike | int, driving: bool = False) -> City:
    """From a `City`, its folder, or the seed of a made-up one, which is larger if it is for `driving`."""
    if isinstance(city, City):
        return city
    if not isinstance(city, str | os.PathLike):
        return _made_up(checks.integer("city, if not a folder,", city, 0), driving)
    path = Path(city).absolute()
    record = path if path.name == "city.json" else path / "city.json"
    return _saved(path, record.stat().st_mtime_ns if record.is_file() else 0)
