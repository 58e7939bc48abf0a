"""`dreamland vqa`."""

import argparse
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from dreamland.cli import arguments
from dreamland.core import checks

if TYPE_CHECKING:
    from dreamland.vlm import Vlm
    from dreamland.vqa import Question
    from dreamland.vqa.sources import Source
    from dreamland.vqa.tuning import Recipe

_ENDPOINT_THREADS = 4
_RECIPE_OPTIONS = ("epochs", "batch", "accumulate", "learning_rate", "rank", "tiles", "target", "dtype", "seed")


def _add_step(
    steps: arguments.Commands, name: str, summary: str, run: Callable[[argparse.Namespace], None]
) -> argparse.ArgumentParser:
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
    parser.add_argument("--target", choices=("text", "letter", "reasoning"), help="what is taught (default: text)")
    _add_model(parser)


def _add_source(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--questions", type=arguments.positive, default=1000, help="(default: 1000)")
    parser.add_argument("--photos", type=Path, help="photos with class labels, such as CamVid, to make a test set of")
    parser.add_argument("--prompt", help='time, weather and place, or "random"')
    parser.add_argument("--size", type=arguments.size, default=(288, 512), metavar="WxH")
    parser.add_argument("--steps", type=arguments.positive, help="in a scenario (default: 900 in a city, or else 100)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--env", help="(default: DreamlandCityDrive-v0)")
    parser.add_argument(
        "--from", dest="files", type=Path, nargs="+", default=[], help="episode files, in place of an env"
    )
    arguments.add_env(parser)
    arguments.add_device(parser)
    arguments.add_pool(parser, None)


def _add_scored_model(parser: argparse.ArgumentParser) -> None:
    arguments.add_vlm(parser, "InternVL3-8B on a GPU, SmolVLM on a CPU")
    parser.add_argument(
        "--max-tokens",
        type=arguments.positive,
        help="in a reply (default: 60; at an endpoint 1024, and more for a model that spends those on thinking)",
    )
    _add_model(parser)


def _add_generate(steps: arguments.Commands) -> None:
    parser = _add_step(steps, "generate", "Write questions with exact answers, and their pictures.", run_generate)
    _add_source(parser)
    parser.add_argument("--renderer", type=arguments.model, nargs="+", help="they take turns (default: realtime)")
    parser.add_argument("--test", type=float, help="the share of the questions that is for testing (default: 0.2)")
    parser.add_argument("--types", nargs="+", help="(default: all)")
    parser.add_argument(
        "--per-picture", type=arguments.positive, help="questions about a moment, on average (default: 8)"
    )
    parser.add_argument(
        "--extras", type=int, help="bystanders added to a frame, in lanes and on pavements (default: 0)"
    )


def _add_train(steps: arguments.Commands) -> None:
    parser = _add_step(steps, "train", "Tune a LoRA on a VLM.", run_train)
    _add_sets(parser, "train")
    _add_recipe(parser)
    parser.add_argument(
        "--checkpointing",
        action=argparse.BooleanOptionalAction,
        help="of gradients (default: for a large model on a GPU)",
    )
    parser.add_argument("--seed", type=int)
    arguments.add_device(parser)


def _add_eval(steps: arguments.Commands) -> None:
    parser = _add_step(steps, "eval", "Score a VLM, beside chance and itself with no picture.", run_eval)
    _add_sets(parser, "test")
    parser.add_argument("--method", choices=("reply", "likelihood"), default="reply")
    parser.add_argument("--no-baseline", action="store_true", help="do not ask again without the pictures")
    parser.add_argument("--threads", type=arguments.positive, help="requests to an endpoint at once (default: 4)")
    arguments.add_device(parser)
    _add_scored_model(parser)


def _add_drive(steps: arguments.Commands) -> None:
    parser = _add_step(steps, "drive", "Let a VLM drive, beside simple baselines.", run_drive)
    parser.add_argument("--episodes", type=arguments.positive, default=20, help="(default: 20)")
    parser.add_argument("--steps", type=arguments.positive, default=200, help="at most this many in each")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--env", default="DreamlandDrive-v0", help="or DreamlandCityDrive-v0")
    parser.add_argument("--method", choices=("reply", "likelihood"), default="reply")
    arguments.add_drawing(parser, (288, 512))
    arguments.add_env(parser)
    _add_scored_model(parser)


def _add_study(steps: arguments.Commands) -> None:
    parser = _add_step(steps, "study", "Compare tuning on simulated and on re-rendered frames.", run_study)
    _add_source(parser)
    _add_recipe(parser)
    parser.add_argument("--renderer", type=arguments.model, help="(default: realtime)")
    parser.add_argument("--test", type=arguments.positive, help="questions in each look (default: 500)")
    parser.add_argument("--real", type=arguments.positive, help="questions about --photos (default: 160)")
    parser.add_argument("--per-picture", type=arguments.positive, help="questions about a moment (default: 8)")
    parser.add_argument("--types", nargs="+", help="(default: all)")
    parser.add_argument("--seeds", type=arguments.positive, help="adapters that each arm tunes (default: 3)")
    parser.add_argument("--at-once", type=arguments.positive, default=1, help="processes that tune (default: 1)")


def add_to(commands: arguments.Commands) -> None:
    steps = arguments.group(commands, "vqa", "Make question sets, tune a VLM, and score it.")
    for add_step in (_add_generate, _add_train, _add_eval, _add_drive, _add_study):
        add_step(steps)


def _source(parsed: argparse.Namespace) -> "Source":
    from dreamland.vqa.sources import Source

    return Source(
        parsed.env, arguments.driving_options(parsed), steps=parsed.steps, seed=parsed.seed, files=parsed.files
    )


def _questions(parsed: argparse.Namespace) -> list["Question"]:
    import numpy as np

    from dreamland.vqa import read_questions

    split = None if parsed.split == "all" else parsed.split
    questions = []
    for number, path in enumerate(parsed.sets):
        for question in read_questions(path, split, parsed.images):
            # Two sets may use one id.
            questions.append(question.labelled(id=f"{number}/{question.id}") if len(parsed.sets) > 1 else question)
    chosen = np.random.default_rng(0).permutation(len(questions))[: parsed.limit]
    return [questions[index] for index in sorted(chosen)]


def _announced_default_model(device: str) -> str:
    from dreamland.vlm import default_model

    model = default_model(device)
    print(f"Using {model}, the default on {device}. --vlm chooses another.", file=sys.stderr)
    return model


def _device(parsed: argparse.Namespace) -> str:
    from dreamland.renderers.devices import resolve_device

    return resolve_device(parsed.device)


def _recipe(parsed: argparse.Namespace) -> "Recipe":
    for package in ("accelerate", "peft"):
        checks.require(package, "vqa")
    from dreamland.vqa.tuning import Recipe

    model = parsed.vlm or _announced_default_model(_device(parsed))
    return Recipe(model, **arguments.given(parsed, *_RECIPE_OPTIONS))


def _scored_model(parsed: argparse.Namespace) -> "Vlm":
    from dreamland.vlm import load_vlm

    options = arguments.given(parsed, "tiles", "dtype", "max_tokens", "trust_remote_code")
    if parsed.endpoint:
        return load_vlm(parsed.vlm, parsed.endpoint, parsed.adapter, **options)
    device = _device(parsed)
    model = parsed.vlm
    if not model and not parsed.adapter:  # an adapter names its own
        model = _announced_default_model(device)
    return load_vlm(model, adapter=parsed.adapter, device=device, **options)


def run_generate(parsed: argparse.Namespace) -> None:
    from dreamland.vqa.generate import Settings, generate
    from dreamland.vqa.photos import generate_from_photos

    set_options = arguments.given(parsed, "test", "types", "per_picture", "extras")
    settings = Settings(parsed.questions, size=parsed.size, **set_options)
    if parsed.photos:
        scene_options = arguments.given(parsed, "renderer", "prompt", "env", "steps", "scenarios", "ray")
        if set_options or scene_options or parsed.files or parsed.option:
            raise ValueError("With --photos, only --questions, --size and --seed apply.")
        questions = generate_from_photos(parsed.photos, parsed.out, parsed.questions, parsed.size, parsed.seed)
    else:
        renderers = parsed.renderer or ["realtime"]
        with closing(arguments.pool(parsed, *renderers)) as pool:
            questions = generate(parsed.out, settings, _source(parsed), pool, renderers, parsed.device)
    splits = Counter(question.split for question in questions)
    print(f"Wrote {splits['train']} training and {splits['test']} test questions. See {parsed.out / 'report.html'}")


def run_train(parsed: argparse.Namespace) -> None:
    questions = _questions(parsed)
    recipe = _recipe(parsed)
    from dreamland.vqa.tuning import tune

    tune(questions, parsed.out, recipe, parsed.device, parsed.checkpointing, parsed.trust_remote_code)
    print(f"Wrote the adapter {parsed.out}. Score it with: dreamland vqa eval SET --adapter {parsed.out} --out DIR")


def run_eval(parsed: argparse.Namespace) -> None:
    from dreamland.vqa import scoring

    if parsed.threads and not parsed.endpoint:
        raise ValueError("--threads is for an endpoint.")
    questions = _questions(parsed)
    scores = scoring.evaluate(
        _scored_model(parsed),
        questions,
        parsed.out,
        method=parsed.method,
        baseline=not parsed.no_baseline,
        threads=parsed.threads or (_ENDPOINT_THREADS if parsed.endpoint else 1),
    )
    # The overall table comes last, where it stays on the screen.
    print(*reversed(scoring.tables(scores)), f"Wrote {parsed.out / 'report.html'}", sep="\n\n")


def run_drive(parsed: argparse.Namespace) -> None:
    from dreamland.envs.job_options import with_default_split
    from dreamland.vqa.driving import drive

    options = with_default_split(arguments.env_options(parsed), "test")
    chosen = arguments.given(parsed, "episodes", "steps", "seed", "env", "method")
    print(drive(_scored_model(parsed), parsed.out, options, **chosen))


def run_study(parsed: argparse.Namespace) -> None:
    recipe = _recipe(parsed)
    from dreamland.vqa.study import Plan, study

    plan = Plan(
        **arguments.given(
            parsed, "questions", "test", "real", "photos", "renderer", "size", "per_picture", "types", "seeds"
        )
    )
    if plan.photos is None:
        print("Without --photos, there is no test on real images.", file=sys.stderr)
    with closing(arguments.pool(parsed, plan.renderer)) as pool:
        table = study(
            plan, recipe, _source(parsed), pool, parsed.out, parsed.device, parsed.trust_remote_code, parsed.at_once
        )
    print(table, f"Wrote {parsed.out / 'report.html'}", sep="\n")
