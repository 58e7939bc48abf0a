"""A numbered series of episodes, for data sets and for evaluation."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import xxhash

from dreamland.agents import expert_action
from dreamland.agents.policies import BASELINES, Policy, env_for_policy, load_policy
from dreamland.core import checks
from dreamland.core.digests import model_files
from dreamland.core.formats import JsonObject
from dreamland.envs import env_ids
from dreamland.envs.job_options import EnvOptions, input_files
from dreamland.envs.scenarios import Scenarios
from dreamland.renderers.scenery.prompts import parse_prompt
from dreamland.renderers.scenery.stage import BACKGROUNDS
from dreamland.simulators.actions import Actions
from dreamland.simulators.recordings.recording import Recording
from dreamland.world.episode import Episode

DRIVE = "DreamlandDrive-v0"
_WITH_COMMANDS = (DRIVE, "DreamlandCityDrive-v0")
_LOOK = ("prompt", "background")  # the options that change only how an episode is drawn


def _refuse_others(options: EnvOptions, subject: str, taken: Collection[str]) -> None:
    others = set(options) - {*_LOOK, *taken}
    if others:
        raise ValueError(f"{subject} take no {', '.join(sorted(others))}.")


def _map_name(path: Path) -> str:
    """Files of one map are one scenario, or they could fall on both sides of a split."""
    scene = Episode.load(path).scene
    shape = scene.city.standing.tobytes() if scene.city else scene.road.wkb
    return f"map-{xxhash.xxh3_64_hexdigest(shape)}"


def _policy_files(name: str) -> list[Path]:
    return [*model_files(name), *Path(name).glob("checkpoint.pt")]


def reset_seed(seed: int, number: int) -> int:
    """What episode `number` of the `Drives` with this seed is reset with."""
    return int(np.random.default_rng([seed, number]).integers(2**31))


def expert_episode(env: gym.Env, scenario: int | str, seed: int, steps: int) -> Episode:
    """Let the expert drive one scenario for at most `steps`."""
    return _driven_episode(env, lambda _: expert_action(env), scenario, seed, steps)


def _driven_episode(env: gym.Env, policy: Policy, scenario: int | str, seed: int, steps: int) -> Episode:
    observation, _ = env.reset(seed=seed, options={"scenario": scenario})
    env.action_space.seed(seed)
    for _ in range(steps):
        observation, _, terminated, truncated, _ = env.step(policy(observation))
        if terminated or truncated:
            break
    return env.get_wrapper_attr("episode")


class Drives:
    """Episode `n` depends on `n` and the arguments alone, so a job can stop and resume. It is also a pool's `Worker`.

    A policy drives the env's first `count` scenarios. Recorded drives replay their logs instead, the ego's too, so
    that they match the real frames; that needs no simulator. Episode `files` replace both.

    Args:
        count: The most episodes that an env or its recorded drives give.
        options: The env's.
        env: Its id.
        steps: The most in an episode.
        seed: From which each episode's follows.
        files: Episode files.
        policy: As `rl eval` names one. A learnt one brings the options that it was trained with.
        logged: Whether the env's episodes have their `transitions`.

    Attributes:
        names: Of each episode's scenario.
        identity: With `input_files`, all that decides the episodes, as plain data.
        actions: The env's kind of action.
        is_recorded: Whether the scenarios are recorded drives.
    """

    def __init__(
        self,
        count: int,
        options: EnvOptions,
        env: str = DRIVE,
        steps: int = 200,
        seed: int = 0,
        files: Sequence[Path] = (),
        policy: str = "expert",
        logged: bool = False,
    ) -> None:
        self._steps = checks.integer("steps", steps, 1)
        self._seed = checks.integer("seed", seed, 0)
        parse_prompt(options.get("prompt", ""))
        checks.choice("background", options.get("background", "procedural"), BACKGROUNDS)
        if policy != "expert" and (files or (env == DRIVE and "scenarios" in options)):
            raise ValueError("Episode files and recorded drives are replayed, so they take no policy.")
        _, trained_options = env_for_policy(policy, env)
        options = trained_options | options
        self._policy_name = policy
        self._policy: Policy | None = None
        self._logged = logged
        self.actions = Actions()
        self._env_id = env
        self._options = options
        self._files = list(files)
        self._logs: list[Path] = []
        self._env: gym.Env | None = None
        self.identity: JsonObject = {"env": env, "options": options, "steps": steps, "seed": seed}
        if policy != "expert":
            self.identity["policy"] = policy
        self.is_recorded = "scenarios" in options
        if files:
            _refuse_others(options, "Episode files", ())
            self.identity["files"] = [xxhash.xxh3_128_hexdigest(path.read_bytes()) for path in files]
            self.names = [_map_name(path) for path in files]
        elif env == DRIVE and self.is_recorded:
            _refuse_others(options, "Recorded drives replay their logs, so they", ("scenarios", "split"))
            pool = Scenarios(options["scenarios"], options.get("split"), None, None)
            assert pool.files
            self._logs = [pool.files[number] for number in pool.numbers[:count]]
            self.names = [path.stem for path in self._logs]
        else:
            checks.choice("env", env, env_ids())
            self._scenarios = self._open_env().get_wrapper_attr("scenario_numbers")[:count]
            self.actions = self._open_env().get_wrapper_attr("simulator").spec.actions
            self.names = [str(number) for number in self._scenarios]

    def input_files(self) -> dict[str, list[Path]]:
        """The recorded drives, the city and the policy that give the episodes, as `OutputFolder.resume` takes them."""
        if self._logs:
            return {"recorded drives": self._logs}
        policy_files = [] if self._policy_name in BASELINES else _policy_files(self._policy_name)
        return input_files(self._options) | {"policy": policy_files}

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_env": None, "_policy": None}  # a copy in another process starts its own

    def _open_env(self) -> gym.Env:
        if self._env is None:
            options: EnvOptions = {"renderer": "sim", "channels": ()} if self._policy_name in BASELINES else {}
            options |= self._options | {"device": "cpu"}  # it draws little or nothing, so it must take no GPU
            channels = options.get("channels", ["image"])
            if isinstance(channels, str):  # as in a run that was trained with `-o channels=lidar`
                channels = [channels]
            measured = ("lidar", "command") if self._env_id in _WITH_COMMANDS else ("lidar",)
            only_logged = [name for name in measured if self._logged and name not in channels]
            if self._logged:
                options["channels"] = [*channels, *only_logged]
                options.setdefault("record", True)
            self._env = gym.make(self._env_id, **options)
            if only_logged:  # a learnt policy must see just what it was trained on
                assert isinstance(self._env.observation_space, gym.spaces.Dict)
                keys = [key for key in self._env.observation_space if key not in only_logged]
                self._env = gym.wrappers.FilterObservation(self._env, keys)
        return self._env

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, number: int) -> Episode:
        seed = reset_seed(self._seed, number)
        if self._files:
            episode = Episode.load(self._files[number])
        elif self._logs:
            episode = Recording(self._logs[number]).episode(seed)
        else:
            env = self._open_env()
            self._policy = self._policy or load_policy(self._policy_name, env)
            return _driven_episode(env, self._policy, self._scenarios[number], seed, self._steps)
        look = {key: self._options[key] for key in _LOOK if key in self._options}
        return replace(episode, frames=episode.frames[: self._steps + 1], log=episode.log[: self._steps + 1], **look)

    __call__ = __getitem__

    def close(self) -> None:
        if self._env is not None:
            self._env.close()
            self._env = None
            self._policy = None
