"""Maps as mappers tag them, and as GIS tools save them."""

import json

import maps
import pytest
import shapely

from dreamland.cities import Layout, build_city, load_city, read_layout
from dreamland.cities.meshing.buildings import solids

OUTLINE = maps.ring(0, 0, 40, 20)
CORNER = maps.ring(0, 0, 8, 8)
ROOF = {"building:part": "roof", "min_height": "16", "height": "20", "roof:shape": "gabled"}
STREET = ({"highway": "residential"}, [(-50, -10), (50, -10)])


def feature(properties, points, place=maps.degrees):
    coordinates = [place(point) for point in points]
    is_area = points[0] == points[-1]
    shape = {"type": "Polygon" if is_area else "LineString", "coordinates": [coordinates] if is_area else coordinates}
    return {"type": "Feature", "properties": properties, "geometry": shape}


@pytest.fixture
def read(tmp_path):
    def read_features(*ways, bbox=None, place=maps.degrees):
        collection = {"type": "FeatureCollection", "features": [feature(*way, place) for way in ways]}
        (tmp_path / "map").write_text(json.dumps(collection))
        return read_layout(tmp_path / "map", bbox)

    return read_features


def drawn(layout):
    """The m², underside and height of each solid."""
    pieces = [piece for building in solids(layout) for piece in building]
    return sorted((round(piece.footprint.area), round(piece.min_height), round(piece.height)) for piece in pieces)


def part(height, min_height=0):
    return {"building:part": "yes", "height": height, "min_height": min_height}


@pytest.mark.parametrize(
    ("outline", "parts", "expected"),
    [
        ({"height": 18}, [(part(60), CORNER)], [(64, 0, 60), (736, 0, 18)]),
        ({"building:levels": 4}, [(part(60), CORNER)], [(64, 0, 60), (736, 0, 12)]),
        ({"height": 60, "building:levels": 5}, [(part(60), CORNER)], [(64, 0, 60), (736, 0, 15)]),
        ({"height": 18}, [(part(3), CORNER)], [(64, 0, 3), (736, 0, 18)]),
        ({"height": 90}, [(part(30), maps.ring(0, 0, 30, 20))], [(200, 0, 30), (600, 0, 30)]),
        ({"height": 20}, [(ROOF, OUTLINE)], [(800, 0, 16), (800, 16, 20)]),
        ({"height": 9}, [(part(20, 9), CORNER)], [(64, 0, 9), (64, 9, 20), (736, 0, 9)]),
        ({}, [(part(20, 9), OUTLINE), (part(30, 20), CORNER)], [(64, 20, 30), (800, 0, 9), (800, 9, 20)]),
        ({}, [(part(20, 6), OUTLINE), (part(6), CORNER)], [(64, 0, 6), (800, 6, 20)]),
        (
            {},
            [(part(20), maps.ring(0, 0, 36, 20)), (part(20, 5), maps.ring(36, 0, 4, 20))],
            [(80, 5, 20), (720, 0, 20)],
        ),
        ({"building": "roof", "height": 20}, [(ROOF, OUTLINE)], [(800, 16, 20)]),
    ],
    ids=[
        *("a tower", "a tower and levels", "the tower's height on the outline", "a porch", "an unmapped spire"),
        *("only a roof", "a turret", "stacked parts", "on a column", "an arcade", "a canopy"),
    ],
)
def test_what_parts_leave_out_of_a_building(read, outline, parts, expected):
    layout = read(({"building": "yes"} | outline, OUTLINE), *parts)
    assert drawn(layout) == expected
    assert Layout.from_json(json.loads(json.dumps(layout.to_json()))) == layout


@pytest.mark.parametrize("outline", [{}, {"height": 60}])
def test_a_nave_of_unknown_height_is_not_raised_to_its_tower(read, outline):
    _, (_, _, nave_height) = drawn(read(({"building": "church"} | outline, OUTLINE), (part(60), CORNER)))
    assert 6 <= nave_height <= 14


def test_the_walls_under_a_roof_block_the_robot_in_a_saved_city(read, tmp_path):
    build_city(read(({"building": "yes"}, OUTLINE), (ROOF, OUTLINE))).save(tmp_path / "city")
    city = load_city(tmp_path / "city")
    assert city.free_space.clearance(0, 0) == 0 and city.assets[0].bounds[:, 2].tolist() == [0, 20]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"height": 7}, [(800, 0, 7)]),
        ({"roof:levels": 2, "roof:shape": "gabled"}, [(800, 0, 6)]),
        ({"building": "roof"}, [(800, 4, 4)]),
        ({}, []),
        ({"layer": -1}, []),
        ({"height": 7, "location": "underground"}, []),
    ],
)
def test_no_storeys_means_underground_only_if_nothing_else_stands(read, tags, expected):
    layout = read(
        STREET, ({"building": "yes", "building:levels": 0} | tags, OUTLINE), bbox=(12.99, 51.99, 13.01, 52.01)
    )
    assert drawn(layout) == expected and ("buildings: underground" in layout.skipped) == (not expected)


