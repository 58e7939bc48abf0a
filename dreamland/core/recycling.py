"""Large arrays for every step of a batch, without asking the system for their memory each time."""

import math
import weakref
from collections import deque

import numpy as np
from numpy.typing import DTypeLike

_SMALLEST = 2**17  # bytes; the allocator itself keeps what is smaller
_SPARES = 2


class Recycler:
    """Like `np.empty`, but it reuses an earlier array's memory once that array and all views of it are gone.

    The allocator hands large blocks back to the system, which then has to clear and map each page again. That takes a
    fifth of the time of a step with 128 small frames.
    """

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = np.dtype(dtype)
        self._spares: deque[np.ndarray] = deque(maxlen=_SPARES)

    def empty(self, shape: tuple[int, ...]) -> np.ndarray:
        size = math.prod(shape) * self._dtype.itemsize
        if size < _SMALLEST:
            return np.empty(shape, self._dtype)
        try:
            memory = self._spares.pop()
        except IndexError:
            memory = None
        if memory is None or len(memory) != size:
            memory = np.empty(size, np.uint8)
        # Through a memoryview, so that NumPy makes `flat` the base of all views, and not `memory`.
        flat = np.frombuffer(memory.data, self._dtype)
        weakref.finalize(flat, self._spares.append, memory)
        return flat.reshape(shape)
