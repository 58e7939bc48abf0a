"""Keeping traffic up around the agents. Whoever falls behind is moved to somewhere near, both out of sight."""

import math
from typing import Any

import numpy as np

from dreamland.core.compiling import hot_kernel, shared
from dreamland.simulators.traffic.chance import below, happens, mixed, uniform
from dreamland.simulators.traffic.district import District
from dreamland.simulators.traffic.following import wanted_speed
from dreamland.simulators.traffic.grid import Grid, items_near, lines_near
from dreamland.simulators.traffic.occupancy import Occupancy, neighbours, occupy_path, standing_in
from dreamland.simulators.traffic.paths import plan_path, point_on_path, set_pose
from dreamland.simulators.traffic.people import PERSON_WIDTH, place_on_walkway
from dreamland.simulators.traffic.sight import SIGHT, is_hidden, nearest_agent
from dreamland.simulators.traffic.state import CURRENT, World
from dreamland.world.lanes import LARGE_LENGTH, NONE, Lanes
from dreamland.world.semantics import SemanticClass as Kind

# Ids stay within 16 bits, as data sets store them: those who move, then traffic lights, and then parked cars.
FIRST_HEAD_ID = 20_000
FIRST_PARKED_ID = 30_000
END_OF_IDS = 60_000
_VEHICLES_WITHIN = 130.0  # m from a point on an agent's way
_CONGESTED_WITHIN = 450.0  # likewise, so that new vehicles do not feed a jam
_CONGESTED = 0.3  # the share of a world's vehicles that then stand
_PEOPLE_WITHIN = 70.0
_NEAR = 40.0  # m from the agent to that point
_FAR = SIGHT + 40  # likewise, where nothing nearer is hidden
_VEHICLES_UNTIL = 160.0  # m from all agents and from the way ahead, beyond which they are moved
_PEOPLE_UNTIL = 110.0
_STRANDED = 45.0  # s of standing, after which a vehicle is moved too
_JAM = 2  # standing vehicles, with which a lane gets no new ones
_CHECK_EVERY = 20  # steps
_TRIES = 10  # at each check
_FIRST_TRIES = 80  # at a reset

MODEL = np.dtype(
    [("kind", np.int32)]
    + [(name, np.float64) for name in ("share", "length", "width", "height", "top_speed", "eagerness")],
    align=True,
)
MODELS: Any = np.array(  # Numba reads a row's fields as attributes
    [
        (Kind.CAR, 0.30, 4.6, 1.82, 1.44, 40, 1.9),  # saloon
        (Kind.CAR, 0.24, 4.1, 1.74, 1.52, 40, 1.7),  # hatchback
        (Kind.CAR, 0.20, 4.7, 1.90, 1.72, 40, 1.8),  # SUV
        (Kind.CAR, 0.09, 5.2, 1.98, 2.20, 30, 1.5),  # van
        (Kind.TRUCK, 0.05, 7.2, 2.30, 3.00, 22, 1.1),
        (Kind.BUS, 0.04, 11.0, 2.45, 3.10, 20, 1.1),
        (Kind.MOTORCYCLE, 0.03, 2.1, 0.80, 1.55, 40, 2.4),
        (Kind.BICYCLE, 0.05, 1.75, 0.60, 1.72, 5.5, 1.0),
    ],
    MODEL,
)
_PARKED_MODELS = 4  # the first ones
_CYCLING_LIMIT = 14.0  # m/s; there are no cyclists on faster roads
_CYCLIST_BIAS = 0.65  # m towards the kerb


