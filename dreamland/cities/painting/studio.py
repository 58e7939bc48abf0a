"""Assets drawn one at a time, alone, under an even light."""

import math
from collections.abc import Sequence

import numpy as np
import shapely

from dreamland.cities.city import Asset, numbered_pictures
from dreamland.renderers.raster._kernels import layout as L
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import Shot
from dreamland.renderers.scenery.stage import Scenery, Stage
from dreamland.world.actors import NOBODY
from dreamland.world.camera import Camera, looking
from dreamland.world.layers import Layers
from dreamland.world.meshes import Model
from dreamland.world.scene import Scene

_FOV = math.radians(54)
_WALL_LIGHT = 0.93  # of the ambient light, which the shader gives an upright face


class Studio:
    def __init__(self, assets: Sequence[Asset]) -> None:
        (pictures, own), step = numbered_pictures(assets), L.MAX_MODEL_TRIANGLES
        models = [[Model(mesh[start : start + step]) for start in range(0, len(mesh), step)] for mesh in own]
        self._assets, self._firsts = assets, np.cumsum([0, *map(len, models)]).tolist()
        scenery = Scenery(
            [], [model for group in models for model in group], np.empty((0, L.INSTANCE_COLUMNS)), pictures
        )
        self._stage, self._renderer = (
            Stage(Scene(shapely.Polygon(), np.eye(2)), "overcast", scenery=scenery),
            CpuRenderer(1),
        )
        header = self._stage.header
        header[L.SUN_DIRECTION : L.SUN_DIRECTION + 3], header[L.AMBIENT : L.AMBIENT + 3], header[L.HAZE] = (
            0,
            1 / _WALL_LIGHT,
            0,
        )

    def cameras(self, number: int, side: int, elevation: float = math.radians(30)) -> list[Camera]:
        """Four, a quarter turn apart, that each see all of an asset."""
        low, high = self._assets[number].bounds
        centre, distance = (low + high) / 2, 0.5 * math.dist(low, high) / math.sin(_FOV / 2)
        turns = np.arange(4) * math.pi / 2 + math.pi / 8
        ways = np.column_stack([np.cos(turns), np.sin(turns), np.full(4, math.tan(elevation))]) * math.cos(elevation)
        return [looking(centre + distance * way, centre, (side, side), _FOV, 3 * distance) for way in ways]

    def draw(self, number: int, cameras: Sequence[Camera]) -> Layers:
        stage = self._stage.only(self._firsts[number], self._firsts[number + 1] - self._firsts[number])
        return self._renderer.draw([Shot(stage, NOBODY, camera) for camera in cameras])
