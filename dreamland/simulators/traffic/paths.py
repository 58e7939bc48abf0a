"""The lanes that a vehicle takes: choosing them, moving along them, and finding a place on them."""

import math

import numpy as np

from dreamland.core.compiling import shared
from dreamland.simulators.traffic.chance import uniform
from dreamland.simulators.traffic.state import CURRENT, PATH_LANES
from dreamland.world.actors import LightState
from dreamland.world.lanes import AMBER_SECONDS, LARGE_LENGTH, NONE, Lanes, Turn

_STRAIGHT_ON = 2.5  # times as likely as a turn
LAST_RESORT = 1e-6  # likewise, of a dead end
_AXLES = (0.15, 0.85)  # as shares of a vehicle's length from its front


@shared
def point_in_lane(network: Lanes, number: int, along: float) -> tuple[float, float, float, float]:
    """The x, y, cos and sin of a lane's middle. Past its ends, it goes straight on."""
    lane = network.lanes[number]
    at = along * lane.pieces / lane.length
    piece = min(max(int(at), 0), lane.pieces - 1)
    share = at - piece
    first = network.points[lane.first_point + piece]
    last = network.points[lane.first_point + piece + 1]
    turned = min(max(share, 0.0), 1.0)
    return (
        first.x + share * (last.x - first.x),
        first.y + share * (last.y - first.y),
        first.cos + turned * (last.cos - first.cos),
        first.sin + turned * (last.sin - first.sin),
    )


@shared
def point_on_path(network: Lanes, vehicle: np.record, ahead: float) -> tuple[float, float, float, float]:
    """The same, `ahead` metres from a vehicle's front along its path. That may be negative."""
    path = vehicle.path
    leg = CURRENT
    along = vehicle.along + ahead
    while along < 0 and leg > 0 and path[leg - 1] != NONE:
        leg -= 1
        along += network.lanes[path[leg]].length
    while along > network.lanes[path[leg]].length and leg + 1 < PATH_LANES and path[leg + 1] != NONE:
        along -= network.lanes[path[leg]].length
        leg += 1
    return point_in_lane(network, path[leg], along)


@shared
def along_beside(network: Lanes, number: int, along: float, neighbour: int) -> float:
    """The place in a neighbouring lane that is level with a place in this one."""
    x, y, _, _ = point_in_lane(network, number, along)
    guess = along * network.lanes[neighbour].length / network.lanes[number].length
    near_x, near_y, cos, sin = point_in_lane(network, neighbour, guess)
    return guess + (x - near_x) * cos + (y - near_y) * sin


@shared
def _axle(network: Lanes, vehicle: np.record, behind: float) -> tuple[float, float]:
    x, y, cos, sin = point_on_path(network, vehicle, -behind)
    right = vehicle.bias
    if vehicle.change_length > 0:
        share = min(max((vehicle.change_done - behind) / vehicle.change_length, 0.0), 1.0)
        right += vehicle.change_from * (1 - share * share * (3 - 2 * share))
    return x + right * sin, y - right * cos


@shared
def set_pose(network: Lanes, vehicle: np.record) -> None:
    """Stand a vehicle with both of its axles on its path."""
    front_x, front_y = _axle(network, vehicle, _AXLES[0] * vehicle.length)
    rear_x, rear_y = _axle(network, vehicle, _AXLES[1] * vehicle.length)
    scale = 1 / math.sqrt((front_x - rear_x) ** 2 + (front_y - rear_y) ** 2 + 1e-12)
    vehicle.x = (front_x + rear_x) / 2
    vehicle.y = (front_y + rear_y) / 2
    vehicle.cos = (front_x - rear_x) * scale
    vehicle.sin = (front_y - rear_y) * scale


@shared
def choose_successor(network: Lanes, clock: np.record, number: int, is_large: bool, dead_end: float) -> int:
    """A lane that this one leads into, or NONE. Main roads and going straight on are likelier.

    `dead_end` is how likely a lane that leads only to a dead end is, beside others.
    """
    lane = network.lanes[number]
    if lane.end_successor - lane.first_successor == 1:
        return network.successors[lane.first_successor]
    chosen = NONE
    total = 0.0
    for row in range(lane.first_successor, lane.end_successor):
        successor = network.lanes[network.successors[row]]
        if successor.takes_large or not is_large:
            weight = successor.popularity * (_STRAIGHT_ON if successor.turn == Turn.STRAIGHT else 1.0)
            if not successor.leads_on:
                weight *= dead_end
            total += weight
            if uniform(clock, 0.0, total) <= weight:
                chosen = network.successors[row]
    return chosen


@shared
def plan_path(network: Lanes, clock: np.record, vehicle: np.record, first: int, dead_end: float = LAST_RESORT) -> None:
    """Choose the path's lanes from its leg `first` on."""
    is_large = vehicle.length > LARGE_LENGTH
    path = vehicle.path
    for leg in range(first, PATH_LANES):
        last = path[leg - 1]
        path[leg] = NONE if last == NONE else choose_successor(network, clock, last, is_large, dead_end)


@shared
def enter_next_lane(network: Lanes, vehicle: np.record) -> None:
    """For a vehicle whose front has passed the end of its lane. The caller fills in the path's last leg."""
    path = vehicle.path
    vehicle.along -= network.lanes[path[CURRENT]].length
    for leg in range(PATH_LANES - 1):
        path[leg] = path[leg + 1]
    vehicle.claimed = max(vehicle.claimed - 1, CURRENT)
    vehicle.has_stopped = False
    vehicle.ready_for = 0.0
    vehicle.wants_room_in = NONE


@shared
def light_of(network: Lanes, number: int, time: float) -> int:
    """The `LightState` of a signal."""
    signal = network.signals[number]
    cycles = (time - signal.start) / signal.cycle
    since_green = (cycles - math.floor(cycles)) * signal.cycle
    if since_green < signal.green:
        return LightState.GREEN.value
    return LightState.YELLOW.value if since_green < signal.green + AMBER_SECONDS else LightState.RED.value
