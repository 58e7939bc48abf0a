"""Whatever is done to a good file, its reader gives a result or a `ValueError`."""

import copy
import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

import maps
import numpy as np
import pytest
from PIL import Image

from dreamland.agents.planning.episodes import read_set
from dreamland.cities import build_city, load_city, read_layout
from dreamland.datasets.photos import read_photo
from dreamland.simulators.robot.arena import arena_of
from dreamland.vqa import read_questions

SAMPLES = Path(__file__).parent / "samples"
ODD = [
    None,
    True,
    0,
    -1,
    2**70,
    1e308,
    float("nan"),
    "",
    "x",
    "-1e999",
    "\0",
    "\ud800",
    "../..",
    [],
    [[]],
    [None],
    {},
    {"a": 1},
]
ODD_TEXT = ["", " ", "x", "-1", "nan", "inf", "1e999", "9" * 30, "0.0", "&amp;", "outer", "yes", "1,5", "٣"]
pytestmark = pytest.mark.filterwarnings("ignore")


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def changed_json(document, rng):
    document = copy.deepcopy(document)
    for _ in range(rng.integers(1, 3)):
        if found := list(places(document)):
            holder, key = found[rng.integers(len(found))]
            if rng.random() < 0.2:
                del holder[key]
            else:
                holder[key] = copy.deepcopy(ODD[rng.integers(len(ODD))])
    return json.dumps(document).encode()


def changed_xml(text, rng):
    for _ in range(rng.integers(1, 4)):
        found = list(re.finditer(r"""(?<==["'])[^"']*|<(?:nd|node|member|tag)\b[^>]*/>""", text))
        match = found[rng.integers(len(found))]
        text = text[: match.start()] + ODD_TEXT[rng.integers(len(ODD_TEXT))] + text[match.end() :]
    return text.encode()


def changed_bytes(content, rng):
    damaged = np.frombuffer(content, np.uint8).copy()
    damaged[rng.integers(len(damaged), size=rng.integers(1, 4))] = rng.integers(256)
    return damaged[: rng.integers(len(damaged)) if rng.random() < 0.2 else None].tobytes()


def fuzz(path, change, original, read, rounds=150):
    refused = 0
    for seed in range(rounds * int(os.environ.get("DREAMLAND_FUZZ", 1))):
        path.write_bytes(change(original, np.random.default_rng(seed)))
        try:
            read()
        except (ValueError, FileNotFoundError):
            refused += 1
        except Exception as error:
            raise AssertionError(f"Seed {seed} gave {error!r}") from error
    assert refused


@pytest.mark.parametrize(
    ("change", "original"),
    [
        (changed_xml, maps.xml()),
        (changed_bytes, maps.xml().encode()),
        (changed_json, {"elements": maps.elements()}),
        (changed_json, json.loads(maps.geojson())),
    ],
    ids=["xml", "bytes", "overpass", "geojson"],
)
def test_maps(tmp_path, change, original):
    fuzz(tmp_path / "map", change, original, lambda: read_layout(tmp_path / "map"))


@pytest.mark.parametrize("name", ["city.json", "design.json"])
def test_cities_and_designs(tmp_path, name):
    folder = Path(shutil.copytree(SAMPLES / "city-v1", tmp_path / "city"))
    layout, path = load_city(folder).layout, folder / name
    read = (lambda: load_city(folder)) if name == "city.json" else (lambda: build_city(layout, design=path))
    fuzz(path, changed_json, json.loads(path.read_bytes()), read, 80)


def test_episode_sets(tmp_path):
    original, arenas = json.loads((SAMPLES / "nav-episodes-v1.json").read_bytes()), {"a": arena_of(SAMPLES / "city-v1")}
    fuzz(tmp_path / "set.json", changed_json, original, lambda: read_set(tmp_path / "set.json", arenas))


@pytest.mark.parametrize("name", ["questions.json", "meta.json", "train.jsonl"])
def test_question_sets(tmp_path, name):
    path = Path(shutil.copytree(SAMPLES / "questions-v1", tmp_path / "set")) / name
    text = path.read_text()
    original = json.loads(text.partition("\n")[0] if name.endswith("l") else text)

    def read():
        with suppress(IsADirectoryError):
            read_questions(path)

    fuzz(path, changed_json, original, read)


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "bmp"])
def test_photos(tmp_path, suffix):
    Image.fromarray(np.random.default_rng(0).integers(255, size=(6, 8, 3), dtype=np.uint8)).save(
        path := tmp_path / f"a.{suffix}"
    )
    fuzz(path, changed_bytes, path.read_bytes(), lambda: read_photo(path, (16, 16)))
