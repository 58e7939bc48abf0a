"""Worked streets and junctions for each of OSM's tags about driving."""

import json
from dataclasses import replace

import maps
import numpy as np
import pytest
import shapely
import streets
from streets import ENDS, MIDDLE, arriving, controls, crossroads, exits, gives_way, lanes_at

from dreamland.cities import Layout, build_city, read_layout
from dreamland.cities.lanes.sides import keeps_left
from dreamland.cities.sources import road_tags
from dreamland.world import geometry
from dreamland.world.lanes import AMBER_SECONDS, NONE, Control

EAST = np.array([1.0, 0.0])
STREET = [(-100, 0), (0, 0), (100, 0)]
MAIN = {"highway": "secondary"}


@pytest.fixture
def planned(tmp_path):
    def plan(*arguments, side=None, **options):
        return streets.plan_of(streets.read(tmp_path, *arguments, **options), side)

    return plan


def box(west, south, east, north):
    return {"building": "yes"}, maps.ring(west, south, east - west, north - south)


@pytest.mark.parametrize(
    ("tags", "eastwards", "westwards"),
    [
        ({}, 1, 1),
        ({"highway": "primary"}, 2, 2),
        ({"lanes": "1"}, 1, 1),
        ({"lanes": "3"}, 2, 1),
        ({"lanes": "3", "lanes:backward": "2"}, 1, 2),
        ({"lanes": "4", "lanes:forward": "3"}, 3, 1),
        ({"lanes:forward": "2", "lanes:backward": "3"}, 2, 3),
        ({"lanes": "5", "lanes:both_ways": "1"}, 2, 2),
        ({"lanes": "many"}, 1, 1),
        ({"oneway": "yes", "lanes": "3"}, 3, 0),
        ({"oneway": "yes", "turn:lanes": "left|through"}, 2, 0),
        ({"oneway": "-1", "lanes": "2"}, 0, 2),
        ({"oneway": "-1", "lanes:backward": "3"}, 0, 3),
        ({"oneway": "alternating"}, 1, 1),
        ({"oneway": "reversible"}, 0, 0),
        ({"highway": "motorway"}, 2, 0),
        ({"highway": "motorway", "oneway": "no"}, 2, 2),
        ({"highway": "motorway_link"}, 1, 0),
        ({"junction": "circular"}, 1, 0),
        ({"width": "4"}, 1, 1),
        ({"access": "private"}, 0, 0),
        ({"access": "no", "motorcar": "yes"}, 1, 1),
        ({"motor_vehicle": "no", "access": "yes"}, 0, 0),
        ({"motor_vehicle": "destination"}, 1, 1),
        ({"highway": "service"}, 0, 0),
        ({"tunnel": "yes"}, 0, 0),
    ],
)
def test_a_street_has_the_lanes_that_its_tags_give(planned, tags, eastwards, westwards):
    lanes = planned([({"highway": "residential"} | tags, STREET)]).lanes
    assert len(lanes_at(lanes, MIDDLE, EAST)) == eastwards
    assert len(lanes_at(lanes, MIDDLE, -EAST)) == westwards


@pytest.mark.parametrize(
    ("tags", "kmh"),
    [
        ({"maxspeed": "50"}, 50),
        ({"maxspeed": " 70 km/h"}, 70),
        ({"maxspeed": "25 mph"}, 40.23),
        ({"maxspeed": "25\N{NO-BREAK SPACE}mph"}, 40.23),
        ({"maxspeed": "30MPH"}, 48.28),
        ({"maxspeed": "50;30"}, 30),
        ({"maxspeed": "walk"}, 7),
        ({"maxspeed": "DE:urban"}, 50),
        ({"maxspeed": "RU:urban"}, 60),
        ({"maxspeed": "signals", "source:maxspeed": "DE:zone:30"}, 30),
        ({"maxspeed:type": "GB:zone20"}, 32.19),
        ({"zone:maxspeed": "FR:30"}, 30),
        ({"maxspeed": "0"}, None),
        ({"maxspeed": "5000"}, None),
        ({"source:maxspeed": "sign"}, None),
    ],
)
def test_speed_limits(tags, kmh):
    limit = road_tags.speed_limit(road_tags.driving_tags(tags), "forward")
    assert limit is None if kmh is None else limit * 3.6 == pytest.approx(kmh, abs=0.01)


