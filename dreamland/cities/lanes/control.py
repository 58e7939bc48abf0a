"""Who goes first at each junction: signals and their plans, signs, and right of way."""

import math
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.graph import Arm, Edge
from dreamland.cities.lanes.junctions import Junction
from dreamland.cities.lanes.roads import Road
from dreamland.cities.lanes.streets import StreetMap
from dreamland.cities.lanes.turns import TurningPath
from dreamland.world.lanes import AMBER_SECONDS, Control, Turn

_SIGN_REACH = 20.0  # m past a mouth, within which a mapped signal or sign belongs to the junction
_SHORTEST_APPROACH = 7.5  # m; on a shorter lane no car can wait, so it has no signal or stop sign of its own
_OPPOSITE = math.radians(140)
_GREEN = 14.0  # s
_MAIN_GREEN = 20.0  # for the most important road
_ALL_RED = 1.5
_WALK = 7.0  # s in which people may start to cross


@dataclass(frozen=True, eq=False)
class Signal:
    """As `world.lanes.SIGNAL`."""

    cycle: float
    start: float
    green: float


@dataclass(eq=False)
class Rules:
    """What governs each arm of every junction."""

    controls: dict[Arm, Control] = field(default_factory=dict)
    signals: dict[Arm, Signal] = field(default_factory=dict)
    walk_signals: dict[Arm, Signal] = field(default_factory=dict)  # for people who cross the arm


def _nearest_arms(junctions: list[Junction], points: np.ndarray) -> list[tuple[Junction, Arm, float]]:
    """For each point at a real junction: that junction, the arm that it is on, and its metres from that arm's node."""
    owners = []
    places = []
    for junction in junctions:
        for arm in junction.arms if len(junction.arms) > 2 else ():
            stretch = arm.line[: int(min(junction.mouths[arm] + _SIGN_REACH, arm.edge.length / 2)) + 1]
            owners += [(junction, arm, float(along)) for along in range(len(stretch))]
            places.append(stretch)
    if not places or not len(points):
        return []
    distances, nearest = KDTree(np.concatenate(places)).query(points, distance_upper_bound=3.0)
    return [owners[number] for number in nearest[np.isfinite(distances)].tolist()]


def signalled_junctions(junctions: list[Junction], streets: StreetMap) -> set[Junction]:
    """Those at which the map has signals. In a map with none, those where two main roads cross."""
    if len(streets.signals):
        chosen = {junction for junction, _, _ in _nearest_arms(junctions, streets.signals)}
    else:
        chosen = set()
        for junction in junctions:
            main_arms = sum(1 <= arm.edge.street.rank < 5 for arm in junction.arms)
            if main_arms >= 3 and len(junction.arms) >= 4:
                chosen.add(junction)
    return {junction for junction in chosen if not junction.has_roundabout}


def _importance(arm: Arm) -> tuple[bool, int, int]:
    return arm.edge.street.is_roundabout, arm.edge.street.rank, arm.arriving + arm.leaving


def _angle(junction: Junction, first: Arm, second: Arm) -> float:
    """Between two arms, from 0 to π."""
    directions = [arm.direction(junction.mouths[arm]) for arm in (first, second)]
    return abs(float(curves.turn_between(*directions)))


def _main_road(junction: Junction) -> set[Arm]:
    """The arms that have priority: the two most important and, among equals, the most nearly in line."""
    if junction.has_roundabout:
        return {arm for arm in junction.arms if arm.edge.street.is_roundabout}
    pair = max(
        combinations(junction.arms, 2),
        key=lambda pair: (sorted(map(_importance, pair)), round(_angle(junction, *pair), 1)),
    )
    # The other carriageway of the same road belongs to it too.
    return {
        arm
        for arm in junction.arms
        for main in pair
        if arm == main or (not arm.leaving and not main.arriving and _angle(junction, arm, main) < 0.3)
    }


def _plan_signals(junction: Junction, approaches: list[Arm], rules: Rules) -> None:
    """Each road has its turn, both ways at once. People cross a road while another has green."""
    phases: list[list[Arm]] = []
    for arm in sorted(approaches, key=_importance, reverse=True):
        facing = [phase for phase in phases if len(phase) == 1 and _angle(junction, arm, phase[0]) > _OPPOSITE]
        if facing:
            facing[0].append(arm)
        else:
            phases.append([arm])
    if len(phases) == 1:
        phases.append([])  # for people alone
    greens = [_MAIN_GREEN] + [_GREEN] * (len(phases) - 1)
    lengths = np.array(greens) + AMBER_SECONDS + _ALL_RED
    cycle = float(lengths.sum())
    x, y = junction.nodes[0]
    starts = ((np.cumsum(lengths) - lengths + (x + y) / 12) % cycle).tolist()  # neighbours are out of step
    for phase, start, green in zip(phases, starts, greens, strict=True):
        signal = Signal(cycle, start, green)
        for arm in phase:
            rules.controls[arm] = Control.SIGNAL
            rules.signals[arm] = signal
    for arm in junction.arms:

        def across(number: int, arm: Arm = arm) -> float:
            """1 if a phase's traffic runs at a right angle to the arm, and 0 if along it."""
            return min((math.sin(_angle(junction, arm, other)) for other in phases[number]), default=1.0)

        rules.walk_signals[arm] = Signal(cycle, starts[max(range(len(phases)), key=across)], _WALK)


def decide_rules(
    junctions: list[Junction], signalled: set[Junction], roads: dict[Edge, Road], streets: StreetMap
) -> Rules:
    rules = Rules()
    stops = set()
    for junction, arm, along in _nearest_arms(junctions, streets.stop_signs):
        stops.update(junction.arms if along < 1 else [arm])  # a sign on the node itself is for all
    for junction in junctions:
        if len(junction.arms) <= 2:
            rules.controls |= dict.fromkeys(junction.arms, Control.PRIORITY)
            continue
        can_wait = [
            arm
            for arm in junction.arms
            if arm.arriving and roads[arm.edge].end - roads[arm.edge].start > _SHORTEST_APPROACH
        ]
        main = set() if junction in signalled or stops.intersection(_main_road(junction)) else _main_road(junction)
        if junction not in signalled and stops.intersection(junction.arms):
            main = set(junction.arms) - stops
        for arm in junction.arms:
            rules.controls[arm] = Control.PRIORITY if arm in main else Control.GIVE_WAY
            if arm in stops and arm in can_wait:
                rules.controls[arm] = Control.STOP
        if junction in signalled and can_wait:
            _plan_signals(junction, can_wait, rules)
    return rules


def gives_way(path: TurningPath, other: TurningPath, rules: Rules, side: int) -> bool:
    """Whether traffic on one path must let that on another go first, when no signal holds either."""
    has_priority, other_has_priority = (
        rules.controls[own.source.arm] in (Control.PRIORITY, Control.SIGNAL) for own in (path, other)
    )
    if has_priority != other_has_priority:
        return other_has_priority
    far_side = Turn.LEFT if side == 1 else Turn.RIGHT
    if (path.turn == far_side) != (other.turn == far_side):
        return path.turn == far_side
    if path.source.arm == other.source.arm:
        return path.source.number > other.source.number
    # To the one that comes from the kerb's side.
    return side * float(curves.turn_between(path.line[1] - path.line[0], other.line[1] - other.line[0])) > 0
