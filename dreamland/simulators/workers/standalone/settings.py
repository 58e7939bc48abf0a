"""Checking users' settings against the defaults of MetaDrive, or of its fork, MetaUrban."""

from __future__ import annotations

import difflib
import logging
from typing import Any

import numpy as np
from wire import Refusal, UnknownOption

MOTION = 5  # entries of the state: speed, steering, the last action's two parts, yaw rate
# Settings that Dreamland decides: the first group for repeatable, flat-memory episodes; the rest concern MetaDrive's
# own drawing, data loading and multi-agent modes.
FIXED = {"force_destroy": True, "store_map": False, "num_scenarios": 1, "log_level": logging.ERROR}
_UNAVAILABLE = """use_render image_observation image_on_cuda sensors manual_control agent_observation render_pipeline
    is_multi_agent num_agents record_episode replay_episode data_directory start_scenario_index sequential_seed
    curriculum_level num_workers worker_index no_map force_reuse_object_name use_bounding_box _render_mode""".split()  # noqa: SIM905


def check(simulator: str, settings: dict, defaults: Any, prefix: str = "") -> None:
    valid = sorted(key for key in defaults if prefix or (key not in FIXED and key not in _UNAVAILABLE))
    for key, value in settings.items():
        if key not in valid:
            if key in defaults:
                raise Refusal(f"{simulator}'s setting {key!r} is not available: Dreamland decides it.")
            if not prefix:
                raise UnknownOption(key, valid)
            close = "".join(f" Did you mean {name!r}?" for name in difflib.get_close_matches(str(key), valid, 1))
            raise Refusal(
                f"Unknown option {prefix + str(key)!r}.{close} {simulator}'s settings here: {', '.join(valid)}."
            )
        default = defaults[key]
        if hasattr(default, "keys"):
            if not isinstance(value, dict):
                raise Refusal(f"{prefix}{key} must be a dict, not {value!r}.")
            if key != "agent_configs":
                check(simulator, value, default, f"{prefix}{key}.")
            continue
        number = isinstance(value, (int, float)) and not isinstance(value, bool)
        if isinstance(default, bool):
            expected = None if isinstance(value, bool) else "True or False"
        elif key == "map":
            expected = None if isinstance(value, (int, str)) and value else "a number of blocks, or their letters"
        elif isinstance(default, (int, float)):
            expected = None if number and np.isfinite(value) else "a finite number"
        else:
            expected = "text" if isinstance(default, str) and not isinstance(value, str) else None
        if expected:
            raise Refusal(f"{prefix}{key} must be {expected}, not {value!r}.")


def levels(config: Any) -> dict:
    """How actions are discrete, if they are."""
    counts = [config[f"discrete_{part}_dim"] for part in ("steering", "throttle")]
    return {"levels": counts if config["discrete_action"] else None, "multi_discrete": config["use_multi_discrete"]}


def motion_start(config: Any) -> int:
    """Where in the state the ego's motion begins."""
    return 2 * config["random_agent_model"] + (config["vehicle_config"]["side_detector"]["num_lasers"] or 2) + 1
