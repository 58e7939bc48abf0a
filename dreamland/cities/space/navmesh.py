"""An area as triangles, for drawing points in it and for shortest paths through it."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import ArrayLike
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree

from dreamland.cities.space import paths

# No triangle leaves its tile, which keeps the cost linear, the triangles short, and a point's triangle quick to find.
# Saved cities store their meshes, so the tiles must not change.
_TILE = 40.0  # m
_TILE_OFFSET = 0.317  # m from the area's corner to the first tile's: off the round numbers that walls are on


def _signed_areas(triangles: np.ndarray) -> np.ndarray:
    """Of triangles (T, 3) whose corners are complex; positive if they go anticlockwise."""
    first, second, third = triangles.T
    return ((second - first).conj() * (third - first)).imag / 2


class _Tiles(NamedTuple):
    origin: tuple[float, float]
    columns: int
    rows: int
    triangles: np.ndarray  # sorted by tile, row after row
    starts: np.ndarray  # (rows × columns + 1,): where each tile's start in `triangles`

    def around(self, x: float, y: float, reach: int) -> np.ndarray:
        """The triangles within `reach` tiles of the tile that is nearest to a point."""
        column = int(min(max((x - self.origin[0]) / _TILE, 0), self.columns - 1))
        row = int(min(max((y - self.origin[1]) / _TILE, 0), self.rows - 1))
        west = max(column - reach, 0)
        east = min(column + reach + 1, self.columns)
        strips = [
            self.triangles[self.starts[strip * self.columns + west] : self.starts[strip * self.columns + east]]
            for strip in range(max(row - reach, 0), min(row + reach + 1, self.rows))
        ]
        return np.concatenate(strips)


class NavMesh:
    """Make one with `NavMesh.of`.

    Attributes:
        points: (P, 2), in metres.
        corners: (T, 3): each triangle's points, anticlockwise.
    """

    def __init__(self, points: np.ndarray, corners: np.ndarray) -> None:
        self.points = np.ascontiguousarray(points, np.float64)
        self.corners = np.ascontiguousarray(corners, np.int64)

    @classmethod
    def of(cls, area: shapely.Geometry) -> "NavMesh":
        west, south, east, north = area.bounds
        cuts = [[(x, south - 1), (x, north + 1)] for x in np.arange(west - _TILE_OFFSET, east, _TILE)]
        cuts += [[(west - 1, y), (east + 1, y)] for y in np.arange(south - _TILE_OFFSET, north, _TILE)]
        faces = shapely.get_parts(shapely.polygonize([area.boundary | shapely.MultiLineString(cuts)]))
        shapely.prepare(area)
        faces = faces[shapely.contains(area, shapely.point_on_surface(faces))]
        # This is `geometry.triangulated` without a shapely object for each triangle, of which a city has a million.
        rings = shapely.get_coordinates(shapely.constrained_delaunay_triangles(faces)).reshape(-1, 4, 2)
        triangles = rings[:, :3] @ (1, 1j)
        is_clockwise = _signed_areas(triangles) < 0
        triangles[is_clockwise] = triangles[is_clockwise, ::-1]
        points, corners = np.unique(triangles, return_inverse=True)
        return cls(np.column_stack([points.real, points.imag]), corners.reshape(-1, 3))

    def __getstate__(self) -> dict[str, np.ndarray]:
        return {"points": self.points, "corners": self.corners}

    @cached_property
    def _graph(self) -> paths.Graph:
        return paths.graph_of(self.points.view(complex).ravel(), self.corners.ravel())

    def _centroids(self) -> np.ndarray:
        first, second, third = self.corners.T
        return (self.points[first] + self.points[second] + self.points[third]) / 3

    @cached_property
    def _tiles(self) -> _Tiles:
        origin = self.points.min(axis=0) - _TILE_OFFSET
        columns, rows = ((self.points.max(axis=0) - origin) // _TILE + 1).astype(int).tolist()
        column, row = ((self._centroids() - origin) / _TILE).astype(int).T
        triangles, starts = paths.grouped(row * columns + column, (rows + 1) * columns + 1)
        return _Tiles(tuple(origin.tolist()), columns, rows, triangles, starts)

    @cached_property
    def triangles(self) -> np.ndarray:
        """(T, 3, 2), in metres."""
        return self.points[self.corners]

    @cached_property
    def areas(self) -> np.ndarray:
        """(T,), in m²."""
        return _signed_areas(self._graph.points[self.corners])

    @cached_property
    def parts(self) -> np.ndarray:
        """(T,): the number of the connected part that each triangle is in."""
        twins = self._graph.twins
        edges = np.flatnonzero(twins > np.arange(len(twins)))  # each shared edge once
        links = coo_array((np.ones(len(edges)), (edges // 3, twins[edges] // 3)), shape=(len(self.corners),) * 2)
        _, parts = csgraph.connected_components(links, directed=False)
        return parts

    @cached_property
    def centres(self) -> KDTree:
        """The triangles' centroids."""
        return KDTree(self._centroids())

    def locate(self, point: ArrayLike) -> int:
        """The triangle that holds a point, or -1."""
        x, y = np.asarray(point, float).tolist()
        if not math.isfinite(x + y):
            return -1
        return paths.first_holder(self._graph, self._tiles.around(x, y, reach=0), complex(x, y))

    def nearest(self, point: np.ndarray) -> np.ndarray:
        """The point itself, or one just inside the area beside it."""
        if self.locate(point) >= 0:
            return point
        target = shapely.Point(point)
        reach = 1
        while True:
            candidates = self.points[self.corners[self._tiles.around(target.x, target.y, reach)]]
            polygons = shapely.polygons(candidates)
            distances = shapely.distance(polygons, target)
            if distances.min(initial=math.inf) <= reach * _TILE or len(candidates) == len(self.corners):
                break
            reach *= 2
        best = distances.argmin()
        on_the_edge = np.array(shapely.shortest_line(polygons[best], target).coords[0])
        return on_the_edge + 1e-4 * (candidates[best].mean(axis=0) - on_the_edge)

    def sample(self, rng: np.random.Generator, among: np.ndarray) -> np.ndarray:
        """A point drawn evenly from the triangles whose numbers are `among`."""
        weights = rng.dirichlet(np.ones(3))
        running_area = self.areas[among].cumsum()
        triangle = among[np.searchsorted(running_area, rng.random() * running_area[-1])]
        return weights @ self.points[self.corners[triangle]]

    def shortest(self, start: np.ndarray, goal: np.ndarray, limit: float = math.inf) -> np.ndarray | None:
        """The shortest path's points (N, 2), or None if there is none within `limit` metres."""
        start_triangle = self.locate(start)
        goal_triangle = self.locate(goal)
        if min(start_triangle, goal_triangle) < 0 or self.parts[start_triangle] != self.parts[goal_triangle]:
            return None
        backwards = paths.search(
            self._graph, complex(*start), complex(*goal), start_triangle, goal_triangle, float(limit)
        )
        return np.array(backwards[::-1]).view(float).reshape(-1, 2) if backwards else None
