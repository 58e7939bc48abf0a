"""The car that an agent drives: a dynamic bicycle with limited grip, fitted to MetaDrive's default car.

MetaDrive draws each map's engine from 750 to 850 N and its brake from 80 to 180 N s. This car has the middle of both.
As in Bullet, a tyre resists its sideways velocity, and not its slip angle, so nothing is singular at a standstill.
All forces are given for a kilogram of the car, which makes them accelerations.
"""

import math

import numpy as np

from dreamland.core.compiling import shared

LENGTH = 4.515  # m
WIDTH = 1.852
HEIGHT = 1.19
TOP_SPEED = 80 / 3.6  # m/s, above which the engine cuts out
DT = 0.1  # s in a step

# From MetaDrive's description of its car.
_SUBSTEPS = 5
_SUBSTEP = DT / _SUBSTEPS  # s
_AHEAD = 1.052  # m from the centre to the front axle
_BEHIND = 1.417  # and to the rear one
_WHEELBASE = _AHEAD + _BEHIND
_LOCK = math.radians(40)
_ENGINE = 2.909  # m/s² at full throttle, shared equally by the axles
_BRAKE = 23.64  # m/s² that the full brake asks of the tyres, likewise
_IDLE_BRAKE = 0.364  # m/s², while neither pedal acts
_LIGHTEST_THROTTLE = 1e-6  # which releases the idle brake

# Fitted to its motion, by least squares.
_GYRATION = 2.405  # m², the moment of inertia over the mass
_FRONT_STIFFNESS = 8.79  # m/s² for each m/s of sideways velocity
_REAR_STIFFNESS = 6.92
_FRONT_GRIP = 5.45  # m/s² sideways
_REAR_GRIP = 3.75
_LOAD_TRANSFER = 0.161  # the grip that moves to the rear axle for each m/s² of acceleration
_SCRUB = 4.76  # m²/s; the front wheels stay parallel, so in a tight turn they work against each other
_ALONG_GRIP = 1.635  # how much more grip a tyre has along its wheel than across it

# The pose is that of the car's centre. `speed` is over the ground, and `slip` is the angle from the heading to the way
# that it moves. `measured_yaw_rate` is what MetaDrive's state would hold: the mean over a step that ends one substep
# early. All zeros is a car at rest.
_FIELDS = ("x", "y", "heading", "speed", "slip", "yaw_rate", "measured_yaw_rate")
CAR = np.dtype([(name, np.float64) for name in _FIELDS], align=True)


@shared
def advance(car: np.record, steering: float, throttle: float) -> None:
    """Move a `CAR` on by one step. The controls are from -1 to 1: positive steers left, and negative brakes."""
    push = _pedal_acceleration(throttle, car.speed)
    stops = car.speed <= -_straight_acceleration(push) * DT
    if stops:
        push = -car.speed / DT  # a brake does no more than stop the car
    transfer = _LOAD_TRANSFER * _straight_acceleration(push)
    wheel_cos = math.cos(steering * _LOCK)
    wheel_sin = math.sin(steering * _LOCK)
    forward = car.speed * math.cos(car.slip)  # m/s, in the car's frame
    leftward = car.speed * math.sin(car.slip)
    yaw_rate = car.yaw_rate
    heading_cos = math.cos(car.heading)
    heading_sin = math.sin(car.heading)

    start_heading = car.heading
    turn = 0.0
    for _ in range(_SUBSTEPS):
        car.x += (forward * heading_cos - leftward * heading_sin) * _SUBSTEP
        car.y += (forward * heading_sin + leftward * heading_cos) * _SUBSTEP
        turn = yaw_rate * _SUBSTEP
        car.heading += turn
        heading_cos, heading_sin = _turned(heading_cos, heading_sin, turn)
        forward, leftward = _turned(forward, leftward, -turn)

        front_skid = (leftward + _AHEAD * yaw_rate) * wheel_cos - forward * wheel_sin  # m/s across the wheel
        rear_skid = leftward - _BEHIND * yaw_rate
        front_along, front_across = _gripped(push / 2, -_FRONT_STIFFNESS * front_skid, _FRONT_GRIP - transfer)
        rear_along, rear_across = _gripped(push / 2, -_REAR_STIFFNESS * rear_skid, _REAR_GRIP + transfer)
        front_forward = front_along * wheel_cos - front_across * wheel_sin
        front_leftward = front_along * wheel_sin + front_across * wheel_cos
        forward += (front_forward + rear_along) * _SUBSTEP
        leftward += (front_leftward + rear_across) * _SUBSTEP
        moment = _AHEAD * front_leftward - _BEHIND * rear_across - _SCRUB * wheel_sin**2 * yaw_rate
        yaw_rate += moment * (_SUBSTEP / _GYRATION)
        forward = max(forward, 0.0)

    car.measured_yaw_rate = (car.yaw_rate * _SUBSTEP + car.heading - start_heading - turn) / DT
    if stops:
        forward = 0.0
        leftward = 0.0
        yaw_rate = 0.0
    car.speed = math.sqrt(forward * forward + leftward * leftward)
    car.slip = math.atan2(leftward, forward)
    car.yaw_rate = yaw_rate


