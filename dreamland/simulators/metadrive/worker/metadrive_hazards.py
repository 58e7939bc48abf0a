"""Safety-critical scenes: one scripted actor with a real body, timed by the ego so that any driver meets it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import metadrive_reports
import numpy as np
from metadrive.component.traffic_participants.pedestrian import Pedestrian
from metadrive.component.vehicle.vehicle_type import MVehicle
from metadrive.manager.base_manager import BaseManager

KINDS = ("cut-in", "hard-brake", "pedestrian")
_CRUISE = 8.0  # m/s
_HARD_BRAKING = 8.0  # m/s²
_PULLING = 4.0  # m/s²
_CUT_SECONDS = 1.5  # that a lane change takes
_EVENT_SECONDS = 3.5  # after which the car drives on
_WALKING = 1.5  # m/s
_JOGGING = 2.5  # m/s
_RUNNING = 4.0  # m/s


class _Route:
    """Places by the metres along the ego's route, and to its left."""

    def __init__(self, points: np.ndarray) -> None:
        stations = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(points, axis=0).T))])
        self._along = np.arange(0, stations[-1], 0.25)
        self._points = np.column_stack([np.interp(self._along, stations, points[:, axis]) for axis in (0, 1)])
        self.length = self._along[-1]

    def progress(self, position: Sequence[float], near: float) -> float:
        """How far along a position is. The search keeps `near` an earlier answer, since a route may pass itself."""
        distances = np.hypot(*(self._points - position).T)
        distances[np.abs(self._along - near) > 20] = np.inf
        return float(self._along[np.argmin(distances)])

    def heading(self, along: float) -> float:
        east, north = self._point(along + 1) - self._point(along - 1)
        return math.atan2(north, east)

    def position(self, along: float, left: float) -> np.ndarray:
        heading = self.heading(along)
        return self._point(along) + left * np.array([-math.sin(heading), math.cos(heading)])

    def _point(self, along: float) -> np.ndarray:
        return np.array([np.interp(along, self._along, self._points[:, axis]) for axis in (0, 1)])


