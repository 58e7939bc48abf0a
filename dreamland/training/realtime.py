"""`dreamland train realtime`: teach the one-pass network what photos look like."""

import copy
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dreamland.core import checks
from dreamland.core.digests import model_files
from dreamland.core.outputs import write_image
from dreamland.datasets import shards
from dreamland.datasets.photos import find_labels, find_photos
from dreamland.evaluation.features import RESNET, ResNetFeatures, to_tensor
from dreamland.renderers.realtime.network import RealtimeNetwork
from dreamland.renderers.realtime.painting import HUE_ADJUSTMENTS
from dreamland.renderers.realtime.weights_file import SHIPPED, VARIETY, WIDTHS, widths_of, write_weights
from dreamland.training import losses
from dreamland.training.loop import CHECKPOINT, State, TrainingLoop, read_checkpoint, training_folder
from dreamland.training.samples import CLASS, NEARNESS, RGB, TEACHER_RGB, Samples, crops
from dreamland.training.schedule import Schedule
from dreamland.world.semantics import SemanticClass

WEIGHTS = SHIPPED.name  # which `renderer=` looks for in a folder
PREVIEW = "preview.png"
_STUDENT_WIDTHS = (16, 32, 48, 64)  # a teacher gives each pixel its target, so a wide view paints no blotches
_SHIFT = 8  # pixels cut from the crops' edges when they are shifted
_ZOOM = (1.1, 1.6)  # at which the critics see crops; enlarged, the finest detail reaches the deeper features
_CRITICS_PACE = 3.0  # times the network's learning rate
_DEPTHLESS_SHARE = 0.1  # of frames, since a user's own env may give no depth
_DRIFT = 2.0  # the weight of that loss
_PREVIEW_FRAMES = 6
_PREVIEW_EVERY = 9  # frames, so that each shows another street
_PREVIEW_MULTIPLE = 16  # pixels, of which the network needs whole blocks


@dataclass(frozen=True)
class RealtimeRecipe:
    """The settings of `dreamland train realtime`."""

    steps: int = 5000
    batch: int = 3  # simulator frames in a step, and as many photos
    streets: int = 200  # built-in streets, ten frames of each
    width: int = 1  # times the network's channels
    distil: bool = False  # whether the source is a teacher's renders, rather than photos
    seed: int = 0
    learning_rate: float = 1e-3
    features: str = RESNET
    bf16: bool = False  # for the frozen features; faster where the processor has it

    def __post_init__(self) -> None:
        for name in ("steps", "batch", "streets"):
            checks.integer(name, getattr(self, name), 1)
        checks.integer("width", self.width, 1, 8)
        checks.number("learning_rate", self.learning_rate, 0)

    @property
    def widths(self) -> tuple[int, ...]:
        """The network's channels at each level."""
        return tuple(self.width * channels for channels in (_STUDENT_WIDTHS if self.distil else WIDTHS))


class _Frames(NamedTuple):
    """What the network reads."""

    image: Tensor  # (N, 3, H, W), from 0 to 1
    nearness: Tensor  # (N, H, W), likewise
    classes: Tensor  # (N, H, W)

    @classmethod
    def of(cls, samples: np.ndarray, device: torch.device) -> "_Frames":
        planes = torch.tensor(samples, device=device).permute(0, 3, 1, 2).contiguous()
        return cls(image=planes[:, RGB] / 255, nearness=planes[:, NEARNESS] / 255, classes=planes[:, CLASS])

    def part(self, index: tuple) -> "_Frames":
        return _Frames(*(tensor[index] for tensor in self))


def _repaint(network: RealtimeNetwork, frames: _Frames) -> Tensor:
    return network(frames.image, frames.nearness, frames.classes, preserved=frames.classes >= SemanticClass.ROAD)


def _side_by_side(images: Tensor) -> np.ndarray:
    """Images (N, 3, H, W) from 0 to 1 as one uint8 picture (H, N × W, 3)."""
    pixels = images.clamp(0, 1).mul(255).round().byte()
    return np.hstack(list(pixels.permute(0, 2, 3, 1).cpu().numpy()))


def _without_hues(gradient: Tensor) -> Tensor:
    """The last layer's gradient, such that it never learns to change a hue. Photos would teach their cameras' casts."""
    gradient = gradient.clone()
    gradient[HUE_ADJUSTMENTS] = 0
    return gradient


