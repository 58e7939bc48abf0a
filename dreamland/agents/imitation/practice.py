"""The learner drives, and the expert says at each step what it would do."""

import itertools
import math
from typing import NamedTuple, cast

import numpy as np
import torch

from dreamland.agents.expert import expert_action
from dreamland.agents.imitation.demonstrations import Lapses, interest
from dreamland.agents.imitation.driver import Driver
from dreamland.agents.imitation.lessons import Lessons, at_a_steady_pace, disagreement, speed_of
from dreamland.agents.imitation.network import HINTS, MOTION_SIZE, half_precision
from dreamland.agents.imitation.segmenter import classes_in_cells
from dreamland.agents.progress import Progress
from dreamland.agents.traffic_features import OF_THE_ROAD, TrafficFeatures, metres_off_route
from dreamland.envs.observation import DreamVectorObservation
from dreamland.envs.vector import BatchEnv
from dreamland.renderers.scenery.prompts import VOCABULARY

# Night and rain are left out, so that they can test what a driver makes of the unknown.
_TIMES = ("day", "morning", "sunset")
_WEATHERS = ("clear", "cloudy", "overcast", "fog", "snow")
LOOKS = [f"{weather} {time}" for time, weather in itertools.product(_TIMES, _WEATHERS)]
ROAD_LOOKS = [f"{look} {place}" for look, place in itertools.product(LOOKS, VOCABULARY["place"])]  # a city has its own
_HANDOVER = 0.03  # the chance in a step that who drives, and whether it is pushed about, are drawn again
_PUSHED_SHARE = 0.3
_PUSH = 0.05  # the deviation of the noise on the steering
_PUSH_MEMORY = 0.9  # of that noise, from step to step
_ASTRAY = 2.4  # m from the route; further off, the expert steers for a lane that nothing in the view picks out
_DEMONSTRATIONS_A_SEAT = 2  # in each step
_STANDING = 0.1  # m/s
_STANDING_KEPT = 0.4  # of the views that a standing car would otherwise keep, since they hardly differ
# Of the views in which the learner already does as the expert. The more it errs in a view, the likelier that is kept.
_CITY_KEPT = 0.06
_ROAD_KEPT = 0.5  # since they are scarcer


class Gathered(NamedTuple):
    """The lessons of one step."""

    corrections: Lessons  # from the learner's own cars
    demonstrations: Lessons  # from the expert's


