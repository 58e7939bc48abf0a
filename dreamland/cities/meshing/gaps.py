"""Fitting walls, fences and hedges to the streets, with a gap at each gate and wherever a way crosses."""

from dataclasses import replace

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.lanes.paving import Paving
from dreamland.cities.lanes.sections import SIDEWALK
from dreamland.cities.lanes.streets import is_street
from dreamland.cities.layout import BARRIER_THICKNESS, GATE_WIDTH, Barrier, Layout
from dreamland.cities.sources.tags import length

_FROM_WALKERS = 0.4  # m from a line that is kept clear to a barrier's face
_PATH_ROOM = 0.6  # m likewise, from a path's middle. A path's width is mostly a guess, and its fence is not.
_SHORTEST = 0.6  # m
_STEP = 2.0  # m between the points of a barrier that is moved
_SLACK = 0.02  # m by which a barrier may reach into a way that it lines


def _behind_the_pavement(barrier: Barrier, paving: Paving) -> shapely.LineString:
    """The map does not know where we put the pavement, so a barrier that lies on one is moved to its back."""
    setback = SIDEWALK + BARRIER_THICKNESS[barrier.kind] / 2 + 0.1
    kerbs = paving.kerbs
    points = shapely.get_coordinates(barrier.line.segmentize(_STEP))
    distances, nearest = kerbs.tree.query(points, distance_upper_bound=setback)
    near = np.flatnonzero(np.isfinite(distances))
    near = near[shapely.contains_xy(paving.sidewalks, kerbs.points[nearest[near]] + kerbs.outwards[nearest[near]])]
    outwards = kerbs.outwards[nearest[near]]
    from_the_kerb = ((points[near] - kerbs.points[nearest[near]]) * outwards).sum(axis=1)
    shifts = np.where(from_the_kerb > 0, setback - from_the_kerb, 0)
    if not shifts.any():
        return barrier.line
    points[near] += shifts[:, None] * outwards
    return shapely.LineString(points).simplify(0.05)


def _ways(layout: Layout, keep_clear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lines and areas along which people and vehicles go, and the metres of room that each needs beside it."""
    shapes = list(keep_clear)
    rooms = [_FROM_WALKERS] * len(shapes)
    for road in layout.roads:
        if road.level != "tunnel" and not is_street(road):
            is_a_path = not road.lanes and road.width < 2.5
            shapes.append(road.line)
            rooms.append(min(road.width / 2, _PATH_ROOM) if is_a_path else min(road.width / 2, 2.0))
    return np.array(shapes, object), np.array(rooms)


def _gate_openings(layout: Layout, lines: np.ndarray) -> dict[int, list[Geometry]]:
    """By the number of each barrier that has gates. `lines` are the barriers', where they now stand."""
    gates = [spot for spot in layout.spots if spot.kind == "gate"]
    mapped = shapely.STRtree([barrier.line for barrier in layout.barriers])
    openings: dict[int, list[Geometry]] = {}
    for gate, barrier in mapped.query(np.array([gate.point for gate in gates], object), "dwithin", 0.3).T.tolist():
        width = length(gates[gate].tags.get("width")) or GATE_WIDTH
        middle = lines[barrier].interpolate(lines[barrier].project(gates[gate].point))
        openings.setdefault(barrier, []).append(middle.buffer(width / 2, quad_segs=4))
    return openings


def fitted_barriers(layout: Layout, paving: Paving, keep_clear: np.ndarray) -> tuple[Barrier, ...]:
    """What can stand of a layout's barriers. `keep_clear` is as in `StreetPlan`."""
    if not layout.barriers:
        return ()
    lines = np.array([_behind_the_pavement(barrier, paving) for barrier in layout.barriers], object)
    halves = np.array([BARRIER_THICKNESS[barrier.kind] / 2 for barrier in layout.barriers])
    openings = _gate_openings(layout, lines)

    def make_way(number: int, shape: Geometry, room: float) -> None:
        around = shapely.bounds(lines[number]) + (room + 1) * np.array([-1, -1, 1, 1])
        nearby = shapely.clip_by_rect(shape, *around)
        openings.setdefault(number, []).append(nearby.buffer(room, quad_segs=3))

    ways, rooms = _ways(layout, keep_clear)
    shapely.prepare(ways)
    way, barrier = shapely.STRtree(lines).query(ways, "dwithin", rooms + halves.max())
    needed = rooms[way] + halves[barrier] - _SLACK
    is_in_the_way = shapely.dwithin(ways[way], lines[barrier], needed)
    for pair in np.flatnonzero(is_in_the_way).tolist():
        make_way(int(barrier[pair]), ways[way[pair]], needed[pair])
    for surface in (paving.carriageways, paving.sidewalks):
        for number in np.flatnonzero(shapely.dwithin(surface, lines, halves)).tolist():
            make_way(number, surface, halves[number])

    crop = shapely.box(*layout.bounds)
    fitted = []
    for number, whole in enumerate(layout.barriers):
        rest = lines[number]
        if number in openings:
            rest = shapely.line_merge((rest - shapely.union_all(openings[number])) & crop)
        fitted += [replace(whole, line=line) for line in shapely.get_parts(rest) if line.length > _SHORTEST]
    return tuple(fitted)
