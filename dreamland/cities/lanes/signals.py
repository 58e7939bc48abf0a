"""Signal plans. Junctions that are too near to one another for a queue between them share one."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.graph import Arm, Edge
from dreamland.cities.lanes.junctions import Junction
from dreamland.cities.lanes.network import Network
from dreamland.cities.lanes.signs import importance
from dreamland.world.lanes import AMBER_SECONDS

OPPOSITE = math.radians(130)
_SIDE_BY_SIDE = math.radians(50)
_SHORTEST_QUEUE = 27.0  # m of lane between two junctions with plans of their own
_WIDEST_GROUP = 130.0  # m between the nodes of those that share one
_GREEN = 14.0  # s
_MAIN_GREEN = 20.0  # for the most important road
_CROSSING_GREEN = 40.0  # for the traffic at a crossing between junctions
_PEOPLE_ALONE = 8.0
_ALL_RED = 1.5
_WALK = 7.0  # s in which people may start to cross
_WAVE_SPEED = 12.0  # m/s at which the start of the cycle moves across the city, so that neighbours are out of step


@dataclass(frozen=True, eq=False)
class Signal:
    """As `world.lanes.SIGNAL`."""

    cycle: float
    start: float
    green: float


class SignalGroup(NamedTuple):
    """Junctions with one plan. Traffic meets a signal as it enters, and gives way on the short roads within."""

    junctions: list[Junction]
    outer_arms: list[Arm]
    phases: list[list[Arm]]  # the approaches that have green together, the most important first


class SignalPlan(NamedTuple):
    traffic: dict[Arm, Signal]
    people: dict[Arm, Signal]  # who cross the arm


def _angle(network: Network, first: Arm, second: Arm) -> float:
    """Between two arms, from 0 to π."""
    directions = [network.junction_of[arm].outwards(arm) for arm in (first, second)]
    return abs(float(curves.turn_between(*directions)))


def _phases(network: Network, approaches: list[Arm]) -> list[list[Arm]]:
    """Those of one road have green together."""
    phases: list[list[Arm]] = []
    for arm in sorted(approaches, key=importance, reverse=True):
        for phase in phases:
            if not any(_SIDE_BY_SIDE < _angle(network, arm, other) < OPPOSITE for other in phase):
                phase.append(arm)
                break
        else:
            phases.append([arm])
    return phases


def signal_groups(network: Network) -> list[SignalGroup]:
    """Of the junctions that should have signals."""
    groups = DisjointSet(network.signalled)
    links: set[Edge] = set()
    for road in sorted(network.roads.values(), key=lambda road: road.end - road.start):
        first, second = (network.junction_of[arm] for arm in road.edge.arms)
        if road.end - road.start < _SHORTEST_QUEUE and first in groups and second in groups:
            nodes = [node for junction in groups.subset(first) | groups.subset(second) for node in junction.nodes]
            if np.hypot(*np.ptp(nodes, axis=0)) < _WIDEST_GROUP:
                groups.merge(first, second)
                links.add(road.edge)
    members: dict[Junction, list[Junction]] = {}
    for junction in network.signalled:
        members.setdefault(groups[junction], []).append(junction)
    found = []
    for junctions in members.values():
        outer_arms = [arm for junction in junctions for arm in junction.arms if arm.edge not in links]
        approaches = list(filter(network.can_wait_at, outer_arms))
        found.append(SignalGroup(junctions, outer_arms, _phases(network, approaches)))
    return [group for group in found if group.phases]


def _phase_for_walking(network: Network, arm: Arm, phases: list[list[Arm]]) -> int:
    """That whose traffic is most nearly at a right angle to the arm."""
    squareness = [min((math.sin(_angle(network, arm, other)) for other in phase), default=1.0) for phase in phases]
    return int(np.argmax(squareness))


def plan_signals(network: Network, group: SignalGroup) -> SignalPlan:
    """Each road has its turn. People cross a road while another has green, or all wait for them if there is none."""
    phases = group.phases if len(group.phases) > 1 else [*group.phases, []]
    is_only_a_crossing = all(junction.is_signalled_crossing for junction in group.junctions)
    greens = [_CROSSING_GREEN if is_only_a_crossing else _MAIN_GREEN]
    greens += [_GREEN if phase else _PEOPLE_ALONE for phase in phases[1:]]
    lengths = np.array(greens) + AMBER_SECONDS + _ALL_RED
    cycle = float(lengths.sum())
    x, y = group.junctions[0].nodes[0]
    starts = ((np.cumsum(lengths) - lengths + (x + y) / _WAVE_SPEED) % cycle).tolist()
    traffic: dict[Arm, Signal] = {}
    for phase, start, green in zip(phases, starts, greens, strict=True):
        traffic |= dict.fromkeys(phase, Signal(cycle, start, green))
    people = {arm: Signal(cycle, starts[_phase_for_walking(network, arm, phases)], _WALK) for arm in group.outer_arms}
    return SignalPlan(traffic, people)
