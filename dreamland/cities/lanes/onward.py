"""Which lanes lead on for ever, and the paths that let more of them do so."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from dreamland.cities.lanes.roads import RoadLane
from dreamland.cities.lanes.turns import TurnFinder, TurningPath
from dreamland.world.lanes import Turn


def leading_on(usable: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Those of the `usable` lanes from which one can drive on for ever, given each link's source and target."""
    while True:
        has_a_way_on = np.zeros_like(usable)
        has_a_way_on[sources[usable[targets]]] = True
        if (has_a_way_on | ~usable).all():
            return usable
        usable = usable & has_a_way_on


def _other_targets(path: TurningPath, finder: TurnFinder) -> list[RoadLane]:
    """The lanes beside its target that a driver might as well enter, the nearest first."""
    farthest = 3 if path.turn in (Turn.LEFT, Turn.RIGHT) else 1
    shifts = {lane: abs(lane.number - path.target.number) for lane in finder.lanes(path.target.arm)}
    return sorted((lane for lane, shift in shifts.items() if 0 < shift <= farthest), key=shifts.__getitem__)


def paths_onward(road_lanes: list[RoadLane], paths: list[TurningPath], finder: TurnFinder) -> Iterator[TurningPath]:
    """One more path for each lane whose own lead only out of the city, as into a lane that must turn off."""
    numbers = {lane: number for number, lane in enumerate(road_lanes)}
    paths_from = defaultdict(list)
    links = []
    for path in paths:
        paths_from[path.source].append(path)
        links += [(numbers[path.source], numbers[lane]) for lane in (path.target, *_other_targets(path, finder))]
    sources, targets = np.array(links, np.int64).reshape(-1, 2).T
    can_lead_on = leading_on(np.ones(len(road_lanes), bool), sources, targets)
    for own in paths_from.values():
        if any(can_lead_on[numbers[path.target]] for path in own):
            continue
        choices = [(path, lane) for path in own for lane in _other_targets(path, finder) if can_lead_on[numbers[lane]]]
        for path, lane in choices:
            if other := finder.redirected(path, lane):
                yield other
                break
