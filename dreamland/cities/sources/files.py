"""Map files, told apart by what they hold and never by their names."""

import bz2
import gzip
import io
import json
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import shapely

from dreamland.cities.layout import Layout
from dreamland.cities.sources import osm
from dreamland.cities.sources.features import OSM_CREDIT, layout_of
from dreamland.core.outputs import PathLike

MAX_BYTES = 256 * 2**20  # unpacked
_FORMATS = "OSM XML or PBF, Overpass XML or JSON, or GeoJSON, plain or in gzip or bzip2"


def _unpacked(path: Path) -> bytes:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB; cut it with `osmium extract`")
    data = path.read_bytes()
    opener = gzip.open if data.startswith(b"\x1f\x8b") else bz2.open if data.startswith(b"BZh") else None
    if opener:
        try:
            data = opener(io.BytesIO(data)).read(MAX_BYTES + 1)
        except (OSError, zlib.error) as error:
            raise EOFError(str(error)) from error
    if len(data) > MAX_BYTES:
        raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES >> 20} MiB")
    return data


def geojson_features(document: dict[str, Any]) -> Iterator[osm.Feature]:
    """Properties are OSM's tags, as overpass-turbo, osmtogeojson and OSMnx write them."""
    for number, item in enumerate(document["features"] if document["type"] == "FeatureCollection" else [document]):
        properties = item.get("properties") or {}
        given = properties["tags"] if isinstance(properties.get("tags"), dict) else properties
        tags = {key: str(value) for key, value in given.items() if isinstance(value, str | int | float)}
        name = str(properties.get("@id") or item.get("id") or f"feature/{number}")
        try:
            yield osm.Feature(name, tags, shapely.force_2d(shapely.geometry.shape(item["geometry"])))
        except (AttributeError, LookupError, TypeError, ValueError, shapely.errors.ShapelyError):
            yield osm.Feature(name, tags, None, "its geometry is missing or malformed")


def _read(data: bytes, bbox: Sequence[float] | None) -> Layout:
    first = data[:4096].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1]
    if b"OSMHeader" in data[:20]:
        elements = osm.read_pbf(data, MAX_BYTES)
    elif first == b"<":
        elements = osm.read_xml(data)
    elif first != b"{":
        raise ValueError(f"it is {'not a map' if first else 'empty'}. A map is {_FORMATS}")
    elif "elements" in (document := json.loads(data)):
        elements = osm.read_overpass_json(document)
    elif document.get("type") in ("FeatureCollection", "Feature"):
        features = list(geojson_features(document))
        from_osm = any(feature.source_id.startswith(("way/", "relation/")) for feature in features)
        credit = (
            OSM_CREDIT if from_osm or b"openstreetmap" in data[:4096].lower() else str(document.get("copyright", ""))
        )
        return layout_of(features, bbox, attribution=credit)
    elif any(isinstance(layer, dict) and "features" in layer for layer in document.values()):
        raise ValueError(f"it is a vector tile, with layers of its own and no OSM tags. A map is {_FORMATS}")
    else:
        raise ValueError(f"it is JSON, but not a map. A map is {_FORMATS}")
    return layout_of(list(elements.features()), bbox, elements.bounds, elements.deleted)


def read_layout(path: PathLike, bbox: Sequence[float] | None = None) -> Layout:
    """Read a map, cropped to `bbox` (west, south, east, north, in degrees), its own bounds, or its buildings."""
    try:
        return _read(_unpacked(Path(path)), bbox)
    except (EOFError, ElementTree.ParseError, json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"The map {path} is cut off or damaged: {error}") from error
    except (LookupError, TypeError, AttributeError, OverflowError, shapely.errors.ShapelyError) as error:
        raise ValueError(f"The map {path} has a malformed object: {error!r}") from error
    except ValueError as error:
        raise ValueError(f"Cannot read the map {path}: {error}") from error
