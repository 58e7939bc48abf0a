"""The lanes of a procedural map, and where traffic can go from each.

A lane's middle is an arc: a row of its start's x, y and heading, its curvature (1/m, positive to the left) and its
length. A straight lane has no curvature.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dreamland.core.compiling import compiled

_REACH = 45.0  # m past a lane's end that its ways are followed for
_MOST_LANES = 6  # in a way
_JOINED = 1.0  # m between one lane's end and the next one's start
_ALIGNED = 0.9  # the cosine of the turn between them
END_OF_WAY = -1


class Lanes(NamedTuple):
    """A way is a lane and the lanes that follow it, for one choice at each fork."""

    arcs: np.ndarray  # (lanes, 5)
    ways: np.ndarray  # (ways, _MOST_LANES) rows of `arcs`, filled up with END_OF_WAY
    chances: np.ndarray  # (ways,) that a vehicle in a way's first lane takes that way
    first_ways: np.ndarray  # (lanes + 1,) lane n starts the ways from first_ways[n] up to first_ways[n + 1]


@compiled
def arc_length(arc: np.ndarray) -> float:
    return arc[4]


@compiled
def pose_on_arc(arc: np.ndarray, along: float) -> tuple[float, float, float]:
    """The x, y and heading at `along` metres from an arc's start."""
    x, y, heading, curvature, _ = arc
    turn = curvature * along
    chord = 2 * math.sin(turn / 2) / curvature if curvature else along
    return x + chord * math.cos(heading + turn / 2), y + chord * math.sin(heading + turn / 2), heading + turn


@compiled
def place_on_arc(arc: np.ndarray, x: float, y: float) -> tuple[float, float]:
    """How many metres a point is along an arc, and to its left."""
    curvature = arc[3]
    middle = arc_length(arc) / 2  # angles are taken from here, so that they wrap far from the arc
    middle_x, middle_y, heading = pose_on_arc(arc, middle)
    ahead = (x - middle_x) * math.cos(heading) + (y - middle_y) * math.sin(heading)
    left = (y - middle_y) * math.cos(heading) - (x - middle_x) * math.sin(heading)
    if not curvature:
        return middle + ahead, left
    turn = math.atan2(curvature * ahead, 1 - curvature * left)
    radii_from_centre = math.hypot(curvature * ahead, 1 - curvature * left)
    return middle + turn / curvature, (1 - radii_from_centre) / curvature


@compiled
def pose_on_way(arcs: np.ndarray, way: np.ndarray, along: float) -> tuple[float, float, float]:
    """The x, y and heading at `along` metres from a way's start. Past its end, a way goes straight on."""
    arc = arcs[way[0]]
    for lane in way[1:]:
        if lane == END_OF_WAY or along <= arc_length(arc):
            break
        along -= arc_length(arc)
        arc = arcs[lane]
    beyond = max(along - arc_length(arc), 0.0)
    x, y, heading = pose_on_arc(arc, along - beyond)
    return x + beyond * math.cos(heading), y + beyond * math.sin(heading), heading


def _successors(arcs: np.ndarray) -> list[list[int]]:
    """For each lane, those that start where it ends."""
    ends = np.array([pose_on_arc(arc, arc_length(arc)) for arc in arcs]).reshape(-1, 3)
    successors = []
    for x, y, heading in ends:
        joined = np.hypot(arcs[:, 0] - x, arcs[:, 1] - y) < _JOINED
        aligned = np.cos(arcs[:, 2] - heading) > _ALIGNED
        successors.append(np.flatnonzero(joined & aligned).tolist())
    return successors


def connect(arcs: np.ndarray) -> Lanes:
    """Find the ways through lanes (lanes, 5)."""
    successors = _successors(arcs)

    def extended(way: list[int], reach: float, chance: float) -> Iterator[tuple[list[int], float]]:
        choices = successors[way[-1]]
        if not choices or reach <= 0 or len(way) == _MOST_LANES:
            yield way + [END_OF_WAY] * (_MOST_LANES - len(way)), chance
            return
        for lane in choices:
            yield from extended([*way, lane], reach - arc_length(arcs[lane]), chance / len(choices))

    found = [pair for lane in range(len(arcs)) for pair in extended([lane], _REACH, 1.0)]
    ways = np.array([way for way, _ in found], np.int64).reshape(-1, _MOST_LANES)
    return Lanes(
        arcs=arcs,
        ways=ways,
        chances=np.array([chance for _, chance in found], np.float64),
        first_ways=np.searchsorted(ways[:, 0], np.arange(len(arcs) + 1)),
    )
