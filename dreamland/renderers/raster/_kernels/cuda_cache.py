"""Keeping CUDA kernels in the same cache as the CPU's. A kernel's key holds CUDA's version and the card's model."""

from importlib import metadata

import numba
from numba import cuda
from numba.core.base import BaseContext

from dreamland.core.compiling import Compiled
from dreamland.core.kernel_cache import KernelCache


class _CudaKernelCache(KernelCache):
    def can_store(self, result: "cuda.dispatcher._Kernel") -> bool:
        return True

    def reduce(self, result: "cuda.dispatcher._Kernel") -> tuple:
        return tuple(result._reduce_states().items())

    def restore(self, reduced: tuple, context: BaseContext) -> "cuda.dispatcher._Kernel":
        return cuda.dispatcher._Kernel._rebuild(**dict(reduced))

    def load_overload(self, signature: object, context: BaseContext) -> "cuda.dispatcher._Kernel | None":
        with cuda.utils.numba_target_override():  # as numba-cuda's own cache does
            return super().load_overload(signature, context)


def keep_on_disk(kernel: Compiled) -> Compiled:
    """Give a `cuda.jit` kernel its cache. The simulator compiles nothing, and so needs none."""
    if not numba.config.ENABLE_CUDASIM:
        options = {"numba-cuda": metadata.version("numba-cuda")}
        kernel._cache = _CudaKernelCache(kernel.py_func, options)  # type: ignore[attr-defined]
    return kernel
