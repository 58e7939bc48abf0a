"""A made-up city: a bent grid of streets with an avenue and a river, and blocks of several kinds.

Episode sets name these cities by their seeds, so the order in which random numbers are drawn must not change.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.layout import Area, Building, Layout, Road, Spot, check_extent
from dreamland.cities.sources.street_grid import StreetGrid
from dreamland.core import checks
from dreamland.world import geometry

_SETBACK = 3.2  # m from a road's edge to the blocks
_CORNER = 4.0  # m
_OUTSKIRTS_BLOCK = 3000.0  # m², at most
_LANES = {"primary": 4, "secondary": 2, "residential": 2}
# A block's centrality is about 1 in the middle of the city, and 0 in its corners.
_TOWERS_FROM = 0.78
_COURTYARDS_FROM = 0.3


class _Plot(NamedTuple):
    footprint: Geometry
    storeys: float
    kind: str  # OSM's `building`


def _grid_lines(rng: np.random.Generator, half_side: float) -> Iterator[tuple[np.ndarray, str]]:
    """The ends (2, 2) and the kind of each street, in a straight grid that covers the city however it is turned."""
    count = int(half_side / 20) + 3
    xs = np.cumsum(rng.uniform(60, 115, count)) - 1.5 * half_side - 90
    ys = np.cumsum(rng.uniform(60, 115, count)) - 1.5 * half_side - 90
    for runs_east, across, along in ((False, xs, ys), (True, ys, xs)):
        for number, place in enumerate(across):
            is_main = number % 4 == 1
            for start, end in pairwise(along):
                if is_main or rng.random() > 0.13:
                    ends = np.array([(place, start), (place, end)])
                    yield np.fliplr(ends) if runs_east else ends, "primary" if is_main else "residential"
    shift = int(rng.integers(-2, 3))
    avenue = zip(xs[max(shift, 0) :], ys[max(-shift, 0) :], strict=False)  # a diagonal from junction to junction
    for corners in pairwise(avenue):
        yield np.array(corners), "secondary"


def _streets(rng: np.random.Generator, crop: shapely.Polygon, half_side: float) -> list[Road]:
    phases = rng.uniform(0, 2 * np.pi, 2)
    turn = rng.uniform(0, np.pi / 2)
    rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])

    def bent(points: np.ndarray) -> np.ndarray:
        waves = 16 * np.sin(np.fliplr(points) / 130 + phases)
        return ((points + waves) @ rotation).round(2)

    roads: list[Road] = []
    for ends, kind in _grid_lines(rng, half_side):
        line = shapely.transform(shapely.LineString(ends).segmentize(20), bent)
        lanes = _LANES[kind]
        for piece in shapely.get_parts(line & crop):
            if piece.length > 1:
                roads.append(Road(piece, 3.2 * lanes + 0.6, f"street/{len(roads)}", kind=kind, lanes=lanes))
    return roads


def _river(rng: np.random.Generator, half_side: float) -> Geometry:
    xs = np.linspace(-1.1 * half_side, 1.1 * half_side, 40)
    offset = rng.choice([-0.6, 0.6])
    meanders = 0.15 * np.sin(xs / 110 + rng.uniform(0, 6))
    course = shapely.LineString(np.column_stack([xs, half_side * (offset + meanders)]))
    return course.buffer(rng.uniform(8, 15), quad_segs=2)


def _lots(area: Geometry, largest: float, rng: np.random.Generator) -> Iterator[Geometry]:
    """Cut an area across its longer side until the pieces are at most `largest` m²."""
    for part in geometry.polygons(area):
        if part.area <= largest:
            yield part
            continue
        corner, long_end, opposite, short_end = shapely.get_coordinates(shapely.oriented_envelope(part))[:4]
        if np.hypot(*(long_end - corner)) < np.hypot(*(short_end - corner)):
            long_end, short_end = short_end, long_end
        along = long_end - corner
        across = short_end - corner
        cut = rng.uniform(0.38, 0.62) * along
        slack = 0.01 * (opposite - corner)
        # All that lies before the cut, and well beyond the part's other three sides.
        before = shapely.Polygon(
            [corner - slack, corner + cut - across, short_end + cut + across, short_end + across - slack]
        )
        before = shapely.convex_hull(before | shapely.Point(corner - along) | shapely.Point(short_end - along))
        yield from _lots(part & before, largest, rng)
        yield from _lots(part - before, largest, rng)


def _towers(block: Geometry, rng: np.random.Generator) -> Iterator[_Plot]:
    for lot in _lots(block, 1400, rng):
        footprint = lot.buffer(-rng.uniform(1, 4), join_style="mitre")
        yield _Plot(footprint, int(rng.integers(6, 26)), "office")


def _around_a_courtyard(block: Geometry, centrality: float, rng: np.random.Generator) -> Iterator[_Plot]:
    usual_storeys = 2 + 5 * centrality
    courtyard = block.buffer(-rng.uniform(11, 15), join_style="mitre")
    for lot in _lots(block - courtyard, 300, rng):
        storeys = round(usual_storeys + rng.uniform(-1.2, 1.2))
        yield _Plot(lot, storeys, str(rng.choice(["apartments", "commercial"])))


def _houses(block: Geometry, rng: np.random.Generator) -> Iterator[_Plot]:
    for lot in _lots(block, 650, rng):
        corners = shapely.get_coordinates(shapely.oriented_envelope(lot))
        heading = geometry.headings(corners[1] - corners[0])
        size = rng.uniform(8, 13, (1, 2))
        (house,) = geometry.rectangles(shapely.get_coordinates(lot.centroid), heading[None], size)
        if lot.contains(house):
            yield _Plot(house, rng.integers(1, 3) + 0.9, "house")


def _plots(block: Geometry, centrality: float, rng: np.random.Generator) -> Iterator[_Plot]:
    if centrality > _TOWERS_FROM:
        return _towers(block, rng)
    if centrality > _COURTYARDS_FROM:
        return _around_a_courtyard(block, centrality, rng)
    return _houses(block, rng)


def _crossings(roads: list[Road], rng: np.random.Generator) -> Iterator[Spot]:
    for road in roads:
        if road.line.length > 45:
            for distance in (12, -12):  # from its start, and from its end
                if rng.random() < 0.5:
                    yield Spot(road.line.interpolate(distance), "crossing")


def _inside_a_ring_road(crop: shapely.Polygon, unbuilt: Geometry, rng: np.random.Generator) -> list[Geometry]:
    """The blocks, with corners cut to leave a pavement behind the rounded kerbs. The outskirts are cut into several."""
    blocks: list[Geometry] = []
    for block in geometry.polygons(crop - unbuilt.buffer(_CORNER, quad_segs=1).buffer(-_CORNER, quad_segs=1)):
        blocks += _lots(block, _OUTSKIRTS_BLOCK, rng) if block.intersects(crop.boundary) else [block]
    return blocks


def procedural_layout(seed: int = 0, size: float = 600.0, *, driving: bool = False) -> Layout:
    """A square city of `size` metres a side, with towers near the middle, then courtyard blocks, then houses.

    Args:
        driving: whether its streets are made for traffic. They then lie inside a ring road and vary from one lane to
            six, with parking, signals and signs. If not, they are a plain grid that runs off the city's edge.
    """
    rng = np.random.default_rng(checks.integer("seed", seed, 0))
    half_side = checks.number("size", size, 150) / 2
    check_extent(size, size)
    crop = shapely.box(-half_side, -half_side, half_side, half_side)
    grid = StreetGrid(rng, half_side) if driving else None
    roads = grid.roads() if grid else _streets(rng, crop, half_side)
    river = _river(rng, half_side) & crop
    taken = [road.line.buffer(road.width / 2 + _SETBACK, quad_segs=2) for road in roads]
    taken.append(river.buffer(5, quad_segs=2))
    unbuilt = shapely.union_all(taken)
    blocks = _inside_a_ring_road(crop, unbuilt, rng) if driving else list(geometry.polygons(crop - unbuilt))
    areas = [Area(river, "water", "river")]
    buildings: list[Building] = []
    for number, block in enumerate(blocks):
        centrality = 1 - np.hypot(*block.centroid.coords[0]) / (1.25 * half_side) + rng.normal(0, 0.1)
        if block.area < 350 or rng.random() < 0.1:
            areas.append(Area(block, "forest" if rng.random() < 0.4 else "grass", f"park/{number}"))
            continue
        if centrality <= _TOWERS_FROM:
            gardens = block if centrality <= _COURTYARDS_FROM else block.buffer(-15)
            areas.append(Area(gardens, "grass", f"gardens/{number}"))
        for plot in _plots(block.simplify(0.6), centrality, rng):
            if plot.footprint.area > 40 and not plot.footprint.buffer(-2).is_empty:
                height = float(3 * plot.storeys + 1)
                name = f"building/{len(buildings)}"
                buildings.append(Building(plot.footprint, height, name, tags={"building": plot.kind}))
    return Layout(
        bounds=crop.bounds,
        buildings=tuple(buildings),
        roads=tuple(roads),
        areas=tuple(area for area in areas if area.polygon.area),
        spots=tuple(grid.spots() if grid else _crossings(roads, rng)),
        roads_follow_lanes=driving,
    )
