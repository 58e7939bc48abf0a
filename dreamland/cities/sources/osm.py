"""OpenStreetMap's nodes, ways and relations, in any order and with any ids, as features with shapes."""

import io
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.layout import Bounds
from dreamland.cities.sources.tags import Tags
from dreamland.core import checks
from dreamland.core.formats import JsonObject

MAX_NODES = 3_000_000
_ID_BYTES = 20  # about what one takes in XML
_PBF_TYPES = {"n": "node", "w": "way", "r": "relation"}
_CUT = "cut at the edge of the file"
Place = tuple[float, float]  # longitude, latitude
Node = int | Place | None  # of a way: an id, a place given in line, or one that Overpass left out
Member = int | list[Node]  # of a relation: a way's id, or its nodes given in line


class TurnMembers(NamedTuple):
    """The `source_id`s of the ways that a turn restriction leads from and to."""

    from_ids: list[str]
    to_ids: list[str]


class Feature(NamedTuple):
    source_id: str
    tags: Tags
    shape: Geometry | None  # in degrees; a closed way is a closed line
    fault: str = ""  # why the shape is missing, or not whole
    turn: TurnMembers | None = None  # if it is a turn restriction, whose shape is its `via`


class Role(NamedTuple):
    """Any member of a turn restriction."""

    role: str
    kind: str  # "node" or "way"
    ref: int
    places: list[Node]  # if they are given in line


class Way(NamedTuple):
    tags: Tags
    nodes: list[Node]


class Relation(NamedTuple):
    tags: Tags
    members: list[Member]  # its ways
    roles: list[Role]  # those of its members that have the role "from", "via" or "to"


@dataclass
class Elements:
    """What a file holds, by id. Overpass may list an object twice, the second time without its tags."""

    places: dict[int, Place] = field(default_factory=dict)
    node_tags: dict[int, Tags] = field(default_factory=dict)  # of the nodes that have any
    ways: dict[int, Way] = field(default_factory=dict)
    relations: dict[int, Relation] = field(default_factory=dict)
    bounds: list[Bounds] = field(default_factory=list)
    deleted: int = 0

    def add_node(self, number: int, place: Place, tags: Tags) -> None:
        if len(self.places) >= MAX_NODES:
            raise ValueError(f"it has more than the limit of {MAX_NODES:,} nodes; cut it with `osmium extract`")
        self.places[number] = place
        if tags:
            self.node_tags[number] = tags

    def add_way(self, number: int, tags: Tags, nodes: list[Node]) -> None:
        earlier = self.ways.get(number, Way({}, []))
        self.ways[number] = Way(tags or earlier.tags, nodes or earlier.nodes)

    def add_relation(self, number: int, tags: Tags, members: list[Member], roles: list[Role]) -> None:
        earlier = self.relations.get(number, Relation({}, [], []))
        roles = [role for role in roles if role.role in ("from", "via", "to")]
        self.relations[number] = Relation(tags or earlier.tags, members or earlier.members, roles or earlier.roles)

    def features(self) -> Iterator[Feature]:
        """The tagged nodes, the multipolygons and turn restrictions, and the tagged ways, each in the order of ids."""
        for number, tags in sorted(self.node_tags.items()):
            yield Feature(f"node/{number}", tags, shapely.Point(self.places[number]))
        building_outlines: set[int] = set()  # some mappers tag a building's outer way too
        for number, relation in sorted(self.relations.items()):
            if relation.tags.get("type") in ("multipolygon", "boundary"):
                feature = self._multipolygon(number, relation)
                if feature.shape and "building" in relation.tags:
                    building_outlines.update(self._outer_ways(relation, feature.shape))
                yield feature
            elif relation.tags.get("type", "").startswith("restriction"):
                yield self._restriction(number, relation)
        for number, way in sorted(self.ways.items()):
            if way.tags and not (number in building_outlines and "building" in way.tags):
                yield self._line(number, way)

    def _places(self, nodes: Sequence[Node]) -> list[Place | None]:
        """Where each node is, or None if the file lacks it."""
        return [self.places.get(node) if isinstance(node, int) else node for node in nodes]

    def _multipolygon(self, number: int, relation: Relation) -> Feature:
        cut = Feature(f"relation/{number}", relation.tags, None, _CUT)
        lines = []
        for member in relation.members:
            if isinstance(member, int) and member not in self.ways:
                return cut
            places = self._places(self.ways[member].nodes if isinstance(member, int) else member)
            if None in places:
                return cut
            lines.append([place for place in places if place])
        area = assemble(lines)
        return cut._replace(shape=area, fault="" if area else "its rings do not close")

    def _via_places(self, via: Role) -> list[Place]:
        if via.kind == "node":
            nodes: list[Node] = [via.ref]
        else:
            nodes = self.ways[via.ref].nodes if via.ref in self.ways else []
        return [place for place in self._places(via.places or nodes) if place]

    def _restriction(self, number: int, relation: Relation) -> Feature:
        places = [place for role in relation.roles if role.role == "via" for place in self._via_places(role)]
        ways = [role for role in relation.roles if role.kind == "way"]
        turn = TurnMembers(
            from_ids=[f"way/{way.ref}" for way in ways if way.role == "from"],
            to_ids=[f"way/{way.ref}" for way in ways if way.role == "to"],
        )
        return Feature(f"relation/{number}", relation.tags, shapely.MultiPoint(places) if places else None, turn=turn)

    def _outer_ways(self, relation: Relation, area: Geometry) -> Iterator[int]:
        for member in relation.members:
            if isinstance(member, int):
                points = shapely.MultiPoint(self._places(self.ways[member].nodes))
                if points.envelope.equals(area.envelope):
                    yield member

    def _line(self, number: int, way: Way) -> Feature:
        """A way, in several pieces if the file lacks nodes in its middle."""
        places = self._places(way.nodes)
        runs = [list(run) for is_known, run in groupby(places, bool) if is_known]
        runs = [run for run in runs if len(run) > 1]
        fault = _CUT if None in places else ""
        if not runs:
            return Feature(f"way/{number}", way.tags, None, fault or "too few nodes")
        shape = shapely.MultiLineString(runs) if len(runs) > 1 else shapely.LineString(runs[0])
        return Feature(f"way/{number}", way.tags, shape, fault)


