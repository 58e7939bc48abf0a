"""`dreamland nav bench`: every planner's attempts at every trip, kept as they end so that a run can resume."""

import json
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from dreamland.agents.planning import catalogue, episodes, report
from dreamland.agents.planning.attempts import BLANK_ROW, Attempt, Row, drive_and_replan, plan_and_drive
from dreamland.agents.planning.calls import Caller, ProcessCaller, caller_for
from dreamland.agents.planning.protocol import Problem
from dreamland.agents.planning.settings import Settings
from dreamland.cities import City
from dreamland.cities.space.bands import BANDS
from dreamland.cities.space.ground import ROBOT_RADIUS
from dreamland.core.digests import input_digest
from dreamland.core.folders import OutputFolder
from dreamland.core.formats import Format, JsonObject
from dreamland.core.outputs import read_json, write_json
from dreamland.core.unrecorded import json_object
from dreamland.envs.city import CityNavEnv
from dreamland.jobs.pages import Table
from dreamland.jobs.pools import HERE, Pool
from dreamland.renderers.export import render_episode
from dreamland.world.episode import Episode

FORMAT = Format("dreamland-nav-results", 2, "the results of `dreamland nav bench`")
_EPISODE_SET = "episodes.json"
_MANIFEST = "parts/job.json"
_OUTPUTS = (_EPISODE_SET, "parts/city*/*", "records/city*-planner*", *report.FILES)
_SEED_STRIDE = 1_000_003  # between the seeds of one trip's attempts; more than any city has trips
_PLANNERS_FAULTS = ("late", "stopped", "error", "invalid")


class _Task(NamedTuple):
    planner: str
    number: int  # of the trip, in its city
    attempt: Attempt
    is_filmed: bool


class _Attempting:
    """A `Worker` from a task to its row and, if it is filmed and was driven, its episode."""

    def __init__(self, city: City, settings: Settings) -> None:
        self._settings = settings
        self._space = city.free_space
        self._callers: dict[str, Caller | ProcessCaller] = {}
        self._env = None
        if settings.drive:
            self._env = CityNavEnv(
                city=city,
                robot=settings.robot,
                pedestrians=settings.pedestrians,
                heedless=settings.heedless,
                vehicles=settings.vehicles,
                horizon=None,
                channels="lidar" if settings.closed_loop else (),
                device="cpu",
            )

    def __call__(self, task: _Task) -> tuple[Row, Episode | None]:
        settings = self._settings
        if task.planner not in self._callers:
            self._close_callers()  # so that one planner's idle threads take nothing from the next
            known_space = None if settings.closed_loop else self._space
            self._callers[task.planner] = caller_for(task.planner, known_space, settings)
        call = self._callers[task.planner].call
        if self._env and settings.closed_loop:
            row = drive_and_replan(call, task.attempt, self._env, settings)
        else:
            row = plan_and_drive(call, task.attempt, self._space, self._env, settings)
        return row, self._env.episode if self._env and task.is_filmed and row["drive_seconds"] else None

    def _close_callers(self) -> None:
        for caller in self._callers.values():
            caller.close()
        self._callers.clear()

    def close(self) -> None:
        self._close_callers()
        if self._env:
            self._env.close()


def _check_trips(name: str, city: episodes.CityTrips, settings: Settings) -> None:
    """Refuse trips that no planner could solve with these settings, before any work is done."""
    if settings.vehicles and not len(city.arena.city.lanes.lanes):
        raise ValueError(f"{name} has no road that a car can use. Give --vehicles 0.")
    for trip in city.trips:
        if trip.goal_heading is not None and settings.robot != "car":
            raise ValueError("Parking, or any goal with a heading, is for --robot car.")
        band = BANDS.get(trip.difficulty)
        if band and settings.margin > band.margin:
            raise ValueError(f"{trip.difficulty} trips are proved solvable for a --margin of up to {band.margin} m.")
        Problem(city.arena.space, trip.start, trip.goal, settings.radius)


def _mapped_trips(episode_set: episodes.EpisodeSet) -> set[tuple[str, int]]:
    """The city and number of the longest trip of each band, which the report draws."""
    listed = [(trip, name, number) for name, city in episode_set.items() for number, trip in enumerate(city.trips)]
    listed.sort(key=lambda entry: entry[0].length)
    return set({trip.difficulty: (name, number) for trip, name, number in listed}.values())


class _Run(NamedTuple):
    planners: Sequence[str]
    settings: Settings
    folder: OutputFolder
    pool: Pool
    mapped: set[tuple[str, int]]

    def tasks(self, name: str, city: episodes.CityTrips, parts: Path) -> dict[Path, _Task]:
        """By the file that keeps each one's row."""
        tasks = {}
        for (place, planner), (number, trip), repeat in product(
            enumerate(self.planners), enumerate(city.trips), range(self.settings.seeds)
        ):
            suffix = f"-seed{repeat}" if repeat else ""
            seed = self.settings.seed + number + _SEED_STRIDE * repeat
            attempt = Attempt(trip, seed, wants_tree=not repeat and (name, number) in self.mapped)
            is_filmed = not repeat and number < self.settings.record
            tasks[parts / f"planner{place}-episode{number}{suffix}.json"] = _Task(planner, number, attempt, is_filmed)
        return tasks

    def rows(self, name: str, city: episodes.CityTrips, label: str) -> Iterator[Row]:
        """A row for each attempt in a city, from its file in parts/ if an earlier run made that."""
        tasks = self.tasks(name, city, self.folder.path / "parts" / label)
        missing = {path: task for path, task in tasks.items() if not self.folder.has(path)}
        with self.pool.open(partial(_Attempting, city.arena.city, self.settings)) as workers:
            made = workers(missing.values())
            for path, task in tasks.items():
                episode_file = path.with_suffix(".npz")
                if path in missing:
                    row, episode = next(made)
                    if episode:
                        episode.save(episode_file)
                    write_json(path, row)
                row = _identity(name, task) | _upgraded_row(read_json(path), self.settings)
                if task.is_filmed and episode_file.exists():
                    row["record"] = f"records/{label}-{path.stem}"
                    film = self.folder.path / row["record"]
                    drawing = self.settings.drawing
                    render_episode(episode_file, film, cameras="front", with_layers=True, pool=self.pool, **drawing)
                yield row


