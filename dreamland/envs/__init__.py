"""Environments, their vector forms, and the wrapper that re-renders their frames."""

from typing import TYPE_CHECKING

import gymnasium

from dreamland.core import checks
from dreamland.core.errors import SimulatorError
from dreamland.envs.city import CityNavEnv, CityNavVectorEnv
from dreamland.envs.city_drive import CityDriveEnv, CityDriveVectorEnv
from dreamland.envs.drive import DriveEnv, DriveVectorEnv
from dreamland.envs.observation import DreamObservation
from dreamland.envs.sidewalk import PointNavEnv, PointNavVectorEnv, SocialNavEnv, SocialNavVectorEnv

if TYPE_CHECKING:
    from dreamland.envs.parallel import CityDriveParallelEnv

__all__ = [
    "CityDriveEnv",
    "CityDriveVectorEnv",
    "CityNavEnv",
    "CityNavVectorEnv",
    "DreamObservation",
    "DriveEnv",
    "DriveVectorEnv",
    "PointNavEnv",
    "PointNavVectorEnv",
    "SimulatorError",
    "SocialNavEnv",
    "SocialNavVectorEnv",
    "parallel_env",
]


def env_ids() -> list[str]:
    return [name for name in gymnasium.registry if name.startswith("Dreamland")]


def parallel_env(*, agents: int = 16, **options: object) -> "CityDriveParallelEnv":
    """A PettingZoo `ParallelEnv` of `agents` cars in one world. The other options are `DreamlandCityDrive-v0`'s."""
    checks.require("pettingzoo", "multiagent")
    from dreamland.envs.parallel import CityDriveParallelEnv

    return CityDriveParallelEnv(agents, **options)
