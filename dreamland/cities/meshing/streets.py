"""What goes on and beside the roads: lane lines, crossings, trees and furniture."""

from collections import Counter

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.layout import Layout, Road
from dreamland.renderers.scenery.library import model_library
from dreamland.renderers.scenery.places import FOLIAGE
from dreamland.world import geometry
from dreamland.world.scene import Marking
from dreamland.world.scenery import Props, prop_rows

_TREES_A_HECTARE = {"forest": 70, "grass": 7}
_MAX_SCATTERED = 40_000
_LAMP_SPACING, _TREE_SPACING = 34.0, 15.0  # m


def carriageways(layout: Layout) -> list[Road]:
    return [road for road in layout.roads if road.lanes and road.level != "tunnel"]


def _heading(line: shapely.LineString, along: np.ndarray) -> np.ndarray:
    behind, ahead = geometry.points_along(shapely.get_coordinates(line), along + np.array([[-1.0], [1.0]]))
    return geometry.headings(ahead - behind)


def crossings(layout: Layout) -> Geometry:
    """A rectangle across the road at each crossing, unless it would touch an earlier one."""
    roads = carriageways(layout)
    tree, found = shapely.STRtree([road.line for road in roads]), []
    for spot in layout.spots:
        for number in tree.query_nearest(spot.point, 1.5, all_matches=False) if spot.kind == "crossing" else ():
            heading = _heading(roads[number].line, np.array([roads[number].line.project(spot.point)]))
            size = np.array([[3.0, max(roads[number].width - 0.4, 3.2)]])
            found += list(geometry.rectangles(shapely.get_coordinates(spot.point), heading, size))
    later, earlier = shapely.STRtree(found).query(np.array(found, object), "intersects").reshape(2, -1)
    return shapely.MultiPolygon(list(np.delete(np.array(found, object), later[earlier < later])))


def markings(layout: Layout, crossed: Geometry) -> tuple[Marking, ...]:
    """Lines between lanes, which stop at junctions and crossings."""
    roads = [road for road in carriageways(layout) if road.kind != "service"]
    arms: Counter[tuple] = Counter()
    widest: dict[tuple, float] = {}
    for road in roads:
        points = [tuple(point) for point in shapely.get_coordinates(road.line).round(1).tolist()]
        arms.update(points + points[1:-1])
        widest |= {point: max(widest.get(point, 0), road.width) for point in points}
    discs = [shapely.Point(point).buffer(0.6 * widest[point] + 2, quad_segs=2) for point, n in arms.items() if n > 2]
    gaps, found = shapely.STRtree([*discs, *geometry.polygons(crossed)]), []
    for road in (road for road in roads if road.lanes > 1):
        clear = road.line - shapely.union_all(gaps.geometries[gaps.query(road.line)])
        for stretch in (part for part in shapely.get_parts(shapely.line_merge(clear)) if part.length > 4):
            for lane in range(1, road.lanes):
                offset = (lane / road.lanes - 0.5) * (road.width - 0.6)
                solid = not road.oneway and road.lanes > 2 and lane == road.lanes // 2
                lines = shapely.get_parts(stretch.offset_curve(offset) if offset else stretch)
                found += [Marking(shapely.get_coordinates(line), False, not solid) for line in lines if line.length]
    return tuple(found)


def _roadside(roads: list[Road], spacing: float, offset: float) -> np.ndarray:
    """Rows of x, y and the heading towards the road, on both sides."""
    rows = [np.empty((0, 3))]
    for road in roads:
        along = np.arange(spacing / 2, road.line.length, spacing / 2)
        inward = _heading(road.line, along) + np.pi / 2 * (-1) ** np.arange(len(along))
        centre = geometry.points_along(shapely.get_coordinates(road.line), along)
        rows.append(np.column_stack([centre - geometry.directions(inward) * (road.width / 2 + offset), inward]))
    return np.concatenate(rows)


def _scattered(layout: Layout, rng: np.random.Generator) -> np.ndarray:
    wooded = [(area.polygon, _TREES_A_HECTARE[area.kind]) for area in layout.areas if area.kind in _TREES_A_HECTARE]
    thinning = min(_MAX_SCATTERED / max(sum(shape.area * rate for shape, rate in wooded) / 1e4, 1), 1)
    points = [np.empty((0, 2))]
    for shape, rate in (pair for pair in wooded if pair[0].area):
        low, high = np.reshape(shape.bounds, (2, 2))
        tries = rng.uniform(low, high, (rng.poisson(shape.envelope.area * rate * thinning / 1e4), 2))
        points.append(tries[shapely.contains_xy(shape, *tries.T)])
    return np.concatenate(points)


def props(layout: Layout, blocked: list[Geometry], street_trees: float, rng: np.random.Generator) -> Props:
    """The map's trees and furniture, and of more where it has few. None is on `blocked`."""
    streets, groups = [road for road in carriageways(layout) if road.sidewalks], model_library().groups
    mapped = {
        kind: np.array([(*s.point.coords[0], rng.uniform(0, 6)) for s in layout.spots if s.kind == kind]).reshape(-1, 3)
        for kind in ("tree", "lamp", "bench", "bin")
    }

    def with_more(kind: str, more: np.ndarray, distance: float) -> np.ndarray:
        tree = shapely.STRtree(shapely.points(mapped[kind][:, :2]))
        crowded = tree.query(shapely.points(more[:, :2]), "dwithin", distance)[0]
        return np.concatenate([mapped[kind], np.delete(more, crowded, axis=0)])

    lined, scattered = [road for road in streets if rng.random() < street_trees], _scattered(layout, rng)
    more_trees = [_roadside(lined, _TREE_SPACING, 1.0), np.column_stack([scattered, rng.uniform(0, 6, len(scattered))])]
    walked = [
        road.line.buffer(road.width / 2, quad_segs=1)
        for road in layout.roads
        if road.level != "tunnel" and road.width > 2.5
    ]
    obstacles, found = shapely.STRtree(blocked + walked), {}
    for name, rows, clearance in (
        ("tree", with_more("tree", np.concatenate(more_trees), 12), 0.5),
        ("lamp", with_more("lamp", _roadside(streets, _LAMP_SPACING * 2, 0.6), 25), 0.2),
        ("bench", mapped["bench"], 0.5),
        ("clutter", mapped["bin"], 0.3),  # its first variant is a bin
    ):
        rows = np.delete(rows, obstacles.query(shapely.points(rows[:, :2]), "dwithin", clearance)[0], axis=0)
        rows = rows[shapely.contains_xy(shapely.box(*layout.bounds), *rows[:, :2].T)]
        variant, looks = 0, {}
        if name == "tree":
            variant = rng.integers(len(groups[name]), size=len(rows))  # type: ignore[assignment]
            looks = {"scale": rng.uniform(0.7, 1.25, (len(rows), 1)), "colour": rng.choice(FOLIAGE, len(rows))}
        found[name] = prop_rows(variant, rows[:, :2], rows[:, 2], **looks)
    return found
