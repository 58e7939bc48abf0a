"""Mends to faults in MetaDrive 0.4.3's driving task. Unlike the speed patches, each of these changes what happens."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from metadrive.component.algorithm.BIG import BIG
from metadrive.component.lane.extension_lane import ExtendingLane, ExtensionDirection
from metadrive.component.lane.straight_lane import StraightLane
from metadrive.component.pgblock.ramp import InRampOnStraight, OutRampOnStraight, Ramp
from metadrive.component.vehicle.base_vehicle import BaseVehicle
from metadrive.constants import PGLineType, TerrainProperty
from metadrive.envs import MetaDriveEnv, ScenarioEnv
from metadrive_replay import LoggedLidar, LoggedTraffic
from metadrive_traffic import Traffic

_WHEELS = 4
_MOVES_PER_BLOCK = 500  # of the search for a layout; a default map takes a few


def apply() -> None:
    """Make the mends to MetaDrive's classes. Each env also needs `replace_traffic`."""
    _lay_tapers_along_the_road()
    _stand_on_the_brake()
    _build_the_whole_map()
    _give_up_on_impossible_maps()


def replace_traffic(env: MetaDriveEnv | ScenarioEnv) -> None:
    """Give an env, after its `lazy_init`, traffic that does not vanish in view, and that collides as it is drawn."""
    if isinstance(env, MetaDriveEnv):
        env.engine.update_manager("traffic_manager", Traffic())
    elif not env.config["no_traffic"]:
        env.engine.update_manager("traffic_manager", LoggedTraffic())
        env.engine.sensors["lidar"] = LoggedLidar(env.engine)


def _lay_tapers_along_the_road() -> None:
    """MetaDrive lays a ramp's taper along the world's x axis, which can put its solid line across the road."""

    def taper(beside: StraightLane, start: np.ndarray, length: float, direction: ExtensionDirection) -> ExtendingLane:
        end = start + length * beside.direction
        lines = [PGLineType.NONE, PGLineType.CONTINUOUS]
        return ExtendingLane(direction, start, end, width=beside.width, line_types=lines, speed_limit=20)

    def narrowing(self: Ramp, lane: StraightLane, length: float) -> ExtendingLane:
        return taper(lane, lane.end, length, ExtensionDirection.SHRINK)

    def widening(self: Ramp, lane: StraightLane, length: float) -> ExtendingLane:
        return taper(lane, lane.position(0, self.lane_width), length, ExtensionDirection.EXTEND)

    InRampOnStraight._get_merge_part = narrowing
    OutRampOnStraight._get_merge_part = widening


def _stand_on_the_brake() -> None:
    """Bullet lets each wheel stop the whole car, so four overshoot, and a braked car shudders away backwards.

    The brake is limited to the impulse that brings the car to rest by the end of the step.
    """
    set_action = BaseVehicle._set_action

    def set_action_without_overshoot(self: BaseVehicle, action: Sequence[float] | None) -> None:
        set_action(self, action)
        if action is None or action[1] > 0:
            return
        substeps = self.engine.global_config["decision_repeat"]
        to_stop = self.body.getMass() * self.speed / (_WHEELS * substeps)  # N s, for each wheel and substep
        if to_stop < self.system.getWheel(0).getBrake():
            for wheel in range(_WHEELS):
                self.system.setBrake(to_stop, wheel)

    BaseVehicle._set_action = set_action_without_overshoot


def _build_the_whole_map() -> None:
    """MetaDrive builds no lines or kerbs more than 256 m from the start, so that crossing them there goes unseen."""
    TerrainProperty.point_in_map = staticmethod(lambda point: True)
    TerrainProperty.clip_polygon = staticmethod(lambda polygon: [[tuple(point) for point in polygon]])


def _give_up_on_impossible_maps() -> None:
    """MetaDrive searches for ever for a layout of blocks that cannot follow one another."""
    search = BIG.big_helper_func

    def bounded_search(self: BIG) -> bool:
        self.moves = getattr(self, "moves", 0) + 1
        if self.moves > _MOVES_PER_BLOCK * self.block_num:
            raise ValueError("its blocks do not fit together without crossing, or with 1 to 5 lanes each way")
        return search(self)

    BIG.big_helper_func = bounded_search
