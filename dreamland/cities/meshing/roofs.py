"""Roofs over any footprint, courtyards included. Until `roof` lifts them, heights run from 0 to 1."""

from typing import NamedTuple

import numpy as np
import shapely

from dreamland.cities.layout import ROOF_SHAPES
from dreamland.world import geometry, meshes
from dreamland.world.meshes import Surface

_ALIASES = {
    "half-hipped": "hipped",
    "side_hipped": "hipped",
    "gambrel": "mansard",
    "cone": "pyramidal",
    "conical": "pyramidal",
    "saltbox": "gabled",
    "pitched": "gabled",
    "lean_to": "skillion",
    "shed": "skillion",
}
_ANGLES = np.radians([0, 20, 40, 60, 78, 90])
# Roofs that rise to a point, as shares of the footprint's size and of the roof's height.
_PROFILES = {
    "pyramidal": [(1, 0), (0, 1)],
    "dome": list(zip(np.cos(_ANGLES).round(9), np.sin(_ANGLES), strict=True)),
    "onion": [(1, 0), (1.22, 0.14), (1.28, 0.28), (1.12, 0.44), (0.7, 0.6), (0.25, 0.78), (0, 1)],
}
# Roofs that rise to a ridge, as shares of the way from the eaves to it, and of the roof's height.
_SECTIONS = {
    "gabled": [(0, 0), (1, 1)],
    "hipped": [(0, 0), (1, 1)],
    "round": list(zip(1 - np.cos(_ANGLES), np.sin(_ANGLES), strict=True)),
    "mansard": [(0, 0), (0.22, 0.75), (1, 1)],
}
_SLOPED_ALL_ROUND = ("hipped", "mansard")
_LONGEST_SLOPE = 5.0  # m in plan, where the footprint is no rectangle


class Rectangle(NamedTuple):
    """The smallest around a footprint."""

    centre: np.ndarray
    along: np.ndarray  # unit, along the ridge
    half_length: float
    half_width: float

    @classmethod
    def around(cls, footprint: shapely.Polygon, across: bool = False) -> "Rectangle":
        """The ridge runs along the longer side, or `across` it."""
        corner, following, opposite, preceding = shapely.get_coordinates(shapely.oriented_envelope(footprint))[:4]
        sides = [following - corner, preceding - corner]
        ridge, gable = sorted(sides, key=lambda side: float(np.hypot(*side)), reverse=not across)
        length = float(np.hypot(*ridge))
        width = float(np.hypot(*gable))
        return cls(centre=(corner + opposite) / 2, along=ridge / length, half_length=length / 2, half_width=width / 2)

    def fits(self, footprint: shapely.Polygon) -> bool:
        """Whether the footprint nearly fills it."""
        return footprint.area > 0.8 * 4 * self.half_length * self.half_width


class Form(NamedTuple):
    shape: str  # of `ROOF_SHAPES`
    rectangle: Rectangle
    eaves: float  # m above the ground
    rise: float  # m above the eaves
    bearing: float | None = None  # the way that a skillion falls, clockwise from north; by default across the ridge


def known_shape(tag: str) -> str | None:
    """The one of `ROOF_SHAPES` that a `roof:shape` means, if any."""
    shape = _ALIASES.get(tag.lower(), tag.lower())
    return shape if shape in ROOF_SHAPES else None


def usual_rise(shape: str, rectangle: Rectangle) -> float:
    """Metres from the eaves to the top, for a roof that is not flat, and whose height is not tagged."""
    radius = min(rectangle.half_width, rectangle.half_length)
    rises = {"dome": radius, "onion": 2.2 * radius, "pyramidal": min(radius, 6)}
    return rises.get(shape, min(0.6 * radius, 4))


def _with_heights(plan: np.ndarray, heights: np.ndarray) -> np.ndarray:
    return np.concatenate([plan, heights[..., None]], axis=-1)


def _planes(footprint: shapely.Polygon, form: Form) -> np.ndarray:
    """Rows of x slope, y slope and height at the centre. The roof is the lowest of them at each point."""
    rectangle = form.rectangle
    across = np.array([-rectangle.along[1], rectangle.along[0]])
    if form.shape == "skillion":
        down = across if form.bearing is None else np.array([np.sin(form.bearing), np.cos(form.bearing)])
        distances = (shapely.get_coordinates(footprint) - rectangle.centre) @ down
        return np.array([[*(-down / np.ptp(distances)), distances.max() / np.ptp(distances)]])
    run = rectangle.half_width  # m in plan from the eaves to the ridge
    eaves = [(across, rectangle.half_width), (-across, rectangle.half_width)]
    if form.shape in _SLOPED_ALL_ROUND:
        run = min(run, rectangle.half_length)
        eaves += [(rectangle.along, rectangle.half_length), (-rectangle.along, rectangle.half_length)]
    section = np.array(_SECTIONS[form.shape])
    planes = []
    for (inset, height), (step, rise) in zip(section, np.diff(section, axis=0), strict=False):
        slope = rise / step / run
        for outward, distance in eaves:
            planes.append((*(-slope * outward), height + slope * (distance - inset * run)))
    return np.array(planes)


