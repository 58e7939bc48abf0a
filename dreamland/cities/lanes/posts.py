"""Where the signals' masts and the stop signs stand."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.control import phases_of
from dreamland.cities.lanes.graph import Arm
from dreamland.cities.lanes.junctions import Junction
from dreamland.cities.lanes.network import Network
from dreamland.cities.lanes.signs import arms_with
from dreamland.cities.lanes.walking import Walking
from dreamland.world import geometry

HEAD_HEIGHT = 4.9  # m, of its middle
ARM_HEIGHT = 5.6
_FROM_KERB = 0.6  # m to a foot
_FROM_WALKERS = 0.55
_FROM_OTHER_THINGS = 0.6
# The default camera sees 21° up and 35° to each side. That takes in a head from about 9 m past the stop line.
_NEAREST_HEAD = 11.0  # m
_FARTHEST_HEAD = 45.0
_WIDEST_BEARING = math.radians(27)
_SHORTEST_ARM = 0.8  # m
_LONGEST_ARM = 11.0
_FACING = math.radians(60)  # a head that is turned by less than this from a driver seems to face them
_IN_FRONT = math.radians(22)
_TRIES = 25  # of the best places for a mast, which are checked for a clear view
_SIGN_REACH = 7.0  # m from the end of the stop line


class Mast(NamedTuple):
    foot: np.ndarray  # (2,)
    head: np.ndarray  # (2,), at the end of its arm
    heading: float  # towards which the head shines
    driver: np.ndarray  # (2,): the middle of the stop line from which it is seen


class StopSign(NamedTuple):
    foot: np.ndarray  # (2,)
    heading: float  # that it faces
    driver: np.ndarray  # (2,): a place on its road from which it must be seen


@dataclass(frozen=True, eq=False)
class Posts:
    """By the approach that each is for."""

    masts: dict[Arm, Mast]
    stop_signs: dict[Arm, StopSign]


class _Approach(NamedTuple):
    stop_line: np.ndarray  # (2,): its middle
    direction: np.ndarray  # (2,)
    half_width: float  # m from there to the middle of its outer lanes

    def seen(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far points (N, 2) are ahead of the stop line, and to the right of its middle."""
        return (points - self.stop_line) @ self.direction, (points - self.stop_line) @ curves.to_the_right(
            self.direction
        )


