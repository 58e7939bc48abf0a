"""The junctions and traffic lights on a recorded route. Data sets name neither, so they are found from the lanes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from dreamland.simulators.commands import RouteJunction
from dreamland.world import geometry
from dreamland.world.actors import LightState
from dreamland.world.lanes import Turn

_STRAIGHT = math.radians(40)  # the most that a way straight on bends
_ACROSS = math.radians(30)  # a lane that is near the route, at this angle to it or more, crosses, joins or leaves it
_NEAR = 3.0  # m
_SAME_JUNCTION = 12.0  # m between such places
_MARGIN = 4.0  # m that a junction reaches beyond them
_ON_LANE = 1.9  # m from a lane's middle
_SAME_LINE = 5.0  # m between the stop lines of lights that govern one entry


class StopLine(NamedTuple):
    along: float  # m along the route
    red: np.ndarray  # bool (steps,)


def find_junctions(route: np.ndarray, lane_points: np.ndarray, lane_headings: np.ndarray) -> list[RouteJunction]:
    """Where lanes lie across a route (N, 2), given points (M, 2) at most a metre apart on them and their headings."""
    distances = np.arange(0.0, geometry.arc_lengths(route)[-1])
    if len(distances) < 2 * _MARGIN:
        return []
    headings = np.unwrap(_headings_along(route, distances))
    stations = KDTree(geometry.points_along(route, distances))
    pairs = stations.sparse_distance_matrix(KDTree(lane_points), _NEAR, output_type="ndarray")
    across = np.abs(np.sin(headings[pairs["i"]] - lane_headings[pairs["j"]])) > math.sin(_ACROSS)
    crossed = distances[np.unique(pairs["i"][across])]
    if not len(crossed):
        return []

    junctions = []
    for group in np.split(crossed, np.flatnonzero(np.diff(crossed) > _SAME_JUNCTION) + 1):
        start = float(group[0] - _MARGIN)
        end = float(group[-1] + _MARGIN)
        before, after = np.interp([start - _MARGIN, end + _MARGIN], distances, headings)
        junctions.append(RouteJunction(start, end, _turn(after - before)))
    return junctions


def find_stop_lines(
    route: np.ndarray, schedule: np.ndarray, lanes: Sequence[np.ndarray], states: np.ndarray
) -> list[StopLine]:
    """The lines on a route at which lights hold it.

    A light that the recorded driver passed at red is left out: that is a turn on red, or an error in the data.

    Args:
        route: (N, 2).
        schedule: how many metres along it the recorded driver was at each step.
        lanes: the middle (n, 2) of the lane that each light governs, from its stop line through the junction.
        states: (steps, lights), each a `LightState`.
    """
    line = shapely.LineString(route)
    found = []
    for lane, shown in zip(lanes, states.T, strict=True):
        along = line.project(shapely.Point(lane[0]))
        if 0 < along < line.length and _follows(line, along, lane):
            found.append(StopLine(along, red=shown == LightState.RED))

    stop_lines: list[StopLine] = []
    for along, red in sorted(found, key=lambda stop_line: stop_line.along):
        if stop_lines and along - stop_lines[-1].along < _SAME_LINE:  # the route ends before these lanes part
            stop_lines[-1] = StopLine(along, red & stop_lines[-1].red)
        else:
            stop_lines.append(StopLine(along, red))
    return [stop_line for stop_line in stop_lines if not stop_line.red[np.argmax(schedule >= stop_line.along)]]


def _follows(route: shapely.LineString, start: float, lane: np.ndarray) -> bool:
    """Whether a route takes a lane from `start` metres on, as far as both go. It may drift by a lane meanwhile."""
    shared_length = min(geometry.arc_lengths(lane)[-1], route.length - start)
    entry, last = shapely.points(geometry.points_along(lane, np.array([0.0, shared_length])))
    enters = route.interpolate(start).distance(entry) < _ON_LANE
    stays = route.distance(last) < 2 * _ON_LANE and route.project(last) > start + shared_length / 2
    return enters and stays


def _headings_along(route: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Each is taken over a few metres, since a standing car's logged position wanders."""
    return geometry.headings(geometry.points_along(route, distances + 2) - geometry.points_along(route, distances - 2))


def _turn(bend: float) -> Turn:
    if abs(bend) < _STRAIGHT:
        return Turn.STRAIGHT
    return Turn.LEFT if bend > 0 else Turn.RIGHT
