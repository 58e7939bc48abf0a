"""GeoJSON whose properties are OSM's tags, as overpass-turbo, osmium, OSMnx, GDAL and QGIS write them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import shapely
from shapely import Geometry

from dreamland.cities.sources.osm import Feature, TurnMembers
from dreamland.cities.sources.tags import Tags
from dreamland.core.formats import JsonObject

_NESTED_TAGS = ("other_tags", "all_tags", "tags")  # properties that hold tags which have no column of their own
_OSM_PROPERTIES = ("osmid", "osm_id", "osm_way_id", "other_tags", "all_tags")
_OSM_TYPES = ("node", "way", "relation")
_QUOTED = r'"((?:[^"\\]|\\.)*)"'
_HSTORE_PAIR = re.compile(rf"{_QUOTED}\s*=>\s*{_QUOTED}")  # GDAL's "height"=>"45"
_COLUMN_WITHOUT_COLON = re.compile(
    r"^(building|roof|lanes|turn)_"
)  # GDAL names the column of building:levels building_levels


def _tag_value(value: object) -> str:
    """A property as OSM would write it, or "" if it is empty. OSMnx lists the values of the ways that it joined."""
    if isinstance(value, str) and value.startswith("[") and value.endswith("]"):  # a list that went through a table
        value = [item.strip(" '\"") for item in value[1:-1].split(",")]
    if isinstance(value, list):
        return ";".join(filter(None, map(_tag_value, value)))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, str | int | float) or str(value) == "nan":  # pandas' empty cell
        return ""
    return str(value)


def _nested_tags(value: object) -> JsonObject:
    if isinstance(value, dict):
        return value
    if not isinstance(value, str):
        return {}
    if value.startswith("{"):
        try:
            return json.loads(value)
        except json.JSONDecodeError:
            raise ValueError(f"a feature's tags are not valid JSON: {value[:80]}") from None
    return {key: re.sub(r"\\(.)", r"\1", text) for key, text in _HSTORE_PAIR.findall(value)}


def _tags(properties: JsonObject) -> Tags:
    columns = {key: value for key, value in properties.items() if key not in _NESTED_TAGS}
    tags = {}
    for source in (columns, *(_nested_tags(properties.get(key)) for key in _NESTED_TAGS)):
        for key, value in source.items():
            if text := _tag_value(value):
                tags[_COLUMN_WITHOUT_COLON.sub(r"\1:", key)] = text
    return tags


def _source_id(entry: JsonObject, tags: Tags, shape: Geometry | None) -> str:
    """Such as "way/12" where the file keeps OSM's ids, else the feature's own id, else ""."""
    if "@id" in tags and "@type" not in tags:
        return tags["@id"]
    if "osm_way_id" in tags:
        return f"way/{tags['osm_way_id']}"
    number = next((tags[key] for key in ("@id", "osmid", "osm_id", "id") if key in tags), None)
    for key in ("@type", "element", "element_type", "osm_type"):
        if number and tags.get(key) in _OSM_TYPES:
            return f"{tags[key]}/{number}"
    if number and shape and ("osmid" in tags or "osm_id" in tags):
        # GDAL has a layer for each kind of shape. In that of areas, ways have an `osm_way_id`.
        is_relation = "Polygon" in shape.geom_type and "osm_way_id" in entry["properties"]
        kind = "node" if shape.geom_type == "Point" else "relation" if is_relation else "way"
        return f"{kind}/{number}"
    return str(entry.get("id") or "")


def _shape(entry: JsonObject) -> Geometry | None:
    try:
        return shapely.force_2d(shapely.geometry.shape(entry["geometry"]))
    except (AttributeError, LookupError, TypeError, ValueError, shapely.errors.ShapelyError):
        return None


def _entries(documents: Sequence[JsonObject]) -> Iterator[JsonObject]:
    for document in documents:
        yield from document["features"] if document["type"] == "FeatureCollection" else [document]


def _restrictions(entries: Sequence[JsonObject], features: Sequence[Feature]) -> Iterator[Feature]:
    """overpass-turbo lists each feature's relations, and its role in them, in the property `@relations`."""
    tags: dict[str, Tags] = {}
    members: dict[str, dict[str, list[Feature]]] = defaultdict(lambda: defaultdict(list))
    for entry, feature in zip(entries, features, strict=True):
        relations = (entry.get("properties") or {}).get("@relations")
        for relation in relations if isinstance(relations, list) else ():
            source_id = f"relation/{relation['rel']}"
            tags[source_id] = _tags(relation.get("reltags", {}))
            members[source_id][relation["role"]].append(feature)
    for source_id, roles in members.items():
        via = shapely.get_coordinates([member.shape for member in roles["via"]])
        if tags[source_id].get("type", "").startswith("restriction") and len(via):
            turn = TurnMembers(
                from_ids=[member.source_id for member in roles["from"]],
                to_ids=[member.source_id for member in roles["to"]],
            )
            yield Feature(source_id, tags[source_id], shapely.MultiPoint(via), turn=turn)


def read_features(documents: Sequence[JsonObject]) -> list[Feature]:
    """The features in some parsed GeoJSON objects, each a feature or a collection."""
    features = []
    entries = []
    edges = set()
    for number, entry in enumerate(_entries(documents)):
        tags = _tags(entry.get("properties") or {})
        shape = _shape(entry)
        if shape and "u" in tags and "v" in tags:  # OSMnx's graphs have a two-way street once in each direction
            edge = shapely.normalize(shape).wkb
            if edge in edges:
                continue
            edges.add(edge)
        source_id = _source_id(entry, tags, shape) or f"feature/{number}"
        fault = "its geometry is missing or malformed" if shape is None else ""
        features.append(Feature(source_id, tags, shape, fault))
        entries.append(entry)
    return [*features, *_restrictions(entries, features)]


def is_from_osm(documents: Sequence[JsonObject]) -> bool:
    """Whether a file's ids, columns or header show that its data is OpenStreetMap's."""
    header = {key: value for key, value in documents[0].items() if key != "features"}
    if "openstreetmap" in json.dumps(header).lower():
        return True
    for entry in _entries(documents):
        properties = entry.get("properties") or {}
        if any(key in properties for key in _OSM_PROPERTIES):
            return True
        if _source_id(entry, _tags(properties), None).partition("/")[0] in _OSM_TYPES:
            return True
    return False
