"""The road that the ego may use on its way to the goal."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dreamland.agents.driving.lanes import arc_length, place_on_arc, pose_on_arc
from dreamland.core.compiling import compiled
from dreamland.world import geometry

_RUN_OUT = 80  # m that a corridor goes straight on past the goal, so that there is always something to aim at
_SIDEWAYS = 3.0  # m/s² allowed in bends
_BRAKING = 2.0  # m/s² before them
_TAPER = 0.15  # m that a road narrows by in each metre before a lane ends
_OUT_OF_LINE = 0.5  # m from the end of one road to the line of the next
_SIDESTEP = 10.0  # m of road in which the car moves over to that line
_IN_LINE = 5.0  # m by which it has done so early
_SEARCH = 40  # m by which MetaDrive's estimate of the progress may be out
_RECORDED_WIDTH = 8.0  # m; MetaDrive ends a recorded drive at 4 m from the logged path


class Corridor(NamedTuple):
    """The middle of the route's leftmost lane, with a station at every metre, and the lanes to its right."""

    points: np.ndarray  # (stations, 2)
    directions: np.ndarray  # (stations, 2) unit vectors
    lane_width: float  # m
    rightmost: np.ndarray  # (stations,) m from `points` to the middle of the rightmost lane
    divided: np.ndarray  # (stations,) whether the lines between lanes are solid
    speed_limits: np.ndarray  # (lanes, stations) m/s at which the bends ahead can be taken
    goal: int  # the station at which the route ends


def _at_every_metre(line: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points (stations, 2) and unit directions along a line and its run-out."""
    length = geometry.arc_lengths(line)[-1]
    near_end, end = geometry.points_along(line, np.array([length - 3, length]))
    run_out = end + 2 * _RUN_OUT * geometry.directions(geometry.headings(end - near_end))
    points = geometry.points_along(np.vstack([line, run_out]), np.arange(length + _RUN_OUT))
    return points, geometry.directions(geometry.headings(np.gradient(points, axis=0)))


def _approached(limits: np.ndarray, slope: float) -> np.ndarray:
    """Limits (..., stations), lowered so that they fall by at most `slope` from one station to the next."""
    ramp = slope * np.arange(limits.shape[-1])
    return np.minimum.accumulate((limits + ramp)[..., ::-1], axis=-1)[..., ::-1] - ramp


def _speed_limits(directions: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The speeds (lanes, stations) in lanes that are `offsets` metres to the right."""
    curvature = np.gradient(np.unwrap(geometry.headings(directions)))
    radii = np.abs(1 + curvature * offsets[:, None]) / (np.abs(curvature) + 1e-4)
    return np.sqrt(_approached(_SIDEWAYS * np.maximum(radii, 3.0), slope=2 * _BRAKING))


def _middles(roads: Sequence[Mapping]) -> list[np.ndarray]:
    """Points (n, 2) along each road's leftmost lane.

    A single track that both directions share lies half a lane to the left of its neighbours, between solid lines. It
    is drawn out at both ends and they are cut back, so that the car is in line all the while that it is on it.
    """
    arcs = np.array([road["arc"] for road in roads], np.float64)
    starts = np.zeros(len(arcs))
    ends = np.array([arc_length(arc) for arc in arcs])
    for number in range(len(arcs) - 1):
        x, y, _ = pose_on_arc(arcs[number], arc_length(arcs[number]))
        _, left = place_on_arc(arcs[number + 1], x, y)
        if left < -_OUT_OF_LINE:  # onto a single track
            ends[number] -= _IN_LINE + _SIDESTEP
            starts[number + 1] -= _IN_LINE
        elif left > _OUT_OF_LINE:  # off it
            ends[number] += _IN_LINE
            starts[number + 1] += _IN_LINE + _SIDESTEP
    middles = []
    for arc, start, end in zip(arcs, starts, np.maximum(ends, starts), strict=True):
        stations = np.linspace(start, end, math.ceil(end - start) + 1)
        middles.append(np.array([pose_on_arc(arc, along) for along in stations])[:, :2])
    return middles


def _through_lanes(roads: Sequence[Mapping]) -> np.ndarray:
    """The number of lanes of each road, less any that neither of its neighbours has: those are ramps' tapers."""
    counts = np.array([road["lanes"] for road in roads])
    counts[1:-1] = np.minimum(counts[1:-1], np.maximum(counts[:-2], counts[2:]))
    return counts


def of_roads(roads: Sequence[Mapping]) -> Corridor:
    """The corridor of a procedural route, from the roads that the worker reports."""
    middles = _middles(roads)
    line = np.concatenate(middles)
    points, directions = _at_every_metre(line)
    last_points = np.cumsum([len(middle) for middle in middles]) - 1
    road_ends = geometry.arc_lengths(line)[last_points]
    road_at_station = np.searchsorted(road_ends[:-1], np.arange(len(points)))
    lane_counts = _through_lanes(roads)[road_at_station]
    lane_width = float(roads[0]["lane_width"])
    return Corridor(
        points=points,
        directions=directions,
        lane_width=lane_width,
        rightmost=_approached((lane_counts - 1) * lane_width, slope=_TAPER),
        divided=np.array([road["divided"] for road in roads])[road_at_station],
        speed_limits=_speed_limits(directions, lane_width * np.arange(lane_counts.max())),
        goal=len(points) - _RUN_OUT,
    )


def of_recording(route: np.ndarray) -> Corridor:
    """One wide lane along a logged path (n, 2). It has no speed limits, since the log gives the speed."""
    points, directions = _at_every_metre(route)
    return Corridor(
        points=points,
        directions=directions,
        lane_width=_RECORDED_WIDTH,
        rightmost=np.zeros(len(points)),
        divided=np.zeros(len(points), bool),
        speed_limits=np.full((1, len(points)), np.inf),
        goal=len(points) - _RUN_OUT,
    )


@compiled
def station_at(corridor: Corridor, along: float) -> int:
    return min(max(round(along), 0), len(corridor.points) - 1)


@compiled
def place(corridor: Corridor, x: float, y: float, guess: float) -> tuple[float, float]:
    """How many metres a point is along a corridor and to its right, given the first to within a few."""
    along = guess
    right = 0.0
    for _ in range(3):
        station = station_at(corridor, along)
        east = x - corridor.points[station, 0]
        north = y - corridor.points[station, 1]
        along = station + east * corridor.directions[station, 0] + north * corridor.directions[station, 1]
        right = east * corridor.directions[station, 1] - north * corridor.directions[station, 0]
    return along, right


@compiled
def point_at(corridor: Corridor, along: float, right: float) -> tuple[float, float]:
    """The inverse of `place`."""
    station = station_at(corridor, along)
    x, y = corridor.points[station]
    cos, sin = corridor.directions[station]
    ahead = along - station
    return x + ahead * cos + right * sin, y + ahead * sin - right * cos


def nearest_station(corridor: Corridor, position: np.ndarray, completion: float) -> int:
    """The station beside a position. A route may pass near itself, so only those near `completion` of it count."""
    estimate = round(min(max(completion, 0.0), 1.0) * corridor.goal)
    first = max(estimate - _SEARCH, 0)
    offsets = corridor.points[first : estimate + _SEARCH] - position
    return first + int(np.argmin(np.hypot(offsets[:, 0], offsets[:, 1])))
