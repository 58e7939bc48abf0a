"""Junctions, each made of one or more nodes, and the stretches of road between them."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations

import numpy as np
import shapely
from scipy.cluster.hierarchy import DisjointSet
from shapely import Geometry

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.graph import Arm, Edge, Node, arms_by_node, join_edges
from dreamland.cities.lanes.overlaps import overlaps
from dreamland.world import geometry

CORNER_RADIUS = 3.5  # m, of a kerb
_LONGEST_SETBACK = 45.0  # m
_TAPER = 7.0  # m on each side of a node at which a road's lanes change
_SHORTEST_ROAD = 8.0  # m; junctions with less between them are one
_WIDEST_JUNCTION = 50.0  # m between its nodes
_STUB = 1.0  # m of road that is kept between junctions that are too large to be one
_NEAR_AN_END = 14.0  # m
_ROUNDS = 8


@dataclass(eq=False)
class Junction:
    """Attributes:
    arms: the roads that lead to and from it.
    mouths: for each, the metres from its node to where it is clear of the others.
    inner: the edges between its nodes.
    """

    nodes: list[Node]
    arms: list[Arm] = field(default_factory=list)
    mouths: dict[Arm, float] = field(default_factory=dict)
    inner: list[Edge] = field(default_factory=list)

    @cached_property
    def area(self) -> Geometry:
        """What is paved, up to a few metres past each mouth."""
        parts = [shapely.LineString(edge.points).buffer(edge.section.width / 2, quad_segs=2) for edge in self.inner]
        for arm in self.arms:
            stub = curves.resampled(arm.line, end=min(self.mouths[arm] + 2 * CORNER_RADIUS, arm.edge.length))
            parts.append(shapely.LineString(stub).simplify(0.05).buffer(arm.edge.section.width / 2, quad_segs=2))
        return geometry.close_gaps(shapely.union_all(parts), CORNER_RADIUS)

    @property
    def has_roundabout(self) -> bool:
        return any(edge.street.is_roundabout for edge in self.inner)


def _setback(arm: Arm, other: Arm) -> float:
    """How far along `arm` its road is clear of the other's, with room for a rounded kerb between them."""
    half = arm.edge.section.width / 2
    other_half = other.edge.section.width / 2
    angle = abs(float(curves.turn_between(arm.direction(), other.direction())))
    if angle > math.pi / 2:
        return (max(half * math.sin(angle - math.pi / 2), other_half) + CORNER_RADIUS) / math.tan(angle / 2)
    if angle > math.pi / 3:
        return (other_half + half * math.cos(angle)) / math.sin(angle) + CORNER_RADIUS / math.tan(angle / 2)
    reach = int(_LONGEST_SETBACK)
    gaps = shapely.distance(shapely.points(arm.line[:reach]), shapely.LineString(other.line[: reach + 10]))
    clear = np.flatnonzero(gaps > half + other_half)
    return (clear[0] if len(clear) else len(gaps)) + CORNER_RADIUS


def _mouths(edges: list[Edge]) -> dict[Arm, float]:
    mouths = {}
    for arms in arms_by_node(edges).values():
        for arm in arms:
            least = _TAPER if len(arms) == 2 else 0.0 if len(arms) == 1 else CORNER_RADIUS
            mouths[arm] = max(least, arm.edge.least_setbacks[0 if arm.at_start else 1])
        for arm, other in permutations(arms, 2):
            mouths[arm] = min(max(mouths[arm], _setback(arm, other)), _LONGEST_SETBACK)
    return mouths


