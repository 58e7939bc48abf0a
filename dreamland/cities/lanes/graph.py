"""Streets as edges between nodes. A node is where streets meet, cross, end, change or turn a sharp corner."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely
from shapely.ops import substring

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.overlaps import linestrings
from dreamland.cities.lanes.sections import Section
from dreamland.cities.lanes.streets import Direction, Street, StreetMap
from dreamland.cities.lanes.walls import FARTHEST_SHIFT, clearances, moved_from_walls
from dreamland.cities.sources.road_tags import TurnLanes
from dreamland.world import geometry

Node = tuple[float, float]  # its place, to a centimetre
_SHARP_CORNER = np.radians(40)
OFF_THE_LINE = FARTHEST_SHIFT + 0.5  # m that a point of a street may be from its edge
_SHORT = 25.0  # m; a shorter piece of a road takes the lanes of the piece that it continues
_ROUNDING = 2.5  # m over which an edge's corners are rounded
_SPARE_CLEARANCE = 1.0  # m that a street seeks beyond its lanes, if it has to move from a wall
_MID_BLOCK = 45.0  # m from both ends of its edge, beyond which a signal is for a crossing and not for a junction


class NodeKind(Enum):
    PLAIN = "plain"
    FLYOVER = "flyover"  # where streets cross without meeting
    SIGNALLED_CROSSING = "signalled crossing"  # between junctions


@dataclass(frozen=True)
class End:
    """What holds at one end of an edge."""

    node: Node
    street_id: str
    speed_limit: float  # m/s, of the lanes that arrive there
    turns: TurnLanes = ()  # likewise
    kind: NodeKind = NodeKind.PLAIN


@dataclass(eq=False)
class Edge:
    """A road between two nodes. Its `street` is the one of which it has the most."""

    points: np.ndarray  # (N, 2)
    start: End
    end: End
    street: Street
    section: Section
    clearance: float  # m from its middle to the nearest wall

    @cached_property
    def line(self) -> np.ndarray:
        """Its middle, evenly spaced and with no corners."""
        return curves.resampled(curves.smoothed(curves.resampled(self.points), _ROUNDING))

    @cached_property
    def length(self) -> float:
        return curves.length_of(self.line)

    @property
    def arms(self) -> tuple["Arm", "Arm"]:
        """At its start, and at its end."""
        return Arm(self, at_start=True), Arm(self, at_start=False)

    def reversed(self) -> "Edge":
        return Edge(self.points[::-1], self.end, self.start, self.street, self.section.reversed(), self.clearance)


@dataclass(frozen=True)
class Arm:
    """An edge as it is seen from one of its ends."""

    edge: Edge
    at_start: bool

    @property
    def end(self) -> End:
        return self.edge.start if self.at_start else self.edge.end

    @property
    def line(self) -> np.ndarray:
        """From the node outwards."""
        return self.edge.line if self.at_start else self.edge.line[::-1]

    @property
    def section(self) -> Section:
        return self.edge.section

    @property
    def street(self) -> Street:
        return self.edge.street

    @property
    def opposite(self) -> "Arm":
        return Arm(self.edge, not self.at_start)

    @property
    def arriving(self) -> int:
        """The number of lanes that lead to the node."""
        return self.edge.section.lanes(forward=not self.at_start)

    @property
    def leaving(self) -> int:
        return self.edge.section.lanes(forward=self.at_start)

    def direction(self, at: float = 0.0, over: float = 8.0) -> np.ndarray:
        """The unit vector outwards, along the stretch that begins `at` metres from the node."""
        line = self.line
        first = min(int(at), len(line) - 2)
        step = line[min(first + int(over), len(line) - 1)] - line[first]
        return step / max(np.hypot(*step), 1e-9)


def arms_by_node(edges: Iterable[Edge]) -> dict[Node, list[Arm]]:
    arms = defaultdict(list)
    for edge in edges:
        for arm in edge.arms:
            arms[arm.end.node].append(arm)
    return arms


def _nodes_of(points: np.ndarray) -> list[Node]:
    """Without repeats."""
    nodes = [(x, y) for x, y in points.round(2).tolist()]
    return [node for number, node in enumerate(nodes) if number == 0 or node != nodes[number - 1]]


def _add_flyovers(paths: list[list[Node]]) -> set[Node]:
    """Give a node to each place where two streets cross with none, as a bridge does. Returns those nodes."""
    lines = linestrings([np.array(path) for path in paths])
    flyovers = set()
    added = defaultdict(list)
    for first, second in shapely.STRtree(lines).query(lines, "crosses").T.tolist():
        if first < second:
            known = {*paths[first]} & {*paths[second]}
            for node in _nodes_of(shapely.get_coordinates(lines[first] & lines[second])):
                if node not in known:
                    flyovers.add(node)
                    added[first].append(node)
                    added[second].append(node)
    for number, nodes in added.items():
        along = [*geometry.arc_lengths(np.array(paths[number])), *lines[number].project(shapely.points(nodes))]
        paths[number] = _nodes_of(np.array(paths[number] + nodes)[np.argsort(along, kind="stable")])
    return flyovers


class _Piece(NamedTuple):
    """A street between two of its nodes."""

    street: Street
    points: np.ndarray
    start: End
    end: End


def _cut(street: Street, path: list[Node], uses: Counter[Node], flyovers: set[Node]) -> Iterator[_Piece]:
    points = np.array(path)
    steps = np.diff(points, axis=0)
    is_corner = np.abs(curves.turn_between(steps[:-1], steps[1:])) > _SHARP_CORNER
    last = len(path) - 1
    inner = [n for n in range(1, last) if uses[path[n]] > 1 or (is_corner[n - 1] and not street.is_roundabout)]

    def end_at(number: int, arriving: Direction) -> End:
        return End(
            node=path[number],
            street_id=street.id,
            speed_limit=arriving.speed_limit,
            turns=arriving.turns if number in (0, last) else (),
            kind=NodeKind.FLYOVER if path[number] in flyovers else NodeKind.PLAIN,
        )

    for first, end in pairwise([0, *inner, last]):
        yield _Piece(street, points[first : end + 1], end_at(first, street.backward), end_at(end, street.forward))


def _may_join(first: Arm, second: Arm) -> bool:
    """Whether two edges that meet only each other are one road, with the same ways open."""
    if first.edge is second.edge or first.street.is_roundabout != second.street.is_roundabout:
        return False
    if first.end.kind == NodeKind.SIGNALLED_CROSSING:
        return False
    if first.end.kind == NodeKind.FLYOVER and first.end.street_id != second.end.street_id:
        return False
    return bool(first.arriving) == bool(second.leaving) and bool(first.leaving) == bool(second.arriving)


def _joined(first: Arm, second: Arm) -> Edge | None:
    """Two edges that meet only each other as one, unless the road changes there."""
    if not _may_join(first, second):
        return None
    before = first.edge.reversed() if first.at_start else first.edge
    after = second.edge if second.at_start else second.edge.reversed()
    corner = curves.turn_between(before.points[-1] - before.points[-2], after.points[1] - after.points[0])
    shorter, longer = sorted([before, after], key=lambda edge: curves.length_of(edge.points))
    is_alike = (
        (first.arriving, first.leaving) == (second.leaving, second.arriving)
        and (before.start.speed_limit, before.end.speed_limit) == (after.start.speed_limit, after.end.speed_limit)
        and before.section.parking_width == after.section.parking_width
    )
    clearance = min(before.clearance, after.clearance)
    section = longer.section.between_walls(clearance)
    if abs(corner) > _SHARP_CORNER or not (is_alike or curves.length_of(shorter.points) < _SHORT) or section is None:
        return None
    edge = Edge(
        points=np.concatenate([before.points, after.points[1:]]),
        start=replace(before.start, speed_limit=longer.start.speed_limit),
        end=replace(after.end, speed_limit=longer.end.speed_limit),
        street=longer.street,
        section=section,
        clearance=clearance,
    )
    return edge if section.forward else edge.reversed()


def join_edges(edges: list[Edge]) -> list[Edge]:
    """Take out the nodes at which nothing happens."""
    arms = arms_by_node(edges)
    kept = dict.fromkeys(edges)
    for node in list(arms):
        joined = _joined(*arms[node]) if len(arms[node]) == 2 else None
        if joined is None:
            continue
        for arm in list(arms[node]):
            del kept[arm.edge]
            arms[arm.opposite.end.node].remove(arm.opposite)
        kept[joined] = None
        for arm in joined.arms:
            arms[arm.end.node].append(arm)
    return list(kept)


def _split(edge: Edge, along: float) -> tuple[Edge, Edge]:
    """At a signalled crossing."""
    line = shapely.LineString(edge.points)
    before = shapely.get_coordinates(substring(line, 0, along))
    after = shapely.get_coordinates(substring(line, along, line.length))
    (node,) = _nodes_of(after[:1])
    middle = End(node, edge.street.id, edge.end.speed_limit, kind=NodeKind.SIGNALLED_CROSSING)
    return (
        replace(edge, points=before, end=middle),
        replace(edge, points=after, start=replace(middle, speed_limit=edge.start.speed_limit)),
    )


def places_along(edges: list[Edge], points: np.ndarray) -> dict[Edge, list[float]]:
    """For each edge, the sorted distances from its start of those of some points (N, 2) that are on it."""
    lines = linestrings([edge.points for edge in edges])
    spots = shapely.points(points)
    found: dict[Edge, list[float]] = {edge: [] for edge in edges}
    for spot, edge in (
        shapely.STRtree(lines).query_nearest(spots, max_distance=OFF_THE_LINE, all_matches=False).T.tolist()
    ):
        found[edges[edge]].append(lines[edge].project(spots[spot]))
    return {edge: sorted(distances) for edge, distances in found.items()}


def _with_signalled_crossings(edges: list[Edge], streets: StreetMap) -> Iterator[Edge]:
    signals = np.reshape([sign.place for sign in streets.signs_of("signal")], (-1, 2))
    for edge, distances in places_along(edges, signals).items():
        rest = edge
        cut_at = 0.0
        for along in distances:
            if edge.street.sidewalks and cut_at + _MID_BLOCK < along < edge.length - _MID_BLOCK:
                before, rest = _split(rest, along - cut_at)
                cut_at = along
                yield before
        yield rest


def street_graph(streets: StreetMap) -> list[Edge]:
    """The edges that have room for a lane between the buildings."""
    usable = [street for street in streets.streets if len(_nodes_of(street.points)) > 1]
    paths = [_nodes_of(street.points) for street in usable]
    flyovers = _add_flyovers(paths)
    uses = Counter(node for path in paths for node in path)
    pieces = [piece for street, path in zip(usable, paths, strict=True) for piece in _cut(street, path, uses, flyovers)]
    lines = [piece.points for piece in pieces]
    if streets.roads_follow_lanes:
        for number, clearance in enumerate(clearances(lines, streets.solid).tolist()):
            needed = pieces[number].street.section.snug_width / 2
            if clearance < needed:
                lines[number] = moved_from_walls(lines[number], needed + _SPARE_CLEARANCE, streets.solid)
    edges = []
    for piece, line, clearance in zip(pieces, lines, clearances(lines, streets.solid).tolist(), strict=True):
        section = piece.street.section.between_walls(clearance)
        if section is not None:
            edges.append(Edge(line, piece.start, piece.end, piece.street, section, clearance))
    return list(_with_signalled_crossings(join_edges(edges), streets))
