"""All that stands still in a city, in the form that the traffic's kernels read."""

from typing import NamedTuple

import numpy as np

from dreamland.simulators.traffic.grid import Grid
from dreamland.world.lanes import Lanes
from dreamland.world.records import record_type

LONGEST_WALL = 8.0  # m; longer ones are cut, so that each is found from its middle
SCREEN_CELL = 1.5  # m


# A point of a lane, `along` metres from its start.
STATION = record_type(x=np.float32, y=np.float32, cos=np.float32, sin=np.float32, along=np.float32, lane=np.int32)
# The face of something solid, with the open ground on its left.
WALL = record_type(x0=np.float32, y0=np.float32, x1=np.float32, y1=np.float32)
# A place to park. Its `number` decides, with the world's seed, what stands there.
PARKING = record_type(x=np.float32, y=np.float32, cos=np.float32, sin=np.float32, heading=np.float32, number=np.int32)
FOOTHOLD = record_type(point=np.int32, walkway=np.int32)  # rows of `Lanes`


class District(NamedTuple):
    network: Lanes
    stations: Grid  # of STATION, about two metres apart on every lane
    walls: Grid  # of WALL
    parking: Grid  # of PARKING
    heads: Grid  # of SIGNAL_HEAD
    footholds: Grid  # of FOOTHOLD
    road: Grid  # of the road's anticlockwise triangles (3, 2), each in every cell that it touches
    screens: np.ndarray  # bool (lines, columns) from the grids' corner: well inside a building that hides a bus
