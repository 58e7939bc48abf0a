"""Realism, fidelity and steadiness, as plain functions of arrays."""

import numpy as np
from scipy import linalg, ndimage

from dreamland.renderers.raster.shots import Shot
from dreamland.world.actors import xyz
from dreamland.world.camera import FAR
from dreamland.world.layers import Layers


def fid(first: np.ndarray, second: np.ndarray) -> float:
    """The Fréchet distance between Gaussians fitted to two sets of features (N, D). Small sets inflate it."""
    # With covariances A'A and B'B, the trace of the root of their product is the sum of AB' 's singular values.
    a, b = (np.linalg.qr((x - x.mean(0)).astype(float) / np.sqrt(len(x) - 1)).R for x in (first, second))
    spread = np.square(a).sum() + np.square(b).sum() - 2 * linalg.svdvals(a @ b.T).sum()
    return float(np.square(first.mean(0) - second.mean(0)).sum() + spread)


def kid(first: np.ndarray, second: np.ndarray) -> float:
    """The unbiased squared maximum mean discrepancy, with the kernel (x·y / D + 1)³."""

    def kernel(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (x.astype(float) @ y.T / x.shape[1] + 1) ** 3

    within = [(k.sum() - k.trace()) / (len(k) * (len(k) - 1)) for k in (kernel(first, first), kernel(second, second))]
    return float(sum(within) - 2 * kernel(first, second).mean())


def si_rmse(estimate: np.ndarray, truth: np.ndarray) -> float:
    """Eigen's scale-invariant error: the standard deviation of the difference of log depths."""
    return float(np.std(np.log(estimate) - np.log(truth)))


def depth_error(estimate: np.ndarray, truth: np.ndarray) -> float:
    """The mean squared difference of inverse depths, each brought to zero mean and unit variance."""
    first, second = ((1 / depth - np.mean(1 / depth)) / max(np.std(1 / depth), 1e-12) for depth in (estimate, truth))
    return float(np.square(first - second).mean())


def homogeneity(features: np.ndarray, scenes: np.ndarray) -> float:
    """The mean cosine similarity between the features (N, D) of views of different scenes (N,)."""
    units = features / np.linalg.norm(features, axis=1, keepdims=True)
    return float((units @ units.T)[scenes[:, None] != scenes].mean())


def confusion(truth: np.ndarray, estimate: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount(truth.astype(int) * classes + estimate, minlength=classes**2).reshape(classes, classes)


def iou(counts: np.ndarray) -> dict[int, float]:
    """Intersection over union of each class that is truly there, from a `confusion`."""
    union = counts.sum(0) + counts.sum(1) - counts.diagonal()
    return {int(number): float(counts[number, number] / union[number]) for number in np.flatnonzero(counts.sum(1))}


def correspondence(before: Shot, earlier: Layers, now: Shot, layers: Layers) -> tuple[np.ndarray, np.ndarray]:
    """The pixels of this frame whose surface the earlier one shows too: their mask, and where it does (2, N)."""
    points, past = now.camera.unproject(layers.depth), {row["id"]: row for row in before.actors}
    for row in now.actors:
        if row["id"] in past:
            own, old = layers.instance == row["id"], past[row["id"]]
            cos, sin = np.cos(old["heading"] - row["heading"]), np.sin(old["heading"] - row["heading"])
            turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
            points[own] = (points[own] - xyz(row)) @ turn + xyz(old)
    column, line, depth = np.moveaxis(before.camera.project(points), -1, 0)
    places = np.stack([line, column]) - 0.5
    seen = np.abs(ndimage.map_coordinates(earlier.depth, places, order=1, cval=-FAR) - depth) < 0.05 * depth
    seen &= ndimage.map_coordinates(earlier.instance, places, order=0) == layers.instance
    return seen, places[:, seen]


def flicker(earlier: np.ndarray, image: np.ndarray, seen: np.ndarray, places: np.ndarray) -> float:
    """The mean absolute difference, out of 255, between a frame and the earlier one warped onto it."""
    warped = [ndimage.map_coordinates(earlier[..., colour], places, float, order=1) for colour in range(3)]
    return float(np.abs(np.stack(warped, axis=-1) - image[seen]).mean()) if seen.any() else 0.0
