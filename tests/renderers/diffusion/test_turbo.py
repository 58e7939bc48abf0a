import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import RENDERER, Inverter, load_generator, street_shots
from PIL import Image

from dreamland.bench import drawing
from dreamland.renderers.diffusion import TurboGenerator
from dreamland.renderers.pipeline import Pipeline
from dreamland.renderers.replay import replay
from dreamland.renderers.viewpoints import Viewpoints
from dreamland.world.street import built_in_street

SIZE = (32, 48)


@pytest.fixture(scope="module")
def options(tiny_models):
    return {"name": "turbo", **tiny_models("turbo"), "pixels": SIZE[0] * SIZE[1], "batch": 2}


@pytest.fixture(scope="module")
def shots():
    return street_shots("town", [0, 60, 90], SIZE)


@pytest.mark.parametrize("steps", [2, 4])
def test_it_draws_what_diffusers_does_in_the_last_of_its_steps(options, shots, steps):
    generator = load_generator(options | {"strength": 1 / steps})
    layers = RENDERER.draw(shots[:1])
    (expected,) = generator.pipeline(
        "fog",
        image=Image.fromarray(layers.image[0]),
        num_inference_steps=steps,
        strength=1 / steps,
        guidance_scale=0.0,
        generator=torch.Generator().manual_seed(5),
    ).images
    (drawn,) = generator.generate(layers, None, ["fog"], [5])
    assert drawn.std() > 10 and np.abs(drawn - np.asarray(expected, int)).max() <= 1


def test_a_frame_depends_on_its_own_input_alone_and_each_prompt_is_encoded_once(options, shots):
    pipeline = Pipeline(options, device="cpu")
    assert not pipeline.cache.enabled
    encodings = []
    pipeline.generator.pipeline.text_encoder.register_forward_hook(lambda *_: encodings.append(1))

    def draw(shots, prompts, seeds):
        return pipeline(RENDERER.draw(shots), prompts, seeds, Viewpoints.of(shots)).astype(int)

    batch = draw(shots, ["rain", "fog", "fog"], [1, 2, 3])
    assert np.abs(draw(shots[1:2], ["fog"], [2]) - batch[1]).max() <= 1
    changes = draw([shots[0], shots[1], shots[1]], ["fog", "rain", "fog"], [2, 2, 9])
    assert (np.abs(changes - batch[1]).max(axis=(1, 2, 3)) > 1).all()
    assert len(encodings) == 2


def test_the_caches_key_covers_viewpoints_only_for_a_generator_that_is_given_them(options, shots):
    same_layers = RENDERER.draw([shots[0]] * 3)
    viewpoints = Viewpoints.of([shots[0], shots[1], shots[0]])
    turbo = Pipeline(options, cache=True, device="cpu")
    images = turbo(same_layers, [""] * 3, [0] * 3, viewpoints)
    again = turbo(same_layers[:1], [""], [0], Viewpoints.of(shots[1:2]))
    assert (turbo.cache.hits, turbo.cache.misses) == (2, 2)
    assert (images[0] != images[1]).any() and (again[0] == images[1]).all()
    users = Pipeline(Inverter(), device="cpu")
    users(same_layers, [""] * 3, [0] * 3, viewpoints)
    assert users.generator.batches == [1]


def test_an_env_and_its_replay_draw_the_same_frames(options, closed):
    drawing = {"renderer": options, "size": SIZE, "cameras": {"front": {}, "left": {"yaw": 1.0}}, "device": "cpu"}
    env = closed(gym.make("DreamlandCityDrive-v0", channels=("image", "top_down"), **drawing))
    env.reset(seed=0)
    observation, *_ = env.step(np.array([0.0, 1.0], np.float32))
    episode = env.unwrapped.episode
    ((layers, images),) = replay(episode, frames=[1], **drawing)
    assert np.abs(images.astype(int) - [observation["image"], observation["image_left"]]).max() <= 1
    without_viewpoints = Pipeline(options, device="cpu")(layers, [episode.prompt] * 2, [episode.seed] * 2)
    assert np.abs(images.astype(int) - without_viewpoints).mean() > 1


def test_the_benchmark_times_it_where_its_weights_are(options, monkeypatch):
    monkeypatch.setattr(drawing, "_WORKLOADS", [])
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: "a/path")
    for name in ("model", "autoencoder", "pixels"):
        monkeypatch.setitem(TurboGenerator.__init__.__kwdefaults__, name, options[name])
    *_, row = drawing.throughput([built_in_street(0, 9)], "cpu", 0.01)
    assert "turbo" in row.name and row.value > 0


@pytest.mark.parametrize(
    ("renderer", "message"),
    [
        ({"name": "turbo", "strength": 0}, "strength must be"),
        ({"name": "turbo", "steps": 2}, "option of TurboGenerator"),
        ({"name": "turb"}, "Did you mean 'turbo'"),
    ],
)
def test_bad_options(renderer, message):
    with pytest.raises(ValueError, match=message):
        load_generator(renderer)
