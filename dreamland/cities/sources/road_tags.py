"""What OSM's tags say about driving on a road. "Forward" is the way that the road's points run."""

import re
from enum import Enum

from dreamland.cities.sources.tags import LANES, Tags, count

KMH = 1 / 3.6  # m/s
TurnLanes = tuple[frozenset[str], ...]  # for each lane from left to right: its arrows, as `_turn_word` names them
# Not one of OSM's: a made-up roundabout or carriageway runs the other way if its city is built to keep left.
ONEWAY_ON_THE_LEFT = "oneway:keeping_left"

_ACCESS_KEYS = ("motorcar", "motor_vehicle", "vehicle", "access")  # the first that a road has decides
_CLOSED = {"no", "private", "agricultural", "forestry", "delivery", "emergency", "military", "permit", "psv", "bus"}
_SPEED_KEYS = ("maxspeed", "zone:maxspeed", "maxspeed:type", "source:maxspeed", "zone:traffic")
_DRIVING_KEYS = (*_ACCESS_KEYS, *_SPEED_KEYS, "oneway", "junction", "lanes", "turn", "parking", "width")
_SPOT_KEYS = ("direction", "traffic_signals:direction", "stop:direction", "stop", "crossing", "crossing:signals")
_MOST_LANES = 12

_UNITS = {"": KMH, "km/h": KMH, "kmh": KMH, "kph": KMH, "mph": 1.609344 * KMH, "knots": 1.852 * KMH}
_SPEED = re.compile(r"(\d+(?:\.\d+)?)\s*(km/h|kmh|kph|mph|knots)?")
_NUMBERED_ZONE = re.compile(r"([a-z]{2})(?:-\w+)?:(?:zone:?)?(\d+)")  # DE:zone30, DE:zone:30 or DE:30
_COUNTRIES_IN_MPH = ("gb", "uk", "us")
_NAMED_LIMITS = {  # km/h, by a whole value, or else by what follows the country in one such as "DE:urban"
    "none": 130,
    "walk": 7,
    "living_street": 20,
    "bicycle_road": 30,
    "urban": 50,
    "rural": 90,
    "trunk": 100,
    "motorway": 120,
    "nsl_restricted": 48.3,
    "nsl_single": 96.6,
    "nsl_dual": 112.7,
    "gb:motorway": 112.7,
    **dict.fromkeys(("ru:urban", "by:urban"), 60),
    **dict.fromkeys(("de:rural", "at:rural"), 100),
    **dict.fromkeys(("fr:rural", "ch:rural", "dk:rural", "fi:rural", "nl:rural", "no:rural"), 80),
    **dict.fromkeys(("de:living_street", "at:living_street"), 7),
}
_PARKING_ON_THE_ROAD = {"lane", "street_side", "half_on_kerb", "yes", "parallel", "diagonal", "perpendicular", "marked"}
_NO_PARKING = {"no_parking", "no_stopping", "no_standing"}


class Flow(Enum):
    """Which ways cars may drive."""

    BOTH = "both"
    FORWARD = "forward"
    BACKWARD = "backward"


def driving_tags(tags: Tags) -> Tags:
    """Those of a road's tags that this module reads."""
    return {key: value for key, value in tags.items() if key in _DRIVING_KEYS or key.split(":")[0] in _DRIVING_KEYS}


def sign_tags(tags: Tags) -> Tags:
    """Those of a point's tags that say whom a sign, a signal or a crossing is for."""
    return {key: value for key, value in tags.items() if key in _SPOT_KEYS}


def _word(tags: Tags, key: str) -> str:
    return tags.get(key, "").strip().lower()


def is_roundabout(tags: Tags) -> bool:
    return _word(tags, "junction") == "roundabout"


def flow(tags: Tags, kind: str) -> Flow:
    """`kind` is the road's `highway`."""
    values = set(_word(tags, "oneway").split(";"))
    if values & {"-1", "reverse"}:
        return Flow.BACKWARD
    if values & {"yes", "true", "1", "reversible"}:
        return Flow.FORWARD
    if values & {"no", "false", "0", "alternating"}:
        return Flow.BOTH
    is_implied = kind in ("motorway", "motorway_link") or _word(tags, "junction") in ("roundabout", "circular")
    return Flow.FORWARD if is_implied else Flow.BOTH


