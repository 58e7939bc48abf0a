"""A worker process, and the pipe to it."""

import contextlib
import os
import pickle
import subprocess
import tempfile
import weakref
from functools import partial
from pathlib import Path
from typing import IO, Any

from dreamland.core.errors import SimulatorError
from dreamland.simulators.workers.standalone import wire
from dreamland.simulators.workers.watchdog import Watchdog

_LAUNCHER = Path(wire.__file__).with_name("launch.py")
_LOG_TAIL = 2000  # bytes of a dead worker's output that its error shows


def _stop(process: subprocess.Popen, log: IO[bytes], owner: int) -> None:
    if os.getpid() != owner:  # a forked copy of the env leaves the worker to its parent
        return
    process.kill()
    process.wait()
    for file in (process.stdin, process.stdout, log):
        with contextlib.suppress(OSError):
            file.close()  # type: ignore[union-attr]


class UnknownSetting(ValueError):
    """A worker's simulator has no setting of this name."""

    def __init__(self, name: str, valid_names: list[str]) -> None:
        super().__init__(name, valid_names)
        self.name = name
        self.valid_names = valid_names


class WorkerProcess:
    """Serves a script's `Worker` from a plain subprocess, which works in notebooks, daemons and unguarded scripts.

    Args:
        script: the file that defines the class.
        python: the interpreter to run it in.
        poll: for a worker that has a core to itself; see `wire.Waiter`.
    """

    def __init__(self, script: Path, python: str, poll: bool = False) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        command = [python, str(_LAUNCHER), str(script)]
        if poll:
            command.append("--poll")
        one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        start = partial(
            subprocess.Popen,
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**os.environ, **one_thread, "PYTHONHASHSEED": "0", "PYTHONSAFEPATH": ""},
            start_new_session=True,  # Ctrl-C is for the user's process, which then closes the pipe
        )
        self._watchdog = Watchdog(start)
        self._process = self._watchdog.process
        assert self._process.stdout
        self._replies = wire.Waiter(self._process.stdout, poll)
        self._unanswered: str | None = None  # the method whose reply is still to come
        self.pid = self._process.pid
        self.close = weakref.finalize(self, _stop, self._process, self._log, os.getpid())

    @property
    def ready(self) -> bool:
        """False if it has died, or if a request was interrupted before its reply."""
        return self.close.alive and self._unanswered is None and self._process.poll() is None

    def send(self, method: str, *arguments: object, **keywords: object) -> None:
        """Ask for a call of the worker's method. `receive` gives the result."""
        assert self._process.stdin
        if self._unanswered is not None or not self.close.alive:
            raise SimulatorError("The simulator was stopped or interrupted. Call reset() to start it again.")
        request = wire.encode((method, arguments, keywords))
        self._unanswered = method
        with self._watchdog.awaiting(method), contextlib.suppress(OSError):  # if it has died, `receive` says so
            self._process.stdin.write(request)
            self._process.stdin.flush()

    def receive(self) -> Any:
        """The result of the call that was sent. After any error, the worker is stopped.

        Raises:
            ValueError: the worker refused the user's input. `UnknownSetting` is one such.
            ModuleNotFoundError: its interpreter cannot import the simulator.
            SimulatorError: it failed, died or hung.
        """
        assert self._unanswered is not None
        try:
            with self._watchdog.awaiting(self._unanswered):
                status, value = self._replies.read()
        except (EOFError, pickle.UnpicklingError):
            status = wire.FAILED
            value = self._cause_of_death()
        self._unanswered = None
        if status == wire.OK:
            return value
        self.close()
        if status == wire.REFUSED:
            raise ValueError(value)
        if status == wire.UNKNOWN_OPTION:
            raise UnknownSetting(*value)
        if status == wire.MISSING:
            raise ModuleNotFoundError(value)
        raise SimulatorError(f"The simulator failed. {value}")

    def _cause_of_death(self) -> str:
        self._process.kill()
        cause = self._watchdog.verdict or f"Its process ended with status {self._process.wait()}."
        size = self._log.seek(0, os.SEEK_END)
        self._log.seek(max(size - _LOG_TAIL, 0))
        return f"{cause} The next reset starts another.\n{self._log.read().decode(errors='replace')}"

    def call(self, method: str, *arguments: object, **keywords: object) -> Any:
        self.send(method, *arguments, **keywords)
        return self.receive()
