"""Lines (N, 2) with evenly spaced points, as lanes are made of."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from dreamland.world import geometry


def length_of(line: np.ndarray) -> float:
    return float(np.hypot(*np.diff(line, axis=0).T).sum())


def snapped(metres: ArrayLike) -> np.ndarray:
    """To the micrometre. Angles' last bits differ between processors, and `simplify` would make centimetres of them."""
    return np.round(np.asarray(metres), 6)


def resampled(line: np.ndarray, start: float = 0.0, end: float | None = None, spacing: float = 1.0) -> np.ndarray:
    """The stretch of a line between two distances along it, with points up to `spacing` metres apart."""
    end = length_of(line) if end is None else end
    return geometry.points_along(line, np.linspace(start, end, max(math.ceil((end - start) / spacing), 1) + 1))


def smoothed(line: np.ndarray, sigma: float) -> np.ndarray:
    """An even line with its corners rounded over about `sigma` points. Its ends stay where they are."""
    margin = math.ceil(4 * sigma)
    padded = np.pad(line, ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
    return ndimage.gaussian_filter1d(padded, sigma, axis=0)[margin:-margin]


def tangents(line: np.ndarray) -> np.ndarray:
    """The unit direction (N, 2) at each point."""
    steps = np.empty_like(line)
    steps[1:-1] = line[2:] - line[:-2]
    steps[0] = line[1] - line[0]
    steps[-1] = line[-1] - line[-2]
    return steps / np.maximum(np.hypot(*steps.T), 1e-9)[:, None]


def to_the_right(directions: np.ndarray) -> np.ndarray:
    """Directions (..., 2), each turned by a right angle."""
    return directions[..., ::-1] * (1, -1)


def offset(line: np.ndarray, right: float) -> np.ndarray:
    """A line moved `right` metres to its right."""
    return line + right * to_the_right(tangents(line))


def turn_between(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The angle to the left, from -π to π, from directions (..., 2) to others."""
    cross = before[..., 0] * after[..., 1] - before[..., 1] * after[..., 0]
    return np.arctan2(cross, (before * after).sum(axis=-1))


def curvatures(line: np.ndarray) -> np.ndarray:
    """1 / the radius (N,) at each point of an even line, over the few metres that a car spans."""
    directions = tangents(line)
    points = np.arange(len(line))
    behind = np.maximum(points - 1, 0)
    ahead = np.minimum(points + 1, len(line) - 1)
    spacing = max(length_of(line) / (len(line) - 1), 0.5)
    return np.abs(turn_between(directions[behind], directions[ahead])) / (2 * spacing)


def bend(start: np.ndarray, start_direction: np.ndarray, end: np.ndarray, end_direction: np.ndarray) -> np.ndarray:
    """A smooth line between two poses: straight, then as near to an arc as can be, then straight."""
    angle = float(turn_between(start_direction, end_direction))
    first = start
    last = end
    if abs(angle) > 0.5:
        # The two directions meet at a corner. The arc is as far from it on either side.
        before, after = np.linalg.lstsq(np.column_stack([start_direction, end_direction]), end - start)[0]
        if min(before, after) > 2:
            reach = min(before, after)
            first = start + (before - min(before, 1.4 * reach)) * start_direction
            last = end - (after - min(after, 1.4 * reach)) * end_direction
    handle = math.dist(first, last) / (3 * math.cos(angle / 4) ** 2)  # a cubic Bézier's, for a circle
    t = np.linspace(0, 1, 25)[:, None]
    curve = (
        (1 - t) ** 3 * first
        + 3 * (1 - t) ** 2 * t * (first + handle * start_direction)
        + 3 * (1 - t) * t**2 * (last - handle * end_direction)
        + t**3 * last
    )
    return np.concatenate([[start], curve, [end]])


def eased(line: np.ndarray, start_direction: np.ndarray, end_direction: np.ndarray) -> np.ndarray:
    """An even line, with its first and last few metres bent so that it starts and ends in these directions."""
    reach = min(6, (len(line) - 1) // 2)
    if reach < 2:
        return line
    directions = tangents(line)
    last = len(line) - 1 - reach
    way_in = bend(line[0], start_direction, line[reach], directions[reach])
    way_out = bend(line[last], directions[last], line[-1], end_direction)
    return np.concatenate([way_in, line[reach:last], way_out])


def _arc(centre: np.ndarray, start: np.ndarray, angle: float) -> np.ndarray:
    """From `start`, `angle` radians anticlockwise about `centre`."""
    headings = geometry.headings(start - centre) + np.linspace(0, angle, 20)
    return centre + math.dist(start, centre) * geometry.directions(headings)


def arcs_between(
    start: np.ndarray, start_direction: np.ndarray, end: np.ndarray, end_direction: np.ndarray, radius: float
) -> list[np.ndarray]:
    """Dubins' paths of an arc, a straight line and an arc between two poses, without loops, the shortest first."""
    lines = []
    for first_turn, last_turn in itertools.product((1, -1), repeat=2):  # 1 is to the left
        first_centre = start - first_turn * radius * to_the_right(start_direction)
        last_centre = end - last_turn * radius * to_the_right(end_direction)
        apart = math.dist(first_centre, last_centre)
        sideways = (first_turn - last_turn) * radius
        if apart <= abs(sideways):
            continue
        straight = geometry.directions(geometry.headings(last_centre - first_centre) + math.asin(sideways / apart))
        first_angle = float(turn_between(start_direction, straight))
        last_angle = float(turn_between(straight, end_direction))
        if first_angle * first_turn >= 0 and last_angle * last_turn >= 0:
            way_out = _arc(last_centre, end, -last_angle)[::-1]
            lines.append(np.concatenate([_arc(first_centre, start, first_angle), way_out]))
    return sorted(lines, key=length_of)
