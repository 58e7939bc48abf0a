"""Which actors a picture shows well enough to ask about."""

import itertools

import numpy as np
from scipy import ndimage

from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import CAR_PAINTS, Shot, actor_paints
from dreamland.renderers.scenery.stage import Stage
from dreamland.vqa.marks import REFERENCE_HEIGHT, Bounds
from dreamland.vqa.situations import NOUNS, Sighting
from dreamland.world import geometry
from dreamland.world.actors import box_sizes, xy, xyz
from dreamland.world.camera import NEAR, Camera
from dreamland.world.semantics import SemanticClass

_MAX_RANGE = 75.0  # m
_NIGHT_RANGE = 25.0  # m
# The pixels that an actor needs, in a frame of `REFERENCE_HEIGHT`.
_PIXELS_FOR_MARK = 110
_PIXELS_FOR_TYPE = 200
_PIXELS_FOR_DETAIL = 550  # its heading, or its colour
_PIXELS_FOR_PERSONS_HEADING = 2200  # a person's front and back differ little
_MIN_WIDTH_FOR_TYPE = 0.03  # of the frame's height; a person seen edge-on could be a pole
# The share of an actor's outline that must be in sight: neither hidden nor out of the frame.
_SHARE_FOR_MARK = 0.6
_SHARE_FOR_HEADING = 0.8
_CLOSE_UP_SIDE = 48  # pixels of the picture in which an outline is measured
_WITHOUT_HEADING = (SemanticClass.TRAFFIC_CONE, SemanticClass.BARRIER)
# One for each of `CAR_PAINTS`. Silvers and greys have none, since shade turns one into another.
_PAINT_NAMES = (
    *("white", "white", "white", None, None, None, None, "black"),
    *("black", "red", "red", "blue", "blue", "green", "yellow", "orange"),
)
_UNIT_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))


def _range_of_sight(stage: Stage) -> float:
    """In m."""
    half_contrast = 0.7 / max(stage.lighting.haze, 1e-6)  # where haze has halved the contrast
    return min(_NIGHT_RANGE if stage.look.time == "night" else _MAX_RANGE, half_contrast)


def _close_up(actor: np.ndarray, camera: Camera) -> tuple[Camera, float] | None:
    """A small camera that frames an actor's box, and the area of its pixels in the real one's.

    There is none if the box reaches behind the camera.
    """
    along, across = geometry.directions(actor["heading"] + np.array([0, np.pi / 2]))
    axes = np.array([[*along, 0], [*across, 0], [0, 0, 1]])
    columns, rows, depths = camera.project(xyz(actor) + (_UNIT_CORNERS * box_sizes(actor)) @ axes).T
    if depths.min() < NEAR:
        return None
    pixel_width = max(np.ptp(columns), 1) / _CLOSE_UP_SIDE
    pixel_height = max(np.ptp(rows), 1) / _CLOSE_UP_SIDE
    crop = np.array(
        [
            [1 / pixel_width, 0, -columns.min() / pixel_width],
            [0, 1 / pixel_height, -rows.min() / pixel_height],
            [0, 0, 1],
        ]
    )
    close_up = Camera(crop @ camera.intrinsics, camera.pose, (_CLOSE_UP_SIDE, _CLOSE_UP_SIDE))
    return close_up, float(pixel_width * pixel_height)


def _paint_name(shot: Shot) -> str | None:
    """Of the second actor, in a shot that has only the ego and that one."""
    paint = actor_paints(shot.stage, shot.actors)[1]
    return _PAINT_NAMES[np.abs(CAR_PAINTS - paint).sum(axis=1).argmin()]


def _shows_heading(kind: SemanticClass, pixels: float, share_in_sight: float) -> bool:
    needed = _PIXELS_FOR_PERSONS_HEADING if kind == SemanticClass.PEDESTRIAN else _PIXELS_FOR_DETAIL
    return kind not in _WITHOUT_HEADING and pixels >= needed and share_in_sight >= _SHARE_FOR_HEADING


def sightings(renderer: CpuRenderer, shot: Shot) -> list[Sighting]:
    """The actors that can be marked in a shot whose camera rides on the ego. The largest in the picture comes first."""
    instances = renderer.draw([shot]).instance[0]
    frame_height = len(instances)
    range_of_sight = _range_of_sight(shot.stage)
    is_bright = shot.stage.look.time == "day" and shot.stage.look.weather != "fog"
    empty_stage = shot.stage.without_scenery()
    ego = shot.actors[shot.rider]
    actor_ids, counts = np.unique(instances[instances > 0], return_counts=True)
    pixel_counts = dict(zip(actor_ids.tolist(), counts.tolist(), strict=True))

    found = []
    for actor_id in sorted(pixel_counts, key=pixel_counts.__getitem__, reverse=True):
        row = int(np.argmax(shot.actors["id"] == actor_id))
        actor = shot.actors[row]
        kind = SemanticClass(int(actor["kind"]))
        pixels = pixel_counts[actor_id] / (frame_height / REFERENCE_HEIGHT) ** 2
        distance = np.hypot(*(xy(actor) - xy(ego)))
        if row == shot.rider or kind not in NOUNS or pixels < _PIXELS_FOR_MARK or distance >= range_of_sight:
            continue
        close_up = _close_up(actor, shot.camera)
        if close_up is None:
            continue
        camera, pixel_area = close_up
        alone = Shot(empty_stage, shot.actors[[shot.rider, row]], camera, rider=0)
        outline_pixels = int((renderer.draw([alone]).instance == actor_id).sum()) * pixel_area
        share_in_sight = pixel_counts[actor_id] / max(outline_pixels, 1)
        if share_in_sight < _SHARE_FOR_MARK:
            continue
        (slices,) = ndimage.find_objects((instances == actor_id).view(np.uint8))
        bounds = Bounds.of(*slices)
        shows_paint = is_bright and kind == SemanticClass.CAR and pixels >= _PIXELS_FOR_DETAIL
        sighting = Sighting(
            actor_id,
            bounds,
            colour=_paint_name(alone) if shows_paint else None,
            shows_heading=_shows_heading(kind, pixels, share_in_sight),
            shows_type=pixels >= _PIXELS_FOR_TYPE and bounds.width >= _MIN_WIDTH_FOR_TYPE * frame_height,
        )
        found.append(sighting)
    return found
