"""Every change that the worker makes to MetaDrive 0.4.3. None alters a trajectory, a reward or an ending."""

from __future__ import annotations

import importlib
import math
import sys
import types
from typing import Any

import numpy as np
from import_gate import FOR_DRAWING, ImportGate, skip_assets_and_graphics

_SCIPY = {
    "scipy.interpolate": "interp1d",
    "scipy.optimize": "minimize",
}  # a second to load, and not needed on every map


def _late(module: str, name: str) -> Any:
    return lambda *arguments, **keywords: getattr(importlib.import_module(module), name)(*arguments, **keywords)


def import_metadrive() -> None:
    sys.meta_path.insert(0, ImportGate("cv2", *FOR_DRAWING))
    for module, name in _SCIPY.items():
        sys.modules[module] = types.ModuleType(module)
        setattr(sys.modules[module], name, _late(module, name))
    try:
        import metadrive  # noqa: F401
    finally:
        for module in _SCIPY:
            del sys.modules[module]


def run_headless() -> None:
    """What even stock MetaDrive needs to run on a bare machine."""
    from metadrive.engine.base_engine import BaseEngine
    from metadrive.engine.core import engine_core

    skip_assets_and_graphics(BaseEngine, engine_core)


def apply() -> None:
    from panda3d.core import loadPrcFileData

    run_headless()
    loadPrcFileData("", "transform-cache 0")  # no pose ever comes twice, and looking them up takes a tenth of a step
    _order_neighbours()
    _trim_traffic_updates()
    _work_ahead()
    _speed_up_lookups()
    _speed_up_vehicles()
    _speed_up_lanes()
    _speed_up_building()


def _replace(old: Any, new: Any) -> None:
    """Replace a function in every MetaDrive module that has imported it."""
    function = old.__name__
    for name, module in list(sys.modules.items()):
        if name.startswith("metadrive") and vars(module).get(function) is old:
            setattr(module, function, new)


def _order_neighbours() -> None:
    """Drivers get their neighbours as a set, whose order follows memory addresses and can sway a decision."""
    from metadrive.component.sensors.lidar import Lidar
    from metadrive.component.vehicle.base_vehicle import BaseVehicle

    find = Lidar.get_surrounding_objects

    def get_surrounding_objects(self: Any, vehicle: Any, radius: float = 50) -> list:
        others = [thing for thing in vehicle.engine.get_objects().values() if thing is not vehicle]
        (x, y), reach = vehicle.position, int(radius) + self.BROAD_PHASE_EXTRA_DIST
        excess = [math.hypot(place[0] - x, place[1] - y) - reach for place in (o.origin.getPos() for o in others)]
        # Bullet is asked only when the answer is not plain: near the rim, or for anything but a vehicle.
        if all(isinstance(o, BaseVehicle) and not -1 < e < o.LENGTH for o, e in zip(others, excess)):  # noqa: B905
            return [thing for thing, beyond in zip(others, excess) if beyond < 0]  # noqa: B905
        found = find(self, vehicle, radius)
        return [thing for thing in others if thing in found]

    Lidar.get_surrounding_objects = get_surrounding_objects


def _trim_traffic_updates() -> None:
    """Traffic needs only to know its lane. Its contacts, fuel and route features are never read."""
    from metadrive.component.navigation_module.node_network_navigation import NodeNetworkNavigation
    from metadrive.component.vehicle.base_vehicle import BaseVehicle

    after_step, checkpoint = BaseVehicle.after_step, NodeNetworkNavigation._get_info_for_checkpoint
    traffic_turn = False

    def trimmed_step(self: Any) -> dict:
        nonlocal traffic_turn
        if self.name in self.engine.agent_manager.spawned_objects:
            return after_step(self)
        if self.navigation:
            traffic_turn = True
            self.navigation.update_localization(self)
            traffic_turn = False
        return {}

    def trimmed_checkpoint(self: Any, **keywords: Any) -> tuple:
        return (0.0, 0.0, None) if traffic_turn else checkpoint(self, **keywords)

    BaseVehicle.after_step = trimmed_step
    NodeNetworkNavigation._get_info_for_checkpoint = trimmed_checkpoint


