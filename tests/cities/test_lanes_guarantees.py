"""What traffic relies on in any city, checked with shapely on random, made-up and real streets."""

import math

import netconvert
import numpy as np
import pytest
import shapely
import streets
from scipy import sparse
from scipy.spatial import Delaunay

from dreamland.cities import Building, Layout, Road, build_city, procedural_layout, read_layout
from dreamland.cities.lanes.storage import lane_arrays, read_lanes
from dreamland.cities.layout import Spot
from dreamland.cities.space.obstacles import prop_footprints
from dreamland.world import geometry
from dreamland.world.camera import Mount
from dreamland.world.lanes import NONE, Control

CAR_WIDTH = 2.0  # m


def tangled_layout(seed):
    """Streets of all kinds at all angles, some over others and some out of the city, with buildings in their way."""
    rng = np.random.default_rng(seed)
    crop = shapely.box(-150, -150, 150, 150)
    corners = rng.uniform(-170, 170, (16, 2)).round(2)
    sides = sorted(
        {tuple(sorted(pair)) for a, b, c in Delaunay(corners).simplices for pair in ((a, b), (b, c), (a, c))}
    )
    pairs = [pair for pair in sides if rng.random() < 0.7] + [rng.choice(16, 2, replace=False) for _ in range(2)]
    roads = []
    for pair in pairs:
        start, end = corners[rng.permutation(pair)]
        line = shapely.LineString([start, (start + end) / 2 + rng.normal(0, 6, 2), end])
        lanes = int(rng.choice([1, 2, 2, 3, 4]))
        kind = str(rng.choice(["residential", "residential", "tertiary", "primary"]))
        for part in shapely.get_parts(line & crop):
            if part.length > 0.5:
                roads.append(
                    Road(part, 3.2 * lanes + 0.6, f"way/{len(roads)}", kind, lanes, oneway=bool(rng.random() < 0.3))
                )
    footprints = geometry.rectangles(
        rng.uniform(-140, 140, (14, 2)), rng.uniform(0, 3, 14), rng.uniform(6, 16, (14, 2))
    )
    kinds = rng.choice(["signal", "stop", "give_way", "crossing"], len(corners)).tolist()
    return Layout(
        bounds=crop.bounds,
        buildings=tuple(Building(footprint, 9.0, f"building/{n}") for n, footprint in enumerate(footprints)),
        roads=tuple(roads),
        spots=tuple(Spot(shapely.Point(corner), kind) for corner, kind in zip(corners, kinds, strict=True)),
        roads_follow_lanes=seed % 4 > 0,
    )


def strips(lines, width):
    return shapely.buffer(lines, width / 2, cap_style="flat")


def overlapping(shapes, others):
    """The pairs that share more than a sliver."""
    first, second = shapely.STRtree(others).query(shapes, "intersects")
    are_large = shapely.area(shapely.intersection(shapes[first], others[second])) > 0.05
    return set(zip(first[are_large].tolist(), second[are_large].tolist(), strict=True))


def near(shapes, others, distance):
    """The places of those of `shapes` that are within a distance of any of `others`."""
    too_near = shapely.STRtree(others).query(shapes, "dwithin", distance)[0]
    return shapely.get_coordinates(shapely.centroid(shapes[np.unique(too_near)])).round().tolist()


def places(table):
    return np.column_stack([table["x"], table["y"]]).astype(float)


def parked_cars(lanes):
    return geometry.rectangles(places(lanes.bays), lanes.bays["heading"], np.tile([5.0, 2.0], (len(lanes.bays), 1)))


def check_vehicles_keep_apart(lanes, walls):
    table = lanes.lanes
    lines = streets.shapes(lanes)
    is_road = table["junction"] == NONE
    roads = strips(lines[is_road], table["width"][is_road] - 0.2)
    assert all(one == other for one, other in overlapping(roads, roads))
    bodies = strips(lines, CAR_WIDTH)
    links = {(lane, int(other)) for lane in range(len(table)) for other in streets.successors(lanes, lane)}
    conflicts = {
        (lane, int(conflict["other"])): conflict
        for lane, row in enumerate(table)
        for conflict in lanes.conflicts[row["first_conflict"] : row["end_conflict"]]
    }
    for one, other in overlapping(bodies, bodies):
        if one == other or (one, other) in links or (other, one) in links:
            continue
        assert (one, other) in conflicts, lines[one].centroid
        conflict = conflicts[one, other]
        assert not conflict["large_only"] and conflict["gives_way"] != conflicts[other, one]["gives_way"]
        along = lines[one].project(shapely.points(shapely.get_coordinates(bodies[one] & bodies[other])))
        assert conflict["start"] - 1 < along.min() and along.max() < conflict["end"] + 1, lines[one].centroid
    assert not near(bodies, walls, 0.1)
    assert not near(parked_cars(lanes), bodies, 0.3)
    assert not near(parked_cars(lanes), walls, 0.05)


