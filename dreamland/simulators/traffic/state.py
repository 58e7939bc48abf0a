"""All that changes in a world, as plain records: copying them copies the world. Metres, radians and seconds."""

from enum import IntEnum
from functools import partial
from typing import NamedTuple

import numpy as np

from dreamland.core.compiling import compiled
from dreamland.simulators.traffic.car import CAR
from dreamland.world.records import record_type

# A vehicle's `path` holds the last lanes that it has left, the one that its front is in, and those that it will take.
CURRENT = 4
PATH_LANES = 16
ROUTE_LANES = 160


class Hazard(IntEnum):
    NONE = 0
    CUT_IN = 1
    HARD_BRAKE = 2
    PEDESTRIAN = 3


VEHICLE = record_type(
    # Its centre, and the way that it faces.
    x=np.float64,
    y=np.float64,
    cos=np.float64,
    sin=np.float64,
    along=np.float64,  # of its front, in the current lane
    speed=np.float64,
    acceleration=np.float64,  # as decided for the next step
    length=np.float64,
    width=np.float64,
    height=np.float32,
    # Its driver.
    pace=np.float32,  # the share of the speed limit that is wanted
    top_speed=np.float32,
    headway=np.float32,  # s behind a leader
    eagerness=np.float32,  # m/s² from a standstill
    ready_for=np.float32,  # s for which only crossing traffic has kept it at its stop line
    standing_for=np.float32,  # s
    # Sideways: where it keeps in its lane, and a change of lane. Both are metres to the right of the lane's middle.
    bias=np.float32,
    change_from=np.float32,
    change_length=np.float32,  # m of road that the change takes; 0 if there is none
    change_done=np.float32,
    old_offset=np.float32,  # m from `along` to the same place in the lane that it leaves
    old_lane=np.int32,
    id=np.int32,  # 0 if the row is empty
    kind=np.int32,
    claimed=np.int32,  # it may drive to the end of `path[claimed]`, and nothing will cross its way there
    path=(np.int32, PATH_LANES),
    wants_room_in=np.int32,  # the lane beyond the junction that has held it up by being full, or NONE
    is_ready=np.bool_,  # whether no signal, sign or vehicle ahead keeps it at its line
    has_stopped=np.bool_,  # at the stop sign ahead
)

PERSON = record_type(
    x=np.float64,
    y=np.float64,
    cos=np.float32,
    sin=np.float32,
    speed=np.float32,
    pace=np.float32,  # m/s when walking
    height=np.float32,
    bias=np.float32,  # m to their right of the walkway
    at=np.float64,  # in pieces of the walkway or, on a crossing, in metres
    waited=np.float32,  # s
    id=np.int32,  # 0 if the row is empty
    walkway=np.int32,
    crossing=np.int32,  # that they wait at or are on, or NONE
    direction=np.int32,  # 1 or -1 along the walkway
    is_crossing=np.bool_,
)

# What an agent has besides its row of VEHICLE, which follows the car along its route.
AGENT = record_type(
    car=CAR,
    steering=np.float64,  # the last action
    throttle=np.float64,
    progress=np.float64,  # m along the route
    route_length=np.float64,
    start=np.float64,  # of its centre, in the route's first lane
    lateral=np.float64,  # m to the left of the route
    heading_error=np.float64,  # to the left
    speed_limit=np.float64,
    penalty=np.float64,  # as in `driving_score`
    outside_lanes=np.float64,  # m
    steps=np.int32,
    infractions=np.int32,
    leg=np.int32,  # the route's lane that its front is in
    legs=np.int32,
    route=(np.int32, ROUTE_LANES),
    is_in_lane=np.bool_,  # in its route's, and facing along it
    is_out_of_turn=np.bool_,  # whether it entered its last junction with no claim
    is_wrong_way=np.bool_,
    is_speeding=np.bool_,
    has_ended=np.bool_,
)

CLOCK = record_type(
    random=np.uint64,  # the state of its generator
    seed=np.uint64,
    time=np.float64,
    steps=np.int64,
    last_id=np.int32,
    hazard=np.int32,
    hazard_at=np.float64,  # m of the agent's progress at which it begins; for a person, where they cross
    hazard_gap=np.float64,  # m that a vehicle keeps ahead until then
    hazard_for=np.float64,  # s since it began; negative before
)


class World(NamedTuple):
    """One world's rows. The agents are the first vehicles, and the last vehicle and person are kept for a hazard."""

    clock: np.record
    vehicles: np.ndarray
    people: np.ndarray
    agents: np.ndarray


class Worlds(NamedTuple):
    """The same for all worlds, with an axis more. Env e is agent e % agents of world e // agents."""

    clocks: np.ndarray
    vehicles: np.ndarray
    people: np.ndarray
    agents: np.ndarray

    @classmethod
    def empty(cls, count: int, agents: int, vehicles: int, people: int) -> "Worlds":
        return cls(
            clocks=np.zeros(count, CLOCK),
            vehicles=np.zeros((count, agents + vehicles + 1), VEHICLE),
            people=np.zeros((count, people + 1), PERSON),
            agents=np.zeros((count, agents), AGENT),
        )


@partial(compiled, inline="always")  # Numba cannot return a record inside a tuple
def world_of(worlds: Worlds, number: int) -> World:
    return World(worlds.clocks[number], worlds.vehicles[number], worlds.people[number], worlds.agents[number])