class Practice:
    """Steps one vector env, which has no pixels among its channels and resets in the next step.

    The learner drives its first `seats` envs. In a city there may be more, which the expert drives for demonstrations.
    A city's state is "traffic". The learner sees only the motion, and the rest gives the hints.
    Each episode takes one of `looks` as its prompt, if there are any.
    """

    def __init__(
        self, envs: DreamVectorObservation, seats: int, looks: list[str] | None, rng: np.random.Generator
    ) -> None:
        self._envs = envs
        self._seats = seats
        self._rng = rng
        self._looks = looks
        self._draw_looks()
        self._observation, _ = envs.reset(seed=int(rng.integers(2**31)))
        self.is_city = self._observation["state"].shape[1] > MOTION_SIZE
        self._features = TrafficFeatures()
        self._lapses = Lapses(envs.num_envs - seats, rng)
        self._has_ended = np.zeros(envs.num_envs, bool)
        self._is_expert = np.ones(seats, bool)
        self._is_pushed = np.zeros(seats, bool)
        self._push = np.zeros(seats)
        self._returns = np.zeros(seats)
        self._lengths = np.zeros(seats, int)

    def step(self, driver: Driver, expert_share: float, progress: Progress) -> Gathered:
        """Take one step, in which the expert has the wheel in about this share of the learner's seats."""
        seated = slice(self._seats)
        others = slice(self._seats, None)
        state = self._observation["state"]
        taught = at_a_steady_pace(expert_action(self._envs), state)
        is_astray = metres_off_route(state) > _ASTRAY if self.is_city else np.zeros(len(state), bool)
        can_teach = ~is_astray & ~self._has_ended
        drawn = np.concatenate([np.arange(self._seats), self._choose_demonstrations(taught, can_teach)])
        lessons = self._draw_lessons(drawn, taught, driver.device)

        seen = lessons.rows(seated)
        with half_precision(driver.device):
            own = driver({"image": seen.image, "state": seen.state, "command": seen.command})
        is_kept = self._sampled(state[seated], disagreement(own, taught[seated], state[seated])) & can_teach[seated]
        corrections = seen.rows(torch.as_tensor(np.flatnonzero(is_kept), device=driver.device))

        self._hand_over(expert_share)
        actions = np.where((self._is_expert | is_astray[seated])[:, None], taught[seated], own)
        actions[:, 0] += np.where(self._is_pushed, self._push, 0)
        if self.is_city:
            actions = np.concatenate([actions, self._lapses.disturb(taught[others], state[others])])
        self._apply(actions, progress)
        return Gathered(corrections, demonstrations=lessons.rows(others))

    def _choose_demonstrations(self, taught: np.ndarray, can_teach: np.ndarray) -> np.ndarray:
        """Some of the expert's envs, by their interest."""
        count = _DEMONSTRATIONS_A_SEAT * self._seats
        envs = self._seats + np.flatnonzero(can_teach[self._seats :])
        if len(envs) <= count:
            return envs
        weights = interest(self._observation["state"][envs], self._observation["command"][envs], taught[envs])
        return self._rng.choice(envs, count, replace=False, p=weights / weights.sum())

    def _draw_lessons(self, envs: np.ndarray, taught: np.ndarray, device: torch.device) -> Lessons:
        capture = cast(BatchEnv, self._envs.unwrapped).batch.capture_of(envs)
        images = self._envs.pipeline(capture.layers, capture.prompts, capture.seeds, capture.viewpoints)
        state = torch.from_numpy(self._observation["state"][envs])
        hints = self._features(state)[:, OF_THE_ROAD] if self.is_city else torch.full((len(envs), HINTS), math.nan)
        return Lessons(
            image=torch.as_tensor(images, device=device),
            state=state[:, :MOTION_SIZE].to(device),
            command=torch.as_tensor(self._observation["command"][envs], device=device),
            action=torch.as_tensor(taught[envs], device=device),
            hints=hints.to(device),
            classes=classes_in_cells(torch.as_tensor(capture.layers.semantic, device=device)),
        )

    def _draw_looks(self) -> None:
        """For each env's next episode."""
        if self._looks:
            prompts = self._rng.choice(self._looks, self._envs.num_envs).tolist()
            self._envs.set_attr("prompt", prompts)

    def _sampled(self, state: np.ndarray, errors: np.ndarray) -> np.ndarray:
        chances = np.clip(errors, _CITY_KEPT if self.is_city else _ROAD_KEPT, 1.0)
        chances[speed_of(state) < _STANDING] *= _STANDING_KEPT
        return self._rng.random(len(state)) < chances

    def _hand_over(self, expert_share: float) -> None:
        count = self._seats
        is_drawn = self._rng.random(count) < _HANDOVER
        self._is_expert = np.where(is_drawn, self._rng.random(count) < expert_share, self._is_expert)
        self._is_pushed = np.where(is_drawn, self._rng.random(count) < _PUSHED_SHARE, self._is_pushed)
        fresh = self._rng.normal(0, _PUSH * math.sqrt(1 - _PUSH_MEMORY**2), count)
        self._push = _PUSH_MEMORY * self._push + fresh

    def _apply(self, actions: np.ndarray, progress: Progress) -> None:
        self._observation, reward, terminated, truncated, info = self._envs.step(actions)
        seated = slice(self._seats)
        progress.steps += self._seats
        self._returns = np.where(self._has_ended[seated], 0, self._returns + reward[seated])
        self._lengths = np.where(self._has_ended[seated], 0, self._lengths + 1)
        self._has_ended = terminated | truncated
        for env in np.flatnonzero(self._has_ended[seated]).tolist():
            progress.note_episode(self._returns[env], self._lengths[env], info, env)
        if self._has_ended.any() and not self.is_city:  # a city's envs are many, so each keeps its look
            self._draw_looks()
