"""A city's plan: footprints, lines and points on flat ground, in metres."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

import shapely
from shapely import Geometry

from dreamland.core.formats import JsonObject

MAX_AREA = 25e6  # m²
MAX_SIDE = 10_000.0  # m
_MOST_LANES = 100
ROOF_SHAPES = ("flat", "gabled", "hipped", "pyramidal", "skillion", "dome", "onion", "round", "mansard")
BARRIER_THICKNESS = {"wall": 0.3, "fence": 0.08, "hedge": 0.9}  # m
GATE_WIDTH = 1.2  # m, of a gate that has no `width` tag
Bounds = tuple[float, float, float, float]  # west, south, east, north


@dataclass(frozen=True)
class Building:
    """A footprint and its heights, in metres."""

    footprint: Geometry
    height: float  # to the top of the roof
    source_id: str  # such as "way/12"; no other building of the layout may have it
    min_height: float = 0.0  # of its underside
    tags: dict[str, str] = field(default_factory=dict)
    parts: tuple["Building", ...] = ()  # drawn in place of the whole
    infill: tuple["Building", ...] = ()  # what a map's parts leave out: the walls beside them and under them


@dataclass(frozen=True)
class Road:
    """A street, a path or a track, by its centre line and its width in metres."""

    line: shapely.LineString
    width: float
    source_id: str
    kind: str = "residential"  # OSM's `highway`, or "rail" or "tram"
    lanes: int = 2  # 0 on paths and rails
    oneway: bool = False  # along its line, or against it if its `oneway` tag is -1
    level: str = "ground"  # or "bridge", "tunnel", or "passage" through a building
    sidewalks: bool = True
    tags: dict[str, str] = field(default_factory=dict)  # those of OSM's that are about driving, and `tree_lined`


@dataclass(frozen=True)
class Area:
    """A piece of ground of one kind."""

    polygon: Geometry
    # water, grass, fields (with no trees), forest, scrub, sand, paths, roads or sidewalks; or the land's use, which
    # shows where none of those lies: gardens or yards
    kind: str
    source_id: str


@dataclass(frozen=True)
class Spot:
    point: shapely.Point
    # tree, bush, lamp, bench, bin, bus_stop, gate, shop, crossing, signal, stop, give_way or mini_roundabout
    kind: str
    # OSM's tags that say which traffic a sign is for; or a shop's `name`, or a gate's `width`
    tags: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Barrier:
    """A wall, a fence or a hedge. In a built city it is as drawn, and so stops at gates and wherever a way crosses."""

    line: shapely.LineString
    kind: str  # one of `BARRIER_THICKNESS`
    height: float
    source_id: str
    material: str = ""  # OSM's, such as "brick" or "wood"

    @property
    def footprint(self) -> Geometry:
        return self.line.buffer(BARRIER_THICKNESS[self.kind] / 2, cap_style="flat", join_style="bevel")


@dataclass(frozen=True)
class Restriction:
    """A turn between two roads that is banned or, if `only`, the one that is allowed."""

    via: Geometry  # the point at which they meet, or the points of the roads between them
    from_id: str
    to_id: str
    only: bool = False


@dataclass(frozen=True)
class Layout:
    """A city's plan, from which `build_city` builds it. Shapes are shapely's, in metres, with x east and y north."""

    bounds: Bounds
    buildings: tuple[Building, ...] = ()
    roads: tuple[Road, ...] = ()
    areas: tuple[Area, ...] = ()
    spots: tuple[Spot, ...] = ()
    origin: tuple[float, float] | None = None  # the longitude and latitude of (0, 0)
    attribution: str = ""
    skipped: dict[str, int] = field(default_factory=dict)  # counts, by the reason
    restrictions: tuple[Restriction, ...] = ()
    # Whether streets are drawn as their lanes need. If not, each has its own `width`, and the lanes fit within that.
    roads_follow_lanes: bool = False
    barriers: tuple[Barrier, ...] = ()

    def to_json(self) -> JsonObject:
        """Its fields, with shapes as WKT. A city's fingerprint is made from this, so its form must not change."""
        return _as_json(self)

    @classmethod
    def from_json(cls, stored: JsonObject) -> "Layout":
        """The inverse of `to_json`."""
        return cls(
            bounds=tuple(stored["bounds"]),
            buildings=_read_buildings(stored["buildings"]),
            roads=tuple(_checked_road(Road(**entry)) for entry in _with_shapes(stored["roads"], "line")),
            areas=tuple(Area(**entry) for entry in _with_shapes(stored["areas"], "polygon")),
            spots=tuple(_checked_spot(Spot(**entry)) for entry in _with_shapes(stored["spots"], "point")),
            origin=_checked_origin(*stored["origin"]) if stored["origin"] else None,
            attribution=stored["attribution"],
            skipped=stored["skipped"],
            restrictions=tuple(Restriction(**entry) for entry in _with_shapes(stored.get("restrictions", []), "via")),
            roads_follow_lanes=bool(stored.get("roads_follow_lanes", False)),
            barriers=tuple(
                _checked_barrier(Barrier(**entry)) for entry in _with_shapes(stored.get("barriers", []), "line")
            ),
        )


