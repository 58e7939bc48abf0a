"""A city's roads, junctions and rules, from which both its `Lanes` and its paint are made."""

from dataclasses import dataclass

import numpy as np

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.control import Rules, decide_rules, signalled_junctions
from dreamland.cities.lanes.graph import street_graph
from dreamland.cities.lanes.junctions import Junction, fit_junctions
from dreamland.cities.lanes.overlaps import overlaps
from dreamland.cities.lanes.roads import Road, RoadLane, lay_roads
from dreamland.cities.lanes.streets import StreetMap
from dreamland.cities.lanes.turns import TurnFinder, TurningPath


@dataclass(frozen=True, eq=False)
class Network:
    streets: StreetMap
    junctions: list[Junction]
    roads: list[Road]
    road_lanes: list[RoadLane]
    paths: list[TurningPath]
    rules: Rules


def swept_half_width(line: np.ndarray, large: bool) -> float:
    """Metres on either side of a line that a vehicle on it may cover. In a bend its body cuts the corner."""
    curvature = float(curves.curvatures(line).max())
    return 1.3 + min(7.5 * curvature, 1.3) if large else 1.05 + 1.4 * curvature


def strays(road_lanes: list[RoadLane], paths: list[TurningPath], large: bool) -> set[TurningPath]:
    """The paths on which a vehicle could touch one in a road lane that the path neither leaves nor enters."""
    lines = [lane.line for lane in road_lanes] + [path.line for path in paths]
    reaches = [1.05] * len(road_lanes) + [swept_half_width(path.line, large) for path in paths]
    found = overlaps(lines, np.array(reaches), first_other=len(road_lanes))
    straying = set()
    for lane, other in found[found["line"] < len(road_lanes)][["line", "other"]].tolist():
        path = paths[other - len(road_lanes)]
        if road_lanes[lane] not in (path.source, path.target):
            straying.add(path)
    return straying


def plan_network(streets: StreetMap) -> Network:
    edges, flyovers = street_graph(streets)
    junctions = fit_junctions(edges)
    signalled = signalled_junctions(junctions, streets)
    signalled_arms = {arm for junction in signalled for arm in junction.arms}
    roads = lay_roads(junctions, streets.crossings, signalled_arms, streets.side)
    road_lanes = [lane for road in roads.values() for lanes in road.lanes.values() for lane in lanes]
    finder = TurnFinder(streets, roads, flyovers)
    paths = [path for junction in junctions for path in finder.paths(junction)]
    straying = strays(road_lanes, paths, large=False)
    return Network(
        streets=streets,
        junctions=junctions,
        roads=list(roads.values()),
        road_lanes=road_lanes,
        paths=[path for path in paths if path not in straying],
        rules=decide_rules(junctions, signalled, roads, streets),
    )
