"""A worker process, and the pipe to it."""

import contextlib
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path
from typing import IO, Any

from dreamland.core.errors import SimulatorError
from dreamland.core.outputs import PathLike
from dreamland.simulators.workers.standalone import wire
from dreamland.simulators.workers.watchdog import Watchdog

_LOG_TAIL = 2000  # bytes of a dead worker's output that its error shows


def find_interpreter(python: PathLike | None, variable: str, advice: str) -> str:
    """The one given, or the variable's, or this one."""
    name = os.fspath(python or os.environ.get(variable) or sys.executable)
    found = shutil.which(Path(name).expanduser() if name.startswith("~") else name)
    if found is None:
        raise FileNotFoundError(f"There is no Python interpreter at {name!r}. {advice}")
    return str(Path(found).absolute())


def _stop(process: subprocess.Popen, log: IO[bytes], owner: int) -> None:
    if os.getpid() != owner:  # a forked copy of the env leaves the worker to its parent
        return
    process.kill()
    process.wait()
    for file in (process.stdin, process.stdout, log):
        with contextlib.suppress(OSError):
            file.close()  # type: ignore[union-attr]


class WorkerProcess:
    """Runs a worker's script as a plain subprocess, which works in notebooks, daemons and unguarded scripts."""

    def __init__(self, script: Path, python: str, poll: bool = False) -> None:
        """`poll` is for a worker that has a core to itself: see `wire.Waiter`."""
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        search_path = os.pathsep.join(filter(None, [str(Path(wire.__file__).parent), os.environ.get("PYTHONPATH")]))
        self._watchdog = Watchdog(
            [python, str(script), *["--poll"] * poll],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**os.environ, **one_thread, "PYTHONHASHSEED": "0", "PYTHONSAFEPATH": "", "PYTHONPATH": search_path},
            start_new_session=True,  # Ctrl-C is for the user's process, which then closes the pipe
        )
        self._process = self._watchdog.process
        assert self._process.stdout
        self._replies = wire.Waiter(self._process.stdout, poll)
        self.pid = self._process.pid
        self.close = weakref.finalize(self, _stop, self._process, self._log, os.getpid())
        self._waiting, self._method = False, ""

    @property
    def ready(self) -> bool:
        """False if it has died, or if a request was interrupted before its reply."""
        return self.close.alive and not self._waiting and self._process.poll() is None

    def send(self, method: str, *arguments: Any) -> None:
        assert self._process.stdin
        if self._waiting or not self.close.alive:
            raise SimulatorError("The simulator was stopped or interrupted. Call reset() to start it again.")
        request = wire.encode((method, arguments))
        self._waiting, self._method = True, method
        with self._watchdog.awaiting(method), contextlib.suppress(OSError):  # if it has died, `receive` says so
            self._process.stdin.write(request)
            self._process.stdin.flush()

    def receive(self) -> Any:
        try:
            with self._watchdog.awaiting(self._method):
                status, value = self._replies.read()
        except (EOFError, pickle.UnpicklingError):
            self._process.kill()
            self._log.seek(max(self._log.seek(0, os.SEEK_END) - _LOG_TAIL, 0))
            status = wire.FAILED
            cause = self._watchdog.verdict or f"Its process ended with status {self._process.wait()}."
            value = f"{cause} The next reset starts another.\n{self._log.read().decode(errors='replace')}"
        self._waiting = False
        if status == wire.OK:
            return value
        self.close()
        raise ValueError(value) if status == wire.REFUSED else SimulatorError(f"The simulator failed. {value}")

    def call(self, method: str, *arguments: Any) -> Any:
        self.send(method, *arguments)
        return self.receive()


def open_simulator(worker: WorkerProcess, arguments: tuple, python: str, name: str, advice: str) -> dict[str, Any]:
    """Have a worker make its env. If its interpreter lacks the simulator, say how to get it."""
    try:
        return worker.call("open", *arguments)
    except (ValueError, SimulatorError) as error:
        if "No module named 'numpy'" not in str(error) and not str(error).startswith(wire.MISSING):
            raise
        cause = str(error).removeprefix(wire.MISSING).strip().splitlines()[-1]
        raise ModuleNotFoundError(f"{python} cannot import {name} ({cause}). {advice}") from None
