"""OMPL's sampling planners, with continuous collision checks."""

import math
import operator
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, repeat
from typing import NamedTuple

import numpy as np

from dreamland.agents.planning.motions import CarMotions, DiscMotions, MotionCheck, Motions, SegmentCheck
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
_OPTIMISING_RANGE = 3 * _RANGE
_LEAST_MARGIN = 25.0  # m
_MOST_EDGES = 20_000  # of a tree, that are kept

Edge = tuple[tuple[float, float], tuple[float, float]]


class _Window(NamedTuple):
    """A box around the trip, in which a planner samples."""

    margin: float  # in lengths of the trip
    share: float  # of the budget, that is spent by the time it is given up


_WINDOWS = (_Window(margin=0.6, share=0.4), _Window(margin=2.0, share=0.7), _Window(margin=math.inf, share=1.0))


class _Clock:
    """Measures a budget: it reads the time, or counts the planner's iterations."""

    def __init__(self, budget: Budget) -> None:
        self.started = time.perf_counter()
        self._readings: Iterator[float]
        if budget.iterations:
            self._zero = 0.0
            self._span = float(budget.iterations)
            self._readings = count(1.0)
        else:
            self._zero = self.started
            self._span = float(budget.seconds)
            self._readings = iter(time.perf_counter, math.inf)

    def past(self, share: float) -> Callable[[], bool]:
        """A test of whether that share of the budget is spent. It runs at each iteration, so it has no Python frame."""
        deadline = self._zero + share * self._span
        return map(operator.lt, repeat(deadline), self._readings).__next__


class OmplPlanner:
    """A `Planner`. It samples near the trip at first, and more widely if that finds no path in a share of the budget.

    Args:
        name: One of `PLANNERS`. The first two stop at their first path; the rest improve it until the budget ends.
        simplify: Whether to shorten the path afterwards.
        is_clear: For a disc, a check to use in place of the `FreeSpace`'s.
    """

    def __init__(self, name: str = "rrt", simplify: bool = True, is_clear: SegmentCheck | None = None) -> None:
        plain_name = name.lower().replace("*", "star").replace("-", "")
        self._planner_class = PLANNERS[checks.choice("planner", plain_name, PLANNERS)]
        self._simplify = simplify
        self._is_clear = is_clear

    def plan(self, problem: Problem, budget: Budget, seed: int) -> Plan:
        """Look for a path. OMPL has one seed for a process, so plan in one thread."""
        log_level = util.getLogLevel()
        util.setLogLevel(util.LOG_NONE)  # reseeding works, but logs an error
        try:
            util.RNG.setSeed(checks.integer("seed", seed) % (2**31 - 1) + 1)  # it ignores 0
            return self._plan_in_windows(problem, _Clock(budget))
        finally:
            util.setLogLevel(log_level)

    def _plan_in_windows(self, problem: Problem, clock: _Clock) -> Plan:
        x, y, *_ = problem.start
        ends = np.array([(x, y), problem.goal])
        length = max(math.dist(*ends), 1)
        city = np.reshape(problem.space.bounds, (2, 2))
        for window in _WINDOWS:
            reach = window.margin * length + _LEAST_MARGIN
            box = np.clip([ends.min(axis=0) - reach, ends.max(axis=0) + reach], *city)
            is_whole_city = (box == city).all()
            plan = self._plan_in_box(problem, box, clock, share=1.0 if is_whole_city else window.share)
            if plan.path is not None or is_whole_city:
                break
        return plan

    def _plan_in_box(self, problem: Problem, box: np.ndarray, clock: _Clock, share: float) -> Plan:
        """`box` is its lowest and highest corner, (2, 2). With no path by `share` of the budget, this gives up."""
        motions: Motions
        if problem.turning_radius:
            motions = CarMotions(problem)
        else:
            motions = DiscMotions(problem, self._is_clear or problem.space.is_clear)

        # BIT* never frees a tree that it has reported, so its edges are noted as they pass the check.
        notes_edges = self._planner_class is geometric.BITstar
        edges: list[Edge] = []
        check_motion = _noting_edges(motions, edges) if notes_edges else motions.check_motion

        information = _space_information(motions, box, check_motion)
        definition = _problem_definition(motions, information)
        planner = self._planner_class(information)
        found_at = _solve(planner, definition, clock, share)

        tree: Callable[[], np.ndarray]
        if notes_edges:
            tree = partial(np.array, edges[:_MOST_EDGES])
        else:
            tree = partial(_explored_edges, planner, information, motions)
        if not definition.hasExactSolution():
            return Plan(path=None, tree=tree)
        path = definition.getSolutionPath()
        if self._simplify:
            _shorten(path, information)
        return Plan(path=motions.path(path.getStates()), first_seconds=found_at - clock.started, tree=tree)


