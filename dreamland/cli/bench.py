"""`dreamland bench`."""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

from dreamland.cli import arguments
from dreamland.core.folders import output_file
from dreamland.core.formats import Format
from dreamland.core.outputs import write_json
from dreamland.core.unrecorded import json_object

FORMAT = Format("dreamland-bench", 1, "the report of `dreamland bench`")
PARTS = ("env", "vector", "opengl", "renderer", "city", "nav")


def add_to(commands: arguments.Commands) -> None:
    parser = arguments.command(commands, "bench", "Measure speed beside stock MetaDrive and OpenGL.", run)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="only the first two need MetaDrive")
    parser.add_argument("--episode", type=Path, help="draw this recorded episode in place of the built-in streets")
    parser.add_argument("--quick", action="store_true", help="a few seconds of each part, too short to quote")
    parser.add_argument("--json", type=Path, help="write the JSON here, rather than printing it")
    arguments.add_device(parser)


def run(parsed: argparse.Namespace) -> None:

    if parsed.json is None:
        print(json.dumps(_measure(parsed)))
        return
    with output_file(parsed.json, _is_report) as scratch:
        write_json(scratch, _measure(parsed))


def _is_report(path: Path) -> bool:
    stored = json_object(path)
    return FORMAT.matches(stored) or set(stored) == {"hardware", "quick", "results", "skipped"}  # as 0.2.0 wrote it


def _measure(parsed: argparse.Namespace) -> dict[str, object]:
    """Measure each part, print the table, and return the report."""
    from dreamland.bench import cities, drawing, navigation, results, stepping
    from dreamland.renderers.devices import resolve_device
    from dreamland.world import Episode

    device = resolve_device(parsed.device)
    quick = parsed.quick
    episodes = [Episode.load(parsed.episode)] if parsed.episode else drawing.streets()
    parts = {
        "env": stepping.single_env(1 if quick else 12),
        "vector": stepping.vector_env(20 if quick else 500),
        "opengl": drawing.against_opengl(episodes, 6 if quick else 150),
        "renderer": drawing.throughput(episodes, device, 0.1 if quick else 3.0),
        "city": cities.cities(episodes, 150 if quick else 600, 6 if quick else 150),
        "nav": navigation.navigation(1 if quick else 45),
    }
    measured: list[results.Result] = []
    skipped = {}
    for name in dict.fromkeys(parsed.only):
        print(f"Measuring: {name}", file=sys.stderr)
        try:
            measured += parts[name]
        except (ModuleNotFoundError, OSError) as error:
            skipped[name] = str(error)
            print(f"Skipped {name}: {error}", file=sys.stderr)
    rows = [{**asdict(result), "met": result.met} for result in measured]
    print(results.table(measured))
    return FORMAT.header() | {"hardware": results.hardware(device), "quick": quick, "results": rows, "skipped": skipped}
