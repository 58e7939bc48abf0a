"""Assets drawn one at a time, alone, under an even light."""

import math
from collections.abc import Sequence

import numpy as np

from dreamland.cities.contents import Asset, numbered_pictures
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import Shot
from dreamland.renderers.scenery.showroom import Showroom
from dreamland.world.actors import NOBODY
from dreamland.world.camera import Camera, looking
from dreamland.world.layers import Layers

_FOV = math.radians(54)
_ELEVATION = math.radians(30)  # of the cameras, seen from the asset


class Studio:
    """Draws any one of `assets`, which is named by its number among them."""

    def __init__(self, assets: Sequence[Asset]) -> None:
        self._assets = assets
        self._renderer = CpuRenderer(1)
        pictures, meshes = numbered_pictures(assets)
        self._showroom = Showroom(meshes, pictures)

    def cameras(self, number: int, side: int) -> list[Camera]:
        """Four, a quarter turn apart, that each see all of an asset in a frame of `side` by `side` pixels."""
        low, high = self._assets[number].bounds
        centre = (low + high) / 2
        distance = 0.5 * math.dist(low, high) / math.sin(_FOV / 2)
        bearings = np.arange(4) * math.pi / 2 + math.pi / 8
        slopes = np.full(4, math.tan(_ELEVATION))
        directions = np.column_stack([np.cos(bearings), np.sin(bearings), slopes]) * math.cos(_ELEVATION)
        eyes = centre + distance * directions
        return [looking(eye, centre, (side, side), _FOV, 3 * distance) for eye in eyes]

    def draw(self, number: int, cameras: Sequence[Camera]) -> Layers:
        """A batch of NumPy layers of an asset, one for each camera."""
        stage = self._showroom.stage(number)
        return self._renderer.draw([Shot(stage, NOBODY, camera) for camera in cameras])
