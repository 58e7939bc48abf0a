"""MetaUrban's expert. It tries a fan of swerves against the route, the furniture and the others."""

import numpy as np
import shapely

from dreamland.envs.session import Run
from dreamland.world import geometry
from dreamland.world.actors import footprint_sizes, xy

_WHEELBASE, _LOCK, _CRUISE = 2.8, np.radians(60), 2.0  # m, rad, m/s
_STRIDE, _STRIDES = 0.4, 14  # m
_OFFSETS = np.array(
    [0, 0.4, -0.4, 0.8, -0.8, 1.2, -1.2, 1.6, -1.6, 2.2, -2.2, 2.8, -2.8, 3.5, -3.5]
)  # m from the route
_LOOK, _BERTH = 2.5, 1.0  # m


def roll(run: Run) -> np.ndarray:
    simulator, ego, others = run.simulator, run.frame.actors[0], run.frame.actors[1:]
    route = run.episode.scene.route
    offsets = _OFFSETS[np.abs(_OFFSETS) <= simulator.corridor - 0.4 * (_OFFSETS != 0)]  # type: ignore[attr-defined]
    along = run.frame.info["route_completion"] * geometry.arc_lengths(route)[-1] + _LOOK + _STRIDE * np.arange(_STRIDES)
    behind, centre, ahead = geometry.points_along(route, along + np.array([[-1.5], [0], [1.5]]))
    left = geometry.directions(geometry.headings(ahead - behind) + np.pi / 2)
    place, heading = np.tile(xy(ego), (len(offsets), 1)), np.full(len(offsets), ego["heading"])
    places, steerings = [], []
    for step in range(_STRIDES):
        aim = centre[step] + offsets[:, None] * left[step] - place
        wanted = np.arctan2(3 * _WHEELBASE * np.sin(geometry.headings(aim) - heading), np.hypot(*aim.T))
        steerings.append(wanted.clip(-_LOCK, _LOCK))
        heading = heading + np.tan(steerings[-1]) / _WHEELBASE * _STRIDE
        places.append(place := place + _STRIDE * geometry.directions(heading))
    points, tree = np.array(places), simulator.furniture  # type: ignore[attr-defined]
    gaps = np.full(points.shape[:2], _BERTH)
    (near, _), distances = tree.query_nearest(shapely.points(points.reshape(-1, 2)), _BERTH, True, all_matches=False)
    gaps.flat[near] = distances
    times = _STRIDE / _CRUISE * np.arange(1, _STRIDES + 1)
    moving = xy(others) + geometry.directions(others["heading"]) * others["speed"][:, None] * times[:, None, None]
    apart = np.linalg.norm(points[:, :, None] - moving[:, None], axis=-1) - np.hypot(*footprint_sizes(others).T) / 2
    risk = np.exp(-times / 2) @ (_BERTH - np.minimum(gaps, apart.min(axis=2, initial=_BERTH))) ** 2
    best = np.argmin(10 * risk + 0.1 * np.abs(offsets) + 0.2 * np.abs(steerings[0]))
    speed = _CRUISE * (0.6 if risk[best] > 0.02 else 1.0)
    return np.array([steerings[0][best] / _LOCK, 0.15 + 0.5 * (speed - ego["speed"])])