def assemble(lines: Sequence[Sequence[Place]]) -> Geometry | None:
    """The area inside an odd number of rings, whatever their ways' order, direction and roles; None if one is open."""
    uses = Counter(tuple(sorted(pair)) for line in lines for pair in pairwise(line) if pair[0] != pair[1])
    segments = [pair for pair, count in uses.items() if count % 2]  # rings that share an edge merge
    degrees = Counter(end for pair in segments for end in pair)
    if not segments or any(degree % 2 for degree in degrees.values()):
        return None
    ends = np.array(segments)
    (x0, y0), (x1, y1) = ends.transpose(1, 2, 0)
    faces = shapely.get_parts(shapely.polygonize([shapely.node(shapely.multilinestrings(ends))]))
    inside = []
    for face, (x, y) in zip(faces, shapely.get_coordinates(shapely.point_on_surface(faces)), strict=True):
        # Count the segments that a ray to the east crosses.
        spans_the_ray = (y0 > y) != (y1 > y)
        is_to_the_east = ((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0) > 0) == (y1 > y0)
        if np.count_nonzero(spans_the_ray & is_to_the_east) % 2:
            inside.append(face)
    return shapely.union_all(inside) if inside else None


def _place(source: Mapping[str, str | float]) -> Place:
    return float(source["lon"]), float(source["lat"])


def _bounds(source: Mapping[str, str | float]) -> Bounds:
    return float(source["minlon"]), float(source["minlat"]), float(source["maxlon"]), float(source["maxlat"])


def _check_remark(remark: str | None) -> None:
    if remark and "error" in remark:
        raise ValueError(f"Overpass stopped before it had sent everything ({remark.strip()[:200]})")


def _top_level_elements(data: bytes) -> Iterator[ElementTree.Element]:
    """The children of <osm>, each of which is emptied after its turn to save memory."""
    depth = 0
    for event, element in ElementTree.iterparse(io.BytesIO(data), ("start", "end")):
        if event == "start":
            if depth == 0 and element.tag != "osm":
                raise ValueError(f"it is XML, but its root is <{element.tag}> and not <osm>")
            depth += 1
            continue
        depth -= 1
        if depth == 1:
            yield element
            element.clear()


def _xml_node(node: ElementTree.Element) -> Node:
    return _place(node.attrib) if "lat" in node.attrib else int(node.get("ref", 0))


def _xml_member(member: ElementTree.Element) -> Member:
    places: list[Node] = [_place(node.attrib) for node in member if "lat" in node.attrib]
    return places or int(member.attrib["ref"])


