import json
import multiprocessing
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numba
import numpy as np
import pytest
import safetensors.numpy
import torch
from helpers import RENDERER, load_generator, street_shots

from dreamland.renderers.realtime import cpu, network
from dreamland.renderers.realtime._kernels import vectors
from dreamland.renderers.realtime.cpu import CpuRealtime
from dreamland.renderers.realtime.description import IMAGE, AddDoubled, Convolve, padded_size
from dreamland.renderers.realtime.fingerprints import upgrade_fingerprints
from dreamland.renderers.realtime.gpu import CudaRealtime
from dreamland.renderers.realtime.looks import draw_looks, sensor
from dreamland.renderers.realtime.network import RealtimeNetwork
from dreamland.renderers.realtime.painting import nearness_of
from dreamland.renderers.realtime.weights_file import SHIPPED, VARIETY, WIDTHS, read_weights, write_weights
from dreamland.world.layers import Layers
from dreamland.world.semantics import SemanticClass

# Two frames' layers, what 0.2.0 painted of them in float32 with the random weights beside them, and its fingerprint.
RELEASED = Path(__file__).parents[1] / "samples" / "realtime-v1.npz"
RELEASED_WEIGHTS = RELEASED.with_suffix(".safetensors")


def frames(image, semantic):
    depth = np.random.default_rng(0).uniform(1, 150, semantic.shape).astype(np.float32)
    return Layers(image, depth, semantic, np.zeros(semantic.shape, np.int32))


def shipped(variety):
    return CpuRealtime(read_weights(SHIPPED) | {VARIETY: np.float32([variety])})


def noise(size, seed=0):
    rng = np.random.default_rng(seed)
    image = rng.integers(256, size=(2, *size, 3), dtype=np.uint8)
    return frames(image, rng.integers(len(SemanticClass), size=(2, *size), dtype=np.uint8))


def generate(generator, layers, seeds=None):
    seeds = range(len(layers.image)) if seeds is None else seeds
    return np.asarray(generator.generate(layers, layers.preserved(), [], seeds)).astype(int)


def in_torch(model, layers):
    """The picture in float32, from 0 to 255 and not rounded."""
    count, height, width = layers.semantic.shape
    padded_height, padded_width = padded_size(model.steps, height, width)
    margins = [(0, 0), (0, padded_height - height), (0, padded_width - width), (0, 0)]
    image, depth, semantic, preserved, planes = (
        torch.tensor(np.pad(array, margins[: array.ndim], "edge"))
        for array in (layers.image, layers.depth, layers.semantic, layers.preserved(), sensor(height, width))
    )
    look = network.Look(*(torch.tensor(table[:count]) for table in draw_looks(model.variety.item())), planes)
    with torch.no_grad():
        painted = model(image.permute(0, 3, 1, 2) / 255, nearness_of(depth), semantic, preserved, look)
    return painted.clamp(0, 1).permute(0, 2, 3, 1).numpy()[:, :height, :width] * 255


def random_network(widths):
    torch.manual_seed(0)
    model = RealtimeNetwork(widths, variety=1.0)
    torch.nn.init.normal_(model["head"].weight, std=0.5 / widths[0] ** 0.5)
    return model


def assert_cpu_matches_torch(model, layers):
    expected = in_torch(model, layers)
    assert np.abs(expected - layers.image).mean() > 2
    error = np.abs(generate(CpuRealtime(model.weights()), layers) - expected)
    beyond_rounding = (error - 0.5).clip(min=0)
    assert beyond_rounding.mean() < 0.02 and beyond_rounding.max() < 1


def test_both_forms_paint_what_the_release_did():
    with np.load(RELEASED) as sample:
        layers = frames(sample["image"], sample["semantic"])
        released = sample["painted"]
    weights = read_weights(RELEASED_WEIGHTS)
    assert np.abs(in_torch(RealtimeNetwork.of(weights), layers) - released).max() < 0.51
    change = np.abs(generate(CpuRealtime(weights), layers) - released)
    assert change.max() <= 1 and change.mean() < 0.05


def test_the_releases_fingerprint_misses_the_cache_but_resumes_a_folder():
    with np.load(RELEASED) as sample:
        released = str(sample["fingerprint"])
    weights = read_weights(RELEASED_WEIGHTS)
    today = CpuRealtime(weights).fingerprint
    assert today != released
    assert json.loads(upgrade_fingerprints(json.dumps({"renderers": ["sim", released]}))) == {
        "renderers": ["sim", today]
    }
    weights["head.bias"] += 0.1
    assert upgrade_fingerprints(released) != CpuRealtime(weights).fingerprint


