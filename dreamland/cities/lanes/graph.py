"""Streets as edges between nodes. A node is where streets meet, cross, end, change or turn a sharp corner."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
import shapely

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.overlaps import linestrings
from dreamland.cities.lanes.sections import Section
from dreamland.cities.lanes.streets import Street, StreetMap, TurnLanes
from dreamland.world import geometry

Node = tuple[float, float]  # its place, to a centimetre
_SHARP_CORNER = np.radians(40)
_SHORT = 25.0  # m; a shorter piece of a road takes the lanes of the piece that it continues
_ROUNDING = 2.5  # m over which an edge's corners are rounded
_FROM_WALLS = 0.2  # m


@dataclass(frozen=True)
class End:
    """What holds at one end of an edge."""

    node: Node
    street_id: str
    turns: TurnLanes  # of the lanes that arrive there


@dataclass(eq=False)
class Edge:
    """A road between two nodes. Its `street` is the one of which it has the most."""

    points: np.ndarray  # (N, 2)
    start: End
    end: End
    street: Street
    section: Section
    # For the start and for the end: the least number of metres that its junction takes of it.
    least_setbacks: list[float] = field(default_factory=lambda: [0.0, 0.0])

    @cached_property
    def line(self) -> np.ndarray:
        """Its middle, evenly spaced and with no corners."""
        return curves.resampled(curves.smoothed(curves.resampled(self.points), _ROUNDING))

    @cached_property
    def length(self) -> float:
        return curves.length_of(self.line)

    def reversed(self) -> "Edge":
        return Edge(self.points[::-1], self.end, self.start, self.street, self.section.reversed())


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
        arms[edge.start.node].append(Arm(edge, at_start=True))
        arms[edge.end.node].append(Arm(edge, at_start=False))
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


def _cut(street: Street, path: list[Node], uses: Counter[Node]) -> Iterator[tuple[np.ndarray, End, End]]:
    """A street's points and ends between each two of its nodes."""
    points = np.array(path)
    steps = np.diff(points, axis=0)
    is_corner = np.abs(curves.turn_between(steps[:-1], steps[1:])) > _SHARP_CORNER
    last = len(path) - 1
    inner = [n for n in range(1, last) if uses[path[n]] > 1 or (is_corner[n - 1] and not street.is_roundabout)]
    for first, end in pairwise([0, *inner, last]):
        yield (
            points[first : end + 1],
            End(path[first], street.id, street.backward_turns if first == 0 else ()),
            End(path[end], street.id, street.forward_turns if end == last else ()),
        )


def _joined(first: Arm, second: Arm) -> Edge | None:
    """Two edges that meet only each other as one, unless the road changes there."""
    if first.edge is second.edge or first.edge.street.is_roundabout != second.edge.street.is_roundabout:
        return None
    before = first.edge.reversed() if first.at_start else first.edge
    after = second.edge if second.at_start else second.edge.reversed()
    corner = curves.turn_between(before.points[-1] - before.points[-2], after.points[1] - after.points[0])
    lanes_before = (before.section.forward, before.section.backward)
    lanes_after = (after.section.forward, after.section.backward)
    if abs(corner) > _SHARP_CORNER or np.sign(lanes_before).tolist() != np.sign(lanes_after).tolist():
        return None
    shorter, longer = sorted([before, after], key=lambda edge: curves.length_of(edge.points))
    is_alike = lanes_before == lanes_after and before.street.speed_limit == after.street.speed_limit
    if not is_alike and curves.length_of(shorter.points) > _SHORT:
        return None
    section = min(longer.section, shorter.section, key=lambda section: section.width)
    edge = Edge(np.concatenate([before.points, after.points[1:]]), before.start, after.end, longer.street, section)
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
        for arm in (Arm(joined, at_start=True), Arm(joined, at_start=False)):
            arms[arm.end.node].append(arm)
    return list(kept)


def street_graph(streets: StreetMap) -> tuple[list[Edge], set[Node]]:
    """The edges that have room for a lane between the buildings, and the nodes at which roads cross without meeting."""
    usable = [street for street in streets.streets if len(_nodes_of(street.points)) > 1]
    paths = [_nodes_of(street.points) for street in usable]
    flyovers = _add_flyovers(paths)
    uses = Counter(node for path in paths for node in path)
    pieces = [
        (street, *piece) for street, path in zip(usable, paths, strict=True) for piece in _cut(street, path, uses)
    ]
    clearances = np.full(len(pieces), np.inf)
    lines = linestrings([points for _, points, _, _ in pieces])
    (near, _), distances = streets.solid.query_nearest(lines, 20.0, return_distance=True, all_matches=False)
    clearances[near] = distances
    edges = []
    for (street, points, start, end), clearance in zip(pieces, clearances.tolist(), strict=True):
        width = min(street.width, 2 * (clearance - _FROM_WALLS))
        section = Section.fitted(width, street.forward, street.backward, street.may_park) if width > 0 else None
        if section is not None:
            edges.append(Edge(points, start, end, street, section))
    return join_edges(edges), flyovers
