"""`dreamland train`."""

import argparse
from pathlib import Path

from dreamland.cli import arguments
from dreamland.core import checks

_SHARED = ("steps", "batch", "learning_rate", "seed")


def _add_stage(stages: arguments.Commands, name: str, what: str) -> argparse.ArgumentParser:
    run = run_realtime if name == "realtime" else run_diffusion
    parser = arguments.command(stages, name, f"Train {what}. Run it again to resume.", run)
    parser.set_defaults(stage=name)
    parser.add_argument("--out", type=Path, required=True, help=f"folder for {name}.safetensors and the checkpoint")
    parser.add_argument("--steps", type=arguments.positive)
    parser.add_argument("--batch", type=arguments.positive, help="samples at once in each process")
    parser.add_argument("--learning-rate", type=float)
    parser.add_argument("--seed", type=int)
    arguments.add_device(parser)
    return parser


def add_to(commands: arguments.Commands) -> None:
    stages = commands.add_parser("train", help="Train a model stage.").add_subparsers(required=True, metavar="STAGE")
    parser = _add_stage(stages, "realtime", "the real-time generator on photos, or on a teacher's renders")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--photos", type=Path, help="folder of photos, with or without labels")
    source.add_argument("--teacher", type=Path, help="the output of `dreamland dataset --renderer ...`")
    parser.add_argument("--width", type=arguments.positive, help="times the channels; 2 or 3 suits a GPU")
    parser.add_argument("--streets", type=arguments.positive, help="built-in streets to draw simulator frames from")
    parser.add_argument("--features", help="a ResNet-18: a hub id or a safetensors file")
    parser.add_argument("--bf16", action="store_true", help="faster on processors that have bfloat16")
    for name, what in (("editor", "a LoRA on FLUX.1-Fill"), ("generator", "FLUX.1-Depth's widened projection")):
        parser = _add_stage(stages, name, what)
        parser.add_argument("--data", type=Path, required=True, help="the output of `dreamland dataset`")
        parser.add_argument("--model", help="a hub id or a folder")
        parser.add_argument("--accumulate", type=arguments.positive, help="batches in a step")
        parser.add_argument("--pixels", type=arguments.positive, help="in a frame, as the model sees it")
        parser.add_argument("--dtype", help="of the frozen weights")
        parser.set_defaults(rank=None)
        if name == "editor":
            parser.add_argument("--rank", type=arguments.positive)


def run_realtime(parsed: argparse.Namespace) -> None:
    checks.require("accelerate", "train")
    from dreamland.training.realtime import Recipe, train_realtime

    settings = arguments.given(parsed, *_SHARED, "width", "streets", "features", "bf16")
    recipe = Recipe(distil=parsed.teacher is not None, **settings)
    print("Wrote", train_realtime(parsed.photos or parsed.teacher, parsed.out, recipe, parsed.device))


def run_diffusion(parsed: argparse.Namespace) -> None:
    checks.require("diffusers", "diffusion")
    from dreamland.training.diffusion import train_stage

    settings = arguments.given(parsed, *_SHARED, "model", "accumulate", "pixels", "dtype", "rank")
    scores = train_stage(parsed.stage, parsed.data, parsed.out, parsed.device, **settings)
    before, after = scores["before"], scores["after"]
    print(f"Held-out loss: {before['loss']:.4f} before, {after['loss']:.4f} after, {after['shuffled']:.4f} shuffled.")
    print("Wrote", parsed.out / f"{parsed.stage}.safetensors")
