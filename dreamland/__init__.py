"""Gymnasium environments with simulator physics and fast generative re-rendering.

Importing this package registers the environment ids. Subpackages load on first use, so it loads neither torch nor a
simulator.
"""

import importlib
from types import ModuleType

import gymnasium

from dreamland.world import Actor, Camera, Episode, Indicator, Layers, LightState, Mount, Preserve, Scene, SemanticClass

__version__ = "0.3.0"
__all__ = [
    "Actor",
    "Camera",
    "Episode",
    "Indicator",
    "Layers",
    "LightState",
    "Mount",
    "Preserve",
    "Scene",
    "SemanticClass",
]

_FACTORIES = {
    "Drive": "drive",
    "CityDrive": "city_drive",
    "CityNav": "city",
    "PointNav": "point",
    "SocialNav": "social",
}
for _id, _name in _FACTORIES.items():
    _factory = f"dreamland.envs.factories:make_{_name}"
    gymnasium.register(f"Dreamland{_id}-v0", entry_point=_factory, vector_entry_point=f"{_factory}_vector")


def __getattr__(name: str) -> ModuleType:
    if name in ("agents", "cities", "datasets", "envs", "evaluation", "renderers", "training", "vqa"):
        return importlib.import_module(f"dreamland.{name}")
    raise AttributeError(f"module 'dreamland' has no attribute {name!r}")
