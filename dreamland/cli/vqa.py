"""`dreamland vqa`."""

import argparse
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

from dreamland.cli import arguments
from dreamland.core import checks

_RECIPE = ("epochs", "batch", "accumulate", "learning_rate", "rank", "tiles", "target", "dtype", "seed")


def _add_step(steps: arguments.Commands, name: str, summary: str, run: Any) -> argparse.ArgumentParser:
    parser = arguments.command(steps, name, f"{summary} Run it again to resume.", run)
    parser.add_argument("--out", type=Path, required=True, help="folder")
    return parser


def _add_sets(parser: argparse.ArgumentParser, split: str) -> None:
    parser.add_argument("sets", type=Path, nargs="+", help="folders, MetaVQA JSON, or InternVL JSONL or meta files")
    parser.add_argument("--images", type=Path, help="their folder, if not each file's own")
    parser.add_argument("--split", choices=("train", "test", "all"), default=split, help=f"(default: {split})")
    parser.add_argument("--limit", type=arguments.positive, help="take only this many questions, at random")


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tiles", type=arguments.positive, help="the most that a picture is cut into")
    parser.add_argument("--dtype", choices=("float32", "bfloat16"), help="of the frozen weights")
    parser.add_argument("--trust-remote-code", action="store_true", help="let code from the model's repository run")


def _add_recipe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--vlm", help="a transformers VLM (default: InternVL3-8B on a GPU, SmolVLM on a CPU)")
    parser.add_argument("--epochs", type=arguments.positive, help="(default: 2)")
    parser.add_argument("--batch", type=arguments.positive, help="questions about one picture at once (default: 8)")
    parser.add_argument("--accumulate", type=arguments.positive, help="batches in a step")
    parser.add_argument("--learning-rate", type=float)
    parser.add_argument("--rank", type=arguments.positive)
    parser.add_argument("--target", choices=("text", "letter"), help="what is taught of the right option")
    _add_model(parser)


