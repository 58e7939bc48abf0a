"""How far a drive in MetaDrive has come, and what it has scored."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from dreamland.simulators import driving_score as scores
from dreamland.simulators.adapter import InfoValue, Report
from dreamland.simulators.commands import RouteJunction, command_at
from dreamland.simulators.metadrive.situation import Course
from dreamland.simulators.recordings.junctions import StopLine
from dreamland.world import geometry

_SPACING = 0.5  # m between the points of a route that the ego is compared with
_REACH = 60  # such points ahead and behind, so that a route may pass one place twice
_CONTACT_GAP = 1.0  # s apart, after which a touch is a new collision; a scraping car bounces off and on
_COLLISIONS = {
    "crash_human": scores.HIT_PERSON,
    "crash_vehicle": scores.HIT_VEHICLE,
    "crash_object": scores.HIT_OBJECT,
    "crash_building": scores.HIT_OBJECT,
}


class Progress:
    """Adds to the reports of one episode what its worker does not know.

    Args:
        course: the episode's.
        junctions: those on the route, if reports are to have the command.
        stop_lines: those on the route, if it is a recorded one.
    """

    def __init__(
        self, course: Course, junctions: Sequence[RouteJunction] | None, stop_lines: Sequence[StopLine] | None = None
    ) -> None:
        self._junctions = junctions
        self._is_recorded = stop_lines is not None
        self._lines_ahead = list(stop_lines or ())
        self._follower = RouteFollower(course.scene.route)
        self._scorer = DrivingScorer(course.dt)

    def completed(self, report: Report, step: int) -> Report:
        """The report of each step in turn, with its command, and with `driving_score` and `red_light` in its info."""
        info = report.info
        command = None
        if self._is_recorded:
            info["red_light"] = False
        if self._junctions is not None or self._lines_ahead:
            ego = report.actors[0]
            along = self._follower.locate(float(ego["x"]), float(ego["y"]))
            if self._junctions is not None:
                command = command_at(along, self._junctions, self._follower.length)
            if self._lines_ahead and along >= self._lines_ahead[0].along:
                red = self._lines_ahead.pop(0).red
                info["red_light"] = bool(red[min(step, len(red) - 1)])  # after the recording ends, lights hold
        info["driving_score"] = self._scorer.note(info)
        return report._replace(command=command)


class RouteFollower:
    """Follows the ego along a route (N, 2), from near its start."""

    def __init__(self, route: np.ndarray) -> None:
        self.length = float(geometry.arc_lengths(route)[-1])
        self._distances = np.linspace(0, self.length, math.ceil(self.length / _SPACING) + 2)
        self._points = geometry.points_along(route, self._distances)
        self._nearest = 0

    def locate(self, x: float, y: float) -> float:
        """The metres along the route to the ego's new place."""
        first = max(self._nearest - _REACH, 0)
        offsets = self._points[first : self._nearest + _REACH] - (x, y)
        self._nearest = first + int(np.einsum("ij,ij->i", offsets, offsets).argmin())
        start = min(self._nearest, len(self._points) - 2)
        piece_x, piece_y = (self._points[start + 1] - self._points[start]).tolist()
        start_x, start_y = self._points[start].tolist()
        piece_length = max(math.hypot(piece_x, piece_y), 1e-9)
        beyond = ((x - start_x) * piece_x + (y - start_y) * piece_y) / piece_length
        return float(self._distances[start]) + min(max(beyond, -_SPACING), _SPACING)


class DrivingScorer:
    """Keeps one episode's driving score, from each step's `info`. A step lasts `dt` seconds."""

    def __init__(self, dt: float) -> None:
        self._dt = dt
        self._time = 0.0
        self._last_touch = dict.fromkeys(_COLLISIONS, -math.inf)  # s
        self._completion = 0.0
        self._penalty = 1.0
        self._outside_lanes = 0.0

    def note(self, info: Mapping[str, InfoValue]) -> float:
        """The score so far. Call it after the reset and after each step."""
        self._time += self._dt
        for kind, factor in _COLLISIONS.items():
            if info[kind]:
                if self._time - self._last_touch[kind] > _CONTACT_GAP + self._dt:
                    self._penalty *= factor
                self._last_touch[kind] = self._time
        if info.get("red_light"):
            self._penalty *= scores.RED_LIGHT
        completion = max(float(info["route_completion"]), self._completion)
        if info["out_of_road"]:
            self._outside_lanes += completion - self._completion
        self._completion = completion
        return scores.driving_score(1.0 if info["arrive_dest"] else completion, self._penalty, self._outside_lanes)
