"""`dreamland nav`."""

import argparse
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from dreamland.cli import arguments

if TYPE_CHECKING:
    from dreamland.agents.planning.episodes import EpisodeSet
    from dreamland.simulators.robot.arena import Arena

_ALL = 10**9  # episodes to film


def add_to(commands: arguments.Commands) -> None:
    steps = arguments.group(commands, "nav", "Benchmark path planners.")
    parser = arguments.command(
        steps, "bench", "Plan trips through cities, and drive them. Run it again to resume.", run
    )
    arguments.allow_negatives(parser)
    parser.add_argument("--out", type=Path, required=True, help="folder")
    parser.add_argument("--city", nargs="+", action="extend", help="folders, or seeds of made-up cities (default: 0)")
    parser.add_argument(
        "--planner",
        nargs="+",
        action="extend",
        help="rrt (the default), rrtconnect, rrtstar, informedrrtstar, bitstar, or MODULE:CLASS",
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
        const=_ALL,
        metavar="N",
        help="film all drives, or each city's first N",
    )
    arguments.add_drawing(parser, (144, 256))
    arguments.add_pool(parser)


def _trips(parsed: argparse.Namespace, arenas: "dict[str, Arena]") -> "EpisodeSet":
    from dreamland.agents.planning import episodes

    given = set(arguments.given(parsed, "episodes", "difficulty", "episode_set", "start", "goal"))
    if given == {"start", "goal"}:
        return {name: [arena.trips.between(parsed.start, parsed.goal)] for name, arena in arenas.items()}
    if given - {"episodes"} == {"episode_set"}:
        stored = episodes.read_set(parsed.episode_set, arenas)
        return {name: trips[: parsed.episodes] for name, trips in stored.items()}
    if given <= {"episodes", "difficulty"}:
        return episodes.draw_set(arenas, parsed.episodes or 100, parsed.difficulty or "mixed")
    raise ValueError("Choose trips in one way: --episodes and --difficulty, --episode-set, or --start and --goal.")


def _arena(name: str) -> "Arena":
    """The city in a folder or, for a number that names no folder, the made-up city of that seed."""
    from dreamland.simulators.robot.arena import arena_of

    is_seed = name.isdecimal() and not Path(name).exists()
    return arena_of(int(name) if is_seed else name)


def run(parsed: argparse.Namespace) -> None:
    from dreamland.agents.planning import Budget, benchmark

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
    arenas = {name: _arena(name) for name in parsed.city or ["0"]}
    trips = _trips(parsed, arenas)
    inputs = [parsed.episode_set] if parsed.episode_set else []
    with closing(arguments.pool(parsed, parsed.renderer or "realtime")) as pool:
        table = benchmark.run_benchmark(arenas, trips, planners, settings, parsed.out, pool, inputs)
    print(table)
    print(f"Wrote {parsed.out / 'report.html'}")
