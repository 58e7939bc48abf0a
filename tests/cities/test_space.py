import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from helpers import RENDERER
from scipy.sparse import csgraph

from dreamland import SemanticClass as Kind
from dreamland.cities import Building, Layout, build_city, load_city, procedural_layout
from dreamland.cities.fingerprints import exact_fingerprint, fingerprint
from dreamland.cities.space import FreeSpace, field
from dreamland.cities.space.bands import BANDS, MIXED
from dreamland.cities.space.navmesh import NavMesh
from dreamland.cities.space.trips import Trips
from dreamland.renderers.raster.shots import Shot
from dreamland.world import geometry
from dreamland.world.actors import NOBODY
from dreamland.world.camera import looking
from dreamland.world.scenery import prop_rows


def cluttered(seed):
    """Slabs and thin walls. Even seeds are on whole metres and along the axes, so that many corners line up."""
    rng, odd = np.random.default_rng(seed), seed % 2
    sizes = rng.uniform((1, 0), (50, 8), (12, 2)).round(3 * odd) + 0.02
    return FreeSpace(
        (0, 0, 90, 90), geometry.rectangles(rng.uniform(0, 90, (12, 2)).round(), rng.uniform(0, 3, 12) * odd, sizes)
    ), rng


@pytest.mark.parametrize("seed", range(8))
def test_the_field_agrees_with_shapely(seed):
    space, rng = cluttered(seed)
    starts, walls = rng.uniform(-2, 92, (600, 2)), space.area.boundary
    true = shapely.distance(walls, shapely.points(starts)) * shapely.contains_xy(space.area, *starts.T)
    found = np.array([space.clearance(x, y) for x, y in starts])
    np.testing.assert_allclose(found.clip(max=3), true.clip(max=3), atol=1e-9)
    assert (found <= true + 1e-9).all()
    motions = np.stack([starts, starts + rng.normal(0, 12, starts.shape)], axis=1)[true > 0]
    for radius in (0.01, 0.5, 2.0):
        clear = shapely.distance(walls, shapely.linestrings(motions)) >= radius
        assert [
            space.is_clear(*motion.ravel(), radius) for motion in motions
        ] == clear.tolist() and 0 < clear.mean() < 1
    for start in starts[true > 0][:5]:
        ends = start + 30 * geometry.directions(0.3 + np.arange(40) * np.pi / 20)
        hits = shapely.distance(shapely.Point(start), [walls & shapely.LineString([start, end]) for end in ends])
        np.testing.assert_allclose(
            field.cast(space.field, *start, 0.3, 40, 30.0, np.empty((0, 3))), np.nan_to_num(hits, nan=30)
        )


@pytest.mark.parametrize("seed", range(8))
def test_shortest_paths_match_dijkstra_on_the_whole_visibility_graph(seed):
    space, rng = cluttered(seed)
    mesh, room = space.mesh(0.5), space.room(0.5)
    ends = np.array([mesh.sample(rng, np.arange(len(mesh.areas))) for _ in range(8)])
    points, grown = np.concatenate([ends, *(ring[:-1] for ring in geometry.outlines(room))]), room.buffer(1e-7)
    shapely.prepare(grown)
    a, b = np.triu_indices(len(points), 1)
    graph = np.zeros((len(points),) * 2)
    graph[a, b] = np.hypot(*(points[a] - points[b]).T) * shapely.covers(grown, shapely.linestrings(points[np.c_[a, b]]))
    paths = [[mesh.shortest(start, goal) for goal in ends] for start in ends]
    lengths = [[np.inf if path is None else geometry.arc_lengths(path)[-1] for path in row] for row in paths]
    np.testing.assert_allclose(lengths, csgraph.dijkstra(graph, False, range(8))[:, :8], atol=1e-5)


def test_the_way_round_a_wall_is_two_tangents_and_an_arc():
    path = FreeSpace((-20, -20, 20, 20), [shapely.box(-0.005, -20, 0.005, 0)]).mesh(1.0).shortest((-5, 0), (5, 0))
    assert geometry.arc_lengths(path)[-1] == pytest.approx(2 * 24**0.5 + 2 * np.arcsin(1 / 5), abs=0.02)


def test_what_blocks_is_what_is_drawn(city):
    space = FreeSpace.of(city)
    assert space.clearance(-30, 15) == space.clearance(35, -50) == 0  # in a house, in the pond
    assert space.clearance(55, 0) > 1 and space.is_clear(-30, -54, -30, -36, 0.35)  # under a canopy, through a passage
    stage = city.stage("overcast")
    for x, y in ((0, 0), (-60, 30), (6, 50)):
        cameras = [
            looking((x, y, 0.4), (x + np.cos(t), y + np.sin(t), 0.4), (17, 17), 0.02)
            for t in np.arange(180) * np.pi / 90
        ]
        layers = RENDERER.draw([Shot(stage, NOBODY, camera) for camera in cameras])
        ranges, seen = (
            field.cast(space.field, x, y, 0.0, 180, 18.0, np.empty((0, 3))),
            layers.depth[:, 8, 8].clip(max=18),
        )
        assert (np.abs(ranges - seen) < 0.15).mean() > 0.98 and (layers.semantic[:, 8, 8] == Kind.BUILDING).any()


