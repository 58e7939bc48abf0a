import itertools
import shutil
from pathlib import Path

import httpx2
import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import tiny
import torch
from diffusers import FluxControlPipeline
from helpers import RENDERER, load_generator, street_shots
from PIL import Image

from dreamland.core.errors import ModelError
from dreamland.renderers.captions import CITIES, WEATHERS, caption
from dreamland.renderers.diffusion import DiffusionGenerator, conditions, loading
from dreamland.renderers.families import FAMILIES
from dreamland.renderers.pipeline import Pipeline
from dreamland.renderers.scenery.prompts import VOCABULARY, episode_look

SIZE = (32, 48)


@pytest.fixture(scope="module")
def layers():
    return RENDERER.draw(street_shots("town", [0, 60, 90], SIZE))


@pytest.fixture
def options(tiny_models):
    def of(name):
        family = FAMILIES[name]
        models = tiny_models(name.partition("-")[0], family.lora and family.lora_file)
        return {"name": name, **models, "steps": 2, "pixels": SIZE[0] * SIZE[1]}

    return of


def generate(generator, layers, prompts=("rain", "fog", "snow"), seeds=(1, 2, 3)):
    return generator.generate(layers, None, prompts, seeds).astype(int)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_frame_depends_on_its_own_depth_prompt_and_seed_alone(options, layers, name):
    generator = load_generator(options(name) | {"batch": 2})
    state = torch.get_rng_state()
    batch = generate(generator, layers)
    assert batch.shape == (3, *SIZE, 3) and batch.std() > 3
    assert torch.equal(state, torch.get_rng_state())
    torch.rand(3)
    own = generate(generator, layers[1:2], ["fog"], [2])
    assert np.abs(own - batch[1]).max() <= 1
    np.testing.assert_array_equal(generate(generator, layers[2:], ["snow"], [3])[0], batch[2])
    changes = generate(generator, layers[[0, 1, 1]], ["fog", "Mars", "fog"], [2, 2, 9])
    assert (np.abs(changes - own).max(axis=(1, 2, 3)) > 1).all()


@pytest.mark.parametrize("name", ["flux-frozen", "sdxl", "sd3", "sd15"])
def test_it_draws_what_diffusers_does_from_an_ordinary_depth_picture(options, layers, name):
    """The published examples give a PIL picture, which each pipeline scales as its model was trained."""
    generator = load_generator(options(name))
    # Depth whose inverse is a whole number of 255ths, so that the picture loses nothing.
    shades = np.random.default_rng(0).integers(256, size=SIZE, dtype=np.uint8)
    shades[0, :2] = 0, 255
    frame = type(layers)(
        layers.image[:1], (1 / (0.001 + shades[None] / 999)).astype("f4"), layers.semantic[:1], layers.instance[:1]
    )
    arguments = {"image" if name in ("sdxl", "sd15") else "control_image": Image.fromarray(shades).convert("RGB")}
    if name == "flux-frozen":
        source = torch.Generator().manual_seed(5)
        arguments["latents"] = FluxControlPipeline._pack_latents(
            torch.randn(1, 4, 16, 24, generator=source), 1, 4, 16, 24
        )
    else:
        arguments["controlnet_conditioning_scale"] = generator.family.control_scale
    (expected,) = generator.pipeline(
        prompt="fog",
        height=SIZE[0],
        width=SIZE[1],
        num_inference_steps=2,
        guidance_scale=generator.family.guidance,
        generator=torch.Generator().manual_seed(5),
        **arguments,
    ).images
    assert np.abs(generator.generate(frame, None, ["fog"], [5])[0] - np.asarray(expected, int)).max() <= 1


def test_the_widened_flux_starts_as_the_base_model_and_can_see_classes(options, layers):
    widened, frozen = (load_generator(options(name)) for name in ("flux", "flux-frozen"))
    np.testing.assert_array_equal(generate(widened, layers), generate(frozen, layers))
    change = widened.pipeline.transformer.x_embedder.change
    assert change.in_features == 48  # noise, depth and classes, as 128 becomes 192
    torch.nn.init.normal_(change.weight[:, 32:])
    relabelled = type(layers)(layers.image, layers.depth, layers.semantic[::-1].copy(), layers.instance)
    assert np.abs(generate(widened, layers) - generate(widened, relabelled)).max() > 5


@pytest.mark.parametrize("name", ["flux", "sdxl", "sd3", "sd15"])
def test_the_few_step_preset_fuses_its_lora(options, name):
    plain, fast = (load_generator(options(key)) for key in (name, f"{name}-fast"))
    first, second = (getattr(g.pipeline, "unet", None) or g.pipeline.transformer for g in (plain, fast))
    changed = {key for key, value in second.state_dict().items() if not torch.equal(value, first.state_dict()[key])}
    assert changed and all("to_v" in key for key in changed)
    assert plain.fingerprint != fast.fingerprint and FAMILIES[f"{name}-fast"].steps <= 8


def test_it_draws_at_its_own_size_and_is_cached_by_default(options):
    pipeline, sizes = Pipeline(options("sd15"), device="cpu"), []
    pipeline.generator.pipeline.vae.decoder.register_forward_hook(lambda *call: sizes.append(call[2].shape))
    small = RENDERER.draw(street_shots("", [0, 50], (17, 25)))
    first, again = pipeline(small[:1], [""], [0]), pipeline(small, ["", ""], [0, 0])
    assert sizes == [(1, 3, *SIZE)] * 2 and again.shape == (2, 17, 25, 3)
    np.testing.assert_array_equal(first[0], again[0])
    assert (pipeline.cache.hits, pipeline.cache.misses) == (1, 2)
    assert conditions.working_size((144, 256), FAMILIES["flux"].pixels) == (576, 1024)


