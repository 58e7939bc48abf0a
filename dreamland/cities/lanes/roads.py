"""The lanes between junctions, and the places where people cross them."""

from dataclasses import dataclass, field

import numpy as np
import shapely

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.graph import Arm, Edge
from dreamland.cities.lanes.junctions import Junction
from dreamland.world import geometry
from dreamland.world.lanes import CROSSING_WIDTH

_CROSSING_ROOM = CROSSING_WIDTH + 1.5  # m that a stop line moves back for a crossing
_AT_A_JUNCTION = 9.0  # m past a mouth, within which a mapped crossing belongs to the junction
_SHORTEST_LANE = 9.0  # m that crossings must leave
_INFORMAL_SPACING = 37.0  # m between the places where someone might cross against the rules
_LEAST_SPACING = 12.0  # m between crossings


@dataclass(eq=False)
class CrossingSite:
    edge: Edge
    along: float  # m from the edge's start
    is_marked: bool
    arm: Arm | None = None  # if it is at a junction

    def ends(self, beyond: float = 0.0) -> np.ndarray:
        """Its two ends (2, 2), `beyond` metres past the kerbs."""
        behind, middle, ahead = geometry.points_along(self.edge.line, self.along + np.array([-1.0, 0.0, 1.0]))
        across = curves.to_the_right(ahead - behind) / np.hypot(*(ahead - behind))
        return middle + np.outer([-1, 1], across) * (self.edge.section.width / 2 + beyond)


@dataclass(eq=False)
class RoadLane:
    arm: Arm  # at which it arrives
    number: int  # from its own kerb
    line: np.ndarray  # up to its stop line
    lead_in: np.ndarray  # from the mouth that it leaves to its start
    lead_out: np.ndarray  # from its stop line to the mouth that it arrives at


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


def _mapped_crossings(edges: list[Edge], points: np.ndarray) -> dict[Edge, list[float]]:
    lines = np.array([shapely.LineString(edge.line) for edge in edges], object)
    spots = shapely.points(points)
    found: dict[Edge, list[float]] = {edge: [] for edge in edges}
    for spot, edge in shapely.STRtree(lines).query_nearest(spots, max_distance=2.0, all_matches=False).T.tolist():
        found[edges[edge]].append(lines[edge].project(spots[spot]))
    return found


def _place_crossings(road: Road, mapped: list[float], signalled: set[Arm]) -> None:
    edge = road.edge
    for at_start, mouth, outwards in ((True, road.first_mouth, 1), (False, road.last_mouth, -1)):
        arm = Arm(edge, at_start)
        is_mapped = any((along - mouth) * outwards < _AT_A_JUNCTION for along in mapped)
        is_wanted = is_mapped or (arm in signalled and edge.street.sidewalks)
        if is_wanted and road.end - road.start > _SHORTEST_LANE + _CROSSING_ROOM:
            road.crossings.append(CrossingSite(edge, mouth + outwards * (CROSSING_WIDTH / 2 + 0.3), True, arm))
            if at_start:
                road.start += _CROSSING_ROOM
            else:
                road.end -= _CROSSING_ROOM
    sites = [CrossingSite(edge, along, is_marked=True) for along in sorted(mapped)]
    if edge.street.sidewalks and edge.section.forward + edge.section.backward <= 4:
        informal = np.arange(road.start + _INFORMAL_SPACING, road.end - _LEAST_SPACING, _INFORMAL_SPACING)
        sites += [CrossingSite(edge, along, is_marked=False) for along in informal.tolist()]
    for site in sites:
        is_apart = all(abs(site.along - other.along) > _LEAST_SPACING for other in road.crossings)
        if is_apart and road.start + CROSSING_WIDTH < site.along < road.end - CROSSING_WIDTH:
            road.crossings.append(site)


def _lay_lanes(road: Road, side: int) -> None:
    edge = road.edge
    along = geometry.arc_lengths(edge.line)
    for forward in (True, False):
        arm = Arm(edge, at_start=not forward)
        cuts = [road.first_mouth, road.start, road.end, road.last_mouth][:: 1 if forward else -1]
        road.lanes[arm] = []
        for number in range(arm.arriving):
            right = side * edge.section.lane_offset(forward, number) * (1 if forward else -1)
            shifted = curves.offset(edge.line, right)
            stretches = []
            for first, last in zip(cuts, cuts[1:], strict=False):  # noqa: RUF007
                stations = np.linspace(first, last, int(abs(last - first)) + 2)
                stretches.append(np.column_stack([np.interp(stations, along, shifted[:, axis]) for axis in (0, 1)]))
            lead_in, line, lead_out = stretches
            road.lanes[arm].append(RoadLane(arm, number, curves.resampled(line), lead_in, lead_out))


def lay_roads(junctions: list[Junction], crossings: np.ndarray, signalled: set[Arm], side: int) -> dict[Edge, Road]:
    """The road of each edge that lies between junctions.

    Args:
        crossings: the map's points (N, 2).
        signalled: the arms of junctions that have signals, each of which gets a crossing.
    """
    mouths = {arm: mouth for junction in junctions for arm, mouth in junction.mouths.items()}
    edges = [arm.edge for arm in mouths if arm.at_start]
    mapped = _mapped_crossings(edges, crossings)
    roads = {}
    for edge in edges:
        first = mouths[Arm(edge, at_start=True)]
        last = edge.length - mouths[Arm(edge, at_start=False)]
        roads[edge] = Road(edge, first_mouth=first, last_mouth=last, start=first, end=last)
        _place_crossings(roads[edge], mapped[edge], signalled)
        _lay_lanes(roads[edge], side)
    return roads
