"""The task: what an agent is told, what it is paid, and when its episode ends."""

from typing import NamedTuple

import numpy as np

from dreamland.core.compiling import shared
from dreamland.simulators import driving_score as score
from dreamland.simulators.commands import COMMAND_RANGE, write_command
from dreamland.simulators.traffic import car
from dreamland.simulators.traffic.claims import STANDING
from dreamland.simulators.traffic.contacts import hits_person, hits_vehicle, hits_wall
from dreamland.simulators.traffic.district import District
from dreamland.simulators.traffic.paths import light_of, point_on_path
from dreamland.simulators.traffic.state import CURRENT, PATH_LANES, World
from dreamland.simulators.traffic.tracking import is_on_road, is_wrong_way
from dreamland.world.actors import LightState
from dreamland.world.lanes import NONE, Control, Lanes, Turn

MOTION_SIZE = 5
STATE_SIZE = 22
OFF_ROUTE = 10.0  # m from the route, at which an episode ends
_ARRIVAL = 2.0  # m from the route's end
_SPEEDING = 1.1  # times the limit
_WAYPOINTS = (5.0, 10.0, 20.0, 40.0)  # m along the route
_WAYPOINT_RANGE = 50.0  # m
_LINE_RANGE = 50.0  # m
_TURNED_ROUND = -0.7  # the cosine between a path's two ends, below which it leads back the way that it came
_ARRIVAL_REWARD = 10.0
_FAILURE_PENALTY = 5.0
_RED_LIGHT_PENALTY = 5.0
_STOP_SIGN_PENALTY = 2.0

INFO: dict[str, type] = {
    "is_success": bool,
    "arrive_dest": bool,
    "route_completion": float,
    "driving_score": float,
    "cost": float,
    "infractions": int,  # so far
    # Each of these is true in a step in which it happens.
    "crash": bool,
    "crash_vehicle": bool,
    "crash_human": bool,
    "crash_object": bool,
    "out_of_road": bool,
    "off_route": bool,
    "red_light": bool,
    "stop_sign": bool,
    "wrong_way": bool,
    "speeding": bool,
    "max_step": bool,
    "hazard": bool,  # whether the scripted one has begun
    "velocity": float,  # m/s
    "reward_progress": float,
    "reward_infraction": float,
    "reward_outcome": float,
}


class Rules(NamedTuple):
    """What ends an episode, besides arriving, crashing and leaving the road or the route."""

    horizon: int  # steps
    strict: bool  # whether a red light or a stop sign that is run does


class Outputs(NamedTuple):
    """`Outcomes`, as the kernels fill them in. An array that was not asked for has no columns."""

    state: np.ndarray
    lidar: np.ndarray
    command: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: np.ndarray


@shared
def clear_events(info: np.record) -> None:
    info.crash = info.crash_vehicle = info.crash_human = info.crash_object = False
    info.out_of_road = info.off_route = info.wrong_way = info.speeding = False
    info.red_light = info.stop_sign = False
    info.is_success = info.arrive_dest = info.max_step = False
    info.cost = info.reward_progress = info.reward_infraction = info.reward_outcome = 0.0


@shared
def _note_events(district: District, world: World, row: int, info: np.record) -> None:
    agent = world.agents[row]
    vehicle = world.vehicles[row]
    info.crash_vehicle = hits_vehicle(district, world, row)
    info.crash_human = vehicle.speed > STANDING and hits_person(world, vehicle)  # else they walked into the car
    info.crash_object = hits_wall(district, vehicle)
    info.crash = info.crash_vehicle or info.crash_human or info.crash_object
    if not agent.is_in_lane:
        info.out_of_road = not is_on_road(district, vehicle.x, vehicle.y)
        info.off_route = abs(agent.lateral) > OFF_ROUTE
        info.wrong_way = is_wrong_way(district, vehicle)
    info.speeding = vehicle.speed > _SPEEDING * agent.speed_limit


@shared
def _count_infractions(agent: np.record, info: np.record) -> None:
    """Driving the wrong way and speeding count once each time that they begin."""
    for happened, factor in (
        (info.crash_human, score.HIT_PERSON),
        (info.crash_vehicle, score.HIT_VEHICLE),
        (info.crash_object, score.HIT_OBJECT),
        (info.red_light, score.RED_LIGHT),
        (info.stop_sign, score.STOP_SIGN),
        (info.out_of_road, 1.0),
        (info.wrong_way and not agent.is_wrong_way, 1.0),
        (info.speeding and not agent.is_speeding, 1.0),
    ):
        if happened:
            agent.infractions += 1
            agent.penalty *= factor
            info.cost += 1.0
    agent.is_wrong_way = info.wrong_way
    agent.is_speeding = info.speeding


@shared
def judge(district: District, world: World, row: int, rules: Rules, outputs: Outputs, env: int) -> None:
    """Score the step that an agent has taken. `info` holds the metres that it gained, and the lines that it ran."""
    agent = world.agents[row]
    info = outputs.info[env]
    _note_events(district, world, row, info)
    _count_infractions(agent, info)
    gained = info.reward_progress
    if info.wrong_way or info.out_of_road:
        agent.outside_lanes += gained
        info.reward_progress = 0.0
    elif info.speeding:  # each metre too many costs one
        info.reward_progress = max(2 * _SPEEDING * agent.speed_limit * car.DT - gained, 0.0)
    if info.red_light:
        info.reward_infraction -= _RED_LIGHT_PENALTY
    if info.stop_sign:
        info.reward_infraction -= _STOP_SIGN_PENALTY
    has_failed = info.crash or info.out_of_road or info.off_route
    has_failed |= rules.strict and (info.red_light or info.stop_sign)
    info.arrive_dest = agent.progress > agent.route_length - _ARRIVAL
    info.is_success = info.arrive_dest and not has_failed
    if has_failed:
        info.reward_outcome = -_FAILURE_PENALTY
    elif info.is_success:
        info.reward_outcome = _ARRIVAL_REWARD
    info.max_step = agent.steps >= rules.horizon
    outputs.reward[env] = info.reward_progress + info.reward_infraction + info.reward_outcome
    outputs.terminated[env] = has_failed or info.arrive_dest
    outputs.truncated[env] = info.max_step
    agent.has_ended = outputs.terminated[env]


