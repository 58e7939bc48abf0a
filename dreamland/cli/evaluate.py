"""`dreamland evaluate`."""

import argparse
import json
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from dreamland.cli import arguments
from dreamland.core import checks

if TYPE_CHECKING:
    from dreamland.renderers.generators import RendererChoice


def add_to(commands: arguments.Commands) -> None:
    parser = arguments.command(commands, "evaluate", "Score renderers' realism, fidelity and flicker.", run)
    parser.add_argument("--photos", type=Path, required=True, help="real photos; the held-out ones are compared")
    parser.add_argument("--out", type=Path, required=True, help="folder for evaluation.json and evaluation.html")
    parser.add_argument(
        "--renderer", type=arguments.model, action="append", help="realtime by default; may be repeated"
    )
    arguments.add_editor(parser)
    parser.add_argument("--judges", default="auto", help="paper, dinov2, or auto: the paper's if they can be had")
    parser.add_argument("--ablate", action="store_true", help="also score each with no background editing")
    parser.add_argument("--frames", type=arguments.positive, default=4, help="of each episode (default: 4)")
    parser.add_argument("--prompt")
    parser.add_argument("--size", type=arguments.size, default=(144, 256), metavar="WxH")
    arguments.add_device(parser)
    arguments.add_drives(parser, episodes=50)
    parser.add_argument("--city", type=Path, nargs="+", help="score these cities' streets, in place of drives")
    parser.add_argument("--views", type=arguments.positive, default=100, help="of the cities, in all (default: 100)")
    arguments.add_vlm(parser)


def run(parsed: argparse.Namespace) -> None:
    checks.require("torch", "evaluate")
    from dreamland.evaluation import report, scoring
    from dreamland.renderers.devices import resolve_device

    device = resolve_device(parsed.device)
    photos = scoring.held_out_photos(parsed.photos)
    score = _score_cities if parsed.city else _score_drives
    with report.replacing_report(parsed.out) as staging:
        summary = score(parsed, photos, device, staging)
    print(summary)
    print(f"Wrote {parsed.out / report.PAGE}, which names the judges.")


def _renderers(parsed: argparse.Namespace) -> "dict[str, RendererChoice]":
    """By the names that the report gives them."""
    choices = parsed.renderer or ["realtime"]
    return {choice if isinstance(choice, str) else json.dumps(choice): choice for choice in choices}


def _score_drives(parsed: argparse.Namespace, photos: list[Path], device: str, out: Path) -> str:
    from dreamland.evaluation import report, scoring
    from dreamland.evaluation.panel import Panel

    with closing(arguments.drives(parsed, unseen=True)) as drives:
        scoring.check_counts(drives, parsed.frames)
        contenders = scoring.contenders(_renderers(parsed), parsed.editor, parsed.ablate, device)
        panel = Panel.load(parsed.judges, parsed.photos, device)
        scores = scoring.evaluate(drives, contenders, panel, photos, parsed.size, parsed.frames)
    report.write_report(out, scores, {name: contender.pictures for name, contender in contenders.items()})
    return f"{report.judges(scores)}\n{report.table(scores)}"


def _score_cities(parsed: argparse.Namespace, photos: list[Path], device: str, out: Path) -> str:
    from dreamland.cities import load_city
    from dreamland.evaluation.cities import evaluate_cities
    from dreamland.evaluation.panel import Panel
    from dreamland.renderers.pipeline import Pipeline

    if parsed.ablate or parsed.files or parsed.scenarios or parsed.option:
        raise ValueError("--ablate, --from, --scenarios and -o are for drives, so they do not go with --city.")
    cities = {str(folder): load_city(folder) for folder in parsed.city}
    pipelines = {"sim": Pipeline("sim", device=device)}
    for name, renderer in _renderers(parsed).items():
        if name != "sim":
            pipelines[name] = Pipeline(renderer, cache=False, editor=parsed.editor, device=device)
    table = evaluate_cities(
        cities,
        pipelines,
        rater=arguments.vlm(parsed) if parsed.vlm or parsed.endpoint else None,
        panel=Panel.load(parsed.judges, parsed.photos, device),
        photos=photos,
        size=parsed.size,
        views=parsed.views,
        prompt=parsed.prompt or "",
        out=out,
    )
    return str(table)
