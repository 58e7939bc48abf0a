"""Tagged shapes in degrees as a cropped layout in metres."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import product

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.layout import GATE_WIDTH, Area, Barrier, Bounds, Layout, Restriction, Road, Spot
from dreamland.cities.sources import road_tags
from dreamland.cities.sources import tags as tagging
from dreamland.cities.sources.buildings import Outline, buildings_of
from dreamland.cities.sources.coast import sea
from dreamland.cities.sources.crop import check_bbox, default_crop
from dreamland.cities.sources.osm import Feature, TurnMembers, assemble
from dreamland.cities.sources.tags import Tags, is_set
from dreamland.core import checks
from dreamland.world import geometry

OSM_CREDIT = "© OpenStreetMap contributors, ODbL (https://www.openstreetmap.org/copyright)"
_LANE_WIDTH = 3.2  # m
_RAIL_WIDTH = 3.0  # m
_WIDEST_RIVER = 200.0  # m, of one that is mapped as a line
_TREE_SPACING = 8.0  # m, in a row
_LEAST_AREA = 0.05  # m²
_LEAST_LENGTH = 0.5  # m
_LONGEST_NAME = 100  # characters
_HIDDEN_WATER = "areas: water that is covered or underground"


def area_of(feature: Feature) -> Geometry | None:
    """A feature's shape as a valid area, if it is one."""
    shape = feature.shape
    if shape is None or feature.fault:
        return None
    if shape.geom_type == "LineString" and shape.is_closed and len(shape.coords) > 3:
        shape = shapely.Polygon(shape) if shape.is_simple else assemble([shape.coords[:]])
    if shape is None or "Polygon" not in shape.geom_type:
        return None
    parts = geometry.polygons(shape if shape.is_valid else geometry.merge([shape]))
    if len(parts) == 0:
        return None
    return parts[0] if len(parts) == 1 else shapely.MultiPolygon(list(parts))


def _lines(shape: Geometry) -> list[shapely.LineString]:
    lines = shape.boundary if "Polygon" in shape.geom_type else shape
    parts = shapely.get_parts(shapely.get_parts(lines))
    return [part for part in parts if part.geom_type == "LineString" and part.length > _LEAST_LENGTH]


def _level(tags: Tags) -> str:
    if tags.get("tunnel") == "building_passage":
        return "passage"
    if is_set(tags, "tunnel") or is_set(tags, "indoor") or tags.get("location") == "underground":
        return "tunnel"
    return "bridge" if is_set(tags, "bridge") else "ground"


def _road(feature: Feature, kind: str, line: shapely.LineString) -> Road:
    tags = feature.tags
    oneway = road_tags.flow(tags, kind) != road_tags.Flow.BOTH
    lanes = 0
    width = tagging.PATH_WIDTHS.get(kind, _RAIL_WIDTH)
    if kind in tagging.LANES:
        lanes = road_tags.total_lanes(tags, kind)
        shoulders = 1.6 if lanes == 1 and kind != "service" else 0.6
        width = lanes * _LANE_WIDTH + shoulders
    tagged_width = tagging.length(tags.get("width"))
    if tagged_width and 1 <= tagged_width <= 60:
        width = tagged_width
    is_a_street = lanes > 0 and kind != "service" and "motorway" not in kind
    return Road(
        line=line,
        width=width,
        source_id=feature.source_id,
        kind=kind,
        lanes=lanes,
        oneway=oneway,
        level=_level(tags),
        sidewalks=is_a_street and tags.get("sidewalk") not in ("no", "none"),
        tags=road_tags.driving_tags(tags) | _tree_tags(tags) if lanes else {},
    )


def _tree_tags(tags: Tags) -> Tags:
    return {"tree_lined": tags["tree_lined"]} if "tree_lined" in tags else {}


def _spot_tags(kind: str, tags: Tags) -> Tags:
    if kind != "gate":
        return road_tags.sign_tags(tags)
    width = tagging.length(tags.get("width")) or tagging.length(tags.get("maxwidth:physical")) or GATE_WIDTH
    return {"width": str(width)}


