"""Reading memory by its address, so that one kernel call can draw any number of stages where they lie.

Compiled, a pointer is Numba's `CPointer`. In Python, for the CUDA simulator, it is an array that starts at the address.
It keeps nothing alive: whoever launches a kernel holds the memory.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic, overload

from dreamland.renderers.raster._kernels.layout import VIEW

Pointer = Any  # to numbers or to `Simd` values
Record = Any  # a row of a structured array, whose fields are attributes

_Memory = ctypes.c_char * 2**31  # more than any one table holds


def _caster(target: types.Type, in_python: Callable[[int], Pointer]) -> Callable[[int], Pointer]:
    """A function that gives an address the type `target`."""

    @intrinsic
    def cast(typing: Context, address: types.Integer) -> tuple:
        def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: list) -> ir.Value:
            return builder.inttoptr(values[0], context.get_value_type(target))

        return target(types.int64), emit

    overload(in_python, jit_options={"forceinline": True})(lambda address: lambda address: cast(address))
    return in_python


def _from_address(address: int, dtype: np.dtype | type, count: int = -1) -> np.ndarray:
    return np.frombuffer(memoryview(_Memory.from_address(int(address))), dtype, count)


floats_at = _caster(types.CPointer(types.float32), lambda address: _from_address(address, np.float32))
ints_at = _caster(types.CPointer(types.int32), lambda address: _from_address(address, np.int32))
view_at = _caster(from_dtype(VIEW), lambda address: _from_address(address, np.dtype((np.record, VIEW)), 1)[0])


@intrinsic
def _advance(typing: Context, pointer: types.CPointer, steps: types.Integer) -> tuple:
    return pointer(pointer, types.int64), lambda context, builder, signature, values: builder.gep(values[0], values[1:])


def advance(pointer: Pointer, steps: int) -> Pointer:
    """A pointer to `pointer[steps]`."""
    return pointer[steps:]


@overload(advance, strict=False, jit_options={"forceinline": True})
def _compile_advance(pointer: types.CPointer, steps: types.Integer) -> Callable[[Pointer, int], Pointer]:
    return lambda pointer, steps: _advance(pointer, steps)


@intrinsic
def start_of(typing: Context, array: types.Array) -> tuple:
    """A pointer to a contiguous array's first number. Only the CPU's kernels use it."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: list) -> ir.Value:
        return context.make_array(array)(context, builder, values[0]).data

    return types.CPointer(array.dtype)(array), emit
