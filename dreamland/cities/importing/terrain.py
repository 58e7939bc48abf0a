"""Where a model's ground is. It may be a sheet, the top of a thick slab, a hill, or not there at all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from dreamland.cities.importing.kinds import STANDING_KINDS, WALKED_KINDS
from dreamland.cities.importing.shapes import LYING, STANDING, Tops, has_walls, is_walled

_SAMPLES = 64  # along each side of the model
_LEAST_COVER = 0.03  # the share of the model that named ground must cover to be believed


class Body(NamedTuple):
    """One object of a model."""

    name: str
    corners: np.ndarray  # (N, 3, 3), in metres with z up
    named_kinds: list[str]

    @property
    def likeliest_kind(self) -> str | None:
        return self.named_kinds[0] if self.named_kinds else None

    @property
    def bottom(self) -> float:
        return float(self.corners[..., 2].min())


class Terrain(NamedTuple):
    level: float  # the usual height of the ground
    # Only of uneven ground:
    relief: float = 0.0  # m between its lowest and its highest part
    surface: Tops | None = None
    names: frozenset[str] = frozenset()  # of the objects that it consists of

    def height_under(self, corners: np.ndarray) -> float:
        """The height of the ground, above `level`, under the middle of some triangles."""
        if self.surface is None:
            return 0.0
        heights = self.surface.at(corners[:: len(corners) // 100 + 1, :, :2].mean(axis=1))
        return float(np.nanmedian(heights)) - self.level if np.isfinite(heights).any() else 0.0


def _sample_points(bodies: Sequence[Body]) -> np.ndarray:
    """A grid (N, 2) over the whole model."""
    low = np.min([body.corners.min((0, 1)) for body in bodies], axis=0)
    high = np.max([body.corners.max((0, 1)) for body in bodies], axis=0)
    shares = (np.arange(_SAMPLES) + 0.5) / _SAMPLES
    return low[:2] + np.stack(np.meshgrid(shares, shares), axis=-1).reshape(-1, 2) * (high - low)[:2]


def _joined(bodies: Sequence[Body]) -> np.ndarray:
    return np.concatenate([np.empty((0, 3, 3)), *(body.corners for body in bodies)])


def _from_bodies(ground: Sequence[Body], points: np.ndarray) -> Terrain | None:
    """The terrain that some objects make, if they cover enough of the model."""
    heights = Tops(_joined(ground)).at(points)
    if np.isfinite(heights).mean() < _LEAST_COVER:
        return None
    low, level, high = np.nanquantile(heights, (0.05, 0.4, 0.95), method="lower").tolist()
    if high - low <= STANDING:
        return Terrain(level)
    land = [body for body in ground if body.likeliest_kind in ("ground", None)]
    surface = Tops(_joined(land))
    land_heights = surface.at(points)
    land_heights = land_heights[np.isfinite(land_heights)]
    if len(land_heights) and np.ptp(land_heights) > STANDING:
        return Terrain(level, float(np.ptp(land_heights)), surface, frozenset(body.name for body in land))
    return Terrain(low)  # what is higher is a bridge


def _named_sheets(bodies: Sequence[Body], points: np.ndarray) -> Terrain | None:
    """From the objects that are named as ground and have no walls, which might make them buildings or slabs."""
    named = [body for body in bodies if body.likeliest_kind in WALKED_KINDS]
    return _from_bodies([body for body in named if not is_walled(body.corners, body.bottom)], points)


def _hill(bodies: Sequence[Body], points: np.ndarray) -> Terrain | None:
    """From an object that lies under most of the model, and is named as ground or has no walls."""
    whole_area = np.prod(np.ptp(points, axis=0))
    wide = [body for body in bodies if np.prod(np.ptp(body.corners[..., :2], axis=(0, 1))) >= 0.7 * whole_area]
    lowest = min(body.bottom for body in bodies)
    land = [
        body
        for body in wide
        if body.likeliest_kind == "ground"
        or (body.likeliest_kind is None and body.bottom <= lowest + STANDING and not has_walls(body.corners))
    ]
    return _from_bodies(land, points) if len(land) < len(bodies) else None


def _base_plate(bodies: Sequence[Body], points: np.ndarray) -> Terrain | None:
    """From the shape alone: a level that fills the model's outline, wherever nothing stands on it."""
    candidates = [body for body in bodies if body.likeliest_kind not in STANDING_KINDS]
    heights = Tops(_joined(candidates)).at(points)
    is_covered = np.isfinite(heights)
    if is_covered.mean() < 0.4:
        return None
    level = float(np.nanquantile(heights, 0.15, method="lower"))
    is_level = np.abs(heights - level) <= LYING
    covered_outline = shapely.multipoints(points[is_covered]).convex_hull
    level_outline = shapely.multipoints(points[is_level]).convex_hull
    has_no_gaps = is_covered.sum() >= 0.9 * shapely.intersects_xy(covered_outline, points).sum()
    goes_all_round = level_outline.area >= 0.8 * covered_outline.area
    carries_something = max(body.corners[..., 2].max() for body in bodies) > level + STANDING
    thickness = level - min(body.bottom for body in candidates)
    is_named = any(body.likeliest_kind == "ground" for body in candidates)
    is_thin = is_named or thickness <= 0.15 * np.sqrt(covered_outline.area)
    if has_no_gaps and goes_all_round and carries_something and is_thin:
        return Terrain(float(np.median(heights[is_level])))
    return None


def _where_most_stand(bodies: Sequence[Body]) -> Terrain:
    """From the objects' undersides, of which a few may be cellars, and many may be roofs and windows."""
    bottoms = [body.bottom for body in bodies]
    extents = np.array([np.ptp(body.corners, axis=(0, 1)) for body in bodies]) + 0.01
    sizes = extents[:, 0] * extents[:, 1] * np.minimum(extents[:, 2], STANDING)  # a flat roof counts for nothing
    return Terrain(float(np.quantile(bottoms, 0.35, weights=sizes, method="inverted_cdf")))


def find_terrain(bodies: Sequence[Body]) -> Terrain:
    """By the surest means that gives an answer."""
    points = _sample_points(bodies)
    for find in (_named_sheets, _base_plate, _hill):
        if terrain := find(bodies, points):
            return terrain
    return _where_most_stand(bodies)
