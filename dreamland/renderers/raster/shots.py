"""What a renderer is asked to draw."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from dreamland.renderers.raster._kernels import host, layout
from dreamland.renderers.scenery.library import model_library
from dreamland.renderers.scenery.stage import Stage
from dreamland.world.actors import to_matrix
from dreamland.world.camera import Camera, Rig
from dreamland.world.semantics import SemanticClass

MAX_ACTORS = 10_000
NO_RIDER = -1


class Views(NamedTuple):
    """The cameras of a batch, which give frames of one size.

    A camera's rider has the headlamps, and is not drawn if the camera is inside it or fixed just outside it.
    """

    worlds: np.ndarray  # int (V,): the world that each looks at
    riders: np.ndarray  # int (V,): the row of that world's actors that each rides on, or NO_RIDER
    intrinsics: np.ndarray  # (V, 3, 3)
    poses: np.ndarray  # (V, 4, 4), camera to world
    far: np.ndarray  # (V,), m
    size: tuple[int, int]  # height, width


class Shot(NamedTuple):
    """One camera in one world, for callers that draw a few frames at a time."""

    stage: Stage
    actors: np.ndarray  # an actor table
    camera: Camera
    rider: int = NO_RIDER  # as in `Views`


def ego_shots(stage: Stage, frame: np.ndarray, rig: Rig) -> list[Shot]:
    """A shot for each camera of a rig that rides on the ego, in one of an `Episode`'s frames."""
    return [Shot(stage, frame, camera, rider=0) for camera in rig.place(frame[0])]


def batch_shots(stage_ids: np.ndarray, actors: np.ndarray, views: Views) -> list[Shot]:
    return [
        Shot(
            Stage.by_id(stage_ids[world]),
            actors[world][actors[world]["id"] > 0],
            Camera(intrinsics, pose, views.size, far),
            rider,
        )
        for world, rider, intrinsics, pose, far in zip(*views[:5], strict=True)
    ]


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
        np.concatenate([to_matrix(shot.actors) for shot in shots]),
        np.array([shot.camera.pose for shot in shots], np.float64),
    )
    counts, kinds = np.array([len(shot.actors) for shot in shots]), actors[:, host.KIND]
    # The kernels check no index, so what decides one is checked here.
    if not (math.isfinite(actors.sum() + poses.sum()) and ((kinds >= 0) & (kinds < len(SemanticClass))).all()):
        raise ValueError("Actors and cameras must have finite poses, and actors a SemanticClass.")
    if counts.max() > MAX_ACTORS:
        raise ValueError(f"A frame has {counts.max()} actors, and the limit is {MAX_ACTORS}.")
    headers = np.array([shot.stage.header for shot in shots])
    intrinsics = np.array([shot.camera.intrinsics for shot in shots], np.float64)
    riders = np.array([shot.rider for shot in shots])
    if (riders >= counts).any():
        raise ValueError("A camera's rider must be a row of its actors.")
    views, instances, shadows = host.describe(
        headers, intrinsics, poses, actors, counts, riders, actor_extents(), *size
    )
    views[:, layout.FAR_PLANE] = [shot.camera.far for shot in shots]
    return views, instances, shadows
