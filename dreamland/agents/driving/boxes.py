"""Footprints, and the room between them."""

from typing import NamedTuple

from dreamland.core.compiling import compiled


class Box(NamedTuple):
    """A footprint, in metres."""

    x: float
    y: float
    cos: float  # of its heading
    sin: float
    half_length: float
    half_width: float


@compiled
def _gap_along_sides(box: Box, other: Box) -> float:
    """The wider of the gaps along the first box's length and across it."""
    cos = abs(box.cos * other.cos + box.sin * other.sin)
    sin = abs(box.cos * other.sin - box.sin * other.cos)
    ahead = abs((other.x - box.x) * box.cos + (other.y - box.y) * box.sin)
    aside = abs((other.y - box.y) * box.cos - (other.x - box.x) * box.sin)
    return max(
        ahead - box.half_length - cos * other.half_length - sin * other.half_width,
        aside - box.half_width - sin * other.half_length - cos * other.half_width,
    )


@compiled
def gap(box: Box, other: Box) -> float:
    """The metres between two boxes along the side that parts them most. It is negative where they overlap."""
    return max(_gap_along_sides(box, other), _gap_along_sides(other, box))