def test_each_direction_has_its_own_limit_or_that_of_its_class(planned):
    lanes = planned([(MAIN | {"maxspeed:backward": "20 mph"}, STREET)]).lanes
    limits = lanes.lanes["speed_limit"][lanes_at(lanes, MIDDLE, EAST) + lanes_at(lanes, MIDDLE, -EAST)]
    assert limits * 3.6 == pytest.approx([50, 32.19], abs=0.01)


@pytest.mark.parametrize(
    ("tags", "side", "kerbs"),
    [
        ({}, "right", {"north", "south"}),
        ({"highway": "trunk"}, "right", set()),
        ({"bridge": "yes"}, "right", set()),
        ({"parking:both": "no"}, "right", set()),
        ({"parking:left": "no"}, "right", {"south"}),
        ({"parking:left": "no"}, "left", {"south"}),
        ({"parking:left": "no", "oneway": "-1"}, "right", {"south"}),
        ({"parking:lane:right": "no_stopping"}, "right", {"north"}),
        ({"parking:right:restriction": "no_parking"}, "right", {"north"}),
        ({"highway": "trunk", "parking:lane:both": "parallel"}, "right", {"north", "south"}),
        ({"highway": "primary", "oneway": "yes"}, "left", {"north"}),
        ({"width": "7"}, "right", set()),
    ],
)
def test_cars_park_where_the_tags_let_them(planned, tags, side, kerbs):
    bays = planned([({"highway": "residential"} | tags, STREET)], side=side).lanes.bays
    assert {"north" if y > 0 else "south" for y in bays["y"]} == kerbs


@pytest.mark.parametrize(
    ("gap", "lanes_across", "parked_sides", "has_walkways"),
    [(18, 2, 2, True), (14, 2, 1, True), (12, 2, 0, True), (7, 2, 0, False), (5, 1, 0, False), (3, 0, 0, False)],
)
def test_walls_take_away_parking_then_pavements_then_lanes(planned, gap, lanes_across, parked_sides, has_walkways):
    ways = [({"highway": "residential"}, STREET), box(-50, gap / 2, 50, 30), box(-50, -30, 50, -gap / 2)]
    lanes = planned(ways).lanes
    assert len(lanes_at(lanes, MIDDLE, EAST) + lanes_at(lanes, MIDDLE, -EAST)) == lanes_across
    assert len(set(lanes.bays["y"] > 0)) == parked_sides
    assert (np.abs(lanes.walk_points["x"]) < 10).any() == has_walkways


def test_a_street_that_is_mapped_against_a_wall_moves_to_where_there_is_room(planned):
    lanes = planned([({"highway": "residential"}, STREET), box(-50, 1, 50, 30), box(-50, -30, 50, -9)]).lanes
    both_ways = lanes_at(lanes, MIDDLE, EAST) + lanes_at(lanes, MIDDLE, -EAST)
    assert len(both_ways) == 2
    assert all(-7 < np.median(lanes.line(lane)[:, 1]) < -1 for lane in both_ways)


@pytest.mark.parametrize(
    ("longitude", "latitude", "is_left"),
    [
        (151.21, -33.87, True),  # Sydney
        (-0.12, 51.5, True),  # London
        (139.7, 35.68, True),  # Tokyo
        (114.17, 22.3, True),  # Hong Kong
        (114.06, 22.55, False),  # Shenzhen
        (102.74, 17.87, True),  # Nong Khai, in Thailand
        (102.61, 17.97, False),  # Vientiane, across the river
        (105.85, 21.03, False),  # Hanoi, which is in Thailand's time zone
        (36.82, -1.29, True),  # Nairobi
        (30.06, -1.95, False),  # Kigali
        (-5.35, 36.14, False),  # Gibraltar
        (-122.3, 37.8, False),  # Oakland
    ],
)
def test_the_side_of_the_road_in_some_places(longitude, latitude, is_left):
    assert keeps_left(longitude, latitude) == is_left


def test_traffic_keeps_to_its_countrys_side_unless_told(tmp_path):
    layout = streets.read(tmp_path, [({"highway": "residential"}, STREET)])
    in_london = replace(layout, origin=(-0.12, 51.5))
    for place, option, side in (
        (layout, None, 1),
        (in_london, None, -1),
        (layout, "left", -1),
        (in_london, "right", 1),
    ):
        lanes = build_city(place, driving_side=option).lanes
        (lane,) = lanes_at(lanes, MIDDLE, EAST)
        assert lanes.side == side
        assert (lanes.line(lane)[:, 1] * side < -1.5).all()
    with pytest.raises(ValueError, match="driving_side"):
        build_city(layout, driving_side="middle")


