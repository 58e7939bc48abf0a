"""`dreamland train editor` and `train generator`: flow matching on FLUX, of which only a small part learns."""

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import diffusers
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dreamland.core import checks
from dreamland.core.digests import model_files
from dreamland.core.formats import Format, JsonObject
from dreamland.core.outputs import write_json
from dreamland.datasets.shards import Batch, Split
from dreamland.renderers.adapters import Adapter
from dreamland.renderers.diffusion import conditions, flux
from dreamland.renderers.diffusion.fill import instruction
from dreamland.renderers.diffusion.loading import Loader
from dreamland.renderers.families import FLUX_DEPTH, FLUX_FILL, PAPER_PIXELS
from dreamland.training.loop import TrainingLoop, training_folder
from dreamland.training.schedule import Schedule

FORMAT = Format("dreamland-losses", 1, "a trainer's held-out losses")
SCORES = "scores.json"
_VALIDATION_SAMPLES = 64
_WARM_UP = 20  # steps
_KEPT_PROMPTS = 256  # whose encodings are kept


@dataclass(frozen=True)
class DiffusionRecipe:
    """The settings of `dreamland train editor` and `train generator`."""

    model: str  # a hub id or a folder
    pixels: int  # in a frame, as the model sees it
    steps: int = 4000
    batch: int = 1  # samples at once in each process
    accumulate: int = 8  # batches in a step
    learning_rate: float = 1e-4
    rank: int = 32  # of the editor's LoRA
    seed: int = 0
    dtype: str | None = None  # of the frozen weights; what learns is float32

    def __post_init__(self) -> None:
        for name in ("steps", "batch", "accumulate", "rank", "pixels"):
            checks.integer(name, getattr(self, name), 1)
        checks.number("learning_rate", self.learning_rate, 0)


class Tokens(NamedTuple):
    """A batch as the transformer takes it."""

    target: Tensor  # (N, patches, channels)
    condition: Tensor  # likewise
    texts: list[str]
    size: conditions.Size  # of the picture that they stand for


