"""A recorded drive's map features as a `Scene`. No data set gives the whole road surface, so it is built here."""

from typing import Any

import numpy as np
import shapely
from scipy.spatial import KDTree
from shapely import Geometry

from dreamland.world import geometry
from dreamland.world.scene import Marking, Scene

REACH = 160.0  # m from the route; features farther off are left out
HEAD_HEIGHT, HEAD_SIZE = 5.2, (0.4, 0.55, 1.4)  # m; of traffic lights
_HEAD_DISTANCE = 14.0  # m past its stop line, where a car that waits there still sees it
_HALF_LANE = 1.9  # m
_SHOULDER = 9.0  # m; the farthest that a road's edge is joined to a lane
_SIDEWALK = 2.6  # m
_PAVED = ("CROSSWALK", "DRIVEWAY", "SPEED_BUMP")


def _resampled(points: np.ndarray, spacing: float) -> np.ndarray:
    length = geometry.arc_lengths(points)[-1]
    return geometry.points_along(points, np.linspace(0, length, int(length / spacing) + 2))


class RecordedMap:
    def __init__(self, features: dict[Any, dict], route: np.ndarray) -> None:
        self._route = route
        self._region = shapely.LineString(route).simplify(3).buffer(REACH, quad_segs=4)
        shapely.prepare(self._region)
        self._lines: dict[str, tuple[str, np.ndarray]] = {}  # by name: the type, and points (N, 2)
        self._areas: list[tuple[str, Geometry]] = []
        self._signs: list[np.ndarray] = []
        for name, feature in features.items():
            kind = str(feature["type"])
            if (points := self._nearby(feature, "polyline", 2)) is not None:
                self._lines[str(name)] = kind, points
            if (points := self._nearby(feature, "polygon", 3)) is not None:
                self._areas.append((kind, shapely.Polygon(points)))
            if kind == "STOP_SIGN" and "position" in feature:
                self._signs.append(np.asarray(feature["position"], float)[:2])
        self._lanes = self._lines_of("LANE_") or [route]

    def _nearby(self, feature: dict, key: str, fewest: int) -> np.ndarray | None:
        if len(feature.get(key, ())) < fewest:
            return None
        points = np.asarray(feature[key], float)[:, :2]  # a third column is a height or a heading
        return points if self._region.intersects(shapely.linestrings(points)) else None

    def _lines_of(self, prefix: str) -> list[np.ndarray]:
        return [points for kind, points in self._lines.values() if kind.startswith(prefix)]

    def _areas_of(self, *prefixes: str) -> list[Geometry]:
        return [area for kind, area in self._areas if kind.startswith(prefixes)]

    def signal_head(self, lane: str, others: np.ndarray) -> np.ndarray | None:
        """Where the light for a lane through a junction hangs, as x, y and heading, clear of the `others` (N, 3)."""
        if lane not in self._lines:
            return None
        start, ahead, end = geometry.points_along(self._lines[lane][1], np.array([0.0, 2.0, 1e9]))
        heading = geometry.headings(ahead - start)
        forward, left = geometry.directions(np.array([heading, heading + np.pi / 2]))
        side = np.clip((end - start) @ left / 4, -1, 1)  # a turn's light hangs towards its turn
        position = start + _HEAD_DISTANCE * forward + 0.8 * side * left
        while len(others) and np.hypot(*(others[:, :2] - position).T).min() < 0.75:
            position = position + 0.4 * left * (1 if side >= 0 else -1)
        return np.array([*position, heading + np.pi])

    def _road(self) -> Geometry:
        lanes = shapely.simplify([shapely.LineString(points) for points in [*self._lanes, self._route]], 0.1)
        parts = [*shapely.buffer(lanes, _HALF_LANE, quad_segs=2), *self._areas_of("LANE_", *_PAVED)]
        # Pave from each of the road's edges to the nearest lane, which takes in shoulders and parking strips.
        centres = np.concatenate([_resampled(points, 1.0) for points in self._lanes])
        tree = KDTree(centres)
        for edge in self._lines_of("ROAD_EDGE_"):
            points = shapely.get_coordinates(shapely.LineString(edge).simplify(0.08).segmentize(6.0))
            distance, nearest = tree.query(points)
            quads = np.stack([points[:-1], points[1:], centres[nearest[1:]], centres[nearest[:-1]]], axis=1)
            parts += list(
                shapely.convex_hull(shapely.multipoints(quads[np.maximum(distance[1:], distance[:-1]) < _SHOULDER]))
            )
        road = geometry.fill_holes(geometry.close_gaps(geometry.merge(parts), 1.2), 120.0)
        # Closing the gaps also paved the islands, which their own edges now cut out again.
        islands = [
            shapely.Polygon(e) for e in self._lines_of("ROAD_EDGE_") if len(e) > 3 and np.hypot(*(e[0] - e[-1])) < 1
        ]
        islands = [i for i in shapely.make_valid(islands) if not shapely.contains_xy(i, *centres[::3].T).any()]
        return geometry.merge([road - geometry.merge(islands)]).simplify(0.04)

    def _markings(self) -> list[Marking]:
        markings = []
        for kind, points in self._lines.values():
            if kind.startswith("ROAD_LINE_"):
                sideways = geometry.directions(geometry.headings(np.gradient(points, axis=0)) + np.pi / 2)
                for offset in (-0.15, 0.15) if "DOUBLE" in kind else (0.0,):
                    dashed = "BROKEN" in kind or ("PASSING" in kind and offset > 0)
                    markings.append(Marking(points + offset * sideways, "YELLOW" in kind, dashed))
        return markings

    def _stop_signs(self) -> np.ndarray:
        """Each faces the traffic in the nearest lane that has it on the right."""
        lanes = [_resampled(points, 1.0) for points in self._lanes]
        centres, forward = np.concatenate(lanes), np.concatenate([np.gradient(points, axis=0) for points in lanes])
        rows = []
        for position in self._signs:
            offset = position - centres
            on_left = forward[:, 0] * offset[:, 1] > forward[:, 1] * offset[:, 0]
            rows.append((*position, geometry.headings(-forward[np.argmin(np.hypot(*offset.T) + 10 * on_left)])))
        return np.array(rows).reshape(-1, 3)

    @staticmethod
    def _masts(road: Geometry, heads: np.ndarray) -> np.ndarray:
        """An arm from each light to a post at the nearest spot off the road; a row of lights shares one post."""
        verge, rows = road.buffer(0.7, quad_segs=2).boundary, []
        for x, y, heading in heads:
            row = (np.cos(heads[:, 2] - heading) > 0.9) & (np.hypot(*(heads[:, :2] - (x, y)).T) < 15)
            foot = shapely.get_coordinates(shapely.shortest_line(verge, shapely.multipoints(heads[row, :2])))[0]
            rows.append((*foot, x, y, HEAD_HEIGHT + HEAD_SIZE[2] / 2))
        return np.array(rows).reshape(-1, 5)

    def scene(self, occupied: Geometry, heads: np.ndarray) -> Scene:
        road = self._road()
        sidewalks = geometry.merge(self._areas_of("ROAD_EDGE_SIDEWALK"))
        if sidewalks.is_empty:
            sidewalks = road.buffer(_SIDEWALK, quad_segs=2)
        crossings = [geometry.merge([area]) for area in self._areas_of("CROSSWALK")]
        return Scene(
            road=road,
            route=self._route,
            sidewalks=geometry.merge([sidewalks - road]),
            crosswalks=shapely.GeometryCollection(crossings),
            occupied=occupied,
            markings=tuple(self._markings()),
            stop_signs=self._stop_signs(),
            masts=self._masts(road, heads),
        )