def _xml_role(member: ElementTree.Element) -> Role:
    places: list[Node] = [_place(node.attrib) for node in member.iter() if "lat" in node.attrib]
    return Role(member.get("role", ""), member.get("type", ""), int(member.get("ref", 0)), places)


def read_xml(data: bytes) -> Elements:
    """A website export, Overpass' answer or JOSM's save. Only this format can mark an object as deleted."""
    elements = Elements()
    for element in _top_level_elements(data):
        attributes = element.attrib
        tags = {tag.attrib["k"]: tag.get("v", "") for tag in element.iter("tag")}
        if attributes.get("action") == "delete" or attributes.get("visible") == "false":
            elements.deleted += 1
        elif element.tag == "remark":
            _check_remark(element.text)
        elif element.tag == "bounds":
            elements.bounds.append(_bounds(attributes))
        elif element.tag == "node" and "lat" in attributes:
            elements.add_node(int(attributes["id"]), _place(attributes), tags)
        elif element.tag == "way":
            elements.add_way(int(attributes["id"]), tags, [_xml_node(node) for node in element.iter("nd")])
        elif element.tag == "relation":
            members = [_xml_member(member) for member in element.iter("member") if member.get("type") == "way"]
            elements.add_relation(int(attributes["id"]), tags, members, list(map(_xml_role, element.iter("member"))))
    return elements


def _json_type(element: JsonObject) -> str:
    return str(element["type"]).strip().lower()


def _json_places(element: JsonObject) -> list[Node]:
    return [_place(point) if point else None for point in element.get("geometry", ())]


def _json_role(member: JsonObject) -> Role:
    places: list[Node] = [_place(member)] if "lat" in member else _json_places(member)
    return Role(str(member.get("role", "")), _json_type(member), int(member.get("ref", 0)), places)


def read_overpass_json(document: JsonObject) -> Elements:
    """Overpass' answer to `out body` or `out geom`."""
    elements = Elements(bounds=[_bounds(document["bounds"])] if "bounds" in document else [])
    _check_remark(document.get("remark"))
    for element in document["elements"]:
        tags = {str(key): str(value) for key, value in element.get("tags", {}).items()}
        kind = _json_type(element)
        if kind == "node" and "lat" in element:
            elements.add_node(int(element["id"]), _place(element), tags)
        elif kind == "way":
            nodes = _json_places(element) or [int(node) for node in element.get("nodes", ())]
            elements.add_way(int(element["id"]), tags, nodes)
        elif kind == "relation":
            ways = [member for member in element.get("members", ()) if _json_type(member) == "way"]
            members: list[Member] = [_json_places(way) or int(way["ref"]) for way in ways]
            elements.add_relation(int(element["id"]), tags, members, list(map(_json_role, element.get("members", ()))))
    return elements


def _unpacked_bytes(tags: Tags, ids: int) -> int:
    return _ID_BYTES * ids + sum(len(key) + len(value) for key, value in tags.items())


def read_pbf(data: bytes, limit: int) -> Elements:
    """Its blocks are compressed, so `limit` is the bytes that their tags and lists of ids may unpack to."""
    osmium = checks.require("osmium", "city")
    elements = Elements()
    source = osmium.FileProcessor(osmium.io.FileBuffer(data, "pbf"))
    unpacked = 0
    try:
        box = source.header.box()
        if box.valid():
            elements.bounds.append((box.bottom_left.lon, box.bottom_left.lat, box.top_right.lon, box.top_right.lat))
        for item in source:
            tags = dict(item.tags) if len(item.tags) else {}
            listed = item.nodes if item.is_way() else item.members if item.is_relation() else ()
            unpacked += _unpacked_bytes(tags, ids=1 + len(listed))
            if unpacked > limit:
                raise ValueError("it unpacks to more than the limit for a map; cut it with `osmium extract`")
            if item.is_node() and item.location.valid():
                elements.add_node(item.id, (item.lon, item.lat), tags)
            elif item.is_way():
                elements.add_way(item.id, tags, [node.ref for node in listed])
            elif item.is_relation():
                roles = [Role(member.role, _PBF_TYPES[member.type], member.ref, []) for member in listed]
                elements.add_relation(item.id, tags, [role.ref for role in roles if role.kind == "way"], roles)
    except RuntimeError as error:
        raise EOFError(str(error)) from error
    return elements
