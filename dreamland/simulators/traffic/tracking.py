"""Following an agent's car along its route and over the lanes, wherever it is driven."""

import math

import numpy as np

from dreamland.core.compiling import shared
from dreamland.simulators.traffic import car
from dreamland.simulators.traffic.district import District
from dreamland.simulators.traffic.grid import items_near, lines_near
from dreamland.simulators.traffic.occupancy import Occupancy, occupy, occupy_path
from dreamland.simulators.traffic.paths import enter_next_lane, light_of, point_on_path
from dreamland.simulators.traffic.routes import route_lane
from dreamland.simulators.traffic.state import CURRENT, PATH_LANES, World
from dreamland.simulators.traffic.vehicles import note_standing
from dreamland.world.actors import LightState
from dreamland.world.lanes import NONE, Control, Lanes

_IN_LANE = 0.6  # m from its route, within which a car covers no other lane
_IN_LINE = 0.3  # rad, likewise
_IN_THE_WAY = 1.35  # m from a lane's middle to a car's side, within which traffic cannot pass it
_STATION_REACH = 1.2  # m along a lane, within which one of its stations is the nearest


@shared
def _pass_line(network: Lanes, world: World, row: int) -> tuple[bool, bool]:
    """Take the car's front into its route's next lane. Returns whether it ran a red light, and a stop sign."""
    agent = world.agents[row]
    vehicle = world.vehicles[row]
    lane = network.lanes[vehicle.path[CURRENT + 1]]
    ran_light = lane.signal != NONE and light_of(network, lane.signal, world.clock.time) == LightState.RED.value
    ran_sign = lane.control == Control.STOP and not vehicle.has_stopped
    if lane.junction != NONE:
        agent.is_out_of_turn = vehicle.claimed == CURRENT
    enter_next_lane(network, vehicle)
    agent.leg += 1
    vehicle.path[PATH_LANES - 1] = route_lane(agent, agent.leg + PATH_LANES - 1 - CURRENT)
    if lane.junction != NONE:  # whether or not it had the right of way, the others must now let it through
        vehicle.claimed = max(vehicle.claimed, CURRENT + 1)
    return ran_light, ran_sign


@shared
def drive(network: Lanes, world: World, row: int, steering: float, throttle: float) -> tuple[float, bool, bool]:
    """Move an agent's car. Returns the metres gained on its route, and whether it ran a red light and a stop sign."""
    agent = world.agents[row]
    vehicle = world.vehicles[row]
    car.advance(agent.car, steering, throttle)
    agent.steering = steering
    agent.throttle = throttle
    agent.steps += 1
    vehicle.x = agent.car.x
    vehicle.y = agent.car.y
    vehicle.cos = math.cos(agent.car.heading)
    vehicle.sin = math.sin(agent.car.heading)
    vehicle.speed = agent.car.speed
    note_standing(vehicle)

    # The nearest point of the route moves on by the car's offset along it. Twice is enough, also in a bend.
    before = vehicle.along
    furthest = before + 2 * vehicle.speed * car.DT
    for _ in range(2):
        x, y, cos, sin = point_on_path(network, vehicle, -car.LENGTH / 2)
        ahead = (vehicle.x - x) * cos + (vehicle.y - y) * sin
        vehicle.along = min(max(vehicle.along + ahead, before), furthest)
    gained = vehicle.along - before
    agent.progress += gained
    x, y, cos, sin = point_on_path(network, vehicle, -car.LENGTH / 2)
    left = (vehicle.y - y) * cos - (vehicle.x - x) * sin
    agent.lateral = math.copysign(math.sqrt((vehicle.x - x) ** 2 + (vehicle.y - y) ** 2), left)
    agent.heading_error = math.atan2(vehicle.sin * cos - vehicle.cos * sin, vehicle.cos * cos + vehicle.sin * sin)
    agent.is_in_lane = abs(agent.lateral) < _IN_LANE and abs(agent.heading_error) < _IN_LINE

    ran_light = ran_sign = False
    while vehicle.along > network.lanes[vehicle.path[CURRENT]].length and vehicle.path[CURRENT + 1] != NONE:
        light, sign = _pass_line(network, world, row)
        ran_light |= light
        ran_sign |= sign
    agent.speed_limit = network.lanes[vehicle.path[CURRENT]].speed_limit
    return gained, ran_light, ran_sign


