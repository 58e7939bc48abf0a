import bz2
import gzip
import json
import socket

import maps
import numpy as np
import osmium
import osmnx
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dreamland import SemanticClass as Kind
from dreamland.cities import download_layout, procedural_layout, raster_layout, read_layout
from dreamland.cities.sources import features, files, osm, tags
from dreamland.world.semantics import PALETTE

EXPECTED = {"1": (200, 12.5), "2": (900, 30), "11": (120, 4.4), "relation": (1200, 15)}  # m², m


def summary(layout):
    return {
        "relation" if "rel" in b.source_id else b.source_id[4:].lstrip("-"): pytest.approx(
            (b.footprint.area, b.height), rel=3e-3
        )
        for b in layout.buildings
    }


def pbf(folder):
    (folder / "source.osm").write_text(maps.xml(), encoding="utf-8")
    with osmium.SimpleWriter(folder / "map.pbf") as writer:
        for item in osmium.FileProcessor(folder / "source.osm"):
            writer.add(item)
    return (folder / "map.pbf").read_bytes()


def with_geometry():
    """Overpass' `out geom`, which sends no nodes."""
    lines = {
        n: [dict(zip(("lon", "lat"), maps.degrees(p), strict=True)) for p in line] for n, (_, line) in maps.WAYS.items()
    }
    items = [
        item | {"geometry": lines[item["id"]]} for item in maps.elements() if item["type"] == "way" and item["tags"]
    ]
    relation = maps.elements()[-1]
    return [*items, relation | {"members": [m | {"geometry": lines[m["ref"]]} for m in relation["members"]]}]


