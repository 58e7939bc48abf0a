"""A shot as plain triangles in the world, for other renderers to draw: OpenGL in benchmarks, Embree in tests."""

import numpy as np

from dreamland.renderers.raster._kernels import layout as L
from dreamland.renderers.raster.shots import Shot, describe
from dreamland.world import meshes


def _placed(points: np.ndarray, instances: np.ndarray) -> np.ndarray:
    """Model points (N, K, 3) in the world."""
    x, y, z = np.moveaxis(points * instances[:, None, L.SCALE : L.SCALE + 3], -1, 0)
    cos, sin = instances[:, [L.COS]], instances[:, [L.SIN]]
    return np.stack([x * cos - y * sin, x * sin + y * cos, z], axis=-1) + instances[:, None, :3]


def flatten(shot: Shot) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every triangle, unculled, at the camera's level of detail: its corners (N, 3, 3), its mesh row and its id."""
    (view,), actors, _ = describe([shot])
    first = int(view[L.FIRST_ACTOR])
    actors = actors.reshape(-1, L.INSTANCE_COLUMNS)[first : first + int(view[L.ACTOR_COUNT])]
    instances = np.concatenate([shot.stage.scenery, actors]).astype(np.float64)
    triangles, models = np.split(shot.stage.data[: int(view[L.INSTANCES_AT])], [int(view[L.MODELS_AT])])
    models = models.reshape(-1, L.MODEL_COLUMNS)[instances[:, L.MODEL].astype(int)]
    centres = _placed(models[:, None, L.CENTRE : L.CENTRE + 3], instances)[:, 0]
    depth = (centres - shot.camera.pose[:3, 3]) @ shot.camera.pose[:3, 2]
    radius = (models[:, L.EXTENT : L.EXTENT + 3] * instances[:, L.SCALE : L.SCALE + 3]).max(axis=1)
    is_far = radius * view[L.FOCAL] < L.FAR_MESH_RADIUS * depth
    starts, counts = (
        np.where(is_far[:, None], models[:, L.FAR_MESH :][:, :2], models[:, L.NEAR_MESH :][:, :2]).astype(int).T
    )
    owner = np.repeat(np.arange(len(instances)), counts)
    within = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    mesh = triangles.reshape(-1, meshes.COLUMNS)[starts[owner] + within]
    return _placed(meshes.corners_of(mesh), instances[owner]), mesh, owner << L.TRIANGLE_BITS | within
