"""Anti-aliasing of the image from exact distances to triangles' edges, for both back ends.

Depth, classes and ids are never blended. A pixel's reach is how far its triangle goes to the right, left, down and up:
seven bits each, in 64ths of a pixel, and then a flag for foliage.
"""

import numpy as np

from dreamland.core.compiling import shared
from dreamland.renderers.raster._kernels import surfaces as S
from dreamland.renderers.raster._kernels.generic import Value, Vector, clamp, field, fields, to_int, where

_FOLIAGE = 1 << 28
_PAIR = 0x00FF00FF


@shared
def pack(colour: Vector) -> Value:
    red, green, blue = clamp(colour[0], 0.0, 255.0), clamp(colour[1], 0.0, 255.0), clamp(colour[2], 0.0, 255.0)
    return to_int(red) | to_int(green) << 8 | to_int(blue) << 16


@shared
def reach(s: np.ndarray, x: Value, y: Value) -> Value:
    right = left = down = up = to_int(x * 0.0) + 64
    for edge in range(3):
        a, b, c = fields(s, S.EDGES + 3 * edge)
        distance = to_int(clamp(a * x + b * y + c, 0.0, 1.0) * 64)
        # The larger of a and b is 1 or -1, and tells on which side the edge lies.
        right, left = where(a < -0.999, min(right, distance), right), where(a > 0.999, min(left, distance), left)
        down, up = where(b < -0.999, min(down, distance), down), where(b > 0.999, min(up, distance), up)
    return where(field(s, S.IS_CUTOUT) > 0, _FOLIAGE, right | left << 7 | down << 14 | up << 21)


@shared
def _share(own: tuple, other: tuple, side: int) -> Value:
    """The 64ths of a pixel that a neighbour's surface covers. The edge between them is the front one's."""
    in_front = own[1] < other[1]
    distance = other[3] >> 7 * (side ^ 1) & 127
    share = where(in_front, max(32 - (own[3] >> 7 * side & 127), 0), where(distance < 64, max(distance - 32, 0), 0))
    share = where(where(in_front, own[3], other[3]) == _FOLIAGE, 6, share)
    return where(own[0] != other[0], share, 0)


@shared
def smooth(own: tuple, around: tuple) -> Value:
    """The packed colour of a pixel with right, left, lower and upper neighbours, each (id, depth, colour, reach)."""
    rest = (own[2] & 0) + 64
    red_blue = green = own[2] & 0
    for side in range(4):
        other = around[side]
        share = min(_share(own, other, side), rest - 16)
        red_blue, green, rest = red_blue + share * (other[2] & _PAIR), green + share * (other[2] & 0xFF00), rest - share
    return (red_blue + rest * (own[2] & _PAIR)) >> 6 & _PAIR | (green + rest * (own[2] & 0xFF00)) >> 6 & 0xFF00
