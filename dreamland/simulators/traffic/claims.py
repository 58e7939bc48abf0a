"""Right of way. A vehicle passes its stop line only with a claim on its way through the junction.

A claim is given when the signal or sign allows, when no one else has a claim on a conflicting path, when nothing with
priority is about to arrive, and when there is room beyond the junction. So no two vehicles meet in one, and none has to
stand in one.
"""

import numpy as np

from dreamland.core.compiling import shared
from dreamland.simulators.traffic.car import DT
from dreamland.simulators.traffic.occupancy import A_PERSON, Occupancy, occupy
from dreamland.simulators.traffic.paths import light_of
from dreamland.simulators.traffic.state import CURRENT, PATH_LANES, World
from dreamland.world.actors import LightState
from dreamland.world.lanes import LARGE_LENGTH, NONE, Control, Lanes

LINE_BRAKING = 2.2  # m/s² with which a driver plans to stop at a line
STOP_REACH = 5.0  # m before a stop sign's line, within which a stop counts
STANDING = 0.1  # m/s
_AMBER_BRAKING = 3.5  # m/s²; one who would need more drives on
_RED_BRAKING = 8.0
_LOOK_FROM = 14.0  # m from the line, where one who must give way can see enough to go
_QUEUE_GAP = 2.2  # m between standing vehicles
_SHORT_LANE = 21.0  # m, which hold two cars
_SAFE_GAP = 1.2  # s between clearing a conflict and the arrival of one with priority
_POLITENESS = 2.5  # s for which one waits for a standing vehicle with priority, which may be waiting too
_PATIENCE = 15.0  # s after which others let one in
_STALE = 2.5  # s of standing, after which a claim that is not yet used is given up
_STALE_MIDWAY = 12.0  # likewise, where it then waits with its tail in a junction


@shared
def _may_enter(network: Lanes, lane: np.record, time: float) -> bool:
    return lane.signal == NONE or light_of(network, lane.signal, time) == LightState.GREEN.value


@shared
def review_claim(network: Lanes, vehicle: np.record, time: float) -> None:
    """Give up a claim whose signal has changed while there is still time to stop, or that is not being used."""
    distance = -vehicle.along
    for leg in range(CURRENT + 1, vehicle.claimed + 1):
        before = network.lanes[vehicle.path[leg - 1]]
        distance += before.length
        lane = network.lanes[vehicle.path[leg]]
        if lane.junction == NONE:
            continue
        can_wait = before.length >= vehicle.length + _QUEUE_GAP
        must_stop = vehicle.standing_for > (_STALE if can_wait else _STALE_MIDWAY)
        if lane.signal != NONE and can_wait:
            light = light_of(network, lane.signal, time)
            braking = _AMBER_BRAKING if light == LightState.YELLOW.value else _RED_BRAKING
            can_stop = vehicle.speed**2 < 2 * braking * distance
            must_stop |= light != LightState.GREEN.value and can_stop
        if must_stop:
            vehicle.claimed = leg - 1
            return


@shared
def _is_next_in_line(world: World, occupancy: Occupancy, lane: int, front: float, row: int) -> bool:
    """Whether all who are ahead in this lane may leave it."""
    number = occupancy.firsts[lane]
    while number != NONE:
        occupant = occupancy.occupants[number]
        is_ahead = occupant.front > front and occupant.vehicle not in (row, A_PERSON)
        if is_ahead and not _may_leave(world.vehicles[occupant.vehicle], lane):
            return False
        number = occupant.next
    return True


@shared
def _may_leave(vehicle: np.record, lane: int) -> bool:
    return vehicle.path[vehicle.claimed] != lane


