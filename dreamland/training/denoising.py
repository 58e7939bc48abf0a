"""What the diffusion trainers share: a frozen pipeline, a few weights that learn, and the held-out loss."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, NamedTuple, Protocol, TypeVar

import diffusers
import numpy as np
import torch
from diffusers.models import ModelMixin
from torch import Tensor, nn
from torch.nn import functional

from dreamland.core import checks
from dreamland.renderers.adapters import Adapter, file_name
from dreamland.renderers.diffusion import conditions
from dreamland.renderers.diffusion.loading import Loader
from dreamland.training.loop import TrainingLoop
from dreamland.training.schedule import Schedule

_VALIDATION_SAMPLES = 64
_WARM_UP = 20  # steps
_KEPT_PROMPTS = 256  # whose encodings are kept
Examples = TypeVar("Examples")  # a batch, as a trainer reads it
Examples_co = TypeVar("Examples_co", covariant=True)


@dataclass(frozen=True)
class DiffusionRecipe:
    """The settings of a diffusion trainer."""

    model: str  # a hub id or a folder
    pixels: int  # in a frame, as the model sees it
    steps: int = 4000
    batch: int = 1  # samples at once in each process
    accumulate: int = 8  # batches in a step
    learning_rate: float = 1e-4
    rank: int = 32  # of an editor's LoRA
    seed: int = 0
    dtype: str | None = None  # of the frozen weights; what learns is float32

    def __post_init__(self) -> None:
        for name in ("steps", "batch", "accumulate", "rank", "pixels"):
            checks.integer(name, getattr(self, name), 1)
        checks.number("learning_rate", self.learning_rate, 0)


class Samples(Protocol[Examples_co]):
    """The training or the held-out part of a trainer's data."""

    files: list[Path]

    def __len__(self) -> int: ...

    def batch(self, numbers: Iterable[int]) -> Examples_co: ...


class Tokens(NamedTuple):
    """A batch as the model takes it."""

    target: Tensor  # latents (N, ...)
    condition: Tensor  # (N, ...)
    texts: list[str]
    size: conditions.Size  # of the picture that they stand for


class DiffusionTrainer(ABC, Generic[Examples]):
    """Takes the steps, and measures the held-out loss.

    Attributes:
        role: It names the command.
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
            self._denoiser.enable_gradient_checkpointing()
        self._optimiser = torch.optim.AdamW(self.weights.values(), weight_decay=0)
        self._schedule = Schedule(recipe.learning_rate, recipe.steps, _WARM_UP)
        self._encoded = functools.lru_cache(_KEPT_PROMPTS)(self._encode_text)
        self.loop.parts = {"weights": nn.ParameterList(self.weights.values()), "optimiser": self._optimiser}

    @classmethod
    def published(cls) -> list[str]:
        """The names of the files that `publish` writes, the weights first."""
        return [file_name(cls.role)]

    @classmethod
    @abstractmethod
    def read(cls, data: Path, recipe: DiffusionRecipe) -> tuple[Samples[Examples], Samples[Examples]]:
        """The training and the held-out samples in the folder `data`."""

    @property
    def _denoiser(self) -> ModelMixin:
        """The network that holds the weights that learn."""
        return self.pipeline.transformer

    @abstractmethod
    def _encode_text(self, text: str) -> tuple[Tensor, ...]:
        """What the frozen text encoders make of a caption."""

    @abstractmethod
    def _add_weights(self) -> dict[str, nn.Parameter]:
        """Give the frozen model the parameters that learn, and return them."""

    @abstractmethod
    def tokens(self, batch: Examples) -> Tokens:
        """What the model is given for these samples, and what it should make."""

    @abstractmethod
    def loss(self, tokens: Tokens, noise_source: torch.Generator | None = None) -> Tensor:
        """The model's error on the targets, with noise added."""

    def advance(self, samples: Samples[Examples]) -> dict[str, float]:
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
    def validate(self, samples: Samples[Examples]) -> dict[str, float]:
        """The held-out loss on fixed noise: with each sample's own conditions, and `shuffled`, with another's."""
        numbers = np.random.default_rng(0).permutation(len(samples))[:_VALIDATION_SAMPLES]
        cases = [self.tokens(samples.batch([number])) for number in numbers]
        shuffled = [tokens._replace(condition=cases[place - 1].condition) for place, tokens in enumerate(cases)]
        return {"loss": self._mean_loss(cases), "shuffled": self._mean_loss(shuffled)}

    def publish(self, out: Path) -> None:
        """Write the weights into the folder `out`, as an `Adapter`."""
        model = self.recipe.model
        if Path(model).is_dir():
            model = str(Path(model).absolute())
        arrays = {name: parameter.detach().cpu().numpy() for name, parameter in self.weights.items()}
        Adapter(self.role, model, self.recipe.pixels, arrays).save(out / file_name(self.role))


class FlowTrainer(DiffusionTrainer[Examples]):
    """For models that predict the velocity from their target to noise."""

    @abstractmethod
    def _velocity(self, tokens: Tokens, noisy: Tensor, level: Tensor) -> Tensor:
        """The model's prediction for targets that are each the share `level` (N,) of the way to noise."""

    def loss(self, tokens: Tokens, noise_source: torch.Generator | None = None) -> Tensor:
        """The error of the predicted velocity, at noise levels that are mostly middling."""
        target = tokens.target.float()
        noise = torch.randn(target.shape, generator=noise_source).to(target)
        level = torch.randn(len(target), generator=noise_source).sigmoid().to(target)
        noisy = torch.lerp(target, noise, level.view(-1, *[1] * (target.ndim - 1)))
        return functional.mse_loss(self._velocity(tokens, noisy, level).float(), noise - target)
