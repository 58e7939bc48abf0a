"""`dreamland demo`."""

import argparse
import warnings
from pathlib import Path

from dreamland.cli import arguments

_SCENARIO, _TRAFFIC = 4, 0.2


def add_to(commands: arguments.Commands) -> None:
    parser = arguments.command(commands, "demo", "Drive once, and write a video and a still of each stage.", run)
    parser.add_argument("--out", type=Path, default=Path("demo"), help="folder (default: demo)")
    parser.add_argument(
        "--scenario", type=arguments.value, help="a map's number, or a recorded drive's number or file name"
    )
    parser.add_argument("--seed", type=int, default=4)
    parser.add_argument("--steps", type=arguments.positive, default=250, help="at most this many, at 10 a second")
    arguments.add_drawing(parser, (288, 512))
    arguments.add_env(parser)


def run(parsed: argparse.Namespace) -> None:
    import gymnasium as gym
    from tqdm import trange

    from dreamland.agents import expert_action
    from dreamland.renderers.export import write_comparison
    from dreamland.renderers.scenery.prompts import PromptWarning

    options = arguments.env_options(parsed)
    scenario, defaults = (0, {}) if "scenarios" in options else (_SCENARIO, {"traffic_density": _TRAFFIC})
    parsed.out.mkdir(parents=True, exist_ok=True)
    print("The first run compiles the renderer, which takes about half a minute.")
    options = {**defaults, **options, "channels": ()}
    with gym.make("DreamlandDrive-v0", **options) as env:
        stages = env.get_wrapper_attr("pipeline")
        if stages.reads_prompts:  # a large model is loaded once
            options |= {"renderer": stages.generator or "sim", "editor": stages.editor}
        env.reset(seed=parsed.seed, options={"scenario": scenario if parsed.scenario is None else parsed.scenario})
        for _ in trange(parsed.steps, desc="Driving", unit="step"):
            if any(env.step(expert_action(env))[2:4]):
                break
        episode = env.get_wrapper_attr("episode")
    warnings.simplefilter("ignore", PromptWarning)  # the env has reported them
    write_comparison(
        episode,
        parsed.out,
        **{key: options[key] for key in ("size", "renderer", "editor", "device", "cameras") if key in options},
    )
    episode.save(parsed.out / "episode.npz")
    print(f"Wrote demo.mp4, demo.png and episode.npz in {parsed.out}")