class _Sorter:
    """Takes features in metres one by one, and keeps what of each lies in the crop, or counts why it cannot."""

    def __init__(self, crop: shapely.Polygon) -> None:
        self.crop = crop
        self.outlines: list[Outline] = []
        self.roads: list[Road] = []
        self.areas: list[Area] = []
        self.spots: list[Spot] = []
        self.barriers: list[Barrier] = []
        self.restrictions: list[Restriction] = []
        self.coast: list[shapely.LineString] = []
        self.skipped: Counter[str] = Counter()
        self._parts: list[Outline] = []

    def add(self, feature: Feature) -> None:
        tags = feature.tags
        shape = feature.shape
        road_kind = tagging.road_kind(tags)
        is_a_square = is_set(tags, "area") or feature.source_id.startswith("relation/")
        if feature.turn is None:  # a park may have a fence, and a building be a shop
            self._add_barrier(feature)
            self._add_shop(feature)
        if feature.turn is not None:
            self._add_restriction(feature, feature.turn)
        elif shape is not None and shape.geom_type == "Point":
            self._add_point(tags, shape)
        elif shape is not None and tags.get("natural") == "coastline":
            self.coast += _lines(shape)
        elif tagging.is_building(tags):
            self._add_building(feature)
        elif road_kind and road_kind not in tagging.RAILWAYS and is_a_square:
            self._add_area(feature, "roads" if road_kind in tagging.LANES else "paths")
        elif road_kind:
            self._add_road(feature, road_kind)
        elif area_kind := tagging.area_kind(tags):
            self._add_area(feature, area_kind)
        elif land_use := tagging.land_use(tags):
            self._add_area(feature, land_use)
        elif shape is not None and "Line" in shape.geom_type:
            self._add_line(feature, shape)

    def settle_parts(self) -> None:
        """Call this last. A part beyond the crop stays with its building."""
        wholes = shapely.STRtree([outline.area for outline in self.outlines])
        for part in self._parts:
            if self.crop.intersects(part.area) or len(wholes.query(part.area.point_on_surface(), "within")):
                self.outlines.append(part)
            else:
                self.skipped["buildings: outside the crop"] += 1

    def _is_far_away(self, feature: Feature) -> bool:
        return feature.shape is not None and not self.crop.intersects(feature.shape.envelope)

    def _area_in_crop(self, feature: Feature, group: str) -> Geometry | None:
        """A feature's whole area if it touches the crop. Otherwise it is counted as skipped, among its `group`."""
        if self._is_far_away(feature):
            self.skipped[f"{group}: outside the crop"] += 1
            return None
        area = area_of(feature)
        if area is None or area.area < _LEAST_AREA:
            self.skipped[f"{group}: {feature.fault or 'not a closed outline'}"] += 1
            return None
        if not self.crop.intersects(area):
            self.skipped[f"{group}: outside the crop"] += 1
            return None
        return area

    def _add_point(self, tags: Tags, point: shapely.Point) -> None:
        kind = tagging.spot_kind(tags)
        if kind and self.crop.contains(point):
            self.spots.append(Spot(point, kind, _spot_tags(kind, tags)))
        elif tagging.is_building(tags) and self.crop.contains(point):
            self.skipped["buildings: only a point"] += 1

    def _add_shop(self, feature: Feature) -> None:
        tags = feature.tags
        if not feature.shape or not tagging.is_shop(tags) or tagging.is_underground(tags):
            return
        is_on_the_ground_floor = "0" in tags.get("level", "0").split(";")
        point = (area_of(feature) or feature.shape).point_on_surface()
        if is_on_the_ground_floor and self.crop.contains(point):
            name = " ".join(tags.get("name", tags.get("brand", "")).split())[:_LONGEST_NAME]
            self.spots.append(Spot(point, "shop", {"name": name} if name else {}))

    def _add_barrier(self, feature: Feature) -> None:
        tags = feature.tags
        shape = feature.shape
        is_a_point = shape is not None and "Point" in shape.geom_type
        if not is_set(tags, "barrier") or is_a_point or tagging.is_building(tags):
            return
        form = tagging.barrier_form(tags)
        if shape is None:
            self.skipped[f"barriers: {feature.fault}"] += 1
        elif self._is_far_away(feature):
            self.skipped["barriers: outside the crop"] += 1
        elif form is None:
            self.skipped["barriers: not a wall, a fence or a hedge"] += 1
        elif _level(tags) == "tunnel":
            self.skipped["barriers: underground or indoors"] += 1
        else:
            kind, height = form
            material = tags.get("material") or tags.get("fence_type") or tags.get("wall", "")
            for whole in _lines(shape):
                lines = _lines(shapely.clip_by_rect(whole, *self.crop.bounds))
                self.barriers += [Barrier(line, kind, height, feature.source_id, material) for line in lines]

    def _add_restriction(self, feature: Feature, turn: TurnMembers) -> None:
        rule = road_tags.restriction_for_cars(feature.tags)
        if rule and feature.shape is not None and self.crop.intersects(feature.shape):
            for from_id, to_id in product(turn.from_ids, turn.to_ids):
                self.restrictions.append(Restriction(feature.shape, from_id, to_id, only=rule.startswith("only_")))

    def _add_building(self, feature: Feature) -> None:
        is_a_part = not is_set(feature.tags, "building")
        area = area_of(feature) if is_a_part else None
        area = area or self._area_in_crop(feature, "buildings")
        if area is None:
            return
        if tagging.is_underground(feature.tags):
            self.skipped["buildings: underground"] += 1
        elif area.area < _LEAST_AREA:
            self.skipped["buildings: not a closed outline"] += 1
        else:
            (self._parts if is_a_part else self.outlines).append(Outline(area, feature.source_id, feature.tags))

    def _add_road(self, feature: Feature, kind: str) -> None:
        if feature.shape is None:
            self.skipped[f"roads: {feature.fault}"] += 1
        elif self._is_far_away(feature):
            self.skipped["roads: outside the crop"] += 1
        else:
            self.roads += [_road(feature, kind, line) for line in _lines(feature.shape & self.crop)]

    def _add_area(self, feature: Feature, kind: str) -> None:
        area = self._area_in_crop(feature, "areas")
        if area is None:
            return
        if kind == "water" and tagging.is_hidden_water(feature.tags):
            self.skipped[_HIDDEN_WATER] += 1
        elif kind != "water" and tagging.is_underground(feature.tags):
            self.skipped["areas: underground"] += 1
        else:
            self.areas.append(Area(geometry.merge([area & self.crop]), kind, feature.source_id))

    def _add_line(self, feature: Feature, shape: Geometry) -> None:
        """A river or a row of trees."""
        tags = feature.tags
        if tags.get("waterway") in tagging.WATERWAY_WIDTHS:
            width = min(tagging.length(tags.get("width")) or tagging.WATERWAY_WIDTHS[tags["waterway"]], _WIDEST_RIVER)
            for line in _lines(shape & self.crop):
                if tagging.is_hidden_water(tags):
                    self.skipped[_HIDDEN_WATER] += 1
                else:
                    water = line.buffer(width / 2, quad_segs=2) & self.crop
                    self.areas.append(Area(water, "water", feature.source_id))
        elif tags.get("natural") == "tree_row":
            for line in _lines(shape & self.crop):
                trees = line.interpolate(np.arange(0, line.length, _TREE_SPACING))
                self.spots += [Spot(tree, "tree") for tree in trees]


