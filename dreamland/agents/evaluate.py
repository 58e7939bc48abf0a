"""`dreamland rl eval`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from tqdm import tqdm

from dreamland.agents.expert import expert_action
from dreamland.core import checks
from dreamland.core.outputs import video_writer, write_json
from dreamland.envs import CityNavEnv, DriveEnv, env_ids
from dreamland.jobs import intervals
from dreamland.renderers.replay import replay
from dreamland.world import geometry

FORMAT, VERSION = "dreamland-rl-scores", 1
BASELINES = ("expert", "random", "straight")
_VIDEO_SIZE = (288, 512)
_STRAIGHT = np.array([0.0, 0.3], np.float32)
_NAVIGATION = ("spl", "collisions", "personal_space_violations")
Policy = Callable[[dict[str, np.ndarray]], Any]


def _straight(env: Any) -> np.ndarray:
    """A car goes straight ahead, and a robot straight at its goal, whatever is in the way."""
    if isinstance(env, DriveEnv):
        return _STRAIGHT
    ego = env.ego
    angle = geometry.bearing((*ego.position[:2], ego.heading), env.scene.route[-1])
    if not isinstance(env, CityNavEnv):
        return np.array([angle, _STRAIGHT[1]])
    return np.array([2 * angle, max(1 - abs(angle) / 0.6, 0.5 * (env.options.robot == "car"))])  # type: ignore[attr-defined]


def _policy(name: str, env: gym.Env) -> Policy:
    if name not in BASELINES:
        from dreamland.agents.runs import load_policy

        model = load_policy(name, env, env.get_wrapper_attr("device"))
        return lambda observation: model.predict(observation, deterministic=True)[0]
    return {
        "expert": lambda _: expert_action(env),
        "random": lambda _: env.action_space.sample(),
        "straight": lambda _: env.get_wrapper_attr("simulator").spec.actions.encode(_straight(env.unwrapped)),
    }[name]


def _drive(env: gym.Env, policy: Policy, seed: int, scenario: int, blank: bool) -> dict[str, Any]:
    observation, info = env.reset(seed=seed, options={"scenario": scenario})
    env.action_space.seed(seed)
    total, steps, crashed, done = 0.0, 0, False, False
    while not done:
        if blank:
            observation = {key: value * (value.ndim == 1) for key, value in observation.items()}
        observation, reward, terminated, truncated, info = env.step(policy(observation))
        total, steps, crashed, done = (
            total + float(reward),
            steps + 1,
            crashed or info["crash"],
            terminated or truncated,
        )
    completion = 1.0 if info["is_success"] else float(np.clip(info["route_completion"], 0, 1))
    outcome = {"success": info["is_success"], "crash": crashed, "route_completion": completion}
    outcome |= {key: info[key] for key in ("out_of_road", *_NAVIGATION) if key in info}
    return {"scenario": scenario, "seed": seed, **outcome, "return": total, "steps": steps}


def evaluate(
    policy: str,
    options: dict[str, Any],
    out: Path,
    episodes: int = 50,
    seed: int = 0,
    blank: bool = False,
    videos: int = 0,
    env_id: str | None = None,
) -> dict[str, Any]:
    """Score a run's folder or a baseline on the test scenarios, in turn. `options` override the run's own.

    With `blank`, the policy sees zeros in place of every pixel channel.
    """
    checks.integer("episodes", episodes, 2)
    trained = {}
    if policy not in BASELINES:
        if not Path(policy).is_dir():
            raise ValueError(
                f"Unknown policy {policy!r}. Valid choices: a folder from `dreamland rl train`, {', '.join(BASELINES)}."
            )
        from dreamland.agents.runs import RunSettings

        settings = RunSettings.load(Path(policy))
        if env_id in (None, settings.env_id):
            env_id = settings.env_id
            trained = {k: v for k, v in settings.env.items() if k not in ("split", "start_seed", "num_scenarios")}
        else:
            trained = {
                k: v for k, v in settings.env.items() if k in ("channels", "size", "cameras", "state", "renderer")
            }
    env_id = checks.choice("env", env_id or "DreamlandDrive-v0", env_ids())
    options = {**trained, **({} if "start_seed" in options else {"split": "test"}), **options}
    rows = []
    with gym.make(env_id, **options) as env:
        act, scenarios = _policy(policy, env), env.get_wrapper_attr("scenario_numbers")
        for number in tqdm(range(episodes), "Driving", unit="episode", mininterval=2):
            rows.append(_drive(env, act, seed + number, scenarios[number % len(scenarios)], blank))
            if number < videos:
                episode = env.get_wrapper_attr("episode")
                drawing = {key: options[key] for key in ("renderer", "device") if key in options}
                with video_writer(out / f"episode-{number}.mp4", _VIDEO_SIZE, 1 / episode.dt) as write:
                    for _, images in replay(episode, size=_VIDEO_SIZE, **drawing):
                        write(images[0])
    rates, means = ("success", "crash", "out_of_road"), ("route_completion", "return", *_NAVIGATION)
    scores = {name: intervals.rate([row[name] for row in rows]) for name in rates if name in rows[0]}
    scores |= {name: intervals.mean([row[name] for row in rows]) for name in means if name in rows[0]}
    report = {
        "format": FORMAT,
        "version": VERSION,
        "policy": policy,
        "env": env_id,
        "options": options,
        "blank": blank,
        "scores": scores,
        "episodes": rows,
    }
    write_json(out / "scores.json", report)
    return report
