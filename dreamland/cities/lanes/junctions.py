"""Junctions, each made of one or more nodes, and the stretches of road between them."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, permutations

import numpy as np
import shapely
from scipy.cluster.hierarchy import DisjointSet
from shapely import Geometry

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.graph import Arm, Edge, Node, NodeKind, arms_by_node, join_edges
from dreamland.cities.lanes.overlaps import linestrings, overlaps
from dreamland.cities.lanes.streets import StreetMap

TURNING_ROOM = 19.0  # m at a dead end that are kept for turning round
_SHORTEST_TURNING_ROAD = 45.0  # m
_LONGEST_SETBACK = 45.0  # m
_TAPER = 7.0  # m on each side of a node at which a road's lanes change
_SHORTEST_ROAD = 8.0  # m; junctions with less between them are one
_WIDEST_JUNCTION = 50.0  # m between its nodes
_STUB = 1.0  # m of road that is kept between junctions that are too large to be one
_NEAR_AN_END = 14.0  # m
_MEDIAN = 1.2  # m that are left between two roads, if they have width to spare
_PAST_THE_MOUTH = 4.0  # m of each arm that belong to a junction's area
_ROUNDS = 12  # after which roads that still overlap are left out


@dataclass(eq=False)
class Junction:
    """Where roads meet, change or end."""

    corner_radius: float  # m, of its kerbs
    nodes: list[Node] = field(default_factory=list)
    # For each road that leads to or from it: the metres from its node to where it is clear of the others.
    mouths: dict[Arm, float] = field(default_factory=dict)
    inner: list[Edge] = field(default_factory=list)  # the edges between its nodes

    @property
    def arms(self) -> list[Arm]:
        return list(self.mouths)

    @property
    def all_arms(self) -> list[Arm]:
        """With those of its inner edges."""
        return self.arms + [arm for edge in self.inner for arm in edge.arms]

    @property
    def has_roundabout(self) -> bool:
        return any(edge.street.is_roundabout for edge in self.inner)

    @property
    def is_signalled_crossing(self) -> bool:
        return len(self.mouths) == 2 and all(arm.end.kind == NodeKind.SIGNALLED_CROSSING for arm in self.mouths)

    @property
    def has_a_corner(self) -> bool:
        directions = [self.outwards(arm) for arm in self.mouths]
        return any(abs(first @ second) < 0.7 for first, second in combinations(directions, 2))

    def outwards(self, arm: Arm) -> np.ndarray:
        """The unit vector away from it, at an arm's mouth."""
        return arm.direction(self.mouths[arm], over=3)

    def _stub(self, arm: Arm, beyond: float) -> Geometry:
        line = curves.resampled(arm.line, end=min(self.mouths[arm] + beyond, arm.edge.length))
        return shapely.LineString(line).simplify(0.05).buffer(arm.section.width / 2, quad_segs=2, cap_style="flat")

    @cached_property
    def area(self) -> Geometry:
        """Its roads and the rounded corners between them, up to a few metres past each mouth."""
        parts = [
            shapely.LineString(edge.line).simplify(0.05).buffer(edge.section.width / 2, quad_segs=3)
            for edge in self.inner
        ]
        for arm in self.mouths:
            parts.append(self._stub(arm, beyond=0.5))
            parts.append(
                shapely.Point(arm.end.node).buffer(min(other.section.width for other in self.mouths) / 2, quad_segs=3)
            )
        rounded = (
            shapely.union_all(parts).buffer(self.corner_radius, quad_segs=5).buffer(-self.corner_radius, quad_segs=5)
        )
        return shapely.union_all([rounded, *(self._stub(arm, _PAST_THE_MOUTH) for arm in self.mouths)])


