"""The way to a goal, from wherever a robot has got to."""

import math

import numpy as np

from dreamland.cities.space import FreeSpace, field
from dreamland.world import geometry

_SIGHT_RANGE = 30.0  # m


class Guide:
    """It searches again only when it loses sight of its path.

    Args:
        space: the city's.
        goal: x and y.
        radius: of the disc that paths are planned for, in metres.
        sight_radius: of the disc that must be able to slide straight to a point, for that to count as in sight.
        path: the way (N, 2) from the start, if it is known.
    """

    def __init__(
        self, space: FreeSpace, goal: np.ndarray, radius: float, sight_radius: float, path: np.ndarray | None = None
    ) -> None:
        self._space = space
        self._goal = goal
        self._radius = radius
        self._sight_radius = sight_radius
        self._follow(goal[None] if path is None else path)

    def _follow(self, path: np.ndarray) -> None:
        along = geometry.arc_lengths(path)
        self._path = np.ascontiguousarray(path)
        self._remaining = (along[-1] - along).tolist()  # m from each point to the goal

    def _last_in_sight(self, x: float, y: float) -> int:
        return field.last_in_sight(self._space.field, x, y, self._path, self._sight_radius, _SIGHT_RANGE)

    def next(self, x: float, y: float) -> tuple[np.ndarray, float]:
        """The point to head for, and the distance to the goal through it."""
        number = self._last_in_sight(x, y)
        if number < 0:
            mesh = self._space.mesh(self._radius)
            path = mesh.shortest(mesh.nearest(np.array([x, y])), mesh.nearest(self._goal))
            if path is not None:
                self._follow(np.concatenate([path, [self._goal]]))
            number = max(self._last_in_sight(x, y), 0)
        # The points before it are dropped, or the robot could turn back to one.
        self._path = self._path[number:]
        self._remaining = self._remaining[number:]
        return self._path[0], math.dist((x, y), self._path[0]) + self._remaining[0]
