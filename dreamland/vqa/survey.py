"""The first step of generation: drive a scenario, and keep a few frames with what can be marked in each."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from dreamland.core.outputs import read_json, write_json
from dreamland.datasets.drives import Drives
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import Shot, ego_shots
from dreamland.renderers.scenery.stage import Stage
from dreamland.vqa.bystanders import with_bystanders
from dreamland.vqa.marks import Bounds, Mark, choose_plates, random_numbers
from dreamland.vqa.sight import sightings
from dreamland.vqa.situations import Sighting
from dreamland.world.actors import from_matrix, to_matrix, xy
from dreamland.world.camera import Rig
from dreamland.world.episode import Episode

_SECONDS_APART = 0.5  # at least, between frames that are kept
_TRIES = 3  # frames that are looked at for each that is kept
_ENOUGH_MARKS = 4  # as the ranking types need
_NEARBY = 200.0  # m; farther actors are a pixel or two


class MarkedFrame(NamedTuple):
    """A frame's actors, and for each of its marks the object, its number and the number's plate."""

    actors: np.ndarray  # an actor table
    sightings: list[Sighting]
    numbers: list[int]
    plates: list[Bounds]

    @property
    def marks(self) -> list[Mark]:
        return [
            Mark(number, sighting.bounds, plate)
            for number, sighting, plate in zip(self.numbers, self.sightings, self.plates, strict=True)
        ]


def write_marked_frames(path: Path, frames: Sequence[MarkedFrame]) -> None:
    """Store frames as JSON lists of their fields."""
    write_json(path, [frame._replace(actors=to_matrix(frame.actors).tolist()) for frame in frames])


def read_marked_frames(path: Path) -> list[MarkedFrame]:
    """The frames that `write_marked_frames` stored."""
    return [
        MarkedFrame(
            actors=from_matrix(actors),
            sightings=[Sighting(actor_id, Bounds(*bounds), *details) for actor_id, bounds, *details in seen],
            numbers=numbers,
            plates=[Bounds(*plate) for plate in plates],
        )
        for actors, seen, numbers, plates in read_json(path)
    ]


def mark_frame(renderer: CpuRenderer, shot: Shot, rng: np.random.Generator) -> MarkedFrame:
    """Choose what is marked in a shot whose camera rides on the ego, and number the marks at random."""
    seen = sightings(renderer, shot)
    plates = choose_plates([sighting.bounds for sighting in seen], shot.camera.size)
    return MarkedFrame(
        actors=shot.actors,
        sightings=[seen[index] for index in plates],
        numbers=random_numbers(len(plates), rng),
        plates=list(plates.values()),
    )


class Surveyor:
    """A pool's `Worker`, from a scenario's index to its chosen frames.

    Args:
        drives: The scenarios.
        size: The pictures' height and width.
        frame_count: How many frames are kept of a scenario that is long enough.
        bystanders: The most that are added to a frame.
    """

    def __init__(self, drives: Drives, size: tuple[int, int], frame_count: int, bystanders: int) -> None:
        self._drives = drives
        self._rig = Rig("front", size)
        self._frame_count = frame_count
        self._bystanders = bystanders
        self._renderer = CpuRenderer(1)

    def __call__(self, index: int) -> tuple[Episode, list[MarkedFrame]]:
        """An episode of only the chosen frames, and the same frames with their marks."""
        episode = self._drives[index]
        rng = np.random.default_rng([episode.seed, xxhash.xxh32_intdigest(self._drives.names[index].encode())])
        stage = Stage.of(episode)
        stride = max(round(_SECONDS_APART / episode.dt), 1)
        steps = np.arange(0, len(episode.frames), stride)
        kept = []
        for stretch in np.array_split(steps, min(self._frame_count, len(steps))):
            tried = []
            for step in rng.permutation(stretch)[:_TRIES]:
                tried.append(self._marked(stage, episode.frames[step], episode.scene.route, rng))
                if len(tried[-1].numbers) >= _ENOUGH_MARKS:
                    break
            kept.append(max(tried, key=lambda frame: len(frame.numbers)))
        return replace(episode, frames=[frame.actors for frame in kept]), kept

    def _marked(self, stage: Stage, actors: np.ndarray, route: np.ndarray, rng: np.random.Generator) -> MarkedFrame:
        distances = np.hypot(*(xy(actors) - xy(actors[0])).T)
        (shot,) = ego_shots(stage, actors[distances < _NEARBY], self._rig)
        if self._bystanders:
            shot = with_bystanders(self._renderer, shot, route, self._bystanders, rng)
        return mark_frame(self._renderer, shot, rng)

    def close(self) -> None:
        self._drives.close()
        self._renderer.close()
