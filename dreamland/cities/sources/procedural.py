"""A made-up city: a bent grid of streets with an avenue and a river, and blocks of several kinds.

Episode sets name the cities for walking by their seeds, so the order of their random numbers must not change.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.lanes.sections import SIDEWALK
from dreamland.cities.layout import Area, Barrier, Layout, Road, Spot, check_extent
from dreamland.cities.sources.districts import with_districts
from dreamland.cities.sources.lots import SETBACK, Plot, around_a_courtyard, buildings_on, lots, towers
from dreamland.cities.sources.street_grid import StreetGrid
from dreamland.core import checks
from dreamland.world import geometry

_CORNER = 4.0  # m
_LANES = {"primary": 4, "secondary": 2, "residential": 2}
# A block's centrality is about 1 in the middle of the city, and 0 in its corners.
_TOWERS_FROM = 0.78
_COURTYARDS_FROM = 0.3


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


def _houses(block: Geometry, rng: np.random.Generator) -> Iterator[Plot]:
    for lot in lots(block, 650, rng):
        corners = shapely.get_coordinates(shapely.oriented_envelope(lot))
        heading = geometry.headings(corners[1] - corners[0])
        size = rng.uniform(8, 13, (1, 2))
        (house,) = geometry.rectangles(shapely.get_coordinates(lot.centroid), heading[None], size)
        if lot.contains(house):
            yield Plot(house, rng.integers(1, 3) + 0.9, "house")


def _plots(block: Geometry, centrality: float, rng: np.random.Generator) -> Iterator[Plot]:
    if centrality > _TOWERS_FROM:
        return towers(block, rng)
    if centrality > _COURTYARDS_FROM:
        return around_a_courtyard(block, centrality, rng)
    return _houses(block, rng)


def _crossings(roads: list[Road], rng: np.random.Generator) -> Iterator[Spot]:
    for road in roads:
        if road.line.length > 45:
            for distance in (12, -12):  # from its start, and from its end
                if rng.random() < 0.5:
                    yield Spot(road.line.interpolate(distance), "crossing")


def _unbuilt(roads: list[Road], river: Geometry) -> Geometry:
    taken = [road.line.buffer(road.width / 2 + SETBACK, quad_segs=2) for road in roads]
    return shapely.union_all([*taken, river.buffer(5, quad_segs=2)])


def _parapets(roads: list[Road], river: Geometry) -> tuple[Barrier, ...]:
    """The walls between the pavements and the river."""
    banks = river.buffer(2, quad_segs=1)
    near = [road for road in roads if road.line.dwithin(banks, road.width / 2 + SETBACK)]
    decks = shapely.union_all([road.line.buffer(road.width / 2 + SIDEWALK + 0.3, quad_segs=2) for road in near])
    lines = shapely.get_parts(shapely.line_merge(decks.boundary & banks)) if near else []
    return tuple(Barrier(line, "wall", 1.0, f"parapet/{n}", "stone") for n, line in enumerate(lines) if line.length > 2)


def _for_walking(rng: np.random.Generator, crop: shapely.Polygon, half_side: float) -> Layout:
    roads = _streets(rng, crop, half_side)
    river = _river(rng, half_side) & crop
    areas = [Area(river, "water", "river")]
    plots: list[Plot] = []
    for number, block in enumerate(geometry.polygons(crop - _unbuilt(roads, river))):
        centrality = 1 - np.hypot(*block.centroid.coords[0]) / (1.25 * half_side) + rng.normal(0, 0.1)
        if block.area < 350 or rng.random() < 0.1:
            areas.append(Area(block, "forest" if rng.random() < 0.4 else "grass", f"park/{number}"))
            continue
        if centrality <= _TOWERS_FROM:
            gardens = block if centrality <= _COURTYARDS_FROM else block.buffer(-15)
            areas.append(Area(gardens, "grass", f"gardens/{number}"))
        plots += _plots(block.simplify(0.6), centrality, rng)
    return Layout(
        bounds=crop.bounds,
        buildings=buildings_on(plots),
        roads=tuple(roads),
        areas=tuple(area for area in areas if area.polygon.area),
        spots=tuple(_crossings(roads, rng)),
    )


def _for_driving(rng: np.random.Generator, crop: shapely.Polygon, half_side: float) -> Layout:
    grid = StreetGrid(rng, half_side)
    roads = grid.roads()
    river = _river(rng, half_side) & crop
    streets = Layout(
        bounds=crop.bounds,
        roads=tuple(roads),
        areas=(Area(river, "water", "river"),),
        spots=tuple(grid.spots()),
        roads_follow_lanes=True,
        barriers=_parapets(roads, river),
    )
    # The blocks' corners are cut, to leave a pavement behind the rounded kerbs.
    unbuilt = _unbuilt(roads, river).buffer(_CORNER, quad_segs=1).buffer(-_CORNER, quad_segs=1)
    return with_districts(streets, crop - unbuilt, rng)


def procedural_layout(seed: int = 0, size: float = 600.0, *, driving: bool = False) -> Layout:
    """A square city of `size` metres a side, with towers near the middle, then courtyard blocks, then houses.

    Args:
        seed: the same one gives the same layout.
        size: from 150 to 5,000.
        driving: whether its streets are made for traffic. They then lie inside a ring road and vary from one lane to
            six, with parking, signals and signs, and its districts have gardens, parks, alleys and gates. If not, they
            are a plain grid that runs off the city's edge.
    """
    rng = np.random.default_rng(checks.integer("seed", seed, 0))
    half_side = checks.number("size", size, 150) / 2
    check_extent(size, size)
    crop = shapely.box(-half_side, -half_side, half_side, half_side)
    return _for_driving(rng, crop, half_side) if driving else _for_walking(rng, crop, half_side)
