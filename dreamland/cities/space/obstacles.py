"""What stands in the way at street level, taken from what is drawn."""

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.contents import Asset, Contents
from dreamland.cities.meshing.buildings import solids
from dreamland.cities.props import placements
from dreamland.renderers.scenery.library import model_library
from dreamland.world import geometry, meshes
from dreamland.world.scenery import Props

HEADROOM = 2.0  # m; what starts higher is passed under
_KNEE = 0.9  # m; a prop's footprint is that of its solid parts below this
_LEAFY = 0.75  # the share of a bush's width that is solid


def triangles_of(city: Contents, kinds: tuple[str, ...]) -> np.ndarray:
    """(N, 3, 2): those of some kinds of asset, seen from above."""
    plans = [meshes.corners_of(asset.mesh)[..., :2] for asset in city.assets if asset.kind in kinds]
    return np.concatenate([np.empty((0, 3, 2)), *plans])


def plan_of(city: Contents, kinds: tuple[str, ...]) -> Geometry:
    """The ground that some kinds of asset cover."""
    triangles = shapely.polygons(triangles_of(city, kinds).round(3))
    return geometry.merge(triangles[shapely.area(triangles) > 1e-6])


def _solid_corners(mesh: np.ndarray) -> np.ndarray:
    """(N, 3, 3), without leaves and other cut-outs."""
    return meshes.corners_of(mesh[mesh[:, meshes.CUTOUT] == 0]).astype(float)


def _outline(kind: str, mesh: np.ndarray) -> Geometry:
    """Of a model. A bush is all leaves, whose cards are bare at their corners."""
    if kind == "bush":
        return shapely.MultiPoint(_LEAFY * meshes.corners_of(mesh)[..., :2].reshape(-1, 2)).convex_hull.simplify(0.1)
    points = _solid_corners(mesh).reshape(-1, 3)
    return shapely.MultiPoint(points[points[:, 2] < _KNEE, :2]).convex_hull


def prop_footprints(props: Props) -> list[Geometry]:
    """The convex outline of each prop below knee height."""
    footprints = []
    for group in placements(props):
        hull = _outline(group.kind, model_library().mesh(group.model))
        if hull.area:
            scaled = shapely.get_coordinates(hull) * group.scales[:, None, :2]
            forwards = geometry.directions(group.headings)[:, None]
            leftwards = geometry.directions(group.headings + np.pi / 2)[:, None]
            outlines = group.positions[:, None] + scaled[..., :1] * forwards + scaled[..., 1:] * leftwards
            footprints += list(shapely.polygons(outlines))
    return footprints


def _posts(asset: Asset) -> list[Geometry]:
    """Where an imported tree or lamp meets the ground."""
    corners = _solid_corners(asset.mesh)
    heights = corners[..., 2]
    at_the_knee = corners[(heights.min(axis=1) < _KNEE) & (heights.max(axis=1) > _KNEE / 2)]
    sides = shapely.convex_hull(shapely.multipoints(at_the_knee[..., :2]))
    rings = geometry.merge(shapely.buffer(sides, 0.01, quad_segs=1)).simplify(0.01)
    return [shapely.Polygon(ring.exterior) for ring in geometry.polygons(rings)]


def obstacles(city: Contents) -> list[Geometry]:
    """The outlines of buildings, barriers, open water, trunks, bushes, lamps and furniture. They may overlap."""
    standing = [
        solid.footprint for building in solids(city.layout) for solid in building if solid.min_height < HEADROOM
    ]
    standing += [barrier.footprint for barrier in city.layout.barriers]
    water = plan_of(city, ("water",))
    if city.is_imported:  # its trees are assets, and its water may go on under its bridges
        water -= plan_of(city, ("roads", "sidewalks"))
        standing += [post for asset in city.assets if asset.kind in ("forest", "poles") for post in _posts(asset)]
    return [*standing, *geometry.polygons(water), *prop_footprints(city.props)]
