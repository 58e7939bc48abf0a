"""Roads that go on from each open end of a procedural map, round a bend and out of sight.

They are scenery and a way out for the traffic. MetaDrive knows nothing of them, so the ego's task stays the same.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from typing import NamedTuple

import metadrive_reports
import numpy as np
from metadrive.component.lane.abs_lane import AbstractLane
from metadrive.component.road_network.node_road_network import NodeRoadNetwork
from metadrive.constants import Decoration, PGLineColor, PGLineType
from shapely.geometry import LineString, MultiLineString, Point

OUT_OF_SIGHT = 140.0  # m from the route
_LENGTHS = (220.0, 150.0, 90.0, 45.0)  # m; a shorter one only where the map leaves no room
_CHORD = 0.06  # rad of the bend between two points, which keeps chords within 3 cm of it
_VERGE = 5.5  # m from an onward road's edge to the middle of any other lane
_KERB = 0.2  # m from a lane to its sidewalk
_SIDEWALK = 2.0  # m


class _Bend(NamedTuple):
    lead: float  # m before it
    radius: float  # m
    turn: float  # rad


_BENDS = (  # in order of preference; the tight ones get a ramp out from between its road and the next block
    _Bend(lead=30, radius=70, turn=1.2),
    _Bend(lead=3, radius=70, turn=1.2),
    _Bend(lead=70, radius=70, turn=1.2),
    _Bend(lead=30, radius=70, turn=0.5),
    _Bend(lead=3, radius=25, turn=1.57),
    _Bend(lead=3, radius=25, turn=2.2),
    _Bend(lead=0.5, radius=8, turn=1.57),
    _Bend(lead=0.5, radius=8, turn=2.2),
    _Bend(lead=3, radius=70, turn=0.3),
)


class _Line(NamedTuple):
    left: float  # m
    kind: str  # a PGLineType
    yellow: bool


class _Course(NamedTuple):
    """A centre line."""

    points: np.ndarray  # (n, 2)
    headings: np.ndarray  # (n,)

    def beside(self, left: float) -> np.ndarray:
        """The line (n, 2) that runs `left` metres to its left."""
        return self.points + left * np.column_stack([-np.sin(self.headings), np.cos(self.headings)])


class OpenEnd:
    """Where some lanes end and others begin, with nothing beyond. Left is as seen by traffic that leaves.

    Attributes:
        centre: (2,), of the road.
        heading: out of the map.
        exits: how many metres left of the centre each lane that leaves is.
    """

    def __init__(self, leaving: list[AbstractLane], entering: list[AbstractLane]) -> None:
        tips = [lane.position(lane.length, 0) for lane in leaving] + [lane.position(0, 0) for lane in entering]
        if leaving:
            self.heading = leaving[0].heading_theta_at(leaving[0].length)
        else:
            self.heading = entering[0].heading_theta_at(0) + math.pi
        leftward = np.array([-math.sin(self.heading), math.cos(self.heading)])
        self.centre = np.mean(tips, axis=0)
        lefts = ((np.array(tips) - self.centre) @ leftward).tolist()
        self.exits = lefts[: len(leaving)]

        self.lines: list[_Line] = []
        for index, lane in enumerate([*leaving, *entering]):
            to_its_left = lane.width / 2 if index < len(leaving) else -lane.width / 2
            for side, offset in enumerate((to_its_left, -to_its_left)):
                yellow = lane.line_colors[side] == PGLineColor.YELLOW
                self.lines.append(_Line(lefts[index] + offset, lane.line_types[side], yellow))
        self.half_width = max(line.left for line in self.lines)

    def mouth(self) -> np.ndarray:
        """A line (2, 2) straight ahead, which other roads keep clear of so that this one has room to turn."""
        outward = np.array([math.cos(self.heading), math.sin(self.heading)])
        return np.array([self.centre, self.centre + 4 * self.half_width * outward])

    def course(self, length: float, bend: _Bend, side: int) -> _Course:
        """Straight on, round a bend to the left (`side` 1) or right (-1), and straight on up to `length` metres."""
        turned = np.linspace(0, bend.turn, math.ceil(bend.turn / _CHORD) + 1)
        along = np.array([0.0, *(bend.lead + turned * bend.radius), length])
        headings = self.heading + side * np.array([0.0, *turned, bend.turn])
        middles = (headings[1:] + headings[:-1]) / 2
        moves = np.diff(along)[:, None] * np.column_stack([np.cos(middles), np.sin(middles)])
        return _Course(self.centre + np.cumsum(np.vstack([(0, 0), moves]), axis=0), headings)


class OnwardRoad(NamedTuple):
    end: OpenEnd
    course: _Course

    def add_to(self, report: dict) -> None:
        """Add its surface, lines and sidewalks to a map as `metadrive_reports.procedural_map` gives it."""
        reach = self.end.half_width + _KERB
        report["lanes"].append(self._strip(-reach, reach))
        for left, kind, yellow in self.end.lines:
            if kind != PGLineType.NONE:
                report["lines"].append((self.course.beside(left), yellow, kind == PGLineType.BROKEN))
            if kind == PGLineType.SIDE:
                side = math.copysign(1, left)
                report["sidewalks"].append(self._strip(side * reach, side * (reach + _SIDEWALK)))

    def _strip(self, one_side: float, other_side: float) -> np.ndarray:
        return np.concatenate([self.course.beside(one_side), self.course.beside(other_side)[::-1]])


def lay_onward_roads(network: NodeRoadNetwork, route: np.ndarray) -> list[OnwardRoad]:
    """A road from each open end that has room for one, as far from the ego's `route` (n, 2) as it can get."""
    roads = [lanes for ends in network.graph.values() for lanes in ends.values() if lanes]
    taken = [metadrive_reports.centre_line(lanes[-1]) for lanes in roads]  # the outermost lanes are enough
    route_line = LineString(route)
    onward = []
    waiting = sorted(_open_ends(network), key=lambda end: np.hypot(*(end.centre - route[-1])))  # the goal's first
    while waiting:
        end = waiting.pop(0)
        course = _best_course(end, MultiLineString(taken + [other.mouth() for other in waiting]), route_line)
        if course is not None:
            onward.append(OnwardRoad(end, course))
            taken += [course.beside(side * (end.half_width - 1.75)) for side in (-1, 1)]
    return onward


