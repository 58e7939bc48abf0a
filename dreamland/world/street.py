"""A built-in street with scripted traffic, for benchmarks, tests and training without a simulator."""

from typing import NamedTuple

import numpy as np
import shapely

from dreamland.world import geometry
from dreamland.world.actors import Actor, LightState, to_table
from dreamland.world.episode import Episode
from dreamland.world.scene import Marking, Scene
from dreamland.world.semantics import SemanticClass as Kind

_LANE = 3.4  # m
_LENGTH = 420.0  # m
_JUNCTION = 90.0  # m along the street
_EGO_SPEED = 9.0  # m/s
_TRAFFIC = [  # class, size, share
    (Kind.CAR, (4.6, 1.85, 1.42), 0.42),
    (Kind.CAR, (4.1, 1.75, 1.52), 0.2),
    (Kind.CAR, (4.8, 1.95, 1.75), 0.2),
    (Kind.TRUCK, (6.2, 2.3, 2.8), 0.07),
    (Kind.BUS, (11.0, 2.5, 3.1), 0.04),
    (Kind.BICYCLE, (1.75, 0.6, 1.7), 0.04),
    (Kind.MOTORCYCLE, (2.1, 0.8, 1.55), 0.03),
]


class _Mover(NamedTuple):
    kind: Kind
    size: tuple[float, float, float]
    start: float  # m along the street
    left: float  # m from its middle
    velocity: float = 0.0  # m/s along it


class _Street:
    """A winding centre line, and places measured along it and to its left."""

    def __init__(self, rng: np.random.Generator, most_lanes: int) -> None:
        self.along = np.arange(0.0, _LENGTH, 3.0)
        self.heading = rng.uniform(-np.pi, np.pi) + rng.uniform(0, 0.6) * np.sin(self.along / 55 + rng.uniform(0, 6))
        self.centre = np.cumsum(3.0 * geometry.directions(self.heading), axis=0)
        self.lanes = int(rng.integers(1, most_lanes + 1))  # each way

    def pose(self, along: float, left: float) -> tuple[float, float, float]:
        heading = float(np.interp(along, self.along, self.heading))
        x, y = geometry.points_along(self.centre, np.array(along))
        return x - left * np.sin(heading), y + left * np.cos(heading), heading

    def line(self, left: float) -> np.ndarray:
        return self.centre + left * geometry.directions(self.heading + np.pi / 2)

    def across(self, along: float, reach: float) -> shapely.LineString:
        return shapely.LineString([self.pose(along, -reach)[:2], self.pose(along, reach)[:2]])

    def actor(
        self, number: int, kind: Kind, size: tuple[float, float, float], along: float, left: float, speed: float
    ) -> Actor:
        x, y, heading = self.pose(along, left)
        return Actor(number, kind, (x, y, size[2] / 2), heading + np.pi * (speed < 0), size, abs(speed))

    def scene(self) -> Scene:
        half = self.lanes * _LANE
        side_road = self.across(_JUNCTION, 70).buffer(_LANE + 0.3, cap_style="flat")
        road = geometry.close_gaps(shapely.LineString(self.centre).buffer(half + 0.3, cap_style="flat") | side_road, 5)
        styles = [(0.0, self.lanes > 1, self.lanes == 1), (half, False, False), (-half, False, False)]
        styles += [(side * lane * _LANE, False, True) for side in (-1, 1) for lane in range(1, self.lanes)]
        stretches = self.along < _JUNCTION - 12, self.along > _JUNCTION + 12
        crossings = [self.across(_JUNCTION + gap, half).buffer(1.5, cap_style="flat") for gap in (-10, 10)]
        x, y, heading = self.pose(_JUNCTION - 14, -half - 1)
        return Scene(
            road=road,
            route=self.line(-half + _LANE / 2),
            sidewalks=road.buffer(2.6, quad_segs=3) - road,
            crosswalks=shapely.MultiPolygon(crossings),
            markings=tuple(
                Marking(self.line(left)[part], yellow, dashed) for left, yellow, dashed in styles for part in stretches
            ),
            stop_signs=np.array([[x, y, heading + np.pi]]),
            masts=np.array(
                [[*self.pose(_JUNCTION + 13, -half - 1)[:2], *self.pose(_JUNCTION + 13, -_LANE / 2)[:2], 5.6]]
            ),
        )


def built_in_street(
    seed: int = 0, frames: int = 200, prompt: str = "", most_lanes: int = 2, dt: float = 0.1
) -> Episode:
    """A drive along a street with a junction, lights, traffic, walkers and road works. It repeats after 30 s."""
    rng = np.random.default_rng(seed)
    street = _Street(rng, most_lanes)
    half = street.lanes * _LANE
    ego_lane = -half + _LANE / 2
    movers = [_Mover(Kind.CAR, (4.5, 1.85, 1.4), start=20.0, left=ego_lane, velocity=_EGO_SPEED)]
    shares = [share for _, _, share in _TRAFFIC]
    for left in np.arange(ego_lane, half, _LANE):
        velocity = _EGO_SPEED if left == ego_lane else 7.0
        if left > 0:
            velocity = -8.0
        for start in 20 + np.cumsum(rng.uniform(13, 45, 8)):
            kind, size, _ = _TRAFFIC[rng.choice(len(_TRAFFIC), p=shares)]
            movers.append(_Mover(kind, size, start, left, velocity))
    for start in rng.uniform(0, _LENGTH, 24):
        left = rng.choice([-1, 1]) * (half + rng.uniform(1.3, 2.3))
        velocity = rng.choice([-1.3, 1.3])
        movers.append(_Mover(Kind.PEDESTRIAN, (0.6, 0.6, rng.uniform(1.6, 1.85)), start, left, velocity))
    movers += [_Mover(Kind.TRAFFIC_CONE, (0.4, 0.4, 0.7), 140.0 + 3 * index, -half) for index in range(4)]
    movers.append(_Mover(Kind.BARRIER, (0.3, 1.6, 1.0), 153.0, -half - 1.2))
    x, y, heading = street.pose(_JUNCTION + 13, -_LANE / 2)
    tables = []
    for frame in range(frames):
        time = round(frame * dt, 6) % 30
        cast = [
            street.actor(index + 1, kind, size, (start + speed * time) % _LENGTH, left, speed)
            for index, (kind, size, start, left, speed) in enumerate(movers)
        ]
        light = (LightState.RED, LightState.GREEN, LightState.GREEN, LightState.YELLOW)[int(time / 3) % 4]
        cast.append(Actor(len(cast) + 1, Kind.TRAFFIC_LIGHT, (x, y, 4.9), heading + np.pi, (0.4, 0.55, 1.4), 0, light))
        tables.append(to_table(cast))
    return Episode(street.scene(), tables, seed, prompt, dt=dt)
