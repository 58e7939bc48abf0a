"""The first stage of generation: drive a scenario, and keep a few frames with what can be marked in each."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xxhash

from dreamland.datasets.drives import Drives
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import Shot, ego_shots
from dreamland.renderers.scenery.stage import Stage
from dreamland.vqa import marks
from dreamland.vqa.extras import with_extras
from dreamland.vqa.sight import sightings
from dreamland.vqa.views import Sighting
from dreamland.world.actors import xy
from dreamland.world.camera import Rig
from dreamland.world.episode import Episode

_APART, _TRIES = 0.5, 3  # s between frames; and frames that are looked at for each that is kept
_NEARBY = 200.0  # m; farther actors are a pixel or two


class Still(NamedTuple):
    """A frame, and for each of its marks the thing, its number and the number's plate."""

    table: np.ndarray
    sightings: list[Sighting]
    numbers: list[int]
    plates: list[marks.Bounds]


def mark_frame(renderer: CpuRenderer, shot: Shot, rng: np.random.Generator) -> Still:
    seen = sightings(renderer, shot)
    plates = marks.choose([sighting.bounds for sighting in seen], shot.camera.size)
    numbers = rng.permutation(10)[: len(plates)].tolist()
    return Still(shot.actors, [seen[n] for n in plates], numbers, list(plates.values()))


def still_marks(still: Still) -> list[marks.Mark]:
    return [marks.Mark(n, s.bounds, p) for n, s, p in zip(still.numbers, still.sightings, still.plates, strict=True)]


class Surveyor:
    """A `Worker` from a scenario's number to its chosen frames, as an episode and as stills."""

    def __init__(self, drives: Drives, size: tuple[int, int], frames: int, extras: int) -> None:
        self._drives, self._rig, self._frames, self._extras = drives, Rig("front", size), frames, extras
        self._renderer = CpuRenderer(1)

    def __call__(self, number: int) -> tuple[Episode, list[Still]]:
        episode = self._drives[number]
        rng = np.random.default_rng([episode.seed, xxhash.xxh32_intdigest(self._drives.names[number].encode())])
        stage, tables, stills = Stage.of(episode), episode.frames[:: max(round(_APART / episode.dt), 1)], []
        for stretch in np.array_split(np.arange(len(tables)), min(self._frames, len(tables))):
            tried = []
            for step in rng.permutation(stretch)[:_TRIES]:
                table = tables[step][np.hypot(*(xy(tables[step]) - xy(tables[step][0])).T) < _NEARBY]
                shot = ego_shots(stage, table, self._rig)[0]
                if self._extras:
                    shot = with_extras(self._renderer, shot, episode.scene.route, self._extras, rng)
                tried.append(mark_frame(self._renderer, shot, rng))
                if len(tried[-1].numbers) >= 4:  # as the ranking types need
                    break
            stills.append(max(tried, key=lambda still: len(still.numbers)))
        return replace(episode, frames=[still.table for still in stills]), stills

    def close(self) -> None:
        self._drives.close()
        self._renderer.close()
