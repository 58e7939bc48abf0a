"""The lines on the roads. A city stores one width of line, so a broad one is several side by side."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import shapely

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.control import Rules
from dreamland.cities.lanes.network import Network
from dreamland.cities.lanes.roads import Road, RoadLane
from dreamland.cities.lanes.streets import MAIN_RANK
from dreamland.world import geometry
from dreamland.world.lanes import Control, Turn
from dreamland.world.scene import Marking

_LINE_WIDTH = 0.15  # m; a little less than is drawn, so that lines side by side leave no crack
_SOLID_APPROACH = 12.0  # m before a junction in which the centre line is solid
_SHORTEST_LINE = 1.0  # m
_FROM_ZEBRAS = 0.6  # m
_ARROW_SETBACK = 5.0  # m from the stop line to an arrow's tip
_SHORTEST_FOR_ARROWS = 14.0  # m of lane
# Polylines, in metres ahead of the tip and to the left.
_LEFT_ARROW = [[(-3.5, 0.0), (-1.9, 0), (-1.1, 0.8)], [(-2.0, 0.75), (-1.1, 0.8), (-1.1, 0.3)]]
_ARROWS: dict[Turn, list[list[tuple[float, float]]]] = {
    Turn.STRAIGHT: [[(-3.5, 0), (0, 0)], [(-0.9, 0.3), (0, 0), (-0.9, -0.3)]],
    Turn.LEFT: _LEFT_ARROW,
    Turn.RIGHT: [[(ahead, -left) for ahead, left in line] for line in _LEFT_ARROW],
}


def _centre_lines(road: Road, right: float, rules: Rules) -> Iterator[Marking]:
    """Double on a wide road. On a narrow one it is dashed, but for the last metres before a stop line."""
    if road.edge.section.lane_count > 2:
        for shift in (-_LINE_WIDTH, _LINE_WIDTH):
            yield Marking(road.line_at(right + shift, road.start, road.end))
        return
    solid = min(_SOLID_APPROACH, (road.end - road.start) / 2)
    first_arm, last_arm = road.edge.arms
    start = road.start if rules.controls[first_arm] == Control.PRIORITY else road.start + solid
    end = road.end if rules.controls[last_arm] == Control.PRIORITY else road.end - solid
    yield Marking(road.line_at(right, road.start, start))
    yield Marking(road.line_at(right, start, end), dashed=True)
    yield Marking(road.line_at(right, end, road.end))


def _lines_along(road: Road, rules: Rules) -> Iterator[Marking]:
    section = road.edge.section
    street = road.edge.street
    for forward, to_its_kerb in ((True, rules.side), (False, -rules.side)):
        for lane in range(section.lanes(forward) - 1):
            right = to_its_kerb * section.lane_offset(forward, lane + 0.5)
            yield Marking(road.line_at(right, road.start, road.end), dashed=True)
        is_beside_a_median = section.lanes(forward) == 0 and street.rank >= MAIN_RANK
        if section.parks(forward) or is_beside_a_median or not street.sidewalks:  # the edge, which no kerb may show
            right = to_its_kerb * min(section.lane_offset(forward, -0.5), section.width / 2 - 2 * _LINE_WIDTH)
            yield Marking(road.line_at(right, road.start, road.end))
    if section.forward and section.backward:
        yield from _centre_lines(road, rules.side * section.lane_offset(True, section.forward - 0.5), rules)


def _at_the_end(lane: RoadLane, points: list[tuple[float, float]]) -> np.ndarray:
    """From metres ahead of a lane's end and to the left of it."""
    return lane.line[-1] + np.array(points) @ np.array([lane.direction, -curves.to_the_right(lane.direction)])


def _line_across(lane: RoadLane, control: Control) -> Iterator[Marking]:
    """A broad stop line, or two rows of dashes at which to give way. Either begins where the lane ends."""
    half = (lane.arm.section.lane_width - _LINE_WIDTH) / 2
    if control in (Control.SIGNAL, Control.STOP):
        for ahead in _LINE_WIDTH * np.array([0.5, 1.5, 2.5]):
            yield Marking(_at_the_end(lane, [(ahead, -half), (ahead, half)]))
    elif control == Control.GIVE_WAY:
        for ahead in _LINE_WIDTH * np.array([0.5, 2.5]):
            for middle in half * np.array([-0.75, -0.25, 0.25, 0.75]):
                yield Marking(_at_the_end(lane, [(ahead, middle - 0.25), (ahead, middle + 0.25)]))


def _arrows(lane: RoadLane, turns: set[Turn]) -> Iterator[Marking]:
    length = curves.length_of(lane.line)
    if lane.arm.arriving < 2 or length < _SHORTEST_FOR_ARROWS:
        return
    tail, tip = geometry.points_along(lane.line, length - _ARROW_SETBACK - np.array([3.5, 0.0]))
    direction = (tip - tail) / np.hypot(*(tip - tail))
    axes = np.array([direction, -curves.to_the_right(direction)])
    for turn in sorted(turns - {Turn.NONE}):
        for line in _ARROWS[turn]:
            yield Marking(tip + np.array(line) @ axes)


def _between_zebras(markings: list[Marking], zebras: list[shapely.Polygon]) -> Iterator[Marking]:
    gaps = shapely.STRtree(shapely.buffer(np.array(zebras, object), _FROM_ZEBRAS, join_style="mitre"))
    for marking in markings:
        line = shapely.LineString(marking.points).simplify(0.02)
        for gap in gaps.geometries[gaps.query(line, "intersects")]:
            line -= gap
        for part in shapely.get_parts(line):
            if part.length > _SHORTEST_LINE:
                yield Marking(shapely.get_coordinates(part), dashed=marking.dashed)


def paint(network: Network, rules: Rules, zebras: list[shapely.Polygon]) -> tuple[Marking, ...]:
    """Lane lines and centre lines, which end at the stop lines and leave the `zebras` clear; stop lines; and arrows."""
    along = [marking for road in network.roads.values() for marking in _lines_along(road, rules)]
    markings = list(_between_zebras(along, zebras))
    turns: dict[RoadLane, set[Turn]] = defaultdict(set)
    for path in network.paths:
        turns[path.source].add(path.turn)
    for lane, lane_turns in turns.items():
        markings += _line_across(lane, rules.controls[lane.arm])
        markings += _arrows(lane, lane_turns)
    return tuple(Marking(marking.points.round(3), dashed=marking.dashed) for marking in markings)
