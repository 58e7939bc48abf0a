"""Railways and tramways: steel rails, on sleepers where they have a bed of their own."""

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.contents import Asset
from dreamland.cities.lanes import curves
from dreamland.cities.layout import Layout
from dreamland.cities.sources.tags import RAILWAYS
from dreamland.world import geometry, meshes
from dreamland.world.meshes import Surface, Texture
from dreamland.world.scene import KERB_HEIGHT
from dreamland.world.semantics import SemanticClass

# All in metres.
_GAUGE = 1.5  # between the rails' middles
_RAIL_WIDTH = 0.09
_SLEEPER_LENGTH = 2.6
_SLEEPER_SPACING = 0.65
_PROUD = 0.012  # above the ground
_SIDE = 128  # pixels of the bed's picture, which is as long as a sleeper

_STEEL = Surface(SemanticClass.ROAD, (0.27, 0.26, 0.26), gloss=0.3)
_PAVED = (  # kinds of ground in which rails are sunk, with their class and their height
    (("roads", "crossings"), SemanticClass.ROAD, 0.0),
    (("paths",), SemanticClass.SIDEWALK, 0.0),
    (("sidewalks",), SemanticClass.SIDEWALK, KERB_HEIGHT),
)
_BED = Surface(SemanticClass.TERRAIN, texture=Texture.OWN)


def _bed_picture() -> np.ndarray:
    """Ballast, sleepers and rails from above, with the track running along u."""
    places = (np.arange(_SIDE) + 0.5) / _SIDE * _SLEEPER_LENGTH
    picture = np.random.default_rng(0).uniform(0.75, 1.15, (_SIDE, _SIDE, 1)) * (96, 88, 80)
    picture[4:-4, places % _SLEEPER_SPACING < 0.24] = (128, 122, 112)
    from_a_rail = np.abs(np.abs(places - _SLEEPER_LENGTH / 2) - _GAUGE / 2)
    picture[from_a_rail < _RAIL_WIDTH] = (62, 46, 38)
    picture[from_a_rail < _RAIL_WIDTH / 3] = (170, 170, 174)
    return picture.astype(np.uint8)


def _strip(line: shapely.LineString, offset: float, width: float, surface: Surface, height: float = 0.0) -> np.ndarray:
    """A level band `offset` metres to the right of a line. Its texture is as long as it is wide."""
    points = shapely.get_coordinates(line)
    along = geometry.arc_lengths(points) / width
    right = np.column_stack(
        [curves.offset(points, offset + width / 2), np.full_like(along, height + _PROUD), along, 0 * along]
    )
    left = np.column_stack([curves.offset(points, offset - width / 2), right[:, 2:4], np.ones_like(along)])
    quads = np.stack([right[:-1], right[1:], left[1:], left[:-1]], axis=1)  # x, y, z, u, v
    return meshes.faces(quads[..., :3], surface, quads[..., 3:])


def _stretches(track: Geometry, tiles: list[dict[str, Geometry]], kinds: tuple[str, ...]) -> list[shapely.LineString]:
    """The parts of the track that lie on some kinds of ground."""
    pieces = [track & tile[kind] for tile in tiles for kind in kinds if track.intersects(tile[kind])]
    lines = [part for part in shapely.get_parts(pieces) if part.length] if pieces else []
    joined = shapely.get_parts(shapely.line_merge(shapely.MultiLineString(lines)))
    return [line.simplify(0.05) for line in joined if line.length > 0.2]


def track_assets(layout: Layout, tiles: list[dict[str, Geometry]]) -> list[Asset]:
    """The asset "tracks", if the city has any. `tiles` are as `ground.patchwork` gives them."""
    lines = [road.line for road in layout.roads if road.kind in RAILWAYS and road.level != "tunnel"]
    if not lines:
        return []
    track = shapely.line_merge(shapely.MultiLineString(lines)).simplify(0.05)
    shapely.prepare(track)
    strips = [_strip(line, 0, _SLEEPER_LENGTH, _BED) for line in _stretches(track, tiles, ("rails",))]
    picture = _bed_picture() if strips else None
    for kinds, kind, height in _PAVED:
        for line in _stretches(track, tiles, kinds):
            strips += [_strip(line, side * _GAUGE / 2, _RAIL_WIDTH, _STEEL.but(kind=kind), height) for side in (-1, 1)]
    return [Asset(id="tracks", kind="tracks", mesh=meshes.join(*strips), picture=picture)] if strips else []
