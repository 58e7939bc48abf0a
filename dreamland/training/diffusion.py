"""`dreamland train editor` and `train generator`: flow matching on FLUX, of which only a small part learns."""

import functools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import diffusers
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dreamland.core import checks
from dreamland.core.outputs import write_json
from dreamland.datasets.shards import Batch, Split
from dreamland.renderers.adapters import Adapter
from dreamland.renderers.diffusion import conditions, flux
from dreamland.renderers.diffusion.fill import instruction
from dreamland.renderers.diffusion.loading import Loader
from dreamland.renderers.families import FLUX_DEPTH, FLUX_FILL, PAPER_PIXELS
from dreamland.training.runs import Run

_VALIDATION_SAMPLES = 64
_WARM_UP = 20  # steps


@dataclass(frozen=True)
class Recipe:
    model: str  # a hub id or a folder
    pixels: int  # in a frame, as the model sees it
    steps: int = 4000
    batch: int = 1  # samples at once in each process
    accumulate: int = 8  # batches in a step
    learning_rate: float = 1e-4
    rank: int = 32  # of the editor's LoRA
    seed: int = 0
    dtype: str | None = None  # of the frozen weights; what learns is float32


DEFAULTS: dict[str, dict[str, Any]] = {
    "editor": {"model": FLUX_FILL, "pixels": 512 * 288},
    "generator": {"model": FLUX_DEPTH, "pixels": PAPER_PIXELS},
}


class Tokens(NamedTuple):
    target: Tensor  # (N, patches, channels)
    condition: Tensor  # likewise
    texts: list[str]
    size: conditions.Size  # of the picture that they stand for


class _Trainer:
    stage: str
    pipeline_class: str

    def __init__(self, recipe: Recipe, device: str) -> None:
        for name in ("steps", "batch", "accumulate", "rank", "pixels"):
            checks.integer(name, getattr(recipe, name), 1)
        checks.number("learning_rate", recipe.learning_rate, 0)
        self.recipe, self.run = recipe, Run(recipe, device)
        self.pipeline = Loader(self.run.device, recipe.dtype).pipeline(
            getattr(diffusers, self.pipeline_class), recipe.model
        )
        for part in self.pipeline.components.values():
            if isinstance(part, nn.Module):
                part.requires_grad_(False)
        self.weights = self._learners()
        self.pipeline.to(self.run.device)
        for parameter in self.weights.values():
            parameter.data = parameter.data.float()
        if self.run.device != "cpu":
            self.pipeline.transformer.enable_gradient_checkpointing()
        self._optimiser = torch.optim.AdamW(self.weights.values(), weight_decay=0)
        self.run.parts = {"weights": nn.ParameterList(self.weights.values()), "optimiser": self._optimiser}
        self._encoded = functools.lru_cache(256)(lambda text: self.pipeline.encode_prompt(text))

    def _learners(self) -> dict[str, nn.Parameter]:
        raise NotImplementedError

    def tokens(self, batch: Batch) -> Tokens:
        raise NotImplementedError

    def loss(self, tokens: Tokens, noise_source: torch.Generator | None = None) -> Tensor:
        """The error of the predicted velocity, at noise levels that are mostly middling."""
        target, transformer = tokens.target.float(), self.pipeline.transformer
        noise = torch.randn(target.shape, generator=noise_source).to(target)
        level = torch.randn(len(target), generator=noise_source).sigmoid().to(target)
        noisy = torch.lerp(target, noise, level[:, None, None])
        with torch.no_grad():
            words, pooled, text_ids = zip(*map(self._encoded, tokens.texts), strict=True)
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
        return F.mse_loss(velocity.float(), noise - target)

    def advance(self, samples: Split) -> dict[str, float]:
        rng, recipe, total = self.run.rng(), self.recipe, 0.0
        for _ in range(recipe.accumulate):
            with torch.no_grad():
                tokens = self.tokens(samples.batch(rng.integers(len(samples), size=recipe.batch)))
            loss = self.loss(tokens) / recipe.accumulate
            self.run.accelerator.backward(loss)
            total += loss.item()
        share = min((self.run.step + 1) / _WARM_UP, math.cos(math.pi / 2 * self.run.step / recipe.steps))
        self.run.descend(self._optimiser, recipe.learning_rate * share)
        return {"loss": total}

    @torch.no_grad()
    def validate(self, samples: Split) -> dict[str, float]:
        """The held-out loss on fixed noise: with each sample's own conditions, and with another's."""
        numbers = np.random.default_rng(0).permutation(len(samples))[:_VALIDATION_SAMPLES]
        tokens = [self.tokens(samples.batch([number])) for number in numbers]
        shuffled = [own._replace(condition=tokens[place - 1].condition) for place, own in enumerate(tokens)]
        return {
            name: float(np.mean([self.loss(t, torch.Generator().manual_seed(n)).item() for n, t in enumerate(cases)]))
            for name, cases in (("loss", tokens), ("shuffled", shuffled))
        }

    def publish(self, out: Path) -> None:
        model = str(Path(self.recipe.model).absolute()) if Path(self.recipe.model).is_dir() else self.recipe.model
        arrays = {name: parameter.detach().cpu().numpy() for name, parameter in self.weights.items()}
        Adapter(self.stage, model, self.recipe.pixels, arrays).save(out / f"{self.stage}.safetensors")


