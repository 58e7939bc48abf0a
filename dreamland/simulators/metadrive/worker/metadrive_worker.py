"""The MetaDrive worker: physics only, with no window and no assets."""

from __future__ import annotations

import random
from typing import Any

import metadrive_mends
import metadrive_patches
import metadrive_reports
import numpy as np
from settings import FIXED, MOTION, check, levels, motion_start
from wire import Refusal, plain

# What `info` carries over. The rest repeats the action, or tells of MetaDrive's curriculum and storage.
_INFO = frozenset(
    """cost route_completion arrive_dest out_of_road max_step crash crash_vehicle crash_object crash_building
    crash_human crash_sidewalk velocity steering acceleration step_reward step_energy episode_energy
    navigation_command overtake_vehicle_num lateral_dist track_length replay_done""".split()  # noqa: SIM905
)
_OPEN_GROUND = (0.0, 150.0)  # m; far from a straight road's kerbs


def _recorded_env() -> Any:
    from metadrive.envs import scenario_env

    # The env would otherwise unpickle MetaDrive's sample data when it starts.
    scenario_env.ScenarioDataManager = scenario_env.ScenarioOnlineDataManager
    return scenario_env.ScenarioOnlineEnv


class Worker:
    def __init__(self) -> None:
        metadrive_patches.import_metadrive()
        metadrive_patches.apply()
        metadrive_mends.apply()

    def open(self, settings: dict, recorded: bool, lidar: bool, route: bool, classes: dict[str, int]) -> dict:
        """Make the env, and describe its spaces."""
        from metadrive.envs import MetaDriveEnv
        from metadrive.obs.observation_base import DummyObservation
        from metadrive.obs.state_obs import LidarStateObservation

        kind = _recorded_env() if recorded else MetaDriveEnv
        hazard = settings.pop("hazard", None)
        check("MetaDrive", settings, kind.default_config())
        try:
            self._env = env = kind({**settings, **FIXED, "agent_observation": DummyObservation})
        except (AssertionError, KeyError, TypeError, ValueError) as error:
            raise Refusal(f"MetaDrive refused the settings {settings}: {error!r}") from error
        env.lazy_init()
        self._hazard: Any = None
        if hazard:
            from metadrive_hazards import HazardManager

            self._hazard = HazardManager()
            self._hazard.kind = hazard
            env.engine.register_manager("hazard_manager", self._hazard)
        self._lidar, self._classes = lidar, classes
        self._observer = LidarStateObservation(env.config)
        state = self._observer.state_obs.observation_space.shape[0]
        first = motion_start(env.config)
        self._kept = slice(None) if route else slice(first, first + MOTION)
        return {
            "state": state if route else MOTION,
            "lidar": self._observer.observation_space.shape[0] - state,
            **levels(env.config),
            "dt": env.config["physics_world_step_size"] * env.config["decision_repeat"],
        }

    def reset_procedural(self, number: int, seed: int) -> tuple:
        from metadrive.utils import get_np_random

        env = self._env
        env.config["start_seed"] = env.start_index = number
        env.engine.map_manager.maps = {number: None}
        if env.config["random_traffic"]:
            env.engine.traffic_manager.np_random = get_np_random(seed)
        if self._hazard:
            self._hazard.rng = np.random.default_rng(seed)
        frame = self._reset(number, seed, None)
        return metadrive_reports.procedural_map(env), frame

    def reset_recorded(self, data: dict, tracks: dict[str, tuple], seed: int) -> tuple:
        from metadrive.scenario import ScenarioDescription

        self._env.set_scenario(ScenarioDescription(data))
        return self._reset(0, seed, tracks)

    def _reset(self, number: int, seed: int, tracks: dict[str, tuple] | None) -> tuple:
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002 (the lidar's noise comes from it)
        info = self._env.reset(seed=number)[1]
        self._actors = metadrive_reports.ActorReporter(self._env, self._classes, tracks)
        return self._frame(0.0, False, False, info)

    def step(self, action: Any) -> tuple:
        return self._frame(*self._env.step(action)[1:])

    def roll_out(self, trials: list[tuple], steps: int) -> np.ndarray:
        """The ego's x, y and heading (trials, steps + 1, 3) as it holds each action from each speed, on open ground."""
        self._reset(0, 0, None)
        ego, paths = self._env.agent, np.zeros((len(trials), steps + 1, 3))
        for path, (speed, action) in zip(paths, trials):  # noqa: B905
            ego.set_position(_OPEN_GROUND)
            ego.set_heading_theta(0)
            ego.set_velocity((0, 0))
            ego.set_angular_velocity(0)
            for _ in range(5):  # the springs settle
                self._env.step((0, 0))
            ego.set_velocity((speed, 0))
            self._env.engine.step_physics_world()  # Bullet reports a pose one substep late
            start = np.array(ego.position)
            for pose in path[1:]:
                self._env.step(action)
                pose[:] = *(ego.position - start), ego.heading_theta
        return paths

    def idle(self) -> None:
        """Called once the reply to a step is on its way."""
        metadrive_patches.between_steps(self._env.engine)

    def _frame(self, reward: float, terminated: bool, truncated: bool, info: dict) -> tuple:
        ego = self._env.agent
        state = self._observer.state_observe(ego)[self._kept]
        lidar = np.array(self._observer.lidar_observe(ego), np.float32) if self._lidar else None
        kept = {key: plain(value) for key, value in info.items() if key in _INFO}
        if self._hazard:
            kept["hazard"] = bool(self._hazard.started)
        return self._actors.table(), state, lidar, float(reward), bool(terminated), bool(truncated), kept
