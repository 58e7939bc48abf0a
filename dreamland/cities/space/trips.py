"""Starts and goals that can be reached, in bands of difficulty."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dreamland.cities.space.free import FreeSpace
from dreamland.world import geometry

ROBOT_RADIUS = 0.35  # m
ROOMY = 0.75  # m; a disc this large can make every drawn trip too, so a planner has room for a margin
_END_CLEARANCE = 1.0  # m around a drawn start or goal
_BATCH = 100  # tries that are drawn at once
_MOST_TRIES = 200_000
# A city has a band if this many tries give this many trips.
_SURVEY_TRIES = 3000
_SURVEY_TRIPS = 4


class Band(NamedTuple):
    """What a trip's shortest path must be like."""

    shortest: float  # m
    longest: float  # m
    detour: float  # its least ratio to the straight line


BANDS = {
    "easy": Band(shortest=10.0, longest=30.0, detour=1.0),
    "medium": Band(shortest=30.0, longest=80.0, detour=1.1),
    "hard": Band(shortest=80.0, longest=200.0, detour=1.25),
}


class Trip(NamedTuple):
    start: tuple[float, float, float]  # x, y, heading
    goal: tuple[float, float]
    path: np.ndarray  # (N, 2): the shortest, for the robot
    difficulty: str  # a band, or "custom"

    @property
    def length(self) -> float:
        return float(geometry.arc_lengths(self.path)[-1])


def _numbers(what: str, value: ArrayLike, may_have_heading: bool) -> list[float]:
    try:
        array = np.array(value, float)
    except (TypeError, ValueError):
        array = np.empty(0)
    shapes = [(2,), (3,)] if may_have_heading else [(2,)]
    if array.shape not in shapes or not np.isfinite(array).all():
        heading = ", and perhaps a heading" if may_have_heading else ""
        raise ValueError(f"The {what} must be x and y in metres{heading}, not {value!r}.")
    return array.tolist()


class Trips:
    """The trips that the robot can make in a city's free space."""

    def __init__(self, space: FreeSpace) -> None:
        self._space = space
        self._mesh = space.mesh(ROBOT_RADIUS)
        self._roomy_mesh = space.mesh(ROOMY)

    @cached_property
    def bands(self) -> list[str]:
        """Those that this city has. An open plain has no detours."""
        found = []
        for name, band in BANDS.items():
            paths = self._paths(np.random.default_rng(0), band, _SURVEY_TRIES)
            if len(list(islice(paths, _SURVEY_TRIPS))) == _SURVEY_TRIPS:
                found.append(name)
        if not found:
            raise ValueError("The city has too little free ground for a trip of 10 m.")
        return found

    def _path_in_band(self, start: np.ndarray, goal: np.ndarray, distance: float, band: Band) -> np.ndarray | None:
        """The shortest path between two points about `distance` apart, if it suits the band. Cheap tests go first."""
        x0, y0 = start.tolist()
        x1, y1 = goal.tolist()
        if min(self._space.clearance(x0, y0), self._space.clearance(x1, y1)) < _END_CLEARANCE:
            return None
        least = band.shortest
        if band.detour > 1:
            if self._space.is_clear(x0, y0, x1, y1, ROBOT_RADIUS):
                return None
            least = max(least, band.detour * (distance + 0.02))  # the ends were rounded to centimetres
        path = self._mesh.shortest(start, goal, band.longest)
        if path is None or geometry.arc_lengths(path)[-1] < least:
            return None
        return None if self._roomy_mesh.shortest(start, goal, 1.5 * band.longest) is None else path

    def _paths(self, rng: np.random.Generator, band: Band, tries: int) -> Iterator[np.ndarray]:
        """The shortest paths of those random trips that suit a band."""
        low, high = np.reshape(self._space.bounds, (2, 2))
        for _ in range(tries // _BATCH):
            starts = rng.uniform(low, high, (_BATCH, 2))
            distances = rng.uniform(band.shortest / band.detour**2, band.longest / band.detour, _BATCH)
            goals = starts + distances[:, None] * geometry.directions(rng.uniform(0, 2 * math.pi, _BATCH))
            for start, goal, distance in zip(starts.round(2), goals.round(2), distances, strict=True):
                path = self._path_in_band(start, goal, distance, band)
                if path is not None:
                    yield path

    def check(self, difficulty: str) -> None:
        """Refuse a difficulty that this city lacks."""
        if difficulty not in ("mixed", *self.bands):
            raise ValueError(f"This city has almost no {difficulty} trips. It has: {', '.join(self.bands)}.")

    def draw(self, number: int, difficulty: str) -> Trip:
        """The same arguments give the same trip. "mixed" takes the city's bands in turn."""
        self.check(difficulty)
        name = self.bands[number % len(self.bands)] if difficulty == "mixed" else difficulty
        rng = np.random.default_rng([number, 1])
        path = next(self._paths(rng, BANDS[name], _MOST_TRIES), None)
        if path is None:
            raise ValueError(f"No {name} trip was found in this city.")
        x, y = path[0].tolist()
        heading = round(rng.uniform(-math.pi, math.pi), 3)
        return Trip(start=(x, y, heading), goal=tuple(path[-1].tolist()), path=path, difficulty=name)

    def _check_is_free(self, what: str, x: float, y: float) -> None:
        if self._space.clearance(x, y) >= ROBOT_RADIUS:
            return
        west, south, east, north = self._space.bounds
        if west < x < east and south < y < north:
            cause = "is in or against a building, water or another obstacle"
        else:
            cause = f"is outside the city, which runs from ({west:.0f}, {south:.0f}) to ({east:.0f}, {north:.0f})"
        raise ValueError(f"The {what} ({x:g}, {y:g}) {cause}.")

    def between(self, start: ArrayLike, goal: ArrayLike, difficulty: str = "custom") -> Trip:
        """A user's own trip, from x, y and perhaps a heading to x, y. With no heading, the robot faces the goal."""
        x, y, *given_heading = _numbers("start", start, may_have_heading=True)
        goal_x, goal_y = _numbers("goal", goal, may_have_heading=False)
        self._check_is_free("start", x, y)
        self._check_is_free("goal", goal_x, goal_y)
        path = self._mesh.shortest(np.array([x, y]), np.array([goal_x, goal_y]))
        if path is None:
            raise ValueError(f"The goal ({goal_x:g}, {goal_y:g}) cannot be reached: buildings or water cut it off.")
        heading = given_heading[0] if given_heading else math.atan2(goal_y - y, goal_x - x)
        return Trip(start=(x, y, heading), goal=(goal_x, goal_y), path=path, difficulty=difficulty)
