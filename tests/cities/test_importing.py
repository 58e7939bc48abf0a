import base64
import copy
import json

import DracoPy
import meshopt
import numpy as np
import pytest
import shapely
import trimesh
from scipy.spatial.transform import Rotation
from towns import GROUND, HOUSES, TOWN, Gltf, box, obj, png, quad, sheet, walls

from dreamland.cities import import_city, load_city
from dreamland.cities.space.obstacles import obstacles, plan_of
from dreamland.world import meshes

THREE_HOUSES = [(200, 0, 12)] * 3  # m², underside, height


@pytest.fixture
def imported(tmp_path):
    def read(model, **options):
        path = tmp_path / ("town.obj" if isinstance(model, str) else "town.glb")
        path.write_bytes(model.encode() if isinstance(model, str) else model.glb())
        return import_city(path, **options)

    return read


def buildings(city):
    found = city.layout.buildings
    return sorted((round(b.footprint.area), round(b.min_height, 1), round(b.height, 1)) for b in found)


def blocked_area(city):
    return round(shapely.union_all(obstacles(city)).area)


def textured_rows(city, first, width):
    (asset,) = [asset for asset in city.assets if asset.picture is not None]
    return asset.mesh[:, first : first + 3 * width].reshape(-1, width)


def merged(*parts):
    return {"Mesh": np.concatenate(parts)}


