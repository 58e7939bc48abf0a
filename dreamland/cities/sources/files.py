"""Map files, told apart by what they hold and never by their names."""

import bz2
import gzip
import io
import json
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import shapely

from dreamland.cities.layout import Layout
from dreamland.cities.sources import geojson, osm
from dreamland.cities.sources.features import OSM_CREDIT, layout_of
from dreamland.core.formats import JsonObject
from dreamland.core.outputs import PathLike

MAX_BYTES = 256 * 2**20  # unpacked
_FORMATS = "OSM XML or PBF, Overpass XML or JSON, or GeoJSON, plain or in gzip or bzip2"
_BEFORE_TEXT = b"\xef\xbb\xbf\xff\xfe\0\x1e \t\r\n"  # byte-order marks, and what `_BETWEEN_VALUES` allows
_BETWEEN_VALUES = re.compile(r"[\s\x1e]*")  # GeoJSON sequences start each line with a record separator


def _unpacked(path: Path) -> bytes:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB; cut it with `osmium extract`")
    data = path.read_bytes()
    try:
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        elif data.startswith(b"BZh"):
            data = bz2.BZ2File(io.BytesIO(data)).read(MAX_BYTES + 1)
    except (OSError, zlib.error) as error:
        raise EOFError(str(error)) from error
    if len(data) > MAX_BYTES:
        raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES >> 20} MiB")
    return data


def _json_values(data: bytes) -> list[JsonObject]:
    """The one value in a JSON file, or all those in a line-delimited one."""
    text = data.decode(json.detect_encoding(data))
    decoder = json.JSONDecoder()
    values = []
    position = 0
    while (gap := _BETWEEN_VALUES.match(text, position)) and gap.end() < len(text):
        value, position = decoder.raw_decode(text, gap.end())
        values.append(value)
    return values


def _layout_of_elements(elements: osm.Elements, bbox: Sequence[float] | None) -> Layout:
    return layout_of(list(elements.features()), bbox, stated_bounds=elements.bounds, deleted=elements.deleted)


def _layout_of_json(documents: list[JsonObject], bbox: Sequence[float] | None) -> Layout:
    first = documents[0]
    if first.get("type") in ("FeatureCollection", "Feature"):
        credit = OSM_CREDIT if geojson.is_from_osm(documents) else str(first.get("copyright", ""))
        return layout_of(geojson.read_features(documents), bbox, attribution=credit)
    if len(documents) > 1:
        raise ValueError(f"it is several JSON values, and not line-delimited GeoJSON. A map is {_FORMATS}")
    if "elements" in first:
        return _layout_of_elements(osm.read_overpass_json(first), bbox)
    if any(isinstance(layer, dict) and "features" in layer for layer in first.values()):
        raise ValueError(f"it is a vector tile, with layers of its own and no OSM tags. A map is {_FORMATS}")
    raise ValueError(f"it is JSON, but not a map. A map is {_FORMATS}")


def _layout_of_bytes(data: bytes, bbox: Sequence[float] | None) -> Layout:
    if b"OSMHeader" in data[:20]:
        return _layout_of_elements(osm.read_pbf(data, MAX_BYTES), bbox)
    start = data[:4096].lstrip(_BEFORE_TEXT)
    if start.startswith(b"<"):
        return _layout_of_elements(osm.read_xml(data), bbox)
    if start.startswith(b"{"):
        return _layout_of_json(_json_values(data), bbox)
    raise ValueError(f"it is {'not a map' if start else 'empty'}. A map is {_FORMATS}")


def read_layout(path: PathLike, bbox: Sequence[float] | None = None) -> Layout:
    """Read a map.

    Args:
        path: OSM XML or PBF, Overpass XML or JSON, or GeoJSON; plain, or in gzip or bzip2.
        bbox: west, south, east and north, in degrees. Without it, the crop is the file's bounds, or its buildings'.

    Returns:
        The plan, in metres about the centre of the crop.
    """
    try:
        return _layout_of_bytes(_unpacked(Path(path)), bbox)
    except (EOFError, ElementTree.ParseError, json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"The map {path} is cut off or damaged: {error}") from error
    except (LookupError, TypeError, AttributeError, OverflowError, shapely.errors.ShapelyError) as error:
        raise ValueError(f"The map {path} has a malformed object: {error!r}") from error
    except ValueError as error:
        raise ValueError(f"Cannot read the map {path}: {error}") from error
