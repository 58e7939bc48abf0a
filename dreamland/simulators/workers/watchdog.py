"""Telling a hung worker from a slow one, by what it does with the CPU rather than by the clock."""

import subprocess
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

import psutil

_TICK = 0.25  # s. Ticks are counted, so that a suspended machine or job does not look like a hang.
_IDLE = 5.0  # s without using or wanting the CPU
_IDLE_TO_OPEN = 120.0  # likewise; imports may wait on a network disk
_BUSY_STEP = 5.0  # s of CPU time
_BUSY_OTHERWISE = 300.0
_WORKING = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


def _family(pid: int) -> list[psutil.Process]:
    """A process and its children, in case it is a wrapper."""
    worker = psutil.Process(pid)
    return [worker, *worker.children(recursive=True)]


def _cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system + times.children_user + times.children_system


class _Wait:
    """What a process has done while its owner waited for one method."""

    def __init__(self, method: str) -> None:
        self._method = method
        self._first_used: float | None = None  # s of CPU time, at the first tick
        self._last_used = 0.0
        self._idle = 0.0  # s

    def verdict(self, pid: int) -> str | None:
        """Call it at each tick. It says why the process counts as hung, if it does."""
        family = _family(pid)
        used = sum(map(_cpu_seconds, family))
        if self._first_used is None:
            self._first_used = used
        is_working = used > self._last_used + _TICK / 10 or any(member.status() in _WORKING for member in family)
        self._idle = 0.0 if is_working else self._idle + _TICK
        self._last_used = used
        busy = used - self._first_used
        if busy > (_BUSY_STEP if self._method == "step" else _BUSY_OTHERWISE):
            return f"It hung in `{self._method}`, and was killed when it had worked for {busy:.0f} s."
        if self._idle >= (_IDLE_TO_OPEN if self._method == "open" else _IDLE):
            return f"It hung in `{self._method}`, and was killed when it had done nothing for {self._idle:.0f} s."
        return None


class Watchdog:
    """Starts a process by calling `start`, and kills it if it hangs while its owner is `awaiting` it.

    Attributes:
        verdict: why it was killed, if it was.
    """

    def __init__(self, start: Callable[[], subprocess.Popen]) -> None:
        self.verdict = ""
        self._wait: _Wait | None = None
        started: Future[subprocess.Popen] = Future()
        threading.Thread(target=self._watch, args=(start, started), name="dreamland-watchdog", daemon=True).start()
        self.process = started.result()

    def awaiting(self, method: str) -> "Watchdog":
        """A context in which the owner waits for the worker's method."""
        self._wait = _Wait(method)
        return self

    def __enter__(self) -> None: ...

    def __exit__(self, *_: object) -> None:
        self._wait = None

    def _watch(self, start: Callable[[], subprocess.Popen], started: Future) -> None:
        # Linux ends a worker with the thread that started it, so that has to be this one, which outlives it.
        try:
            process = start()
        except BaseException as error:
            started.set_exception(error)
            return
        started.set_result(process)
        seen = None
        while process.returncode is None:
            time.sleep(_TICK)
            wait = self._wait
            if wait is None or wait is not seen:  # most waits end within a tick, and cost no look at the process
                seen = wait
                continue
            with suppress(psutil.Error):
                if verdict := wait.verdict(process.pid):
                    self.verdict = verdict
                    for member in reversed(_family(process.pid)):
                        member.kill()
