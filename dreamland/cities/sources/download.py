"""Fetching a map with OSMnx. Its `settings` choose the servers."""

import json
from collections.abc import Sequence

from dreamland.cities.layout import Layout
from dreamland.cities.sources.features import check_bbox, layout_of
from dreamland.cities.sources.files import geojson_features
from dreamland.core import checks

_KEYS = "building building:part highway railway natural landuse leisure waterway amenity"
_AROUND_A_POINT = 0.004  # degrees


def download_layout(place: str | None = None, bbox: Sequence[float] | None = None) -> Layout:
    """The map of a `place` by name, or of a `bbox`: west, south, east, north, in degrees."""
    osmnx = checks.require("osmnx", "city")
    if (place is None) == (bbox is None):
        raise ValueError("Give a place or a bbox to download, and not both.")
    cached, osmnx.settings.use_cache = osmnx.settings.use_cache, False  # it would leave a folder in the user's own
    try:
        if bbox is None:
            west, south, east, north = osmnx.geocode_to_gdf(place, which_result=1).total_bounds
            margin = _AROUND_A_POINT * (max(east - west, north - south) < _AROUND_A_POINT)
            bbox = (west - margin, south - margin, east + margin, north + margin)
        table = osmnx.features_from_bbox(check_bbox(bbox), dict.fromkeys(_KEYS.split(), True))
    except OSError as error:
        raise OSError(f"Cannot download the map. Export it at openstreetmap.org, and give the file. {error}") from error
    finally:
        osmnx.settings.use_cache = cached
    table["@id"] = [f"{kind}/{number}" for kind, number in table.index]
    return layout_of(list(geojson_features(json.loads(table.to_json(na="drop", drop_id=True)))), bbox)
