"""An asset's own texture: unwrapping it, and projecting pictures of the asset back into it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from dreamland.cities.city import Asset
from dreamland.core import checks
from dreamland.world import meshes as M
from dreamland.world.camera import Camera

UNPAINTED = (204, 26, 204)
_STEEPEST = math.radians(68)  # between a view and a face that it paints


def welded(mesh: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A mesh's different points, to the millimetre, and each triangle's three."""
    points, corners = np.unique(M.corners_of(mesh).reshape(-1, 3).round(3), axis=0, return_inverse=True)
    return points, corners.reshape(-1, 3)


def unwrapped(asset: Asset, side: int) -> Asset:
    """The asset with a place for each triangle in one picture, which is all unpainted."""
    xatlas, (points, corners) = checks.require("xatlas", "city"), welded(asset.mesh)
    atlas, packing = xatlas.Atlas(), xatlas.PackOptions()
    atlas.add_mesh(points - points.mean(axis=0), corners.astype(np.uint32))
    packing.resolution, packing.padding = min(side, 256), 2  # the renderer draws it at 256
    atlas.generate(pack_options=packing)
    _, faces, uvs = atlas[0]
    mesh = asset.mesh.copy()
    mesh[:, M.UVS : M.UVS + 6], mesh[:, M.COLOUR : M.COLOUR + 3] = uvs[faces].reshape(-1, 6), 1
    mesh[:, [M.TEXTURE, M.ROLE, M.GLOSS]] = M.Texture.OWN, M.Role.FIXED, 0
    return replace(asset, mesh=mesh, picture=np.full((side, side, 3), UNPAINTED, np.uint8))


def texel_corners(mesh: np.ndarray, side: int) -> np.ndarray:
    """The column and row (triangles, 3, 2) of each corner in the picture."""
    return (mesh[:, M.UVS : M.UVS + 6].reshape(-1, 3, 2).astype(float) * (1, -1) + (0, 1)) * side


@dataclass(frozen=True, eq=False)
class Texels:
    """Where on the asset each texel of its picture lies."""

    used: np.ndarray  # (S, S)
    points: np.ndarray  # (used, 3)
    normals: np.ndarray

    @classmethod
    def of(cls, mesh: np.ndarray, side: int) -> "Texels":
        flat, canvas = texel_corners(mesh, side), Image.new("I", (side, side), -1)
        for number, triangle in enumerate(flat):
            ImageDraw.Draw(canvas).polygon((triangle - 0.5).round().ravel().tolist(), number)
        used = np.asarray(canvas) >= 0
        owner, places = (
            np.asarray(canvas)[used],
            np.column_stack([*np.nonzero(used)[::-1], np.full(used.sum(), 0.5)]) + 0.5,
        )
        weights = np.einsum("nj,njk->nk", places, np.linalg.pinv(np.insert(flat, 2, 1, axis=2))[owner])
        return cls(
            used, np.einsum("nk,nkj->nj", weights, M.corners_of(mesh)[owner]), mesh[owner, M.NORMALS : M.NORMALS + 3]
        )

    def position_map(self) -> np.ndarray:
        """Each texel's place in the asset's box as RGB, on black."""
        low, high = self.points.min(axis=0), self.points.max(axis=0)
        picture = np.zeros((*self.used.shape, 3), np.uint8)
        picture[self.used] = 255 * ((self.points - (low + high) / 2) / (high - low).max() + 0.5)
        return picture

    def padded(self, picture: np.ndarray) -> np.ndarray:
        """The picture with its unused texels like their nearest, so that filtering shows no seam."""
        return picture[tuple(ndimage.distance_transform_edt(~self.used, return_distances=False, return_indices=True))]


def back_project(
    texels: Texels, cameras: Sequence[Camera], images: np.ndarray, depths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The picture, blended from the views that see each texel most squarely, and the mask of those that none sees."""
    sums, total = np.zeros((len(texels.points), 3)), np.zeros(len(texels.points))
    for camera, image, depth in zip(cameras, images, depths, strict=True):
        towards = camera.pose[:3, 3] - texels.points
        facing = (towards * texels.normals).sum(axis=1) / np.linalg.norm(towards, axis=1)
        column, row, distance = camera.project(texels.points).T
        places = np.stack([row, column]) - 0.5
        pixel = distance / camera.intrinsics[0, 0]  # m
        seen = np.abs(ndimage.map_coordinates(depth, places, order=1, mode="nearest") - distance) < 2 * pixel
        weight = facing**4 * (seen & (facing > math.cos(_STEEPEST)))
        colours = [ndimage.map_coordinates(image[..., channel], places, float, order=1) for channel in range(3)]
        sums, total = sums + weight[:, None] * np.column_stack(colours), total + weight
    picture, missing = np.full((*texels.used.shape, 3), UNPAINTED, np.uint8), texels.used.copy()
    missing[texels.used] = total == 0
    picture[texels.used & ~missing] = (sums[total > 0] / total[total > 0, None]).round()
    return picture, missing
