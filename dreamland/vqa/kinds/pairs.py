"""Questions that compare two things."""

import math
from collections.abc import Iterator
from itertools import permutations

from dreamland.vqa import measures
from dreamland.vqa.kinds.draft import YES_NO, Draft, offset
from dreamland.vqa.views import View

_SECTORS = {
    (1, 1): "beyond it, to the left",
    (1, 0): "directly beyond it",
    (1, -1): "beyond it, to the right",
    (0, 1): "level with it, to the left",
    (0, 0): "right next to it",
    (0, -1): "level with it, to the right",
    (-1, 1): "nearer, to the left",
    (-1, 0): "nearer, in line with it",
    (-1, -1): "nearer, to the right",
}


def relative_distance(view: View) -> Iterator[Draft]:
    for first, second in permutations(view.things, 2):
        gap = math.dist(first.box[:2], second.box[:2])
        if answer := measures.distance_bin(gap, measures.depth_margin(max(first.distance, second.distance))):
            why = f"The centres of {first} and {second} are {gap:.1f} m apart."
            yield Draft("How far is {0} from {1}?", answer, why, [first, second])


def relative_position(view: View) -> Iterator[Draft]:
    for first, second in permutations(view.things, 2):
        sector = measures.sector(first.box, second.box)
        if sector and sector[1] * (first.bearing - second.bearing) >= 0:  # else the picture says the other side
            why = f"Along our own axes, {first} is {offset(*(first.box - second.box)[:2])} of {second}."
            text = "Seen from above, with our heading as forward, where is {0} compared with {1}?"
            yield Draft(text, _SECTORS[sector], why, [first, second])


def relative_heading(view: View) -> Iterator[Draft]:
    for first, second in permutations(view.movers, 2):
        same = measures.same_heading(first.box[2], second.box[2])
        if same is not None:
            turn = math.degrees(measures.turn_between(first.box[2], second.box[2]))
            why = f"The headings of {first} and {second} differ by {turn:.0f}°."
            yield Draft("Do {0} and {1} face the same way, to within 20°?", YES_NO[same], why, [first, second])


def pick_closer(view: View) -> Iterator[Draft]:
    for first, second in permutations(view.things, 2):
        lead = second.distance - first.distance
        plain = abs(lead) < measures.TIE or measures.nearer(*(first.box, second.box)[:: 1 if lead > 0 else -1])
        if plain and abs(abs(lead) - measures.TIE) > measures.depth_margin(min(first.distance, second.distance)):
            answer = "about the same (within 2 m)" if abs(lead) < measures.TIE else "{0}" if lead > 0 else "{1}"
            why = f"{first} is {first.distance:.1f} m from us, and {second} is {second.distance:.1f} m."
            yield Draft("Which is closer to us, {0} or {1}?", answer, why, [first, second])
