import csv
import json
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import shapely

from dreamland.agents.planning import PLANNERS, Budget, OmplPlanner, Plan, Problem, benchmark, report
from dreamland.cities.space import FreeSpace
from dreamland.cli import main
from dreamland.world import geometry

SAMPLES = Path(__file__).parents[1] / "samples"
WALLS = [shapely.box(10, 0, 10.01, 22), shapely.box(20, 8, 20.01, 30)]  # a centimetre thick
MAZE = FreeSpace((0, 0, 30, 30), WALLS)


@pytest.mark.parametrize("turning", [None, 2.0], ids=["disc", "car"])
@pytest.mark.parametrize("name", PLANNERS)
def test_a_path_clears_thin_walls_and_a_seed_repeats(name, turning):
    problem = Problem(MAZE, (3, 3, 0), (27, 27), 0.5, turning)
    budget = Budget(iterations=600 if name.endswith("rrtstar") else 3000)
    path, again, other = (OmplPlanner(name).plan(problem, budget, seed).path for seed in (0, 0, 1))
    line = shapely.LineString(path[:, :2])
    shortest = geometry.arc_lengths(MAZE.mesh(0.5).shortest((3, 3), (27, 27)))[-1]
    assert line.distance(MAZE.area.boundary) > 0.499 and shortest < line.length < (1.35 if turning else 1.08) * shortest
    np.testing.assert_allclose(path[[0, -1], :2], [(3, 3), (27, 27)], atol=1e-6)
    assert np.array_equal(path, again) and not np.array_equal(path, other)
    if turning:
        assert np.abs(np.diff(np.unwrap(path[:, 2]))).max() < 0.1 / turning + 1e-6 and path[0, 2] == 0


def test_no_path_ends_with_the_budget_and_a_bad_start_is_refused():
    closed = FreeSpace((0, 0, 30, 30), [shapely.box(10, 0, 10.01, 14.55), shapely.box(10, 15.45, 10.01, 30)])
    assert OmplPlanner().plan(Problem(closed, (3, 15, 0), (27, 15), 0.5), Budget(iterations=5000), 0).path is None
    with pytest.raises(ValueError, match=r"start .* obstacle"):
        Problem(closed, (10, 3, 0), (27, 15))


