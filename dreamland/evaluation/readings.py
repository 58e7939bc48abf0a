"""Reading a light's state and a car's colour from a picture's pixels alone, and what they truly are."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from dreamland.renderers.raster._kernels import layout as L
from dreamland.renderers.raster.shots import Shot, describe
from dreamland.world import geometry
from dreamland.world.actors import LightState, xy, xyz
from dreamland.world.layers import Layers
from dreamland.world.semantics import SemanticClass

_HUES = {"red": 0, "orange": 24, "yellow": 46, "green": 140, "blue": 220}  # degrees
_SMALLEST_CAR, _SMALLEST_LIGHT = 100, 10  # pixels


def _hues(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The number of the nearest named hue, and the saturation from 0 to 1, of RGB pixels (N, 3)."""
    hue, saturation, _ = np.asarray(Image.fromarray(pixels[None]).convert("HSV"))[0].T / 255
    return np.cos(2 * np.pi * hue[:, None] - np.radians(list(_HUES.values()))).argmax(1), saturation


def colour_name(pixels: np.ndarray) -> str:
    """The hue that a quarter of the pixels clearly have, or else "neutral": white, grey or black."""
    hue, saturation = _hues(pixels)
    votes = np.bincount(hue[(saturation > 0.28) & (np.ptp(pixels, axis=1) > 18)], minlength=len(_HUES))
    return list(_HUES)[votes.argmax()] if votes.max() >= 0.25 * len(pixels) else "neutral"


def light_state(pixels: np.ndarray) -> LightState:
    """What the most colourful pixel shows, of those that a sky could not give."""
    pixels = pixels.astype(int)
    red, green, blue = pixels[(pixels[:, :2].max(axis=1) - pixels[:, 2]).argmax()]
    if max(red, green) - blue < 30:
        return LightState.OFF
    hue = (green - red) / (max(red, green) - min(red, green, blue))
    return LightState.RED if hue < -0.55 else LightState.GREEN if hue > 0.3 else LightState.YELLOW


def readings(shot: Shot, layers: Layers, image: np.ndarray) -> Iterator[tuple[str, bool]]:
    """("lights" or "colours", whether it is read rightly) for each car and facing light that is large enough."""
    paints = {row[L.ACTOR]: row[L.PAINT : L.PAINT + 3] for row in describe([shot])[1].reshape(-1, L.INSTANCE_COLUMNS)}
    for row in shot.actors[1:]:
        pixels = image[layers.instance == row["id"]]
        if row["kind"] == SemanticClass.CAR and len(pixels) >= _SMALLEST_CAR:
            yield "colours", colour_name(pixels) == colour_name((255 * paints[row["id"]][None]).astype(np.uint8))
        elif row["kind"] == SemanticClass.TRAFFIC_LIGHT and len(pixels) >= _SMALLEST_LIGHT:
            facing = np.cos(geometry.headings(shot.camera.pose[:2, 3] - xy(row)) - row["heading"]) > 0.7
            corners = shot.camera.project(xyz(row) + np.outer((-0.5, 0.5), (0, 0, row["height"])))
            if facing and ((corners[:, :2] > 0) & (corners[:, :2] < shot.camera.size[::-1])).all():
                yield "lights", light_state(pixels) == row["light"]
