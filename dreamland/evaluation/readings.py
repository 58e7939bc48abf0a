"""Reading a light's state and a car's colour from a picture's pixels alone, and what they truly are."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from dreamland.renderers.raster.shots import Shot, actor_paints
from dreamland.world import geometry
from dreamland.world.actors import LightState, xy, xyz
from dreamland.world.camera import Camera
from dreamland.world.layers import Layers
from dreamland.world.semantics import SemanticClass

_HUES = {"red": 0, "orange": 24, "yellow": 46, "green": 140, "blue": 220}  # degrees
_SMALLEST_CAR = 100  # pixels
_SMALLEST_LIGHT = 10


def _hues(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The number of the nearest named hue, and the saturation from 0 to 1, of RGB pixels (N, 3)."""
    hue, saturation, _ = np.asarray(Image.fromarray(pixels[None]).convert("HSV"))[0].T / 255
    likeness = np.cos(2 * np.pi * hue[:, None] - np.radians(list(_HUES.values())))
    return likeness.argmax(1), saturation


def colour_name(pixels: np.ndarray) -> str:
    """The hue that a quarter of the pixels clearly have, or else "neutral": white, grey or black."""
    hue, saturation = _hues(pixels)
    colourful = (saturation > 0.28) & (np.ptp(pixels, axis=1) > 18)
    votes = np.bincount(hue[colourful], minlength=len(_HUES))
    return list(_HUES)[votes.argmax()] if votes.max() >= 0.25 * len(pixels) else "neutral"


def light_state(pixels: np.ndarray) -> LightState:
    """What the most colourful pixel shows, of those that a sky could not give."""
    pixels = pixels.astype(int)
    reds, greens, blues = pixels.T
    red, green, blue = pixels[(np.maximum(reds, greens) - blues).argmax()]
    if max(red, green) - blue < 30:
        return LightState.OFF
    greenness = (green - red) / (max(red, green) - min(red, green, blue))  # from -1 to 1
    if greenness < -0.55:
        return LightState.RED
    return LightState.GREEN if greenness > 0.3 else LightState.YELLOW


def _faces(light: np.ndarray, camera: Camera) -> bool:
    """Whether a light, a row of an actor table, shines towards the camera and is whole in its frame."""
    bearing = geometry.headings(camera.pose[:2, 3] - xy(light))
    if np.cos(bearing - light["heading"]) <= 0.7:
        return False
    half_height = np.array([0, 0, light["height"] / 2])
    columns, rows, _ = camera.project(np.array([xyz(light) - half_height, xyz(light) + half_height])).T
    height, width = camera.size
    return bool(((columns > 0) & (columns < width) & (rows > 0) & (rows < height)).all())


def readings(shot: Shot, layers: Layers, image: np.ndarray) -> Iterator[tuple[str, bool]]:
    """("lights" or "colours", whether it is read rightly) for each car and facing light that is large enough.

    `layers` are the shot's own, and `image` is a uint8 re-render (H, W, 3) of them. The camera's rider is left out.
    """
    paints = actor_paints(shot.stage, shot.actors)
    for row, actor in enumerate(shot.actors):
        if row == shot.rider:
            continue
        pixels = image[layers.instance == actor["id"]]
        if actor["kind"] == SemanticClass.CAR and len(pixels) >= _SMALLEST_CAR:
            paint = (255 * paints[row]).astype(np.uint8)
            yield "colours", colour_name(pixels) == colour_name(paint[None])
        is_light = actor["kind"] == SemanticClass.TRAFFIC_LIGHT
        if is_light and len(pixels) >= _SMALLEST_LIGHT and _faces(actor, shot.camera):
            yield "lights", bool(light_state(pixels) == actor["light"])
