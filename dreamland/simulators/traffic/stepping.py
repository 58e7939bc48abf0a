"""A reset and a step of many worlds."""

from typing import NamedTuple

import numpy as np

from dreamland.core.compiling import hot_kernel, shared
from dreamland.simulators.traffic.cache_hints import fetch_surroundings, fetch_world
from dreamland.simulators.traffic.car import DT
from dreamland.simulators.traffic.chance import mixed, uniform
from dreamland.simulators.traffic.district import District
from dreamland.simulators.traffic.hazards import direct_hazard, set_up_hazard
from dreamland.simulators.traffic.lidar import Scanner, scan
from dreamland.simulators.traffic.occupancy import Occupancy, occupy_path, vacate
from dreamland.simulators.traffic.people import move_person, occupy_crossing, wait_to_cross
from dreamland.simulators.traffic.population import keep_up, populate
from dreamland.simulators.traffic.routes import place_agent
from dreamland.simulators.traffic.state import Hazard, World, Worlds, world_of
from dreamland.simulators.traffic.surroundings import Lookout, write_surroundings
from dreamland.simulators.traffic.task import STATE_SIZE, Outputs, Rules, clear_events, judge, observe
from dreamland.simulators.traffic.tracking import drive, occupy_for_agent
from dreamland.simulators.traffic.vehicles import decide, move_vehicle
from dreamland.world.lanes import LONGEST_CYCLE, NONE
from dreamland.world.records import record_type

# An episode that is to begin. Those of one world are together, in order.
START = record_type(
    env=np.int64,
    scenario=np.int64,
    seed=np.int64,
    hazard=np.int64,
    is_test=np.bool_,
)


class Scratch(NamedTuple):
    """What one thread needs of its own."""

    occupancy: Occupancy
    scanner: Scanner
    lookout: Lookout


@hot_kernel
def _occupy_all(district: District, world: World, occupancy: Occupancy) -> None:
    for row in range(len(world.vehicles)):
        vehicle = world.vehicles[row]
        if vehicle.id > 0:
            if row < len(world.agents):
                occupy_for_agent(district, world, occupancy, row)
            else:
                occupy_path(district.network, occupancy, vehicle, row, True)
    for row in range(len(world.people)):
        person = world.people[row]
        if person.id > 0 and person.is_crossing:
            occupy_crossing(district.network, occupancy, person)


@hot_kernel
def _decide(district: District, world: World, occupancy: Occupancy, first: int, end: int) -> None:
    """For the vehicles of these rows."""
    for row in range(first, end):
        if world.vehicles[row].id > 0:
            is_scripted = row == len(world.vehicles) - 1 and world.clock.hazard_for < 0
            decide(district.network, world, occupancy, row, row >= len(world.agents) and not is_scripted)


@hot_kernel
def _observe(district: District, world: World, scratch: Scratch, row: int, outputs: Outputs, env: int) -> None:
    observe(district.network, world, row, outputs, env)
    if outputs.lidar.shape[1]:
        scan(district, world, scratch.scanner, row, outputs.lidar[env])
    if outputs.state.shape[1] > STATE_SIZE:
        write_surroundings(district.network, world, scratch.lookout, row, outputs.state[env])


@shared
def _move_agents(
    district: District, world: World, controls: np.ndarray, moving: np.ndarray, outputs: Outputs, first_env: int
) -> None:
    for row in range(len(world.agents)):
        env = first_env + row
        agent = world.agents[row]
        if not moving[env]:
            world.vehicles[row].id = 0  # its episode is over, and it is about to start again elsewhere
        elif not agent.has_ended:
            info = outputs.info[env]
            clear_events(info)
            gained, ran_light, ran_sign = drive(district.network, world, row, controls[env, 0], controls[env, 1])
            info.reward_progress = gained
            info.red_light = ran_light
            info.stop_sign = ran_sign


@shared
def _move_others(district: District, world: World) -> None:
    for row in range(len(world.agents), len(world.vehicles)):
        if world.vehicles[row].id > 0:
            move_vehicle(district.network, world.clock, world.vehicles[row])
    for row in range(len(world.people)):
        if world.people[row].id > 0:
            move_person(district.network, world, world.people[row])


@shared
def _let_people_cross(district: District, world: World, occupancy: Occupancy) -> None:
    is_scripted = world.clock.hazard_for < 0  # the last row's person, who waits for the agent
    for row in range(len(world.people) - 1 if is_scripted else len(world.people)):
        person = world.people[row]
        if person.id > 0 and person.crossing != NONE and not person.is_crossing:
            wait_to_cross(district.network, world, occupancy, person)


