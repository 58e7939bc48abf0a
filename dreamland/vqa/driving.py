"""`dreamland vqa drive`: MetaVQA's closed loop, in which a VLM picks a driving action every half second."""

import math
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from tqdm import tqdm

from dreamland.agents import expert_action
from dreamland.core import checks
from dreamland.core.outputs import claim, read_json, write_json
from dreamland.datasets.drives import DRIVE
from dreamland.jobs import intervals
from dreamland.jobs.pages import Table, write_page
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import Shot
from dreamland.simulators.recordings.recording import Recording
from dreamland.vlm import Vlm
from dreamland.vqa import measures
from dreamland.vqa.marks import draw_marks
from dreamland.vqa.parsing import parse_answer
from dreamland.vqa.records import with_options
from dreamland.vqa.survey import mark_frame, still_marks
from dreamland.vqa.views import ACTIONS
from dreamland.world import geometry
from dreamland.world.actors import xy

FORMAT, VERSION = "dreamland-vqa-drive", 1
_HOLD, _UNPARSED = 0.5, "KEEP_STRAIGHT"  # s; and what is done when a reply cannot be read
_LOOK_AHEAD = 15.0  # m along the route
_AHEAD, _BESIDE = math.radians(8), math.radians(100)
_RATES, _MEANS = ("collision", "off_road"), ("completion", "reward", "ade", "fde")
Driver = Callable[[Any, dict, np.random.Generator], str | None]  # from an env and its observation to an action's name


def _direction(pose: np.ndarray, point: np.ndarray) -> str:
    turn = geometry.bearing(pose.tolist(), point)
    if abs(turn) < _AHEAD:
        return "straight ahead"
    return "behind us" if abs(turn) > _BESIDE else f"to the {'left' if turn > 0 else 'right'}"


def question(ego: np.ndarray, route: np.ndarray, completion: float) -> tuple[str, dict[str, str]]:
    """A procedural route winds, so the way to go next is given besides the destination."""
    pose, length = np.array([*xy(ego), ego["heading"]]), geometry.arc_lengths(route)[-1]
    waypoint = geometry.points_along(route, np.array(completion * length + _LOOK_AHEAD))
    text = (
        f"We are driving at {ego['speed']:.0f} m/s. Our destination is {_direction(pose, route[-1])}, "
        f"{measures.distance_bin(math.dist(pose[:2], route[-1]), 0)}, "
        f"and the route leads {_direction(pose, waypoint)}. "
        f"What should we do for the next {_HOLD} s, to get there on the road and without a collision?"
    )
    return with_options(text, [action.meaning for action in ACTIONS.values()])


def vlm_driver(vlm: Vlm, renderer: CpuRenderer) -> Driver:
    def choose(env: Any, observation: dict, rng: np.random.Generator) -> str | None:
        run = env.session.run
        still = mark_frame(renderer, Shot(run.stage, run.frame.actors, env.camera, rider=0), rng)
        text, options = question(run.frame.actors[0], env.scene.route, run.frame.info["route_completion"])
        letter = parse_answer(vlm.ask(text, [draw_marks(observation["image"], still_marks(still))]), options)
        return letter and dict(zip(options, ACTIONS, strict=True))[letter]

    return choose


BASELINES: dict[str, Driver] = {
    "straight": lambda *_: "KEEP_STRAIGHT",
    "brake": lambda *_: "BRAKE",
    "random": lambda env, observation, rng: str(rng.choice(list(ACTIONS))),
}


def displacement(path: np.ndarray, reference: np.ndarray) -> tuple[float, float]:
    """The mean and the last distance between two paths (steps, 2). The shorter one waits at its end."""
    steps = np.arange(max(len(path), len(reference)))
    gaps = np.hypot(*(path.take(steps, 0, mode="clip") - reference.take(steps, 0, mode="clip")).T)
    return float(gaps.mean()), float(gaps[-1])