def _junctions(edges: list[Edge]) -> list[Junction]:
    """Nodes with too little road between them make one junction, as where dual carriageways meet."""
    mouths = _mouths(edges)
    arms_at = arms_by_node(edges)
    clusters = DisjointSet(arms_at)

    def road_left(edge: Edge) -> float:
        return edge.length - mouths[Arm(edge, at_start=True)] - mouths[Arm(edge, at_start=False)]

    short = sorted((edge for edge in edges if road_left(edge) < _SHORTEST_ROAD), key=lambda edge: edge.length)
    for edge in short:
        nodes = np.array([*clusters.subset(edge.start.node), *clusters.subset(edge.end.node)])
        if np.hypot(*np.ptp(nodes, axis=0)) < _WIDEST_JUNCTION:
            clusters.merge(edge.start.node, edge.end.node)
    junctions: dict[Node, Junction] = {}
    for node in arms_at:
        junctions.setdefault(clusters[node], Junction([])).nodes.append(node)
    for edge in edges:
        arms = [Arm(edge, at_start=True), Arm(edge, at_start=False)]
        if clusters.connected(edge.start.node, edge.end.node) and road_left(edge) < 3 * _SHORTEST_ROAD:
            junctions[clusters[edge.start.node]].inner.append(edge)
            continue
        taken = sum(mouths[arm] for arm in arms)
        share = min(max(edge.length - _STUB, edge.length / 2) / max(taken, 1e-6), 1.0)
        for arm in arms:
            junction = junctions[clusters[arm.end.node]]
            junction.arms.append(arm)
            junction.mouths[arm] = mouths[arm] * share
    return [junction for junction in junctions.values() if junction.arms]


def _part(edge: Edge, mouths: dict[Arm, float], start: float, end: float) -> bool:
    """If the stretch from `start` to `end` of an edge's road is at a junction, let the junction take it."""
    first = mouths[Arm(edge, at_start=True)]
    last = mouths[Arm(edge, at_start=False)]
    length = edge.length - first - last
    if end < min(_NEAR_AN_END, length / 2) and first + end + 1 > edge.least_setbacks[0]:
        edge.least_setbacks[0] = first + end + 1
        return True
    if length - start < min(_NEAR_AN_END, length / 2) and last + length - start + 1 > edge.least_setbacks[1]:
        edge.least_setbacks[1] = last + length - start + 1
        return True
    return False


def _make_room(junctions: list[Junction], last_round: bool) -> tuple[bool, set[Edge]]:
    """Part or narrow the roads that overlap. Returns whether any did, and those that must go for lack of room."""
    mouths = {arm: mouth for junction in junctions for arm, mouth in junction.mouths.items()}
    edges = [arm.edge for arm in mouths if arm.at_start]
    lines = [
        curves.resampled(edge.line, mouths[Arm(edge, True)], edge.length - mouths[Arm(edge, False)]) for edge in edges
    ]
    halves = np.array([edge.section.width / 2 - 0.05 for edge in edges])
    found = overlaps(lines, halves)
    changed: set[Edge] = set()
    dropped = set()
    for line, other, start, end, other_start, other_end, gap in found.tolist():
        pair = [edges[line], edges[other]]
        if changed.intersection(pair) and not last_round:
            continue
        changed.update(pair)
        if not last_round and (_part(pair[0], mouths, start, end) | _part(pair[1], mouths, other_start, other_end)):
            continue
        excess = sum(edge.section.width for edge in pair) - 2 * gap
        wider = max(pair, key=lambda edge: edge.section.width)
        narrowed = wider.section.narrower(by=min(excess, max(excess / 2, 1.0)))
        if narrowed is None or last_round:
            dropped.add(min(pair, key=lambda edge: (edge.street.rank, edge.length)))
        else:
            wider.section = narrowed
    return len(found) > 0, dropped


def fit_junctions(edges: list[Edge]) -> list[Junction]:
    """The junctions of a graph, between which no two roads overlap. It may narrow edges, or leave some out."""
    rounds = 0
    while True:
        junctions = _junctions(edges)
        rounds += 1
        overlapped, dropped = _make_room(junctions, last_round=rounds >= _ROUNDS)
        if not overlapped:
            return junctions
        if dropped:
            edges = join_edges([edge for edge in edges if edge not in dropped])
