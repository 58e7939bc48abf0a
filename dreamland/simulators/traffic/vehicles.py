"""A step of the vehicles that no agent drives."""

import numpy as np

from dreamland.core.compiling import shared
from dreamland.simulators.traffic.car import DT
from dreamland.simulators.traffic.claims import STANDING, ask_for_claim, review_claim
from dreamland.simulators.traffic.following import choose_acceleration
from dreamland.simulators.traffic.occupancy import Occupancy, standing_in
from dreamland.simulators.traffic.overtaking import begin_change, choose_lane
from dreamland.simulators.traffic.paths import enter_next_lane, plan_path, set_pose
from dreamland.simulators.traffic.state import CURRENT, PATH_LANES, World
from dreamland.world.lanes import NONE, Lanes

_THINK_EVERY = 10  # steps between a driver's thoughts of another lane or another way
_DETOUR_AFTER = 6.0  # s of waiting for room, after which a driver tries any other way
_DETOUR_DEAD_END = 0.3
_JAM = 4  # standing vehicles, for which drivers avoid a lane


@shared
def note_standing(vehicle: np.record) -> None:
    vehicle.standing_for = vehicle.standing_for + DT if vehicle.speed < STANDING else 0.0


@shared
def move_vehicle(network: Lanes, clock: np.record, vehicle: np.record) -> None:
    """Apply the acceleration that was decided."""
    speed = max(vehicle.speed + vehicle.acceleration * DT, 0.0)
    distance = (vehicle.speed + speed) / 2 * DT
    vehicle.speed = speed
    note_standing(vehicle)
    if distance == 0:
        return
    vehicle.along += distance
    while vehicle.along > network.lanes[vehicle.path[CURRENT]].length:
        if vehicle.claimed == CURRENT:
            vehicle.along = network.lanes[vehicle.path[CURRENT]].length
            vehicle.speed = 0.0
            break
        enter_next_lane(network, vehicle)
        plan_path(network, clock, vehicle, PATH_LANES - 1)
        vehicle.change_length = 0.0
    if vehicle.change_length > 0:
        vehicle.change_done += distance
        if vehicle.change_done > vehicle.change_length + vehicle.length:
            vehicle.change_length = 0.0
    set_pose(network, vehicle)


@shared
def _is_bound_for_a_jam(occupancy: Occupancy, vehicle: np.record) -> bool:
    """Past either of its next two junctions. One who stands at the line has chosen, and others reckon with that."""
    for leg in range(vehicle.claimed + 2, min(vehicle.claimed + 5, PATH_LANES), 2):
        if vehicle.path[leg] != NONE and standing_in(occupancy, vehicle.path[leg]) >= _JAM:
            return not vehicle.is_ready
    return False


@shared
def _think(network: Lanes, world: World, occupancy: Occupancy, row: int) -> None:
    vehicle = world.vehicles[row]
    lane = network.lanes[vehicle.path[CURRENT]]
    lacks_room = vehicle.is_ready and vehicle.wants_room_in != NONE and vehicle.ready_for == 0
    if lacks_room and vehicle.standing_for > _DETOUR_AFTER:
        plan_path(network, world.clock, vehicle, vehicle.claimed + 1, _DETOUR_DEAD_END)
    elif _is_bound_for_a_jam(occupancy, vehicle):
        plan_path(network, world.clock, vehicle, vehicle.claimed + 1)
    if (lane.inner != NONE or lane.outer != NONE) and vehicle.bias == 0:
        target, length = choose_lane(network, world, occupancy, row)
        if target != NONE:
            begin_change(network, world, occupancy, row, target, length)


@shared
def decide(network: Lanes, world: World, occupancy: Occupancy, row: int, may_choose_its_way: bool) -> None:
    """Settle a vehicle's lane, its claims and its acceleration for the next step.

    An agent's vehicle has this done too. Its claims are its right of way, and its acceleration is the expert's.
    """
    vehicle = world.vehicles[row]
    if may_choose_its_way and (world.clock.steps + row) % _THINK_EVERY == 0:
        _think(network, world, occupancy, row)
    claimed = vehicle.claimed
    review_claim(network, vehicle, world.clock.time)
    if vehicle.claimed == claimed:  # one who gives up a claim lets the others ask first
        ask_for_claim(network, world, occupancy, row)
    vehicle.acceleration = choose_acceleration(network, occupancy, vehicle, row)
