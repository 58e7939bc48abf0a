"""What an env needs of a simulator: a batch of envs in, and arrays out."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from dreamland.core.errors import SimulatorError
from dreamland.simulators.actions import Actions
from dreamland.world.scene import Scene

# Every simulator's `info` has these keys.
COMMON_INFO: dict[str, type] = {
    "is_success": bool,
    "arrive_dest": bool,
    "route_completion": float,  # 0 at the start and 1 at the goal; one who strays can leave that range
    "crash": bool,  # in this step
    "cost": float,  # for safe RL
}


@dataclass(frozen=True)
class SimulatorSpec:
    """What stays the same through a simulator's life."""

    actions: Actions
    state_size: int
    lidar_size: int
    dt: float  # s in a step
    info: Mapping[str, type]  # each key's bool, int, float or str. Those that start with "reward_" sum to the reward.
    expert: str  # a name in `dreamland.agents.expert.EXPERTS`

    @property
    def info_dtype(self) -> np.dtype:
        return np.dtype([(key, object if kind is str else kind) for key, kind in self.info.items()])


class EpisodeRequest(NamedTuple):
    """All that decides an episode's physics, besides its actions."""

    scenario: int
    seed: int
    options: Mapping[str, Any]  # those of `reset`'s options that are the simulator's


class Outcomes(NamedTuple):
    """How each of N envs stands after its last reset or step. After a reset, it has no reward and has not ended."""

    state: np.ndarray  # float32 (N, state_size), from 0 to 1
    lidar: np.ndarray | None  # float32 (N, lidar_size), from 0 to 1; None unless it was asked for
    reward: np.ndarray  # float64 (N,)
    terminated: np.ndarray  # bool (N,)
    truncated: np.ndarray  # bool (N,)
    info: np.ndarray  # (N,), of the spec's `info_dtype`
    command: np.ndarray | None = None  # float32 (N, COMMAND_SIZE); None unless it was asked for


class Simulator(Protocol):
    """The physics of N envs. An argument named `envs` holds the numbers of some of them, from 0 to N - 1."""

    spec: SimulatorSpec
    prefetches: bool  # whether `prefetch` may be called

    def reset(self, envs: Sequence[int], requests: Sequence[EpisodeRequest]) -> list[Scene]:
        """Begin an episode in each of `envs`, and return their scenes."""

    def prefetch(self, env: int, request: EpisodeRequest) -> Future[Scene]:
        """Start on an env's likely next episode in the background. Its reset is quick if it is that one."""

    def step(self, actions: np.ndarray, moving: np.ndarray) -> dict[int, SimulatorError]:
        """Apply checked actions (N, ...) in the envs where `moving` (N,) is true.

        Returns:
            The error of each env whose physics failed. Such an env is truncated where it stood, with no reward.
        """

    def outcomes(self) -> Outcomes:
        """New arrays, which the caller may keep."""

    def actors(self, envs: Sequence[int]) -> np.ndarray:
        """A new batch of actor tables (len(envs), rows). Each starts with that env's ego."""

    def situations(self) -> Any:
        """What the spec's expert knows of each env, and a policy may not. Its form is theirs to agree on."""

    def close(self) -> None: ...
