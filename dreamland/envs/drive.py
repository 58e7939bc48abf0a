"""`DreamlandDrive-v0`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial

from dreamland.core import checks
from dreamland.core.outputs import PathLike
from dreamland.envs.member import Member, StandingOption
from dreamland.envs.options import Options
from dreamland.envs.scenarios import Scenarios
from dreamland.envs.single import SingleEnv
from dreamland.envs.vector import BatchEnv
from dreamland.renderers.devices import cpu_count
from dreamland.simulators.adapter import EngineBatch
from dreamland.simulators.metadrive.engine import MetaDriveEngine
from dreamland.simulators.protocol import Simulator

HAZARDS = ("cut-in", "hard-brake", "pedestrian", "random")


@dataclass(kw_only=True)
class DriveOptions(Options):
    """docs/drive.md describes each."""

    scenarios: PathLike | None = None
    traffic_density: float = 0.1
    hazard: str | None = None
    python: PathLike | None = None

    settings_of = "MetaDrive"
    channel_names = (*Options.channel_names, "command")
    shows_route = True
    reset_options = (*Options.reset_options, "traffic_density", "hazard")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.traffic_density = checks.number("traffic_density", self.traffic_density, 0, 1)
        self._check_hazard(self.hazard)

    def _check_hazard(self, hazard: object) -> None:
        if hazard is not None:
            checks.choice("hazard", hazard, HAZARDS)
            if self.scenarios is not None:
                raise ValueError("Hazards are scripted on procedural roads, so hazard does not go with scenarios.")

    @cached_property
    def pool(self) -> Scenarios:
        return Scenarios(self.scenarios, self.split, self.start_seed, self.num_scenarios)

    def check_reset_options(self, given: Mapping[str, object]) -> None:
        super().check_reset_options(given)
        self._check_hazard(given.get("hazard"))
        if "traffic_density" in given:
            checks.number("traffic_density", given["traffic_density"], 0, 1)
            if self.scenarios is not None:
                raise ValueError("A recorded drive brings its traffic, so a reset cannot change traffic_density.")

    def start_simulator(self, count: int, prefetch: bool) -> Simulator:
        settings: dict[str, object] = {"horizon": self.horizon, "hazard": self.hazard}
        if self.scenarios is None:
            settings["traffic_density"] = self.traffic_density
        else:
            settings["no_traffic"] = self.traffic_density == 0  # a recording brings its traffic
        start = partial(
            MetaDriveEngine,
            settings | self.settings,
            files=self.pool.files,
            lidar="lidar" in self.channels,
            command="command" in self.channels,
            route_in_state=self.state == "full",
            python=self.python,
            poll=count < cpu_count(),
        )
        return EngineBatch(start, count, spares=prefetch)


class DriveMember(Member):
    traffic_density = StandingOption()
    hazard = StandingOption()


class DriveEnv(DriveMember, SingleEnv):
    """Drive a car to the end of its route, on MetaDrive's procedural roads or on a recorded drive.

    `gym.make("DreamlandDrive-v0")` gives this env inside `DreamObservation`. docs/drive.md lists the options.

    Action:
        Steering (positive is left) and throttle (negative brakes), each from -1 to 1, held for 0.1 s.
    Observation:
        A dict. `image` is uint8 RGB, and `state` is MetaDrive's vector of the ego's motion and route. `channels` adds
        `depth` (m along the optical axis), `semantic`, `instance`, `top_down`, which shows the route, `lidar`, and
        `command`, which is the turn to take at the next junction and the distance to it.
    Reward:
        MetaDrive's: mainly the metres gained along the route, with a bonus on arrival and a penalty for a crash or for
        leaving the road. `info` has each term under `reward_*`, MetaDrive's safety `cost`, and Bench2Drive's
        `driving_score`.
    Start:
        A seed starts a stream of scenarios and looks, and each later reset takes the next. `options={"scenario": n}`
        picks the scenario, and `prompt`, `traffic_density` and `hazard` can be given there for this episode. Setting
        the attribute of one of those three names changes it for all later episodes.
    End:
        Terminated as in MetaDrive: on arrival, off the road or, on procedural roads, in a crash. Truncated after
        `horizon` steps, 1,000 by default.
    """

    options_type = DriveOptions


class DriveVectorEnv(BatchEnv):
    """`DriveEnv` in a batch; `BatchEnv` has the vector options."""

    options_type = DriveOptions
    member_type = DriveMember
