"""Telling a hung worker from a slow one, by what it does with the CPU rather than by the clock."""

import subprocess
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import psutil

_TICK = 0.25  # s. Ticks are counted, so that a suspended machine or job does not look like a hang.
_IDLE, _IDLE_TO_OPEN = 5.0, 120.0  # s without using or wanting the CPU; imports may wait on a network disk
_BUSY_STEP, _BUSY_OTHERWISE = 5.0, 300.0  # s of CPU time
_WORKING = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


def _activity(pid: int) -> tuple[float, bool]:
    """The CPU time of a process and of its children, in case it is a wrapper; and whether any of them wants more."""
    family = [worker := psutil.Process(pid), *worker.children(recursive=True)]
    return sum(sum(member.cpu_times()[:4]) for member in family), any(m.status() in _WORKING for m in family)


class Watchdog:
    """Starts a process with `Popen`'s arguments, and kills it if it hangs while its owner is `awaiting` it.

    Attributes:
        verdict: why it was killed, if it was.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._method, self._waits, self.verdict = "", 0, ""
        started: Future[subprocess.Popen] = Future()
        threading.Thread(None, self._watch, "dreamland-watchdog", (started, arguments, options), daemon=True).start()
        self.process = started.result()

    def awaiting(self, method: str) -> "Watchdog":
        self._method = method
        self._waits += 1
        return self

    def __enter__(self) -> None: ...

    def __exit__(self, *_: object) -> None:
        self._method = ""

    def _watch(self, started: Future, arguments: tuple, options: dict[str, Any]) -> None:
        # Linux ends a worker with the thread that started it, so that has to be this one, which outlives it.
        try:
            process = subprocess.Popen(*arguments, **options)
        except BaseException as error:
            started.set_exception(error)
            return
        started.set_result(process)
        seen, first, last, idle = 0, None, 0.0, 0.0
        while process.returncode is None:
            time.sleep(_TICK)
            if not (method := self._method) or seen != self._waits:
                seen, first, idle = self._waits, None, 0.0
                continue
            with suppress(psutil.Error):
                used, working = _activity(process.pid)
                first = used if first is None else first
                idle, last = 0.0 if working or used > last + _TICK / 10 else idle + _TICK, used
                busy = used - first > (_BUSY_STEP if method == "step" else _BUSY_OTHERWISE)
                if busy or idle >= (_IDLE_TO_OPEN if method == "open" else _IDLE):
                    how = f"had worked for {used - first:.0f} s" if busy else f"had done nothing for {idle:.0f} s"
                    self.verdict = f"It hung in `{method}`, and was killed when it {how}."
                    for member in [*psutil.Process(process.pid).children(recursive=True), process]:
                        member.kill()
