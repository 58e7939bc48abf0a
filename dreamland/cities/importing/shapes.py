"""Measuring triangles (N, 3, 3), in metres with z up."""

import numpy as np
import shapely

STANDING = 1.5  # m; what is taller stands up
LYING = 0.3  # m; what stays lower is part of the ground


def area_vectors(corners: np.ndarray) -> np.ndarray:
    """(N, 3): each triangle's normal, as long as its area."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def is_upright(corners: np.ndarray, degrees: float = 3.0) -> np.ndarray:
    """(N,): whether each is within some `degrees` of vertical."""
    vectors = area_vectors(corners)
    return np.abs(vectors[:, 2]) <= np.sin(np.radians(degrees)) * np.linalg.norm(vectors, axis=1)


def has_walls(corners: np.ndarray) -> bool:
    """Whether any triangle is upright, and too tall for a kerb."""
    return bool((is_upright(corners) & (np.ptp(corners[..., 2], axis=1) > LYING)).any())


def is_walled(corners: np.ndarray, level: float) -> bool:
    """Whether walls go at least half of the way around what rises above a level.

    They do around a house, a slab, or the houses of a town that is one object, but not around a hill or a bridge.
    """
    corners = corners[corners[..., 2].max(axis=1) > level + STANDING]
    walls = is_upright(corners, degrees=30)  # a tower may taper
    if not walls.any():
        return False
    vectors = area_vectors(corners)
    wall_area = np.linalg.norm(vectors[walls], axis=1).sum()
    wall_height = np.median(corners[walls, :, 2].max(axis=1)) - max(level, corners[walls, :, 2].min())
    plan_area = max(vectors[:, 2].clip(min=0).sum(), -vectors[:, 2].clip(max=0).sum())
    return bool(wall_area >= 2 * np.sqrt(plan_area) * max(wall_height, STANDING))


class Tops:
    """The highest of some triangles over any point."""

    def __init__(self, corners: np.ndarray) -> None:
        self._corners = corners[~is_upright(corners)]
        self._tree = shapely.STRtree(shapely.polygons(self._corners[..., :2]))

    def at(self, points: np.ndarray) -> np.ndarray:
        """The heights (N,) over points (N, 2), with NaN where there is no triangle."""
        point_numbers, triangle_numbers = self._tree.query(shapely.points(points), "intersects")
        corners = self._corners[triangle_numbers]
        normals = area_vectors(corners)
        offsets = points[point_numbers] - corners[:, 0, :2]
        heights = corners[:, 0, 2] - (offsets * normals[:, :2]).sum(axis=1) / normals[:, 2]
        tops = np.full(len(points), np.nan)
        np.fmax.at(tops, point_numbers, heights)
        return tops
