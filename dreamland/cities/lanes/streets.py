"""What a layout says about driving: its streets, their signals and signs, and the turns that are banned."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import shapely

from dreamland.cities.lanes.sections import Section
from dreamland.cities.layout import Bounds, Layout, Restriction, Road, Spot
from dreamland.cities.sources import road_tags
from dreamland.cities.sources.road_tags import KMH, Flow, TurnLanes
from dreamland.cities.sources.tags import length


class _RoadClass(NamedTuple):
    rank: int  # higher for a more important road
    speed_limit: float  # km/h, where the map gives none


_CLASSES = {  # by OSM's `highway`
    "motorway": _RoadClass(5, 80),
    "trunk": _RoadClass(4, 60),
    "primary": _RoadClass(3, 50),
    "secondary": _RoadClass(2, 50),
    "tertiary": _RoadClass(1, 40),
    "unclassified": _RoadClass(0, 40),
    "road": _RoadClass(0, 40),
    "residential": _RoadClass(0, 30),
    "living_street": _RoadClass(-1, 20),
}
MAIN_RANK = _CLASSES["tertiary"].rank  # and above
MOTORWAY_RANK = _CLASSES["motorway"].rank
_HEADROOM = 3.9  # m; vehicles pass under what starts higher
_FITTED_CORNER = 5.0  # m, the radius of a kerb at a junction
GIVEN_CORNER = 3.5  # likewise, where roads keep the widths that the layout gives
_SIGN_KINDS = ("signal", "stop", "give_way", "mini_roundabout")


class Direction(NamedTuple):
    """What holds for the traffic that goes one way along a street."""

    speed_limit: float  # m/s
    turns: TurnLanes  # at the street's end


@dataclass(frozen=True, eq=False)
class Street:
    """A road that cars may use. "Forward" is the way that its points run, and a one-way street runs forward."""

    points: np.ndarray  # (N, 2); streets meet where they share a point
    id: str
    section: Section  # that it has where nothing is in its way
    forward: Direction
    backward: Direction
    rank: int
    is_link: bool  # a slip road
    is_roundabout: bool
    sidewalks: bool


@dataclass(frozen=True, eq=False)
class Sign:
    """A signal or a sign, at a point of a street."""

    place: np.ndarray  # (2,)
    kind: str  # one of `_SIGN_KINDS`
    direction: np.ndarray  # (2,): that of the traffic that it is for, or zero if the map does not say
    is_for_all: bool  # if it is on a junction's own node, and not only for the minor roads


@dataclass(frozen=True, eq=False)
class StreetMap:
    roads: list[Road]  # those of the layout that are streets
    streets: list[Street]
    bounds: Bounds
    solid: shapely.STRtree  # the footprints of all that nothing may drive through
    other_asphalt: shapely.STRtree  # the areas of car parks, and of the roads that are not streets
    signs: list[Sign]
    crossings: np.ndarray  # (N, 2): the marked ones
    restrictions: tuple[Restriction, ...]
    side: int  # as in `Lanes`
    roads_follow_lanes: bool  # as in `Layout`

    @property
    def corner_radius(self) -> float:
        return _FITTED_CORNER if self.roads_follow_lanes else GIVEN_CORNER

    def signs_of(self, kind: str) -> list[Sign]:
        return [sign for sign in self.signs if sign.kind == kind]


def is_street(road: Road) -> bool:
    """Tunnels are not, since they are not drawn, and nor are passages through buildings and service roads."""
    return (
        road.lanes > 0
        and road.kind.removesuffix("_link") in _CLASSES
        and road.level in ("ground", "bridge")
        and road_tags.is_open_to_cars(road.tags)
    )


def _parks(road: Road, kerb: str, is_far_kerb: bool) -> bool:
    """Whether cars park at the "left" or "right" kerb. The far kerb is that of a one-way road's fastest lane."""
    tagged = road_tags.has_parking(road.tags, kerb)
    if tagged is not None:
        return tagged
    if road.kind not in _CLASSES or road.level == "bridge" or "junction" in road.tags:
        return False
    rank = _CLASSES[road.kind].rank
    return rank < MAIN_RANK if is_far_kerb else rank < _CLASSES["trunk"].rank


