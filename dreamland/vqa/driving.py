"""`dreamland vqa drive`: MetaVQA's closed loop, in which a VLM picks a driving action every half second."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

import gymnasium as gym
import numpy as np
from tqdm import tqdm

from dreamland.core import checks
from dreamland.core.folders import OutputFolder
from dreamland.core.formats import Format, JsonObject
from dreamland.core.outputs import read_json, write_json
from dreamland.datasets.drives import DRIVE, expert_episode
from dreamland.envs.job_options import EnvOptions, input_files
from dreamland.jobs import intervals
from dreamland.jobs.pages import Table, write_page
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import Shot
from dreamland.simulators.recordings.recording import Recording
from dreamland.simulators.recordings.scenario_files import find_scenarios
from dreamland.vlm import CutOff, Vlm
from dreamland.vqa.actions import ACTIONS
from dreamland.vqa.answering import FAILURES, weight_files
from dreamland.vqa.drivers import BASELINES, HOLD_SECONDS, Decision, Driver, Moment, vlm_driver
from dreamland.world.actors import xy
from dreamland.world.episode import Episode

FORMAT = Format("dreamland-vqa-drive", 1, "the results of Dreamland's closed loop")
_OUTPUTS = ("parts/episode*.json", "results.json", "report.html")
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


def _reference_path(env: gym.Env, logs: Sequence[Path], scenario: int, seed: int, steps: int) -> np.ndarray:
    """Where the recorded driver went, or on procedural roads the expert."""
    if logs:
        return _ego_path(Recording(logs[scenario]).episode())[: steps + 1]
    return _ego_path(expert_episode(env.unwrapped, scenario, seed, steps))  # unwrapped, it does not re-render


def _current_shot(env: gym.Env) -> Shot:
    return Shot(
        stage=env.get_wrapper_attr("stage"),
        actors=env.get_wrapper_attr("actor_table"),
        camera=env.get_wrapper_attr("camera"),
        rider=0,
    )


def _drive_episode(env: gym.Env, driver: Driver, scenario: int, seed: int, reference: np.ndarray) -> JsonObject:
    """One driver's results. It has as many steps as the `reference` path took."""
    rng = np.random.default_rng(seed)
    observation, info = env.reset(seed=seed, options={"scenario": scenario})
    start = env.get_wrapper_attr("episode")
    hold_steps = max(round(HOLD_SECONDS / start.dt), 1)
    total_reward = 0.0
    collided = False
    decisions: list[Decision] = []
    for step in range(len(reference) - 1):
        if step % hold_steps == 0:
            moment = Moment(
                observation["image"], _current_shot(env), start.scene.route, completion=info["route_completion"]
            )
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


def drive(vlm: Vlm, out: Path, options: EnvOptions, episodes: int = 20, steps: int = 200, seed: int = 0) -> Table:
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
    identity = {"options": options, "settings": getattr(vlm, "settings", None)}
    with (
        OutputFolder(out, "vqa drive", _OUTPUTS) as folder,
        closing(gym.make(DRIVE, **options)) as env,
        closing(CpuRenderer(1)) as renderer,
    ):
        folder.resume(job | identity, input_files(options) | {"model": weight_files(vlm)}, manifest="parts/job.json")
        drivers = {"model": vlm_driver(vlm, renderer), **BASELINES}
        logs = find_scenarios(options["scenarios"]) if options.get("scenarios") else []
        results: dict[str, list[JsonObject]] = {name: [] for name in drivers}
        scenarios = env.get_wrapper_attr("scenario_numbers")[:episodes]
        for number, scenario in enumerate(tqdm(scenarios, "Driving")):
            path = out / "parts" / f"episode{number}.json"
            if not folder.has(path):
                reference = _reference_path(env, logs, scenario, seed + number, steps)
                driven = {
                    name: _drive_episode(env, driver, scenario, seed + number, reference)
                    for name, driver in drivers.items()
                }
                write_json(path, driven)
            for name, result in read_json(path).items():
                results[name].append(result)
        summaries = {name: _summary(results[name]) for name in drivers}
        table = _table(summaries)
        write_json(out / "results.json", job | {"summary": summaries, "episodes": results})
        write_page(out / "report.html", f"{vlm.name} at the wheel", table)
    return table
