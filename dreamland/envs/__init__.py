"""Environments, their vector forms, and the wrapper that re-renders their frames."""

import gymnasium

from dreamland.core.errors import SimulatorError
from dreamland.envs.city import CityNavEnv, CityNavVectorEnv
from dreamland.envs.city_drive import CityDriveEnv, CityDriveVectorEnv
from dreamland.envs.drive import DriveEnv, DriveVectorEnv
from dreamland.envs.observation import DreamObservation
from dreamland.envs.sidewalk import PointNavEnv, PointNavVectorEnv, SocialNavEnv, SocialNavVectorEnv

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
]


def env_ids() -> list[str]:
    return [name for name in gymnasium.registry if name.startswith("Dreamland")]