@hot_kernel
def step_worlds(
    district: District,
    worlds: Worlds,
    scratch: Scratch,
    numbers: np.ndarray,
    controls: np.ndarray,
    moving: np.ndarray,
    rules: Rules,
    outputs: Outputs,
) -> None:
    """Step those of the worlds with these `numbers` in which an agent is `moving`, with its `controls` (envs, 2)."""
    agents = worlds.agents.shape[1]
    occupancy = scratch.occupancy
    has_lidar = outputs.lidar.shape[1] > 0
    for place in range(len(numbers)):
        number = numbers[place]
        first_env = number * agents
        is_moving = False
        for env in range(first_env, first_env + agents):
            is_moving |= moving[env]
        if not is_moving:
            continue
        if place + 1 < len(numbers):
            fetch_surroundings(district, world_of(worlds, numbers[place + 1]), has_lidar)
        world = world_of(worlds, number)
        world.clock.steps += 1
        world.clock.time += DT
        _move_agents(district, world, controls, moving, outputs, first_env)
        _move_others(district, world)
        _occupy_all(district, world, occupancy)
        keep_up(district, world, occupancy)
        _let_people_cross(district, world, occupancy)
        if place + 2 < len(numbers):
            fetch_world(world_of(worlds, numbers[place + 2]))
        _decide(district, world, occupancy, 0, len(world.vehicles))
        if world.clock.hazard != Hazard.NONE:
            direct_hazard(district, world, occupancy)
        vacate(occupancy)
        for row in range(agents):
            env = first_env + row
            if not moving[env]:
                continue
            if world.agents[row].has_ended:  # it was stepped past its end: it stands, and earns nothing
                world.vehicles[row].speed = 0.0
                outputs.reward[env] = 0.0
                info = outputs.info[env]
                info.reward_progress = info.reward_infraction = info.reward_outcome = 0.0
            else:
                judge(district, world, row, rules, outputs, env)
            _observe(district, world, scratch, row, outputs, env)


@shared
def _clear_world(world: World, start: np.record) -> None:
    clock = world.clock
    clock.seed = mixed(start.seed)
    clock.random = clock.seed
    clock.time = uniform(clock, 0.0, LONGEST_CYCLE)
    clock.steps = 0
    clock.last_id = 0
    clock.hazard = start.hazard
    clock.hazard_for = -1.0
    for row in range(len(world.vehicles)):
        world.vehicles[row].id = 0
    for row in range(len(world.people)):
        world.people[row].id = 0


@hot_kernel
def _place_agents(district: District, world: World, occupancy: Occupancy, starts: np.ndarray, is_new: bool) -> bool:
    """A route comes from its scenario alone, unless others are in the world already."""
    clock = world.clock
    for number in range(len(starts)):
        start = starts[number]
        row = start.env % len(world.agents)
        worlds_own = clock.random
        clock.random = mixed(start.scenario + 1)
        is_placed = place_agent(district, world, occupancy, row, start.is_test, not is_new)
        clock.random = worlds_own
        if not is_placed:
            return False
        occupy_path(district.network, occupancy, world.vehicles[row], row, True)
    return True


@hot_kernel
def reset_world(district: District, worlds: Worlds, scratch: Scratch, starts: np.ndarray, outputs: Outputs) -> bool:
    """Begin some episodes of one world. If they are all of its agents', the world itself begins anew.

    Returns:
        Whether a start and a route were found for each.
    """
    agents = worlds.agents.shape[1]
    world = world_of(worlds, starts[0].env // agents)
    occupancy = scratch.occupancy
    is_new = len(starts) == agents
    if is_new:
        _clear_world(world, starts[0])
    for number in range(len(starts)):
        world.vehicles[starts[number].env % agents].id = 0
    _occupy_all(district, world, occupancy)
    if not _place_agents(district, world, occupancy, starts, is_new):
        vacate(occupancy)
        return False
    if is_new:
        if world.clock.hazard != Hazard.NONE:
            set_up_hazard(district, world, occupancy)
        populate(district, world, occupancy)
        vacate(occupancy)
        _occupy_all(district, world, occupancy)
        _decide(district, world, occupancy, agents, len(world.vehicles))
    for number in range(len(starts)):
        env = starts[number].env
        _decide(district, world, occupancy, env % agents, env % agents + 1)
        clear_events(outputs.info[env])
        outputs.reward[env] = 0.0
        outputs.terminated[env] = outputs.truncated[env] = False
        _observe(district, world, scratch, env % agents, outputs, env)
    vacate(occupancy)
    return True
