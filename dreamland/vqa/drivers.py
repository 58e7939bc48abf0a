"""The drivers of MetaVQA's closed loop: a VLM, and the baselines that it is set beside."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import Shot
from dreamland.vlm import Vlm
from dreamland.vqa import measures
from dreamland.vqa.actions import ACTIONS
from dreamland.vqa.answering import chosen_letter, failure, reply_to
from dreamland.vqa.marks import draw_marks
from dreamland.vqa.records import with_options
from dreamland.vqa.survey import mark_frame
from dreamland.world import geometry
from dreamland.world.actors import xy

HOLD_SECONDS = 0.5  # for which each action is held
_LOOK_AHEAD = 15.0  # m along the route
_AHEAD = math.radians(8)  # to either side
_BEHIND = math.radians(100)  # and more


class Moment(NamedTuple):
    """What a driver decides on."""

    image: np.ndarray  # uint8 RGB (H, W, 3), as the env's renderer drew it
    shot: Shot  # of the same frame, on the ego
    route: np.ndarray  # (points, 2), m
    completion: float  # of the route, from 0 to 1


class Decision(NamedTuple):
    action: str | None  # a key of `ACTIONS`, if one was chosen
    failure: str | None = None  # or else why not, as a key of `answering.FAILURES`


Driver = Callable[[Moment, np.random.Generator], Decision]


def _direction(ego: np.ndarray, point: np.ndarray) -> str:
    turn = geometry.bearing([*xy(ego), float(ego["heading"])], point)
    if abs(turn) < _AHEAD:
        return "straight ahead"
    if abs(turn) > _BEHIND:
        return "behind us"
    return "to the left" if turn > 0 else "to the right"


def _question(moment: Moment) -> tuple[str, dict[str, str]]:
    """The text and its options. A procedural route winds, so the way to go next is given besides the destination."""
    ego = moment.shot.actors[moment.shot.rider]
    destination = moment.route[-1]
    route_length = geometry.arc_lengths(moment.route)[-1]
    waypoint = geometry.points_along(moment.route, np.array(moment.completion * route_length + _LOOK_AHEAD))
    distance = measures.distance_bin(math.dist(xy(ego), destination), margin=0)
    text = (
        f"We are driving at {ego['speed']:.0f} m/s. Our destination is {_direction(ego, destination)}, {distance}, "
        f"and the route leads {_direction(ego, waypoint)}. "
        f"What should we do for the next {HOLD_SECONDS} s, to get there on the road and without a collision?"
    )
    return with_options(text, [action.meaning for action in ACTIONS.values()])


def vlm_driver(vlm: Vlm, renderer: CpuRenderer) -> Driver:
    """A driver that shows a model the marked frame. The renderer finds what can be marked."""

    def decide(moment: Moment, rng: np.random.Generator) -> Decision:
        marks = mark_frame(renderer, moment.shot, rng).marks
        text, options = _question(moment)
        reply = reply_to(vlm, text, [draw_marks(moment.image, marks)])
        letter = chosen_letter(reply, options)
        if letter is None:
            return Decision(action=None, failure=failure(reply, options))
        action_names = dict(zip(options, ACTIONS, strict=True))
        return Decision(action_names[letter])

    return decide


BASELINES: dict[str, Driver] = {
    "straight": lambda moment, rng: Decision("KEEP_STRAIGHT"),
    "brake": lambda moment, rng: Decision("BRAKE"),
    "random": lambda moment, rng: Decision(str(rng.choice(list(ACTIONS)))),
}
