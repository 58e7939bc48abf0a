"""Changing lanes by MOBIL: when that gains more than it costs those behind, and makes no one brake hard."""

import numpy as np

from dreamland.core.compiling import shared
from dreamland.simulators.traffic.following import braking_for_leader
from dreamland.simulators.traffic.occupancy import A_PERSON, Occupancy, neighbours, occupy
from dreamland.simulators.traffic.paths import along_beside, plan_path, point_in_lane
from dreamland.simulators.traffic.state import CURRENT, World
from dreamland.world.lanes import LARGE_LENGTH, NONE, Lanes

_SECONDS = 3.0  # that a change takes
_SHORTEST = 14.0  # m, likewise
_BEFORE_LINE = 10.0  # m by which it must be over
_POLITENESS = 0.4
_THRESHOLD = 0.25  # m/s²
_KEEP_TO_KERB = 0.15  # m/s²
_WAY_ON = 2.0  # m/s² that it is worth to leave a lane that leads only to a dead end
_SAFE_BRAKING = 2.0  # m/s²
_LEAST_GAP = 3.0  # m


@shared
def _braking_behind(occupancy: Occupancy, vehicle: np.record, front: float, leader: int) -> float:
    if leader == NONE:
        return 0.0
    occupant = occupancy.occupants[leader]
    gap = occupant.front - occupant.length - front
    return np.inf if gap < _LEAST_GAP else braking_for_leader(vehicle, gap, occupant.speed)


@shared
def _gain(network: Lanes, world: World, occupancy: Occupancy, row: int, target: int, braking_now: float) -> float:
    """In m/s², of moving to the `target` lane. It is minus infinity if that is not safe."""
    vehicle = world.vehicles[row]
    own = network.lanes[vehicle.path[CURRENT]]
    lane = network.lanes[target]
    if (own.leads_on and not lane.leads_on) or (vehicle.length > LARGE_LENGTH and not lane.takes_large):
        return -np.inf
    front = along_beside(network, vehicle.path[CURRENT], vehicle.along, target)
    leader, follower = neighbours(occupancy, target, front, row)
    braking = _braking_behind(occupancy, vehicle, front, leader)
    imposed = 0.0
    if follower != NONE:
        occupant = occupancy.occupants[follower]
        gap = front - vehicle.length - occupant.front
        if gap < _LEAST_GAP:
            return -np.inf
        if occupant.vehicle != A_PERSON:
            imposed = braking_for_leader(world.vehicles[occupant.vehicle], gap, vehicle.speed)
    if max(braking, imposed) > _SAFE_BRAKING:
        return -np.inf
    gain = braking_now - braking - _POLITENESS * imposed
    return gain + _WAY_ON if lane.leads_on and not own.leads_on else gain


@shared
def begin_change(network: Lanes, world: World, occupancy: Occupancy, row: int, target: int, length: float) -> None:
    """From now on the vehicle belongs to the `target` lane, and drifts into it over `length` metres."""
    vehicle = world.vehicles[row]
    old = vehicle.path[CURRENT]
    old_x, old_y, _, _ = point_in_lane(network, old, vehicle.along)
    along = along_beside(network, old, vehicle.along, target)
    x, y, cos, sin = point_in_lane(network, target, along)
    vehicle.old_offset = vehicle.along - along
    vehicle.along = along
    vehicle.change_from = (old_x - x) * sin - (old_y - y) * cos
    vehicle.change_length = length
    vehicle.change_done = 0.0
    vehicle.old_lane = old
    vehicle.claimed = CURRENT
    vehicle.path[CURRENT] = target
    plan_path(network, world.clock, vehicle, CURRENT + 1)
    occupy(occupancy, target, row, vehicle.along, vehicle.length, vehicle.speed, True, True)


@shared
def choose_lane(network: Lanes, world: World, occupancy: Occupancy, row: int) -> tuple[int, float]:
    """The lane to change to, or NONE, and the metres that the change would take."""
    vehicle = world.vehicles[row]
    lane = network.lanes[vehicle.path[CURRENT]]
    length = max(_SECONDS * vehicle.speed, _SHORTEST, 2 * vehicle.length)
    stopping = vehicle.speed**2 / 4
    has_road = vehicle.length + 2 < vehicle.along < lane.length - max(length + vehicle.length, stopping) - _BEFORE_LINE
    if not has_road or vehicle.change_length > 0 or vehicle.claimed > CURRENT or vehicle.speed < 2.0:
        return NONE, length
    leader, _ = neighbours(occupancy, vehicle.path[CURRENT], vehicle.along, row)
    if leader != NONE:
        # It must be able to get out before it reaches the one ahead, or it would stand across both lanes.
        occupant = occupancy.occupants[leader]
        if occupant.front - occupant.length - vehicle.along + 2 * occupant.speed < length:
            return NONE, length
    braking_now = _braking_behind(occupancy, vehicle, vehicle.along, leader)
    chosen = NONE
    best = _THRESHOLD
    for target, leaning in ((lane.inner, -_KEEP_TO_KERB), (lane.outer, 2 * _KEEP_TO_KERB)):
        if target != NONE:
            gain = _gain(network, world, occupancy, row, target, braking_now) + leaning
            if gain > best:
                best = gain
                chosen = target
    return chosen, length
