"""What a planner is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dreamland.cities.space import MAX_RADIUS, FreeSpace
from dreamland.core import checks


@dataclass(frozen=True)
class Problem:
    space: FreeSpace
    start: tuple[float, float, float]  # x, y, heading
    goal: tuple[float, float]
    radius: float = 0.5  # m that the path must keep from every wall
    turning_radius: float | None = None  # m, for a car; None for a robot that turns on the spot

    def __post_init__(self) -> None:
        checks.number("radius", self.radius, 0.01, MAX_RADIUS)
        for what, (x, y, *_) in (("start", self.start), ("goal", self.goal)):
            if not self.space.clearance(x, y) >= self.radius:
                raise ValueError(f"The {what} ({x:g}, {y:g}) is in an obstacle, or within {self.radius:g} m of one.")


@dataclass(frozen=True)
class Budget:
    seconds: float = 1.0
    iterations: int | None = None  # in place of seconds; a seed then repeats exactly

    def __post_init__(self) -> None:
        checks.number("seconds", self.seconds, 1e-3, 3600)
        if self.iterations is not None:
            checks.integer("iterations", self.iterations, 1)


@dataclass(frozen=True, eq=False)
class Plan:
    path: np.ndarray | None  # rows of x, y, from the start to the goal; a car's are close, and have a heading too
    first_seconds: float | None = None  # until it had any path
    tree: Callable[[], np.ndarray] | None = None  # gives the explored edges (N, 2, 2); it is called off the clock


class Planner(Protocol):
    def plan(self, problem: Problem, budget: Budget, seed: int) -> Plan: ...
