"""How kernels are compiled."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import xxhash
from numba.extending import register_jitable

from dreamland.renderers.realtime import weights_file
from dreamland.world import actors, camera, meshes, semantics

_SOURCES = [
    *sorted(Path(__file__).parent.glob("*.py")),
    *(Path(str(module.__file__)) for module in (actors, camera, meshes, semantics, weights_file)),
]
_DIGEST = xxhash.xxh32_hexdigest(b"".join(path.read_bytes() for path in _SOURCES))

# A function that CPU and CUDA kernels both call, with their options. Called from Python, it stays Python.
shared: Callable[[Callable[..., Any]], Callable[..., Any]] = register_jitable(forceinline=True)


def _compile(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    # Numba's cache notices changes to the function's own file only; the name covers those that it calls into.
    function.__qualname__ += f"_{_DIGEST}"
    flags = {"contract", "arcp", "nsz", "afn"}
    return numba.njit(function, cache=True, nogil=True, error_model="numpy", fastmath=flags, **options)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile for the CPU, once for each installation."""
    return _compile(function)


def hot_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that allocates nothing, and so is spared an atomic reference count at each call that passes an array."""
    return _compile(function, _nrt=False)


@shared
def index(value: float) -> int:
    """A stored offset as an integer that the compiler knows is not negative, which spares a test at each read."""
    return int(value) & 0x7FFFFFFF
