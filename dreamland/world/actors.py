"""Things with an id and a pose: as objects for users, and as rows of an array for speed.

An actor table is an array of dtype `ACTOR`, with a row for each actor. A batch of them has the shape (worlds, rows),
and a world with fewer actors is filled up with rows whose id is 0.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from dreamland.world.semantics import SemanticClass

# The fields are `Actor`'s. All are float64, so that a table can also be seen as a plain matrix, without a copy.
FIELDS = ("id", "kind", "x", "y", "z", "heading", "length", "width", "height", "speed", "light", "indicator")
ACTOR = np.dtype([(name, np.float64) for name in FIELDS])
NOBODY = np.empty(0, ACTOR)
HEAD_SIZE = (0.4, 0.55, 1.4)  # m: a traffic light's length, width and height


class LightState(IntEnum):
    """What a traffic light shows. A vehicle shows RED as it brakes or waits, and one that stands without is parked."""

    OFF = 0
    RED = 1
    YELLOW = 2
    GREEN = 3


class Indicator(IntEnum):
    """The side to which a vehicle signals. It stays the same while the lamp blinks."""

    OFF = 0
    LEFT = 1
    RIGHT = -1


@dataclass(frozen=True)
class Actor:
    """A vehicle, person, obstacle or traffic light."""

    id: int  # from 1, stable through an episode; the value in the `instance` channel
    kind: SemanticClass
    position: tuple[float, float, float]  # the centre of its box
    heading: float  # anticlockwise from +x; a light's heading is the way that it shines
    size: tuple[float, float, float]  # length, width, height
    speed: float = 0.0
    light: LightState = LightState.OFF
    indicator: Indicator = Indicator.OFF


def to_table(actors: Iterable[Actor]) -> np.ndarray:
    """The actor table that holds these actors, in order."""
    rows = [
        (actor.id, actor.kind, *actor.position, actor.heading, *actor.size, actor.speed, actor.light, actor.indicator)
        for actor in actors
    ]
    return np.array(rows, ACTOR)


def from_table(table: np.ndarray) -> list[Actor]:
    """An `Actor` for each row of an actor table."""
    return [
        Actor(
            id=int(number),
            kind=SemanticClass(int(kind)),
            position=(x, y, z),
            heading=heading,
            size=(length, width, height),
            speed=speed,
            light=LightState(int(light)),
            indicator=Indicator(int(indicator)),
        )
        for number, kind, x, y, z, heading, length, width, height, speed, light, indicator in table.tolist()
    ]


def to_matrix(table: np.ndarray) -> np.ndarray:
    """A view of actors (...) as float64 (..., 12), with a column for each of `FIELDS`. Files and workers hold this."""
    return np.asarray(table)[..., None].view(np.float64)


def from_matrix(matrix: ArrayLike) -> np.ndarray:
    """Numbers (..., 12) as actors (...)."""
    return np.ascontiguousarray(matrix, np.float64).view(ACTOR)[..., 0]


def xy(table: np.ndarray) -> np.ndarray:
    """A view (..., 2) of where actors stand, in metres."""
    return _between(table, "x", "y")


def xyz(table: np.ndarray) -> np.ndarray:
    """A view (..., 3) of the centres of actors' boxes, in metres."""
    return _between(table, "x", "z")


def box_sizes(table: np.ndarray) -> np.ndarray:
    """A view (..., 3) of actors' lengths, widths and heights, in metres."""
    return _between(table, "length", "height")


def footprint_sizes(table: np.ndarray) -> np.ndarray:
    """A view (..., 2) of actors' lengths and widths, in metres."""
    return _between(table, "length", "width")


def _between(table: np.ndarray, first: str, last: str) -> np.ndarray:
    return to_matrix(table)[..., FIELDS.index(first) : FIELDS.index(last) + 1]


def stack_tables(tables: Sequence[np.ndarray]) -> np.ndarray:
    """Actor tables as one batch (worlds, rows), filled up with empty rows."""
    batch = np.zeros((len(tables), max(map(len, tables))), ACTOR)
    for world, table in enumerate(tables):
        batch[world, : len(table)] = table
    return batch
