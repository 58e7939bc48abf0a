"""Checking users' settings against the defaults of MetaDrive, or of its fork, MetaUrban."""

from __future__ import annotations

import difflib
import logging
import math
from collections.abc import Mapping

from wire import Refusal, UnknownOption

MOTION = 5  # entries of the state: speed, steering, the last action's two parts, yaw rate
# Settings that Dreamland decides: the first group for repeatable, flat-memory episodes; the rest concern MetaDrive's
# own drawing, data loading and multi-agent modes.
FIXED = {"force_destroy": True, "store_map": False, "num_scenarios": 1, "log_level": logging.ERROR}
_UNAVAILABLE = """use_render image_observation image_on_cuda sensors manual_control agent_observation render_pipeline
    is_multi_agent num_agents record_episode replay_episode data_directory start_scenario_index sequential_seed
    curriculum_level num_workers worker_index no_map force_reuse_object_name use_bounding_box _render_mode""".split()  # noqa: SIM905


def check(simulator: str, settings: dict, defaults: Mapping) -> None:
    """Check names and types. An unknown name raises `UnknownOption`, and any other fault raises `Refusal`."""
    valid = sorted(name for name in defaults if name not in FIXED and name not in _UNAVAILABLE)
    for name, value in settings.items():
        if name not in defaults:
            raise UnknownOption(name, valid)
        if name not in valid:
            raise Refusal(f"{simulator}'s setting {name!r} is not available: Dreamland decides it.")
        _check_value(simulator, name, value, defaults[name])


def levels(config: Mapping) -> dict:
    """How actions are discrete, if they are."""
    counts = [config["discrete_steering_dim"], config["discrete_throttle_dim"]]
    return {"levels": counts if config["discrete_action"] else None, "multi_discrete": config["use_multi_discrete"]}


def motion_start(config: Mapping) -> int:
    """Where in the state the ego's motion begins: after its size, its distances to the sides, and its heading error."""
    size_entries = 2 if config["random_agent_model"] else 0
    side_entries = config["vehicle_config"]["side_detector"]["num_lasers"] or 2
    return size_entries + side_entries + 1


def _check_value(simulator: str, path: str, value: object, default: object) -> None:
    """`path` is the setting's name, after those of the groups that hold it."""
    if hasattr(default, "keys"):
        _check_group(simulator, path, value, dict(default))  # type: ignore[call-overload]
    elif isinstance(default, bool):
        _require(isinstance(value, bool), path, "True or False", value)
    elif path == "map":
        _require(isinstance(value, (int, str)) and bool(value), path, "a number of blocks, or their letters", value)
    elif isinstance(default, (int, float)):
        is_finite = isinstance(value, (int, float)) and not isinstance(value, bool) and math.isfinite(value)
        _require(is_finite, path, "a finite number", value)
    elif isinstance(default, str):
        _require(isinstance(value, str), path, "text", value)


def _check_group(simulator: str, path: str, group: object, defaults: dict) -> None:
    if not isinstance(group, dict):
        raise Refusal(f"{path} must be a dict, not {group!r}.")
    if path == "agent_configs":  # its keys are agents' names
        return
    valid = sorted(defaults)
    for name, value in group.items():
        if name not in defaults:
            hint = "".join(f" Did you mean {close!r}?" for close in difflib.get_close_matches(str(name), valid, 1))
            raise Refusal(f"Unknown option '{path}.{name}'.{hint} {simulator}'s settings here: {', '.join(valid)}.")
        _check_value(simulator, f"{path}.{name}", value, defaults[name])


def _require(holds: bool, path: str, expected: str, value: object) -> None:
    if not holds:
        raise Refusal(f"{path} must be {expected}, not {value!r}.")
