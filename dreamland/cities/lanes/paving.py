"""Where the carriageways and the pavements of a city's streets lie."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from scipy.spatial import KDTree
from shapely import Geometry

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.graph import Edge
from dreamland.cities.lanes.junctions import Junction
from dreamland.cities.lanes.overlaps import linestrings
from dreamland.cities.lanes.sections import SIDEWALK
from dreamland.cities.lanes.streets import GIVEN_CORNER, StreetMap
from dreamland.cities.lanes.turns import TurningPath
from dreamland.world import geometry

_PATH_HALF_WIDTH = 1.7  # m that are paved on each side of a turning path
_SMALLEST_ISLAND = 12.0  # m²
_CRACK = 0.4  # m; half the width of the narrowest median


@dataclass(frozen=True, eq=False)
class Paving:
    carriageways: Geometry
    sidewalks: Geometry  # they go on under the carriageways

    def __post_init__(self) -> None:
        shapely.prepare([self.carriageways, self.sidewalks])

    @cached_property
    def kerbs(self) -> "Kerbs":
        return Kerbs(self.carriageways)


class Kerbs:
    """Points along the edge of the carriageways.

    Attributes:
        points: (N, 2), up to a metre apart.
        outwards: (N, 2), the unit vector away from the road at each.
        tree: of the points.
    """

    def __init__(self, carriageways: Geometry) -> None:
        rings = [curves.resampled(ring) for ring in geometry.outlines(carriageways)]
        self.points = np.concatenate([np.empty((0, 2)), *rings])
        self.outwards = curves.to_the_right(np.concatenate([np.empty((0, 2)), *map(curves.tangents, rings)]))
        self.tree = KDTree(self.points)


def _strips(edges: list[Edge], beyond: float = 0.0) -> np.ndarray:
    """Each edge's road, and `beyond` metres more on each side."""
    lines = shapely.simplify(linestrings([edge.line for edge in edges]), 0.03)
    halves = np.array([edge.section.width / 2 + beyond for edge in edges])
    return shapely.buffer(lines, halves, quad_segs=3, cap_style="flat")


def _junction_surface(junction: Junction, paths: list[TurningPath]) -> Geometry:
    """Its area, widened where a path comes near the edge of that."""
    lines = shapely.simplify(linestrings([curves.snapped(path.line) for path in paths]), 0.03)
    inside = shapely.union_all([junction.area, *_strips([arm.edge for arm in junction.arms])]).buffer(-1.3, quad_segs=2)
    straying = lines[~shapely.contains(inside, lines)]
    if not len(straying):
        return junction.area
    widened = shapely.union_all(
        [junction.area, *shapely.buffer(straying, _PATH_HALF_WIDTH, quad_segs=3, cap_style="flat")]
    )
    if paths[0].turns_round:
        return geometry.fill_holes(widened, smaller_than=np.inf)
    return widened | geometry.close_gaps(widened, 1.5)


def _of_the_lanes(junctions: list[Junction], paths: list[TurningPath]) -> Paving:
    paths_at: dict[Junction, list[TurningPath]] = {junction: [] for junction in junctions}
    for path in paths:
        paths_at[path.junction].append(path)
    surfaces = {junction: _junction_surface(junction, own) for junction, own in paths_at.items()}
    edges = [arm.edge for junction in junctions for arm in junction.arms if arm.at_start]
    whole = shapely.union_all([*_strips(edges), *surfaces.values()])
    carriageways = geometry.fill_holes(geometry.close_gaps(whole, _CRACK), _SMALLEST_ISLAND).simplify(0.02)
    walked = [surface for junction, surface in surfaces.items() if any(arm.street.sidewalks for arm in junction.arms)]
    sidewalks = [
        *_strips([edge for edge in edges if edge.street.sidewalks], beyond=SIDEWALK),
        *shapely.buffer(shapely.simplify(walked, 0.05), SIDEWALK, quad_segs=3),
    ]
    return Paving(carriageways, shapely.union_all(sidewalks))


def _as_given(streets: StreetMap) -> Paving:
    """As `meshing.ground` draws them."""
    lines = shapely.simplify(np.array([road.line for road in streets.roads], object), 0.1)
    halves = np.array([road.width / 2 for road in streets.roads])
    walked = np.array([road.sidewalks for road in streets.roads], bool)
    carriageways = shapely.union_all(shapely.buffer(lines, halves, quad_segs=2))
    sidewalks = shapely.union_all(shapely.buffer(lines[walked], halves[walked] + SIDEWALK, quad_segs=2))
    return Paving(geometry.close_gaps(carriageways, GIVEN_CORNER), sidewalks)


def pave(streets: StreetMap, junctions: list[Junction], paths: list[TurningPath]) -> Paving:
    return _of_the_lanes(junctions, paths) if streets.roads_follow_lanes else _as_given(streets)
