"""Where a recorded drive's traffic lights hang. The data gives only the lanes that they govern."""

from typing import NamedTuple

import numpy as np
import shapely
from scipy.sparse.csgraph import connected_components
from shapely import Geometry

from dreamland.world import geometry
from dreamland.world.actors import HEAD_SIZE

# All in metres.
HEAD_HEIGHT = 5.2  # of a traffic light's centre
_HEAD_SPACING = 1.0  # at the least
_SAME_APPROACH = 8.0  # between the starts of neighbouring lanes that share a mast
_PAST_THE_LINE = np.arange(12.0, 46.0)  # where a mast may stand; a car that waits at the line sees none nearer
_ARM_LENGTHS = np.arange(1.0, 30.0, 0.5)  # from the outermost light to the post
_OFF_THE_ROAD = 0.6  # of a post
_POST_SPACING = 1.5
_DISTANCE_COST = 0.3  # of arm that is worth saving a metre past the line
_LEFT_SIDE_COST = 4.0  # likewise, to stand on the right


class Signals(NamedTuple):
    heads: np.ndarray  # (lanes, 3): x, y and the heading that each shines towards
    masts: np.ndarray  # (approaches, 5), as `Scene.masts`


def hang_signals(lanes: list[np.ndarray], road: Geometry) -> Signals:
    """A light for each lane (N, 2) through a junction. Those of one approach hang in a row, from one arm."""
    heads = np.empty((len(lanes), 3))
    masts = np.empty((0, 5))
    if not lanes:
        return Signals(heads, masts)
    starts, aheads, ends = np.stack([geometry.points_along(lane, np.array([0.0, 2.0, np.inf])) for lane in lanes], 1)
    directions = geometry.directions(geometry.headings(aheads - starts))
    are_near = np.linalg.norm(starts[:, None] - starts, axis=2) < _SAME_APPROACH
    count, approaches = connected_components(are_near & (directions @ directions.T > 0.8))
    paved = road.buffer(_OFF_THE_ROAD, quad_segs=2)
    shapely.prepare(paved)
    for approach in range(count):
        members = np.flatnonzero(approaches == approach)
        heading = float(geometry.headings(directions[members].sum(axis=0)))
        forward, left = geometry.directions(heading + np.array([0, np.pi / 2]))
        turns = np.clip((ends[members] - starts[members]) @ left / 4, -1, 1)  # a turn's light hangs towards its turn
        across = _spread_out(starts[members] @ left + 0.8 * turns)
        row = (starts[members] @ forward).max() * forward + across[:, None] * left  # on the stop line
        shift, foot = _best_post(row[across.argmin()], row[across.argmax()], heading, paved, masts[:, :2])
        row += shift * forward
        heads[members, :2] = row
        heads[members, 2] = heading + np.pi
        farthest = row[np.linalg.norm(row - foot, axis=1).argmax()]
        masts = np.vstack([masts, (*foot, *farthest, HEAD_HEIGHT + HEAD_SIZE[2] / 2)])
    return Signals(heads, masts)


def _spread_out(across: np.ndarray) -> np.ndarray:
    """Places on a line, in their order and about their middle, but `_HEAD_SPACING` or more apart."""
    order = np.argsort(across, kind="stable")
    room = _HEAD_SPACING * np.arange(len(across))
    spread = np.empty(len(across))
    spread[order] = np.maximum.accumulate(across[order] - room) + room
    return spread - (spread - across).mean()


def _best_post(
    rightmost: np.ndarray, leftmost: np.ndarray, heading: float, paved: Geometry, other_posts: np.ndarray
) -> tuple[float, np.ndarray]:
    """How far past the stop line a row of lights hangs, and where its post stands, off the road if there is room."""
    forward, left = geometry.directions(heading + np.array([0, np.pi / 2]))
    arms = _ARM_LENGTHS[:, None] * left
    at_the_line = np.stack([rightmost - arms, leftmost + arms])
    feet = at_the_line + _PAST_THE_LINE[:, None, None, None] * forward  # (distances, sides, arms, 2)
    costs = _DISTANCE_COST * _PAST_THE_LINE[:, None, None] + np.array([[0.0], [_LEFT_SIDE_COST]]) + _ARM_LENGTHS
    is_taken = (np.linalg.norm(feet[..., None, :] - other_posts, axis=-1) < _POST_SPACING).any(axis=-1)
    costs[is_taken | shapely.contains_xy(paved, feet[..., 0], feet[..., 1])] += 1e3
    distance, side, arm = np.unravel_index(costs.argmin(), costs.shape)
    return float(_PAST_THE_LINE[distance]), feet[distance, side, arm]
