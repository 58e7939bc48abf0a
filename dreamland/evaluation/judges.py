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
from dreamland.renderers.realtime.weights_file import CLASS_OF_GROUP, GROUP_OF, GROUPS
from dreamland.world.camera import FAR
from dreamland.world.semantics import SemanticClass

DINOV2 = "facebook/dinov2-small"
DEPTH_ANYTHING = "depth-anything/Depth-Anything-V2-Large-hf"
SEGFORMER = "nvidia/segformer-b5-finetuned-cityscapes-1024-1024"
_PATCH = 14  # pixels a side
_PROBE_PATCHES = (18, 32)
_PROBE_SIZE = (_PROBE_PATCHES[0] * _PATCH, _PROBE_PATCHES[1] * _PATCH)
_MAX_PROBE_PHOTOS = 150
# Cityscapes' other names are ours.
_CITYSCAPES = {"person": SemanticClass.PEDESTRIAN, "rider": SemanticClass.BICYCLE, "train": SemanticClass.BUS}
_SKY = GROUP_OF[SemanticClass.SKY]
_GROUND = (GROUP_OF[SemanticClass.ROAD], GROUP_OF[SemanticClass.SIDEWALK])


class Inception:
    """The network behind the published FID and KID."""

    name = "Inception v3 (2015-12-05, pool 3)"

    def __init__(self, device: str) -> None:
        extractor = checks.require("torch_fidelity", "evaluate").FeatureExtractorInceptionV3
        with explained(self.name, "torch-fidelity fetches it from GitHub. Check the connection."):
            model = extractor("inception", ["2048"])
        self._model = model.to(device).eval()
        self._device = device

    @torch.no_grad()
    def features(self, image: np.ndarray) -> np.ndarray:
        """(2048,) for a uint8 image (H, W, 3)."""
        batch = torch.tensor(image, device=self._device).permute(2, 0, 1)[None]
        (pooled,) = self._model(batch)
        return pooled[0].cpu().numpy()


class Dino:
    """DINOv2, from a hub id or a folder."""

    def __init__(self, device: str, source: str = DINOV2) -> None:
        with explained(source):
            model = checks.require("transformers", "evaluate").Dinov2Model.from_pretrained(source)
        self._model = model.to(device).eval()
        self._device = device
        self.name = f"DINOv2 ({source})"

    @torch.no_grad()
    def tokens(self, image: np.ndarray, size: tuple[int, int]) -> Tensor:
        """The class token, and then the patches' by rows."""
        batch = F.interpolate(to_tensor(image[None], self._device), size, mode="bicubic", antialias=True).clamp(0, 1)
        return self._model(normalised(batch)).last_hidden_state[0].cpu()

    def features(self, image: np.ndarray) -> np.ndarray:
        """The class token of a uint8 image (H, W, 3)."""
        return self.tokens(image, (224, 224))[0].numpy()


def flat_ground_depth(groups: np.ndarray) -> np.ndarray:
    """Depth up to a scale from labels alone: the ground is flat, and all else stands upright on it. NaN if unknown."""
    ground = np.isin(groups, _GROUND)
    rows = np.arange(len(groups), dtype=float)[:, None]
    if not ground.any():
        return np.full(groups.shape, np.nan)
    horizon = np.quantile(np.nonzero(ground)[0], 0.002) - 0.015 * len(groups)
    # The row of the nearest ground at or below each pixel.
    foot = np.minimum.accumulate(np.where(ground, rows, np.inf)[::-1])[::-1]
    known = np.isfinite(foot) & (foot > horizon + 1) & (groups != _SKY)
    return len(groups) / np.where(known, foot - horizon, np.nan)


