"""From a situation to a plan, and from the plan to steering and throttle."""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from dreamland.agents.driving.corridor import Corridor, nearest_station, of_recording, of_roads, place
from dreamland.agents.driving.lanes import Lanes, connect
from dreamland.agents.driving.planner import HARD_BRAKING, PULLING, Command, Style, plan
from dreamland.simulators.metadrive.situation import Course, DriveSituation
from dreamland.world.actors import xy

_STYLE = Style(cruise=8.5, headway=4.0, headway_seconds=0.5)  # with room to steer round what stands ahead
_WHEELBASE = 0.55  # as a share of a car's length
_LOCK = math.radians(40)  # of MetaDrive's default car
_FULL_BRAKE = 18.0  # m/s² that the pedal asks for when it is right down; the tyres give less
_CATCH_UP_STEPS = 5  # in which the ego means to be where the recorded driver was


class _Map(NamedTuple):
    corridor: Corridor
    lanes: Lanes


_MAPS: WeakKeyDictionary[Course, _Map] = WeakKeyDictionary()


def _map_of(course: Course) -> _Map:
    """It is worked out once for each episode."""
    if course not in _MAPS:
        if course.road_map is None:
            _MAPS[course] = _Map(of_recording(course.scene.route), connect(np.empty((0, 5))))
        else:
            network = course.road_map["network"]
            _MAPS[course] = _Map(of_roads(network["route"]), connect(np.array(network["arcs"], np.float64)))
    return _MAPS[course]


def _scheduled_speed(schedule: np.ndarray, step: int, dt: float, along: float) -> float:
    """The speed that keeps the recorded driver's time, red lights included."""
    seconds = _CATCH_UP_STEPS * dt
    soon = step + _CATCH_UP_STEPS
    if soon < len(schedule):
        speed = float(schedule[soon] - along) / seconds
        return speed if speed > 0.1 else 0.0
    last_stretch = schedule[-1] - schedule[max(len(schedule) - 1 - _CATCH_UP_STEPS, 0)]
    return max(float(last_stretch) / seconds, 2.0)


def _style(situation: DriveSituation, along: float) -> Style:
    """Logged traffic does not yield, so on a recorded drive it is safest to be where the recorded driver was."""
    course = situation.course
    if course.schedule is None:
        return _STYLE
    cruise = _scheduled_speed(course.schedule, situation.step, course.dt, along)
    return Style(cruise=cruise, headway=0.5, headway_seconds=0.1)


def _smooth_controls(command: Command, wheelbase: float) -> tuple[float, float]:
    steering = math.atan(wheelbase * command.curvature) / _LOCK
    if command.acceleration <= -HARD_BRAKING:
        return steering, -1.0
    return steering, command.acceleration / (PULLING if command.acceleration > 0 else _FULL_BRAKE)


def _firm_controls(command: Command, wheelbase: float, speed: float, dt: float) -> tuple[float, float]:
    """Gentle controls would be rounded to nothing on a grid. These point the car at its aim within a step or two."""
    stride = max(speed * dt * 1.5, 1.0)
    steering = math.atan(wheelbase * command.bearing / stride) / _LOCK
    return steering, 0.6 * (command.speed - speed) if command.speed > 0 else -1.0


def drive(situation: DriveSituation) -> np.ndarray:
    """Steering (positive is left) and throttle (2,), each from -1 to 1."""
    course = situation.course
    corridor, lanes = _map_of(course)
    ego = situation.now.actors[0]
    station = nearest_station(corridor, xy(ego), float(situation.now.info["route_completion"]))
    along, _ = place(corridor, ego["x"], ego["y"], float(station))
    style = _style(situation, along)
    command = plan(corridor, lanes, situation.now.actors, situation.before.actors, course.dt, along, style)
    wheelbase = _WHEELBASE * ego["length"]
    if course.actions.levels is None:
        controls = _smooth_controls(command, wheelbase)
    else:
        controls = _firm_controls(command, wheelbase, ego["speed"], course.dt)
    return np.clip(controls, -1, 1)
