"""A numbered series of episodes, for data sets and for evaluation."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import xxhash

from dreamland.agents import expert_action
from dreamland.core import checks
from dreamland.envs import env_ids
from dreamland.envs.scenarios import Scenarios
from dreamland.renderers.scenery.prompts import parse_prompt
from dreamland.renderers.scenery.stage import BACKGROUNDS
from dreamland.simulators.recordings.recording import Recording
from dreamland.world.episode import Episode

DRIVE = "DreamlandDrive-v0"


class Drives:
    """Episode `n` depends on `n` and the arguments alone, so a job can stop and resume.

    The expert drives the env's first `count` scenarios. Recorded drives replay their logs instead, the ego's too, so
    that they match the real frames; that needs no simulator. Episode `files` replace both.

    Attributes:
        names: of each episode's scenario.
        identity: all that decides the episodes, as plain data.
    """

    def __init__(
        self,
        count: int,
        options: dict[str, Any],
        env: str = DRIVE,
        steps: int = 200,
        seed: int = 0,
        files: Sequence[Path] = (),
    ) -> None:
        self._steps, self._seed = checks.integer("steps", steps, 1), checks.integer("seed", seed, 0)
        self._files, self._logs = list(files), None
        self._making: tuple[str, dict[str, Any]] | None = None
        self._env: gym.Env | None = None
        self._look = {key: options[key] for key in ("prompt", "background") if key in options}
        parse_prompt(options.get("prompt", ""))
        checks.choice("background", options.get("background", "procedural"), BACKGROUNDS)
        self.identity = {"env": env, "options": options, "steps": steps, "seed": seed}
        if files:
            _refuse_others(options, "Episode files", ())
            self.identity["files"] = [xxhash.xxh3_128_hexdigest(path.read_bytes()) for path in files]
            # Files of one map are one scenario, or they could fall on both sides of a split.
            scenes = (Episode.load(path).scene for path in files)
            maps = (scene.city.standing.tobytes() if scene.city else scene.road.wkb for scene in scenes)
            self.names = [f"map-{xxhash.xxh3_64_hexdigest(content)}" for content in maps]
        elif env == DRIVE and "scenarios" in options:
            _refuse_others(options, "Recorded drives replay their logs, so they", ("scenarios", "split"))
            pool = Scenarios(options["scenarios"], options.get("split"), None, None)
            self._logs = [(pool.files or [])[number] for number in pool.numbers[:count]]
            self.names = [path.stem for path in self._logs]
        else:
            self._making = checks.choice("env", env, env_ids()), options
            self._numbers = self._open().get_wrapper_attr("scenario_numbers")[:count]
            self.names = [str(number) for number in self._numbers]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_env": None}  # a copy in another process starts its own

    def _open(self) -> gym.Env:
        assert self._making
        self._env = self._env or gym.make(self._making[0], **self._making[1], renderer="sim", channels=())
        return self._env

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, number: int) -> Episode:
        seed = int(np.random.default_rng([self._seed, number]).integers(2**31))
        if self._making is None:
            episode = Recording(self._logs[number]).episode(seed) if self._logs else Episode.load(self._files[number])
            return replace(episode, frames=episode.frames[: self._steps + 1], **self._look)
        env = self._open()
        env.reset(seed=seed, options={"scenario": self._numbers[number]})
        for _ in range(self._steps):
            if any(env.step(expert_action(env))[2:4]):
                break
        return env.get_wrapper_attr("episode")

    __call__ = __getitem__  # as a pool's `Worker`

    def close(self) -> None:
        if self._env is not None:
            self._env.close()
            self._env = None


def _refuse_others(options: dict[str, Any], subject: str, taken: tuple[str, ...]) -> None:
    if others := set(options) - {"prompt", "background", *taken}:
        raise ValueError(f"{subject} take no {', '.join(sorted(others))}.")
