"""MetaUrban, in a worker process."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from dreamland.core import checks
from dreamland.core.outputs import PathLike
from dreamland.simulators.metadrive.simulator import check_ranges, procedural_scene
from dreamland.simulators.metaurban.furniture import furnish
from dreamland.simulators.protocol import Frame, Start, action_space
from dreamland.simulators.scorekeeper import Scorekeeper
from dreamland.simulators.workers.process import WorkerProcess, find_interpreter, open_simulator
from dreamland.world import geometry
from dreamland.world.actors import footprint_sizes, from_matrix, xy
from dreamland.world.semantics import SemanticClass

WORKER = Path(__file__).with_name("worker") / "metaurban_worker.py"
PYTHON_VARIABLE = "DREAMLAND_METAURBAN_PYTHON"
_HOW_TO_GET_IT = f"""MetaUrban is not on PyPI, and needs its own environment. Follow its guide, ORCA included:
    https://github.com/metadriverse/metaurban#installation
Its assets are not needed. Then pass python="that/env/bin/python", or set {PYTHON_VARIABLE} to it.
DreamlandCityNav-v0 is a navigation task that needs only: pip install '.[nav]'"""
_DEFAULTS = {"map": "X", "horizon": 1000, "crswalk_density": 1}
_ARRIVAL = 0.95  # the share of its route at which MetaUrban ends a trip
_PERSON_RADIUS = 0.35  # m
_CONTACTS = ("crash_vehicle", "crash_object", "crash_building", "crash_human")


def find_python(python: PathLike | None) -> str:
    return find_interpreter(python, PYTHON_VARIABLE, _HOW_TO_GET_IT)


def _nearest_person(table: np.ndarray) -> float:
    """The gap from the ego's box to the nearest person's body."""
    ego, people = table[0], xy(table[table["kind"] == SemanticClass.PEDESTRIAN])
    local = (people - xy(ego)) @ geometry.directions(ego["heading"] + np.array([0, np.pi / 2])).T
    outside = np.maximum(np.abs(local) - footprint_sizes(ego) / 2, 0)
    return float(np.hypot(*outside.T).min(initial=np.inf)) - _PERSON_RADIUS


class MetaUrban:
    """A `Simulator` of its static sidewalks or, if `social`, its dynamic ones.

    Attributes:
        corridor: how many metres the ego may stray from its route.
        furniture: a tree of this episode's fixed obstacles.
    """

    def __init__(
        self, settings: dict[str, Any], social: bool, lidar: bool, route: bool, python: PathLike | None
    ) -> None:
        check_ranges(settings := _DEFAULTS | settings, "SCXTO")
        checks.number("object_density", settings.get("object_density", 1), 0.01, 10)
        checks.choice("agent_type", settings.get("agent_type", "coco"), ("coco", "wheelchair"))
        for name in (name for name in settings if name.startswith("spawn_") and name.endswith("_num")):
            checks.integer(name, settings[name], 0, 200)
        self._python = find_python(python)
        self._opening = (settings, social, lidar, route, {kind.name: int(kind) for kind in SemanticClass})
        sizes = self._start()
        self.state_size, self.lidar_size, self.dt = sizes["state"], sizes["lidar"], sizes["dt"]
        self.levels, self.corridor = sizes["levels"], sizes["corridor"]
        self.action_space = action_space(self.levels, sizes["multi_discrete"])

    def _start(self) -> dict[str, Any]:
        self.worker = WorkerProcess(WORKER, self._python)
        return open_simulator(self.worker, self._opening, self._python, "MetaUrban", _HOW_TO_GET_IT)

    def reset(self, scenario: int, seed: int) -> Start:
        if not self.worker.ready:
            self.worker.close()
            self._start()
        report, frame = self.worker.call("reset", scenario)
        scene, boxes = procedural_scene(report), np.array([box for _, box in report["furniture"]]).reshape(-1, 6)
        self.furniture = shapely.STRtree(geometry.rectangles(boxes[:, :2], boxes[:, 2], boxes[:, 3:5]))
        crosswalks = geometry.merge([shapely.Polygon(outline) for outline in report["crosswalks"] if len(outline) > 2])
        scene = replace(
            scene,
            sidewalks=geometry.close_gaps(scene.sidewalks, 0.2),
            crosswalks=geometry.merge([crosswalks & scene.road]),
            occupied=geometry.merge([scene.sidewalks, shapely.LineString(scene.route).buffer(self.corridor + 1, 2)]),
            props=furnish(report["furniture"], np.random.default_rng(seed)),
        )
        x, y = xy(from_matrix(frame[0])[0]).tolist()
        self._score = Scorekeeper(x, y, _ARRIVAL * frame[-1]["track_length"])
        return Start(scene, self._scored(frame))

    def begin_step(self, action: Any) -> None:
        self.worker.send("step", action)

    def finish_step(self) -> Frame:
        return self._scored(self.worker.receive())

    def _scored(self, message: tuple) -> Frame:
        frame = Frame(from_matrix(message[0]), *message[1:])
        info, (x, y) = frame.info, xy(frame.actors[0]).tolist()
        info["crash"] = any(info[name] for name in _CONTACTS)  # touching a kerb is no crash for a sidewalk robot
        info |= self._score.note(x, y, info["arrive_dest"], info["crash"], _nearest_person(frame.actors))
        return frame

    def close(self) -> None:
        self.worker.close()
