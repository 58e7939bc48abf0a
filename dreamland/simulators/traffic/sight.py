"""What an agent could see, so that nothing appears or vanishes there."""

import math

import numpy as np

from dreamland.core.compiling import shared
from dreamland.simulators.traffic.district import SCREEN_CELL, District
from dreamland.simulators.traffic.state import World

SIGHT = 200.0  # m; beyond it a car is under two pixels wide in the default frame
_ALL_ROUND = 70.0  # m within which all counts as seen, as it is from above
_CHASE = 7.5  # m behind an agent, where its camera may be
_MARGIN = 2.0  # m beyond each end of a thing, which must be hidden too


@shared
def _is_screened(district: District, x: float, y: float, to_x: float, to_y: float) -> bool:
    """Whether a building stands between two points."""
    screens = district.screens
    count = int(math.sqrt((to_x - x) ** 2 + (to_y - y) ** 2) / (2 * SCREEN_CELL)) + 1
    column = (x - district.stations.west) / SCREEN_CELL
    line = (y - district.stations.south) / SCREEN_CELL
    across = (to_x - x) / (SCREEN_CELL * count)
    up = (to_y - y) / (SCREEN_CELL * count)
    for _ in range(count):
        if 0 <= line < screens.shape[0] and 0 <= column < screens.shape[1] and screens[int(line), int(column)]:
            return True
        column += across
        line += up
    return False


@shared
def nearest_agent(world: World, x: float, y: float) -> float:
    """The distance to it."""
    least = np.inf
    for row in range(len(world.agents)):
        vehicle = world.vehicles[row]
        if vehicle.id > 0:
            least = min(least, (vehicle.x - x) ** 2 + (vehicle.y - y) ** 2)
    return math.sqrt(least)


@shared
def is_hidden(district: District, world: World, x: float, y: float, cos: float, sin: float, length: float) -> bool:
    """Whether no agent could see something with this centre, direction and length."""
    if nearest_agent(world, x, y) < _ALL_ROUND + length / 2:
        return False
    reach = length / 2 + _MARGIN
    for row in range(len(world.agents)):
        agent = world.vehicles[row]
        if agent.id > 0 and (agent.x - x) ** 2 + (agent.y - y) ** 2 < (SIGHT + reach) ** 2:
            for look in range(6):
                back = _CHASE * (look // 3)
                end = reach * (look % 3 - 1)
                eye_x = agent.x - back * agent.cos
                eye_y = agent.y - back * agent.sin
                if not _is_screened(district, x + end * cos, y + end * sin, eye_x, eye_y):
                    return False
    return True
