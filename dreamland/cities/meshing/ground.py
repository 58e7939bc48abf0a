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
from dreamland.world.semantics import SemanticClass as Kind

SIDEWALK = 2.4  # m
_TILE, _OVERLAP, _CORNER = 150.0, 14.0, 3.5  # m; the last is the radius of kerbs at junctions
_GRID = 1e-3  # m, to which the patchwork is snapped, which makes its operations robust
# Each covers those after it.
CLASSES = {
    "crossings": Kind.CROSSWALK,
    "roads": Kind.ROAD,
    "sidewalks": Kind.SIDEWALK,
    "paths": Kind.SIDEWALK,
    "rails": Kind.TERRAIN,
    "water": Kind.WATER,
    "sand": Kind.TERRAIN,
    "forest": Kind.TERRAIN,
    "grass": Kind.TERRAIN,
    "ground": Kind.TERRAIN,
}


def _shapes(layout: Layout, crossings: Geometry) -> dict[str, list[Geometry]]:
    """Bridges lie at street level, since the world is flat, and tunnels do not show."""
    shapes: dict[str, list[Geometry]] = defaultdict(list, crossings=list(geometry.polygons(crossings)))
    for road in layout.roads:
        if road.level != "tunnel":
            line = road.line.simplify(0.1)
            kind = "roads" if road.lanes else "rails" if road.kind == "rail" else "paths"
            shapes[kind].append(line.buffer(road.width / 2, quad_segs=2))
            if road.sidewalks:
                shapes["sidewalks"].append(line.buffer(road.width / 2 + SIDEWALK, quad_segs=2))
    for area in layout.areas:
        shapes[area.kind].append(area.polygon)
    return shapes


def patchwork(layout: Layout, crossings: Geometry) -> Iterator[dict[str, Geometry]]:
    """For each tile, the area of each of `CLASSES`."""
    trees = {kind: shapely.STRtree(shapes) for kind, shapes in _shapes(layout, crossings).items()}
    west, south, east, north = layout.bounds
    for x in np.arange(west, east - 0.01, _TILE):
        for y in np.arange(south, north - 0.01, _TILE):
            left = shapely.set_precision(shapely.box(x, y, min(x + _TILE, east), min(y + _TILE, north)), _GRID)
            around, patches = left.buffer(_OVERLAP, join_style="mitre"), {}
            for kind in CLASSES:
                near = trees[kind].geometries[trees[kind].query(around)] if kind in trees else []
                area = geometry.merge(shapely.clip_by_rect(near, *around.bounds)) if kind != "ground" else left
                if kind in ("roads", "sidewalks"):
                    area = geometry.close_gaps(area, _CORNER if kind == "roads" else 1.0).simplify(0.03)
                patches[kind] = shapely.MultiPolygon(
                    list(geometry.polygons(shapely.intersection(left, area, grid_size=_GRID)))
                )
                left = shapely.MultiPolygon(
                    list(geometry.polygons(shapely.difference(left, patches[kind], grid_size=_GRID)))
                )
            yield patches


def ground_mesh(kind: str, area: Geometry, styles: Mapping[str, Style]) -> np.ndarray:
    style = styles["roads" if kind == "crossings" else kind]
    texture, tile = GROUND_TEXTURES[style.material]
    top = Surface(CLASSES[kind], rgb(style.colour), texture, tile, Role.GROUND, gloss=0.5 * (style.material == "water"))
    if kind != "sidewalks":
        return meshes.slab(area, 0.0, top)
    return meshes.slab(area, KERB_HEIGHT, top, Surface(Kind.SIDEWALK, top.colour, Texture.CONCRETE, 2.0))
