"""Running a simulator without the packages and assets that it needs only for drawing."""

from __future__ import annotations

import types
from importlib.machinery import ModuleSpec
from typing import Any

# OpenCV, which MetaDrive also takes, needs libGL. Together they cost seconds and 100 MB.
FOR_DRAWING = ("seaborn", "pygame", "matplotlib", "mediapy")


class _Blank(types.ModuleType):
    """A package in which any name is an empty class."""

    __path__: list[str] = []  # noqa: RUF012

    def __getattr__(self, name: str) -> type:
        if name.startswith("__"):
            raise AttributeError(name)
        return type(name, (), {"__init__": lambda *_, **__: None})


class ImportGate:
    def __init__(self, *blanked: str) -> None:
        self._blanked = blanked

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name == "torch":  # MetaDrive takes it, at 300 MB, whenever it can
            raise ModuleNotFoundError("The worker does not load torch.", name=name)
        if name.partition(".")[0] in self._blanked:
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: Any) -> types.ModuleType:
        return _Blank(spec.name)

    def exec_module(self, module: Any) -> None:
        module.color_palette = lambda *_: [(0.5, 0.5, shade / 10) for shade in range(10)]  # each object asks seaborn


def skip_assets_and_graphics(engine: Any, engine_core: Any) -> None:
    """Takes the engine's class and module, of MetaDrive or of its fork, MetaUrban."""
    engine.try_pull_asset = staticmethod(lambda *_: None)
    # It logs the first graphics pipe's name. Asking loads libGL, and fails where there is none.
    pipes = types.SimpleNamespace(getPipeTypes=lambda: ["none"])
    engine_core.GraphicsPipeSelection = types.SimpleNamespace(getGlobalPtr=lambda: pipes)
