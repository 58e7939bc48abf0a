"""People, who walk the pavements and cross the roads."""

import math

import numpy as np

from dreamland.core.compiling import shared
from dreamland.simulators.traffic.car import DT
from dreamland.simulators.traffic.chance import happens
from dreamland.simulators.traffic.occupancy import A_PERSON, Occupancy, occupy
from dreamland.simulators.traffic.paths import light_of
from dreamland.simulators.traffic.state import World
from dreamland.world.actors import LightState
from dreamland.world.lanes import NONE, Lanes

PERSON_WIDTH = 0.5  # m, each way
_TAKES_CROSSING = 0.5  # of those who pass one
_JAYWALKS = 0.03  # of those who pass a place for it
_GIVES_UP = 60.0  # s of waiting at a marked crossing
_GIVES_UP_JAYWALKING = 8.0
HURRY = 1.15  # times their pace, on the road
_NIMBLENESS = 1.4  # times their pace, at which they catch up with their place on the way
_CARS_BRAKING = 2.5  # m/s² that someone on a zebra expects of a driver
_JAYWALKING_GAP = 5.0  # s


@shared
def place_on_walkway(network: Lanes, person: np.record) -> tuple[float, float]:
    walkway = network.walkways[person.walkway]
    piece = min(int(person.at), walkway.pieces - 1)
    share = person.at - piece
    first = network.walk_points[walkway.first_point + piece]
    last = network.walk_points[walkway.first_point + piece + 1]
    right = person.bias * person.direction
    return (
        first.x + share * (last.x - first.x) + right * first.sin,
        first.y + share * (last.y - first.y) - right * first.cos,
    )


@shared
def _place_on_crossing(network: Lanes, person: np.record) -> tuple[float, float]:
    crossing = network.crossings[person.crossing]
    start = network.walk_points[crossing.start]
    end = network.walk_points[crossing.end]
    cos = (end.x - start.x) / crossing.length
    sin = (end.y - start.y) / crossing.length
    return start.x + person.at * cos + person.bias * sin, start.y + person.at * sin - person.bias * cos


@shared
def _turn_towards(person: np.record, cos: float, sin: float) -> None:
    """Part of the way. The small turn to the left gets them round when they face the opposite way."""
    turned_cos = person.cos + 0.7 * cos - 0.01 * person.sin
    turned_sin = person.sin + 0.7 * sin + 0.01 * person.cos
    scale = 1 / math.sqrt(turned_cos**2 + turned_sin**2)
    person.cos = turned_cos * scale
    person.sin = turned_sin * scale


@shared
def _step_towards(person: np.record, x: float, y: float) -> None:
    """They go to their place rather than being put there, so that they never jump, and turn smoothly."""
    dx = x - person.x
    dy = y - person.y
    distance = math.sqrt(dx * dx + dy * dy)
    stride = min(distance, _NIMBLENESS * person.pace * DT)
    person.speed = stride / DT
    if stride > 1e-3:
        person.x += dx * stride / distance
        person.y += dy * stride / distance
        _turn_towards(person, dx / distance, dy / distance)


@shared
def _walk(network: Lanes, clock: np.record, person: np.record) -> None:
    walkway = network.walkways[person.walkway]
    before = int(person.at + 0.5)
    person.at += person.direction * person.pace * DT * walkway.pieces / walkway.length
    if not 0 <= person.at <= walkway.pieces:
        if walkway.is_loop:
            person.at -= person.direction * walkway.pieces
        else:
            person.at = min(max(person.at, 0.0), walkway.pieces)
            person.direction = -person.direction
    reached = int(person.at + 0.5)
    crossing = network.walk_points[walkway.first_point + reached].crossing
    if reached != before and crossing != NONE:
        probability = _TAKES_CROSSING if network.crossings[crossing].is_marked else _JAYWALKS
        if happens(clock, probability):
            person.crossing = crossing
            person.waited = 0.0
    x, y = place_on_walkway(network, person)
    _step_towards(person, x, y)


