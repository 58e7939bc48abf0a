"""Choosing devices on a machine with a GPU, whose driver is mocked."""

import os
import subprocess
import sys
import warnings

import numpy as np
import pytest
import torch
from gpus import GpuTensor, mock_gpu
from helpers import RENDERER, street_shots

from dreamland.cli import doctor
from dreamland.renderers import devices
from dreamland.renderers.devices import check_device, raster_device, resolve_device
from dreamland.renderers.diffusion.loading import Loader
from dreamland.renderers.pipeline import Pipeline
from dreamland.world.layers import to_numpy

FAILURES = [
    RuntimeError("The NVIDIA driver on your system is too old (found version 11040).\nPlease update it."),
    RuntimeError("CUDA error: no kernel image is available for execution on the device"),
    AssertionError("Torch not compiled with CUDA enabled"),
]


@pytest.fixture
def gpu():
    with mock_gpu() as driver:
        yield driver


@pytest.mark.filterwarnings("error")
def test_a_working_gpu_takes_both_kinds_of_work(gpu):
    for choose in (resolve_device, raster_device):
        names = [choose(device) for device in ("auto", "cuda", "cuda:1", torch.device("cuda", 1), "cpu")]
        assert names == ["cuda:0", "cuda:0", "cuda:1", "cuda:1", "cpu"]


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_without_the_cuda_extra_only_drawing_stays_on_the_cpu(device):
    with mock_gpu(numba_cuda=False):
        with warnings.catch_warnings(action="error"):
            assert resolve_device(device) == "cuda:0"
            assert Loader(device, None).dtype == torch.bfloat16
        with pytest.warns(UserWarning, match=r"frames are drawn on the CPU.*pip install '\.\[cuda\]'"):
            assert raster_device(device) == "cpu"


def test_a_card_that_numba_cannot_compile_for_still_runs_torch(gpu, monkeypatch):
    def refuse(number):
        raise OSError("GPU compute capability 6.1 is not supported")

    monkeypatch.setattr(devices, "_try_numba", refuse)
    with pytest.warns(UserWarning, match="Networks run on cuda:0.*compute capability 6.1"):
        assert raster_device("auto") == "cpu"


@pytest.mark.parametrize("failure", FAILURES, ids=["old driver", "old card", "torch for CPUs"])
def test_a_gpu_that_fails_is_named_and_auto_falls_back(gpu, failure):
    gpu.failure = failure
    cause = str(failure)[:30]
    for choose in (resolve_device, raster_device):
        with pytest.warns(UserWarning, match=f"Using the CPU.*{cause}"):
            assert choose("auto") == "cpu"
        with pytest.raises(ValueError, match=f"Cannot use device 'cuda'.*{cause}"):
            choose("cuda")


def test_torchs_own_failure_is_caught(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(devices, "_has_driver", lambda: True)
    with pytest.raises(ValueError, match="torch fails on cuda:99"):
        resolve_device("cuda:99")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("absence", ["driver", "CUDA_VISIBLE_DEVICES"])
def test_with_no_gpu_auto_is_silent_and_cuda_is_refused_at_once(gpu, monkeypatch, absence):
    if absence == "driver":
        monkeypatch.setattr(devices, "_has_driver", lambda: False)
    else:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert raster_device("auto") == "cpu"
    with pytest.raises(ValueError, match=absence):
        check_device("cuda")
    assert gpu.started_in is None


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", 0, None])
def test_an_unknown_device_lists_the_valid_ones(device):
    with pytest.raises(ValueError, match="auto, cpu, cuda"):
        resolve_device(device)


def test_the_trial_kernel_runs_in_numbas_simulator():
    code = "from dreamland.renderers import devices; devices._try_numba(0)"
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}, check=True)


@pytest.mark.parametrize("renderer", ["realtime", "sim", "flux"])
def test_making_and_closing_a_pipeline_does_not_start_cuda(gpu, renderer):
    pipeline = Pipeline(renderer, device="cuda")
    pipeline.report_unused("rain")
    assert pipeline.cache.enabled == pipeline.reads_prompts == (renderer == "flux")
    pipeline.close()
    assert gpu.started_in is None


def test_a_pipeline_that_loads_late_still_checks_its_arguments_at_once(gpu):
    with pytest.raises(ValueError, match="Did you mean 'flux'"):
        Pipeline("fluxx")
    with pytest.raises(ValueError, match="editor must be"):
        Pipeline(editor=3)


@pytest.mark.parametrize("cache", [False, True])
@pytest.mark.parametrize("device", ["auto", "cpu"])
def test_a_pipeline_takes_layers_from_either_device(gpu, device, cache):
    layers = RENDERER.draw(street_shots("", [0, 9], (18, 32)))
    on_gpu = layers.map(lambda channel: torch.from_numpy(channel).as_subclass(GpuTensor))
    for given in (layers, on_gpu):
        images = Pipeline(cache=cache, device=device)(given, ["", ""], [0, 0])
        np.testing.assert_array_equal(to_numpy(images), 255 - layers.image)
    assert set(gpu.generator_devices) == {"cuda:0" if device == "auto" else "cpu"}


def test_the_doctor_names_both_devices(capsys):
    with mock_gpu(numba_cuda=False):
        doctor._print_devices()
    assert "Networks run on cuda:0.\nFrames are drawn on the CPU, since numba-cuda" in capsys.readouterr().out
