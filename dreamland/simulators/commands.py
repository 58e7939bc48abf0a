"""The `command` channel of the driving envs: what to do at the next junction, and how far off that is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dreamland.core.compiling import shared
from dreamland.world.lanes import Turn

COMMAND_SIZE = 4  # left, straight and right, of which at most one is 1; and the distance
COMMAND_RANGE = 100.0  # m, at which the distance reads 1


@shared
def write_command(turn: int, distance: float, out: np.ndarray) -> None:
    """`distance` is the metres to the junction, and 0 within it. `Turn.NONE` means that the goal comes first."""
    out[0] = turn == Turn.LEFT
    out[1] = turn == Turn.STRAIGHT
    out[2] = turn == Turn.RIGHT
    out[3] = min(max(distance / COMMAND_RANGE, 0.0), 1.0)


class RouteJunction(NamedTuple):
    """A route's way through a junction."""

    start: float  # m along the route
    end: float
    turn: Turn


def command_at(along: float, junctions: Sequence[RouteJunction], route_length: float) -> np.ndarray:
    """The channel's value, float32 (COMMAND_SIZE,), so many metres along a route. The junctions are in order."""
    goal = RouteJunction(route_length, route_length, Turn.NONE)
    upcoming = next((junction for junction in junctions if junction.end > along), goal)
    command = np.empty(COMMAND_SIZE, np.float32)
    write_command(upcoming.turn, upcoming.start - along, command)
    return command
