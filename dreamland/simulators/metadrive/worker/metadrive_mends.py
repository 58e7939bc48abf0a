"""Mends to faults in MetaDrive 0.4.3's driving task. Unlike the speed patches, each of these changes what happens."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Sequence

    import numpy as np
    from metadrive.component.lane.extension_lane import ExtendingLane, ExtensionDirection
    from metadrive.component.lane.straight_lane import StraightLane
    from metadrive.component.pgblock.ramp import Ramp
    from metadrive.component.vehicle.base_vehicle import BaseVehicle

_WHEELS = 4


def apply() -> None:
    """Make every mend. MetaDrive must have been imported."""
    _lay_tapers_along_the_road()
    _stand_on_the_brake()


def _lay_tapers_along_the_road() -> None:
    """MetaDrive lays a ramp's taper along the world's x axis, which can put its solid line across the road."""
    from metadrive.component.lane.extension_lane import ExtendingLane, ExtensionDirection
    from metadrive.component.pgblock.ramp import InRampOnStraight, OutRampOnStraight
    from metadrive.constants import PGLineType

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
    from metadrive.component.vehicle.base_vehicle import BaseVehicle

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
