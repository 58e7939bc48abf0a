"""Plants and furniture beside roads that follow their lanes, where they leave people and drivers their room."""

import zlib

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.lanes.network import Network
from dreamland.cities.lanes.paving import Kerbs
from dreamland.cities.lanes.plan import StreetPlan
from dreamland.cities.lanes.streets import is_street
from dreamland.cities.layout import Layout, Road
from dreamland.cities.meshing import sites
from dreamland.cities.sources.coast import open_sea
from dreamland.cities.sources.tags import is_set
from dreamland.renderers.scenery.library import model_library
from dreamland.renderers.scenery.places import FOLIAGE
from dreamland.world import geometry
from dreamland.world.scenery import Props, prop_rows

# A mapped thing that is within this many metres of the kerb, on either side, is moved to its kind's setback. The map
# does not know where we put the kerb.
_NEAR_THE_KERB = 2.7
_SETBACKS = {"tree": 0.7, "lamp": 0.55, "bin": 0.6, "bench": 3.4, "bus_stop": 3.2}  # m from the kerb
_SHELTER_POINTS = np.linspace(-1.7, 1.7, 5)  # m along a bus shelter, at which it is tried
_CROWN = 3.5  # m from a tree's middle to a line of sight
_GATEWAY = 2.0  # m around a gate's middle that stay free
_PATH_ROOM = 0.4  # m likewise, on each side of a path's middle
# Metres between two on the same side of a street.
_LAMP_SPACING = 68.0
_TREE_SPACING = 19.0
_CLUTTER_SPACING = 110.0
# Kinds of prop, listed as often as they are likely. Variant 0 of "clutter" is a bin.
_CLUTTER = ("clutter", "clutter", "notice", "notice", "notice", "hydrant", "post box")
_TREES_A_HECTARE = {"forest": 50, "grass": 7, "gardens": 5, "scrub": 10}
_BUSHES_A_HECTARE = {"scrub": 60}
_THICKET_SPACING = 38.0  # m along the city's edge
_THICKET_DISTANCES = (70.0, 180.0)  # m beyond it
_CONIFER_SHARE = 0.15  # of the trees that are not a street's


class _Room:
    """Where things may stand. A site is a row of x, y and a heading."""

    def __init__(self, layout: Layout, plan: StreetPlan, blocked: list[Geometry]) -> None:
        ways = [road for road in layout.roads if road.level != "tunnel" and not is_street(road)]
        self._crop = shapely.box(*layout.bounds)
        self._blocked = shapely.STRtree(blocked)
        self._wide_ways = shapely.STRtree([way.line.buffer(way.width / 2, 1) for way in ways if way.width > 2.5])
        self._paths = shapely.STRtree([way.line for way in ways])
        self._barriers = shapely.STRtree([barrier.line for barrier in layout.barriers])
        self._gates = shapely.STRtree([spot.point for spot in layout.spots if spot.kind == "gate"])
        self._keep_clear = shapely.STRtree(plan.keep_clear)
        self._sight_lines = shapely.STRtree(plan.sight_lines)
        self._taken = np.empty((0, 2))

    def take(self, wanted: np.ndarray, radius: float, berth: float, spread: float = 0.3) -> np.ndarray:
        """The sites (N, 3) that are free, which then no longer are. Lengths are metres from a thing's middle.

        Args:
            radius: to its own edge.
            berth: to where people walk and large vehicles sweep.
            spread: to a driver's line of sight.
        """
        free = wanted[self.are_free(wanted[:, :2], radius, berth, spread)]
        self._taken = np.concatenate([self._taken, free[:, :2]])
        return free

    def are_free(self, places: np.ndarray, radius: float, berth: float, spread: float) -> np.ndarray:
        """For each of some places (N, 2), with lengths as for `take`."""
        points = shapely.points(places)
        is_free = shapely.contains_xy(self._crop, places)
        for tree, distance in (
            (self._blocked, radius),
            (self._wide_ways, radius),
            (self._paths, radius + _PATH_ROOM),
            (self._barriers, radius),
            (self._gates, radius + _GATEWAY),
            (self._keep_clear, berth),
            (self._sight_lines, spread),
            (shapely.STRtree(shapely.points(self._taken)), radius + 0.5),
        ):
            is_free[tree.query(points, "dwithin", distance)[0]] = False
        return is_free

    def take_for_shelters(self, wanted: np.ndarray) -> np.ndarray:
        """Which of some sites (N, 3) have room for a bus shelter. They then no longer do."""
        sideways = geometry.directions(wanted[:, 2] + np.pi / 2)
        places = wanted[:, None, :2] + _SHELTER_POINTS[:, None] * sideways[:, None]
        is_free = self.are_free(places.reshape(-1, 2), radius=0.68, berth=0.98, spread=0.8)
        has_room = np.asarray(is_free.reshape(-1, len(_SHELTER_POINTS)).all(axis=1))
        later, earlier = shapely.STRtree(shapely.points(wanted[:, :2])).query(
            shapely.points(wanted[:, :2]), "dwithin", 4
        )
        has_room[later[(earlier < later) & has_room[earlier]]] = False
        self._taken = np.concatenate([self._taken, places[has_room].reshape(-1, 2)])
        return has_room