def check_a_car_can_follow_every_path(lanes):
    for number in range(len(lanes.lanes)):
        line = lanes.line(number)
        assert np.hypot(*np.diff(line, axis=0).T) == pytest.approx(
            lanes.lanes["length"][number] / (len(line) - 1), rel=0.03
        )
        for other in streets.successors(lanes, number):
            joined = np.concatenate([line, lanes.line(other)])
            assert math.dist(line[-1], lanes.line(other)[0]) < 0.01
            points = geometry.points_along(joined, np.arange(0, geometry.arc_lengths(joined)[-1], 1.5))
            turns = np.diff(np.unwrap(geometry.headings(np.diff(points, axis=0))))
            assert np.abs(turns).max(initial=0) / 1.5 < 1 / 3.0, line[-1]  # the steering lock


def check_drivers_see_their_own_signal(lanes, walls):
    """Through the default camera at 256×144, from a metre before the stop line."""
    mount = Mount()
    heads = places(lanes.heads)
    walls = shapely.STRtree(walls)
    for number in np.flatnonzero(lanes.lanes["control"] == Control.SIGNAL):
        start = lanes.points[lanes.lanes["first_point"][number]]
        direction = np.array([start["cos"], start["sin"]])
        eye = np.array([start["x"], start["y"]]) - (1 + 2.25 - mount.position[0]) * direction
        ahead = (heads - eye) @ direction
        aside = np.abs((heads - eye) @ (direction[1], -direction[0]))
        half_width = ahead * math.tan(mount.fov / 2)
        in_frame = (aside + 0.3 < half_width) & (lanes.heads["z"] + 0.7 - mount.position[2] < half_width * 144 / 256)
        facing = in_frame & (geometry.directions(lanes.heads["heading"]) @ direction < -0.7) & (ahead < 50)
        own = facing & (lanes.heads["signal"] == lanes.lanes["signal"][number])
        assert any(not len(walls.query(shapely.LineString([eye, head]), "intersects")) for head in heads[own]), eye
        assert own[np.argmin(np.where(facing, ahead + 3 * aside, np.inf))], eye  # the plainest is its own


def check_lanes(lanes, layout):
    walls = np.array([building.footprint for building in layout.buildings if building.min_height < 3], object)
    check_vehicles_keep_apart(lanes, walls)
    check_a_car_can_follow_every_path(lanes)
    check_drivers_see_their_own_signal(lanes, walls)
    read_lanes(lane_arrays(lanes))


def check_what_is_drawn(city):
    lanes = city.lanes
    lines = streets.shapes(lanes)
    road = streets.surface(city, "roads", "crossings")
    driven = np.concatenate([strips(lines, 1.7), parked_cars(lanes)])
    astray = driven[~shapely.contains(road, driven)]
    assert (shapely.area(shapely.difference(astray, road)) < 0.1).all(), shapely.centroid(astray)

    walk_points = places(lanes.walk_points)
    ends = np.stack([walk_points[lanes.crossings["start"]], walk_points[lanes.crossings["end"]]], axis=1)
    crossings = shapely.linestrings(ends)
    feet = shapely.points(np.concatenate([city.scene.masts[:, :2], city.scene.stop_signs[:, :2]]))
    standing = [*prop_footprints(city.props), *shapely.buffer(feet, 0.12)]
    assert shapely.contains_xy(streets.surface(city, "sidewalks"), walk_points).all()
    assert not near(np.concatenate([shapely.points(walk_points), crossings]), standing, 0.3)
    assert not near(
        shapely.points(walk_points),
        [building.footprint for building in city.layout.buildings if building.min_height < 2],
        0.3,
    )
    assert not shapely.intersects(road, feet).any()
    assert not near(driven, standing, 0.1)

    zebras = geometry.polygons(city.crossings)
    marked = crossings[lanes.crossings["is_marked"]]
    assert len(zebras) == len(marked) / 2
    assert shapely.contains(city.crossings.buffer(0.3), shapely.intersection(marked, road)).all()
    assert streets.surface(city, "crossings").symmetric_difference(city.crossings & road).area < 0.5 * len(zebras) + 0.1

    paint = np.array([shapely.LineString(marking.points) for marking in city.markings], object)
    assert shapely.contains(road, paint).all()
    assert not near(paint[shapely.length(paint) > 4], zebras, 0.1)
    dashes = paint[[marking.dashed for marking in city.markings]]
    assert shapely.contains(
        shapely.union_all(strips(lines[lanes.lanes["junction"] == NONE], 4.2)).buffer(0.3), dashes
    ).all()