def _noting_edges(motions: Motions, edges: list[Edge]) -> MotionCheck:
    """The motions' check, which also appends to `edges` those that pass."""

    def check_motion(validator: base.MotionValidator, start: base.State, end: base.State) -> bool:
        is_clear = motions.check_motion(validator, start, end)
        if is_clear:
            edges.append((motions.position(start), motions.position(end)))
        return is_clear

    return check_motion


def _space_information(motions: Motions, box: np.ndarray, check_motion: MotionCheck) -> base.SpaceInformation:
    bounds = base.RealVectorBounds(2)
    for axis, (low, high) in enumerate(box.T.tolist()):
        bounds.setLow(axis, low)
        bounds.setHigh(axis, high)
    motions.space.setBounds(bounds)

    class Validator(base.MotionValidator):
        checkMotion = check_motion

    information = base.SpaceInformation(motions.space)
    information.setStateValidityChecker(motions.is_valid)
    # It gets a `SpaceInformation` of its own: with the planner's, the two would keep each other alive for good.
    information.setMotionValidator(Validator(base.SpaceInformation(motions.space)))
    information.setup()
    return information


def _problem_definition(motions: Motions, information: base.SpaceInformation) -> base.ProblemDefinition:
    definition = base.ProblemDefinition(information)
    definition.addStartState(motions.start(information))
    goal = base.GoalStates(information)
    for state in motions.goals(information):
        goal.addState(state)
    definition.setGoal(goal)
    definition.setOptimizationObjective(base.PathLengthOptimizationObjective(information))
    return definition


def _solve(planner: base.Planner, definition: base.ProblemDefinition, clock: _Clock, share: float) -> float:
    """Run a planner. Returns the `time.perf_counter` at which it first had a path, or else at which it stopped."""
    optimises = hasattr(planner, "bestCost")
    if hasattr(planner, "setRange"):
        planner.setRange(_OPTIMISING_RANGE if optimises else _RANGE)
    planner.setProblemDefinition(definition)
    planner.setup()

    should_give_up = clock.past(share)
    budget_is_spent = clock.past(1.0)
    found_at = None

    def should_stop_optimising() -> bool:
        nonlocal found_at
        if found_at is None and planner.bestCost().value() < math.inf:
            found_at = time.perf_counter()
        return should_give_up() if found_at is None else budget_is_spent()

    planner.solve(base.PlannerTerminationCondition(should_stop_optimising if optimises else should_give_up))
    return time.perf_counter() if found_at is None else found_at


def _shorten(path: geometric.PathGeometric, information: base.SpaceInformation) -> None:
    # The numbers are OMPL's most steps, most steps without a gain, and the share of the path that a shortcut may span.
    simplifier = geometric.PathSimplifier(information)
    for _ in range(4):  # a fixed number of rounds, so that a seed repeats
        simplifier.reduceVertices(path, 60, 30, 1.0)
        simplifier.partialShortcutPath(path, 150, 80, 0.5)
    simplifier.reduceVertices(path, 60, 30, 0.2)


def _explored_edges(planner: base.Planner, information: base.SpaceInformation, motions: Motions) -> np.ndarray:
    """The planner's tree, as (edges, 2 ends, x and y)."""
    graph = base.PlannerData(information)
    planner.getPlannerData(graph)
    positions = [motions.position(graph.getVertex(vertex).getState()) for vertex in range(graph.numVertices())]
    edges = [(vertex, other) for vertex in range(min(len(positions), _MOST_EDGES)) for other in graph.getEdges(vertex)]
    return np.reshape(positions, (-1, 2))[np.array(edges, int).reshape(-1, 2)]
