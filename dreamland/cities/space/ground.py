"""The ground on which trips are drawn: where they may start and end, and the places that make them hard."""

import math
from functools import cached_property

import numpy as np
import shapely
from scipy.spatial import KDTree

from dreamland.cities.contents import Contents
from dreamland.cities.space import field, kerbside
from dreamland.cities.space.free import FreeSpace
from dreamland.cities.space.obstacles import triangles_of
from dreamland.world import geometry

ROBOT_RADIUS = 0.35  # m
SNUG = 0.55  # m; a disc this large can make every drawn trip, so a planner has room for a margin
ROOMY = 0.75  # m; likewise, but for `narrow` and `parking` trips
_END_CLEARANCE = 1.0  # m around a drawn start or goal
_STREETS = ("roads", "sidewalks", "paths", "crossings")
_LEAST_STREETS = 200.0  # m²; in a city with less, trips start anywhere
_AREA_AN_END = 1.0  # m²
_MOST_ENDS = 200_000
_BESIDE_A_PINCH = 1.5  # m
_WAY_ROUND = 40.0  # m; a gap does not matter if one can go round it in less
_NEIGHBOURS = 12.5  # m between parked cars that have at most one empty bay between them


def _areas(triangles: np.ndarray) -> np.ndarray:
    return np.abs(np.linalg.det(triangles[:, 1:] - triangles[:, :1])) / 2


def _points_in(triangles: np.ndarray) -> np.ndarray:
    """(N, 2), spread evenly and rounded to centimetres. They are the same each time."""
    rng = np.random.default_rng(0)
    areas = _areas(triangles)
    count = min(math.ceil(areas.sum() / _AREA_AN_END), _MOST_ENDS)
    chosen = np.repeat(triangles, rng.multinomial(count, areas / areas.sum()), axis=0)
    return np.einsum("nc,nca->na", rng.dirichlet(np.ones(3), count), chosen).round(2)


class Ground:
    """Each part is worked out on first use.

    Args:
        space: The free space.
        city: What tells the streets, lanes and parked cars. Without one, trips start anywhere.
    """

    def __init__(self, space: FreeSpace, city: Contents | None) -> None:
        self.space = space
        self._city = city

    @cached_property
    def ends(self) -> np.ndarray:
        """(N, 2): the points on streets and paths at which a trip may start or end."""
        triangles = triangles_of(self._city, _STREETS) if self._city else np.empty((0, 3, 2))
        if _areas(triangles).sum() < _LEAST_STREETS:
            triangles = self.space.mesh(ROOMY).triangles
        points = _points_in(triangles)
        ends = points[field.clearances(self.space.field, points) >= _END_CLEARANCE]
        if not len(ends):
            raise ValueError("The city has too little free ground for a trip of 10 m.")
        return ends

    @cached_property
    def _end_tree(self) -> KDTree:
        return KDTree(self.ends, balanced_tree=False)

    def any_end(self, rng: np.random.Generator) -> np.ndarray:
        return self.ends[rng.integers(len(self.ends))]

    def end_near(self, rng: np.random.Generator, point: np.ndarray, least: float, most: float) -> np.ndarray:
        """The end that is nearest to a random place from `least` to `most` metres away from a point."""
        distance = rng.uniform(least, most)
        bearing = rng.uniform(0, math.tau)
        x, y = point.tolist()
        _, number = self._end_tree.query((x + distance * math.cos(bearing), y + distance * math.sin(bearing)))
        return self.ends[number]

    @cached_property
    def lanes(self) -> shapely.STRtree:
        """The middle lines of the traffic's lanes."""
        if self._city is None:
            return shapely.STRtree([])
        network = self._city.lanes
        return shapely.STRtree([shapely.LineString(network.line(lane)) for lane in range(len(network.lanes))])

    @cached_property
    def pinches(self) -> np.ndarray:
        """(N, 2): the middles of the gaps that a `SNUG` disc can pass, and a `ROOMY` one has no short way round."""
        walls = self.space.walls
        lines = shapely.linestrings(walls)
        corners = shapely.points(walls[:, 0])
        corner_numbers, wall_numbers = shapely.STRtree(lines).query(corners, "dwithin", 2 * ROOMY)
        widths = shapely.distance(corners[corner_numbers], lines[wall_numbers])
        is_wide_enough = widths > 2 * SNUG
        spans = shapely.shortest_line(corners[corner_numbers[is_wide_enough]], lines[wall_numbers[is_wide_enough]])
        sides = shapely.get_coordinates(spans).reshape(-1, 2, 2)
        is_a_gap = field.clearances(self.space.field, sides.mean(axis=1)) > widths[is_wide_enough] / 2 - 0.01
        sides = sides[is_a_gap]
        _, distinct = np.unique(sides.mean(axis=1) // 2, axis=0, return_index=True)  # one in each 2 m square
        return np.reshape([pair.mean(axis=0) for pair in sides[distinct] if not self._has_a_way_round(pair)], (-1, 2))

    def _has_a_way_round(self, sides: np.ndarray) -> bool:
        """Of the gap between two points (2, 2)."""
        middle = sides.mean(axis=0)
        through = _BESIDE_A_PINCH * geometry.directions(geometry.headings(sides[1] - sides[0]) + math.pi / 2)
        return self.space.mesh(ROOMY).shortest(middle - through, middle + through, _WAY_ROUND) is not None

    @cached_property
    def parking_places(self) -> np.ndarray:
        """(N, 3): x, y and heading between two parked cars. It faces the road in a gap, and along an empty bay."""
        if self._city is None or self._city.parked_cars is None:
            return np.empty((0, 3))
        cars = self._city.parked_cars
        places = []
        for first, second in sorted(KDTree(cars[:, kerbside.CENTRE]).query_pairs(_NEIGHBOURS)):
            place = self._place_between(cars[first], cars[second])
            if place is not None and self.space.clearance(place[0], place[1]) > SNUG:
                places.append(place)
        return np.reshape(places, (-1, 3)).round(3)

    def _place_between(self, car: np.ndarray, other: np.ndarray) -> tuple[float, float, float] | None:
        """None unless the two stand in a row."""
        offset = other[kerbside.CENTRE] - car[kerbside.CENTRE]
        heading = car[kerbside.HEADING]
        if abs(math.sin(geometry.headings(offset) - heading)) > 0.05:
            return None
        distance = math.hypot(*offset)
        own_length = car[kerbside.SIZE][0]
        gap = distance - (own_length + other[kerbside.SIZE][0]) / 2
        x, y = car[kerbside.CENTRE] + offset * (own_length + gap) / (2 * distance)
        if gap < own_length:
            middle = shapely.Point(x, y)
            lane = self.lanes.geometries[self.lanes.nearest(middle)]
            to_the_road = geometry.bearing((x, y, heading), shapely.shortest_line(lane, middle).coords[0])
            heading += math.copysign(math.pi / 2, to_the_road)
        return x, y, math.remainder(heading, math.tau)
