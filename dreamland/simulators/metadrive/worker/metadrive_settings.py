"""Settings that MetaDrive takes only in one form, or refuses without saying why."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from wire import Refusal

_BLOCKS = "SCXTOrRyY$BUP"
_MAX_BLOCKS = 50
_RANGES = {"lane_num": (1, 5), "lane_width": (2.5, 10.0), "exit_length": (20, 1000)}


def with_one_map_config(settings: dict) -> dict:
    """Fold `map` into `map_config`. MetaDrive refuses the two together, and ignores `map` beside the other."""
    if not settings.get("map_config"):
        _kind_of_blocks(settings.get("map", 3))
        return settings
    map_config = dict(settings["map_config"])
    for name, (low, high) in _RANGES.items():
        if not low <= map_config.get(name, low) <= high:
            raise Refusal(f"map_config.{name} must be from {low} to {high}, not {map_config[name]!r}.")
    if not isinstance(map_config.get("lane_num", 1), int):
        raise Refusal(f"map_config.lane_num must be an integer, not {map_config['lane_num']!r}.")

    blocks = map_config.get("config")
    if blocks is None:
        blocks = settings.get("map", 3)
    elif settings.get("map", blocks) != blocks:
        raise Refusal(f"map={settings['map']!r} and map_config.config={blocks!r} both name the blocks. Give one.")
    kind = _kind_of_blocks(blocks)
    if map_config.setdefault("type", kind) != kind:
        raise Refusal(f"map_config.type must be {kind!r} for the blocks {blocks!r}, not {map_config['type']!r}.")
    map_config["config"] = blocks
    others = {name: value for name, value in settings.items() if name != "map"}
    return {**others, "map_config": map_config}


@contextmanager
def refusing(what: str) -> Iterator[None]:
    """Turn MetaDrive's complaints into a refusal. For a bare assertion, the reason is the condition that failed."""
    try:
        yield
    except (AssertionError, KeyError, TypeError, ValueError) as error:
        failed_line = traceback.extract_tb(error.__traceback__)[-1].line
        reason = str(error) or f"it requires `{failed_line}`"
        raise Refusal(f"{what}: {reason}") from error


def _kind_of_blocks(blocks: object) -> str:
    if isinstance(blocks, str) and blocks and set(blocks) <= set(_BLOCKS):
        if blocks.count("B") != blocks.count("yB"):
            raise Refusal("The map block B must follow y. After any other, a solid line bars the way into its lane.")
        return "block_sequence"
    if type(blocks) is int and 1 <= blocks <= _MAX_BLOCKS:
        return "block_num"
    raise Refusal(
        f"map_config.config must be a number of blocks from 1 to {_MAX_BLOCKS}, or letters of {_BLOCKS}, "
        f"not {blocks!r}."
    )