def _setback(arm: Arm, other: Arm, corner_radius: float) -> float:
    """How far along `arm` its road is clear of the other's, with room for a rounded kerb between them."""
    half = arm.section.width / 2
    other_half = other.section.width / 2
    angle = abs(float(curves.turn_between(arm.direction(), other.direction())))
    if angle > math.pi / 2:
        return (max(half * math.sin(angle - math.pi / 2), other_half) + corner_radius) / math.tan(angle / 2)
    if angle > math.pi / 3:
        return (other_half + half * math.cos(angle)) / math.sin(angle) + corner_radius / math.tan(angle / 2)
    reach = int(_LONGEST_SETBACK)
    gaps = shapely.distance(shapely.points(arm.line[:reach]), shapely.LineString(other.line[: reach + 10]))
    clear = np.flatnonzero(gaps > half + other_half)
    return float(clear[0] if len(clear) else len(gaps)) + corner_radius


def _spare_width(edge: Edge) -> float:
    return edge.section.width - edge.section.snug_width


def _worth(edge: Edge) -> tuple[int, int, float]:
    return edge.street.rank, edge.street.section.lane_count, edge.length


def _with_corners_in_others(edges: list[Edge], lines: list[np.ndarray]) -> set[Edge]:
    """The lesser of each two roads whose ends overlap at an angle, which `overlaps` does not see."""
    halves = np.array([edge.section.width / 2 - 0.2 for edge in edges])
    strips = shapely.buffer(shapely.simplify(linestrings(lines), 0.01), halves, cap_style="flat")
    pairs = shapely.STRtree(strips).query(strips, "intersects").T.tolist()
    return {min(edges[one], edges[other], key=_worth) for one, other in pairs if one < other}


