"""Bystanders for a frame. Simulated traffic alone is too sparse and too much alike to ask all 30 types about."""

from typing import NamedTuple

import numpy as np

from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import Shot
from dreamland.vqa.measures import Box, separation
from dreamland.world import geometry
from dreamland.world.actors import Actor, footprint_sizes, to_table, xy
from dreamland.world.camera import Camera
from dreamland.world.semantics import SemanticClass


class _Model(NamedTuple):
    """A sort of bystander."""

    kind: SemanticClass
    size: tuple[float, float, float]  # length, width and height, in m
    weight: float  # how often it is tried
    grounds: tuple[SemanticClass, ...]  # that it may stand on
    max_distance: float  # m from the ego


_ROAD = (SemanticClass.ROAD, SemanticClass.LANE_MARKING, SemanticClass.CROSSWALK)
_PAVED = (*_ROAD, SemanticClass.SIDEWALK)
_OPEN = (*_PAVED, SemanticClass.TERRAIN)
_MODELS = (
    _Model(SemanticClass.CAR, (4.6, 1.85, 1.45), weight=4.0, grounds=_ROAD, max_distance=42),
    _Model(SemanticClass.CAR, (4.2, 1.8, 1.55), weight=2.0, grounds=_ROAD, max_distance=42),
    _Model(SemanticClass.CAR, (4.7, 1.9, 1.75), weight=2.0, grounds=_ROAD, max_distance=42),
    _Model(SemanticClass.TRUCK, (6.8, 2.3, 3.0), weight=1.5, grounds=_ROAD, max_distance=55),
    _Model(SemanticClass.BUS, (11.0, 2.5, 3.1), weight=2.0, grounds=_ROAD, max_distance=55),
    _Model(SemanticClass.MOTORCYCLE, (2.1, 0.8, 1.6), weight=0.8, grounds=_ROAD, max_distance=20),
    _Model(SemanticClass.BICYCLE, (1.75, 0.6, 1.75), weight=1.0, grounds=_PAVED, max_distance=20),
    _Model(SemanticClass.PEDESTRIAN, (0.7, 0.7, 1.75), weight=1.2, grounds=_OPEN, max_distance=20),
    _Model(SemanticClass.TRAFFIC_CONE, (0.4, 0.4, 0.7), weight=0.6, grounds=_OPEN, max_distance=11),
    _Model(SemanticClass.BARRIER, (0.3, 2.0, 1.0), weight=0.6, grounds=_OPEN, max_distance=20),
)
_PROBABILITIES = np.array([model.weight for model in _MODELS]) / sum(model.weight for model in _MODELS)
_TRIES = 150  # for a frame
_MIN_DISTANCE = 5.0  # m from the ego
_MAX_BEARING = 0.55  # radians to either side
_CLEARANCE = 0.5  # m between boxes
_MAX_HIDDEN = 0.2  # the share of one bystander's width in the picture that another may cover
_ROUTE_SPACING = 2.0  # m
_QUARTER_TURNS = (0, 0, 0, 2, 2, 1, 3)  # from the route's direction: mostly with it or against it
_FIRST_ID = 60_000
# Points under a box, in its lengths and widths from its centre.
_FOOTPRINT = np.array([(x, y) for x in (-0.5, -0.25, 0, 0.25, 0.5) for y in (-0.5, 0, 0.5)])


class _Span(NamedTuple):
    """The columns of the picture that a bystander stands on."""

    left: float
    right: float

    def hides(self, other: "_Span") -> bool:
        overlap = min(self.right, other.right) - max(self.left, other.left)
        return overlap > _MAX_HIDDEN * min(self.right - self.left, other.right - other.left)


def _random_box(model: _Model, ego: np.ndarray, route: np.ndarray, rng: np.random.Generator) -> Box:
    """A place and a heading in the world. One in ten is right ahead, since questions about crashes need that."""
    bearing = rng.uniform(-_MAX_BEARING, _MAX_BEARING) if rng.random() < 0.9 else rng.normal(0, 0.02)
    place = xy(ego) + rng.uniform(_MIN_DISTANCE, model.max_distance) * geometry.directions(ego["heading"] + bearing)
    if model.kind == SemanticClass.PEDESTRIAN or rng.random() < 0.3:
        heading = rng.uniform(-np.pi, np.pi)
    else:
        nearest = min(int(np.hypot(*(route - place).T).argmin()), len(route) - 2)
        route_heading = float(geometry.headings(route[nearest + 1] - route[nearest]))
        heading = route_heading + np.pi / 2 * rng.choice(_QUARTER_TURNS)
    x, y = place
    length, width, _ = model.size
    return Box(x, y, heading, length, width)


def _span_on_ground(box: Box, model: _Model, camera: Camera, semantic: np.ndarray) -> _Span | None:
    """A box's span, if the picture shows the right ground all under it and it takes up a third of that at most."""
    axes = geometry.directions(box.heading + np.array([0, np.pi / 2]))
    points = (box.x, box.y) + (_FOOTPRINT * (box.length, box.width)) @ axes
    columns, rows, depths = camera.project(np.column_stack([points, np.zeros(len(points))])).T
    height, width = camera.size
    if depths.min() < 1 or columns.min() < 0 or columns.max() >= width or rows.max() >= height:
        return None
    if np.ptp(columns) > width / 3 or not np.isin(semantic[rows.astype(int), columns.astype(int)], model.grounds).all():
        return None
    return _Span(columns.min(), columns.max())


def with_bystanders(renderer: CpuRenderer, shot: Shot, route: np.ndarray, count: int, rng: np.random.Generator) -> Shot:
    """Stand more actors on ground that the camera sees, clear of all others.

    Args:
        renderer: It finds the ground.
        shot: Its camera must ride on the ego.
        route: The ego's (points, 2), along which most vehicles are turned.
        count: The most that are added.
        rng: It chooses what stands where.
    """
    semantic = renderer.draw([shot])[0].semantic
    actors = shot.actors
    first_id = max(_FIRST_ID, int(actors["id"].max()) + 1)
    route_length = geometry.arc_lengths(route)[-1]
    route = geometry.points_along(route, np.arange(0, route_length + _ROUTE_SPACING, _ROUTE_SPACING))
    spans: list[_Span] = []
    for _ in range(_TRIES):
        if len(spans) == count:
            break
        model = _MODELS[rng.choice(len(_MODELS), p=_PROBABILITIES)]
        box = _random_box(model, actors[shot.rider], route, rng)
        span = _span_on_ground(box, model, shot.camera, semantic)
        if span is None or any(span.hides(other) for other in spans):
            continue
        other_boxes = np.column_stack([xy(actors), actors["heading"], footprint_sizes(actors)])
        if separation(box, other_boxes).min() > _CLEARANCE:
            _, _, height = model.size
            bystander = Actor(first_id + len(spans), model.kind, (box.x, box.y, height / 2), box.heading, model.size)
            actors = np.append(actors, to_table([bystander]))
            spans.append(span)
    return shot._replace(actors=actors)
