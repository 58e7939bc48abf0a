"""Safety-critical scenes: one scripted vehicle or person near the start, timed by the agent's own progress."""

from dreamland.core.compiling import hot_kernel, shared
from dreamland.simulators.traffic.car import DT
from dreamland.simulators.traffic.chance import uniform
from dreamland.simulators.traffic.district import District
from dreamland.simulators.traffic.occupancy import A_PERSON, Occupancy, occupy
from dreamland.simulators.traffic.overtaking import begin_change
from dreamland.simulators.traffic.paths import plan_path, set_pose
from dreamland.simulators.traffic.people import HURRY, start_crossing
from dreamland.simulators.traffic.population import MODELS, give_body_and_driver, put_in_lane, put_on_walkway
from dreamland.simulators.traffic.state import CURRENT, Hazard, World
from dreamland.world.lanes import NONE, Lanes

_RUN_UP = (18.0, 32.0)  # m that the agent drives before it begins
_ROAD_NEEDED = 72.0  # m of lane ahead of the start, for a vehicle's
_BRAKING = 8.0  # m/s²
_SECONDS = 3.5  # for which the scripted vehicle brakes or keeps slow
_SWERVE_SECONDS = 1.5
_SLOWS_TO = 0.4  # of the agent's speed
_PAST_THE_MIDDLE = 2.5  # m from a lane's middle, at which someone has cleared it
_HALF_A_SPAN = 1.6  # m from where drivers stop for someone to where they walk
_WARNING = 2.2  # s between someone's stepping out and the agent's arrival


@shared
def _crossing_ahead(network: Lanes, lane: int, start: float) -> tuple[int, float, float]:
    """An unmarked crossing from this lane's own side of the road, a run-up ahead.

    Returns its row, or NONE; where it meets the lane; and the metres to walk to the lane's middle.
    """
    for number in range(len(network.crossings)):
        crossing = network.crossings[number]
        for index in range(crossing.first_span, crossing.end_span):
            span = network.spans[index]
            to_lane = span.cleared - _PAST_THE_MIDDLE
            is_ahead = span.lane == lane and _RUN_UP[1] < span.start - start < 2 * _RUN_UP[1]
            if is_ahead and not crossing.is_marked and to_lane < crossing.length / 2:
                return number, span.start, to_lane
    return NONE, 0.0, 0.0


@shared
def has_room_for(network: Lanes, hazard: int, number: int, start: float) -> bool:
    """Whether an agent that starts here can meet this hazard before its first junction."""
    lane = network.lanes[number]
    if hazard == Hazard.NONE:
        return True
    if hazard == Hazard.PEDESTRIAN:
        return lane.length - start > _RUN_UP[1] and _crossing_ahead(network, number, start)[0] != NONE
    has_neighbour = lane.inner != NONE or lane.outer != NONE
    return lane.length - start > _ROAD_NEEDED and (has_neighbour or hazard == Hazard.HARD_BRAKE)


@shared
def _keep_free(network: Lanes, occupancy: Occupancy, lane: int, start: float) -> None:
    """So that no traffic starts in the scene."""
    occupy(occupancy, lane, A_PERSON, start + _ROAD_NEEDED, _ROAD_NEEDED, 0.0, True, True)


@hot_kernel
def set_up_hazard(district: District, world: World, occupancy: Occupancy) -> None:
    """For a world whose one agent is in place."""
    network = district.network
    clock = world.clock
    agent = world.agents[0]
    lane = agent.route[0]
    _keep_free(network, occupancy, lane, agent.start)
    if clock.hazard == Hazard.PEDESTRIAN:
        number, clock.hazard_at, clock.hazard_gap = _crossing_ahead(network, lane, agent.start)
        way_back = network.crossings[network.walk_points[network.crossings[number].end].crossing]
        person = world.people[len(world.people) - 1]
        put_on_walkway(network, world, person, way_back.end_walkway, way_back.end)
        person.crossing = number
        person.speed = 0.0
        return
    clock.hazard_at = uniform(clock, _RUN_UP[0], _RUN_UP[1])
    clock.hazard_gap = uniform(clock, 8.0, 11.0)
    if clock.hazard == Hazard.CUT_IN:
        own = network.lanes[lane]
        lane = own.inner if own.inner != NONE else own.outer
        clock.hazard_gap = uniform(clock, 5.0, 7.0)
        _keep_free(network, occupancy, lane, agent.start - 10)
    vehicle = world.vehicles[len(world.vehicles) - 1]
    give_body_and_driver(world, vehicle, MODELS[0])
    put_in_lane(vehicle, lane, world.vehicles[0].along + clock.hazard_gap + vehicle.length)
    plan_path(network, clock, vehicle, CURRENT + 1)
    set_pose(network, vehicle)


@shared
def _direct_person(network: Lanes, world: World, occupancy: Occupancy) -> None:
    clock = world.clock
    ego = world.vehicles[0]
    person = world.people[len(world.people) - 1]
    distance = clock.hazard_at - ego.along
    if clock.hazard_for < 0 and distance < _WARNING * ego.speed + 3:
        clock.hazard_for = 0.0
        seconds = (max(distance, 0.0) + _HALF_A_SPAN) / max(ego.speed, 1.0)
        person.pace = min(max(clock.hazard_gap / (HURRY * seconds), 1.0), 4.0)
        start_crossing(network, occupancy, person)
    if not person.is_crossing:
        person.pace = min(person.pace, 1.5)


@shared
def _direct_vehicle(network: Lanes, world: World, occupancy: Occupancy) -> None:
    clock = world.clock
    ego = world.vehicles[0]
    row = len(world.vehicles) - 1
    vehicle = world.vehicles[row]
    if clock.hazard_for < 0 and world.agents[0].progress < clock.hazard_at:
        # It keeps its distance, which grows with the agent's speed as a careful driver's would.
        shortfall = clock.hazard_gap + 0.6 * ego.speed - (vehicle.along - vehicle.length - ego.along)
        vehicle.acceleration = min(max(2 * (ego.speed - vehicle.speed) + shortfall, -4.0), 4.0)
        return
    if clock.hazard_for < 0:
        clock.hazard_for = 0.0
        if clock.hazard == Hazard.CUT_IN and vehicle.path[CURRENT] != world.agents[0].route[0]:
            clock.hazard_gap = _SLOWS_TO * ego.speed
            length = max(_SWERVE_SECONDS * ego.speed, 8.0)
            begin_change(network, world, occupancy, row, world.agents[0].route[0], length)
    if clock.hazard == Hazard.HARD_BRAKE:
        vehicle.acceleration = -_BRAKING
    else:
        vehicle.acceleration = min(max((clock.hazard_gap - vehicle.speed) / DT, -4.0), vehicle.acceleration)


@hot_kernel
def direct_hazard(district: District, world: World, occupancy: Occupancy) -> None:
    """Overrule what the scripted one has decided. Once it is over, they are ordinary traffic."""
    clock = world.clock
    if clock.hazard_for >= 0:
        clock.hazard_for += DT
    if clock.hazard == Hazard.PEDESTRIAN:
        _direct_person(district.network, world, occupancy)
    elif clock.hazard_for < _SECONDS:
        _direct_vehicle(district.network, world, occupancy)
