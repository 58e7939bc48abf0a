"""MetaDrive, in a worker process."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from dreamland.core import checks
from dreamland.core.errors import SimulatorError
from dreamland.core.outputs import PathLike
from dreamland.simulators.protocol import Frame, Start, action_space
from dreamland.simulators.recordings.recording import Recording
from dreamland.simulators.workers.process import WorkerProcess, find_interpreter, open_simulator
from dreamland.world import geometry
from dreamland.world.actors import from_matrix
from dreamland.world.scene import Marking, Scene
from dreamland.world.semantics import SemanticClass

WORKER = Path(__file__).with_name("worker") / "metadrive_worker.py"
STOCK_WORKER = WORKER.with_name("stock_metadrive_worker.py")
PYTHON_VARIABLE = "DREAMLAND_METADRIVE_PYTHON"
_HOW_TO_GET_IT = f"""MetaDrive 0.4.3 installs on Python 3.11 or earlier. Give it an interpreter of its own:
    python3.11 -m venv metadrive-env && metadrive-env/bin/pip install metadrive-simulator==0.4.3
and pass python="metadrive-env/bin/python", or set {PYTHON_VARIABLE} to that."""


def find_python(python: PathLike | None) -> str:
    return find_interpreter(python, PYTHON_VARIABLE, _HOW_TO_GET_IT)


def check_ranges(settings: dict[str, Any], blocks: str = "SCXTOrRyY$BUP") -> None:
    """What MetaDrive would take silently, or fail on only at a reset."""
    for name in ("traffic_density", "accident_prob"):
        checks.number(name, settings.get(name, 0), 0, 1)
    for name, low in (
        ("horizon", 1),
        ("decision_repeat", 1),
        ("discrete_steering_dim", 2),
        ("discrete_throttle_dim", 2),
    ):
        if settings.get(name) is not None:
            checks.integer(name, settings[name], low)
    checks.number("physics_world_step_size", settings.get("physics_world_step_size", 0.02), 1e-4, 1)
    checks.choice("traffic_mode", settings.get("traffic_mode", "trigger"), ("trigger", "respawn", "hybrid"))
    if isinstance(settings.get("map"), str):
        for letter in settings["map"]:
            checks.choice("map block", letter, tuple(blocks))
    else:
        checks.integer("map, if not letters,", settings.get("map", 3), 1, 50)


def procedural_scene(report: dict[str, Any]) -> Scene:
    road, sidewalks, fences = (
        geometry.merge([shapely.Polygon(outline) for outline in report[part] if len(outline) > 2])
        for part in ("lanes", "sidewalks", "fences")
    )
    # Lanes that run both ways report the line between them twice, once from each end.
    lines = {tuple(np.round(np.sort(line[0][[0, -1]], axis=0), 1).flat): line for line in report["lines"]}
    return Scene(
        road=geometry.fill_holes(road, 12.0),
        route=report["route"],
        sidewalks=sidewalks,
        fences=fences,
        markings=tuple(Marking(*line) for line in lines.values()),
    )


class MetaDrive:
    """A `Simulator` of procedural roads, or of the recorded drives in `files`."""

    def __init__(
        self,
        settings: dict[str, Any],
        files: Sequence[Path] | None,
        lidar: bool,
        route: bool,
        python: PathLike | None,
        poll: bool,
    ) -> None:
        check_ranges(settings)
        self._python, self._files, self._poll = find_python(python), files, poll
        self._opening = (settings, files is not None, lidar, route, {kind.name: int(kind) for kind in SemanticClass})
        self._recording: Recording | None = None
        self._steps = 0
        sizes = self._start()
        self.state_size, self.lidar_size, self.dt = sizes["state"], sizes["lidar"], sizes["dt"]
        self.levels = sizes["levels"]
        self.action_space = action_space(self.levels, sizes["multi_discrete"])

    def _start(self) -> dict[str, Any]:
        self.worker = WorkerProcess(WORKER, self._python, self._poll)
        return open_simulator(self.worker, self._opening, self._python, "MetaDrive", _HOW_TO_GET_IT)

    def reset(self, scenario: int, seed: int) -> Start:
        recording = None if self._files is None else Recording(self._files[scenario])
        if not self.worker.ready:
            self.worker.close()
            self._start()
        self._recording, self._steps = recording, 0
        if recording is None:
            report, frame = self.worker.call("reset_procedural", scenario, seed)
            return Start(procedural_scene(report), Frame(from_matrix(frame[0]), *frame[1:]))
        self.worker.send("reset_recorded", recording.data, recording.tracks, seed)
        scene = recording.scene()  # while the worker builds its own map
        try:
            return Start(scene, self._receive(), recording.schedule)
        except SimulatorError as error:
            raise SimulatorError(f"MetaDrive cannot run {recording.path}. {error}") from None

    def begin_step(self, action: Any) -> None:
        self.worker.send("step", action)
        self._steps += 1

    def finish_step(self) -> Frame:
        return self._receive()

    def roll_out(self, trials: Sequence[tuple[float, tuple[float, float]]], steps: int) -> np.ndarray:
        """The car's x, y and heading (trials, steps + 1, 3) for each starting speed and held action."""
        return self.worker.call("roll_out", list(trials), steps)

    def _receive(self) -> Frame:
        table, *rest = self.worker.receive()
        frame = Frame(from_matrix(table), *rest)
        if self._recording is None:
            return frame
        return frame._replace(actors=np.concatenate([frame.actors, self._recording.lights(self._steps)]))

    def close(self) -> None:
        self.worker.close()
