"""Which actors a picture shows well enough to ask about."""

import itertools

import numpy as np
from scipy import ndimage

from dreamland.renderers.raster._kernels import host, layout
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import Shot, describe
from dreamland.vqa.views import NOUNS, Sighting
from dreamland.world import geometry
from dreamland.world.actors import box_sizes, xy, xyz
from dreamland.world.camera import NEAR, Camera
from dreamland.world.semantics import SemanticClass as Kind

MAX_RANGE = 75.0  # m
# In pixels of a frame that is 288 high: to be marked, and for a type or a heading to be read.
_MARKED, _TYPE, _HEADING = 110, 200, 550
_NARROWEST = 0.03  # of the frame's height; a person seen edge-on could be a pole
_SHOWN, _WHOLE = 0.6, 0.8  # of an actor's outline, out of the frame or not: to be marked, and for its details
_WINDOW = 48  # pixels on each side of the picture in which an outline is measured
# Of `host.CAR_PAINTS`. Silvers and greys have none, since shade turns one into another.
_COLOURS = (*["white"] * 3, *[None] * 4, "black", "black", "red", "red", "blue", "blue", "green", "yellow", "orange")
_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))


def _window(actor: np.ndarray, camera: Camera) -> tuple[Camera, float] | None:
    """A small camera that frames an actor's box, and the area of its pixels in the real one's."""
    along, across = geometry.directions(actor["heading"] + np.array([0, np.pi / 2]))
    axes = np.array([[*along, 0], [*across, 0], [0, 0, 1]])
    corners = camera.project(xyz(actor) + (_CORNERS * box_sizes(actor)) @ axes)
    if corners[:, 2].min() < NEAR:
        return None
    low, step = corners[:, :2].min(axis=0), np.maximum(np.ptp(corners[:, :2], axis=0), 1) / _WINDOW
    crop = np.array([[1 / step[0], 0, -low[0] / step[0]], [0, 1 / step[1], -low[1] / step[1]], [0, 0, 1]])
    return Camera(crop @ camera.intrinsics, camera.pose, (_WINDOW, _WINDOW)), float(step.prod())


def _colour(shot: Shot) -> str | None:
    """Of the only other actor in a shot."""
    paint = describe([shot])[1].reshape(-1, layout.INSTANCE_COLUMNS)[1, layout.PAINT : layout.PAINT + 3]
    return _COLOURS[np.abs(host.CAR_PAINTS - paint).sum(axis=1).argmin()]


def sightings(renderer: CpuRenderer, shot: Shot) -> list[Sighting]:
    """The largest first."""
    ids, look, found = renderer.draw([shot]).instance[0], shot.stage.look, []
    scale, empty = (len(ids) / 288) ** 2, shot.stage.only(0, 0)
    reach = min(MAX_RANGE, 0.7 / max(shot.stage.header[layout.HAZE], 1e-6))  # where haze has halved the contrast
    reach = min(reach, 25.0) if look.time == "night" else reach
    numbers, counts = np.unique(ids[ids > 0], return_counts=True)
    for number, count in sorted(zip(numbers.tolist(), counts.tolist(), strict=True), key=lambda pair: -pair[1]):
        row = int(np.argmax(shot.actors["id"] == number))
        actor, area = shot.actors[row], count / scale
        near = np.hypot(*(xy(actor) - xy(shot.actors[0]))) < reach
        window = _window(actor, shot.camera) if row and near and area >= _MARKED and actor["kind"] in NOUNS else None
        if window is None:
            continue
        alone = Shot(empty, shot.actors[[0, row]], window[0], rider=0)
        share = count / max(int((renderer.draw([alone]).instance == number).sum()) * window[1], 1)
        if share >= _SHOWN:
            rows, columns = ndimage.find_objects((ids == number).view(np.uint8))[0]
            whole, lit = share >= _WHOLE, look.time == "day" and look.weather != "fog"
            painted = lit and actor["kind"] == Kind.CAR and area >= _HEADING
            # A person's front and back differ by only a few pixels.
            faces = bool(actor["kind"] >= Kind.CAR) and area >= _HEADING * (
                4 if actor["kind"] == Kind.PEDESTRIAN else 1
            )
            typed = area >= _TYPE and columns.stop - columns.start >= _NARROWEST * len(ids)
            bounds = (columns.start, rows.start, columns.stop, rows.stop)
            found.append(Sighting(number, bounds, _colour(alone) if painted else None, whole and faces, typed))
    return found
