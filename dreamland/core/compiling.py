"""Compiling functions with Numba. Use these decorators in place of `cache=True`, which writes into the package."""

from collections.abc import Callable
from typing import Any

import numba
from numba.extending import register_jitable

from dreamland.core.kernel_cache import KernelCache

# Compiled functions take Numba's types as well as Python's, so their signatures are not checked.
Compiled = Callable[..., Any]

# Rounding may differ from NumPy's, but infinities and NaNs keep their meaning.
_FAST_MATH = ("afn", "arcp", "contract", "nsz")

# A function that CPU and CUDA kernels both call, with their options. Called from Python, it stays Python.
shared: Callable[[Compiled], Compiled] = register_jitable(forceinline=True)


def compiled(function: Compiled, **options: bool | str) -> Compiled:
    """`numba.njit` with these options, exact arithmetic and no GIL. The machine code is kept in the user's cache."""
    fast_math = set(_FAST_MATH) if options.get("fastmath") else False
    dispatcher = numba.njit(function, nogil=True, error_model="numpy", **{**options, "fastmath": fast_math})
    dispatcher._cache = KernelCache(function, options)
    return dispatcher


def kernel(function: Compiled) -> Compiled:
    """Like `compiled`, with faster arithmetic whose last bits depend on the processor."""
    return compiled(function, fastmath=True)


def hot_kernel(function: Compiled) -> Compiled:
    """A kernel that allocates nothing, and so is spared an atomic reference count at each call that passes an array."""
    return compiled(function, fastmath=True, _nrt=False)


@shared
def index(value: float) -> int:
    """A stored offset as an integer that the compiler knows is not negative, which spares a test at each read."""
    return int(value) & 0x7FFFFFFF
