"""Looking at a city: from the air, from its streets, and in flight."""

import math
from collections.abc import Iterator
from contextlib import closing

import numpy as np
import shapely
from PIL import Image
from scipy.spatial import KDTree
from tqdm import trange

from dreamland.cities.city import City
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
_AERIAL_FOV, _CANDIDATES, _LOOK = math.radians(45), 400, 60.0
_BATCH = 4  # frames, which the renderer shares among cores
Size = tuple[int, int]


def aerial_camera(layout: Layout, size: Size, turn: float = 0.0, nearness: float = 1.0) -> Camera:
    """From the south at a `turn` of 0, so that north is at the top, as on the map."""
    low, high = np.reshape(layout.bounds, (2, 2))
    reach = (
        max((high - low)[0] * 0.6, (high - low)[1] * 0.5 * size[1] / size[0], 60) / math.tan(_AERIAL_FOV / 2) / nearness
    )
    target, rise = np.append((low + high) / 2, -0.04 * reach), math.radians(52)
    way = np.array([math.sin(turn) * math.cos(rise), -math.cos(turn) * math.cos(rise), math.sin(rise)])
    return looking(target + reach * way, target, size, _AERIAL_FOV, 4 * reach + 1000)


def street_poses(layout: Layout, count: int, seed: int = 0) -> np.ndarray:
    """Rows of x, y and heading, outside every building, with an open view ahead and mostly with buildings near."""
    rng, total = np.random.default_rng(seed), max(_CANDIDATES, 4 * count)
    lines = [road.line for road in carriageways(layout) if road.kind != "service"]
    if lines:
        chosen = rng.choice(np.array(lines), total, p=shapely.length(lines) / shapely.length(lines).sum())
        along = rng.uniform(0, shapely.length(chosen) - 0.3)
        points, ahead = (shapely.get_coordinates(shapely.line_interpolate_point(chosen, along + d)) for d in (0, 3))
        heading = geometry.headings(ahead - points) + np.pi * rng.integers(2, size=total)
    else:
        points, heading = (
            rng.uniform(layout.bounds[:2], layout.bounds[2:], (8 * total, 2)),
            rng.uniform(0, 2 * np.pi, 8 * total),
        )
    footprints = [building.footprint for building in layout.buildings]
    ends = points + _LOOK * geometry.directions(heading)
    score = rng.random(len(points)) + 2 * shapely.contains_xy(shapely.box(*layout.bounds), *ends.T)
    if not lines:
        score += 2 * shapely.contains_xy(
            geometry.merge([a.polygon for a in layout.areas if a.kind == "roads"]), *points.T
        )
    if footprints:
        tree, centres = shapely.STRtree(footprints), KDTree(shapely.get_coordinates(shapely.centroid(footprints)))
        score += np.minimum(centres.query_ball_point((points + ends) / 2, 45, return_length=True), 4) / 4
        score[tree.query(shapely.linestrings(np.stack([points, (points + ends) / 2], axis=1)), "dwithin", 1.5)[0]] -= 4
        score[tree.query(shapely.points(points), "dwithin", 0.5)[0]] -= 10
    return np.column_stack([points, heading])[np.argsort(-score)[:count]]


def street_camera(pose: np.ndarray, size: Size, pitch: float = 0.08) -> Camera:
    x, y, heading = pose
    return looking((x, y, EYE_HEIGHT), (x + math.cos(heading), y + math.sin(heading), EYE_HEIGHT + pitch), size)


def _smooth(stage: Stage, cameras: list[Camera]) -> np.ndarray:
    """Pictures at half the cameras' size."""
    with closing(CpuRenderer()) as renderer:
        images = renderer.draw([Shot(stage, NOBODY, camera) for camera in cameras]).image
    return np.stack([np.asarray(Image.fromarray(image).reduce(2)) for image in images])


def _credited(image: np.ndarray, layout: Layout) -> np.ndarray:
    credit = layout.attribution.partition(" (")[0].replace("©", "(c)")
    return np.vstack([image[:-160], pictures.captioned(image[-160:], credit, bottom=True)]) if credit else image


def preview(city: City) -> np.ndarray:
    """The whole city from the air, above three of its streets."""
    stage, streets = city.stage(), [street_camera(pose, (480, 800)) for pose in street_poses(city.layout, 3)]
    (air,) = _smooth(stage, [aerial_camera(city.layout, (1500, 2400))])
    return np.vstack([_credited(air, city.layout), np.hstack(list(_smooth(stage, streets)))])


def _flight(layout: Layout, size: Size, frames: int) -> Iterator[Camera]:
    """Half around the city while closing in, and then along its streets."""
    for share in np.linspace(0, 1, frames // 2):
        yield aerial_camera(layout, size, math.pi * share, 1 + 1.5 * share)
    for (x, y, heading), shares in zip(
        street_poses(layout, 2), np.array_split(np.arange(frames - frames // 2), 2), strict=True
    ):
        for distance in np.linspace(0, _LOOK / 2 - 5, len(shares)):
            yield street_camera(
                np.array([x + distance * math.cos(heading), y + distance * math.sin(heading), heading]), size
            )


def write_flight(city: City, path: PathLike, size: Size = (360, 640), frames: int = 192, prompt: str = "sunny") -> None:
    stage, cameras = city.stage(prompt), list(_flight(city.layout, (2 * size[0], 2 * size[1]), frames))
    with video_writer(path, size, 24) as write:
        for start in trange(0, frames, _BATCH, desc="Filming", unit_scale=_BATCH, unit="frame"):
            for image in _smooth(stage, cameras[start : start + _BATCH]):
                write(_credited(image, city.layout))
