"""`dreamland train realtime`: teach the one-pass network what photos look like."""

import copy
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from dreamland.core import checks
from dreamland.core.outputs import write_image
from dreamland.evaluation.features import RESNET, ResNetFeatures, to_tensor
from dreamland.renderers.realtime.network import RealtimeNetwork
from dreamland.renderers.realtime.weights_file import WIDTHS, write_weights
from dreamland.training import losses
from dreamland.training.runs import Run
from dreamland.training.samples import Samples, crops
from dreamland.world.semantics import SemanticClass

_SHIFT = 8  # pixels cut from the crops' edges when they are shifted
_ZOOM = (1.1, 1.6)  # at which the critics see crops; enlarged, the finest detail reaches the deeper features
_CRITICS_PACE = 3.0  # times the network's learning rate


@dataclass(frozen=True)
class Recipe:
    steps: int = 5000
    batch: int = 3  # simulator frames in a step, and as many photos
    streets: int = 200  # built-in streets, ten frames of each
    width: int = 1  # times the network's channels
    distil: bool = False  # whether the source is a teacher's renders, rather than photos
    seed: int = 0
    learning_rate: float = 1e-3
    features: str = RESNET
    bf16: bool = False  # for the frozen features; faster where the processor has it


class Trainer:
    """The network makes simulator frames pass for photos, while it stays steady and near the frame or its teacher."""

    def __init__(self, recipe: Recipe, device: str) -> None:
        for name in ("steps", "batch", "streets", "width"):
            checks.integer(name, getattr(recipe, name), 1, 8 if name == "width" else math.inf)
        checks.number("learning_rate", recipe.learning_rate, 0)
        self.recipe, self.run = recipe, Run(recipe, device)
        self.device, self.features = torch.device(self.run.device), ResNetFeatures(recipe.features)
        self.network = RealtimeNetwork(tuple(recipe.width * channels for channels in WIDTHS))
        self.critics = losses.Critics(self.features.widths)
        for module in (self.features, self.network, self.critics):
            module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = copy.deepcopy(self.network).requires_grad_(False)  # the weights that are kept
        self.optimiser = torch.optim.Adam(self.network.parameters(), betas=(0.9, 0.99))
        self.critics_optimiser = torch.optim.Adam(self.critics.parameters(), betas=(0.5, 0.99))
        names = ("network", "average", "critics", "optimiser", "critics_optimiser")
        self.run.parts = {name: getattr(self, name) for name in names}

    def _paint(self, image: Tensor, semantic: Tensor) -> Tensor:
        return self.network(image, semantic, semantic >= SemanticClass.ROAD)

    def _unpack(self, batch: np.ndarray) -> tuple[Tensor, Tensor]:
        return to_tensor(batch[..., :3], self.device), torch.tensor(batch[..., 3], device=self.device)

    def _unsteadiness(self, image: Tensor, semantic: Tensor, output: Tensor) -> Tensor:
        """Shifting a frame must only shift its picture. That keeps out flicker, grid patterns and borders."""
        down, across = torch.randint(1, _SHIFT, (2,)).tolist()
        window = (..., slice(down, down - 2 * _SHIFT), slice(across, across - 2 * _SHIFT))
        change = (self._paint(image[window], semantic[window]) - output[window]).square()
        return change.mean() + 0.1 * (change[..., [0, -1], :].mean() + change[..., [0, -1]].mean())

    def advance(self, samples: Samples) -> dict[str, float]:
        """One step of both optimisers."""
        rng, count = self.run.rng(), self.recipe.batch
        frames = crops(samples.frames, count, rng)
        (frame, classes), (photo, labels) = self._unpack(frames), self._unpack(crops(samples.photos, count, rng))
        painted = self._paint(frame, classes)
        # The critics see a new scale at each step, so no pattern at one scale can fool them.
        size = (np.array(photo.shape[2:]) * rng.uniform(*_ZOOM)).round().astype(int).tolist()

        def seen(image: Tensor) -> list[Tensor]:
            return self.features(F.interpolate(losses.regraded(image[..., 2:-2, 2:-2]), size, mode="bilinear"))

        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.recipe.bf16):
            real, fake = seen(photo), seen(painted)
            terms = {"realism": 0.5 * losses.fooled(self.critics(fake, classes))}
            judging = losses.fooled(self.critics(real, labels))
            judging = judging + losses.fooled(self.critics([f.detach() for f in fake], classes), -1)
            if self.recipe.distil:
                wanted = to_tensor(frames[..., 4:], self.device)
                terms["pixels"] = 10 * F.l1_loss(painted, wanted)
                terms["features"] = losses.perceptual(self.features(painted[:1]), self.features(wanted[:1]))
        if not self.recipe.distil:
            terms["drift"] = 2 * losses.drift(painted, frame, classes)
        # It starts at zero, since doing nothing is steadiest of all, and a network that starts so stays so.
        ramp = min(self.run.step / min(self.recipe.steps / 3, 600), 1)
        terms["unsteadiness"] = 200 * ramp * self._unsteadiness(frame[:1], classes[:1], painted[:1])
        self._update(torch.stack(list(terms.values())).sum(), judging)
        return {name: value.item() for name, value in {**terms, "critics": judging}.items()}

    def _update(self, painting: Tensor, judging: Tensor) -> None:
        step = self.run.step + 1
        share = min(step / 30, 0.05 + 0.95 * math.cos(math.pi / 2 * step / self.recipe.steps))
        for optimiser, loss, pace in ((self.optimiser, painting, 1), (self.critics_optimiser, judging, _CRITICS_PACE)):
            self.run.accelerator.backward(loss, inputs=optimiser.param_groups[0]["params"])
            self.run.descend(optimiser, self.recipe.learning_rate * pace * share)
        for kept, current in zip(self.average.parameters(), self.network.parameters(), strict=True):
            kept.lerp_(current.detach(), max(0.002, 5 / (step + 4)))

    @torch.no_grad()
    def preview(self, samples: Samples) -> np.ndarray:
        """Simulator frames above their re-renders."""
        frames = np.stack([frame for frame in samples.frames if frame.shape == samples.frames[0].shape][::9][:6])
        image, semantic = self._unpack(frames[:, : frames.shape[1] // 16 * 16, : frames.shape[2] // 16 * 16])
        painted = self.average(image, semantic, semantic >= SemanticClass.ROAD).clamp(0, 1)
        return np.vstack(
            [np.hstack(list(row.mul(255).round().byte().permute(0, 2, 3, 1).cpu().numpy())) for row in (image, painted)]
        )


def train_realtime(source: Path, out: Path, recipe: Recipe, device: str = "auto") -> Path:
    """Train, or go on from the checkpoint in `out`. Returns the weights, which `renderer=` takes."""
    trainer, weights, rng = Trainer(recipe, device), out / "realtime.safetensors", np.random.default_rng(recipe.seed)
    trainer.run.resume(out)
    if recipe.distil:
        samples = Samples.from_teacher(source, rng)
    else:
        samples = Samples.prepare(source, recipe.streets, trainer.features, rng)

    def publish() -> None:
        write_weights(weights, trainer.average.weights())
        write_image(out / "preview.png", trainer.preview(samples))

    trainer.run.fit(out, lambda: trainer.advance(samples), publish)
    return weights
