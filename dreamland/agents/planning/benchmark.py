"""`dreamland nav bench`: plan each trip, check the path, and drive it."""

import importlib
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from dreamland.agents.planning import episodes
from dreamland.agents.planning.planners import OmplPlanner
from dreamland.agents.planning.protocol import Budget, Plan, Planner, Problem
from dreamland.agents.walking import Follower
from dreamland.cities import City
from dreamland.cities.space.trips import ROBOT_RADIUS, ROOMY, Trip
from dreamland.core import checks
from dreamland.core.outputs import claim, read_json, write_json
from dreamland.envs.city import ROBOTS, CityNavEnv
from dreamland.jobs.pools import HERE, Pool
from dreamland.renderers.export import render_episode
from dreamland.simulators.robot.arena import Arena
from dreamland.simulators.robot.body import DT, TURNING_RADIUS
from dreamland.simulators.robot.engine import GOAL_RADIUS
from dreamland.world import geometry
from dreamland.world.episode import Episode

FORMAT, VERSION = "dreamland-nav-results", 1
_PLANNED_TURN = 1.3  # times the car's tightest, which leaves the follower lock to correct with
_SLOWEST, _GRACE = 0.5, 20.0  # m/s and s, which give the time that a drive may take
_OUTPUTS = ("results.json", "results.csv", "episodes.json", "report.html", "ompl.log")
_UNDRIVEN = {"travelled": 0.0, "success": False, "spl": 0.0, "collisions": 0}


@dataclass(frozen=True)
class Settings:
    robot: str = "disc"
    margin: float = 0.15  # m that planners keep beyond the robot's radius
    budget: Budget = field(default_factory=Budget)
    simplify: bool = True
    pedestrians: int = 0
    seed: int = 0
    record: int = 0  # of each city's episodes
    drawing: dict[str, Any] = field(default_factory=dict)  # options of `render_episode`

    def __post_init__(self) -> None:
        checks.choice("robot", self.robot, ROBOTS)
        checks.number("margin", self.margin, 0, ROOMY - ROBOT_RADIUS)
        checks.integer("seed", self.seed, 0)


def load_planner(name: str, simplify: bool = True) -> Planner:
    """One of OMPL's, or `module:name` for a callable that makes the user's own."""
    if ":" not in name:
        return OmplPlanner(name, simplify)
    module, attribute = name.split(":", 1)
    planner = getattr(importlib.import_module(module), attribute, lambda: None)()
    if not hasattr(planner, "plan"):
        raise ValueError(f"{name} must make an object with a method plan(problem, budget, seed).")
    return planner  # type: ignore[return-value]


def _checked(plan: Plan, problem: Problem) -> np.ndarray | None:
    if plan.path is None:
        return None
    path, columns = np.asarray(plan.path, float), 3 if problem.turning_radius else 2
    if path.ndim != 2 or path.shape[1] != columns or len(path) < 2 or not np.isfinite(path).all():
        raise ValueError(f"A planner's path must be two or more rows of {columns} finite numbers.")
    if math.dist(path[0, :2], problem.start[:2]) > 0.01 or math.dist(path[-1, :2], problem.goal) > GOAL_RADIUS:
        raise ValueError("A planner's path must run from the start to the goal. With no such path, it must be None.")
    return path


def _drive(env: CityNavEnv, trip: Trip, path: np.ndarray, seed: int) -> dict[str, Any]:
    info = env.reset(seed=seed, options={"start": trip.start, "goal": trip.goal})[1]
    follower = Follower(path)
    for _ in range(round((geometry.arc_lengths(path[:, :2])[-1] / _SLOWEST + _GRACE) / DT)):
        ego = env.ego
        *_, terminated, _, info = env.step(follower.action((*ego.position[:2], ego.heading)))
        if terminated:
            break
    return {key: info[key] for key in _UNDRIVEN}


