"""`dreamland rl eval`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
from tqdm import tqdm

from dreamland.agents.expert import expert_action
from dreamland.core import checks
from dreamland.core.folders import OutputFolder
from dreamland.core.formats import Format, JsonObject
from dreamland.core.outputs import write_json
from dreamland.core.unrecorded import is_our_video, json_object
from dreamland.envs import CityDriveEnv, CityNavEnv, DriveEnv, env_ids
from dreamland.envs.job_options import EnvOptions, with_default_split
from dreamland.jobs import intervals
from dreamland.renderers.export import write_video
from dreamland.renderers.replay import replay
from dreamland.world import geometry
from dreamland.world.episode import Episode

FORMAT = Format("dreamland-rl-scores", 1, "a policy's scores")
SCORES = "scores.json"
BASELINES = ("expert", "random", "straight")
_DEFAULT_ENV = "DreamlandDrive-v0"
_VIDEO_SIZE = (288, 512)
_THROTTLE = 0.3  # of the `straight` baseline
_RATES = ("success", "crash", "out_of_road")
_NAVIGATION = ("spl", "collisions", "personal_space_violations")
_MEANS = ("route_completion", "driving_score", "return", *_NAVIGATION)
# A run is scored on other scenarios than it was trained on, and alone in its world.
_TRAINING_OPTIONS = ("split", "start_seed", "num_scenarios", "agents")
_OBSERVATION_OPTIONS = ("channels", "size", "cameras", "state", "renderer")  # which it keeps even in another env
Observation = dict[str, np.ndarray]
Policy = Callable[[Observation], object]  # to an action


def _straight_controls(env: gym.Env) -> np.ndarray:
    """A car goes straight ahead, and a robot straight at its goal, whatever is in the way."""
    task = env.unwrapped
    if isinstance(task, DriveEnv | CityDriveEnv):
        return np.array([0.0, _THROTTLE], np.float32)
    ego = env.get_wrapper_attr("ego")
    x, y, _ = ego.position
    bearing = geometry.bearing((x, y, ego.heading), env.get_wrapper_attr("scene").route[-1])
    if not isinstance(task, CityNavEnv):
        return np.array([bearing, _THROTTLE])
    slowest = 0.5 if env.get_wrapper_attr("options").robot == "car" else 0.0  # a car cannot turn on the spot
    return np.array([2 * bearing, max(1 - abs(bearing) / 0.6, slowest)])


def _load_policy(name: str, env: gym.Env) -> Policy:
    if name == "expert":
        return lambda _: expert_action(env)
    if name == "random":
        return lambda _: env.action_space.sample()
    if name == "straight":
        actions = env.get_wrapper_attr("simulator").spec.actions
        return lambda _: actions.encode(_straight_controls(env))
    from dreamland.agents.runs import load_policy

    model = load_policy(name, env, env.get_wrapper_attr("device"))

    def act(observation: Observation) -> np.ndarray:
        action, _ = model.predict(observation, deterministic=True)
        return action

    return act


def _env_to_score_in(policy: str, env_id: str | None) -> tuple[str, EnvOptions]:
    """The env's id, and the options that the policy brings from its training."""
    if policy in BASELINES:
        return env_id or _DEFAULT_ENV, {}
    if not Path(policy).is_dir():
        raise ValueError(
            f"Unknown policy {policy!r}. Valid choices: a folder from `dreamland rl train`, {', '.join(BASELINES)}."
        )
    from dreamland.agents.runs import RunSettings

    trained = RunSettings.load(Path(policy))
    if env_id is None or env_id == trained.env_id:
        return trained.env_id, {key: value for key, value in trained.env.items() if key not in _TRAINING_OPTIONS}
    return env_id, {key: value for key, value in trained.env.items() if key in _OBSERVATION_OPTIONS}


def _without_pixels(observation: Observation) -> Observation:
    return {key: value if value.ndim == 1 else np.zeros_like(value) for key, value in observation.items()}


