"""The city's traffic around a robot. Drivers brake for whoever is in their lane, but cannot stop on the spot."""

import math
from typing import NamedTuple

import numpy as np

from dreamland.cities import City
from dreamland.core.compiling import compiled, hot_kernel, shared
from dreamland.simulators.traffic.car import DT
from dreamland.simulators.traffic.district import District
from dreamland.simulators.traffic.grid import items_near, lines_near
from dreamland.simulators.traffic.listing import BRAKE_LIGHTS
from dreamland.simulators.traffic.occupancy import A_PERSON, Occupancy, occupy, occupy_path, vacate
from dreamland.simulators.traffic.population import keep_up, populate, put_in_lane
from dreamland.simulators.traffic.state import World, Worlds, world_of
from dreamland.simulators.traffic.survey import district_of
from dreamland.simulators.traffic.vehicles import decide, move_vehicle
from dreamland.world import geometry
from dreamland.world.actors import ACTOR, LightState, footprint_sizes, xy

_FIRST_ID = 2000  # above the crowd's
_IN_THE_WAY = 1.8  # m from a lane's middle
_HALF_A_STATION = 1.1  # m; a lane's stations are about twice this apart
_WALKERS_LENGTH = 1.0  # m of a lane that one takes up
_STANDING = 0.1  # m/s
_FOLLOW_EVERY = 50  # steps between looks for the lane that is nearest to the robot


@shared
def _occupy_for_walker(district: District, occupancy: Occupancy, x: float, y: float) -> None:
    stations = district.stations
    reach = _IN_THE_WAY + _HALF_A_STATION
    first_line, end_line = lines_near(stations, y, reach)
    for line in range(first_line, end_line):
        first, end = items_near(stations, line, x, reach)
        for index in range(first, end):
            station = stations.items[index]
            ahead = (x - station.x) * station.cos + (y - station.y) * station.sin
            aside = (y - station.y) * station.cos - (x - station.x) * station.sin
            if abs(ahead) < _HALF_A_STATION and abs(aside) < _IN_THE_WAY:
                front = station.along + ahead + _WALKERS_LENGTH / 2
                occupy(occupancy, station.lane, A_PERSON, front, _WALKERS_LENGTH, 0.0, True, True)


@shared
def _anchor_to_nearest_lane(district: District, world: World) -> None:
    """The world's one agent stands for the robot. It takes no lane, but traffic is kept up around the one it is in."""
    anchor = world.vehicles[0]
    least = np.inf
    for index in range(len(district.stations.items)):
        station = district.stations.items[index]
        squared = (station.x - anchor.x) ** 2 + (station.y - anchor.y) ** 2
        if squared < least:
            least = squared
            put_in_lane(anchor, station.lane, station.along)


@hot_kernel
def _step(district: District, worlds: Worlds, occupancy: Occupancy, walkers: np.ndarray) -> None:
    """`walkers` (N, 2) are the robot, and then the people. The first step fills the world."""
    network = district.network
    world = world_of(worlds, 0)
    world.vehicles[0].x = walkers[0, 0]
    world.vehicles[0].y = walkers[0, 1]
    if world.clock.steps % _FOLLOW_EVERY == 0:
        _anchor_to_nearest_lane(district, world)
    for row in range(1, len(world.vehicles)):
        if world.vehicles[row].id > 0:
            move_vehicle(network, world.clock, world.vehicles[row])
            occupy_path(network, occupancy, world.vehicles[row], row, True)
    for row in range(len(walkers)):
        _occupy_for_walker(district, occupancy, walkers[row, 0], walkers[row, 1])
    if world.clock.steps == 0:
        populate(district, world, occupancy)
    else:
        world.clock.time += DT
        keep_up(district, world, occupancy)
    for row in range(1, len(world.vehicles)):
        if world.vehicles[row].id > 0:
            decide(network, world, occupancy, row, True)
    vacate(occupancy)
    world.clock.steps += 1


