"""Where the signals' masts and the stop signs stand."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.graph import Arm
from dreamland.cities.lanes.network import Network
from dreamland.cities.lanes.signals import SignalGroup, signal_groups
from dreamland.cities.lanes.signs import arms_with
from dreamland.cities.lanes.streets import GIVEN_CORNER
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
_HALF_VIEW = math.radians(35)
_PLAINER_BY = 3.0  # m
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
    groups: list[SignalGroup]  # those that have their masts
    # By the approach that each is for:
    masts: dict[Arm, Mast]
    stop_signs: dict[Arm, StopSign]


@dataclass(frozen=True, eq=False)
class _Approach:
    stop_line: np.ndarray  # (2,): its middle
    direction: np.ndarray  # (2,)
    half_width: float  # m from there to the middle of its outer lanes
    phase: Sequence[Arm] = ()  # the arms that have green with it

    def seen(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far points (N, 2) are ahead of the stop line, and to the right of its middle."""
        offsets = points - self.stop_line
        return offsets @ self.direction, offsets @ curves.to_the_right(self.direction)

    def is_a_rival_of(self, other: "_Approach") -> bool:
        """Whether the other is near, and has another signal."""
        return other.phase is not self.phase and math.dist(self.stop_line, other.stop_line) < 2 * _FARTHEST_HEAD

    def lens_seen(self, heads: np.ndarray, shining: np.ndarray) -> np.ndarray:
        """For heads (N, 2) that shine in one direction: from 1 if its drivers see a lens square on, to 0 if none."""
        ahead, right = self.seen(heads)
        is_in_view = (np.abs(right) < ahead * math.tan(_HALF_VIEW)) & (ahead < _FARTHEST_HEAD)
        squareness = (self.stop_line - heads) @ shining / np.maximum(np.hypot(ahead, right), 1.0)
        return np.where(is_in_view, np.maximum(squareness, 0), 0)

    def mistakes(self, other_heads: np.ndarray, own_heads: np.ndarray) -> np.ndarray:
        """Whether a driver in an outer lane could take another head for their own. Either may be (N, 2) or (2,).

        They take the one that is nearer and more nearly ahead, among those in view.
        """
        other_ahead, other_right = self.seen(other_heads)
        own_ahead, own_right = self.seen(own_heads)
        verdicts = []
        for lane in (-self.half_width, self.half_width):
            other_aside = np.abs(other_right - lane)
            is_in_view = (other_ahead > _NEAREST_HEAD / 2) & (other_aside < other_ahead)
            is_plainer = other_ahead + 3 * other_aside < own_ahead + 3 * np.abs(own_right - lane) + _PLAINER_BY
            verdicts.append(is_in_view & is_plainer)
        return np.logical_or(*verdicts)


def _approach(network: Network, arm: Arm, phase: list[Arm]) -> _Approach:
    lanes = network.arriving_at(arm)
    outer = lanes[0].line[-1]
    inner = lanes[-1].line[-1]
    return _Approach((outer + inner) / 2, lanes[0].direction, math.dist(outer, inner) / 2, phase)


