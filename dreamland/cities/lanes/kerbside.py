"""What lies along the kerbs: people's walkways, the crossings between them, and parking."""

from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from dreamland.cities.lanes import curves
from dreamland.cities.lanes.network import Network
from dreamland.cities.lanes.overlaps import linestrings, overlaps
from dreamland.cities.lanes.roads import CrossingSite
from dreamland.world import geometry
from dreamland.world.lanes import BAY, BAY_LENGTH, CROSSING, NONE, SPAN, WALK_POINT, WALKWAY

_FROM_KERB = 1.7  # m to a walkway, which is past the lamps and the trees
_FROM_WALLS = 0.65  # m
_SHORTEST_WALKWAY = 15.0  # m
_BERTH = 1.3  # m on either side of someone who crosses
_NO_PARKING = 6.0  # m from a junction or a marked crossing


class Walking(NamedTuple):
    """The tables of these names in `Lanes`, and each crossing's site."""

    walkways: np.ndarray
    walk_points: np.ndarray
    crossings: np.ndarray
    spans: np.ndarray
    sites: list[CrossingSite]


def _walkway_lines(network: Network) -> list[np.ndarray]:
    """The outline of all roads, a little way out, where it has a pavement and no wall."""
    edges = [road.edge for road in network.roads] + [edge for junction in network.junctions for edge in junction.inner]
    lines = shapely.simplify(linestrings([edge.line for edge in edges]), 0.1)
    halves = np.array([edge.section.width / 2 for edge in edges])
    corners = [junction.area for junction in network.junctions if len(junction.arms) > 1]
    paved = [
        *shapely.buffer(lines, halves + _FROM_KERB, quad_segs=2),
        *shapely.buffer(corners, _FROM_KERB, quad_segs=2),
    ]
    bare = np.array([not edge.street.sidewalks for edge in edges], bool)
    closed = shapely.STRtree(shapely.buffer(lines[bare], halves[bare] + _FROM_KERB + 0.5, quad_segs=2))
    inside = shapely.box(*network.streets.bounds).buffer(-1)
    walkways = []
    for outline in geometry.outlines(shapely.union_all(paved)):
        line = curves.resampled(curves.smoothed(curves.resampled(outline), sigma=0.8))
        points = shapely.points(line)
        is_open = shapely.contains_xy(inside, line)
        is_open[network.streets.solid.query(points, "dwithin", _FROM_WALLS)[0]] = False
        is_open[closed.query(points, "intersects")[0]] = False
        changes = np.flatnonzero(np.diff(is_open)) + 1
        for stretch, opens in zip(np.split(line, changes), np.split(is_open, changes), strict=True):
            if opens[0] and len(stretch) > _SHORTEST_WALKWAY:
                walkways.append(stretch)
    return walkways


def _walkway_tables(lines: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    walkways = np.zeros(len(lines), WALKWAY)
    walkways["pieces"] = [len(line) - 1 for line in lines]
    walkways["first_point"] = np.cumsum(walkways["pieces"] + 1) - walkways["pieces"] - 1
    walkways["length"] = [curves.length_of(line) for line in lines]
    walkways["is_loop"] = [np.allclose(line[0], line[-1], atol=1e-3) for line in lines]
    points = np.zeros(sum(map(len, lines)), WALK_POINT)
    points["x"], points["y"] = np.concatenate([np.empty((0, 2)), *lines]).T
    points["cos"], points["sin"] = np.concatenate([np.empty((0, 2)), *map(curves.tangents, lines)]).T
    points["crossing"] = NONE
    return walkways, points


def plan_walking(network: Network, lane_lines: list[np.ndarray]) -> Walking:
    """`lane_lines` are the middles of all lanes, by their numbers."""
    walkways, points = _walkway_tables(_walkway_lines(network))
    places = np.column_stack([points["x"], points["y"]]).astype(float)
    tree = KDTree(places)
    rows = []
    sites = []
    lines = []
    for site in (site for road in network.roads for site in road.crossings):
        distances, ends = tree.query(site.ends(beyond=_FROM_KERB), distance_upper_bound=1.2)
        if not np.isfinite(distances).all() or (points["crossing"][ends] != NONE).any():
            continue
        for start, end in (ends, ends[::-1]):
            points["crossing"][start] = len(rows)
            lines.append(curves.resampled(places[[start, end]]))
            end_walkway = np.searchsorted(walkways["first_point"], end, side="right") - 1
            rows.append((start, end, end_walkway, curves.length_of(lines[-1]), NONE, 0, 0, site.is_marked))
            sites.append(site)
    crossings = np.array(rows, CROSSING)

    reaches = np.array([_BERTH / 2] * len(lane_lines) + [_BERTH] * len(lines))
    found = overlaps(lane_lines + lines, reaches, first_other=len(lane_lines))
    found = np.sort(found[found["line"] < len(lane_lines)], order=["other", "line"])
    spans = np.zeros(len(found), SPAN)
    spans["lane"] = found["line"]
    spans["start"] = found["start"]
    spans["end"] = found["end"]
    spans["cleared"] = found["other_end"] + 0.8
    numbers = len(lane_lines) + np.arange(len(crossings))
    crossings["first_span"] = np.searchsorted(found["other"], numbers, side="left")
    crossings["end_span"] = np.searchsorted(found["other"], numbers, side="right")
    return Walking(walkways, points, crossings, spans, sites)


def plan_parking(network: Network, lane_lines: list[np.ndarray]) -> np.ndarray:
    """`BAY`s along the roads that have room for them, clear of junctions, crossings and all lanes."""
    rows = []
    for road in network.roads:
        section = road.edge.section
        along = np.arange(
            road.start + _NO_PARKING + BAY_LENGTH / 2, road.end - _NO_PARKING - BAY_LENGTH / 2, BAY_LENGTH
        )
        for site in road.crossings:
            along = along[np.abs(along - site.along) > BAY_LENGTH / 2 + (_NO_PARKING if site.is_marked else 0.3)]
        behind, middle, ahead = geometry.points_along(road.edge.line, along + np.array([[-2.0], [0.0], [2.0]]))
        heading = geometry.headings(ahead - behind)
        for kerb in (1, -1)[: section.parked_sides]:
            right = kerb * network.streets.side * section.bay_offset
            place = middle + right * curves.to_the_right(geometry.directions(heading))
            faces = heading + np.pi if kerb == -1 and section.backward else heading
            rows += zip(*place.T, faces, strict=True)
    bays = np.array(rows, BAY)
    sizes = np.tile([BAY_LENGTH - 1, 2.0], (len(bays), 1))
    boxes = geometry.rectangles(np.column_stack([bays["x"], bays["y"]]).astype(float), bays["heading"], sizes)
    too_near, _ = shapely.STRtree(linestrings(lane_lines)).query(boxes, "dwithin", 1.5)
    return np.delete(bays, too_near)
