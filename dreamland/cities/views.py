"""Looking at a city: from the air, from its streets, and in flight."""

import math
from collections.abc import Iterator
from contextlib import closing

import numpy as np
import shapely
from PIL import Image
from scipy.spatial import KDTree
from tqdm import trange

from dreamland.cities.contents import Contents
from dreamland.cities.layout import Layout
from dreamland.cities.meshing.streets import carriageways
from dreamland.core.outputs import PathLike, video_writer
from dreamland.renderers import pictures
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import Shot
from dreamland.renderers.scenery.stage import Stage
from dreamland.world import geometry
from dreamland.world.actors import NOBODY
from dreamland.world.camera import Camera, looking

EYE_HEIGHT = 1.7  # m
_UPWARD_SLOPE = 0.08  # at which a street camera looks
_AERIAL_FOV = math.radians(45)
_AERIAL_ELEVATION = math.radians(52)
_CANDIDATES = 400  # street poses, of which the best are taken
_SIGHT = 60.0  # m ahead that make a street's view
_BATCH = 4  # frames, which the renderer shares among cores
_FRAMES_A_SECOND = 24
_CREDIT_ROWS = 160  # at the bottom of a picture; the caption's size follows from them
Size = tuple[int, int]  # height, width


def aerial_camera(layout: Layout, size: Size, turn: float = 0.0, nearness: float = 1.0) -> Camera:
    """A camera that sees the whole city at a `nearness` of 1. At a `turn` of 0 radians, north is at the top."""
    low, high = np.reshape(layout.bounds, (2, 2))
    east_west, north_south = high - low
    rows, columns = size
    half_view = max(east_west * 0.6, north_south * 0.5 * columns / rows, 60)
    distance = half_view / math.tan(_AERIAL_FOV / 2) / nearness
    target = np.append((low + high) / 2, -0.04 * distance)
    level = math.cos(_AERIAL_ELEVATION)
    towards_the_eye = np.array([math.sin(turn) * level, -math.cos(turn) * level, math.sin(_AERIAL_ELEVATION)])
    return looking(target + distance * towards_the_eye, target, size, _AERIAL_FOV, 4 * distance + 1000)


def _along_streets(streets: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Points (N, 2) on some lines, and headings (N,) either way along them."""
    lengths = shapely.length(streets)
    chosen = rng.choice(streets, count, p=lengths / lengths.sum())
    along = rng.uniform(0, shapely.length(chosen) - 0.3)
    points = shapely.get_coordinates(shapely.line_interpolate_point(chosen, along))
    ahead = shapely.get_coordinates(shapely.line_interpolate_point(chosen, along + 3))
    return points, geometry.headings(ahead - points) + np.pi * rng.integers(2, size=count)


def _building_scores(layout: Layout, points: np.ndarray, looked_at: np.ndarray) -> np.ndarray:
    """Up to 1 for buildings near the point that is looked at; far less for one in the way, or around the eye."""
    footprints = [building.footprint for building in layout.buildings]
    centres = KDTree(shapely.get_coordinates(shapely.centroid(footprints)))
    scores = np.minimum(centres.query_ball_point(looked_at, 45, return_length=True), 4) / 4
    tree = shapely.STRtree(footprints)
    blocked, _ = tree.query(shapely.linestrings(np.stack([points, looked_at], axis=1)), "dwithin", 1.5)
    indoors, _ = tree.query(shapely.points(points), "dwithin", 0.5)
    scores[blocked] -= 4
    scores[indoors] -= 10
    return scores


def street_poses(layout: Layout, count: int) -> np.ndarray:
    """Rows of x, y and heading, outside every building, with an open view ahead and mostly with buildings near."""
    rng = np.random.default_rng(0)
    candidates = max(_CANDIDATES, 4 * count)
    streets = [road.line for road in carriageways(layout) if road.kind != "service"]
    if streets:
        points, headings = _along_streets(np.array(streets), candidates, rng)
    else:
        low, high = np.reshape(layout.bounds, (2, 2))
        points = rng.uniform(low, high, (8 * candidates, 2))
        headings = rng.uniform(0, 2 * np.pi, 8 * candidates)
    ends = points + _SIGHT * geometry.directions(headings)
    scores = rng.random(len(points))
    scores[shapely.contains_xy(shapely.box(*layout.bounds), ends)] += 2
    if not streets:
        paved = geometry.merge([area.polygon for area in layout.areas if area.kind == "roads"])
        scores[shapely.contains_xy(paved, points)] += 2
    if layout.buildings:
        scores += _building_scores(layout, points, looked_at=(points + ends) / 2)
    return np.column_stack([points, headings])[np.argsort(-scores)[:count]]


def street_camera(pose: np.ndarray, size: Size) -> Camera:
    """At eye height, from x, y and a heading."""
    x, y, heading = pose
    target = (x + math.cos(heading), y + math.sin(heading), EYE_HEIGHT + _UPWARD_SLOPE)
    return looking((x, y, EYE_HEIGHT), target, size)


def _smooth_pictures(stage: Stage, cameras: list[Camera]) -> list[np.ndarray]:
    """At half the cameras' size."""
    with closing(CpuRenderer()) as renderer:
        images = renderer.draw([Shot(stage, NOBODY, camera) for camera in cameras]).image
    return [np.asarray(Image.fromarray(image).reduce(2)) for image in images]


def _credited(image: np.ndarray, layout: Layout) -> np.ndarray:
    credit, _, _ = layout.attribution.partition(" (")  # without its link
    if not credit:
        return image
    bottom = pictures.captioned(image[-_CREDIT_ROWS:], credit.replace("©", "(c)"), bottom=True)
    return np.vstack([image[:-_CREDIT_ROWS], bottom])


def preview(city: Contents) -> np.ndarray:
    """An RGB picture of the whole city from the air, above three of its streets."""
    stage = city.stage()
    (air,) = _smooth_pictures(stage, [aerial_camera(city.layout, (1500, 2400))])
    streets = _smooth_pictures(stage, [street_camera(pose, (480, 800)) for pose in street_poses(city.layout, 3)])
    return np.vstack([_credited(air, city.layout), np.hstack(streets)])


def _flight(layout: Layout, size: Size, frames: int) -> Iterator[Camera]:
    """Half around the city while closing in, and then along two of its streets."""
    in_the_air = frames // 2
    for share in np.linspace(0, 1, in_the_air):
        yield aerial_camera(layout, size, turn=math.pi * share, nearness=1 + 1.5 * share)
    walks = np.array_split(np.arange(in_the_air, frames), 2)
    for pose, walk in zip(street_poses(layout, 2), walks, strict=True):
        forwards = np.append(geometry.directions(pose[2]), 0)
        for distance in np.linspace(0, _SIGHT / 2 - 5, len(walk)):
            yield street_camera(pose + distance * forwards, size)


def write_flight(city: Contents, path: PathLike, size: Size = (360, 640), frames: int = 192) -> None:
    """Write a video of a flight over the city and through it."""
    stage = city.stage()
    rows, columns = size
    cameras = list(_flight(city.layout, (2 * rows, 2 * columns), frames))
    with video_writer(path, size, _FRAMES_A_SECOND) as write:
        for start in trange(0, frames, _BATCH, desc="Filming", unit_scale=_BATCH, unit="frame"):
            for image in _smooth_pictures(stage, cameras[start : start + _BATCH]):
                write(_credited(image, city.layout))
