"""A layout from a semantic map and a height map, both seen from above with north at the top."""

from pathlib import Path

import numpy as np
import shapely
from PIL import Image
from scipy import ndimage
from shapely import Geometry

from dreamland.cities.layout import Area, Building, Layout, check_extent
from dreamland.cities.sources.tags import MAX_HEIGHT, STOREY
from dreamland.core import checks
from dreamland.core.outputs import PathLike
from dreamland.world import geometry
from dreamland.world.semantics import PALETTE
from dreamland.world.semantics import SemanticClass as Kind

MAX_SIDE = 4096  # pixels
_MAX_REGIONS = 50_000
_AREAS = {
    Kind.ROAD: "roads",
    Kind.SIDEWALK: "sidewalks",
    Kind.VEGETATION: "forest",
    Kind.WATER: "water",
    Kind.TERRAIN: "grass",
}
_CLASSES = [Kind.SKY, Kind.BUILDING, *_AREAS]  # SKY is bare ground


def _picture(path: PathLike) -> np.ndarray:
    try:
        with Image.open(Path(path)) as picture:
            if max(picture.size) > MAX_SIDE:
                raise ValueError(f"{path} is larger than the limit of {MAX_SIDE} pixels a side.")
            values = np.asarray(picture if picture.mode in ("L", "I", "I;16", "F") else picture.convert("RGB"))
    except (OSError, Image.DecompressionBombError) as error:
        raise ValueError(f"Cannot read the picture {path}: {error}") from error
    return (
        values[..., 0] if values.ndim == 3 and not np.ptp(values, axis=2).any() and values.max() < len(Kind) else values
    )


def _classes(path: PathLike) -> np.ndarray:
    values = _picture(path)
    if values.ndim == 3:
        colours, places = np.unique(values.astype(int) @ (65536, 256, 1), return_inverse=True)
        known = np.vstack([(0, 0, 0), PALETTE[_CLASSES[1:]]])
        gaps = np.abs((colours[:, None] >> (16, 8, 0) & 255)[:, None] - known).max(axis=2)
        values = np.where(gaps.min(1) < 20, np.array(_CLASSES)[gaps.argmin(1)], -1)[places].reshape(values.shape[:2])
    unknown = ~np.isin(values, _CLASSES)
    if unknown.mean() > 0.1:
        legend = ", ".join(
            f"{kind.name.lower()} {int(kind)} or #{PALETTE[kind].tobytes().hex()}" for kind in _CLASSES[1:]
        )
        raise ValueError(f"{path} has values that are no class. The classes are: bare ground 0 or black, {legend}.")
    # The few that are left are soft edges, which take the nearest class.
    return values[tuple(ndimage.distance_transform_edt(unknown, return_distances=False, return_indices=True))]


def _outline(mask: np.ndarray, corner: tuple[float, float], scale: float) -> Geometry:
    rows, columns = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    runs = shapely.box(columns[::2], -rows[::2] - 1, columns[1::2], -rows[::2])
    return shapely.transform(shapely.union_all(runs).simplify(0.75), lambda xy: xy * scale + corner)


def raster_layout(semantic: PathLike, heights: PathLike, scale: float = 1.0, height_scale: float = 1.0) -> Layout:
    """`scale` is metres a pixel, and `height_scale` metres for each unit of the height map."""
    scale, classes, height = checks.number("scale", scale, 0.01), _classes(semantic), _picture(heights)
    if height.ndim == 3 and not np.ptp(height, axis=2).any():
        height = height[..., 0]
    if height.shape != classes.shape:
        raise ValueError(f"{heights} must be a grey picture of the size of {semantic}.")
    height = np.where(classes == Kind.BUILDING, height * checks.number("height_scale", height_scale, 0), 0)
    if not ((height >= 0) & (height <= MAX_HEIGHT)).all():
        raise ValueError(f"{heights} has buildings outside 0 to {MAX_HEIGHT:.0f} m. Set the height scale.")
    east, north = classes.shape[1] * scale / 2, classes.shape[0] * scale / 2
    check_extent(2 * east, 2 * north)
    regions, count = ndimage.label(classes == Kind.BUILDING)
    checks.integer(f"The number of buildings in {semantic}", count, 0, _MAX_REGIONS)
    buildings = []
    for number, window in enumerate(ndimage.find_objects(regions), start=1):
        own, corner = regions[window] == number, (window[1].start * scale - east, north - window[0].start * scale)
        nearest = ndimage.distance_transform_edt(~own, return_distances=False, return_indices=True)
        levels = ndimage.median_filter((height[window][tuple(nearest)] / (2 * STOREY)).round(), 3, mode="nearest")
        masks = [own & (levels == level) for level in np.unique(levels[own])]
        parts = tuple(
            Building(
                _outline(mask, corner, scale),
                float(np.median(height[window][mask])) or 2 * STOREY,
                f"part/{number}.{n}",
            )
            for n, mask in enumerate(masks)
        )
        tallest = max(part.height for part in parts)
        buildings.append(
            Building(_outline(own, corner, scale), tallest, f"region/{number}", parts=parts * (len(parts) > 1))
        )
    areas = [
        Area(polygon, name, name)
        for kind, name in _AREAS.items()
        for polygon in geometry.polygons(_outline(classes == kind, (-east, north), scale))
    ]
    if not buildings and not areas:
        raise ValueError(f"{semantic} is empty.")
    return Layout((-east, -north, east, north), tuple(buildings), areas=tuple(areas))