def test_without_arrows_turns_are_made_from_the_lane_on_their_side(planned):
    lanes = planned(crossroads(west={"lanes": "6"})).lanes
    assert exits(lanes, "west") == [{"north", "east"}, {"east"}, {"east", "south"}]


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize(
    ("arrows", "expected"),
    [
        ("left|left;through|right", [{"north"}, {"north", "east"}, {"south"}]),
        ("left||", [{"north"}, {"east"}, {"east", "south"}]),
        ("through|through|slight_right", [{"east"}, {"east"}, {"south"}]),
    ],
)
def test_arrows_choose_each_lanes_turns(planned, side, arrows, expected):
    tags = {"lanes": "4", "lanes:forward": "3", "turn:lanes:forward": arrows}
    assert exits(planned(crossroads("primary", west=tags), side=side).lanes, "west") == expected


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"restriction": "no_left_turn"}, {"east", "south"}),
        ({"restriction": "only_left_turn"}, {"north"}),
        ({"restriction:motorcar": "no_left_turn"}, {"east", "south"}),
        ({"restriction": "no_left_turn", "except": "psv;bicycle"}, {"east", "south"}),
        ({"restriction": "no_left_turn", "except": "motorcar"}, {"north", "east", "south"}),
        ({"restriction:hgv": "no_left_turn"}, {"north", "east", "south"}),
    ],
)
def test_turn_restrictions(planned, tags, expected):
    lanes = planned(crossroads(), restrictions=[(tags, 1, MIDDLE, 4)]).lanes
    assert exits(lanes, "west") == [expected]
    assert exits(lanes, "north") == [{"west", "east", "south"}]


def dual_carriageway():
    """Ways 1 and 2 run east, 3 and 4 west, and a street crosses them from south to north as 5, 6 and 7."""
    half = {"highway": "primary", "oneway": "yes", "lanes": "2", "parking:both": "no"}
    lines = [[(-100, -6), (0, -6)], [(0, -6), (100, -6)], [(100, 6), (0, 6)], [(0, 6), (-100, 6)]]
    across = [[(0, -100), (0, -6)], [(0, -6), (0, 6)], [(0, 6), (0, 100)]]
    return [(half, line) for line in lines] + [({"highway": "residential"}, line) for line in across]


def test_a_dual_carriageway_has_one_junction_and_a_median(tmp_path):
    layout = streets.read(tmp_path, dual_carriageway(), restrictions=[({"restriction": "no_left_turn"}, 1, 6, 7)])
    lanes = build_city(layout).lanes
    assert exits(lanes, "west") == [{"east"}, {"east", "south"}]
    assert exits(lanes, "east") == [{"west", "south"}, {"west", "north"}]
    paths = [streets.path(lanes, "west", "east"), streets.path(lanes, "east", "west")]
    assert len(set(lanes.lanes["junction"][paths])) == 1
    assert controls(lanes) == dict(west=0, east=0, south=Control.GIVE_WAY, north=Control.GIVE_WAY)
    road = streets.surface(build_city(layout), "roads")
    assert shapely.contains_xy(road, [(40, -6), (40, 0), (40, 6), (0, 0)]).tolist() == [True, False, True, True]


def as_geojson(elements):
    """As overpass-turbo exports it."""
    places = {item["id"]: [item["lon"], item["lat"]] for item in elements if item["type"] == "node"}
    relations = [item for item in elements if item["type"] == "relation"]
    features = []
    for item in elements[: -len(relations)]:
        roles = [
            {"role": member["role"], "rel": relation["id"], "reltags": relation["tags"]}
            for relation in relations
            for member in relation["members"]
            if (member["type"], member["ref"]) == (item["type"], item["id"])
        ]
        shape = (
            shapely.LineString([places[n] for n in item["nodes"]])
            if "nodes" in item
            else shapely.Point(places[item["id"]])
        )
        properties = {"@id": f"{item['type']}/{item['id']}", "@relations": roles} | item["tags"]
        features.append({"type": "Feature", "properties": properties, "geometry": shapely.geometry.mapping(shape)})
    return json.dumps({"type": "FeatureCollection", "features": features})


