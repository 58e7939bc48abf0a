"""One env of any task, as a batch of one."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode

from dreamland.envs.base import METADATA, BatchOwner
from dreamland.envs.batch import Batch, Step, normal_seed
from dreamland.envs.member import Member
from dreamland.simulators.adapter import InfoValue
from dreamland.world.layers import to_numpy

Observation = dict[str, np.ndarray] | np.ndarray
Info = dict[str, InfoValue]


class SingleEnv(Member, BatchOwner, gymnasium.Env[Any, Any]):
    """Its images have the simulator's own shading. `DreamObservation` re-renders them."""

    metadata = METADATA

    def __init__(self, **keywords: object) -> None:
        options = self.options_type.parse(keywords)
        batch = Batch(options, 1, autoreset=AutoresetMode.DISABLED, prefetch=False, keeps_frames=True)
        super().__init__(batch, number=0)
        self._keywords = keywords
        self.render_mode = options.render_mode
        self.action_space = self.simulator.spec.actions.space()
        self.observation_space = batch.sensors.space(self.simulator.spec)
        self.metadata = METADATA | {"render_fps": self._frames_per_second()}

    def reset(self, *, seed: int | None = None, options: dict[str, object] | None = None) -> tuple[Observation, Info]:
        self.batch.episodes.check_options(options or {})
        super().reset(seed=normal_seed(seed))
        self.batch.episodes.rngs[0] = self.np_random
        step = self.batch.reset([0], [options or {}])
        return self._observation(step), self._info(step.outcomes.info)

    def step(self, action: object) -> tuple[Observation, float, bool, bool, Info]:
        step = self.batch.step(self.simulator.spec.actions.checked(action, batch=())[None])
        if step.failures:
            raise step.failures[0]
        outcomes = step.outcomes
        return (
            self._observation(step),
            outcomes.reward.item(),
            outcomes.terminated.item(),
            outcomes.truncated.item(),
            self._info(outcomes.info),
        )

    def _observation(self, step: Step) -> Observation:
        if self.options.image_only:
            return to_numpy(step.observations["image"][0])
        return {key: to_numpy(batch[0]) for key, batch in step.observations.items()}

    def _info(self, batch: np.ndarray) -> Info:
        info = dict(zip(self.simulator.spec.info, batch.item(), strict=True))
        info["scenario"] = self.batch.episodes.scenarios.item()
        return info

    @property
    def info(self) -> Info:
        """Of the last reset or step."""
        self.batch.episodes.check_under_way()
        return self._info(self.simulator.outcomes().info)

    def render(self) -> np.ndarray | None:  # type: ignore[override]
        return self.layers.image.copy() if self.render_mode else None

    def close(self) -> None:
        self.batch.close()
