"""Meshes for things that are only a few pixels across."""

import numpy as np

from dreamland.world import meshes
from dreamland.world.meshes import Role

_DROPPED_AREA = 0.05  # the share of a mesh's surface that may go
_FEW = 16  # triangles; the CPU takes this many at once, so fewer would be no quicker
_SHINING = [Role.LAMP, Role.TAIL_LAMP, Role.RED_SIGNAL, Role.YELLOW_SIGNAL, Role.GREEN_SIGNAL]


def coarsest_mesh(mesh: np.ndarray) -> np.ndarray:
    """A mesh without its smallest triangles, which would rarely cover a pixel's centre. Lamps and signals stay.

    What is left lies where it did, so depths and outlines do not jump as a thing comes nearer.
    """
    if len(mesh) <= _FEW or mesh[:, meshes.CUTOUT].any():  # a cut-out's area says little of what it covers
        return mesh
    a, b, c = meshes.corners_of(mesh).swapaxes(0, 1)
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
    order = np.argsort(areas, kind="stable")
    is_kept = np.isin(mesh[:, meshes.ROLE], _SHINING)
    is_kept[order] |= np.cumsum(areas[order]) > _DROPPED_AREA * areas.sum()
    return mesh[is_kept]