SLAB = box(0, 0, 100, 100, top=0, bottom=-5)
GROUNDS = {
    "a sheet": TOWN,
    "a named slab": {"terrain": SLAB, **HOUSES},
    "a slab with no telling name": {"Cube": SLAB, **HOUSES},
    "a slab that is inside out": {"terrain": SLAB[:, ::-1], **HOUSES},
    "a deep slab": {"terrain": box(0, 0, 100, 100, top=0, bottom=-40), **HOUSES},
    "slabs as tiles": {**{f"ground {x}": box(x, 0, 25, 100, 0, -5) for x in range(0, 100, 25)}, **HOUSES},
    "a thick road": {"ground": GROUND, "road": box(0, 46, 100, 8, top=0.02, bottom=-3), **HOUSES},
    "a road on a bridge": {"ground": GROUND, "road": sheet(0, 46, 100, 8, y=6), **HOUSES},
    "a sunken yard": {"ground": sheet(0, 0, 100, 90), "pit": sheet(0, 90, 100, 10, y=-4), **HOUSES},
    "merged, and named as a street": {"Street": np.concatenate([sheet(-200, -200, 500, 500), *HOUSES.values()])},
    "merged, and named as ground": {"terrain": np.concatenate([GROUND, *HOUSES.values()])},
    "none, and a cellar": {**HOUSES, "house_0": box(10, 20, 20, 10, top=12, bottom=-3)},
    "merged with the town": merged(GROUND, *HOUSES.values()),
    "a slab merged with the town": merged(SLAB, *HOUSES.values()),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ground", GROUNDS)
def test_buildings_stand_on_the_top_of_any_ground_and_block_the_robot(imported, ground):
    city = imported(Gltf({name: part + np.array([5e3, 310, -2e3]) for name, part in GROUNDS[ground].items()}))
    assert buildings(city) == THREE_HOUSES and blocked_area(city) == 600
    assert max(asset.bounds[1, 2] for asset in city.assets) == pytest.approx(12, abs=0.03)


@pytest.mark.parametrize(("name", "is_a_block"), [("terrain", False), ("terrain", True), ("Plane", False)])
def test_buildings_on_a_hill_block_the_robot_and_the_hill_is_reported(imported, name, is_a_block):
    hill = box(0, 0, 100, 100, top=0, bottom=-9) if is_a_block else GROUND.copy()
    hill[..., 1] += np.where(hill[..., 1] == 0, 0.2 * hill[..., 0], 0)
    houses = {name: part + np.array([0, 4 + 6 * n, 0]) for n, (name, part) in enumerate(HOUSES.items())}
    with pytest.warns(UserWarning, match="rises by 20 m"):
        city = imported(Gltf({name: hill, **houses}))
    assert blocked_area(city) == 600 and [height for *_, height in buildings(city)] == pytest.approx([12] * 3, abs=1)


def test_walls_and_roofs_that_are_separate_objects_block_but_a_canopy_does_not(imported):
    house = {"a": walls(10, 20, 20, 10, 6), "b": sheet(10, 20, 20, 10, y=6)}
    canopy = {"c": sheet(50, 50, 10, 10, y=4), "d": walls(54, 54, 1, 1, 4)}
    city = imported(
        Gltf({"ground": GROUND, **house, **canopy, "e": quad((0, 0, 90), (50, 0, 90), (50, 3, 90), (0, 3, 90))})
    )
    assert buildings(city) == [(1, 0, 4), (10, 0, 3), (100, 4, 4), (200, 0, 6)]
    assert city.free_space.clearance(-30, 25) == 0 and city.free_space.clearance(1, -1) >= 3
    assert not city.free_space.is_clear(-25, -35, -25, -45, 0.35)


TALL, FLAT = box(10, 10, 20, 10, 9), sheet(10, 10, 20, 10, 0.02)
CROWN = np.concatenate([walls(15, 15, 0.3, 0.3, 3), sheet(12, 12, 6, 6, 3)])


@pytest.mark.parametrize(
    ("name", "shape", "kind"),
    [
        *((name, TALL, "building") for name in ("Park Hotel", "12 Mill Street", "Lake View", "Ground Floor", "Cube")),
        ("Tree House", TALL, "building"),
        ("Mill Street", FLAT, "roads"),
        ("River Road", FLAT, "roads"),
        ("map.osm_path_road", FLAT, "roads"),
        ("map.osm_paths_footway", FLAT, "sidewalks"),
        ("sidewalk_main_street", FLAT, "sidewalks"),
        ("RoadMarkings", FLAT, "markings"),
        ("Lake Park", FLAT, "grass"),
        ("house_grass", FLAT, "grass"),
        ("Broadway", FLAT, "ground"),
        ("StreetLamp.001", CROWN, "poles"),
        ("Cube", box(10, 10, 4, 2, 1.4), "poles"),
        ("trees_park", CROWN, "forest"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_name_counts_only_if_the_shape_agrees(imported, name, shape, kind):
    city = imported(obj({"terrain": GROUND, name: shape}))
    assert {asset.id: asset.kind for asset in city.assets} == {"terrain": "ground", name: kind}


@pytest.mark.parametrize(
    "text",
    [
        obj(TOWN, "g"),
        "o town\n" + obj(TOWN, "g"),
        obj(TOWN, "o", relative=True),
        "\ufeff" + obj(TOWN, "g").replace("\n", "\r\n").replace(" ", "\t"),
    ],
    ids=["groups", "groups in an object", "relative indices", "windows"],
)
def test_every_form_of_obj_gives_the_same_town(imported, text):
    city = imported(text)
    assert buildings(city) == THREE_HOUSES and plan_of(city, ("roads",)).area == pytest.approx(800)


def test_an_obj_keeps_each_material_of_an_object_and_reports_a_missing_texture(imported, tmp_path):
    (tmp_path / "town.mtl").write_text("newmtl red\nKd 1 0 0\nnewmtl blue\nKd 0 0 1\nmap_Kd maps\\gone.png\n")
    house = obj({"usemtl red": walls(0, 0, 9, 9, 5), "usemtl blue": sheet(0, 0, 9, 9, 5)}, "#").replace("# ", "")
    with pytest.warns(UserWarning, match=r"gone\.png"):
        (asset,) = imported("mtllib town.mtl\no house\n" + house).assets
    colours = asset.mesh[:, meshes.COLOUR : meshes.COLOUR + 3].tolist()
    assert colours.count([1, 0, 0]) == 8 and colours.count([0, 0, 1]) == 2


def indexed(triangles):
    points, indices = np.unique(triangles.reshape(-1, 3), axis=0, return_inverse=True)
    return points.astype("f4"), indices.ravel().astype("u4")


def normalised(model, points, indices):
    position = model.accessor((points * 327.67).round().astype("i2"), normalized=True)
    return {"attributes": {"POSITION": position}, "indices": model.accessor(indices.astype("u1"))}, {"scale": [100] * 3}


def interleaved(model, points, indices):
    view = model.view(np.hstack([-points, points]).tobytes(), byteStride=24)
    position = model.accessor(points, stored=False, bufferView=view, byteOffset=12)
    return {"attributes": {"POSITION": position}, "indices": model.accessor(indices)}, {}


def sparse(model, points, indices):
    where = {"bufferView": model.view(np.arange(len(points), dtype="u2").tobytes()), "componentType": 5123}
    changes = {"count": len(points), "indices": where, "values": {"bufferView": model.view(points.tobytes())}}
    position = model.accessor(points, stored=False, sparse=changes)
    return {"attributes": {"POSITION": position}, "indices": model.accessor(indices)}, {}


def with_draco(model, points, indices):
    view = model.view(DracoPy.encode(points, indices.reshape(-1, 3), quantization_bits=16))
    extension = {"KHR_draco_mesh_compression": {"bufferView": view, "attributes": {"POSITION": 0}}}
    attributes = {"POSITION": model.accessor(points, stored=False)}
    return {"attributes": attributes, "indices": model.accessor(indices, stored=False), "extensions": extension}, {}


def with_meshopt(model, points, indices):
    def packed(rows, mode):
        packing = model.stretch(meshopt.encode_gltf_buffer(rows, mode))
        packing |= {"mode": mode, "count": len(rows), "byteStride": rows[0].nbytes}
        view = {"buffer": 1, "byteLength": rows.nbytes, "extensions": {"EXT_meshopt_compression": packing}}
        return model.accessor(rows, stored=False, bufferView=model.add("bufferViews", view))

    return {"attributes": {"POSITION": packed(points, "ATTRIBUTES")}, "indices": packed(indices, "TRIANGLES")}, {}


def stored_as(form):
    model = Gltf()
    for name, triangles in TOWN.items():
        primitive, placing = form(model, *indexed(triangles))
        model.node(name, primitive, **placing)
    return model


@pytest.mark.parametrize("form", [normalised, interleaved, sparse, with_draco, with_meshopt])
def test_every_way_of_storing_gltf_gives_the_same_town(imported, form):
    city = imported(stored_as(form))
    assert buildings(city) == THREE_HOUSES and plan_of(city, ("roads",)).area == pytest.approx(800, abs=1)


@pytest.mark.parametrize(("mode", "order"), [(5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])], ids=["strip", "fan"])
def test_strips_and_fans_face_the_right_way(imported, mode, order):
    model = Gltf()
    ring = np.array([(0, 0, 0), (0, 0, 10), (10, 0, 10), (10, 0, 0)], "f4")
    model.node("road", {"attributes": {"POSITION": model.accessor(ring[order])}, "mode": mode})
    city = imported(model)
    assert plan_of(city, ("roads",)).area == 100 and (city.assets[0].mesh[:, meshes.NORMALS + 2] == 1).all()


@pytest.mark.parametrize("seed", range(4))
def test_instances_and_nested_nodes_lie_where_trimesh_puts_the_same_nodes(imported, tmp_path, seed):
    rng = np.random.default_rng(seed)
    placings = {
        "translation": rng.uniform(-50, 50, (5, 3)).astype("f4"),
        "rotation": Rotation.random(5, rng=rng).as_quat().astype("f4"),
        "scale": (rng.uniform(0.5, 2, (5, 3)) * rng.choice([-1, 1], (5, 3))).astype("f4"),
    }
    instanced = Gltf({"house": box(0, 0, 4, 6, 8)})
    instanced.document["nodes"][0] |= {"translation": [3, 4, 5], "rotation": [0, 0.6, 0, 0.8], "scale": [1, 2, 3]}
    nested = copy.deepcopy(instanced)
    attributes = {key.upper(): instanced.accessor(rows) for key, rows in placings.items()}
    instanced.document["nodes"][0]["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": attributes}}
    parent = nested.document["nodes"][0]
    children = [{"mesh": 0} | {key: rows[n].tolist() for key, rows in placings.items()} for n in range(5)]
    parent["children"] = [nested.add("nodes", child) for child in children]
    del parent["mesh"]
    (tmp_path / "nested.glb").write_bytes(nested.glb())
    reference = trimesh.load_scene(tmp_path / "nested.glb").to_mesh()
    for model in (instanced, nested):
        corners = meshes.corners_of(meshes.join(*(asset.mesh for asset in imported(model).assets)))
        ours = trimesh.Trimesh(**trimesh.triangles.to_kwargs(corners.astype(float)))
        assert ours.extents == pytest.approx(reference.extents[[0, 2, 1]], rel=1e-4)
        assert (ours.area, ours.volume) == pytest.approx((reference.area, reference.volume), rel=1e-4)


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        ({}, [(0, 0), (1, 0), (0, 1)]),
        ({"offset": [0.55, 0.1], "scale": [0.4, 2]}, [(0.55, 0.1), (0.95, 0.1), (0.55, 2.1)]),
        # The example of the extension's specification: the lower left quarter, turned a quarter.
        ({"offset": [0, 1], "rotation": np.pi / 2, "scale": [0.5, 0.5]}, [(0, 1), (0, 0.5), (0.5, 1)]),
        ({"texCoord": 1}, [(0, 0), (0.2, 0), (0, 0.2)]),
    ],
)
def test_texture_coordinates_are_chosen_normalised_and_transformed(imported, transform, expected):
    model = Gltf({"ground": GROUND})
    uvs = np.array([(0, 0), (1, 0), (0, 1)])
    attributes = {
        "POSITION": model.accessor(np.array([(0, 0, 0), (5, 0, 0), (0, 5, 0)], "f4")),
        "TEXCOORD_0": model.accessor((65535 * uvs).astype("u2"), normalized=True),
        "TEXCOORD_1": model.accessor((51 * uvs).astype("u1"), normalized=True),
    }
    material = model.textured(extensions={"KHR_texture_transform": transform})
    model.node("wall", {"attributes": attributes, "material": material})
    found = textured_rows(imported(model), meshes.UVS, 2)
    np.testing.assert_allclose(found * (1, -1) + (0, 1), expected, atol=1e-6)


