"""OMPL's sampling planners, with continuous collision checks."""

import math
import operator
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, pairwise, repeat
from typing import Any

import numpy as np

from dreamland.agents.planning.protocol import Budget, Plan, Problem
from dreamland.core import checks

checks.require("ompl", "nav")
from ompl import base, geometric, util  # noqa: E402

PLANNERS = {
    "rrt": geometric.RRT,
    "rrtconnect": geometric.RRTConnect,
    "rrtstar": geometric.RRTstar,
    "informedrrtstar": geometric.InformedRRTstar,
    "bitstar": geometric.BITstar,
}
_RANGE = 8.0  # m that a tree grows at once; OMPL's default, a fifth of the city, nearly always ends in a wall
_WINDOWS = (
    (0.6, 0.4),
    (2.0, 0.7),
    (math.inf, 1.0),
)  # a margin in lengths of the trip, and the budget's share by its end
_LEAST_MARGIN = 25.0  # m
_LEAST_STRIDE, _CAR_SPACING = 0.03, 0.1  # m
_GOAL_HEADINGS = 8
_MOST_EDGES = 20_000  # of a tree, that are kept
Check = Callable[[float, float, float, float, float], bool]


def _validator(space: Any, check: Callable[[Any, Any, Any], bool]) -> Any:
    """It gets a `SpaceInformation` of its own: with the planner's, the two would keep each other alive for good."""
    return type("Validator", (base.MotionValidator,), {"checkMotion": check})(base.SpaceInformation(space))


class _Clock:
    """Reads the time, or counts the planner's iterations."""

    def __init__(self, budget: Budget) -> None:
        self.start = time.perf_counter()
        self._zero = 0.0 if budget.iterations else self.start
        self._span = float(budget.iterations or budget.seconds)
        self._readings: Iterator[float] = count(1.0) if budget.iterations else iter(time.perf_counter, -1.0)

    def past(self, share: float) -> Callable[[], bool]:
        """A test of whether that share of the budget is spent. It runs at each iteration, so it has no Python frame."""
        return map(operator.lt, repeat(self._zero + share * self._span), self._readings).__next__


class _Disc:
    """Straight motions in the plane."""

    def __init__(self, problem: Problem, is_clear: Check) -> None:
        radius, clearance = problem.radius, problem.space.clearance
        self.space, self._problem = base.RealVectorStateSpace(2), problem
        self.is_valid = lambda state: clearance(state[0], state[1]) >= radius
        self.check = lambda _, a, b: is_clear(a[0], a[1], b[0], b[1], radius)

    def ends(self, information: Any) -> list[Any]:
        states = [information.allocState() for _ in range(2)]
        for state, point in zip(states, (self._problem.start, self._problem.goal), strict=True):
            state[0], state[1] = point[:2]
        return states

    def row(self, state: Any) -> tuple[float, ...]:
        return state[0], state[1]

    def rows(self, states: list[Any]) -> list[tuple[float, ...]]:
        return [self.row(state) for state in states]


class _Car:
    """Reeds-Shepp curves. A check strides along one by the room that it has, so it can pass over no wall."""

    def __init__(self, problem: Problem) -> None:
        self.space, self._problem = base.ReedsSheppStateSpace(problem.turning_radius), problem
        space, clearance, radius = self.space, problem.space.clearance, problem.radius
        self._between = between = space.allocState()
        self.is_valid = lambda state: clearance(state.getX(), state.getY()) >= radius

        def check(_: Any, a: Any, b: Any) -> bool:
            length, along = space.distance(a, b), 0.0
            room = clearance(a.getX(), a.getY()) - radius
            while room >= _LEAST_STRIDE and (along := along + room) < length:
                space.interpolate(a, b, along / length, between)
                room = clearance(between.getX(), between.getY()) - radius
            return room >= _LEAST_STRIDE

        self.check = check

    def ends(self, information: Any) -> list[Any]:
        """The start, and the goal at several headings."""
        goals = [(*self._problem.goal, math.tau * n / _GOAL_HEADINGS) for n in range(_GOAL_HEADINGS)]
        states = []
        for x, y, heading in (self._problem.start, *goals):
            states.append(state := information.allocState())
            state.setXY(x, y)
            state.setYaw((heading + math.pi) % math.tau - math.pi)
        return states

    def row(self, state: Any) -> tuple[float, ...]:
        return state.getX(), state.getY(), state.getYaw()

    def rows(self, states: list[Any]) -> list[tuple[float, ...]]:
        rows = [self.row(states[0])]
        for a, b in pairwise(states):
            for share in np.linspace(0, 1, math.ceil(self.space.distance(a, b) / _CAR_SPACING) + 1)[1:].tolist():
                self.space.interpolate(a, b, share, self._between)
                rows.append(self.row(self._between))
        return rows


