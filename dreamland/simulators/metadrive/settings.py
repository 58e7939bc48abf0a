"""Checks of MetaDrive's settings that need no worker."""

from dreamland.core import checks

_LOWEST = {
    "horizon": 1,
    "allowed_more_steps": 0,
    "decision_repeat": 1,
    "discrete_steering_dim": 2,
    "discrete_throttle_dim": 2,
}


def check_ranges(settings: dict, blocks: str = "SCXTOrRyY$BUP") -> None:
    """Refuse what MetaDrive would take silently, or fail on only at a reset. `blocks` are the letters of a `map`."""
    for name in ("traffic_density", "accident_prob"):
        checks.number(name, settings.get(name, 0), 0, 1)
    for name, lowest in _LOWEST.items():
        if settings.get(name) is not None:
            checks.integer(name, settings[name], lowest)
    checks.number("physics_world_step_size", settings.get("physics_world_step_size", 0.02), 1e-4, 1)
    checks.choice("traffic_mode", settings.get("traffic_mode", "trigger"), ("trigger", "respawn", "hybrid"))
    if isinstance(settings.get("map"), str):
        for letter in settings["map"]:
            checks.choice("map block", letter, tuple(blocks))
    else:
        checks.integer("map, if not letters,", settings.get("map", 3), 1, 50)
