"""The batched renderer: shots in, layers out."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from dreamland.renderers.devices import Threads, raster_device
from dreamland.renderers.raster._kernels import cpu
from dreamland.renderers.raster.shots import Shot, Views, batch_shots, describe
from dreamland.world.layers import Layers


class Renderer(Protocol):
    device: str

    def draw(self, shots: Sequence[Shot]) -> Layers:
        """A batch of new layers, one for each shot: NumPy arrays on the CPU, torch tensors on a GPU."""

    def draw_batch(self, stage_ids: np.ndarray, actors: np.ndarray, views: Views) -> Layers:
        """Likewise for each view of N worlds, given each world's `Stage.id` (N,) and its actors (N, rows)."""

    def close(self) -> None: ...


class CpuRenderer:
    """`textures` replaces the atlas, and must have its layout."""

    device = "cpu"

    def __init__(self, threads: int | None = None, textures: np.ndarray | None = None) -> None:
        self._threads, self._textures = Threads(threads), textures

    def draw(self, shots: Sequence[Shot]) -> Layers:
        views, actors, shadows = describe(shots)
        shape = (len(shots), *shots[0].camera.size)
        textures = [shot.stage.textures if self._textures is None else self._textures for shot in shots]
        out = (
            np.empty((*shape, 3), np.uint8),
            np.empty(shape, np.float32),
            np.empty(shape, np.uint8),
            np.empty(shape, np.int32),
        )
        self._threads.each(
            len(shots),
            lambda n: cpu.draw(shots[n].stage.data, textures[n], actors, shadows, views[n], *[o[n] for o in out]),
        )
        return Layers(*out)

    def draw_batch(self, stage_ids: np.ndarray, actors: np.ndarray, views: Views) -> Layers:
        return self.draw(batch_shots(stage_ids, actors, views))

    def close(self) -> None:
        self._threads.close()


def make_renderer(device: object = "auto") -> Renderer:
    name = raster_device(device)
    if name == "cpu":
        return CpuRenderer()
    from dreamland.renderers.raster.gpu import CudaRenderer

    return CudaRenderer(name)
