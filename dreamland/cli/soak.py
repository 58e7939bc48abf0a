"""`dreamland soak`."""

import argparse
from contextlib import nullcontext
from pathlib import Path

from dreamland.cli import arguments
from dreamland.core import checks
from dreamland.core.folders import output_file
from dreamland.core.formats import Format
from dreamland.core.outputs import write_json
from dreamland.core.unrecorded import json_object

FORMAT = Format("dreamland-soak", 1, "the report of `dreamland soak`")


def add_to(commands: arguments.Commands) -> None:
    parser = arguments.command(commands, "soak", "Run every env for long, and check that nothing leaks.", run)
    parser.add_argument("--steps", type=arguments.positive, default=200_000, help="over all envs (default: 200000)")
    parser.add_argument("--resets", type=arguments.positive, default=2000, help="(default: 2000)")
    parser.add_argument("--cycles", type=arguments.positive, default=100, help="of making and closing (default: 100)")
    parser.add_argument("--only", nargs="+", metavar="ENV")
    parser.add_argument("--json", type=Path, help="also write the results here")
    arguments.add_device(parser)


def _is_report(path: Path) -> bool:
    stored = json_object(path)
    return FORMAT.matches(stored) or set(stored) == {"runs", "cycles", "left", "skipped", "passed"}  # as 0.2.0 wrote it


def run(parsed: argparse.Namespace) -> int:
    from dreamland.bench import soak

    for name in parsed.only or []:
        checks.choice("env", name, soak.ENVS)
    with output_file(parsed.json, _is_report) if parsed.json else nullcontext() as scratch:
        report = soak.soak(parsed.steps, parsed.resets, parsed.cycles, parsed.device, parsed.only)
        if scratch:
            write_json(scratch, FORMAT.header() | report)
    print(soak.table(report))
    print(f"Left by {parsed.cycles} cycles:", ", ".join(f"{count} {what}" for what, count in report["left"].items()))
    for name, reason in report["skipped"].items():
        print(f"Skipped {name}: {reason}")
    print("Passed." if report["passed"] else "FAILED.")
    return 0 if report["passed"] else 1