def _add_source(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--questions", type=arguments.positive, default=1000, help="(default: 1000)")
    parser.add_argument("--photos", type=Path, help="photos with class labels, such as CamVid, to make a test set of")
    parser.add_argument("--prompt", help='time, weather and place, or "random"')
    parser.add_argument("--size", type=arguments.size, default=(288, 512), metavar="WxH")
    arguments.add_drives(parser, None, 100)
    arguments.add_device(parser)
    arguments.add_pool(parser, None)


def add_to(commands: arguments.Commands) -> None:
    steps = commands.add_parser("vqa", help="Make question sets, tune a VLM, and score it.").add_subparsers(
        required=True, metavar="STEP"
    )
    parser = _add_step(steps, "generate", "Write questions with exact answers, and their pictures.", run_generate)
    _add_source(parser)
    parser.add_argument("--renderer", type=arguments.stage, nargs="+", help="they take turns (default: realtime)")
    parser.add_argument("--test", type=float, help="the share of the questions that is for testing (default: 0.2)")
    parser.add_argument("--types", nargs="+", help="(default: all 30)")
    parser.add_argument("--per-picture", type=arguments.positive, help="questions, on average (default: 8)")
    parser.add_argument("--extras", type=int, help="bystanders added to a frame (default: 5, and 0 on recorded drives)")

    parser = _add_step(steps, "train", "Tune a LoRA on a VLM.", run_train)
    _add_sets(parser, "train")
    _add_recipe(parser)
    parser.add_argument(
        "--checkpointing", action=argparse.BooleanOptionalAction, help="of gradients (default: on a GPU)"
    )
    parser.add_argument("--seed", type=int)
    arguments.add_device(parser)

    parser = _add_step(steps, "eval", "Score a VLM, beside chance and itself with no picture.", run_eval)
    _add_sets(parser, "test")
    parser.add_argument("--method", choices=("reply", "likelihood"), default="reply")
    parser.add_argument("--no-baseline", action="store_true", help="do not ask again without the pictures")
    parser.add_argument("--threads", type=arguments.positive, help="requests to an endpoint at once (default: 4)")
    arguments.add_device(parser)
    driving = _add_step(steps, "drive", "Let a VLM drive, beside simple baselines.", run_drive)
    driving.add_argument("--episodes", type=arguments.positive, default=20, help="(default: 20)")
    driving.add_argument("--steps", type=arguments.positive, default=200, help="at most this many in each")
    driving.add_argument("--seed", type=int, default=0)
    arguments.add_drawing(driving, (288, 512))
    arguments.add_env(driving)
    for each in (parser, driving):
        arguments.add_vlm(each, "InternVL3-8B on a GPU, SmolVLM on a CPU")
        each.add_argument(
            "--max-tokens",
            type=arguments.positive,
            help="in a reply (default: 60; at an endpoint 1024, and more for a model that spends those on thinking)",
        )
        _add_model(each)

    parser = _add_step(steps, "study", "Compare tuning on simulated and on re-rendered frames.", run_study)
    _add_source(parser)
    _add_recipe(parser)
    parser.add_argument("--renderer", type=arguments.stage, help="(default: realtime)")
    parser.add_argument("--test", type=arguments.positive, help="questions in each look (default: 500)")
    parser.add_argument("--real", type=arguments.positive, help="questions about --photos (default: 160)")


def _source(parsed: argparse.Namespace) -> Any:
    from dreamland.vqa.sources import Source

    return Source(parsed.env, arguments.driving_options(parsed), parsed.steps, parsed.seed, parsed.files)


def _questions(parsed: argparse.Namespace) -> list:
    import numpy as np

    from dreamland.vqa import read_questions

    questions = [
        question.labelled(id=f"{number}/{question.id}") if len(parsed.sets) > 1 else question
        for number, path in enumerate(parsed.sets)
        for question in read_questions(path, None if parsed.split == "all" else parsed.split, parsed.images)
    ]
    return [questions[n] for n in np.sort(np.random.default_rng(0).permutation(len(questions))[: parsed.limit])]


def _model(parsed: argparse.Namespace) -> tuple[str | None, str]:
    """The model's name, unless an adapter or an endpoint has it, and the device."""
    from dreamland.renderers.devices import resolve_device
    from dreamland.vlm import default_model

    device = resolve_device(parsed.device)
    if parsed.vlm or getattr(parsed, "adapter", None) or getattr(parsed, "endpoint", None):
        return parsed.vlm, device
    print(f"Using {default_model(device)}, the default on {device}. --vlm chooses another.", file=sys.stderr)
    return default_model(device), device


def _vlm(parsed: argparse.Namespace) -> Any:
    from dreamland.vlm import load_vlm

    name, device = _model(parsed)
    options = arguments.given(parsed, "tiles", "dtype", "max_tokens", "trust_remote_code")
    return load_vlm(name, parsed.endpoint, parsed.adapter, device, **options)


def run_generate(parsed: argparse.Namespace) -> None:
    from dreamland.vqa.generate import Settings, generate
    from dreamland.vqa.photos import generate_from_photos

    chosen = arguments.given(parsed, "test", "types", "per_picture", "extras")
    settings, renderers = Settings(parsed.questions, size=parsed.size, **chosen), parsed.renderer or ["realtime"]
    if parsed.photos:
        if chosen or parsed.files or parsed.option or arguments.given(parsed, "renderer", "prompt", "scenarios", "ray"):
            raise ValueError("With --photos, only --questions, --size and --seed apply.")
        questions = generate_from_photos(parsed.photos, parsed.out, parsed.questions, parsed.size, parsed.seed)
    else:
        with closing(arguments.pool(parsed, *renderers)) as pool:
            questions = generate(parsed.out, settings, _source(parsed), pool, renderers, parsed.device)
    tested = sum(question.split == "test" for question in questions)
    print(f"Wrote {len(questions) - tested} training and {tested} test questions. See {parsed.out / 'report.html'}")


def run_train(parsed: argparse.Namespace) -> None:
    questions = _questions(parsed)
    for package in ("accelerate", "peft"):
        checks.require(package, "vqa")
    from dreamland.vqa.tuning import Recipe, tune

    name, device = _model(parsed)
    recipe = Recipe(str(name), **arguments.given(parsed, *_RECIPE))
    tune(questions, parsed.out, recipe, device, parsed.checkpointing, trust_remote_code=parsed.trust_remote_code)
    print(f"Wrote the adapter {parsed.out}. Score it with: dreamland vqa eval SET --adapter {parsed.out} --out DIR")


def run_eval(parsed: argparse.Namespace) -> None:
    from dreamland.vqa import scoring

    questions = _questions(parsed)
    if parsed.threads and not parsed.endpoint:
        raise ValueError("--threads is for an endpoint.")
    threads = parsed.threads or (4 if parsed.endpoint else 1)
    scores = scoring.evaluate(_vlm(parsed), questions, parsed.out, parsed.method, not parsed.no_baseline, threads)
    print(*reversed(scoring.tables(scores)), f"Wrote {parsed.out / 'report.html'}", sep="\n\n")


def run_drive(parsed: argparse.Namespace) -> None:
    from dreamland.vqa.driving import drive

    options = arguments.env_options(parsed)
    if not {"scenarios", "start_seed"} & set(options):
        options.setdefault("split", "test")
    print(drive(_vlm(parsed), parsed.out, options, parsed.episodes, parsed.steps, parsed.seed))


def run_study(parsed: argparse.Namespace) -> None:
    for package in ("accelerate", "peft"):
        checks.require(package, "vqa")
    from dreamland.vqa.study import Plan, study
    from dreamland.vqa.tuning import Recipe

    plan = Plan(**arguments.given(parsed, "questions", "test", "real", "photos", "renderer", "size"))
    name, device = _model(parsed)
    recipe, trust = Recipe(str(name), **arguments.given(parsed, *_RECIPE)), parsed.trust_remote_code
    if plan.photos is None:
        print("Without --photos, there is no test on real images.", file=sys.stderr)
    with closing(arguments.pool(parsed, plan.renderer)) as pool:
        table = study(plan, recipe, _source(parsed), pool, parsed.out, device, trust_remote_code=trust)
    print(table, f"Wrote {parsed.out / 'report.html'}", sep="\n")
