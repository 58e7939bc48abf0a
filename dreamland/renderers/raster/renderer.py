"""The batched renderer: stages, actors and cameras in, layers out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from dreamland.core.recycling import Recycler
from dreamland.renderers.devices import Threads, cpu_count, raster_device
from dreamland.renderers.raster._kernels import cpu
from dreamland.renderers.raster.batches import Batch
from dreamland.renderers.raster.shots import Shot, Views, pack_shots
from dreamland.renderers.scenery.atlas import texture_atlas
from dreamland.world.layers import Layers

_PARTS_A_THREAD = 4  # of a batch; views differ in cost, so a thread that finishes early takes another part


class Renderer(ABC):
    """Its layers are NumPy arrays on the CPU, and torch tensors on a GPU. Every call returns new ones."""

    device: str

    @abstractmethod
    def draw_batch(self, stage_ids: np.ndarray, actors: np.ndarray, views: Views) -> Layers:
        """Draw V views of N worlds.

        Args:
            stage_ids: int (N,), each world's `Stage.id`. The caller keeps the stages alive.
            actors: (N, rows) of `world.actors.ACTOR`. Rows whose id is 0 are empty.
            views: the cameras.

        Returns:
            Layers (V, height, width).
        """

    def draw(self, shots: Sequence[Shot]) -> Layers:
        """Layers (len(shots), height, width)."""
        return self.draw_batch(*pack_shots(shots))

    @abstractmethod
    def close(self) -> None: ...


class CpuRenderer(Renderer):
    """Draws on the CPU.

    Args:
        threads: how many draw a batch; by default, one for each core.
        textures: replaces the built-in atlas, and has its layout. A stage with pictures of its own keeps its atlas.
    """

    device = "cpu"

    def __init__(self, threads: int | None = None, textures: np.ndarray | None = None) -> None:
        threads = threads or cpu_count()
        self._threads = Threads(threads)
        self._most_parts = 1 if threads == 1 else _PARTS_A_THREAD * threads
        self._images = Recycler(np.uint8)
        self._depths = Recycler(np.float32)
        self._semantics = Recycler(np.uint8)
        self._instances = Recycler(np.int32)
        self._atlas_swap = (0, 0)
        if textures is not None:
            self._textures = np.array(textures, np.int32).reshape(texture_atlas().shape)
            self._atlas_swap = (texture_atlas().ctypes.data, self._textures.ctypes.data)

    def draw_batch(self, stage_ids: np.ndarray, actors: np.ndarray, views: Views) -> Layers:
        batch = Batch(stage_ids, actors, views)
        image = self._images.empty((*batch.shape, 3))
        depth = self._depths.empty(batch.shape)
        semantic = self._semantics.empty(batch.shape)
        instance = self._instances.empty(batch.shape)
        count = len(image)
        parts = min(self._most_parts, count)

        def draw_part(part: int) -> None:
            first = count * part // parts
            end = count * (part + 1) // parts
            cpu.draw(batch.request, first, end, self._atlas_swap, image, depth, semantic, instance)

        if parts == 1:
            draw_part(0)
        else:
            self._threads.each(parts, draw_part)
        return Layers(image, depth, semantic, instance)

    def close(self) -> None:
        self._threads.close()


def make_renderer(device: object = "auto") -> Renderer:
    """A renderer on `devices.raster_device(device)`."""
    name = raster_device(device)
    if name == "cpu":
        return CpuRenderer()
    from dreamland.renderers.raster.gpu import CudaRenderer

    return CudaRenderer(name)
