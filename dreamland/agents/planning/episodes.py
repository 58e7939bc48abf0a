"""A saved set of trips, so that planners can be compared on the same ones. docs/formats.md describes the file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm import trange

from dreamland.cities.space.trips import BANDS, Trip
from dreamland.core import checks
from dreamland.core.outputs import read_json
from dreamland.envs.scenarios import TEST_MAPS
from dreamland.simulators.robot.arena import Arena

FORMAT, VERSION = "dreamland-nav-episodes", 1
MAX_EPISODES, MAX_BYTES = 100_000, 64 * 2**20
EpisodeSet = dict[str, list[Trip]]  # by the city's name


def draw_set(arenas: Mapping[str, Arena], count: int, difficulty: str) -> EpisodeSet:
    """The env's test scenarios, in order."""
    checks.integer("episodes", count, 1, MAX_EPISODES)
    return {
        name: [
            arena.trips.draw(TEST_MAPS[0] + n, difficulty) for n in trange(count, desc="Choosing trips", leave=False)
        ]
        for name, arena in arenas.items()
    }


def to_json(arenas: Mapping[str, Arena], trips: Mapping[str, Sequence[Trip]]) -> dict[str, Any]:
    cities = [
        {
            "name": name,
            "fingerprint": arenas[name].city.fingerprint,
            "episodes": [{"start": trip.start, "goal": trip.goal, "difficulty": trip.difficulty} for trip in own],
        }
        for name, own in trips.items()
    ]
    return {"format": FORMAT, "version": VERSION, "cities": cities}


def read_set(path: Path, arenas: Mapping[str, Arena]) -> EpisodeSet:
    """The file's trips in each of `arenas`, which are told by their fingerprints."""
    stored, found = read_json(path, MAX_BYTES), {}
    try:
        if (stored["format"], stored["version"]) != (FORMAT, VERSION):
            raise ValueError(
                f"it is {stored['format']} {stored['version']!r}, and this release reads {FORMAT} {VERSION}"
            )
        cities = {city["fingerprint"]: city for city in stored["cities"]}
        for name, arena in arenas.items():
            if arena.city.fingerprint not in cities:
                others = ", ".join(str(city["name"]) for city in cities.values())
                raise ValueError(f"it is not for {name} as that is built now, but for: {others}")
            rows = cities[arena.city.fingerprint]["episodes"]
            checks.integer("The number of episodes", len(rows), 1, MAX_EPISODES)
            bands = [checks.choice("difficulty", row.get("difficulty", "custom"), (*BANDS, "custom")) for row in rows]
            found[name] = [
                arena.trips.between(r["start"], r["goal"], band) for r, band in zip(rows, bands, strict=True)
            ]
    except (AttributeError, LookupError, TypeError) as error:
        raise ValueError(f"{path} is not an episode set from `dreamland nav bench` ({error!r}).") from error
    except ValueError as error:
        raise ValueError(f"Cannot use the episode set {path}: {error}") from error
    return found
