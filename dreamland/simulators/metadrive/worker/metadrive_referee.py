"""What a step comes to: its reward, term by term, whether the episode ends, and whether it is a success."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import shapely.wkb
from metadrive.envs.base_env import BaseEnv
from shapely.geometry import Point
from shapely.prepared import PreparedGeometry, prep
from wire import plain

# What `info` carries over. The rest repeats the action, or tells of MetaDrive's curriculum and storage.
_INFO = frozenset(
    """cost route_completion arrive_dest out_of_road max_step crash crash_vehicle crash_object crash_building
    crash_human crash_sidewalk velocity steering acceleration step_reward step_energy episode_energy
    navigation_command overtake_vehicle_num lateral_dist track_length""".split()  # noqa: SIM905
)
_GRAIN = 2.0**-32  # each term of the reward is a multiple of this, so that they sum exactly, in any order
_PAVED_BESIDE_ROUTE = 1.5  # m; this close to the logged path counts as road, whatever the map says


class Verdict(NamedTuple):
    reward: float
    terminated: bool
    truncated: bool
    info: dict


class Referee(ABC):
    """Judges one episode. Success is arriving without having crashed or left the road, and only it earns the bonus.

    The reward is MetaDrive's: a sum of terms for driving, which an outcome, good or bad, replaces.
    """

    def __init__(self, env: BaseEnv) -> None:
        self._env = env
        self._config = env.config
        self._failed = False

    def judge_start(self, raw_info: dict) -> Verdict:
        """The first frame's, which has the same keys in its `info` as a step's, and no reward."""
        info = self._info(raw_info)
        info["is_success"] = False
        info.update(dict.fromkeys([*self._driving_terms(raw_info), "reward_outcome"], 0.0))
        return Verdict(reward=0.0, terminated=False, truncated=False, info=info)

    def judge_step(self, raw_info: dict, terminated: bool, truncated: bool) -> Verdict:
        """A step's, given what MetaDrive returned."""
        info = self._info(raw_info)
        self._failed = self._failed or info["crash"] or info["out_of_road"]
        info["is_success"] = info["arrive_dest"] and not self._failed
        outcome = self._config["success_reward"] if info["is_success"] else self._penalty(info)
        terms = self._driving_terms(raw_info)
        if outcome is not None:
            terms = dict.fromkeys(terms, 0.0)
        terms["reward_outcome"] = _rounded(outcome or 0.0)
        info.update(terms)
        return Verdict(sum(terms.values()), self._terminates(info, bool(terminated)), bool(truncated), info)

    def _info(self, raw_info: dict) -> dict:
        return {key: plain(value) for key, value in raw_info.items() if key in _INFO}

    def _terminates(self, info: dict, terminated: bool) -> bool:
        return terminated

    @abstractmethod
    def _driving_terms(self, raw_info: dict) -> dict[str, float]:
        """The reward's terms in a step that has no outcome."""

    @abstractmethod
    def _penalty(self, info: dict) -> float | None:
        """The reward for what went wrong in this step, or None if nothing did."""


class ProceduralReferee(Referee):
    def _info(self, raw_info: dict) -> dict:
        info = super()._info(raw_info)
        info["hazard"] = self._env.engine.hazard_manager.started
        if not info["cost"] and (info["crash_human"] or info["crash_building"]):  # MetaDrive lets these go free
            info["cost"] = float(self._config["crash_object_cost"])
        return info

    def _driving_terms(self, raw_info: dict) -> dict[str, float]:
        ego = self._env.agent
        speed = self._config["speed_reward"] * ego.speed_km_h / ego.max_speed_km_h
        if ego.lane not in ego.navigation.current_ref_lanes and ego.navigation.current_road.is_negative_road():
            speed = -speed
        return {"reward_progress": _rounded(raw_info["step_reward"] - speed), "reward_speed": _rounded(speed)}

    def _penalty(self, info: dict) -> float | None:
        if info["out_of_road"]:
            return -self._config["out_of_road_penalty"]
        if info["crash_vehicle"]:
            return -self._config["crash_vehicle_penalty"]
        if info["crash_object"] or info["crash_human"] or info["crash_building"]:
            return -self._config["crash_object_penalty"]
        if info["crash_sidewalk"]:
            return -self._config["crash_sidewalk_penalty"]
        return None


class RecordedReferee(Referee):
    """If the logged ego is `parked`, there is nowhere to arrive."""

    def __init__(self, env: BaseEnv, parked: bool) -> None:
        super().__init__(env)
        self._parked = parked
        self._road: PreparedGeometry | None = None
        self._ended = False

    def set_road(self, road: bytes) -> None:
        """From now on, leaving this area (WKB) is leaving the road."""
        self._road = prep(shapely.wkb.loads(road))

    def _info(self, raw_info: dict) -> dict:
        info = super()._info(raw_info)
        ego = self._env.agent
        info["replay_done"] = self._env.episode_step >= self._env.engine.data_manager.current_scenario_length
        if self._parked:  # its route is only the log's noise
            info["arrive_dest"] = False
            info["route_completion"] = 0.0
            info["out_of_road"] = bool(self._env._is_out_of_road(ego))
        strayed = abs(info["lateral_dist"]) > _PAVED_BESIDE_ROUTE
        if strayed and not info["out_of_road"] and self._road and not self._road.contains(Point(ego.position)):
            info["out_of_road"] = True
            info["cost"] += self._config["out_of_road_cost"]
        steps_allowed = self._config["allowed_more_steps"]
        if steps_allowed is not None:
            last_step = self._env.engine.data_manager.current_scenario_length + steps_allowed
            info["max_step"] = info["max_step"] or self._env.episode_step >= last_step
        return info

    def judge_step(self, raw_info: dict, terminated: bool, truncated: bool) -> Verdict:
        verdict = super().judge_step(raw_info, terminated, truncated)
        return verdict._replace(truncated=verdict.truncated or verdict.info["max_step"])

    def _terminates(self, info: dict, terminated: bool) -> bool:
        config = self._config
        endings = (
            info["arrive_dest"],
            info["out_of_road"],
            info["crash_human"] and config["crash_human_done"],
            info["crash_vehicle"] and config["crash_vehicle_done"],
            info["crash_object"] and config["crash_object_done"],
            info["max_step"] and config["truncate_as_terminate"],
        )
        self._ended = self._ended or any(endings)
        return self._ended

    def _driving_terms(self, raw_info: dict) -> dict[str, float]:
        navigation = self._env.agent.navigation
        progress = navigation.current_longitude - navigation.last_longitude
        terms = {
            "reward_progress": _rounded(self._config["driving_reward"] * progress),
            "reward_lateral": _rounded(raw_info["step_reward_lateral"]),
            "reward_heading": _rounded(raw_info["step_reward_heading"]),
            "reward_steering": _rounded(raw_info["step_reward_action_smooth"]),
        }
        terms["reward_floor"] = max(0.0, -sum(terms.values())) if self._config["no_negative_reward"] else 0.0
        return terms

    def _penalty(self, info: dict) -> float | None:
        ego = self._env.agent
        if info["out_of_road"]:
            return -self._config["out_of_road_penalty"]
        if ego.on_yellow_continuous_line or ego.on_white_continuous_line or info["crash_sidewalk"]:
            return -self._config["on_lane_line_penalty"]
        for kind in ("human", "object", "vehicle"):
            if info[f"crash_{kind}"]:
                return -self._config[f"crash_{kind}_penalty"]
        return None


def _rounded(term: float) -> float:
    return round(float(term) / _GRAIN) * _GRAIN