class DinoProbe:
    """Linear maps from DINOv2's patches to classes and to log depth, fitted to labelled photos outside the held-out."""

    def __init__(self, dino: Dino, photos: Path) -> None:
        paths = [path for path in find_photos(photos) if find_labels(path)]
        stride = len(paths) // _MAX_PROBE_PHOTOS + 1
        images = []
        labels = []
        for path in paths[::stride]:
            photo = read_photo(path, _PROBE_SIZE)
            if photo.groups is not None:
                images.append(photo.image)
                labels.append(photo.groups)
        if not images:
            raise ValueError(f"The DINOv2 probe needs labelled photos (images/x.jpg, labels/x.png) in {photos}.")
        self._dino = dino
        self.name = f"linear probes on {dino.name}, fitted to {len(images)} labelled photos"
        regressors = torch.cat([self._regressors(image) for image in tqdm(images, "Fitting the probe")]).double()
        # A photo at a time, since a map for each class of all of them would take gigabytes.
        shares = torch.cat([_class_shares(groups) for groups in labels])
        log_depth = torch.cat([_by_patch(torch.tensor(flat_ground_depth(groups)).log()[None]) for groups in labels])
        known = log_depth[:, 0].isfinite()
        class_weights = _ridge(regressors, shares)
        depth_weights = _ridge(regressors[known], log_depth[known])
        self._weights = torch.cat([class_weights, depth_weights], dim=1).float()

    def _regressors(self, image: np.ndarray) -> Tensor:
        """A row for each patch: its token, and a constant that is large, so that the ridge hardly shrinks the bias."""
        patches = self._dino.tokens(image, _PROBE_SIZE)[1:]
        return F.pad(patches, (0, 1), value=10.0)

    def read(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The classes (H, W), and the depth (H, W) up to a scale, of a uint8 image (H, W, 3)."""
        maps = (self._regressors(image) @ self._weights).T.reshape(1, -1, *_PROBE_PATCHES)
        values = _at_size_of(image, maps)
        groups = values[:-1].argmax(0)
        log_depth = values[-1]
        return CLASS_OF_GROUP[groups], np.exp(log_depth)


def _by_patch(maps: Tensor) -> Tensor:
    """Maps (C, H, W) as a row (C,) of means for each patch."""
    return F.avg_pool2d(maps.float(), _PATCH).flatten(1).T.double()


def _class_shares(groups: np.ndarray) -> Tensor:
    """Labels (H, W) as a row for each patch, with the share of its pixels that each group has."""
    return _by_patch(torch.tensor(groups) == torch.arange(len(GROUPS))[:, None, None])


def _ridge(regressors: Tensor, targets: Tensor) -> Tensor:
    gram = regressors.T @ regressors + 100 * torch.eye(regressors.shape[1])
    return torch.linalg.solve(gram, regressors.T @ targets)


def _at_size_of(image: np.ndarray, maps: Tensor) -> np.ndarray:
    """Maps (1, C, h, w) as an array (C, H, W)."""
    return F.interpolate(maps, image.shape[:2], mode="bilinear")[0].cpu().numpy()


class PaperReader:
    """A segmenter with Cityscapes' classes, and a model of inverse depth: by default, the paper's."""

    def __init__(self, device: str, segmenter: str = SEGFORMER, depth: str = DEPTH_ANYTHING) -> None:
        transformers = checks.require("transformers", "evaluate")
        self._device = device
        self.name = f"{segmenter} and {depth}"
        with explained(segmenter):
            self._segmenter = transformers.AutoModelForSemanticSegmentation.from_pretrained(segmenter)
            self._segmenter_processor = transformers.AutoImageProcessor.from_pretrained(segmenter)
        with explained(depth):
            self._depth_model = transformers.AutoModelForDepthEstimation.from_pretrained(depth)
            self._depth_processor = transformers.AutoImageProcessor.from_pretrained(depth)
        self._segmenter.to(device).eval()
        self._depth_model.to(device).eval()
        names = self._segmenter.config.id2label
        self._classes = _classes_named([names[number] for number in range(len(names))], segmenter)
        self._gives_metres = getattr(self._depth_model.config, "depth_estimation_type", "relative") == "metric"

    def _read_classes(self, image: np.ndarray) -> np.ndarray:
        inputs = self._segmenter_processor(image, return_tensors="pt").to(self._device)
        scores = _at_size_of(image, self._segmenter(**inputs).logits)
        return self._classes[scores.argmax(0)]

    def _read_depth(self, image: np.ndarray) -> np.ndarray:
        inputs = self._depth_processor(image, return_tensors="pt").to(self._device)
        (values,) = _at_size_of(image, self._depth_model(**inputs).predicted_depth[:, None])
        if self._gives_metres:
            return values.clip(1e-3)
        disparity = values / max(values.max(), 1e-9)
        return 1 / disparity.clip(1 / FAR)

    @torch.no_grad()
    def read(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The classes (H, W), and the depth (H, W) up to a scale, of a uint8 image (H, W, 3)."""
        return self._read_classes(image), self._read_depth(image)


def _classes_named(names: Sequence[str], source: str) -> np.ndarray:
    known = {kind.name.lower().replace("_", " "): kind for kind in SemanticClass} | _CITYSCAPES
    unknown = [name for name in names if name.lower() not in known]
    if unknown:
        raise ValueError(f"{source} must have Cityscapes' classes, and it has others, such as {unknown[0]!r}.")
    return np.array([known[name.lower()] for name in names], np.uint8)