class GeneratorTrainer(_Trainer):
    """Only the input projection learns, to draw a photo from its depth and classes."""

    stage, pipeline_class = "generator", "FluxControlPipeline"

    def _learners(self) -> dict[str, nn.Parameter]:
        return dict(flux.widen(self.pipeline.transformer).named_parameters())

    def tokens(self, batch: Batch) -> Tokens:
        layers = batch.real or batch.sim
        size = conditions.working_size(layers.depth.shape[1:], self.recipe.pixels)
        target = flux.latents(self.pipeline, conditions.from_bytes(batch.photos, size))
        return Tokens(target, flux.control_latents(self.pipeline, layers, size), batch.captions, size)


class EditorTrainer(_Trainer):
    """A LoRA learns to put the real background's depth and classes around the simulator's preserved region."""

    stage, pipeline_class = "editor", "FluxFillPipeline"

    def _learners(self) -> dict[str, nn.Parameter]:
        return flux.add_lora(self.pipeline.transformer, self.recipe.rank)

    def tokens(self, batch: Batch) -> Tokens:
        preserved, pipeline = batch.sim.preserved(), self.pipeline
        size = conditions.working_size(preserved.shape[1:], self.recipe.pixels)
        wanted = conditions.stacked(batch.sim.overlay(batch.real or batch.sim, preserved), size)
        masks = conditions.mask_picture(~preserved, size).repeat(1, 1, 2, 1)
        known = ((2 * conditions.stacked(batch.sim, size) - 1) * (1 - masks)).to(self.run.device, pipeline.vae.dtype)
        mask, masked = pipeline.prepare_mask_latents(
            masks, known, len(known), pipeline.latent_channels, 1, *known.shape[2:], known.dtype, known.device, None
        )
        texts = [instruction(text) for text in batch.captions]
        return Tokens(flux.latents(pipeline, wanted), torch.cat([masked, mask], dim=2), texts, (2 * size[0], size[1]))


def train_stage(stage: str, data: Path, out: Path, device: str = "auto", **settings: Any) -> dict[str, Any]:
    """Train, or go on from the checkpoint in `out`. Returns the held-out losses, which `scores.json` holds too."""
    kind = {"editor": EditorTrainer, "generator": GeneratorTrainer}[checks.choice("stage", stage, DEFAULTS)]
    training, validation = Split(data, "train"), Split(data, "validation")
    if stage == "generator":
        training.require_photos()
    trainer = kind(Recipe(**DEFAULTS[stage] | settings), device)
    before = trainer.validate(validation)
    trainer.run.resume(out)
    trainer.run.fit(out, lambda: trainer.advance(training), lambda: trainer.publish(out))
    scores = {"format": "dreamland-losses", "version": 1, "before": before, "after": trainer.validate(validation)}
    if trainer.run.accelerator.is_main_process:
        write_json(out / "scores.json", scores)
    return scores
