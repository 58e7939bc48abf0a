"""A robot's trips through a city. It runs in the env's own process, since PyBullet holds any number of worlds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dreamland.cities.space import FreeSpace, field
from dreamland.cities.space.ground import ROBOT_RADIUS, ROOMY, SNUG
from dreamland.cities.space.trips import Trip
from dreamland.simulators.actions import Actions
from dreamland.simulators.adapter import Action, InfoValue, Report
from dreamland.simulators.protocol import COMMON_INFO, EpisodeRequest, SimulatorSpec
from dreamland.simulators.robot.arena import Arena
from dreamland.simulators.robot.body import (
    DT,
    HEIGHT,
    PERSON_RADIUS,
    TOP_SPEED,
    TOP_TURN,
    TURNING_RADIUS,
    Contacts,
    Robot,
)
from dreamland.simulators.robot.crowd import Crowd
from dreamland.simulators.robot.guide import Guide
from dreamland.simulators.robot.traffic import Nearest, Traffic
from dreamland.simulators.scorekeeper import NAVIGATION_INFO, Scorekeeper
from dreamland.world.actors import Actor, from_matrix, to_matrix, to_table
from dreamland.world.lanes import LONGEST_CYCLE
from dreamland.world.scene import Scene
from dreamland.world.semantics import SemanticClass

GOAL_RADIUS = 0.5  # m
PARKED_RADIUS = 0.25  # m, for a goal that has a heading
PARKED_ANGLE = 0.2  # rad
LIDAR_RAYS = 120
LIDAR_RANGE = 20.0  # m
_ARRIVAL_REWARD = 10.0
_CONTACT_PENALTY = 0.3
_STEP_PENALTY = 0.01
_LEVELS = 5  # of each control, if actions are discrete
_MOTION_SIZE = 4  # the entries that a state starts with
_STATE_SIZE = 7
_PEOPLE_IN_REACH = 1.0  # m between centres; nearer people get bodies
_WALL_IN_REACH = 0.7  # m from the robot's centre; contacts are looked for only within it
_RUNS_OVER = 1.0  # m/s; being hit by a faster vehicle ends the episode
_LIST_EVERY = 5  # steps between looks at the parked cars and the lights
_NOWHERE = np.empty((0, 2))
_REWARD_TERMS = ("reward_progress", "reward_outcome", "reward_contact", "reward_time")
_INFO = {
    **COMMON_INFO,
    **NAVIGATION_INFO,
    "crash_object": bool,
    "crash_human": bool,
    "crash_vehicle": bool,
    "distance_to_goal": float,  # m, in a straight line
    "difficulty": str,
    **dict.fromkeys(_REWARD_TERMS, float),
}


@dataclass(frozen=True)
class RobotTask:
    """docs/navigation.md describes the env's options of these names."""

    pedestrians: int
    heedless: float
    vehicles: int
    difficulty: str
    is_car: bool
    horizon: int | None
    crash_done: bool
    discrete_action: bool
    lidar: bool  # whether reports have it
    goal_in_state: bool


class _Hits(NamedTuple):
    """What the robot touched in a step."""

    object: bool = False
    person: bool = False
    vehicle: bool = False
    is_run_over: bool = False


def _hits(contacts: Contacts, vehicle: Nearest | None) -> _Hits:
    """If there is a `vehicle` in reach, the first post stood in for it."""
    if vehicle is None:
        return _Hits(object=contacts.wall, person=bool(contacts.posts))
    hit_vehicle = 0 in contacts.posts or vehicle.gap < ROBOT_RADIUS
    return _Hits(
        object=contacts.wall,
        person=any(row > 0 for row in contacts.posts),
        vehicle=hit_vehicle,
        is_run_over=hit_vehicle and vehicle.speed > _RUNS_OVER,
    )


def has_arrived(pose: Sequence[float], goal: tuple[float, float], goal_heading: float | None) -> bool:
    """Whether x, y and a heading count as at the goal. The heading is needed only if the goal has one."""
    distance = math.dist(pose[:2], goal)
    if goal_heading is None:
        return distance < GOAL_RADIUS
    return distance < PARKED_RADIUS and abs(math.remainder(pose[2] - goal_heading, math.tau)) < PARKED_ANGLE


