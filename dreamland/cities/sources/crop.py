"""Which part of the Earth a map's city covers. East of the 180th meridian, a crop's longitudes go on past 180."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.layout import Bounds, check_extent
from dreamland.cities.sources.osm import Feature
from dreamland.cities.sources.tags import is_building

_MARGIN = 30.0  # m around the buildings, where they decide the crop
_DEGREE = 111_320.0  # m of latitude, roughly


def _metres_a_degree(latitude: float) -> np.ndarray:
    """Eastwards and northwards."""
    return _DEGREE * np.array([np.cos(np.radians(latitude)), 1])


def _checked_size(west: float, south: float, east: float, north: float) -> Bounds:
    width, height = (east - west, north - south) * _metres_a_degree((south + north) / 2)
    check_extent(width, height, advice="Choose a smaller one with --bbox.")
    return float(west), float(south), float(east), float(north)


def check_bbox(bbox: Sequence[float]) -> Bounds:
    """A user's west, south, east and north in degrees. As in GeoJSON, one from 179 to -179 crosses the meridian."""
    if len(bbox) == 4:
        west, south, east, north = bbox
        on_earth = abs(west) <= 180 and abs(east) <= 180 and -90 <= south < north <= 90
        if west - east > 180:
            east += 360
        if on_earth and west < east:
            return _checked_size(west, south, east, north)
    raise ValueError(f"A bbox is west, south, east, north, in degrees, and {tuple(bbox)} is not.")


def _beside(points: np.ndarray, longitude: float) -> np.ndarray:
    """Points (N, 2) in degrees, each moved by whole turns to within 180° of a longitude."""
    turns = np.round((longitude - points[:, 0]) / 360)
    return np.column_stack([points[:, 0] + 360 * turns, points[:, 1]])


def _landmarks(features: Sequence[Feature]) -> list[Geometry]:
    """The buildings, or the roads in a map that has none."""
    drawn = [feature for feature in features if feature.shape and feature.shape.geom_type != "Point"]
    buildings = [feature.shape for feature in drawn if is_building(feature.tags)]
    return buildings or [feature.shape for feature in drawn if "highway" in feature.tags]


def _around(shapes: np.ndarray) -> Bounds:
    """The box around some shapes, without a few strays far away."""
    boxes = shapely.bounds(shapes)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    middle = np.median(centres, axis=0)
    scale = _metres_a_degree(middle[1])
    distances = np.hypot(*((centres - middle) * scale).T)
    boxes = boxes[distances <= 3 * np.quantile(distances, 0.9) + 300]
    west, south = boxes[:, :2].min(axis=0) - _MARGIN / scale
    east, north = boxes[:, 2:].max(axis=0) + _MARGIN / scale
    if max(-south, north) > 90:
        raise ValueError("it lies on a pole")
    return _checked_size(west, south, east, north)


def default_crop(features: Sequence[Feature], stated_bounds: Sequence[Bounds]) -> Bounds:
    """The bounds that the file states, unless they hold nothing or are too large; then those of its buildings."""
    landmarks = _landmarks(features)
    if not landmarks:
        raise ValueError("it has no whole building and no road. They need OSM's `building` or `highway` tags")
    boxes = shapely.bounds(landmarks)
    if not (np.abs(boxes) <= (180, 90, 180, 90)).all():
        raise ValueError("its coordinates are not longitude and latitude. Export it in WGS 84 (EPSG:4326)")
    longitude = np.quantile(boxes[:, 0], 0.5, method="lower")
    shapes = shapely.transform(landmarks, lambda points: _beside(points, longitude))
    if stated_bounds:
        corners = np.reshape(stated_bounds, (-1, 2))
        if (np.abs(corners) <= (180, 90)).all():
            stated = shapely.multipoints(_beside(corners, longitude)).envelope
            if stated.area and shapely.intersects(stated, shapes).any():
                with suppress(ValueError):
                    return _checked_size(*stated.bounds)
    return _around(shapes)