def _reference(env: Any, scenario: int, seed: int, steps: int) -> np.ndarray:
    """Where the recorded driver went, or else the expert."""
    files = env.session.options.pool.files
    if files:
        frames = Recording(files[scenario]).episode().frames[: steps + 1]
    else:
        env.reset(seed=seed, options={"scenario": scenario})
        for _ in range(steps):
            if any(env.step(expert_action(env))[2:4]):
                break
        frames = env.episode.frames
    return np.array([xy(table[0]) for table in frames])


def _drive(env: Any, driver: Driver, scenario: int, seed: int, reference: np.ndarray) -> dict[str, Any]:
    """It has as long as the reference took. Only the frames that are looked at are re-rendered."""
    base, rng = env.unwrapped, np.random.default_rng(seed)
    observation, info = env.reset(seed=seed, options={"scenario": scenario})
    hold, reward, collision, chosen = max(round(_HOLD / base.episode.dt), 1), 0.0, False, []
    for step in range(len(reference) - 1):
        if step % hold == 0:
            chosen.append(driver(base, observation, rng))
        stepped = env if (step + 1) % hold == 0 else base
        observation, gain, *ends, info = stepped.step(np.array(ACTIONS[chosen[-1] or _UNPARSED].controls))
        reward += gain
        collision |= any(info.get(f"crash_{what}") for what in ("vehicle", "object", "human", "building"))
        if any(ends):
            break
    ade, fde = displacement(np.array([xy(table[0]) for table in base.episode.frames]), reference)
    row = {"scenario": scenario, "collision": collision, "off_road": bool(info["out_of_road"]), "reward": reward}
    return row | {
        "completion": float(np.clip(info["route_completion"], 0, 1)),
        "ade": ade,
        "fde": fde,
        "actions": chosen,
    }


def _summary(rows: list[dict[str, Any]]) -> dict[str, Any]:
    actions = [action for row in rows for action in row["actions"]]
    return (
        {key: intervals.rate([row[key] for row in rows]) for key in _RATES}
        | {key: intervals.resampled_mean([row[key] for row in rows]) for key in _MEANS}
        | {"unparsed": actions.count(None), "decisions": len(actions)}
    )


def drive(vlm: Vlm, out: Path, options: dict[str, Any], episodes: int = 20, steps: int = 200, seed: int = 0) -> Table:
    """Score a VLM and the baselines on the same scenarios. `options` are the env's."""
    if taken := {"discrete_action", "channels"} & set(options):
        raise ValueError(f"The closed loop sets {' and '.join(sorted(taken))} itself.")
    job = {
        "format": FORMAT,
        "version": VERSION,
        "model": vlm.name,
        "steps": steps,
        "seed": checks.integer("seed", seed, 0),
    }
    with closing(gym.make(DRIVE, **options)) as env, closing(CpuRenderer(1)) as renderer:
        drivers = {"model": vlm_driver(vlm, renderer), **BASELINES}
        rows: dict[str, list] = {name: [] for name in drivers}
        identity = {"options": options, "settings": getattr(vlm, "settings", None)}
        claim(out / "parts" / "job.json", job | identity, "episode*.json", "../results.json", "../report.html")
        for number, scenario in enumerate(tqdm(env.get_wrapper_attr("scenario_numbers")[:episodes], "Driving")):
            path = out / "parts" / f"episode{number}.json"
            if not path.exists():
                reference = _reference(env.unwrapped, scenario, seed + number, steps)
                write_json(
                    path, {n: _drive(env, own, scenario, seed + number, reference) for n, own in drivers.items()}
                )
            for name, row in read_json(path).items():
                rows[name].append(row)
    summary = {name: _summary(own) for name, own in rows.items()}
    write_json(out / "results.json", job | {"summary": summary, "episodes": rows})
    headings = ["Driver", "Collision %", "Off road %", "Completion %", "Reward", "ADE m", "FDE m", "Unparsed"]
    cells = [
        [
            name,
            *(intervals.percent(own[key]) for key in (*_RATES, "completion")),
            *(f"{own[key]['mean']:.1f}" for key in _MEANS[1:]),
            f"{own['unparsed']}/{own['decisions']}",
        ]
        for name, own in summary.items()
    ]
    write_page(out / "report.html", f"{vlm.name} at the wheel", Table(headings, cells))
    return Table(headings, cells)
