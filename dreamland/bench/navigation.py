"""The city env's physics, and RRT's collision checks beside shapely's and PyBullet's."""

import math
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import gymnasium as gym
import numpy as np
import shapely

from dreamland.agents import expert_action
from dreamland.bench.results import Result
from dreamland.core import checks

_RADIUS = 0.5  # m


def _stepping(trips: int, **options: Any) -> tuple[float, np.ndarray]:
    """Steps a second, and each reset's milliseconds. The expert's own time is left out."""
    resets, seconds, steps = [], 0.0, 0
    with gym.make("DreamlandCityNav-v0", device="cpu", **options) as env:
        env.reset(seed=0)
        env.step((0, 0))
        for scenario in range(trips):
            start = time.perf_counter()
            env.reset(seed=scenario, options={"scenario": scenario})
            resets.append(time.perf_counter() - start)
            for _ in range(150):
                action, start = expert_action(env), time.perf_counter()
                ended = env.step(action)[2]
                seconds, steps = seconds + time.perf_counter() - start, steps + 1
                if ended:
                    break
    return steps / seconds, 1000 * np.array(resets)


def _by_shapely(space: Any) -> Any:
    room = space.room(_RADIUS)
    shapely.prepare(room)
    return lambda x0, y0, x1, y1, _: bool(shapely.contains_properly(room, shapely.linestrings([(x0, y0), (x1, y1)])))


def _by_bullet(walls: np.ndarray) -> tuple[Any, Any]:
    """The distance from the walls' meshes to a ball every radius along the way. Returns the world too."""
    from dreamland.simulators.robot.body import Robot, bullet

    world = Robot(walls)
    on = {"physicsClientId": world.client}
    ball = bullet.createCollisionShape(bullet.GEOM_SPHERE, radius=_RADIUS, **on)

    def is_clear(x0: float, y0: float, x1: float, y1: float, _: float) -> bool:
        count = math.ceil(math.hypot(x1 - x0, y1 - y0) / _RADIUS)
        for step in range(count, 0, -1):
            place = (x0 + (x1 - x0) * step / count, y0 + (y1 - y0) * step / count, 1.0)
            for body in world.walls:
                if bullet.getClosestPoints(-1, body, 0, collisionShapeA=ball, collisionShapePositionA=place, **on):
                    return False
        return True

    return is_clear, world


def navigation(trips: int) -> Iterator[Result]:
    checks.require("pybullet", "nav")
    from dreamland.agents.planning import Budget, OmplPlanner, Problem
    from dreamland.simulators.robot.arena import arena_of

    yield Result("City, physics alone", _stepping(trips, channels=())[0], "steps/s", target=1000)
    yield Result("City, lidar and 20 pedestrians", _stepping(trips, channels="lidar", pedestrians=20)[0], "steps/s")
    rate, resets = _stepping(trips)
    yield Result("City, realtime", rate, "steps/s")
    yield Result("City, mean reset with its frame", float(resets.mean()), "ms", target=50, at_most=True)
    yield Result("City, slowest reset", float(resets.max()), "ms")
    arena = arena_of(0)
    by_bullet, world = _by_bullet(arena.space.walls)
    planners = [OmplPlanner("rrt", False, is_clear=check) for check in (None, _by_shapely(arena.space), by_bullet)]
    seconds = np.zeros(len(planners))
    with closing(world):
        for number in range(3 * trips):  # one seed grows the same tree with each, but for motions that graze a wall
            trip = arena.trips.draw(number, "mixed")
            for place, planner in enumerate(planners):
                start = time.perf_counter()
                planner.plan(Problem(arena.space, trip.start, trip.goal, _RADIUS), Budget(iterations=100_000), number)
                seconds[place] += time.perf_counter() - start
    ours, theirs, bullets = (3 * trips / seconds).tolist()
    yield Result("RRT's first path", ours, "paths/s", "Prepared shapely", theirs, 2.5)
    yield Result("RRT's first path", ours, "paths/s", "PyBullet's closest points", bullets)
