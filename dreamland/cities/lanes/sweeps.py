"""The ground that vehicles cover as they follow a line. In a bend, a body cuts the corner and its ends swing out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.overlaps import linestrings, overlaps
from dreamland.cities.lanes.roads import RoadLane
from dreamland.cities.lanes.turns import TurningPath
from dreamland.world import geometry

CAR_HALF_WIDTH = 1.05  # m, with a margin
LARGE_HALF_WIDTH = 1.3
# The largest vehicle. Both of its axles are on the line.
_LARGE_LENGTH = 11.5  # m
_WHEELBASE = 8.0
_STEP = 1.5  # m between two of its poses
_FARTHEST_STRAY = 1.3  # m off the line; a tighter bend is not for it
_STRAIGHT_ENOUGH = 0.1  # m off the line


def swept_half_width(line: np.ndarray, large: bool) -> float:
    """The most metres on either side of a line that a vehicle on it may cover."""
    curvature = float(curves.curvatures(line).max())
    return LARGE_HALF_WIDTH + min(8.5 * curvature, _FARTHEST_STRAY) if large else CAR_HALF_WIDTH + 1.4 * curvature


def without_strays(road_lanes: list[RoadLane], paths: list[TurningPath]) -> list[TurningPath]:
    """The paths on which no car could touch one in a road lane that the path neither leaves nor enters."""
    lines = [lane.line for lane in road_lanes] + [path.line for path in paths]
    reaches = [CAR_HALF_WIDTH] * len(road_lanes) + [swept_half_width(path.line, large=False) for path in paths]
    found = overlaps(lines, np.array(reaches), first_other=len(road_lanes))
    straying = set()
    for lane, other in found[found["line"] < len(road_lanes)][["line", "other"]].tolist():
        path = paths[other - len(road_lanes)]
        if road_lanes[lane] not in (path.source, path.target):
            straying.add(path)
    return [path for path in paths if path not in straying]


class LargeSweeps(NamedTuple):
    """The largest vehicle's outline at each place where it is not simply in line with its lane."""

    lanes: np.ndarray  # (N,): the number of the lane
    outlines: np.ndarray  # (N,) polygons
    strays: np.ndarray  # (N,): the most metres that its middle line is off the lane's


def _extended(line: np.ndarray) -> np.ndarray:
    """With a straight run at each end, for a vehicle's ends to lie on."""
    directions = curves.tangents(line)
    return np.concatenate(
        [[line[0] - _LARGE_LENGTH * directions[0]], line, [line[-1] + _LARGE_LENGTH * directions[-1]]]
    )


def large_sweeps(road_lanes: Sequence[RoadLane], paths: Sequence[TurningPath]) -> LargeSweeps:
    """The lanes are numbered as in `Lanes`."""
    overhang = int(_LARGE_LENGTH / 2)  # points
    lines = [lane.line for lane in road_lanes]
    lines += [np.concatenate([path.source.line[-overhang:], path.line, path.target.line[:overhang]]) for path in paths]
    lanes = [np.empty(0, np.int64)]
    poses = [np.empty((0, 4))]
    offsets = np.array([-_LARGE_LENGTH, -_WHEELBASE, 0, _WHEELBASE, _LARGE_LENGTH])[:, None] / 2
    for number, line in enumerate(lines):
        along = _LARGE_LENGTH + np.arange(0, curves.length_of(line), _STEP)
        distinct = line[np.concatenate([[True], np.diff(line, axis=0).any(axis=1)])]
        points = geometry.points_along(_extended(distinct), along + offsets)
        _, rear, _, front, _ = points
        centres = (rear + front) / 2
        headings = geometry.headings(front - rear)
        sideways = ((points - centres) * curves.to_the_right(geometry.directions(headings))).sum(axis=-1)
        strays = np.abs(sideways).max(axis=0)
        poses.append(np.column_stack([centres, headings, strays])[strays > _STRAIGHT_ENOUGH])
        lanes.append(np.full(len(poses[-1]), number))
    x, y, headings, strays = np.concatenate(poses).T
    sizes = np.tile([_LARGE_LENGTH, 2 * LARGE_HALF_WIDTH], (len(x), 1))
    return LargeSweeps(np.concatenate(lanes), geometry.rectangles(np.column_stack([x, y]), headings, sizes), strays)


def too_tight_for_large(
    road_lanes: Sequence[RoadLane], paths: Sequence[TurningPath], sweeps: LargeSweeps, solids: list[shapely.STRtree]
) -> np.ndarray:
    """For each lane, whether it bends too much for the largest vehicle, or that could touch other lanes or `solids`."""
    numbers = {lane: number for number, lane in enumerate(road_lanes)}
    own = [(number, number) for number in numbers.values()]
    own += [(numbers[path.source], numbers[path.target]) for path in paths]
    own_lanes = np.array(own, np.int64).reshape(-1, 2)[sweeps.lanes]
    # On a road, the vehicle in the next lane takes the same bend.
    gaps = LARGE_HALF_WIDTH + np.where(sweeps.lanes < len(road_lanes), sweeps.strays / 2, 0)
    tree = shapely.STRtree(shapely.simplify(linestrings([lane.line for lane in road_lanes]), 0.02))
    outline, lane = tree.query(sweeps.outlines, "dwithin", gaps)
    is_foreign = (own_lanes[outline] != lane[:, None]).all(axis=1)
    too_tight = np.zeros(len(own), bool)
    too_tight[sweeps.lanes[outline[is_foreign]]] = True
    too_tight[sweeps.lanes[sweeps.strays > _FARTHEST_STRAY]] = True
    for solid in solids:
        too_tight[sweeps.lanes[solid.query(sweeps.outlines, "intersects")[0]]] = True
    return too_tight
