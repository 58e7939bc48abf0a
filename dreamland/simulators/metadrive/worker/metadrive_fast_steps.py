"""Patches that make MetaDrive 0.4.3's steps faster. None alters a trajectory, a reward or an ending."""

from __future__ import annotations

import math
import types
from collections.abc import Callable, Sequence

from metadrive.base_class.base_object import BaseObject
from metadrive.base_class.base_runnable import BaseRunnable
from metadrive.component.lane.abs_lane import AbstractLane
from metadrive.component.lane.circular_lane import CircularLane
from metadrive.component.lane.straight_lane import StraightLane
from metadrive.component.navigation_module.node_network_navigation import NodeNetworkNavigation
from metadrive.component.sensors.lidar import Lidar
from metadrive.component.vehicle.base_vehicle import BaseVehicle
from metadrive.engine.base_engine import BaseEngine
from metadrive.envs.base_env import BaseEnv
from metadrive.manager.base_manager import BaseManager
from metadrive.policy.base_policy import BasePolicy
from metadrive.type import MetaDriveType
from metadrive.utils import math as metadrive_math
from metadrive.utils import utils
from metadrive_bodies import ScriptedBody
from metadrive_startup import replace_everywhere
from panda3d.bullet import BulletBodyNode, BulletWheel
from panda3d.core import loadPrcFileData


def apply() -> None:
    """Make every patch."""
    loadPrcFileData("", "transform-cache 0")  # no pose ever comes twice, and looking them up takes a tenth of a step
    _find_neighbours_by_distance()
    _trim_traffic_updates()
    _step_physics_alone()
    _speed_up_lookups()
    _speed_up_vehicles()
    _speed_up_lanes()
    _speed_up_poses()


def _find_neighbours_by_distance() -> None:
    """It also gives them in a fixed order. MetaDrive's set follows memory addresses, which could sway a decision."""
    ask_bullet = Lidar.get_surrounding_objects

    def get_surrounding_objects(self: Lidar, vehicle: BaseVehicle, radius: float = 50) -> list:
        others = [thing for thing in vehicle.engine.get_objects().values() if thing is not vehicle]
        x, y = vehicle.position
        reach = int(radius) + self.BROAD_PHASE_EXTRA_DIST
        neighbours = []
        for thing in others:
            place = thing.origin.getPos()
            beyond_reach = math.hypot(place[0] - x, place[1] - y) - reach
            # Bullet is asked only when the answer is not plain: near the rim, or for anything but a car's box.
            if not isinstance(thing, (BaseVehicle, ScriptedBody)) or -1 < beyond_reach < thing.LENGTH:
                found = ask_bullet(self, vehicle, radius)
                return [other for other in others if other in found]
            if beyond_reach < 0:
                neighbours.append(thing)
        return neighbours

    Lidar.get_surrounding_objects = get_surrounding_objects


def _trim_traffic_updates() -> None:
    """Traffic needs only to know its lane. Its contacts, fuel and route features are never read."""
    after_step = BaseVehicle.after_step
    checkpoint_features = NodeNetworkNavigation._get_info_for_checkpoint
    is_traffics_turn = False

    def trimmed_after_step(self: BaseVehicle) -> dict:
        nonlocal is_traffics_turn
        if self.name in self.engine.agent_manager.spawned_objects:
            return after_step(self)
        if self.navigation:
            is_traffics_turn = True
            self.navigation.update_localization(self)
            is_traffics_turn = False
        return {}

    def trimmed_features(self: NodeNetworkNavigation, **keywords: object) -> tuple:
        return (0.0, 0.0, None) if is_traffics_turn else checkpoint_features(self, **keywords)

    BaseVehicle.after_step = trimmed_after_step
    NodeNetworkNavigation._get_info_for_checkpoint = trimmed_features


def _step_physics_alone() -> None:
    """Panda3D's tasks only tidy up when nothing is drawn, so they wait until the worker is idle."""

    def step(self: BaseEngine, step_num: int = 1) -> None:
        managers = [manager for name, manager in self.managers.items() if name != "record_manager"]
        for _ in range(step_num):
            for manager in managers:
                manager.step()
            self.step_physics_world()

    BaseEngine.step = step


class _UnseenWheel:
    """A wheel with no node in the scene graph, which Panda3D would move at every substep."""

    def __init__(self, wheel: BulletWheel) -> None:
        self._wheel = wheel

    def setNode(self, node: object) -> None:
        """Leave it without."""

    def __getattr__(self, name: str) -> Callable:
        return getattr(self._wheel, name)


