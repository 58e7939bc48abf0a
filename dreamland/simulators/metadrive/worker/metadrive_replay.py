"""The traffic of a recorded drive, in place of MetaDrive's, which gives every vehicle one of four stock bodies.

The log is replayed as arrays. Only those near a simulated car have a body, of the size that is drawn.
"""

from __future__ import annotations

import math

import numpy as np
from metadrive.component.sensors.lidar import Lidar
from metadrive.component.vehicle.base_vehicle import BaseVehicle
from metadrive.manager.base_manager import BaseManager
from metadrive.manager.scenario_traffic_manager import ScenarioTrafficManager, get_vehicle_type
from metadrive.policy.idm_policy import TrajectoryIDMPolicy
from metadrive.scenario.parse_object_state import get_idm_route
from metadrive.type import MetaDriveType
from metadrive_bodies import ScriptedBody
from metadrive_reports import BRAKING, HEADING, HEIGHT, KIND, LENGTH, LIGHT, SPEED, WIDTH, XY
from panda3d.bullet import BulletBoxShape
from panda3d.core import TransformState, Vec3

STEPS_AFTER_LOG = 20  # for which everyone goes straight on; by default the episode is then truncated
_LOG_DT = 0.1  # s
_CLOSING_SPEED = 80.0  # m/s; the fastest that two bodies approach each other
_BODY_KINDS = {  # by the name of a SemanticClass; the rest are vehicles
    "PEDESTRIAN": MetaDriveType.PEDESTRIAN,
    "BICYCLE": MetaDriveType.CYCLIST,
    "MOTORCYCLE": MetaDriveType.CYCLIST,
    "TRAFFIC_CONE": MetaDriveType.TRAFFIC_CONE,
    "BARRIER": MetaDriveType.TRAFFIC_BARRIER,
}
_RULES = ScenarioTrafficManager  # its constants say who appears, and who reacts


