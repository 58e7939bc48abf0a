"""Assets drawn one at a time, alone, under an even light."""

import math
from collections.abc import Sequence

import numpy as np
import shapely

from dreamland.cities.contents import Asset, numbered_pictures
from dreamland.renderers.raster._kernels import layout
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
    """Draws any one of `assets`, which is named by its number among them."""

    def __init__(self, assets: Sequence[Asset]) -> None:
        self._assets = assets
        self._renderer = CpuRenderer(1)
        pictures, meshes = numbered_pictures(assets)
        step = layout.MAX_MODEL_TRIANGLES
        models: list[Model] = []
        self._model_ranges = []  # of each asset
        for mesh in meshes:
            first = len(models)
            models += [Model(mesh[start : start + step]) for start in range(0, len(mesh), step)]
            self._model_ranges.append(range(first, len(models)))
        scenery = Scenery([], models, np.empty((0, layout.INSTANCE_COLUMNS)), pictures)
        self._stage = Stage(Scene(shapely.Polygon(), np.eye(2)), "overcast", scenery=scenery)
        header = self._stage.header
        header[layout.SUN_DIRECTION : layout.SUN_DIRECTION + 3] = 0
        header[layout.AMBIENT : layout.AMBIENT + 3] = 1 / _WALL_LIGHT
        header[layout.HAZE] = 0

    def cameras(self, number: int, side: int, elevation: float = math.radians(30)) -> list[Camera]:
        """Four, a quarter turn apart, that each see all of an asset in a frame of `side` by `side` pixels."""
        low, high = self._assets[number].bounds
        centre = (low + high) / 2
        distance = 0.5 * math.dist(low, high) / math.sin(_FOV / 2)
        bearings = np.arange(4) * math.pi / 2 + math.pi / 8
        slopes = np.full(4, math.tan(elevation))
        directions = np.column_stack([np.cos(bearings), np.sin(bearings), slopes]) * math.cos(elevation)
        eyes = centre + distance * directions
        return [looking(eye, centre, (side, side), _FOV, 3 * distance) for eye in eyes]

    def draw(self, number: int, cameras: Sequence[Camera]) -> Layers:
        """A batch of NumPy layers of an asset, one for each camera."""
        models = self._model_ranges[number]
        stage = self._stage.only(models.start, len(models))
        return self._renderer.draw([Shot(stage, NOBODY, camera) for camera in cameras])
