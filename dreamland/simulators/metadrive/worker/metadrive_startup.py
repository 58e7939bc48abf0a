"""Importing MetaDrive 0.4.3 quickly, and running it with no window and no assets."""

from __future__ import annotations

import importlib
import sys
import types
from collections.abc import Callable

from import_gate import FOR_DRAWING, ImportGate, skip_assets_and_graphics

# SciPy takes a second to load, and procedural maps do not need it.
_LOADED_LATE = {"scipy.interpolate": "interp1d", "scipy.optimize": "minimize"}


def import_metadrive() -> None:
    """Import it without the packages that it needs only for drawing. Raises an ImportError if it is missing."""
    sys.meta_path.insert(0, ImportGate("cv2", *FOR_DRAWING))
    for module, function in _LOADED_LATE.items():
        sys.modules[module] = types.ModuleType(module)
        setattr(sys.modules[module], function, _imported_when_called(module, function))
    try:
        import metadrive  # noqa: F401
    finally:
        for module in _LOADED_LATE:
            del sys.modules[module]


def run_headless() -> None:
    """What even stock MetaDrive needs to run on a bare machine."""
    from metadrive.engine.base_engine import BaseEngine
    from metadrive.engine.core import engine_core

    skip_assets_and_graphics(BaseEngine, engine_core)


def replace_everywhere(old: Callable, new: Callable) -> None:
    """Replace a function in every MetaDrive module that has imported it."""
    for name, module in list(sys.modules.items()):
        if name.startswith("metadrive.") and vars(module).get(old.__name__) is old:
            setattr(module, old.__name__, new)


def _imported_when_called(module: str, function: str) -> Callable:
    def call(*arguments: object, **keywords: object) -> object:
        return getattr(importlib.import_module(module), function)(*arguments, **keywords)

    return call
