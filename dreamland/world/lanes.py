"""A city's lane network, as flat arrays that compiled code reads. Metres, radians and seconds.

A *lane* is either a stretch of road between two junctions, or a *turning path* through a junction from one such lane to
another. A road lane ends at its stop line. A *range* is a pair of fields `first_*` and `end_*` that select rows of
another table.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from dreamland.world.records import record_type

NONE = -1  # in place of a row's number
AMBER_SECONDS = 3.5
LONGEST_CYCLE = 600.0  # s; a world's clock starts somewhere in it, so that its signals do too
BAY_LENGTH = 6.0
CROSSING_WIDTH = 3.0
LARGE_LENGTH = 6.0  # a longer vehicle is large, and keeps to lanes that have room for it


class Turn(IntEnum):
    NONE = 0  # a road lane, or a path where the road only goes on
    LEFT = 1
    STRAIGHT = 2
    RIGHT = 3


class Control(IntEnum):
    """What governs the entry to a turning path."""

    PRIORITY = 0
    GIVE_WAY = 1
    STOP = 2
    SIGNAL = 3


LANE = record_type(
    first_point=np.int32,
    pieces=np.int32,  # of equal length, about a metre; it has one point more
    length=np.float32,
    width=np.float32,
    speed_limit=np.float32,
    popularity=np.float32,  # how much traffic prefers it: 1 on a side street
    junction=np.int32,  # NONE on a road lane
    signal=np.int32,  # where `control` is SIGNAL
    inner=np.int32,  # the next lane in the same direction, towards the road's middle
    outer=np.int32,  # and towards the kerb
    first_successor=np.int32,
    end_successor=np.int32,
    first_conflict=np.int32,
    end_conflict=np.int32,
    turn=np.int8,
    control=np.int8,
    leads_on=np.bool_,  # whether one can drive on from it for ever, and not only to a dead end or the city's edge
    takes_large=np.bool_,  # the same, for a large vehicle
)
# `speed` is the most at which the rest of the lane's bends can be taken, with gentle braking.
LANE_POINT = record_type(x=np.float32, y=np.float32, cos=np.float32, sin=np.float32, speed=np.float32)
# Where a turning path comes too near to another for both to be used at once.
CONFLICT = record_type(
    other=np.int32,
    start=np.float32,  # along this path
    end=np.float32,
    other_start=np.float32,
    other_end=np.float32,
    gives_way=np.bool_,  # this path to the other
    same_entry=np.bool_,  # both leave one lane, so vehicles just follow one another until they part
    large_only=np.bool_,  # two small vehicles have room to pass
)
# It is green from `start` for `green` seconds of each cycle, then amber, and then red.
SIGNAL = record_type(cycle=np.float32, start=np.float32, green=np.float32)
# A traffic light, which shines towards `heading`.
SIGNAL_HEAD = record_type(x=np.float32, y=np.float32, z=np.float32, heading=np.float32, signal=np.int32)
# The line along a pavement that people follow.
WALKWAY = record_type(first_point=np.int32, pieces=np.int32, length=np.float32, is_loop=np.bool_)
WALK_POINT = record_type(x=np.float32, y=np.float32, cos=np.float32, sin=np.float32, crossing=np.int32)
# One way across a road, from a point of one walkway to a point of another. The way back is another row.
CROSSING = record_type(
    start=np.int32,  # a row of `walk_points`
    end=np.int32,
    end_walkway=np.int32,
    length=np.float32,
    signal=np.int32,  # green when people may start; NONE if there is no signal
    first_span=np.int32,
    end_span=np.int32,
    is_marked=np.bool_,  # if not, it is only a place where someone might cross against the rules
)
# Where a crossing meets a lane: from `start` to `end` along the lane, and up to `cleared` along the crossing.
SPAN = record_type(lane=np.int32, start=np.float32, end=np.float32, cleared=np.float32)
# The middle of a kerbside place for one car.
BAY = record_type(x=np.float32, y=np.float32, heading=np.float32)


class Lanes(NamedTuple):
    lanes: np.ndarray  # LANE; the road lanes come first
    points: np.ndarray  # LANE_POINT
    successors: np.ndarray  # int32: the lanes that each lane leads into
    conflicts: np.ndarray  # CONFLICT
    signals: np.ndarray  # SIGNAL
    heads: np.ndarray  # SIGNAL_HEAD
    walkways: np.ndarray  # WALKWAY
    walk_points: np.ndarray  # WALK_POINT
    crossings: np.ndarray  # CROSSING
    spans: np.ndarray  # SPAN
    bays: np.ndarray  # BAY
    side: int  # 1 where traffic keeps right, and -1 where it keeps left

    def line(self, lane: int) -> np.ndarray:
        """A lane's middle, as float64 points (N, 2)."""
        first = self.lanes["first_point"][lane]
        points = self.points[first : first + self.lanes["pieces"][lane] + 1]
        return np.column_stack([points["x"], points["y"]]).astype(np.float64)
