"""A numbered series of episodes, for data sets and for evaluation."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import xxhash

from dreamland.agents import expert_action
from dreamland.core import checks
from dreamland.core.formats import JsonObject
from dreamland.envs import env_ids
from dreamland.envs.job_options import EnvOptions, input_files
from dreamland.envs.scenarios import Scenarios
from dreamland.renderers.scenery.prompts import parse_prompt
from dreamland.renderers.scenery.stage import BACKGROUNDS
from dreamland.simulators.recordings.recording import Recording
from dreamland.world.episode import Episode

DRIVE = "DreamlandDrive-v0"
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


def expert_episode(env: gym.Env, scenario: int | str, seed: int, steps: int) -> Episode:
    """Let the expert drive one scenario for at most `steps`."""
    env.reset(seed=seed, options={"scenario": scenario})
    for _ in range(steps):
        _, _, terminated, truncated, _ = env.step(expert_action(env))
        if terminated or truncated:
            break
    return env.get_wrapper_attr("episode")


class Drives:
    """Episode `n` depends on `n` and the arguments alone, so a job can stop and resume. It is also a pool's `Worker`.

    The expert drives the env's first `count` scenarios. Recorded drives replay their logs instead, the ego's too, so
    that they match the real frames; that needs no simulator. Episode `files` replace both.

    Args:
        count: The most episodes that an env or its recorded drives give.
        options: The env's.
        env: Its id.
        steps: The most in an episode.
        seed: From which each episode's follows.
        files: Episode files.

    Attributes:
        names: Of each episode's scenario.
        identity: With `input_files`, all that decides the episodes, as plain data.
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
    ) -> None:
        self._steps = checks.integer("steps", steps, 1)
        self._seed = checks.integer("seed", seed, 0)
        parse_prompt(options.get("prompt", ""))
        checks.choice("background", options.get("background", "procedural"), BACKGROUNDS)
        self._env_id = env
        self._options = options
        self._files = list(files)
        self._logs: list[Path] = []
        self._env: gym.Env | None = None
        self.identity: JsonObject = {"env": env, "options": options, "steps": steps, "seed": seed}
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
            self.names = [str(number) for number in self._scenarios]

    def input_files(self) -> dict[str, list[Path]]:
        """The recorded drives or the city that the episodes come from, as `OutputFolder.resume` takes them."""
        return {"recorded drives": self._logs} if self._logs else input_files(self._options)

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_env": None}  # a copy in another process starts its own

    def _open_env(self) -> gym.Env:
        if self._env is None:
            options: EnvOptions = {**self._options, "device": "cpu"}  # it draws nothing, so it must take no GPU
            self._env = gym.make(self._env_id, **options, renderer="sim", channels=())
        return self._env

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, number: int) -> Episode:
        seed = int(np.random.default_rng([self._seed, number]).integers(2**31))
        if self._files:
            episode = Episode.load(self._files[number])
        elif self._logs:
            episode = Recording(self._logs[number]).episode(seed)
        else:
            return expert_episode(self._open_env(), self._scenarios[number], seed, self._steps)
        look = {key: self._options[key] for key in _LOOK if key in self._options}
        return replace(episode, frames=episode.frames[: self._steps + 1], **look)

    __call__ = __getitem__

    def close(self) -> None:
        if self._env is not None:
            self._env.close()
            self._env = None