# Earlier versions lack these fields. They are left out where empty, so that those cities keep their fingerprints.
_LATER_FIELDS = {
    Building: ("infill",),
    Road: ("tags",),
    Spot: ("tags",),
    Layout: ("restrictions", "roads_follow_lanes", "barriers"),
}


def _as_json(value: object) -> Any:
    if is_dataclass(value):
        stored = {entry.name: _as_json(getattr(value, entry.name)) for entry in fields(value)}
        later = _LATER_FIELDS.get(type(value), ())
        return {name: item for name, item in stored.items() if item or name not in later}
    if isinstance(value, tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, Geometry):
        return shapely.to_wkt(value, rounding_precision=-1)
    return value


def _with_shapes(entries: list[JsonObject], key: str) -> list[JsonObject]:
    """The entries, with the WKT under `key` parsed."""
    if not entries:  # most buildings have no parts, and shapely takes long to find that out
        return []
    shapes = shapely.from_wkt([entry[key] for entry in entries])
    return [entry | {key: shape} for entry, shape in zip(entries, shapes, strict=True)]


def _is_in_reach(shape: Geometry, kind: type[Geometry]) -> bool:
    return isinstance(shape, kind) and not shape.is_empty and all(abs(side) < MAX_SIDE for side in shape.bounds)


def _is_all_text(tags: dict[str, str], *words: str) -> bool:
    return isinstance(tags, dict) and all(isinstance(word, str) for word in (*tags.values(), *words))


def _checked_road(road: Road) -> Road:
    """Lanes are planned from a stored road, so it must be one that a map could give."""
    has_sizes = isinstance(road.lanes, int) and 0 <= road.lanes <= _MOST_LANES and 0 < road.width < MAX_SIDE
    has_words = _is_all_text(road.tags, road.source_id, road.kind, road.level)
    if not (has_sizes and has_words and _is_in_reach(road.line, shapely.LineString)):
        raise ValueError("one of its roads is damaged")
    return road


def _checked_spot(spot: Spot) -> Spot:
    if not (_is_all_text(spot.tags, spot.kind) and _is_in_reach(spot.point, shapely.Point)):
        raise ValueError("one of its spots is damaged")
    return spot


def _checked_barrier(barrier: Barrier) -> Barrier:
    has_words = _is_all_text({}, barrier.kind, barrier.source_id, barrier.material)
    is_known = has_words and barrier.kind in BARRIER_THICKNESS and 0 < barrier.height < MAX_SIDE
    if not (is_known and _is_in_reach(barrier.line, shapely.LineString)):
        raise ValueError("one of its barriers is damaged")
    return barrier


def _checked_origin(longitude: float, latitude: float) -> tuple[float, float]:
    if not (abs(longitude) <= 180 and abs(latitude) <= 90):
        raise ValueError("its origin is not on Earth")
    return longitude, latitude


def _read_buildings(entries: list[JsonObject]) -> tuple[Building, ...]:
    buildings = []
    for entry in _with_shapes(entries, "footprint"):
        entry["parts"] = _read_buildings(entry["parts"])
        entry["infill"] = _read_buildings(entry.get("infill", []))
        buildings.append(Building(**entry))
    return tuple(buildings)


def check_extent(width: float, height: float, advice: str = "Choose a smaller one.") -> None:
    """Refuse an area of `width` by `height` metres that is too large for a city, and give the user `advice`."""
    if not (width * height <= MAX_AREA and max(width, height) <= MAX_SIDE):
        raise ValueError(
            f"The area is {width / 1e3:.1f} by {height / 1e3:.1f} km, and the limits are {MAX_AREA / 1e6:.0f} km² and "
            f"{MAX_SIDE / 1e3:.0f} km a side. {advice}"
        )
