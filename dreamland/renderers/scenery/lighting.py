"""Sun, sky and air for a time of day and a weather. Colours are sRGB from 0 to 1, in which all shading is done."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from dreamland.renderers.scenery.prompts import Look
from dreamland.renderers.scenery.tables import LIGHT

Colour = tuple[float, float, float]


class _Time(NamedTuple):
    elevation: float  # of the sun, in degrees
    sun: Colour
    ambient: Colour
    zenith: Colour
    horizon: Colour
    cloud: Colour


class _Weather(NamedTuple):
    cloud_cover: float
    dullness: float  # how far the light turns to grey, from 0 to 1
    brightness: float  # of that grey
    visibility: float  # m


_TIMES = {
    "day": _Time(
        elevation=52,
        sun=(0.56, 0.5, 0.38),
        ambient=(0.6, 0.64, 0.72),
        zenith=(0.42, 0.6, 0.87),
        horizon=(0.83, 0.88, 0.93),
        cloud=(0.98, 0.98, 0.99),
    ),
    "morning": _Time(
        elevation=24,
        sun=(0.66, 0.54, 0.36),
        ambient=(0.58, 0.61, 0.7),
        zenith=(0.38, 0.54, 0.8),
        horizon=(0.9, 0.86, 0.82),
        cloud=(0.99, 0.94, 0.9),
    ),
    "sunset": _Time(
        elevation=13,
        sun=(0.8, 0.46, 0.18),
        ambient=(0.5, 0.47, 0.55),
        zenith=(0.28, 0.36, 0.6),
        horizon=(0.98, 0.72, 0.5),
        cloud=(0.9, 0.62, 0.54),
    ),
    "night": _Time(
        elevation=45,
        sun=(0.0, 0.0, 0.0),
        ambient=(0.2, 0.22, 0.3),
        zenith=(0.02, 0.03, 0.08),
        horizon=(0.11, 0.11, 0.17),
        cloud=(0.12, 0.11, 0.15),
    ),
}
_WEATHERS = {
    "clear": _Weather(cloud_cover=0.33, dullness=0.0, brightness=1.0, visibility=1500.0),
    "cloudy": _Weather(cloud_cover=0.58, dullness=0.2, brightness=1.0, visibility=1100.0),
    "overcast": _Weather(cloud_cover=0.8, dullness=1.0, brightness=1.0, visibility=700.0),
    "rain": _Weather(cloud_cover=0.85, dullness=1.0, brightness=0.8, visibility=260.0),
    "fog": _Weather(cloud_cover=0.0, dullness=1.0, brightness=0.96, visibility=42.0),
    "snow": _Weather(cloud_cover=0.8, dullness=1.0, brightness=1.04, visibility=240.0),
}


@dataclass(frozen=True, eq=False)
class Lighting:
    sun_direction: np.ndarray  # unit, towards the sun, which is above the horizon
    sun: np.ndarray  # the colour of its light, as are the next four
    ambient: np.ndarray
    zenith: np.ndarray
    horizon: np.ndarray
    cloud: np.ndarray
    cloud_cover: float  # from 0 to 1
    cloud_shift: float  # where in their texture the clouds start, from 0 to 1
    haze: float  # 1/m; at a distance of 1 / haze, a third of a surface's contrast is left
    night: bool
    wet: bool
    snow: bool

    def record(self) -> np.ndarray:
        """As a `tables.LIGHT`."""
        record = np.zeros((), LIGHT)
        for field in fields(self):
            record[field.name] = getattr(self, field.name)
        record["shear"] = self.sun_direction[:2] / self.sun_direction[2]
        return record


def choose_lighting(look: Look, rng: np.random.Generator) -> Lighting:
    """`rng` places the sun and the clouds."""
    time = _TIMES[look.time]
    weather = _WEATHERS[look.weather]
    azimuth = rng.uniform(0, 2 * np.pi)
    elevation = np.radians(time.elevation * rng.uniform(0.8, 1.15))
    grey_sky = (0.3 * np.array(time.horizon) + 0.7 * np.mean(time.horizon)) * weather.brightness
    grey_light = (
        0.4 * np.array(time.ambient) + 0.6 * np.mean(time.ambient) + 0.5 * np.mean(time.sun)
    ) * weather.brightness

    def dulled(colour: Colour, grey: np.ndarray) -> np.ndarray:
        return colour + weather.dullness * (grey - colour)

    level = np.cos(elevation)
    return Lighting(
        sun_direction=np.array([np.cos(azimuth) * level, np.sin(azimuth) * level, np.sin(elevation)]),
        sun=dulled(time.sun, np.zeros(3)),
        ambient=dulled(time.ambient, grey_light),
        zenith=dulled(time.zenith, grey_sky * (1.0 if look.weather == "fog" else 0.86)),
        horizon=dulled(time.horizon, grey_sky),
        cloud=dulled(time.cloud, grey_sky * 1.04),
        cloud_cover=weather.cloud_cover,
        cloud_shift=rng.random(),
        haze=1 / weather.visibility,
        night=look.time == "night",
        wet=look.weather == "rain",
        snow=look.weather == "snow",
    )