@shared
def parked_model(clock: np.record, bay: int) -> int:
    """The row of `MODELS` that stands in a bay through this episode, or NONE. From 25% to 60% of the bays are taken."""
    draw = int(mixed(clock.seed + np.uint64(bay)) & np.uint64(0xFFFF))
    if draw & 0xFF >= 64 + int(clock.seed % np.uint64(90)):
        return NONE
    return min((draw >> 8) // 75, _PARKED_MODELS - 1)


@shared
def _is_taken(world: World, number: int) -> bool:
    is_taken = number <= len(world.agents)  # agents have the first ids, by their rows
    for row in range(len(world.vehicles)):
        is_taken |= world.vehicles[row].id == number
    for row in range(len(world.people)):
        is_taken |= world.people[row].id == number
    return is_taken


@shared
def new_id(world: World) -> int:
    clock = world.clock
    clock.last_id = max(clock.last_id + 1, len(world.agents) + 1)
    if clock.last_id < FIRST_HEAD_ID:
        return clock.last_id
    while _is_taken(world, clock.last_id % FIRST_HEAD_ID):  # the ids have gone round
        clock.last_id += 1
    return clock.last_id % FIRST_HEAD_ID


@shared
def random_item(grid: Grid, clock: np.record, x: float, y: float, reach: float) -> int:
    """The row of an item in about a square around a point, or NONE."""
    first_line, end_line = lines_near(grid, y, reach)
    first, end = items_near(grid, first_line + below(clock, end_line - first_line), x, reach)
    return first + below(clock, end - first) if end > first else NONE


@shared
def random_agent(world: World) -> int:
    """The row of one that is in the world, or NONE."""
    count = len(world.agents)
    first = below(world.clock, count)
    for turn in range(count):
        if world.vehicles[(first + turn) % count].id > 0:
            return (first + turn) % count
    return NONE


@shared
def _point_ahead(network: Lanes, world: World, ahead: float) -> tuple[float, float]:
    """On the route of one of the agents."""
    x, y, _, _ = point_on_path(network, world.vehicles[random_agent(world)], ahead)
    return x, y


@shared
def _look_ahead(attempt: int, tries: int) -> float:
    """The search for a place moves on along an agent's route as it goes."""
    return _NEAR + (_FAR - _NEAR) * (attempt / (tries - 1)) ** 2


@shared
def _is_left_behind(network: Lanes, world: World, x: float, y: float, until: float) -> bool:
    if nearest_agent(world, x, y) < until:
        return False
    ahead_x, ahead_y = _point_ahead(network, world, _FAR - until / 2)
    return (x - ahead_x) ** 2 + (y - ahead_y) ** 2 > until**2


@shared
def room_ahead(network: Lanes, occupancy: Occupancy, number: int, front: float, length: float, row: int) -> float:
    """The free metres ahead of a new vehicle in a road lane. It is negative if the vehicle does not fit there."""
    lane = network.lanes[number]
    if lane.junction != NONE or not length + 1 < front < lane.length - 2:
        return -1.0
    leader, follower = neighbours(occupancy, number, front, row)
    if follower != NONE:
        occupant = occupancy.occupants[follower]
        stopping = occupant.speed**2 / 4 + occupant.speed + 3
        if occupant.front < 0 or front - length - occupant.front < stopping:
            return -1.0
    if leader == NONE:
        return lane.length - 2 - front
    occupant = occupancy.occupants[leader]
    return min(occupant.front - occupant.length - 3, lane.length - 2) - front


@shared
def put_in_lane(vehicle: np.record, lane: int, front: float) -> None:
    """At rest, with no past and no path beyond this lane."""
    for leg in range(len(vehicle.path)):
        vehicle.path[leg] = NONE
    vehicle.path[CURRENT] = lane
    vehicle.claimed = CURRENT
    vehicle.along = front
    vehicle.speed = vehicle.acceleration = 0.0
    vehicle.ready_for = vehicle.standing_for = 0.0
    vehicle.bias = vehicle.change_length = 0.0
    vehicle.wants_room_in = NONE
    vehicle.has_stopped = vehicle.is_ready = False


@shared
def give_body_and_driver(world: World, vehicle: np.record, model: np.record) -> None:
    clock = world.clock
    scale = uniform(clock, 0.96, 1.03)
    vehicle.id = new_id(world)
    vehicle.kind = model.kind
    vehicle.length = model.length * scale
    vehicle.width = model.width * min(scale, 1.0)
    vehicle.height = model.height
    vehicle.pace = uniform(clock, 0.85, 1.1)
    vehicle.top_speed = model.top_speed * uniform(clock, 0.85, 1.15)
    vehicle.headway = uniform(clock, 0.9, 1.7)
    vehicle.eagerness = model.eagerness * uniform(clock, 0.8, 1.2)


@shared
def _choose_model(clock: np.record, lane: np.record) -> int:
    draw = uniform(clock, 0.0, 1.0)
    number = 0
    while number + 1 < len(MODELS) and draw >= MODELS[number].share:
        draw -= MODELS[number].share
        number += 1
    model = MODELS[number]
    if model.length > LARGE_LENGTH and not lane.takes_large:
        return 0
    if model.kind == Kind.BICYCLE.value and (lane.speed_limit > _CYCLING_LIMIT or lane.outer != NONE):
        return 1
    return number


@hot_kernel
def _place_vehicle(
    district: District, world: World, occupancy: Occupancy, row: int, reach: float, at_reset: bool
) -> None:
    """Put a new vehicle in this row, if a place is found for it within `reach` of an agent's way."""
    network = district.network
    clock = world.clock
    tries = _FIRST_TRIES if at_reset else _TRIES
    for attempt in range(tries):
        x, y = _point_ahead(network, world, _look_ahead(attempt, tries))
        index = random_item(district.stations, clock, x, y, reach)
        if index == NONE:
            continue
        station = district.stations.items[index]
        lane = network.lanes[station.lane]
        is_welcome = lane.leads_on or (at_reset and attempt >= tries * 5 // 6)
        if lane.junction != NONE or not is_welcome or not happens(clock, 0.4 + 0.15 * lane.popularity):
            continue
        model = MODELS[_choose_model(clock, lane)]
        front = station.along + model.length / 2
        room = room_ahead(network, occupancy, station.lane, front, 1.03 * model.length, row)
        if room < 0 or standing_in(occupancy, station.lane) >= _JAM:
            continue
        if not at_reset and not is_hidden(
            district, world, station.x, station.y, station.cos, station.sin, model.length
        ):
            continue
        vehicle = world.vehicles[row]
        put_in_lane(vehicle, station.lane, front)
        give_body_and_driver(world, vehicle, model)
        if model.kind == Kind.BICYCLE.value:
            vehicle.bias = network.side * _CYCLIST_BIAS
        bend_speed = network.points[lane.first_point + int(front * lane.pieces / lane.length)].speed
        vehicle.speed = min(wanted_speed(vehicle, lane, bend_speed), math.sqrt(2 * room))
        plan_path(network, clock, vehicle, CURRENT + 1)
        set_pose(network, vehicle)
        occupy_path(network, occupancy, vehicle, row, True)
        return


@shared
def put_on_walkway(network: Lanes, world: World, person: np.record, walkway: int, point: int) -> None:
    """A new person, at a row of `walk_points`."""
    clock = world.clock
    person.id = new_id(world)
    person.walkway = walkway
    person.at = point - network.walkways[walkway].first_point
    person.direction = 1 if happens(clock, 0.5) else -1
    person.pace = person.speed = uniform(clock, 1.0, 1.6)
    person.height = uniform(clock, 1.55, 1.9)
    person.bias = uniform(clock, 0.1, 0.35)
    person.crossing = NONE
    person.is_crossing = False
    person.x, person.y = place_on_walkway(network, person)
    person.cos = person.direction * network.walk_points[point].cos
    person.sin = person.direction * network.walk_points[point].sin


@hot_kernel
def _place_person(district: District, world: World, row: int, at_reset: bool) -> None:
    network = district.network
    tries = _FIRST_TRIES if at_reset else _TRIES
    for attempt in range(tries):
        x, y = _point_ahead(network, world, _look_ahead(attempt, tries))
        index = random_item(district.footholds, world.clock, x, y, _PEOPLE_WITHIN)
        if index == NONE:
            continue
        foothold = district.footholds.items[index]
        point = network.walk_points[foothold.point]
        if at_reset or is_hidden(district, world, point.x, point.y, point.cos, point.sin, PERSON_WIDTH):
            put_on_walkway(network, world, world.people[row], foothold.walkway, foothold.point)
            return


@shared
def populate(district: District, world: World, occupancy: Occupancy) -> None:
    """Fill a world whose agents are in place."""
    for row in range(len(world.agents), len(world.vehicles) - 1):
        _place_vehicle(district, world, occupancy, row, _VEHICLES_WITHIN, True)
    for row in range(len(world.people) - 1):
        _place_person(district, world, row, True)


@shared
def _is_due(world: World, row: int) -> bool:
    return (world.clock.steps + row) % _CHECK_EVERY == 0


@shared
def _is_congested(world: World) -> bool:
    standing = 0
    for row in range(len(world.vehicles)):
        if world.vehicles[row].id > 0 and world.vehicles[row].speed < 1.0:
            standing += 1
    return standing > _CONGESTED * len(world.vehicles)


@shared
def keep_up(district: District, world: World, occupancy: Occupancy) -> None:
    """Move some of those who are far from all agents, or stranded. One for whom no place is found stays."""
    for row in range(len(world.agents), len(world.vehicles) - 1):
        vehicle = world.vehicles[row]
        if not _is_due(world, row):
            continue
        if vehicle.id > 0:
            is_at_a_dead_end = vehicle.path[CURRENT + 1] == NONE and vehicle.standing_for > 0
            is_stranded = is_at_a_dead_end or vehicle.standing_for > _STRANDED
            if not (is_stranded or _is_left_behind(district.network, world, vehicle.x, vehicle.y, _VEHICLES_UNTIL)):
                continue
            if not is_hidden(district, world, vehicle.x, vehicle.y, vehicle.cos, vehicle.sin, vehicle.length):
                continue
        reach = _CONGESTED_WITHIN if _is_congested(world) else _VEHICLES_WITHIN
        _place_vehicle(district, world, occupancy, row, reach, False)
    for row in range(len(world.people) - 1):
        person = world.people[row]
        if not _is_due(world, row):
            continue
        if person.id > 0:
            if not _is_left_behind(district.network, world, person.x, person.y, _PEOPLE_UNTIL):
                continue
            if not is_hidden(district, world, person.x, person.y, person.cos, person.sin, PERSON_WIDTH):
                continue
        _place_person(district, world, row, False)
