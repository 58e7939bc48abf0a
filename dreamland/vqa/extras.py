"""Bystanders for a frame. Simulated traffic alone is too sparse and too much alike to ask all 30 types about."""

import numpy as np

from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import Shot
from dreamland.vqa import measures
from dreamland.world import geometry
from dreamland.world.actors import ACTOR, footprint_sizes, xy
from dreamland.world.camera import Camera
from dreamland.world.semantics import SemanticClass as Kind

_ROAD = (Kind.ROAD, Kind.LANE_MARKING, Kind.CROSSWALK)
_OPEN = (*_ROAD, Kind.SIDEWALK, Kind.TERRAIN)
_CAST = (  # class; length, width and height; how often it is tried; the ground that it stands on; its range in m
    (Kind.CAR, (4.6, 1.85, 1.45), 4.0, _ROAD, 42),
    (Kind.CAR, (4.2, 1.8, 1.55), 2.0, _ROAD, 42),
    (Kind.CAR, (4.7, 1.9, 1.75), 2.0, _ROAD, 42),
    (Kind.TRUCK, (6.8, 2.3, 3.0), 1.5, _ROAD, 55),
    (Kind.BUS, (11.0, 2.5, 3.1), 2.0, _ROAD, 55),
    (Kind.MOTORCYCLE, (2.1, 0.8, 1.6), 0.8, _ROAD, 20),
    (Kind.BICYCLE, (1.75, 0.6, 1.75), 1.0, (*_ROAD, Kind.SIDEWALK), 20),
    (Kind.PEDESTRIAN, (0.7, 0.7, 1.75), 1.2, _OPEN, 20),
    (Kind.TRAFFIC_CONE, (0.4, 0.4, 0.7), 0.6, _OPEN, 11),
    (Kind.BARRIER, (0.3, 2.0, 1.0), 0.6, _OPEN, 20),
)
_SHARES = np.array([entry[2] for entry in _CAST]) / sum(entry[2] for entry in _CAST)
_TRIES, _SPACE, _COVER = 150, 0.5, 0.2  # the m between boxes; the share of its width that one may hide of another
_FIRST_ID = 60_000
_FOOTPRINT = np.array([(x, y) for x in (-0.5, -0.25, 0, 0.25, 0.5) for y in (-0.5, 0, 0.5)])


def _footprint(box: np.ndarray, camera: Camera) -> np.ndarray:
    """Pixel x, pixel y and depth of points under a box."""
    points = box[:2] + (_FOOTPRINT * box[3:]) @ geometry.directions(box[2] + np.array([0, np.pi / 2]))
    return camera.project(np.column_stack([points, np.zeros(len(points))]))


def _heading(place: np.ndarray, route: np.ndarray, kind: Kind, rng: np.random.Generator) -> float:
    """Mostly along the road, either way."""
    if kind == Kind.PEDESTRIAN or rng.random() < 0.3:
        return rng.uniform(-np.pi, np.pi)
    nearest = min(int(np.hypot(*(route - place).T).argmin()), len(route) - 2)
    return float(geometry.headings(route[nearest + 1] - route[nearest])) + np.pi / 2 * rng.choice([0, 0, 0, 2, 2, 1, 3])


def with_extras(renderer: CpuRenderer, shot: Shot, route: np.ndarray, count: int, rng: np.random.Generator) -> Shot:
    """Stand up to `count` more actors on ground that the camera sees, clear of all others."""
    layers, (height, width), table = renderer.draw([shot])[0], shot.camera.size, shot.actors
    ego, spans, first_id = table[0], np.empty((0, 2)), max(_FIRST_ID, int(table["id"].max()) + 1)
    route = geometry.points_along(route, np.arange(0, geometry.arc_lengths(route)[-1] + 2, 2.0))
    for _ in range(_TRIES):
        if len(spans) == count:
            break
        kind, size, _, grounds, reach = _CAST[rng.choice(len(_CAST), p=_SHARES)]
        bearing = rng.uniform(-0.55, 0.55) if rng.random() < 0.9 else rng.normal(0, 0.02)
        place = xy(ego) + rng.uniform(5, reach) * geometry.directions(ego["heading"] + bearing)
        box = np.array([*place, _heading(place, route, kind, rng), *size[:2]])
        x, y, depth = _footprint(box, shot.camera).T
        if depth.min() < 1 or x.min() < 0 or x.max() >= width or y.max() >= height:
            continue
        overlap = np.minimum(spans[:, 1], x.max()) - np.maximum(spans[:, 0], x.min())
        hides = (overlap > _COVER * np.minimum(np.diff(spans)[:, 0], np.ptp(x))).any() or np.ptp(x) > width / 3
        if hides or not np.isin(layers.semantic[y.astype(int), x.astype(int)], grounds).all():
            continue
        if (
            measures.separation(box, np.column_stack([xy(table), table["heading"], footprint_sizes(table)])).min()
            > _SPACE
        ):
            row = (first_id + len(spans), kind, *place, size[2] / 2, box[2], *size, 0, 0)
            table, spans = np.append(table, np.array(row, ACTOR)), np.vstack([spans, (x.min(), x.max())])
    return shot._replace(actors=table)
