"""What stands in the way at street level, taken from what is drawn."""

import numpy as np
import shapely

from dreamland.cities.city import City
from dreamland.cities.meshing.buildings import solids
from dreamland.renderers.raster._kernels import layout as L
from dreamland.renderers.scenery.library import model_library, placed
from dreamland.world import geometry, meshes

HEADROOM = 2.0  # m; what starts higher is passed under
_KNEE = 0.9  # m; a prop's footprint is that of its solid parts below this


def plan_of(city: City, kinds: tuple[str, ...]) -> shapely.Geometry:
    """The ground that some kinds of asset cover."""
    corners = [meshes.corners_of(asset.mesh)[..., :2] for asset in city.assets if asset.kind in kinds]
    triangles = shapely.polygons(np.concatenate([np.empty((0, 3, 2)), *corners]).round(3))
    return geometry.merge(triangles[shapely.area(triangles) > 1e-6])


def _foot(mesh: np.ndarray) -> np.ndarray:
    points = meshes.corners_of(mesh[mesh[:, meshes.CUTOUT] == 0]).reshape(-1, 3)
    return points[points[:, 2] < _KNEE, :2].astype(float)


def prop_footprints(props: dict[str, np.ndarray]) -> list[shapely.Geometry]:
    table, found = placed(props).astype(float), []
    for model in np.unique(table[:, L.MODEL]).astype(int):
        rows = table[table[:, L.MODEL] == model, None]
        hull = shapely.get_coordinates(shapely.MultiPoint(_foot(model_library().mesh(model))).convex_hull)
        x, y = np.moveaxis(hull * rows[..., L.SCALE : L.SCALE + 2], -1, 0)
        cos, sin = rows[..., L.COS], rows[..., L.SIN]
        if len(hull) > 3:
            found += list(shapely.polygons(rows[..., :2] + np.stack([x * cos - y * sin, x * sin + y * cos], axis=-1)))
    return found


def obstacles(city: City) -> list[shapely.Geometry]:
    """Buildings, open water, trunks, lamps and furniture. They may overlap."""
    found = [piece.footprint for own in solids(city.layout) for piece in own if piece.min_height < HEADROOM]
    water = plan_of(city, ("water",))
    if city.design is None:  # an imported city's trees are assets, and its water may go on under its bridges
        water -= plan_of(city, ("roads", "sidewalks"))
        for asset in (a for a in city.assets if a.kind in ("forest", "poles")):
            corners = meshes.corners_of(asset.mesh[asset.mesh[:, meshes.CUTOUT] == 0]).astype(float)
            upright = corners[(corners[..., 2].min(1) < _KNEE) & (corners[..., 2].max(1) > _KNEE / 2), :, :2]
            posts = geometry.merge(shapely.buffer(shapely.convex_hull(shapely.multipoints(upright)), 0.01, quad_segs=1))
            found += [shapely.Polygon(part.exterior) for part in geometry.polygons(posts.simplify(0.01))]
    return [*found, *geometry.polygons(water), *prop_footprints(city.props)]
