import json
import os
import sys
from contextlib import closing
from ctypes.util import find_library
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import dreamland
from dreamland.agents import expert_action
from dreamland.bench import baseline, peers, stepping, traffic
from dreamland.bench.city_drives import ENV_ID, Rehearsed
from dreamland.bench.quality import quality_rows
from dreamland.bench.results import Result, Skipped, table
from dreamland.bench.timing import Stopwatch
from dreamland.bench.traffic_quality import Quality
from dreamland.cli import main
from dreamland.renderers.raster.renderer import CpuRenderer

TINY = traffic.Effort(envs=32, drawn_envs=2, gpu_envs=4, larger_by=0.5, warm_up=1, rounds=1, steps=2)


def bench(tmp_path, *parts):
    assert main(["bench", "--quick", "--only", *parts, "--json", str(tmp_path / "bench.json")]) == 0
    report = json.loads((tmp_path / "bench.json").read_text())
    assert report["skipped"] == {}
    assert report["hardware"]["cores"]
    return {row["name"]: row for row in report["results"]}


def test_a_missed_target_is_marked():
    results = [
        Result("a", 30, "ms", "peer", 10, 2, at_most=True),
        Result("b", 30, "/s", "peer", 10, 2),
        Result("c", 5, ""),
    ]
    assert [result.met for result in results] == [False, True, None]
    assert ["MISSED" in line for line in table(results).splitlines()[2:]] == [True, False, False]


@pytest.mark.skipif(not (find_library("EGL") or "CI" in os.environ), reason="the OpenGL peer needs Mesa's EGL")
def test_opengl_runs_and_draws_the_same_depths(tmp_path):
    rows = bench(tmp_path, "opengl")
    assert rows["Depth and ids"]["peer"].startswith("OpenGL")
    assert rows["Depths within 1% of OpenGL's"]["value"] > 95


def test_an_env_is_timed_beside_stock_metadrive(metadrive, tmp_path, capsys):
    assert bench(tmp_path, "env")["One env, sim"]["peer_value"] > 0
    assert peers.STOCK in capsys.readouterr().out


def test_unmended_metadrive_arrives_with_the_experts_actions(make, closed):
    drive = peers.expert_drive(make(channels=()), scenario=7)
    steps = closed(peers.StockMetaDrive())._worker.call("trace", *drive)
    first_end = next(number for number, step in enumerate(steps, start=1) if any(step["ends"]))
    assert first_end >= len(steps) - 2
    assert steps[first_end - 1]["reward"] > 0  # any other end has a penalty


def test_both_sides_of_the_vector_benchmark_get_the_same_drive(make_vec):
    envs = make_vec(1, channels=(), horizon=15, autoreset_mode="SameStep")
    batches, episodes = stepping._vector_drive(envs, 0, 40)
    assert len(episodes) > 1
    assert [action for _, actions in episodes for action in actions] == [batch[0].tolist() for batch in batches]


def test_the_timed_steps_are_the_experts_drive_and_the_renderer_alone_draws_its_views(closed):
    options = {"channels": ("image",), "renderer": "sim", "size": (16, 16), "horizon": 9, "device": "cpu"}
    live = closed(gym.make_vec(ENV_ID, 2, **options))
    live.reset(seed=0)
    for _ in range(4 + 1 + 12):  # one step goes to compiling
        observation, *_ = live.step(expert_action(live))

    rehearsed = closed(Rehearsed(2, warm_up=4, steps=12, **options))
    rehearsed.time_steps(12)
    assert (rehearsed.watch.steps, rehearsed.resets) == (24, 2)
    np.testing.assert_array_equal(rehearsed.envs.unwrapped.simulator.outcomes().state, observation["state"])
    layers = rehearsed.time_renderer(closed(CpuRenderer()), Stopwatch())
    np.testing.assert_array_equal(layers.image, observation["image"])


def test_the_city_env_is_timed_with_no_peer_installed(monkeypatch):
    def missing():
        raise ModuleNotFoundError("MetaDrive is missing")

    monkeypatch.setattr(traffic, "_Yardstick", lambda drives: missing())
    for module in ("highway_env", "libsumo"):
        monkeypatch.setitem(sys.modules, module, None)
    rows = list(traffic.on_two_cores(TINY))
    assert [row.name for row in rows if isinstance(row, Skipped)] == [peers.STOCK, "highway-env", "libsumo"]
    judged = [row.peer for row in rows if isinstance(row, Result) and row.target]
    assert judged == ["The made-up city", "The renderer alone"]


def test_the_gpu_rows_run_only_with_a_gpu(monkeypatch):
    from gpus import mock_gpu

    assert [type(row) for row in traffic.on_gpu("cpu", TINY)] == [Skipped]
    monkeypatch.setattr("torch.cuda.synchronize", lambda device: None)
    with mock_gpu(numba_cuda=True) as driver:
        assert [row.target for row in traffic.on_gpu("cuda:0", TINY)] == [200_000, 20_000]
    assert driver.drew


def test_sumo_keeps_as_many_on_the_move_as_the_city_env(closed):
    pytest.importorskip("sumo")
    worker = closed(peers.start_worker("sumo_peer"))
    worker.call("open", vehicles=40, people=40)
    worker.call("cpu_seconds", 2000)  # long enough for most of the first to have arrived
    assert worker.call("population") == pytest.approx((40, 40), abs=3)


def test_quality_is_judged_by_its_rates():
    quality = Quality(
        vehicle_km=2000.0,
        collisions={(1, other): (0.0, 0.0) for other in range(2, 7)},
        vehicles=set(range(400)),
        stuck={1: (0.0, 0.0)},
        scores=[100.0] * 19 + [40.0],
        flawless=19,
    )
    rows = list(quality_rows("Town", quality))
    assert [row.value for row in rows] == [2000, 1.25, 0.25, 95, 97]
    assert [row.met for row in rows] == [True, False, True, True, None]


def test_a_baseline_is_imported_from_its_checkout(tmp_path):
    (tmp_path / "dreamland").mkdir()
    (tmp_path / "dreamland" / "__init__.py").write_text("__version__ = 'earlier'")
    with closing(peers.start_worker("any_release")) as worker:
        assert worker.call("open", str(tmp_path)) == "earlier"


def test_this_checkout_can_be_its_own_baseline():
    checkout = Path(dreamland.__file__).parents[1]
    generator, drawing, resets = baseline.against_release(checkout, scenarios=None, frames=1, rounds=1)
    assert generator.peer == drawing.peer == f"Dreamland {dreamland.__version__}"
    assert isinstance(resets, Skipped)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--only recorded", "needs --scenarios"),
        ("--baseline .", "not a checkout"),
        ("--city nowhere", "nothing at nowhere"),
    ],
)
def test_bad_input_is_refused_before_anything_is_measured(arguments, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["bench", *arguments.split()]) == 2
    message = capsys.readouterr().err
    assert cause in message
    assert "Measuring" not in message
