"""The land beside a map's roads, and what may stand where on it."""

import copy
import functools
from enum import IntEnum

import numpy as np
import shapely
from numpy.typing import ArrayLike
from shapely import Geometry

from dreamland.renderers.scenery.library import instances, model_library
from dreamland.renderers.scenery.roadside import RoadEdges, Spots
from dreamland.world import geometry
from dreamland.world.scene import Scene

SIGHT = 45.0  # m along the route that nothing wide may hide
REACH = 130.0  # m from the route within which anything is placed
_CORNER_RADIUS = 16.0  # m; inner corners of junctions are kept open to this
_SIGHT_STEP = 6.0  # m
_RECTANGLE = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1), (1, 1)])


class KeepOff(IntEnum):
    """What a thing must not touch. Each includes those before it."""

    TRAFFIC = 1  # wherever actors go; for thin things
    VIEWS = 2  # the route's sight lines and the corners of junctions; for plants
    PAVING = 3  # sidewalks and fences; for buildings, walls and hedges


@functools.lru_cache(16)  # episodes often return to a map
def road_outline(road: Geometry) -> tuple[RoadEdges, Geometry]:
    """A road's edges, and the road with the inner corners of its junctions."""
    outline = road.simplify(0.1).simplify(0.4)
    return RoadEdges(outline), geometry.close_gaps(outline, _CORNER_RADIUS)


def _index(shapes: np.ndarray) -> shapely.STRtree:
    shapely.prepare(shapes)
    return shapely.STRtree(shapes)


def _touch(shapes: np.ndarray, index: shapely.STRtree) -> np.ndarray:
    """Whether each of some shapes touches any in an index."""
    numbers, others = index.query(shapes)  # whose boxes meet
    touches = np.zeros(len(shapes), bool)
    touches[numbers[shapely.intersects(index.geometries[others], shapes[numbers])]] = True
    return touches


def _sight_lines(route: np.ndarray) -> shapely.STRtree:
    """The ground between each point of the route and the stretch ahead of it."""
    starts = np.arange(0, max(geometry.arc_lengths(route)[-1], 1), _SIGHT_STEP)
    stretches = geometry.points_along(route, starts[:, None] + np.linspace(0, SIGHT + _SIGHT_STEP, 6))
    return _index(shapely.convex_hull(shapely.linestrings(stretches)))


def _footprints(models: np.ndarray, spots: Spots, scales: np.ndarray) -> np.ndarray:
    """The rectangles that models cover, with a centimetre to spare."""
    low, high = (model_library().bounds[models, :, :2] * scales[:, None, :2]).swapaxes(0, 1)
    corners = (low + high)[:, None] / 2 + _RECTANGLE * ((high - low)[:, None] / 2 + 0.01)
    x = corners[..., 0]
    y = corners[..., 1]
    cos = np.cos(spots.headings)[:, None]
    sin = np.sin(spots.headings)[:, None]
    return shapely.polygons(np.stack([x * cos - y * sin, x * sin + y * cos], axis=-1) + spots.positions[:, None])


def _first_come(footprints: np.ndarray) -> np.ndarray:
    """Which footprints (N,) are kept, when each is dropped if it touches an earlier one that was kept."""
    pairs = shapely.STRtree(footprints).query(footprints)  # whose boxes meet
    later, earlier = pairs[:, pairs[1] < pairs[0]]
    touches = shapely.intersects(footprints[later], footprints[earlier])
    is_kept = np.ones(len(footprints), bool)
    for number, rival in zip(later[touches].tolist(), earlier[touches].tolist(), strict=True):
        if is_kept[rival]:
            is_kept[number] = False
    return is_kept


class Land:
    """Takes proposals of things, and keeps those that stand clear.

    Attributes:
        region: where anything may be placed.
        traffic: the areas where actors go.
        tables: the instances that were kept.
    """

    def __init__(self, scene: Scene) -> None:
        self.edges, open_road = road_outline(scene.road)
        self.region = shapely.LineString(scene.route).simplify(5).buffer(REACH, quad_segs=3)
        self.traffic = [scene.road, scene.occupied]
        self.tables: list[np.ndarray] = []
        areas = [
            (KeepOff.VIEWS, open_road),  # first, since it rules out the most
            (KeepOff.PAVING, scene.sidewalks),
            (KeepOff.TRAFFIC, scene.road),
            (KeepOff.TRAFFIC, scene.occupied),
            (KeepOff.PAVING, scene.fences),
        ]
        # Copies, since threads cannot share a prepared geometry.
        self._areas = [(level, copy.copy(area)) for level, area in areas if not area.is_empty]
        shapely.prepare([self.region, *(area for _, area in self._areas)])
        self._sight_lines = _sight_lines(scene.route)
        self._buildings = shapely.STRtree([])  # their footprints

    def propose(
        self,
        models: np.ndarray,
        spots: Spots,
        keep_off: KeepOff,
        *,
        is_wanted: np.ndarray,
        colours: ArrayLike = 1.0,
        scales: ArrayLike = 1.0,
        are_buildings: bool = False,
    ) -> None:
        """Place those of N things that are wanted and stand clear. `colours` and `scales` broadcast to (N, 3).

        No building touches another. Other things only keep their own spot out of buildings, so a crown may touch one.
        """
        all_scales = np.broadcast_to(scales, (len(models), 3))
        kept = np.flatnonzero(is_wanted & shapely.contains_xy(self.region, spots.positions))
        if not len(kept):
            return
        footprints = _footprints(models[kept], spots.where(kept), all_scales[kept])
        for level, area in self._areas:
            if level <= keep_off:
                is_clear = ~shapely.intersects(area, footprints)
                kept = kept[is_clear]
                footprints = footprints[is_clear]
        is_clear = ~_touch(footprints if are_buildings else shapely.points(spots.positions[kept]), self._buildings)
        if keep_off >= KeepOff.VIEWS:
            is_clear[is_clear] = ~_touch(footprints[is_clear], self._sight_lines)
        if are_buildings:
            is_clear[is_clear] = _first_come(footprints[is_clear])
            self._buildings = _index(np.concatenate([self._buildings.geometries, footprints[is_clear]]))
        self.tables.append(instances(models, *spots, all_scales, colours).take(kept[is_clear]))
