"""The benchmark's files: JSON, CSV, OMPL's log and a page."""

import csv
import io
import re
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from importlib import metadata
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dreamland.core import checks
from dreamland.core.formats import JsonObject
from dreamland.core.outputs import write_bytes, write_json
from dreamland.jobs import intervals
from dreamland.jobs.charts import chart
from dreamland.jobs.pages import Gallery, Table, write_page
from dreamland.simulators.robot.arena import Arena
from dreamland.world import geometry

FILES = ("results.json", "results.csv", "ompl.log", "report.html")
Row = JsonObject  # one planner's attempt at one trip, as docs/formats.md describes it
_LOGGED = {  # OMPL's name and type for each of our keys
    "solved": "solved BOOLEAN",
    "seconds": "time REAL",
    "length": "solution length REAL",
    "clearance": "solution clearance REAL",
    "shortest": "shortest length REAL",
    "success": "driven success BOOLEAN",
    "spl": "spl REAL",
}
_MAP_MARGIN = 10.0  # m around what a map shows


class _Column(NamedTuple):
    heading: str
    form: str  # as `format` takes it


_COLUMNS = {
    "solved": _Column("Solved", ".0%"),
    "first_ms": _Column("First path, ms", ".1f"),
    "stretch": _Column("Length ÷ shortest", ".3f"),
    "clearance": _Column("Clearance, m", ".2f"),
    "success": _Column("Arrived", ".0%"),
    "spl": _Column("SPL", ".3f"),
}


def _grouped(rows: Sequence[Row], key: str) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return groups


def _by_trip(rows: Sequence[Row], value: Callable[[Row], float]) -> list[float]:
    """A value for each trip. An episode set may list a trip several times, and it still counts once."""
    trips = [(row["city"], *row["start"], *row["goal"]) for row in rows]
    return intervals.group_means([value(row) for row in rows], trips)


def _scores(rows: Sequence[Row]) -> JsonObject:
    solved = [row for row in rows if row["solved"]]
    samples = {
        "first_ms": _by_trip(solved, lambda row: 1000 * row["first_seconds"]),
        "stretch": _by_trip([row for row in solved if row["shortest"]], lambda row: row["length"] / row["shortest"]),
        "clearance": _by_trip(solved, itemgetter("clearance")),
        "spl": _by_trip(rows, itemgetter("spl")),
    }
    return {
        "count": len(rows),
        "through_wall": len([row for row in rows if row["through_wall"]]),
        **{name: intervals.resampled_mean(values) if values else None for name, values in samples.items()},
        **{name: intervals.rate(_by_trip(rows, itemgetter(name))) for name in ("solved", "success")},
    }


def summarise(rows: Sequence[Row]) -> list[JsonObject]:
    """Scores for each city and planner and, if there are several cities, for all together under the city None."""
    groups: list[tuple[str | None, Sequence[Row]]] = list(_grouped(rows, "city").items())
    if len(groups) > 1:
        groups.append((None, rows))
    return [
        {"city": city, "planner": planner, **_scores(planners_rows)}
        for city, citys_rows in groups
        for planner, planners_rows in _grouped(citys_rows, "planner").items()
    ]


def _cell(score: intervals.Estimate | None, form: str) -> str:
    if score is None:
        return "-"
    if score["low"] is None:
        return f"{score['mean']:{form}}"
    return f"{score['mean']:{form}} ({score['low']:{form}} to {score['high']:{form}})"


def table(summary: Sequence[JsonObject]) -> Table:
    """What `summarise` gave, for a page or a terminal."""
    rows = [
        {
            "City": scores["city"] or "All",
            "Planner": scores["planner"],
            **{column.heading: _cell(scores[key], column.form) for key, column in _COLUMNS.items()},
            "Through a wall": str(scores["through_wall"]),
        }
        for scores in summary
    ]
    return Table.of(rows)


def _csv_cells(row: Row) -> JsonObject:
    cells = {key: value for key, value in row.items() if key not in ("path", "start", "goal", "record")}
    cells["start_x"], cells["start_y"] = row["start"]
    cells["goal_x"], cells["goal_y"] = row["goal"]
    for key in ("city", "planner"):
        cells[key] = re.sub(r"^(?=\s*[=+\-@])", "'", row[key])  # a spreadsheet would take such a name for a formula
    return cells