@shared
def _has_room(network: Lanes, world: World, occupancy: Occupancy, lane: int, row: int) -> bool:
    """Whether a lane will hold this vehicle behind all that are in it or bound for it, even if they all stop."""
    room = network.lanes[lane].length - world.vehicles[row].length - _QUEUE_GAP
    number = occupancy.firsts[lane]
    while number != NONE:
        occupant = occupancy.occupants[number]
        if occupant.vehicle not in (row, A_PERSON):
            is_leaving = _may_leave(world.vehicles[occupant.vehicle], lane) and occupant.speed > 1.0
            if not is_leaving:
                room -= occupant.length + _QUEUE_GAP
        number = occupant.next
    return room >= 0


@shared
def _is_in_the_way(
    network: Lanes, world: World, conflict: np.record, occupant: np.record, row: int, distance: float, exit_lane: int
) -> bool:
    """Whether one occupant of a conflicting path keeps back a vehicle that is `distance` from its own path."""
    if occupant.vehicle in (row, A_PERSON) or occupant.front - occupant.length > conflict.other_end:
        return False
    vehicle = world.vehicles[row]
    if conflict.large_only and max(vehicle.length, occupant.length) <= LARGE_LENGTH:
        return False
    if occupant.has_claim:
        return True
    other = world.vehicles[occupant.vehicle]
    # Others let a vehicle in only half of the time, in case something else holds it up for good.
    is_owed_a_turn = other.ready_for > vehicle.ready_for and other.ready_for % (2 * _PATIENCE) > _PATIENCE
    # Room in a full lane goes to whoever has waited longest for it.
    is_first_for_room = other.wants_room_in == exit_lane and other.standing_for > vehicle.standing_for
    if other.is_ready and (is_owed_a_turn or is_first_for_room):
        return True
    if not conflict.gives_way or vehicle.ready_for > _PATIENCE:
        return False
    if not _may_enter(network, network.lanes[conflict.other], world.clock.time):
        return False
    if occupant.speed < 1.0:
        is_polite = vehicle.ready_for < _POLITENESS and vehicle.wants_room_in == NONE
        return is_polite and occupant.front > -STOP_REACH
    to_clear = (distance + conflict.end + vehicle.length) / max(0.8 * vehicle.speed, 4.5)
    return conflict.other_start - occupant.front < occupant.speed * (to_clear + _SAFE_GAP)


@shared
def _is_clear(
    network: Lanes, world: World, occupancy: Occupancy, lane: np.record, row: int, distance: float, exit_lane: int
) -> bool:
    for index in range(lane.first_conflict, lane.end_conflict):
        conflict = network.conflicts[index]
        number = NONE if conflict.same_entry else occupancy.firsts[conflict.other]
        while number != NONE:
            occupant = occupancy.occupants[number]
            if _is_in_the_way(network, world, conflict, occupant, row, distance, exit_lane):
                return False
            number = occupant.next
    return True


@shared
def _last_leg_of_passage(network: Lanes, vehicle: np.record) -> int:
    """The first road lane past the claimed ones that is long enough to stand in. Shorter ones are passed at one go."""
    leg = vehicle.claimed + 2
    while leg + 2 < PATH_LANES and vehicle.path[leg + 2] != NONE:
        if network.lanes[vehicle.path[leg]].length >= vehicle.length + _QUEUE_GAP:
            break
        leg += 2
    return leg


@shared
def _is_ready(network: Lanes, world: World, occupancy: Occupancy, row: int, distance: float) -> bool:
    """Whether its signal or sign, and those ahead in its lane, let a vehicle go."""
    vehicle = world.vehicles[row]
    entry = network.lanes[vehicle.path[vehicle.claimed + 1]]
    if entry.control == Control.STOP and not (vehicle.has_stopped and vehicle.claimed == CURRENT):
        return False
    if entry.control == Control.GIVE_WAY and distance > _LOOK_FROM:
        return False
    if not _may_enter(network, entry, world.clock.time):
        return False
    approach = vehicle.path[vehicle.claimed]
    return _is_next_in_line(world, occupancy, approach, network.lanes[approach].length - distance, row)