def _speed_up_vehicles() -> None:
    create_wheels = BaseVehicle._create_wheel

    def apply_throttle_brake(self: BaseVehicle, pedal: float) -> None:
        """The same forces, worked out once for the four wheels."""
        force = self.config["max_engine_force"] * pedal
        brake = 0.0
        if pedal >= 0:
            brake = 2.0
            if self.speed_km_h > self.max_speed_km_h:
                force = 0.0
        elif not self.enable_reverse:
            force = 0.0
            brake = abs(pedal) * self.config["max_brake_force"]
        for wheel in range(4):
            self.system.applyEngineForce(force, wheel)
            self.system.setBrake(brake, wheel)

    def create_unseen_wheels(self: BaseVehicle) -> list:
        system = self.system
        self.system = types.SimpleNamespace(createWheel=lambda: _UnseenWheel(system.createWheel()))
        wheels = create_wheels(self)
        self.system = system
        return wheels

    BaseVehicle._apply_throttle_brake = apply_throttle_brake
    BaseVehicle._create_wheel = create_unseen_wheels


def _speed_up_poses() -> None:
    """The same numbers, without the layers of calls. Each is read dozens of times a step."""

    def position(self: BaseObject) -> metadrive_math.Vector:
        x, y, _ = self.origin.getPos()
        return metadrive_math.Vector((x, y))

    def speed(self: BaseObject) -> float:
        x, y, _ = self._body.getLinearVelocity()
        return min(math.sqrt(x**2 + y**2), 100000.0)

    BaseObject.position = property(position)
    BaseObject.speed = property(speed)
    BaseObject.speed_km_h = property(lambda self: min(speed(self) * 3.6, 100000.0))


def _speed_up_lookups() -> None:
    """MetaDrive reaches its engine through an import statement, a thousand times a step."""
    merge = utils.merge_dicts

    def get_object_from_node(node: BulletBodyNode) -> AbstractLane | BaseObject | None:
        tag = node.getPythonTag(node.getName())
        if tag is None:
            return None
        if MetaDriveType.is_lane(tag.type_name):
            return BaseEngine.singleton.current_map.road_network.get_lane(tag.base_object_name)
        return BaseEngine.singleton.get_objects()[tag.base_object_name]

    def merge_dicts(old_dict: dict, new_dict: dict, allow_new_keys: bool = False, without_copy: bool = False) -> dict:
        if without_copy and not new_dict:  # most managers report nothing
            return old_dict or {}
        return merge(old_dict, new_dict, allow_new_keys, without_copy)

    for kind in (BaseRunnable, BaseEnv, BaseManager, BasePolicy):
        kind.engine = property(lambda self: BaseEngine.singleton)
    replace_everywhere(merge, merge_dicts)
    replace_everywhere(utils.get_object_from_node, get_object_from_node)


def _speed_up_lanes() -> None:
    """Plain floats in place of NumPy's scalars, which round alike and take a tenth of the time."""
    wrap = metadrive_math.wrap_to_pi
    leads_to = AbstractLane.is_previous_lane_of
    arc_coordinates = CircularLane.local_coordinates

    def wrap_to_pi(angle: float) -> float:
        if not isinstance(angle, float):
            return wrap(angle)
        wrapped = float(angle) % math.tau
        return type(angle)(wrapped - math.tau if wrapped > math.pi else wrapped)

    def straight_coordinates(self: StraightLane, position: Sequence[float]) -> tuple[float, float]:
        x = float(position[0]) - float(self.start[0])
        y = float(position[1]) - float(self.start[1])
        along_x, along_y = self.direction.tolist()
        across_x, across_y = self.direction_lateral.tolist()
        return x * along_x + y * along_y, x * across_x + y * across_y

    def is_previous_lane_of(self: AbstractLane, lane: AbstractLane, error_region: float = 0.1) -> bool:
        return abs(self.end[0] - lane.start[0]) < error_region and leads_to(self, lane, error_region)

    def remembered_arc_coordinates(self: CircularLane, position: Sequence[float]) -> tuple[float, float]:
        """Each driver asks again about each neighbour."""
        known = vars(self).setdefault("_known", {})
        key = (position[0], position[1], self.length)
        if key not in known:
            if len(known) > 64:
                known.clear()
            known[key] = arc_coordinates(self, position)
        return known[key]

    def arc_position(self: CircularLane, longitudinal: float, lateral: float) -> metadrive_math.Vector:
        phase = self.direction * longitudinal / self.radius + self.start_phase
        radius = self.radius + lateral * self.direction
        x = self.center[0] + math.cos(phase) * radius
        y = self.center[1] + math.sin(phase) * radius
        return metadrive_math.Vector((x, y))

    replace_everywhere(wrap, wrap_to_pi)
    StraightLane.local_coordinates = straight_coordinates
    AbstractLane.is_previous_lane_of = is_previous_lane_of
    CircularLane.local_coordinates = remembered_arc_coordinates
    CircularLane.position = arc_position
