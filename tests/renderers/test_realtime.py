import numpy as np
import pytest
import safetensors.numpy
import torch
from helpers import RENDERER, street_shots

from dreamland.renderers.generators import load_generator
from dreamland.renderers.realtime.cpu import CpuRealtime
from dreamland.renderers.realtime.gpu import CudaRealtime
from dreamland.renderers.realtime.network import RealtimeNetwork
from dreamland.renderers.realtime.weights_file import SHIPPED, read_weights, write_weights


def generate(generator, layers):
    return np.asarray(generator.generate(layers, layers.preserved(), [], [])).astype(int)


@pytest.mark.parametrize(("widths", "size"), [(None, (144, 256)), ((32, 16, 48, 16), (16, 80)), ((16,) * 4, (48, 16))])
def test_the_cpu_kernels_match_torch(widths, size):
    torch.manual_seed(0)
    network = RealtimeNetwork(widths) if widths else RealtimeNetwork.of(read_weights(SHIPPED))
    if widths:
        torch.nn.init.normal_(network["head"].weight, std=0.3)
    layers = RENDERER.draw(street_shots("town", [55, 70], size))
    with torch.no_grad():
        inputs = (
            torch.tensor(layers.image).permute(0, 3, 1, 2) / 255,
            torch.tensor(layers.semantic),
            torch.tensor(layers.preserved()),
        )
        expected = network(*inputs).clamp(0, 1).permute(0, 2, 3, 1).numpy() * 255
    assert np.abs(expected - layers.image).mean() > 2
    assert np.abs(generate(CpuRealtime(network.weights()), layers) - expected).max() < 0.51


def test_participants_change_in_brightness_alone():
    layers = RENDERER.draw(street_shots("town", [55, 70]))
    image = generate(load_generator("realtime", "cpu"), layers)
    change = (image - layers.image)[layers.participants.mask & ((image > 0) & (image < 255)).all(axis=-1)]
    assert len(change) > 300 and np.ptp(change, axis=1).max() <= 1 and np.abs(change).mean() > 2


def test_half_precision_agrees_to_rounding_at_an_odd_size():
    layers, weights = RENDERER.draw(street_shots("suburb", range(0, 90, 10), (37, 50))), read_weights(SHIPPED)
    assert np.abs(generate(CudaRealtime(weights, "cpu"), layers) - generate(CpuRealtime(weights), layers)).max() <= 2


def test_a_frame_does_not_depend_on_its_batch_or_on_earlier_sizes():
    generator, layers = load_generator("realtime", "cpu"), RENDERER.draw(street_shots("town", [0, 30, 60]))
    batch = generate(generator, layers)
    generate(generator, layers[:, :50, :70])
    np.testing.assert_array_equal(generate(generator, layers[1:2])[0], batch[1])


@pytest.mark.parametrize("prompt", ["sunny", "night", "sunset", "fog"])
def test_the_prompts_light_survives(prompt):
    layers = RENDERER.draw(street_shots(prompt, [10, 60]))
    change = generate(load_generator("realtime", "cpu"), layers) - layers.image
    assert np.abs(change.mean(axis=(0, 1, 2))).max() < 12


def test_weights_load_from_a_file_or_its_folder_and_have_their_own_fingerprint(tmp_path):
    weights = read_weights(SHIPPED)
    weights["head.bias"] += 0.1
    write_weights(tmp_path / "realtime.safetensors", weights)
    prints = [
        load_generator(name, "cpu").fingerprint
        for name in (tmp_path, str(tmp_path / "realtime.safetensors"), "realtime")
    ]
    assert prints[0] == prints[1] != prints[2]


def test_bad_weights_are_explained(tmp_path):
    path, weights = tmp_path / "weights.safetensors", read_weights(SHIPPED)
    for write, message in [
        (lambda: path.write_bytes(SHIPPED.read_bytes()[:9000]), "weights.safetensors"),
        (lambda: safetensors.numpy.save_file(weights, path), "not written by"),
        (lambda: write_weights(path, weights | {"up0.weight": weights["up1.weight"]}), "shapes"),
        (lambda: write_weights(path, weights | {"head.bias": np.full(5, np.nan)}), "finite"),
    ]:
        write()
        with pytest.raises(ValueError, match=message):
            load_generator(path, "cpu")
