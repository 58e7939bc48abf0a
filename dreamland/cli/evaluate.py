"""`dreamland evaluate`."""

import argparse
import json
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from dreamland.cli import arguments
from dreamland.core import checks
from dreamland.core.formats import JsonObject

if TYPE_CHECKING:
    from dreamland.evaluation.transfer import DecodedFold
    from dreamland.renderers.generators import RendererChoice
    from dreamland.renderers.pipeline import Pipeline


def add_to(commands: arguments.Commands) -> None:
    parser = arguments.command(commands, "evaluate", "Score what frames teach, and their realism and flicker.", run)
    parser.add_argument("--photos", type=Path, required=True, help="real photos; the held-out ones are compared")
    parser.add_argument("--out", type=Path, required=True, help="folder for evaluation.json and evaluation.html")
    parser.add_argument(
        "--renderer", type=arguments.model, action="append", help="realtime by default; may be repeated"
    )
    arguments.add_editor(parser)
    parser.add_argument("--only", choices=("transfer", "judges"), help="by default both, if the photos have labels")
    parser.add_argument("--videos", nargs="+", default=[], help="of the photos, to score transfer on (default: all)")
    parser.add_argument("--cameras", default="front", choices=("front", "dashcam"), help="the rig, for transfer")
    parser.add_argument(
        "--transfer-episodes", type=arguments.positive, default=200, help="to learn from, at most (default: 200)"
    )
    parser.add_argument("--transfer-steps", type=arguments.positive, default=700, help="of learning (default: 700)")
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
    from dreamland.evaluation import report
    from dreamland.renderers.devices import resolve_device

    device = resolve_device(parsed.device)
    score = _score_cities if parsed.city else _score_drives
    with report.replacing_report(parsed.out) as staging:
        summary = score(parsed, device, staging)
    print(summary)
    print(f"Wrote {parsed.out / report.PAGE}.")


def _renderers(parsed: argparse.Namespace) -> "dict[str, RendererChoice]":
    """By the names that the report gives them."""
    choices = parsed.renderer or ["realtime"]
    return {choice if isinstance(choice, str) else json.dumps(choice): choice for choice in choices}


def _names_a_rater(parsed: argparse.Namespace) -> bool:
    return bool(parsed.vlm or parsed.endpoint or parsed.adapter)


def _folds(parsed: argparse.Namespace) -> "dict[str, DecodedFold]":
    """Those to score transfer on. Photos that cannot give that score are an error only if it was asked for."""
    from dreamland.evaluation.transfer import folds_of, read_folds

    if parsed.only == "judges":
        return {}
    try:
        folds = folds_of(parsed.photos, parsed.videos)
    except ValueError as error:
        if parsed.only or parsed.videos:
            raise
        print(f"There is no transfer score. {error}")
        return {}
    return read_folds(folds)


def _score_transfer(
    parsed: argparse.Namespace, folds: "dict[str, DecodedFold]", pipelines: "dict[str, Pipeline]", device: str
) -> JsonObject:
    from dreamland.evaluation.transfer import draw_lessons, transfer
    from dreamland.world.camera import Rig

    more_episodes = argparse.Namespace(**vars(parsed) | {"episodes": parsed.transfer_episodes})
    with closing(arguments.drives(more_episodes, unseen=True)) as drives:
        lessons = draw_lessons(drives, pipelines, Rig(parsed.cameras, parsed.size), parsed.frames)
    source = {"episodes": len(drives), "frames": len(drives) * parsed.frames, "cameras": parsed.cameras}
    return source | transfer(lessons, folds, parsed.transfer_steps, device)


def _score_drives(parsed: argparse.Namespace, device: str, out: Path) -> str:
    from dreamland.evaluation import report, scoring
    from dreamland.evaluation.panel import Panel

    if _names_a_rater(parsed):
        raise ValueError("--vlm, --endpoint and --adapter rate a city's streets, so they go only with --city.")
    folds = _folds(parsed)
    pipelines = scoring.load_pipelines(_renderers(parsed), parsed.editor, device)
    scores = scoring.FORMAT.header() | {"size": parsed.size}
    pictures = {}
    if parsed.only != "transfer":
        photos = scoring.held_out_photos(parsed.photos)
        with closing(arguments.drives(parsed, unseen=True)) as drives:
            scoring.check_counts(drives, parsed.frames)
            contenders = scoring.contenders(pipelines, parsed.ablate, device)
            panel = Panel.load(parsed.judges, parsed.photos, device)
            scores |= scoring.evaluate(drives, contenders, panel, photos, parsed.size, parsed.frames)
        pictures = {name: contender.pictures for name, contender in contenders.items()}
    if folds:
        scores["transfer"] = _score_transfer(parsed, folds, pipelines, device)
    report.write_report(out, scores, pictures)
    return "\n".join(map(str, report.sections(scores)))


def _score_cities(parsed: argparse.Namespace, device: str, out: Path) -> str:
    from dreamland.cities import load_city
    from dreamland.evaluation.cities import evaluate_cities
    from dreamland.evaluation.panel import Panel
    from dreamland.evaluation.scoring import held_out_photos, load_pipelines

    if parsed.ablate or parsed.files or parsed.scenarios or parsed.option or parsed.only == "transfer":
        raise ValueError(
            "--ablate, --from, --scenarios, -o and the transfer score are for drives, so they do not go with --city. "
            "To drive in a city, give --env DreamlandCityDrive-v0 -o city=FOLDER."
        )
    photos = held_out_photos(parsed.photos)
    cities = {str(folder): load_city(folder) for folder in parsed.city}
    table = evaluate_cities(
        cities,
        load_pipelines(_renderers(parsed), parsed.editor, device),
        rater=arguments.vlm(parsed) if _names_a_rater(parsed) else None,
        panel=Panel.load(parsed.judges, parsed.photos, device),
        photos=photos,
        size=parsed.size,
        views=parsed.views,
        prompt=parsed.prompt or "",
        out=out,
    )
    return str(table)