def _with_depth(checkpoint: State) -> State:
    """A checkpoint in today's shapes, if its network is of version 1. It reads no depth yet, and keeps its one look."""
    if VARIETY in checkpoint["network"]:
        return checkpoint
    one_more_input = (0, 0, 0, 0, 0, 1)
    stem_shape = checkpoint["network"]["stem.weight"].shape
    networks = [checkpoint["network"], checkpoint["average"]]
    for tensors in (*networks, *checkpoint["optimiser"]["state"].values()):
        stems = {name: tensor for name, tensor in tensors.items() if tensor.shape == stem_shape}
        tensors.update({name: functional.pad(tensor, one_more_input) for name, tensor in stems.items()})
    for network in networks:
        network[VARIETY] = torch.zeros(1)
    return checkpoint


class Trainer:
    """The network makes simulator frames pass for photos, while it stays steady and near the frame or its teacher.

    Args:
        checkpoint: The contents of one to go on from.

    Attributes:
        average: The network's running average, which is what is published.
    """

    def __init__(self, recipe: RealtimeRecipe, device: str, checkpoint: State | None = None) -> None:
        self.recipe = recipe
        self.loop = TrainingLoop(recipe, device)
        self.device = torch.device(self.loop.device)
        self.features = ResNetFeatures(recipe.features)
        widths = widths_of(checkpoint["network"]) if checkpoint else recipe.widths
        self.network = RealtimeNetwork(widths, variety=0.0 if recipe.distil else 1.0)
        self.critics = losses.Critics(self.features.widths)
        for module in (self.features, self.network, self.critics):
            module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = copy.deepcopy(self.network).requires_grad_(False)
        if not recipe.distil:
            for parameter in self.network["head"].parameters():
                parameter.register_hook(_without_hues)
        self._optimiser = torch.optim.Adam(self.network.parameters(), betas=(0.9, 0.99))
        self._critics_optimiser = torch.optim.Adam(self.critics.parameters(), betas=(0.5, 0.99))
        self._schedule = Schedule(recipe.learning_rate, recipe.steps, warm_up=30, floor=0.05)
        self.loop.parts = {
            "network": self.network,
            "average": self.average,
            "critics": self.critics,
            "optimiser": self._optimiser,
            "critics_optimiser": self._critics_optimiser,
        }
        if checkpoint:
            self.loop.restore(_with_depth(checkpoint))

    def _unsteadiness(self, frames: _Frames, painted: Tensor) -> Tensor:
        """Shifting a frame must only shift its picture. That keeps out flicker, grid patterns and borders."""
        down, across = torch.randint(1, _SHIFT, (2,)).tolist()
        window = (..., slice(down, down - 2 * _SHIFT), slice(across, across - 2 * _SHIFT))
        change = (_repaint(self.network, frames.part(window)) - painted[window]).square()
        at_borders = change[..., [0, -1], :].mean() + change[..., [0, -1]].mean()
        return change.mean() + 0.1 * at_borders

    def _critics_view(self, image: Tensor, size: list[int]) -> list[Tensor]:
        """The frozen features of an image, without its border, regraded and scaled to `size`."""
        regraded = losses.regraded(image[..., 2:-2, 2:-2])
        return self.features(functional.interpolate(regraded, size, mode="bilinear"))

    def advance(self, samples: Samples) -> dict[str, float]:
        """Take one step of both optimisers, and return each term of the losses."""
        rng = self.loop.rng()
        frame_crops = crops(samples.frames, self.recipe.batch, rng)
        frame_crops[rng.random(self.recipe.batch) < _DEPTHLESS_SHARE, ..., NEARNESS] = 0
        frames = _Frames.of(frame_crops, self.device)
        classes = frames.classes
        photo_crops = crops(samples.photos, self.recipe.batch, rng)
        photos = to_tensor(photo_crops[..., RGB], self.device)
        labels = torch.tensor(photo_crops[..., CLASS], device=self.device)
        painted = _repaint(self.network, frames)

        # The critics see a new scale at each step, so no pattern at one scale can fool them.
        zoom = rng.uniform(*_ZOOM)
        size = [round(side * zoom) for side in photos.shape[2:]]
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.recipe.bf16):
            real = self._critics_view(photos, size)
            fake = self._critics_view(painted, size)
            terms = {"realism": 0.5 * losses.fooled(self.critics(fake, classes))}
            doubting_real = losses.fooled(self.critics(real, labels))
            believing_fake = losses.fooled(self.critics([layer.detach() for layer in fake], classes), -1)
            critics_loss = doubting_real + believing_fake
            if self.recipe.distil:
                wanted = to_tensor(frame_crops[..., TEACHER_RGB], self.device)
                terms["pixels"] = 10 * functional.l1_loss(painted, wanted)
                terms["features"] = losses.perceptual(self.features(painted[:1]), self.features(wanted[:1]))
        if not self.recipe.distil:
            terms["drift"] = _DRIFT * losses.drift(painted, frames.image, classes)

        # It starts at zero, since doing nothing is steadiest of all, and a network that starts so stays so.
        ramp = min(self.loop.step / min(self.recipe.steps / 3, 600), 1)
        some = (slice(max(self.recipe.batch // 3, 1)),)
        terms["unsteadiness"] = 200 * ramp * self._unsteadiness(frames.part(some), painted[some])

        learning_rate = self._schedule.learning_rate(self.loop.step)
        self._descend(self._optimiser, torch.stack(list(terms.values())).sum(), learning_rate)
        self._descend(self._critics_optimiser, critics_loss, _CRITICS_PACE * learning_rate)
        self._update_average()
        return {name: value.item() for name, value in {**terms, "critics": critics_loss}.items()}

    def _descend(self, optimiser: torch.optim.Optimizer, loss: Tensor, learning_rate: float) -> None:
        self.loop.accelerator.backward(loss, inputs=optimiser.param_groups[0]["params"])
        self.loop.descend(optimiser, learning_rate)

    def _update_average(self) -> None:
        share = max(0.002, 5 / (self.loop.step + 5))  # early weights are soon forgotten
        for kept, current in zip(self.average.parameters(), self.network.parameters(), strict=True):
            kept.lerp_(current.detach(), share)

    @torch.no_grad()
    def preview(self, samples: Samples) -> np.ndarray:
        """A uint8 RGB picture of simulator frames above their re-renders."""
        alike = [frame for frame in samples.frames if frame.shape == samples.frames[0].shape]
        frames = np.stack(alike[::_PREVIEW_EVERY][:_PREVIEW_FRAMES])
        height, width = (side - side % _PREVIEW_MULTIPLE for side in frames.shape[1:3])
        shown = _Frames.of(frames[:, :height, :width], self.device)
        return np.vstack([_side_by_side(shown.image), _side_by_side(_repaint(self.average, shown))])


def _photo_files(folder: Path) -> list[Path]:
    """Each training photo, followed by its labels if it has any."""
    with warnings.catch_warnings(action="ignore"):  # of files that are left out, which `Samples.prepare` reports
        photos = find_photos(folder)
    return [path for photo in photos for path in (photo, find_labels(photo)) if path is not None]


def train_realtime(source: Path, out: Path, recipe: RealtimeRecipe, device: str = "auto") -> Path:
    """Train, or go on from the checkpoint in `out`.

    Args:
        source: A folder of photos or, if `recipe.distil`, a data set with a teacher's renders.
        out: The folder for the checkpoint, the weights and a preview.
        recipe: The settings.
        device: As `--device` takes it.

    Returns:
        The weights' path, which `renderer=` takes.
    """
    contents = {"features": model_files(recipe.features)}
    if recipe.distil:
        contents["teacher's renders"] = shards.Split(source, "train").files
    else:
        contents["photos"] = _photo_files(source)
    with training_folder(out, "train realtime", [WEIGHTS, PREVIEW], recipe, contents, device):
        checkpoint = read_checkpoint(out / CHECKPOINT) if (out / CHECKPOINT).exists() else None
        trainer = Trainer(recipe, device, checkpoint)
        rng = np.random.default_rng(recipe.seed)
        if recipe.distil:
            samples = Samples.from_teacher(source, rng)
        else:
            samples = Samples.prepare(source, recipe.streets, trainer.features, rng, without=out / PREVIEW)

        def publish() -> None:
            write_weights(out / WEIGHTS, trainer.average.weights())
            write_image(out / PREVIEW, trainer.preview(samples))

        trainer.loop.fit(out, lambda: trainer.advance(samples), publish)
    return out / WEIGHTS
