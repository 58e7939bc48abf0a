"""Safety-critical scenes: one scripted actor with a real body, timed by the ego so that any driver meets it."""

from __future__ import annotations

import math
from typing import Any

import metadrive_reports
import numpy as np
from metadrive.component.traffic_participants.pedestrian import Pedestrian
from metadrive.component.vehicle.vehicle_type import MVehicle
from metadrive.manager.base_manager import BaseManager

KINDS = ("cut-in", "hard-brake", "pedestrian")
_CRUISE, _HARD_BRAKING, _PULLING = 8.0, 8.0, 4.0  # m/s, m/s², m/s²
_CUT_SECONDS, _STOP_SECONDS = 1.5, 3.5
_WALKING, _JOGGING, _RUNNING = 1.5, 2.5, 4.0  # m/s


class _Route:
    """Places by the metres along the ego's route, and to its left."""

    def __init__(self, points: np.ndarray) -> None:
        along = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(points, axis=0).T))])
        self.along = np.arange(0, along[-1], 0.25)
        self._points = np.column_stack([np.interp(self.along, along, points[:, axis]) for axis in (0, 1)])

    def progress(self, position: Any, near: float) -> float:
        return float(
            self.along[np.argmin(np.hypot(*(self._points - position).T) + (abs(self.along - near) > 20) * 1e3)]
        )

    def pose(self, along: float, left: float) -> tuple[np.ndarray, float]:
        behind, here, ahead = (
            np.array([np.interp(along + step, self.along, self._points[:, axis]) for axis in (0, 1)])
            for step in (-1, 0, 1)
        )
        heading = math.atan2(*(ahead - behind)[::-1])
        return here + left * np.array([-math.sin(heading), math.cos(heading)]), heading


class HazardManager(BaseManager):
    """Set `kind` and `rng` before each reset. `started` says whether the event has begun."""

    PRIORITY = 20  # after the ego and the traffic

    def after_reset(self) -> None:
        ego, config = self.engine.agents["default_agent"], self.engine.global_config
        self._ego, self._dt = ego, config["physics_world_step_size"] * config["decision_repeat"]
        self._route = _Route(metadrive_reports.route(ego))
        self._script = str(self.rng.choice(KINDS)) if self.kind == "random" else self.kind
        self._progress = self._route.progress(ego.position, 0)
        self._trigger = min(self._progress + self.rng.uniform(18, 32), self._route.along[-1] / 2)
        self._gap = self.rng.uniform(0.7, 1.1)  # s ahead of the ego
        self._speed, self._pace, self._clock, self.started = 0.0, 0.0, 0.0, False
        lane, lanes, width = ego.lane_index[-1], len(ego.navigation.current_ref_lanes), ego.lane.width
        self._along, self._left = self._progress + 9, 0.0
        if self._script == "pedestrian":
            self._along, self._left = self._trigger + 8, -(lanes - lane - 0.5) * width - 0.8
            self._far_side = (lanes + lane + 0.5) * width + 0.8
            position, heading = self._route.pose(self._along, self._left)
            self._actor = self.spawn_object(Pedestrian, position=position, heading_theta=heading + math.pi / 2)
        else:
            if self._script == "cut-in":
                self._left = self._from = -width if lane + 1 < lanes else width
            position, heading = self._route.pose(self._along, self._left)
            self._actor = self.spawn_object(MVehicle, vehicle_config={}, position=position, heading=heading)

    def before_step(self) -> dict:
        if self._actor is not None:
            self._progress = self._route.progress(self._ego.position, self._progress)
            self._clock += self._dt * self.started
            if self._script == "pedestrian":
                self._walk()
            elif self._along > self._route.along[-1] - 2:
                self.clear_objects([self._actor.id])
                self._actor = None
            else:
                self._drive()
        return {}

    def after_step(self) -> dict:
        if isinstance(self._actor, MVehicle):
            self._actor.after_step()  # so that other drivers know its lane
        return {}

    def _walk(self) -> None:
        """It sets off, and hurries, so as to be in the ego's lane as the ego arrives."""
        seconds = (self._along - self._progress - self._ego.LENGTH / 2) / max(self._ego.speed, 1.0)
        self.started = self.started or seconds < -self._left / _JOGGING
        if self._left < -1.5:
            self._speed = float(np.clip(-self._left / max(seconds, 0.1), _WALKING, _RUNNING)) * self.started
        self._move(0.0, self._speed * (self._left < self._far_side), math.pi / 2)

    def _drive(self) -> None:
        self.started = self.started or self._progress > self._trigger
        wanted, sideways = _CRUISE, 0.0
        if not self.started:
            wanted = self._ego.speed + 1.5 * (self._progress + 6 + self._gap * self._ego.speed - self._along)
            wanted = max(wanted, 4.0 * (self._along - self._progress < 25))  # or both might wait for ever
            self._pace = self._ego.speed
        elif self._script == "hard-brake" and self._clock < _STOP_SECONDS:
            wanted = 0.0
        elif self._script == "cut-in" and self._clock < _STOP_SECONDS:
            share = min((self._clock + self._dt) / _CUT_SECONDS, 1.0)
            wanted = max(0.4 * self._pace, 3.0)
            sideways = (self._from * (1 + math.cos(math.pi * share)) / 2 - self._left) / self._dt
        wanted = 0.0 if self._blocked() else max(wanted, 0.0)
        change = np.clip(wanted - self._speed, -_HARD_BRAKING * self._dt, _PULLING * self._dt)
        self._speed += float(change)
        self._actor.throttle_brake = -1.0 if change < -0.1 or self._speed == 0 else 0.0  # for its brake lights
        self._move(self._speed, sideways, math.atan2(sideways, max(self._speed, 5.0)))

    def _blocked(self) -> bool:
        spot = self._route.pose(self._along + 4.5 + 0.3 * self._speed, self._left)[0]
        others = (thing for thing in self.engine.get_objects().values() if thing is not self._actor)
        return any(math.dist(thing.position, spot) < 2.6 for thing in others)

    def _move(self, forwards: float, sideways: float, turn: float) -> None:
        """Put it on its script, with the velocity that takes it to the next place, so that collisions are real."""
        here, heading = self._route.pose(self._along, self._left)
        self._along, self._left = self._along + forwards * self._dt, self._left + sideways * self._dt
        self._actor.set_position(here)
        self._actor.set_heading_theta(heading + turn)
        self._actor.set_velocity((self._route.pose(self._along, self._left)[0] - here) / self._dt)
        self._actor.set_angular_velocity(0.0)