class _Fitter:
    """Moves mouths back, narrows edges and leaves some out, until no two roads overlap."""

    def __init__(self, edges: list[Edge], streets: StreetMap) -> None:
        self._edges = edges
        self._streets = streets
        self._least_mouths: dict[Arm, float] = {}
        self._setbacks: dict[tuple[Arm, Arm, float, float], float] = {}  # by both arms and their widths

    def _fits_in_the_city(self, line: np.ndarray, width: float) -> np.ndarray:
        """At each point of a road's middle."""
        low, high = np.reshape(self._streets.bounds, (2, 2))
        return ((line > low + width / 2) & (line < high - width / 2)).all(axis=1)

    def _dead_end_mouth(self, arm: Arm) -> float:
        inside = float(np.argmax(self._fits_in_the_city(arm.line, arm.section.width + 1)))
        may_turn_round = arm.arriving and arm.leaving and arm.edge.length - inside > _SHORTEST_TURNING_ROAD
        return inside + TURNING_ROOM if may_turn_round else inside

    def _mouths(self, arms: list[Arm]) -> dict[Arm, float]:
        """For the arms of one node."""
        radius = self._streets.corner_radius
        if len(arms) == 1:
            least = self._dead_end_mouth(arms[0])
        elif len(arms) == 2:
            least = _STUB / 2 if arms[0].end.kind == NodeKind.SIGNALLED_CROSSING else _TAPER
        else:
            least = radius
        mouths = {arm: max(least, self._least_mouths.get(arm, 0.0)) for arm in arms}
        for arm, other in permutations(arms, 2):
            key = (arm, other, arm.section.width, other.section.width)
            if key not in self._setbacks:
                self._setbacks[key] = _setback(arm, other, radius)
            mouths[arm] = min(max(mouths[arm], self._setbacks[key]), _LONGEST_SETBACK)
        return mouths

    def _junctions(self) -> list[Junction]:
        """Nodes with too little road between them make one junction, as where dual carriageways meet."""
        arms_at = arms_by_node(self._edges)
        mouths = {arm: mouth for arms in arms_at.values() for arm, mouth in self._mouths(arms).items()}
        taken = {edge: sum(mouths[arm] for arm in edge.arms) for edge in self._edges}
        clusters = DisjointSet(arms_at)
        for edge in sorted(self._edges, key=lambda edge: edge.length):
            if edge.length - taken[edge] < _SHORTEST_ROAD:
                nodes = np.array([*clusters.subset(edge.start.node), *clusters.subset(edge.end.node)])
                if np.hypot(*np.ptp(nodes, axis=0)) < _WIDEST_JUNCTION:
                    clusters.merge(edge.start.node, edge.end.node)
        junctions = {clusters[node]: Junction(self._streets.corner_radius) for node in arms_at}
        for node in arms_at:
            junctions[clusters[node]].nodes.append(node)
        for edge in self._edges:
            if clusters.connected(edge.start.node, edge.end.node) and edge.length - taken[edge] < 3 * _SHORTEST_ROAD:
                junctions[clusters[edge.start.node]].inner.append(edge)
                continue
            share = min(max(edge.length - _STUB, edge.length / 2) / max(taken[edge], 1e-6), 1.0)
            for arm in edge.arms:
                junctions[clusters[arm.end.node]].mouths[arm] = float(curves.snapped(mouths[arm] * share))
        return [junction for junction in junctions.values() if junction.mouths]

    def _move_a_mouth(self, edge: Edge, mouths: dict[Arm, float], start: float, end: float) -> bool:
        """If the stretch from `start` to `end` of an edge's road is at a junction, let the junction take it."""
        length = edge.length - sum(mouths[arm] for arm in edge.arms)
        for arm, reach in zip(edge.arms, (end, length - start), strict=True):
            mouth = mouths[arm] + reach + 1
            if reach < min(_NEAR_AN_END, length / 2) and self._least_mouths.get(arm, 0.0) < mouth < _LONGEST_SETBACK:
                self._least_mouths[arm] = mouth
                return True
        return False

    def _half_with_median(self, edge: Edge) -> float:
        wants_a_median = self._streets.roads_follow_lanes and _spare_width(edge) > 1e-3
        return edge.section.width / 2 + (_MEDIAN / 2 if wants_a_median else -0.05)

    def _make_room(self, junctions: list[Junction], is_last_round: bool) -> bool:
        """Part, narrow or leave out the roads that overlap or leave the city. Returns whether there were any."""
        mouths = {arm: mouth for junction in junctions for arm, mouth in junction.mouths.items()}
        edges = [arm.edge for arm in mouths if arm.at_start]
        lines = [
            curves.resampled(edge.line, mouths[edge.arms[0]], edge.length - mouths[edge.arms[1]]) for edge in edges
        ]
        dropped = {
            edge
            for edge, line in zip(edges, lines, strict=True)
            if not self._fits_in_the_city(line, edge.section.width).all()
        }
        halves = [edge.section.width / 2 - 0.05 if is_last_round else self._half_with_median(edge) for edge in edges]
        changed = set(dropped)
        for found in overlaps(lines, np.array(halves)):
            pair = [edges[found["line"]], edges[found["other"]]]
            if changed.intersection(pair):
                continue
            changed.update(pair)
            narrowed = None
            widest = max(pair, key=lambda edge: (round(max(_spare_width(edge), 0), 2), edge.section.width))
            if not is_last_round:
                moved_one = self._move_a_mouth(pair[0], mouths, found["start"], found["end"])
                moved_other = self._move_a_mouth(pair[1], mouths, found["other_start"], found["other_end"])
                if moved_one or moved_other:
                    continue
                excess = 2 * (halves[found["line"]] + halves[found["other"]] - found["gap"]) + 0.1
                narrowed = widest.section.narrower(by=min(excess, max(excess / 2, 1.0)))
            if narrowed is None:
                dropped.add(min(pair, key=_worth))
            else:
                widest.section = narrowed
        if not changed:
            dropped = _with_corners_in_others(edges, lines)
        if dropped:
            self._edges = join_edges([edge for edge in self._edges if edge not in dropped])
        return bool(changed or dropped)

    def fit(self) -> list[Junction]:
        rounds = 0
        while True:
            junctions = self._junctions()
            rounds += 1
            if not self._make_room(junctions, is_last_round=rounds >= _ROUNDS):
                return junctions


def fit_junctions(edges: list[Edge], streets: StreetMap) -> list[Junction]:
    """The junctions of a graph, between which no two roads overlap. It may narrow edges, or leave some out."""
    return _Fitter(edges, streets).fit()
