"""Who goes first at each junction: signals, signs, and right of way."""

from collections.abc import Collection
from dataclasses import dataclass, field

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.graph import Arm
from dreamland.cities.lanes.junctions import Junction
from dreamland.cities.lanes.network import Network
from dreamland.cities.lanes.signals import OPPOSITE, Signal, SignalGroup, plan_signals
from dreamland.cities.lanes.signs import arms_with, junctions_with, main_road
from dreamland.cities.lanes.turns import TurningPath
from dreamland.cities.lanes.ways import far_side
from dreamland.world.lanes import Control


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
        if path.junction in self.mini_roundabouts and not is_same_arm and abs(angle) < OPPOSITE:
            return angle < 0
        cuts_across = path.turn == far_side(self.side)
        if cuts_across != (other.turn == far_side(self.side)):
            return cuts_across
        if is_same_arm:
            return path.source.number > other.source.number
        return angle > 0  # to the one that comes from the kerb's side


def _with_priority(junction: Junction, signed: set[Arm], rules: Rules) -> set[Arm]:
    """At a junction with no signals. `signed` are the arms on which the map has a stop or give-way sign."""
    arms = set(junction.arms)
    if len(arms) <= 2 or sum(1 for arm in arms if arm.arriving) == 1:
        return arms
    if junction in rules.mini_roundabouts:
        return set()
    main = main_road(junction)
    return arms - signed if signed & main else main


def decide_rules(network: Network, groups: list[SignalGroup], with_stop_signs: Collection[Arm]) -> Rules:
    """Given the groups whose signals stand, and the approaches at which a stop sign does."""
    junctions = network.junctions
    streets = network.streets
    rules = Rules(streets.side, mini_roundabouts=junctions_with("mini_roundabout", junctions, streets))
    signed = arms_with("stop", junctions, streets) | arms_with("give_way", junctions, streets)
    for group in groups:
        plan = plan_signals(network, group)
        rules.signals |= plan.traffic
        rules.walk_signals |= plan.people
    for junction in junctions:
        has_signals = any(arm in rules.signals for arm in junction.arms)
        first = set() if has_signals and len(junction.arms) > 2 else _with_priority(junction, signed, rules)
        for arm in junction.arms:
            if arm in rules.signals:
                rules.controls[arm] = Control.SIGNAL
            elif arm in with_stop_signs:
                rules.controls[arm] = Control.STOP
            else:
                rules.controls[arm] = Control.PRIORITY if arm in first else Control.GIVE_WAY
    return rules
