"""Where lines come near to one another. A line has flat ends here: what lies past its end is not near it."""

from collections.abc import Sequence

import numpy as np
import shapely

from dreamland.core.compiling import compiled

# A stretch of each of two lines, in metres along it.
OVERLAP = np.dtype(
    [
        ("line", np.int64),
        ("other", np.int64),
        ("start", np.float64),
        ("end", np.float64),
        ("other_start", np.float64),
        ("other_end", np.float64),
        ("gap", np.float64),  # the least distance between the lines
    ]
)


@compiled
def _beside(points: np.ndarray, line: np.ndarray, reach: float) -> tuple[float, float, float, float, float]:
    """The stretch of `points` within `reach` of `line`, the stretch of `line` beside it, and the least gap."""
    spacing = np.hypot(points[1, 0] - points[0, 0], points[1, 1] - points[0, 1])
    start = other_start = gap = np.inf
    end = other_end = -np.inf
    for number in range(len(points)):
        nearest = np.inf
        nearest_at = along = 0.0
        is_past_an_end = False
        for piece in range(len(line) - 1):
            dx = line[piece + 1, 0] - line[piece, 0]
            dy = line[piece + 1, 1] - line[piece, 1]
            x = points[number, 0] - line[piece, 0]
            y = points[number, 1] - line[piece, 1]
            squared_length = dx * dx + dy * dy + 1e-12
            share = (x * dx + y * dy) / squared_length
            held = min(max(share, 0.0), 1.0)
            squared = (x - held * dx) ** 2 + (y - held * dy) ** 2
            length = np.sqrt(squared_length)
            if squared < nearest:
                nearest = squared
                nearest_at = along + held * length
                is_past_an_end = (piece == 0 and share < -0.05) or (piece == len(line) - 2 and share > 1.05)
            along += length
        if nearest < reach * reach and not is_past_an_end:
            start = min(start, number * spacing)
            end = number * spacing
            other_start = min(other_start, nearest_at)
            other_end = max(other_end, nearest_at)
            gap = min(gap, np.sqrt(nearest))
    return start, end, other_start, other_end, gap


@compiled
def _measure(points: np.ndarray, firsts: np.ndarray, reaches: np.ndarray, found: np.ndarray) -> None:
    for pair in found:
        line = points[firsts[pair.line] : firsts[pair.line + 1]]
        other = points[firsts[pair.other] : firsts[pair.other + 1]]
        reach = reaches[pair.line] + reaches[pair.other]
        start, end, other_start, other_end, gap = _beside(line, other, reach)
        back_other_start, back_other_end, back_start, back_end, back_gap = _beside(other, line, reach)
        pair.start = min(start, back_start)
        pair.end = max(end, back_end)
        pair.other_start = min(other_start, back_other_start)
        pair.other_end = max(other_end, back_other_end)
        pair.gap = min(gap, back_gap)


def linestrings(lines: Sequence[np.ndarray]) -> np.ndarray:
    """Shapely's lines, for any number of lines (N, 2)."""
    numbers = np.repeat(np.arange(len(lines)), [len(line) for line in lines])
    return (
        shapely.linestrings(np.concatenate([np.empty((0, 2)), *lines]), indices=numbers)
        if lines
        else np.empty(0, object)
    )


def overlaps(lines: Sequence[np.ndarray], reaches: np.ndarray, first_other: int = 0) -> np.ndarray:
    """An `OVERLAP` for each two evenly spaced lines whose strips overlap, with the lower number as `line`.

    Args:
        reaches: half the width of each line's strip.
        first_other: lines before this one are not compared with one another.
    """
    shapes = linestrings(lines)
    if first_other >= len(shapes):
        return np.empty(0, OVERLAP)
    west, south, east, north = shapely.bounds(shapes).T
    boxes = shapely.box(west - reaches, south - reaches, east + reaches, north + reaches)
    other, line = shapely.STRtree(boxes).query(boxes[first_other:])
    other += first_other
    found = np.zeros(np.count_nonzero(line < other), OVERLAP)
    found["line"] = line[line < other]
    found["other"] = other[line < other]
    firsts = np.cumsum([0, *(len(line) for line in lines)])
    _measure(np.concatenate(lines), firsts, np.asarray(reaches, np.float64), found)
    return np.sort(found[np.isfinite(found["gap"])], order=["line", "other"])
