"""How a road's width is shared among its lanes and its parking. Widths are in metres."""

from dataclasses import dataclass, replace

SIDEWALK = 2.4
PARKING_WIDTH = 2.3
NARROWEST_LANE = 2.75
_SNUG_LANE = 3.0  # the least that parking or a pavement may leave to a lane
_USUAL_LANE = 3.3
_WIDEST_LANE = 3.6
_GUTTER = 0.2
_FROM_WALLS = 0.2
_ROUNDING_ERROR = 1e-6


@dataclass(frozen=True)
class Section:
    """A road from kerb to kerb. Each direction's lanes are numbered from its own kerb."""

    width: float
    forward: int  # lanes
    backward: int
    parks_forward: bool = False  # at the forward lanes' kerb
    parks_backward: bool = False  # at the other

    @classmethod
    def usual(cls, forward: int, backward: int, parks_forward: bool, parks_backward: bool) -> "Section":
        """As wide as such a road is where nothing is in its way."""
        lanes = max((forward + backward) * _USUAL_LANE, _WIDEST_LANE)
        parking = [parks_forward, parks_backward].count(True) * PARKING_WIDTH
        return cls(lanes + parking + 2 * _GUTTER, forward, backward, parks_forward, parks_backward)

    @property
    def lane_count(self) -> int:
        return self.forward + self.backward

    @property
    def parking_width(self) -> float:
        return [self.parks_forward, self.parks_backward].count(True) * PARKING_WIDTH

    @property
    def snug_width(self) -> float:
        """What its lanes need to be of use to all vehicles, with no parking."""
        return self.lane_count * _SNUG_LANE + 2 * _GUTTER

    @property
    def lane_width(self) -> float:
        room = self.width - self.parking_width - 2 * _GUTTER
        return min(max(room / self.lane_count, NARROWEST_LANE), _WIDEST_LANE)

    def within(self, width: float) -> "Section | None":
        """No wider than `width`. Parking goes first, and then lanes. None if not even one lane fits."""
        if width < NARROWEST_LANE - _ROUNDING_ERROR:
            return None
        section = replace(self, width=min(self.width, width))
        if self.parking_width and self.snug_width + self.parking_width > section.width + _ROUNDING_ERROR:
            has_both = self.parks_forward and self.parks_backward
            rest = max(self.width - PARKING_WIDTH, min(self.width, self.snug_width))
            return Section(rest, self.forward, self.backward, parks_forward=has_both).within(width)
        if self.lane_count * NARROWEST_LANE <= section.width + _ROUNDING_ERROR:
            return section
        if self.lane_count == 1:
            return None
        if self.backward >= self.forward:
            return replace(section, backward=self.backward - 1).within(width)
        return replace(section, forward=self.forward - 1).within(width)

    def between_walls(self, clearance: float) -> "Section | None":
        """With walls `clearance` from its middle. Lanes come before pavements, and pavements before parking."""
        beside_pavements = 2 * (clearance - SIDEWALK)
        return self.within(min(max(beside_pavements, self.snug_width), 2 * (clearance - _FROM_WALLS)))

    def narrower(self, by: float) -> "Section | None":
        """With less width, but no fewer lanes while it has any to spare. None if it is one narrow lane already."""
        for least in (self.snug_width, self.lane_count * NARROWEST_LANE, NARROWEST_LANE):
            if self.width > least + _ROUNDING_ERROR:
                return self.within(max(self.width - by, least))
        return None

    def lanes(self, forward: bool) -> int:
        return self.forward if forward else self.backward

    def parks(self, forward: bool) -> bool:
        return self.parks_forward if forward else self.parks_backward

    def lane_offset(self, forward: bool, lane: float) -> float:
        """From the road's middle to a lane's, towards that direction's own kerb. Lane 0.5 is the line beside lane 0."""
        offset = (self.lane_count / 2 - lane - 0.5) * self.lane_width
        if self.parks(forward):
            offset -= PARKING_WIDTH / 2
        if self.parks(not forward):
            offset += PARKING_WIDTH / 2
        return offset

    @property
    def bay_offset(self) -> float:
        """From the road's middle to a parked car's."""
        return self.width / 2 - _GUTTER / 2 - PARKING_WIDTH / 2

    def reversed(self) -> "Section":
        return Section(self.width, self.backward, self.forward, self.parks_backward, self.parks_forward)