class FluxTrainer(ABC):
    """What the two trainers share.

    Attributes:
        role: "editor" or "generator", which names the command and the weights' file.
        defaults: The recipe that a user's settings change.
        weights: The parameters that learn, by name.
    """

    role: str
    pipeline_class: str
    defaults: DiffusionRecipe

    def __init__(self, recipe: DiffusionRecipe, device: str) -> None:
        self.recipe = recipe
        self.loop = TrainingLoop(recipe, device)
        loader = Loader(self.loop.device, recipe.dtype)
        self.pipeline = loader.pipeline(getattr(diffusers, self.pipeline_class), recipe.model)
        for part in self.pipeline.components.values():
            if isinstance(part, nn.Module):
                part.requires_grad_(False)
        self.weights = self._add_weights()
        self.pipeline.to(self.loop.device)
        for parameter in self.weights.values():
            parameter.data = parameter.data.float()
        if self.loop.device != "cpu":
            self.pipeline.transformer.enable_gradient_checkpointing()
        self._optimiser = torch.optim.AdamW(self.weights.values(), weight_decay=0)
        self._schedule = Schedule(recipe.learning_rate, recipe.steps, _WARM_UP)
        self._encode = functools.lru_cache(_KEPT_PROMPTS)(self.pipeline.encode_prompt)
        self.loop.parts = {"weights": nn.ParameterList(self.weights.values()), "optimiser": self._optimiser}

    @abstractmethod
    def _add_weights(self) -> dict[str, nn.Parameter]:
        """Give the frozen transformer the parameters that learn, and return them."""

    @abstractmethod
    def tokens(self, batch: Batch) -> Tokens:
        """What the model is given for these samples, and what it should make."""

    def loss(self, tokens: Tokens, noise_source: torch.Generator | None = None) -> Tensor:
        """The error of the predicted velocity, at noise levels that are mostly middling."""
        transformer = self.pipeline.transformer
        target = tokens.target.float()
        noise = torch.randn(target.shape, generator=noise_source).to(target)
        level = torch.randn(len(target), generator=noise_source).sigmoid().to(target)
        noisy = torch.lerp(target, noise, level[:, None, None])
        with torch.no_grad():
            words, pooled, text_ids = zip(*map(self._encode, tokens.texts), strict=True)
        rows, columns = (side // (2 * self.pipeline.vae_scale_factor) for side in tokens.size)
        (velocity,) = transformer(
            hidden_states=torch.cat([noisy, tokens.condition], dim=2).to(words[0].dtype),
            timestep=level,
            guidance=torch.ones_like(level) if transformer.config.guidance_embeds else None,
            pooled_projections=torch.cat(pooled),
            encoder_hidden_states=torch.cat(words),
            txt_ids=text_ids[0],
            img_ids=self.pipeline._prepare_latent_image_ids(len(target), rows, columns, target.device, target.dtype),
            return_dict=False,
        )
        return functional.mse_loss(velocity.float(), noise - target)

    def advance(self, samples: Split) -> dict[str, float]:
        """Take one step, and return its loss."""
        rng = self.loop.rng()
        total = 0.0
        for _ in range(self.recipe.accumulate):
            batch = samples.batch(rng.integers(len(samples), size=self.recipe.batch))
            with torch.no_grad():
                tokens = self.tokens(batch)
            loss = self.loss(tokens) / self.recipe.accumulate
            self.loop.accelerator.backward(loss)
            total += loss.item()
        self.loop.descend(self._optimiser, self._schedule.learning_rate(self.loop.step))
        return {"loss": total}

    def _mean_loss(self, cases: list[Tokens]) -> float:
        found = [self.loss(tokens, torch.Generator().manual_seed(seed)).item() for seed, tokens in enumerate(cases)]
        return float(np.mean(found))

    @torch.no_grad()
    def validate(self, samples: Split) -> dict[str, float]:
        """The held-out loss on fixed noise: with each sample's own conditions, and `shuffled`, with another's."""
        numbers = np.random.default_rng(0).permutation(len(samples))[:_VALIDATION_SAMPLES]
        cases = [self.tokens(samples.batch([number])) for number in numbers]
        shuffled = [tokens._replace(condition=cases[place - 1].condition) for place, tokens in enumerate(cases)]
        return {"loss": self._mean_loss(cases), "shuffled": self._mean_loss(shuffled)}

    def publish(self, out: Path) -> None:
        """Write the weights into the folder `out`, as `renderer=` or `editor=` takes them."""
        model = self.recipe.model
        if Path(model).is_dir():
            model = str(Path(model).absolute())
        arrays = {name: parameter.detach().cpu().numpy() for name, parameter in self.weights.items()}
        Adapter(self.role, model, self.recipe.pixels, arrays).save(out / f"{self.role}.safetensors")


class GeneratorTrainer(FluxTrainer):
    """Only the input projection learns, to draw a photo from its depth and classes."""

    role = "generator"
    pipeline_class = "FluxControlPipeline"
    defaults = DiffusionRecipe(FLUX_DEPTH, PAPER_PIXELS)

    def _add_weights(self) -> dict[str, nn.Parameter]:
        return dict(flux.widen(self.pipeline.transformer).named_parameters())

    def tokens(self, batch: Batch) -> Tokens:
        layers = batch.real or batch.sim
        size = conditions.working_size(layers.depth.shape[1:], self.recipe.pixels)
        return Tokens(
            target=flux.latents(self.pipeline, conditions.from_bytes(batch.photos, size)),
            condition=flux.control_latents(self.pipeline, layers, size),
            texts=batch.captions,
            size=size,
        )


class EditorTrainer(FluxTrainer):
    """A LoRA learns to put the real background's depth and classes around the simulator's preserved region."""

    role = "editor"
    pipeline_class = "FluxFillPipeline"
    defaults = DiffusionRecipe(FLUX_FILL, 512 * 288)

    def _add_weights(self) -> dict[str, nn.Parameter]:
        return flux.add_lora(self.pipeline.transformer, self.recipe.rank)

    def tokens(self, batch: Batch) -> Tokens:
        """The model sees a frame's depth above its classes, so its picture is twice as high as the frame."""
        preserved = batch.sim.preserved()
        size = conditions.working_size(preserved.shape[1:], self.recipe.pixels)
        height, width = size
        wanted = conditions.stacked(batch.sim.overlay(batch.real or batch.sim, preserved), size)
        to_fill = conditions.mask_picture(~preserved, size).repeat(1, 1, 2, 1)
        known = (2 * conditions.stacked(batch.sim, size) - 1) * (1 - to_fill)
        known = known.to(self.loop.device, self.pipeline.vae.dtype)
        mask_tokens, known_tokens = self.pipeline.prepare_mask_latents(
            mask=to_fill,
            masked_image=known,
            batch_size=len(known),
            num_channels_latents=self.pipeline.latent_channels,
            num_images_per_prompt=1,
            height=2 * height,
            width=width,
            dtype=known.dtype,
            device=known.device,
            generator=None,
        )
        return Tokens(
            target=flux.latents(self.pipeline, wanted),
            condition=torch.cat([known_tokens, mask_tokens], dim=2),
            texts=[instruction(text) for text in batch.captions],
            size=(2 * height, width),
        )


TRAINERS: dict[str, type[FluxTrainer]] = {"editor": EditorTrainer, "generator": GeneratorTrainer}


def train_diffusion(role: str, data: Path, out: Path, recipe: DiffusionRecipe, device: str = "auto") -> JsonObject:
    """Train, or go on from the checkpoint in `out`.

    Args:
        role: "editor" or "generator".
        data: The output of `dreamland dataset`.
        out: The folder for the checkpoint, the weights and the scores.
        recipe: The settings. `TRAINERS[role].defaults` has the usual ones.
        device: As `--device` takes it.

    Returns:
        The held-out losses `before` and `after` training, which `scores.json` holds too.
    """
    checks.choice("model to train", role, TRAINERS)
    training = Split(data, "train")
    validation = Split(data, "validation")
    if role == "generator":
        training.require_photos()
    contents = {"data set": training.files + validation.files, "model": model_files(recipe.model)}
    with training_folder(out, f"train {role}", [f"{role}.safetensors", SCORES], recipe, contents, device):
        trainer = TRAINERS[role](recipe, device)
        before = trainer.validate(validation)
        trainer.loop.resume(out)
        trainer.loop.fit(out, lambda: trainer.advance(training), lambda: trainer.publish(out))
        scores = FORMAT.header() | {"before": before, "after": trainer.validate(validation)}
        if trainer.loop.accelerator.is_main_process:
            write_json(out / SCORES, scores)
    return scores
