"""An asset's own texture: unwrapping it, and projecting pictures of the asset back into it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from dreamland.cities.contents import Asset
from dreamland.core import checks
from dreamland.world import meshes
from dreamland.world.camera import Camera

UNPAINTED = (204, 26, 204)
_STEEPEST = math.radians(68)  # between a view and a face that it paints
_UVS = slice(meshes.UVS, meshes.UVS + 6)


def welded(mesh: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A mesh's different points, to the millimetre, and each triangle's three."""
    points, corners = np.unique(meshes.corners_of(mesh).reshape(-1, 3).round(3), axis=0, return_inverse=True)
    return points, corners.reshape(-1, 3)


def unwrapped(asset: Asset, side: int) -> Asset:
    """The asset with a place for each triangle in one picture, which is all unpainted."""
    xatlas = checks.require("xatlas", "city")
    points, corners = welded(asset.mesh)
    atlas = xatlas.Atlas()
    atlas.add_mesh(points - points.mean(axis=0), corners.astype(np.uint32))
    packing = xatlas.PackOptions()
    packing.resolution = min(side, 256)  # the renderer draws it at 256
    packing.padding = 2
    atlas.generate(pack_options=packing)
    _, faces, uvs = atlas[0]
    mesh = asset.mesh.copy()
    mesh[:, _UVS] = uvs[faces].reshape(-1, 6)
    mesh[:, meshes.COLOUR : meshes.COLOUR + 3] = 1
    mesh[:, meshes.TEXTURE] = meshes.Texture.OWN
    mesh[:, meshes.ROLE] = meshes.Role.FIXED
    mesh[:, meshes.GLOSS] = 0
    return replace(asset, mesh=mesh, picture=np.full((side, side, 3), UNPAINTED, np.uint8))


def face_normals(mesh: np.ndarray) -> np.ndarray:
    """Each triangle's normal (triangles, 3), as its first corner has it."""
    return mesh[:, meshes.NORMALS : meshes.NORMALS + 3]


def texel_corners(mesh: np.ndarray, side: int) -> np.ndarray:
    """The column and row (triangles, 3, 2) of each corner in the picture."""
    uvs = mesh[:, _UVS].reshape(-1, 3, 2).astype(float)
    return (uvs * (1, -1) + (0, 1)) * side  # v runs up, and rows down


@dataclass(frozen=True, eq=False)
class Texels:
    """Where on the asset each texel of its picture lies."""

    used: np.ndarray  # (side, side), whether a triangle covers the texel
    points: np.ndarray  # (used texels, 3), in metres
    normals: np.ndarray  # (used texels, 3)

    @classmethod
    def of(cls, mesh: np.ndarray, side: int) -> "Texels":
        """The texels of an `unwrapped` mesh, in a picture of `side` pixels."""
        corners = texel_corners(mesh, side)
        canvas = Image.new("I", (side, side), -1)
        for number, triangle in enumerate(corners):
            ImageDraw.Draw(canvas).polygon((triangle - 0.5).round().ravel().tolist(), number)
        triangle_at = np.asarray(canvas)
        used = triangle_at >= 0
        triangles = triangle_at[used]
        rows, columns = np.nonzero(used)
        centres = np.column_stack([columns + 0.5, rows + 0.5, np.ones(len(rows))])
        to_barycentric = np.linalg.pinv(np.insert(corners, 2, 1, axis=2))
        weights = np.einsum("nj,njk->nk", centres, to_barycentric[triangles])
        points = np.einsum("nk,nkj->nj", weights, meshes.corners_of(mesh)[triangles])
        return cls(used=used, points=points, normals=face_normals(mesh)[triangles])

    def position_map(self) -> np.ndarray:
        """Each texel's place in the asset's box as RGB, on black."""
        low = self.points.min(axis=0)
        high = self.points.max(axis=0)
        picture = np.zeros((*self.used.shape, 3), np.uint8)
        picture[self.used] = 255 * ((self.points - (low + high) / 2) / (high - low).max() + 0.5)
        return picture

    def padded(self, picture: np.ndarray) -> np.ndarray:
        """The picture with its unused texels like their nearest, so that filtering shows no seam."""
        rows, columns = ndimage.distance_transform_edt(~self.used, return_distances=False, return_indices=True)
        return picture[rows, columns]


def back_project(
    texels: Texels, cameras: Sequence[Camera], images: np.ndarray, depths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The picture, blended from the views that see each texel most squarely, and the mask of those that none sees.

    `images` are uint8 (views, H, W, 3), and `depths` (views, H, W) are in metres.
    """
    sums = np.zeros((len(texels.points), 3))
    total = np.zeros(len(texels.points))
    for camera, image, depth in zip(cameras, images, depths, strict=True):
        towards = camera.pose[:3, 3] - texels.points
        facing = (towards * texels.normals).sum(axis=1) / np.linalg.norm(towards, axis=1)
        column, row, distance = camera.project(texels.points).T
        places = np.stack([row, column]) - 0.5
        pixel_width = distance / camera.intrinsics[0, 0]  # m
        drawn_depth = ndimage.map_coordinates(depth, places, order=1, mode="nearest")
        seen = np.abs(drawn_depth - distance) < 2 * pixel_width
        weight = np.where(seen & (facing > math.cos(_STEEPEST)), facing**4, 0)
        colours = [ndimage.map_coordinates(image[..., channel], places, float, order=1) for channel in range(3)]
        sums += weight[:, None] * np.column_stack(colours)
        total += weight
    picture = np.full((*texels.used.shape, 3), UNPAINTED, np.uint8)
    missing = texels.used.copy()
    missing[texels.used] = total == 0
    picture[texels.used & ~missing] = (sums[total > 0] / total[total > 0, None]).round()
    return picture, missing
