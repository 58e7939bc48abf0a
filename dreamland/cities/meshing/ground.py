"""The ground as a patchwork with no overlaps, made tile by tile so that its cost grows with the area alone."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.designing.styles import GROUND_TEXTURES, Style, rgb
from dreamland.cities.layout import Layout
from dreamland.renderers.scenery.ground import KERB_HEIGHT
from dreamland.world import geometry, meshes
from dreamland.world.meshes import Role, Surface, Texture
from dreamland.world.semantics import SemanticClass

SIDEWALK = 2.4  # m
_TILE = 150.0  # m
_OVERLAP = 14.0  # m around a tile within which shapes can change it
_INNER_CORNERS = {"roads": 3.5, "sidewalks": 1.0}  # m: the radius to which they are rounded, as at junctions
_GRID = 1e-3  # m, to which the patchwork is snapped, which makes its operations robust
# Each covers those after it.
CLASSES = {
    "crossings": SemanticClass.CROSSWALK,
    "roads": SemanticClass.ROAD,
    "sidewalks": SemanticClass.SIDEWALK,
    "paths": SemanticClass.SIDEWALK,
    "rails": SemanticClass.TERRAIN,
    "water": SemanticClass.WATER,
    "sand": SemanticClass.TERRAIN,
    "forest": SemanticClass.TERRAIN,
    "grass": SemanticClass.TERRAIN,
    "ground": SemanticClass.TERRAIN,
}


def _shapes(layout: Layout, crossings: Geometry) -> dict[str, list[Geometry]]:
    """By kind. Bridges lie at street level, since the world is flat, and tunnels do not show."""
    shapes: dict[str, list[Geometry]] = defaultdict(list, crossings=list(geometry.polygons(crossings)))
    for road in layout.roads:
        if road.level == "tunnel":
            continue
        line = road.line.simplify(0.1)
        kind = "roads" if road.lanes else "rails" if road.kind == "rail" else "paths"
        shapes[kind].append(line.buffer(road.width / 2, quad_segs=2))
        if road.sidewalks:
            shapes["sidewalks"].append(line.buffer(road.width / 2 + SIDEWALK, quad_segs=2))
    for area in layout.areas:
        shapes[area.kind].append(area.polygon)
    return shapes


def _only_areas(shape: Geometry) -> shapely.MultiPolygon:
    return shapely.MultiPolygon(list(geometry.polygons(shape)))


def _patches(tile: shapely.Polygon, trees: Mapping[str, shapely.STRtree]) -> dict[str, Geometry]:
    uncovered = shapely.set_precision(tile, _GRID)
    around = uncovered.buffer(_OVERLAP, join_style="mitre")
    patches = {}
    for kind in CLASSES:
        if kind == "ground":
            area = uncovered
        else:
            near = trees[kind].geometries[trees[kind].query(around)]
            area = geometry.merge(shapely.clip_by_rect(near, *around.bounds))
        if kind in _INNER_CORNERS:
            area = geometry.close_gaps(area, _INNER_CORNERS[kind]).simplify(0.03)
        patches[kind] = _only_areas(shapely.intersection(uncovered, area, grid_size=_GRID))
        uncovered = _only_areas(shapely.difference(uncovered, patches[kind], grid_size=_GRID))
    return patches


def patchwork(layout: Layout, crossings: Geometry) -> Iterator[dict[str, Geometry]]:
    """For each tile, the area of each of `CLASSES`."""
    shapes = _shapes(layout, crossings)
    trees = {kind: shapely.STRtree(shapes[kind]) for kind in CLASSES}
    west, south, east, north = layout.bounds
    for x in np.arange(west, east - 0.01, _TILE):
        for y in np.arange(south, north - 0.01, _TILE):
            yield _patches(shapely.box(x, y, min(x + _TILE, east), min(y + _TILE, north)), trees)


def ground_mesh(kind: str, area: Geometry, styles: Mapping[str, Style]) -> np.ndarray:
    """The mesh of a patch of one of `CLASSES`. Sidewalks are raised, with kerbs."""
    style = styles["roads" if kind == "crossings" else kind]
    texture, tile = GROUND_TEXTURES[style.material]
    gloss = 0.5 if style.material == "water" else 0.0
    top = Surface(CLASSES[kind], rgb(style.colour), texture, tile, role=Role.GROUND, gloss=gloss)
    if kind != "sidewalks":
        return meshes.slab(area, 0.0, top)
    kerb = Surface(SemanticClass.SIDEWALK, top.colour, Texture.CONCRETE, tile=2.0)
    return meshes.slab(area, KERB_HEIGHT, top, side=kerb)