class _Placer:
    def __init__(self, network: Network, walking: Walking, props: shapely.STRtree) -> None:
        self._network = network
        self._props = props
        self._walked = shapely.STRtree(walking.lines)
        self._swept = shapely.STRtree(network.large_sweeps.outlines)
        self._taken = np.empty((0, 2))  # feet
        self._heads: dict[_Approach, np.ndarray] = {}

    def _near_the_kerb(self, place: np.ndarray, reach: float) -> np.ndarray:
        """Places (N, 2) for feet."""
        kerbs = self._network.paving.kerbs
        near = kerbs.tree.query_ball_point(place, reach, return_sorted=True)
        return kerbs.points[near] + _FROM_KERB * kerbs.outwards[near]

    def _are_on_other_asphalt(self, feet: np.ndarray) -> np.ndarray:
        """As `meshing.ground` draws it, with its cracks filled."""
        streets = self._network.streets
        paving = self._network.paving
        around = shapely.multipoints(feet).envelope.buffer(4 * GIVEN_CORNER, join_style="mitre")
        shapes = list(streets.other_asphalt.geometries[streets.other_asphalt.query(around)])
        if not shapes:
            return np.zeros(len(feet), bool)
        if not streets.roads_follow_lanes:
            shapes.append(shapely.clip_by_rect(paving.carriageways, *around.bounds))
        asphalt = geometry.close_gaps(geometry.merge(shapes) & around, GIVEN_CORNER)
        is_paved_over = streets.roads_follow_lanes & shapely.contains_xy(paving.sidewalks, feet)
        return shapely.dwithin(asphalt, shapely.points(feet), 0.3) & ~is_paved_over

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
        return is_free & ~self._are_on_other_asphalt(feet) & _far_from(feet, self._taken, 2 * _FROM_OTHER_THINGS)

    def _meet_a_building(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        lines = shapely.linestrings(np.stack(np.broadcast_arrays(starts, ends), axis=1))
        return np.isin(np.arange(len(lines)), self._network.streets.solid.query(lines, "dwithin", 0.4)[0])

    def _are_confusing(self, heads: np.ndarray, own: _Approach, others: list[_Approach]) -> np.ndarray:
        """Whether each place (N, 2) for an approach's head could be mixed up with one that hangs already."""
        confusing = ~_far_from(heads, np.reshape(list(self._heads.values()), (-1, 2)), 1.5)
        for other in others:
            if other in self._heads and own.direction @ other.direction > math.cos(_FACING):
                confusing |= own.mistakes(self._heads[other], heads) | other.mistakes(heads, self._heads[other])
        return confusing

    def mast(self, own: _Approach, others: list[_Approach]) -> Mast | None:
        """Its arm reaches across the line of the approach. `others` are its rivals."""
        feet = self._near_the_kerb(own.stop_line, _FARTHEST_HEAD)
        ahead, right = own.seen(feet)
        arms = np.sign(right) * np.clip(np.abs(right), _SHORTEST_ARM, _LONGEST_ARM)
        heads = feet - arms[:, None] * curves.to_the_right(own.direction)
        off_line = np.abs(right - arms)
        in_view = (ahead >= _NEAREST_HEAD) & (off_line + own.half_width < ahead * math.tan(_WIDEST_BEARING))
        on_the_far_side = right * self._network.streets.side < 0
        # The best is near, straight ahead, on a short arm from the driver's own kerb, and shows no lens to others.
        costs = 0.4 * ahead + 2 * off_line + 0.3 * np.abs(arms) + np.where(on_the_far_side, 2, 0)
        for other in others:
            costs += 30 * other.lens_seen(heads, shining=-own.direction)
        usable = np.flatnonzero(in_view & ~self._are_confusing(heads, own, others))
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
        self._heads[own] = heads[chosen]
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


def _masts(network: Network, groups: list[SignalGroup], placer: _Placer) -> dict[Arm, Mast]:
    """For each approach that has a place for one."""
    phases = [phase for group in groups for phase in group.phases]
    approaches = {arm: _approach(network, arm, phase) for phase in phases for arm in phase}
    masts = {}
    for arm, approach in approaches.items():
        mast = placer.mast(approach, others=list(filter(approach.is_a_rival_of, approaches.values())))
        if mast is not None:
            masts[arm] = mast
    return masts


def place_posts(network: Network, walking: Walking, props: shapely.STRtree) -> Posts:
    """A group gets signals only if all of its masts have a place. `props` are the footprints of what stands already."""
    placer = _Placer(network, walking, props)
    wanted = signal_groups(network)
    placed = _masts(network, wanted, placer)
    groups = [group for group in wanted if all(arm in placed for phase in group.phases for arm in phase)]
    masts = {arm: placed[arm] for group in groups for phase in group.phases for arm in phase}
    stops = arms_with("stop", network.junctions, network.streets)
    stop_signs = {}
    for junction in network.junctions:
        if masts.keys().isdisjoint(junction.arms):
            for arm in junction.arms:
                sign = placer.stop_sign(arm) if arm in stops and network.can_wait_at(arm) else None
                if sign is not None:
                    stop_signs[arm] = sign
    return Posts(groups, masts, stop_signs)
