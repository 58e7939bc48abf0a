"""The `realtime` generator on a GPU: half precision, replayed from CUDA graphs."""

from collections.abc import Sequence
from typing import NamedTuple

import cachetools
import torch
from torch import Tensor
from torch.nn import functional as F

from dreamland.renderers.realtime.description import padded_size
from dreamland.renderers.realtime.fingerprints import GPU_ARITHMETIC, fingerprint
from dreamland.renderers.realtime.network import RealtimeNetwork
from dreamland.renderers.realtime.weights_file import Weights
from dreamland.world.layers import Array, Layers

_GRAPH_PIXELS = 2**23  # the most in one graph's batch
_BATCH_STEP = 8  # larger batches are rounded up to a multiple of this, so that few graphs serve every count of misses
_KEPT_GRAPHS = 12


class _Shape(NamedTuple):
    frames: int
    height: int
    width: int


class _Graph:
    """The network for one shape of batch, with buffers that each call fills."""

    def __init__(self, network: RealtimeNetwork, shape: _Shape, device: str) -> None:
        self._network = network
        self._image = torch.zeros((*shape, 3), dtype=torch.uint8, device=device)
        self._semantic = torch.zeros(shape, dtype=torch.uint8, device=device)
        self._preserved = torch.zeros(shape, dtype=torch.bool, device=device)
        self._graph = None if device == "cpu" else self._capture(device)

    def _capture(self, device: str) -> torch.cuda.CUDAGraph:
        with torch.cuda.device(device):
            side = torch.cuda.Stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                self._run()  # cuDNN chooses its kernels on a first call, which a graph cannot hold
            torch.cuda.current_stream().wait_stream(side)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
                self._output = self._run()
        return graph

    def _run(self) -> Tensor:
        _, height, width = self._semantic.shape
        padded_height, padded_width = padded_size(self._network.steps, height, width)
        # One tensor of five planes, so that it is converted and padded once.
        planes = torch.cat([self._image.permute(0, 3, 1, 2), self._semantic[:, None], self._preserved[:, None]], dim=1)
        planes = F.pad(planes.half().contiguous(), (0, padded_width - width, 0, padded_height - height), "replicate")
        painted = self._network(image=planes[:, :3] / 255, semantic=planes[:, 3], preserved=planes[:, 4] > 0)
        return painted[..., :height, :width].mul(255).round_().clamp_(0, 255).byte().permute(0, 2, 3, 1)

    def __call__(self, image: Tensor, semantic: Tensor, preserved: Tensor, out: Tensor) -> None:
        """Repaint up to the graph's number of frames into `out`."""
        count = len(out)
        self._image[:count] = image
        self._semantic[:count] = semantic
        self._preserved[:count] = preserved
        if self._graph is None:
            self._output = self._run()
        else:
            self._graph.replay()
        out.copy_(self._output[:count])


class CudaRealtime:
    """Runs the network in torch. On the device "cpu" it does the same arithmetic without graphs, for tests."""

    slow = False
    embedded = True

    def __init__(self, weights: Weights, device: str) -> None:
        self.fingerprint = fingerprint(weights, GPU_ARITHMETIC)
        self._device = device
        self._network = RealtimeNetwork.of(weights).requires_grad_(False).half()
        self._network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._graphs: cachetools.LRUCache[_Shape, _Graph] = cachetools.LRUCache(_KEPT_GRAPHS)

    @torch.inference_mode(False)
    @torch.no_grad()
    def generate(self, layers: Layers, preserved: Array, prompts: Sequence[str], seeds: Sequence[int]) -> Tensor:
        """Repaint a batch, as a uint8 tensor (N, H, W, 3) on the device. The prompts and seeds are not read."""
        image = torch.as_tensor(layers.image, device=self._device)
        semantic = torch.as_tensor(layers.semantic, device=self._device)
        mask = torch.as_tensor(preserved, device=self._device)
        out = torch.empty_like(image)
        count, height, width = semantic.shape
        most = max(_GRAPH_PIXELS // (height * width), 1)
        for start in range(0, count, most):
            part = slice(start, start + most)
            graph = self._graph_for(len(out[part]), height, width)
            graph(image[part], semantic[part], mask[part], out[part])
        return out

    def _graph_for(self, frames: int, height: int, width: int) -> _Graph:
        if frames > _BATCH_STEP:
            frames += -frames % _BATCH_STEP
        shape = _Shape(frames, height, width)
        if shape not in self._graphs:
            self._graphs[shape] = _Graph(self._network, shape, self._device)
        return self._graphs[shape]

    def close(self) -> None:
        self._graphs.clear()