def test_a_gltf_reads_its_own_folder_and_no_other(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "my wall.png").write_bytes(png((255, 0, 0)))
    (tmp_path / "private.png").write_bytes(png())
    model = Gltf()
    for name, uri in (("house_0", "my%20wall.png"), ("house_1", "../private.png")):
        points = HOUSES[name].reshape(-1, 3).astype("f4")
        attributes = {"POSITION": model.accessor(points), "TEXCOORD_0": model.accessor(points[:, :2].copy())}
        model.node(name, {"attributes": attributes, "material": model.textured({"uri": uri})})

    def write(uri):
        (folder / "town.gltf").write_text(json.dumps(model.document | {"buffers": [{"uri": uri}]}))
        return folder / "town.gltf"

    with pytest.warns(UserWarning, match=r"private\.png"):
        city = import_city(write("data:application/octet-stream;base64," + base64.b64encode(model.binary).decode()))
    city.save(tmp_path / "city")
    first, second = load_city(tmp_path / "city").assets
    assert first.picture[0, 0].tolist() == [255, 0, 0] and second.picture is None
    with pytest.raises(ValueError, match=r"needs town\.bin"):
        import_city(write("town.bin"))


@pytest.mark.parametrize("units", [1000, 100, 39.37, 0.001])
def test_other_units_are_refused_with_the_option_that_mends_them(imported, units):
    model = Gltf({name: triangles * units for name, triangles in TOWN.items()})
    with pytest.raises(ValueError, match="--scale"):
        imported(model)
    assert buildings(imported(model, scale=1 / units)) == THREE_HOUSES


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"extensionsRequired": ["KHR_texture_basisu"]}, "KTX2"),
        ({"extensionsRequired": ["ACME_voxels"]}, "extension ACME_voxels"),
        ({"asset": {"version": "1.0"}}, "glTF 1.0"),
        ({"scenes": []}, "no triangles"),
        ({"nodes": [{"children": [0]}]}, "two parents"),
        ({"accessors": [{"componentType": 5126, "type": "VEC3", "count": 10**10}]}, "limit"),
    ],
)
def test_what_cannot_be_read_is_named(imported, change, message):
    model = Gltf({"ground": GROUND})
    model.document |= change
    with pytest.raises(ValueError, match=message):
        imported(model)


def test_millions_of_instances_are_refused_before_they_are_made(imported):
    model = Gltf(HOUSES)
    translations = model.accessor(np.zeros((500_000, 3), "f4"), stored=False)
    model.document["nodes"][0]["extensions"] = {
        "EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": translations}}
    }
    with pytest.raises(ValueError, match="2,000,000 triangles"):
        imported(model)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", [normalised, sparse, with_draco, with_meshopt])
def test_a_damaged_gltf_gives_a_city_or_a_value_error(tmp_path, form):
    whole = np.frombuffer(stored_as(form).glb(), np.uint8)
    rng = np.random.default_rng(0)
    digits = np.flatnonzero((whole >= ord("0")) & (whole <= ord("9")))
    refused = 0
    for _ in range(60):
        damaged = whole.copy()
        damaged[rng.choice(digits)] = ord(rng.choice(list("0123456789-")))
        damaged[-rng.integers(1, 300)] = rng.integers(256)
        (tmp_path / "town.glb").write_bytes(damaged.tobytes())
        try:
            import_city(tmp_path / "town.glb")
        except ValueError:
            refused += 1
    assert 0 < refused < 60
