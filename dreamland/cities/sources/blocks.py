"""What stands on each kind of block in a made-up city."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely
import shapely.ops
from shapely import Geometry

from dreamland.cities.lanes import curves
from dreamland.cities.layout import BARRIER_THICKNESS, GATE_WIDTH, Area, Barrier, Road, Spot
from dreamland.cities.sources.lots import SETBACK, Plot, around_a_courtyard, towers
from dreamland.world import geometry

Range = tuple[float, float]  # the least and the most
_DRIVE_WIDTH = 3.0  # m
_ALLEY_WIDTHS = (1.2, 1.3)  # m between its walls
_DEAD_END_SHARE = 0.5  # of the alleys, which lead to a walled yard
_YARD_RADIUS = 5.0  # m
_TO_THE_PAVEMENT = 1.2  # m that a path goes on beyond its block


class _Edging(NamedTuple):
    """A sort of barrier."""

    kind: str
    heights: Range
    material: str = ""


_HEDGE = _Edging("hedge", (1.0, 2.3))
_LOW_WALL = _Edging("wall", (0.6, 1.1))
_BRICK_WALL = _Edging("wall", (1.6, 2.1), "brick")
_RAILINGS = _Edging("fence", (1.1, 1.7), "metal")
_BOARDS = _Edging("fence", (1.1, 1.8), "wood")
_WIRE = _Edging("fence", (2.0, 2.4), "chain_link")


class _Housing(NamedTuple):
    """How buildings stand along a street. Lengths are in metres."""

    kind: str  # OSM's `building`
    frontage: float  # of a lot
    gap: Range  # between two buildings
    depth: Range
    front_garden: Range
    storeys: tuple[float, ...]  # a fraction is the roof
    edgings: tuple[_Edging | None, ...]  # along the street, equally likely
    drives: float  # the share of gates that a car could pass
    trees: float  # in a front garden, on average
    bushes: float


_VILLAS = _Housing(
    kind="house",
    frontage=19.0,
    gap=(5.0, 8.0),
    depth=(8.0, 11.0),
    front_garden=(4.5, 8.0),
    storeys=(1.6, 2.4, 2.6),
    edgings=(_HEDGE, _HEDGE, _HEDGE, _LOW_WALL, _BOARDS, None),
    drives=0.4,
    trees=0.7,
    bushes=0.8,
)
_TERRACES = _Housing(
    kind="terrace",
    frontage=21.0,
    gap=(0.0, 0.0),
    depth=(8.5, 9.5),
    front_garden=(2.2, 3.0),
    storeys=(2.6, 2.6, 3.5),
    edgings=(_HEDGE, _HEDGE, _LOW_WALL, _LOW_WALL, _LOW_WALL, _RAILINGS),
    drives=0.0,
    trees=0.0,
    bushes=0.7,
)
_FLATS = _Housing(
    kind="residential",
    frontage=36.0,
    gap=(7.0, 12.0),
    depth=(11.0, 13.0),
    front_garden=(5.0, 9.0),
    storeys=(3, 4, 5, 7),
    edgings=(_HEDGE, _LOW_WALL, None),
    drives=0.5,
    trees=1.5,
    bushes=2.0,
)
_WORKS = _Housing(
    kind="industrial",
    frontage=38.0,
    gap=(6.0, 14.0),
    depth=(15.0, 22.0),
    front_garden=(3.0, 9.0),
    storeys=(1.7, 2.2, 3),
    edgings=(_WIRE, _BRICK_WALL, _HEDGE, None),
    drives=1.0,
    trees=0.2,
    bushes=0.5,
)


class _Frontage(NamedTuple):
    """The edge of a lot along its street, with the lot on its left."""

    line: shapely.LineString
    start: np.ndarray  # (2,)
    along: np.ndarray  # (2,), from its start to its end

    def at(self, share: float, depth: float) -> np.ndarray:
        """The point a `share` of the way along, and `depth` metres into the lot."""
        return self.start + share * self.along - depth * curves.to_the_right(self.along) / math.hypot(*self.along)


class Blocks:
    """Collects the parts of a layout, block by block. Each block is a polygon that stops short of the pavements."""

    def __init__(self, streets: Sequence[Road], rng: np.random.Generator) -> None:
        self.plots: list[Plot] = []
        self.paths: list[Road] = []
        self.areas: list[Area] = []
        self.spots: list[Spot] = []
        self.barriers: list[Barrier] = []
        self._streets = streets
        self._kerbsides = shapely.STRtree([road.line.buffer(road.width / 2 + SETBACK + 3, 1) for road in streets])
        self._rng = rng

    def _add_area(self, polygon: Geometry, kind: str) -> None:
        if polygon.area:
            self.areas.append(Area(polygon, kind, f"{kind}/{len(self.areas)}"))

    def _cover(self, block: Geometry, kind: str) -> None:
        """With one kind of ground, which reaches under the pavements."""
        self._add_area(block.buffer(SETBACK, join_style="mitre").simplify(1.0), kind)

    def _add_barrier(self, lines: Geometry, edging: _Edging) -> None:
        height = round(self._rng.uniform(*edging.heights), 2)
        name = f"barrier/{len(self.barriers)}"
        for line in shapely.get_parts(lines):
            if line.length > 1:
                self.barriers.append(Barrier(line, edging.kind, height, name, edging.material))

    def _add_gate(self, point: shapely.Point, width: float) -> None:
        self.spots.append(Spot(point, "gate", {"width": f"{width:.2f}"}))

    def _axes(self, block: Geometry) -> tuple[np.ndarray, np.ndarray]:
        """The vectors (2,) along a block's longer side and its shorter one."""
        corners = shapely.get_coordinates(shapely.oriented_envelope(block))
        shorter, longer = sorted(np.diff(corners[:3], axis=0), key=lambda side: math.hypot(*side))
        return longer, shorter

    def _way_through(self, block: Geometry, axis: np.ndarray) -> shapely.LineString | None:
        """A line from pavement to pavement, with a kink near the middle, if the block has a street at both ends."""
        middle = shapely.get_coordinates(block.centroid)[0]
        kink = middle + self._rng.uniform(-0.15, 0.15) * curves.to_the_right(axis)
        line = shapely.LineString([middle - axis, kink, middle + axis]) & block.buffer(_TO_THE_PAVEMENT, quad_segs=1)
        if line.geom_type != "LineString" or line.length < 20:
            return None
        at_a_street, _ = self._kerbsides.query(shapely.get_parts(line.boundary), "intersects")
        return line if len(set(at_a_street)) == 2 else None

    def _add_alley(self, block: Geometry, edging: _Edging) -> Geometry:
        """Returns the ground that it takes, with its walls. That is empty where the block has no place for one."""
        line = self._way_through(block, self._axes(block)[0])
        if line is None:
            return shapely.Polygon()
        yard = shapely.Polygon()
        if self._rng.random() < _DEAD_END_SHARE and line.length > 50:
            line = shapely.ops.substring(line, 0, 0.65, normalized=True)
            last_metre = shapely.ops.substring(line, -1, line.length)
            yard = last_metre.buffer(_YARD_RADIUS, cap_style="square") & block.buffer(-2)
            self._add_area(yard, "paths")
        width = round(self._rng.uniform(*_ALLEY_WIDTHS), 2)
        self.paths.append(Road(line, width, f"alley/{len(self.paths)}", kind="footway", lanes=0, sidewalks=False))
        half_wall = BARRIER_THICKNESS[edging.kind] / 2
        walled = line.buffer(width / 2 + half_wall, cap_style="square", join_style="mitre") | yard
        self._add_barrier(shapely.line_merge(walled.boundary & block), edging)
        return walled.buffer(half_wall, join_style="mitre")

    def _frontages(self, land: Geometry, length: float) -> Iterator[_Frontage]:
        """Those of about `length` metres, along each side of some land that is on a street."""
        for ring in geometry.outlines(land):
            distances = geometry.arc_lengths(ring)
            corners = shapely.get_coordinates(shapely.LineString(ring).simplify(2.5))
            is_a_corner = (ring[:, None] == corners).all(axis=2).any(axis=1)
            for side_start, side_end in pairwise(distances[is_a_corner]):
                count = max(round((side_end - side_start) / length), 1)
                for start, end in pairwise(np.linspace(side_start, side_end, count + 1)):
                    between = distances[(distances > start) & (distances < end)]
                    points = geometry.points_along(ring, np.array([start, *between, end]))
                    line = shapely.LineString(points)
                    if len(self._kerbsides.query(line.centroid, "intersects")):
                        yield _Frontage(line, points[0], points[-1] - points[0])

    def _add_front_garden(self, frontage: _Frontage, depth: float, housing: _Housing) -> None:
        rng = self._rng
        edging = housing.edgings[rng.integers(len(housing.edgings))]
        if edging is not None:
            self._add_barrier(frontage.line, edging)
        if frontage.line.length < 8:
            return
        if edging is not None:
            width = _DRIVE_WIDTH if rng.random() < housing.drives else GATE_WIDTH
            self._add_gate(frontage.line.interpolate(rng.uniform(0.25, 0.75), normalized=True), width)
        for kind, usual_count in (("tree", housing.trees), ("bush", housing.bushes)):
            for _ in range(rng.poisson(usual_count)):
                place = frontage.at(rng.uniform(0.05, 0.95), depth * rng.uniform(0.35, 0.55))
                self.spots.append(Spot(shapely.Point(place), kind))

    def _add_housing(self, land: Geometry, housing: _Housing) -> None:
        rng = self._rng
        free = land.buffer(-0.8, join_style="mitre")
        for frontage in self._frontages(land, housing.frontage):
            garden = rng.uniform(*housing.front_garden)
            back = garden + rng.uniform(*housing.depth)
            self._add_front_garden(frontage, garden, housing)
            margin = rng.uniform(*housing.gap) / 2 / frontage.line.length
            if frontage.line.length < housing.frontage / 2:
                continue
            # At a corner, the building gives way to the side street or to the one that stands there.
            for first, last in ((margin, 1 - margin), (0.45, 1 - margin), (margin, 0.55), (0.2, 0.8)):
                corners = [(first, garden), (last, garden), (last, back), (first, back)]
                footprint = shapely.Polygon([frontage.at(share, depth) for share, depth in corners])
                if (footprint - free).area < 0.04 * footprint.area:
                    self.plots.append(Plot(footprint, float(rng.choice(housing.storeys)), housing.kind))
                    free -= footprint.buffer(housing.gap[0] / 2, join_style="mitre")
                    break

    def add_towers(self, block: Geometry) -> None:
        self._cover(block, "yards")
        self.plots += towers(block.simplify(0.6), self._rng)

    def add_old_town(self, block: Geometry) -> None:
        """Houses wall to wall around a courtyard, to which an alley may lead."""
        alley = self._add_alley(block, _BRICK_WALL) if self._rng.random() < 0.6 else shapely.Polygon()
        self._cover(block, "yards")
        self._add_area(block.buffer(-17, quad_segs=1), "grass")
        for plot in around_a_courtyard(block.simplify(0.6), self._rng.uniform(0.2, 0.6), self._rng):
            self.plots += [plot._replace(footprint=part) for part in geometry.polygons(plot.footprint - alley)]

    def add_terraces(self, block: Geometry) -> None:
        self._cover(block, "gardens")
        self._add_housing(block - self._add_alley(block, _BRICK_WALL), _TERRACES)

    def add_villas(self, block: Geometry) -> None:
        self._cover(block, "gardens")
        alley = self._add_alley(block, _BOARDS) if self._rng.random() < 0.5 else shapely.Polygon()
        self._add_housing(block - alley, _VILLAS)

    def add_flats(self, block: Geometry) -> None:
        self._cover(block, "gardens")
        self._add_housing(block, _FLATS)

    def add_works(self, block: Geometry) -> None:
        self._cover(block, "yards")
        self._add_housing(block, _WORKS)

    def add_green(self, block: Geometry) -> None:
        self._cover(block, "scrub" if self._rng.random() < 0.6 else "grass")

    def add_wood(self, block: Geometry) -> None:
        self._cover(block, "forest")
        for frontage in self._frontages(block, 9.0):
            self.spots.append(Spot(shapely.Point(frontage.at(self._rng.random(), 2.0)), "bush"))

    def add_park(self, block: Geometry) -> None:
        """A lawn in a ring of trees, behind railings or a hedge, with a gate at each end of its paths."""
        rng = self._rng
        self._cover(block, "grass")
        self._add_barrier(block.boundary, _RAILINGS if rng.random() < 0.25 else _Edging("hedge", (0.9, 1.3)))
        for frontage in self._frontages(block, 17.0):
            self.spots.append(Spot(shapely.Point(frontage.at(rng.random(), rng.uniform(3, 8))), "tree"))
            self.spots.append(Spot(shapely.Point(frontage.at(rng.random(), 2.0)), "bush"))
        for axis in self._axes(block):
            line = self._way_through(block, axis)
            if line is None:
                continue
            self.paths.append(Road(line, 2.0, f"path/{len(self.paths)}", kind="footway", lanes=0, sidewalks=False))
            for point in shapely.get_parts(line & block.boundary):
                self._add_gate(point, width=2.0)
            for share in (0.25, 0.7):
                self.spots.append(Spot(line.offset_curve(2.0).interpolate(share, normalized=True), "bench"))

    def add_bus_stops(self) -> None:
        """On some blocks of the main roads."""
        for road in self._streets:
            if road.kind != "residential" and road.line.length > 60 and self._rng.random() < 0.25:
                kerb = road.line.offset_curve(self._rng.choice([-1, 1]) * (road.width / 2 + 1))
                self.spots.append(Spot(kerb.interpolate(0.5, normalized=True), "bus_stop"))
