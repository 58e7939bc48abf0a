"""`DreamlandCityNav-v0`."""

from dataclasses import dataclass
from typing import Any

from dreamland.core import checks
from dreamland.envs.options import WRAPPER_OPTIONS, Options
from dreamland.envs.single import SingleEnv
from dreamland.envs.vector import BatchEnv
from dreamland.simulators.protocol import Simulator

DIFFICULTIES, ROBOTS = ("easy", "medium", "hard", "mixed"), ("disc", "car")
MAX_PEDESTRIANS = 1000


@dataclass
class CityOptions(Options):
    """docs/navigation.md describes each."""

    city: Any = 0
    pedestrians: int = 0
    difficulty: str = "mixed"
    robot: str = "disc"
    horizon: int | None = 2000
    crash_done: bool = False
    discrete_action: bool = False

    slow_resets = False
    reset_options = ("start", "goal")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.settings:
            checks.choice("option", name, (*WRAPPER_OPTIONS, *self.names()))
        checks.integer("pedestrians", self.pedestrians, 0, MAX_PEDESTRIANS)
        checks.choice("difficulty", self.difficulty, DIFFICULTIES)
        checks.choice("robot", self.robot, ROBOTS)
        if self.horizon is not None:
            checks.integer("horizon", self.horizon, 1)
        for name in ("crash_done", "discrete_action"):
            if not isinstance(getattr(self, name), bool):
                raise ValueError(f"{name} must be True or False, not {getattr(self, name)!r}.")

    def start_simulator(self, stepping: int = 1) -> Simulator:
        from dreamland.simulators.robot.arena import arena_of
        from dreamland.simulators.robot.simulator import CitySimulator

        return CitySimulator(arena_of(0 if self.city is None else self.city), self)


class CityNavEnv(SingleEnv):
    """Take a wheeled robot to a point in an UrbanWorld city. docs/navigation.md has the options and the measures.

    Action:
        Turn (positive is left) and speed (negative reverses), each from -1 to 1, held for 0.1 s.
    Observation:
        The driving env's channels. `state` is the robot's motion, and the goal's bearing and distance.
    Reward:
        The metres gained along the shortest path, with a bonus on arrival and a penalty for touching anything.
    Start:
        A seed starts a stream of trips. `options={"start": (x, y), "goal": (x, y)}` gives one of your own.
    End:
        Terminated within 0.5 m of the goal, and truncated after `horizon` steps.
    """

    options_type = CityOptions

    @property
    def goal(self) -> tuple[float, float]:
        return self.session.run.simulator.trip.goal  # type: ignore[attr-defined]

    @property
    def free_space(self) -> Any:
        """The city's `FreeSpace`, for planners."""
        return self.session.simulator.arena.space  # type: ignore[attr-defined]


class CityNavVectorEnv(BatchEnv):
    options_type = CityOptions