def layout_of(
    features: list[Feature],
    bbox: Sequence[float] | None,
    *,
    stated_bounds: Sequence[Bounds] = (),
    deleted: int = 0,
    attribution: str = OSM_CREDIT,
) -> Layout:
    """Project a map's features, crop them, and sort them into buildings, roads, areas, spots and barriers.

    Args:
        features: in degrees.
        bbox: the user's crop: west, south, east and north, in degrees.
        stated_bounds: the file's own, for when the user gives no crop.
        deleted: how many objects the file marks as deleted.
        attribution: the credit that the data asks for.
    """
    west, south, east, north = default_crop(features, stated_bounds) if bbox is None else check_bbox(bbox)
    longitude = math.remainder((west + east) / 2, 360)
    latitude = (south + north) / 2
    project = checks.require("pyproj", "city").Proj(proj="aeqd", lon_0=longitude, lat_0=latitude, ellps="WGS84")

    def in_metres(points: np.ndarray) -> np.ndarray:
        # To the millimetre, so that the same map gives the same bytes whatever the last bits of the projection.
        return np.column_stack(project(*points.T)).round(3)

    (half_width, _), (_, half_height) = in_metres(np.array([(east, latitude), (longitude, north)]))
    crop = shapely.box(-half_width, -half_height, half_width, half_height)
    sorter = _Sorter(crop)
    shapes = shapely.transform([feature.shape for feature in features], in_metres)
    for feature, shape in zip(features, shapes, strict=True):
        if shape is None or np.isfinite(shape.bounds).all():
            sorter.add(feature._replace(shape=shape))
        else:
            sorter.skipped["objects: their coordinates are not on Earth"] += 1
    sorter.settle_parts()
    if not sorter.outlines and not sorter.roads:
        where = "" if bbox is None else " inside the bbox (west, south, east, north)"
        raise ValueError(f"it has no building and no road{where}")
    if sorter.coast:
        water = sea(sorter.coast, crop)
        if not water.is_empty:
            sorter.areas.append(Area(water, "water", "coastline"))
    sorter.skipped["objects: deleted in the editor"] = deleted
    sorter.skipped["roads: in tunnels or indoors, so not drawn"] = sum(road.level == "tunnel" for road in sorter.roads)
    return Layout(
        bounds=crop.bounds,
        buildings=buildings_of(sorter.outlines),
        roads=tuple(sorter.roads),
        areas=tuple(sorter.areas),
        spots=tuple(sorter.spots),
        origin=(longitude, latitude),
        attribution=attribution,
        skipped={reason: count for reason, count in sorted(sorter.skipped.items()) if count},
        restrictions=tuple(sorter.restrictions),
        roads_follow_lanes=True,
        barriers=tuple(sorter.barriers),
    )