@shared
def steering_for(curvature: float, speed: float) -> float:
    """The control that holds the car's centre on this curvature, in 1/m to the left, while its tyres grip."""
    # The axles share the centripetal force, and overcome the scrub. Each force is given for 1 m/s of speed.
    rolling_sin = min(abs(curvature) * _WHEELBASE, math.sin(_LOCK))  # about that of the wheels' angle
    scrub = _SCRUB * rolling_sin**2 * curvature / _WHEELBASE
    front_force = speed * curvature * (_BEHIND / _WHEELBASE) + scrub
    rear_force = speed * curvature * (_AHEAD / _WHEELBASE) - scrub
    slip_sin = _clipped(curvature * _BEHIND - rear_force / _REAR_STIFFNESS, 0.9)
    front_course = math.atan((slip_sin + curvature * _AHEAD) / math.sqrt(1 - slip_sin**2))
    return _clipped((front_course + front_force / _FRONT_STIFFNESS) / _LOCK, 1.0)


@shared
def throttle_for(acceleration: float, speed: float) -> float:
    """The control that comes nearest to this acceleration in a straight line, in m/s²."""
    if acceleration == 0 and speed > 0:
        return _LIGHTEST_THROTTLE
    if acceleration >= 0:
        return min(acceleration / _ENGINE, 1.0)
    rear_limit = _ALONG_GRIP * (_REAR_GRIP + _LOAD_TRANSFER * acceleration)
    push = min(acceleration, 2 * (acceleration + rear_limit))  # the front axle makes up for a sliding rear
    return max(push / _BRAKE, -1.0)


@shared
def _clipped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@shared
def _pedal_acceleration(throttle: float, speed: float) -> float:
    """What the pedals ask of the tyres, in m/s²."""
    if throttle < 0:
        return _BRAKE * throttle
    if throttle == 0 or speed > TOP_SPEED:
        return -_IDLE_BRAKE
    return _ENGINE * throttle


@shared
def _straight_acceleration(push: float) -> float:
    """What the tyres give in a straight line when the pedals ask for `push`, in m/s²."""
    rear_sliding = (push / 2 - _ALONG_GRIP * _REAR_GRIP) / (1 + _ALONG_GRIP * _LOAD_TRANSFER)
    both_sliding = -_ALONG_GRIP * (_FRONT_GRIP + _REAR_GRIP)
    return max(push, rear_sliding, both_sliding)


@shared
def _gripped(along: float, across: float, grip: float) -> tuple[float, float]:
    """An axle's forces along and across its wheels, scaled down to lie within its friction ellipse."""
    demand_squared = (along * (1 / _ALONG_GRIP)) ** 2 + across**2
    if demand_squared <= grip**2:
        return along, across
    share = grip / math.sqrt(demand_squared)
    return along * share, across * share


@shared
def _turned(x: float, y: float, angle: float) -> tuple[float, float]:
    """A vector, turned anticlockwise by a small angle."""
    cos = 1 - angle * angle / 2
    return x * cos - y * angle, x * angle + y * cos
