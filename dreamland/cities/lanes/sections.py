"""How a road's width is shared among its lanes and its parking."""

from dataclasses import dataclass, replace

NARROWEST_LANE = 2.75  # m
_WIDEST_LANE = 3.6
_LANE_BESIDE_PARKING = 3.0
PARKING_WIDTH = 2.3
_GUTTER = 0.2


@dataclass(frozen=True)
class Section:
    """A road from kerb to kerb. Each direction's lanes are numbered from its own kerb."""

    width: float
    forward: int  # lanes
    backward: int
    parked_sides: int = 0  # 1 is the forward lanes' kerb

    @classmethod
    def fitted(cls, width: float, forward: int, backward: int, may_park: bool) -> "Section | None":
        """As many of the lanes as there is room for, and parking in what is left. None if not even one fits."""
        while (forward + backward) * NARROWEST_LANE > width:
            if backward >= forward:
                backward -= 1
            else:
                forward -= 1
            if forward == 0 and backward == 0:
                return None
            if forward == 0:
                forward, backward = backward, forward
        spare = width - 2 * _GUTTER - (forward + backward) * _LANE_BESIDE_PARKING
        sides = min(max(int(spare / PARKING_WIDTH + 1e-6), 0), 2) if may_park else 0
        return cls(width, forward, backward, sides)

    @property
    def lane_width(self) -> float:
        room = self.width - self.parked_sides * PARKING_WIDTH - 2 * _GUTTER
        return min(max(room / (self.forward + self.backward), NARROWEST_LANE), _WIDEST_LANE)

    def lanes(self, forward: bool) -> int:
        return self.forward if forward else self.backward

    def lane_offset(self, forward: bool, lane: float) -> float:
        """Metres from the road's middle to a lane's, towards that direction's own kerb."""
        shift = -PARKING_WIDTH / 2 if self.parked_sides == 1 else 0.0
        from_middle = ((self.forward + self.backward) / 2 - lane - 0.5) * self.lane_width
        return from_middle + (shift if forward else -shift)

    @property
    def bay_offset(self) -> float:
        """Metres from the road's middle to a parked car's."""
        return self.width / 2 - _GUTTER / 2 - PARKING_WIDTH / 2

    def narrower(self, by: float) -> "Section | None":
        """With less width, but at least one lane. None if it is already as narrow as that."""
        if self.width <= NARROWEST_LANE + 1e-6:
            return None
        return self.fitted(max(self.width - by, NARROWEST_LANE), self.forward, self.backward, self.parked_sides > 0)

    def reversed(self) -> "Section":
        return replace(self, forward=self.backward, backward=self.forward)
