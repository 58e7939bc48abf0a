"""The built-in street in the far corner of a large city, where float32 has steps of a millimetre."""

from dataclasses import replace

import numpy as np
import shapely

from dreamland import Mount
from dreamland.renderers.raster.shots import ego_shots
from dreamland.renderers.scenery.stage import Stage
from dreamland.world.actors import xy
from dreamland.world.camera import Rig
from dreamland.world.street import built_in_street

OFFSET = np.array([9876.543, -10123.456])


def far_shots(prompt, frames, size, mount=None):
    episode = built_in_street(0, max(frames) + 1, prompt)
    scene = episode.scene
    areas = ("road", "sidewalks", "crosswalks")
    scene = replace(
        scene,
        **{name: shapely.transform(getattr(scene, name), lambda points: points + OFFSET) for name in areas},
        route=scene.route + OFFSET,
        markings=tuple(replace(marking, points=marking.points + OFFSET) for marking in scene.markings),
        stop_signs=scene.stop_signs + np.array([*OFFSET, 0]),
        masts=scene.masts + np.array([*OFFSET, *OFFSET, 0]),
    )
    stage = Stage(scene, prompt)
    tables = [episode.frames[frame].copy() for frame in frames]
    for table in tables:
        xy(table)[:] += OFFSET
    return [ego_shots(stage, table, Rig(mount or Mount(), size))[0] for table in tables]
