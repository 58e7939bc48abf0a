"""OpenStreetMap's nodes, ways and relations, in any order and with any ids, as features with shapes."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.layout import Bounds
from dreamland.core import checks

MAX_NODES = 3_000_000
_ID_BYTES = 20  # about what one takes in XML
Tags = dict[str, str]
Place = tuple[float, float]  # longitude, latitude


class Feature(NamedTuple):
    source_id: str
    tags: Tags
    shape: Geometry | None  # in degrees; a closed way is a closed line
    fault: str = ""  # why the shape is missing, or not whole


@dataclass
class Elements:
    places: dict[int, Place] = field(default_factory=dict)
    nodes: dict[int, Tags] = field(default_factory=dict)  # those with tags
    ways: dict[int, tuple[Tags, list[Any]]] = field(default_factory=dict)  # node ids, or places given in line
    relations: dict[int, tuple[Tags, list[Any]]] = field(default_factory=dict)  # way ids, or lists of places
    bounds: list[Bounds] = field(default_factory=list)
    deleted: int = 0

    def add_node(self, number: int, place: Place, tags: Tags) -> None:
        if len(self.places) >= MAX_NODES:
            raise ValueError(f"it has more than the limit of {MAX_NODES:,} nodes; cut it with `osmium extract`")
        self.places[number] = place
        if tags:
            self.nodes[number] = tags

    def _places(self, nodes: Sequence[Any]) -> list[Place | None]:
        return [node if isinstance(node, tuple) else self.places.get(node) for node in nodes]

    def features(self) -> Iterator[Feature]:
        for number, tags in sorted(self.nodes.items()):
            yield Feature(f"node/{number}", tags, shapely.Point(self.places[number]))
        outlines = set()
        for number, (tags, members) in sorted(self.relations.items()):
            if tags.get("type") in ("multipolygon", "boundary"):
                known = [self.ways[member] for member in members if isinstance(member, int) and member in self.ways]
                lines = [
                    self._places(nodes) for nodes in [w[1] for w in known] + [m for m in members if isinstance(m, list)]
                ]
                whole = len(lines) == len(members) and not any(None in line for line in lines)
                area = assemble(lines) if whole else None
                fault = "" if area else "its rings do not close" if whole else "cut at the edge of the file"
                yield Feature(f"relation/{number}", tags, area, fault)
                if area and "building" in tags:  # some mappers tag the outer way too
                    outlines |= {m for m in members if isinstance(m, int) and area.envelope.equals(_envelope(self, m))}
        for number, (tags, nodes) in sorted(self.ways.items()):
            if tags and not (number in outlines and "building" in tags):
                places = self._places(nodes)
                runs = [run for known, group in groupby(places, bool) if known and len(run := list(group)) > 1]
                shape = (
                    shapely.MultiLineString(runs) if len(runs) > 1 else shapely.LineString(runs[0]) if runs else None
                )
                fault = "cut at the edge of the file" if None in places else "" if runs else "too few nodes"
                yield Feature(f"way/{number}", tags, shape, fault)


def _envelope(elements: Elements, way: int) -> Geometry:
    return shapely.MultiPoint(elements._places(elements.ways[way][1])).envelope


def assemble(lines: Sequence[Sequence[Any]]) -> Geometry | None:
    """The area inside an odd number of rings, whatever their ways' order, direction and roles; None if one is open."""
    counts = Counter(tuple(sorted(pair)) for line in lines for pair in pairwise(line) if pair[0] != pair[1])
    segments = [pair for pair, count in counts.items() if count % 2]  # rings that share an edge merge
    if not segments or any(count % 2 for count in Counter(end for pair in segments for end in pair).values()):
        return None
    ends = np.array(segments)
    faces = shapely.get_parts(shapely.polygonize([shapely.node(shapely.multilinestrings(ends))]))
    (x0, y0), (x1, y1), inside = *ends.transpose(1, 2, 0), []
    for face, (x, y) in zip(faces, shapely.get_coordinates(shapely.point_on_surface(faces)), strict=True):
        crossing = (y0 > y) != (y1 > y)
        left = ((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0) > 0) == (y1 > y0)
        inside += [face] * (np.count_nonzero(crossing & left) % 2)
    return shapely.union_all(inside) if inside else None


def _place(source: Any) -> Place:
    return float(source["lon"]), float(source["lat"])


def _bounds(source: Any) -> Bounds:
    return float(source["minlon"]), float(source["minlat"]), float(source["maxlon"]), float(source["maxlat"])