def _csv(rows: Sequence[Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(_csv_cells(rows[0])))
    writer.writeheader()
    writer.writerows(map(_csv_cells, rows))
    return text.getvalue()


def _ompl_value(value: float | bool | None) -> str:
    if value is None:
        return ""
    return str(int(value) if isinstance(value, bool) else value)


def _ompl_log(results: JsonObject) -> str:
    rows = results["episodes"]
    planners = _grouped(rows, "planner")
    lines = [
        f"OMPL version {metadata.version('ompl')}",
        f"Experiment dreamland_{results['robot']}",
        "Running on localhost",
        f"Starting at {time.strftime('%Y-%m-%d %H:%M:%S')}",
        "<<<|",
        "Each run is another trip; episodes.json lists them.",
        "|>>>",
        f"{results['seed']} is the random seed",
        f"{results['budget']['seconds']} seconds per run",
        "0 MB per run",
        f"{len(rows) // len(planners)} runs per planner",
        f"{sum(row['seconds'] for row in rows)} seconds spent to collect the data",
        f"{len(planners)} planners",
    ]
    for name, planners_rows in planners.items():
        lines += [
            re.sub(r"\W", "_", name, flags=re.ASCII),
            "0 common properties",
            f"{len(_LOGGED)} properties for each run",
            *_LOGGED.values(),
            f"{len(planners_rows)} runs",
            *("".join(f"{_ompl_value(row[key])}; " for key in _LOGGED) for row in planners_rows),
            ".",
        ]
    return "\n".join(lines) + "\n"


def _map(arena: Arena, row: Row, tree: list[float]) -> np.ndarray:
    """A picture of one trip: the search tree, the path, and the shortest one."""
    collections = checks.require("matplotlib.collections", "nav")
    outline = checks.require("matplotlib.path", "nav").Path
    shortest = arena.trips.between(row["start"], row["goal"]).path
    edges = np.reshape(tree, (-1, 2, 2))
    path = np.reshape(row["path"], (-1, 2))
    shown = np.concatenate([shortest, path, edges[:, 0]])
    east, north = (shown.min(axis=0) + shown.max(axis=0)) / 2
    half = np.ptp(shown, axis=0).max() / 2 + _MAP_MARGIN
    rings = [outline(ring, closed=True) for ring in geometry.outlines(arena.space.area)]
    free_space = outline.make_compound_path(*rings)
    with chart(6, 6) as (axes, picture):
        axes.add_collection(collections.PathCollection([free_space], facecolor="white", linewidth=0))
        axes.add_collection(collections.LineCollection(edges, color="#7fb2e0", linewidth=0.6, label="Tree"))
        axes.plot(*shortest.T, "--", color="#1b7f3b", label="Shortest")
        axes.plot(*path.T, color="#d1342b", label="Path")
        axes.plot(*row["start"], "o", color="black", markersize=9, label="Start")
        axes.plot(*row["goal"], "*", color="black", markersize=9, label="Goal")
        axes.set(xlim=(east - half, east + half), ylim=(north - half, north + half), aspect=1)
        axes.set(facecolor="#8d8d8d", xlabel="m east", ylabel="m north")
        axes.set_title(row["planner"], parse_math=False)
        axes.legend(loc="upper right")
        return picture()


def _solve_rate(rows: Sequence[Row]) -> np.ndarray:
    """A chart of the share of trips that each planner has solved, against time."""
    end = 1000 * max(row["seconds"] for row in rows)
    with chart(12, 4) as (axes, picture):
        for name, planners_rows in _grouped(rows, "planner").items():
            times = sorted(1000 * row["first_seconds"] for row in planners_rows if row["solved"])
            shares = 100 * np.arange(len(times) + 1) / len(planners_rows)
            first = min(times, default=end)  # the axis is logarithmic, so the line cannot start at zero
            axes.step([first, *times, end], [*shares, shares[-1]], where="post", label=name.replace("$", ""))
        axes.set(xscale="log", xlabel="Time to the first path, ms", ylabel="Solved, %", ylim=(0, 102))
        axes.legend()
        return picture()


def write_report(results: JsonObject, arenas: Mapping[str, Arena], out: Path) -> Table:
    """Write `FILES` into the folder `out`, and return the table. Rows that have a `tree` are drawn, and lose it."""
    rows = results["episodes"]
    maps = defaultdict(list)
    for row in rows:
        if "tree" in row:
            maps[f"{row['city']}: the longest trip"].append(_map(arenas[row["city"]], row, row.pop("tree")))
    summary = summarise(rows)
    write_json(out / "results.json", results | {"summary": summary})
    write_bytes(out / "results.csv", _csv(rows).encode("utf-8-sig"))
    write_bytes(out / "ompl.log", _ompl_log(results).encode("ascii"))
    note = f"A {results['robot']} of radius {results['robot_radius']} m. Means, with 95% intervals over trips."
    pictures = Gallery({"Solve rate against time": [_solve_rate(rows)], **maps})
    scores = table(summary)
    write_page(out / "report.html", "Navigation benchmark", note, scores, pictures)
    return scores
