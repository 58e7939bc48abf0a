"""A made-up city: a bent grid of streets with an avenue and a river, and blocks of several kinds."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.layout import Area, Building, Layout, Road, Spot, check_extent
from dreamland.core import checks
from dreamland.world import geometry

_KERB = 3.2  # m from a road's edge to the blocks


def _streets(rng: np.random.Generator, half: float) -> list[Road]:
    phases, turn = rng.uniform(0, 2 * np.pi, 2), rng.uniform(0, np.pi / 2)
    rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])

    def bent(points: np.ndarray) -> shapely.LineString:
        line = shapely.LineString(points).segmentize(20)
        return shapely.transform(line, lambda xy: ((xy + 16 * np.sin(xy[:, ::-1] / 130 + phases)) @ rotation).round(2))

    xs, ys = (np.cumsum(rng.uniform(60, 115, int(half / 20) + 3)) - 1.5 * half - 90 for _ in range(2))
    roads = []
    for axis, (across, along) in enumerate(((xs, ys), (ys, xs))):
        for number, place in enumerate(across):
            main = number % 4 == 1
            for start, end in pairwise(along):
                if main or rng.random() > 0.13:
                    line = bent(np.array([(place, start), (place, end)])[:, :: 1 - 2 * axis])
                    roads.append((line, "primary" if main else "residential", 4 if main else 2))
    step = int(rng.integers(-2, 3))
    corners = np.array(list(zip(xs[max(step, 0) :], ys[max(-step, 0) :], strict=False)))
    roads += [(bent(np.array(pair)), "secondary", 2) for pair in pairwise(corners)]
    crop = shapely.box(-half, -half, half, half)
    cut = [(part, kind, n) for line, kind, n in roads for part in shapely.get_parts(line & crop) if part.length > 1]
    return [Road(line, 3.2 * lanes + 0.6, f"street/{n}", kind, lanes) for n, (line, kind, lanes) in enumerate(cut)]


def _lots(area: Geometry, largest: float, rng: np.random.Generator) -> Iterator[Geometry]:
    """Cut an area across its longer side until the pieces are small enough."""
    for part in geometry.polygons(area):
        if part.area <= largest:
            yield part
            continue
        a, b, c, d = shapely.get_coordinates(shapely.oriented_envelope(part))[:4]
        if np.hypot(*(b - a)) < np.hypot(*(d - a)):
            b, d = d, b
        cut, beyond = rng.uniform(0.38, 0.62) * (b - a), 0.01 * (c - a)
        side = shapely.Polygon([a - beyond, a + cut - (d - a), d + cut + (d - a), d + (d - a) - beyond])
        side = shapely.convex_hull(side | shapely.Point(a - (b - a)) | shapely.Point(d - (b - a)))
        yield from _lots(part & side, largest, rng)
        yield from _lots(part - side, largest, rng)


def _block(block: Geometry, centrality: float, rng: np.random.Generator) -> Iterator[tuple[Geometry, float, str]]:
    """Footprints, storeys and types: towers near the middle, then courtyard blocks, then houses."""
    if centrality > 0.78:
        for lot in _lots(block, 1400, rng):
            yield lot.buffer(-rng.uniform(1, 4), join_style="mitre"), int(rng.integers(6, 26)), "office"
    elif centrality > 0.3:
        usual = 2 + 5 * centrality
        for lot in _lots(block - block.buffer(-rng.uniform(11, 15), join_style="mitre"), 300, rng):
            yield lot, round(usual + rng.uniform(-1.2, 1.2)), str(rng.choice(["apartments", "commercial"]))
    else:
        for lot in _lots(block, 650, rng):
            a, b = shapely.get_coordinates(shapely.oriented_envelope(lot))[:2]
            centre, size = shapely.get_coordinates(lot.centroid), rng.uniform(8, 13, (1, 2))
            (house,) = geometry.rectangles(centre, geometry.headings(b - a)[None], size)
            if lot.contains(house):
                yield house, rng.integers(1, 3) + 0.9, "house"


def procedural_layout(seed: int = 0, size: float = 600.0) -> Layout:
    """A square city of `size` metres a side."""
    rng, half = np.random.default_rng(checks.integer("seed", seed, 0)), checks.number("size", size, 150) / 2
    check_extent(size, size)
    crop, roads = shapely.box(-half, -half, half, half), _streets(rng, half)
    xs = np.linspace(-1.1 * half, 1.1 * half, 40)
    course = np.column_stack([xs, half * (rng.choice([-0.6, 0.6]) + 0.15 * np.sin(xs / 110 + rng.uniform(0, 6)))])
    river = shapely.LineString(course).buffer(rng.uniform(8, 15), quad_segs=2) & crop
    taken = [road.line.buffer(road.width / 2 + _KERB, quad_segs=2) for road in roads] + [river.buffer(5, quad_segs=2)]
    areas = [Area(river, "water", "river")]
    buildings: list[Building] = []
    for number, block in enumerate(geometry.polygons(crop - shapely.union_all(taken))):
        centrality = 1 - np.hypot(*block.centroid.coords[0]) / (1.25 * half) + rng.normal(0, 0.1)
        if block.area < 350 or rng.random() < 0.1:
            areas.append(Area(block, "forest" if rng.random() < 0.4 else "grass", f"park/{number}"))
            continue
        if centrality <= 0.78:
            areas.append(Area(block if centrality <= 0.3 else block.buffer(-15), "grass", f"gardens/{number}"))
        for footprint, storeys, kind in _block(block.simplify(0.6), centrality, rng):
            if footprint.area > 40 and not footprint.buffer(-2).is_empty:
                name = f"building/{len(buildings)}"
                buildings.append(Building(footprint, float(3 * storeys + 1), name, tags={"building": kind}))
    ends = [(road.line, at) for road in roads if road.line.length > 45 for at in (12, -12) if rng.random() < 0.5]
    crossings = tuple(Spot(line.interpolate(at), "crossing") for line, at in ends)
    return Layout(crop.bounds, tuple(buildings), tuple(roads), tuple(a for a in areas if a.polygon.area), crossings)
