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
    """docs/metaurban.md describes each."""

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
    """Take a delivery robot along a furnished sidewalk. Actions, rewards and endings are MetaUrban's."""

    options_type = PointNavOptions


class SocialNavEnv(SingleEnv):
    """`PointNavEnv` among walkers, other robots and cars."""

    options_type = SocialNavOptions


class PointNavVectorEnv(BatchEnv):
    options_type = PointNavOptions


class SocialNavVectorEnv(BatchEnv):
    options_type = SocialNavOptions
