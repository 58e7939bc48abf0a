"""The junctions on a procedural map's route, and which way the route takes through each."""

from __future__ import annotations

import math

from metadrive.component.lane.abs_lane import AbstractLane
from metadrive.component.pgblock.intersection import InterSection
from metadrive.component.pgblock.ramp import Ramp
from metadrive.component.pgblock.roundabout import Roundabout
from metadrive.component.vehicle.base_vehicle import BaseVehicle
from metadrive.utils.math import wrap_to_pi

_STRAIGHT = math.radians(40)  # the most that a way straight on bends
_RAMP_LENGTH = 20.0  # m of the main road that count as a ramp's junction


def junctions_of_route(ego: BaseVehicle) -> list[dict]:
    """For each junction in order, the points where the route enters and leaves it, and the name of its `Turn`.

    As in a city, each mouth of a roundabout is a junction: one turns right onto the ring, goes straight past the
    exits that are not the route's, and turns right to leave.
    """
    road_map = ego.engine.current_map
    graph = road_map.road_network.graph
    blocks = {(start, end): block for block in road_map.blocks for start, end in _roads(block.block_network.graph)}
    nodes = ego.navigation.checkpoints
    junctions = []
    for start, end in zip(nodes[:-1], nodes[1:]):  # noqa: B905, RUF007 (workers may run on Python 3.8)
        lane = graph[start][end][0]
        block = blocks[start, end]
        forks = len(graph[start]) > 1
        if isinstance(block, Ramp):
            merges = sum(start in ends for ends in graph.values()) > 1
            if forks or merges:
                junctions.append(_junction(lane, min(lane.length, _RAMP_LENGTH), "STRAIGHT"))
        elif isinstance(block, Roundabout):
            enters = start == block.pre_block_socket.positive_road.end_node
            if forks or enters:
                junctions.append(_junction(lane, lane.length, "RIGHT" if _bend(lane) < 0 else "STRAIGHT"))
        elif forks and isinstance(block, InterSection):  # of which a T junction is a kind
            junctions.append(_junction(lane, lane.length, _turn(_bend(lane))))
    return junctions


def _roads(graph: dict) -> list[tuple[str, str]]:
    return [(start, end) for start, ends in graph.items() for end in ends]


def _bend(lane: AbstractLane) -> float:
    """Radians to the left."""
    return wrap_to_pi(lane.heading_theta_at(lane.length) - lane.heading_theta_at(0))


def _turn(bend: float) -> str:
    if abs(bend) < _STRAIGHT:
        return "STRAIGHT"
    return "LEFT" if bend > 0 else "RIGHT"


def _junction(lane: AbstractLane, length: float, turn: str) -> dict:
    return {
        "start": list(map(float, lane.position(0, 0))),
        "end": list(map(float, lane.position(length, 0))),
        "turn": turn,
    }
