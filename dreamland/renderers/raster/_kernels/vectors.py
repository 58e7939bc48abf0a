"""Points, directions, colours and planes, as tuples of three values."""

import math

from dreamland.renderers.raster._kernels.elementwise import Value, where
from dreamland.renderers.raster._kernels.pointers import Pointer
from dreamland.renderers.raster._kernels.precision import inlined

Vector = tuple[Value, Value, Value]


@inlined
def vector(field: Pointer) -> Vector:
    """A record's field of three numbers."""
    return field[0], field[1], field[2]


@inlined
def vector_at(row: Pointer, column: int) -> Vector:
    return row[column], row[column + 1], row[column + 2]


@inlined
def put_vector(row: Pointer, column: int, a: Vector) -> None:
    row[column] = a[0]
    row[column + 1] = a[1]
    row[column + 2] = a[2]


@inlined
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def multiply(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inlined
def scaled(a: Vector, factor: Value) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def add_scaled(a: Vector, b: Vector, factor: Value) -> Vector:
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor


@inlined
def mix(a: Vector, b: Vector, share: Value) -> Vector:
    """`a` where `share` is 0, and `b` where it is 1."""
    return a[0] + (b[0] - a[0]) * share, a[1] + (b[1] - a[1]) * share, a[2] + (b[2] - a[2]) * share


@inlined
def dot(a: Vector, b: Vector) -> Value:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def unit(a: Vector) -> Vector:
    return scaled(a, 1.0 / math.sqrt(dot(a, a) + 1e-30))


@inlined
def either(mask: Value, a: Vector, b: Vector) -> Vector:
    return where(mask, a[0], b[0]), where(mask, a[1], b[1]), where(mask, a[2], b[2])


@inlined
def at_pixel(plane: Vector, x: Value, y: Value) -> Value:
    """The value of a function that is linear over the frame, given its slopes across and down, and its value at 0."""
    return plane[0] * x + (plane[1] * y + plane[2])