def _open_ends(network: NodeRoadNetwork) -> list[OpenEnd]:
    roads = {
        (start, end): lanes
        for start, ends in network.graph.items()
        for end, lanes in ends.items()
        if lanes and start != Decoration.start
    }
    starts = {start for start, _ in roads}
    ends = {end for _, end in roads}
    # By the node's name, without the minus that marks the opposite direction.
    leaving: dict[str, list[AbstractLane]] = defaultdict(list)
    entering: dict[str, list[AbstractLane]] = defaultdict(list)
    for (start, end), lanes in roads.items():
        if end not in starts:
            leaving[end.lstrip("-")] += lanes
        if start not in ends:
            entering[start.lstrip("-")] += lanes
    return [OpenEnd(leaving[node], entering[node]) for node in sorted({*leaving, *entering})]


def _best_course(end: OpenEnd, taken: MultiLineString, route: LineString) -> _Course | None:
    """Of those clear of the `taken` lanes, the first to get out of sight, or else the one that gets farthest."""
    best = None
    farthest = 0.0
    for length, bend in itertools.product(_LENGTHS, _BENDS):
        if bend.radius < end.half_width + _VERGE or bend.lead + bend.radius * bend.turn >= length:
            continue
        both_ways = [end.course(length, bend, side) for side in (1, -1)]
        distances = [route.distance(Point(course.points[-1])) for course in both_ways]
        for way in np.argsort(distances)[::-1]:
            if distances[way] > farthest and _is_clear(both_ways[way], taken, end.half_width + _VERGE):
                best = both_ways[way]
                farthest = distances[way]
        if farthest > OUT_OF_SIGHT:
            break
    return best


def _is_clear(course: _Course, taken: MultiLineString, clearance: float) -> bool:
    """Its first metres are passed over, since they adjoin the road that it goes on from."""
    start = LineString(course.points).interpolate(clearance + 1).coords[0]
    beyond = course.points[np.hypot(*(course.points - course.points[0]).T) > clearance + 1]
    return LineString([start, *beyond]).distance(taken) > clearance
