"""The ways through a junction: which lanes lead to which, and along what line."""

import heapq
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.graph import Arm, Edge, Node, arms_by_node
from dreamland.cities.lanes.junctions import Junction
from dreamland.cities.lanes.roads import Road, RoadLane
from dreamland.cities.lanes.streets import StreetMap
from dreamland.world.lanes import Turn

_STRAIGHT = math.radians(40)
_U_TURN = math.radians(150)
_TIGHTEST = 3.6  # m of radius; a car's steering lock allows about 3
_FROM_KERB = 0.5  # m from a path's middle
_FROM_WALLS = 1.5  # m, likewise
_WORDS = {Turn.LEFT: "left", Turn.STRAIGHT: "through", Turn.RIGHT: "right"}


class _Way(NamedTuple):
    """From one arm to another."""

    exit: Arm
    through: tuple[Arm, ...]  # the junction's inner edges, each as it is entered
    angle: float  # to the left


@dataclass(eq=False)
class TurningPath:
    junction: Junction
    source: RoadLane
    target: RoadLane
    line: np.ndarray
    turn: Turn


class TurnFinder:
    def __init__(self, streets: StreetMap, roads: dict[Edge, Road], flyovers: set[Node]) -> None:
        self._streets = streets
        self._roads = roads
        self._flyovers = flyovers
        self._banned = {(rule.from_id, rule.to_id) for rule in streets.restrictions if not rule.only}
        self._only = {rule.from_id: rule.to_id for rule in streets.restrictions if rule.only}

    def _may_turn(self, arriving: Arm, leaving: Arm, others: list[Arm]) -> bool:
        """At one node, whose arms are `others`."""
        from_id = arriving.end.street_id
        to_id = leaving.end.street_id
        if leaving == arriving or not leaving.leaving or (from_id, to_id) in self._banned:
            return False
        if arriving.end.node in self._flyovers:
            return abs(curves.turn_between(-arriving.direction(over=1), leaving.direction(over=1))) < 0.1
        only = self._only.get(from_id)
        return only in (None, to_id) or all(arm.end.street_id != only for arm in others)

    def _ways(self, junction: Junction, entry: Arm) -> list[_Way]:
        """The shortest lawful way to each arm that can be reached, from right to left."""
        arms_at = arms_by_node(junction.inner)
        for arm in junction.arms:
            arms_at[arm.end.node].append(arm)
        order = itertools.count()
        queue: list[tuple[float, int, Arm, tuple[Arm, ...]]] = [(0.0, next(order), entry, ())]
        seen = set()
        ways = []
        arrival = -entry.direction(junction.mouths[entry], over=3)
        while queue:
            distance, _, arriving, through = heapq.heappop(queue)
            others = arms_at[arriving.end.node]
            for leaving in others:
                if leaving in seen or leaving == entry or not self._may_turn(arriving, leaving, others):
                    continue
                seen.add(leaving)
                if leaving not in junction.mouths:
                    heapq.heappush(
                        queue, (distance + leaving.edge.length, next(order), leaving.opposite, (*through, leaving))
                    )
                    continue
                angle = float(curves.turn_between(arrival, leaving.direction(junction.mouths[leaving], over=3)))
                if abs(angle) < _U_TURN and (entry.end.street_id, leaving.end.street_id) not in self._banned:
                    ways.append(_Way(leaving, through, angle))
        return sorted(ways, key=lambda way: way.angle)

    def _lanes_for(self, entry: Arm, turn: Turn, turns: list[Turn]) -> list[int]:
        """The arriving lanes, from the kerb, from which one may make this one of the arm's `turns`."""
        count = entry.arriving
        side = self._streets.side
        if len(entry.end.turns) == count:
            marked = [lane for lane, words in enumerate(entry.end.turns[::-side]) if _WORDS[turn] in words]
            if marked:
                return marked
        if turn == Turn.STRAIGHT or len(set(turns)) == 1:
            return list(range(count))
        share = 1 if Turn.STRAIGHT in turns else (count + 1) // 2
        is_near_side = (turn == Turn.RIGHT) == (side == 1)
        return list(range(share)) if is_near_side else list(range(count - share, count))

    def _pairs(self, sources: list[int], targets: int, turn: Turn, is_only_way: bool) -> Iterator[tuple[int, int]]:
        """Which lane leads into which. They are lined up at the kerb, but for a turn across the oncoming traffic."""
        is_far_side = turn != Turn.STRAIGHT and (turn == Turn.LEFT) == (self._streets.side == 1)
        shift = targets - len(sources) if is_far_side else 0
        for place, source in enumerate(sources):
            yield source, min(max(place + shift, 0), targets - 1)
        if is_only_way and not is_far_side:  # where a road gains lanes
            for target in range(len(sources), targets):
                yield sources[-1], target

    def _along_inner_roads(self, source: RoadLane, target: RoadLane, way: _Way) -> np.ndarray:
        entering = curves.tangents(source.line)[-1]
        leaving = curves.tangents(target.line)[0]
        start = source.lead_out[-1]
        end = target.lead_in[0]
        stretches = [np.array([start, start + 2 * entering])]
        for arm in way.through:
            lane = min(source.number, arm.leaving - 1)
            right = self._streets.side * arm.edge.section.lane_offset(arm.at_start, lane)
            trim = min(3, (len(arm.line) - 1) // 2)
            stretches.append(curves.offset(arm.line, right)[trim : len(arm.line) - trim])
        stretches.append(np.array([end - 2 * leaving, end]))
        return curves.smoothed(curves.resampled(np.concatenate(stretches)), sigma=2.5)

    def _line(
        self, junction: Junction, room: shapely.Geometry, source: RoadLane, target: RoadLane, way: _Way
    ) -> np.ndarray | None:
        """The first of a plain bend and a line along the inner roads that a car can follow, if either is."""
        middles = []
        if not any(arm.edge.street.is_roundabout for arm in way.through):
            entering = curves.tangents(source.lead_out if curves.length_of(source.lead_out) > 1 else source.line)[-1]
            leaving = curves.tangents(target.lead_in if curves.length_of(target.lead_in) > 1 else target.line)[0]
            middles.append(curves.bend(source.lead_out[-1], entering, target.lead_in[0], leaving))
        if way.through:
            middles.append(self._along_inner_roads(source, target, way))
        for middle in middles:
            line = curves.resampled(np.concatenate([source.lead_out, middle, target.lead_in]))
            with_ends = np.concatenate([source.line[-2:-1], line, target.line[1:2]])
            if curves.curvatures(with_ends).max() > 1 / _TIGHTEST or not shapely.contains_xy(room, middle).all():
                continue
            if not len(self._streets.solid.query(shapely.LineString(line), "dwithin", _FROM_WALLS)):
                return line
        return None

    def paths(self, junction: Junction) -> Iterator[TurningPath]:
        if len(junction.arms) < 2:
            return
        room = junction.area.buffer(-_FROM_KERB, quad_segs=2)
        shapely.prepare(room)
        for entry in junction.arms:
            ways = self._ways(junction, entry) if entry.arriving else []
            turns = _turns(ways)
            sources = self._roads[entry.edge].lanes[entry]
            for way, turn in zip(ways, turns, strict=True):
                targets = self._roads[way.exit.edge].lanes[way.exit.opposite]
                lanes = self._lanes_for(entry, turn, turns)
                for source, target in self._pairs(lanes, len(targets), turn, is_only_way=len(junction.arms) == 2):
                    line = self._line(junction, room, sources[source], targets[target], way)
                    if line is not None:
                        shown = turn if len(junction.arms) > 2 else Turn.NONE
                        yield TurningPath(junction, sources[source], targets[target], line, shown)


def _turns(ways: list[_Way]) -> list[Turn]:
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
