"""Made-up streets to drive in: a bent grid inside a ring road, described by the tags that a real map would have."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely

from dreamland.cities.lanes.streets import section_of
from dreamland.cities.layout import Road, Spot
from dreamland.cities.sources.road_tags import ONEWAY_ON_THE_LEFT
from dreamland.cities.sources.tags import Tags
from dreamland.world import geometry

_BLOCK = 100.0  # m between two streets, on average
_CARRIAGEWAY_OFFSET = 7.0  # m from a boulevard's middle to that of each of its halves
_ROUNDABOUT_RADIUS = 15.0  # m
_GAP_SHARE = 0.3  # of the side streets' blocks, which are left out to make T-junctions
_ZEBRA_SETBACK = 12.0  # m from a junction's node


class _Kind(NamedTuple):
    highway: str
    lanes: int
    limit: int  # km/h
    parking: tuple[str, ...]  # any of "left" and "right"
    is_one_way: bool = False

    @property
    def is_main(self) -> bool:
        return self.highway != "residential"


_WIDE_AVENUE = _Kind("primary", 6, 60, ())
_AVENUE = _Kind("primary", 4, 50, ())
_BOULEVARD_HALF = _Kind("primary", 2, 50, (), is_one_way=True)
_HIGH_STREET = _Kind("secondary", 4, 50, ("left", "right"))
_COLLECTOR = _Kind("tertiary", 2, 40, ("left", "right"))
_RING_ROADS = (_AVENUE, _Kind("secondary", 2, 50, ()), _COLLECTOR)
_MAIN_ROADS = (_WIDE_AVENUE, _AVENUE, _BOULEVARD_HALF, _HIGH_STREET, _COLLECTOR, _COLLECTOR)
_TWO_WAY_STREETS = (
    _Kind("residential", 2, 30, ("left", "right")),
    _Kind("residential", 2, 30, ("right",)),
    _Kind("residential", 2, 30, ()),
)
_ONE_WAY_STREETS = (
    _Kind("residential", 1, 30, ("left", "right"), is_one_way=True),
    _Kind("residential", 1, 30, ("right",), is_one_way=True),
    _Kind("residential", 2, 40, ("right",), is_one_way=True),
)
_RING = _Kind("tertiary", 1, 30, (), is_one_way=True)


class _Line(NamedTuple):
    """A street from one side of the grid to the other."""

    place: float  # m across
    kind: _Kind
    is_reversed: bool = False


_Corner = tuple[int, int]  # the numbers of the line that runs north and of the one that runs east


class _Block(NamedTuple):
    """A street between two corners."""

    start: _Corner
    end: _Corner
    kind: _Kind


def _any_of(kinds: tuple[_Kind, ...], rng: np.random.Generator) -> _Kind:
    return kinds[rng.integers(len(kinds))]


def _lines(rng: np.random.Generator, reach: float, ring: _Kind, to_the_right: int) -> list[_Line]:
    """From `-reach` to `reach`. `to_the_right` is 1 if their places rise to the right of the way that they run."""
    gaps = rng.uniform(0.8, 1.2, max(round(2 * reach / _BLOCK), 1))
    places = 2 * reach * np.cumsum(gaps)[:-1] / gaps.sum() - reach
    first_main = rng.integers(1, 3)
    first_one_way = rng.integers(2)
    lines = [_Line(-reach, ring)]
    side_streets = 0
    for number, place in enumerate(places.tolist()):
        if number % 3 == first_main:
            kind = _any_of(_MAIN_ROADS, rng)
        else:
            kind = _any_of(_ONE_WAY_STREETS if side_streets % 2 == first_one_way else _TWO_WAY_STREETS, rng)
            side_streets += 1
        if kind == _BOULEVARD_HALF:
            for half in (-1, 1):
                lines.append(_Line(place + half * _CARRIAGEWAY_OFFSET, kind, is_reversed=half != to_the_right))
        else:
            lines.append(_Line(place, kind, is_reversed=bool(rng.random() < 0.5)))
    return [*lines, _Line(reach, ring)]


def _road(points: np.ndarray, kind: _Kind, name: str, more_tags: Tags) -> Road:
    tags = {"lanes": str(kind.lanes), "maxspeed": str(kind.limit), "oneway": "yes" if kind.is_one_way else "no"}
    tags |= {f"parking:{side}": "lane" if side in kind.parking else "no" for side in ("left", "right")}
    if kind in (_BOULEVARD_HALF, _RING):
        tags[ONEWAY_ON_THE_LEFT] = "-1"
    line = shapely.LineString(points.round(2))
    road = Road(line, 0.0, name, kind.highway, kind.lanes, oneway=kind.is_one_way, tags=tags | more_tags)
    return replace(road, width=round(section_of(road, side=1, roads_follow_lanes=True).width, 2))


class StreetGrid:
    """Every street of it can be reached from every other, and none leaves the city."""

    def __init__(self, rng: np.random.Generator, half_side: float) -> None:
        self._rng = rng
        self._phases = rng.uniform(0, 2 * np.pi, 2)
        self._sway = min(half_side / 25, 13.0)  # m
        reach = half_side - self._sway - min(0.2 * half_side + 3, 38.0)
        ring = _any_of(_RING_ROADS, rng)
        self._northward = _lines(rng, reach, ring, to_the_right=1)
        self._eastward = _lines(rng, reach, ring, to_the_right=-1)
        self._blocks = self._with_gaps(list(self._all_blocks()))
        self._arms = Counter(corner for block in self._blocks for corner in (block.start, block.end))
        self._roundabouts = self._choose_roundabouts()

    def _all_blocks(self) -> Iterator[_Block]:
        for column, line in enumerate(self._northward):
            corners = [(column, row) for row in range(len(self._eastward))]
            yield from (_Block(*ends, line.kind) for ends in pairwise(corners[::-1] if line.is_reversed else corners))
        for row, line in enumerate(self._eastward):
            corners = [(column, row) for column in range(len(self._northward))]
            yield from (_Block(*ends, line.kind) for ends in pairwise(corners[::-1] if line.is_reversed else corners))

    def _kinds_at(self, corner: _Corner) -> tuple[_Kind, _Kind]:
        column, row = corner
        return self._northward[column].kind, self._eastward[row].kind

    def _with_gaps(self, blocks: list[_Block]) -> list[_Block]:
        """Only two-way side streets have gaps, and each corner keeps three arms, so no place is cut off."""
        arms = Counter(corner for block in blocks for corner in (block.start, block.end))
        kept = []
        for block in blocks:
            ends = (block.start, block.end)
            may_go = all(arms[end] == 4 and _BOULEVARD_HALF not in self._kinds_at(end) for end in ends)
            if block.kind in _TWO_WAY_STREETS and may_go and self._rng.random() < _GAP_SHARE:
                arms.subtract(ends)
            else:
                kept.append(block)
        return kept

    def _choose_roundabouts(self) -> list[_Corner]:
        """One at most, where two streets with a lane each way cross."""
        corners = [
            corner
            for corner, arms in self._arms.items()
            if arms == 4 and all(kind.lanes == 2 and not kind.is_one_way for kind in self._kinds_at(corner))
        ]
        return [corners[self._rng.integers(len(corners))]] if corners else []

    def _bent(self, points: np.ndarray) -> np.ndarray:
        return (points + self._sway * np.sin(np.fliplr(points) / 110 + self._phases)).round(2)

    def _straight_places(self, *corners: _Corner) -> np.ndarray:
        return np.array([(self._northward[column].place, self._eastward[row].place) for column, row in corners])

    def _points(self, block: _Block) -> np.ndarray:
        """It stops at a roundabout's ring."""
        start, end = self._straight_places(block.start, block.end)
        length = np.hypot(*(end - start))
        to_the_ring = (end - start) / length * _ROUNDABOUT_RADIUS
        if block.start in self._roundabouts:
            start += to_the_ring
        if block.end in self._roundabouts:
            end -= to_the_ring
        return self._bent(np.linspace(start, end, int(length / 12) + 2))

    def roads(self) -> list[Road]:
        roads = [_road(self._points(block), block.kind, f"street/{n}", {}) for n, block in enumerate(self._blocks)]
        for corner in self._roundabouts:
            circle = _ROUNDABOUT_RADIUS * geometry.directions(np.linspace(0, 2 * np.pi, 25)).round(9)
            points = self._bent(self._straight_places(corner) + circle)
            roads.append(_road(points, _RING, f"street/{len(roads)}", {"junction": "roundabout"}))
        return roads

    def _sign_at(self, corner: _Corner) -> Spot | None:
        """Signals between main roads, signs for side streets, and nothing at some quiet corners."""
        if self._arms[corner] < 3 or corner in self._roundabouts:
            return None
        kinds = self._kinds_at(corner)
        point = shapely.Point(self._bent(self._straight_places(corner))[0])
        main_roads = sum(kind.is_main for kind in kinds)
        is_wide = any(kind.lanes > 2 or kind == _BOULEVARD_HALF for kind in kinds)
        luck = self._rng.random()
        if main_roads == 2 or (is_wide and (self._arms[corner] == 4 or luck < 0.3)):
            return Spot(point, "signal")
        if main_roads == 0 and luck < 0.3:
            return Spot(point, "stop", {"stop": "all"})
        return Spot(point, "stop", {"stop": "minor"}) if luck < 0.65 else None

    def spots(self) -> Iterator[Spot]:
        """The signals, the signs and the zebra crossings. A junction with signals gets its crossings anyway."""
        yield from filter(None, map(self._sign_at, self._arms))
        for block in self._blocks:
            line = shapely.LineString(self._points(block))
            if line.length > 45 and block.kind.lanes <= 2:
                for along, share in ((_ZEBRA_SETBACK, 0.3), (-_ZEBRA_SETBACK, 0.3), (line.length / 2, 0.08)):
                    if self._rng.random() < share:
                        yield Spot(line.interpolate(along), "crossing")
