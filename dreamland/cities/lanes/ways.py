"""The lawful ways through a junction, from arm to arm, and the lanes that each one joins."""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import shapely

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.graph import Arm, NodeKind, arms_by_node
from dreamland.cities.lanes.junctions import Junction
from dreamland.cities.layout import Restriction
from dreamland.world.lanes import Turn

_STRAIGHT = math.radians(40)
_PLAIN_TURN = math.radians(60)
_U_TURN = math.radians(150)
_ON_THE_VIA = 0.5  # m
_WORDS = {Turn.LEFT: "left", Turn.STRAIGHT: "through", Turn.RIGHT: "right"}


class Way(NamedTuple):
    exit: Arm
    through: tuple[Arm, ...]  # the junction's inner edges, each as it is entered
    angle: float  # to the left


def _is_at(arm: Arm, street_id: str, via: shapely.Geometry) -> bool:
    return arm.end.street_id == street_id and via.distance(shapely.Point(arm.end.node)) < _ON_THE_VIA


class WayFinder:
    def __init__(self, restrictions: Sequence[Restriction]) -> None:
        self._restrictions: dict[str, list[Restriction]] = defaultdict(list)
        for restriction in restrictions:
            self._restrictions[restriction.from_id].append(restriction)

    def _is_banned(self, junction: Junction, entry: Arm, way: tuple[Arm, ...]) -> bool:
        """`way` is each arm that is taken from a node, up to the exit."""
        arrivals = (entry, *(arm.opposite for arm in way[:-1]))
        for step, arriving in enumerate(arrivals):
            for rule in self._restrictions.get(arriving.end.street_id, ()):
                if rule.from_id == rule.to_id and not rule.only:  # no turning round, which no way does
                    continue
                if not _is_at(arriving, rule.from_id, rule.via):
                    continue
                targets = {arm for arm in junction.all_arms if arm.leaving and _is_at(arm, rule.to_id, rule.via)}
                if targets and rule.only == targets.isdisjoint(way[step:]):
                    return True
        return False

    def ways(self, junction: Junction, entry: Arm) -> list[Way]:
        """The shortest way to each arm that can be reached, unless that is banned, from right to left."""
        arms_at = arms_by_node(junction.inner)
        for arm in junction.arms:
            arms_at[arm.end.node].append(arm)
        order = itertools.count()  # so that the heap never compares arms
        queue: list[tuple[float, int, Arm, tuple[Arm, ...]]] = [(0.0, next(order), entry, ())]
        seen = {entry}
        ways = []
        while queue:
            distance, _, arriving, through = heapq.heappop(queue)
            for leaving in arms_at[arriving.end.node]:
                if leaving in seen or not _connects(arriving, leaving):
                    continue
                seen.add(leaving)
                if leaving not in junction.mouths:
                    farther = distance + leaving.edge.length
                    heapq.heappush(queue, (farther, next(order), leaving.opposite, (*through, leaving)))
                    continue
                angle = float(curves.turn_between(-junction.outwards(entry), junction.outwards(leaving)))
                goes_round = any(arm.street.is_roundabout for arm in through)
                is_a_turn = abs(angle) < _U_TURN or goes_round or len(junction.arms) == 2
                if is_a_turn and not self._is_banned(junction, entry, (*through, leaving)):
                    ways.append(Way(leaving, through, angle))
        return sorted(ways, key=lambda way: way.angle)


def _connects(arriving: Arm, leaving: Arm) -> bool:
    """At one node."""
    if leaving == arriving or not leaving.leaving:
        return False
    return arriving.end.kind != NodeKind.FLYOVER or arriving.end.street_id == leaving.end.street_id


def name_turns(ways: list[Way]) -> list[Turn]:
    """Only one way is straight on, so a fork has a left or a right."""
    straightest = min(ways, key=lambda way: abs(way.angle), default=None)
    ahead = straightest.angle if straightest and abs(straightest.angle) < _STRAIGHT else 0.0
    turns = []
    for way in ways:
        if way is straightest and abs(way.angle) < _STRAIGHT:
            turns.append(Turn.STRAIGHT)
        else:
            turns.append(Turn.LEFT if way.angle > ahead else Turn.RIGHT)
    return turns


def far_side(side: int) -> Turn:
    """The turn across the oncoming traffic."""
    return Turn.LEFT if side == 1 else Turn.RIGHT


def is_against_the_arrows(entry: Arm, way: Way, turn: Turn, turns: list[Turn]) -> bool:
    """Whether it is a plain turn, and each lane has arrows, which show other ways of the arm's `turns` and not this."""
    words = frozenset().union(*entry.end.turns)
    show_a_way = "none" not in words and any(_WORDS[other] in words for other in turns)
    return show_a_way and _WORDS[turn] not in words and abs(way.angle) > _PLAIN_TURN and not way.through


def source_lanes(entry: Arm, turn: Turn, turns: list[Turn], side: int) -> list[int]:
    """The arriving lanes, from the kerb, from which one may make this one of the arm's `turns`."""
    count = entry.arriving
    if len(set(turns)) == 1:
        return list(range(count))
    if len(entry.end.turns) == count:
        wanted = {"through", "none"} if turn == Turn.STRAIGHT else {_WORDS[turn]}
        marked = [lane for lane, words in enumerate(entry.end.turns[::-side]) if wanted & words]
        if marked:
            return marked
    if turn == Turn.STRAIGHT:
        return list(range(count))
    share = 1 if Turn.STRAIGHT in turns else (count + 1) // 2
    return list(range(count - share, count)) if turn == far_side(side) else list(range(share))


def lane_pairs(sources: list[int], targets: int, is_far_side: bool, fans_out: bool) -> Iterator[tuple[int, int]]:
    """Which lane leads into which. They are lined up at the kerb, but for a turn across the oncoming traffic.

    Args:
        targets: the number of lanes that leave.
        fans_out: whether the last source also leads into any lanes that are left over, as where a road gains some.
    """
    shift = targets - len(sources) if is_far_side else 0
    for place, source in enumerate(sources):
        yield source, min(max(place + shift, 0), targets - 1)
    if fans_out and not is_far_side:
        for target in range(len(sources), targets):
            yield sources[-1], target
