"""Exact shortest paths in a triangulated area: A* over its corners, with cones of sight swept through the triangles.

Points and directions are complex numbers. Edge 3t + i of triangle t runs from its corner i to the next, and has the
triangle on its left. A cone's root is the corner that it is seen from.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np

from dreamland.core.compiling import compiled

_TOLERANCE = 1e-9  # radians within which directions count as one
_START = -1  # in place of a corner
NO_EDGE = -1
# In place of an edge, in the search's queue.
_AT_A_CORNER = -1
_AT_THE_GOAL = -2


class Graph(NamedTuple):
    """How a mesh's triangles join."""

    points: np.ndarray  # complex (P,)
    edge_starts: np.ndarray  # (E,): the point at which each edge starts
    twins: np.ndarray  # (E,): the same edge in the triangle across it, or `NO_EDGE` at a wall
    walls: np.ndarray  # complex (P, 2): the wall's direction into and out of a point; 0 if no path can bend there
    fans: np.ndarray  # (E,): the edges, sorted by the point at which they start
    fan_starts: np.ndarray  # (P + 1,): where each point's edges start in `fans`


@compiled
def _turn(a: complex, b: complex) -> float:
    """Positive if `b` is to the left of `a`."""
    return a.real * b.imag - a.imag * b.real


@compiled
def _unit(a: complex) -> complex:
    return a * (1 / (math.sqrt(a.real * a.real + a.imag * a.imag) + 1e-30))


@compiled
def _next_edge(edge: int) -> int:
    """The edge that follows in the same triangle."""
    return edge - edge % 3 + (edge + 1) % 3


