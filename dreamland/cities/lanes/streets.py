"""What a layout says about driving: its streets, their signals and signs, and the turns that are banned."""

from dataclasses import dataclass

import numpy as np
import shapely

from dreamland.cities.layout import Bounds, Layout, Road

_KMH = 1 / 3.6  # m/s
# By OSM's `highway`: the rank, which is higher for a more important road, and the usual limit in km/h.
_CLASSES = {
    "motorway": (5, 80),
    "trunk": (4, 60),
    "primary": (3, 50),
    "secondary": (2, 50),
    "tertiary": (1, 40),
    "unclassified": (0, 40),
    "road": (0, 40),
    "residential": (0, 30),
    "living_street": (-1, 20),
}
TurnLanes = tuple[frozenset[str], ...]  # for each lane from left to right: any of "left", "through" and "right"


@dataclass(frozen=True, eq=False)
class Street:
    """A road that cars may use. "Forward" is the way that its points run, and a one-way street runs forward."""

    points: np.ndarray  # (N, 2); streets meet where they share a point
    id: str
    width: float  # from kerb to kerb
    forward: int  # lanes
    backward: int
    speed_limit: float  # m/s
    rank: int
    sidewalks: bool = True
    may_park: bool = True  # at the kerb, if it is wide enough
    is_roundabout: bool = False
    forward_turns: TurnLanes = ()  # at its end
    backward_turns: TurnLanes = ()  # at its start


@dataclass(frozen=True)
class Restriction:
    """A turn between two streets that is banned or, if `only`, the one that is allowed."""

    from_id: str
    to_id: str
    only: bool = False


@dataclass(frozen=True, eq=False)
class StreetMap:
    streets: list[Street]
    bounds: Bounds
    solid: shapely.STRtree  # the footprints of all that nothing may drive through
    # Points (N, 2) on the streets.
    signals: np.ndarray
    stop_signs: np.ndarray
    crossings: np.ndarray
    restrictions: frozenset[Restriction] = frozenset()
    side: int = 1  # as in `Lanes`


def _street(road: Road) -> Street:
    rank, limit = _CLASSES[road.kind.removesuffix("_link")]
    backward = 0 if road.oneway else max(road.lanes // 2, 1)
    return Street(
        points=shapely.get_coordinates(road.line),
        id=road.source_id,
        width=road.width,
        forward=max(road.lanes - backward, 1),
        backward=backward,
        speed_limit=limit * _KMH,
        rank=rank,
        sidewalks=road.sidewalks,
        may_park=rank < 4,
    )


def _spots(layout: Layout, kind: str) -> np.ndarray:
    return shapely.get_coordinates([spot.point for spot in layout.spots if spot.kind == kind])


def street_map(layout: Layout) -> StreetMap:
    """Tunnels are left out, since they are not drawn, and so are passages through buildings and service roads."""
    roads = [road for road in layout.roads if road.lanes and road.kind.removesuffix("_link") in _CLASSES]
    return StreetMap(
        streets=[_street(road) for road in roads if road.level in ("ground", "bridge")],
        bounds=layout.bounds,
        solid=shapely.STRtree([building.footprint for building in layout.buildings if building.min_height < 4.5]),
        signals=_spots(layout, "signal"),
        stop_signs=_spots(layout, "stop"),
        crossings=_spots(layout, "crossing"),
    )