def _work_ahead() -> None:
    """Let `between_steps` do, while the env draws, the part of a step that does not depend on the action."""
    from metadrive.engine.base_engine import BaseEngine
    from metadrive.manager.traffic_manager import PGTrafficManager

    decide, before_reset = PGTrafficManager.before_step, PGTrafficManager.before_reset

    def decide_early(self: Any) -> None:
        self._decided = decide(self)

    def before_step(self: Any) -> dict:
        early = vars(self).pop("_decided", None)
        return decide(self) if early is None else early

    def forget(self: Any) -> None:
        vars(self).pop("_decided", None)
        before_reset(self)

    def step(self: Any, step_num: int = 1) -> None:
        """Physics alone. Panda3D's tasks only tidy up when nothing is drawn, so they can wait."""
        stepping = [manager for name, manager in self.managers.items() if name != "record_manager"]
        for _ in range(step_num):
            for manager in stepping:
                manager.step()
            self.step_physics_world()

    PGTrafficManager.decide_early, PGTrafficManager.before_step, PGTrafficManager.before_reset = (
        decide_early,
        before_step,
        forget,
    )
    BaseEngine.step = step


def between_steps(engine: Any) -> None:
    traffic = getattr(engine, "traffic_manager", None)
    if hasattr(traffic, "decide_early"):
        traffic.decide_early()  # type: ignore[union-attr]
    engine.task_manager.step()


class _UnseenWheel:
    """A wheel with no node in the scene graph, which Panda3D would move at every substep."""

    def __init__(self, wheel: Any) -> None:
        self._wheel = wheel

    def __getattr__(self, name: str) -> Any:
        return (lambda node: None) if name == "setNode" else getattr(self._wheel, name)


def _speed_up_vehicles() -> None:
    from metadrive.component.vehicle.base_vehicle import BaseVehicle

    def apply_throttle_brake(self: Any, amount: float) -> None:
        """The same forces, worked out once for the four wheels."""
        force, brake = self.config["max_engine_force"] * amount, 0.0
        if amount >= 0:
            force, brake = 0.0 if self.speed_km_h > self.max_speed_km_h else force, 2.0
        elif not self.enable_reverse:
            force, brake = 0.0, abs(amount) * self.config["max_brake_force"]
        for wheel in range(4):
            self.system.applyEngineForce(force, wheel)
            self.system.setBrake(brake, wheel)

    def create_wheels(self: Any) -> list:
        system, self.system = self.system, types.SimpleNamespace(createWheel=lambda: _UnseenWheel(system.createWheel()))
        wheels = create(self)
        self.system = system
        return wheels

    create = BaseVehicle._create_wheel
    BaseVehicle._apply_throttle_brake, BaseVehicle._create_wheel = apply_throttle_brake, create_wheels


def _speed_up_lookups() -> None:
    """MetaDrive reaches its engine through an import statement, a thousand times a step."""
    from metadrive.base_class.base_runnable import BaseRunnable
    from metadrive.engine.base_engine import BaseEngine
    from metadrive.envs.base_env import BaseEnv
    from metadrive.manager.base_manager import BaseManager
    from metadrive.policy.base_policy import BasePolicy
    from metadrive.type import MetaDriveType
    from metadrive.utils import utils

    for kind in (BaseRunnable, BaseEnv, BaseManager, BasePolicy):
        kind.engine = property(lambda self: BaseEngine.singleton)

    def get_object_from_node(node: Any) -> Any:
        tag = node.getPythonTag(node.getName())
        if tag is None:
            return None
        if MetaDriveType.is_lane(tag.type_name):
            return BaseEngine.singleton.current_map.road_network.get_lane(tag.base_object_name)
        return BaseEngine.singleton.get_objects()[tag.base_object_name]

    def merge_dicts(old_dict: Any, new_dict: Any, allow_new_keys: bool = False, without_copy: bool = False) -> Any:
        """Most managers report nothing."""
        return (
            old_dict or {} if without_copy and not new_dict else merge(old_dict, new_dict, allow_new_keys, without_copy)
        )

    merge = utils.merge_dicts
    _replace(merge, merge_dicts)
    _replace(utils.get_object_from_node, get_object_from_node)


