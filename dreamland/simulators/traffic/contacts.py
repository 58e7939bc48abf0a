"""What an agent's car touches. All is solid at the size at which it is drawn."""

import numpy as np

from dreamland.core.compiling import shared
from dreamland.simulators.traffic.district import LONGEST_WALL, District
from dreamland.simulators.traffic.grid import items_near, lines_near
from dreamland.simulators.traffic.people import PERSON_WIDTH
from dreamland.simulators.traffic.population import MODELS, parked_model
from dreamland.simulators.traffic.state import World
from dreamland.world.lanes import BAY_LENGTH, NONE


@shared
def touches_box(vehicle: np.record, x: float, y: float, cos: float, sin: float, length: float, width: float) -> bool:
    """Two boxes touch unless one of their four axes parts them."""
    dx = x - vehicle.x
    dy = y - vehicle.y
    if 4 * (dx * dx + dy * dy) > (vehicle.length + vehicle.width + length + width) ** 2:
        return False
    aligned = abs(vehicle.cos * cos + vehicle.sin * sin)
    askew = abs(vehicle.cos * sin - vehicle.sin * cos)
    return (
        2 * abs(dx * vehicle.cos + dy * vehicle.sin) < vehicle.length + aligned * length + askew * width
        and 2 * abs(dy * vehicle.cos - dx * vehicle.sin) < vehicle.width + askew * length + aligned * width
        and 2 * abs(dx * cos + dy * sin) < length + aligned * vehicle.length + askew * vehicle.width
        and 2 * abs(dy * cos - dx * sin) < width + askew * vehicle.length + aligned * vehicle.width
    )


@shared
def hits_vehicle(district: District, world: World, row: int) -> bool:
    """Moving or parked."""
    vehicle = world.vehicles[row]
    for number in range(len(world.vehicles)):
        other = world.vehicles[number]
        is_another = other.id > 0 and number != row
        if is_another and touches_box(vehicle, other.x, other.y, other.cos, other.sin, other.length, other.width):
            return True
    reach = (vehicle.length + BAY_LENGTH) / 2 + 1
    first_line, end_line = lines_near(district.parking, vehicle.y, reach)
    for line in range(first_line, end_line):
        first, end = items_near(district.parking, line, vehicle.x, reach)
        for index in range(first, end):
            bay = district.parking.items[index]
            model = parked_model(world.clock, bay.number)
            if model == NONE:
                continue
            if touches_box(vehicle, bay.x, bay.y, bay.cos, bay.sin, MODELS[model].length, MODELS[model].width):
                return True
    return False


@shared
def hits_person(world: World, vehicle: np.record) -> bool:
    for number in range(len(world.people)):
        person = world.people[number]
        if person.id > 0 and touches_box(
            vehicle, person.x, person.y, person.cos, person.sin, PERSON_WIDTH, PERSON_WIDTH
        ):
            return True
    return False


@shared
def hits_wall(district: District, vehicle: np.record) -> bool:
    """A building, a trunk, a pole, a bench or a quay."""
    reach = (vehicle.length + vehicle.width + LONGEST_WALL) / 2
    first_line, end_line = lines_near(district.walls, vehicle.y, reach)
    for line in range(first_line, end_line):
        first, end = items_near(district.walls, line, vehicle.x, reach)
        for index in range(first, end):
            wall = district.walls.items[index]
            # Its middle and its half, in the car's frame.
            dx = (wall.x0 + wall.x1) / 2 - vehicle.x
            dy = (wall.y0 + wall.y1) / 2 - vehicle.y
            ahead = dx * vehicle.cos + dy * vehicle.sin
            left = dy * vehicle.cos - dx * vehicle.sin
            half_ahead = ((wall.x1 - wall.x0) * vehicle.cos + (wall.y1 - wall.y0) * vehicle.sin) / 2
            half_left = ((wall.y1 - wall.y0) * vehicle.cos - (wall.x1 - wall.x0) * vehicle.sin) / 2
            across = (vehicle.length * abs(half_left) + vehicle.width * abs(half_ahead)) / 2
            if (
                abs(left) < vehicle.width / 2 + abs(half_left)
                and abs(ahead) < vehicle.length / 2 + abs(half_ahead)
                and abs(ahead * half_left - left * half_ahead) < across
            ):
                return True
    return False
