"""A robot's trips through a city. It runs in the env's own process, since PyBullet holds any number of worlds."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from dreamland.cities.space import field as F
from dreamland.cities.space.trips import ROBOT_RADIUS
from dreamland.simulators.protocol import Frame, Start, action_space
from dreamland.simulators.robot import body as R
from dreamland.simulators.robot.arena import Arena
from dreamland.simulators.robot.crowd import Crowd
from dreamland.simulators.scorekeeper import Scorekeeper
from dreamland.world import geometry
from dreamland.world.actors import ACTOR
from dreamland.world.semantics import SemanticClass

GOAL_RADIUS = 0.5  # m
LIDAR_RAYS, LIDAR_RANGE = 120, 20.0  # m
_ARRIVAL_REWARD, _CONTACT_PENALTY, _STEP_PENALTY = 10.0, 0.3, 0.01
_LEVELS = 5
_NOBODY = np.empty((0, 2))


class Guide:
    """The way to a goal from wherever the robot has got to. It searches again only when it loses sight of its path."""

    def __init__(
        self, arena: Arena, radius: float, sight: float, goal: np.ndarray, path: np.ndarray | None = None
    ) -> None:
        self._space, self._radius, self._sight, self._goal = arena.space, radius, sight, goal
        self._follow(goal[None] if path is None else path)

    def _follow(self, path: np.ndarray) -> None:
        along = geometry.arc_lengths(path)
        self._path, self._rest = np.ascontiguousarray(path), (along[-1] - along).tolist()

    def next(self, x: float, y: float) -> tuple[np.ndarray, float]:
        """The point to head for, and the distance to the goal through it."""
        number = F.last_in_sight(self._space.field, x, y, self._path, self._sight, 30.0)
        if number < 0:
            mesh = self._space.mesh(self._radius)
            path = mesh.shortest(mesh.nearest(np.array([x, y])), mesh.nearest(self._goal))
            if path is not None:
                self._follow(np.concatenate([path, [self._goal]]))
            number = max(F.last_in_sight(self._space.field, x, y, self._path, self._sight, 30.0), 0)
        self._path, self._rest = self._path[number:], self._rest[number:]  # or it could turn back to an earlier one
        return self._path[0], math.dist((x, y), self._path[0]) + self._rest[0]


class CitySimulator:
    """A `Simulator`. The options are `CityOptions`."""

    lidar_size, dt = LIDAR_RAYS, R.DT

    def __init__(self, arena: Arena, options: Any) -> None:
        arena.trips.check(options.difficulty)
        if options.pedestrians:
            arena.walkways  # noqa: B018 (built now, rather than in the first reset)
        self.arena, self.options, self.robot = arena, options, R.Robot(arena.space.walls)
        self.state_size = 7 if options.state == "full" else 4
        self.levels = [_LEVELS] * 2 if options.discrete_action else None
        self.action_space = action_space(self.levels)

    def reset(self, scenario: int, seed: int, **task: Any) -> Start:
        trips, options = self.arena.trips, self.options
        if len(task) == 1:
            raise ValueError("Give reset() both a start and a goal, or neither.")
        self.trip = trip = trips.between(**task) if task else trips.draw(scenario, options.difficulty)
        self.robot.reset(*trip.start)
        self.crowd = None
        if options.pedestrians:
            self.crowd = Crowd(self.arena, options.pedestrians, trip.path, np.random.default_rng(seed))
        self._guide = Guide(self.arena, ROBOT_RADIUS, 0.9 * ROBOT_RADIUS, np.array(trip.goal), trip.path)
        self.experts_guide: Guide | None = None
        self._length = self._left = trip.length
        self._score, self._action, self._steps = Scorekeeper(*trip.start[:2], self._length), (0.0, 0.0), 0
        frame = self._frame(False, False)._replace(reward=0.0, terminated=False)
        return Start(replace(self.arena.city.scene, route=trip.path), frame)

    def begin_step(self, action: Any) -> None:
        if self.levels:
            action = [2 * level / (_LEVELS - 1) - 1 for level in divmod(action, _LEVELS)[::-1]]
        self._action = (min(max(action[0], -1.0), 1.0), min(max(action[1], -1.0), 1.0))

    def finish_step(self) -> Frame:
        robot, (steering, throttle), near = self.robot, self._action, _NOBODY
        x, y, heading = robot.pose
        if self.crowd:
            self.crowd.step((x, y), (robot.speed * math.cos(heading), robot.speed * math.sin(heading)))
            gaps = np.hypot(*(self.crowd.positions - (x, y)).T)
            robot.show(near := self.crowd.positions[np.argsort(gaps)[: np.count_nonzero(gaps < 1.0)]])
        turn = steering * (robot.speed / R.TURNING_RADIUS if self.options.robot == "car" else R.TOP_TURN)
        self._steps += 1
        return self._frame(
            *robot.step(throttle * R.TOP_SPEED, turn, len(near) > 0 or self.arena.space.clearance(x, y) < 0.7)
        )

    def _frame(self, hit_object: bool, hit_person: bool) -> Frame:
        robot, options, (x, y, heading) = self.robot, self.options, self.robot.pose
        people = self.crowd.positions if self.crowd else _NOBODY
        nearest = float(np.hypot(*(people - (x, y)).T).min()) if self.crowd else math.inf
        east, north = self.trip.goal[0] - x, self.trip.goal[1] - y
        distance, bearing, crash = math.hypot(east, north), math.atan2(north, east) - heading, hit_object or hit_person
        arrived, before, self._left = distance < GOAL_RADIUS, self._left, self._guide.next(x, y)[1]
        reward = before - self._left + _ARRIVAL_REWARD * arrived - _CONTACT_PENALTY * crash - _STEP_PENALTY
        info = self._score.note(x, y, arrived, crash, nearest - ROBOT_RADIUS - R.PERSON_RADIUS)
        info |= {"arrive_dest": arrived, "crash": crash, "crash_object": hit_object, "crash_human": hit_person}
        info |= {"cost": float(crash), "route_completion": 1 - self._left / max(self._length, 1e-6)}
        info |= {"distance_to_goal": distance, "difficulty": self.trip.difficulty}
        signed = (
            robot.speed / R.TOP_SPEED,
            robot.turn / R.TOP_TURN,
            *self._action,
            math.cos(bearing),
            math.sin(bearing),
        )
        state = [*(min(max(value / 2 + 0.5, 0.0), 1.0) for value in signed), distance / (distance + 10)]
        table = np.array(
            [(1, SemanticClass.ROBOT, x, y, R.HEIGHT / 2, heading, 0.7, 0.6, R.HEIGHT, abs(robot.speed), 0)], ACTOR
        )
        lidar = None
        if "lidar" in options.channels:
            discs = np.insert(people, 2, R.PERSON_RADIUS, axis=1) if self.crowd else np.empty((0, 3))
            ranges = F.cast(self.arena.space.field, x, y, heading, LIDAR_RAYS, LIDAR_RANGE, discs)
            lidar = (ranges / LIDAR_RANGE).astype(np.float32)
        return Frame(
            np.concatenate([table, self.crowd.table()]) if self.crowd else table,
            np.array(state[: self.state_size], np.float32),
            lidar,
            reward,
            arrived or (crash and options.crash_done),
            options.horizon is not None and self._steps >= options.horizon,
            info,
        )

    def close(self) -> None:
        self.robot.close()
