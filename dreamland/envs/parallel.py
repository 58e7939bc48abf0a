"""Many agents in one city, behind PettingZoo's parallel interface. `dreamland.envs.parallel_env` makes it."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from pettingzoo import ParallelEnv

from dreamland.core import checks
from dreamland.envs.city_drive import MAX_AGENTS, CityDriveVectorEnv
from dreamland.envs.single import Info, Observation
from dreamland.envs.vector import VectorInfo

_VECTOR_OPTIONS = ("num_envs", "autoreset_mode", "vectorization_mode")


class CityDriveParallelEnv(ParallelEnv):
    """One world of `DreamlandCityDrive-v0`, in which `car_0`, `car_1` and so on each have their own route and reward.

    An agent whose episode has ended leaves the world, and the others drive on until `agents` is empty.

    Attributes:
        envs: the vector env, with a row for each of `possible_agents`.
    """

    def __init__(self, agents: int, **options: Any) -> None:
        count = checks.integer("agents", agents, 1, MAX_AGENTS)
        for name in _VECTOR_OPTIONS:
            if name in options:
                raise ValueError(f"parallel_env is one world, so it takes no {name}. Use gym.make_vec with agents=N.")
        self.envs = gymnasium.make_vec("DreamlandCityDrive-v0", count, agents=count, **options)
        assert isinstance(self.envs.unwrapped, CityDriveVectorEnv)
        self._batch = self.envs.unwrapped.batch
        self._batch.restarts_ended = False
        self._has_begun = False
        self._rows = {f"car_{row}": row for row in range(count)}
        self.possible_agents = list(self._rows)
        # Each has its own, so that it can be seeded alone.
        self.observation_spaces = {agent: copy.deepcopy(self.envs.single_observation_space) for agent in self._rows}
        self.action_spaces = {agent: copy.deepcopy(self.envs.single_action_space) for agent in self._rows}
        self.render_mode = self.envs.render_mode
        self.metadata = {
            "name": "dreamland_city_drive_v0",
            "is_parallelizable": True,
            "render_modes": self.envs.metadata["render_modes"],
            "render_fps": self.envs.metadata["render_fps"],
        }

    @property
    def agents(self) -> list[str]:  # type: ignore[override]
        """Those that are still driving."""
        return [agent for agent, row in self._rows.items() if self._has_begun and not self._batch.ended[row]]

    def observation_space(self, agent: str) -> gymnasium.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gymnasium.Space:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, object] | None = None
    ) -> tuple[dict[str, Observation], dict[str, Info]]:
        """Make the world anew. An option is one value, or a list with one for each agent."""
        given = dict(options or {})
        given.pop("options", None)  # which PettingZoo's own test passes, to see that options are taken
        for name in given:
            checks.choice("reset option", name, self._batch.options.reset_options)
        observations, info = self.envs.reset(seed=seed, options=given)
        self._has_begun = True
        return self._each_ones(observations, self.agents), self._infos(info, self.agents)

    def step(
        self, actions: Mapping[str, object]
    ) -> tuple[dict[str, Observation], dict[str, float], dict[str, bool], dict[str, bool], dict[str, Info]]:
        """`actions` must have each of `agents`. Those of agents that have left are ignored."""
        self._batch.episodes.check_under_way()
        driving = self.agents
        for agent in actions:
            checks.choice("agent", agent, self._rows)
        missing = [agent for agent in driving if agent not in actions]
        if missing:
            raise ValueError(f"step needs an action for each of env.agents, and has none for {', '.join(missing)}.")
        if not driving:
            return {}, {}, {}, {}, {}

        stand_in = actions[driving[0]]  # for those that have left, whose actions are not applied
        rows = [stand_in if self._batch.ended[row] else actions[agent] for agent, row in self._rows.items()]
        checked = [self._batch.simulator.spec.actions.checked(action, batch=()) for action in rows]
        observations, rewards, terminated, truncated, info = self.envs.step(np.array(checked))
        return (
            self._each_ones(observations, driving),
            self._each_ones(rewards.tolist(), driving),
            self._each_ones(terminated.tolist(), driving),
            self._each_ones(truncated.tolist(), driving),
            self._infos(info, driving),
        )

    def _each_ones(self, batch: Sequence | Mapping[str, Sequence], agents: list[str]) -> dict:
        """These agents' rows of a batch, or of a dict of batches."""
        if isinstance(batch, Mapping):
            return {agent: {key: rows[self._rows[agent]] for key, rows in batch.items()} for agent in agents}
        return {agent: batch[self._rows[agent]] for agent in agents}

    def _infos(self, info: VectorInfo, agents: list[str]) -> dict[str, Info]:
        columns = {key: column.tolist() for key, column in info.items() if not key.startswith("_")}
        return self._each_ones(columns, agents)

    def render(self) -> np.ndarray | None:
        """The image of the first agent that is still driving, or at the end that of the first of all."""
        frames = self.envs.render()
        return None if frames is None else np.asarray(frames[int(self._batch.ended.argmin())])

    def close(self) -> None:
        self.envs.close()
