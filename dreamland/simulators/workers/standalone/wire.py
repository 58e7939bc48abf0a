"""Messages between an env and the worker that it started, whichever NumPy each has."""

from __future__ import annotations

import ctypes
import io
import os
import pickle
import select
import signal
import sys
import time
import traceback
from collections.abc import Callable
from typing import IO, Any

import numpy as np

OK, REFUSED, FAILED = "ok", "refused", "failed"
MISSING = "NO_SIMULATOR"  # starts a refusal whose cause is a failed import
_PATIENCE = 0.006  # s
_SET_PARENT_DEATH_SIGNAL = 1


class Refusal(Exception):
    """The user's input is at fault, and the message says how."""


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # NumPy's own pickles name private modules, which differ between its major versions.
        if isinstance(value, np.ndarray):
            if value.dtype.hasobject or not value.size:
                return np.reshape, (_Call(np.array, value.ravel().tolist(), value.dtype.str), value.shape)
            return np.ndarray, (value.shape, value.dtype.str, bytearray(value.tobytes()))
        if isinstance(value, np.generic):
            return type(value.item()), (value.item(),)
        return NotImplemented


class _Call:
    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._recipe = function, arguments

    def __reduce__(self) -> tuple:
        return self._recipe


def encode(message: Any) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer, protocol=4).dump(message)
    return buffer.getvalue()


class Waiter:
    """Polls a pipe for a moment before its reader blocks, as long as the other side keeps answering within that time.

    A core that goes to sleep between steps wakes slowly and with cold caches, which on a virtual machine costs a third
    of a step. The polling yields to any other process that wants the core.
    """

    def __init__(self, file: IO[bytes], enabled: bool) -> None:
        self._enabled, self._file, self._last = enabled and hasattr(select, "poll"), file, 0.0

    def read(self) -> Any:
        start = time.perf_counter()
        if self._enabled and self._last < _PATIENCE:
            poll = select.poll()
            poll.register(self._file, select.POLLIN)
            while not poll.poll(0) and time.perf_counter() - start < _PATIENCE:
                os.sched_yield()
        message = pickle.load(self._file)
        self._last = time.perf_counter() - start
        return message


def serve(start: Callable[[], Any]) -> None:
    """Answer (method, arguments) requests with the object that `start` makes, until the env closes the pipe or dies."""
    replies: IO[bytes] = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # simulators print, also from C++
    if sys.platform == "linux":  # the end of the pipe would go unnoticed if this hung, or if a fork held the pipe open
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, int(signal.SIGKILL))
    handler: Any = None
    requests = Waiter(sys.stdin.buffer, "--poll" in sys.argv)
    while True:
        try:
            method, arguments = requests.read()
        except EOFError:
            os._exit(0)
        try:
            handler = handler or start()
            reply = encode((OK, getattr(handler, method)(*arguments)))
        except Refusal as refusal:
            reply = encode((REFUSED, str(refusal)))
        except Exception:
            reply = encode((FAILED, traceback.format_exc()))
        replies.write(reply)
        replies.flush()
        if method == "step" and hasattr(handler, "idle"):
            handler.idle()


def plain(value: Any) -> Any:
    """Numbers are always floats, so that a batch's array does not take its type from a first 0."""
    return value if isinstance(value, str) else bool(value) if isinstance(value, (bool, np.bool_)) else float(value)
