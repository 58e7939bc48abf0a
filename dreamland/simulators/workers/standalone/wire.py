"""Messages between an env and the worker that it started, whichever NumPy each has.

This imports no NumPy, so that a worker whose interpreter lacks it can still say so.
"""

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

# A reply is one of these, and a value.
OK = "ok"  # the method's result
REFUSED = "refused"  # a message
UNKNOWN_OPTION = "unknown option"  # its name, and the valid ones
MISSING = "missing"  # why the simulator cannot be imported
FAILED = "failed"  # a traceback

_PATIENCE = 0.006  # s
_SET_PARENT_DEATH_SIGNAL = 1


class Refusal(Exception):
    """The user's input is at fault, and the message says how."""


class UnknownOption(Exception):
    """The user gave a setting that the simulator does not have."""

    def __init__(self, name: str, valid_names: list[str]) -> None:
        super().__init__(name, valid_names)


class MissingSimulator(Exception):
    """The simulator cannot be imported, and the message says why."""


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        np = sys.modules.get("numpy")
        if np is None:
            return NotImplemented
        # NumPy's own pickles name private modules, which differ between its major versions.
        if isinstance(value, np.ndarray):
            if value.dtype.hasobject or not value.size:
                return np.reshape, (_Call(np.array, value.ravel().tolist(), value.dtype.str), value.shape)
            return np.ndarray, (value.shape, value.dtype.str, bytearray(value.tobytes()))
        if isinstance(value, np.generic):
            return type(value.item()), (value.item(),)
        return NotImplemented


class _Call:
    """Unpickles as the result of a call."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self._function = function
        self._arguments = arguments

    def __reduce__(self) -> tuple:
        return self._function, self._arguments


def encode(message: object) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer, protocol=4).dump(message)
    return buffer.getvalue()


class Waiter:
    """Polls a pipe for a moment before its reader blocks, as long as the other side keeps answering within that time.

    A core that goes to sleep between steps wakes slowly and with cold caches, which on a virtual machine costs a third
    of a step. The polling yields to any other process that wants the core.
    """

    def __init__(self, file: IO[bytes], enabled: bool) -> None:
        self._enabled = enabled and hasattr(select, "poll")
        self._file = file
        self._last_wait = 0.0  # s

    def read(self) -> Any:
        start = time.perf_counter()
        if self._enabled and self._last_wait < _PATIENCE:
            poll = select.poll()
            poll.register(self._file, select.POLLIN)
            while not poll.poll(0) and time.perf_counter() - start < _PATIENCE:
                os.sched_yield()
        message = pickle.load(self._file)
        self._last_wait = time.perf_counter() - start
        return message


def serve(start: Callable[[], object], poll: bool) -> None:
    """Answer requests with the methods of the object that `start` makes, until the env closes the pipe or dies.

    A request is a method's name, its arguments and its keywords.
    """
    replies: IO[bytes] = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # simulators print, also from C++
    if sys.platform == "linux":  # the end of the pipe would go unnoticed if this hung, or if a fork held the pipe open
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, int(signal.SIGKILL))
    handler = None
    requests = Waiter(sys.stdin.buffer, poll)
    while True:
        try:
            method, arguments, keywords = requests.read()
        except EOFError:
            os._exit(0)
        try:
            handler = handler or start()
            reply = encode((OK, getattr(handler, method)(*arguments, **keywords)))
        except Refusal as refusal:
            reply = encode((REFUSED, str(refusal)))
        except UnknownOption as unknown:
            reply = encode((UNKNOWN_OPTION, unknown.args))
        except MissingSimulator as missing:
            reply = encode((MISSING, str(missing)))
        except Exception:
            reply = encode((FAILED, traceback.format_exc()))
        replies.write(reply)
        replies.flush()
        if method == "step" and handler is not None and hasattr(handler, "idle"):
            handler.idle()


def plain(value: Any) -> str | bool | float:
    """A simulator's value as text, a flag or a float."""
    if isinstance(value, str):
        return value
    number = value.item() if hasattr(value, "item") else value
    return number if isinstance(number, bool) else float(number)
