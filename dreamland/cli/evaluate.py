"""`dreamland evaluate`."""

import argparse
import json
from contextlib import closing
from pathlib import Path
from typing import Any

from dreamland.cli import arguments
from dreamland.core import checks


def add_to(commands: arguments.Commands) -> None:
    parser = arguments.command(commands, "evaluate", "Score renderers' realism, fidelity and flicker.", run)
    parser.add_argument("--photos", type=Path, required=True, help="real photos; the held-out ones are compared")
    parser.add_argument("--out", type=Path, required=True, help="folder for evaluation.json and evaluation.html")
    parser.add_argument(
        "--renderer", type=arguments.stage, action="append", help="realtime by default; may be repeated"
    )
    arguments.add_editor(parser)
    parser.add_argument("--judges", default="auto", help="paper, dinov2, or auto: the paper's if they can be had")
    parser.add_argument("--ablate", action="store_true", help="also score each with no background editing")
    parser.add_argument("--frames", type=arguments.positive, default=4, help="of each episode (default: 4)")
    parser.add_argument("--prompt")
    parser.add_argument("--size", type=arguments.size, default=(144, 256), metavar="WxH")
    arguments.add_device(parser)
    arguments.add_drives(parser, 50)
    parser.add_argument("--city", type=Path, nargs="+", help="score these cities' streets, in place of drives")
    parser.add_argument("--views", type=arguments.positive, default=100, help="of the cities, in all (default: 100)")
    arguments.add_vlm(parser)


def run(parsed: argparse.Namespace) -> None:
    checks.require("torch", "evaluate")
    from dreamland.evaluation import report, scoring
    from dreamland.evaluation.panel import Panel
    from dreamland.renderers.devices import resolve_device

    device, photos = resolve_device(parsed.device), scoring.held_out_photos(parsed.photos)
    parsed.out.mkdir(parents=True, exist_ok=True)
    renderers = {name if isinstance(name, str) else json.dumps(name): name for name in parsed.renderer or ["realtime"]}
    if parsed.city:
        return _run_cities(parsed, renderers, photos, device)
    with closing(arguments.drives(parsed, unseen=True)) as drives:
        field = scoring.contenders(renderers, parsed.editor, parsed.ablate, device)
        panel = Panel.load(parsed.judges, parsed.photos, device)
        scores = scoring.evaluate(drives, field, panel, photos, parsed.size, parsed.frames)
    report.write_report(parsed.out, scores, {name: contender.pictures for name, contender in field.items()})
    print(report.judges(scores), report.table(scores), f"Wrote {parsed.out / 'evaluation.html'}", sep="\n")


def _run_cities(parsed: argparse.Namespace, renderers: dict[str, Any], photos: list[Path], device: str) -> None:
    from dreamland.cities import load_city
    from dreamland.evaluation.cities import evaluate_cities
    from dreamland.evaluation.panel import Panel
    from dreamland.renderers.pipeline import Pipeline

    if parsed.ablate or parsed.files or parsed.scenarios or parsed.option:
        raise ValueError("--ablate, --from, --scenarios and -o are for drives, so they do not go with --city.")
    cities = {str(folder): load_city(folder) for folder in parsed.city}
    pipelines = {"sim": Pipeline("sim", device=device)}
    pipelines |= {name: Pipeline(r, False, parsed.editor, device=device) for name, r in renderers.items() if r != "sim"}
    rater = arguments.vlm(parsed) if parsed.vlm or parsed.endpoint else None
    panel, prompt = Panel.load(parsed.judges, parsed.photos, device), parsed.prompt or ""
    print(evaluate_cities(cities, pipelines, panel, photos, parsed.size, parsed.views, prompt, rater, parsed.out))
    print(f"Wrote {parsed.out / 'evaluation.html'}, which names the judges.")
