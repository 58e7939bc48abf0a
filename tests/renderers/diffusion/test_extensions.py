"""The learned editor, scene editing and video."""

import itertools
import sys
import weakref
from dataclasses import replace
from types import SimpleNamespace

import imageio_ffmpeg
import numpy as np
import pytest
import tiny
import torch
from helpers import EGO, RENDERER, Inverter, straight_road, street_shots

from dreamland import Actor, Episode, Preserve
from dreamland import SemanticClass as Kind
from dreamland.core.errors import ModelError
from dreamland.renderers.adapters import Adapter
from dreamland.renderers.diffusion import FluxEditor, FluxInpainter, VideoGenerator, conditions, flux
from dreamland.renderers.editing import EditableFrame
from dreamland.renderers.export import render_clip
from dreamland.renderers.pipeline import Pipeline
from dreamland.world.actors import to_table
from dreamland.world.street import built_in_street

SIZE = (32, 48)
CAR = Actor(2, Kind.CAR, (14.0, 0.0, 0.7), 0.0, (4.5, 1.8, 1.4))


@pytest.fixture(scope="module")
def layers():
    return RENDERER.draw(street_shots("town", [0, 60], SIZE))


@pytest.fixture(scope="module")
def lora(tiny_models, tmp_path_factory):
    weights = flux.add_lora(tiny.flux(tiny.D.FluxFillPipeline).transformer, 3)
    arrays = {name: 0.1 * torch.randn_like(value).numpy() for name, value in weights.items()}
    path = tmp_path_factory.mktemp("editor") / "editor.safetensors"
    Adapter("editor", tiny_models("fill")["model"], SIZE[0] * SIZE[1], arrays).save(path)
    return path


def test_stacked_layers_can_be_read_back(layers):
    depth, semantic = conditions.unstacked(conditions.stacked(layers, SIZE), layers.semantic < Kind.ROAD)
    np.testing.assert_array_equal(semantic, layers.semantic)
    np.testing.assert_allclose(depth, layers.depth, rtol=1e-4)


def test_the_editor_changes_the_background_and_no_preserved_pixel(lora, layers):
    editor, kept = FluxEditor(lora.parent, steps=2, device="cpu"), layers.preserved()
    edited = editor.edit(layers, ~kept, ["Rome", "Oslo"], [1, 2])
    for name in ("depth", "semantic", "instance"):
        np.testing.assert_array_equal(getattr(edited, name)[kept], getattr(layers, name)[kept])
    assert (edited.depth != layers.depth)[~kept].mean() > 0.5 and (edited.semantic[~kept] < Kind.ROAD).all()
    alone, other = (editor.edit(layers[1:], ~kept[1:], [text], [2]) for text in ("Oslo", "Lima"))
    np.testing.assert_allclose(alone.depth, edited.depth[1:], rtol=1e-3)
    assert editor.edit(layers[1:], ~kept[1:], ["Oslo"], [3]).depth.tobytes() != other.depth.tobytes()


def test_a_hit_saves_the_editors_work_and_preserve_reaches_it(lora, layers, monkeypatch):
    generator, seen = Inverter(), []
    pipeline = Pipeline(generator, None, {"checkpoint": lora, "steps": 1}, Preserve(add=["building"]), "cpu")
    edit = pipeline.editor.edit
    monkeypatch.setattr(pipeline.editor, "edit", lambda *given: seen.append(given[1]) or edit(*given))
    for _ in range(2):
        pipeline(layers, ["", ""], [0, 0])
    (editable,) = seen
    assert editable.any() and not editable[layers.semantic == Kind.BUILDING].any() and generator.batches == [2]


def test_an_editor_that_would_do_nothing_or_does_not_fit_is_refused(lora, tiny_models, tmp_path):
    with pytest.raises(ValueError, match="diffusion renderer"):
        Pipeline("realtime", editor=lora, device="cpu")
    with pytest.raises(ValueError, match="does not fit"):
        FluxEditor(lora, model=tiny_models("flux")["model"])
    (tmp_path / "editor.safetensors").write_bytes(lora.read_bytes()[:-9])
    with pytest.raises(ValueError, match="cut off"):
        FluxEditor(tmp_path)


@pytest.fixture
def episode():
    return Episode(straight_road(), [to_table([EGO, CAR])], prompt="sunny town")


def test_an_edit_redraws_only_its_region_and_matches_a_fresh_frame_there(episode):
    frame = EditableFrame(episode, size=(144, 256), device="cpu")
    walker = Actor(7, Kind.PEDESTRIAN, (9.0, -3.0, 0.9), 0.0, (0.6, 0.6, 1.8))
    moved = replace(CAR, position=(20.0, 3.5, 0.7), heading=3.0)
    for edit, cast in [
        (lambda: frame.add(walker), [CAR, walker]),
        (lambda: frame.move(2, (20.0, 3.5), 3.0), [moved, walker]),
        (lambda: frame.remove(7), [moved]),
    ]:
        before, ids = frame.image, frame.layers.instance
        after = edit()
        fresh = EditableFrame(replace(episode, frames=[to_table([EGO, *cast])]), size=(144, 256), device="cpu")
        assert 0 < frame.mask.mean() < 0.15 and frame.mask[ids != fresh.layers.instance].all()
        np.testing.assert_array_equal(after[~frame.mask], before[~frame.mask])
        np.testing.assert_array_equal(after[frame.mask], fresh.image[frame.mask])
    for edit, message in [(lambda: frame.remove(7), r"Valid ids: \[2\]"), (lambda: frame.add(CAR), "3 is free")]:
        with pytest.raises(ValueError, match=message):
            edit()
    with pytest.raises(ValueError, match="finite"):
        frame.move(2, (np.nan, 0))
    assert frame.actors == {2: moved}


