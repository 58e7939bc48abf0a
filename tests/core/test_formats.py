import json

import pytest

from dreamland.core.formats import Format

THING = Format("dreamland-thing", 2, "a thing")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("version", [1, 1.0, 2])
def test_every_version_up_to_ours_is_read(tmp_path, version, encoding):
    stored = THING.header() | {"version": version, "name": "é"}
    (tmp_path / "thing.json").write_text(json.dumps(stored, ensure_ascii=False), encoding)
    assert THING.read(tmp_path / "thing.json") == stored


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ([], "is not a thing"),
        ({"format": "other", "version": 1}, "is not a thing"),
        ({"format": "dreamland-thing"}, "no valid version"),
        ({"format": "dreamland-thing", "version": True}, "no valid version"),
        ({"format": "dreamland-thing", "version": 1.5}, "no valid version"),
        ({"format": "dreamland-thing", "version": "1"}, "no valid version"),
        ({"format": "dreamland-thing", "version": 3}, "version 3 and this release reads 2; upgrade"),
    ],
)
def test_other_files_are_refused_by_name(tmp_path, header, message):
    (tmp_path / "thing.json").write_text(json.dumps(header))
    with pytest.raises(ValueError, match=f"thing.json .*{message}"):
        THING.read(tmp_path / "thing.json")
