"""The CUDA kernels against the CPU's: on a GPU where there is one, and always in Numba's simulator."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import RENDERER, street_shots

from dreamland import Mount
from dreamland.renderers.devices import raster_problem
from dreamland.renderers.pipeline import Pipeline
from dreamland.world.camera import top_down_mount
from dreamland.world.layers import to_numpy

needs_gpu = pytest.mark.skipif(raster_problem() is not None, reason=f"no GPU: {raster_problem()}")


def varied_shots(size, frames):
    return [
        *street_shots("sunny town", frames, size),
        *street_shots("rainy night suburb", frames, size, seed=1, mount=Mount((-7, 0, 3), pitch=-0.1, roll=0.2)),
        *street_shots("snowy downtown", frames, size, seed=2, mount=top_down_mount(size)),
    ]


def assert_agrees(renderer, shots):
    ours, reference = renderer.draw(shots).numpy(), RENDERER.draw(shots)
    assert reference.instance.any()
    assert (ours.instance == reference.instance).mean() >= 0.999
    assert (ours.semantic == reference.semantic).mean() >= 0.999
    assert np.isclose(ours.depth, reference.depth, rtol=1e-3).mean() >= 0.999
    assert (np.abs(ours.image.astype(int) - reference.image).max(axis=-1) <= 3).mean() >= 0.99


def simulate():
    from dreamland.renderers.raster import gpu

    gpu._CHUNK_PIXELS, gpu._PIXELS_A_QUEUE_ENTRY = 2 * 45 * 78, 60  # two passes, and a queue that overflows
    renderer, shots = gpu.CudaRenderer("cpu"), varied_shots((45, 78), [62])
    assert_agrees(renderer, shots)
    assert [renderer.store.slot(shot.stage) for shot in shots] == [0, 1, 2] and renderer.store.uploads == 3
    del shots[1]
    assert renderer.store.slot(street_shots("desert", [0])[0].stage) == 1  # a dead stage's row is used again


def test_the_kernels_agree_in_the_simulator():
    paths = os.pathsep.join(str(folder) for folder in Path(__file__).parents[:2])
    variables = os.environ | {"NUMBA_ENABLE_CUDASIM": "1", "PYTHONPATH": paths}
    subprocess.run([sys.executable, "-c", "import test_gpu; test_gpu.simulate()"], env=variables, check=True)


def test_the_kernels_compile_for_an_h100(monkeypatch):
    """With the argument types that the renderer passes. The compiler needs no GPU."""
    pytest.importorskip("numba_cuda")
    from numba import cuda, typeof

    from dreamland.renderers.raster.gpu import CudaRenderer

    monkeypatch.setattr(cuda.dispatcher, "get_current_device", lambda: SimpleNamespace(compute_capability=(9, 0)))
    compiled = []

    def compile_only(self, kernel, *tensors):
        compiled.append(
            cuda.compile_ptx(kernel.py_func, tuple(typeof(tensor.numpy()) for tensor in tensors), cc=(9, 0))[0]
        )

    monkeypatch.setattr(CudaRenderer, "_launch", compile_only)
    CudaRenderer("cpu").draw(varied_shots((32, 48), [0]))
    assert len(compiled) == 5 and all(".entry" in ptx for ptx in compiled)
    assert "atom.global.max.s64" in compiled[1] or "red.global.max.s64" in compiled[1]


@needs_gpu
@pytest.mark.parametrize("size", [(144, 256), (577, 1023)])
def test_the_kernels_agree_on_a_gpu(size):
    from dreamland.renderers.raster.gpu import CudaRenderer

    assert_agrees(CudaRenderer("cuda:0"), varied_shots(size, range(0, 200, 15)))


@needs_gpu
def test_the_generator_agrees_on_a_gpu_and_repeats():
    from dreamland.renderers.raster.gpu import CudaRenderer

    shots, pipeline = varied_shots((144, 256), [0, 50, 100]), Pipeline(device="cuda")
    renderer, texts = CudaRenderer("cuda:0"), ([""] * len(shots), [0] * len(shots))
    images = pipeline(renderer.draw(shots), *texts)
    assert images.is_cuda and images.equal(pipeline(renderer.draw(shots), *texts))
    assert np.abs(to_numpy(images).astype(int) - Pipeline(device="cpu")(renderer.draw(shots), *texts)).max() <= 2


@needs_gpu
def test_a_vector_env_keeps_its_frames_on_a_gpu(make_vec):
    observation, _ = make_vec(2, device="cuda", output="torch", prefetch=False).reset(seed=0)
    assert observation["image"].is_cuda and observation["image"].float().std() > 20
