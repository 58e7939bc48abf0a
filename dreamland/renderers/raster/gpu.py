"""The renderer on a GPU. Torch owns the memory, so frames reach the generator and the policy without a copy."""

import contextlib
import itertools
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numba import cuda

from dreamland.renderers.raster._kernels import cuda as kernels
from dreamland.renderers.raster._kernels import layout
from dreamland.renderers.raster.shots import Shot, Views, batch_shots, describe
from dreamland.renderers.scenery.stage import Stage
from dreamland.world.layers import CHANNELS, Layers

_BLOCK = 128  # threads
_BLOCKS_A_PROCESSOR = 32
_CHUNK_PIXELS = 2**24  # drawn in one pass; its scratch takes 16 bytes a pixel
_CHUNK_INSTANCES = 2**20  # likewise, at 280 bytes each
_PIXELS_A_QUEUE_ENTRY = 16


class StageStore:
    """A row of device memory for each live stage, which is uploaded once."""

    def __init__(self, device: str) -> None:
        self.rows = torch.empty((1, 0), device=device)
        self.uploads = 0
        self._slots: weakref.WeakKeyDictionary[Stage, int] = weakref.WeakKeyDictionary()

    def slot(self, stage: Stage) -> int:
        if stage not in self._slots:
            taken, (count, capacity) = set(self._slots.values()), self.rows.shape
            slot = next(number for number in range(count + 1) if number not in taken)
            if slot == count or len(stage.data) > capacity:
                wider = len(stage.data) * 5 // 4 if len(stage.data) > capacity else capacity
                grown = self.rows.new_empty((2 * count if slot == count else count, wider))
                grown[:count, :capacity] = self.rows
                self.rows = grown
            self.rows[slot, : len(stage.data)] = torch.from_numpy(stage.data)
            self._slots[stage] = slot
            self.uploads += 1
        return self._slots[stage]


class CudaRenderer:
    """On the device "cpu" it runs in Numba's simulator, which needs NUMBA_ENABLE_CUDASIM=1."""

    def __init__(self, device: str) -> None:
        self.device, self._simulated = device, device == "cpu"
        self.store = StageStore(device)
        self._atlases: dict[int, tuple[np.ndarray, torch.Tensor]] = {}  # by the id of the host's array
        self._grid = (1, kernels.WARP)
        if not self._simulated:
            self._grid = (torch.cuda.get_device_properties(device).multi_processor_count * _BLOCKS_A_PROCESSOR, _BLOCK)

    def _upload(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    def _empty(self, dtype: torch.dtype, *shape: int) -> torch.Tensor:
        return torch.empty(shape, dtype=dtype, device=self.device)

    def _launch(self, kernel: Any, *tensors: torch.Tensor) -> None:
        if self._simulated:
            kernel[self._grid](*(tensor.numpy() for tensor in tensors))
            return
        # On torch's stream, the kernels are in order with its allocations and with whatever reads the frames.
        handle = torch.cuda.current_stream(self.device).cuda_stream
        stream = cuda.external_stream(handle) if handle else 0
        kernel[(*self._grid, stream)](*(cuda.as_cuda_array(tensor, sync=False) for tensor in tensors))

    def draw(self, shots: Sequence[Shot]) -> Layers:
        runs = [list(run) for _, run in itertools.groupby(shots, lambda shot: id(shot.stage.textures))]
        wanted = {id(run[0].stage.textures): run[0].stage.textures for run in runs}
        self._atlases = {key: self._atlases.get(key) or (atlas, self._upload(atlas)) for key, atlas in wanted.items()}
        parts = [self._draw(run) for run in runs]
        return parts[0] if len(parts) == 1 else Layers(*(torch.cat([getattr(p, c) for p in parts]) for c in CHANNELS))

    def draw_batch(self, stage_ids: np.ndarray, actors: np.ndarray, views: Views) -> Layers:
        return self.draw(batch_shots(stage_ids, actors, views))

    def _draw(self, shots: Sequence[Shot]) -> Layers:
        """Shots whose stages share their textures."""
        self._textures = self._atlases[id(shots[0].stage.textures)][1]
        views, actors, shadows = describe(shots)
        known = {stage: self.store.slot(stage) for stage in dict.fromkeys(shot.stage for shot in shots)}
        slots = np.array([known[shot.stage] for shot in shots], np.int32)
        instances = int((views[:, layout.INSTANCE_COUNT] + views[:, layout.ACTOR_COUNT]).max())
        height, width = shots[0].camera.size
        shape = (len(shots), height, width)
        layers = Layers(
            self._empty(torch.uint8, *shape, 3),
            *(self._empty(t, *shape) for t in (torch.float32, torch.uint8, torch.int32)),
        )
        view_table, slot_table, *shared = (self._upload(array) for array in (views, slots, actors, shadows))
        step = max(min(_CHUNK_PIXELS // (height * width), _CHUNK_INSTANCES // instances), 1)
        with contextlib.nullcontext() if self._simulated else cuda.gpus[torch.device(self.device).index]:
            for start in range(0, len(shots), step):
                chunk = slice(start, start + step)
                self._draw_chunk(view_table[chunk], slot_table[chunk], shared[0], shared[1], instances, layers[chunk])
        return layers

    def _draw_chunk(
        self,
        views: torch.Tensor,
        slots: torch.Tensor,
        actors: torch.Tensor,
        shadows: torch.Tensor,
        instances: int,
        out: Layers,
    ) -> None:
        rows, textures = self.store.rows, self._textures
        keys, counters = self._empty(torch.int64, *out.depth.shape).zero_(), self._empty(torch.int32, 2).zero_()
        placed = self._empty(torch.float64, len(views), instances, layout.PLACED_COLUMNS)
        visible, shaded = self._empty(torch.int32, len(views) * instances), self._empty(torch.int32, *keys.shape, 2)
        queue = self._empty(torch.int64, keys.numel() // _PIXELS_A_QUEUE_ENTRY)
        self._launch(kernels.place, rows, slots, actors, views, keys, placed, visible, counters)
        self._launch(kernels.small_triangles, rows, slots, textures, views, placed, visible, counters, queue, keys)
        self._launch(kernels.large_triangles, rows, slots, textures, views, placed, counters, queue, keys)
        self._launch(
            kernels.shade,
            rows,
            slots,
            textures,
            shadows,
            views,
            placed,
            keys,
            shaded,
            out.depth,
            out.semantic,
            out.instance,
        )
        self._launch(kernels.smooth, keys, shaded, out.image)

    def close(self) -> None:
        self.store = StageStore(self.device)