@compiled
def _shorten_rays(ranges: np.ndarray, x: float, y: float, heading: float, vehicles: np.ndarray) -> None:
    """Stop rays, as `field.cast` gives them, at the boxes of an actor table."""
    reach = ranges.max()
    for vehicle in vehicles:
        if math.hypot(x - vehicle.x, y - vehicle.y) > reach + vehicle.length:
            continue
        # In the vehicle's frame, a ray is within the box where it is between both pairs of sides.
        cos = math.cos(vehicle.heading)
        sin = math.sin(vehicle.heading)
        along = (x - vehicle.x) * cos + (y - vehicle.y) * sin
        across = (y - vehicle.y) * cos - (x - vehicle.x) * sin
        for ray in range(len(ranges)):
            angle = heading + 2 * math.pi * ray / len(ranges) - vehicle.heading
            to_rear = (-vehicle.length / 2 - along) / math.cos(angle)
            to_front = (vehicle.length / 2 - along) / math.cos(angle)
            to_right = (-vehicle.width / 2 - across) / math.sin(angle)
            to_left = (vehicle.width / 2 - across) / math.sin(angle)
            enters = max(min(to_rear, to_front), min(to_right, to_left), 0.0)
            if enters <= min(max(to_rear, to_front), max(to_right, to_left)):
                ranges[ray] = min(ranges[ray], enters)


class Nearest(NamedTuple):
    """The vehicle that is nearest to a point."""

    gap: float  # m to its side
    speed: float  # m/s
    centre: np.ndarray  # of a disc inside it that touches its side there


class Traffic:
    """`count` vehicles in the city's lanes.

    Args:
        city: It must have lanes.
        count: How many.
        walkers: (N, 2): the robot, and then the people.
        time: Of the signals' clock, in seconds.
        rng: Seeds the traffic's own generator.

    Attributes:
        table: The vehicles, as an actor table.
    """

    def __init__(self, city: City, count: int, walkers: np.ndarray, time: float, rng: np.random.Generator) -> None:
        self._district = district_of(city)
        self._worlds = Worlds.empty(1, agents=1, vehicles=count, people=0)
        self._occupancy = Occupancy.empty(len(city.lanes.lanes), count + 2, len(walkers))
        clocks = self._worlds.clocks
        clocks["seed"] = clocks["random"] = rng.integers(2**63)
        clocks["time"] = time
        clocks["last_id"] = _FIRST_ID
        self._worlds.vehicles["id"][0, 0] = 1
        self.step(walkers)

    def step(self, walkers: np.ndarray) -> None:
        _step(self._district, self._worlds, self._occupancy, walkers)
        vehicles = self._worlds.vehicles[0, 1:]
        vehicles = vehicles[vehicles["id"] > 0]
        self.table = np.zeros(len(vehicles), ACTOR)
        for name in ("id", "kind", "x", "y", "length", "width", "height", "speed"):
            self.table[name] = vehicles[name]
        self.table["z"] = vehicles["height"] / 2
        is_braking = (vehicles["acceleration"] < BRAKE_LIGHTS) | (vehicles["speed"] < _STANDING)
        self.table["light"][is_braking] = LightState.RED
        self.table["heading"] = np.arctan2(vehicles["sin"], vehicles["cos"])

    def nearest(self, x: float, y: float, disc_radius: float) -> Nearest | None:
        """None if there is no vehicle."""
        if not len(self.table):
            return None
        facing = np.exp(1j * self.table["heading"])
        offsets = ((x, y) - xy(self.table)) @ (1, 1j) / facing
        local = np.column_stack([offsets.real, offsets.imag])  # the point in each vehicle's frame
        halves = footprint_sizes(self.table) / 2
        gaps = np.hypot(*(local - local.clip(-halves, halves)).T)
        row = gaps.argmin()
        inset = halves[row] - disc_radius
        along, across = local[row].clip(-inset, inset)
        forwards, leftwards = geometry.directions(self.table["heading"][row] + np.array([0, np.pi / 2]))
        centre = xy(self.table)[row] + along * forwards + across * leftwards
        return Nearest(gap=float(gaps[row]), speed=float(self.table["speed"][row]), centre=centre)

    def shorten_rays(self, ranges: np.ndarray, pose: tuple[float, float, float]) -> None:
        """Stop a lidar's rays at the vehicles."""
        _shorten_rays(ranges, *pose, self.table)
