"""People's walkways along the pavements, and the crossings between them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial import KDTree

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.network import Network
from dreamland.cities.lanes.overlaps import linestrings
from dreamland.cities.lanes.roads import CrossingSite
from dreamland.world import geometry
from dreamland.world.lanes import CROSSING_WIDTH

_FROM_KERB = 1.75  # m to a walkway, which is past the lamps and the trees
_SWERVES = (0.0, 0.3, 0.6, 0.9, 1.2)  # m towards the kerb that it may go, to pass something
_FROM_WALLS = 0.6  # m
FROM_PROPS = 0.4
_SHORTEST_WALKWAY = 8  # points
_SHORTEST_ALONE = 50  # likewise, of one that no marked crossing leads to
_STEP = 0.25  # m between the points at which a crossing's line is tried
_FARTHEST_KERB = 26.0  # m from a crossing's own road's middle, which takes in a second carriageway
_FARTHEST_WALKWAY = 3.0  # m past the last kerb


class WalkPoint(NamedTuple):
    walkway: int
    point: int


@dataclass(frozen=True, eq=False)
class Crossing:
    site: CrossingSite
    ends: tuple[WalkPoint, WalkPoint]
    line: np.ndarray  # (2, 2), between those
    zebra: shapely.Polygon  # from kerb to kerb; it is painted only if the site is marked


@dataclass(frozen=True, eq=False)
class Walking:
    walkways: list[np.ndarray]
    crossings: list[Crossing]

    @property
    def lines(self) -> np.ndarray:
        """All along which people go, as shapely's lines."""
        return linestrings(self.walkways + [crossing.line for crossing in self.crossings])


def _is_blocked(points: np.ndarray, network: Network, props: shapely.STRtree) -> np.ndarray:
    """Whether something stands within half a metre along the line of each of its points (N, 2), or near that."""
    half_steps = curves.tangents(points) / 2
    stretches = shapely.linestrings(np.stack([points - half_steps, points + half_steps], axis=1))
    blocked = np.zeros(len(points), bool)
    blocked[network.streets.solid.query(stretches, "dwithin", _FROM_WALLS)[0]] = True
    blocked[props.query(stretches, "dwithin", FROM_PROPS)[0]] = True
    return blocked


def _swerving(line: np.ndarray, network: Network, props: shapely.STRtree) -> tuple[np.ndarray, np.ndarray]:
    """A line with the road on its left, moved towards that where need be, and whether it is still blocked."""
    blocked = _is_blocked(line, network, props)
    if not blocked.any():
        return line, blocked
    to_the_road = -curves.to_the_right(curves.tangents(line))
    swerves = np.zeros(len(line))
    waiting = np.flatnonzero(blocked)
    for swerve in _SWERVES[1:]:
        points = shapely.points(line[waiting] + swerve * to_the_road[waiting])
        near_a_wall, _ = network.streets.solid.query(points, "dwithin", _FROM_WALLS + 0.1)
        near_a_prop, _ = props.query(points, "dwithin", FROM_PROPS + 0.1)
        still_blocked = np.union1d(near_a_wall, near_a_prop)
        swerves[np.delete(waiting, still_blocked)] = swerve
        waiting = waiting[still_blocked]
    swerves = ndimage.uniform_filter1d(ndimage.maximum_filter1d(swerves, 5, mode="wrap"), 3, mode="wrap")
    moved = line + swerves[:, None] * to_the_road
    moved[-1] = moved[0]
    moved = curves.resampled(moved)
    return moved, _is_blocked(moved, network, props)


def _open_stretches(ring: np.ndarray, is_open: np.ndarray) -> list[np.ndarray]:
    if is_open.all():
        return [ring]
    first = int(np.argmin(is_open[:-1]))  # so that no stretch is cut where the ring closes
    ring = np.roll(ring[:-1], -first, axis=0)
    is_open = np.roll(is_open[:-1], -first)
    changes = np.flatnonzero(np.diff(is_open)) + 1
    return np.split(ring, changes)[1::2]


def _walkways(network: Network, props: shapely.STRtree) -> list[np.ndarray]:
    """The outline of all roads, a little way out, where it has a pavement and nothing is in the way."""
    paving = network.paving
    city = shapely.box(*network.streets.bounds).buffer(-1)
    walkways = []
    for outline in geometry.outlines(paving.carriageways.buffer(_FROM_KERB, quad_segs=3)):
        ring = curves.resampled(curves.smoothed(curves.resampled(outline), sigma=0.7))
        if len(ring) > _SHORTEST_WALKWAY:
            ring, blocked = _swerving(ring, network, props)
            is_paved = shapely.contains_xy(paving.sidewalks, ring) & ~shapely.contains_xy(paving.carriageways, ring)
            walkways += _open_stretches(ring, is_paved & shapely.contains_xy(city, ring) & ~blocked)
    return [line for line in walkways if len(line) > _SHORTEST_WALKWAY]