@shared
def unit(value: float) -> float:
    return min(max(value, 0.0), 1.0)


@shared
def _write_motion(agent: np.record, state: np.ndarray) -> None:
    """As MetaDrive has it."""
    state[0] = unit((agent.car.speed * 3.6 + 1) / 81)
    state[1] = 0.5 + agent.steering / 120
    state[2] = (agent.steering + 1) / 2
    state[3] = (agent.throttle + 1) / 2
    state[4] = unit(abs(agent.car.measured_yaw_rate))


@shared
def _write_route(network: Lanes, agent: np.record, vehicle: np.record, state: np.ndarray) -> None:
    state[5] = unit(0.5 + agent.lateral / OFF_ROUTE)
    state[6] = unit(0.5 + agent.heading_error / np.pi)
    state[7] = unit(agent.speed_limit / car.TOP_SPEED)
    for number in range(len(_WAYPOINTS)):
        x, y, _, _ = point_on_path(network, vehicle, _WAYPOINTS[number] - car.LENGTH / 2)
        ahead = (x - vehicle.x) * vehicle.cos + (y - vehicle.y) * vehicle.sin
        left = (y - vehicle.y) * vehicle.cos - (x - vehicle.x) * vehicle.sin
        state[8 + 2 * number] = unit(0.5 + ahead / (2 * _WAYPOINT_RANGE))
        state[9 + 2 * number] = unit(0.5 + left / (2 * _WAYPOINT_RANGE))


@shared
def _write_next_line(network: Lanes, vehicle: np.record, time: float, state: np.ndarray) -> None:
    """The distance to the next line with a signal or a sign; red, amber and green; a stop still to make; give way."""
    for entry in range(17, STATE_SIZE):
        state[entry] = 0.0
    distance = -vehicle.along
    state[16] = 1.0
    for leg in range(CURRENT + 1, PATH_LANES):
        distance += network.lanes[vehicle.path[leg - 1]].length
        if distance > _LINE_RANGE or vehicle.path[leg] == NONE:
            return
        lane = network.lanes[vehicle.path[leg]]
        if lane.control != Control.PRIORITY:
            state[16] = unit(distance / _LINE_RANGE)
            if lane.signal != NONE:
                state[17 + light_of(network, lane.signal, time) - LightState.RED.value] = 1.0
            else:
                has_stopped = vehicle.has_stopped and leg == CURRENT + 1
                state[20] = lane.control == Control.STOP and not has_stopped
                state[21] = 1.0
            return


@shared
def _announced_turn(network: Lanes, lane: np.record) -> int:
    """A lane's `Turn`. A turning circle offers no choice, but it is announced too, since no paint shows its way."""
    if lane.turn != Turn.NONE or lane.junction == NONE:
        return int(lane.turn)
    start = network.points[lane.first_point]
    end = network.points[lane.first_point + lane.pieces]
    if start.cos * end.cos + start.sin * end.sin > _TURNED_ROUND:
        return Turn.NONE.value
    to_the_left = (end.y - start.y) * start.cos - (end.x - start.x) * start.sin
    return Turn.LEFT.value if to_the_left > 0 else Turn.RIGHT.value


@shared
def _next_turn(network: Lanes, agent: np.record, vehicle: np.record) -> tuple[int, float]:
    """The route's next `Turn`, and the metres from the car's centre to its junction, or else to the goal."""
    remaining = agent.route_length - agent.progress
    leg = agent.leg
    distance = car.LENGTH / 2 - vehicle.along
    if distance > 0 and leg > 0:  # its centre is still in the lane before
        leg -= 1
        distance -= network.lanes[agent.route[leg]].length
    while leg < agent.legs and distance < remaining:
        lane = network.lanes[agent.route[leg]]
        turn = _announced_turn(network, lane)
        if turn != Turn.NONE.value:
            return turn, distance
        distance += lane.length
        leg += 1
    return Turn.NONE.value, min(remaining, COMMAND_RANGE)


@shared
def observe(network: Lanes, world: World, row: int, outputs: Outputs, env: int) -> None:
    """Fill in all that describes how an agent now stands, but for its lidar and its surroundings."""
    agent = world.agents[row]
    vehicle = world.vehicles[row]
    info = outputs.info[env]
    info.route_completion = 1.0 if info.arrive_dest else unit(agent.progress / agent.route_length)
    outside_lanes = agent.outside_lanes / agent.route_length
    info.driving_score = score.driving_score(info.route_completion, agent.penalty, outside_lanes)
    info.infractions = agent.infractions
    info.velocity = vehicle.speed
    info.hazard = world.clock.hazard_for >= 0
    state = outputs.state[env]
    _write_motion(agent, state)
    if len(state) > MOTION_SIZE:
        _write_route(network, agent, vehicle, state)
        _write_next_line(network, vehicle, world.clock.time, state)
    if outputs.command.shape[1]:
        turn, distance = _next_turn(network, agent, vehicle)
        write_command(turn, distance, outputs.command[env])
