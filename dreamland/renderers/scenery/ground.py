"""A scene's own geometry: terrain, road, sidewalks, signs, masts and painted lines."""

from itertools import pairwise

import numpy as np
import shapely

from dreamland.renderers.raster._kernels import layout
from dreamland.renderers.scenery.library import instances, model_library, placed
from dreamland.world import geometry, meshes
from dreamland.world.meshes import Model, Role, Surface, Texture
from dreamland.world.scene import Scene
from dreamland.world.semantics import SemanticClass as Kind

KERB_HEIGHT = 0.12  # m
_LINE_WIDTH, _DASH_PERIOD, _DASH_LENGTH = 0.16, 6.0, 2.6  # m
_TERRAIN_MARGIN = 3000.0  # m beyond the route
_CLUSTER = 48.0  # m; triangles are culled in squares of this side
_ROAD = Surface(Kind.ROAD, (0.47, 0.475, 0.49), Texture.ASPHALT, 7.0, Role.GROUND)
_SIDEWALK = Surface(Kind.SIDEWALK, (0.62, 0.6, 0.58), Texture.PAVING, 4.5, Role.GROUND)
_KERB = Surface(Kind.SIDEWALK, (0.58, 0.57, 0.55), Texture.CONCRETE, 2.0)
_FENCE = _KERB.but(kind=Kind.FENCE)


def clusters(mesh: np.ndarray) -> list[Model]:
    """Split a large mesh into neighbourhoods that can be culled one by one."""
    cells = np.floor(meshes.corners_of(mesh).mean(1)[:, :2] / _CLUSTER) @ (1, 1e5)
    order = np.argsort(cells, kind="stable")
    groups = np.split(mesh[order], np.flatnonzero(np.diff(cells[order])) + 1)
    step = layout.MAX_MODEL_TRIANGLES
    return [Model(group[start : start + step]) for group in groups for start in range(0, len(group), step)]


def ground_models(scene: Scene, terrain: Surface) -> list[Model]:
    """Flat surfaces lie millimetres apart, in the order in which they cover one another."""
    (left, bottom), (right, top) = scene.route.min(0) - _TERRAIN_MARGIN, scene.route.max(0) + _TERRAIN_MARGIN
    mesh = meshes.join(
        meshes.slab(scene.road.simplify(0.02), 0.0, _ROAD),
        meshes.slab(scene.crosswalks, 0.003, _ROAD.but(kind=Kind.CROSSWALK)),
        meshes.slab(scene.sidewalks.simplify(0.02), KERB_HEIGHT, _SIDEWALK, _KERB),
        meshes.slab(scene.fences, 1.0, _FENCE, _FENCE),
    )
    return [Model(meshes.slab(shapely.box(left, bottom, right, top), -0.01, terrain)), *clusters(mesh)]


def fixtures(scene: Scene) -> np.ndarray:
    """The instance table of the scene's props, its stop signs and the masts that carry lights."""
    groups = model_library().groups
    foot, span, height = scene.masts[:, :2], scene.masts[:, 2:4] - scene.masts[:, :2], scene.masts[:, 4]
    one = np.ones_like(height)
    reach = np.column_stack([np.hypot(*span.T) + 0.2, one, one])
    return np.concatenate(
        [
            placed(scene.props),
            instances(groups["stop sign"], scene.stop_signs[:, :2], scene.stop_signs[:, 2]),
            instances(groups["post"], foot, scale=np.column_stack([one, one, height + 0.3])),
            instances(groups["arm"], np.column_stack([foot, height + 0.08]), geometry.headings(span), reach),
        ]
    )


def paint_strokes(scene: Scene) -> np.ndarray:
    """Straight strokes of paint (N, STROKE_COLUMNS). A crossing is one wide, dashed stroke."""
    rows = []
    for marking in scene.markings:
        if len(marking.points) > 1:
            points = shapely.get_coordinates(shapely.LineString(marking.points).simplify(0.02)).tolist()
            period = _DASH_PERIOD if marking.dashed else 0.0
            rows += _strokes(
                points, _LINE_WIDTH / 2, period, _DASH_LENGTH, layout.YELLOW if marking.yellow else layout.WHITE
            )
    for crossing in geometry.polygons(scene.crosswalks):
        corners = shapely.get_coordinates(shapely.oriented_envelope(crossing))[:4]
        if np.hypot(*(corners[1] - corners[0])) > np.hypot(*(corners[2] - corners[1])):
            corners = np.roll(corners, 1, axis=0)
        axis = [((corners[0] + corners[1]) / 2).tolist(), ((corners[2] + corners[3]) / 2).tolist()]
        rows += _strokes(axis, float(np.hypot(*(corners[1] - corners[0]))) / 2, 1.1, 0.55, layout.ZEBRA)
    return np.array(rows, np.float32).reshape(-1, layout.STROKE_COLUMNS)


def _strokes(points: list[list[float]], half_width: float, period: float, dash: float, style: int) -> list[tuple]:
    rows, along = [], 0.0
    for (x, y), (end_x, end_y) in pairwise(points):
        length = ((end_x - x) ** 2 + (end_y - y) ** 2) ** 0.5
        if length > 1e-6:
            rows.append(
                (x, y, (end_x - x) / length, (end_y - y) / length, length, half_width, along, period, dash, style)
            )
            along += length
    return rows
