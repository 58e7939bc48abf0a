"""What `state="traffic"` adds to an agent's state: its lane, the next junction, and how those around it move."""

import math
from typing import NamedTuple

import numpy as np

from dreamland.core.compiling import shared
from dreamland.simulators.traffic import car
from dreamland.simulators.traffic.following import BEND_BRAKING
from dreamland.simulators.traffic.paths import point_on_path
from dreamland.simulators.traffic.people import PERSON_WIDTH
from dreamland.simulators.traffic.state import CURRENT, PATH_LANES, World
from dreamland.simulators.traffic.task import STATE_SIZE, unit
from dreamland.world.lanes import NONE, Lanes
from dreamland.world.records import record_type

FORECASTS = 4  # of who is on the route: now, and after each of the next seconds
LISTED = 6  # road users
USER_SIZE = 5  # entries for each: ahead, left, velocity ahead, velocity left, length

# Entries of the state.
YAW_RATE = STATE_SIZE
LANE_WIDTH = YAW_RATE + 1
BEND_SPEED = LANE_WIDTH + 1
TO_JUNCTION = BEND_SPEED + 1
GIVES_WAY = TO_JUNCTION + 1
LEADER_SPEED = GIVES_WAY + 1
FIRST_GAP = LEADER_SPEED + 1
FIRST_USER = FIRST_GAP + FORECASTS
TRAFFIC_STATE_SIZE = FIRST_USER + LISTED * USER_SIZE

RANGE = 50.0  # m
_FASTEST_YAW = 2.0  # rad/s
_WIDEST_LANE = 5.0  # m
_LONGEST_USER = 15.0  # m
_FOCUS = 10.0  # m ahead of the car; the users who are nearest to there come first
_HEEDED = 14  # users
_SPACING = 2.5  # m between the stations at which the route is searched
_STATIONS = 20
_CLEARANCE = car.WIDTH / 2 + 0.2  # m to each side of the route, within which a user is on it

_USER = record_type(
    x=np.float64,
    y=np.float64,
    cos=np.float64,
    sin=np.float64,
    speed=np.float64,
    length=np.float64,
    width=np.float64,
    remoteness=np.float64,  # m² from the focus
)
_STATION = record_type(x=np.float64, y=np.float64, cos=np.float64, sin=np.float64)


class Lookout(NamedTuple):
    """One thread's scratch space."""

    users: np.ndarray  # the nearest first, with a spare row at the end
    stations: np.ndarray  # along the route, from the car's front

    @classmethod
    def empty(cls) -> "Lookout":
        return cls(np.zeros(_HEEDED + 1, _USER), np.zeros(_STATIONS, _STATION))


@shared
def _heed(users: np.ndarray, count: int, eye: np.record, other: np.record, length: float, width: float) -> int:
    """Sort a vehicle or a person into the first `count` users, if it is near enough. Returns the new count."""
    remoteness = (other.x - eye.x - _FOCUS * eye.cos) ** 2 + (other.y - eye.y - _FOCUS * eye.sin) ** 2
    if remoteness > (RANGE - _FOCUS) ** 2:
        return count
    place = count
    while place > 0 and users[place - 1].remoteness > remoteness:
        users[place] = users[place - 1]
        place -= 1
    user = users[place]
    user.x = other.x
    user.y = other.y
    user.cos = other.cos
    user.sin = other.sin
    user.speed = other.speed
    user.length = length
    user.width = width
    user.remoteness = remoteness
    return min(count + 1, _HEEDED)


@shared
def _find_users(world: World, row: int, users: np.ndarray) -> int:
    """The other vehicles, and the people who cross or wait to. Returns how many."""
    eye = world.vehicles[row]
    count = 0
    for number in range(len(world.vehicles)):
        vehicle = world.vehicles[number]
        if vehicle.id > 0 and number != row:
            count = _heed(users, count, eye, vehicle, vehicle.length, vehicle.width)
    for number in range(len(world.people)):
        person = world.people[number]
        if person.id > 0 and (person.is_crossing or person.crossing != NONE):
            count = _heed(users, count, eye, person, PERSON_WIDTH, PERSON_WIDTH)
    return count


@shared
def _gap_to(user: np.record, seconds: float, stations: np.ndarray) -> float:
    """The metres along the route to where a user will be on it, if it keeps its velocity, or else the range."""
    x = user.x + seconds * user.speed * user.cos
    y = user.y + seconds * user.speed * user.sin
    for number in range(_STATIONS):
        station = stations[number]
        aside = abs((y - station.y) * station.cos - (x - station.x) * station.sin)
        if aside > user.length / 2 + user.width / 2 + _CLEARANCE:
            continue
        ahead = (x - station.x) * station.cos + (y - station.y) * station.sin
        aligned = abs(user.cos * station.cos + user.sin * station.sin)
        askew = abs(user.sin * station.cos - user.cos * station.sin)
        half_along = (aligned * user.length + askew * user.width) / 2
        half_across = (askew * user.length + aligned * user.width) / 2
        if abs(ahead) < half_along + _SPACING / 2 and aside < half_across + _CLEARANCE:
            return number * _SPACING + ahead - half_along
    return RANGE