def test_planners_leave_nothing_for_the_bindings_to_complain_of_at_exit():
    code = """from dreamland.agents.planning import *
from dreamland.cities.space import FreeSpace
problem = Problem(FreeSpace((0, 0, 30, 30), []), (3, 3, 0), (27, 3))
for name in PLANNERS:
    assert OmplPlanner(name).plan(problem, Budget(iterations=200), 0).tree().shape[1:] == (2, 2)"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stderr == b""


class Beeline:
    def plan(self, problem, budget, seed):
        return Plan(np.array([problem.start[:2], problem.goal]))


@pytest.fixture(scope="module")
def folder(town, tmp_path_factory):
    town.save(path := tmp_path_factory.mktemp("cities") / "=1+<b>é")
    return path


@pytest.fixture
def bench(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder.parent)
    return lambda out, *more: main(
        ["nav", "bench", "--city", folder.name, "--out", str(tmp_path / out), *map(str, more)]
    )


def results(folder):
    return json.loads((folder / "results.json").read_bytes())


def test_the_benchmark_writes_every_form_and_catches_a_cheat(bench, town, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mine", sys.modules[__name__])
    assert bench("a", "--episodes", 6, "--iterations", 20_000, "--planner", "rrt", "mine:Beeline") == 0
    out = tmp_path / "a"
    buildings = shapely.union_all([b.footprint for b in town.layout.buildings])
    rows = results(out)["episodes"]
    for row in rows[:6]:
        assert row["solved"] and row["success"] and not row["collisions"] and row["length"] >= row["shortest"] - 1e-6
        assert shapely.LineString(row["path"]).distance(buildings) > results(out)["robot_radius"]
        assert row["spl"] == pytest.approx(row["shortest"] / max(row["shortest"], row["travelled"]))
    assert all(r["through_wall"] and not r["solved"] and not r["spl"] for r in rows[6:] if r["difficulty"] != "easy")
    table = list(csv.DictReader((out / "results.csv").read_text("utf-8-sig").splitlines()))
    assert len(table) == 12 and table[0]["city"] == "'=1+<b>é" and float(table[1]["spl"]) == rows[1]["spl"]
    page = (out / "report.html").read_text("utf-8")
    assert "<b>" not in page and page.count("<img") == 3
    reader = Path(sys.executable).with_name("ompl_benchmark_statistics")
    subprocess.run([reader, out / "ompl.log", "-d", out / "log.db"], check=True, capture_output=True)
    stored = sqlite3.connect(out / "log.db").execute("SELECT solved, spl FROM runs").fetchall()
    assert stored == [(row["solved"], row["spl"]) for row in rows]


def test_a_stopped_run_resumes_and_its_trips_can_be_used_again(bench, tmp_path, monkeypatch, capsys):
    options = ("--episodes", 3, "--iterations", 20_000, "--robot", "car", "--planner", "rrtconnect")
    run = benchmark._attempt
    calls = []

    def stopping(*arguments):
        calls.append(1)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return run(*arguments)

    monkeypatch.setattr(benchmark, "_attempt", stopping)
    assert bench("a", *options) == 130 and bench("a", *options) == 0 and len(calls) == 4
    assert bench("b", *options, "--episode-set", tmp_path / "a/episodes.json") == 0
    first, second = (
        [(r["path"], r["travelled"], r["success"]) for r in results(tmp_path / n)["episodes"]] for n in "ab"
    )
    assert first == second and all(success for *_, success in first)
    assert bench("a", "--episodes", 2) == 2 and "other inputs" in capsys.readouterr().err
    assert bench("c", "--episode-set", SAMPLES / "nav-episodes-v1.json") == 2 and "not for" in capsys.readouterr().err


def test_the_first_released_episode_set_opens_and_is_recorded(tmp_path, capsys):
    command = ["nav", "bench", "--city", str(SAMPLES / "city-v1"), "--size", "64x36", "--record", "1", "--out"]
    assert main([*command, str(tmp_path / "a"), "--episode-set", str(SAMPLES / "nav-episodes-v1.json")]) == 0
    first, second = results(tmp_path / "a")["episodes"]
    frames = sorted((tmp_path / "a" / first["record"] / "front").glob("*.npz"))
    assert "record" not in second and len(frames) > first["travelled"] / 0.2 and frames[-1].with_suffix(".png").exists()
    assert np.load(frames[0])["depth"].shape == (36, 64) and len(np.unique(np.load(frames[0])["semantic"])) > 1
    assert main([*command, str(tmp_path / "b"), "--start", "-30,15", "--goal", "0,0"]) == 2
    assert "start (-30, 15) is in or against a building" in capsys.readouterr().err


def test_a_trip_that_is_listed_many_times_counts_once():
    failed = {"city": "a", "planner": "b", "goal": (0, 0), "solved": False, "success": False, "through_wall": False}
    rows = [failed | {"start": (x, 0), "spl": 0.0} for x in (5, 9)]
    assert report.summarise(rows * 30)[0]["success"] == report.summarise(rows)[0]["success"]


def test_results_are_not_resumed_once_the_users_planner_has_been_edited(bench, tmp_path, monkeypatch, capsys):
    source = tmp_path / "giving_up.py"
    source.write_text("from dreamland.agents.planning import Plan\nclass Mine:\n    plan = lambda *_: Plan(None)\n")
    monkeypatch.syspath_prepend(tmp_path)
    options = ("--episodes", 1, "--planner", "giving_up:Mine")
    assert bench("a", *options) == bench("a", *options, "--episode-set", tmp_path / "a/episodes.json") == 0
    source.write_text(source.read_text() + "\n")
    assert bench("a", *options) == 2 and "planners' code changed" in capsys.readouterr().err