def _below(ring: list[np.ndarray], plane: np.ndarray) -> list[np.ndarray]:
    """The part of a convex ring where `plane` is negative."""
    heights = [plane[:2] @ point + plane[2] for point in ring]
    kept = []
    for number, (point, height) in enumerate(zip(ring, heights, strict=True)):
        following = (number + 1) % len(ring)
        if height <= 0:
            kept.append(point)
        if height * heights[following] < 0:
            kept.append(point + (ring[following] - point) * height / (height - heights[following]))
    return kept


def _slopes_and_gables(footprint: shapely.Polygon, form: Form) -> tuple[np.ndarray, np.ndarray]:
    """A roof of planes: its triangles (N, 3, 3), and the walls (M, 4, 3) from the eaves up to them."""
    centre = form.rectangle.centre
    planes = _planes(footprint, form)
    box = shapely.get_coordinates(footprint.envelope.buffer(1, join_style="mitre"))[:-1] - centre
    triangles = []
    edges = []
    for number, plane in enumerate(planes):
        lowest_in = list(box)
        for other in np.delete(planes, number, axis=0):
            lowest_in = _below(lowest_in, plane - other)
        face = footprint & shapely.MultiPoint(np.reshape(lowest_in, (-1, 2)) + centre).convex_hull
        triangles.append(geometry.triangulated(face))
        edges.append(np.stack(geometry.sides(face), axis=1))

    def height(points: np.ndarray) -> np.ndarray:
        return ((points - centre) @ planes[:, :2].T + planes[:, 2]).min(axis=-1).clip(0)

    slopes = np.concatenate(triangles)
    ends = np.concatenate(edges)
    is_outer = shapely.dwithin(footprint.boundary, shapely.points(ends.mean(axis=1)), 1e-6)
    gables = ends[is_outer][:, [0, 1, 1, 0]]
    return _with_heights(slopes, height(slopes)), _with_heights(gables, height(gables) * (0, 0, 1, 1))


def _inset(footprint: shapely.Polygon, run: float) -> np.ndarray:
    """Triangles (N, 3, 3) that slope from every wall up to a flat top, `run` metres in, or less where it is narrow."""
    for _ in range(4):
        top = footprint.buffer(-run, join_style="mitre", mitre_limit=2)
        if top.area > 0.1 * footprint.area:
            break
        run /= 2
    plan = np.concatenate([geometry.triangulated(footprint - top), geometry.triangulated(top)])
    is_on_a_wall = shapely.dwithin(footprint.boundary, shapely.points(plan), 1e-6)
    return _with_heights(plan, np.where(is_on_a_wall, 0.0, 1.0))


def _is_star(footprint: shapely.Polygon) -> bool:
    """Whether its centroid sees all its walls from inside."""
    x, y = (geometry.outlines(footprint)[0] - shapely.get_coordinates(footprint.centroid)).T
    return not footprint.interiors and bool((x[:-1] * y[1:] > y[:-1] * x[1:]).all())


def _lifted(points: np.ndarray, form: Form) -> np.ndarray:
    return points * (1, 1, form.rise) + (0, 0, form.eaves)


def _pointed(footprint: shapely.Polygon, form: Form, cover: Surface) -> np.ndarray:
    base = footprint
    if not _is_star(footprint):  # it stands on a flat roof, as large as it can be
        radius = shapely.maximum_inscribed_circle(footprint, 0.1)
        base = shapely.Point(radius.coords[0]).buffer(0.95 * radius.length, quad_segs=3)
    centre = shapely.get_coordinates(base.centroid)
    outline = geometry.outlines(base)[0][:-1]
    rings = [np.insert(centre + size * (outline - centre), 2, z, axis=1) for size, z in _PROFILES[form.shape]]
    return meshes.join(
        meshes.slab(footprint - base, form.eaves, cover),
        meshes.loft(_lifted(np.array(rings), form), cover, smooth=False, caps=False),
    )


def roof(footprint: shapely.Polygon, form: Form, cover: Surface, gable: Surface) -> np.ndarray:
    """The mesh of all that is above the eaves. `gable` is the surface of any walls there."""
    if form.shape == "flat" or form.rise < 0.05:
        return meshes.slab(footprint, form.eaves + form.rise, cover)
    if form.shape in _PROFILES:
        return _pointed(footprint, form, cover)
    if form.shape in _SLOPED_ALL_ROUND and not form.rectangle.fits(footprint):
        run = min(form.rise * (1.5 if form.shape == "hipped" else 0.5), _LONGEST_SLOPE)
        return meshes.triangles(_lifted(_inset(footprint, run), form), cover)
    slopes, gables = _slopes_and_gables(footprint, form)
    return meshes.join(meshes.triangles(_lifted(slopes, form), cover), meshes.faces(_lifted(gables, form), gable))