def test_the_fingerprint_follows_the_weights_and_settings_and_not_the_folder(options, tmp_path):
    given = options("sd15")
    moved = given | {"model": shutil.copytree(given["model"], tmp_path / "my models é")}
    prints = [DiffusionGenerator(**o).fingerprint for o in (given, moved, given | {"guidance": 2})]
    path = moved["model"] / "unet/diffusion_pytorch_model.safetensors"
    path.write_bytes(path.read_bytes()[:-4] + b"\0\0\0\0")
    assert prints[0] == prints[1] and len({*prints, DiffusionGenerator(**moved).fingerprint}) == 3
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ModelError, match="whole copy"):
        DiffusionGenerator(**moved)


@pytest.fixture
def bin_controlnet(options, tmp_path):
    """A folder with the tiny ControlNet's weights in a `.bin` file alone."""
    folder = shutil.copytree(options("sd15")["controlnet"], tmp_path / "controlnet")
    path = folder / "diffusion_pytorch_model.safetensors"
    torch.save(safetensors.torch.load_file(path), path.with_suffix(".bin"))
    path.unlink()
    return folder


def test_a_controlnet_with_only_bin_weights_draws_the_same(options, layers, bin_controlnet, monkeypatch):
    def download(repository, name, revision):
        if not (bin_controlnet / name).exists():
            response = httpx2.Response(404, request=httpx2.Request("GET", "http://localhost"))
            raise huggingface_hub.errors.RemoteEntryNotFoundError("absent", response=response)
        return bin_controlnet / name

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    expected = generate(DiffusionGenerator(**options("sd15")), layers)
    for source in (bin_controlnet, "someone/controlnet"):
        generator = DiffusionGenerator(**options("sd15") | {"controlnet": source})
        np.testing.assert_array_equal(generate(generator, layers), expected)


def test_bin_weights_never_run_code(options, bin_controlnet, tmp_path, monkeypatch):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    torch.save({"weight": Toucher()}, bin_controlnet / "diffusion_pytorch_model.bin")
    with pytest.raises(ModelError, match="Unable to load weights"):
        DiffusionGenerator(**options("sd15") | {"controlnet": bin_controlnet})
    assert not (tmp_path / "ran").exists()


def test_a_frame_that_the_safety_checker_blanks_is_drawn_again_and_never_returned(options, layers):
    generator = DiffusionGenerator(**options("sd15"))
    plain = generate(generator, layers)
    tiny.refuse_pictures(generator.pipeline, iter([False, True, False, True]))
    redrawn = generate(generator, layers)
    np.testing.assert_array_equal(redrawn[[0, 2]], plain[[0, 2]])
    assert redrawn[1].std() > 3 and np.abs(redrawn[1] - plain[1]).max() > 1
    tiny.refuse_pictures(generator.pipeline, iter([True, True]))
    assert np.abs(generate(generator, layers[1:2], ["fog"], [2]) - redrawn[1]).max() <= 1
    tiny.refuse_pictures(generator.pipeline, itertools.repeat(True))
    with pytest.raises(ValueError, match="safety checker refused 4 pictures of 'rain'"):
        generate(generator, layers)


def test_an_env_takes_it_and_reports_no_word_as_unused(make, options, recwarn):
    env = make(renderer=options("sd15"), prompt="watercolour of a purple street", size=SIZE)
    observation, _ = env.reset(seed=0)
    assert np.abs(observation["image"].astype(int) - env.unwrapped.layers.image).mean() > 10
    assert not [warning for warning in recwarn if "no effect" in str(warning.message)]


@pytest.mark.parametrize(
    ("kind", "advice"),
    [("GatedRepoError", "accept its licence.*hf auth login"), ("RepositoryNotFoundError", "hf download")],
)
def test_a_gated_or_missing_model_says_what_to_do(monkeypatch, kind, advice):
    def refuse(*_, **__):
        response = httpx2.Response(403, request=httpx2.Request("GET", "http://localhost"))
        raise getattr(huggingface_hub.errors, kind)("refused", response=response)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    with pytest.raises(ModelError, match=f"SD3-Controlnet-Depth.*{advice}"):
        load_generator("sd3")


def test_a_model_that_is_too_large_is_refused_before_it_is_fetched(monkeypatch, options):
    monkeypatch.setattr(loading, "free_bytes", lambda device: 1000)
    monkeypatch.setattr(FluxControlPipeline, "download", None)
    for renderer in ("flux", options("sd15")):
        with pytest.raises(ModelError, match=r"too large.*GB free.*realtime"):
            load_generator(renderer)


@pytest.mark.parametrize(
    ("renderer", "message"),
    [
        ("fluxx", "Did you mean 'flux'"),
        ({"name": "sd15", "step": 3}, "Did you mean 'steps'"),
        ({"name": "sd15", "steps": 0}, "steps must be"),
        ({"name": "sd15", "checkpoint": "x"}, "takes no checkpoint"),
        ({"name": "flux", "dtype": "int8"}, "bfloat16"),
    ],
)
def test_bad_options(renderer, message):
    with pytest.raises(ValueError, match=message):
        load_generator(renderer)


def test_captions_agree_with_the_background_and_leave_a_users_words_alone():
    assert list(CITIES) == list(VOCABULARY["place"]) and list(WEATHERS) == list(VOCABULARY["weather"])
    assert sum(map(len, CITIES.values())) > 30 and sum(map(len, WEATHERS.values())) >= 20
    for seed in range(50):
        look, text = episode_look("random", seed), caption("random", seed)
        assert any(city in text for city in CITIES[look.place]) and any(w in text for w in WEATHERS[look.weather])
    assert caption("a {cat}", 0) == "a {cat}" and caption("random, film grain", 0).endswith("film grain")
