"""The city's `state="traffic"`, scaled so that what matters to a driver varies by about 1."""

import numpy as np
import torch
from torch import Tensor, nn

from dreamland.simulators.traffic import surroundings as entries
from dreamland.simulators.traffic.task import OFF_ROUTE

_LATERAL = 5  # the entry that has the distance to the left of the route
_TO_LINE = 16  # the entry that has the distance to the next signal or sign
_DISTANCES = [_TO_LINE, entries.TO_JUNCTION, *range(entries.FIRST_GAP, entries.FIRST_USER)]
_NEAR = 0.1  # of a distance's range, at which its nearness is a half
# For each entry in turn, the value that becomes 0, and the gain.
_SCALES = [
    (0.25, 6.0),  # speed
    (0.5, 0.0),  # MetaDrive's own steering, which says no more than the next entry
    (0.5, 4.0),  # the last steering
    (0.5, 2.0),  # the last throttle
    (0.0, 2.0),  # unsigned yaw rate
    (0.5, 15.0),  # to the left of the route
    (0.5, 15.0),  # the heading's error
    (0.5, 5.0),  # the speed limit
    *[(0.55, 50.0), (0.5, 80.0), (0.6, 30.0), (0.5, 40.0), (0.7, 12.0), (0.5, 16.0), (0.85, 5.0), (0.5, 6.0)],  # route
    (0.5, 2.0),  # to the next line
    *[(0.0, 2.0)] * 5,  # what governs it
    (0.5, 10.0),  # yaw rate
    (0.65, 5.0),  # lane width
    (0.5, 4.0),  # the speed for bends
    (0.5, 2.0),  # to the junction
    (0.0, 1.0),  # giving way
    (0.5, 2.0),  # the leader's speed
    *[(0.5, 2.0)] * entries.FORECASTS,
    *[(0.5, 5.0), (0.5, 8.0), (0.5, 5.0), (0.5, 5.0), (0.0, 2.0)] * entries.LISTED,
]
_LIMIT = 4.0
OF_THE_ROAD = slice(_LATERAL, entries.FIRST_USER)  # the entries that tell of the route, its signals and who is on it


def metres_off_route(state: np.ndarray) -> np.ndarray:
    """To either side (N,), from states (N, TRAFFIC_STATE_SIZE). It reads at most 5."""
    return np.abs(state[:, _LATERAL] - 0.5) * OFF_ROUTE


def metres_to_next_user(state: np.ndarray) -> np.ndarray:
    """Along the route (N,), to the first place where someone is on it, or will be in the next seconds."""
    return state[:, entries.FIRST_GAP : entries.FIRST_USER].min(axis=1) * entries.RANGE


class TrafficFeatures(nn.Module):
    """From states (N, TRAFFIC_STATE_SIZE) to (N, size): each entry scaled, and then each distance as a nearness."""

    size = entries.TRAFFIC_STATE_SIZE + len(_DISTANCES)
    centres: Tensor
    gains: Tensor
    distances: Tensor

    def __init__(self) -> None:
        super().__init__()
        centres, gains = torch.tensor(_SCALES).T.contiguous()
        self.register_buffer("centres", centres, persistent=False)
        self.register_buffer("distances", torch.tensor(_DISTANCES), persistent=False)
        self.register_buffer("gains", gains, persistent=False)

    def forward(self, state: Tensor) -> Tensor:
        scaled = ((state - self.centres) * self.gains).clamp_(-_LIMIT, _LIMIT)
        nearness = 3 * _NEAR / (_NEAR + state[:, self.distances])
        return torch.cat([scaled, nearness], dim=1)
