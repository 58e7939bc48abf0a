"""Where compiled kernels are kept, and when they are compiled again."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import dreamland
from dreamland.core import kernel_cache
from dreamland.core.compiling import compiled

PACKAGE = Path(dreamland.__file__).parent
PROBE = """
from dreamland.core.compiling import kernel
from dreamland.factor import FACTOR

@kernel
def scaled(value):
    return FACTOR * value
"""


def double(value):
    return 2 * value


def compiles(value=1):
    """Whether a process that has not yet called `double` would have to compile it."""
    function = compiled(double)
    assert function(value) == 2 * value
    return not function.stats.cache_hits


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """The user's cache folder. The temporary folder is beside it."""
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(kernel_cache.tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setattr(kernel_cache.platformdirs, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    return tmp_path / "cache"


def test_another_installation_compiles_only_if_an_imported_source_differs(tmp_path):
    def install_and_run(name, factor):
        package = tmp_path / name / "dreamland"
        shutil.copytree(PACKAGE / "core", package / "core", ignore=shutil.ignore_patterns("__pycache__"))
        (package / "__init__.py").touch()
        (package / "probe.py").write_text(PROBE)
        (package / "factor.py").write_text(f"FACTOR = {factor}")
        before = set(package.rglob("*"))
        code = "from dreamland.probe import scaled; print(scaled(5), len(scaled.stats.cache_hits))"
        variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "chosen"), "PYTHONPATH": str(package.parent)}
        printed = subprocess.check_output([sys.executable, "-B", "-c", code], env=variables, cwd=tmp_path, text=True)
        assert set(package.rglob("*")) == before
        return printed.split()

    assert install_and_run("first", 2) == ["10", "0"]
    assert install_and_run("same", 2) == ["10", "1"]
    assert install_and_run("changed", 3) == ["15", "0"]
    assert len(list((tmp_path / "chosen" / "dreamland").iterdir())) == 2


def test_types_and_versions_are_kept_apart(cache, monkeypatch):
    assert [compiles(1), compiles(1.5), compiles(1), compiles(1.5)] == [True, True, False, False]
    monkeypatch.setattr(numba, "__version__", "99")
    assert compiles(1)
    assert numba.config.CACHE_DIR == ""


def test_a_damaged_kernel_is_compiled_again(cache):
    compiles()
    (stored,) = cache.rglob("*.kernel")
    stored.write_bytes(stored.read_bytes()[:-9])
    assert compiles()
    assert not compiles()


@pytest.mark.skipif(sys.platform == "win32", reason="it has no modes")
def test_with_no_writable_home_kernels_go_to_a_temporary_folder_if_it_is_private(cache):
    cache.touch()  # unlike a mode, this stops root too
    assert compiles()
    assert not compiles()
    (folder,) = (cache.parent / "temporary").iterdir()
    assert folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    assert compiles()


def test_the_kernels_that_were_used_longest_ago_make_room(cache, monkeypatch):
    compiles(1)
    compiles(1.5)
    stored = list(cache.rglob("*.kernel"))
    for path in stored:
        os.utime(path, (0, 0))
    monkeypatch.setattr(kernel_cache, "MAX_BYTES", 1.3 * sum(path.stat().st_size for path in stored))
    assert not compiles(1)
    assert compiles(True)
    assert not compiles(1)
    assert compiles(1.5)


def test_no_module_uses_numbas_own_cache():
    pattern = re.compile(r"(jit|vectorize)\([^)]*cache=True")
    assert not [path for path in PACKAGE.rglob("*.py") if pattern.search(path.read_text(encoding="utf-8"))]
