"""Where the others may be over the next seconds.

MetaDrive's traffic keeps to lanes, takes any turn, and brakes only for what is ahead in its own lane. So a vehicle has
a future for each way that it may be on, and at each pace that it may take. Anything else goes on as it is going.
"""

import math
from typing import NamedTuple

import numpy as np

from dreamland.agents.driving.lanes import Lanes, arc_length, place_on_arc, pose_on_arc, pose_on_way
from dreamland.core.compiling import compiled
from dreamland.world.semantics import SemanticClass

TICK = 0.25  # s between the moments of a forecast; the first is one tick from now
TICKS = 20

_SIGHT = 70.0  # m
_CRUISE = 8.3  # m/s, of MetaDrive's traffic
_PULLING = 2.5  # m/s² with which it gets there
_CREEPING = 1.0  # m/s, as in a queue or a wreck
_SETTLING = 6.0  # m in which a vehicle's offset from its lane falls by a factor of e
_BLUR = 0.06  # m added to each end of a box for each metre that it is forecast to travel
_FASTEST_TURN = 0.7  # rad/s
_INTENT = 8.0  # m ahead of a vehicle is the point that shows which lane it is making for
_USUAL_MISS = 1.2  # m between that point and the lane
_USUAL_ASKEW = 0.4  # rad between its heading and the lane's
_OFF_LANES = 0.02  # the fit below which a vehicle more likely follows no lane
_UNLIKELY = 0.004  # futures with less chance are left out
_CAR = int(SemanticClass.CAR)
_TRUCK = int(SemanticClass.TRUCK)
_TRAFFIC_LIGHT = int(SemanticClass.TRAFFIC_LIGHT)


class Future(NamedTuple):
    chance: float
    boxes: np.ndarray  # (TICKS, 6), with the fields of a `boxes.Box`


class _Pace(NamedTuple):
    chance: float
    distances: np.ndarray  # (TICKS,) m travelled


@compiled
def _distances(speed: float, acceleration: float, seconds: float) -> np.ndarray:
    """The metres (TICKS,) covered by one who accelerates for some seconds, but not to above the traffic's speed."""
    distances = np.empty(TICKS)
    top_speed = max(speed, _CRUISE)
    travelled = 0.0
    for tick in range(TICKS):
        change = acceleration * TICK if tick * TICK < seconds else 0.0
        next_speed = min(max(speed + change, 0.0), top_speed)
        travelled += (speed + next_speed) / 2 * TICK
        speed = next_speed
        distances[tick] = travelled
    return distances


@compiled
def _paces(speed: float, acceleration: float) -> tuple[_Pace, _Pace]:
    """A vehicle goes on much as it is going, or else pulls away."""
    pulls_away = 0.3  # the chance of it
    if acceleration > 0.8 and speed > 0.5:
        pulls_away = 0.7
    elif speed < _CREEPING:
        pulls_away = 0.02
    elif speed > _CRUISE - 0.5 and acceleration > -1.0:  # it is cruising already
        pulls_away = 0.0
    if speed < _CREEPING:
        acceleration = min(acceleration, 0.0)  # a wreck shudders
    return (
        _Pace(1 - pulls_away, _distances(speed, acceleration, 1.0)),
        _Pace(pulls_away, _distances(speed, _PULLING, np.inf)),
    )


@compiled
def _write_box(row: np.ndarray, actor: np.void, x: float, y: float, heading: float, travelled: float) -> None:
    """The farther it has come, the less sure is its place, so the longer is its box."""
    row[0] = x
    row[1] = y
    row[2] = math.cos(heading)
    row[3] = math.sin(heading)
    row[4] = actor["length"] / 2 + _BLUR * travelled
    row[5] = actor["width"] / 2


@compiled
def _off_lanes(actor: np.void, turn_rate: float, distances: np.ndarray) -> np.ndarray:
    """The boxes of an actor whose turn dies away."""
    boxes = np.empty((TICKS, 6))
    x = actor["x"]
    y = actor["y"]
    heading = actor["heading"]
    travelled = 0.0
    for tick in range(TICKS):
        heading += turn_rate * TICK * math.exp(-tick * TICK)
        x += (distances[tick] - travelled) * math.cos(heading)
        y += (distances[tick] - travelled) * math.sin(heading)
        travelled = distances[tick]
        _write_box(boxes[tick], actor, x, y, heading, travelled)
    return boxes


