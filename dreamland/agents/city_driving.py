"""The expert of `DreamlandCityDrive-v0`, compiled. It keeps the traffic's own rules, and steers by pure pursuit."""

import math

import numpy as np

from dreamland.core.compiling import hot_kernel
from dreamland.simulators.traffic import car
from dreamland.simulators.traffic.paths import point_on_path
from dreamland.simulators.traffic.simulator import TrafficSituation
from dreamland.simulators.traffic.state import Worlds
from dreamland.world.lanes import Lanes

_LOOK_AHEAD = 2.2  # m
_TO_REAR_AXLE = 1.4  # m from the centre
_LOOK_SECONDS = 0.35
_HOLD_BELOW = 0.3  # m/s, at which it stands on the brake if it is to slow down
_ASTRAY_SPEED = 4.0  # m/s at most, while it is far from its lane


@hot_kernel
def _drive(network: Lanes, worlds: Worlds, controls: np.ndarray) -> None:
    agents = worlds.agents.shape[1]
    for env in range(len(controls)):
        agent = worlds.agents[env // agents, env % agents]
        vehicle = worlds.vehicles[env // agents, env % agents]
        look = _LOOK_AHEAD + _LOOK_SECONDS * vehicle.speed + abs(agent.lateral)
        x, y, _, _ = point_on_path(network, vehicle, look - car.LENGTH / 2)
        # The arc from the rear axle, which moves along the car's heading, through the aim.
        ahead = (x - vehicle.x) * vehicle.cos + (y - vehicle.y) * vehicle.sin + _TO_REAR_AXLE
        left = (y - vehicle.y) * vehicle.cos - (x - vehicle.x) * vehicle.sin
        reach = math.sqrt(ahead * ahead + left * left)
        curvature = 2 * (left if ahead > 0 else math.copysign(reach, left)) / reach**2
        controls[env, 0] = car.steering_for(curvature, vehicle.speed)
        acceleration = vehicle.acceleration
        if abs(agent.heading_error) > 0.6:
            acceleration = min(acceleration, 2 * (_ASTRAY_SPEED - vehicle.speed))
        is_holding = acceleration < 0 and vehicle.speed < _HOLD_BELOW
        controls[env, 1] = -0.3 if is_holding else car.throttle_for(acceleration, vehicle.speed)


def drive_all(situation: TrafficSituation) -> np.ndarray:
    """Steering and throttle (envs, 2)."""
    controls = np.empty((situation.worlds.agents.size, 2))
    _drive(situation.network, situation.worlds, controls)
    return controls