@shared
def _write_gaps(network: Lanes, eye: np.record, lookout: Lookout, count: int, state: np.ndarray) -> None:
    for number in range(_STATIONS):
        station = lookout.stations[number]
        station.x, station.y, station.cos, station.sin = point_on_path(network, eye, number * _SPACING)
    state[LEADER_SPEED] = 1.0
    for seconds in range(FORECASTS):
        state[FIRST_GAP + seconds] = 1.0
    for number in range(count):
        user = lookout.users[number]
        aligned = user.cos * eye.cos + user.sin * eye.sin
        is_behind = (user.x - eye.x) * eye.cos + (user.y - eye.y) * eye.sin < 0
        if is_behind and aligned > 0.9:  # it follows, and will not drive through the car
            continue
        for seconds in range(FORECASTS):
            gap = unit(_gap_to(user, seconds, lookout.stations) / RANGE)
            if gap < state[FIRST_GAP + seconds]:
                state[FIRST_GAP + seconds] = gap
                if seconds == 0:
                    state[LEADER_SPEED] = unit(user.speed * aligned / car.TOP_SPEED)


@shared
def _write_users(eye: np.record, users: np.ndarray, count: int, state: np.ndarray) -> None:
    for number in range(LISTED):
        first = FIRST_USER + number * USER_SIZE
        if number >= count:
            for entry in range(first, first + 4):
                state[entry] = 0.5
            state[first + 4] = 0.0
            continue
        user = users[number]
        east = user.x - eye.x
        north = user.y - eye.y
        state[first] = unit(0.5 + (east * eye.cos + north * eye.sin) / (2 * RANGE))
        state[first + 1] = unit(0.5 + (north * eye.cos - east * eye.sin) / (2 * RANGE))
        pace = user.speed / (2 * car.TOP_SPEED)
        state[first + 2] = unit(0.5 + pace * (user.cos * eye.cos + user.sin * eye.sin))
        state[first + 3] = unit(0.5 + pace * (user.sin * eye.cos - user.cos * eye.sin))
        state[first + 4] = unit(user.length / _LONGEST_USER)


@shared
def _write_junction(network: Lanes, eye: np.record, state: np.ndarray) -> None:
    """The next junction in which the route crosses or joins another path."""
    state[TO_JUNCTION] = 1.0
    state[GIVES_WAY] = 0.0
    distance = -eye.along
    for leg in range(CURRENT, PATH_LANES):
        if eye.path[leg] == NONE or distance > RANGE:
            return
        lane = network.lanes[eye.path[leg]]
        meets_others = False
        for index in range(lane.first_conflict, lane.end_conflict):
            conflict = network.conflicts[index]
            if not (conflict.same_entry or conflict.large_only):
                meets_others = True
                if conflict.gives_way:
                    state[GIVES_WAY] = 1.0
        if meets_others:
            state[TO_JUNCTION] = unit(distance / RANGE)
            return
        distance += lane.length


@shared
def _bend_speed(network: Lanes, eye: np.record) -> float:
    """The most, in m/s, from which gentle braking is enough for the bends ahead."""
    lane = network.lanes[eye.path[CURRENT]]
    piece = min(max(int(eye.along * lane.pieces / lane.length), 0), lane.pieces)
    speed = float(network.points[lane.first_point + piece].speed)
    distance = lane.length - eye.along
    for leg in range(CURRENT + 1, PATH_LANES):
        if eye.path[leg] == NONE or distance > RANGE:
            break
        lane = network.lanes[eye.path[leg]]
        there = network.points[lane.first_point].speed
        speed = min(speed, math.sqrt(there**2 + 2 * BEND_BRAKING * max(distance, 0.0)))
        distance += lane.length
    return speed


@shared
def write_surroundings(network: Lanes, world: World, lookout: Lookout, row: int, state: np.ndarray) -> None:
    """Fill in the entries of an agent's `state` (TRAFFIC_STATE_SIZE,) from `STATE_SIZE` on."""
    eye = world.vehicles[row]
    state[YAW_RATE] = unit(0.5 + world.agents[row].car.yaw_rate / (2 * _FASTEST_YAW))
    state[LANE_WIDTH] = unit(network.lanes[eye.path[CURRENT]].width / _WIDEST_LANE)
    state[BEND_SPEED] = unit(_bend_speed(network, eye) / car.TOP_SPEED)
    _write_junction(network, eye, state)
    count = _find_users(world, row, lookout.users)
    _write_gaps(network, eye, lookout, count, state)
    _write_users(eye, lookout.users, count, state)
