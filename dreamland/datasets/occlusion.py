"""The paper's filter for validation data: take out of a scene the actors that cannot be seen clearly."""

import numpy as np
import shapely

from dreamland.renderers.raster.renderer import Renderer
from dreamland.renderers.raster.shots import Shot
from dreamland.renderers.scenery.stage import Stage
from dreamland.world.layers import to_numpy
from dreamland.world.scene import Scene

_SMALLEST = 2e-4  # of the frame


class OcclusionFilter:
    """`visible` is the least share of an actor's own outline, within the frame, that must show."""

    def __init__(self, renderer: Renderer, stage: Stage, visible: float) -> None:
        self._renderer, self._visible = renderer, visible
        # The same seed gives each actor the same model.
        self._empty = Stage(Scene(shapely.Polygon(), stage.scene.route), "overcast", stage.seed, "none")

    def _ids(self, shot: Shot) -> np.ndarray:
        return to_numpy(self._renderer.draw([shot]).instance)

    def __call__(self, shot: Shot) -> Shot:
        ids, kept = self._ids(shot), [0]
        for row, number in enumerate(shot.actors["id"][1:], start=1):
            shown = np.count_nonzero(ids == number)
            if shown >= _SMALLEST * ids.size:
                alone = self._ids(Shot(self._empty, shot.actors[[0, row]], shot.camera, rider=0))
                if shown >= self._visible * np.count_nonzero(alone == number):
                    kept.append(row)
        return shot._replace(actors=shot.actors[kept])