class _Placer:
    def __init__(self, network: Network, walking: Walking, props: shapely.STRtree) -> None:
        self._network = network
        self._props = props
        self._walked = shapely.STRtree(walking.lines)
        self._swept = shapely.STRtree(network.large_sweeps.outlines)
        self._taken = np.empty((0, 2))  # feet
        self._heads = np.empty((0, 2))

    def approach(self, arm: Arm) -> _Approach:
        lanes = self._network.arriving_at(arm)
        outer, inner = lanes[0].line[-1], lanes[-1].line[-1]
        return _Approach((outer + inner) / 2, lanes[0].direction, math.dist(outer, inner) / 2)

    def _near_the_kerb(self, place: np.ndarray, reach: float) -> np.ndarray:
        """Places (N, 2) for feet."""
        kerbs = self._network.paving.kerbs
        near = kerbs.tree.query_ball_point(place, reach, return_sorted=True)
        return kerbs.points[near] + _FROM_KERB * kerbs.outwards[near]

    def _are_free(self, feet: np.ndarray) -> np.ndarray:
        points = shapely.points(feet)
        is_free = ~shapely.dwithin(self._network.paving.carriageways, points, _FROM_KERB - 0.2)
        is_free &= shapely.contains_xy(shapely.box(*self._network.streets.bounds), feet)
        for tree, distance in (
            (self._walked, _FROM_WALKERS),
            (self._swept, 0.2),
            (self._props, _FROM_OTHER_THINGS),
            (self._network.streets.solid, _FROM_OTHER_THINGS),
        ):
            is_free[tree.query(points, "dwithin", distance)[0]] = False
        return is_free & _far_from(feet, self._taken, 2 * _FROM_OTHER_THINGS)

    def _meet_a_building(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        lines = shapely.linestrings(np.stack(np.broadcast_arrays(starts, ends), axis=1))
        return np.isin(np.arange(len(lines)), self._network.streets.solid.query(lines, "dwithin", 0.4)[0])

    def mast(self, own: _Approach, others: list[_Approach]) -> Mast | None:
        """Its arm reaches across the line of the approach. `others` are those whose signals differ from its own."""
        feet = self._near_the_kerb(own.stop_line, _FARTHEST_HEAD)
        ahead, right = own.seen(feet)
        arms = np.sign(right) * np.clip(np.abs(right), _SHORTEST_ARM, _LONGEST_ARM)
        heads = feet - arms[:, None] * curves.to_the_right(own.direction)
        off_line = np.abs(right - arms)
        in_view = (ahead >= _NEAREST_HEAD) & (off_line + own.half_width < ahead * math.tan(_WIDEST_BEARING))
        on_the_far_side = right * self._network.streets.side < 0
        costs = 0.4 * ahead + 2 * off_line + 0.3 * np.abs(arms) + np.where(on_the_far_side, 2, 0)
        for other in others:
            if own.direction @ other.direction > math.cos(_FACING):
                other_ahead, other_right = other.seen(heads)
                is_in_front = np.abs(other_right) < other_ahead * math.tan(_IN_FRONT)
                costs[is_in_front & (other_ahead < _FARTHEST_HEAD)] += 30
        usable = np.flatnonzero(in_view & _far_from(heads, self._heads, 1.5))
        usable = usable[self._are_free(feet[usable])]
        best = usable[np.argsort(costs[usable], kind="stable")[:_TRIES]]
        best = best[
            ~self._meet_a_building(feet[best], heads[best]) & ~self._meet_a_building(own.stop_line, heads[best])
        ]
        if not len(best):
            return None
        behind_a_tree, _ = self._props.query(shapely.points(heads[best]), "dwithin", 3.0)
        costs[best[np.unique(behind_a_tree)]] += 10
        chosen = best[np.argmin(costs[best])]
        self._taken = np.vstack([self._taken, feet[chosen]])
        self._heads = np.vstack([self._heads, heads[chosen]])
        return Mast(feet[chosen], heads[chosen], float(geometry.headings(-own.direction)), own.stop_line)

    def stop_sign(self, arm: Arm) -> StopSign | None:
        """At the kerb, beside the stop line."""
        lane = self._network.arriving_at(arm)[0]
        approach = _Approach(lane.line[-1], lane.direction, half_width=0.0)
        feet = self._near_the_kerb(approach.stop_line, _SIGN_REACH)
        ahead, right = approach.seen(feet)
        usable = np.flatnonzero((right * self._network.streets.side > 0) & self._are_free(feet))
        if not len(usable):
            return None
        foot = feet[usable[np.argmin(np.abs(ahead[usable]) + np.abs(right[usable]))]]
        self._taken = np.vstack([self._taken, foot])
        return StopSign(foot, float(geometry.headings(-lane.direction)), driver=lane.line[max(len(lane.line) - 15, 0)])


def _far_from(points: np.ndarray, others: np.ndarray, distance: float) -> np.ndarray:
    if len(points):
        others = others[np.abs(others - points[0]).max(axis=1) < 3 * _FARTHEST_HEAD]
    return (np.linalg.norm(points[:, None] - others, axis=-1) > distance).all(axis=1)


def _masts(network: Network, placer: _Placer) -> dict[Arm, Mast]:
    """A junction gets signals only if each of its approaches has a place for one."""
    phases: dict[Junction, list[list[Arm]]] = {
        junction: phases_of(junction, list(filter(network.can_wait_at, junction.arms)))
        for junction in network.signalled
    }
    approaches = {arm: placer.approach(arm) for own in phases.values() for phase in own for arm in phase}
    masts = {}
    for junction_phases in phases.values():
        found = {}
        for phase in junction_phases:
            for arm in phase:
                own = approaches[arm]
                others = [
                    approach
                    for other, approach in approaches.items()
                    if other not in phase and math.dist(approach.stop_line, own.stop_line) < 2 * _FARTHEST_HEAD
                ]
                found[arm] = placer.mast(own, others)
        placed = {arm: mast for arm, mast in found.items() if mast is not None}
        if len(placed) == len(found):
            masts |= placed
    return masts


def place_posts(network: Network, walking: Walking, props: shapely.STRtree) -> Posts:
    """`props` are the footprints of the trees and furniture that stand there already."""
    placer = _Placer(network, walking, props)
    masts = _masts(network, placer)
    stops = arms_with("stop", network.junctions, network.streets)
    stop_signs = {}
    for junction in network.junctions:
        if masts.keys().isdisjoint(junction.arms):
            for arm in junction.arms:
                sign = placer.stop_sign(arm) if arm in stops and network.can_wait_at(arm) else None
                if sign is not None:
                    stop_signs[arm] = sign
    return Posts(masts, stop_signs)
