"""Who goes first at each junction: signals and their plans, signs, and right of way."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.graph import Arm
from dreamland.cities.lanes.junctions import Junction
from dreamland.cities.lanes.network import Network
from dreamland.cities.lanes.signs import angle_between, arms_with, importance, junctions_with, main_road
from dreamland.cities.lanes.turns import TurningPath
from dreamland.cities.lanes.ways import far_side
from dreamland.world.lanes import AMBER_SECONDS, Control

_SIDE_BY_SIDE = math.radians(30)
_OPPOSITE = math.radians(140)
_GREEN = 14.0  # s
_MAIN_GREEN = 20.0  # for the most important road
_CROSSING_GREEN = 40.0  # for the traffic at a crossing between junctions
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

    side: int  # as in `Lanes`
    mini_roundabouts: set[Junction]
    controls: dict[Arm, Control] = field(default_factory=dict)
    signals: dict[Arm, Signal] = field(default_factory=dict)
    walk_signals: dict[Arm, Signal] = field(default_factory=dict)  # for people who cross the arm

    def gives_way(self, path: TurningPath, other: TurningPath, meets_sooner: bool) -> bool:
        """Whether traffic on one path must let that on another go first, when no signal holds either.

        Args:
            meets_sooner: whether `path` has the shorter way to where they meet.
        """
        has_priority = self.controls[path.source.arm] in (Control.PRIORITY, Control.SIGNAL)
        other_has_priority = self.controls[other.source.arm] in (Control.PRIORITY, Control.SIGNAL)
        if has_priority != other_has_priority:
            return other_has_priority
        is_same_arm = path.source.arm == other.source.arm
        if path.junction.has_roundabout and not is_same_arm:
            return meets_sooner  # the other is going round already
        angle = self.side * float(curves.turn_between(path.source.direction, other.source.direction))
        if path.junction in self.mini_roundabouts and not is_same_arm and abs(angle) < _OPPOSITE:
            return angle < 0
        cuts_across = path.turn == far_side(self.side)
        if cuts_across != (other.turn == far_side(self.side)):
            return cuts_across
        if is_same_arm:
            return path.source.number > other.source.number
        return angle > 0  # to the one that comes from the kerb's side


def phases_of(junction: Junction, approaches: list[Arm]) -> list[list[Arm]]:
    """The approaches that have green together, which are those of one road. The most important come first."""
    phases: list[list[Arm]] = []
    for arm in sorted(approaches, key=importance, reverse=True):
        for phase in phases:
            if not any(_SIDE_BY_SIDE < angle_between(junction, arm, other) < _OPPOSITE for other in phase):
                phase.append(arm)
                break
        else:
            phases.append([arm])
    return phases


def _phase_for_walking(junction: Junction, arm: Arm, phases: list[list[Arm]]) -> int:
    """That whose traffic is most nearly at a right angle to the arm."""
    squareness = [
        min((math.sin(angle_between(junction, arm, other)) for other in phase), default=1.0) for phase in phases
    ]
    return int(np.argmax(squareness))


def _plan_signals(junction: Junction, approaches: list[Arm], rules: Rules) -> None:
    """Each road has its turn. People cross a road while another has green."""
    phases = phases_of(junction, approaches)
    if len(phases) == 1:
        phases.append([])  # for people alone
    greens = [_CROSSING_GREEN if junction.is_signalled_crossing else _MAIN_GREEN] + [_GREEN] * (len(phases) - 1)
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
        rules.walk_signals[arm] = Signal(cycle, starts[_phase_for_walking(junction, arm, phases)], _WALK)


def _with_priority(junction: Junction, signed: set[Arm], rules: Rules) -> set[Arm]:
    """At a junction with no signals. `signed` are the arms on which the map has a stop or give-way sign."""
    arms = set(junction.arms)
    if len(arms) <= 2 or sum(1 for arm in arms if arm.arriving) == 1:
        return arms
    if junction in rules.mini_roundabouts:
        return set()
    main = main_road(junction)
    return arms - signed if signed & main else main


def decide_rules(network: Network, with_signals: Collection[Arm], with_stop_signs: Collection[Arm]) -> Rules:
    """The arguments are the approaches at which a signal or a stop sign stands."""
    junctions = network.junctions
    streets = network.streets
    rules = Rules(streets.side, mini_roundabouts=junctions_with("mini_roundabout", junctions, streets))
    signed = arms_with("stop", junctions, streets) | arms_with("give_way", junctions, streets)
    for junction in junctions:
        approaches = [arm for arm in junction.arms if arm in with_signals]
        first = set() if approaches else _with_priority(junction, signed, rules)
        for arm in junction.arms:
            if arm in with_stop_signs:
                rules.controls[arm] = Control.STOP
            else:
                rules.controls[arm] = Control.PRIORITY if arm in first else Control.GIVE_WAY
        if approaches:
            _plan_signals(junction, approaches, rules)
    return rules
