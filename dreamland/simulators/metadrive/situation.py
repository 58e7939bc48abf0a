"""What the driving expert knows."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dreamland.simulators.actions import Actions
from dreamland.simulators.adapter import Report
from dreamland.world.scene import Scene


@dataclass(frozen=True, eq=False)
class Course:
    """What stays the same through an episode."""

    scene: Scene
    dt: float  # s in a step
    schedule: np.ndarray | None = None  # on a recorded drive, how many m along the route its driver was at each step
    road_map: dict | None = None  # on a procedural road, all that the worker reported of it
    actions: Actions = field(default_factory=Actions)  # the grid, if any, that the controls are rounded to


class DriveSituation(NamedTuple):
    course: Course
    step: int  # since the reset
    now: Report
    before: Report  # a step earlier, or the same at the start
