"""`DreamlandDrive-v0`."""

from dataclasses import dataclass

from dreamland.core import checks
from dreamland.core.outputs import PathLike
from dreamland.envs.options import Options
from dreamland.envs.single import SingleEnv
from dreamland.envs.vector import BatchEnv
from dreamland.renderers.devices import cpu_count
from dreamland.simulators.metadrive.simulator import MetaDrive

DEFAULT_HORIZON = 1000  # steps; MetaDrive has no limit, so a car that stood still would never finish
HAZARDS = ("cut-in", "hard-brake", "pedestrian", "random")


@dataclass
class DriveOptions(Options):
    """docs/drive.md describes each."""

    scenarios: PathLike | None = None
    hazard: str | None = None
    python: PathLike | None = None

    def __post_init__(self) -> None:
        if self.hazard is not None and checks.choice("hazard", self.hazard, HAZARDS) and self.scenarios is not None:
            raise ValueError("Hazards are scripted on procedural roads, so hazard does not go with scenarios.")
        super().__post_init__()
        if self.scenarios is not None and "traffic_density" in self.settings:
            # A recording brings its traffic, so the only density to choose is none.
            self.settings.setdefault(
                "no_traffic", checks.number("traffic_density", self.settings.pop("traffic_density"), 0, 1) == 0
            )

    def recordings(self) -> PathLike | None:
        return self.scenarios

    def start_simulator(self, stepping: int = 1) -> MetaDrive:
        """`stepping` is how many simulators will step at once."""
        settings = {"horizon": DEFAULT_HORIZON, "hazard": self.hazard, **self.settings}
        try:
            return MetaDrive(
                settings,
                self.pool.files,
                "lidar" in self.channels,
                self.state == "full",
                self.python,
                stepping < cpu_count(),
            )
        except ValueError as error:
            raise self.explained(error, "MetaDrive") from None


class DriveEnv(SingleEnv):
    """Drive a car to the end of its route, on MetaDrive's procedural roads or on a recorded drive.

    `gym.make("DreamlandDrive-v0")` gives this env inside `DreamObservation`. docs/drive.md lists the options.

    Action:
        Steering (positive is left) and throttle (negative brakes), each from -1 to 1, held for 0.1 s.
    Observation:
        A dict. `image` is uint8 RGB, and `state` is MetaDrive's vector of the ego's motion and route. `channels` adds
        `depth` (m along the optical axis), `semantic`, `instance`, `top_down` and `lidar`.
    Reward:
        MetaDrive's: mainly the metres gained along the route, with a bonus on arrival and a penalty for a crash or for
        leaving the road. `info["cost"]` is its safety cost.
    Start:
        A seed starts a stream of scenarios and looks, and each later reset takes the next. `options={"scenario": n}`
        picks the scenario, and `options={"prompt": text}` this episode's prompt.
    End:
        Terminated as in MetaDrive: on arrival, off the road or, on procedural roads, in a crash. Truncated after
        `horizon` steps, 1,000 by default.
    """

    options_type = DriveOptions


class DriveVectorEnv(BatchEnv):
    options_type = DriveOptions
