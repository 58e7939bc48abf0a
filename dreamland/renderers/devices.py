"""Choosing where work runs.

There are two choices, since the two kinds of work need different things. Networks run on `resolve_device`, which needs
only torch. Frames are drawn on `raster_device`, which also needs the `cuda` extra.

Both try the GPU, and so start CUDA, which a process that is forked later cannot use. Code that may run before a fork,
such as an env's constructor, calls only `check_device` and `may_use_gpu`.
"""

import ctypes
import functools
import importlib.util
import os
import re
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_INSTALL = "In the checkout: pip install '.[cuda]'"


def cpu_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Threads:
    """Shares the frames of a batch among the calling thread and helpers. They sleep when idle, leaving cores free."""

    def __init__(self, count: int | None = None) -> None:
        self._count = count or cpu_count()
        self._pool = ThreadPoolExecutor(max(self._count - 1, 1), "dreamland")

    def each(self, total: int, function: Callable[[int], object]) -> None:
        queue = iter(range(total))

        def work() -> None:
            for number in queue:
                function(number)

        helpers = [self._pool.submit(work) for _ in range(min(self._count, total) - 1)]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()

    def close(self) -> None:
        self._pool.shutdown()


def _has_driver() -> bool:
    """Asked first, so that a machine with no GPU does not import torch to find that out. It does not start CUDA."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _absence() -> str | None:
    """Why this process has no GPU to try, or None if it may have one."""
    if not _has_driver():
        return "there is no NVIDIA driver"
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides every GPU"
    return None


def _is_installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def _try_torch(number: int) -> None:
    """Run a kernel. An old card is counted and holds tensors, and fails only here."""
    import torch

    torch.ones(1, device=f"cuda:{number}").add(1).item()


@functools.cache
def _try_numba(number: int) -> None:
    """Compile and run a kernel, which needs a toolkit that suits both the card and the driver."""
    from numba import cuda

    with cuda.gpus[number], warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Numba warns that one thread underuses the GPU
        cuda.jit(lambda: None)[1, 1]()
        cuda.synchronize()


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def cuda_problem(number: int = 0) -> str | None:
    """Why torch cannot use the GPU of that number, or None if it can. This starts CUDA."""
    absence = _absence()
    if absence:
        return absence
    if not _is_installed("torch"):
        return f"torch is missing. {_INSTALL}"
    try:
        _try_torch(number)
    except Exception as error:  # torch raises several unrelated kinds, down to AssertionError
        return f"torch fails on cuda:{number} ({_first_line(error)})"
    return None


def raster_problem(number: int = 0) -> str | None:
    """Why frames cannot be drawn on the GPU of that number, or None if they can. This starts CUDA."""
    problem = cuda_problem(number)
    if problem:
        return problem
    if not _is_installed("numba_cuda"):
        return f"numba-cuda is missing. {_INSTALL}"
    try:
        _try_numba(number)
    except Exception as error:  # the driver, the compiler and the linker each have their own kinds
        return f"numba-cuda fails on cuda:{number} ({_first_line(error)})"
    return None


def _gpu_number(name: str) -> int:
    return int(name.partition(":")[2] or 0)


def _refusal(name: str, problem: str) -> ValueError:
    return ValueError(f"Cannot use device {name!r}: {problem}. device='cpu' always works.")


def check_device(device: object) -> str:
    """The name of `device`, still unresolved, after the checks that do not start CUDA.

    Raises:
        ValueError: the device is unknown, or it names a GPU and there is none.
    """
    name = str(device)
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise ValueError(f"Unknown device {device!r}. Valid choices: auto, cpu, cuda, cuda:N.")
    absence = _absence() if name.startswith("cuda") else None
    if absence:
        raise _refusal(name, absence)
    return name


def may_use_gpu(device: object) -> bool:
    """Whether resolving `device` would try a GPU. This does not start CUDA."""
    return check_device(device) != "cpu" and _absence() is None


def resolve_device(device: object) -> str:
    """Where torch works: "cpu" or "cuda:N".

    Args:
        device: "auto", "cpu", "cuda", "cuda:N" or a torch device. "auto" is the first GPU if it works. If there is one
            and it fails, a warning names the cause and the CPU is used.

    Raises:
        ValueError: the device is unknown, or it names a GPU that fails.
    """
    if not may_use_gpu(device):
        return "cpu"
    name = str(device)
    number = _gpu_number(name)
    problem = cuda_problem(number)
    if problem is None:
        return f"cuda:{number}"
    if name != "auto":
        raise _refusal(name, problem)
    # Attributed to this line, so that it is shown once however many callers ask.
    warnings.warn(f"Using the CPU, since {problem}. Pass device='cpu' to choose that.", stacklevel=1)
    return "cpu"


def raster_device(device: object) -> str:
    """Where frames are drawn: `resolve_device(device)`, or with a warning "cpu" if numba-cuda cannot use that GPU."""
    name = resolve_device(device)
    if name == "cpu":
        return name
    problem = raster_problem(_gpu_number(name))
    if problem is None:
        return name
    warnings.warn(f"Networks run on {name}, but frames are drawn on the CPU, since {problem}.", stacklevel=1)
    return "cpu"
