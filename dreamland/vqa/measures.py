"""MetaVQA's bins and sectors. Each measure returns None near a threshold, where a picture could not settle it.

A box is x, y, heading, length and width, in the ego's frame: x forward and y left.
"""

import math

import numpy as np

DISTANCES = {
    "very close (under 2 m)": 2.0,
    "close (2-10 m)": 10.0,
    "medium (10-30 m)": 30.0,
    "far (over 30 m)": math.inf,
}
HEADINGS = (  # anticlockwise from the ego's, 45° apart
    "away from us",
    "away and to the left",
    "to the left",
    "towards us and to the left",
    "towards us",
    "towards us and to the right",
    "to the right",
    "away and to the right",
)
SAME_HEADING, TIE = math.radians(20), 2.0  # and m
_CARDINAL, _ANGLE_MARGIN = math.radians(15), math.radians(7)
_OVERLAP, _MISS = 0.2, 0.7  # m by which boxes must overlap, or pass, for a crash to be plain


def depth_margin(distance: float) -> float:
    """The metres by which a length along the line of sight may be misjudged."""
    return 0.3 + 0.06 * abs(distance)


def side_margin(distance: float) -> float:
    return 0.2 + 0.01 * abs(distance)


def nearer(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether one box is plainly the nearer, be it by distance or along our axis, to its centre or to its edge."""
    own, other = ((math.hypot(*box[:2]), box[0], box[0] - reach(box)[0]) for box in (first, second))
    return all(far - near > 0.5 + 0.1 * far for near, far in zip(own, other, strict=True))


def distance_bin(distance: float, margin: float) -> str | None:
    if any(abs(distance - limit) < margin for limit in DISTANCES.values()):
        return None
    return next(name for name, limit in DISTANCES.items() if distance < limit)


def reach(box: np.ndarray) -> tuple[float, float]:
    """Half of a box's extent along x and along y."""
    cos, sin = abs(math.cos(box[2])), abs(math.sin(box[2]))
    return (box[3] * cos + box[4] * sin) / 2, (box[3] * sin + box[4] * cos) / 2


def sector(box: np.ndarray, reference: np.ndarray) -> tuple[int, int] | None:
    """1, 0 or -1 along x and along y: whether all of a box is beyond the reference's extremes."""
    signs, far = [], max(box[0], reference[0])
    margins = depth_margin(far), side_margin(far)
    for offset, own, other, margin in zip(box[:2] - reference[:2], reach(box), reach(reference), margins, strict=True):
        gap = abs(offset) - own - other
        if abs(gap) < margin:
            return None
        signs.append(int(math.copysign(gap > 0, offset)))
    return signs[0], signs[1]


def heading_sector(heading: float) -> int | None:
    """An index into `HEADINGS`. Cardinals span ±15°, and diagonals the 60° between."""
    off = math.remainder(heading, math.pi / 2)
    if abs(abs(off) - _CARDINAL) < _ANGLE_MARGIN:
        return None
    return (2 * round((heading - off) / (math.pi / 2)) + int(math.copysign(abs(off) > _CARDINAL, off))) % 8


def turn_between(first: float, second: float) -> float:
    return abs(math.remainder(first - second, math.tau))


def same_heading(first: float, second: float) -> bool | None:
    turn = turn_between(first, second)
    return None if -_ANGLE_MARGIN < turn - SAME_HEADING < 2 * _ANGLE_MARGIN else turn < SAME_HEADING


def separation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The widest gap between boxes (..., 5) along any of their sides' directions; negative where they overlap."""
    x, y = first[..., 0] - second[..., 0], first[..., 1] - second[..., 1]
    turn = first[..., 2] - second[..., 2]
    cos, sin, gaps = np.abs(np.cos(turn)), np.abs(np.sin(turn)), []
    for own, other in ((first, second), (second, first)):
        c, s, length, width = np.cos(own[..., 2]), np.sin(own[..., 2]), other[..., 3], other[..., 4]
        gaps.append(np.abs(x * c + y * s) - (own[..., 3] + length * cos + width * sin) / 2)
        gaps.append(np.abs(y * c - x * s) - (own[..., 4] + length * sin + width * cos) / 2)
    return np.max(gaps, axis=0)


def advanced(box: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """A box (N, 5) after going each distance straight on."""
    return box + distances[:, None] * (math.cos(box[2]), math.sin(box[2]), 0, 0, 0)


def crash(gaps: np.ndarray, doubt: np.ndarray | float = 0.0) -> bool | None:
    """From the `separation` at each step. `doubt` is the metres by which a misjudged heading would move a box."""
    if gaps[0] < _OVERLAP:
        return None
    return True if (gaps + doubt).min() < -_OVERLAP else False if (gaps - doubt).min() > _MISS else None