@pytest.mark.parametrize(
    ("widths", "size"),
    [
        (WIDTHS, (144, 256)),
        ((16, 32, 48, 64), (37, 50)),
        (WIDTHS, (1, 1)),
        ((32, 16, 48, 16), (16, 80)),
        ((64, 128, 192, 256), (48, 16)),
        ((8, 20, 24, 40, 33), (70, 45)),
        ((16, 32), (6, 290)),
    ],
)
def test_the_cpu_matches_torch_at_any_width_depth_and_size(widths, size):
    assert_cpu_matches_torch(random_network(widths), noise(size))


def test_a_changed_description_runs_in_both_forms(monkeypatch):
    steps = [
        Convolve("fine", IMAGE, 8),
        Convolve("stem", "fine", 16, stride=2),
        Convolve("far", "stem", 24, size=4, stride=2, class_bias="classes"),
        Convolve("back", "far", 16, relu=False),
        AddDoubled("joined", "stem", coarse="back"),
        AddDoubled("again", "joined", coarse="back"),
        Convolve("head", "again", 5, size=1, relu=False),
    ]
    for module in (cpu, network):
        monkeypatch.setattr(module, "network_steps", lambda widths: steps)
    assert_cpu_matches_torch(random_network([16]), noise((30, 41)))


@pytest.mark.parametrize("level", [0, 255])
def test_no_sum_overflows_when_every_product_is_at_its_largest(level):
    model = RealtimeNetwork((16, 32, 48, 64))
    for name, parameter in model.named_parameters():
        sign = -1 if name == "stem.weight" and level == 0 else 1
        torch.nn.init.constant_(parameter, sign / parameter[0].numel() if parameter.ndim == 4 else 0)
    model["head"].weight.data *= 0.02 if level == 0 else -0.02
    layers = frames(np.full((1, 128, 128, 3), level, np.uint8), np.zeros((1, 128, 128), np.uint8))
    assert_cpu_matches_torch(model, layers)


def test_an_untrained_network_changes_nothing():
    layers = noise((20, 36))
    np.testing.assert_array_equal(generate(CpuRealtime(RealtimeNetwork().weights()), layers), layers.image)


@pytest.mark.parametrize("feature", ["+avx512vnni", "+avx512bw", "+avx2", "+sse2", None])
def test_each_instruction_set_gives_the_exact_sums(feature, monkeypatch):
    if feature and feature not in vectors._FEATURES:
        pytest.skip(f"This CPU lacks {feature}.")
    monkeypatch.setattr(vectors, "_FEATURES", [feature])

    @numba.njit
    def multiply(values, weights, factors, biases, classes, out):
        tile = vectors.accumulate(vectors.empty_tile(), values, 0, 2, weights, 0)
        vectors.store_tile(tile, factors, biases, classes, -(2**15), out, 0)

    rng = np.random.default_rng(0)
    values = rng.integers(-120, 120, (vectors.TILE_PIXELS, 2), np.int16)
    weights = rng.integers(-120, 120, (vectors.LANES, 2), np.int16)
    factors = np.full(vectors.LANES, 2.0**-16, np.float32)
    classes = np.zeros(len(values), np.uint8)
    out = np.zeros((len(values), vectors.LANES), np.int16)
    multiply(values * 256, weights * 256, factors, 0 * factors, classes, out)
    np.testing.assert_array_equal(out, values @ weights.T)


def test_parameters_keep_the_order_in_which_checkpoints_number_them():
    levels = [f"{name}{level}" for level in range(3) for name in ("down", "narrow", "up")]
    assert list(RealtimeNetwork((16, 32, 48, 64))) == ["classes", "stem", "middle", "head", *levels]


def test_the_cpu_form_needs_no_torch():
    code = "import sys, dreamland.renderers.realtime.cpu; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_generator_that_has_run_still_runs_after_a_fork():
    generator = load_generator("realtime")
    layers = noise((64, 64))
    before = generate(generator, layers)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(generate(generator, layers), before), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_layers_of_different_sizes_are_refused():
    with pytest.raises(ValueError, match="one size"):
        generate(load_generator("realtime"), frames(noise((16, 16)).image, noise((32, 32)).semantic))


def test_traffic_lights_pass_through_unchanged():
    layers = noise((32, 48))
    lights = layers.semantic == SemanticClass.TRAFFIC_LIGHT
    assert lights.sum() > 50
    np.testing.assert_array_equal(generate(load_generator("realtime"), layers)[lights], layers.image[lights])


def test_the_network_changes_participants_in_brightness_alone():
    layers = RENDERER.draw(street_shots("town", [55, 70]))
    image = generate(shipped(variety=0), layers)
    change = (image - layers.image)[layers.participants.mask & ((image > 0) & (image < 255)).all(axis=-1)]
    assert len(change) > 300 and np.ptp(change, axis=1).max() <= 1 and np.abs(change).mean() > 2


