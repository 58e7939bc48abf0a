"""What a renderer is asked to draw."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dreamland.renderers.raster._kernels import dressing
from dreamland.renderers.scenery.library import model_library
from dreamland.renderers.scenery.stage import Stage
from dreamland.renderers.scenery.tables import INSTANCE
from dreamland.world.actors import ACTOR, stack_tables
from dreamland.world.camera import Camera, Rig

MAX_ACTORS = 10_000  # rows in a world
NO_RIDER = -1
CAR_PAINTS = dressing.CAR_PAINTS  # (16, 3): every colour that a car can have, as sRGB from 0 to 1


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
    times: np.ndarray | float = 0.0  # (V,) or one for all: s since the episode began, for rain, snow and indicators


class Shot(NamedTuple):
    """One camera in one world, for callers that draw a few frames at a time."""

    stage: Stage
    actors: np.ndarray  # an actor table
    camera: Camera
    rider: int = NO_RIDER  # as in `Views`
    time: float = 0.0  # likewise


def ego_shots(stage: Stage, frame: np.ndarray, rig: Rig) -> list[Shot]:
    """A shot for each camera of a rig that rides on the ego, in one of an `Episode`'s frames, at time 0."""
    return [Shot(stage, frame, camera, rider=0) for camera in rig.place(frame[0])]


def pack_shots(shots: Sequence[Shot]) -> tuple[np.ndarray, np.ndarray, Views]:
    """The arguments of `Renderer.draw_batch`, with a world for each shot. The shots keep their stages alive."""
    if not shots:
        raise ValueError("A batch needs at least one camera.")
    stages, tables, cameras, riders, times = zip(*shots, strict=True)
    size = tuple(cameras[0].size)
    for shot in shots:
        if tuple(shot.camera.size) != size:
            raise ValueError("The cameras of one batch must have one size.")
        if shot.rider >= len(shot.actors):
            raise ValueError("A camera's rider must be a row of its actors.")
    views = Views(
        worlds=np.arange(len(shots)),
        riders=np.array(riders),
        intrinsics=np.array([camera.intrinsics for camera in cameras]),
        poses=np.array([camera.pose for camera in cameras]),
        far=np.array([camera.far for camera in cameras]),
        size=size,
        times=np.array(times),
    )
    actors = tables[0][None] if len(tables) == 1 else stack_tables(tables)
    return np.array([stage.id for stage in stages]), actors, views


def actor_instances(stage: Stage, actors: np.ndarray) -> np.ndarray:
    """How each row of an actor table is drawn on a stage, as a table of `tables.INSTANCE`."""
    instances = np.empty(len(actors), INSTANCE)
    seed = int(stage.header["paint_seed"])
    dressing.dress_all(np.array(actors, ACTOR), seed, model_library().actor_sizes, instances)
    return instances


def actor_paints(stage: Stage, actors: np.ndarray) -> np.ndarray:
    """The colour (N, 3) of each actor's bodywork or shirt on a stage, as sRGB from 0 to 1."""
    return actor_instances(stage, actors)["paint"]
