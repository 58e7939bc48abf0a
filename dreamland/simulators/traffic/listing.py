"""A world as an agent's actor table."""

import math

import numpy as np

from dreamland.core.compiling import hot_kernel, shared
from dreamland.simulators.traffic.district import District
from dreamland.simulators.traffic.grid import items_near, lines_near
from dreamland.simulators.traffic.paths import light_of
from dreamland.simulators.traffic.people import PERSON_WIDTH
from dreamland.simulators.traffic.population import END_OF_IDS, FIRST_HEAD_ID, FIRST_PARKED_ID, MODELS, parked_model
from dreamland.simulators.traffic.sight import SIGHT
from dreamland.simulators.traffic.state import CURRENT, World, Worlds, world_of
from dreamland.simulators.traffic.tracking import is_on_road
from dreamland.world.actors import HEAD_SIZE, Indicator, LightState
from dreamland.world.lanes import NONE, Lanes, Turn
from dreamland.world.scene import KERB_HEIGHT
from dreamland.world.semantics import SemanticClass

BRAKE_LIGHTS = -0.6  # m/s², below which they are lit
_AGENTS_BRAKE_LIGHTS = -0.02  # of the throttle
_INDICATING = 30.0  # m before a turn


@shared
def _add(
    table: np.ndarray,
    count: int,
    number: int,
    kind: int,
    pose: tuple[float, float, float],
    size: tuple[float, float, float],
    speed: float,
    light: int,
) -> int:
    """Write an actor that stands on the ground, if the table has room. Returns the new count."""
    if count < len(table):
        actor = table[count]
        actor.id = number
        actor.kind = kind
        actor.x, actor.y, actor.heading = pose
        actor.length, actor.width, actor.height = size
        actor.z = actor.height / 2
        actor.speed = speed
        actor.light = light
        actor.indicator = Indicator.OFF.value
    return count + 1


@shared
def _indicator(network: Lanes, vehicle: np.record) -> int:
    """The `Indicator` of a vehicle that changes lane, turns, or is about to turn."""
    if vehicle.change_done < vehicle.change_length:
        return Indicator.LEFT.value if vehicle.change_from > 0 else Indicator.RIGHT.value
    lane = network.lanes[vehicle.path[CURRENT]]
    following = vehicle.path[CURRENT + 1]
    if lane.junction == NONE and following != NONE and lane.length - vehicle.along < _INDICATING:
        lane = network.lanes[following]
    if lane.turn == Turn.LEFT:
        return Indicator.LEFT.value
    return Indicator.RIGHT.value if lane.turn == Turn.RIGHT else Indicator.OFF.value


@shared
def _add_vehicle(network: Lanes, world: World, row: int, table: np.ndarray, count: int) -> int:
    vehicle = world.vehicles[row]
    if row < len(world.agents):
        is_braking = world.agents[row].throttle < _AGENTS_BRAKE_LIGHTS
    else:
        is_braking = vehicle.acceleration < BRAKE_LIGHTS
    pose = (vehicle.x, vehicle.y, math.atan2(vehicle.sin, vehicle.cos))
    size = (vehicle.length, vehicle.width, np.float64(vehicle.height))
    light = LightState.RED.value if is_braking or vehicle.speed < 0.1 else LightState.OFF.value
    _add(table, count, vehicle.id, vehicle.kind, pose, size, vehicle.speed, light)
    if row >= len(world.agents) and count < len(table):  # an agent's would give its route away
        table[count].indicator = _indicator(network, vehicle)
    return count + 1


@shared
def _add_moving(district: District, world: World, ego: int, table: np.ndarray) -> int:
    network = district.network
    count = _add_vehicle(network, world, ego, table, 0)
    for row in range(len(world.vehicles)):
        if row != ego and world.vehicles[row].id > 0:
            count = _add_vehicle(network, world, row, table, count)
    for row in range(len(world.people)):
        person = world.people[row]
        if person.id > 0:
            pose = (person.x, person.y, np.float64(math.atan2(person.sin, person.cos)))
            size = (PERSON_WIDTH, PERSON_WIDTH, np.float64(person.height))
            count = _add(table, count, person.id, SemanticClass.PEDESTRIAN.value, pose, size, person.speed, 0)
            is_on_the_road = person.is_crossing and is_on_road(district, person.x, person.y)
            if count <= len(table) and not is_on_the_road:
                table[count - 1].z += KERB_HEIGHT
    return count


@shared
def _add_parked(district: District, world: World, ego: np.record, table: np.ndarray, count: int) -> int:
    first_line, end_line = lines_near(district.parking, ego.y, SIGHT)
    for line in range(first_line, end_line):
        first, end = items_near(district.parking, line, ego.x, SIGHT)
        for index in range(first, end):
            bay = district.parking.items[index]
            taken_by = parked_model(world.clock, bay.number)
            if taken_by != NONE and (bay.x - ego.x) ** 2 + (bay.y - ego.y) ** 2 < (SIGHT + 5) ** 2:
                model = MODELS[taken_by]
                pose = (np.float64(bay.x), np.float64(bay.y), np.float64(bay.heading))
                size = (model.length, model.width, model.height)
                number = FIRST_PARKED_ID + index % (END_OF_IDS - FIRST_PARKED_ID)  # two alike are far apart
                count = _add(table, count, number, model.kind, pose, size, 0.0, 0)
    return count


@shared
def _add_heads(district: District, world: World, ego: np.record, table: np.ndarray, count: int) -> int:
    first_line, end_line = lines_near(district.heads, ego.y, SIGHT)
    for line in range(first_line, end_line):
        first, end = items_near(district.heads, line, ego.x, SIGHT)
        for index in range(first, end):
            head = district.heads.items[index]
            number = FIRST_HEAD_ID + index % (FIRST_PARKED_ID - FIRST_HEAD_ID)
            pose = (np.float64(head.x), np.float64(head.y), np.float64(head.heading))
            light = light_of(district.network, head.signal, world.clock.time)
            if count < len(table):
                _add(table, count, number, SemanticClass.TRAFFIC_LIGHT.value, pose, HEAD_SIZE, 0.0, light)
                table[count].z = head.z
            count += 1
    return count


@hot_kernel
def list_actors(district: District, worlds: Worlds, envs: np.ndarray, tables: np.ndarray) -> int:
    """Fill `tables` (envs, rows): the env's car, all who move, and the parked cars and traffic lights in sight.

    Returns:
        The most rows that any env needs. If that is more than there are, the tables are cut short.
    """
    agents = worlds.agents.shape[1]
    most = 0
    for place in range(len(envs)):
        world = world_of(worlds, envs[place] // agents)
        ego = envs[place] % agents
        table = tables[place]
        count = _add_moving(district, world, ego, table)
        count = _add_heads(district, world, world.vehicles[ego], table, count)
        count = _add_parked(district, world, world.vehicles[ego], table, count)
        for row in range(count, len(table)):
            _add(table, row, 0, 0, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), 0.0, 0)
        most = max(most, count)
    return most
