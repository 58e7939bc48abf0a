"""The traffic of a procedural map. MetaDrive deletes a car that leaves its lanes; here it drives on out of sight."""

from __future__ import annotations

import math

import metadrive_reports
import numpy as np
from metadrive.base_class.base_object import BaseObject
from metadrive.component.vehicle.base_vehicle import BaseVehicle
from metadrive.manager.traffic_manager import PGTrafficManager
from metadrive.type import MetaDriveType
from metadrive_bodies import ScriptedBody
from metadrive_onward import OUT_OF_SIGHT, OnwardRoad, lay_onward_roads

_CRUISE = 30 / 3.6  # m/s, as MetaDrive's drivers keep
_PULLING = 2.0  # m/s²
_BRAKING = 4.0  # m/s²
_QUEUE_GAP = 8.0  # m between centres
_JOINING = 12.0  # m in which a car settles into its onward lane
_ROLLING = 4.0  # m that a car which has run off the side goes on
_OVER_THE_KERB = 1.0  # m past its lane's edge at which a car has run off the road
_LOST = 8.0  # m from the middle of its lane at which a car will not find its way back
_BODY_MARGIN = 10.0  # m beyond the lidar's range within which a car that has left has a body


class Leaver:
    """A car that has left MetaDrive's lanes. It follows an onward road or, if it ran off the side, rolls to a stop.

    It keeps the car's name and size, and reads like it to `ActorReporter`.
    """

    def __init__(self, vehicle: BaseVehicle, roads: list[OnwardRoad]) -> None:
        self.name = vehicle.name
        self.LENGTH = vehicle.LENGTH
        self.WIDTH = vehicle.WIDTH
        self.lane = vehicle.lane
        self.position = tuple(vehicle.position)
        self.heading_theta = vehicle.heading_theta
        self.speed = float(vehicle.speed)
        self.throttle_brake = 0.0
        self.body: ScriptedBody | None = None

        path = self._choose_path(roads)
        moves = np.diff(path, axis=0)
        self._path = path
        self._stations = np.concatenate([[0.0], np.cumsum(np.hypot(*moves.T))])  # m along the path
        # Headings hold at the middles of the path's pieces, after the car's own at the start.
        self._headings = np.unwrap([self.heading_theta, *np.arctan2(moves[:, 1], moves[:, 0])])
        self._heading_stations = np.array([0.0, *(self._stations[1:] + self._stations[:-1]) / 2])
        self.remaining = float(self._stations[-1])  # m

    def advance(self, dt: float, room: float) -> None:
        """Drive for `dt` seconds, so as to be able to stop within `room` metres."""
        room = max(room, 0.0)
        speed = min(self.speed + _PULLING * dt, max(self.speed, _CRUISE), math.sqrt(2 * _BRAKING * room), room / dt)
        self.throttle_brake = -1.0 if speed < self.speed else 0.0  # for its brake lights
        self.speed = speed
        self.remaining -= speed * dt
        along = self._stations[-1] - self.remaining
        x = float(np.interp(along, self._stations, self._path[:, 0]))
        y = float(np.interp(along, self._stations, self._path[:, 1]))
        self.position = (x, y)
        self.heading_theta = math.remainder(np.interp(along, self._heading_stations, self._headings), math.tau)

    def _choose_path(self, roads: list[OnwardRoad]) -> np.ndarray:
        """Its way (n, 2) from here. It also sets `queue`, which cars in one onward lane share."""
        here = np.array(self.position)
        for number, (end, course) in enumerate(roads):
            outward = np.array([math.cos(end.heading), math.sin(end.heading)])
            ahead = (here - end.centre) @ outward
            left = (here - end.centre) @ (-outward[1], outward[0])
            if end.exits and abs(ahead) < 8 and abs(left) < end.half_width + 1:
                nearest_exit = min(end.exits, key=lambda exit_left: abs(exit_left - left))
                lane = course.beside(nearest_exit)
                self.queue: object = (number, nearest_exit)
                return np.vstack([here, lane[np.hypot(*(lane - lane[0]).T) > ahead + _JOINING]])
        self.queue = self.name
        return np.array(
            [here, here + _ROLLING * np.array([math.cos(self.heading_theta), math.sin(self.heading_theta)])]
        )