class HazardManager(BaseManager):
    """Call `plan` before each reset.

    Attributes:
        started: whether the event has begun.
    """

    PRIORITY = 20  # after the ego and the traffic

    def plan(self, kind: str | None, rng: np.random.Generator) -> None:
        """Choose the next episode's hazard: one of `KINDS`, "random", or None for none."""
        self._kind = str(rng.choice(KINDS)) if kind == "random" else kind
        self._rng = rng

    def after_reset(self) -> None:
        self.started = False
        self._actor: Pedestrian | MVehicle | None = None
        if self._kind is None:
            return
        config = self.engine.global_config
        self._dt = config["physics_world_step_size"] * config["decision_repeat"]
        self._ego = self.engine.agents["default_agent"]
        self._route = _Route(metadrive_reports.route(self._ego))
        self._ego_along = self._route.progress(self._ego.position, near=0)
        self._trigger = min(self._ego_along + self._rng.uniform(18, 32), self._route.length / 2)  # m along the route
        self._headway = self._rng.uniform(0.7, 1.1)  # s
        self._speed = 0.0
        self._ego_speed_at_start = 0.0
        self._seconds_since_start = 0.0
        self._actor = self._spawn_pedestrian() if self._kind == "pedestrian" else self._spawn_car()

    def before_step(self) -> dict:
        if self._actor is None:
            return {}
        self._ego_along = self._route.progress(self._ego.position, near=self._ego_along)
        if self.started:
            self._seconds_since_start += self._dt
        if self._kind == "pedestrian":
            self._walk()
        elif self._along < self._route.length - 2:
            self._drive(self._actor)
        else:
            self.engine.traffic_manager.take_over(self._actor)
            self.clear_objects([self._actor.id])
            self._actor = None
        return {}

    def after_step(self) -> dict:
        if isinstance(self._actor, MVehicle):
            self._actor.after_step()  # so that other drivers know its lane
        return {}

    def _spawn_pedestrian(self) -> Pedestrian:
        """On the right kerb."""
        lane = self._ego.lane_index[-1]
        lanes = len(self._ego.navigation.current_ref_lanes)
        self._along = self._trigger + 8
        self._left = -(lanes - lane - 0.5) * self._ego.lane.width - 0.8
        self._far_kerb = (lanes + lane + 0.5) * self._ego.lane.width + 0.8
        pedestrian = self.spawn_object(
            Pedestrian,
            position=self._route.position(self._along, self._left),
            heading_theta=self._route.heading(self._along) + math.pi / 2,
        )
        pedestrian.lane = self._ego.lane  # a neighbour with no lane makes MetaDrive's drivers overlook all the others
        return pedestrian

    def _spawn_car(self) -> MVehicle:
        """Just ahead, in the ego's lane or, to cut in, in the next one."""
        self._along = self._ego_along + 9
        self._left = 0.0
        if self._kind == "cut-in":
            has_lane_on_right = self._ego.lane_index[-1] + 1 < len(self._ego.navigation.current_ref_lanes)
            self._left = -self._ego.lane.width if has_lane_on_right else self._ego.lane.width
        self._first_left = self._left
        position = self._route.position(self._along, self._left)
        return self.spawn_object(
            MVehicle, vehicle_config={}, position=position, heading=self._route.heading(self._along)
        )

    def _walk(self) -> None:
        """It sets off, and hurries, so as to be in the ego's lane as the ego arrives."""
        seconds_left = (self._along - self._ego_along - self._ego.LENGTH / 2) / max(self._ego.speed, 1.0)
        if seconds_left < -self._left / _JOGGING:
            self.started = True
        if self.started and self._left < -1.5:
            self._speed = float(np.clip(-self._left / max(seconds_left, 0.1), _WALKING, _RUNNING))
        has_crossed = self._left >= self._far_kerb
        self._move(forwards=0.0, leftwards=0.0 if has_crossed else self._speed, turn=math.pi / 2)

    def _drive(self, car: MVehicle) -> None:
        if self._ego_along > self._trigger:
            self.started = True
        in_event = self._seconds_since_start < _EVENT_SECONDS
        wanted = _CRUISE
        leftwards = 0.0
        if not self.started:
            wanted = self._speed_to_stay_ahead()
            self._ego_speed_at_start = self._ego.speed
        elif in_event and self._kind == "hard-brake":
            wanted = 0.0
        elif in_event:
            wanted = max(0.4 * self._ego_speed_at_start, 3.0)
            share = min((self._seconds_since_start + self._dt) / _CUT_SECONDS, 1.0)
            leftwards = (self._first_left * (1 + math.cos(math.pi * share)) / 2 - self._left) / self._dt
        if self._is_blocked():
            wanted = 0.0
        change = float(np.clip(wanted - self._speed, -_HARD_BRAKING * self._dt, _PULLING * self._dt))
        self._speed += change
        car.throttle_brake = -1.0 if change < -0.1 or self._speed == 0 else 0.0  # for its brake lights
        self._move(self._speed, leftwards, turn=math.atan2(leftwards, max(self._speed, 5.0)))

    def _speed_to_stay_ahead(self) -> float:
        wanted_along = self._ego_along + 6 + self._headway * self._ego.speed
        slowest = 4.0 if self._along - self._ego_along < 25 else 0.0  # or both might wait for ever
        return max(self._ego.speed + 1.5 * (wanted_along - self._along), slowest)

    def _is_blocked(self) -> bool:
        spot = self._route.position(self._along + 4.5 + 0.3 * self._speed, self._left)
        others = (thing for thing in self.engine.get_objects().values() if thing is not self._actor)
        return any(math.dist(thing.position, spot) < 2.6 for thing in others)

    def _move(self, forwards: float, leftwards: float, turn: float) -> None:
        """Put it on its script, with the velocity that takes it to the next place, so that collisions are real."""
        assert self._actor is not None
        here = self._route.position(self._along, self._left)
        self._actor.set_position(here)
        self._actor.set_heading_theta(self._route.heading(self._along) + turn)
        self._along += forwards * self._dt
        self._left += leftwards * self._dt
        self._actor.set_velocity((self._route.position(self._along, self._left) - here) / self._dt)
        self._actor.set_angular_velocity(0.0)
