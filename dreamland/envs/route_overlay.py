"""Each env's route, painted on its view from above."""

import math

import numpy as np

from dreamland.core.compiling import compiled, shared
from dreamland.world import geometry
from dreamland.world.camera import TOP_DOWN_SPAN
from dreamland.world.layers import Layers
from dreamland.world.semantics import SemanticClass

ROUTE_COLOUR = (255, 0, 255)  # which nothing in a street has
_HALF_WIDTH = 0.5  # m
_THINNEST = 0.71  # pixels of half width, so that the line has no gaps in a small frame
_SPACING = 2.0  # m between a route's points, at most


class Routes:
    """The routes of N envs.

    Attributes:
        points: float32 (N, P, 2). A shorter route repeats its last point.
    """

    def __init__(self, count: int) -> None:
        self.points = np.zeros((count, 1, 2), np.float32)

    def set(self, env: int, route: np.ndarray) -> None:
        """Give an env a new route (n, 2)."""
        length = geometry.arc_lengths(route)[-1]
        count = math.ceil(length / _SPACING) + 1
        if count > self.points.shape[1]:
            self.points = _padded(self.points, count)
        self.points[env, :count] = geometry.points_along(route, np.linspace(0, length, count))
        self.points[env, count:] = self.points[env, count - 1]


def joined_routes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Two arrays like `Routes.points`, as one."""
    longest = max(first.shape[1], second.shape[1])
    return np.concatenate([_padded(first, longest), _padded(second, longest)])


def _padded(points: np.ndarray, count: int) -> np.ndarray:
    return np.pad(points, ((0, 0), (0, count - points.shape[1]), (0, 0)), mode="edge")


def paint_routes(views: Layers, routes: np.ndarray, egos: np.ndarray) -> None:
    """Paint on the images in place, under road users and obstacles. Only the places of the pixels go to a GPU.

    Args:
        views: N frames from `top_down_mount`.
        routes: (N, P, 2).
        egos: (N,), the actors that the cameras ride on.
    """
    _, height, width = views.semantic.shape
    poses = np.column_stack([egos["x"], egos["y"], egos["heading"]])
    pixels = _route_pixels(routes, poses, height, width)
    colour = np.array(ROUTE_COLOUR, np.uint8)
    if not isinstance(views.image, np.ndarray):
        import torch

        pixels = torch.as_tensor(pixels, device=views.image.device)
        colour = torch.as_tensor(colour, device=views.image.device)  # type: ignore[assignment]
    uncovered = pixels[views.semantic.reshape(-1)[pixels] < int(SemanticClass.TRAFFIC_LIGHT)]
    views.image[uncovered // (height * width), uncovered // width % height, uncovered % width] = colour


@compiled
def _route_pixels(routes: np.ndarray, poses: np.ndarray, height: int, width: int) -> np.ndarray:
    """The flat indices, among N frames, of the pixels on each frame's route. Some are given twice."""
    scale = height / TOP_DOWN_SPAN  # pixels in a metre
    radius = max(_HALF_WIDTH * scale, _THINNEST)
    reach = radius + _SPACING * scale
    pixels = []
    for env in range(len(routes)):
        x, y, heading = poses[env]
        cos = math.cos(heading) * scale
        sin = math.sin(heading) * scale
        last_row = 0.0
        last_column = 0.0
        for point in range(routes.shape[1]):
            east = routes[env, point, 0] - x
            north = routes[env, point, 1] - y
            row = (height - 1) / 2 - (east * cos + north * sin)  # whole at a pixel's centre
            column = (width - 1) / 2 - (north * cos - east * sin)
            in_view = -reach < row < height + reach and -reach < column < width + reach
            if in_view and point > 0 and (row != last_row or column != last_column):
                for pixel_row in _span(last_row, row, radius, height):
                    for pixel_column in _span(last_column, column, radius, width):
                        if _is_near(
                            pixel_row - row, pixel_column - column, last_row - row, last_column - column, radius
                        ):
                            pixels.append((env * height + pixel_row) * width + pixel_column)
            last_row = row
            last_column = column
    return np.array(pixels, np.int64)


@shared
def _span(start: float, end: float, margin: float, size: int) -> range:
    """The pixels of one axis that lie between two places, or within a margin of them."""
    return range(max(math.ceil(min(start, end) - margin), 0), min(math.floor(max(start, end) + margin) + 1, size))


@shared
def _is_near(x: float, y: float, end_x: float, end_y: float, radius: float) -> bool:
    """Whether a point is within a radius of the segment from the origin to an end."""
    share = min(max((x * end_x + y * end_y) / (end_x**2 + end_y**2), 0.0), 1.0)
    return (x - share * end_x) ** 2 + (y - share * end_y) ** 2 <= radius**2
