"""Bench2Drive's driving score: the share of the route that was driven, less a share for each infraction."""

from dreamland.core.compiling import shared

# What each infraction multiplies the score by.
HIT_PERSON = 0.5
HIT_VEHICLE = 0.6
HIT_OBJECT = 0.65
RED_LIGHT = 0.7
STOP_SIGN = 0.8


@shared
def driving_score(completion: float, penalty: float, outside_lanes: float) -> float:
    """From 0 to 100.

    Args:
        completion: the share of the route that was driven, which is 1 on arrival.
        penalty: the product of the infractions' factors.
        outside_lanes: the share of the route that was driven off the road or against the traffic.
    """
    return 100 * min(max(completion, 0.0), 1.0) * penalty * max(1 - outside_lanes, 0.0)
