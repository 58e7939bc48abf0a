"""What `gym.make` and `gym.make_vec` call: an env inside the re-rendering wrapper."""

import inspect
from collections.abc import Callable
from types import FrameType
from typing import Any

import gymnasium

from dreamland.envs.city import CityNavEnv, CityNavVectorEnv
from dreamland.envs.city_drive import CityDriveEnv, CityDriveVectorEnv
from dreamland.envs.drive import DriveEnv, DriveVectorEnv
from dreamland.envs.observation import DreamObservation
from dreamland.envs.options import WRAPPER_OPTIONS
from dreamland.envs.sidewalk import PointNavEnv, PointNavVectorEnv, SocialNavEnv, SocialNavVectorEnv
from dreamland.envs.single import SingleEnv
from dreamland.envs.vector import BatchEnv, shorter_horizon


def _time_limit_of(caller: FrameType | None) -> int | None:
    """The `max_episode_steps` of the `gym.make` that is calling, if one is.

    `gym.make` keeps that argument from the env, and puts a `TimeLimit` around it, which cannot lift the env's own
    horizon. Registering the horizon as that limit would in turn cut a longer `horizon=` short. So it is read here.
    """
    if caller is None or caller.f_code is not gymnasium.make.__code__:
        return None
    limit = caller.f_locals["max_episode_steps"]
    return caller.f_locals["env_spec"].max_episode_steps if limit is None else limit


def _factory(env_type: type[SingleEnv] | type[BatchEnv]) -> Callable[..., DreamObservation]:
    def make(**keywords: Any) -> DreamObservation:
        frame = inspect.currentframe()
        limit = _time_limit_of(frame and frame.f_back)
        del frame  # which refers to itself, and so would keep the env until the next collection
        if limit is not None:
            keywords["horizon"] = shorter_horizon(keywords.get("horizon"), limit)
        wrapper_options = {name: keywords.pop(name) for name in WRAPPER_OPTIONS if name in keywords}
        env = env_type(**keywords)
        try:
            return DreamObservation(env, **wrapper_options)
        except BaseException:
            env.close()
            raise

    make.__doc__ = env_type.__doc__
    make.metadata = env_type.metadata  # type: ignore[attr-defined]
    return make


make_drive = _factory(DriveEnv)
make_drive_vector = _factory(DriveVectorEnv)
make_city = _factory(CityNavEnv)
make_city_vector = _factory(CityNavVectorEnv)
make_city_drive = _factory(CityDriveEnv)
make_city_drive_vector = _factory(CityDriveVectorEnv)
make_point = _factory(PointNavEnv)
make_point_vector = _factory(PointNavVectorEnv)
make_social = _factory(SocialNavEnv)
make_social_vector = _factory(SocialNavVectorEnv)
