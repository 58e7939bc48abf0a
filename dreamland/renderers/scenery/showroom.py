"""Meshes to be drawn one at a time, alone, under an even light."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from dreamland.renderers.scenery.lighting import choose_lighting
from dreamland.renderers.scenery.packing import pack_meshes
from dreamland.renderers.scenery.prompts import Look
from dreamland.renderers.scenery.stage import Stage, own_instances
from dreamland.world.scene import Scene

_SKYLIGHT = 0.93  # the share of the ambient light that the shader gives an upright face


class Showroom:
    """There is no sun, haze or ground, and an upright face shows its own colour.

    Args:
        meshes: each in the coordinates that the cameras will use.
        pictures: uint8 textures, which the meshes number from `Texture.OWN` on.
    """

    def __init__(self, meshes: Sequence[np.ndarray], pictures: Sequence[np.ndarray] = ()) -> None:
        overcast = choose_lighting(Look(time="day", weather="overcast", place="town"), np.random.default_rng(0))
        even = replace(overcast, sun_direction=np.array([0.0, 0.0, 1.0]), ambient=np.full(3, 1 / _SKYLIGHT), haze=0.0)
        self._meshes = pack_meshes(standing=meshes, pictures=pictures)
        self._stage = Stage(Scene(shapely.Polygon(), np.eye(2)), "overcast", meshes=self._meshes, lighting=even)

    def stage(self, number: int) -> Stage:
        """A stage with only one of the meshes."""
        return self._stage.with_scenery(own_instances(np.flatnonzero(self._meshes.parts == number)))
