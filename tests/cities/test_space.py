import numpy as np
import pytest
import shapely
from helpers import RENDERER
from scipy.sparse import csgraph

from dreamland import SemanticClass as Kind
from dreamland.cities.space import FreeSpace, field
from dreamland.cities.space.trips import BANDS, Trips
from dreamland.renderers.raster.shots import Shot
from dreamland.world import geometry
from dreamland.world.actors import NOBODY
from dreamland.world.camera import looking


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
    for band, (least, most, detour) in BANDS.items():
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
