"""The last stage of generation: draw chosen frames with any renderer, and then their marks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from dreamland.core.outputs import encoded
from dreamland.renderers.pipeline import Pipeline
from dreamland.renderers.raster.renderer import make_renderer
from dreamland.renderers.raster.shots import ego_shots
from dreamland.renderers.scenery.stage import Stage
from dreamland.vqa.marks import Mark, draw_marks
from dreamland.world.camera import Rig
from dreamland.world.episode import Episode
from dreamland.world.layers import to_numpy


class Picture(NamedTuple):
    name: str
    frame: int
    renderer: int
    marks: list[Mark]
    highlighted: int | None


class Painter:
    """A `Worker` from an episode and its pictures to their PNGs, by name; or from None to the generators' prints."""

    def __init__(self, renderers: Sequence[Any], size: tuple[int, int], device: str) -> None:
        self._rig, self._renderer = Rig("front", size), make_renderer(device)
        loaded = {repr(renderer): renderer for renderer in renderers}
        loaded = {key: Pipeline(renderer, False, device=self._renderer.device) for key, renderer in loaded.items()}
        self._pipelines = [loaded[repr(renderer)] for renderer in renderers]

    def __call__(self, item: tuple[Episode, list[Picture]] | None) -> Any:
        if item is None:
            return [pipeline.fingerprint for pipeline in self._pipelines]
        episode, pictures = item
        stage, images, files = Stage.of(episode), {}, {}
        for name, frame, renderer, marks, highlighted in pictures:
            if frame not in images:
                table = episode.frames[frame]
                layers = self._renderer.draw([ego_shots(stage, table, self._rig)[0]])
                images[frame] = to_numpy(self._pipelines[renderer](layers, [episode.prompt], [episode.seed]))[0]
            files[name] = encoded(draw_marks(images[frame], marks, highlighted), compress_level=1)
        return files

    def close(self) -> None:
        for part in (self._renderer, *self._pipelines):
            part.close()