@shared
def _is_behind_an_agent(world: World, person: np.record) -> bool:
    """Whether their next steps would take them into an agent's car that is all but standing."""
    for row in range(len(world.agents)):
        vehicle = world.vehicles[row]
        dx = person.x + 0.5 * person.cos - vehicle.x
        dy = person.y + 0.5 * person.sin - vehicle.y
        is_beside = abs(dx * vehicle.cos + dy * vehicle.sin) < (vehicle.length + PERSON_WIDTH) / 2
        is_near = abs(dy * vehicle.cos - dx * vehicle.sin) < (vehicle.width + PERSON_WIDTH) / 2
        if is_beside and is_near and vehicle.id > 0:
            return True
    return False


@shared
def _cross(network: Lanes, world: World, person: np.record) -> None:
    if _is_behind_an_agent(world, person):
        person.speed = 0.0
        return
    crossing = network.crossings[person.crossing]
    person.at += HURRY * person.pace * DT
    x, y = _place_on_crossing(network, person)
    _step_towards(person, x, y)
    if person.at >= crossing.length:
        person.walkway = crossing.end_walkway
        person.at = crossing.end - network.walkways[crossing.end_walkway].first_point
        person.direction = 1 if happens(world.clock, 0.5) else -1
        person.crossing = NONE
        person.is_crossing = False


@shared
def move_person(network: Lanes, world: World, person: np.record) -> None:
    if person.is_crossing:
        _cross(network, world, person)
    elif person.crossing == NONE:
        _walk(network, world.clock, person)
    else:
        person.speed = 0.0
        person.waited += DT


@shared
def occupy_crossing(network: Lanes, occupancy: Occupancy, person: np.record) -> None:
    """Someone on a crossing stands, for drivers, in each lane that they have not yet passed."""
    crossing = network.crossings[person.crossing]
    for index in range(crossing.first_span, crossing.end_span):
        span = network.spans[index]
        if person.at < span.cleared + PERSON_WIDTH:
            occupy(occupancy, span.lane, A_PERSON, span.end, span.end - span.start, 0.0, True, True)


@shared
def _is_safe(network: Lanes, occupancy: Occupancy, crossing: np.record) -> bool:
    """Whether no vehicle is on a crossing, and each that is coming can stop before it."""
    for index in range(crossing.first_span, crossing.end_span):
        span = network.spans[index]
        number = occupancy.firsts[span.lane]
        while number != NONE:
            occupant = occupancy.occupants[number]
            has_passed = occupant.front - occupant.length > span.end
            if occupant.vehicle != A_PERSON and occupant.has_claim and not has_passed:
                needed = occupant.speed**2 / (2 * _CARS_BRAKING) + occupant.speed + 0.2
                if not crossing.is_marked:
                    needed = max(needed, _JAYWALKING_GAP * occupant.speed)
                if span.start - occupant.front < needed:
                    return False
            number = occupant.next
    return True


@shared
def start_crossing(network: Lanes, occupancy: Occupancy, person: np.record) -> None:
    person.is_crossing = True
    person.at = 0.0
    occupy_crossing(network, occupancy, person)


@shared
def wait_to_cross(network: Lanes, world: World, occupancy: Occupancy, person: np.record) -> None:
    """For someone at a kerb: start, wait, or give up and walk on."""
    crossing = network.crossings[person.crossing]
    may_start = (
        crossing.signal == NONE or light_of(network, crossing.signal, world.clock.time) == LightState.GREEN.value
    )
    if may_start and _is_safe(network, occupancy, crossing):
        start_crossing(network, occupancy, person)
    elif person.waited > (_GIVES_UP if crossing.is_marked else _GIVES_UP_JAYWALKING):
        person.crossing = NONE
    else:
        end = network.walk_points[crossing.end]
        _turn_towards(person, (end.x - person.x) / crossing.length, (end.y - person.y) / crossing.length)