@shared
def _may_queue_in(network: Lanes, number: int) -> bool:
    """Whether a vehicle that stands on this path is in the way of none but those who are bound for the same lane."""
    lane = network.lanes[number]
    if lane.control != Control.PRIORITY:
        return False
    for index in range(lane.first_conflict, lane.end_conflict):
        conflict = network.conflicts[index]
        other = network.lanes[conflict.other]
        merges = network.successors[other.first_successor] == network.successors[lane.first_successor]
        if not (conflict.same_entry or conflict.large_only or merges):
            return False
    return True


@shared
def _may_go_on(network: Lanes, world: World, occupancy: Occupancy, row: int, last: int) -> bool:
    """Whether a vehicle that drives to its path's leg `last` will then block no junction."""
    vehicle = world.vehicles[row]
    for leg in range(vehicle.claimed + 2, last, 2):  # a shorter vehicle may be waiting in a lane on the way
        if not _is_next_in_line(world, occupancy, vehicle.path[leg], -np.inf, row):
            return False
    exit_lane = vehicle.path[last]
    if network.lanes[exit_lane].length < vehicle.length + _QUEUE_GAP:  # a dead end, which no vehicle fits
        return True
    if _has_room(network, world, occupancy, exit_lane, row):
        return True
    return last == vehicle.claimed + 2 and _may_queue_in(network, vehicle.path[last - 1])


@shared
def _grant(network: Lanes, occupancy: Occupancy, vehicle: np.record, row: int, distance: float, last: int) -> None:
    front = -distance
    for leg in range(vehicle.claimed + 1, last + 1):
        occupy(occupancy, vehicle.path[leg], row, front, vehicle.length, vehicle.speed, True, True)
        front -= network.lanes[vehicle.path[leg]].length
    vehicle.claimed = last
    vehicle.wants_room_in = NONE
    vehicle.is_ready = False
    vehicle.ready_for = 0.0


@shared
def distance_to_line(network: Lanes, vehicle: np.record) -> float:
    """From its front to the end of what it has claimed."""
    distance = -vehicle.along
    for leg in range(CURRENT, vehicle.claimed + 1):
        distance += network.lanes[vehicle.path[leg]].length
    return distance


@shared
def ask_for_claim(network: Lanes, world: World, occupancy: Occupancy, row: int) -> None:
    """Claim the next junction, if it is near and may be entered."""
    vehicle = world.vehicles[row]
    vehicle.is_ready = False
    distance = distance_to_line(network, vehicle)
    is_near = distance < vehicle.speed**2 / (2 * LINE_BRAKING) + 0.6 * vehicle.speed + STOP_REACH
    # On its way into a short lane it asks at once for the way out, so that the next can follow it in.
    is_passing_through = vehicle.claimed == CURRENT + 1 or vehicle.claimed == CURRENT + 2
    is_passing_through &= network.lanes[vehicle.path[vehicle.claimed]].length < _SHORT_LANE
    if not (is_near or is_passing_through):
        return
    if vehicle.claimed + 2 >= PATH_LANES or vehicle.path[vehicle.claimed + 2] == NONE:
        return
    if vehicle.speed < STANDING and vehicle.claimed == CURRENT:
        vehicle.has_stopped = True
    vehicle.is_ready = _is_ready(network, world, occupancy, row, distance)
    if not vehicle.is_ready:
        return
    last = _last_leg_of_passage(network, vehicle)
    if not _may_go_on(network, world, occupancy, row, last):
        vehicle.wants_room_in = vehicle.path[last]
        vehicle.ready_for = 0.0
        return
    to_path = distance
    for leg in range(vehicle.claimed + 1, last):
        lane = network.lanes[vehicle.path[leg]]
        if not _is_clear(network, world, occupancy, lane, row, to_path, vehicle.path[last]):
            if vehicle.speed < 1.0:
                vehicle.ready_for += DT
            return
        to_path += lane.length
    _grant(network, occupancy, vehicle, row, distance, last)
    vehicle.standing_for = 0.0