def test_trips_keep_to_their_bands_and_bad_ones_are_explained(city):
    trips = Trips(FreeSpace.of(city))
    for band in MIXED:
        least, most, detour = BANDS[band].lengths
        for trip in (trips.draw(number, band) for number in range(5)):
            assert (
                least <= trip.length <= most
                and trip.length >= detour * np.hypot(*(trip.path[-1] - trip.path[0])) - 1e-9
            )
    plain = Trips(FreeSpace((0, 0, 60, 60), [shapely.box(29, 0, 31, 60)]))
    assert plain.bands == ["easy"] and plain.draw(2, "mixed").difficulty == "easy"
    for call, message in [
        (lambda: plain.draw(0, "hard"), "almost no hard"),
        (lambda: plain.between((30, 5), (5, 5)), "start .* in or against a building"),
        (lambda: plain.between((5, 5), (5, 500)), "goal .* outside the city"),
        (lambda: plain.between((5, 5), (50, 5)), "cannot be reached"),
        (lambda: plain.between((5, np.nan), (6, 5)), "must be x and y"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("seed", range(4))
def test_the_nearest_point_of_a_mesh_agrees_with_shapely(seed):
    space, rng = cluttered(seed)
    room = space.room(0.5)
    for point in rng.uniform(-150, 240, (15, 2)).tolist() + rng.uniform(0, 90, (40, 2)).tolist():
        nearest = space.mesh(0.5).nearest(np.array(point))
        assert np.hypot(*(nearest - point)) == pytest.approx(room.distance(shapely.Point(point)), abs=0.005)
        assert space.mesh(0.5).locate(nearest) >= 0


def test_a_saved_or_pickled_city_gives_the_same_trips_without_working_its_space_out(city, tmp_path, monkeypatch):
    city.save(tmp_path)
    expected = [Trips(FreeSpace.of(city)).draw(number, "mixed").path for number in range(3)]
    monkeypatch.delattr(FreeSpace, "of")
    monkeypatch.delattr(NavMesh, "of")
    loaded = load_city(tmp_path)
    Trips(loaded.free_space).draw(0, "easy")
    for copy in (loaded, pickle.loads(pickle.dumps(loaded))):
        for number, path in enumerate(expected):
            np.testing.assert_array_equal(Trips(copy.free_space).draw(number, "mixed").path, path)


def test_a_changed_city_does_not_keep_the_stored_space(city, tmp_path):
    city.save(tmp_path)
    loaded = load_city(tmp_path)
    emptied = replace(loaded, layout=replace(loaded.layout, buildings=()))
    assert loaded.free_space.clearance(-30, 15) == 0 < emptied.free_space.clearance(-30, 15)


def test_a_stored_mesh_that_points_outside_itself_is_refused():
    space, _ = cluttered(0)
    arrays = space.arrays([0.5])
    arrays["space/corners/0.5"][0, 0] = len(arrays["space/points/0.5"])
    with pytest.raises(ValueError, match="damaged"):
        FreeSpace.read(space.bounds, arrays)


def test_a_city_with_no_room_is_saved_and_says_so_to_a_robot(tmp_path):
    block = Building(shapely.box(-11, -11, 11, 11), 9, "block")
    build_city(Layout((-10, -10, 10, 10), (block,))).save(tmp_path)
    with pytest.raises(ValueError, match="no room"):
        Trips(load_city(tmp_path).free_space)


def test_a_version_1_city_keeps_its_fingerprint_when_it_is_saved_again(tmp_path):
    samples = Path(__file__).parents[1] / "samples"
    old = load_city(samples / "city-v1")
    old.save(tmp_path)
    new = load_city(tmp_path)
    (stored,) = json.loads((samples / "nav-episodes-v1.json").read_bytes())["cities"]
    assert old.fingerprint == new.fingerprint
    assert exact_fingerprint(new.layout, new.props) == stored["fingerprint"]
    np.testing.assert_array_equal(old.free_space.walls, new.free_space.walls)


def test_the_default_city_keeps_the_fingerprint_that_episode_sets_hold():
    city = build_city(procedural_layout(0, 400))
    assert city.fingerprint == "2537653f4313da66"
    # What 0.2.0 gives on a processor with AVX-512, and on one without.
    assert exact_fingerprint(city.layout, city.props) in ("78ece6397eb2e470", "dfeddbab01df0ebc")


@pytest.mark.parametrize(("size", "driving"), [(250, False), (700, True)])
def test_a_fingerprint_is_the_same_on_a_processor_whose_angles_differ_in_their_last_bits(size, driving, monkeypatch):
    arctan2 = np.arctan2
    rng = np.random.default_rng(1)

    def rough_arctan2(y, x):
        angles = arctan2(y, x)
        return angles + np.spacing(angles) * rng.integers(-4, 5, angles.shape) * (x * y != 0)

    here = build_city(procedural_layout(4, size, driving=driving))
    monkeypatch.setattr(np, "arctan2", rough_arctan2)
    there = build_city(procedural_layout(4, size, driving=driving))
    assert exact_fingerprint(here.layout, here.props) != exact_fingerprint(there.layout, there.props)
    assert here.fingerprint == there.fingerprint


def test_a_fingerprint_tells_a_wall_or_a_tree_that_moved_by_two_millimetres():
    def plot(wall, tree, kind="house"):
        layout = Layout((-50, -50, 50, 50), (Building(shapely.box(wall, 0, 10, 10), 5.0, kind),))
        return fingerprint(layout, {"tree": prop_rows(0, np.array([(tree, 20.0)]))})

    assert plot(0, 0.0005) == plot(-1e-14, 0.0005 - 1e-14) == plot(1e-14, 0.0005 + 1e-14)
    assert len({plot(0, 0), plot(0.002, 0), plot(-0.002, 0), plot(0, 0.002), plot(0, 0, "shed")}) == 5
