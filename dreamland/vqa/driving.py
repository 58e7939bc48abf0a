"""`dreamland vqa drive`: MetaVQA's closed loop, in which a VLM picks a driving action every half second."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from tqdm import tqdm

from dreamland.agents import expert_action
from dreamland.core import checks
from dreamland.core.formats import Format, JsonObject
from dreamland.core.outputs import claim, read_json, write_json
from dreamland.datasets.drives import DRIVE
from dreamland.jobs import intervals
from dreamland.jobs.pages import Table, write_page
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import Shot
from dreamland.renderers.scenery.stage import Stage
from dreamland.simulators.recordings.recording import Recording
from dreamland.simulators.recordings.scenario_files import find_scenarios
from dreamland.vlm import CutOff, Vlm
from dreamland.vqa.answering import FAILURES
from dreamland.vqa.drivers import BASELINES, HOLD_SECONDS, Decision, Driver, Moment, vlm_driver
from dreamland.vqa.views import ACTIONS
from dreamland.world.actors import xy
from dreamland.world.episode import Episode

FORMAT = Format("dreamland-vqa-drive", 1, "the results of Dreamland's closed loop")
_FALLBACK_ACTION = "KEEP_STRAIGHT"  # when a driver chooses none
_CRASHES = ("crash_vehicle", "crash_object", "crash_human", "crash_building")
_RATES = ("collision", "off_road")
_MEANS = ("completion", "reward", "ade", "fde")


def displacement(path: np.ndarray, reference: np.ndarray) -> tuple[float, float]:
    """The mean and the last distance, in m, between two paths (steps, 2). The shorter one waits at its end."""
    steps = np.arange(max(len(path), len(reference)))
    offsets = path.take(steps, axis=0, mode="clip") - reference.take(steps, axis=0, mode="clip")
    gaps = np.hypot(*offsets.T)
    return float(gaps.mean()), float(gaps[-1])


def _ego_path(episode: Episode) -> np.ndarray:
    return np.array([xy(frame[0]) for frame in episode.frames])


def _expert_path(env: gym.Env, scenario: int, seed: int, steps: int) -> np.ndarray:
    simulation = env.unwrapped  # which does not re-render
    simulation.reset(seed=seed, options={"scenario": scenario})
    for _ in range(steps):
        _, _, terminated, truncated, _ = simulation.step(expert_action(simulation))
        if terminated or truncated:
            break
    return _ego_path(env.get_wrapper_attr("episode"))


def _drive_episode(env: gym.Env, driver: Driver, scenario: int, seed: int, reference: np.ndarray) -> JsonObject:
    """One driver's results. It has as many steps as the `reference` path took."""
    rng = np.random.default_rng(seed)
    observation, info = env.reset(seed=seed, options={"scenario": scenario})
    start = env.get_wrapper_attr("episode")
    stage = Stage.of(start)
    hold_steps = max(round(HOLD_SECONDS / start.dt), 1)
    total_reward = 0.0
    collided = False
    decisions: list[Decision] = []
    for step in range(len(reference) - 1):
        if step % hold_steps == 0:
            actors = env.get_wrapper_attr("episode").frames[-1]
            shot = Shot(stage, actors, env.get_wrapper_attr("camera"), rider=0)
            moment = Moment(observation["image"], shot, start.scene.route, completion=info["route_completion"])
            decisions.append(driver(moment, rng))
        controls = np.array(ACTIONS[decisions[-1].action or _FALLBACK_ACTION].controls)
        # Only the frames that are looked at are re-rendered.
        will_be_seen = (step + 1) % hold_steps == 0
        observation, reward, terminated, truncated, info = (env if will_be_seen else env.unwrapped).step(controls)
        total_reward += float(reward)
        collided = collided or any(info.get(crash) for crash in _CRASHES)
        if terminated or truncated:
            break
    failures = [decision.failure for decision in decisions]
    if set(failures) == {"cut_off"}:
        raise CutOff("The model spent all its tokens on thinking at every step of an episode. Raise --max-tokens.")
    ade, fde = displacement(_ego_path(env.get_wrapper_attr("episode")), reference)
    return {
        "scenario": scenario,
        "collision": collided,
        "off_road": bool(info["out_of_road"]),
        "reward": total_reward,
        "completion": float(np.clip(info["route_completion"], 0, 1)),
        "ade": ade,
        "fde": fde,
        "actions": [decision.action for decision in decisions],
        "refused": failures.count("refused"),
        "cut_off": failures.count("cut_off"),
    }