def _run(env: CityNavEnv, planner: Planner, trip: Trip, settings: Settings, seed: int) -> tuple[dict[str, Any], Plan]:
    space, turning = env.free_space, _PLANNED_TURN * TURNING_RADIUS if settings.robot == "car" else None
    problem, start = Problem(space, trip.start, trip.goal, ROBOT_RADIUS + settings.margin, turning), time.perf_counter()
    plan = planner.plan(problem, settings.budget, seed)
    seconds, path = time.perf_counter() - start, _checked(plan, problem)
    row = {"difficulty": trip.difficulty, "start": trip.start[:2], "heading": trip.start[2], "goal": trip.goal}
    row |= {"solved": False, "seconds": seconds, "first_seconds": None, "shortest": trip.length, "length": None}
    row |= {"clearance": None, "through_wall": False, **_UNDRIVEN, "path": []}
    if path is not None:
        clearance = space.path_clearance(path[:, :2])
        row |= {"length": float(geometry.arc_lengths(path[:, :2])[-1]), "clearance": clearance}
        row |= {"path": path[:, :2].tolist(), "through_wall": clearance < ROBOT_RADIUS - 1e-6}
        if not row["through_wall"]:
            row |= {"solved": True, "first_seconds": plan.first_seconds or seconds, **_drive(env, trip, path, seed)}
    return row, plan


class _Task(NamedTuple):
    planner: str
    trip: Trip
    seed: int
    pictured: bool  # whether the search tree is wanted
    recorded: bool


class _Runner:
    """A `Worker` from a task to its row and, if it is recorded and solved, its episode."""

    def __init__(self, city: City, planners: Mapping[str, Planner], settings: Settings) -> None:
        options = {"robot": settings.robot, "pedestrians": settings.pedestrians, "horizon": None, "channels": ()}
        self._env, self._planners, self._settings = CityNavEnv(city=city, device="cpu", **options), planners, settings

    def __call__(self, task: _Task) -> tuple[dict[str, Any], Episode | None]:
        row, plan = _run(self._env, self._planners[task.planner], task.trip, self._settings, task.seed)
        if task.pictured:
            row["tree"] = np.round(plan.tree(), 2).ravel().tolist() if plan.tree else []
        return row, self._env.episode if task.recorded and row["solved"] else None

    def close(self) -> None:
        self._env.close()


def _city_rows(
    arena: Arena, trips: Sequence[Trip], planners: Mapping[str, Planner], settings: Settings, folder: Path, pool: Pool
) -> Iterator[dict[str, Any]]:
    longest = max(range(len(trips)), key=lambda number: trips[number].length)
    tasks = {
        folder / f"planner{place}-episode{n}.json": _Task(
            label, trip, settings.seed + n, n == longest, n < settings.record
        )
        for place, label in enumerate(planners)
        for n, trip in enumerate(trips)
    }
    missing = {path: task for path, task in tasks.items() if not path.exists()}
    with pool.open(partial(_Runner, arena.city, planners, settings)) as run:
        made = run(missing.values())
        for path, task in tasks.items():
            if path in missing:
                row, episode = next(made)
                if episode:
                    episode.save(path.with_suffix(".npz"))
                write_json(path, row)
            row = {"planner": task.planner, "episode": task.seed - settings.seed, **read_json(path)}
            if task.recorded and row["solved"]:
                row["record"] = f"records/{folder.name}-{path.stem}"
                target, drawing = folder.parents[1] / row["record"], settings.drawing
                render_episode(
                    path.with_suffix(".npz"), target, cameras="front", with_layers=True, pool=pool, **drawing
                )
            yield row


def run_benchmark(
    arenas: Mapping[str, Arena],
    trips: episodes.EpisodeSet,
    planners: Mapping[str, Planner],
    settings: Settings,
    out: Path,
    pool: Pool = HERE,
) -> dict[str, Any]:
    """Each episode is kept in `out` as it ends, so a second call resumes. A few rows have a `tree`."""
    chosen = episodes.to_json(arenas, trips)
    job = {"format": FORMAT, "version": VERSION, "planners": list(planners), **asdict(settings)}
    claim(out / "parts" / "job.json", job | {"episodes": chosen}, "city*", *(f"../{name}" for name in _OUTPUTS))
    write_json(out / "episodes.json", chosen)
    rows: list[dict[str, Any]] = []
    with tqdm(desc="Planning and driving", total=len(planners) * sum(map(len, trips.values())), unit="episode") as bar:
        for number, (name, arena) in enumerate(arenas.items()):
            for row in _city_rows(arena, trips[name], planners, settings, out / "parts" / f"city{number}", pool):
                rows.append({"city": name} | row)
                bar.update()
    return job | {"robot_radius": ROBOT_RADIUS, "episodes": rows}
