import maps
import pytest

from dreamland.cities import build_city, read_layout


@pytest.fixture(scope="session")
def map_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("map") / "map.osm"
    path.write_text(maps.xml(), encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def layout(map_file):
    return read_layout(map_file, (*maps.degrees((-80, -80)), *maps.degrees((80, 80))))


@pytest.fixture(scope="session")
def city(layout):
    return build_city(layout, "old town")
