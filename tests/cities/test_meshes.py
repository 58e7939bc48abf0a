import numpy as np
import pytest
import shapely
from embreex import mesh_construction, rtcore_scene
from helpers import RENDERER

from dreamland import SemanticClass as Kind
from dreamland.cities import Area, Building, Layout, build_city, procedural_layout, read_layout
from dreamland.cities.designing.styles import Style
from dreamland.cities.layout import ROOF_SHAPES
from dreamland.cities.meshing.buildings import building_mesh, solids
from dreamland.cities.meshing.fronts import Fronts
from dreamland.cities.meshing.ground import CLASSES
from dreamland.cities.views import street_camera, street_poses
from dreamland.renderers.raster.shots import Shot
from dreamland.world import meshes as M
from dreamland.world.actors import NOBODY
from dreamland.world.camera import looking


def solid(footprint, shape, height=14.0, low=0.0, tags=None):
    building = Building(footprint, height, "way/1", low, {"roof:height": "4"} | (tags or {}))
    style = Style("way/1", "", "brick", "#aa6644", shape, shops=True)
    square = Area(shapely.box(-99, -99, 99, 99), "paths", "square")  # so that any wall may have shops
    return building_mesh([building], style, np.random.default_rng(0), Fronts(Layout((0, 0, 1, 1), areas=(square,))))


def area_vectors(mesh):
    a, b, c = M.corners_of(mesh).astype(float).swapaxes(0, 1)
    return np.cross(b - a, c - a) / 2


def volume(mesh):
    return (area_vectors(mesh) * M.corners_of(mesh).mean(axis=1)).sum() / 3


@pytest.mark.parametrize(
    ("shape", "attic"),  # m³, over 20 by 10 m and 4 m high
    {"flat": 800, "gabled": 400, "skillion": 400, "pyramidal": 800 / 3, "hipped": 200 + 400 / 3, "round": 620}.items(),
)
def test_roofs_hold_the_volume_that_geometry_gives(shape, attic):
    assert volume(solid(shapely.box(0, 0, 20, 10), shape)) == pytest.approx(2000 + attic, rel=2e-3)


