"""What a renderer is asked to draw."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from dreamland.renderers.raster._kernels import host, layout
from dreamland.renderers.scenery.library import model_library
from dreamland.renderers.scenery.stage import Stage
from dreamland.world.actors import KIND
from dreamland.world.camera import Camera
from dreamland.world.semantics import SemanticClass

MAX_ACTORS = 10_000


class Shot(NamedTuple):
    stage: Stage
    actors: np.ndarray  # an actor table; a camera that is on the ego, row 0, does not see it
    camera: Camera


@cache
def actor_extents() -> np.ndarray:
    """The length, width and height of the box about its origin that holds each actor model."""
    library = model_library()
    extents = np.abs(library.bounds[library.groups["actor"]]).max(axis=1) * (2, 2, 1)
    extents[layout.PEDESTRIAN_MODEL :] = extents[layout.PEDESTRIAN_MODEL :].max(axis=0)  # walkers keep their size
    return extents


def describe(shots: Sequence[Shot]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The kernels' views, and the actors' instances and shadows: all that changes from step to step."""
    size = shots[0].camera.size
    if any(shot.camera.size != size for shot in shots):
        raise ValueError("The cameras of one batch must have one size.")
    actors, poses = (
        np.concatenate([shot.actors for shot in shots]),
        np.array([shot.camera.pose for shot in shots], np.float64),
    )
    counts, kinds = np.array([len(shot.actors) for shot in shots]), actors[:, KIND]
    # The kernels check no index, so what decides one is checked here.
    if not (math.isfinite(actors.sum() + poses.sum()) and ((kinds >= 0) & (kinds < len(SemanticClass))).all()):
        raise ValueError("Actors and cameras must have finite poses, and actors a SemanticClass.")
    if counts.max() > MAX_ACTORS:
        raise ValueError(f"A frame has {counts.max()} actors, and the limit is {MAX_ACTORS}.")
    headers = np.array([shot.stage.header for shot in shots])
    intrinsics = np.array([shot.camera.intrinsics for shot in shots], np.float64)
    views, instances, shadows = host.describe(headers, intrinsics, poses, actors, counts, actor_extents(), *size)
    views[:, layout.FAR_PLANE] = [shot.camera.far for shot in shots]
    return views, instances, shadows
