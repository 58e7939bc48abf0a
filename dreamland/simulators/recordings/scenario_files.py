"""Finding and reading ScenarioNet files. They are pickles, so only plain data and NumPy arrays are let in."""

import codecs
import collections
import math
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np

from dreamland.core.outputs import PathLike

MAX_BYTES = 128 * 2**20
_SUMMARY = "dataset_summary.pkl"
_MAPPING = "dataset_mapping.pkl"


class _Dtype:
    """Stands for a dtype, whose own state could pass raw bytes off as pointers to objects."""

    def __init__(self, code: str, *flags: bool) -> None:
        self.dtype = np.dtype(str(code))
        if self.dtype.kind not in "biufSUO":
            raise _Refused(f"an array of type {code}")

    def __setstate__(self, state: tuple) -> None:
        _version, byte_order, *_ = state
        self.dtype = self.dtype.newbyteorder(byte_order)


class _Array(np.ndarray):
    """An array that checks its state before NumPy gets it."""

    def __setstate__(self, state: tuple) -> None:  # type: ignore[override]
        _version, shape, kind, fortran, data = state
        entries_per_item = 1 if kind.dtype.hasobject else kind.dtype.itemsize  # a list of objects, or bytes
        if len(data) != math.prod(shape) * entries_per_item:
            raise ValueError("an array's data does not match its shape")
        super().__setstate__((1, shape, kind.dtype, fortran, data))


def _from_buffer(buffer: bytes, kind: _Dtype, shape: tuple, order: Literal["C", "F"], *axis_order: tuple) -> np.ndarray:
    return np.frombuffer(buffer, kind.dtype).reshape(shape, order=order).copy(order="K")


def _scalar(kind: _Dtype, buffer: bytes) -> np.generic | str:
    return np.frombuffer(buffer, kind.dtype)[0] if kind.dtype.itemsize else ""


_ALLOWED: dict[tuple[str, str], Callable | None] = {
    **{("builtins", kind.__name__): kind for kind in (int, float, str, bool, list, dict, tuple, set, frozenset)},
    ("collections", "defaultdict"): collections.defaultdict,
    ("collections", "OrderedDict"): collections.OrderedDict,
    ("_codecs", "encode"): lambda text, _: codecs.encode(text, "latin1"),  # bytes, under protocol 2
    ("builtins", "bytes"): lambda: b"",
    ("numpy", "dtype"): _Dtype,
    ("numpy", "ndarray"): None,  # only ever an argument; called, it would make arrays of raw pointers
    ("numpy.core.multiarray", "_reconstruct"): lambda *_: np.empty(0).view(_Array),
    ("numpy.core.multiarray", "scalar"): _scalar,
    ("numpy.core.numeric", "_frombuffer"): _from_buffer,
}


class _Refused(Exception):
    """A pickle names something that is not plain data."""


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Callable | None:
        # NumPy 2 and Python 2 have other names for the same things.
        usual_module = module.replace("numpy._core", "numpy.core").replace("__builtin__", "builtins")
        usual_name = "int" if name == "long" else name
        key = (usual_module, usual_name)
        if key not in _ALLOWED:
            raise _Refused(f"{module}.{name}")
        return _ALLOWED[key]


def read_pickle(path: Path) -> Any:
    """The plain data in a file. One that is too large, damaged or holds anything else raises a ValueError."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB for a scenario file.")
    with path.open("rb") as file:
        try:
            return _Unpickler(file).load()
        except _Refused as refused:
            raise ValueError(
                f"Refused {path}: it names {refused}, and a scenario may hold only plain data and NumPy arrays."
            ) from None
        except Exception as error:  # a damaged pickle can raise anything
            raise ValueError(f"{path} is cut off, damaged or not a ScenarioNet pickle: {error!r}") from error


def find_scenarios(source: PathLike) -> list[Path]:
    """The scenario files that a path names, in the order of their names.

    A folder gives every `.pkl` at any depth, and those elsewhere that its `dataset_mapping.pkl` lists, as merged and
    filtered databases do. Entries whose files are absent are passed over.
    """
    root = Path(source).expanduser().absolute()
    if root.is_file() and root.name not in (_SUMMARY, _MAPPING):
        return [root]
    if root.is_file():
        root = root.parent
    if not root.is_dir():
        raise FileNotFoundError(
            f"scenarios={str(source)!r} does not exist. It must be a ScenarioNet folder or one .pkl file."
        )
    files = [path for path in root.rglob("*") if path.suffix.lower() == ".pkl" and not path.name.startswith(".")]
    if (root / _MAPPING).is_file():
        mapping = read_pickle(root / _MAPPING)
        if not isinstance(mapping, dict):
            raise ValueError(f"{root / _MAPPING} must map file names to folders.")
        files += [root / str(folder) / str(name) for name, folder in mapping.items()]
    found = {path.resolve(): path for path in files if path.name.lower() not in (_SUMMARY, _MAPPING) and path.is_file()}
    if not found:
        raise FileNotFoundError(f"{root} has no scenario files (.pkl).")
    return sorted(found.values(), key=lambda path: (path.name, path))
