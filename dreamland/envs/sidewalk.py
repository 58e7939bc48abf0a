"""`DreamlandPointNav-v0` and `DreamlandSocialNav-v0`: MetaUrban's two sidewalk tasks."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from dreamland.core.outputs import PathLike
from dreamland.envs.options import Options
from dreamland.envs.single import SingleEnv
from dreamland.envs.vector import BatchEnv
from dreamland.simulators.adapter import EngineBatch
from dreamland.simulators.metaurban.engine import MetaUrbanEngine
from dreamland.simulators.protocol import Simulator


@dataclass(kw_only=True)
class PointNavOptions(Options):
    """`PointNavEnv` describes each."""

    python: PathLike | None = None

    settings_of = "MetaUrban"
    social: ClassVar[bool] = False

    def start_simulator(self, count: int, prefetch: bool) -> Simulator:
        start = partial(
            MetaUrbanEngine,
            {"horizon": self.horizon, **self.settings},
            social=self.social,
            lidar="lidar" in self.channels,
            route_in_state=self.state == "full",
            python=self.python,
        )
        return EngineBatch(start, count, spares=prefetch)


class SocialNavOptions(PointNavOptions):
    social = True


class PointNavEnv(SingleEnv):
    """`DreamlandPointNav-v0`: take a delivery robot along a route on MetaUrban's furnished sidewalks.

    It also has the channels, `info` keys and options of [`SingleEnv`][dreamland.envs.single.SingleEnv].

    ## Action

    `Box(-1, 1, (2,))`: steering and throttle, held for 0.1 s.

    ## Observation

    - `state`: float32 (31,), MetaUrban's vector, with ten waypoints.
    - `lidar`: float32 (240,), MetaUrban's rays, as shares of 50 m.

    ## Reward

    It is MetaUrban's: the metres gained along the route, less penalties, with +5 on arrival and -5 off the route.

    ## Start and end

    A scenario is a map with a route of at least 5 m. An episode is terminated at 95% of the route, or at
    `max_lateral_dist` (2 m) from it, and is truncated after `horizon` steps.

    ## Info

    It has the keys of [`CityNavEnv`][dreamland.envs.CityNavEnv], but for `distance_to_goal` and `difficulty`, and
    `shortest` is 95% of the route. It also has MetaUrban's flags, such as `crash_building` and `out_of_road`.

    ## Options

    - `python=None`: the interpreter that has MetaUrban. `DREAMLAND_METAURBAN_PYTHON` may name it instead.

    Any other keyword is a MetaUrban setting, and is checked. The defaults include `map="X"`, `object_density=0.4` and
    `crswalk_density=1`.
    """

    options_type = PointNavOptions


class SocialNavEnv(SingleEnv):
    """`DreamlandSocialNav-v0`: the task of [`PointNavEnv`][dreamland.envs.PointNavEnv], among others who move.

    By default there are cars, 20 walkers (`spawn_human_num`), one wheelchair user, two robot dogs and two other robots.
    Hitting a person is `crash_human`, and `social_score` goes by personal space. All else is the same.
    """

    options_type = SocialNavOptions


class PointNavVectorEnv(BatchEnv):
    options_type = PointNavOptions


class SocialNavVectorEnv(BatchEnv):
    options_type = SocialNavOptions
