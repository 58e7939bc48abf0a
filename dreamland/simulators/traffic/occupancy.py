"""Who is in each lane, or about to be. It is made anew for each world at each step, and is all that drivers see."""

from typing import NamedTuple

import numpy as np

from dreamland.core.compiling import shared
from dreamland.simulators.traffic.state import CURRENT, PATH_LANES
from dreamland.world.lanes import NONE, Lanes
from dreamland.world.records import record_type

A_PERSON = -1  # in place of a vehicle's row
_NOTICE = 100.0  # m before a junction, from which a vehicle is announced there

OCCUPANT = record_type(
    front=np.float64,  # along the lane: negative while it is still on its way there
    length=np.float64,
    speed=np.float64,  # along the lane
    vehicle=np.int32,
    lane=np.int32,
    next=np.int32,  # the lane's next occupant, or NONE
    has_claim=np.bool_,  # if not, it only means to come, and can still stop at its line
    is_solid=np.bool_,  # if not, it is an agent that drives beside this lane of its route
)


class Occupancy(NamedTuple):
    """One thread's scratch space. It is empty between worlds."""

    firsts: np.ndarray  # int32 for each lane: its first occupant, or NONE
    occupants: np.ndarray
    used: np.ndarray  # int64 (1,): how many occupants there are

    @classmethod
    def empty(cls, lanes: int, vehicles: int, people: int) -> "Occupancy":
        capacity = 4 * PATH_LANES * vehicles + 32 * people
        return cls(np.full(lanes, NONE, np.int32), np.zeros(capacity, OCCUPANT), np.zeros(1, np.int64))


@shared
def occupy(
    occupancy: Occupancy,
    lane: int,
    vehicle: int,
    front: float,
    length: float,
    speed: float,
    has_claim: bool,
    is_solid: bool,
) -> None:
    row = occupancy.used[0]
    if row < len(occupancy.occupants):
        occupant = occupancy.occupants[row]
        occupant.front = front
        occupant.length = length
        occupant.speed = speed
        occupant.vehicle = vehicle
        occupant.lane = lane
        occupant.next = occupancy.firsts[lane]
        occupant.has_claim = has_claim
        occupant.is_solid = is_solid
        occupancy.firsts[lane] = row
        occupancy.used[0] = row + 1


@shared
def vacate(occupancy: Occupancy) -> None:
    for row in range(occupancy.used[0]):
        occupancy.firsts[occupancy.occupants[row].lane] = NONE
    occupancy.used[0] = 0


@shared
def occupy_path(network: Lanes, occupancy: Occupancy, vehicle: np.record, row: int, is_solid: bool) -> None:
    """Enter a vehicle in the lanes that it covers, those that it has claimed, and the next that it will ask for."""
    path = vehicle.path
    leg = CURRENT
    front = vehicle.along
    while front < vehicle.length and leg > 0 and path[leg - 1] != NONE:
        leg -= 1
        front += network.lanes[path[leg]].length
    while leg <= vehicle.claimed:
        occupy(occupancy, path[leg], row, front, vehicle.length, vehicle.speed, True, is_solid)
        front -= network.lanes[path[leg]].length
        leg += 1
    if leg < PATH_LANES and path[leg] != NONE and front > -_NOTICE:
        occupy(occupancy, path[leg], row, front, vehicle.length, vehicle.speed, False, is_solid)
    if vehicle.change_length > 0:
        front = vehicle.along + vehicle.old_offset
        occupy(occupancy, vehicle.old_lane, row, front, vehicle.length, vehicle.speed, True, True)


@shared
def neighbours(occupancy: Occupancy, lane: int, front: float, row: int) -> tuple[int, int]:
    """The nearest occupants of a lane ahead of and behind a vehicle's `front`. Either may be NONE."""
    leader = follower = NONE
    nearest_rear = np.inf
    nearest_front = -np.inf
    number = occupancy.firsts[lane]
    while number != NONE:
        occupant = occupancy.occupants[number]
        if occupant.vehicle != row and occupant.is_solid:
            if occupant.front <= front:
                if occupant.front > nearest_front:
                    nearest_front = occupant.front
                    follower = number
            elif occupant.front - occupant.length < nearest_rear:
                nearest_rear = occupant.front - occupant.length
                leader = number
        number = occupant.next
    return leader, follower


@shared
def standing_in(occupancy: Occupancy, lane: int) -> int:
    """How many occupants of a lane are all but standing."""
    standing = 0
    number = occupancy.firsts[lane]
    while number != NONE:
        if occupancy.occupants[number].speed < 1.0:
            standing += 1
        number = occupancy.occupants[number].next
    return standing
