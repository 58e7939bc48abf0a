"""Sun, sky and air for a time of day and a weather. Colours are sRGB, in which all shading is done."""

from dataclasses import dataclass

import numpy as np

from dreamland.renderers.scenery.prompts import Look

_TIMES = {  # the sun's elevation in degrees; then sun, ambient, zenith, horizon and cloud colours
    "day": (52, (0.56, 0.5, 0.38), (0.6, 0.64, 0.72), (0.42, 0.6, 0.87), (0.83, 0.88, 0.93), (0.98, 0.98, 0.99)),
    "morning": (24, (0.66, 0.54, 0.36), (0.58, 0.61, 0.7), (0.38, 0.54, 0.8), (0.9, 0.86, 0.82), (0.99, 0.94, 0.9)),
    "sunset": (13, (0.8, 0.46, 0.18), (0.5, 0.47, 0.55), (0.28, 0.36, 0.6), (0.98, 0.72, 0.5), (0.9, 0.62, 0.54)),
    "night": (45, (0.0, 0.0, 0.0), (0.2, 0.22, 0.3), (0.02, 0.03, 0.08), (0.11, 0.11, 0.17), (0.12, 0.11, 0.15)),
}
_WEATHERS = {  # cloud cover; how far the light is dulled to grey; the grey's brightness; m of visibility
    "clear": (0.33, 0.0, 1.0, 1500.0),
    "cloudy": (0.58, 0.2, 1.0, 1100.0),
    "overcast": (0.8, 1.0, 1.0, 700.0),
    "rain": (0.85, 1.0, 0.8, 260.0),
    "fog": (0.0, 1.0, 0.96, 42.0),
    "snow": (0.8, 1.0, 1.04, 240.0),
}


@dataclass(frozen=True, eq=False)
class Lighting:
    sun_direction: np.ndarray  # unit, towards the sun
    sun: np.ndarray
    ambient: np.ndarray
    zenith: np.ndarray
    horizon: np.ndarray
    cloud: np.ndarray
    cloud_cover: float
    cloud_shift: float  # where in their texture the clouds start
    haze: float  # 1/m
    night: bool
    wet: bool
    snow: bool


def choose_lighting(look: Look, rng: np.random.Generator) -> Lighting:
    degrees, *colours = _TIMES[look.time]
    cover, dull, brightness, visibility = _WEATHERS[look.weather]
    sun, ambient, zenith, horizon, cloud = np.array(colours)
    grey = (0.3 * horizon + 0.7 * horizon.mean()) * brightness
    flat = (0.4 * ambient + 0.6 * ambient.mean() + 0.5 * sun.mean()) * brightness
    azimuth, elevation = rng.uniform(0, 2 * np.pi), np.radians(degrees * rng.uniform(0.8, 1.15))

    def dulled(colour: np.ndarray, target: np.ndarray) -> np.ndarray:
        return colour + dull * (target - colour)

    return Lighting(
        np.array([np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)]),
        sun * (1 - dull),
        dulled(ambient, flat),
        dulled(zenith, grey * (1.0 if look.weather == "fog" else 0.86)),
        dulled(horizon, grey),
        dulled(cloud, grey * 1.04),
        cover,
        rng.random(),
        1 / visibility,
        look.time == "night",
        look.weather == "rain",
        look.weather == "snow",
    )