def _summary(episodes: Sequence[JsonObject]) -> JsonObject:
    summary: JsonObject = {}
    for key in _RATES:
        summary[key] = intervals.rate([episode[key] for episode in episodes])
    for key in _MEANS:
        summary[key] = intervals.resampled_mean([episode[key] for episode in episodes])
    for key in ("refused", "cut_off"):
        summary[key] = sum(episode.get(key, 0) for episode in episodes)  # 0.2.0's episodes have neither
    actions = [action for episode in episodes for action in episode["actions"]]
    summary["unparsed"] = actions.count(None) - summary["refused"] - summary["cut_off"]
    summary["decisions"] = len(actions)
    return summary


def _table(summaries: Mapping[str, JsonObject]) -> Table:
    headings = ["Driver", "Collision %", "Off road %", "Completion %", "Reward", "ADE m", "FDE m", *FAILURES.values()]
    rows = []
    for driver_name, summary in summaries.items():
        percentages = [intervals.percent(summary[key]) for key in ("collision", "off_road", "completion")]
        means = [f"{summary[key]['mean']:.1f}" for key in ("reward", "ade", "fde")]
        failures = [f"{summary[key]}/{summary['decisions']}" for key in FAILURES]
        rows.append([driver_name, *percentages, *means, *failures])
    return Table(headings, rows)


def drive(vlm: Vlm, out: Path, options: dict[str, Any], episodes: int = 20, steps: int = 200, seed: int = 0) -> Table:
    """Score a VLM and the baselines on the same scenarios, or finish doing so.

    Args:
        vlm: The model.
        out: The folder for `results.json` and `report.html`.
        options: Those of the driving env.
        episodes: How many of the env's scenarios are driven.
        steps: The most env steps in each.
        seed: Of the first episode; each later one adds 1.

    Returns:
        The report's table, with a row for each driver.
    """
    reserved = {"discrete_action", "channels"} & set(options)
    if reserved:
        raise ValueError(f"The closed loop sets {' and '.join(sorted(reserved))} itself.")
    job = FORMAT.header() | {"model": vlm.name, "steps": steps, "seed": checks.integer("seed", seed, 0)}
    results: dict[str, list[JsonObject]] = defaultdict(list)  # by driver
    with closing(gym.make(DRIVE, **options)) as env, closing(CpuRenderer(1)) as renderer:
        drivers = {"model": vlm_driver(vlm, renderer), **BASELINES}
        logs = find_scenarios(options["scenarios"]) if options.get("scenarios") else []

        def drive_scenario(scenario: int, episode_seed: int) -> dict[str, JsonObject]:
            if logs:
                reference = _ego_path(Recording(logs[scenario]).episode())[: steps + 1]
            else:
                reference = _expert_path(env, scenario, episode_seed, steps)
            return {
                name: _drive_episode(env, driver, scenario, episode_seed, reference) for name, driver in drivers.items()
            }

        identity = {"options": options, "settings": getattr(vlm, "settings", None)}
        claim(out / "parts" / "job.json", job | identity, "episode*.json", "../results.json", "../report.html")
        scenarios = env.get_wrapper_attr("scenario_numbers")[:episodes]
        for number, scenario in enumerate(tqdm(scenarios, "Driving")):
            path = out / "parts" / f"episode{number}.json"
            if not path.exists():
                write_json(path, drive_scenario(scenario, seed + number))
            for name, result in read_json(path).items():
                results[name].append(result)
    summaries = {name: _summary(results[name]) for name in results}
    table = _table(summaries)
    write_json(out / "results.json", job | {"summary": summaries, "episodes": results})
    write_page(out / "report.html", f"{vlm.name} at the wheel", table)
    return table
