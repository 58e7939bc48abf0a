"""The entries of recorded episodes' logs."""

import numpy as np

from dreamland.simulators.protocol import Simulator
from dreamland.world.transitions import OBSERVATIONS, Entry


def log_entries(simulator: Simulator, envs: np.ndarray, egos: np.ndarray, controls: np.ndarray) -> list[Entry]:
    """An entry for each of K `envs`, as the simulator now stands.

    Args:
        egos: (K,), their rows of the actor tables.
        controls: (K, 2), the steering and throttle that led here.
    """
    from dreamland.agents.labels import expert_labels  # here, since the agents are built on the envs

    outcomes = simulator.outcomes()
    numeric = [(key, kind) for key, kind in simulator.spec.info.items() if kind is not str]
    # Indexing copies, so a user who changes an observation in place cannot change the log.
    columns = {
        "action": controls,
        "reward": outcomes.reward[envs],
        "terminated": outcomes.terminated[envs],
        "truncated": outcomes.truncated[envs],
        "info": outcomes.info[envs][[key for key, _ in numeric]].astype(numeric),
        **{name: getattr(outcomes, name)[envs] for name in OBSERVATIONS if getattr(outcomes, name) is not None},
        **expert_labels(simulator, envs, egos),
    }
    return [{name: column[place] for name, column in columns.items()} for place in range(len(envs))]