@compiled
def _on_way(actor: np.void, arcs: np.ndarray, way: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """The boxes of a vehicle that settles onto a way."""
    boxes = np.empty((TICKS, 6))
    along, left = place_on_arc(arcs[way[0]], actor["x"], actor["y"])
    askew = _wrapped(actor["heading"] - pose_on_arc(arcs[way[0]], along)[2])
    for tick in range(TICKS):
        x, y, heading = pose_on_way(arcs, way, along + distances[tick])
        unsettled = math.exp(-distances[tick] / _SETTLING)
        offset = (left + distances[tick] * math.sin(askew)) * unsettled
        x -= offset * math.sin(heading)
        y += offset * math.cos(heading)
        _write_box(boxes[tick], actor, x, y, heading + askew * unsettled, distances[tick])
    return boxes


@compiled
def _wrapped(angle: float) -> float:
    return (angle + math.pi) % math.tau - math.pi


@compiled
def _fits(actor: np.void, arcs: np.ndarray) -> np.ndarray:
    """How well, from 0 to 1, each lane (lanes,) explains where a vehicle is and where it points."""
    fits = np.zeros(len(arcs))
    for lane in range(len(arcs)):
        arc = arcs[lane]
        if abs(arc[0] - actor["x"]) + abs(arc[1] - actor["y"]) > 1.5 * arc_length(arc) + 6:
            continue  # too far from its start to be on it
        along, left = place_on_arc(arc, actor["x"], actor["y"])
        if not 0 <= along <= arc_length(arc) or abs(left) > 4:
            continue
        askew = _wrapped(actor["heading"] - pose_on_arc(arc, along)[2])
        # One that changes lanes points at the new one long before it is there.
        left_soon = left + _INTENT * math.sin(askew)
        miss = 0.0 if left * left_soon < 0 else abs(left_soon)
        fits[lane] = math.exp(-((miss / _USUAL_MISS) ** 2) - (askew / _USUAL_ASKEW) ** 2)
    return fits


@compiled
def _follows(actor: np.void, ego: np.void) -> bool:
    """Whether an actor is behind the ego in its lane, where it is for that actor to keep clear."""
    turn = _wrapped(ego["heading"] - actor["heading"])
    chord = actor["heading"] + turn / 2  # the bearing of the ego, if both are on one arc
    east = ego["x"] - actor["x"]
    north = ego["y"] - actor["y"]
    ahead = east * math.cos(chord) + north * math.sin(chord)
    aside = north * math.cos(chord) - east * math.sin(chord)
    return ahead > 3 and abs(aside) < 1.5 and abs(turn) < 0.5


@compiled
def _changes(actor: np.void, before: np.ndarray, dt: float) -> tuple[float, float]:
    """An actor's acceleration (m/s²) and rate of turn (rad/s) over the last step."""
    for earlier in before:
        if earlier["id"] == actor["id"]:
            turn_rate = _wrapped(actor["heading"] - earlier["heading"]) / dt
            return (actor["speed"] - earlier["speed"]) / dt, min(max(turn_rate, -_FASTEST_TURN), _FASTEST_TURN)
    return 0.0, 0.0


@compiled
def forecast(actors: np.ndarray, before: np.ndarray, dt: float, lanes: Lanes) -> list[Future]:
    """The futures of those near the ego. The chances of one actor's futures add up to about 1.

    Args:
        actors: an actor table, with the ego first.
        before: the table `dt` seconds earlier.
        lanes: those that vehicles follow; there may be none.
    """
    ego = actors[0]
    futures = []
    for actor in actors[1:]:
        distance = math.hypot(actor["x"] - ego["x"], actor["y"] - ego["y"])
        if distance > _SIGHT or actor["kind"] == _TRAFFIC_LIGHT or _follows(actor, ego):
            continue
        acceleration, turn_rate = _changes(actor, before, dt)
        if not len(lanes.arcs) or (actor["kind"] != _CAR and actor["kind"] != _TRUCK):
            futures.append(Future(1.0, _off_lanes(actor, turn_rate, _distances(actor["speed"], 0.0, 0.0))))
            continue
        fits = _fits(actor, lanes.arcs)
        total_fit = fits.sum() + _OFF_LANES
        for pace in _paces(actor["speed"], acceleration):
            if pace.distances[-1] < 1:  # it stays where it is, whatever its way
                futures.append(Future(pace.chance, _off_lanes(actor, 0.0, pace.distances)))
                continue
            chance = pace.chance * _OFF_LANES / total_fit
            if chance > _UNLIKELY:
                futures.append(Future(chance, _off_lanes(actor, turn_rate, pace.distances)))
            for lane in np.flatnonzero(fits):
                for way in range(lanes.first_ways[lane], lanes.first_ways[lane + 1]):
                    chance = pace.chance * fits[lane] / total_fit * lanes.chances[way]
                    if chance > _UNLIKELY:
                        futures.append(Future(chance, _on_way(actor, lanes.arcs, lanes.ways[way], pace.distances)))
    return futures
