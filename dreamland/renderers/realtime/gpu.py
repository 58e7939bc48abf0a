"""The `realtime` generator on a GPU: half precision, replayed from CUDA graphs."""

from typing import Any

import cachetools
import torch
from torch import Tensor
from torch.nn import functional as F

from dreamland.renderers.realtime.fingerprints import GPU_ARITHMETIC, fingerprint
from dreamland.renderers.realtime.network import RealtimeNetwork
from dreamland.renderers.realtime.weights_file import STRIDE, Weights
from dreamland.world.layers import Layers

_CHUNK_PIXELS = 2**23  # in one graph
_BATCH_STEP = 8  # larger batches are rounded up to a multiple of this, so that few graphs serve every count of misses
_GRAPHS = 12


class _Graph:
    """The network for one shape of batch, with buffers that each call fills."""

    def __init__(self, network: RealtimeNetwork, shape: tuple[int, int, int], device: str) -> None:
        self._network = network
        self._inputs = [
            torch.zeros(size, dtype=dtype, device=device)
            for size, dtype in (((*shape, 3), torch.uint8), (shape, torch.uint8), (shape, torch.bool))
        ]
        self._graph = None
        if device != "cpu":
            with torch.cuda.device(device):
                side = torch.cuda.Stream()
                side.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(side):
                    self._run()  # cuDNN chooses its kernels on a first call, which a graph cannot hold
                torch.cuda.current_stream().wait_stream(side)
                self._graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(self._graph, stream=side, capture_error_mode="thread_local"):
                    self._output = self._run()

    def _run(self) -> Tensor:
        image, semantic, preserved = self._inputs
        height, width = semantic.shape[1:]
        planes = (
            torch.cat([image.permute(0, 3, 1, 2), semantic[:, None], preserved[:, None]], dim=1).half().contiguous()
        )
        planes = F.pad(planes, (0, -width % STRIDE, 0, -height % STRIDE), mode="replicate")
        painted = self._network(planes[:, :3] / 255, planes[:, 3], planes[:, 4] > 0)[..., :height, :width]
        return painted.mul(255).round_().clamp_(0, 255).byte().permute(0, 2, 3, 1)

    def __call__(self, inputs: list[Tensor], out: Tensor) -> None:
        for buffer, values in zip(self._inputs, inputs, strict=True):
            buffer[: len(out)] = values
        if self._graph is None:
            self._output = self._run()
        else:
            self._graph.replay()
        out.copy_(self._output[: len(out)])


class CudaRealtime:
    """On the device "cpu" it does the same arithmetic without graphs, which is how it is tested."""

    slow, embedded = False, True

    def __init__(self, weights: Weights, device: str) -> None:
        self.fingerprint, self._device = fingerprint(weights, GPU_ARITHMETIC), device
        self._network = RealtimeNetwork.of(weights).requires_grad_(False).half()
        self._network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._graphs: cachetools.LRUCache[tuple, _Graph] = cachetools.LRUCache(_GRAPHS)

    @torch.inference_mode(False)
    @torch.no_grad()
    def generate(self, layers: Layers, preserved: Any, prompts: object, seeds: object) -> Tensor:
        inputs = [torch.as_tensor(array, device=self._device) for array in (layers.image, layers.semantic, preserved)]
        count, height, width = layers.semantic.shape
        out, step = torch.empty_like(inputs[0]), max(_CHUNK_PIXELS // (height * width), 1)
        for start in range(0, count, step):
            size = min(step, count - start)
            shape = (size if size < _BATCH_STEP else size + -size % _BATCH_STEP, height, width)
            if shape not in self._graphs:
                self._graphs[shape] = _Graph(self._network, shape, self._device)
            self._graphs[shape]([tensor[start : start + step] for tensor in inputs], out[start : start + step])
        return out

    def close(self) -> None:
        self._graphs.clear()
