"""MetaUrban, in a worker process."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from dreamland.core import checks
from dreamland.core.outputs import PathLike
from dreamland.simulators.adapter import Report
from dreamland.simulators.metadrive.scenes import procedural_scene
from dreamland.simulators.metadrive.settings import check_ranges
from dreamland.simulators.metaurban.furniture import Piece, furnish
from dreamland.simulators.protocol import COMMON_INFO, EpisodeRequest
from dreamland.simulators.scorekeeper import NAVIGATION_INFO, Scorekeeper
from dreamland.simulators.workers.client import WorkerClient, WorkerProgram, read_report
from dreamland.world import geometry
from dreamland.world.actors import footprint_sizes, xy
from dreamland.world.scene import Scene
from dreamland.world.semantics import SemanticClass

PYTHON_VARIABLE = "DREAMLAND_METAURBAN_PYTHON"
METAURBAN = WorkerProgram(
    name="MetaUrban",
    script=Path(__file__).with_name("worker") / "metaurban_worker.py",
    python_variable=PYTHON_VARIABLE,
    how_to_get_it=f"""MetaUrban is not on PyPI, and needs its own environment. Follow its guide, ORCA included:
    https://github.com/metadriverse/metaurban#installation
Its assets are not needed. Then pass python="that/env/bin/python", or set {PYTHON_VARIABLE} to it.
DreamlandCityNav-v0 is a navigation task that needs only: pip install '.[nav]'""",
)
_DEFAULTS = {"map": "X", "crswalk_density": 1}
_ARRIVAL = 0.95  # the share of its route at which MetaUrban ends a trip
_PERSON_RADIUS = 0.35  # m
_CONTACTS = ("crash_vehicle", "crash_object", "crash_building", "crash_human")  # a kerb is none for a sidewalk robot
_INFO = {
    **COMMON_INFO,
    **NAVIGATION_INFO,
    **dict.fromkeys(_CONTACTS, bool),
    "crash_sidewalk": bool,
    "out_of_road": bool,
    "max_step": bool,
    "step_reward": float,
    "lateral_dist": float,  # m from the route
    "track_length": float,  # m
    "reward_progress": float,
    "reward_speed": float,
    "reward_lateral": float,
    "reward_heading": float,
    "reward_steering": float,
    "reward_outcome": float,
}


class SidewalkSituation(NamedTuple):
    """What the sidewalk expert knows."""

    now: Report
    route: np.ndarray  # (N, 2)
    corridor: float  # m that the ego may stray from its route
    furniture: shapely.STRtree  # of the fixed obstacles' footprints


def _check(settings: dict[str, object]) -> None:
    check_ranges(settings, "SCXTO")
    checks.number("object_density", settings.get("object_density", 1), 0.01, 10)
    checks.choice("agent_type", settings.get("agent_type", "coco"), ("coco", "wheelchair"))
    for name, value in settings.items():
        if name.startswith("spawn_") and name.endswith("_num"):
            checks.integer(name, value, 0, 200)


def _nearest_person(actors: np.ndarray) -> float:
    """The gap in metres from the ego's box to the nearest person's body."""
    ego = actors[0]
    people = xy(actors[actors["kind"] == SemanticClass.PEDESTRIAN])
    axes = geometry.directions(ego["heading"] + np.array([0, np.pi / 2]))
    outside = np.maximum(np.abs((people - xy(ego)) @ axes.T) - footprint_sizes(ego) / 2, 0)
    return float(np.hypot(*outside.T).min(initial=np.inf)) - _PERSON_RADIUS


class MetaUrbanEngine(WorkerClient):
    """An `Engine` of its static sidewalks or, if `social`, its dynamic ones. The rest is as in `MetaDriveEngine`."""

    def __init__(
        self,
        settings: Mapping[str, object],
        *,
        social: bool = False,
        lidar: bool = False,
        route_in_state: bool = True,
        python: PathLike | None = None,
    ) -> None:
        settings = {**_DEFAULTS, **settings}
        _check(settings)
        opening = {"settings": settings, "social": social, "lidar": lidar, "route": route_in_state}
        super().__init__(METAURBAN, python, poll=False, opening=opening)
        self.spec = self._make_spec(_INFO, expert="sidewalk")
        self._corridor = self.opened["corridor"]

    def reset(self, request: EpisodeRequest) -> Scene:
        self._restart_if_stopped()
        road_map, message = self.worker.call("reset", request.scenario)
        pieces = [Piece(name, *box) for name, box in road_map["furniture"]]
        self._furniture = shapely.STRtree([piece.footprint() for piece in pieces])
        scene = procedural_scene(road_map)
        self._route = scene.route
        report = read_report(message)
        self._scorekeeper = Scorekeeper(xy(report.actors[0]), shortest=_ARRIVAL * float(report.info["track_length"]))
        self._score(report)

        crosswalks = geometry.merge(
            [shapely.Polygon(outline) for outline in road_map["crosswalks"] if len(outline) > 2]
        )
        corridor = shapely.LineString(scene.route).buffer(self._corridor + 1, quad_segs=2)
        return replace(
            scene,
            sidewalks=geometry.close_gaps(scene.sidewalks, 0.2),
            crosswalks=geometry.merge([crosswalks & scene.road]),
            occupied=geometry.merge([scene.sidewalks, corridor]),
            props=furnish(pieces, np.random.default_rng(request.seed)),
        )

    def finish_step(self) -> None:
        self._score(read_report(self.worker.receive()))

    def _score(self, report: Report) -> None:
        info = report.info
        arrived = bool(info["arrive_dest"])
        touching = any(info[name] for name in _CONTACTS)
        info["crash"] = touching
        info |= self._scorekeeper.note(xy(report.actors[0]), arrived, touching, _nearest_person(report.actors))
        self.report = report

    def situation(self) -> SidewalkSituation:
        return SidewalkSituation(self.report, self._route, self._corridor, self._furniture)
