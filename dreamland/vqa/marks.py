"""Set-of-marks: a box around each object and its number on a black plate, drawn over a finished picture."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Bounds = tuple[int, int, int, int]  # left, top, right and bottom; the last two exclusive
MAX_MARKS = 5  # in a picture
# Light, to be read on black, and no car's paint.
_COLOURS = ("#00ffff", "#ff66ff", "#99ff33", "#ffcc99", "#b3b3ff")


class Mark(NamedTuple):
    number: int
    bounds: Bounds
    plate: Bounds


def _plate_size(height: int) -> tuple[int, int]:
    """Wide enough for two digits, so that a plate's place does not depend on its number."""
    side = max(round(height / 15), 12)
    return round(1.3 * side), side


def _shared(first: Bounds, second: Bounds, gap: int = 0) -> int:
    """The pixels that two rectangles share."""
    wide = min(first[2], second[2]) - max(first[0], second[0]) + gap
    return max(wide, 0) * max(min(first[3], second[3]) - max(first[1], second[1]) + gap, 0)


def _area(bounds: Bounds) -> int:
    return _shared(bounds, bounds)


def place_plates(boxes: Sequence[Bounds], size: tuple[int, int]) -> list[Bounds | None]:
    """For each box, a plate on its edge that covers no plate and touches no other box, or None if there is no room."""
    (wide, high), plates = _plate_size(size[0]), dict[int, Bounds]()
    for number in sorted(range(len(boxes)), key=lambda n: _area(boxes[n])):  # small ones have the fewest choices
        left, top, right, bottom = boxes[number]
        middle, level = (left + right - wide) // 2, (top + bottom - high) // 2
        xs = [middle, *[left, right - wide] * (right - left > wide)]
        corners = [*((x, y) for x in xs for y in (top - high, bottom)), (left - wide, level), (right, level)]
        corners += [(middle, level)] * (_area(boxes[number]) > 8 * wide * high)
        others = [*boxes[:number], *boxes[number + 1 :], *plates.values()]
        for x, y in corners:
            plate = (x, y, x + wide, y + high)
            inside = _shared(plate, (0, 0, size[1], size[0])) == wide * high
            if inside and not any(_shared(plate, other, gap=2) for other in others):
                plates[number] = plate
                break
    return [plates.get(number) for number in range(len(boxes))]


def choose(boxes: Sequence[Bounds], size: tuple[int, int]) -> dict[int, Bounds]:
    """The plates of the first boxes that can be marked without doubt, by their places in `boxes`."""
    kept: list[int] = []
    plates: list = []
    for number, box in enumerate(boxes):
        if len(kept) < MAX_MARKS and all(_shared(box, boxes[n]) < 0.4 * min(_area(box), _area(boxes[n])) for n in kept):
            trial = place_plates([*(boxes[n] for n in kept), box], size)
            if None not in trial:
                kept, plates = [*kept, number], trial
    return dict(zip(kept, plates, strict=True))


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def draw_marks(image: np.ndarray, marks: Sequence[Mark], highlighted: int | None = None) -> np.ndarray:
    """If a number is `highlighted`, only its object gets a box, which is white."""
    picture, line = Image.fromarray(image), max(round(len(image) / 180), 1)
    pen = ImageDraw.Draw(picture)
    # A colour goes by rank, which is as random as the numbers.
    inks = dict(zip(sorted(mark.number for mark in marks), _COLOURS, strict=False))
    for number, (left, top, right, bottom), _ in marks:
        if highlighted in (None, number):
            ink = inks[number] if highlighted is None else "white"
            pen.rectangle((left - line - 1, top - line - 1, right + line, bottom + line), outline="black")
            pen.rectangle((left - line, top - line, right + line - 1, bottom + line - 1), outline=ink, width=line)
    for number, _, (left, top, right, bottom) in marks:
        pen.rectangle((left, top, right - 1, bottom - 1), "black")
        centre, ink = ((left + right) / 2, (top + bottom) / 2), inks[number]
        pen.text(centre, str(number), ink, _font(bottom - top - 1), "mm", stroke_width=0.5, stroke_fill=ink)
    return np.asarray(picture)
