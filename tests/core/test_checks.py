import pytest

from dreamland.core import checks


def test_a_broken_package_is_not_blamed_on_a_missing_extra(tmp_path, monkeypatch):
    (tmp_path / "broken.py").write_text("raise ModuleNotFoundError('Its parts do not match.')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ModuleNotFoundError, match="Its parts do not match"):
        checks.require("broken", "vqa")
    with pytest.raises(ModuleNotFoundError, match="needs absent_package, from Dreamland's 'vqa' extra"):
        checks.require("absent_package", "vqa")
