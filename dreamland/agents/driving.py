"""A scripted driver that reads the simulator's state: pure pursuit, at a speed that keeps it clear of others."""

import math

import numpy as np

from dreamland.simulators.metadrive.situation import DriveSituation
from dreamland.world import geometry
from dreamland.world.actors import footprint_sizes, xy
from dreamland.world.semantics import SemanticClass

_CRUISE = 8.5  # m/s
_SIDEWAYS = 3.0  # m/s² allowed in bends
_BRAKING = 3.0  # m/s² that stops are planned with
_WHEELBASE, _LOCK = 2.47, math.radians(40)  # of MetaDrive's default car
_AHEAD = np.arange(0.0, 46.0, 1.5)  # m; where the way ahead is sampled
_SEARCH = np.arange(-40.0, 40.0, 0.25)  # m around MetaDrive's own estimate of the progress
_TIMES = np.arange(1, 15) * 0.25  # s ahead that others are forecast for
_SHARES = np.array([1.0, 0.8, 0.6, 0.4, 0.2, 0.0, 1.25])  # of the wanted speed, that are tried
_CLEARANCE = 1.0  # m


def _progress(run: DriveSituation, route: np.ndarray) -> float:
    """How far along the route the ego is. The search is local, since a route may pass near itself."""
    length = geometry.arc_lengths(route)[-1]
    candidates = np.clip(float(run.now.info["route_completion"]) * length + _SEARCH, 0, length)
    return candidates[np.argmin(np.hypot(*(geometry.points_along(route, candidates) - xy(run.now.actors[0])).T))]


def _discs(centres: np.ndarray, heading: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The centres (..., 3, 2) of three discs that cover each box, given its length and width."""
    reach = np.maximum(sizes[..., 0] - sizes[..., 1], 0)[..., None] * (-0.5, 0.0, 0.5)
    return centres[..., None, :] + reach[..., None] * geometry.directions(heading)[..., None, :]


def _forecast(run: DriveSituation) -> tuple[np.ndarray, np.ndarray]:
    """Discs (times, discs, 2) and their radii for those nearby, who keep their speed and, for a while, their turn."""
    ego, others, before = run.now.actors[0], run.now.actors[1:], run.before.actors
    offset = xy(others) - xy(ego)
    following = (offset @ geometry.directions(ego["heading"]) < -3) & (
        np.cos(others["heading"] - ego["heading"]) > 0.95
    )
    others = others[~following & (np.hypot(*offset.T) < _AHEAD[-1]) & (others["kind"] != SemanticClass.TRAFFIC_LIGHT)]
    earlier = dict(before[["id", "heading"]].tolist())
    turned = others["heading"] - [
        earlier.get(number, heading) for number, heading in others[["id", "heading"]].tolist()
    ]
    rate = np.clip(np.sin(turned) / run.course.dt, -0.7, 0.7)
    heading = others["heading"] + rate * 1.5 * (1 - np.exp(-_TIMES[:, None] / 1.5))
    centres = xy(others) + np.cumsum(geometry.directions(heading) * others["speed"][:, None] * _TIMES[0], axis=0)
    return _discs(centres, heading, footprint_sizes(others)).reshape(len(_TIMES), -1, 2), others["width"].repeat(3) / 2


def _safe_speed(run: DriveSituation, path: np.ndarray, wanted: float) -> float:
    """Try speeds near the wanted one against the forecast, and take the best trade of risk and delay."""
    ego, (discs, radii) = run.now.actors[0], _forecast(run)
    if not len(radii):
        return wanted
    targets = max(wanted, 0.0) * _SHARES
    speeds = ego["speed"] + np.clip(targets[:, None] - ego["speed"], -2 * _BRAKING * _TIMES, 2.5 * _TIMES)
    travelled = np.cumsum(speeds * _TIMES[0], axis=1)
    here, ahead = geometry.points_along(path, travelled), geometry.points_along(path, travelled + 1)
    own = _discs(here, geometry.headings(ahead - here), footprint_sizes(ego))
    gaps = np.linalg.norm(own[..., None, :] - discs[:, None], axis=-1) - radii - ego["width"] / 2
    risk = np.maximum(_CLEARANCE - gaps.min(axis=(2, 3)), 0) ** 2 @ np.exp(-_TIMES / 2)
    return targets[np.argmin(risk + 0.3 * np.abs(_SHARES - 1))]


def _wanted_speed(run: DriveSituation, progress: float, path: np.ndarray) -> float:
    if run.course.schedule is not None:
        # Logged traffic does not yield, so the safe way is to keep the recorded driver's time, red lights included.
        step, dt = run.step, run.course.dt
        if step + 5 < len(run.course.schedule):
            return (run.course.schedule[step + 5] - progress) / (5 * dt)
        return max((run.course.schedule[-1] - run.course.schedule[-6:][0]) / (5 * dt), 2.0)
    turning = np.abs(np.diff(np.unwrap(geometry.headings(np.diff(path, axis=0)))))
    curvature = np.convolve(turning, np.ones(3) / 3, "same") / _AHEAD[1]
    bends = np.sqrt(_SIDEWAYS / (curvature + 1e-4) + 2 * _BRAKING * _AHEAD[:-2])
    return min(_CRUISE, bends.min())


def drive(run: DriveSituation) -> np.ndarray:
    ego, route = run.now.actors[0], run.course.scene.route
    progress = _progress(run, route)
    # Past its end the route goes straight on, so that there is always something to aim at.
    before, end = geometry.points_along(route, geometry.arc_lengths(route)[-1] + np.array([-3.0, 0.0]))
    route = np.concatenate([route, [end + 60 * geometry.directions(geometry.headings(end - before))]])
    path = geometry.points_along(route, progress + _AHEAD)
    aim = geometry.points_along(route, np.array(progress + 2.5 + 0.35 * ego["speed"])) - xy(ego)
    angle = geometry.headings(aim) - ego["heading"]
    steering = math.atan2(2 * _WHEELBASE * math.sin(angle), np.hypot(*aim)) / _LOCK
    speed = _safe_speed(run, path, _wanted_speed(run, progress, path))
    throttle = 0.6 * (speed - ego["speed"]) if speed > 0.1 else -1.0
    return np.array([steering, throttle])