def test_every_format_gives_the_same_streets(tmp_path):
    osmium = pytest.importorskip("osmium")
    ways = crossroads(west={"oneway": "-1", "maxspeed": "20 mph"})
    nodes = {(0, -15): {"highway": "stop", "direction": "forward"}}
    restrictions = [({"restriction": "no_left_turn"}, 3, MIDDLE, 1)]
    expected = streets.read(tmp_path, ways, nodes, restrictions)
    assert len(expected.restrictions) == len(expected.spots) == 1
    assert Layout.from_json(json.loads(json.dumps(expected.to_json()))) == expected
    elements = streets.elements(ways, nodes, restrictions)
    (tmp_path / "map.json").write_text(json.dumps({"elements": elements}))
    (tmp_path / "map.geojson").write_text(as_geojson(elements))
    with osmium.SimpleWriter(tmp_path / "map.osm.pbf") as writer:
        for item in osmium.FileProcessor(tmp_path / "map.osm"):
            writer.add(item)
    for name in ("map.json", "map.geojson", "map.osm.pbf"):
        layout = read_layout(tmp_path / name, streets.BBOX)
        assert (layout.roads, layout.spots, layout.restrictions) == (
            expected.roads,
            expected.spots,
            expected.restrictions,
        )


@pytest.mark.parametrize("side", ["right", "left"])
def test_the_side_street_gives_way_and_so_does_a_turn_across_the_traffic(planned, side):
    lanes = planned(crossroads(south=MAIN, north=MAIN), side=side).lanes
    assert gives_way(lanes, ("west", "east"), ("south", "north"))
    assert not gives_way(lanes, ("south", "north"), ("west", "east"))
    assert gives_way(lanes, ("south", "west" if side == "right" else "east"), ("north", "south"))


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ({(-15, 0): {"highway": "stop"}}, "STOP GIVE_WAY PRIORITY PRIORITY"),
        ({(0, -15): {"highway": "stop"}}, "PRIORITY PRIORITY STOP PRIORITY"),
        ({(-15, 0): {"highway": "stop", "direction": "backward"}}, "GIVE_WAY GIVE_WAY PRIORITY PRIORITY"),
        ({MIDDLE: {"highway": "stop"}}, "STOP STOP STOP STOP"),
        ({MIDDLE: {"highway": "stop", "stop": "minor"}}, "STOP STOP PRIORITY PRIORITY"),
        ({(0, y): {"highway": "give_way"} for y in (-15, 15)}, "PRIORITY PRIORITY GIVE_WAY GIVE_WAY"),
        ({MIDDLE: {"highway": "mini_roundabout"}}, "GIVE_WAY GIVE_WAY GIVE_WAY GIVE_WAY"),
        ({MIDDLE: {"highway": "traffic_signals"}}, "SIGNAL SIGNAL SIGNAL SIGNAL"),
        ({(15, 0): {"highway": "traffic_signals"}}, "SIGNAL SIGNAL SIGNAL SIGNAL"),
        ({(15, 0): {"highway": "crossing", "crossing": "traffic_signals"}}, "SIGNAL SIGNAL SIGNAL SIGNAL"),
    ],
)
def test_signs_and_signals(planned, nodes, expected):
    plan = planned(crossroads(south=MAIN, north=MAIN), nodes)
    words = expected.split()
    assert [Control(control).name for control in controls(plan.lanes).values()] == words
    assert len(plan.stop_signs) == words.count("STOP")
    assert len(plan.masts) == len(plan.lanes.heads) == words.count("SIGNAL")


def test_a_stop_sign_stands_at_the_kerb_and_faces_its_traffic(planned):
    for side, sign in (("right", -1), ("left", 1)):
        ((x, y, heading),) = planned(crossroads(), {(-15, 0): {"highway": "stop"}}, side=side).stop_signs
        assert -14 < x < -8 and 5.8 < sign * y < 7 and np.cos(heading) == pytest.approx(-1, abs=1e-3)


def test_a_map_with_no_signals_gets_them_where_main_roads_cross(planned):
    assert set(controls(planned(crossroads("secondary")).lanes).values()) == {Control.SIGNAL}
    assert Control.SIGNAL not in controls(planned(crossroads()).lanes).values()


def is_running(signal, times, more=0.0):
    return (times - signal["start"]) % signal["cycle"] < signal["green"] + more


def test_crossing_roads_never_have_green_together_and_people_cross_the_one_that_waits(planned):
    lanes = planned(crossroads("secondary")).lanes
    times = np.arange(0, 200, 0.1)
    signals = {end: lanes.lanes["signal"][streets.successors(lanes, arriving(lanes, end)[0])[0]] for end in ENDS}
    running = {end: is_running(lanes.signals[signal], times, AMBER_SECONDS) for end, signal in signals.items()}
    assert signals["west"] == signals["east"] and running["west"].any() and running["south"].any()
    assert not (running["west"] & running["south"]).any()
    crossings = lanes.crossings[lanes.crossings["is_marked"]]
    assert len(crossings) == 8
    for crossing in crossings:
        start = lanes.walk_points[crossing["start"]]
        crossed = "west" if abs(start["x"]) > abs(start["y"]) else "south"
        assert not (is_running(lanes.signals[crossing["signal"]], times) & running[crossed]).any()


