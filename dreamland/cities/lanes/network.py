"""A city's roads, junctions and kerbs: all of its lanes' shape, which is settled before anything stands beside them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dreamland.cities.lanes.graph import Arm, Edge, street_graph
from dreamland.cities.lanes.junctions import Junction, fit_junctions
from dreamland.cities.lanes.paving import Paving, pave
from dreamland.cities.lanes.roads import Road, RoadLane, lay_roads
from dreamland.cities.lanes.signs import signalled_junctions
from dreamland.cities.lanes.streets import StreetMap
from dreamland.cities.lanes.sweeps import LargeSweeps, large_sweeps, without_strays
from dreamland.cities.lanes.turns import TurnFinder, TurningPath

_SHORTEST_APPROACH = 7.5  # m; on a shorter lane no car can wait, so it has no signal or stop sign of its own


@dataclass(frozen=True, eq=False)
class Network:
    streets: StreetMap
    junctions: list[Junction]
    signalled: list[Junction]  # those that should have signals
    roads: dict[Edge, Road]
    road_lanes: list[RoadLane]
    paths: list[TurningPath]
    paving: Paving

    @cached_property
    def lines(self) -> list[np.ndarray]:
        """The middles of all lanes, as `Lanes` numbers them."""
        return [lane.line for lane in self.road_lanes] + [path.line for path in self.paths]

    @cached_property
    def large_sweeps(self) -> LargeSweeps:
        return large_sweeps(self.road_lanes, self.paths)

    @cached_property
    def entries(self) -> set[Arm]:
        """The arms from which a path starts."""
        return {path.source.arm for path in self.paths}

    @cached_property
    def junction_of(self) -> dict[Arm, Junction]:
        return {arm: junction for junction in self.junctions for arm in junction.arms}

    def arriving_at(self, arm: Arm) -> list[RoadLane]:
        """From the kerb."""
        return self.roads[arm.edge].lanes[arm]

    def can_wait_at(self, arm: Arm) -> bool:
        """Whether traffic enters a junction by this arm, and has room to stand before it."""
        road = self.roads[arm.edge]
        return arm in self.entries and road.end - road.start > _SHORTEST_APPROACH


def plan_network(streets: StreetMap) -> Network:
    junctions = fit_junctions(street_graph(streets), streets)
    signalled = signalled_junctions(junctions, streets)
    roads = lay_roads(junctions, signalled, streets)
    road_lanes = [lane for road in roads.values() for lanes in road.lanes.values() for lane in lanes]
    finder = TurnFinder(streets, roads)
    paths = without_strays(road_lanes, [path for junction in junctions for path in finder.paths(junction)])
    return Network(
        streets=streets,
        junctions=junctions,
        signalled=signalled,
        roads=roads,
        road_lanes=road_lanes,
        paths=paths,
        paving=pave(streets, junctions, paths),
    )
