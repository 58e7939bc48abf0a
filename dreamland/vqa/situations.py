"""What questions are asked about: the marked objects of one picture, in the ego's frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dreamland.vqa.actions import Paths
from dreamland.vqa.marks import Bounds
from dreamland.vqa.measures import Box
from dreamland.world.actors import footprint_sizes, xy
from dreamland.world.semantics import SemanticClass

NOUNS = {
    SemanticClass.CAR: "car",
    SemanticClass.TRUCK: "truck",
    SemanticClass.BUS: "bus",
    SemanticClass.PEDESTRIAN: "pedestrian",
    SemanticClass.BICYCLE: "cyclist",
    SemanticClass.MOTORCYCLE: "motorcyclist",
    SemanticClass.TRAFFIC_CONE: "traffic cone",
    SemanticClass.BARRIER: "barrier",
}


class Sighting(NamedTuple):
    """An object that can be seen well enough to be marked, and what else the picture shows of it.

    A set's `worlds` folder stores the fields in this order.
    """

    id: int  # the actor's
    bounds: Bounds
    colour: str | None = None
    shows_heading: bool = True
    shows_type: bool = True


@dataclass(frozen=True, eq=False)
class MarkedObject:
    """As text, it is its mark in the form that questions cite: "<3>"."""

    sighting: Sighting
    mark: int
    noun: str
    box: Box

    @property
    def distance(self) -> float:
        """From the ego's centre to its own, in m."""
        return self.box.distance

    @property
    def bearing(self) -> float:
        """Of its centre, in radians to the left of the ego's heading."""
        return math.atan2(self.box.y, self.box.x)

    def __str__(self) -> str:
        return f"<{self.mark}>"


@dataclass(frozen=True, eq=False)
class Situation:
    """All that the answers about one picture depend on."""

    objects: list[MarkedObject]
    ego: Box
    paths: Paths  # none, if the ego is not a car

    @classmethod
    def of(cls, actors: np.ndarray, sightings: Sequence[Sighting], marks: Sequence[int], paths: Paths) -> "Situation":
        """From an episode's frame of actors, those of them that are marked, and the number of each one's mark."""
        ego = actors[0]
        cos = math.cos(ego["heading"])
        sin = math.sin(ego["heading"])
        places = (xy(actors) - xy(ego)) @ np.array([[cos, -sin], [sin, cos]])
        boxes = np.column_stack([places, actors["heading"] - ego["heading"], footprint_sizes(actors)])
        rows = {int(actor_id): row for row, actor_id in enumerate(actors["id"])}
        objects = []
        for sighting, mark in zip(sightings, marks, strict=True):
            row = rows[sighting.id]
            noun = NOUNS[SemanticClass(int(actors["kind"][row]))]
            objects.append(MarkedObject(sighting, mark, noun, Box(*boxes[row].tolist())))
        is_robot = ego["kind"] == SemanticClass.ROBOT
        return cls(objects, ego=Box(*boxes[0].tolist()), paths={} if is_robot else paths)

    @property
    def with_heading(self) -> list[MarkedObject]:
        """The objects whose heading can be seen."""
        return [marked for marked in self.objects if marked.sighting.shows_heading]