def _identity(city: str, task: _Task) -> Row:
    trip = task.attempt.trip
    x, y, heading = trip.start
    return {
        "city": city,
        "planner": task.planner,
        "episode": task.number,
        "seed": task.attempt.seed,
        "difficulty": trip.difficulty,
        "start": (x, y),
        "heading": heading,
        "goal": trip.goal,
        "goal_heading": trip.goal_heading,
        "shortest": trip.length,
    }


def _upgraded_row(row: Row, settings: Settings) -> Row:
    """Version 1 took the planner's word for its first path, and let it be late. Its rows are judged by their times."""
    if "failure" in row:
        return row
    row = BLANK_ROW | row
    if not row["solved"]:
        return row | {"failure": "invalid" if row["through_wall"] else "no path", "reason": "It found no clear path."}
    if row["seconds"] > settings.time_limit:
        late = {"solved": False, "failure": "late", "reason": f"It took {row['seconds']:.3f} s."}
        return row | late | {"first_seconds": None, "success": False, "spl": 0.0}
    return row | {"first_seconds": row["seconds"], "progress": [(row["seconds"], row["length"])]}


def _upgraded_job(stored: JsonObject, code: str, episode_set: episodes.EpisodeSet) -> JsonObject:
    """A job's settings in this release's terms. Version 1 did not note the baselines' `code`."""
    if stored.get("version") != 1:
        return stored
    added = asdict(Settings(heedless=0.0) if stored["pedestrians"] else Settings())
    stored_set = episodes.upgraded(stored["episodes"], [city.arena for city in episode_set.values()])
    return added | stored | FORMAT.header() | {"planning_code": code, "episodes": stored_set}


def _resume(folder: OutputFolder, job: JsonObject, planners: Sequence[str], episode_set: episodes.EpisodeSet) -> None:
    def stored_job() -> JsonObject | None:
        stored = json_object(folder.path / _MANIFEST)
        return _upgraded_job(stored, job["planning_code"], episode_set) if FORMAT.matches(stored) else None

    files = [file for name in planners if catalogue.is_users(name) for file in catalogue.users_code(name)]
    folder.resume(
        job,
        {"planners' code": files},
        manifest=_MANIFEST,
        unrecorded=stored_job,
        upgrade=lambda text: json.dumps(_upgraded_job(json.loads(text), job["planning_code"], episode_set)),
    )


def run_benchmark(
    episode_set: episodes.EpisodeSet,
    planners: Sequence[str],
    settings: Settings,
    out: Path,
    pool: Pool = HERE,
    inputs: Sequence[Path] = (),
) -> Table:
    """Let every planner attempt every trip, write the report, and return its table.

    Args:
        episode_set: The trips.
        planners: Their names, as `catalogue.load_planner` takes them.
        settings: How.
        out: The folder. Each attempt is kept there as it ends, so a second call resumes.
        pool: Where the attempts run.
        inputs: Files that must not be replaced, such as the one that `episode_set` came from.
    """
    for name, city in episode_set.items():
        _check_trips(name, city, settings)
    stored_set = episodes.to_json(episode_set)
    code = input_digest(catalogue.own_code())
    job = FORMAT.header() | {"planners": list(planners), **asdict(settings), "planning_code": code}
    total = len(planners) * settings.seeds * sum(len(city.trips) for city in episode_set.values())
    with OutputFolder(out, "nav bench", _OUTPUTS, inputs) as folder:
        _resume(folder, job | {"episodes": stored_set}, planners, episode_set)
        if not (out / _EPISODE_SET).exists():
            write_json(out / _EPISODE_SET, stored_set)
        run = _Run(planners, settings, folder, pool, _mapped_trips(episode_set))
        rows = []
        with tqdm(desc="Planning", total=total, unit="attempt") as bar:
            for number, (name, city) in enumerate(episode_set.items()):
                for row in run.rows(name, city, f"city{number}"):
                    rows.append(row)
                    bar.update()
        _warn_of_faults(rows)
        results = job | {"robot_radius": ROBOT_RADIUS, "time_limit": settings.time_limit, "episodes": rows}
        return report.write_report(results, {name: city.arena for name, city in episode_set.items()}, out)


def _warn_of_faults(rows: Sequence[Row]) -> None:
    """Once for each planner and kind, with the first such trip."""
    firsts = {(row["planner"], row["failure"]): row for row in reversed(rows) if row["failure"] in _PLANNERS_FAULTS}
    for row in reversed(firsts.values()):
        warnings.warn(f"{row['planner']} failed trip {row['episode']} in {row['city']}. {row['reason']}", stacklevel=3)