def is_open_to_cars(tags: Tags) -> bool:
    """A road whose direction changes with the time of day is not."""
    if _word(tags, "oneway") == "reversible":
        return False
    for key in _ACCESS_KEYS:
        if key in tags:
            return not set(_word(tags, key).split(";")) <= _CLOSED
    return True


def _lanes(tags: Tags, key: str) -> int:
    """0 if the tag does not say."""
    return int(count(tags.get(key), most=_MOST_LANES) or 0)


def total_lanes(tags: Tags, kind: str) -> int:
    """Both ways together."""
    tagged = _lanes(tags, "lanes")
    usual = max(LANES[kind] // 2, 1)
    way = flow(tags, kind)
    if way != Flow.BOTH:
        own_key = "lanes:backward" if way == Flow.BACKWARD else "lanes:forward"
        return tagged or _lanes(tags, own_key) or len(turn_lanes(tags, "")) or usual
    forward = _lanes(tags, "lanes:forward")
    backward = _lanes(tags, "lanes:backward")
    if not tagged and (forward or backward):
        return (forward or usual) + (backward or usual)
    return tagged or LANES[kind]


def lanes_each_way(tags: Tags, total: int) -> tuple[int, int]:
    """The lanes forward and backward on a two-way road. Each way has one at least, and a shared middle is no lane."""
    total -= _lanes(tags, "lanes:both_ways")
    forward = _lanes(tags, "lanes:forward") or len(turn_lanes(tags, ":forward"))
    backward = _lanes(tags, "lanes:backward") or len(turn_lanes(tags, ":backward"))
    if not backward:
        backward = total - forward if forward else total // 2
    return max(forward or total - backward, 1), max(backward, 1)


def _turn_word(word: str) -> str:
    """One of "left", "through", "right" or "reverse"; or "none" for a lane that has no arrow, or only merges."""
    word = word.strip().removeprefix("slight_").removeprefix("sharp_")
    return word if word in ("left", "through", "right", "reverse") else "none"


def turn_lanes(tags: Tags, suffix: str) -> TurnLanes:
    """The arrows of `turn:lanes`, with a `suffix` of "", ":forward" or ":backward". Empty if there are none."""
    lanes = _word(tags, f"turn:lanes{suffix}").split("|")
    if lanes == [""] or len(lanes) > _MOST_LANES:
        return ()
    return tuple(frozenset(map(_turn_word, lane.split(";"))) for lane in lanes)


def _speed(value: str) -> float:
    """In m/s, or 0 if it is no speed."""
    if plain := _SPEED.fullmatch(value):
        return float(plain[1]) * _UNITS[plain[2] or ""]
    if zone := _NUMBERED_ZONE.fullmatch(value):
        return float(zone[2]) * _UNITS["mph" if zone[1] in _COUNTRIES_IN_MPH else ""]
    return _NAMED_LIMITS.get(value, _NAMED_LIMITS.get(value.rpartition(":")[2], 0)) * KMH


def speed_limit(tags: Tags, direction: str) -> float | None:
    """In m/s, for the `direction` "forward" or "backward"; the lowest of several. None if the tags give none."""
    for key in (f"maxspeed:{direction}", *_SPEED_KEYS):
        speeds = [_speed(value.strip()) for value in _word(tags, key).split(";")]
        speeds = [speed for speed in speeds if 3 * KMH <= speed <= 200 * KMH]
        if speeds:
            return min(speeds)
    return None


def has_parking(tags: Tags, side: str) -> bool | None:
    """Whether cars park along the "left" or "right" kerb, by the old or the new scheme. None if the tags don't say."""
    for name in (side, "both"):
        if {_word(tags, f"parking:{name}:restriction"), _word(tags, f"parking:condition:{name}")} & _NO_PARKING:
            return False
    for key in (f"parking:{side}", "parking:both", f"parking:lane:{side}", "parking:lane:both"):
        if key in tags:
            return _word(tags, key) in _PARKING_ON_THE_ROAD
    return None


def restriction_for_cars(tags: Tags) -> str:
    """A turn restriction's rule, such as "no_left_turn" or "only_straight_on"; "" if it does not always bind cars."""
    if {"motorcar", "motor_vehicle"} & {word.strip() for word in _word(tags, "except").split(";")}:
        return ""
    for key in ("restriction:motorcar", "restriction:motor_vehicle", "restriction"):
        rule = _word(tags, key)
        if rule.startswith(("no_", "only_")) and not rule.endswith("_on_red"):
            return rule
    return ""
