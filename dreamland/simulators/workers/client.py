"""What the engines of MetaDrive and of its fork, MetaUrban, share: a worker that is opened, stepped and restarted."""

import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dreamland.core.outputs import PathLike
from dreamland.simulators.actions import Actions
from dreamland.simulators.adapter import Action, Report
from dreamland.simulators.protocol import SimulatorSpec
from dreamland.simulators.workers.process import WorkerProcess
from dreamland.world.actors import from_matrix
from dreamland.world.semantics import SemanticClass


@dataclass(frozen=True)
class WorkerProgram:
    name: str  # of the simulator
    script: Path
    python_variable: str  # the environment variable that may name its interpreter
    how_to_get_it: str

    def find_python(self, python: PathLike | None = None) -> str:
        """The interpreter that is given, or the variable's, or this one."""
        name = os.fspath(python or os.environ.get(self.python_variable) or sys.executable)
        found = shutil.which(Path(name).expanduser() if name.startswith("~") else name)
        if found is None:
            raise FileNotFoundError(f"There is no Python interpreter at {name!r}. {self.how_to_get_it}")
        return str(Path(found).absolute())


class WorkerClient:
    """The base of an `Engine` whose physics runs in a worker.

    Args:
        program: what to run.
        python: its interpreter.
        poll: whether the worker has a core to itself.
        opening: the keywords of the worker's `open`.

    Attributes:
        opened: what `open` returned.
    """

    report: Report

    def __init__(
        self, program: WorkerProgram, python: PathLike | None, poll: bool, opening: Mapping[str, object]
    ) -> None:
        self._program = program
        self._python = program.find_python(python)
        self._poll = poll
        self._opening = {**opening, "classes": {kind.name: int(kind) for kind in SemanticClass}}
        self._start()

    def _start(self) -> None:
        program = self._program
        self.worker = WorkerProcess(program.script, self._python, self._poll)
        try:
            self.opened = self.worker.call("open", **self._opening)
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                f"{self._python} cannot import {program.name} ({error}). {program.how_to_get_it}"
            ) from None

    def _restart_if_stopped(self) -> None:
        if not self.worker.ready:
            self.worker.close()
            self._start()

    def _make_spec(self, info: Mapping[str, type], expert: str) -> SimulatorSpec:
        levels = self.opened["levels"]
        return SimulatorSpec(
            actions=Actions(
                levels=(levels[0], levels[1]) if levels else None, multi_discrete=self.opened["multi_discrete"]
            ),
            state_size=self.opened["state"],
            lidar_size=self.opened["lidar"],
            dt=self.opened["dt"],
            info=info,
            expert=expert,
        )

    def begin_step(self, action: Action) -> None:
        self.worker.send("step", action)

    def close(self) -> None:
        self.worker.close()


def read_report(message: tuple) -> Report:
    """A worker sends a report's fields in order, with its actors as a plain matrix."""
    actors, *others = message
    return Report(from_matrix(actors), *others)
