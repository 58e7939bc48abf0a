"""The learning rate's course, for every trainer."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    """A linear rise, and then a fall along a quarter of a cosine.

    Attributes:
        peak: The highest learning rate.
        steps: In the whole run.
        warm_up: The steps of the rise.
        floor: The share of `peak` that the fall ends at.
        power: Of the cosine. At 2 it is the usual cosine annealing; at 1 the rate stays high for longer.
    """

    peak: float
    steps: int
    warm_up: int
    floor: float = 0.0
    power: int = 1

    def learning_rate(self, step: int) -> float:
        """The rate for a step, counted from 0."""
        rise = (step + 1) / self.warm_up
        fall = math.cos(math.pi / 2 * step / self.steps) ** self.power
        return self.peak * min(rise, self.floor + (1 - self.floor) * fall)
