"""Drawing a recorded episode again, with any renderer, size, rig or prompt."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from dreamland.renderers.pipeline import Pipeline
from dreamland.renderers.raster.renderer import make_renderer
from dreamland.renderers.raster.shots import ego_shots
from dreamland.renderers.scenery.stage import Stage
from dreamland.world.camera import Rig
from dreamland.world.episode import Episode
from dreamland.world.layers import Layers, to_numpy

_BATCH_PIXELS = 2**21
_SLOW_BATCH = 4  # frames, so that a job shows progress and loses little when it is stopped


class Replay:
    """The prompt and the background default to the episode's. `stages` are `DreamObservation`'s `renderer`, `cache`,
    `editor` and `preserve`.

    Attributes:
        batch: how many frames to draw at once.
    """

    def __init__(
        self,
        episode: Episode,
        *,
        size: tuple[int, int] = (144, 256),
        cameras: Any = "front",
        prompt: str | None = None,
        background: str | None = None,
        device: str = "auto",
        **stages: Any,
    ) -> None:
        self._rig = Rig(cameras, size)
        self._episode = replace(
            episode, prompt=episode.prompt if prompt is None else prompt, background=background or episode.background
        )
        self._stage, self._renderer = Stage.of(self._episode), make_renderer(device)
        self.pipeline = Pipeline(device=device, **stages)
        self.pipeline.report_unused(self._episode.prompt)
        self.batch = max(_BATCH_PIXELS // (len(self._rig.names) * size[0] * size[1]), 1)
        if self.pipeline.generator and self.pipeline.generator.slow:
            self.batch = min(self.batch, _SLOW_BATCH)

    def draw(self, frames: Sequence[int]) -> Iterator[tuple[Layers, np.ndarray]]:
        """For each frame, the layers and the re-rendered images of every camera."""
        episode, count = self._episode, len(self._rig.names)
        for start in range(0, len(frames), self.batch):
            tables = [episode.frames[frame] for frame in frames[start : start + self.batch]]
            shots = [shot for table in tables for shot in ego_shots(self._stage, table, self._rig)]
            layers = self._renderer.draw(shots)
            images = to_numpy(self.pipeline(layers, [episode.prompt] * len(shots), [episode.seed] * len(shots)))
            layers = layers.numpy()
            for first in range(0, len(shots), count):
                yield layers[first : first + count], images[first : first + count]

    def close(self) -> None:
        self.pipeline.close()
        self._renderer.close()


def replay(
    episode: Episode, *, frames: Sequence[int] | None = None, **options: Any
) -> Iterator[tuple[Layers, np.ndarray]]:
    """For each of `frames` (by default all), the layers and the images of every camera. `options` are `Replay`'s."""
    with closing(Replay(episode, **options)) as drawing:
        yield from drawing.draw(range(len(episode.frames)) if frames is None else frames)