def test_half_precision_agrees_to_rounding_at_an_odd_size():
    layers = RENDERER.draw(street_shots("suburb", range(0, 90, 10), (37, 50)))
    weights = read_weights(SHIPPED)
    assert isinstance(CudaRealtime(weights, "cpu").generate(layers[:1], layers[:1].preserved(), [], [0]), torch.Tensor)
    assert np.abs(generate(CudaRealtime(weights, "cpu"), layers) - generate(CpuRealtime(weights), layers)).max() <= 2


def test_a_frame_does_not_depend_on_its_batch_or_on_earlier_sizes():
    generator = load_generator("realtime")
    layers = RENDERER.draw(street_shots("town", [0, 30, 60]))
    batch = generate(generator, layers)
    generate(generator, layers[:, :50, :70])
    generate(generator, noise(layers.semantic.shape[1:]))
    np.testing.assert_array_equal(generate(generator, layers[1:2], seeds=[1])[0], batch[1])


@pytest.mark.parametrize("prompt", ["sunny", "night", "sunset", "fog"])
def test_the_prompts_light_survives(prompt):
    layers = RENDERER.draw(street_shots(prompt, [10, 60]))[[0, 1] * 20]  # in forty looks
    change = generate(load_generator("realtime"), layers) - layers.image
    assert np.abs(change.mean(axis=(0, 1, 2))).max() < 12


def test_each_seed_has_its_own_look_in_which_classes_differ():
    layers = RENDERER.draw(street_shots("suburb", [30], (72, 128)))[[0] * 60]
    images = generate(shipped(variety=1), layers, seeds=[*range(59), 0])
    np.testing.assert_array_equal(images[0], images[-1])
    near = layers.depth[0] < 30
    road, plants = (
        images[:, near & (layers.semantic[0] == kind)].mean(axis=(1, 2))
        for kind in (SemanticClass.ROAD, SemanticClass.VEGETATION)
    )
    assert road.std() > 0.1 * road.mean() and np.corrcoef(road, plants)[0, 1] < 0.8
    assert np.ptp(generate(shipped(variety=0), layers), axis=0).max() == 0


def test_a_look_draws_no_outline_that_fog_hides():
    semantic = np.zeros((40, 16, 32), np.uint8)
    semantic[..., 16:] = SemanticClass.BUILDING
    depth = np.where(semantic, 200, 1000).astype(np.float32)
    layers = Layers(np.full((*semantic.shape, 3), 170, np.uint8), depth, semantic, semantic.astype(np.int32))
    images = generate(CpuRealtime(RealtimeNetwork(variety=1.0).weights()), layers)
    assert np.abs(images[:, :, :16].mean(axis=(1, 2)) - images[:, :, 16:].mean(axis=(1, 2))).max() < 4


@pytest.mark.parametrize("unknown", [np.nan, np.inf, 0.0, -20.0])
def test_a_depth_that_is_not_known_counts_as_far(unknown):
    layers = noise((16, 32))
    model = random_network(WIDTHS)
    far, odd = (replace(layers, depth=np.full_like(layers.depth, value)) for value in (1000, unknown))
    for generator in (CpuRealtime(model.weights()), CudaRealtime(model.weights(), "cpu")):
        np.testing.assert_array_equal(generate(generator, odd), generate(generator, far))
        assert np.abs(generate(generator, layers) - generate(generator, far)).mean() > 1


def test_weights_load_from_a_file_or_its_folder_and_have_their_own_fingerprint(tmp_path):
    weights = read_weights(SHIPPED)
    weights["head.bias"] += 0.1
    write_weights(tmp_path / "realtime.safetensors", weights)
    prints = [
        load_generator(name).fingerprint for name in (tmp_path, str(tmp_path / "realtime.safetensors"), "realtime")
    ]
    assert prints[0] == prints[1] != prints[2]


def test_bad_weights_are_explained(tmp_path):
    path = tmp_path / "weights.safetensors"
    weights = read_weights(SHIPPED)
    later = json.dumps({"format": "dreamland-realtime", "version": 3})
    for write, message in [
        (lambda: path.write_bytes(SHIPPED.read_bytes()[:9000]), "weights.safetensors"),
        (lambda: safetensors.numpy.save_file(weights, path), "not a file of weights"),
        (lambda: safetensors.numpy.save_file(weights, path, {"dreamland": later}), "upgrade Dreamland"),
        (lambda: write_weights(path, {"other": weights["head.bias"]}), "shapes"),
        (lambda: write_weights(path, weights | {"middle.weight": weights["stem.weight"]}), "shapes"),
        (lambda: write_weights(path, weights | {"head.bias": np.full(5, np.nan)}), "finite"),
    ]:
        write()
        with pytest.raises(ValueError, match=message):
            load_generator(path)
