"""A competent agent for each env. It reads the simulator's state."""

import importlib
from typing import Any, NamedTuple

import numpy as np

from dreamland.envs.base import BatchOwner
from dreamland.envs.single import SingleEnv


class Expert(NamedTuple):
    """A function from what a simulator gives as its `situations` to steering and throttle.

    It is imported when it is first used, since it may need an extra.
    """

    module: str
    function: str
    takes_all: bool = False  # of the envs at once; if not, it takes one env's situation

    def controls(self, situations: Any) -> np.ndarray:
        """(N, 2)."""
        act = getattr(importlib.import_module(f"dreamland.agents.{self.module}"), self.function)
        return act(situations) if self.takes_all else np.array([act(situation) for situation in situations])


EXPERTS = {
    "driving": Expert("driving", "drive"),
    "sidewalk": Expert("sidewalk", "roll"),
    "traffic": Expert("city_driving", "drive_all", takes_all=True),
    "walking": Expert("walking", "walk"),
}


def expert_action(env: Any) -> Any:
    """What a competent driver or walker does now.

    Args:
        env: a Dreamland env, its vector env, or the `VecEnv` of `make_sb3_env`, wrapped or not. A vector env that
            holds single envs in this process works too.

    Returns:
        An action of the env's space, or a batch of them for a vector env.
    """
    base = getattr(env, "unwrapped", env)
    if isinstance(base, BatchOwner):
        base.batch.episodes.check_under_way()
        simulator = base.simulator
        actions = simulator.spec.actions.encode(EXPERTS[simulator.spec.expert].controls(simulator.situations()))
        return actions[0] if isinstance(base, SingleEnv) else actions
    inner = getattr(base, "envs", None)
    if isinstance(inner, list):
        return np.array([expert_action(single) for single in inner])
    if inner is None:
        raise ValueError(f"expert_action needs a Dreamland env, or a vector env of them in this process, not {base}.")
    return expert_action(inner)
