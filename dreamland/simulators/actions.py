"""Steering and throttle, as an env takes them."""

from dataclasses import dataclass

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Actions:
    """Two controls, each from -1 to 1: as they are, or on a grid.

    Attributes:
        levels: the grid's number of steerings and of throttles, or None for continuous actions.
        multi_discrete: whether a point of the grid is two numbers. If it is one, steering varies fastest.
    """

    levels: tuple[int, int] | None = None
    multi_discrete: bool = False

    def space(self) -> spaces.Space:
        if self.levels is None:
            return spaces.Box(-1.0, 1.0, (2,), np.float32)
        if self.multi_discrete:
            return spaces.MultiDiscrete(list(self.levels))
        return spaces.Discrete(self.levels[0] * self.levels[1])

    def encode(self, controls: ArrayLike) -> np.ndarray:
        """The actions that come nearest to controls (..., 2)."""
        clipped = np.clip(controls, -1, 1).astype(np.float32)
        if self.levels is None:
            return clipped
        indices = np.round((clipped + 1) / 2 * (np.array(self.levels) - 1)).astype(np.int64)
        if self.multi_discrete:
            return indices
        return indices[..., 1] * self.levels[0] + indices[..., 0]

    def decode(self, actions: ArrayLike) -> np.ndarray:
        """The float64 controls (..., 2) that actions stand for."""
        array = np.asarray(actions)
        if self.levels is None:
            return np.clip(array, -1, 1).astype(np.float64)
        if not self.multi_discrete:
            throttle, steering = np.divmod(array, self.levels[0])
            array = np.stack([steering, throttle], axis=-1)
        return 2 * array / (np.array(self.levels) - 1) - 1

    def checked(self, actions: object, batch: tuple[int, ...]) -> np.ndarray:
        """A user's actions as an array. `batch` is () for one action, or (N,) for one in each env.

        Raises:
            ValueError: they are not such actions. Continuous ones may lie past their bounds.
        """
        if hasattr(actions, "detach"):
            actions = actions.detach().cpu().numpy()
        try:
            array = np.asarray(actions)
        except ValueError:  # ragged
            array = np.empty(0)
        if self._holds(array, batch):
            return array
        if self.levels is None:
            wanted = "An action must be 2 finite numbers, shape (2,): steering and throttle, -1 to 1."
        else:
            wanted = f"An action must be in {self.space()}."
        if batch:
            wanted += f" There must be one for each of the {batch[0]} envs."
        raise ValueError(f"{wanted} Not {actions!r}.")

    def _holds(self, array: np.ndarray, batch: tuple[int, ...]) -> bool:
        if self.levels is None:
            return array.shape == (*batch, 2) and array.dtype.kind in "fiu" and bool(np.isfinite(array).all())
        ends = np.array(self.levels if self.multi_discrete else self.levels[0] * self.levels[1])
        if array.shape != (*batch, *ends.shape) or array.dtype.kind not in "iu":
            return False
        return bool(((array >= 0) & (array < ends)).all())
