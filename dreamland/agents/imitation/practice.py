"""The learner drives, and the expert says at each step what it would do."""

import itertools
import math

import numpy as np
import torch
from gymnasium.vector import VectorEnv

from dreamland.agents.expert import expert_action
from dreamland.agents.imitation.driver import Driver
from dreamland.agents.imitation.lessons import Lessons, at_a_steady_pace, disagreement, speed_of
from dreamland.agents.imitation.network import HINTS, MOTION_SIZE, half_precision
from dreamland.agents.progress import Progress
from dreamland.agents.traffic_features import OF_THE_ROAD, TrafficFeatures, metres_off_route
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
_STANDING = 0.1  # m/s
_STANDING_KEPT = 0.4  # of the views that a standing car would otherwise keep, since they hardly differ
# Of the views in which the learner already does as the expert. The more it errs in a view, the likelier that is kept.
_CITY_KEPT = 0.06
_ROAD_KEPT = 0.25  # since they are scarcer


class Practice:
    """Steps one vector env, which gives tensors and resets in the next step.

    In a city its state is "traffic". The learner sees only the motion, and the rest gives the hints.
    Each episode takes one of `looks` as its prompt, if there are any.
    """

    def __init__(self, envs: VectorEnv, looks: list[str] | None, rng: np.random.Generator) -> None:
        self._envs = envs
        self._rng = rng
        self._looks = looks
        self._draw_looks()
        self._observation, _ = envs.reset(seed=int(rng.integers(2**31)))
        state = self._observation["state"]
        self.is_city = state.shape[1] > MOTION_SIZE
        self._features = TrafficFeatures().to(state.device)
        count = envs.num_envs
        self._is_expert = np.ones(count, bool)
        self._is_pushed = np.zeros(count, bool)
        self._push = np.zeros(count)
        self._has_ended = np.zeros(count, bool)
        self._returns = np.zeros(count)
        self._lengths = np.zeros(count, int)

    def step(self, driver: Driver, expert_share: float, progress: Progress) -> Lessons:
        """Take one step, in which the expert drives about this share of the envs. Returns the lessons worth keeping."""
        observation = self._observation
        full_state = observation["state"]
        state = full_state.cpu().numpy()
        taught = at_a_steady_pace(expert_action(self._envs), state)
        is_astray = np.zeros(len(state), bool)
        hints = torch.full((len(state), HINTS), math.nan, device=full_state.device)
        if self.is_city:
            is_astray = metres_off_route(state) > _ASTRAY
            hints = self._features(full_state)[:, OF_THE_ROAD]
        lessons = Lessons(
            image=observation["image"],
            state=full_state[:, :MOTION_SIZE],
            command=observation["command"],
            action=torch.as_tensor(taught, device=full_state.device),
            hints=hints,
        )
        with half_precision(full_state.device):
            own = driver(observation | {"state": lessons.state})
        is_kept = self._sampled(state, disagreement(own, taught, state)) & ~is_astray & ~self._has_ended
        kept = lessons.rows(torch.as_tensor(np.flatnonzero(is_kept), device=full_state.device))

        self._hand_over(expert_share)
        actions = np.where((self._is_expert | is_astray)[:, None], taught, own)
        actions[:, 0] += np.where(self._is_pushed, self._push, 0)
        self._apply(actions, progress)
        return kept

    def _draw_looks(self) -> None:
        """For each env's next episode."""
        if self._looks:
            prompts = self._rng.choice(self._looks, self._envs.num_envs).tolist()
            self._envs.set_attr("prompt", prompts)  # type: ignore[attr-defined]

    def _sampled(self, state: np.ndarray, errors: np.ndarray) -> np.ndarray:
        chances = np.clip(errors, _CITY_KEPT if self.is_city else _ROAD_KEPT, 1.0)
        chances[speed_of(state) < _STANDING] *= _STANDING_KEPT
        return self._rng.random(len(state)) < chances

    def _hand_over(self, expert_share: float) -> None:
        count = self._envs.num_envs
        is_drawn = self._rng.random(count) < _HANDOVER
        self._is_expert = np.where(is_drawn, self._rng.random(count) < expert_share, self._is_expert)
        self._is_pushed = np.where(is_drawn, self._rng.random(count) < _PUSHED_SHARE, self._is_pushed)
        fresh = self._rng.normal(0, _PUSH * math.sqrt(1 - _PUSH_MEMORY**2), count)
        self._push = _PUSH_MEMORY * self._push + fresh

    def _apply(self, actions: np.ndarray, progress: Progress) -> None:
        self._observation, reward, terminated, truncated, info = self._envs.step(actions)
        progress.steps += self._envs.num_envs
        self._returns = np.where(self._has_ended, 0, self._returns + reward.cpu().numpy())  # type: ignore[attr-defined]
        self._lengths = np.where(self._has_ended, 0, self._lengths + 1)
        self._has_ended = (terminated | truncated).cpu().numpy()  # type: ignore[attr-defined]
        for env in np.flatnonzero(self._has_ended).tolist():
            progress.note_episode(self._returns[env], self._lengths[env], info, env)
        if self._has_ended.any() and not self.is_city:  # a city's envs are many, so each keeps its look
            self._draw_looks()