def test_flux_fill_repaints_the_region(episode, tiny_models):
    inpainter = FluxInpainter(tiny_models("fill")["model"], steps=4, pixels=32 * 48)
    plain, filled = (EditableFrame(episode, size=(64, 96), inpainter=i, device="cpu") for i in (None, inpainter))
    differs = (plain.remove(2) != filled.remove(2)).any(axis=2)
    assert differs[filled.mask].mean() > 0.9 and not differs[~filled.mask].any()


@pytest.fixture
def video(tiny_models):
    return {**tiny_models("cosmos"), "steps": 2, "pixels": 32 * 48, "chunk": 5, "guardrail": tiny.Guardrail()}


def test_a_clip_longer_than_a_chunk_follows_its_controls_and_seed(video):
    generator, clip = VideoGenerator(**video), RENDERER.draw(street_shots("", range(0, 70, 10), SIZE))
    first, again, backwards = (generator.generate(c, "rain", 1) for c in (clip, clip, clip[np.arange(7)[::-1]]))
    assert first.shape == (7, *SIZE, 3) and (first == again).all() and (first != backwards).any()
    with pytest.raises(ValueError, match="Guardrail"):
        generator.generate(clip, "forbidden", 1)
    video["guardrail"].blocks_clips = True
    with pytest.raises(ValueError, match="blocked"):
        generator.generate(clip[:2], "rain", 1)


def test_a_dropped_video_generator_is_freed_without_waiting_for_the_collector(video):
    generator = VideoGenerator(**video)
    reference = weakref.ref(generator)
    del generator
    assert reference() is None


@pytest.mark.parametrize("sound_steps", [0, 4])  # a chunk takes two guided steps
def test_an_overflow_in_any_chunk_is_an_error_and_not_black_frames(video, sound_steps):
    generator = VideoGenerator(**video)
    steps = itertools.count()

    def overflow(module, inputs, output):
        return output if next(steps) < sound_steps else (output[0] * torch.nan,)

    generator.pipeline.transformer.register_forward_hook(overflow)
    with pytest.raises(ValueError, match="overflowed"):
        generator.generate(RENDERER.draw(street_shots("", range(0, 70, 10), SIZE)), "rain", 1)


@pytest.mark.parametrize("control", ["depth", "semantic"])
def test_both_controls_count_for_half_each_in_every_chunk(video, control):
    """With one branch silenced and the other doubled, the residuals are the pipeline's for that control alone."""
    clip = RENDERER.draw(street_shots("", range(0, 70, 10), SIZE))
    video |= {"pixels": 16 * 16}

    def residuals(generator):
        seen = []
        generator.pipeline.transformer.register_forward_pre_hook(
            lambda _, __, keywords: seen.extend(keywords["block_controlnet_hidden_states"]), with_kwargs=True
        )
        generator.generate(clip, "rain", 1)
        return torch.stack(seen)

    both = VideoGenerator(**video, semantic_controlnet=video["controlnet"])
    branches = {"depth": both.pipeline.controlnet, "semantic": both.pipeline.controlnet.second}
    for name, branch in branches.items():
        for parameter in branch.control_blocks[0].after_proj.parameters():
            parameter.data *= 2 if name == control else 0
    alone = residuals(VideoGenerator(**video, control=control))
    assert len(alone) == 8 and alone.std() > 0.1  # two chunks of two guided steps
    torch.testing.assert_close(residuals(both), alone)


def test_a_guardrail_that_cannot_be_fetched_says_what_to_do(video, monkeypatch):
    def fetch():
        raise OSError("403: the repository is gated")

    monkeypatch.setitem(sys.modules, "cosmos_guardrail", SimpleNamespace(CosmosSafetyChecker=fetch))
    with pytest.raises(ModelError, match=r"nvidia/Cosmos-Guardrail1.*hf auth login.*403"):
        VideoGenerator(**video | {"guardrail": None})


def test_a_videos_depth_has_one_scale():
    depth = np.array([[[2, 1000]], [[4, 1000]]], np.float32)
    together, apart = (conditions.disparity_picture(depth, (1, 2), flag)[:, 0, 0] for flag in (True, False))
    np.testing.assert_allclose(together, [[1, 0], [0.499, 0]], atol=1e-3)
    np.testing.assert_allclose(apart, [[1, 0], [1, 0]])


def test_a_recorded_episode_becomes_a_clip_of_121_frames_at_most(video, tmp_path):
    built_in_street(0, 130).save(tmp_path / "episode.npz")
    options = video | {"pixels": 16 * 16, "chunk": 29, "steps": 1, "control": "semantic"}
    path = render_clip(tmp_path / "episode.npz", tmp_path / "clip.mp4", SIZE, **options)
    assert imageio_ffmpeg.count_frames_and_secs(path)[0] == 121
    for name, count, message in (("other.mp4", 122, "2 to 121"), ("clip.mp4", 9, "new file")):
        with pytest.raises(ValueError, match=message):
            render_clip(tmp_path / "episode.npz", tmp_path / name, SIZE, count=count, **options)
