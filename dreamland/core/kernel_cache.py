"""Compiled kernels on disk, outside the package.

Numba's own cache goes by a source's path, misses changes to the files that it imports, and has an index that
concurrent writers can mix up. Here each compiled function is one file, named by a hash of all that decides its machine
code. So installations with the same sources share files, and no file ever needs to be changed.
"""

import ast
import contextlib
import functools
import inspect
import os
import pickle
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import llvmlite
import numba
import numpy as np
import platformdirs
import xxhash
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from dreamland.core.outputs import write_bytes

if TYPE_CHECKING:
    from numba.core.base import BaseContext
    from numba.core.codegen import Codegen

MAX_BYTES = 256 * 2**20  # in a folder; the kernels that were used longest ago go first
_SUFFIX = ".kernel"
_CHECKSUM_BYTES = 8
_PACKAGE = Path(__file__).parents[1]


def _private_temporary_folder() -> Path:
    """The same one for all of a user's processes. Loading a kernel runs it, so nobody else may write there."""
    if sys.platform == "win32":  # each user has a temporary folder of their own
        return Path(tempfile.gettempdir(), "dreamland-kernels")
    folder = Path(tempfile.gettempdir(), f"dreamland-kernels-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(f"{folder} is not private.")
    return folder


def _folders() -> Iterator[Path]:
    """Where kernels may be, the best place first."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, "dreamland")
    else:
        with contextlib.suppress(RuntimeError):  # the user has no home
            yield platformdirs.user_cache_path("dreamland", appauthor=False) / "kernels"
    with contextlib.suppress(OSError):
        yield _private_temporary_folder()


def _read(name: str) -> bytes | None:
    """A stored file's contents, or None if it is absent or damaged."""
    for folder in _folders():
        try:
            stored = (folder / name).read_bytes()
        except OSError:
            continue
        content = stored[_CHECKSUM_BYTES:]
        if stored[:_CHECKSUM_BYTES] == xxhash.xxh3_64_digest(content):
            with contextlib.suppress(OSError):  # a read-only cache is still of use
                os.utime(folder / name)
            return content
    return None


def _write(name: str, content: bytes) -> None:
    """Store a file in the first folder that takes it. If none does, the next process compiles again."""
    for folder in _folders():
        try:
            folder.mkdir(mode=0o755, parents=True, exist_ok=True)
            write_bytes(folder / name, xxhash.xxh3_64_digest(content) + content)
        except OSError:
            continue
        with contextlib.suppress(OSError):  # another process is trimming it too
            _trim(folder)
        return


def _trim(folder: Path) -> None:
    files = {path: path.stat() for path in folder.glob(f"*{_SUFFIX}")}
    total = 0
    for path in sorted(files, key=lambda path: files[path].st_mtime, reverse=True):
        total += files[path].st_size
        if total > MAX_BYTES:
            path.unlink()


@functools.cache
def _source(path: Path) -> bytes:
    return path.read_bytes()


def _module_file(name: str) -> Path | None:
    """The source of a module, if it is one of this package's."""
    if name.partition(".")[0] != _PACKAGE.name:
        return None
    stem = _PACKAGE.parent.joinpath(*name.split("."))
    return next(filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py")), None)


@functools.cache
def _imported_files(path: Path) -> list[Path]:
    """The modules of this package that a source file imports at its top level."""
    files = []
    for statement in ast.parse(_source(path)).body:
        if isinstance(statement, ast.Import):
            files += [_module_file(alias.name) for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and statement.module:
            parent = _module_file(statement.module)
            files += [_module_file(f"{statement.module}.{alias.name}") or parent for alias in statement.names]
    return [file for file in dict.fromkeys(files) if file]


@functools.cache
def _sources_digest(path: Path) -> str:
    """A hash of a source file and of all that it imports from this package, directly or not."""
    files = [path]
    for file in files:
        if file != Path(__file__):  # what stores the code does not change it
            files += [imported for imported in _imported_files(file) if imported not in files]
    return xxhash.xxh3_128_hexdigest(b"\0".join(_source(file) for file in files))


class KernelCache(NullCache):
    """What a Numba dispatcher asks for a function's machine code before it compiles, and tells afterwards.

    Args:
        function: the plain Python function.
        options: whatever else decides its code, such as the compiler's options.
    """

    def __init__(self, function: Callable[..., object], options: Mapping[str, object]) -> None:
        self._function = function
        self._options = options
        # Now, and not at the first call, by when an upgrade may have replaced the files that were imported.
        self._sources = _sources_digest(Path(inspect.getfile(function)))

    def load_overload(self, signature: object, context: "BaseContext") -> CompileResult | None:
        context.refresh()
        content = _read(self._file_name(signature, context.codegen()))
        if content is None:
            return None
        return self.restore(pickle.loads(content), context)

    def save_overload(self, signature: object, result: CompileResult) -> None:
        if self.can_store(result):
            _write(self._file_name(signature, result.codegen), dumps(self.reduce(result)))

    def can_store(self, result: CompileResult) -> bool:
        """Code that holds addresses of this process, such as a large global array's, is of no use to another."""
        return not result.library.has_dynamic_globals

    def reduce(self, result: CompileResult) -> tuple:
        return result._reduce()

    def restore(self, reduced: tuple, context: "BaseContext") -> CompileResult:
        return CompileResult._rebuild(context, *reduced)

    def _file_name(self, signature: object, codegen: "Codegen") -> str:
        function = self._function
        code = (self._sources, function.__module__, function.__qualname__, function.__code__.co_firstlineno)
        closure = dumps([cell.cell_contents for cell in function.__closure__ or ()])
        versions = (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__)
        settings = (self._options, numba.config.OPT, numba.config.BOUNDSCHECK)
        processor = codegen.magic_tuple()
        key = repr((code, closure, str(signature), versions, settings, processor))
        return f"{function.__name__.strip('<>')}-{xxhash.xxh3_128_hexdigest(key.encode())}{_SUFFIX}"
