"""Cars that the expert drives, with lapses. A city's step costs far less than a frame, so few of their views are drawn.

Those are from all over the city, where the learner's own views follow one another and are much alike.
"""

import numpy as np

from dreamland.agents.imitation.lessons import speed_of
from dreamland.agents.traffic_features import metres_off_route, metres_to_next_user
from dreamland.simulators.commands import COMMAND_RANGE

_LAPSE_CHANCE = 0.025  # that one begins, in a step
_LAPSE_STEPS = (5, 20)
_SWERVE = 0.3  # the deviation of a lapse's steering from the expert's, at up to `_SWERVE_SPEED`
_SWERVE_SPEED = 4.0  # m/s; above it a swerve is less, so that it accelerates the car sideways no harder
_HEEDLESS_PEDALS = (0.02, 0.5)  # the range of the least that it presses
# Without needless stops, a car that stands would always have a reason to, and the learner would never pull away.
_DAWDLING_PEDALS = (-0.5, -0.1)  # the range of the most that it presses
_HEEDLESS_SHARE = 0.35  # of lapses
_DAWDLING_SHARE = 0.25
_ALARMING = 2.0  # m from the route, at which a lapse ends

# A view is dull unless one of these holds.
_NEAR_JUNCTION = 15.0  # m
_NEAR_USER = 15.0  # m
_OFF_CENTRE = 0.4  # m
_BENDING = 0.04  # of the steering
_DULL_WEIGHT = 0.15
_BRISK = 3.0  # m/s; a slower car's views change less, and weigh less in proportion
_STANDING_WEIGHT = 0.12


class Lapses:
    """For a second or so, a car holds a wrong steering, and may fail to brake or brake for nothing."""

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self._steps_left = np.zeros(count, int)
        self._steering = np.zeros(count)
        self._least_pedal = np.zeros(count)
        self._most_pedal = np.zeros(count)

    def disturb(self, taught: np.ndarray, state: np.ndarray) -> np.ndarray:
        """The actions (N, 2) to take in this step, given the teacher's and the cars' `state="traffic"`."""
        self._steps_left[metres_off_route(state) > _ALARMING] = 0
        begins = (self._steps_left == 0) & (self._rng.random(len(state)) < _LAPSE_CHANCE)
        count = int(begins.sum())
        swerve = _SWERVE * (_SWERVE_SPEED / np.maximum(speed_of(state[begins]), _SWERVE_SPEED)) ** 2
        kind = self._rng.random(count)
        is_heedless = kind < _HEEDLESS_SHARE
        is_dawdling = kind > 1 - _DAWDLING_SHARE
        self._steps_left[begins] = self._rng.integers(*_LAPSE_STEPS, count)
        self._steering[begins] = np.clip(self._rng.normal(taught[begins, 0], swerve), -1, 1)
        self._least_pedal[begins] = np.where(is_heedless, self._rng.uniform(*_HEEDLESS_PEDALS, count), -1)
        self._most_pedal[begins] = np.where(is_dawdling, self._rng.uniform(*_DAWDLING_PEDALS, count), 1)

        is_lapsing = self._steps_left > 0
        self._steps_left -= is_lapsing
        lapsed = np.column_stack([self._steering, np.clip(taught[:, 1], self._least_pedal, self._most_pedal)])
        return np.where(is_lapsing[:, None], lapsed, taught)


def interest(state: np.ndarray, command: np.ndarray, taught: np.ndarray) -> np.ndarray:
    """How much (N,) each car's view has to teach, from above 0 to 1."""
    is_eventful = (
        (command[:, 3] * COMMAND_RANGE < _NEAR_JUNCTION)
        | (metres_to_next_user(state) < _NEAR_USER)
        | (metres_off_route(state) > _OFF_CENTRE)
        | (np.abs(taught[:, 0]) > _BENDING)
    )
    novelty = np.clip(speed_of(state) / _BRISK, _STANDING_WEIGHT, 1.0)
    return np.where(is_eventful, 1.0, _DULL_WEIGHT) * novelty
