"""The lanes between junctions, and the places where people cross them."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.graph import Arm, Edge, NodeKind, places_along
from dreamland.cities.lanes.junctions import Junction
from dreamland.cities.lanes.streets import MAIN_RANK, StreetMap
from dreamland.world import geometry
from dreamland.world.lanes import CROSSING_WIDTH

_CROSSING_ROOM = CROSSING_WIDTH + 1.5  # m that a stop line moves back for a crossing
_AT_A_JUNCTION = 9.0  # m past a mouth, within which a mapped crossing belongs to the junction
_AT_A_SIGNAL = 30.0  # likewise, where the junction has signals
_SHORTEST_LANE = 9.0  # m that crossings must leave
_BUS_ROOM = 3.5  # m that a stop line moves back for large vehicles that turn
_ROOMY_LANE = 25.0  # m
_INFORMAL_SPACING = 37.0  # m between the places where someone might cross against the rules
_LEAST_SPACING = 12.0  # m between crossings


@dataclass(eq=False)
class CrossingSite:
    edge: Edge
    along: float  # m from the edge's start
    is_marked: bool
    arm: Arm | None = None  # if it is at a junction

    @property
    def place(self) -> np.ndarray:
        """(2,): its middle."""
        return geometry.points_along(self.edge.line, np.array(self.along))

    @property
    def across(self) -> np.ndarray:
        """The unit vector at a right angle to the road."""
        behind, ahead = geometry.points_along(self.edge.line, self.along + np.array([-1.0, 1.0]))
        return curves.to_the_right(ahead - behind) / np.hypot(*(ahead - behind))


@dataclass(eq=False)
class RoadLane:
    arm: Arm  # at which it arrives
    number: int  # from its own kerb
    line: np.ndarray  # up to its stop line
    lead_in: np.ndarray  # from the mouth that it leaves to its start
    lead_out: np.ndarray  # from its stop line to the mouth that it arrives at

    @property
    def direction(self) -> np.ndarray:
        """The unit vector at its stop line."""
        return curves.tangents(self.line[-2:])[-1]


@dataclass(eq=False)
class Road:
    """An edge outside its junctions. Distances are metres from the edge's start."""

    edge: Edge
    first_mouth: float
    last_mouth: float
    start: float  # of its lanes, which is past any crossing at the junction
    end: float
    crossings: list[CrossingSite] = field(default_factory=list)
    lanes: dict[Arm, list[RoadLane]] = field(default_factory=dict)  # by the arm that they arrive at

    def line_at(self, right: float, start: float, end: float) -> np.ndarray:
        """The line (N, 2) that is `right` metres to the right of the edge's middle, from `start` to `end`."""
        shifted = curves.offset(self.edge.line, right)
        stations = np.linspace(start, end, int(abs(end - start)) + 2)
        along = np.linspace(0, self.edge.length, len(shifted))
        return np.column_stack([np.interp(stations, along, shifted[:, axis]) for axis in (0, 1)])


def _place_junction_crossings(road: Road, mapped: list[float], signalled: set[Arm]) -> list[float]:
    """Returns those of the `mapped` distances along it that belong to neither junction."""
    edge = road.edge
    for arm, mouth, outwards in zip(edge.arms, (road.first_mouth, road.last_mouth), (1, -1), strict=True):
        reach = min(_AT_A_SIGNAL, (road.last_mouth - road.first_mouth) / 2) if arm in signalled else _AT_A_JUNCTION
        others = [along for along in mapped if (along - mouth) * outwards >= reach]
        is_wanted = len(others) < len(mapped) or (arm in signalled and edge.street.sidewalks)
        if arm.end.kind == NodeKind.SIGNALLED_CROSSING:
            is_wanted = arm.at_start  # one of the node's two arms
        mapped = others
        if is_wanted and road.end - road.start > _SHORTEST_LANE + _CROSSING_ROOM:
            along = mouth + outwards * (CROSSING_WIDTH / 2 + 0.3)
            road.crossings.append(CrossingSite(edge, along, is_marked=True, arm=arm))
            if arm.at_start:
                road.start += _CROSSING_ROOM
            else:
                road.end -= _CROSSING_ROOM
    return mapped


def _leave_room_for_buses(road: Road, at_corners: set[Arm]) -> None:
    """On a main road, stop lines stand back from a corner, as they do for a crossing."""
    if road.edge.street.rank < MAIN_RANK or road.end - road.start < _ROOMY_LANE:
        return
    first_arm, last_arm = road.edge.arms
    if first_arm in at_corners:
        road.start = max(road.start, road.first_mouth + _BUS_ROOM)
    if last_arm in at_corners:
        road.end = min(road.end, road.last_mouth - _BUS_ROOM)


def _place_other_crossings(road: Road, mapped: list[float]) -> None:
    edge = road.edge
    sites = [CrossingSite(edge, along, is_marked=True) for along in mapped]
    if edge.street.sidewalks and edge.section.lane_count <= 4:
        informal = np.arange(road.start + _INFORMAL_SPACING, road.end - _LEAST_SPACING, _INFORMAL_SPACING)
        sites += [CrossingSite(edge, along, is_marked=False) for along in informal.tolist()]
    for site in sites:
        is_apart = all(abs(site.along - other.along) > _LEAST_SPACING for other in road.crossings)
        if is_apart and road.start + CROSSING_WIDTH < site.along < road.end - CROSSING_WIDTH:
            road.crossings.append(site)


def _lay_lanes(road: Road, side: int) -> None:
    for arm in road.edge.arms:
        forward = not arm.at_start
        cuts = [road.first_mouth, road.start, road.end, road.last_mouth]
        if not forward:
            cuts.reverse()
        road.lanes[arm] = []
        for number in range(arm.arriving):
            right = (side if forward else -side) * arm.section.lane_offset(forward, number)
            lead_in, line, lead_out = (road.line_at(right, start, end) for start, end in pairwise(cuts))
            road.lanes[arm].append(RoadLane(arm, number, curves.resampled(line), lead_in, lead_out))


def lay_roads(junctions: list[Junction], signalled: list[Junction], streets: StreetMap) -> dict[Edge, Road]:
    """The road of each edge that lies between junctions. Each arm of a `signalled` one gets a crossing."""
    mouths = {arm: mouth for junction in junctions for arm, mouth in junction.mouths.items()}
    signalled_arms = {arm for junction in signalled for arm in junction.arms}
    at_corners = {arm for junction in junctions if junction.has_a_corner for arm in junction.arms}
    roads = {}
    for edge, mapped in places_along([arm.edge for arm in mouths if arm.at_start], streets.crossings).items():
        first_arm, last_arm = edge.arms
        first = mouths[first_arm]
        last = edge.length - mouths[last_arm]
        road = Road(edge, first_mouth=first, last_mouth=last, start=first, end=last)
        between = _place_junction_crossings(road, mapped, signalled_arms)
        _leave_room_for_buses(road, at_corners)
        _place_other_crossings(road, between)
        _lay_lanes(road, streets.side)
        roads[edge] = road
    return roads
