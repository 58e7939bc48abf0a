"""Operations that mean the same on a plain number (a GPU's thread) and on `Lanes` (a CPU's tile)."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import overload

from dreamland.core.compiling import shared
from dreamland.renderers.raster._kernels import lanes

Value = Any  # a number or lanes
Vector = tuple[Value, Value, Value]


def _on_lanes(wide: Callable[..., Any], narrow: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """Compile `wide` where an argument is lanes or a table of them, and else `narrow` or the function itself."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        @overload(function, strict=False, jit_options={"forceinline": True})
        def choose(*kinds: Any) -> Callable[..., Any]:
            is_wide = any(isinstance(kind, lanes.Lanes) or getattr(kind, "ndim", 1) == 2 for kind in kinds)
            return wide if is_wide else narrow or function

        return function

    return register


@_on_lanes(lambda mask, a, b: lanes.select(mask, a, b))
def where(mask: Value, a: Value, b: Value) -> Value:
    return a if mask else b


@_on_lanes(lambda mask: lanes.bits(mask) != 0)
def anywhere(mask: Value) -> bool:
    return bool(mask)


@_on_lanes(lambda mask, value: lanes.lane(value, trailing_zeros(lanes.bits(mask))))
def first(mask: Value, value: Value) -> Any:
    """The value in the first lane where `mask` holds."""
    return value


@_on_lanes(lambda value: lanes.truncate(value))
def to_int(value: Value) -> Value:
    return int(value)


@_on_lanes(lambda value: lanes.round_down(value))
def floor(value: Value) -> Value:
    return float(math.floor(value))


@_on_lanes(lambda value: (lanes.float_bits(value) >> 23) - 127)
def exponent(value: Value) -> Value:
    """The whole part of log2, for values of 1 or more."""
    return int(math.log2(np.float32(value)))


@_on_lanes(lambda table, offset: lanes.load_each(table, offset), lambda table, offset: table[offset])
def gather(table: np.ndarray, offset: Value) -> Value:
    return table[offset].item()


@_on_lanes(lambda record, entry: lanes.load(record, entry * lanes.WIDTH), lambda record, entry: record[entry])
def field(record: np.ndarray, entry: int) -> Value:
    """An entry of one record (entries,), or of a record for each lane (entries, 16)."""
    return record[entry].item()


@shared
def fields(record: np.ndarray, entry: int) -> Vector:
    return field(record, entry), field(record, entry + 1), field(record, entry + 2)


@shared
def clamp(value: Value, low: Value, high: Value) -> Value:
    return min(max(value, low), high)


@shared
def least(a: Value, b: Value, c: Value) -> Value:
    return min(min(a, b), c)


@shared
def most(a: Value, b: Value, c: Value) -> Value:
    return max(max(a, b), c)


@shared
def vector(table: np.ndarray, at: int) -> Vector:
    return np.float64(table[at]), np.float64(table[at + 1]), np.float64(table[at + 2])


@shared
def dot(a: Vector, b: Vector) -> Value:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@shared
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@shared
def scaled(a: Vector, factor: Value) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@shared
def plus(a: Vector, b: Vector, factor: Value) -> Vector:
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor


@shared
def times(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@shared
def mix(a: Vector, b: Vector, share: Value) -> Vector:
    return a[0] + (b[0] - a[0]) * share, a[1] + (b[1] - a[1]) * share, a[2] + (b[2] - a[2]) * share


@shared
def either(mask: Value, a: Vector, b: Vector) -> Vector:
    return where(mask, a[0], b[0]), where(mask, a[1], b[1]), where(mask, a[2], b[2])


@shared
def transform(table: np.ndarray, at: int, point: Vector) -> Vector:
    """A point through the (3, 4) matrix at `table[at]`."""
    return (
        dot(vector(table, at), point) + table[at + 3],
        dot(vector(table, at + 4), point) + table[at + 7],
        dot(vector(table, at + 8), point) + table[at + 11],
    )
