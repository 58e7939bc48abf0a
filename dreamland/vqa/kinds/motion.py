"""Questions about what would happen."""

import math
from collections.abc import Iterator
from itertools import permutations

import numpy as np

from dreamland.vqa import measures
from dreamland.vqa.kinds.draft import YES_NO, Draft, offset
from dreamland.vqa.views import ACTIONS, Manoeuvre, Thing, View

_TRAVEL = np.arange(0, 50.1, 0.25)  # m; fine enough that two people cannot pass through one another
_DOUBT = 0.04  # m for each m that another has moved, since its heading is read from a picture
_STRAIGHT, _BEYOND = 1.0, 10.0  # m to either side; and past a path's end
_SIDES = {1: "ahead on the left", 0: "straight ahead", -1: "ahead on the right"}


def _crash(text: str, first: np.ndarray, second: np.ndarray, things: list[Thing], doubt: float) -> Iterator[Draft]:
    gaps = measures.separation(first, second)
    crash = measures.crash(gaps, doubt * _TRAVEL)
    if crash:
        yield Draft(text, "yes", f"The two touch after {_TRAVEL[np.argmax(gaps < 0)]:.1f} m.", things)
    elif crash is not None:
        yield Draft(text, "no", f"The two stay at least {gaps.min():.1f} m apart.", things)


def _going(box: np.ndarray) -> np.ndarray:
    return measures.advanced(box, _TRAVEL)


def relative_predict_crash_still(view: View) -> Iterator[Draft]:
    text = "If {0} goes straight on for 50 m and {1} stays where it is, do they collide?"
    for first in view.movers:
        for second in view.things:
            if second is not first:
                yield from _crash(text, _going(first.box), second.box, [first, second], _DOUBT)


def relative_predict_crash_dynamic(view: View) -> Iterator[Draft]:
    text = "If {0} and {1} both go straight on for 50 m at the same speed, do they collide?"
    for first, second in permutations(view.movers, 2):
        yield from _crash(text, _going(first.box), _going(second.box), [first, second], 2 * _DOUBT)


def predict_crash_ego_still(view: View) -> Iterator[Draft]:
    text = "If we go straight on for 50 m and {0} stays where it is, do we hit it?"
    for thing in view.things:
        if thing.distance < 0.8 * _TRAVEL[-1]:  # else the answer turns on whether we get that far
            yield from _crash(text, _going(view.ego), thing.box, [thing], 0.0)


def predict_crash_ego_dynamic(view: View) -> Iterator[Draft]:
    text = "If we and {0} both go straight on for 50 m at the same speed, do we collide?"
    for thing in view.movers:
        yield from _crash(text, _going(view.ego), _going(thing.box), [thing], _DOUBT)


def _suppose(move: Manoeuvre) -> str:
    return f"Suppose that at {move.speed} m/s we {ACTIONS[move.action].meaning} for {move.seconds:g} s."


def embodied_distance(view: View) -> Iterator[Draft]:
    for move, path in view.paths.items():
        distance = math.hypot(*path[-1, :2])
        if answer := measures.distance_bin(distance, 0.1 + 0.06 * distance):
            yield Draft(f"{_suppose(move)} How far from here do we end up?", answer, f"We end {distance:.1f} m away.")


def embodied_sideness(view: View) -> Iterator[Draft]:
    for move, path in view.paths.items():
        x, y = path[-1, :2]
        if x > 1 and abs(abs(y) - _STRAIGHT) > 0.8 * _STRAIGHT:
            answer = _SIDES[int(math.copysign(abs(y) > _STRAIGHT, y))]
            yield Draft(f"{_suppose(move)} Where do we end up?", answer, f"We end {offset(x, y)}.")


def embodied_collision(view: View) -> Iterator[Draft]:
    boxes = np.array([thing.box for thing in view.things]).reshape(-1, 1, 5)
    for move, path in view.paths.items():
        own, travelled = np.column_stack([path, view.ego[None, 3:].repeat(len(path), 0)]), np.hypot(*path[:, :2].T)
        # What lies far beyond the path's end would be too easy.
        near = [number for number, thing in enumerate(view.things) if thing.distance < travelled[-1] + _BEYOND]
        text = f"{_suppose(move)} If {{0}} stays where it is, do we hit it?"
        for number, gaps in zip(near, measures.separation(own, boxes[near]) if near else (), strict=True):
            thing, crash = view.things[number], measures.crash(gaps, _DOUBT * travelled)
            if crash is not None:
                when = np.argmax(gaps < 0) / (len(path) - 1) * move.seconds
                why = (
                    f"We touch {thing} after {when:.1f} s." if crash else f"We stay {gaps.min():.1f} m or more from it."
                )
                yield Draft(text, YES_NO[crash], why, [thing], context=move)