class OmplPlanner:
    """A `Planner`. It samples near the trip at first, and more widely if that finds no path in a share of the budget.

    Args:
        name: one of `PLANNERS`. The first two stop at their first path; the rest improve it until the budget ends.
        simplify: whether to shorten the path afterwards.
        is_clear: in place of the `FreeSpace`'s, for a disc.
    """

    def __init__(self, name: str = "rrt", simplify: bool = True, is_clear: Check | None = None) -> None:
        self._kind = PLANNERS[checks.choice("planner", name.lower().replace("*", "star").replace("-", ""), PLANNERS)]
        self._simplify, self._is_clear = simplify, is_clear

    def plan(self, problem: Problem, budget: Budget, seed: int) -> Plan:
        level = util.getLogLevel()
        util.setLogLevel(util.LOG_NONE)  # reseeding works, but logs an error
        try:
            util.RNG.setSeed(checks.integer("seed", seed) % (2**31 - 1) + 1)  # it ignores 0
            clock = _Clock(budget)
            ends, city = np.array([problem.start[:2], problem.goal]), np.reshape(problem.space.bounds, (2, 2))
            for margin, share in _WINDOWS:
                reach = margin * max(math.dist(*ends), 1) + _LEAST_MARGIN
                window = np.clip([ends.min(axis=0) - reach, ends.max(axis=0) + reach], *city)
                whole = (window == city).all()
                plan = self._attempt(problem, window, clock, 1.0 if whole else share)
                if plan.path is not None or whole:
                    break
            return plan
        finally:
            util.setLogLevel(level)

    def _attempt(self, problem: Problem, window: np.ndarray, clock: _Clock, share: float) -> Plan:
        robot = _Car(problem) if problem.turning_radius else _Disc(problem, self._is_clear or problem.space.is_clear)
        bounds = base.RealVectorBounds(2)
        for axis, (low, high) in enumerate(window.T.tolist()):
            bounds.setLow(axis, low)
            bounds.setHigh(axis, high)
        robot.space.setBounds(bounds)
        information = base.SpaceInformation(robot.space)
        information.setStateValidityChecker(robot.is_valid)
        passed: list[tuple] = []

        def noting(_: Any, a: Any, b: Any) -> bool:
            if clear := robot.check(_, a, b):
                passed.append((robot.row(a)[:2], robot.row(b)[:2]))
            return clear

        # BIT* never frees a tree that it has reported, so its edges are noted as they pass the check.
        notes = self._kind is geometric.BITstar
        information.setMotionValidator(_validator(robot.space, noting if notes else robot.check))
        information.setup()
        definition, (first, *goals) = base.ProblemDefinition(information), robot.ends(information)
        definition.addStartState(first)
        goal = base.GoalStates(information)
        for state in goals:
            goal.addState(state)
        definition.setGoal(goal)
        definition.setOptimizationObjective(base.PathLengthOptimizationObjective(information))
        planner = self._kind(information)
        found: list[float] = []  # when it first had a path
        if hasattr(planner, "setRange"):
            planner.setRange(_RANGE * (3 if hasattr(planner, "bestCost") else 1))
        planner.setProblemDefinition(definition)
        planner.setup()

        gives_up, ends = clock.past(share), clock.past(1.0)

        def improving() -> bool:
            if not found and planner.bestCost().value() < math.inf:
                found.append(time.perf_counter())
            return ends() if found else gives_up()

        planner.solve(base.PlannerTerminationCondition(improving if hasattr(planner, "bestCost") else gives_up))
        found.append(time.perf_counter())
        tree = partial(np.array, passed[:_MOST_EDGES]) if notes else partial(_tree, planner, information, robot)
        if not definition.hasExactSolution():
            return Plan(None, None, tree)
        path = definition.getSolutionPath()
        if self._simplify:
            simplifier = geometric.PathSimplifier(information)
            for _ in range(4):  # a fixed number of rounds, so that a seed repeats
                simplifier.reduceVertices(path, 60, 30, 1.0)
                simplifier.partialShortcutPath(path, 150, 80, 0.5)
            simplifier.reduceVertices(path, 60, 30, 0.2)
        return Plan(np.array(robot.rows(path.getStates())), found[0] - clock.start, tree)


def _tree(planner: Any, information: Any, robot: _Disc | _Car) -> np.ndarray:
    data = base.PlannerData(information)
    planner.getPlannerData(data)
    points = np.array([robot.row(data.getVertex(n).getState())[:2] for n in range(data.numVertices())]).reshape(-1, 2)
    edges = [(n, other) for n in range(min(len(points), _MOST_EDGES)) for other in data.getEdges(n)]
    return points[np.array(edges, int).reshape(-1, 2)]