@dataclass(eq=False)
class WalkSituation:
    """What the walking expert knows. It lasts an episode, in which the robot and the crowd move."""

    space: FreeSpace
    trip: Trip
    robot: Robot
    is_car: bool
    crowd: Crowd | None

    @cached_property
    def roomy_guide(self) -> Guide:
        """Unlike the shortest path, it keeps well clear of walls, if the trip can be made that way."""
        goal = np.array(self.trip.goal)
        if self.trip.difficulty == "narrow":
            return Guide(self.space, goal, SNUG, sight_radius=ROBOT_RADIUS + 0.1)
        mesh = self.space.mesh(ROOMY)
        if mesh.shortest(mesh.nearest(np.array(self.robot.pose[:2])), mesh.nearest(goal)) is None:
            return Guide(self.space, goal, ROBOT_RADIUS, sight_radius=0.9 * ROBOT_RADIUS)
        return Guide(self.space, goal, ROOMY, sight_radius=ROBOT_RADIUS + 0.15)


class RobotEngine:
    """An `Engine`. A request's options may hold a `start` and a `goal`, in place of its scenario's."""

    report: Report

    def __init__(self, arena: Arena, task: RobotTask) -> None:
        arena.trips.check(task.difficulty)
        if task.vehicles and not len(arena.city.lanes.lanes):
            raise ValueError("The city has no road that a car can use, so vehicles must be 0.")
        self._arena = arena
        self._task = task
        self._robot = Robot(arena.space.walls)
        self.spec = SimulatorSpec(
            actions=Actions(levels=(_LEVELS, _LEVELS) if task.discrete_action else None),
            state_size=_STATE_SIZE if task.goal_in_state else _MOTION_SIZE,
            lidar_size=LIDAR_RAYS,
            dt=DT,
            info=_INFO,
            expert="walking",
        )

    def reset(self, request: EpisodeRequest) -> Scene:
        arena = self._arena
        task = self._task
        if request.options:
            trip = arena.trips.between(request.options["start"], request.options["goal"])
        else:
            trip = arena.trips.draw(request.scenario, task.difficulty)
        self._trip = trip
        self._robot.reset(*trip.start)
        self._crowd = None
        rng = np.random.default_rng(request.seed)
        if task.pedestrians:
            self._crowd = Crowd(arena, task.pedestrians, task.heedless, trip.path, rng)
        self._start_time = rng.uniform(0, LONGEST_CYCLE)
        self._traffic = None
        if task.vehicles:
            self._traffic = Traffic(arena.city, task.vehicles, self._walkers(), self._start_time, rng)
        self._situation = WalkSituation(arena.space, trip, self._robot, task.is_car, self._crowd)
        self._guide = Guide(arena.space, np.array(trip.goal), ROBOT_RADIUS, 0.9 * ROBOT_RADIUS, trip.path)
        self._length = trip.length
        self._remaining = self._length  # m to the goal, by the shortest way
        self._scorekeeper = Scorekeeper(trip.start[:2], self._length)
        self._controls = [0.0, 0.0]
        self._steps = 0
        self._measure(_Hits())
        return replace(arena.scene, route=trip.path)

    def begin_step(self, action: Action) -> None:
        self._controls = self.spec.actions.decode(action).tolist()

    def finish_step(self) -> None:
        robot = self._robot
        steering, throttle = self._controls
        x, y, heading = robot.pose
        posts = _NOWHERE
        if self._crowd:
            self._crowd.step((x, y), (robot.speed * math.cos(heading), robot.speed * math.sin(heading)))
            gaps = np.hypot(*(self._crowd.positions - (x, y)).T)
            posts = self._crowd.positions[np.argsort(gaps)[: np.count_nonzero(gaps < _PEOPLE_IN_REACH)]]
        vehicle = self._step_traffic()
        if vehicle:
            posts = np.concatenate([[vehicle.centre], posts])
        if self._crowd or self._traffic:
            robot.place_posts(posts)
        may_touch = len(posts) > 0 or self._arena.space.clearance(x, y) < _WALL_IN_REACH
        turn = steering * (robot.speed / TURNING_RADIUS if self._task.is_car else TOP_TURN)
        contacts = robot.step(throttle * TOP_SPEED, turn, may_touch)
        self._steps += 1
        self._measure(_hits(contacts, vehicle))

    def _people(self) -> np.ndarray:
        return self._crowd.positions if self._crowd else _NOWHERE

    def _walkers(self) -> np.ndarray:
        """(N, 2): the robot, and then the people."""
        return np.concatenate([[self._robot.pose[:2]], self._people()])

    def _step_traffic(self) -> Nearest | None:
        """Returns the nearest vehicle, if the robot could touch it."""
        if not self._traffic:
            return None
        self._traffic.step(self._walkers())
        x, y, _ = self._robot.pose
        vehicle = self._traffic.nearest(x, y, PERSON_RADIUS)
        return vehicle if vehicle and vehicle.gap < _WALL_IN_REACH else None

    def _measure(self, hits: _Hits) -> None:
        """Make the report of where the robot now is."""
        task = self._task
        x, y, _ = self._robot.pose
        people = self._people()
        nearest = float(np.hypot(*(people - (x, y)).T).min()) if self._crowd else math.inf
        distance = math.dist((x, y), self._trip.goal)
        arrived = has_arrived(self._robot.pose, self._trip.goal, self._trip.goal_heading) and not hits.is_run_over
        crash = hits.object or hits.person or hits.vehicle
        _, remaining = self._guide.next(x, y)
        terms = self._reward_terms(self._remaining - remaining, arrived, crash)
        self._remaining = remaining
        info: dict[str, InfoValue] = {
            **self._scorekeeper.note((x, y), arrived, crash, nearest - ROBOT_RADIUS - PERSON_RADIUS),
            **terms,
            "arrive_dest": arrived,
            "crash": crash,
            "crash_object": hits.object,
            "crash_human": hits.person,
            "crash_vehicle": hits.vehicle,
            "cost": float(crash),
            "route_completion": 1 - remaining / max(self._length, 1e-6),
            "distance_to_goal": distance,
            "difficulty": self._trip.difficulty,
        }
        self.report = Report(
            actors=self._actors(),
            state=self._state(distance),
            lidar=self._lidar(people) if task.lidar else None,
            reward=sum(terms.values()),
            terminated=self._steps > 0 and (arrived or hits.is_run_over or (crash and task.crash_done)),
            truncated=task.horizon is not None and self._steps >= task.horizon,
            info=info,
        )

    def _reward_terms(self, gained: float, arrived: bool, crash: bool) -> dict[str, float]:
        if self._steps == 0:
            return dict.fromkeys(_REWARD_TERMS, 0.0)
        return {
            "reward_progress": gained,
            "reward_outcome": _ARRIVAL_REWARD if arrived else 0.0,
            "reward_contact": -_CONTACT_PENALTY if crash else 0.0,
            "reward_time": -_STEP_PENALTY,
        }

    def _state(self, distance: float) -> np.ndarray:
        robot = self._robot
        x, y, heading = robot.pose
        goal_x, goal_y = self._trip.goal
        bearing = math.atan2(goal_y - y, goal_x - x) - heading
        signed = [robot.speed / TOP_SPEED, robot.turn / TOP_TURN, *self._controls, math.cos(bearing), math.sin(bearing)]
        state = [min(max(value / 2 + 0.5, 0.0), 1.0) for value in signed]
        state.append(distance / (distance + 10))
        return np.array(state[: self.spec.state_size], np.float32)

    def _lidar(self, people: np.ndarray) -> np.ndarray:
        discs = np.full((len(people), 3), PERSON_RADIUS)  # x, y, radius
        discs[:, :2] = people
        ranges = field.cast(self._arena.space.field, *self._robot.pose, LIDAR_RAYS, LIDAR_RANGE, discs)
        if self._traffic:
            self._traffic.shorten_rays(ranges, self._robot.pose)
        return (ranges / LIDAR_RANGE).astype(np.float32)

    def _actors(self) -> np.ndarray:
        x, y, heading = self._robot.pose
        if self._steps % _LIST_EVERY == 0:
            self._fixtures = self._arena.fixtures.near(x, y, self._start_time + self._steps * DT)
        robot = Actor(1, SemanticClass.ROBOT, (x, y, HEIGHT / 2), heading, (0.7, 0.6, HEIGHT), abs(self._robot.speed))
        tables = [to_table([robot])]
        if self._crowd:
            tables.append(self._crowd.table())
        if self._traffic:
            tables.append(self._traffic.table)
        tables.append(self._fixtures)
        return from_matrix(np.concatenate([to_matrix(table) for table in tables]))  # quicker than joining records

    def situation(self) -> WalkSituation:
        return self._situation

    def close(self) -> None:
        self._robot.close()
