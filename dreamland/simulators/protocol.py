"""What an env needs of a simulator."""

from typing import Any, NamedTuple, Protocol

import gymnasium
import numpy as np

from dreamland.world.scene import Scene


class Frame(NamedTuple):
    """The state after a reset or a step."""

    actors: np.ndarray  # an actor table
    state: np.ndarray
    lidar: np.ndarray | None
    reward: float
    terminated: bool
    truncated: bool
    info: dict[str, Any]


class Start(NamedTuple):
    scene: Scene
    frame: Frame
    schedule: np.ndarray | None = None  # on a recorded drive, how many m along the route its driver was at each step


def action_space(levels: list[int] | None, multi_discrete: bool = False) -> gymnasium.Space:
    if not levels:
        return gymnasium.spaces.Box(-1.0, 1.0, (2,), np.float32)
    return (
        gymnasium.spaces.MultiDiscrete(levels) if multi_discrete else gymnasium.spaces.Discrete(levels[0] * levels[1])
    )


class Simulator(Protocol):
    action_space: gymnasium.Space
    levels: list[int] | None  # of each part of an action, if actions are discrete
    state_size: int
    lidar_size: int
    dt: float  # s in a step

    def reset(self, scenario: int, seed: int) -> Start:
        """Begin an episode, which depends on the arguments alone. It may take its env's `reset_options` too."""

    def begin_step(self, action: Any) -> None:
        """Start a step, so that several simulators can work at once."""

    def finish_step(self) -> Frame: ...

    def close(self) -> None: ...