def section_of(road: Road, side: int, roads_follow_lanes: bool) -> Section:
    """A road's section where nothing is in its way, with "forward" as its traffic runs if it is one-way."""
    forward, backward = (road.lanes, 0) if road.oneway else road_tags.lanes_each_way(road.tags, road.lanes)
    is_reversed = road_tags.flow(road.tags, road.kind) == Flow.BACKWARD
    near_kerb, far_kerb = ("right", "left") if (side == 1) != is_reversed else ("left", "right")
    section = Section.usual(
        forward,
        backward,
        parks_forward=_parks(road, near_kerb, is_far_kerb=False),
        parks_backward=_parks(road, far_kerb, is_far_kerb=road.oneway),
    )
    if not roads_follow_lanes:
        return replace(section, width=road.width)
    if length(road.tags.get("width")) == road.width:
        # On a road that is too narrow for its lanes, real drivers take turns. Ours need it widened.
        return replace(section, width=max(road.width, section.snug_width))
    return section


def _direction(road: Road, direction: str) -> Direction:
    usual_limit = _CLASSES[road.kind.removesuffix("_link")].speed_limit * KMH
    turns = road_tags.turn_lanes(road.tags, f":{direction}")
    if road.oneway and not turns:
        turns = road_tags.turn_lanes(road.tags, "")
    return Direction(road_tags.speed_limit(road.tags, direction) or usual_limit, turns)


def _street(road: Road, side: int, roads_follow_lanes: bool) -> Street:
    points = shapely.get_coordinates(road.line)
    is_reversed = road_tags.flow(road.tags, road.kind) == Flow.BACKWARD
    return Street(
        points=points[::-1] if is_reversed else points,
        id=road.source_id,
        section=section_of(road, side, roads_follow_lanes),
        forward=_direction(road, "backward" if is_reversed else "forward"),
        backward=_direction(road, "forward" if is_reversed else "backward"),
        rank=_CLASSES[road.kind.removesuffix("_link")].rank,
        is_link=road.kind.endswith("_link"),
        is_roundabout=road_tags.is_roundabout(road.tags),
        sidewalks=road.sidewalks,
    )


def _sign(spot: Spot, line: shapely.LineString) -> Sign:
    """`line` is that of its road."""
    along = line.project(spot.point)
    behind, ahead = shapely.get_coordinates(line.interpolate([max(along - 1, 0), along + 1]))
    words = {value for key, value in spot.tags.items() if key.endswith("direction")}
    direction = ahead - behind if "forward" in words else behind - ahead if "backward" in words else np.zeros(2)
    return Sign(
        place=np.array(spot.point.coords[0]),
        kind="signal" if spot.kind == "crossing" else spot.kind,
        direction=direction,
        is_for_all=spot.kind == "stop" and spot.tags.get("stop") != "minor",
    )


def _is_a_sign(spot: Spot) -> bool:
    has_signals = spot.tags.get("crossing") == "traffic_signals" or spot.tags.get("crossing:signals") == "yes"
    return spot.kind in _SIGN_KINDS or has_signals


def _signs(spots: tuple[Spot, ...], roads: list[Road]) -> list[Sign]:
    """Those that are on a street."""
    signs = list(filter(_is_a_sign, spots))
    tree = shapely.STRtree([road.line for road in roads])
    points = np.array([spot.point for spot in signs], object)
    nearest = tree.query_nearest(points, max_distance=0.5, all_matches=False)
    return [_sign(signs[spot], roads[road].line) for spot, road in nearest.T.tolist()]


def _other_asphalt(layout: Layout) -> shapely.STRtree:
    roads = [road for road in layout.roads if road.lanes and road.level != "tunnel" and not is_street(road)]
    areas = [area.polygon for area in layout.areas if area.kind == "roads"]
    return shapely.STRtree(areas + [road.line.buffer(road.width / 2, quad_segs=2) for road in roads])


def _keeping_left(road: Road) -> Road:
    if road_tags.ONEWAY_ON_THE_LEFT not in road.tags:
        return road
    return replace(road, tags=road.tags | {"oneway": road.tags[road_tags.ONEWAY_ON_THE_LEFT]})


def street_map(layout: Layout, side: int) -> StreetMap:
    """`side` is as in `Lanes`."""
    roads = [road if side == 1 else _keeping_left(road) for road in layout.roads if is_street(road)]
    return StreetMap(
        roads=roads,
        streets=[_street(road, side, layout.roads_follow_lanes) for road in roads],
        bounds=layout.bounds,
        solid=shapely.STRtree([building.footprint for building in layout.buildings if building.min_height < _HEADROOM]),
        other_asphalt=_other_asphalt(layout),
        signs=_signs(layout.spots, roads),
        crossings=shapely.get_coordinates([spot.point for spot in layout.spots if spot.kind == "crossing"]),
        restrictions=layout.restrictions,
        side=side,
        roads_follow_lanes=layout.roads_follow_lanes,
    )
