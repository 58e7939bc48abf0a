"""A renderer's arguments, checked and turned into the kernels' tables."""

from typing import NamedTuple

import numpy as np

from dreamland.renderers.raster._kernels import layout
from dreamland.renderers.raster._kernels.views import set_up
from dreamland.renderers.raster.shots import MAX_ACTORS, Views
from dreamland.renderers.scenery import live
from dreamland.renderers.scenery.library import model_library
from dreamland.renderers.scenery.tables import INSTANCE
from dreamland.world.actors import ACTOR
from dreamland.world.camera import NEAR


class ViewTables(NamedTuple):
    views: np.ndarray  # of `layout.VIEW`
    actors: np.ndarray  # the rows of `tables.INSTANCE` that each view may show in turn, as flat floats
    shadows: np.ndarray  # likewise of `layout.SHADOW`


class Batch:
    """The arguments of `Renderer.draw_batch`, in the one form that the kernels are compiled for.

    Attributes:
        buffers: each world's `live.Buffers`. The kernels reach them by their addresses, so a batch keeps them alive.
    """

    def __init__(self, stage_ids: np.ndarray, actors: np.ndarray, views: Views) -> None:
        self.stage_ids = np.array(stage_ids, np.int64)
        self.buffers = live.hold(self.stage_ids)
        if actors.dtype != ACTOR or actors.ndim != 2 or self.stage_ids.shape != actors.shape[:1]:
            raise ValueError("A batch needs a stage's id and an actor table for each world.")
        if actors.shape[1] > MAX_ACTORS:
            raise ValueError(f"A frame has {actors.shape[1]} actors, and the limit is {MAX_ACTORS}.")
        self._actors = actors if actors.flags.carray else actors.copy()

        self._worlds = np.array(views.worlds, np.int64)
        self._riders = np.array(views.riders, np.int64)
        self._intrinsics = np.array(views.intrinsics, np.float64, order="C")
        self._poses = np.array(views.poses, np.float64, order="C")
        self._far = np.array(views.far, np.float64)
        self.count = count = len(self._worlds)
        shapes = (self._worlds.shape, self._riders.shape, self._intrinsics.shape, self._poses.shape, self._far.shape)
        if shapes != ((count,), (count,), (count, 3, 3), (count, 4, 4), (count,)):
            raise ValueError("Each view needs a world, a rider, intrinsics (3, 3), a pose (4, 4) and a far limit.")
        height, width = views.size
        self.size = (int(height), int(width))
        if min(self.size) < 1:
            raise ValueError(f"A frame cannot have the size {self.size}.")

    def tables(self, chosen: slice = slice(None), headers: np.ndarray = live.HEADERS) -> ViewTables:
        """The tables of some of the views. `headers` are the live stages, with their addresses on the device."""
        worlds = self._worlds[chosen]
        views = np.zeros(len(worlds), layout.VIEW)
        most = len(worlds) * self._actors.shape[1]
        instances = np.empty(most, INSTANCE)
        shadows = np.empty(most, layout.SHADOW)
        instance_count, shadow_count = set_up(
            headers,
            self.stage_ids,
            self._actors,
            worlds,
            self._riders[chosen],
            self._intrinsics[chosen],
            self._poses[chosen],
            self._far[chosen],
            NEAR,
            self.size,
            model_library().actor_sizes,
            views,
            instances,
            shadows,
        )
        return ViewTables(views, instances[:instance_count].view(np.float32), shadows[:shadow_count].view(np.float32))