class _Landing(NamedTuple):
    """One end of a crossing."""

    point: int  # among those of all walkways
    kerb: float  # m from the site to the last kerb before it


class _CrossingFinder:
    def __init__(self, network: Network, walkways: list[np.ndarray], props: shapely.STRtree) -> None:
        self._network = network
        self._props = props
        self._owners = [WalkPoint(number, point) for number, line in enumerate(walkways) for point in range(len(line))]
        self._points = KDTree(np.concatenate([np.empty((0, 2)), *walkways]))
        self._road_lanes = shapely.STRtree(linestrings([lane.line for lane in network.road_lanes]))

    def _landing(self, site: CrossingSite, direction: np.ndarray) -> _Landing | None:
        """The first walkway in a direction from the site. Only a marked crossing goes on over a narrow median."""
        reach = _FARTHEST_KERB if site.is_marked else site.edge.section.width / 2 + _FARTHEST_WALKWAY
        along = np.arange(0, reach, _STEP)
        ray = site.place + along[:, None] * direction
        distances, nearest = self._points.query(ray, distance_upper_bound=0.6)
        arrivals = np.flatnonzero(np.isfinite(distances))
        if not len(arrivals):
            return None
        on_the_road = np.flatnonzero(shapely.contains_xy(self._network.paving.carriageways, ray[: arrivals[0]]))
        if not len(on_the_road) or along[arrivals[0]] - along[on_the_road[-1]] > _FARTHEST_WALKWAY:
            return None
        return _Landing(int(nearest[arrivals[0]]), float(along[on_the_road[-1]]) + _STEP)

    def _meets_a_queue(self, site: CrossingSite, zebra: shapely.Polygon) -> bool:
        """Whether it lies across another road's lane where cars wait for the same junction."""
        if site.arm is None:
            return False
        lanes = [self._network.road_lanes[number] for number in self._road_lanes.query(zebra, "intersects")]
        junction = self._network.junction_of[site.arm]
        return any(lane.arm.edge is not site.edge and lane.arm in junction.mouths for lane in lanes)

    def crossing(self, site: CrossingSite) -> Crossing | None:
        across = site.across
        left = self._landing(site, -across)
        right = self._landing(site, across)
        if left is None or right is None:
            return None
        line = self._points.data[[left.point, right.point]]
        middle = site.place + (right.kerb - left.kerb) / 2 * across
        size = np.array([[max(left.kerb + right.kerb, CROSSING_WIDTH + 0.1), CROSSING_WIDTH]])
        (zebra,) = geometry.rectangles(middle[None], geometry.headings(across)[None], size)
        for tree in (self._network.streets.solid, self._props):
            if len(tree.query(shapely.LineString(line), "dwithin", FROM_PROPS)):
                return None
        if self._meets_a_queue(site, zebra):
            return None
        return Crossing(site, (self._owners[left.point], self._owners[right.point]), line, zebra)


def _apart(crossings: list[Crossing]) -> list[Crossing]:
    """Without those that come near an earlier one."""
    zebras = np.array([crossing.zebra for crossing in crossings], object)
    tree = shapely.STRtree(zebras)
    kept: dict[int, Crossing] = {}
    taken: set[WalkPoint] = set()
    for number, crossing in enumerate(crossings):
        is_clear = not any(other in kept for other in tree.query(crossing.zebra, "dwithin", 0.05).tolist())
        if is_clear and taken.isdisjoint(crossing.ends):
            kept[number] = crossing
            taken.update(crossing.ends)
    return list(kept.values())


def _crossings(network: Network, walkways: list[np.ndarray], props: shapely.STRtree) -> list[Crossing]:
    finder = _CrossingFinder(network, walkways, props)
    sites = [site for road in network.roads.values() for site in road.crossings]
    sites.sort(key=lambda site: (site.arm is None, not site.is_marked))
    return _apart([crossing for crossing in map(finder.crossing, sites) if crossing is not None])


def plan_walking(network: Network, props: shapely.STRtree) -> Walking:
    """`props` are the footprints of the trees and furniture that stand there already."""
    walkways = _walkways(network, props)
    crossings = _crossings(network, walkways, props)
    reached = {end.walkway for crossing in crossings if crossing.site.is_marked for end in crossing.ends}
    kept = [number for number, line in enumerate(walkways) if number in reached or len(line) > _SHORTEST_ALONE]
    new_numbers = {old: new for new, old in enumerate(kept)}
    renumbered = []
    for crossing in crossings:
        if all(end.walkway in new_numbers for end in crossing.ends):
            start, end = (WalkPoint(new_numbers[end.walkway], end.point) for end in crossing.ends)
            renumbered.append(Crossing(crossing.site, (start, end), crossing.line, crossing.zebra))
    return Walking([walkways[number] for number in kept], renumbered)
