"""What questions are asked about: the marked things of one picture, in the ego's frame."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dreamland.world.actors import footprint_sizes, xy
from dreamland.world.semantics import SemanticClass as Kind

NOUNS = {
    Kind.CAR: "car",
    Kind.TRUCK: "truck",
    Kind.BUS: "bus",
    Kind.PEDESTRIAN: "pedestrian",
    Kind.BICYCLE: "cyclist",
    Kind.MOTORCYCLE: "motorcyclist",
    Kind.TRAFFIC_CONE: "traffic cone",
    Kind.BARRIER: "barrier",
}


class Sighting(NamedTuple):
    """A thing that can be seen well enough to be marked. The flags say what else the picture shows of it."""

    id: int
    bounds: tuple[int, int, int, int]  # left, top, right and bottom, in pixels; the last two exclusive
    colour: str | None = None
    shows_heading: bool = True
    shows_type: bool = True


@dataclass(frozen=True, eq=False)
class Thing:
    sighting: Sighting
    mark: int
    noun: str
    box: np.ndarray  # as `measures` takes it

    @property
    def distance(self) -> float:
        return math.hypot(self.box[0], self.box[1])

    @property
    def bearing(self) -> float:
        return math.atan2(self.box[1], self.box[0])

    def __str__(self) -> str:
        return f"<{self.mark}>"


class Action(NamedTuple):
    controls: tuple[float, float]  # steering and throttle
    meaning: str


ACTIONS = {
    "TURN_LEFT": Action((0.15, 0.8), "steer a little left and accelerate"),
    "TURN_RIGHT": Action((-0.15, 0.8), "steer a little right and accelerate"),
    "SLOW_DOWN": Action((0.0, -0.135), "brake gently"),
    "BRAKE": Action((0.0, -0.26), "brake firmly"),
    "KEEP_STRAIGHT": Action((0.0, 0.15), "keep straight on"),
    "SPEED_UP": Action((0.0, 0.3), "speed up"),
    "BIG_LEFT": Action((0.6, 0.2), "steer hard left"),
    "BIG_RIGHT": Action((-0.6, 0.2), "steer hard right"),
}


class Manoeuvre(NamedTuple):
    speed: int  # m/s at the start
    action: str
    seconds: float


Paths = Mapping[Manoeuvre, np.ndarray]  # the ego's x, y and heading (steps + 1, 3), from zeros


@dataclass(frozen=True, eq=False)
class View:
    things: list[Thing]
    ego: np.ndarray  # its box
    paths: Paths  # none, if the ego is not a car

    @classmethod
    def of(cls, table: np.ndarray, sightings: Sequence[Sighting], marks: Sequence[int], paths: Paths) -> "View":
        """From an actor table."""
        cos, sin = math.cos(table[0]["heading"]), math.sin(table[0]["heading"])
        places = (xy(table) - xy(table[0])) @ np.array([[cos, -sin], [sin, cos]])
        boxes = np.column_stack([places, table["heading"] - table[0]["heading"], footprint_sizes(table)])
        rows = {int(number): row for row, number in enumerate(table["id"])}
        things = [
            Thing(seen, mark, NOUNS[Kind(int(table["kind"][rows[seen.id]]))], boxes[rows[seen.id]])
            for seen, mark in zip(sightings, marks, strict=True)
        ]
        return cls(things, boxes[0], {} if table[0]["kind"] == Kind.ROBOT else paths)

    @property
    def movers(self) -> list[Thing]:
        """Those whose heading can be seen."""
        return [thing for thing in self.things if thing.sighting.shows_heading]