DELETED = {"type": "way", "id": 99, "action": "delete", "tags": {"building": "yes"}, "nodes": [-1, -2, -3, -1]}
FORMS = {
    "xml": lambda _: maps.xml().encode(),
    "josm": lambda _: maps.xml([DELETED, *maps.elements(-1)[::-1]]).encode(),
    "windows": lambda _: maps.xml().replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda _: maps.xml().encode("utf-16"),
    "gzip": lambda _: gzip.compress(maps.xml().encode()),
    "bzip2": lambda _: bz2.compress(maps.xml().encode()),
    "pbf": pbf,
    "overpass": lambda _: json.dumps({"elements": maps.elements()}).encode(),
    "ids as floats": lambda _: json.dumps(json.loads(FORMS["overpass"](_), parse_int=float)).encode(),
    "ids as text": lambda _: json.dumps(json.loads(FORMS["overpass"](_), parse_int=str)).encode(),
    "capitals": lambda _: FORMS["overpass"](_).replace(b'"node"', b'"NODE"').replace(b'"way"', b'"Way"'),
    "out geom": lambda _: json.dumps({"elements": with_geometry()}).encode("utf-16"),
    "geojson": lambda _: maps.geojson().encode("utf-8-sig"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_city_and_a_cut_off_one_says_so(form, tmp_path):
    path, content = tmp_path / "my map é.txt", FORMS[form](tmp_path)
    path.write_bytes(content)
    layout = read_layout(path)
    assert summary(layout) == EXPECTED and "OpenStreetMap" in layout.attribution
    (parts,) = [building.parts for building in layout.buildings if building.parts]
    assert sorted((part.min_height, round(part.height, 2)) for part in parts) == [(0, 12.19), (12, 30)]
    assert sorted(road.level for road in layout.roads) == ["ground", "ground", "passage", "tunnel"]
    assert ("objects: deleted in the editor" in layout.skipped) == (form == "josm")
    path.write_bytes(content[:-30])
    with pytest.raises(ValueError, match="cut off"):
        read_layout(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"\x89PNG", "not a map"),
        (b"<html></html>", "root is <html>"),
        (b"<osm/>", "no whole building and no road"),
        (b'{"a": 1}', "not a map"),
        (b'{"buildings": {"features": []}}', "vector tile"),
        (b'{"elements": [], "remark": "runtime error: timed out"}', "Overpass stopped"),
        (b'{"elements": [{}]}', "malformed"),
        (maps.geojson().replace("13.0", "4130").encode(), "WGS 84"),
        (gzip.compress(bytes(2**21)), "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_map_is_explained(content, message, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 2**20)
    (tmp_path / "map.osm").write_bytes(content)
    with pytest.raises(ValueError, match=rf"map\.osm.*{message}"):
        read_layout(tmp_path / "map.osm")


def test_bombs_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 2**20)
    with osmium.SimpleWriter(tmp_path / "map.pbf") as writer:
        for number in range(1, 200):
            writer.add_way(osmium.osm.mutable.Way(id=number, nodes=[1] * 2000))
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    (tmp_path / "map.osm").write_text(f'<!DOCTYPE osm [<!ENTITY e0 "ha">{entities}]><osm><note>&e10;</note></osm>')
    (tmp_path / "map.bz2").write_bytes(bz2.compress(bytes(2**21)))
    for path in tmp_path.iterdir():
        assert path.stat().st_size < 5000
        with pytest.raises(ValueError, match="limit"):
            read_layout(path)


def test_cropping_keeps_touched_buildings_whole_and_counts_the_rest(map_file, tmp_path):
    (west, south), (east, north) = maps.degrees((-25, -5)), maps.degrees((11, 11))
    bounds = f'<bounds minlon="{west}" minlat="{south}" maxlon="{east}" maxlat="{north}"/>'
    (tmp_path / "bounded.osm").write_text(maps.xml(extra=bounds), encoding="utf-8")
    for layout in (read_layout(map_file, (west, south, east, north)), read_layout(tmp_path / "bounded.osm")):
        assert layout.bounds == pytest.approx((-18, -8, 18, 8), abs=0.02)
        assert summary(layout) == {key: EXPECTED[key] for key in "12"}
        assert layout.skipped["buildings: outside the crop"] == 2
    for bbox, message in (
        ((12, 51, 14, 53), "limits are 25 km²"),
        ((1, 1, 1.01, 1.01), "inside the bbox"),
        ((2, 1, 1, 2), "west"),
    ):
        with pytest.raises(ValueError, match=message):
            read_layout(map_file, bbox)


@pytest.mark.parametrize(
    ("text", "metres"),
    [
        *{
            "12 m": 12,
            "12,5": 12.5,
            "40'": 12.192,
            "7'4\"": 2.2352,
            "10 ft": 3.048,
            "3;4": 4,
            "~9M": 9,
            "8-10": 10,
        }.items(),
        *dict.fromkeys(("tall", "-5", "nan", "1e9", "99999", "", "12 storeys")).items(),
    ],
    ids=str,
)
def test_lengths_as_mappers_type_them(text, metres):
    assert tags.length(text) == pytest.approx(metres)


@given(st.text("0123456789.,;'\" mft-"))
def test_any_text_is_a_possible_length_or_none(text):
    assert tags.length(text) is None or 0 <= tags.length(text) <= tags.MAX_HEIGHT


def test_valid_multipolygons_match_osms_test_grid(real_data):
    found = {f.source_id: f for f in osm.read_xml((real_data / "osm_grid/all.osm").read_bytes()).features()}
    cases = [
        a
        for case in json.loads((real_data / "osm_grid/tests.json").read_bytes())
        for a in case.get("areas", {}).get("default", ())
    ]
    valid = [case for case in cases if case["wkt"] != "INVALID"]
    for case in valid:
        shape = features.area_of(found[f"{case['from_type']}/{case['from_id']}"])
        assert (shape ^ shapely.from_wkt(case["wkt"])).area < 1e-12, case["from_id"]
    assert len(valid) > 50


def test_a_real_josm_save(real_data):
    layout = read_layout(real_data / "osm/made_up_edits.josm.osm")
    found = sorted((b.footprint.area, b.height) for b in layout.buildings)
    np.testing.assert_allclose(found, [(123, 12.19), (246, 12.5)], rtol=6e-3)


def test_the_sea_lies_on_the_right_of_the_coastline(tmp_path):
    coast = {"type": "LineString", "coordinates": [maps.degrees(point) for point in ((-500, -55), (500, -55))]}
    document = json.loads(maps.geojson())
    document["features"].append({"type": "Feature", "properties": {"natural": "coastline"}, "geometry": coast})
    (tmp_path / "coast.json").write_text(json.dumps(document))
    layout = read_layout(tmp_path / "coast.json", (*maps.degrees((-80, -80)), *maps.degrees((80, 80))))
    assert layout.areas[-1].polygon.bounds == pytest.approx((-80, -80, 80, -55), abs=0.05)


def test_a_place_or_a_bbox_is_downloaded(serve, monkeypatch, tmp_path):
    corners = [maps.degrees(point) for point in maps.ring(-400, -400, 800, 800)]
    place = {"geojson": {"type": "Polygon", "coordinates": [corners]}, "lat": 52, "lon": 13, "importance": 1}
    place["boundingbox"] = [corners[0][1], corners[2][1], corners[0][0], corners[2][0]]
    elements = maps.elements()
    (pond,) = [item for item in elements if item["type"] == "way" and item["id"] == 10]
    elements += [pond | {"id": 98, "tags": {"place": "square"}}, pond | {"id": 99, "tags": {"man_made": "pier"}}]
    url, seen = serve(lambda path, *_: [place] if "search" in path else {"elements": elements})
    settings = {"overpass_url": url, "nominatim_url": url, "overpass_rate_limit": False, "doh_url_template": None}
    for name, value in settings.items():
        monkeypatch.setattr(osmnx.settings, name, value)
    monkeypatch.setattr(socket, "getaddrinfo", socket.getaddrinfo)  # OSMnx replaces it for good
    monkeypatch.chdir(tmp_path)
    for layout in (download_layout("Testville"), download_layout(bbox=(*corners[0], *corners[2]))):
        assert summary(layout) == EXPECTED and len(layout.roads) == 4
        assert {area.source_id for area in layout.areas if area.kind == "paths"} == {"way/98", "way/99"}
    assert "Testville" in seen[0][0] and not list(tmp_path.iterdir())
    with pytest.raises(ValueError, match="limits"):
        download_layout(bbox=(12, 51, 14, 53))


@pytest.mark.parametrize("coloured", [False, True])
def test_a_semantic_map_and_a_height_map(tmp_path, coloured):
    classes, heights = np.zeros((60, 80), np.uint8), np.zeros((60, 80), np.uint16)
    classes[40:46], classes[5:25, 10:40], classes[10:15, 15:20], classes[50:, :20] = (
        Kind.ROAD,
        Kind.BUILDING,
        0,
        Kind.WATER,
    )
    heights[5:25, 10:40], heights[5:25, 30:40] = 900, 3000
    Image.fromarray(PALETTE[classes] * (classes[..., None] > 0) if coloured else classes).save(tmp_path / "classes.png")
    Image.fromarray(heights).save(tmp_path / "heights.png")
    layout = raster_layout(tmp_path / "classes.png", tmp_path / "heights.png", scale=2, height_scale=0.01)
    (building,) = layout.buildings
    assert building.footprint.bounds == (-60, 10, 0, 50) and building.footprint.area == 4 * (600 - 25)
    assert [part.height for part in building.parts] == [9, 30]
    assert {area.kind: area.polygon.area for area in layout.areas} == {"roads": 1920, "water": 800}
    with pytest.raises(ValueError, match="height scale"):
        raster_layout(tmp_path / "classes.png", tmp_path / "heights.png")
    with pytest.raises(ValueError, match="no class"):
        raster_layout(tmp_path / "heights.png", tmp_path / "heights.png")


@pytest.mark.parametrize("seed", range(6))
def test_a_made_up_city_keeps_its_streets_clear(seed):
    layout = procedural_layout(seed, 400)
    footprints = [building.footprint for building in layout.buildings]
    streets = shapely.union_all([road.line.buffer(road.width / 2 + 2) for road in layout.roads])
    assert len(footprints) > 60 and not shapely.intersects(streets, footprints).any()
    assert shapely.union_all(footprints).area == pytest.approx(shapely.area(footprints).sum(), rel=1e-3)
    assert len({building.height for building in layout.buildings}) > 4 and layout == procedural_layout(seed, 400)
