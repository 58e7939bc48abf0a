"""The navigation envs' measures, which docs/navigation.md defines."""

import math
from typing import Any

PERSONAL_SPACE = 0.45  # m between bodies


class Scorekeeper:
    def __init__(self, x: float, y: float, shortest: float) -> None:
        self._place, self._shortest, self._travelled = (x, y), shortest, 0.0
        self._touching, self._collisions, self._violations, self._steps = False, 0, 0, -1

    def note(self, x: float, y: float, arrived: bool, touching: bool, nearest_person: float) -> dict[str, Any]:
        """Call it after the reset and after each step."""
        self._travelled += math.dist(self._place, (x, y))
        self._collisions += touching and not self._touching
        self._place, self._touching, self._steps = (x, y), touching, self._steps + 1
        self._violations += self._steps > 0 and nearest_person < PERSONAL_SPACE
        return {
            "success": arrived,
            "spl": arrived * (self._shortest / self._travelled if self._travelled > self._shortest else 1.0),
            "shortest": self._shortest,
            "travelled": self._travelled,
            "collisions": int(self._collisions),
            "personal_space_violations": int(self._violations),
            "social_score": 1 - self._violations / max(self._steps, 1),
        }
