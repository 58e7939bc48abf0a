"""The places where cars stand at the kerb."""

import numpy as np
import shapely

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.network import Network
from dreamland.cities.lanes.overlaps import linestrings
from dreamland.cities.lanes.roads import Road
from dreamland.cities.lanes.walking import Walking
from dreamland.world import geometry
from dreamland.world.lanes import BAY, BAY_LENGTH

_NO_PARKING = 6.0  # m from a junction or a marked crossing
_FROM_LANES = 1.5  # m from a lane's middle to a parked car
_FROM_WALKERS = 0.7  # m from the line on which someone crosses
_CAR_SIZE = (BAY_LENGTH - 1, 2.0)


def _bays_along(road: Road, side: int) -> list[tuple[float, float, float]]:
    section = road.edge.section
    margin = _NO_PARKING + BAY_LENGTH / 2
    along = np.arange(road.start + margin, road.end - margin, BAY_LENGTH)
    behind, middle, ahead = geometry.points_along(road.edge.line, along + np.array([[-2.0], [0.0], [2.0]]))
    headings = geometry.headings(ahead - behind)
    to_the_forward_kerb = side * section.bay_offset * curves.to_the_right(geometry.directions(headings))
    rows: list[tuple[float, float, float]] = []
    if section.parks_forward:
        rows += zip(*(middle + to_the_forward_kerb).T, headings, strict=True)
    if section.parks_backward:
        faces = headings + np.pi if section.backward else headings
        rows += zip(*(middle - to_the_forward_kerb).T, faces, strict=True)
    return rows


def plan_parking(network: Network, walking: Walking, takes_large: np.ndarray) -> np.ndarray:
    """`BAY`s along the roads that have room for them, clear of junctions, crossings, lanes and one another."""
    bays = np.array([row for road in network.roads.values() for row in _bays_along(road, network.streets.side)], BAY)
    places = np.column_stack([bays["x"], bays["y"]]).astype(float)
    cars = geometry.rectangles(places, bays["heading"].astype(float), np.tile(_CAR_SIZE, (len(bays), 1)))
    sweeps = network.large_sweeps
    keep_clear = [
        (shapely.simplify(linestrings(network.lines), 0.01), _FROM_LANES),
        (sweeps.outlines[takes_large[sweeps.lanes]], 0.05),
        ([crossing.zebra for crossing in walking.crossings if crossing.site.is_marked], _NO_PARKING - 1),
        (linestrings([crossing.line for crossing in walking.crossings]), _FROM_WALKERS),
    ]
    is_free = shapely.contains(network.paving.carriageways, cars)
    for shapes, distance in keep_clear:
        is_free[shapely.STRtree(shapes).query(cars, "dwithin", distance)[0]] = False
    later, earlier = shapely.STRtree(cars).query(cars, "intersects")  # on the inside of a bend
    is_free[later[earlier < later]] = False
    return bays[is_free]
