"""A competent agent for each env. It reads the simulator's state."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dreamland.envs.base import BatchOwner
from dreamland.envs.single import SingleEnv

Expert = Callable[[Sequence], np.ndarray]  # from a simulator's situations to steering and throttle (N, 2)


def _one_by_one(module: str, function: str) -> Expert:
    """The expert is imported when it is first used, since it may need an extra."""

    def expert(situations: Sequence) -> np.ndarray:
        act = getattr(importlib.import_module(f"dreamland.agents.{module}"), function)
        return np.array([act(situation) for situation in situations])

    return expert


EXPERTS: dict[str, Expert] = {
    "driving": _one_by_one("driving", "drive"),
    "sidewalk": _one_by_one("sidewalk", "roll"),
    "walking": _one_by_one("walking", "walk"),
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
        actions = simulator.spec.actions.encode(EXPERTS[simulator.spec.expert](simulator.situations()))
        return actions[0] if isinstance(base, SingleEnv) else actions
    inner = getattr(base, "envs", None)
    if isinstance(inner, list):
        return np.array([expert_action(single) for single in inner])
    if inner is None:
        raise ValueError(f"expert_action needs a Dreamland env, or a vector env of them in this process, not {base}.")
    return expert_action(inner)