def test_junctions_too_near_for_a_queue_share_one_plan_and_have_no_signal_between_them(planned):
    ways = [
        (MAIN, [(-100, 0), (-25, 0), (25, 0), (100, 0)]),
        *((MAIN, [(x, -100), (x, 0), (x, 100)]) for x in (-25, 25)),
    ]
    lanes = planned(ways, {(x, 0): {"highway": "traffic_signals"} for x in (-25, 25)}).lanes

    def signal(place, direction):
        (lane,) = lanes_at(lanes, place, np.array(direction))
        return lanes.lanes["signal"][streets.successors(lanes, lane)[0]]

    assert signal(MIDDLE, EAST) == signal(MIDDLE, -EAST) == NONE
    assert signal((-50, 0), EAST) == signal((50, 0), -EAST) != signal((-25, -40), (0, 1)) == signal((25, 40), (0, -1))
    assert len(lanes.heads) == 6


@pytest.mark.parametrize(("kind", "zebras", "heads"), [("zebra", 1, 0), ("traffic_signals", 1, 2), ("unmarked", 0, 0)])
def test_a_crossing_between_junctions(planned, kind, zebras, heads):
    plan = planned([(MAIN, STREET)], {MIDDLE: {"highway": "crossing", "crossing": kind}})
    marked = plan.lanes.crossings[plan.lanes.crossings["is_marked"]]
    assert len(plan.crossings.geoms) == len(marked) / 2 == zebras
    assert len(plan.lanes.heads) == (marked["signal"] != NONE).sum() == heads
    for zebra in plan.crossings.geoms:
        assert zebra.contains(shapely.LineString([(1, -5.8), (1, 5.8)]))  # from kerb to kerb


@pytest.mark.parametrize("radius", [12, 35])
def test_a_roundabout_is_driven_round_and_its_traffic_goes_first(planned, radius):
    ring = [tuple(place) for place in (radius * geometry.directions(np.arange(25) * np.pi / 12)).round(3).tolist()]
    ways = [(MAIN | {"junction": "roundabout"}, ring)]
    ways += [(MAIN, [(1.4 * x, 1.4 * y), (radius * x / 100, radius * y / 100)]) for x, y in ENDS.values()]
    lanes = planned(ways).lanes
    places = np.column_stack([lanes.points["x"], lanes.points["y"]])
    distances = np.hypot(*places.T)
    anticlockwise = places[:, 0] * lanes.points["sin"] - places[:, 1] * lanes.points["cos"]
    assert distances.min() > radius - 2.5 and (anticlockwise[distances < radius + 1] > 0).all()
    (entry,) = lanes_at(lanes, (-80, 0), EAST)
    paths = lanes.lanes[streets.successors(lanes, entry)]
    conflicts = np.concatenate([lanes.conflicts[path["first_conflict"] : path["end_conflict"]] for path in paths])
    at_the_entry = ~conflicts["same_entry"] & ~conflicts["large_only"] & (conflicts["start"] < 8)
    with_traffic_going_round = conflicts[at_the_entry & (conflicts["other_start"] > conflicts["start"])]
    assert (paths["control"] == Control.GIVE_WAY).all()
    assert len(with_traffic_going_round) and with_traffic_going_round["gives_way"].all()
    assert lanes.lanes["leads_on"].all() and not len(lanes.heads)


def test_a_bridge_does_not_connect_with_the_road_under_it(planned):
    lanes = planned([(MAIN, STREET[::2]), (MAIN | {"bridge": "yes", "layer": "1"}, [(0, -100), (0, 100)])]).lanes
    assert [exits(lanes, end) for end in ENDS] == [[{"east"}], [{"west"}], [{"north"}], [{"south"}]]
    assert gives_way(lanes, ("west", "east"), ("south", "north")) != gives_way(
        lanes, ("south", "north"), ("west", "east")
    )


def test_cars_turn_round_at_a_dead_end_that_has_room(planned):
    lanes = planned([(MAIN, STREET)]).lanes
    assert lanes.lanes["leads_on"].all() and not lanes.lanes["takes_large"].any()
    assert not planned([(MAIN, STREET), box(70, 5, 110, 20)]).lanes.lanes["leads_on"].any()
