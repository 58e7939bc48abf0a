"""Packing meshes as models that the kernels can cull one by one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dreamland.core import checks
from dreamland.renderers.scenery.atlas import extended_atlas, texture_atlas
from dreamland.renderers.scenery.tables import MAX_MESH_TRIANGLES, MODEL
from dreamland.world import meshes
from dreamland.world.scenery import MAX_PICTURES

MAX_TRIANGLES = 2_000_000  # of a scene's own
_NEIGHBOURHOOD = 48.0  # m; a large mesh is culled in squares of this side
_BOX_MARGIN = 1e-3  # m


@dataclass(frozen=True, eq=False)
class OwnMeshes:
    """What a scene has beyond the library. Its models are in the world's coordinates."""

    triangles: np.ndarray  # one mesh
    models: np.ndarray  # of `tables.MODEL`
    parts: np.ndarray  # int (models,): which of the given meshes each model is a piece of
    textures: np.ndarray  # the atlas, with the scene's own pictures


def model_table(triangles: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A row of `tables.MODEL` for each run of `counts` triangles in a mesh, which every level of detail shows whole."""
    firsts = np.cumsum(counts) - counts
    corners = triangles[:, meshes.CORNERS : meshes.CORNERS + 9]
    low = np.minimum.reduceat(corners, firsts).reshape(-1, 3, 3).min(axis=1)
    high = np.maximum.reduceat(corners, firsts).reshape(-1, 3, 3).max(axis=1)
    table = np.zeros(len(counts), MODEL)
    table["centre"] = (low + high) / 2
    table["half_size"] = (high - low) / 2 + _BOX_MARGIN
    table["first"] = firsts
    table["counts"] = counts[:, None]
    return table


def _neighbourhoods(mesh: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An order of a mesh's triangles that puts near ones together, and the lengths of the runs that make models."""
    corners = meshes.corners_of(mesh)
    middles = (corners[:, 0, :2] + corners[:, 1, :2] + corners[:, 2, :2]) / 3
    cells = np.floor(middles / _NEIGHBOURHOOD) @ (1, 1e5)
    order = np.argsort(cells, kind="stable")
    _, firsts, counts = np.unique(cells[order], return_index=True, return_counts=True)
    places = np.arange(len(mesh)) - np.repeat(firsts, counts)  # within a neighbourhood
    starts = np.flatnonzero(places % MAX_MESH_TRIANGLES == 0)
    return order, np.diff(starts, append=len(mesh))


def pack_meshes(
    flat: Sequence[np.ndarray] = (), standing: Sequence[np.ndarray] = (), pictures: Sequence[np.ndarray] = ()
) -> OwnMeshes:
    """Pack a scene's own meshes.

    Args:
        flat: meshes of the ground, which hides nothing and casts no shadow.
        standing: all other meshes.
        pictures: uint8 textures, which the meshes number from `Texture.OWN` on.
    """
    checks.integer("The number of a scene's own textures", len(pictures), 0, MAX_PICTURES)
    given = [*flat, *standing]
    total = sum(len(mesh) for mesh in given)
    if total > MAX_TRIANGLES:
        raise ValueError(f"The map is too large: it has {total} triangles, and the limit is {MAX_TRIANGLES}.")
    triangles = np.empty((total, meshes.COLUMNS), np.float32)
    counts: list[int] = []
    parts: list[int] = []
    first = 0
    for part, mesh in enumerate(given):
        order, runs = _neighbourhoods(mesh)
        # With "clip", NumPy writes straight into `out`.
        mesh.astype(np.float32, copy=False).take(order, axis=0, out=triangles[first : first + len(mesh)], mode="clip")
        first += len(mesh)
        counts += runs.tolist()
        parts += [part] * len(runs)
    models = model_table(triangles, np.array(counts, int))
    models["is_own"] = True
    models["is_flat"] = np.less(parts, len(flat))
    return OwnMeshes(triangles, models, np.array(parts, int), extended_atlas(pictures) if pictures else texture_atlas())
