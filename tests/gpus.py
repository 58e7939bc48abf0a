"""A mock of a machine with a GPU. Torch's work on it runs on the CPU, and gives tensors that act as a GPU's do."""

import os
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch
from torch.overrides import TorchFunctionMode

from dreamland.renderers import devices, generators
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.world.layers import Layers


class GpuTensor(torch.Tensor):
    """NumPy cannot read it until `cpu` is called."""

    def numpy(self, **_):
        raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first.")

    def __array__(self, *_, **__):
        return self.numpy()

    def cpu(self):
        return self.as_subclass(torch.Tensor)


def _names_gpu(value):
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


class Driver(TorchFunctionMode):
    """Takes every call of torch that names a GPU.

    Attributes:
        failure: what such a call raises, as with an old driver or card.
        started_in: the id of the process that started CUDA. Its forked children cannot.
        generator_devices: where each real-time generator was loaded.
        drew: whether the GPU's rasteriser has drawn.
    """

    def __init__(self):
        super().__init__()
        self.failure = None
        self.started_in = None
        self.generator_devices = []
        self.drew = False

    def start(self):
        self.started_in = self.started_in or os.getpid()
        if self.started_in != os.getpid():
            raise RuntimeError("Cannot re-initialize CUDA in forked subprocess.")
        if self.failure:
            raise self.failure

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.device or not any(map(_names_gpu, [*args, *kwargs.values()])):
            return function(*args, **kwargs)
        self.start()
        args = ["cpu" if _names_gpu(value) else value for value in args]
        kwargs = {name: "cpu" if _names_gpu(value) else value for name, value in kwargs.items()}
        result = function(*args, **kwargs)
        return result.as_subclass(GpuTensor) if isinstance(result, torch.Tensor) else result


class Negative:
    """Stands in for the real-time generator, and like it returns a tensor on a GPU, whatever it is given."""

    fingerprint = "negative"
    slow = False
    embedded = True

    def __init__(self, device):
        self._device = device

    def generate(self, layers, preserved, prompts, seeds):
        return 255 - torch.as_tensor(layers.image, device=self._device).as_subclass(GpuTensor)


class Rasteriser:
    """The CPU's, with its layers moved to the GPU."""

    def __init__(self, driver, device):
        self._driver = driver
        self._renderer = CpuRenderer(1)
        self.device = device

    def __getattr__(self, name):
        def call(*args, **kwargs):
            result = getattr(self._renderer, name)(*args, **kwargs)
            if not isinstance(result, Layers):
                return result
            self._driver.drew = True
            return result.map(lambda channel: torch.as_tensor(channel, device=self.device))

        return call


@contextmanager
def mock_gpu(numba_cuda=True):
    """Yields the `Driver` of a machine with one GPU, and with or without the `cuda` extra."""
    driver = Driver()

    def load_realtime(weights, device):
        driver.generator_devices.append(device)
        return Negative(device)

    rasteriser = SimpleNamespace(CudaRenderer=lambda device: Rasteriser(driver, device))
    with pytest.MonkeyPatch.context() as patch, driver:
        patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        patch.setattr(devices, "_has_driver", lambda: True)
        patch.setattr(devices, "_is_installed", lambda module: numba_cuda or module != "numba_cuda")
        patch.setattr(devices, "_try_numba", lambda number: driver.start())
        patch.setattr(generators, "_load_realtime", load_realtime)
        patch.setitem(sys.modules, "dreamland.renderers.raster.gpu", rasteriser)
        yield driver
