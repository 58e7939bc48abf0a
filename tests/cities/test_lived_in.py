"""What a map says beyond its buildings and roads, and the made-up city's districts."""

import json
from dataclasses import replace
from pathlib import Path

import maps
import numpy as np
import pytest
import shapely
import streets
from helpers import RENDERER
from PIL import Image

from dreamland import SemanticClass as Kind
from dreamland.cities import (
    Area,
    Barrier,
    Building,
    Layout,
    Road,
    build_city,
    load_city,
    procedural_layout,
    raster_layout,
    read_layout,
)
from dreamland.cities.designing.styles import rgb, tagged_colour
from dreamland.cities.meshing import shop_signs
from dreamland.cities.meshing.lettering import name_board
from dreamland.cities.space.obstacles import prop_footprints
from dreamland.renderers.raster.shots import Shot
from dreamland.world import meshes
from dreamland.world.actors import NOBODY
from dreamland.world.camera import looking

BBOX = (*maps.degrees((-80, -80)), *maps.degrees((80, 80)))
WAYS = [  # tags, and points in metres
    ({"highway": "residential"}, [(-90, 0), (90, 0)]),
    ({"highway": "footway"}, [(-60, 5), (-60, 40)]),
    ({"barrier": "wall", "height": "2,5", "material": "brick"}, [(-75, 20), (-40, 20), (-30, 20)]),
    ({"barrier": "hedge"}, [(60, -30), (60, 30)]),  # across the street
    ({"barrier": "fence"}, [(-55, -7), (-15, -7)]),  # on the pavement
    ({"barrier": "fence", "leisure": "pitch"}, maps.ring(-70, -60, 30, 20)),
    ({"barrier": "ditch"}, [(0, 70), (20, 70)]),
    ({"building": "yes", "height": "12"}, maps.ring(0, 10, 27, 12)),
    ({"building": "retail", "height": "6"}, maps.ring(0, 50, 20, 10)),  # far from the street
    ({"landuse": "industrial"}, maps.ring(20, -70, 30, 30)),
    ({"railway": "rail"}, [(70, -70), (70, 70)]),
    ({"natural": "coastline"}, [(-90, -75), (90, -75)]),
]
NODES = [
    ({"barrier": "gate", "width": "3"}, (-40, 20)),
    ({"shop": "bakery", "name": "Bread <b>\n& Co"}, (24, 14)),
    ({"amenity": "bench"}, (-57.5, 30)),
    ({"highway": "bus_stop"}, (-10, -8)),
]


def as_xml():
    points = dict.fromkeys([point for _, line in WAYS for point in line] + [point for _, point in NODES])
    ids = {point: number + 1 for number, point in enumerate(points)}
    node_tags = {point: tags for tags, point in NODES}
    items = []
    for point, number in ids.items():
        lon, lat = maps.degrees(point)
        items.append({"type": "node", "id": number, "lon": lon, "lat": lat, "tags": node_tags.get(point, {})})
    for number, (tags, line) in enumerate(WAYS):
        items.append({"type": "way", "id": number, "tags": tags, "nodes": [ids[point] for point in line]})
    return maps.xml(items)


