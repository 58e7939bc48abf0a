"""A version 1 city has no lanes. It is given them, and their paint, within the road surface that it stores."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.contents import Asset, Contents
from dreamland.cities.lanes.network import plan_network
from dreamland.cities.lanes.plan import plan_streets
from dreamland.cities.lanes.sides import side_of
from dreamland.cities.lanes.streets import street_map
from dreamland.cities.space.obstacles import prop_footprints
from dreamland.world import geometry, meshes
from dreamland.world.semantics import SemanticClass

_AnyCity = TypeVar("_AnyCity", bound=Contents)


def _part_of(triangle: np.ndarray, area: Geometry) -> np.ndarray:
    """The mesh of an area within one level triangle of a mesh, with that triangle's surface."""
    pieces = geometry.triangulated(area)
    corners = triangle[meshes.CORNERS : meshes.CORNERS + 9].reshape(3, 3).astype(float)
    uvs = triangle[meshes.UVS : meshes.UVS + 6].reshape(3, 2).astype(float)
    to_uv = np.linalg.lstsq(corners[1:, :2] - corners[0, :2], uvs[1:] - uvs[0])[0]
    mesh = np.tile(triangle, (len(pieces), 1))
    mesh[:, meshes.CORNERS : meshes.CORNERS + 9] = np.insert(pieces, 2, corners[0, 2], axis=-1).reshape(-1, 9)
    mesh[:, meshes.UVS : meshes.UVS + 6] = (uvs[0] + (pieces - corners[0, :2]) @ to_uv).reshape(-1, 6)
    return mesh


def _with_crossings(assets: tuple[Asset, ...], crossings: Geometry) -> tuple[Asset, ...]:
    """The same road surface, shared anew between the assets "roads" and "crossings"."""
    paved = [asset.mesh for asset in assets if asset.kind in ("roads", "crossings")]
    if not paved:
        return assets
    surface = meshes.join(*paved)
    triangles = shapely.polygons(meshes.corners_of(surface)[..., :2].astype(float))
    zebras = shapely.STRtree(geometry.polygons(crossings))
    cut = np.unique(zebras.query(triangles, "intersects")[0])
    parts = {"crossings": [surface[:0]], "roads": [np.delete(surface, cut, axis=0)]}
    for number in cut.tolist():
        near = shapely.MultiPolygon(list(zebras.geometries[zebras.query(triangles[number])]))
        parts["crossings"].append(_part_of(surface[number], triangles[number] & near))
        parts["roads"].append(_part_of(surface[number], triangles[number] - near))
    shared = []
    for kind, semantic_class in (("crossings", SemanticClass.CROSSWALK), ("roads", SemanticClass.ROAD)):
        mesh = meshes.join(*parts[kind])
        mesh[:, meshes.KIND] = semantic_class
        if len(mesh):
            shared.append(Asset(id=kind, kind=kind, mesh=mesh))
    first = min(number for number, asset in enumerate(assets) if asset.kind in parts)
    return (*assets[:first], *shared, *(asset for asset in assets[first:] if asset.kind not in parts))


def with_lanes(city: _AnyCity) -> _AnyCity:
    """Its layout and its props stay as they are, and so do its fingerprint and its free space."""
    network = plan_network(street_map(city.layout, side_of(city.layout)))
    if not network.road_lanes:
        return city
    plan = plan_streets(network, prop_footprints(city.props))
    return replace(
        city,
        assets=_with_crossings(city.assets, plan.crossings),
        markings=plan.markings,
        crossings=plan.crossings,
        lanes=plan.lanes,
        stop_signs=plan.stop_signs,
        masts=plan.masts,
    )