def _mapped(layout: Layout, kind: str, kerbs: Kerbs, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The sites of a kind of spot: those at a kerb, which are moved to their setback and face it, and the others."""
    found = sites.mapped(layout, kind, rng)
    reach = 2 * _NEAR_THE_KERB if kind == "bus_stop" else _NEAR_THE_KERB
    distances, nearest = kerbs.tree.query(found[:, :2], distance_upper_bound=reach)
    is_near = np.isfinite(distances)
    outwards = kerbs.outwards[nearest[is_near]]
    places = kerbs.points[nearest[is_near]] + _SETBACKS[kind] * outwards
    return np.column_stack([places, geometry.headings(-outwards)]), found[~is_near]


def _facing_a_way(found: np.ndarray, layout: Layout) -> np.ndarray:
    """Sites that are turned to the nearest road or path, if one is near."""
    ways = shapely.STRtree([road.line for road in layout.roads if road.level != "tunnel"])
    points = shapely.points(found[:, :2])
    site, way = ways.query_nearest(points, max_distance=10, all_matches=False)
    ends = shapely.get_coordinates(shapely.shortest_line(points[site], ways.geometries[way])).reshape(-1, 2, 2)
    turned = found.copy()
    turned[site, 2] = geometry.headings(ends[:, 1] - ends[:, 0])
    return turned


def _rows(found: np.ndarray, variant: int | np.ndarray = 0) -> np.ndarray:
    return prop_rows(variant, found[:, :2], found[:, 2])


def _plant_rows(kind: str, found: np.ndarray, sizes: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    variants = rng.integers(len(model_library().groups[kind]), size=len(found))
    scales = rng.uniform(*sizes, (len(found), 1))
    return prop_rows(variants, found[:, :2], rng.uniform(0, 6, len(found)), scales, rng.choice(FOLIAGE, len(found)))


def _moved_ahead(found: np.ndarray, distance: float) -> np.ndarray:
    return np.column_stack([found[:, :2] + distance * geometry.directions(found[:, 2]), found[:, 2]])


def _bus_stops(stops: np.ndarray, room: _Room) -> Props:
    """A shelter behind the pavement, or else one with its back to the kerb, or else a sign."""
    is_behind = room.take_for_shelters(stops)
    at_the_kerb = _moved_ahead(stops[~is_behind], _SETBACKS["bus_stop"] - 0.72) + np.array([0, 0, np.pi])
    is_sheltered = room.take_for_shelters(at_the_kerb)
    return {
        "bus stop": _rows(np.concatenate([stops[is_behind], at_the_kerb[is_sheltered]])),
        "notice": _rows(room.take(at_the_kerb[~is_sheltered], radius=0.2, berth=0.7)),
    }


def _clutter(streets: list[Road], room: _Room, rng: np.random.Generator) -> Props:
    """What no map lists, here and there along the kerbs."""
    wanted = sites.roadside(streets, _CLUTTER_SPACING, setback=0.6)
    found = room.take(wanted, radius=0.4, berth=0.95)
    kinds = rng.choice(_CLUTTER, len(found))
    rows = _rows(found, variant=np.where(kinds == "notice", rng.integers(16, size=len(found)), 0))
    return {kind: rows[kinds == kind] for kind in dict.fromkeys(_CLUTTER)}


def _avenues(layout: Layout, streets: list[Road], share: float, rng: np.random.Generator) -> list[Road]:
    """The streets that are tagged as lined with trees, and a `share` of those that do not say."""
    tagged = {road.source_id: is_set(road.tags, "tree_lined") for road in layout.roads if "tree_lined" in road.tags}
    return [street for street in streets if tagged.get(street.source_id, rng.random() < share)]


def _street_trees(found: np.ndarray, streets: list[Road], rng: np.random.Generator) -> np.ndarray:
    """Those of one street are of one kind, and of about one size."""
    rows = _plant_rows("street tree", found, (0.85, 1.1), rng)
    rows[:, 3] = found[:, 2]  # they are pruned on the side of the road
    site, street = shapely.STRtree([road.line for road in streets]).query_nearest(
        shapely.points(found[:, :2]), all_matches=False
    )
    luck = np.array([zlib.crc32(road.source_id.encode()) for road in streets], int)[street]
    rows[site, 0] = luck % len(model_library().groups["street tree"])
    rows[site, 7:] = np.array(FOLIAGE)[luck // 64 % len(FOLIAGE)] * rng.uniform(0.92, 1.08, (len(site), 1))
    return rows


def _tree_line(layout: Layout, rng: np.random.Generator) -> np.ndarray:
    """Stands of trees on the land around the city, so that its streets do not end in a bare horizon."""
    edge = geometry.outlines(shapely.box(*layout.bounds))[0]
    around = np.arange(0, geometry.arc_lengths(edge)[-1] - 1, _THICKET_SPACING)
    places, ahead = geometry.points_along(edge, around + np.array([[0.0], [1.0]]))
    inwards = geometry.headings(ahead - places) + np.pi / 2
    places -= rng.uniform(*_THICKET_DISTANCES, (len(places), 1)) * geometry.directions(inwards)
    on_land = ~shapely.dwithin(open_sea(layout, reach=1000), shapely.points(places), _THICKET_SPACING)
    rows = _plant_rows("thicket", np.column_stack([places, inwards])[on_land], (0.9, 1.6), rng)
    rows[:, 3] = inwards[on_land]
    return rows


def roadside_props(
    layout: Layout,
    network: Network,
    plan: StreetPlan,
    blocked: list[Geometry],
    street_trees: float,
    rng: np.random.Generator,
) -> Props:
    """The map's plants and furniture, and more where it has few. None is in someone's way or hides a signal.

    Args:
        layout: with its barriers as they are built.
        blocked: the areas on which none may stand.
        street_trees: the share of streets that are lined with trees.
    """
    room = _Room(layout, plan, blocked)
    streets = [
        Road(shapely.LineString(edge.line).simplify(0.02), edge.section.width, edge.street.id)
        for edge in network.roads
        if edge.street.sidewalks
    ]
    at_kerbs = {}
    elsewhere = {}
    for kind in _SETBACKS:
        at_kerbs[kind], elsewhere[kind] = _mapped(layout, kind, network.paving.kerbs, rng)
    everywhere = {kind: np.concatenate([at_kerbs[kind], _facing_a_way(elsewhere[kind], layout)]) for kind in _SETBACKS}
    props = _bus_stops(everywhere["bus_stop"], room)

    props["bench"] = _rows(room.take(everywhere["bench"], radius=0.5, berth=1.5))
    lamps = sites.filled_in(everywhere["lamp"], sites.roadside(streets, _LAMP_SPACING, setback=0.6), distance=25)
    props["lamp"] = _rows(room.take(lamps, radius=0.2, berth=0.7))

    avenue_sites = sites.roadside(_avenues(layout, streets, street_trees, rng), _TREE_SPACING, _SETBACKS["tree"])
    lining = room.take(sites.filled_in(at_kerbs["tree"], avenue_sites, distance=12), 0.5, berth=0.9, spread=_CROWN)
    loose = sites.filled_in(elsewhere["tree"], sites.scattered(layout, _TREES_A_HECTARE, rng), distance=12)
    loose = room.take(loose, radius=0.5, berth=0.9, spread=_CROWN)
    is_a_conifer = rng.random(len(loose)) < _CONIFER_SHARE
    props["tree"] = _plant_rows("tree", loose[~is_a_conifer], (0.7, 1.25), rng)
    props["street tree"] = _street_trees(lining, streets, rng)
    props["conifer"] = _plant_rows("conifer", loose[is_a_conifer], (0.6, 1.2), rng)
    props["thicket"] = _tree_line(layout, rng)
    bushes = np.concatenate([sites.mapped(layout, "bush", rng), sites.scattered(layout, _BUSHES_A_HECTARE, rng)])
    props["bush"] = _plant_rows("bush", room.take(bushes, radius=0.7, berth=2.2, spread=2.0), (0.7, 1.4), rng)

    props["clutter"] = _rows(room.take(everywhere["bin"], radius=0.3, berth=0.9))
    for kind, rows in _clutter(streets, room, rng).items():
        props[kind] = np.concatenate([props.get(kind, rows[:0]), rows])
    return props
