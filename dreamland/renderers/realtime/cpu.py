"""The `realtime` generator on a CPU."""

import numpy as np

from dreamland.renderers.devices import Threads
from dreamland.renderers.raster._kernels.inference import CpuNetwork
from dreamland.renderers.realtime.fingerprints import CPU_ARITHMETIC, fingerprint
from dreamland.renderers.realtime.weights_file import STRIDE, Weights
from dreamland.world.layers import Layers


class CpuRealtime:
    """It takes its look from the shaded frame, so it needs neither the prompt nor the seed."""

    slow, embedded = False, True

    def __init__(self, weights: Weights) -> None:
        self.fingerprint = fingerprint(weights, CPU_ARITHMETIC)
        self._network, self._threads = CpuNetwork(weights), Threads()

    def generate(self, layers: Layers, preserved: np.ndarray, prompts: object, seeds: object) -> np.ndarray:
        count, height, width = layers.semantic.shape
        margins = [(0, 0), (0, -height % STRIDE), (0, -width % STRIDE), (0, 0)]
        image, semantic, preserved = (
            np.pad(array, margins[: array.ndim], "edge")
            if height % STRIDE or width % STRIDE
            else np.ascontiguousarray(array)
            for array in (layers.image, layers.semantic, preserved)
        )
        out = np.empty_like(image)
        self._threads.each(count, lambda n: self._network(image[n], semantic[n], preserved[n], out[n]))
        return np.ascontiguousarray(out[:, :height, :width])

    def close(self) -> None:
        self._threads.close()