class LoggedTraffic(BaseManager):
    """Call `load` before each reset.

    Attributes:
        actors: (n, 12), everyone who is present now, but for the ego.
    """

    def load(self, actors: np.ndarray, valid: np.ndarray, classes: dict[str, int]) -> None:
        """Take a log: `actors` (steps, tracks, 12), `valid` (steps, tracks), and each SemanticClass's number."""
        body_kinds = {classes[name]: kind for name, kind in _BODY_KINDS.items()}
        self._kinds = np.array([body_kinds.get(kind, MetaDriveType.VEHICLE) for kind in actors[0, :, KIND]], str)
        self._is_vehicle = self._kinds == MetaDriveType.VEHICLE
        self._log_length = len(actors)
        self._log, self._valid = _extended(actors, valid)
        self._is_parked = np.zeros(len(self._kinds), bool)
        for track, kind in enumerate(self._kinds):
            if kind == MetaDriveType.VEHICLE:
                self._is_parked[track] = actors[valid[:, track], track, XY].std(axis=0).max() <= _RULES.STATIC_THRESHOLD
            elif MetaDriveType.is_traffic_object(kind):
                self._hold_still(track)
        if self.engine.global_config["no_static_vehicles"]:
            self._valid[:, self._is_parked] = False

    def after_reset(self) -> None:
        config = self.engine.global_config
        self._ego = self.engine.agents["default_agent"]
        self._dt = config["physics_world_step_size"] * config["decision_repeat"]
        self._present = np.zeros(len(self._kinds), bool)
        self._bodies: dict[int, ScriptedBody] = {}  # by track
        self._reactive: dict[int, BaseVehicle] = {}  # by track
        self._reactive_count = 0
        self._reach = _CLOSING_SPEED * self._dt  # m between a car and the boxes that have bodies
        if config["reactive_traffic"]:
            self._reach += TrajectoryIDMPolicy.IDM_MAX_DIST
        if self._ego.config["lidar"]["num_others"]:
            self._reach = max(self._reach, self._ego.config["lidar"]["distance"])

    def before_step(self) -> dict:
        for vehicle in self._reactive.values():
            driver = self.engine.get_policy(vehicle.name)
            looks_ahead = self.episode_step % _RULES.IDM_ACT_BATCH_SIZE == driver.policy_index
            vehicle.before_step(driver.act(looks_ahead))
        return {}

    def after_step(self) -> dict:
        step = min(self.episode_step, len(self._log) - 1)
        rows = self._log[step].copy()
        self._retire_reactive()
        self._admit(step, rows)
        for track, vehicle in self._reactive.items():
            self._present[track] = True
            rows[track, XY] = vehicle.position
            rows[track, HEADING] = vehicle.heading_theta
            rows[track, SPEED] = vehicle.speed
            rows[track, LIGHT] = vehicle.throttle_brake < BRAKING
        self._move_bodies(step, rows)
        self.actors = rows[self._present]
        return {}

    def _hold_still(self, track: int) -> None:
        """A cone or barrier stays where it was first seen, unless it is seen so briefly that it is noise."""
        seen = np.flatnonzero(self._valid[: self._log_length, track])
        self._log[:, track] = self._log[seen[0], track]
        self._log[:, track, SPEED] = 0.0
        self._valid[seen[0] :, track] = len(seen) >= _RULES.MIN_VALID_FRAME_LEN

    def _admit(self, step: int, rows: np.ndarray) -> None:
        """Follow the log in who is present, except that nobody appears on top of the ego."""
        config = self.engine.global_config
        self._present &= self._valid[step]
        for track in np.flatnonzero(self._valid[step] & ~self._present).tolist():
            ahead, aside = self._ego.convert_to_local_coordinates(rows[track, XY], self._ego.position)
            if config["filter_overlapping_car"] and self._is_too_close(track, ahead, aside):
                continue
            self._present[track] = True
            if config["reactive_traffic"] and self._follows_the_ego(track, step, ahead, aside):
                self._make_reactive(track, step)

    def _is_too_close(self, track: int, ahead: float, aside: float) -> bool:
        lengthwise = (self._ego.LENGTH + self._log[0, track, LENGTH]) / 2
        sideways = (self._ego.WIDTH + self._log[0, track, WIDTH]) / 2
        if self._is_vehicle[track]:
            lengthwise = max(lengthwise, _RULES.GENERATION_FORWARD_CONSTRAINT)
            sideways = max(sideways, _RULES.GENERATION_SIDE_CONSTRAINT)
        return abs(ahead) < lengthwise and abs(aside) < sideways

    def _follows_the_ego(self, track: int, step: int, ahead: float, aside: float) -> bool:
        if not self._is_vehicle[track] or self._is_parked[track]:
            return False
        path = self._path_from(track, step)
        is_behind = ahead < _RULES.IDM_CREATE_FORWARD_CONSTRAINT and abs(aside) < _RULES.IDM_CREATE_SIDE_CONSTRAINT
        goes_the_same_way = math.cos(self._log[step, track, HEADING] - self._ego.heading_theta) > 0
        return is_behind and goes_the_same_way and np.hypot(*(path[-1] - path[0])) > _RULES.IDM_CREATE_MIN_LENGTH

    def _path_from(self, track: int, step: int) -> np.ndarray:
        """Its logged positions (n, 2) until it is next lost from sight."""
        steps_in_sight = np.argmin(np.append(self._valid[step:, track], False))
        return self._log[step : step + steps_in_sight, track, XY]

    def _make_reactive(self, track: int, step: int) -> None:
        """Give it a simulated car, whose driver follows the logged path and brakes for others."""
        row = self._log[step, track]
        vehicle = self.spawn_object(
            get_vehicle_type(row[LENGTH], self.engine.global_config["default_vehicle_in_traffic"]),
            position=row[XY].tolist(),
            heading=row[HEADING],
            vehicle_config=_RULES.get_traffic_v_config(),
            random_seed=self.generate_seed(),
        )
        _resize(vehicle, row[LENGTH], row[WIDTH], row[HEIGHT])
        route = get_idm_route(self._path_from(track, step))
        turn = self._reactive_count % _RULES.IDM_ACT_BATCH_SIZE
        self.add_policy(vehicle.name, TrajectoryIDMPolicy, vehicle, self.generate_seed(), route, turn)
        self._reactive[track] = vehicle
        self._reactive_count += 1

    def _retire_reactive(self) -> None:
        for track, vehicle in list(self._reactive.items()):
            if self.engine.get_policy(vehicle.name).arrive_destination:
                self.clear_objects([self._reactive.pop(track).id])
                self._valid[:, track] = False

    def _move_bodies(self, step: int, rows: np.ndarray) -> None:
        cars = np.array([car.position for car in (self._ego, *self._reactive.values())])
        distances = np.linalg.norm(rows[:, None, XY] - cars, axis=-1).min(axis=1)
        is_near = self._present & (distances < self._reach + (rows[:, LENGTH] + self._ego.LENGTH) / 2)
        near = [track for track in np.flatnonzero(is_near).tolist() if track not in self._reactive]
        for track in sorted(set(self._bodies) - set(near)):
            self.clear_objects([self._bodies.pop(track).id])

        following = min(step + 1, len(self._log) - 1)
        velocities = (self._log[following, near, XY] - rows[near, XY]) / self._dt
        velocities[~self._valid[following, near]] = 0.0
        for index, track in enumerate(near):
            row = rows[track].tolist()
            if track not in self._bodies:
                self._bodies[track] = self.spawn_object(
                    ScriptedBody,
                    kind=str(self._kinds[track]),
                    length=row[LENGTH],
                    width=row[WIDTH],
                    auto_fill_random_seed=False,
                )
            x, y = row[XY]
            self._bodies[track].place(x, y, row[HEADING], velocities[index].tolist())


