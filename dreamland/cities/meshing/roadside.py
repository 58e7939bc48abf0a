"""Trees and furniture beside roads that follow their lanes, where they leave people and drivers their room."""

from dataclasses import replace

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.lanes.network import Network
from dreamland.cities.lanes.paving import Paving
from dreamland.cities.lanes.plan import StreetPlan
from dreamland.cities.lanes.streets import is_street
from dreamland.cities.layout import Layout, Road, Spot
from dreamland.cities.meshing import streets
from dreamland.world.scenery import Props

# A mapped thing that is within this many metres of the kerb, on either side, is moved to its kind's setback. The map
# does not know where we put the kerb.
_NEAR_THE_KERB = 2.7
_SETBACKS = {"tree": 0.7, "lamp": 0.55, "bin": 0.6, "bench": 3.4}  # m from the kerb
_BERTHS = {"tree": 0.9, "lamp": 0.7, "clutter": 0.9, "bench": 1.5}  # m from a prop's middle to what must be kept clear
_CROWN = 3.5  # m from a tree's middle to a line of sight


def _moved_to_the_kerb(spots: tuple[Spot, ...], paving: Paving) -> tuple[Spot, ...]:
    kerbs = paving.kerbs
    places = shapely.get_coordinates([spot.point for spot in spots])
    distances, nearest = kerbs.tree.query(places, distance_upper_bound=_NEAR_THE_KERB)
    moved = []
    for spot, distance, kerb in zip(spots, distances.tolist(), nearest.tolist(), strict=True):
        if spot.kind in _SETBACKS and distance < _NEAR_THE_KERB:
            place = kerbs.points[kerb] + _SETBACKS[spot.kind] * kerbs.outwards[kerb]
            moved.append(replace(spot, point=shapely.Point(place)))
        else:
            moved.append(spot)
    return tuple(moved)


def _as_fitted(layout: Layout, network: Network) -> Layout:
    fitted = [
        Road(shapely.LineString(edge.line).simplify(0.02), edge.section.width, edge.street.id, sidewalks=True)
        for edge in network.roads
        if edge.street.sidewalks
    ]
    others = [road for road in layout.roads if not is_street(road)]
    return replace(layout, roads=(*fitted, *others), spots=_moved_to_the_kerb(layout.spots, network.paving))


def roadside_props(
    layout: Layout,
    network: Network,
    plan: StreetPlan,
    blocked: list[Geometry],
    street_trees: float,
    rng: np.random.Generator,
) -> Props:
    """`streets.props` along the lanes' own kerbs, without those that would be in someone's way or hide a signal."""
    props = streets.props(_as_fitted(layout, network), blocked, street_trees, rng, tree_setback=_SETBACKS["tree"])
    keep_clear = shapely.STRtree(plan.keep_clear)
    sight_lines = shapely.STRtree(plan.sight_lines)
    kept = {}
    for kind, rows in props.items():
        points = shapely.points(rows[:, 1:3])
        in_the_way, _ = keep_clear.query(points, "dwithin", _BERTHS[kind])
        hiding, _ = sight_lines.query(points, "dwithin", _CROWN if kind == "tree" else 0.3)
        kept[kind] = np.delete(rows, np.union1d(in_the_way, hiding), axis=0)
    return kept
