"""`DreamlandPointNav-v0` and `DreamlandSocialNav-v0`: MetaUrban's two sidewalk tasks."""

from dataclasses import dataclass
from typing import ClassVar

from dreamland.core.outputs import PathLike
from dreamland.envs.options import Options
from dreamland.envs.single import SingleEnv
from dreamland.envs.vector import BatchEnv
from dreamland.simulators.metaurban.simulator import MetaUrban


@dataclass
class PointNavOptions(Options):
    """docs/metaurban.md describes each."""

    python: PathLike | None = None

    social: ClassVar[bool] = False

    def start_simulator(self, stepping: int = 1) -> MetaUrban:
        try:
            return MetaUrban(self.settings, self.social, "lidar" in self.channels, self.state == "full", self.python)
        except ValueError as error:
            raise self.explained(error, "MetaUrban") from None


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
