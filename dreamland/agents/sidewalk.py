"""MetaUrban's expert. It tries a fan of swerves against the route, the furniture and the others."""

import numpy as np
import shapely

from dreamland.simulators.metaurban.engine import SidewalkSituation
from dreamland.world import geometry
from dreamland.world.actors import footprint_sizes, xy

_WHEELBASE = 2.8  # m
_LOCK = np.radians(60)
_CRUISE = 2.0  # m/s
_STRIDE = 0.4  # m between the points of a swerve
_STRIDES = 14
_TIMES = _STRIDE / _CRUISE * np.arange(1, _STRIDES + 1)  # s until each is reached
# The metres to the left of the route that the swerves aim for.
_OFFSETS = np.array([0, 0.4, -0.4, 0.8, -0.8, 1.2, -1.2, 1.6, -1.6, 2.2, -2.2, 2.8, -2.8, 3.5, -3.5])
_MARGIN = 0.4  # m that a swerve keeps within the corridor
_LOOK_AHEAD = 2.5  # m
_BERTH = 1.0  # m; a larger gap is no risk


def _swerves(situation: SidewalkSituation, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pursue each offset from the route. Returns the points (strides, offsets, 2), and the first steering angles."""
    ego = situation.now.actors[0]
    route = situation.route
    progress = float(situation.now.info["route_completion"]) * geometry.arc_lengths(route)[-1]
    along = progress + _LOOK_AHEAD + _STRIDE * np.arange(_STRIDES)
    behind, centre, ahead = geometry.points_along(route, along + np.array([[-1.5], [0], [1.5]]))
    left = geometry.directions(geometry.headings(ahead - behind) + np.pi / 2)
    place = np.tile(xy(ego), (len(offsets), 1))
    heading = np.full(len(offsets), ego["heading"])
    places = []
    steerings = []
    for stride in range(_STRIDES):
        aim = centre[stride] + offsets[:, None] * left[stride] - place
        wanted = np.arctan2(3 * _WHEELBASE * np.sin(geometry.headings(aim) - heading), np.hypot(*aim.T))
        steering = wanted.clip(-_LOCK, _LOCK)
        heading = heading + np.tan(steering) / _WHEELBASE * _STRIDE
        place = place + _STRIDE * geometry.directions(heading)
        steerings.append(steering)
        places.append(place)
    return np.array(places), steerings[0]


def _gaps(situation: SidewalkSituation, points: np.ndarray) -> np.ndarray:
    """The metres (strides, offsets), up to the berth, from each point to furniture or to someone who keeps going."""
    to_furniture = np.full(points.shape[:2], _BERTH)
    (near, _), distances = situation.furniture.query_nearest(
        shapely.points(points.reshape(-1, 2)), max_distance=_BERTH, return_distance=True, all_matches=False
    )
    to_furniture.flat[near] = distances
    others = situation.now.actors[1:]
    velocities = geometry.directions(others["heading"]) * others["speed"][:, None]
    forecast = xy(others) + velocities * _TIMES[:, None, None]  # (strides, others, 2)
    radii = np.hypot(*footprint_sizes(others).T) / 2
    to_others = np.linalg.norm(points[:, :, None] - forecast[:, None], axis=-1) - radii
    return np.minimum(to_furniture, to_others.min(axis=2, initial=_BERTH))


def roll(situation: SidewalkSituation) -> np.ndarray:
    """Steering and throttle."""
    offsets = _OFFSETS[(_OFFSETS == 0) | (np.abs(_OFFSETS) <= situation.corridor - _MARGIN)]
    points, steerings = _swerves(situation, offsets)
    risk = np.exp(-_TIMES / 2) @ (_BERTH - _gaps(situation, points)) ** 2
    best = np.argmin(10 * risk + 0.1 * np.abs(offsets) + 0.2 * np.abs(steerings))
    speed = _CRUISE * (0.6 if risk[best] > 0.02 else 1.0)
    throttle = 0.15 + 0.5 * (speed - situation.now.actors[0]["speed"])
    return np.array([steerings[best] / _LOCK, throttle])
