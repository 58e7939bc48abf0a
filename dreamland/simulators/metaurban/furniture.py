"""MetaUrban's street furniture, as our own models fitted to its boxes."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from dreamland.renderers.raster._kernels import layout as L
from dreamland.renderers.scenery.library import model_library
from dreamland.renderers.scenery.places import BRICK, FOLIAGE
from dreamland.world.scenery import Props, prop_rows

_MODELS = {  # by MetaUrban's type: a kind of model, and its variant unless any will do. The rest are cabinets.
    "Tree": ("bush", None),  # MetaUrban's trees are 2 m wide down to the ground
    "Vegetation": ("bush", None),
    "Bonsai": ("bush", None),
    "Building": ("brick shop", None),
    "Bench": ("bench", 0),
    "Chair": ("bench", 0),
    "TrashCan": ("clutter", 0),
    "FireHydrant": ("clutter", 0),
    "Bollard": ("clutter", 0),
    "Advertising_board": ("clutter", 3),
    "Cone": ("actor", L.CONE_MODEL),
    "FoodTruck": ("actor", L.VAN_MODEL),
    "Bike": ("actor", L.BICYCLE_MODEL),
    "Motorcycle": ("actor", L.MOTORCYCLE_MODEL),
}
_UNSCALED = {"Tree": "tree", "Lamp_post": "lamp", "Traffic_sign": "notice"}  # only their foot is in the way
_BUSH_HEIGHT = 1.2  # m


def _fitted(group: str, variant: int, box: Sequence[float], colour: Sequence[float]) -> np.ndarray:
    library, (x, y, heading, length, width, height) = model_library(), box
    low, high = library.bounds[library.groups[group][variant]]
    if (high[0] - low[0] > high[1] - low[1]) != (length > width) and length != width:
        heading, length, width = heading + np.pi / 2, width, length
    scale = np.array([length, width, height]) / (high - low * (1, 1, 0))
    offset = complex(*((low + high) / 2 * scale)[:2]) * np.exp(1j * heading)
    return prop_rows(variant, np.array([[x - offset.real, y - offset.imag]]), heading, scale, colour)


def furnish(furniture: Sequence[tuple[str, Sequence[float]]], rng: np.random.Generator) -> Props:
    """From each thing's type, and its x, y, heading, length, width and height."""
    groups, rows = model_library().groups, defaultdict(list)
    for name, box in furniture:
        if group := _UNSCALED.get(name):
            variant = rng.integers(len(groups[group]))
            rows[group].append(prop_rows(variant, np.array([box[:2]]), box[2], 0.8, rng.choice(FOLIAGE)))
        if name in _MODELS or not group:
            group, chosen = _MODELS.get(name, ("clutter", 1))
            palette = FOLIAGE if group == "bush" else BRICK if name == "Building" else [rng.uniform(0.3, 0.9, 3)]
            number = int(rng.integers(len(groups[group]))) if chosen is None else chosen
            sized = (*box[:5], min(box[5], _BUSH_HEIGHT)) if group == "bush" else box
            rows[group].append(_fitted(group, number, sized, rng.choice(palette)))
    return {name: np.concatenate(own) for name, own in rows.items()}