@compiled
def grouped(keys: np.ndarray, key_count: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable argsort of integers below `key_count` in linear time, and where each key starts and ends in it."""
    starts = np.zeros(key_count + 1, np.int64)
    for key in keys:
        starts[key + 1] += 1
    starts = np.cumsum(starts)
    free = starts.copy()
    order = np.empty(len(keys), np.int64)
    for index, key in enumerate(keys):
        order[free[key]] = index
        free[key] += 1
    return order, starts


@compiled
def graph_of(points: np.ndarray, edge_starts: np.ndarray) -> Graph:
    fans, fan_starts = grouped(edge_starts, len(points))
    twins = np.full(len(edge_starts), NO_EDGE)
    walls = np.zeros((len(points), 2), np.complex128)
    for edge, start in enumerate(edge_starts):
        end = edge_starts[_next_edge(edge)]
        for position in range(fan_starts[end], fan_starts[end + 1]):
            if edge_starts[_next_edge(fans[position])] == start:
                twins[edge] = fans[position]
        if twins[edge] == NO_EDGE:
            direction = _unit(points[end] - points[start])
            walls[end, 0] = direction
            walls[start, 1] = direction
    for point in range(len(points)):
        if _turn(walls[point, 0], walls[point, 1]) > 1e-6:  # an inner corner
            walls[point, 0] = 0
            walls[point, 1] = 0
    return Graph(points, edge_starts, twins, walls, fans, fan_starts)


@compiled
def first_holder(graph: Graph, triangles: np.ndarray, point: complex) -> int:
    """The first of some triangles that holds a point, or -1."""
    for triangle in triangles:
        is_inside = True
        for edge in range(3 * triangle, 3 * triangle + 3):
            start = graph.points[graph.edge_starts[edge]]
            end = graph.points[graph.edge_starts[_next_edge(edge)]]
            is_inside &= _turn(_unit(end - start), point - start) >= -1e-12
        if is_inside:
            return triangle
    return -1


@compiled
def _within(direction: complex, right: complex, left: complex) -> bool:
    """Whether a direction lies in the cone from `right` to `left`."""
    is_between = _turn(right, direction) >= -_TOLERANCE and _turn(direction, left) >= -_TOLERANCE
    return is_between and (direction / (right + left)).real > 0


@compiled
def _least_distance(root: complex, right: complex, left: complex, a: complex, b: complex, goal: complex) -> float:
    """A lower bound of the way to the goal through the part of the edge from `a` to `b` that lies in a cone."""
    edge = b - a
    height = _turn(a - root, edge)
    if height > 1e-6:
        if _turn(edge, goal - a) > 0:  # it is on the root's side, so the way comes back: mirror it in the edge
            goal = a + edge * ((goal - a) / edge).conjugate()
        if not _within(_unit(goal - root), right, left):
            to_the_right = height / _turn(right, edge)
            to_the_left = height / _turn(left, edge)
            by_the_right = to_the_right + abs(goal - root - to_the_right * right)
            by_the_left = to_the_left + abs(goal - root - to_the_left * left)
            return min(by_the_right, by_the_left)
    return abs(goal - root)


@compiled
def search(
    graph: Graph, start: complex, goal: complex, start_triangle: int, goal_triangle: int, limit: float
) -> list[complex]:
    """The shortest path's points from the goal back, or none if it is longer than `limit` metres.

    An entry of the queue is a lower bound of the path's length, an edge or a mark, a root, a corner, and four floats:
    at an edge, the cone's right and left; at a corner, first the cost of getting there.
    """
    points, edge_starts, twins, walls, fans, fan_starts = graph
    costs = {_START: 0.0}
    parents = {_START: _START}
    queue = [(0.0, _AT_A_CORNER, _START, _START, 0.0, 0.0, 0.0, 0.0)]

    def place(root: int) -> complex:
        return start if root == _START else points[root]

    def reach_corner(root: int, corner: int) -> None:
        way = points[corner] - place(root)
        to_inward = _turn(_unit(way), walls[corner, 0])
        to_outward = _turn(_unit(way), walls[corner, 1])
        grazes = min(abs(to_inward), abs(to_outward)) <= _TOLERANCE or to_inward * to_outward < 0
        if walls[corner, 0] != 0 and grazes and corner not in costs:
            cost = costs[root] + abs(way)
            bound = cost + abs(goal - points[corner])
            heapq.heappush(queue, (bound, _AT_A_CORNER, root, corner, cost, 0.0, 0.0, 0.0))

    def cross_edge(root: int, edge: int, right: complex, left: complex) -> None:
        twin = twins[edge]
        if twin != NO_EDGE:
            rest = _least_distance(place(root), right, left, points[edge_starts[edge]], points[edge_starts[twin]], goal)
            heapq.heappush(queue, (costs[root] + rest, twin, root, 0, right.real, right.imag, left.real, left.imag))

    def reach_goal(root: int) -> None:
        heapq.heappush(queue, (costs[root] + abs(goal - place(root)), _AT_THE_GOAL, root, 0, 0.0, 0.0, 0.0, 0.0))

    def leave_start() -> None:
        if start_triangle == goal_triangle:
            reach_goal(_START)
        for edge in range(3 * start_triangle, 3 * start_triangle + 3):
            reach_corner(_START, edge_starts[edge])
            right = _unit(points[edge_starts[edge]] - start)
            left = _unit(points[edge_starts[_next_edge(edge)]] - start)
            cross_edge(_START, edge, right, left)

    def enter_triangle(root: int, edge: int, right: complex, left: complex) -> None:
        """A cone comes in through `edge`, and the far corner splits it."""
        if edge // 3 == goal_triangle and _within(_unit(goal - place(root)), right, left):
            reach_goal(root)
        right_edge = _next_edge(edge)
        left_edge = _next_edge(right_edge)
        far_corner = edge_starts[left_edge]
        to_corner = _unit(points[far_corner] - place(root))
        if _within(to_corner, right, left):
            reach_corner(root, far_corner)
        is_past_right = _turn(right, to_corner) > _TOLERANCE
        is_short_of_left = _turn(to_corner, left) > _TOLERANCE
        if is_past_right:
            cross_edge(root, right_edge, right, to_corner if is_short_of_left else left)
        if is_short_of_left or not is_past_right:
            cross_edge(root, left_edge, to_corner if is_past_right else right, left)

    def leave_corner(corner: int) -> None:
        inward = walls[corner, 0]
        outward = walls[corner, 1]
        for edge in fans[fan_starts[corner] : fan_starts[corner + 1]]:
            far_edge = _next_edge(edge)
            right_corner = edge_starts[far_edge]
            left_corner = edge_starts[_next_edge(far_edge)]
            to_right = _unit(points[right_corner] - points[corner])
            to_left = _unit(points[left_corner] - points[corner])
            if edge // 3 == goal_triangle:
                reach_goal(corner)
            reach_corner(corner, right_corner)
            reach_corner(corner, left_corner)
            # A shortest path leaves a corner only in the directions that graze it.
            for right, left in ((outward, inward), (-outward, -inward)):
                has_right = _within(to_right, right, left)
                has_left = _within(to_left, right, left)
                if (has_right or _within(right, to_right, to_left)) and (has_left or _within(left, to_right, to_left)):
                    cross_edge(corner, far_edge, to_right if has_right else right, to_left if has_left else left)

    while queue:
        bound, edge, root, corner, first, second, third, fourth = heapq.heappop(queue)
        if bound > limit:
            break
        if edge == _AT_THE_GOAL:
            path = [goal]
            while root != _START:
                path.append(points[root])
                root = parents[root]
            path.append(start)
            return path
        if edge != _AT_A_CORNER:
            enter_triangle(root, edge, complex(first, second), complex(third, fourth))
        elif corner == _START:
            leave_start()
        elif corner not in costs:
            costs[corner] = first
            parents[corner] = root
            leave_corner(corner)
    return [goal for _ in range(0)]  # empty, in a way that tells Numba its type
