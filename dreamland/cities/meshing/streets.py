"""What stands beside the roads: trees and furniture.

A site, in this module, is a row of x, y and a heading. Props are part of a city's fingerprint, so the order in which
random numbers are drawn must not change.
"""

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.layout import Layout, Road
from dreamland.renderers.scenery.library import model_library
from dreamland.renderers.scenery.places import FOLIAGE
from dreamland.world import geometry
from dreamland.world.scenery import Props, prop_rows

_TREES_A_HECTARE = {"forest": 70, "grass": 7}
_HECTARE = 1e4  # m²
_MAX_SCATTERED = 40_000
# Metres between two on the same side of a street.
_LAMP_SPACING = 68.0
_TREE_SPACING = 15.0


def carriageways(layout: Layout) -> list[Road]:
    """The roads that have lanes, and can be seen."""
    return [road for road in layout.roads if road.lanes and road.level != "tunnel"]


def _headings(line: shapely.LineString, along: np.ndarray) -> np.ndarray:
    """A line's direction at some distances along it."""
    behind, ahead = geometry.points_along(shapely.get_coordinates(line), along + np.array([[-1.0], [1.0]]))
    return geometry.headings(ahead - behind)


def _roadside_sites(roads: list[Road], spacing: float, setback: float) -> np.ndarray:
    """On each side in turn, `setback` metres from the kerb and facing the road."""
    sites = [np.empty((0, 3))]
    for road in roads:
        along = np.arange(spacing / 2, road.line.length, spacing / 2)
        inward = _headings(road.line, along) + np.pi / 2 * (-1) ** np.arange(len(along))
        centres = geometry.points_along(shapely.get_coordinates(road.line), along)
        sites.append(np.column_stack([centres - geometry.directions(inward) * (road.width / 2 + setback), inward]))
    return np.concatenate(sites)


def _scattered_sites(layout: Layout, rng: np.random.Generator) -> np.ndarray:
    """For the trees of parks and forests."""
    wooded = [area for area in layout.areas if area.kind in _TREES_A_HECTARE and area.polygon.area]
    wanted = sum(area.polygon.area * _TREES_A_HECTARE[area.kind] for area in wooded) / _HECTARE
    thinning = min(_MAX_SCATTERED / max(wanted, 1), 1)
    found = [np.empty((0, 2))]
    for area in wooded:
        low, high = np.reshape(area.polygon.bounds, (2, 2))
        count = rng.poisson(area.polygon.envelope.area * _TREES_A_HECTARE[area.kind] * thinning / _HECTARE)
        tries = rng.uniform(low, high, (count, 2))
        found.append(tries[shapely.contains_xy(area.polygon, tries)])
    points = np.concatenate(found)
    return np.column_stack([points, rng.uniform(0, 6, len(points))])


def _mapped_sites(layout: Layout, kind: str, rng: np.random.Generator) -> np.ndarray:
    sites = [(*spot.point.coords[0], rng.uniform(0, 6)) for spot in layout.spots if spot.kind == kind]
    return np.reshape(sites, (-1, 3))


def _away_from(tree: shapely.STRtree, distance: float, sites: np.ndarray) -> np.ndarray:
    too_near, _ = tree.query(shapely.points(sites[:, :2]), "dwithin", distance)
    return np.delete(sites, too_near, axis=0)


def _filled_in(mapped: np.ndarray, more: np.ndarray, distance: float) -> np.ndarray:
    """The map's sites, and those of `more` that are at least `distance` metres from them."""
    mapped_tree = shapely.STRtree(shapely.points(mapped[:, :2]))
    return np.concatenate([mapped, _away_from(mapped_tree, distance, more)])


def props(
    layout: Layout, blocked: list[Geometry], street_trees: float, rng: np.random.Generator, tree_setback: float = 1.0
) -> Props:
    """The map's trees and furniture, and more where it has few.

    Args:
        blocked: the areas on which none may stand.
        street_trees: the share of streets that are lined with trees.
        tree_setback: metres from the kerb to those.
    """
    mapped = {kind: _mapped_sites(layout, kind, rng) for kind in ("tree", "lamp", "bench", "bin")}
    streets = [road for road in carriageways(layout) if road.sidewalks]
    avenues = [road for road in streets if rng.random() < street_trees]
    more_trees = np.concatenate([_roadside_sites(avenues, _TREE_SPACING, tree_setback), _scattered_sites(layout, rng)])
    more_lamps = _roadside_sites(streets, _LAMP_SPACING, setback=0.6)
    wide_roads = [road for road in layout.roads if road.level != "tunnel" and road.width > 2.5]
    obstacles = shapely.STRtree(blocked + [road.line.buffer(road.width / 2, quad_segs=1) for road in wide_roads])

    def usable(sites: np.ndarray, clearance: float) -> tuple[np.ndarray, np.ndarray]:
        """The positions and the headings of those that are free and in the city."""
        sites = _away_from(obstacles, clearance, sites)
        sites = sites[shapely.contains_xy(shapely.box(*layout.bounds), sites[:, :2])]
        return sites[:, :2], sites[:, 2]

    positions, headings = usable(_filled_in(mapped["tree"], more_trees, distance=12), clearance=0.5)
    variants = rng.integers(len(model_library().groups["tree"]), size=len(positions))
    scales = rng.uniform(0.7, 1.25, (len(positions), 1))
    colours = rng.choice(FOLIAGE, len(positions))
    return {
        "tree": prop_rows(variants, positions, headings, scales, colours),
        "lamp": prop_rows(0, *usable(_filled_in(mapped["lamp"], more_lamps, distance=25), clearance=0.2)),
        "bench": prop_rows(0, *usable(mapped["bench"], clearance=0.5)),
        "clutter": prop_rows(0, *usable(mapped["bin"], clearance=0.3)),  # its first variant is a bin
    }
