"""Random numbers whose whole state is one field of a world, so that no thread can change their order."""

import numpy as np

from dreamland.core.compiling import shared

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST = np.uint64(0xBF58476D1CE4E5B9)
_SECOND = np.uint64(0x94D049BB133111EB)


@shared
def mixed(number: int) -> np.uint64:
    """64 bits that look random: the last step of the SplitMix64 generator."""
    bits = np.uint64(number)
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return bits ^ (bits >> np.uint64(31))


@shared
def uniform(clock: np.record, low: float, high: float) -> float:
    clock.random += _GOLDEN
    return low + (high - low) * float(mixed(clock.random) >> np.uint64(11)) * 2.0**-53


@shared
def below(clock: np.record, count: int) -> int:
    """From 0 to `count` - 1."""
    return min(int(uniform(clock, 0.0, count)), count - 1)


@shared
def happens(clock: np.record, probability: float) -> bool:
    return uniform(clock, 0.0, 1.0) < probability