@pytest.mark.parametrize("shape", ROOF_SHAPES)
@pytest.mark.parametrize("seed", range(6))
def test_any_footprint_gives_a_closed_solid_that_faces_out(shape, seed):
    """Of the faces that a ray from outside meets, the first always looks at it."""
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 4 + 2 * seed, endpoint=False) + rng.uniform(0, 0.4, 4 + 2 * seed)
    footprint = shapely.Polygon(
        rng.uniform(7, 16, (len(angles), 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
    )
    mesh = solid(footprint - shapely.box(-2, -2, 2, 2) if seed % 2 else footprint, shape, low=3.0)
    corners = M.corners_of(mesh)
    assert (corners[..., 2].min(), corners[..., 2].max()) == pytest.approx((3, 14), abs=1e-3)
    np.testing.assert_allclose(area_vectors(mesh).sum(axis=0), 0, atol=0.02)
    scene = rtcore_scene.EmbreeScene()
    mesh_construction.TriangleMesh(scene, np.ascontiguousarray(corners))
    starts = rng.normal(size=(2000, 3))
    starts = (60 * starts / np.linalg.norm(starts, axis=1, keepdims=True)).astype("f4")
    ways = (rng.uniform((-12, -12, 3), (12, 12, 14), (2000, 3)) - starts).astype("f4")
    hits = scene.run(starts, ways)
    assert ((area_vectors(mesh)[hits] * ways).sum(axis=1)[hits >= 0] < 0).all()


def test_a_skillion_falls_the_way_that_it_is_tagged():
    corners = M.corners_of(solid(shapely.box(0, 0, 20, 10), "skillion", tags={"roof:direction": "E"})).reshape(-1, 3)
    assert corners[corners[:, 0] == 20, 2].max() == pytest.approx(10) and corners[corners[:, 0] == 0, 2].max() == 14


def test_windows_come_every_three_metres():
    mesh = solid(shapely.box(0, 0, 21, 9), "flat", 22.5)
    walls = mesh[mesh[:, M.TEXTURE] == M.Texture.BRICK_FACADE]
    uvs = walls[:, M.UVS : M.UVS + 6].reshape(-1, 3, 2)
    cells = 16 * np.abs(np.linalg.det(uvs[:, 1:] - uvs[:, :1])).sum() / 2
    assert np.linalg.norm(area_vectors(walls), axis=1).sum() / cells == pytest.approx(9, rel=0.01)


def test_parts_that_share_walls_and_tops_do_not_fight():
    same = [Building(shapely.box(0, 0, 10, depth), 9.0, f"way/{depth}") for depth in (10, 6, 4)]
    (pieces,) = solids(Layout((0, 0, 10, 10), (Building(same[0].footprint, 9.0, "way/1", parts=tuple(same)),)))
    for values in ([piece.height for piece in pieces], [piece.footprint.bounds[0] for piece in pieces]):
        assert np.diff(np.sort(values)).min() > 0.02


@pytest.mark.parametrize(("second", "message"), [("house", "another building"), ("roads", "a kind of ground")])
def test_a_building_whose_id_is_taken_is_refused(second, message):
    buildings = (Building(shapely.box(0, 0, 9, 9), 6.0, "house"), Building(shapely.box(20, 0, 29, 9), 6.0, second))
    with pytest.raises(ValueError, match=f"'{second}', and so has {message}"):
        build_city(Layout((-40, -40, 40, 40), buildings))


def look_down(city, x, y, height=3.5):
    """The class and the height of what lies below a point."""
    layers = RENDERER.draw([Shot(city.stage("overcast"), NOBODY, looking((x, y, height), (x, y, 0), (17, 17), 0.02))])
    return Kind(layers.semantic[0, 8, 8]), pytest.approx(height - layers.depth[0, 8, 8], abs=0.01)


def test_the_map_is_where_it_should_be_and_nothing_false_blocks_a_street(city):
    assert look_down(city, 30, 2) == (Kind.ROAD, 0) == look_down(city, 55, 2)  # the second is under the canopy
    assert look_down(city, 55, 2, 50) == (Kind.BUILDING, 4.4)
    assert look_down(city, 30, -7) == (Kind.SIDEWALK, 0.12) and look_down(city, 30, -50) == (Kind.WATER, 0)
    assert look_down(city, -25, -25, 50) == (Kind.SIDEWALK, 0)  # a courtyard, which is paved
    assert look_down(city, -50, 60) == (Kind.TERRAIN, 0)  # over a tunnel
    assert look_down(city, 30, 30, 50) == (Kind.BUILDING, 30)
    through = RENDERER.draw([Shot(city.stage(), NOBODY, looking((-30, -58, 1.7), (-30, 0, 1.7), (17, 17)))])
    assert through.depth[0, 8, 8] == pytest.approx(38, abs=0.1)  # the passage leads to the courtyard's far wall
    assert city.markings and all(np.hypot(*line.points.T).min() > 5 for line in city.markings)


def check_ground(city):
    tops = [asset.mesh[area_vectors(asset.mesh)[:, 2] != 0] for asset in city.assets if asset.kind in CLASSES]
    areas = area_vectors(M.join(*tops))[:, 2]
    assert areas.min() > -1e-3 and areas.sum() == pytest.approx(shapely.box(*city.layout.bounds).area, rel=1e-4)


def test_the_ground_covers_the_crop_just_once_and_nothing_stands_in_a_road(city):
    made_up = build_city(procedural_layout(1, 320), "leafy")
    for each in (city, made_up):
        check_ground(each)
    roads = shapely.union_all([road.line.buffer(road.width / 2) for road in made_up.layout.roads])
    props = np.concatenate(list(made_up.props.values()))
    assert len(props) > 100 and not shapely.contains_xy(roads, *props[:, 1:3].T).any()


@pytest.mark.parametrize(
    ("name", "buildings"),
    [
        ("sydney.osm", 370),
        ("helsinki.osm.pbf", 450),
        ("west_oakland.osm.bz2", 149),
        ("cairo.overpass.osm.xml.gz", 2120),
        ("barcelona.overpass.json", 1599),
        ("sergiev_posad.josm.osm", 80),
        ("poland_edited.josm.osm", 84),
        ("busan.geojson", 69),
    ],
)
def test_real_maps_build(real_data, name, buildings):
    city = build_city(read_layout(real_data / "osm" / name))
    assert len(city.layout.buildings) == buildings
    check_ground(city)
    grounded = [a for a in city.assets if a.kind == "building"]
    assert all(np.abs(area_vectors(a.mesh).sum(axis=0)[:2]).max() < 0.5 and volume_up(a.mesh) > 0 for a in grounded)
    cameras = [street_camera(pose, (36, 64)) for pose in street_poses(city.layout, 6)]
    stage = city.stage()
    layers = RENDERER.draw([Shot(stage, NOBODY, camera) for camera in cameras])
    assert (layers.semantic == Kind.BUILDING).mean() > 0.01 and (layers.semantic[:, -1, 32] != Kind.BUILDING).all()


def volume_up(mesh):
    return (area_vectors(mesh)[:, 2] * M.corners_of(mesh)[..., 2].mean(axis=1)).sum()
