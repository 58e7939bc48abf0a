"""Tagged shapes in degrees as a cropped layout in metres."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.layout import Area, Bounds, Layout, Road, Spot, check_extent
from dreamland.cities.sources import tags as T
from dreamland.cities.sources.buildings import Outline, buildings_of
from dreamland.cities.sources.osm import Feature, assemble
from dreamland.core import checks
from dreamland.world import geometry

OSM_CREDIT = "© OpenStreetMap contributors, ODbL (https://www.openstreetmap.org/copyright)"
_MARGIN = 30.0  # m around the buildings, where they decide the crop
_DEGREE = 111_320.0  # m, roughly
_LANE = 3.2  # m


def check_bbox(bbox: Sequence[float]) -> Bounds:
    if len(bbox) != 4 or not (-180 <= bbox[0] < bbox[2] <= 180 and -90 <= bbox[1] < bbox[3] <= 90):
        raise ValueError(f"A bbox is west, south, east, north, in degrees, and {tuple(bbox)} is not.")
    west, south, east, north = map(float, bbox)
    check_extent((east - west) * _DEGREE * np.cos(np.radians((south + north) / 2)), (north - south) * _DEGREE)
    return west, south, east, north


def _is_building(tags: T.Tags) -> bool:
    return T.is_set(tags, "building") or T.is_set(tags, "building:part")


def _crop(features: list[Feature], bounds: Sequence[Bounds]) -> Bounds:
    """The file's bounds, unless they are empty or too large; then its buildings', without a few strays far away."""
    shapes = [f.shape for f in features if f.shape and _is_building(f.tags) and f.shape.geom_type != "Point"]
    shapes = shapes or [f.shape for f in features if f.shape and "highway" in f.tags and f.shape.geom_type != "Point"]
    if not shapes:
        raise ValueError("it has no whole building and no road. They need OSM's `building` or `highway` tags")
    boxes = shapely.bounds(shapes)
    if not (np.abs(boxes) <= (180, 90, 180, 90)).all():
        raise ValueError("its coordinates are not longitude and latitude. Export it in WGS 84 (EPSG:4326)")
    if bounds:
        stated = (*np.min(bounds, axis=0)[:2], *np.max(bounds, axis=0)[2:])
        with suppress(ValueError):
            if shapely.intersects(shapely.box(*stated), shapes).any():
                return check_bbox(stated)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    scale = _DEGREE * np.array([np.cos(np.radians(np.median(centres[:, 1]))), 1])
    distance = np.hypot(*((centres - np.median(centres, axis=0)) * scale).T)
    boxes = boxes[distance <= 3 * np.quantile(distance, 0.9) + 300]
    return check_bbox((*(boxes[:, :2].min(0) - _MARGIN / scale), *(boxes[:, 2:].max(0) + _MARGIN / scale)))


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
    return parts[0] if len(parts) == 1 else shapely.MultiPolygon(list(parts)) if len(parts) else None


def _lines(shape: Geometry) -> list[shapely.LineString]:
    parts = shapely.get_parts(shapely.get_parts(shape.boundary if "Polygon" in shape.geom_type else shape))
    return [part for part in parts if part.geom_type == "LineString" and part.length > 0.5]


def _road(tags: T.Tags, line: shapely.LineString, source_id: str) -> Road:
    kind = tags.get("highway", "rail")
    oneway = T.is_set(tags, "oneway") or tags.get("junction") == "roundabout" or kind == "motorway"
    lanes, width = 0, T.PATH_WIDTHS.get(kind, 3.0)
    if kind in T.LANES:
        lanes = int(T.count(tags.get("lanes"), 12) or 0) or max(T.LANES[kind] // (1 + oneway), 1)
        width = lanes * _LANE + (1.6 if lanes == 1 and kind != "service" else 0.6)
    level = "bridge" if T.is_set(tags, "bridge") else "ground"
    if T.is_set(tags, "tunnel") or T.is_set(tags, "indoor") or tags.get("location") == "underground":
        level = "passage" if tags.get("tunnel") == "building_passage" else "tunnel"
    walked = lanes > 0 and kind != "service" and "motorway" not in kind and tags.get("sidewalk") not in ("no", "none")
    tagged = T.length(tags.get("width"))
    return Road(line, tagged if tagged and 1 <= tagged <= 60 else width, source_id, kind, lanes, oneway, level, walked)


def _sea(coast: list[shapely.LineString], crop: Geometry) -> Geometry:
    """What lies on the right of the coastline. Where that is cut short of the crop, its ends go straight on."""
    lines = []
    for line in shapely.get_parts(shapely.line_merge(shapely.MultiLineString(coast), directed=True)):
        points = shapely.get_coordinates(line)
        if not line.is_closed:
            ends = [shapely.shortest_line(shapely.Point(point), crop.exterior).coords[1] for point in points[[0, -1]]]
            beyond = [
                [np.add(end, 0.01 * np.sign(end))] * crop.contains(shapely.Point(p))
                for end, p in zip(ends, points[[0, -1]], strict=True)
            ]
            points = np.array([*beyond[0], *points, *beyond[1]])
        lines.append(points)
    faces = shapely.get_parts(shapely.polygonize([shapely.union_all([crop.exterior, *map(shapely.LineString, lines)])]))
    middles = np.concatenate([(points[1:] + points[:-1]) / 2 for points in lines])
    left = 0.2 * geometry.directions(np.concatenate([geometry.headings(np.diff(p, axis=0)) for p in lines]) + np.pi / 2)
    wet = [
        f
        for f in faces
        if shapely.contains_xy(f, *(middles - left).T).sum() > shapely.contains_xy(f, *(middles + left).T).sum()
    ]
    return geometry.merge(wet) & crop


class _Sorter:
    """Takes features in metres one by one."""

    def __init__(self, crop: Geometry) -> None:
        self.crop = crop
        self.outlines: list[Outline] = []
        self._parts: list[Outline] = []
        self.roads: list[Road] = []
        self.areas: list[Area] = []
        self.spots: list[Spot] = []
        self.coast: list[shapely.LineString] = []
        self.skipped: Counter[str] = Counter()

    def add(self, feature: Feature) -> None:
        tags, shape = feature.tags, feature.shape
        if shape is not None and shape.geom_type == "Point":
            if (kind := T.spot_kind(tags)) and self.crop.contains(shape):
                self.spots.append(Spot(shape, kind))
            elif _is_building(tags) and self.crop.contains(shape):
                self.skipped["buildings: only a point"] += 1
            return
        way = tags.get("highway") in (*T.LANES, *T.PATH_WIDTHS) or tags.get("railway") in ("rail", "light_rail")
        square = way and "highway" in tags and (T.is_set(tags, "area") or feature.source_id.startswith("relation/"))
        kind = ("roads" if tags["highway"] in T.LANES else "paths") if square else T.area_kind(tags)
        what = "buildings" if _is_building(tags) else "roads" if way and not square else "areas" if kind else None
        if shape is not None and tags.get("natural") == "coastline":
            self.coast += _lines(shape)
        elif what == "buildings" and not T.is_set(tags, "building") and (part := area_of(feature)):
            self._add_part(Outline(part, feature.source_id, tags))
        elif what and shape is not None and not self.crop.intersects(shape.envelope):
            self.skipped[f"{what}: outside the crop"] += 1
        elif what == "roads" and shape is not None:
            self.roads += [_road(tags, line, feature.source_id) for line in _lines(shape & self.crop)]
        elif what:
            self._add_area(feature, what, kind)
        elif shape is not None and not T.is_set(tags, "tunnel"):
            self._add_line(feature, _lines(shape & self.crop) if "Line" in shape.geom_type else [])

    def _add_part(self, part: Outline) -> None:
        if T.is_underground(part.tags):
            self.skipped["buildings: underground"] += 1
        elif part.area.area < 0.05:
            self.skipped["buildings: not a closed outline"] += 1
        else:
            self._parts.append(part)

    def settle_parts(self) -> None:
        """A part beyond the crop stays with its building."""
        wholes = shapely.STRtree([outline.area for outline in self.outlines])
        for part in self._parts:
            if self.crop.intersects(part.area) or len(wholes.query(part.area.point_on_surface(), "within")):
                self.outlines.append(part)
            else:
                self.skipped["buildings: outside the crop"] += 1

    def _add_area(self, feature: Feature, what: str, kind: str | None) -> None:
        area = area_of(feature)
        if area is None or area.area < 0.05:
            self.skipped[f"{what}: {feature.fault or 'not a closed outline'}"] += 1
        elif not self.crop.intersects(area):
            self.skipped[f"{what}: outside the crop"] += 1
        elif T.is_underground(feature.tags) and kind != "water":
            self.skipped[f"{what}: underground"] += 1
        elif what == "buildings":
            self.outlines.append(Outline(area, feature.source_id, feature.tags))
        elif kind:
            self.areas.append(Area(geometry.merge([area & self.crop]), kind, feature.source_id))

    def _add_line(self, feature: Feature, lines: list[shapely.LineString]) -> None:
        for line in lines:
            if width := T.WATERWAY_WIDTHS.get(feature.tags.get("waterway", "")):
                water = line.buffer(min(T.length(feature.tags.get("width")) or width, 200) / 2, quad_segs=2)
                self.areas.append(Area(water & self.crop, "water", feature.source_id))
            elif feature.tags.get("natural") == "tree_row":
                self.spots += [Spot(point, "tree") for point in line.interpolate(np.arange(0, line.length, 8.0))]


def layout_of(
    features: list[Feature],
    bbox: Sequence[float] | None,
    bounds: Sequence[Bounds] = (),
    deleted: int = 0,
    attribution: str = OSM_CREDIT,
) -> Layout:
    west, south, east, north = check_bbox(bbox) if bbox is not None else _crop(features, bounds)
    origin = ((west + east) / 2, (south + north) / 2)
    project = checks.require("pyproj", "city").Proj(proj="aeqd", lon_0=origin[0], lat_0=origin[1], ellps="WGS84")
    half = float(project(east, origin[1])[0]), float(project(origin[0], north)[1])
    # To the millimetre, so that the same map gives the same bytes whatever the last bits of the projection.
    shapes = shapely.transform([f.shape for f in features], lambda xy: np.column_stack(project(*xy.T)).round(3))
    crop = shapely.box(*np.round((-half[0], -half[1], *half), 3))
    sorter = _Sorter(crop)
    for feature, shape in zip(features, shapes, strict=True):
        if shape is None or np.isfinite(shape.bounds).all():
            sorter.add(feature._replace(shape=shape))
        else:
            sorter.skipped["objects: their coordinates are not on Earth"] += 1
    sorter.settle_parts()
    if not sorter.outlines and not sorter.roads:
        raise ValueError("it has no building and no road" + " inside the bbox (west, south, east, north)" * bool(bbox))
    if sorter.coast and not (sea := _sea(sorter.coast, crop)).is_empty:
        sorter.areas.append(Area(sea, "water", "coastline"))
    sorter.skipped.update(
        {
            "objects: deleted in the editor": deleted,
            "roads: in tunnels or indoors, so not drawn": sum(road.level == "tunnel" for road in sorter.roads),
        }
    )
    contents = (buildings_of(sorter.outlines), tuple(sorter.roads), tuple(sorter.areas), tuple(sorter.spots))
    return Layout(crop.bounds, *contents, origin, attribution, dict(sorted((+sorter.skipped).items())))
