"""What the expert did, or would have done, in each view, and the store that training draws them from."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dreamland.agents.imitation.network import HINTS, MOTION_SIZE
from dreamland.agents.imitation.segmenter import cells_shape
from dreamland.simulators.commands import COMMAND_SIZE
from dreamland.simulators.traffic import car

_CRUISE = 8.0  # m/s
_SETTLING = 0.7  # s in which the teacher would reach that speed
_ENGINE = car.throttle_for(1.0, 1.0)  # the pedal for each m/s² of speeding up
_BRAKE = -car.throttle_for(-1.0, 1.0)  # and of slowing down
_WRONG_STEERING = 0.1
_WRONG_ACCELERATION = 3.0  # m/s²


class Lessons(NamedTuple):
    """N of them."""

    image: Tensor  # uint8 (N, H, W, 3)
    state: Tensor  # (N, MOTION_SIZE)
    command: Tensor  # (N, COMMAND_SIZE)
    action: Tensor  # (N, 2): the teacher's
    hints: Tensor  # (N, HINTS): as `TrafficFeatures` scales them, and NaN outside cities
    classes: Tensor  # as `classes_in_cells` gives them

    def rows(self, chosen: Tensor | slice) -> "Lessons":
        return Lessons(*(column[chosen] for column in self))


def speed_of(state: np.ndarray) -> np.ndarray:
    """In m/s, from either driving env's `state="motion"` (N, 5)."""
    return (81 * state[:, 0] - 1) / 3.6


def _acceleration(pedal: np.ndarray, speed: np.ndarray) -> np.ndarray:
    """In m/s². No brake does more than stop the car."""
    return np.maximum(pedal / np.where(pedal > 0, _ENGINE, _BRAKE), -speed / _SETTLING)


def disagreement(own: np.ndarray, taught: np.ndarray, state: np.ndarray) -> np.ndarray:
    """How far (N,) two drivers' actions (N, 2) are apart. At 1, one of them is plainly wrong."""
    speed = speed_of(state)
    in_steering = np.abs(own[:, 0] - taught[:, 0]) / _WRONG_STEERING
    in_pace = np.abs(_acceleration(own[:, 1], speed) - _acceleration(taught[:, 1], speed)) / _WRONG_ACCELERATION
    return np.hypot(in_steering, in_pace)


def at_a_steady_pace(expert: np.ndarray, state: np.ndarray) -> np.ndarray:
    """The expert's actions (N, 2), held to one speed, since no image shows a road's limit."""
    acceleration = (_CRUISE - speed_of(state)) / _SETTLING
    most = acceleration * np.where(acceleration > 0, _ENGINE, _BRAKE)
    return np.column_stack([expert[:, 0], np.minimum(expert[:, 1], most)]).astype(np.float32)


class Memory:
    """The latest lessons that fit in so many bytes, on a device."""

    def __init__(self, size: tuple[int, int], most_bytes: int, device: str) -> None:
        height, width = size
        self._capacity = max(most_bytes // (height * width * 3 + math.prod(cells_shape(size))), 1)
        self._lessons = Lessons(
            image=torch.empty((self._capacity, height, width, 3), dtype=torch.uint8, device=device),
            state=torch.empty((self._capacity, MOTION_SIZE), device=device),
            command=torch.empty((self._capacity, COMMAND_SIZE), device=device),
            action=torch.empty((self._capacity, 2), device=device),
            hints=torch.empty((self._capacity, HINTS), device=device),
            classes=torch.empty((self._capacity, *cells_shape(size)), dtype=torch.bool, device=device),
        )
        self._device = device
        self.added = 0  # in all

    def __len__(self) -> int:
        return min(self.added, self._capacity)

    def add(self, lessons: Lessons) -> None:
        count = min(len(lessons.image), self._capacity)
        rows = torch.arange(self.added, self.added + count, device=self._device) % self._capacity
        for stored, column in zip(self._lessons, lessons, strict=True):
            stored[rows] = column[:count].to(self._device)
        self.added += count

    def sample(self, count: int) -> Lessons:
        return self._lessons.rows(torch.randint(len(self), (count,), device=self._device))
