"""The room that buildings leave to a street. A map's roads and its buildings are often a few metres out of register."""

import numpy as np
import shapely

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.overlaps import linestrings
from dreamland.world import geometry

FARTHEST_SHIFT = 3.0  # m
_SHIFTS = np.array([1, -1, 2, -2, 3, -3]) * FARTHEST_SHIFT / 3  # to the right, the smallest first
_TAPER = 10.0  # m from each end, over which a street moves aside
_FARTHEST_WALL = 30.0  # m; one that is farther from a road's middle is in no road's way


def clearances(lines: list[np.ndarray], solid: shapely.STRtree) -> np.ndarray:
    """The metres from each line (N, 2) to the nearest wall."""
    found = np.full(len(lines), _FARTHEST_WALL)
    (near, _), distances = solid.query_nearest(
        linestrings(lines), _FARTHEST_WALL, return_distance=True, all_matches=False
    )
    found[near] = distances
    return found


def moved_from_walls(points: np.ndarray, wanted: float, solid: shapely.STRtree) -> np.ndarray:
    """A line moved aside as little as gives it the `wanted` clearance, or else the most. Its ends stay."""
    line = curves.resampled(points, spacing=2.0)
    along = geometry.arc_lengths(line)
    if along[-1] < 3 * _TAPER:
        return points
    shares = np.minimum(np.minimum(along, along[-1] - along) / _TAPER, 1)
    to_the_right = shares[:, None] * curves.to_the_right(curves.tangents(line))
    candidates = [points, *(line + shift * to_the_right for shift in _SHIFTS)]
    return candidates[int(np.argmax(np.minimum(clearances(candidates, solid), wanted)))]
