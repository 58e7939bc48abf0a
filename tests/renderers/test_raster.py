"""The rasteriser against Embree's ray casting, and against plain geometry."""

import os
import subprocess
import sys

import numpy as np
import pytest
from embreex import mesh_construction, rtcore_scene
from far_street import far_shots
from helpers import RENDERER, draw, straight_road, street_shots
from scipy.spatial import Delaunay

from dreamland import Mount
from dreamland import SemanticClass as Kind
from dreamland.renderers.raster.flatten import depth_and_ids, flatten
from dreamland.renderers.raster.shots import Shot
from dreamland.renderers.scenery.showroom import Showroom
from dreamland.renderers.scenery.stage import Stage
from dreamland.world import meshes
from dreamland.world.actors import NOBODY
from dreamland.world.camera import FAR, NEAR, looking, top_down_mount


def cast(shot):
    """Depth, id and class of the first front face along each pixel's ray."""
    corners, mesh, ids = flatten(shot)
    corners -= shot.camera.pose[:3, 3]
    seen = (np.linalg.det(corners) < 0) | (mesh[:, meshes.CUTOUT] > 0)
    scene = rtcore_scene.EmbreeScene(robust=True)
    mesh_construction.TriangleMesh(scene, corners[seen].astype(np.float32))
    rays = (shot.camera.unproject(np.ones(shot.camera.size)) - shot.camera.pose[:3, 3]).reshape(-1, 3)
    hits = scene.run((rays * NEAR).astype(np.float32), rays.astype(np.float32), output=1)
    hit = (hits["primID"] >= 0) & (hits["tfar"] + NEAR < FAR)
    found = (hits["tfar"] + NEAR, ids[seen][hits["primID"]], mesh[seen][hits["primID"], meshes.KIND])
    return [
        np.where(hit, values, sky).reshape(shot.camera.size) for values, sky in zip(found, (FAR, -1, 0), strict=True)
    ]


def assert_matches_embree(shot):
    depth, ids = depth_and_ids(shot, holes=False)  # Embree knows no holes in leaves
    true_depth, true_ids, _ = cast(shot)
    assert (ids == true_ids).mean() > 0.998  # the rest: centres on an edge, and faces in one plane
    assert np.isclose(depth, true_depth, rtol=1e-3).mean() > 0.9995


def random_mount(seed):
    rng = np.random.default_rng(seed)
    skewed = [
        [rng.uniform(60, 300), rng.uniform(-5, 5), rng.uniform(60, 140)],
        [0, rng.uniform(60, 300), 50],
        [0, 0, 1],
    ]
    position = (*rng.uniform(-9, 9, 2), rng.choice([0.13, 0.8, 2, 15]))  # often in a tree, a wall or a car
    return Mount(position, rng.uniform(-3, 3), rng.uniform(-0.7, 0.3), rng.uniform(-3, 3), intrinsics=skewed)


@pytest.mark.parametrize("seed", range(12))
def test_depth_and_ids_match_embree(seed):
    place, size = ("town", "suburb", "forest", "downtown")[seed % 4], (144, 256) if seed < 2 else (101, 203)
    mount = [Mount(), top_down_mount(size)][seed] if seed < 2 else random_mount(seed)
    for shot in street_shots(place, [5, 75], size, seed, mount):
        assert_matches_embree(shot)


@pytest.mark.parametrize("size", [(64, 64), (144, 256)])
@pytest.mark.parametrize("mount", [Mount(), random_mount(3)])
def test_they_match_as_well_far_from_the_origin(size, mount):
    for shot in far_shots("town", [5, 75], size, mount):
        assert_matches_embree(shot)


def test_no_crack_opens_between_triangles():
    """A floor of slivers with nothing under it, in frames large enough for rounding to matter."""
    rng = np.random.default_rng(0)
    points = np.concatenate([rng.normal(0, (20, 2), (1500, 2)), [(-900, -900), (900, -900), (0, 900)]]) + 5000
    corners = np.insert(points[Delaunay(points).simplices], 2, 0, axis=-1)
    stage = Showroom([meshes.triangles(corners, meshes.Surface(Kind.ROAD))]).stage(0)
    for eye in ((5000, 5000, 30), (4990, 5001, 9)):
        camera = looking(eye, (5001, 5000, 0), (1500, 2000), fov=0.9)
        assert (depth_and_ids(Shot(stage, NOBODY, camera))[1] >= 0).all()


def test_the_channels_show_what_embree_sees():
    (shot,) = street_shots("town", [62], seed=1)  # its trees are in leaf
    layers, (depth, _, kind) = RENDERER.draw([shot])[0], cast(shot)
    solid = ~np.isin(kind, [Kind.VEGETATION, Kind.WALL])
    assert np.isclose(layers.depth, depth, rtol=1e-3)[solid].mean() > 0.9995
    assert (np.where(layers.semantic == Kind.LANE_MARKING, Kind.ROAD, layers.semantic) == kind)[solid].mean() > 0.999
    leaves = kind == Kind.VEGETATION
    assert 0.3 < (layers.semantic[leaves] == Kind.VEGETATION).mean() < 0.95  # cards have holes
    assert (layers.depth >= depth * 0.999)[leaves].mean() > 0.999


def test_the_roads_depth_is_the_cameras_height_over_the_rays_slope():
    layers = draw(Stage(straight_road(), background="none"))
    focal = 128 / np.tan(np.radians(35))
    np.testing.assert_allclose(layers.depth[73:, 128], 1.5 * focal / (np.arange(73, 144) + 0.5 - 72), rtol=1e-4)
    assert (layers.depth[:72] == FAR).all() and (layers.semantic[:72] == Kind.SKY).all()


def test_a_view_does_not_depend_on_its_batch():
    shots = street_shots("town", [0, 40]) + street_shots("rainy night forest", [10], seed=1)
    batch = RENDERER.draw(shots)
    for number, shot in enumerate(shots):
        np.testing.assert_array_equal(batch.image[number], RENDERER.draw([shot]).image[0])


def test_a_processor_with_no_wide_vectors_draws_the_same(tmp_path):
    code = (
        "import sys, numpy; from dreamland.renderers.replay import replay; from dreamland.world.street import *;"
        "numpy.save(sys.argv[1], next(replay(built_in_street(0, 1), device='cpu'))[1])"
    )
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    for name, variables in (("native.npy", {}), ("generic.npy", generic)):
        subprocess.run([sys.executable, "-c", code, tmp_path / name], env=os.environ | variables, check=True)
    difference = np.abs(np.load(tmp_path / "native.npy").astype(int) - np.load(tmp_path / "generic.npy"))
    assert (difference <= 2).mean() > 0.998