def _speed_up_lanes() -> None:
    """Plain floats in place of NumPy's scalars, which round alike and take a tenth of the time."""
    from metadrive.component.lane.abs_lane import AbstractLane
    from metadrive.component.lane.circular_lane import CircularLane
    from metadrive.component.lane.straight_lane import StraightLane
    from metadrive.utils import math as tools

    wrap, turn = tools.wrap_to_pi, 2 * math.pi

    def wrap_to_pi(angle: Any) -> Any:
        if not isinstance(angle, float):
            return wrap(angle)
        wrapped = float(angle) % turn
        return type(angle)(wrapped - turn if wrapped > math.pi else wrapped)

    _replace(wrap, wrap_to_pi)

    def straight_coordinates(self: Any, position: Any) -> tuple:
        (x, y), (dx, dy), (nx, ny) = map(float, self.start), self.direction.tolist(), self.direction_lateral.tolist()
        x, y = float(position[0]) - x, float(position[1]) - y
        return x * dx + y * dy, x * nx + y * ny

    def is_previous_lane_of(self: Any, lane: Any, error_region: float = 0.1) -> bool:
        end, start = self.end, lane.start
        return abs(end[0] - start[0]) < error_region and follows(self, lane, error_region)

    follows = AbstractLane.is_previous_lane_of
    StraightLane.local_coordinates, AbstractLane.is_previous_lane_of = straight_coordinates, is_previous_lane_of
    coordinates = CircularLane.local_coordinates

    def local_coordinates(self: Any, position: Any) -> tuple:
        """Each driver asks again about each neighbour, so answers are kept."""
        known, key = vars(self).setdefault("_known", {}), (position[0], position[1], self.length)
        if key not in known:
            if len(known) > 64:
                known.clear()
            known[key] = coordinates(self, position)
        return known[key]

    def position(self: Any, longitudinal: float, lateral: float) -> Any:
        phase, radius = (
            self.direction * longitudinal / self.radius + self.start_phase,
            self.radius + lateral * self.direction,
        )
        return tools.Vector((self.center[0] + math.cos(phase) * radius, self.center[1] + math.sin(phase) * radius))

    CircularLane.local_coordinates, CircularLane.position = local_coordinates, position


def _speed_up_building() -> None:
    """The same maps, in less time."""
    from metadrive.base_class import base_object
    from metadrive.component.block import base_block
    from metadrive.component.lane.pg_lane import PGLane
    from metadrive.component.lane.straight_lane import StraightLane
    from metadrive.utils.pg import utils
    from panda3d.bullet import BulletConvexHullShape
    from panda3d.core import PTA_LVecBase3f

    bounding_box = utils.get_lanes_bounding_box

    def polygon(self: Any) -> np.ndarray:
        """The same points, all at once."""
        if self._polygon is None:
            middle = (
                self.start
                + np.arange(0, self.length + self.POLYGON_SAMPLE_RATE, self.POLYGON_SAMPLE_RATE)[:, None]
                * self.direction
            )
            side = self.width_at(0) / 2 * self.direction_lateral
            self._polygon = np.concatenate([middle + side, middle[::-1] - side])
        return self._polygon

    def construct_lane(self: Any, lane: Any, lane_index: Any) -> None:
        """Bullet measures a hull again after each single point, so MetaDrive gets one that lacks only the last."""
        if self.engine.global_config["cull_lanes_outside_map"] or not isinstance(lane, PGLane):
            return construct(self, lane, lane_index)
        outline, hull = lane.polygon, BulletConvexHullShape()
        points = PTA_LVecBase3f.emptyArray(2 * len(outline) - 2)
        corners = np.asarray(memoryview(points)).reshape(-1, 2, 3)
        corners[..., :2], corners[..., 2] = np.asarray(outline)[:-1, None], (0.0, -0.1)
        hull.addArray(points)
        lane._polygon, base_block.BulletConvexHullShape = outline[-1:], lambda: hull
        construct(self, lane, lane_index)
        lane._polygon, base_block.BulletConvexHullShape = outline, BulletConvexHullShape

    construct, colours = base_block.BaseBlock._construct_lane, np.random.RandomState(0)
    StraightLane.polygon, base_block.BaseBlock._construct_lane = property(polygon), construct_lane
    base_object.get_np_random = lambda: colours  # each object would seed a generator to pick a colour

    def get_lanes_bounding_box(lanes: list, extra_lateral: float = 3) -> tuple:
        """Laying out a map asks for the same ones thousands of times."""
        key = (
            extra_lateral,
            *((lane.length, lane.width, *np.asarray(lane.end).tolist()) for lane in (lanes[0], lanes[-1])),
        )
        known = vars(lanes[0]).setdefault("_boxes", {})
        if key not in known:
            known[key] = bounding_box(lanes, extra_lateral)
        return known[key]

    _replace(bounding_box, get_lanes_bounding_box)
