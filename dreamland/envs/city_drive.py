"""`DreamlandCityDrive-v0`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dreamland.core import checks
from dreamland.core.outputs import PathLike
from dreamland.envs.base import BatchOwner
from dreamland.envs.drive import HAZARDS
from dreamland.envs.episodes import Bookmark
from dreamland.envs.member import Member, StandingOption
from dreamland.envs.options import Options, check_flag
from dreamland.envs.scenarios import TEST_MAPS
from dreamland.envs.single import SingleEnv
from dreamland.envs.vector import BatchEnv
from dreamland.simulators.actions import Actions
from dreamland.simulators.protocol import Simulator

if TYPE_CHECKING:  # cities and the traffic's kernels load only when such an env is made
    from dreamland.cities import City
    from dreamland.simulators.traffic.simulator import TrafficSimulator, TrafficState

MADE_UP_CITIES = {"train": 0, "test": 1000}  # their seeds
MAX_AGENTS = 256
MAX_MOVING = 1000  # vehicles in a world, and likewise people
_LEVELS = 5  # of each control, if actions are discrete


@dataclass(kw_only=True)
class CityDriveOptions(Options):
    """`CityDriveEnv` describes each."""

    horizon: int | None = 6000  # in a city's centre, signals and queues can hold 800 m to a walking pace
    city: "City | PathLike | int | None" = None
    vehicles: int = 40
    pedestrians: int = 40
    agents: int = 1
    hazard: str | None = None
    discrete_action: bool = False
    strict: bool = False

    state_names = (*Options.state_names, "traffic")
    channel_names = (*Options.channel_names, "command")
    shows_route = True
    reset_options = (*Options.reset_options, "hazard")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.vehicles = checks.integer("vehicles", self.vehicles, 0, MAX_MOVING)
        self.pedestrians = checks.integer("pedestrians", self.pedestrians, 0, MAX_MOVING)
        self.agents = checks.integer("agents", self.agents, 1, MAX_AGENTS)
        check_flag("discrete_action", self.discrete_action)
        check_flag("strict", self.strict)
        self._check_hazard(self.hazard)

    def _check_hazard(self, hazard: object) -> None:
        if hazard is not None:
            checks.choice("hazard", hazard, HAZARDS)
            if self.agents > 1:
                raise ValueError("A hazard is timed by one agent, so it does not go with agents above 1.")

    def check_reset_options(self, given: Mapping[str, object]) -> None:
        super().check_reset_options(given)
        self._check_hazard(given.get("hazard"))

    def start_simulator(self, count: int, prefetch: bool) -> Simulator:
        from dreamland.cities.opening import open_city
        from dreamland.simulators.traffic.simulator import TrafficSimulator, TrafficTask

        if count % self.agents:
            raise ValueError(
                f"With agents={self.agents}, each {self.agents} envs share a world. Use gym.make_vec with a multiple "
                "of that as num_envs, or dreamland.envs.parallel_env."
            )
        task = TrafficTask(
            agents=self.agents,
            vehicles=self.vehicles,
            pedestrians=self.pedestrians,
            hazard=self.hazard,
            horizon=self.horizon,
            actions=Actions(levels=(_LEVELS, _LEVELS) if self.discrete_action else None),
            lidar="lidar" in self.channels,
            command="command" in self.channels,
            state=self.state,
            strict=self.strict,
            test_scenarios=TEST_MAPS,
        )
        city = MADE_UP_CITIES[self.split or "train"] if self.city is None else self.city
        opened = open_city(city, driving=True)
        if not len(opened.lanes.lanes):
            name = "The city" if city is opened else f"The city {city}"
            raise ValueError(
                f"{name} has no road that a car can use. Build it from a map with streets: an imported city has none, "
                "and paths, service roads and tunnels do not count."
            )
        return TrafficSimulator(opened, task, count)


class EnvState(NamedTuple):
    """All that `set_state` needs. It shares the city with the env, and is never changed."""

    traffic: "TrafficState"
    episodes: Bookmark
    ended: np.ndarray


class _Restorable(BatchOwner):
    """An env whose whole state can be saved and gone back to, for MPC and tree search."""

    simulator: "TrafficSimulator"

    def get_state(self) -> EnvState:
        """Of every world of the env, with its episodes so far and its streams of scenarios."""
        self.batch.episodes.check_under_way()
        return EnvState(self.simulator.get_state(), self.batch.episodes.bookmark(), self.batch.ended.copy())

    def set_state(self, state: EnvState) -> None:
        """Go back to a state of this env, or of another with the same options. The same actions then repeat exactly."""
        if not isinstance(state, EnvState):
            raise ValueError(f"set_state takes what get_state returned, not {type(state).__name__}.")
        self.simulator.set_state(state.traffic)
        self.batch.restore(state.episodes, state.ended)


class CityDriveMember(Member):
    hazard = StandingOption()


class CityDriveEnv(CityDriveMember, _Restorable, SingleEnv):
    """`DreamlandCityDrive-v0`: follow a route of 200 to 800 m through a city's traffic, by its rules.

    It also has the channels, `info` keys and options of [`SingleEnv`][dreamland.envs.single.SingleEnv].

    ## Action

    `Box(-1, 1, (2,))`: steering (positive is left) and throttle (negative brakes), held for 0.1 s.

    ## Observation

    - `lidar`: float32 (240,), rays anticlockwise from straight ahead, as shares of 50 m. They see all that is solid.
    - `command`: float32 (4,): left, straight and right at the next junction, and the distance to it over 100 m.
      Turning round at a dead end counts as a turn across the oncoming lane.
    - `state`: float32 (22,), from 0 to 1.

    The entries of `state` are:

    - 0 to 4: speed, steering, the last action (2) and yaw rate. `state="motion"` keeps only these. With that, both
      driving envs have the same spaces, so one policy runs in both.
    - 5, 6: 0.5 + the metres to the left of the route / 10, and 0.5 + the heading's error / π.
    - 7: the speed limit / 80 km/h.
    - 8 to 15: the route at 5, 10, 20 and 40 m, each as 0.5 + (metres ahead, metres to the left) / 100.
    - 16: the metres to the next line that has a signal or a sign / 50.
    - 17 to 21: what governs that line: red, amber, green, a stop that is still to be made, and giving way.

    `state="traffic"` is float32 (62,). It adds what a lidar cannot tell, even of those whom buildings hide:

    - 22: 0.5 + the yaw rate to the left / 4 rad/s.
    - 23, 24: the lane's width / 5 m, and the speed that the bends ahead allow / 80 km/h.
    - 25, 26: the metres to the next junction in which the route meets other paths / 50, and whether it must give way
      there.
    - 27: the speed of whoever is first on the route ahead / 80 km/h, or 1.
    - 28 to 31: the metres along the route to the first who is on it / 50: now, and in 1, 2 and 3 s if all keep their
      velocity.
    - 32 to 61: the six vehicles or crossing people that are nearest to a point 10 m ahead. Each has 0.5 + (metres
      ahead, metres to the left) / 100, 0.5 + its velocity in the same axes / 160 km/h, and its length / 15 m, which is
      0 if there is none.

    ## Reward

    - `reward_progress`: the metres gained along the route. They count nothing in an oncoming lane, and less above 110%
      of the speed limit.
    - `reward_infraction`: -5 for running a red light, and -2 for a stop sign.
    - `reward_outcome`: +10 on arrival, and -5 for any other termination.

    ## Start

    The car starts at rest in a lane. A scenario is a route, which needs no change of lane, and the seed decides the
    traffic. In a city that you give, test routes start in one fifth of the lanes and training routes in the others,
    unless it has too few for that. A reset's `options` may also give that episode's `hazard`.

    ## End

    An episode is terminated on arrival, in a crash, with the car's centre off the road, or 10 m from the route. It is
    truncated after `horizon` steps. A success is an arrival on the road and with no crash.

    ## Info

    `driving_score` is Bench2Drive's: 100 × `route_completion` × a factor for each infraction. Bench2Drive drives on
    after a crash, and here a crash ends the route, so scores are not comparable with its published ones.

    Each of these infractions is true in a step in which it happens. `infractions` counts them so far, and `cost` in
    this step. A stretch of `wrong_way` or of `speeding` counts once, when it begins.

    - `crash_human` (0.5): the car touches a person while it moves.
    - `crash_vehicle` (0.6): it touches a vehicle, moving or parked.
    - `crash_object` (0.65): it touches a building, a trunk, a pole, furniture or a quay.
    - `red_light` (0.7): its front passes the route's stop line at red.
    - `stop_sign` (0.8): likewise at a stop sign, without having stood within 5 m of the line.
    - `wrong_way`, `out_of_road` (1 less that share of the route): its centre is in an oncoming lane, or off the road.
    - `speeding` (no factor): it is over 110% of the limit.

    `off_route` and `max_step` name those two endings, `hazard` says whether the scripted one has begun, and `velocity`
    is in m/s.

    ## Options

    - `city=None`: a folder, a `City`, or the seed of a made-up one of 700 m. By default it is 0, or 1000 with
      `split="test"`.
    - `vehicles=40`, `pedestrians=40`: how many are on the move in each world, up to 1,000 each.
    - `agents=1`: in a vector env, each so many rows share a world, up to 256.
    - `hazard=None`: "cut-in", "hard-brake", "pedestrian" or "random" adds one scripted actor. The route then starts
      where there is room for it.
    - `strict=False`: True also ends an episode at a red light or a stop sign that is run. To a learner that discounts,
      a long wait at red may otherwise cost more than the penalty.
    - `horizon=6000`: in steps.
    - `discrete_action=False`: True gives a 5×5 grid of the two controls.
    """

    options_type = CityDriveOptions


class CityDriveVectorEnv(_Restorable, BatchEnv):
    """`CityDriveEnv` in a batch. With `agents=N`, each N envs in a row share a world."""

    options_type = CityDriveOptions
    member_type = CityDriveMember
