"""`dreamland nav`."""

import argparse
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

from dreamland.cli import arguments


def add_to(commands: arguments.Commands) -> None:
    steps = commands.add_parser("nav", help="Benchmark path planners.").add_subparsers(required=True, metavar="STEP")
    parser = arguments.command(
        steps, "bench", "Plan trips through cities, and drive them. Run it again to resume.", run
    )
    arguments.allow_negatives(parser)
    parser.add_argument("--out", type=Path, required=True, help="folder")
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    parser.add_argument("--city", **many, help="folders, or seeds of made-up cities (default: 0)")
    parser.add_argument(
        "--planner", **many, help="rrt (the default), rrtconnect, rrtstar, informedrrtstar, bitstar, or MODULE:CLASS"
    )
    trips = parser.add_argument_group("trips")
    trips.add_argument("--episodes", type=arguments.positive, help="in each city (default: 100)")
    trips.add_argument("--difficulty", choices=("easy", "medium", "hard", "mixed"))
    trips.add_argument("--episode-set", type=Path, help="the episodes.json of an earlier run")
    trips.add_argument("--start", type=arguments.numbers, metavar="X,Y", help="of one trip of your own")
    trips.add_argument("--goal", type=arguments.numbers, metavar="X,Y")
    planning = parser.add_argument_group("planning and driving")
    planning.add_argument("--robot", choices=("disc", "car"), default="disc")
    budget = planning.add_mutually_exclusive_group()
    budget.add_argument("--seconds", type=float, help="for each plan (default: 1)")
    budget.add_argument(
        "--iterations", type=arguments.positive, help="in place of seconds; a seed then repeats exactly"
    )
    planning.add_argument("--margin", type=float, help="metres kept beyond the robot's radius (default: 0.15)")
    planning.add_argument("--no-simplify", action="store_true")
    planning.add_argument("--pedestrians", type=int, default=0, help="whom the path's follower does not heed")
    planning.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--record",
        type=arguments.positive,
        nargs="?",
        const=10**9,
        metavar="N",
        help="film all drives, or each city's first N",
    )
    arguments.add_drawing(parser, (144, 256))
    arguments.add_pool(parser)


def _trips(parsed: argparse.Namespace, arenas: dict[str, Any]) -> Any:
    from dreamland.agents.planning import episodes

    given = set(arguments.given(parsed, "episodes", "difficulty", "episode_set", "start", "goal"))
    if given == {"start", "goal"}:
        return {name: [arena.trips.between(parsed.start, parsed.goal)] for name, arena in arenas.items()}
    if given - {"episodes"} == {"episode_set"}:
        return {name: own[: parsed.episodes] for name, own in episodes.read_set(parsed.episode_set, arenas).items()}
    if given <= {"episodes", "difficulty"}:
        return episodes.draw_set(arenas, parsed.episodes or 100, parsed.difficulty or "mixed")
    raise ValueError("Choose trips in one way: --episodes and --difficulty, --episode-set, or --start and --goal.")


def run(parsed: argparse.Namespace) -> None:
    from dreamland.agents.planning import Budget, benchmark, report
    from dreamland.simulators.robot.arena import arena_of

    settings = benchmark.Settings(
        budget=Budget(**arguments.given(parsed, "seconds", "iterations")),
        simplify=not parsed.no_simplify,
        drawing=arguments.given(parsed, "size", "renderer", "prompt", "device"),
        **arguments.given(parsed, "robot", "margin", "pedestrians", "seed", "record"),
    )
    names = parsed.planner or ["rrt"]
    if any(":" in name for name in names):
        sys.path.append(str(Path.cwd()))
    planners = {name: benchmark.load_planner(name, settings.simplify) for name in names}
    arenas = {
        name: arena_of(int(name) if name.isdecimal() and not Path(name).exists() else name)
        for name in parsed.city or ["0"]
    }
    with closing(arguments.pool(parsed, parsed.renderer)) as pool:
        results = benchmark.run_benchmark(arenas, _trips(parsed, arenas), planners, settings, parsed.out, pool)
    print(report.write_report(results, arenas, parsed.out), f"Wrote {parsed.out / 'report.html'}", sep="\n")
