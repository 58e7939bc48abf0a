"""Places along the edges of a map's roads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from shapely import Geometry

from dreamland.world import geometry

_SHORTEST_EDGE = 40.0  # m; a shorter ring is a traffic island
_SMOOTHING = 2.0  # m each way, over which an edge's direction is taken


class Spots(NamedTuple):
    positions: np.ndarray  # (N, 2), m
    headings: np.ndarray  # (N,)

    def set_back(self, distances: np.ndarray) -> "Spots":
        """Each moved backwards by its distance (N,), in metres."""
        return Spots(self.positions - geometry.directions(self.headings) * distances[:, None], self.headings)

    def where(self, chosen: np.ndarray) -> "Spots":
        return Spots(self.positions[chosen], self.headings[chosen])


class RoadEdges:
    """The outlines of a road, laid end to end so that one look-up serves them all.

    Attributes:
        lengths: of each edge, in metres.
    """

    def __init__(self, road: Geometry) -> None:
        self.lengths: list[float] = []
        points = [np.zeros((1, 2))]
        distances = [np.zeros(1)]  # of each point, along all the edges
        for ring in geometry.outlines(road):
            along = geometry.arc_lengths(ring)
            if along[-1] > _SHORTEST_EDGE:
                self.lengths.append(along[-1])
                points.append(ring)
                distances.append(along + distances[-1][-1] + 1)
        self._starts = np.array([along[0] for along in distances[1:]])
        self._distances = np.concatenate(distances)
        self._x, self._y = np.concatenate(points).T.copy()

    def spots(self, distances: Sequence[np.ndarray]) -> Spots:
        """The points at these distances along each edge, which face the road. Those past an end stay at it."""
        edges = np.repeat(np.arange(len(distances)), [len(along) for along in distances])
        along = np.concatenate([np.empty(0), *distances]) + np.array([[-_SMOOTHING], [0.0], [_SMOOTHING]])
        along = along.clip(0, np.array(self.lengths)[edges]) + self._starts[edges]
        x_behind, x, x_ahead = np.interp(along, self._distances, self._x)
        y_behind, y, y_ahead = np.interp(along, self._distances, self._y)
        return Spots(np.column_stack([x, y]), np.arctan2(y_ahead - y_behind, x_ahead - x_behind) + np.pi / 2)