class LoggedLidar(Lidar):
    """Casts its rays at the boxes that are drawn, so it needs no bodies, and it repeats bit for bit."""

    def perceive(self, vehicle: BaseVehicle, num_lasers: int, distance: float, **unused: object) -> tuple[list, list]:
        """Each ray's length over `distance`, anticlockwise from straight ahead; and the bodies within range."""
        angles = vehicle.heading_theta + self._get_lidar_range(num_lasers, self.start_phase_offset)
        lengths = _ray_lengths(np.array(vehicle.position), angles, self.engine.traffic_manager.actors, distance)
        bodies = self.get_surrounding_objects(vehicle, distance) if vehicle.config["lidar"]["num_others"] else []
        return (lengths / distance).tolist(), bodies

    @staticmethod
    def get_surrounding_vehicles(bodies: list) -> list:
        return [body for body in bodies if isinstance(body, BaseVehicle) or body.kind == MetaDriveType.VEHICLE]


def _extended(actors: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log, then `STEPS_AFTER_LOG` + 1 steps in which everyone goes straight on, and last a step with nobody."""
    last = actors[-1]
    velocities = last[:, [SPEED]] * np.column_stack([np.cos(last[:, HEADING]), np.sin(last[:, HEADING])])
    seconds = np.arange(1, STEPS_AFTER_LOG + 3) * _LOG_DT  # the log's own last step is `len(actors) - 1`
    after = np.repeat(last[None], len(seconds), axis=0)
    after[..., XY] += seconds[:, None, None] * velocities
    valid_after = np.repeat(valid[-1:], len(seconds), axis=0)
    valid_after[-1] = False
    return np.concatenate([actors, after]), np.concatenate([valid, valid_after])


def _resize(vehicle: BaseVehicle, length: float, width: float, height: float) -> None:
    """Give a stock car another box. It keeps its wheels and its inertia, which its driver is tuned to."""
    chassis = vehicle.body
    inertia = Vec3(chassis.getInertia())
    chassis.removeShape(chassis.getShape(0))
    box = BulletBoxShape(Vec3(width / 2, length / 2, height / 2))
    chassis.addShape(box, TransformState.makePos(Vec3(0, 0, height / 2)))
    chassis.setInertia(inertia)
    vehicle.DEFAULT_LENGTH = length
    vehicle.DEFAULT_WIDTH = width


def _ray_lengths(origin: np.ndarray, angles: np.ndarray, actors: np.ndarray, limit: float) -> np.ndarray:
    """How far (rays,) each ray goes from `origin` before it meets an actor's footprint, up to `limit` metres."""
    actors = actors[np.hypot(*(actors[:, XY] - origin).T) < limit + actors[:, LENGTH] + actors[:, WIDTH]]
    offset_x, offset_y = (actors[:, XY] - origin).T
    entry = np.zeros((len(angles), len(actors)))
    leaving = np.full_like(entry, limit)
    # A box is where two slabs cross. A ray is in it from when it has entered both until it leaves either.
    for turn, side in ((0.0, LENGTH), (math.pi / 2, WIDTH)):
        axis_x = np.cos(actors[:, HEADING] + turn)
        axis_y = np.sin(actors[:, HEADING] + turn)
        rate = np.cos(angles)[:, None] * axis_x + np.sin(angles)[:, None] * axis_y
        rate[rate == 0] = 1e-12
        middle = (offset_x * axis_x + offset_y * axis_y) / rate
        half = actors[:, side] / 2 / np.abs(rate)
        entry = np.maximum(entry, middle - half)
        leaving = np.minimum(leaving, middle + half)
    return np.where(entry <= leaving, entry, limit).min(axis=1, initial=limit)
