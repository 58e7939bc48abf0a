"""Pretrained models that read pictures: features, classes and depth. No trainer's loss uses any of them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

from dreamland.core import checks
from dreamland.core.hub import explained
from dreamland.datasets.photos import find_labels, find_photos, read_photo
from dreamland.evaluation.features import normalised, to_tensor
from dreamland.renderers.realtime.weights_file import GROUPS
from dreamland.world.camera import FAR
from dreamland.world.semantics import SemanticClass as Kind

DINOV2 = "facebook/dinov2-small"
DEPTH_ANYTHING = "depth-anything/Depth-Anything-V2-Large-hf"
SEGFORMER = "nvidia/segformer-b5-finetuned-cityscapes-1024-1024"
_PROBE_SIZE = (252, 448)  # 18 × 32 patches
_MAX_PROBE_PHOTOS = 150
_CITYSCAPES = {"person": Kind.PEDESTRIAN, "rider": Kind.BICYCLE, "train": Kind.BUS}  # the other names are ours
_SKY, _ROAD, _PAVEMENT = 0, 3, 4  # groups


class Inception:
    """The network behind the published FID and KID."""

    name = "Inception v3 (2015-12-05, pool 3)"

    def __init__(self, device: str) -> None:
        extractor = checks.require("torch_fidelity", "evaluate").FeatureExtractorInceptionV3
        self._model, self._device = extractor("inception", ["2048"]).to(device).eval(), device

    @torch.no_grad()
    def features(self, image: np.ndarray) -> np.ndarray:
        return self._model(torch.tensor(image, device=self._device).permute(2, 0, 1)[None])[0][0].cpu().numpy()


class Dino:
    def __init__(self, device: str, source: str = DINOV2) -> None:
        with explained(source):
            model = checks.require("transformers", "evaluate").Dinov2Model.from_pretrained(source)
        self._model, self._device, self.name = model.to(device).eval(), device, f"DINOv2 ({source})"

    @torch.no_grad()
    def tokens(self, image: np.ndarray, size: tuple[int, int]) -> Tensor:
        """The class token, and then the patches' by rows."""
        batch = F.interpolate(to_tensor(image[None], self._device), size, mode="bicubic", antialias=True).clamp(0, 1)
        return self._model(normalised(batch)).last_hidden_state[0].cpu()

    def features(self, image: np.ndarray) -> np.ndarray:
        return self.tokens(image, (224, 224))[0].numpy()


def flat_ground_depth(groups: np.ndarray) -> np.ndarray:
    """Depth up to a scale from labels alone: the ground is flat, and all else stands upright on it. NaN if unknown."""
    ground, rows = np.isin(groups, (_ROAD, _PAVEMENT)), np.arange(len(groups), dtype=float)[:, None]
    if not ground.any():
        return np.full(groups.shape, np.nan)
    horizon = np.quantile(np.nonzero(ground)[0], 0.002) - 0.015 * len(groups)
    foot = np.minimum.accumulate(np.where(ground, rows, np.inf)[::-1])[::-1]
    known = np.isfinite(foot) & (foot > horizon + 1) & (groups != _SKY)
    return len(groups) / np.where(known, foot - horizon, np.nan)


class DinoProbe:
    """Linear maps from DINOv2's patches to classes and to log depth, fitted to labelled photos outside the held-out."""

    def __init__(self, dino: Dino, photos: Path) -> None:
        paths = [path for path in find_photos(photos) if find_labels(path)]
        labelled = [read_photo(path, _PROBE_SIZE) for path in paths[:: len(paths) // _MAX_PROBE_PHOTOS + 1]]
        pairs = [(photo.image, photo.groups) for photo in labelled if photo.groups is not None]
        if not pairs:
            raise ValueError(f"The DINOv2 probe needs labelled photos (images/x.jpg, labels/x.png) in {photos}.")
        self._dino, self.name = dino, f"linear probes on {dino.name}, fitted to {len(pairs)} labelled photos"
        rows = torch.cat([self._rows(image) for image, _ in tqdm(pairs, "Fitting the probe")]).double()
        labels = F.one_hot(torch.tensor(np.stack([groups for _, groups in pairs])).long(), len(GROUPS))
        shares = self._by_patch(labels.permute(0, 3, 1, 2))
        depth = self._by_patch(
            torch.tensor(np.stack([flat_ground_depth(groups) for _, groups in pairs]))[:, None].log()
        )
        known = depth[:, 0].isfinite()
        self._weights = torch.cat([_ridge(rows, shares), _ridge(rows[known], depth[known])], dim=1).float()

    @staticmethod
    def _by_patch(maps: Tensor) -> Tensor:
        return F.avg_pool2d(maps.float(), 14).permute(0, 2, 3, 1).flatten(0, 2).double()

    def _rows(self, image: np.ndarray) -> Tensor:
        return F.pad(self._dino.tokens(image, _PROBE_SIZE)[1:], (0, 1), value=10.0)

    def read(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        maps = (self._rows(image) @ self._weights).T.reshape(1, -1, _PROBE_SIZE[0] // 14, _PROBE_SIZE[1] // 14)
        values = F.interpolate(maps, image.shape[:2], mode="bilinear")[0].numpy()
        return np.array([group[0] for group in GROUPS], np.uint8)[values[:-1].argmax(0)], np.exp(values[-1])


def _ridge(rows: Tensor, targets: Tensor) -> Tensor:
    return torch.linalg.solve(rows.T @ rows + 100 * torch.eye(rows.shape[1]), rows.T @ targets)


class PaperReader:
    """A segmenter with Cityscapes' classes, and a model of inverse depth: by default, the paper's."""

    def __init__(self, device: str, segmenter: str = SEGFORMER, depth: str = DEPTH_ANYTHING) -> None:
        library = checks.require("transformers", "evaluate")
        self._device, self.name, self._models = device, f"{segmenter} and {depth}", []
        kinds = (library.AutoModelForSemanticSegmentation, library.AutoModelForDepthEstimation)
        for source, kind in zip((segmenter, depth), kinds, strict=True):
            with explained(source):
                model = kind.from_pretrained(source).to(device).eval()
                self._models.append((library.AutoImageProcessor.from_pretrained(source), model))
        names = self._models[0][1].config.id2label
        self._classes = _classes_named([names[number] for number in range(len(names))], segmenter)
        self._metric = getattr(self._models[1][1].config, "depth_estimation_type", "relative") == "metric"

    @torch.no_grad()
    def read(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        classes, depth = (
            model(**prepare(image, return_tensors="pt").to(self._device)) for prepare, model in self._models
        )
        scores, values = (
            F.interpolate(maps, image.shape[:2], mode="bilinear")[0].cpu().numpy()
            for maps in (classes.logits, depth.predicted_depth[:, None])
        )
        depth = values[0].clip(1e-3) if self._metric else 1 / (values[0] / max(values.max(), 1e-9)).clip(1 / FAR)
        return self._classes[scores.argmax(0)], depth


def _classes_named(names: Sequence[str], source: str) -> np.ndarray:
    known = {kind.name.lower().replace("_", " "): kind for kind in Kind} | _CITYSCAPES
    if unknown := [name for name in names if name.lower() not in known]:
        raise ValueError(f"{source} must have Cityscapes' classes, and it has others, such as {unknown[0]!r}.")
    return np.array([known[name.lower()] for name in names], np.uint8)
