"""The car that an agent drives."""

import math

import numpy as np

from dreamland.core.compiling import shared

LENGTH = 4.515  # m
WIDTH = 1.852
HEIGHT = 1.19
TOP_SPEED = 80 / 3.6  # m/s
DT = 0.1  # s in a step
_WHEELBASE = 2.469  # m
_BEHIND = 1.417  # m from the centre to the rear axle
_LOCK = math.radians(40)
_ACCELERATION = 2.9  # m/s² at full throttle
_BRAKING = 23.0  # m/s² for each unit of brake, up to the tyres' limit
_GRIP = 11.0  # m/s²

# The pose is that of the car's centre. `speed` is over the ground, and `slip` is the angle from the heading to the way
# that it moves.
CAR = np.dtype([(name, np.float64) for name in ("x", "y", "heading", "speed", "slip", "yaw_rate")], align=True)


@shared
def advance(car: np.record, steering: float, throttle: float) -> None:
    """Move a `CAR` on by one step, with controls from -1 to 1."""
    change = _ACCELERATION * throttle if throttle > 0 else max(_BRAKING * throttle, -_GRIP)
    car.speed = min(max(car.speed + change * DT, 0.0), TOP_SPEED)
    car.slip = math.atan(math.tan(steering * _LOCK) * _BEHIND / _WHEELBASE)
    car.yaw_rate = car.speed * math.sin(car.slip) / _BEHIND
    course = car.heading + car.slip + car.yaw_rate * DT / 2
    car.x += car.speed * math.cos(course) * DT
    car.y += car.speed * math.sin(course) * DT
    car.heading += car.yaw_rate * DT


@shared
def steering_for(curvature: float, speed: float) -> float:
    """The control that turns the car's centre with this curvature, in 1/m to the left."""
    slip = math.asin(min(max(curvature * _BEHIND, -0.9), 0.9))
    return min(max(math.atan(math.tan(slip) * _WHEELBASE / _BEHIND) / _LOCK, -1.0), 1.0)


@shared
def throttle_for(acceleration: float, speed: float) -> float:
    """The control that comes nearest to this acceleration, in m/s²."""
    return min(max(acceleration / (_ACCELERATION if acceleration > 0 else _BRAKING), -1.0), 1.0)
