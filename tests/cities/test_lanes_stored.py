"""Lanes in a saved city, and in one of version 1."""

import json
from pathlib import Path

import numpy as np
import pytest
import shapely
import streets

from dreamland.cities import Building, Layout, build_city, load_city, procedural_layout
from dreamland.cities.lanes.storage import lane_arrays, read_lanes
from dreamland.world import meshes
from dreamland.world.semantics import SemanticClass

VERSION_1 = Path(__file__).parents[1] / "samples" / "city-v1"


@pytest.fixture(scope="module")
def signalled(tmp_path_factory):
    ways = streets.crossroads("secondary")
    return build_city(streets.read(tmp_path_factory.mktemp("map"), ways), driving_side="left")


def test_a_saved_city_has_the_same_lanes_and_posts(signalled, tmp_path):
    signalled.save(tmp_path)
    loaded = load_city(tmp_path)
    for own, stored in zip(signalled.lanes, loaded.lanes, strict=True):
        assert np.size(own)
        np.testing.assert_array_equal(own, stored, strict=True)
    np.testing.assert_array_equal(signalled.scene.masts, loaded.scene.masts)
    assert loaded.fingerprint == signalled.fingerprint


def test_any_number_that_points_nowhere_is_refused(signalled):
    arrays = lane_arrays(signalled.lanes)
    for key, column in arrays.items():
        wrong_values = {
            "i": (-2, np.iinfo(np.int8 if column.itemsize == 1 else np.int32).max),
            "f": (np.nan, np.inf),
            "b": (),
        }
        for value in wrong_values[column.dtype.kind]:
            damaged = column.copy()
            damaged.flat[-1] = value
            with pytest.raises(ValueError, match="lanes are damaged"):
                read_lanes(arrays | {key: damaged})
        if column.ndim:
            for damaged in (column[:-1], column.astype(np.float64), column[None]):
                with pytest.raises(ValueError, match="lanes are damaged"):
                    read_lanes(arrays | {key: damaged})


def test_a_city_with_no_street_has_no_lanes(tmp_path):
    build_city(Layout((-30, -30, 30, 30), (Building(shapely.box(-5, -5, 5, 5), 9, "house"),))).save(tmp_path)
    assert not any(map(len, load_city(tmp_path).lanes[:-1]))


def area_of(city, *kinds):
    corners = meshes.corners_of(meshes.join(*(asset.mesh for asset in city.assets if asset.kind in kinds)))
    return shapely.area(shapely.polygons(corners[..., :2])).sum()


def test_a_version_1_city_keeps_its_assets_and_gets_lanes_within_its_roads():
    city = load_city(VERSION_1)
    stored = json.loads((VERSION_1 / "city.json").read_bytes())
    counts = {
        entry["id"]: entry["triangles"] for entry in stored["assets"] if entry["id"] not in ("roads", "crossings")
    }
    assert {asset.id: len(asset.mesh) for asset in city.assets if asset.id in counts} == counts
    triangles = np.load(VERSION_1 / "city.npz")["triangles"]
    paved = triangles[np.isin(triangles[:, meshes.KIND], [SemanticClass.ROAD, SemanticClass.CROSSWALK])]
    stored_area = shapely.area(shapely.polygons(meshes.corners_of(paved)[..., :2])).sum()
    assert area_of(city, "roads", "crossings") == pytest.approx(stored_area, rel=1e-5)
    assert len(city.lanes.lanes) and city.markings
    bodies = shapely.buffer(streets.shapes(city.lanes), 0.85, cap_style="flat")
    assert shapely.contains(streets.surface(city, "roads", "crossings"), bodies).all()


def test_a_version_1_citys_zebras_move_to_where_people_cross(tmp_path):
    built = build_city(procedural_layout(0, 250))
    built.save(tmp_path)
    stored = json.loads((tmp_path / "city.json").read_bytes())
    elsewhere = {"version": 1, "markings": [], "crossings": shapely.box(0, 0, 3, 9).wkt}
    (tmp_path / "city.json").write_text(json.dumps(stored | elsewhere))
    city = load_city(tmp_path)
    np.testing.assert_array_equal(city.lanes.crossings, built.lanes.crossings)
    assert city.crossings.equals(built.crossings) and len(city.markings) == len(built.markings)
    assert area_of(city, "crossings") == pytest.approx(area_of(built, "crossings"), rel=1e-3)
