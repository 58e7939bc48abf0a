"""Realism, fidelity and steadiness, as plain functions of arrays."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, ndimage

from dreamland.renderers.raster.shots import Shot
from dreamland.world.actors import xyz
from dreamland.world.camera import FAR
from dreamland.world.layers import Layers

_MOST_FOLDS = 20


def _covariance_root(features: np.ndarray) -> np.ndarray:
    """A matrix R for which R'R is the covariance of features (N, D)."""
    centred = (features - features.mean(0)).astype(float)
    return np.linalg.qr(centred / np.sqrt(len(features) - 1)).R


def fid(first: np.ndarray, second: np.ndarray) -> float:
    """The Fréchet distance between Gaussians fitted to two sets of features (N, D). Small sets inflate it."""
    # With covariances A'A and B'B, the trace of the root of their product is the sum of AB' 's singular values.
    a = _covariance_root(first)
    b = _covariance_root(second)
    spread = np.square(a).sum() + np.square(b).sum() - 2 * linalg.svdvals(a @ b.T).sum()
    return float(np.square(first.mean(0) - second.mean(0)).sum() + spread)


def _cubic_kernel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first.astype(float) @ second.T / first.shape[1] + 1) ** 3


def _mean_within(features: np.ndarray) -> float:
    """The kernel's mean over pairs of different rows."""
    kernel = _cubic_kernel(features, features)
    return (kernel.sum() - kernel.trace()) / (len(features) * (len(features) - 1))


def kid(first: np.ndarray, second: np.ndarray) -> float:
    """The unbiased squared maximum mean discrepancy of two sets of features (N, D), with the kernel (x·y / D + 1)³."""
    return float(_mean_within(first) + _mean_within(second) - 2 * _cubic_kernel(first, second).mean())


def kid_error(features: np.ndarray, scenarios: Sequence[str], real: np.ndarray) -> float | None:
    """The jackknife's standard error of `kid(features, real)`, given each row's scenario; None if there is only one.

    Frames of one scenario are alike, so whole scenarios are left out.
    """
    names = list(dict.fromkeys(scenarios))
    if len(names) < 2:
        return None
    folds = np.array_split(names, min(len(names), _MOST_FOLDS))
    kids = [kid(features[~np.isin(scenarios, fold)], real) for fold in folds]
    return float(np.sqrt(len(kids) - 1) * np.std(kids))


def si_rmse(estimate: np.ndarray, truth: np.ndarray) -> float:
    """Eigen's scale-invariant error: the standard deviation of the difference of log depths."""
    return float(np.std(np.log(estimate) - np.log(truth)))


def _standard_disparity(depth: np.ndarray) -> np.ndarray:
    disparity = 1 / depth
    return (disparity - disparity.mean()) / max(disparity.std(), 1e-12)


def depth_error(estimate: np.ndarray, truth: np.ndarray) -> float:
    """The mean squared difference of inverse depths, each brought to zero mean and unit variance."""
    return float(np.square(_standard_disparity(estimate) - _standard_disparity(truth)).mean())


def homogeneity(features: np.ndarray, scenes: np.ndarray) -> float:
    """The mean cosine similarity between the features (N, D) of views of different scenes (N,)."""
    units = features / np.linalg.norm(features, axis=1, keepdims=True)
    return float((units @ units.T)[scenes[:, None] != scenes].mean())


def confusion(truth: np.ndarray, estimate: np.ndarray, classes: int) -> np.ndarray:
    """Counts (true class, estimated class) of two lists of classes (N,)."""
    return np.bincount(truth.astype(int) * classes + estimate, minlength=classes**2).reshape(classes, classes)


def iou(counts: np.ndarray) -> dict[int, float]:
    """Intersection over union of each class that is truly there, from a `confusion`."""
    union = counts.sum(0) + counts.sum(1) - counts.diagonal()
    return {int(number): float(counts[number, number] / union[number]) for number in np.flatnonzero(counts.sum(1))}


def _points_before(before: Shot, now: Shot, layers: Layers) -> np.ndarray:
    """Where in the world (H, W, 3) the surface under each of this frame's pixels was in the earlier frame."""
    points = now.camera.unproject(layers.depth)
    earlier_actors = {actor["id"]: actor for actor in before.actors}
    for actor in now.actors:
        if actor["id"] not in earlier_actors:
            continue
        earlier = earlier_actors[actor["id"]]
        angle = earlier["heading"] - actor["heading"]
        turn = np.array([[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0], [0, 0, 1]])
        on_actor = layers.instance == actor["id"]
        points[on_actor] = (points[on_actor] - xyz(actor)) @ turn + xyz(earlier)
    return points


def correspondence(before: Shot, earlier: Layers, now: Shot, layers: Layers) -> tuple[np.ndarray, np.ndarray]:
    """The pixels of this frame whose surface the earlier one shows too.

    Returns:
        Their mask (H, W), and their rows and columns (2, N) in the earlier frame.
    """
    projected = before.camera.project(_points_before(before, now, layers))
    columns, rows, depth = np.moveaxis(projected, -1, 0)
    places = np.stack([rows, columns]) - 0.5
    drawn_depth = ndimage.map_coordinates(earlier.depth, places, order=1, cval=-FAR)
    drawn_instance = ndimage.map_coordinates(earlier.instance, places, order=0)
    seen = (np.abs(drawn_depth - depth) < 0.05 * depth) & (drawn_instance == layers.instance)
    return seen, places[:, seen]


def flicker(earlier: np.ndarray, image: np.ndarray, seen: np.ndarray, places: np.ndarray) -> float:
    """The mean absolute difference, out of 255, between a frame and the earlier one warped by a `correspondence`."""
    if not seen.any():
        return 0.0
    warped = [ndimage.map_coordinates(earlier[..., colour], places, float, order=1) for colour in range(3)]
    return float(np.abs(np.stack(warped, axis=-1) - image[seen]).mean())