@pytest.mark.parametrize("seed", range(8))
def test_tangled_streets(seed):
    city = build_city(tangled_layout(seed), "leafy", driving_side="left" if seed % 3 == 0 else "right")
    assert len(city.lanes.lanes) > 20
    check_lanes(city.lanes, city.layout)
    check_what_is_drawn(city)


@pytest.mark.parametrize("driving", [True, False])
def test_a_made_up_city_shows_its_lanes(driving):
    city = build_city(procedural_layout(2, 330, driving=driving), "leafy")
    check_lanes(city.lanes, city.layout)
    check_what_is_drawn(city)


def share_in_one_piece(lanes):
    """Of the road lanes' length, between which one can drive both ways, with changes of lane."""
    table = lanes.lanes
    links = [
        (lane, other)
        for lane, row in enumerate(table)
        for other in (*streets.successors(lanes, lane), row["inner"], row["outer"])
        if other != NONE
    ]
    graph = sparse.coo_array((np.ones(len(links)), np.transpose(links)), shape=(len(table),) * 2)
    _, pieces = sparse.csgraph.connected_components(graph, connection="strong")
    lengths = np.where(table["junction"] == NONE, table["length"], 0)
    return np.bincount(pieces, lengths).max() / lengths.sum()


@pytest.mark.parametrize(("seed", "size", "side"), [(0, 150, "right"), (1, 700, "right"), (3, 700, "left")])
def test_streets_made_for_driving_all_connect_and_vary(seed, size, side):
    layout = procedural_layout(seed, size, driving=True)
    lanes = streets.plan_of(layout, side).lanes
    check_lanes(lanes, layout)
    roads = lanes.lanes[lanes.lanes["junction"] == NONE]
    assert roads["leads_on"].all()
    if size > 500:
        assert share_in_one_piece(lanes) == pytest.approx(1)
        assert roads["takes_large"].mean() > 0.8
        assert set(lanes.lanes["control"]) == set(Control)
        assert {1, 2, 4} <= {road.lanes for road in layout.roads}
        assert len(lanes.bays) > 200


@pytest.mark.parametrize(
    ("name", "side", "leading_on", "for_large"),
    [("sydney.osm", -1, 9, 4), ("helsinki.osm.pbf", 1, 20, 9), ("barcelona.overpass.json", 1, 36, 24)],
)
def test_real_maps(real_data, name, side, leading_on, for_large):
    layout = read_layout(real_data / "osm" / name)
    lanes = streets.plan_of(layout).lanes
    check_lanes(lanes, layout)
    roads = lanes.lanes[lanes.lanes["junction"] == NONE]
    assert lanes.side == side and len(lanes.bays) > 200
    assert roads["length"][roads["leads_on"]].sum() > 1000 * leading_on
    assert roads["length"][roads["takes_large"]].sum() > 1000 * for_large


def test_a_real_city_shows_its_lanes(real_data):
    check_what_is_drawn(build_city(read_layout(real_data / "osm" / "sydney.osm"), "leafy"))


@pytest.mark.skipif(netconvert.NETCONVERT is None, reason="SUMO's netconvert is not on the PATH")
def test_the_roads_and_turns_are_those_of_netconvert(real_data):
    for agreement in netconvert.compare(real_data / "osm" / "helsinki.osm.pbf"):
        assert agreement.covered > 0.97 and agreement.movements > 300 and agreement.shared > 0.97