def as_geojson():
    shapes = [(f"node/{n}", tags, shapely.Point(maps.degrees(point))) for n, (tags, point) in enumerate(NODES)]
    for number, (tags, line) in enumerate(WAYS):
        form = shapely.Polygon if line[0] == line[-1] else shapely.LineString
        shapes.append((f"way/{number}", tags, form(list(map(maps.degrees, line)))))
    features = [
        {"type": "Feature", "properties": {"@id": name, **tags}, "geometry": shape.__geo_interface__}
        for name, tags, shape in shapes
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def layout_from(text, folder):
    (folder / "map").write_text(text, encoding="utf-8")
    return read_layout(folder / "map", BBOX)


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    return build_city(layout_from(as_xml(), tmp_path_factory.mktemp("lived-in")))


def seen(city, eye, target):
    """The class of what is in the way, and how far off it is."""
    layers = RENDERER.draw([Shot(city.stage("overcast"), NOBODY, looking(eye, target, (17, 17), 0.02, 5000))])
    return Kind(layers.semantic[0, 8, 8]), pytest.approx(layers.depth[0, 8, 8], abs=0.06)


def ground_at(city, x, y):
    kind, _ = seen(city, (x, y, 0.5), (x, y, 0))
    return kind


def lines_of(city, source_id):
    return [barrier.line for barrier in city.layout.barriers if barrier.source_id == source_id]


def check_barriers(city):
    solid = shapely.STRtree([barrier.footprint for barrier in city.layout.barriers])
    walked = np.column_stack([city.lanes.walk_points["x"], city.lanes.walk_points["y"]])
    paths = [road.line for road in city.layout.roads if road.kind == "footway"]
    assert not solid.query(streets.shapes(city.lanes), "dwithin", 1.3).size
    assert not solid.query(shapely.points(walked), "dwithin", 0.3).size
    assert not solid.query(np.array(paths, object), "dwithin", 0.5).size


def test_geojson_gives_what_xml_does(tmp_path):
    first = layout_from(as_xml(), tmp_path)
    second = layout_from(as_geojson(), tmp_path)
    assert [(barrier.kind, barrier.height) for barrier in first.barriers] == [
        ("wall", 2.5),
        ("hedge", 1.5),
        ("fence", 1.6),
        ("fence", 1.6),
    ]
    assert first.barriers == second.barriers and first.areas == second.areas
    assert sorted(map(repr, first.spots)) == sorted(map(repr, second.spots))
    assert first.skipped == {"barriers: not a wall, a fence or a hedge": 1}


def test_barriers_open_at_gates_and_ways_and_stand_behind_pavements(mapped):
    check_barriers(mapped)
    ends = np.sort(shapely.bounds(lines_of(mapped, "way/2"))[:, [0, 2]].ravel())
    assert ends == pytest.approx([-75, -60.7, -59.3, -41.5, -38.5, -30], abs=0.06)
    assert len(lines_of(mapped, "way/3")) == 2
    (fence,) = lines_of(mapped, "way/4")
    assert fence.length == pytest.approx(40, abs=0.1) and not fence.intersects(streets.surface(mapped, "sidewalks"))


def test_barriers_are_drawn_where_they_block_the_robot(mapped):
    assert seen(mapped, (-50, 15, 2.3), (-50, 20, 2.3)) == (Kind.WALL, 4.85)
    assert seen(mapped, (-50, 25, 2.3), (-50, 20, 2.3)) == (Kind.WALL, 4.85)
    assert seen(mapped, (-40, 20, 1), (-50, 20, 1)) == (Kind.WALL, 1.5)  # its end, from the gate
    assert seen(mapped, (58, 20, 0.7), (60, 20, 0.7))[0] == Kind.VEGETATION
    assert not mapped.free_space.is_clear(-50, 18, -50, 22, 0.35)
    assert mapped.free_space.is_clear(-60, 18, -60, 22, 0.5) and mapped.free_space.is_clear(-40, 18, -40, 22, 0.5)


def test_shops_face_the_street_alone_and_bear_their_names(mapped):
    assets = {asset.id: asset for asset in mapped.assets}
    near = assets["way/7"].mesh
    shops = meshes.corners_of(near[near[:, meshes.TEXTURE] == meshes.Texture.SHOPS])
    assert len(shops) and shops[..., 1] == pytest.approx(10, abs=0.05)
    assert meshes.Texture.SHOPS not in assets["way/8"].mesh[:, meshes.TEXTURE]
    assert assets["signs/0"].centre == pytest.approx([24.75, 9.94, 3.125], abs=0.05)  # the last of six bays
    assert {"name": "Bread <b> & Co"} in [spot.tags for spot in mapped.layout.spots]
    assert ground_at(mapped, 12, 9.5) == Kind.SIDEWALK


def test_names_past_the_limit_are_counted_as_such(mapped, monkeypatch):
    monkeypatch.setattr(shop_signs, "_MOST_SIGNS", 0)
    signs = shop_signs.shop_signs(mapped.layout, {asset.id: asset for asset in mapped.assets}, seed=0)
    assert not signs.assets and signs.skipped["shop names: a city shows at most 0"] >= 1


def test_a_name_is_written_whole_or_not_at_all():
    def board(name):
        return name_board(name, 16, 128, np.random.default_rng(0))

    assert board("Caf\u0378") is None  # which is no letter
    assert (board("Books") != board("Boots")).any()
    long = board("The very long name of a very small shop, and Sons")
    assert (long[:, :4] == long[0, 0]).all() and (long[:, 8:16] != long[0, 0]).any()


def test_land_use_rails_furniture_and_the_sea(mapped):
    assert ground_at(mapped, 35, -55) == Kind.SIDEWALK and ground_at(mapped, -55, -50) == Kind.TERRAIN
    assert ground_at(mapped, 0, -2000) == Kind.WATER and ground_at(mapped, 0, 2000) == Kind.TERRAIN
    (tracks,) = [asset for asset in mapped.assets if asset.id == "tracks"]
    assert tracks.bounds[:, :2] == pytest.approx(np.array([[68.7, -70], [71.3, 70]]), abs=0.06)
    (bench,) = mapped.props["bench"]
    assert np.cos(bench[3]) == pytest.approx(-1, abs=1e-3)  # towards its path
    (shelter,) = mapped.props["bus stop"]
    assert shelter[1:4] == pytest.approx([-10, -9, np.pi / 2], abs=0.6)


def test_a_dense_block_is_paved_and_one_of_houses_is_not():
    street = Road(shapely.LineString([(0, -50), (0, 50)]), 7.0, "street")
    flats = Building(shapely.box(-45, -20, -10, 45), 15.0, "flats", tags={"building": "residential"})
    houses = Building(shapely.box(10, -20, 45, 45), 7.0, "houses", tags={"building": "terrace"})
    land = Area(shapely.box(-50, -50, 50, 50), "gardens", "land")
    city = build_city(Layout((-50, -50, 50, 50), (flats, houses), (street,), (land,)))
    assert ground_at(city, -30, -45) == Kind.SIDEWALK and ground_at(city, 30, -45) == Kind.TERRAIN


@pytest.mark.parametrize("name", ["red", "#f00", "lime", "blue", "yellow", "magenta", "#00ffff", "#fe0101"])
def test_a_tagged_colour_keeps_its_hue_and_loses_its_glare(name):
    literal = np.array(Image.new("RGB", (1, 1), name).getpixel((0, 0))) / 255
    toned = np.array(rgb(tagged_colour(name)))
    assert 0.15 < np.ptp(toned) < 0.4 and np.corrcoef(literal, toned)[0, 1] > 0.9


def test_walls_and_fences_in_a_semantic_picture(tmp_path):
    classes = np.full((40, 40), Kind.TERRAIN, np.uint8)
    classes[10, 5:35] = Kind.WALL
    classes[30, 5:35] = Kind.FENCE
    Image.fromarray(classes).save(tmp_path / "classes.png")
    city = build_city(raster_layout(tmp_path / "classes.png", tmp_path / "classes.png"))
    assert {barrier.kind: barrier.line.bounds for barrier in city.layout.barriers} == {
        "wall": (-15, 9, 15, 10),
        "fence": (-15, -11, 15, -10),
    }


@pytest.mark.parametrize("seed", range(3))
def test_no_barrier_of_a_random_tangle_lies_across_a_lane_or_a_walkway(seed):
    rng = np.random.default_rng(seed)
    lines = shapely.linestrings(rng.uniform(-70, 70, (30, 3, 2)))
    barriers = [Barrier(line, ("wall", "fence", "hedge")[n % 3], 1.5, f"way/{n}") for n, line in enumerate(lines)]
    city = build_city(replace(procedural_layout(seed, 150, driving=True), buildings=(), barriers=tuple(barriers)))
    check_barriers(city)
    assert sum(barrier.line.length for barrier in city.layout.barriers) > 0.4 * shapely.length(lines).sum()


def test_a_made_up_city_has_districts_and_open_alleys():
    city = build_city(procedural_layout(0, 500, driving=True))
    check_barriers(city)
    assert {"house", "terrace", "apartments"} <= {building.tags["building"] for building in city.layout.buildings}
    assert {barrier.kind for barrier in city.layout.barriers} == {"wall", "fence", "hedge"}
    alleys = [road.line for road in city.layout.roads if road.source_id.startswith("alley/")]
    standing = [building.footprint for building in city.layout.buildings] + prop_footprints(city.props)
    assert len(alleys) > 2 and not shapely.STRtree(standing).query(alleys, "dwithin", 0.5).size


def test_barriers_are_stored_and_a_version_2_city_opens_whole(mapped, tmp_path):
    mapped.save(tmp_path)
    assert load_city(tmp_path).layout == mapped.layout
    sample = Path(__file__).parents[1] / "samples/city-v2"
    stored = json.loads((sample / "city.json").read_bytes())
    old = load_city(sample)
    assert stored["version"] == 2 and old.layout.to_json() == stored["layout"]
    assert [len(asset.mesh) for asset in old.assets] == [asset["triangles"] for asset in stored["assets"]]
    assert len(old.lanes.lanes) and len(old.props["lamp"])
