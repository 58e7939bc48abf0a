"""An agent's start and its route."""

import math

import numpy as np

from dreamland.core.compiling import hot_kernel, shared
from dreamland.simulators.traffic import car
from dreamland.simulators.traffic.chance import below, mixed, uniform
from dreamland.simulators.traffic.district import District
from dreamland.simulators.traffic.hazards import has_room_for
from dreamland.simulators.traffic.occupancy import Occupancy
from dreamland.simulators.traffic.paths import LAST_RESORT, choose_successor, point_in_lane
from dreamland.simulators.traffic.population import put_in_lane, random_agent, random_item, room_ahead
from dreamland.simulators.traffic.sight import is_hidden
from dreamland.simulators.traffic.state import CURRENT, PATH_LANES, ROUTE_LANES, World
from dreamland.world.lanes import NONE, Lanes
from dreamland.world.semantics import SemanticClass

SHORTEST_ROUTE = 200.0  # m
LONGEST_ROUTE = 800.0
_PAST_THE_GOAL = 60.0  # m that a route's lanes go on, if they can, so that the car is not stopped by their end
_BEFORE_A_DEAD_END = 20.0  # m
_FROM_THE_LINE = 5.0  # m between a start and its lane's stop line
_TEST_LANES = 5  # one lane in this many is a start of test routes alone
_NEAR_OTHERS = 110.0  # m within which an agent starts from another, while there is room
_AT_REST = np.zeros(1, car.CAR)
_TRIES = 20_000
_CHOOSY_TRIES = (
    2000  # in which a start must belong to the split, and not lead only to a dead end, where traffic gathers
)
_SHY_TRIES = 60  # in which a start in a running world must be out of the others' sight


@shared
def _is_on_route(agent: np.record, lane: int) -> bool:
    for leg in range(agent.legs):  # noqa: SIM110
        if agent.route[leg] == lane:
            return True
    return False


@shared
def _plan_route(network: Lanes, clock: np.record, agent: np.record, lane: int, start: float) -> bool:
    """Wander from a start for a drawn distance, on no lane twice. Returns whether the route is long enough."""
    wanted = uniform(clock, SHORTEST_ROUTE, LONGEST_ROUTE)
    agent.route[0] = lane
    agent.legs = 1
    covered = network.lanes[lane].length - start
    goal = min(wanted, covered - car.LENGTH)  # always on a road lane, and before its stop line
    while covered < wanted + _PAST_THE_GOAL and agent.legs + 2 <= ROUTE_LANES:
        path = choose_successor(network, clock, lane, False, LAST_RESORT)
        for _ in range(3):
            if path != NONE and _is_on_route(agent, network.successors[network.lanes[path].first_successor]):
                path = choose_successor(network, clock, lane, False, LAST_RESORT)
        if path == NONE:
            goal = min(goal, covered - _BEFORE_A_DEAD_END)
            break
        lane = network.successors[network.lanes[path].first_successor]
        if _is_on_route(agent, lane):
            break
        agent.route[agent.legs] = path
        agent.route[agent.legs + 1] = lane
        agent.legs += 2
        covered += network.lanes[path].length
        length = network.lanes[lane].length
        if covered < wanted and length > 2 * car.LENGTH:
            goal = min(wanted, covered + length - car.LENGTH)
        covered += length
    agent.route_length = goal
    return goal >= SHORTEST_ROUTE


@shared
def route_lane(agent: np.record, leg: int) -> int:
    return agent.route[leg] if leg < agent.legs else NONE


@shared
def _seat(network: Lanes, world: World, row: int, start: float) -> None:
    """Put an agent at rest at the start of its route."""
    agent = world.agents[row]
    vehicle = world.vehicles[row]
    put_in_lane(vehicle, agent.route[0], start + car.LENGTH / 2)
    for leg in range(CURRENT + 1, PATH_LANES):
        vehicle.path[leg] = route_lane(agent, leg - CURRENT)
    vehicle.id = row + 1
    vehicle.kind = SemanticClass.CAR.value
    vehicle.length = car.LENGTH
    vehicle.width = car.WIDTH
    vehicle.height = car.HEIGHT
    # The expert.
    vehicle.pace = 0.97
    vehicle.top_speed = 0.95 * car.TOP_SPEED
    vehicle.headway = 1.3
    vehicle.eagerness = 2.0
    vehicle.x, vehicle.y, vehicle.cos, vehicle.sin = point_in_lane(network, agent.route[0], start)

    agent.car = _AT_REST[0]
    agent.car.x = vehicle.x
    agent.car.y = vehicle.y
    agent.car.heading = math.atan2(vehicle.sin, vehicle.cos)
    agent.steering = agent.throttle = 0.0
    agent.progress = agent.outside_lanes = agent.lateral = agent.heading_error = 0.0
    agent.start = start
    agent.speed_limit = network.lanes[agent.route[0]].speed_limit
    agent.penalty = 1.0
    agent.steps = agent.infractions = agent.leg = 0
    agent.is_in_lane = True
    agent.is_out_of_turn = False
    agent.is_wrong_way = agent.is_speeding = agent.has_ended = False


@shared
def _random_station(district: District, world: World, attempt: int) -> int:
    """Near another agent if there is one, and else anywhere."""
    row = random_agent(world)
    if row == NONE:
        return below(world.clock, len(district.stations.items))
    other = world.vehicles[row]
    return random_item(district.stations, world.clock, other.x, other.y, _NEAR_OTHERS + attempt)


@hot_kernel
def place_agent(
    district: District, world: World, occupancy: Occupancy, row: int, is_test: bool, world_is_running: bool
) -> bool:
    """Give an agent whose row is empty a start and a route, by the world's generator. Returns whether one was found."""
    network = district.network
    for attempt in range(_TRIES):
        index = _random_station(district, world, attempt)
        if index == NONE:
            continue
        station = district.stations.items[index]
        is_test_lane = mixed(station.lane) % np.uint64(_TEST_LANES) == 0
        is_choosy = attempt < _CHOOSY_TRIES
        if is_choosy and (is_test_lane != is_test or not network.lanes[station.lane].leads_on):
            continue
        if (
            room_ahead(network, occupancy, station.lane, station.along + car.LENGTH / 2, car.LENGTH, row)
            < _FROM_THE_LINE
        ):
            continue
        if not has_room_for(network, world.clock.hazard, station.lane, station.along):
            continue
        is_shy = world_is_running and attempt < _SHY_TRIES
        if is_shy and not is_hidden(district, world, station.x, station.y, station.cos, station.sin, car.LENGTH):
            continue
        if _plan_route(network, world.clock, world.agents[row], station.lane, station.along):
            _seat(network, world, row, station.along)
            return True
    return False


@hot_kernel
def trace_route(network: Lanes, agent: np.record, points: np.ndarray) -> None:
    """Fill `points` (N, 2) with evenly spaced ones from an agent's start to its goal."""
    leg = 0
    passed = -agent.start
    for number in range(len(points)):
        distance = agent.route_length * number / (len(points) - 1)
        while distance - passed > network.lanes[agent.route[leg]].length and leg + 1 < agent.legs:
            passed += network.lanes[agent.route[leg]].length
            leg += 1
        points[number, 0], points[number, 1], _, _ = point_in_lane(network, agent.route[leg], distance - passed)
