"""`dreamland bench`."""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from dreamland.cli import arguments
from dreamland.core.folders import output_file
from dreamland.core.formats import Format
from dreamland.core.outputs import write_json
from dreamland.core.unrecorded import json_object

if TYPE_CHECKING:
    from dreamland.bench.results import Rows

FORMAT = Format("dreamland-bench", 1, "the report of `dreamland bench`")
PARTS = ("env", "vector", "recorded", "traffic", "quality", "opengl", "renderer", "baseline", "city", "nav")
_NEEDED_OPTIONS = {"recorded": "scenarios", "baseline": "baseline"}  # by part


def add_to(commands: arguments.Commands) -> None:
    parser = arguments.command(commands, "bench", "Measure speed beside other simulators and OpenGL.", run)
    parser.add_argument("--only", nargs="+", choices=PARTS, help="the first three need MetaDrive")
    parser.add_argument("--episode", type=Path, help="draw this recorded episode in place of the built-in streets")
    parser.add_argument("--scenarios", type=Path, metavar="PATH", help="time the drives in this ScenarioNet folder")
    parser.add_argument("--baseline", type=Path, metavar="CHECKOUT", help="time an earlier release beside this one")
    parser.add_argument(
        "--city", type=Path, nargs="+", default=[], help="judge traffic quality in these, and not in the made-up city"
    )
    parser.add_argument("--quick", action="store_true", help="a few seconds of each part, too short to quote")
    parser.add_argument("--json", type=Path, help="write the JSON here, rather than printing it")
    arguments.add_device(parser)


def run(parsed: argparse.Namespace) -> None:
    _check_inputs(parsed)
    if parsed.json is None:
        print(json.dumps(_measure(parsed)))
        return
    with output_file(parsed.json, _is_report) as scratch:
        write_json(scratch, _measure(parsed))


def _lacks_its_option(part: str, parsed: argparse.Namespace) -> bool:
    return part in _NEEDED_OPTIONS and getattr(parsed, _NEEDED_OPTIONS[part]) is None


def _check_inputs(parsed: argparse.Namespace) -> None:
    """A mistyped path is refused now, and not after minutes of other parts."""
    for part in parsed.only or ():
        if _lacks_its_option(part, parsed):
            raise ValueError(f"The part {part!r} needs --{_NEEDED_OPTIONS[part]}.")
    for path in (parsed.scenarios, *parsed.city):
        if path is not None and not path.exists():
            raise FileNotFoundError(f"There is nothing at {path}.")
    if parsed.baseline is not None and not (parsed.baseline / "dreamland" / "bench").is_dir():
        raise ValueError(f"{parsed.baseline} is not a checkout of Dreamland 0.2.0 or later: it has no dreamland/bench.")


def _is_report(path: Path) -> bool:
    stored = json_object(path)
    return FORMAT.matches(stored) or set(stored) == {"hardware", "quick", "results", "skipped"}  # as 0.2.0 wrote it


def _parts(parsed: argparse.Namespace, device: str) -> dict[str, "Rows"]:
    """Each part's rows, which are measured only as they are read."""
    from dreamland.bench import baseline, cities, drawing, navigation, quality, stepping, traffic
    from dreamland.world import Episode

    quick = parsed.quick
    episodes = [Episode.load(parsed.episode)] if parsed.episode else drawing.streets()
    frames = 6 if quick else 150
    rounds = 1 if quick else 9
    return {
        "env": stepping.single_env(maps=1 if quick else 12),
        "vector": stepping.vector_env(steps=20 if quick else 500),
        "recorded": stepping.recorded_env(parsed.scenarios, rounds),
        "traffic": traffic.city_env(device, traffic.QUICK if quick else traffic.Effort()),
        "quality": quality.traffic_quality(parsed.city, episodes=2 if quick else 200),
        "opengl": drawing.against_opengl(episodes, frames),
        "renderer": drawing.throughput(episodes, device, seconds=0.1 if quick else 3.0),
        "baseline": baseline.against_release(parsed.baseline, parsed.scenarios, frames=frames, rounds=rounds),
        "city": cities.cities(episodes, 150 if quick else 600, frames),
        "nav": navigation.navigation(trips=1 if quick else 45),
    }


def _or_skipped(part: str, rows: "Rows") -> "Rows":
    """The rows, as far as this machine has what they need."""
    from dreamland.bench.results import Skipped

    try:
        yield from rows
    except (ModuleNotFoundError, OSError) as error:
        yield Skipped(part, str(error))


def _measure(parsed: argparse.Namespace) -> dict[str, object]:
    """Measure each part, print the table, and return the report."""
    from dreamland.bench.results import Result, hardware, table
    from dreamland.renderers.devices import resolve_device

    device = resolve_device(parsed.device)
    parts = _parts(parsed, device)
    chosen = parsed.only or [part for part in PARTS if not _lacks_its_option(part, parsed)]
    results = []
    skipped = {}
    for part in dict.fromkeys(chosen):
        print(f"Measuring: {part}", file=sys.stderr)
        for row in _or_skipped(part, parts[part]):
            if isinstance(row, Result):
                results.append(row)
            else:
                skipped[row.name] = row.reason
                print(f"Skipped {row.name}: {row.reason}", file=sys.stderr)
    print(table(results))
    return FORMAT.header() | {
        "hardware": hardware(device),
        "quick": parsed.quick,
        "results": [asdict(result) | {"met": result.met} for result in results],
        "skipped": skipped,
    }