def _drive(env: gym.Env, policy: Policy, seed: int, scenario: int, blank: bool) -> JsonObject:
    """Run one episode, and return its row of scores.json."""
    observation, info = env.reset(seed=seed, options={"scenario": scenario})
    env.action_space.seed(seed)
    rewards = []
    crashed = False
    is_over = False
    while not is_over:
        action = policy(_without_pixels(observation) if blank else observation)
        observation, reward, terminated, truncated, info = env.step(action)
        rewards.append(float(reward))
        crashed = crashed or info["crash"]
        is_over = terminated or truncated
    return {
        "scenario": scenario,
        "seed": seed,
        "success": info["is_success"],
        "crash": crashed,
        "route_completion": 1.0 if info["is_success"] else float(np.clip(info["route_completion"], 0, 1)),
        **{key: info[key] for key in ("out_of_road", "driving_score", *_NAVIGATION) if key in info},
        "return": sum(rewards),
        "steps": len(rewards),
    }


def summarise(rows: Sequence[JsonObject]) -> dict[str, intervals.Estimate]:
    """Each score's mean and interval over scenarios. Episodes of one scenario are averaged first."""
    scenarios = [row["scenario"] for row in rows]
    scores = {}
    for name in (*_RATES, *_MEANS):
        if name in rows[0]:
            by_scenario = intervals.group_means([row[name] for row in rows], scenarios)
            scores[name] = intervals.rate(by_scenario) if name in _RATES else intervals.mean(by_scenario)
    return scores


def _film(episode: Episode, path: Path, options: EnvOptions) -> None:
    drawing = {key: options[key] for key in ("renderer", "device") if key in options}
    frames = (images[0] for _, images in replay(episode, size=_VIDEO_SIZE, **drawing))
    write_video(path, frames, 1 / episode.dt)


def _unrecorded(video_names: Sequence[str], folder: Path) -> list[Path]:
    if FORMAT.matches(json_object(folder / SCORES)):
        return [folder / SCORES, *filter(is_our_video, folder.glob("episode-[0-9]*.mp4"))]
    return [folder / name for name in video_names if is_our_video(folder / name)]  # of a run that was stopped


def evaluate(
    policy: str,
    options: EnvOptions,
    out: Path,
    episodes: int = 50,
    seed: int = 0,
    blank: bool = False,
    videos: int = 0,
    env_id: str | None = None,
) -> JsonObject:
    """Score a policy on the test scenarios, in turn, and return what `scores.json` then holds.

    Args:
        policy: A folder from `dreamland rl train`, or one of `BASELINES`.
        options: The env's, which override those that the policy was trained with.
        out: The folder for the scores and videos, which replace those of an earlier call.
        episodes: How many. If there are fewer scenarios, each is driven several times, with other seeds.
        seed: The first episode's.
        blank: Whether the policy sees zeros in place of every pixel channel.
        videos: How many of the episodes to film.
        env_id: By default the one that the policy was trained in.
    """
    checks.integer("episodes", episodes, 2)
    env_id, trained_options = _env_to_score_in(policy, env_id)
    checks.choice("env", env_id, env_ids())
    options = trained_options | with_default_split(options, "test", recorded_too=True)
    video_names = [f"episode-{number}.mp4" for number in range(min(videos, episodes))]
    with (
        OutputFolder(out, "rl eval", [SCORES, *video_names]) as folder,
        folder.replacing(partial(_unrecorded, video_names)) as staging,
        gym.make(env_id, **options) as env,
    ):
        act = _load_policy(policy, env)
        scenarios = env.get_wrapper_attr("scenario_numbers")
        rows = []
        for number in tqdm(range(episodes), "Driving", unit="episode", mininterval=2):
            rows.append(_drive(env, act, seed + number, scenarios[number % len(scenarios)], blank))
            if number < len(video_names):
                _film(env.get_wrapper_attr("episode"), staging / video_names[number], options)
        report = FORMAT.header() | {
            "policy": policy,
            "env": env_id,
            "options": options,
            "blank": blank,
            "scores": summarise(rows),
            "episodes": rows,
        }
        write_json(staging / SCORES, report)
    return report