def read_xml(data: bytes) -> Elements:
    """A website export, Overpass' answer or JOSM's save. Only this format can mark an object as deleted."""
    found, depth = Elements(), 0
    for event, element in ElementTree.iterparse(io.BytesIO(data), ("start", "end")):
        depth += 1 if event == "start" else -1
        if event == "start" and depth == 1 and element.tag != "osm":
            raise ValueError(f"it is XML, but its root is <{element.tag}> and not <osm>")
        if event == "start" or depth != 1:
            continue
        given, tags = element.attrib, {tag.attrib["k"]: tag.get("v", "") for tag in element.iter("tag")}
        if given.get("action") == "delete" or given.get("visible") == "false":
            found.deleted += 1
        elif element.tag == "remark":
            _check_remark(element.text)
        elif element.tag == "bounds":
            found.bounds.append(_bounds(given))
        elif element.tag == "node" and "lat" in given:
            found.add_node(int(given["id"]), _place(given), tags or found.nodes.get(int(given["id"]), {}))
        elif element.tag == "way":
            nodes = [_place(nd.attrib) if "lat" in nd.attrib else int(nd.get("ref", 0)) for nd in element.iter("nd")]
            _keep(found.ways, int(given["id"]), tags, nodes)
        elif element.tag == "relation":
            ways = [member for member in element.iter("member") if member.get("type") == "way"]
            members = [
                [_place(nd.attrib) for nd in way if "lat" in nd.attrib] or int(way.attrib["ref"]) for way in ways
            ]
            _keep(found.relations, int(given["id"]), tags, members)
        element.clear()
    return found


def _keep(table: dict[int, tuple[Tags, list[Any]]], number: int, tags: Tags, members: list[Any]) -> None:
    """Overpass may list an object twice, the second time without its tags."""
    earlier = table.get(number, ({}, []))
    table[number] = tags or earlier[0], members or earlier[1]


def _check_remark(remark: str | None) -> None:
    if remark and "error" in remark:
        raise ValueError(f"Overpass stopped before it had sent everything ({remark.strip()[:200]})")


def _type(element: dict[str, Any]) -> str:
    return str(element["type"]).strip().lower()


def read_overpass_json(document: dict[str, Any]) -> Elements:
    found = Elements(bounds=[_bounds(document["bounds"])] if "bounds" in document else [])
    _check_remark(document.get("remark"))
    for element in document["elements"]:
        tags = {str(key): str(value) for key, value in element.get("tags", {}).items()}
        kind = _type(element)
        if kind == "node" and "lat" in element:
            found.add_node(int(element["id"]), _place(element), tags)
        elif kind == "way":
            places = [point and _place(point) for point in element.get("geometry", ())]
            _keep(found.ways, int(element["id"]), tags, places or list(map(int, element.get("nodes", ()))))
        elif kind == "relation":
            ways = [member for member in element.get("members", ()) if _type(member) == "way"]
            members = [
                [point and _place(point) for point in way.get("geometry", ())] or int(way["ref"]) for way in ways
            ]
            _keep(found.relations, int(element["id"]), tags, members)
    return found


def read_pbf(data: bytes, limit: int) -> Elements:
    """Its blocks are compressed, so `limit` is the bytes that their tags and lists of ids may unpack to."""
    osmium = checks.require("osmium", "city")
    found, source = Elements(), osmium.FileProcessor(osmium.io.FileBuffer(data, "pbf"))
    try:
        if (box := source.header.box()).valid():
            found.bounds.append((box.bottom_left.lon, box.bottom_left.lat, box.top_right.lon, box.top_right.lat))
        for item in source:
            tags = dict(item.tags) if len(item.tags) else {}
            listed = item.nodes if item.is_way() else item.members if item.is_relation() else ()
            limit -= _ID_BYTES * (1 + len(listed)) + sum(map(len, (*tags, *tags.values())))
            if limit < 0:
                raise ValueError("it unpacks to more than the limit for a map; cut it with `osmium extract`")
            if item.is_node() and item.location.valid():
                found.add_node(item.id, (item.lon, item.lat), tags)
            elif item.is_way():
                found.ways[item.id] = tags, [node.ref for node in listed]
            elif item.is_relation():
                found.relations[item.id] = tags, [member.ref for member in listed if member.type == "w"]
    except RuntimeError as error:
        raise EOFError(str(error)) from error
    return found
