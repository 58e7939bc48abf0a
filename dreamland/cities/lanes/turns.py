"""The lines along which vehicles cross a junction."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.graph import Arm, Edge
from dreamland.cities.lanes.junctions import TURNING_ROOM, Junction
from dreamland.cities.lanes.roads import Road, RoadLane
from dreamland.cities.lanes.streets import StreetMap
from dreamland.cities.lanes.ways import (
    Way,
    WayFinder,
    far_side,
    is_against_the_arrows,
    lane_pairs,
    name_turns,
    source_lanes,
)
from dreamland.world.lanes import Turn

TIGHTEST = 3.6  # m of radius; a car's steering lock allows about 3
_FROM_KERB = 1.0  # m from a path's middle
_FROM_WALLS = 1.5  # m, likewise
_WIDENING = 3.0  # m beyond a junction's area that a path may go, where the road follows the lanes
_CIRCLE_RADIUS = 4.8  # m, at a dead end
_CIRCLE_APPROACH = 11.0  # m from the mouth to its middle


@dataclass(eq=False)
class TurningPath:
    junction: Junction
    source: RoadLane
    target: RoadLane
    line: np.ndarray
    turn: Turn

    @property
    def turns_round(self) -> bool:
        return len(self.junction.mouths) == 1


def _entering(source: RoadLane) -> np.ndarray:
    """The direction in which a lane's traffic passes the junction's mouth."""
    return curves.tangents(source.lead_out if curves.length_of(source.lead_out) > 1 else source.line)[-1]


def _leaving(target: RoadLane) -> np.ndarray:
    return curves.tangents(target.lead_in if curves.length_of(target.lead_in) > 1 else target.line)[0]


def _circle(source: RoadLane, target: RoadLane) -> np.ndarray:
    """Out towards the kerb, round, and back in."""
    start = source.lead_out[-1]
    end = target.lead_in[0]
    ahead = _entering(source)
    gap = float(np.hypot(*(start - end)))
    outwards = (start - end) / gap
    centre = (start + end) / 2 + _CIRCLE_APPROACH * ahead
    angles = np.linspace(0, np.pi, 17)[:, None]
    arc = centre + max(_CIRCLE_RADIUS, gap / 2) * (np.cos(angles) * outwards + np.sin(angles) * ahead)
    way_in = curves.bend(start, ahead, arc[0], ahead)
    way_out = curves.bend(arc[-1], -ahead, end, _leaving(target))
    return np.concatenate([way_in, arc, way_out])


class TurnFinder:
    def __init__(self, streets: StreetMap, roads: dict[Edge, Road]) -> None:
        self._streets = streets
        self._roads = roads
        self._ways = WayFinder(streets.restrictions)
        self._city = shapely.box(*streets.bounds).buffer(-_FROM_WALLS)

    def _along_inner_roads(self, source: RoadLane, target: RoadLane, way: Way) -> np.ndarray:
        """With corners."""
        start = source.lead_out[-1]
        end = target.lead_in[0]
        stretches = [np.array([start, start + 2 * _entering(source)])]
        for arm in way.through:
            lane = min(source.number, arm.leaving - 1)
            right = self._streets.side * arm.section.lane_offset(arm.at_start, lane)
            trim = min(3, (len(arm.line) - 1) // 2)
            stretches.append(curves.offset(arm.line, right)[trim : len(arm.line) - trim])
        stretches.append(np.array([end - 2 * _leaving(target), end]))
        return curves.resampled(np.concatenate(stretches))

    def _candidates(self, source: RoadLane, target: RoadLane, way: Way) -> Iterator[np.ndarray]:
        """Lines from mouth to mouth, the best first."""
        start = source.lead_out[-1]
        end = target.lead_in[0]
        goes_round = any(arm.street.is_roundabout for arm in way.through)
        if not goes_round:
            yield curves.bend(start, _entering(source), end, _leaving(target))
        if way.through:
            cornered = self._along_inner_roads(source, target, way)
            for sigma in (2.5, 4.0):
                yield curves.eased(curves.smoothed(cornered, sigma), _entering(source), _leaving(target))
        if not goes_round:
            yield from curves.arcs_between(start, _entering(source), end, _leaving(target), radius=TIGHTEST + 0.6)

    def _whole_line(self, source: RoadLane, middle: np.ndarray, target: RoadLane, room: Geometry) -> np.ndarray | None:
        """From the stop line on, if a car can follow it within `room` and clear of all walls."""
        middle = curves.resampled(middle, spacing=0.25)
        if not (shapely.contains_xy(room, middle).all() and shapely.contains_xy(self._city, middle).all()):
            return None
        line = curves.resampled(np.concatenate([source.lead_out, middle, target.lead_in]))
        with_ends = np.concatenate([[line[0] - source.direction], line, [line[-1] + curves.tangents(target.line)[0]]])
        if curves.curvatures(with_ends).max() > 1 / TIGHTEST:
            return None
        return None if len(self._streets.solid.query(shapely.LineString(line), "dwithin", _FROM_WALLS)) else line

    def _rooms(self, junction: Junction) -> list[Geometry]:
        """Where the middle of a path should be, and then where it may be."""
        rooms = [junction.area.buffer(-_FROM_KERB, quad_segs=2)]
        if self._streets.roads_follow_lanes:
            rooms.append(junction.area.buffer(_WIDENING, quad_segs=2))
        shapely.prepare(rooms)
        return rooms

    def _line(self, source: RoadLane, target: RoadLane, way: Way, rooms: list[Geometry]) -> np.ndarray | None:
        for room in rooms:
            for middle in self._candidates(source, target, way):
                line = self._whole_line(source, middle, target, room)
                if line is not None:
                    return line
        return None

    def _lanes(self, arriving_at: Arm) -> list[RoadLane]:
        """From the kerb."""
        return self._roads[arriving_at.edge].lanes[arriving_at]

    def _turning_round(self, junction: Junction) -> Iterator[TurningPath]:
        (arm,) = junction.arms
        if not arm.leaving or junction.mouths[arm] < TURNING_ROOM:
            return
        room = self._rooms(junction)[-1]
        target = self._lanes(arm.opposite)[0]
        for source in self._lanes(arm):
            line = self._whole_line(source, _circle(source, target), target, room)
            if line is not None:
                yield TurningPath(junction, source, target, line, Turn.NONE)

    def paths(self, junction: Junction) -> Iterator[TurningPath]:
        if len(junction.arms) == 1:
            yield from self._turning_round(junction)
            return
        rooms = self._rooms(junction)
        side = self._streets.side
        only_goes_on = len(junction.arms) == 2
        for entry in junction.arms:
            ways = self._ways.ways(junction, entry) if entry.arriving else []
            turns = name_turns(ways)
            sources = self._lanes(entry)
            for way, turn in zip(ways, turns, strict=True):
                if is_against_the_arrows(entry, way, turn, turns):
                    continue
                targets = self._lanes(way.exit.opposite)
                lanes = source_lanes(entry, turn, turns, side)
                for source, target in lane_pairs(lanes, len(targets), turn == far_side(side), fans_out=only_goes_on):
                    line = self._line(sources[source], targets[target], way, rooms)
                    if line is not None:
                        shown = Turn.NONE if only_goes_on else turn
                        yield TurningPath(junction, sources[source], targets[target], line, shown)