@pytest.mark.parametrize("water", [({"natural": "water"}, OUTLINE), ({"waterway": "canal"}, OUTLINE[:2])])
@pytest.mark.parametrize(
    "tag", ["tunnel=yes", "tunnel=culvert", "covered=yes", "location=underground", "layer=-1", "tunnel=no"]
)
def test_only_open_water_is_drawn(read, water, tag):
    tags, points = water
    layout = read(STREET, (tags | dict([tag.split("=")]), points))
    is_open = tag in ("layer=-1", "tunnel=no")
    assert (len(layout.areas), sum(layout.skipped.values())) == ((1, 0) if is_open else (0, 1))


@pytest.mark.parametrize("as_saved", [list, str], ids=["lists", "lists as text"])
def test_osmnx_edges_are_each_road_once(read, as_saved):
    joined = {
        "osmid": as_saved([1, 2]),
        "highway": as_saved(["residential", "tertiary"]),
        "lanes": as_saved(["2", "3"]),
    }
    line = [(0, 0), (100, 0), (100, 50)]
    layout = read(
        (joined | {"u": 1, "v": 2, "oneway": False, "bridge": "nan"}, line),
        (joined | {"u": 2, "v": 1, "oneway": False, "bridge": "nan"}, line[::-1]),
        ({"osmid": 3, "highway": "service", "u": 1, "v": 4, "oneway": True, "bridge": float("nan")}, [(0, 0), (0, 30)]),
    )
    roads = [(road.kind, road.lanes, road.oneway, road.level, round(road.line.length)) for road in layout.roads]
    assert roads == [("tertiary", 3, False, "ground", 150), ("service", 1, True, "ground", 30)]
    assert "ODbL" in layout.attribution


@pytest.mark.parametrize(
    "properties",
    [
        {"osm_id": None, "osm_way_id": "7", "other_tags": r'"name"=>"The \"Inn\"","building:levels"=>"5"'},
        {"osm_way_id": "7", "other_tags": json.dumps({"name": 'The "Inn"', "building:levels": "5"})},
        {"osm_id": "7", "osm_type": "way", "name": 'The "Inn"', "building_levels": "5"},
        {"element": "way", "id": 7, "name": 'The "Inn"', "building:levels": 5.0, "height": float("nan")},
        {"@type": "way", "@id": 7, "name": 'The "Inn"', "building:levels": "5"},
    ],
    ids=["gdal", "gdal with json", "columns", "osmnx", "osmium"],
)
def test_tags_ids_and_the_credit_survive_each_tool(read, properties):
    layout = read(({"building": "yes"} | properties, OUTLINE))
    (building,) = layout.buildings
    assert (building.source_id, building.height, building.tags["name"]) == ("way/7", 15, 'The "Inn"')
    assert "ODbL" in layout.attribution


def test_a_map_that_is_not_from_osm_gets_no_credit(read):
    assert read(({"building": "yes", "id": 7}, OUTLINE)).attribution == ""


@pytest.mark.parametrize("line", ["{}\n", "\x1e{}\r\n"], ids=["lines", "a sequence"])
def test_line_delimited_geojson_is_the_same_map(tmp_path, line):
    (tmp_path / "whole").write_text(maps.geojson(), encoding="utf-8")
    text = "".join(line.format(json.dumps(entry)) for entry in json.loads(maps.geojson())["features"])
    (tmp_path / "lines").write_text(text)
    assert read_layout(tmp_path / "lines") == read_layout(tmp_path / "whole")
    (tmp_path / "lines").write_text(text[:-20])
    with pytest.raises(ValueError, match="cut off"):
        read_layout(tmp_path / "lines")


@pytest.mark.parametrize("bbox", [None, (179.998, 51.999, -179.998, 52.001)])
def test_a_map_across_the_180th_meridian_is_the_same_as_anywhere(read, bbox):
    def on_the_meridian(point):
        longitude, latitude = maps.degrees(point)
        return (longitude - maps.LON) % 360 - 180, latitude

    ways = [STREET, *(({"building": "yes", "height": 9}, maps.ring(x, 0, 20, 10)) for x in (-45, -10, 25))]
    layout = read(*ways, bbox=bbox, place=on_the_meridian)
    footprints = shapely.union_all([building.footprint for building in layout.buildings])
    assert drawn(layout) == [(200, 0, 9)] * 3 and footprints.envelope.area == pytest.approx(900, rel=0.01)
    assert layout.roads[0].line.length == pytest.approx(100, abs=0.1) and abs(layout.origin[0]) == pytest.approx(180)
