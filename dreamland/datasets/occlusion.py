"""The paper's filter for validation data: take out of a scene the actors that cannot be seen clearly."""

import numpy as np
import shapely

from dreamland.renderers.raster.renderer import Renderer
from dreamland.renderers.raster.shots import NO_RIDER, Shot
from dreamland.renderers.scenery.stage import Stage
from dreamland.world.layers import to_numpy
from dreamland.world.scene import Scene

_SMALLEST = 2e-4  # share of the frame that an actor must cover


class OcclusionFilter:
    """Leaves in a shot only the actors that are large enough and little hidden, and the one that carries the camera.

    Args:
        renderer: Draws each actor in the scene and alone.
        stage: The one that the shots show.
        visible: The least share of an actor's own outline, within the frame, that must show.
    """

    def __init__(self, renderer: Renderer, stage: Stage, visible: float) -> None:
        self._renderer = renderer
        self._least_visible = visible
        # The same seed gives each actor the same model.
        nothing = Scene(shapely.Polygon(), stage.scene.route)
        self._empty_stage = Stage(nothing, prompt="overcast", seed=stage.seed, background="none")

    def __call__(self, shot: Shot) -> Shot:
        instances = self._instances(shot)
        kept = [row == shot.rider or self._is_clear(shot, row, instances) for row in range(len(shot.actors))]
        return _with_actors(shot, np.array(kept, bool))

    def _is_clear(self, shot: Shot, row: int, instances: np.ndarray) -> bool:
        actor_id = shot.actors["id"][row]
        shown = np.count_nonzero(instances == actor_id)
        if shown < _SMALLEST * instances.size:
            return False
        alone = _with_actors(shot, np.isin(np.arange(len(shot.actors)), [shot.rider, row]))
        whole = np.count_nonzero(self._instances(alone._replace(stage=self._empty_stage)) == actor_id)
        return bool(shown >= self._least_visible * whole)

    def _instances(self, shot: Shot) -> np.ndarray:
        return to_numpy(self._renderer.draw([shot]).instance)


def _with_actors(shot: Shot, kept: np.ndarray) -> Shot:
    """The shot with only the rows in the mask `kept`, which include the rider's if there is one."""
    if shot.rider == NO_RIDER:
        return shot._replace(actors=shot.actors[kept])
    return shot._replace(actors=shot.actors[kept], rider=int(np.count_nonzero(kept[: shot.rider])))