@shared
def _occupy_lanes_under(district: District, occupancy: Occupancy, vehicle: np.record, row: int) -> None:
    stations = district.stations
    reach = car.LENGTH / 2 + _IN_THE_WAY + _STATION_REACH
    first_line, end_line = lines_near(stations, vehicle.y, reach)
    for line in range(first_line, end_line):
        first, end = items_near(stations, line, vehicle.x, reach)
        for index in range(first, end):
            station = stations.items[index]
            ahead = (vehicle.x - station.x) * station.cos + (vehicle.y - station.y) * station.sin
            if abs(ahead) > _STATION_REACH + car.LENGTH / 2:
                continue
            aligned = vehicle.cos * station.cos + vehicle.sin * station.sin
            askew = abs(vehicle.sin * station.cos - vehicle.cos * station.sin)
            half_across = (askew * car.LENGTH + abs(aligned) * car.WIDTH) / 2
            half_along = (abs(aligned) * car.LENGTH + askew * car.WIDTH) / 2
            aside = abs((vehicle.y - station.y) * station.cos - (vehicle.x - station.x) * station.sin)
            if aside > half_across + _IN_THE_WAY or abs(ahead) > half_along + _STATION_REACH:
                continue
            last = occupancy.firsts[station.lane]
            if last != NONE and occupancy.occupants[last].vehicle == row and occupancy.occupants[last].is_solid:
                continue
            front = station.along + ahead + half_along
            speed = max(vehicle.speed * aligned, 0.0)
            occupy(occupancy, station.lane, row, front, 2 * half_along, speed, True, True)


@shared
def occupy_for_agent(district: District, world: World, occupancy: Occupancy, row: int) -> None:
    """It has its claims on its route wherever it drives, and it is an obstacle in each lane that it covers."""
    agent = world.agents[row]
    vehicle = world.vehicles[row]
    is_near_its_route = abs(agent.lateral) < _IN_THE_WAY + car.WIDTH / 2
    occupy_path(district.network, occupancy, vehicle, row, is_near_its_route)
    # Those who had claimed a way across its own before it came in know of it only by what it covers.
    if not agent.is_in_lane or agent.is_out_of_turn:
        _occupy_lanes_under(district, occupancy, vehicle, row)


@shared
def is_wrong_way(district: District, vehicle: np.record) -> bool:
    """Whether a car's centre is in a road lane that runs against it, and in no lane or junction that runs its way."""
    stations = district.stations
    is_against = False
    first_line, end_line = lines_near(stations, vehicle.y, 3.0)
    for line in range(first_line, end_line):
        first, end = items_near(stations, line, vehicle.x, 3.0)
        for index in range(first, end):
            station = stations.items[index]
            lane = district.network.lanes[station.lane]
            ahead = (vehicle.x - station.x) * station.cos + (vehicle.y - station.y) * station.sin
            aside = (vehicle.y - station.y) * station.cos - (vehicle.x - station.x) * station.sin
            if abs(ahead) < _STATION_REACH and abs(aside) < lane.width / 2:
                if vehicle.cos * station.cos + vehicle.sin * station.sin > 0:
                    return False
                is_against |= lane.junction == NONE
    return is_against


@shared
def is_on_road(district: District, x: float, y: float) -> bool:
    """Whether a point is on what is drawn as road."""
    line, _ = lines_near(district.road, y, 0.0)
    first, end = items_near(district.road, line, x, 0.0)
    for index in range(first, end):
        corners = district.road.items[index]
        is_inside = True
        for corner in range(3):
            x0 = corners[corner, 0]
            y0 = corners[corner, 1]
            x1 = corners[(corner + 1) % 3, 0]
            y1 = corners[(corner + 1) % 3, 1]
            is_inside &= (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0) >= -1e-3
        if is_inside:
            return True
    return False
