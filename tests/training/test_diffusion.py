"""The diffusion trainers, on a tiny FLUX."""

import shutil

import diffusers
import numpy as np
import pytest
import tiny
import torch
from helpers import RENDERER, load_generator, street_shots

from dreamland.cli import main
from dreamland.datasets.collect import Sampling, collect
from dreamland.datasets.drives import Drives
from dreamland.datasets.shards import Split
from dreamland.renderers.adapters import Adapter
from dreamland.renderers.diffusion import FluxEditor
from dreamland.training import loop
from dreamland.training.denoising import DiffusionRecipe
from dreamland.training.diffusion import train_diffusion
from dreamland.training.flux import EditorTrainer, GeneratorTrainer
from dreamland.world.semantics import PALETTE
from dreamland.world.street import built_in_street

SIZE = (16, 32)
SETTINGS = {"pixels": SIZE[0] * SIZE[1], "batch": 4, "accumulate": 1, "learning_rate": 0.02, "rank": 8}


class Painter:
    """A teacher whose pictures follow from the classes, which the base model cannot see."""

    fingerprint = "painter"
    slow = False

    def generate(self, layers, *_):
        return 255 - PALETTE[layers.semantic]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for seed in range(7):
        built_in_street(seed, 4, "town", dt=0.5).save(folder / f"{seed}.npz")
    cameras = {"ahead": {}, "left": {"yaw": 1.2}, "down": {"pitch": -0.4, "yaw": -0.8}}
    drives = Drives(9, {}, files=sorted(folder.glob("*.npz")))
    collect(drives, folder / "set", Sampling(SIZE, cameras), renderer=Painter(), device="cpu")
    return folder / "set"


@pytest.fixture(scope="module")
def models(tiny_models, tmp_path_factory):
    """The generator's latents are centred, or its few weights would be spent on their mean."""
    folder = tmp_path_factory.mktemp("centred")
    pipeline = diffusers.FluxControlPipeline.from_pretrained(tiny_models("flux")["model"])
    torch.manual_seed(0)
    tiny.centre(pipeline.vae)
    pipeline.save_pretrained(folder)
    return {"generator": str(folder), "editor": tiny_models("fill")["model"]}


@pytest.fixture(autouse=True)
def short_prompts(monkeypatch):
    """T5's 512 tokens would be most of these models' work."""
    for kind in ("FluxControlPipeline", "FluxFillPipeline"):
        kind = getattr(diffusers, kind)
        encode = kind.encode_prompt
        monkeypatch.setattr(kind, "encode_prompt", lambda *a, _=encode, **k: _(*a, **k | {"max_sequence_length": 4}))


@pytest.mark.parametrize("role", ["generator", "editor"])
def test_held_out_loss_falls_and_is_worse_with_shuffled_conditions(data, models, tmp_path, role):
    scores = train_diffusion(role, data, tmp_path, DiffusionRecipe(models[role], steps=320, **SETTINGS), "cpu")
    assert scores["after"]["loss"] < 0.7 * scores["before"]["loss"]
    assert scores["after"]["shuffled"] > 1.1 * scores["after"]["loss"]
    layers = RENDERER.draw(street_shots("", [0], SIZE))
    learned = Adapter.load(tmp_path, role).weights
    if role == "generator":
        assert set(learned) == {"weight", "bias"} and learned["weight"][:, 32:].any()
        base = {"model": models[role], "pixels": SETTINGS["pixels"]}
        images = [load_generator(r).generate(layers, None, [""], [0]) for r in (tmp_path, base)]
        assert np.abs(images[0].astype(int) - images[1]).mean() > 3
    else:
        loaded = FluxEditor(tmp_path, device="cpu").pipeline.transformer.state_dict()
        assert all(np.array_equal(loaded[name], array) for name, array in learned.items())


@pytest.mark.parametrize("kind", [GeneratorTrainer, EditorTrainer])
def test_nothing_else_learns(data, models, kind):
    trainer = kind(DiffusionRecipe(models[kind.role], **SETTINGS), "cpu")
    before = {name: value.clone() for name, value in trainer.pipeline.transformer.state_dict().items()}
    trainer.advance(Split(data, "train"))
    after = trainer.pipeline.transformer.state_dict()
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert changed and all(("x_embedder.change" if kind is GeneratorTrainer else ".lora_") in name for name in changed)


def test_the_editor_trains_on_the_conditions_that_the_pipeline_gives_it(data, models, tmp_path):
    trainer = EditorTrainer(DiffusionRecipe(models["editor"], **SETTINGS), "cpu")
    seen = []
    trainer.publish(tmp_path)
    editor = FluxEditor(tmp_path, steps=1, device="cpu")
    batch = Split(data, "train").batch([0, 4])
    editor.pipeline.transformer.x_embedder.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    editor.edit(batch.sim, ~batch.sim.preserved(), batch.captions, [0, 0])
    torch.testing.assert_close(seen[0][..., 16:], trainer.tokens(batch).condition)


@pytest.mark.parametrize("kind", [GeneratorTrainer, EditorTrainer])
def test_a_stopped_run_resumes_to_the_same_weights(data, models, tmp_path, monkeypatch, kind):
    def train(name):
        arguments = f"--data {data} --out {tmp_path / name} --model {models[kind.role]} --pixels 512 --steps 4"
        return main(["train", kind.role, *arguments.split(), "--accumulate", "2", "--device", "cpu"])

    advance = kind.advance

    def stopping(self, samples):
        if self.loop.step == 2:
            raise KeyboardInterrupt
        return advance(self, samples)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(kind, "advance", stopping)
        assert train("parts") == 130
    assert torch.load(tmp_path / "parts/checkpoint.pt")["step"] == 2
    assert train("parts") == train("whole") == 0
    np.testing.assert_equal(*(Adapter.load(tmp_path / name, kind.role).weights for name in ("parts", "whole")))


def test_frozen_weights_may_be_bfloat16(data, models):
    for kind in (GeneratorTrainer, EditorTrainer):
        trainer = kind(DiffusionRecipe(models[kind.role], dtype="bfloat16", **SETTINGS), "cpu")
        assert np.isfinite(trainer.advance(Split(data, "train"))["loss"])
        assert {weight.dtype for weight in trainer.weights.values()} == {torch.float32}


def test_data_that_cannot_serve_is_explained(data, tmp_path):
    with pytest.raises(FileNotFoundError, match="dreamland dataset"):
        train_diffusion("editor", tmp_path, tmp_path, EditorTrainer.defaults)
    shutil.copytree(data, tmp_path / "set", ignore=shutil.ignore_patterns("validation*"))
    with pytest.raises(ValueError, match="no validation samples"):
        train_diffusion("generator", tmp_path / "set", tmp_path, GeneratorTrainer.defaults)
