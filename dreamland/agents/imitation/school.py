"""All that gives the pixel driver lessons, and the memories of them."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import cast

import gymnasium as gym
import numpy as np
import torch

from dreamland.agents import runs
from dreamland.agents.imitation.driver import Driver
from dreamland.agents.imitation.lessons import Lessons, Memory
from dreamland.agents.imitation.practice import LOOKS, ROAD_LOOKS, Practice
from dreamland.agents.imitation.recorded import Recordings
from dreamland.agents.progress import Progress
from dreamland.agents.runs import CITY, ROADS, RunSettings
from dreamland.core import checks
from dreamland.envs.job_options import EnvOptions
from dreamland.envs.observation import DreamVectorObservation
from dreamland.envs.vector import MAX_ENVS

_DRAWING_OPTIONS = ("size", "cameras", "renderer", "prompt", "device")  # which the roads share with the cities
_CITY_HORIZON = 1200  # steps, so that little time goes in queues
_ENVS_A_SEAT = 24  # in a city: the learner's, and those in which the expert drives
_LOOKS_A_CITY = 4  # each takes seconds to light, and memory for its shadows
_PLAIN_LOOKS = ["", ""]  # the envs' default, which so has a third of a city's cars
_GPU_MEMORY_SHARE = 0.2  # of what is free, for the lessons
_CORRECTION_REUSE = 4  # times that one is learnt from, on average
_DEMONSTRATION_REUSE = 2  # since they cost less to gather
_ROAD_SHARE = 0.15  # of a batch, if there are lessons from cities too
_DEMONSTRATION_SHARE = 0.6  # of a batch
_LESSONS_EACH = 32  # that a memory needs for each place in a batch, lest its first few be learnt by heart
_RECORDED_EVERY = 2000  # steps, after which one more recorded episode is drawn


class School:
    """`stack` closes its envs."""

    def __init__(self, settings: RunSettings, driver: Driver, device: str, seed: int, stack: ExitStack) -> None:
        self._driver = driver
        self._stack = stack
        self._rng = np.random.default_rng(seed)
        self._looks = self._rng.permutation(LOOKS).tolist()
        self._practices: list[Practice] = []
        for options in settings.options_by_city():
            self._enrol(settings.env_id, options)
        drawing = {name: settings.env[name] for name in _DRAWING_OPTIONS if name in settings.env}
        if settings.road_envs:
            self._enrol(ROADS, drawing | {"num_envs": settings.road_envs})
        self._recordings = None
        if settings.lessons is not None:
            recordings = Recordings(Path(settings.lessons), drawing | driver.options, self._rng)
            self._recordings = stack.enter_context(closing(recordings))
        self._undrawn = _RECORDED_EVERY  # steps since a recorded episode was drawn

        most_bytes = runs.BUFFER_BYTES
        if device != "cpu":
            free_bytes, _ = torch.cuda.mem_get_info(device)
            most_bytes = int(_GPU_MEMORY_SHARE * free_bytes)
        has_roads = self._recordings is not None or not all(practice.is_city for practice in self._practices)
        road_share = 1.0 if settings.env_id == ROADS else _ROAD_SHARE if has_roads else 0.0
        demonstration_share = 0.0 if settings.env_id == ROADS else _DEMONSTRATION_SHARE
        correction_share = 1 - road_share - demonstration_share
        size = driver.network.size
        self._roads = Memory(size, int(most_bytes * road_share), device)
        self._demonstrations = Memory(size, int(most_bytes * demonstration_share), device)
        self._corrections = Memory(size, int(most_bytes * correction_share), device)  # in cities
        self._shares = {
            self._roads: road_share,
            self._demonstrations: demonstration_share,
            self._corrections: correction_share,
        }

    def _enrol(self, env_id: str, options: EnvOptions) -> None:
        options = options | self._driver.options | {"channels": ["command"]}  # a practice draws only what it needs
        seats = checks.integer("num_envs", options["num_envs"], 1, MAX_ENVS)
        if env_id == CITY:
            count = seats * min(_ENVS_A_SEAT, MAX_ENVS // seats)
            options = {"horizon": _CITY_HORIZON} | options | {"state": "traffic", "num_envs": count}
        envs = self._stack.enter_context(closing(gym.make_vec(env_id, **options)))
        looks = None
        if "prompt" not in options and env_id == CITY:
            own_looks = self._looks[:_LOOKS_A_CITY]
            self._looks = self._looks[_LOOKS_A_CITY:] + own_looks
            looks = own_looks + _PLAIN_LOOKS
        elif "prompt" not in options:
            looks = ROAD_LOOKS
        self._practices.append(Practice(cast(DreamVectorObservation, envs), seats, looks, self._rng))

    @property
    def gathered(self) -> int:
        """The lessons so far."""
        return sum(memory.added for memory in self._shares)

    @property
    def worth(self) -> int:
        """How many times in all the lessons so far are to be learnt from."""
        corrections = self._corrections.added + self._roads.added
        return _CORRECTION_REUSE * corrections + _DEMONSTRATION_REUSE * self._demonstrations.added

    def step(self, expert_share: float, progress: Progress) -> None:
        """Step every env once."""
        before = progress.steps
        for practice in self._practices:
            corrections, demonstrations = practice.step(self._driver, expert_share, progress)
            (self._corrections if practice.is_city else self._roads).add(corrections)
            self._demonstrations.add(demonstrations)
        self._undrawn += progress.steps - before
        if self._recordings is not None and self._undrawn >= _RECORDED_EVERY:
            self._undrawn = 0
            self._roads.add(self._recordings.draw_next())

    def sample(self, count: int) -> Lessons:
        """Each memory gives its share, if it holds enough, and the fullest makes up the rest."""
        fullest = max(self._shares, key=len)
        counts = {
            memory: min(int(count * share), len(memory) // _LESSONS_EACH) for memory, share in self._shares.items()
        }
        counts[fullest] += count - sum(counts.values())
        parts = [memory.sample(its_count) for memory, its_count in counts.items() if its_count]
        return Lessons(*map(torch.cat, zip(*parts, strict=True)))
