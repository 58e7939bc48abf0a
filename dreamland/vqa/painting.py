"""The last step of generation: draw chosen frames with any renderer, and then their marks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dreamland.core.outputs import frame_png
from dreamland.renderers.generators import RendererChoice
from dreamland.renderers.pipeline import Pipeline
from dreamland.renderers.raster.renderer import make_renderer
from dreamland.renderers.raster.shots import ego_shots
from dreamland.renderers.scenery.stage import Stage
from dreamland.vqa.marks import Mark, draw_marks
from dreamland.world.camera import Rig
from dreamland.world.episode import Episode
from dreamland.world.layers import to_numpy


class PictureOrder(NamedTuple):
    """A picture that is to be drawn."""

    name: str  # its path within the set
    frame: int  # of its episode
    renderer: int  # an index into the painter's
    marks: list[Mark]
    highlighted: int | None  # as `draw_marks` takes it


class Painter:
    """A pool's `Worker`, from an episode and the pictures that are wanted of it to their PNG files.

    Args:
        renderers: Each as an env's `renderer` option takes it. One that is repeated is loaded once.
        size: The pictures' height and width.
        device: As an env's option.
    """

    def __init__(self, renderers: Sequence[RendererChoice], size: tuple[int, int], device: str) -> None:
        self._rig = Rig("front", size)
        self._rasteriser = make_renderer(device)
        distinct = {repr(renderer): renderer for renderer in renderers}
        loaded = {key: Pipeline(renderer, cache=False, device=device) for key, renderer in distinct.items()}
        self._pipelines = [loaded[repr(renderer)] for renderer in renderers]

    def fingerprints(self) -> list[str]:
        """For each renderer, a hash of all that decides its frames."""
        return [pipeline.fingerprint for pipeline in self._pipelines]

    def __call__(self, item: tuple[Episode, list[PictureOrder]]) -> dict[str, bytes]:
        """The content of each picture's file, by its name."""
        episode, orders = item
        stage = Stage.of(episode)
        unmarked: dict[int, np.ndarray] = {}  # by frame, since a grounding picture shares its frame with another
        files = {}
        for order in orders:
            if order.frame not in unmarked:
                layers = self._rasteriser.draw(ego_shots(stage, episode.frames[order.frame], self._rig))
                images = self._pipelines[order.renderer](layers, [episode.prompt], [episode.seed])
                unmarked[order.frame] = to_numpy(images)[0]
            marked = draw_marks(unmarked[order.frame], order.marks, order.highlighted)
            files[order.name] = frame_png(marked)
        return files

    def close(self) -> None:
        self._rasteriser.close()
        for pipeline in self._pipelines:
            pipeline.close()