class Traffic(PGTrafficManager):
    """Cars find their lanes at the start of a step, not at the end of the last, so that `decide` can do that early.

    Attributes:
        onward_roads: of this episode's map.
    """

    def before_reset(self) -> None:
        super().before_reset()
        self._traffic_vehicles: list[BaseVehicle] = []
        self._leavers: list[Leaver] = []
        self._has_decided = False

    def after_reset(self) -> None:
        self._ego = self.engine.agents["default_agent"]
        self.onward_roads = lay_onward_roads(self.current_map.road_network, metadrive_reports.route(self._ego))

    def decide(self) -> None:
        """Choose every driver's next action, unless that has been done. It does not depend on the ego's action."""
        if self._has_decided:
            return
        self._has_decided = True
        for vehicle in self._traffic_vehicles:
            vehicle.after_step()
        leaving = [vehicle for vehicle in self._traffic_vehicles if self._has_left(vehicle)]
        if leaving:
            for vehicle in leaving:
                self.take_over(vehicle)
            staying = [vehicle for vehicle in self._traffic_vehicles if vehicle not in leaving]
            self._traffic_vehicles = leaving
            super().after_step()  # deletes them, and in some modes lists new cars in their place
            self._traffic_vehicles = staying + self._traffic_vehicles
        super().before_step()

    def take_over(self, vehicle: BaseVehicle) -> None:
        """Go on driving a car that its owner is about to delete."""
        self._leavers.append(Leaver(vehicle, self.onward_roads))
        self._update_body(self._leavers[-1])

    def everyone_but(self, ego: BaseVehicle) -> list[BaseObject | Leaver]:
        """All that is to be drawn."""
        things = self.engine.get_objects().values()
        return [thing for thing in things if thing is not ego and not isinstance(thing, ScriptedBody)] + self._leavers

    def before_step(self) -> dict:
        self.decide()
        self._has_decided = False
        return {}

    def after_step(self) -> dict:
        config = self.engine.global_config
        dt = config["physics_world_step_size"] * config["decision_repeat"]
        last_in_queue: dict[object, Leaver] = {}
        for leaver in list(self._leavers):
            leader = last_in_queue.get(leaver.queue)
            leaver.advance(dt, leaver.remaining - (leader.remaining + _QUEUE_GAP if leader else 0.0))
            last_in_queue[leaver.queue] = leaver
            self._update_body(leaver)
            if leaver.remaining < _QUEUE_GAP and leaver.body is None and self._distance(leaver) > OUT_OF_SIGHT:
                self._leavers.remove(leaver)
        return {}

    def _has_left(self, vehicle: BaseVehicle) -> bool:
        """One that has only strayed over the road's edge, as happens in roundabouts, is left to steer back."""
        if vehicle.on_lane:
            return False
        lane = vehicle.lane
        _, end_node, _ = lane.index
        along, aside = lane.local_coordinates(vehicle.position)
        is_past_an_end = along > lane.length and not self.current_map.road_network.graph.get(end_node)
        return is_past_an_end or abs(aside) > lane.width / 2 + _OVER_THE_KERB or lane.distance(vehicle.position) > _LOST

    def _distance(self, leaver: Leaver) -> float:
        return math.dist(leaver.position, self._ego.position)

    def _update_body(self, leaver: Leaver) -> None:
        if self._distance(leaver) > self._ego.config["lidar"]["distance"] + _BODY_MARGIN:
            if leaver.body is not None:
                self.clear_objects([leaver.body.id])
                leaver.body = None
            return
        if leaver.body is None:
            leaver.body = self.spawn_object(
                ScriptedBody,
                kind=MetaDriveType.VEHICLE,
                length=leaver.LENGTH,
                width=leaver.WIDTH,
                lane=leaver.lane,
                auto_fill_random_seed=False,
            )
        heading = leaver.heading_theta
        x, y = leaver.position
        leaver.body.place(x, y, heading, (leaver.speed * math.cos(heading), leaver.speed * math.sin(heading)))
