"""Which junctions and arms the map's signals and signs belong to."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.graph import OFF_THE_LINE, Arm, NodeKind
from dreamland.cities.lanes.junctions import Junction
from dreamland.cities.lanes.streets import MAIN_RANK, MOTORWAY_RANK, Sign, StreetMap

_SIGN_REACH = 35.0  # m past a mouth, within which a mapped signal or sign belongs to the junction
_SAME_ROAD = math.radians(17)  # between the two carriageways of one road


class _Sighting(NamedTuple):
    sign: Sign
    junction: Junction
    arm: Arm
    is_on_the_node: bool


def _stretch_at(junction: Junction, arm: Arm) -> np.ndarray:
    """The points of an arm's line at which a sign is the junction's. A one-way road is more its far end's."""
    share = 0.7 if arm.arriving and not arm.leaving else 0.5
    reach = min(junction.mouths.get(arm, 0.0) + _SIGN_REACH, share * arm.edge.length)
    return arm.line[: int(reach) + 1]


def _sightings(junctions: list[Junction], signs: list[Sign]) -> Iterator[_Sighting]:
    """Each sign that is at a junction of three or more arms, and does not face away from it."""
    owners = [(junction, arm) for junction in junctions if len(junction.arms) > 2 for arm in junction.all_arms]
    if not owners or not signs:
        return
    stretches = [_stretch_at(junction, arm) for junction, arm in owners]
    firsts = np.cumsum([0, *map(len, stretches)])
    tree = KDTree(np.concatenate(stretches))
    for sign in signs:
        distance, nearest = tree.query(sign.place)
        if distance > OFF_THE_LINE:
            continue
        owner = np.searchsorted(firsts, nearest, side="right") - 1
        junction, arm = owners[owner]
        along = nearest - firsts[owner]
        is_on_the_node = math.dist(sign.place, arm.end.node) < 0.1
        if is_on_the_node or sign.direction @ arm.direction(along, over=2) <= 0:
            yield _Sighting(sign, junction, arm, is_on_the_node)


def junctions_with(kind: str, junctions: list[Junction], streets: StreetMap) -> set[Junction]:
    """Those at which the map has a sign of this kind."""
    return {sighting.junction for sighting in _sightings(junctions, streets.signs_of(kind))}


def _is_between_main_roads(junction: Junction) -> bool:
    arms = [arm for arm in junction.arms if arm.end.kind != NodeKind.FLYOVER]
    main_arms = [arm for arm in arms if MAIN_RANK <= arm.street.rank < MOTORWAY_RANK]
    directions = [junction.outwards(arm) for arm in main_arms]
    do_cross = any(abs(first @ second) < 0.7 for first, second in combinations(directions, 2))
    return len(main_arms) >= 3 and len(arms) >= 4 and do_cross


def signalled_junctions(junctions: list[Junction], streets: StreetMap) -> list[Junction]:
    """Those at which the map has signals. In a map with none, those where two main roads cross."""
    if streets.signs_of("signal"):
        chosen = junctions_with("signal", junctions, streets)
    else:
        signed = junctions_with("stop", junctions, streets) | junctions_with("give_way", junctions, streets)
        chosen = {junction for junction in junctions if _is_between_main_roads(junction)} - signed
    return [
        junction
        for junction in junctions
        if junction.is_signalled_crossing or (junction in chosen and not junction.has_roundabout)
    ]


def importance(arm: Arm) -> tuple[bool, int, bool, int]:
    street = arm.street
    return street.is_roundabout, street.rank, not street.is_link, arm.section.lane_count


def angle_between(junction: Junction, first: Arm, second: Arm) -> float:
    """From 0 to π."""
    return abs(float(curves.turn_between(junction.outwards(first), junction.outwards(second))))


def main_road(junction: Junction) -> set[Arm]:
    """The arms that have priority where no sign says: the most important way in and out, the straightest of equals."""
    if junction.has_roundabout:
        return {arm for arm in junction.arms if arm.street.is_roundabout}
    pairs = [
        (first, second)
        for first, second in combinations(junction.arms, 2)
        if (first.arriving and second.leaving) or (first.leaving and second.arriving)
    ]

    def claim(pair: tuple[Arm, Arm]) -> tuple[bool, list[tuple[bool, int, bool, int]], float]:
        angle = angle_between(junction, *pair)
        return angle > 2 * _SAME_ROAD, sorted(map(importance, pair)), round(angle, 1)

    main = set(max(pairs, key=claim, default=()))
    for exit in [arm for arm in main if not arm.arriving]:  # the other carriageway beside it belongs to the road too
        beside = [arm for arm in junction.arms if not arm.leaving and arm.street.rank == exit.street.rank]
        main.update(arm for arm in beside if angle_between(junction, arm, exit) < _SAME_ROAD)
    return main


def arms_with(kind: str, junctions: list[Junction], streets: StreetMap) -> set[Arm]:
    """Those on which the map has a "stop" or a "give_way" sign for the traffic that arrives."""
    arms = set()
    for sign, junction, arm, is_on_the_node in _sightings(junctions, streets.signs_of(kind)):
        if not is_on_the_node:
            arms.add(arm)
        elif sign.is_for_all:
            arms.update(junction.arms)
        else:
            arms.update(set(junction.arms) - main_road(junction))
    return {arm for arm in arms if arm.arriving}
