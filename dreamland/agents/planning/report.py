"""The benchmark's files: JSON, CSV, OMPL's log and a page."""

import csv
import io
import re
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from dreamland.core import checks
from dreamland.core.outputs import atomic, write_json
from dreamland.jobs import intervals
from dreamland.jobs.charts import chart
from dreamland.jobs.pages import Gallery, Table, write_page
from dreamland.simulators.robot.arena import Arena
from dreamland.world import geometry

Row = Mapping[str, Any]
_LOGGED = {  # OMPL's name and type for each of our keys
    "solved": "solved BOOLEAN",
    "seconds": "time REAL",
    "length": "solution length REAL",
    "clearance": "solution clearance REAL",
    "shortest": "shortest length REAL",
    "success": "driven success BOOLEAN",
    "spl": "spl REAL",
}
_COLUMNS = {  # the heading and the format of each score
    "solved": ("Solved", ".0%"),
    "first_ms": ("First path, ms", ".1f"),
    "stretch": ("Length ÷ shortest", ".3f"),
    "clearance": ("Clearance, m", ".2f"),
    "success": ("Arrived", ".0%"),
    "spl": ("SPL", ".3f"),
}


def _grouped(rows: Sequence[Row], *keys: str) -> dict[tuple, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    return groups


def _scores(rows: Sequence[Row]) -> dict[str, Any]:
    solved = [row for row in rows if row["solved"]]
    samples = {
        "first_ms": [1000 * row["first_seconds"] for row in solved],
        "stretch": [row["length"] / row["shortest"] for row in solved if row["shortest"]],
        "clearance": [row["clearance"] for row in solved],
        "spl": [row["spl"] for row in rows],
    }
    scores: dict[str, Any] = {
        name: intervals.resampled_mean(values) if values else None for name, values in samples.items()
    }
    scores |= {name: intervals.rate([row[name] for row in rows]) for name in ("solved", "success")}
    return {"count": len(rows), "through_wall": sum(row["through_wall"] for row in rows), **scores}


def summarise(rows: Sequence[Row]) -> list[dict[str, Any]]:
    """For each city and planner, and for all cities together if there are several."""
    groups = _grouped(rows, "city", "planner")
    found = [{"city": city, "planner": planner, **_scores(own)} for (city, planner), own in groups.items()]
    if len({city for city, _ in groups}) > 1:
        found += [{"city": None, "planner": name, **_scores(own)} for (name,), own in _grouped(rows, "planner").items()]
    return found


def table(summary: Sequence[Row]) -> Table:
    def cell(score: Any, form: str) -> str:
        interval = f" ({score['low']:{form}} to {score['high']:{form}})" if score and score["low"] is not None else ""
        return f"{score['mean']:{form}}{interval}" if score else "-"

    rows = [
        [
            row["city"] or "All",
            row["planner"],
            *(cell(row[k], form) for k, (_, form) in _COLUMNS.items()),
            str(row["through_wall"]),
        ]
        for row in summary
    ]
    return Table(["City", "Planner", *(heading for heading, _ in _COLUMNS.values()), "Through a wall"], rows)


def _csv(rows: Sequence[Row]) -> str:
    def cells(row: Row) -> dict[str, Any]:
        own = {key: value for key, value in row.items() if key not in ("path", "start", "goal", "record")}
        own |= {f"{end}_{axis}": row[end][n] for end in ("start", "goal") for n, axis in enumerate("xy")}
        # A spreadsheet would take such a name for a formula.
        return own | {key: re.sub(r"^(?=\s*[=+\-@])", "'", row[key]) for key in ("city", "planner")}

    writer = csv.DictWriter(text := io.StringIO(), list(cells(rows[0])))
    writer.writeheader()
    writer.writerows(map(cells, rows))
    return text.getvalue()


def _ompl_log(results: Row) -> str:
    rows, planners = results["episodes"], _grouped(results["episodes"], "planner")
    lines = [
        f"OMPL version {metadata.version('ompl')}",
        f"Experiment dreamland_{results['robot']}",
        "Running on localhost",
        f"Starting at {time.strftime('%Y-%m-%d %H:%M:%S')}",
        *("<<<|", "Each run is another trip; episodes.json lists them.", "|>>>"),
        f"{results['seed']} is the random seed",
        f"{results['budget']['seconds']} seconds per run",
        "0 MB per run",
        f"{len(rows) // len(planners)} runs per planner",
        f"{sum(row['seconds'] for row in rows)} seconds spent to collect the data",
        f"{len(planners)} planners",
    ]
    for (name,), own in planners.items():
        lines += [re.sub(r"\W", "_", name, flags=re.ASCII), "0 common properties"]
        lines += [f"{len(_LOGGED)} properties for each run", *_LOGGED.values(), f"{len(own)} runs"]
        lines += ["".join(f"{'' if row[key] is None else row[key] + 0}; " for key in _LOGGED) for row in own]
        lines.append(".")
    return "\n".join(lines) + "\n"


def _map(arena: Arena, row: Row, tree: list[float]) -> np.ndarray:
    lines = checks.require("matplotlib.collections", "nav")
    shapes = checks.require("matplotlib.path", "nav").Path
    shortest = arena.trips.between(row["start"], row["goal"]).path
    edges, path = np.reshape(tree, (-1, 2, 2)), np.reshape(row["path"], (-1, 2))
    shown = np.concatenate([shortest, path, edges[:, 0]])
    centre, half = (shown.min(0) + shown.max(0)) / 2, np.ptp(shown, axis=0).max() / 2 + 10
    with chart(6, 6) as (axes, picture):
        rings = [shapes(ring, closed=True) for ring in geometry.outlines(arena.space.area)]
        axes.add_collection(lines.PathCollection([shapes.make_compound_path(*rings)], facecolor="white", linewidth=0))
        axes.add_collection(lines.LineCollection(edges, color="#7fb2e0", linewidth=0.6, label="Tree"))
        axes.plot(*shortest.T, "--", color="#1b7f3b", label="Shortest")
        axes.plot(*path.T, color="#d1342b", label="Path")
        for end, marker in (("start", "o"), ("goal", "*")):
            axes.plot(*row[end], marker, color="black", markersize=9, label=end.title())
        axes.set(xlim=centre[0] + (-half, half) * np.ones(2), ylim=centre[1] + (-half, half) * np.ones(2), aspect=1)
        axes.set(facecolor="#8d8d8d", xlabel="m east", ylabel="m north")
        axes.set_title(row["planner"], parse_math=False)
        axes.legend(loc="upper right")
        return picture()


def _solve_rate(rows: Sequence[Row]) -> np.ndarray:
    with chart(12, 4) as (axes, picture):
        end = 1000 * max(row["seconds"] for row in rows)
        for (name,), own in _grouped(rows, "planner").items():
            times = sorted(1000 * row["first_seconds"] for row in own if row["solved"])
            shares = 100 * np.arange(len(times) + 1) / len(own)
            axes.step(
                [*times[:1], *times, end], [*shares, shares[-1]][not times :], where="post", label=name.replace("$", "")
            )
        axes.set(xscale="log", xlabel="Time to the first path, ms", ylabel="Solved, %", ylim=(0, 102))
        axes.legend()
        return picture()


def write_report(results: dict[str, Any], arenas: Mapping[str, Arena], out: Path) -> Table:
    rows, maps = results["episodes"], defaultdict(list)
    for row in rows:
        if (tree := row.pop("tree", None)) is not None:
            maps[f"{row['city']}: the longest trip"].append(_map(arenas[row["city"]], row, tree))
    summary = summarise(rows)
    write_json(out / "results.json", results | {"summary": summary})
    for name, text, encoding in (("results.csv", _csv(rows), "utf-8-sig"), ("ompl.log", _ompl_log(results), "ascii")):
        with atomic(out / name) as scratch:
            scratch.write_text(text, encoding, newline="")
    note = f"A {results['robot']} of radius {results['robot_radius']} m. Means, with 95% intervals."
    pictures = Gallery({"Solve rate against time": [_solve_rate(rows)], **maps})
    scores = table(summary)
    write_page(out / "report.html", "Navigation benchmark", note, scores, pictures)
    return scores
