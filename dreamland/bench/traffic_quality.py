"""How well a city's traffic behaves while the expert drives, measured on the actors that a user sees."""

from contextlib import closing
from dataclasses import dataclass, field

import gymnasium as gym
import numpy as np
import shapely
from scipy.spatial import KDTree

from dreamland.agents import expert_action
from dreamland.cities import City
from dreamland.core.outputs import PathLike
from dreamland.world import geometry
from dreamland.world.actors import footprint_sizes, xy
from dreamland.world.semantics import SemanticClass

STUCK_SECONDS = 120.0
_LOOK_EVERY = 2  # steps
_WORLDS_APART = 20_000.0  # m, as they are laid side by side for one search
_IDS = 2**24  # in one episode


@dataclass
class Quality:
    """What was seen of the traffic, and how the expert fared in it.

    Attributes:
        vehicle_km: how far the traffic drove in all.
        collisions: between two who are not agents, at least one of them a vehicle; each pair's first place (x, y).
        vehicles: all that were ever on the move.
        stuck: the place of each that stood for two minutes.
        scores: each finished episode's driving score.
        flawless: how many of those episodes arrived with no infraction.
    """

    vehicle_km: float = 0.0
    collisions: dict[tuple[int, int], tuple[float, float]] = field(default_factory=dict)
    vehicles: set[int] = field(default_factory=set)
    stuck: dict[int, tuple[float, float]] = field(default_factory=dict)
    scores: list[float] = field(default_factory=list)
    flawless: int = 0


def touching_pairs(actors: np.ndarray, worlds: np.ndarray, first: np.ndarray) -> np.ndarray:
    """The pairs (N, 2) of actors of one world whose boxes overlap, and of which one is among the rows `first`."""
    places = xy(actors) + worlds[:, None] * (_WORLDS_APART, 0)
    near = KDTree(places[first]).sparse_distance_matrix(KDTree(places), 12.0, output_type="ndarray")
    one = first[near["i"]]
    other = near["j"]
    # Before the exact test: the other's centre must be near one's box along both of its axes.
    offset = (xy(actors)[other] - xy(actors)[one]) @ (1, 1j) * np.exp(-1j * actors["heading"][one])
    turn = actors["heading"][other] - actors["heading"][one]
    across = np.abs(np.sin(turn)) * actors["length"][other] + np.abs(np.cos(turn)) * actors["width"][other]
    is_close = (2 * np.abs(offset.imag) < actors["width"][one] + across) & (one != other)
    is_close &= 2 * np.abs(offset.real) < actors["length"][one] + actors["length"][other] + actors["width"][other]
    pairs = np.column_stack([one, other])[is_close]
    boxes = [geometry.rectangles(xy(own), own["heading"], footprint_sizes(own)) for own in actors[pairs.T]]
    return pairs[shapely.intersects(*boxes)]


class _Watcher:
    def __init__(self, dt: float) -> None:
        self.quality = Quality()
        self._dt = dt
        self._standing_since: dict[int, float] = {}

    def look(self, tables: np.ndarray, episodes: np.ndarray, time: float) -> None:
        """`tables` are each world's actors without its agent, and `episodes` numbers the episode that each is in."""
        quality = self.quality
        worlds, rows = np.nonzero(tables["kind"] >= SemanticClass.CAR)
        actors = tables[worlds, rows]
        names = episodes[worlds] * _IDS + actors["id"].astype(np.int64)
        is_traffic = (actors["kind"] != SemanticClass.PEDESTRIAN) & ((actors["speed"] > 0) | (actors["light"] > 0))
        quality.vehicle_km += actors["speed"][is_traffic].sum() * self._dt / 1000
        quality.vehicles.update(names[is_traffic].tolist())
        for one, other in touching_pairs(actors, worlds, np.flatnonzero(is_traffic)).tolist():
            pair = (int(min(names[one], names[other])), int(max(names[one], names[other])))
            quality.collisions.setdefault(pair, (actors["x"][one], actors["y"][one]))
        standing = np.flatnonzero(is_traffic & (actors["speed"] < 0.1))
        self._standing_since = {name: self._standing_since.get(name, time) for name in names[standing].tolist()}
        for row, (name, since) in zip(standing.tolist(), self._standing_since.items(), strict=True):
            if time - since >= STUCK_SECONDS:
                quality.stuck[name] = (actors["x"][row], actors["y"][row])

    def note_ending(self, info: dict[str, np.ndarray], env: int) -> None:
        quality = self.quality
        quality.scores.append(float(info["driving_score"][env]))
        if info["is_success"][env] and not info["infractions"][env]:
            quality.flawless += 1


def measure_quality(city: City | PathLike | int | None, episodes: int) -> Quality:
    """The expert drives one whole episode in each of `episodes` worlds."""
    made = gym.make_vec("DreamlandCityDrive-v0", episodes, city=city, channels=(), renderer="sim", split="test")
    with closing(made) as envs:
        simulator = envs.unwrapped.simulator  # type: ignore[attr-defined]
        watcher = _Watcher(_LOOK_EVERY * simulator.spec.dt)
        envs.reset(seed=0)
        running = np.arange(episodes)
        steps = 0
        while len(running):
            if steps % _LOOK_EVERY == 0:
                watcher.look(simulator.actors(running)[:, 1:], running, steps * simulator.spec.dt)
            _, _, terminated, truncated, info = envs.step(expert_action(envs))
            steps += 1
            has_ended = (terminated | truncated)[running]
            for env in running[has_ended].tolist():
                watcher.note_ending(info, env)
            running = running[~has_ended]
    return watcher.quality
