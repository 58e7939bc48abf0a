"""Steering the city's robot: the expert, and a follower of planned paths."""

import math
from typing import Any

import numpy as np

from dreamland.cities.space.trips import ROBOT_RADIUS, ROOMY
from dreamland.simulators.robot import body as R
from dreamland.simulators.robot.simulator import Guide
from dreamland.world import geometry
from dreamland.world.actors import xy

_SPACING, _LOOK = 0.05, 0.45  # m between a followed path's points, and to the one that is aimed at
_BRAKING = 1.5  # m/s²


def _towards(angle: float, speed: float) -> np.ndarray:
    """The disc's action. It turns on the spot until it nearly faces its aim."""
    return np.array([4 * angle / R.TOP_TURN, speed / R.TOP_SPEED * max(1 - abs(angle) / 0.6, 0)])


def _among_people(simulator: Any, angle: float) -> tuple[float, float]:
    """The bearing and the speed that best trade progress against coming near someone in the next two seconds."""
    (x, y, heading), table = simulator.robot.pose, simulator.crowd.table()
    table = table[np.hypot(table["x"] - x, table["y"] - y) < 7]
    if not len(table):
        return angle, R.TOP_SPEED
    swerves, speeds = (grid.ravel() for grid in np.meshgrid([0, -0.3, 0.3, -0.6, 0.6, -1.1, 1.1], [2.0, 1.0, 0.0]))
    own, times = geometry.directions(heading + angle + swerves) * speeds[:, None], np.arange(1, 9) * 0.25
    relative = geometry.directions(table["heading"]) * table["speed"][:, None] - own[:, None]
    gaps = np.linalg.norm(xy(table) - (x, y) + relative * times[:, None, None, None], axis=-1).min(axis=2)
    walled = [not simulator.arena.space.is_clear(x, y, x + dx, y + dy, ROBOT_RADIUS + 0.05) for dx, dy in 0.7 * own]
    cost = np.exp(-times) @ np.maximum(1.2 - gaps, 0) ** 2 * 20 - speeds * np.cos(swerves) + 0.1 * np.abs(swerves)
    best = np.argmin(cost + 9 * (walled & (swerves != 0)))
    return angle + swerves[best], speeds[best]


def walk(simulator: Any) -> np.ndarray:
    robot, space = simulator.robot, simulator.arena.space
    x, y, heading = robot.pose
    if simulator.experts_guide is None:
        goal, mesh = np.array(simulator.trip.goal), space.mesh(ROOMY)
        roomy = mesh.shortest(mesh.nearest(np.array([x, y])), mesh.nearest(goal)) is not None
        radii = (ROOMY, ROBOT_RADIUS + 0.15) if roomy else (ROBOT_RADIUS, 0.9 * ROBOT_RADIUS)
        simulator.experts_guide = Guide(simulator.arena, *radii, goal)
    angle, speed = geometry.bearing(robot.pose, simulator.experts_guide.next(x, y)[0]), R.TOP_SPEED
    if simulator.crowd:
        angle, speed = _among_people(simulator, angle)

    def has_room(ahead: float) -> bool:
        return space.clearance(x + ahead * math.cos(heading), y + ahead * math.sin(heading)) > ROBOT_RADIUS + 0.05

    speed = speed if has_room(0.5) and has_room(1.0) else min(speed, 0.7)
    if simulator.options.robot == "disc":
        return _towards(angle, speed)
    # The car backs up, with the opposite lock, until it can turn towards its aim.
    if (not has_room(0.25) or (robot.speed < -0.05 and abs(angle) > 0.3)) and has_room(-0.25):
        return np.array([-math.copysign(1, angle), -0.3])
    return np.array([4 * angle, min(speed, R.TOP_SPEED if abs(angle) < 0.3 else 0.8) / R.TOP_SPEED])


class Follower:
    """Pure pursuit of a path of rows x, y. A car's rows also have a heading, which says where it reverses."""

    def __init__(self, path: np.ndarray) -> None:
        self._is_car, steps = path.shape[1] == 3, np.diff(path[:, :2], axis=0)
        gears = np.ones(len(steps))
        if self._is_car:
            gears = np.where((steps * geometry.directions(path[:-1, 2])).sum(axis=1) < 0, -1.0, 1.0)
        cuts = [0, *(np.flatnonzero(np.diff(gears)) + 1), len(steps)]
        self._legs = [self._leg(path[a : b + 1], gears[a]) for a, b in zip(cuts[-2::-1], cuts[:0:-1], strict=True)]
        self._at = 0

    def _leg(self, path: np.ndarray, gear: float) -> tuple[np.ndarray, np.ndarray, float]:
        """Evenly spaced points that run on past the end, the speed at each up to it, and the gear."""
        length = geometry.arc_lengths(path[:, :2])[-1]
        onward = gear * geometry.directions(path[-1, 2]) if self._is_car else 0
        along = np.arange(0, length + _LOOK + 2 * _SPACING, _SPACING)
        points = geometry.points_along(np.concatenate([path[:, :2], [path[-1, :2] + onward]]), along)
        along = along[: int(length / _SPACING) + 1]
        behind, here, ahead = geometry.points_along(path[:, :2], along + np.array([[-0.4], [0], [0.4]]))
        bend = np.abs(np.angle(((ahead - here) @ (1, 1j)) * np.conj((here - behind) @ (1, 1j))))
        limits = np.minimum(R.TOP_SPEED, 0.3 / (bend + 0.1)) ** 2
        limits[-1] = 0.1
        # As fast as it can be, and still brake for all that is ahead.
        speeds = np.sqrt(np.minimum.accumulate((limits + 2 * _BRAKING * along)[::-1])[::-1] - 2 * _BRAKING * along)
        return points, speeds, gear

    def action(self, pose: tuple[float, float, float]) -> np.ndarray:
        points, speeds, gear = self._legs[-1]
        self._at += int(np.argmin(np.hypot(*(points[self._at : min(self._at + 10, len(speeds))] - pose[:2]).T)))
        if self._at == len(speeds) - 1 and len(self._legs) > 1:
            self._legs.pop()
            self._at = 0
            return self.action(pose)
        aim = points[min(self._at + round(_LOOK / _SPACING), len(points) - 1)]
        angle, speed = geometry.bearing(pose, aim), speeds[min(self._at + 2, len(speeds) - 1)]
        if not self._is_car:
            return _towards(angle, speed)
        curvature = 2 * math.sin(angle) / max(math.dist(aim, pose[:2]), 0.1)
        return np.array([curvature * R.TURNING_RADIUS, gear * speed / R.TOP_SPEED])
