"""Critics look at an asset's renders, and say what is wrong with it, if anything."""

import re
from typing import NamedTuple, Protocol

import numpy as np

from dreamland.cities.contents import Asset
from dreamland.cities.designing.mllm import tidy
from dreamland.cities.designing.rules import colour_name
from dreamland.cities.designing.styles import Style, rgb
from dreamland.cities.importing.shapes import area_vectors
from dreamland.cities.painting.projection import UNPAINTED, face_normals, texel_corners, welded
from dreamland.renderers.pictures import tiled
from dreamland.vlm import Vlm, ask_or_warn
from dreamland.world import meshes
from dreamland.world.layers import Layers

_MOST_HOLES = 0.005  # of the pixels
_WORST_SEAM = 60  # out of 255
_LEAST_WALL = 0.04  # of the pixels must have the design's colour
_FEWEST_PIXELS = 40


class Verdict(NamedTuple):
    """What is wrong with an asset."""

    fault: str
    advice: str  # added to the description when the asset is painted again


class Critic(Protocol):
    sides: tuple[int, ...]  # of the views that it wants; an asset fails only if it fails at each in turn

    def judge(self, asset: Asset, style: Style, views: Layers) -> Verdict | None: ...


class _Edge(NamedTuple):
    normal: np.ndarray  # of its triangle
    colour: np.ndarray  # the mean, just inside its triangle


def _wall_edges(asset: Asset) -> dict[tuple[int, int], _Edge]:
    """Each edge of the walls' triangles, by the numbers of the points that it runs from and to."""
    picture = asset.picture
    assert picture is not None
    walls = _walls(asset)
    _, point_numbers = welded(walls)
    triangles = zip(point_numbers.tolist(), texel_corners(walls, len(picture)), face_normals(walls), strict=True)
    edges = {}
    for points, corners, normal in triangles:
        for start, end in ((0, 1), (1, 2), (2, 0)):
            along = np.linspace(corners[start], corners[end], 11)[1:-1]
            inside = 0.97 * along + 0.03 * corners.mean(axis=0)
            columns, rows = inside.astype(int).clip(0, len(picture) - 1).T
            edges[points[start], points[end]] = _Edge(normal, picture[rows, columns, :3].mean(axis=0))
    return edges


def seam_step(asset: Asset) -> float:
    """The mean jump in colour, out of 255, across the edges where two walls meet."""
    edges = _wall_edges(asset)
    steps = []
    for (start, end), edge in edges.items():
        opposite = edges.get((end, start))
        if start < end and opposite and edge.normal @ opposite.normal < 0.99:
            steps.append(np.abs(edge.colour - opposite.colour).mean())
    return float(np.mean(steps)) if steps else 0.0


def _walls(asset: Asset) -> np.ndarray:
    return asset.mesh[np.abs(face_normals(asset.mesh)[:, 2]) < 0.3]


def _area(mesh: np.ndarray) -> float:
    return float(np.linalg.norm(area_vectors(meshes.corners_of(mesh)), axis=1).sum())


def _hole_share(pixels: np.ndarray) -> float:
    """The share of RGB pixels (N, 3) that are unpainted or black."""
    unpainted = np.abs(pixels - UNPAINTED).max(axis=1) < 45
    black = pixels.max(axis=1) == 0
    return float((unpainted | black).mean())


def _colour_share(pixels: np.ndarray, colour: str) -> float:
    """The share of RGB pixels (N, 3) that are `colour`, under more or less light."""
    lift = 8  # out of 255, so that ratios of dark colours are steady
    wanted = 255 * np.array(rgb(colour)) + lift
    lifted = pixels + lift
    brightness = lifted.sum(axis=1) / wanted.sum()
    same_hue = np.abs(lifted / brightness[:, None] - wanted).max(axis=1) < 0.2 * wanted.max()
    same_shade = np.abs(np.log(brightness)) < 0.9
    return float((same_hue & same_shade).mean())


class MeasuringCritic:
    """Holes, seams, and whether enough of the asset has the design's colour."""

    sides: tuple[int, ...] = (40, 200)  # a glance is cheap, but a low building's walls are lost in it

    def judge(self, asset: Asset, style: Style, views: Layers) -> Verdict | None:
        pixels = views.image[views.semantic > 0].astype(float)
        if len(pixels) < _FEWEST_PIXELS:
            return None
        if asset.picture is not None:
            if _hole_share(pixels) > _MOST_HOLES:
                return Verdict("holes", "")
            if seam_step(asset) > _WORST_SEAM:
                return Verdict("seams", "All its walls look alike.")
        if style.material == "glass":  # which shows the sky's colour rather than its own
            return None
        wall_share = _area(_walls(asset)) / _area(asset.mesh)
        needed = _LEAST_WALL * min(wall_share / 0.4, 1) ** 3  # a low building shows few of its walls
        if _colour_share(pixels, style.colour) < needed:
            return Verdict("colour", f"Its walls are {colour_name(style.colour)}.")
        return None


class MllmCritic:
    """Only a clear "no" fails an asset, and what follows it is the advice."""

    sides: tuple[int, ...] = (256,)

    def __init__(self, vlm: Vlm) -> None:
        self._vlm = vlm

    def judge(self, asset: Asset, style: Style, views: Layers) -> Verdict | None:
        question = (
            f"These are four views of one building, which should be: {style.description} Is it, with no unpainted "
            "patch? Answer yes or no. If no, go on to describe how it should look."
        )
        reply = ask_or_warn(self._vlm, question, [tiled(views.image, 2)])
        refusal = re.match(r"\W*no\b\W*(.*)", reply, re.IGNORECASE | re.DOTALL)
        return Verdict("unlike its description", tidy(refusal[1])) if refusal else None
