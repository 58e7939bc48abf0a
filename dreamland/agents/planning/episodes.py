"""A saved set of trips, so that planners can be compared on the same ones. docs/formats.md describes the file."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tqdm import trange

from dreamland.cities.fingerprints import exact_fingerprint
from dreamland.cities.space.bands import BANDS
from dreamland.cities.space.trips import Trip
from dreamland.core import checks
from dreamland.core.formats import Format, JsonObject
from dreamland.envs.scenarios import TEST_MAPS
from dreamland.simulators.robot.arena import Arena, arena_of

FORMAT = Format("dreamland-nav-episodes", 2, "an episode set from `dreamland nav bench`")
MAX_EPISODES = 100_000  # in one city
MAX_BYTES = 64 * 2**20


class CityTrips(NamedTuple):
    arena: Arena
    trips: list[Trip]


EpisodeSet = dict[str, CityTrips]  # by the city's name


def is_seed(name: str) -> bool:
    """Whether a city's name is the seed of a made-up one, and not a folder."""
    return name.isdecimal() and not Path(name).exists()


def named_arena(name: str, difficulties: Sequence[str] = ()) -> Arena:
    """As `arena_of`, from a name on the command line."""
    return arena_of(int(name) if is_seed(name) else name, difficulties)


def draw_set(arenas: Mapping[str, Arena], count: int, difficulties: Sequence[str]) -> EpisodeSet:
    """The env's first `count` test scenarios of each difficulty in each city. Some city must have each difficulty."""
    checks.integer("episodes", count, 1, MAX_EPISODES // len(difficulties))
    trips: dict[str, list[Trip]] = {name: [] for name in arenas}
    for difficulty in dict.fromkeys(difficulties):
        lacking = [name for name, arena in arenas.items() if difficulty != "mixed" and not arena.trips.has(difficulty)]
        if len(lacking) == len(arenas):
            arenas[lacking[0]].trips.check(difficulty)
        if lacking:
            warnings.warn(f"There are almost no {difficulty} trips in {', '.join(lacking)}.", stacklevel=2)
        for name, arena in arenas.items():
            if name not in lacking:
                numbers = trange(count, desc="Choosing trips", leave=False)
                trips[name] += [arena.trips.draw(TEST_MAPS.start + number, difficulty) for number in numbers]
    return {name: CityTrips(arenas[name], own) for name, own in trips.items() if own}


def to_json(episode_set: EpisodeSet) -> JsonObject:
    """What episodes.json holds."""
    cities = [
        {
            "name": name,
            "fingerprint": arena.city.fingerprint,
            "kerbside": arena.city.parked_cars is not None,
            "episodes": [
                {"start": trip.start, "goal": trip.goal_pose, "difficulty": trip.difficulty} for trip in trips
            ],
        }
        for name, (arena, trips) in episode_set.items()
    ]
    return FORMAT.header() | {"cities": cities}


def upgraded(stored: JsonObject, arenas: Iterable[Arena]) -> JsonObject:
    """A set in this release's terms, as far as it is for `arenas`.

    A set of either version may hold exact fingerprints. The robots of version 1 met no masts, signs or parked cars.
    """
    current = {exact_fingerprint(arena.city.layout, arena.city.props): arena.city.fingerprint for arena in arenas}
    cities = []
    for city in stored["cities"]:
        fingerprint = current.get(city["fingerprint"], city["fingerprint"])
        cities.append({"kerbside": False} | city | {"fingerprint": fingerprint})
    return stored | FORMAT.header() | {"cities": cities}


def _entry_for(arena: Arena, stored_set: JsonObject) -> JsonObject | None:
    by_fingerprint = {city["fingerprint"]: city for city in upgraded(stored_set, [arena])["cities"]}
    return by_fingerprint.get(arena.city.fingerprint)


def _read_trips(stored_set: JsonObject, name: str, arena: Arena) -> CityTrips:
    stored = _entry_for(arena, stored_set)
    if stored is None and is_seed(name):
        arena = named_arena(name, list(BANDS))  # the seed's other city
        stored = _entry_for(arena, stored_set)
    if stored is None:
        others = ", ".join(str(city["name"]) for city in stored_set["cities"])
        raise ValueError(f"it is not for {name} as that is built now, but for: {others}")
    if not stored["kerbside"] and arena.city.parked_cars is not None:
        arena = arena_of(replace(arena.city, parked_cars=None))
    if stored["kerbside"] and arena.city.parked_cars is None:
        raise ValueError(f"its trips are among masts and parked cars, which {name} lacks. Build the city again")
    rows = stored["episodes"]
    checks.integer("The number of episodes", len(rows), 1, MAX_EPISODES)
    trips = []
    for row in rows:
        difficulty = checks.choice("difficulty", row.get("difficulty", "custom"), (*BANDS, "custom"))
        trips.append(arena.trips.between(row["start"], row["goal"], difficulty))
    return CityTrips(arena, trips)


def read_set(path: Path, arenas: Mapping[str, Arena]) -> EpisodeSet:
    """The file's trips in each of `arenas`, which are told by their fingerprints, as those were when it was made."""
    stored = FORMAT.read(path, MAX_BYTES)
    try:
        return {name: _read_trips(stored, name, arena) for name, arena in arenas.items()}
    except (AttributeError, LookupError, TypeError) as error:
        raise ValueError(f"{path} is not {FORMAT.what} ({error!r}).") from error
    except ValueError as error:
        raise ValueError(f"Cannot use the episode set {path}: {error}") from error
