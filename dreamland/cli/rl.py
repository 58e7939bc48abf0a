"""`dreamland rl`."""

import argparse
from pathlib import Path

from dreamland.cli import arguments

_OBSERVATIONS = {"image": ["image"], "state": ["lidar"]}


def add_to(commands: arguments.Commands) -> None:
    steps = arguments.group(commands, "rl", "Train and score policies.")
    train = arguments.command(
        steps, "train", "Train PPO or SAC. Run it again, with more steps if you like, to resume.", run_train
    )
    train.add_argument("--algorithm", choices=("ppo", "sac"), default="ppo")
    train.add_argument(
        "--observation", choices=_OBSERVATIONS, default="image", help="state means state and lidar, with no pixels"
    )
    train.add_argument("--steps", type=arguments.positive, default=200_000, help="in all")
    train.add_argument("--envs", type=arguments.positive, default=4)
    train.add_argument("--checkpoint-every", type=arguments.positive, default=10_000, metavar="STEPS")

    score = arguments.command(steps, "eval", "Score a policy on test scenarios.", run_eval)
    score.add_argument("policy", help="a folder from `rl train`, or expert, random or straight")
    score.add_argument("--episodes", type=arguments.positive, default=50)
    score.add_argument("--videos", type=int, default=1, help="how many episodes to film")
    score.add_argument("--blank", action="store_true", help="show the policy zeros in place of pixels")

    for parser in (train, score):
        parser.add_argument("--out", type=Path, required=True, help="folder")
        parser.add_argument("--env", help="any Dreamland env; by default the run's, or DreamlandDrive-v0")
        parser.add_argument("--seed", type=int, default=0)
        arguments.add_drawing(parser, None)
        arguments.add_env(parser)


def run_train(parsed: argparse.Namespace) -> None:
    from dreamland.agents.train import RunSettings, train

    options = {"channels": _OBSERVATIONS[parsed.observation]} | arguments.env_options(parsed)
    settings = RunSettings(
        algorithm=parsed.algorithm,
        env=options,
        num_envs=parsed.envs,
        seed=parsed.seed,
        env_id=parsed.env or "DreamlandDrive-v0",
    )
    train(settings, parsed.out, parsed.steps, parsed.checkpoint_every)
    print(f"Score it with: dreamland rl eval {parsed.out} --out {parsed.out / 'eval'}")


def run_eval(parsed: argparse.Namespace) -> None:
    from dreamland.agents.evaluate import evaluate

    report = evaluate(
        parsed.policy,
        arguments.env_options(parsed),
        parsed.out,
        episodes=parsed.episodes,
        seed=parsed.seed,
        blank=parsed.blank,
        videos=parsed.videos,
        env_id=parsed.env,
    )
    scenarios = len({row["scenario"] for row in report["episodes"]})
    note = f"95% interval over {scenarios} scenarios" if scenarios > 1 else "on one scenario, which gives no interval"
    print(f"{'':26}{'mean':>8}  {note}")
    for name, score in report["scores"].items():
        interval = "" if score["low"] is None else f"  {score['low']:.2f} to {score['high']:.2f}"
        print(f"{name:26}{score['mean']:8.2f}{interval}")
