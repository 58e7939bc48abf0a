"""Fetching a map with OSMnx. Its `settings` choose the servers."""

import json
from collections.abc import Sequence

from dreamland.cities.layout import Bounds, Layout
from dreamland.cities.sources import geojson
from dreamland.cities.sources.crop import check_bbox
from dreamland.cities.sources.features import layout_of
from dreamland.core import checks

_KEYS = (
    "building",
    "building:part",
    "highway",
    "railway",
    "natural",
    "landuse",
    "leisure",
    "waterway",
    "amenity",
    "barrier",
    "shop",
)
# Their other values, such as `place=city`, are large and never drawn.
_PAVED_AREAS = {"place": "square", "man_made": "pier"}
_AROUND_A_POINT = 0.004  # degrees


def _bbox_of(place: str | None) -> Bounds:
    west, south, east, north = checks.require("osmnx", "city").geocode_to_gdf(place, which_result=1).total_bounds
    is_a_point = max(east - west, north - south) < _AROUND_A_POINT
    margin = _AROUND_A_POINT if is_a_point else 0.0
    return west - margin, south - margin, east + margin, north + margin


def download_layout(place: str | None = None, bbox: Sequence[float] | None = None) -> Layout:
    """The map of a `place` by name, or of a `bbox`: west, south, east, north, in degrees."""
    osmnx = checks.require("osmnx", "city")
    if (place is None) == (bbox is None):
        raise ValueError("Give a place or a bbox to download, and not both.")
    used_cache = osmnx.settings.use_cache
    osmnx.settings.use_cache = False  # it would leave a folder in the user's own
    try:
        west, south, east, north = check_bbox(_bbox_of(place) if bbox is None else bbox)
        if east > 180:
            raise ValueError("A download cannot cross the 180th meridian. Export both sides to one file, and give it.")
        table = osmnx.features_from_bbox((west, south, east, north), dict.fromkeys(_KEYS, True) | _PAVED_AREAS)
    except OSError as error:
        raise OSError(f"Cannot download the map. Export it at openstreetmap.org, and give the file. {error}") from error
    finally:
        osmnx.settings.use_cache = used_cache
    table["@id"] = [f"{kind}/{number}" for kind, number in table.index]
    collection = json.loads(table.to_json(na="drop", drop_id=True))
    return layout_of(geojson.read_features([collection]), (west, south, east, north))
