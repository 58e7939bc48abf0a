"""Facade textures: four storeys of four bays, each with a picture of its windows at night.

Alpha is 1 on the wall, which takes the building's colour, and 0 on glass and trim.
"""

from dataclasses import dataclass

import numpy as np

from dreamland.renderers.scenery.textures import SIGN_COLOURS, SIZE, Rng, lettering, masonry, noise, rgba
from dreamland.world.meshes import Texture

_CELL = SIZE // 4  # texels in a bay or a storey


@dataclass(frozen=True)
class _Windows:
    width: int  # texels
    sill: int
    head: int
    panes: int
    frame: tuple[float, float, float]
    glass: tuple[float, float, float] = (0.13, 0.15, 0.17)
    curtains: float = 0.55  # the share of windows that have them
    extras: float = 0.0  # the share of bays that differ: a narrow window, shutters, a railing or a cooler


_WINDOWS = {
    Texture.BRICK_FACADE: _Windows(22, 16, 52, 2, (0.7, 0.69, 0.65), extras=0.3),
    Texture.PLASTER_FACADE: _Windows(22, 12, 52, 2, (0.62, 0.6, 0.56), extras=0.6),
    Texture.OFFICE_FACADE: _Windows(62, 22, 52, 3, (0.25, 0.26, 0.27), (0.16, 0.2, 0.23), 0.4),
    Texture.GLASS_FACADE: _Windows(62, 11, 63, 2, (0.22, 0.25, 0.27), (0.24, 0.31, 0.36), 0.12),
    Texture.FLATS_FACADE: _Windows(38, 18, 50, 3, (0.55, 0.55, 0.53), extras=0.5),
    Texture.SIDING_FACADE: _Windows(28, 20, 48, 2, (0.8, 0.8, 0.78), extras=0.35),
}
FACADES = (*_WINDOWS, Texture.SHOPS)


def _wall(rng: Rng, texture: Texture) -> np.ndarray:
    shade = 0.84 + 0.04 * noise(rng, 1.2) - 0.055 * noise(rng, 1.2, 2, stretch=6.0).clip(0)  # rain leaves streaks
    rows = np.arange(SIZE)[:, None]
    if texture == Texture.BRICK_FACADE:
        return shade * masonry(rng, 64, 32, 0.11, 1.04)
    if texture == Texture.SIDING_FACADE:
        return shade * np.where(rows % 4 == 0, 0.8, 1.02)
    ledges = np.select([rows % _CELL < 2, rows % _CELL < 5], [0.7, 1.08], 1.0)
    return shade * ledges * masonry(rng, 24, 10, 0.025, 0.95)


def _glazing(rng: Rng, glass: np.ndarray, style: _Windows, mirrored: np.ndarray) -> None:
    glass[:] = np.array(style.glass) * rng.uniform(0.4, 1.3) + rng.uniform(0, 0.26) * mirrored[..., None]
    if rng.random() < style.curtains:
        cloth = np.array([0.55, 0.54, 0.5]) * rng.uniform(0.55, 1.1) * rng.uniform(0.88, 1.05, (glass.shape[1], 1))
        if rng.random() < 0.55:
            glass[-rng.integers(6, len(glass) - 3) :] = cloth
        else:
            left, right = rng.integers(1, glass.shape[1] // 3 + 2, 2)
            glass[:, :left], glass[:, -right:] = cloth[:left], cloth[-right:]


def _window(rng: Rng, day: np.ndarray, night: np.ndarray, mirrored: np.ndarray, style: _Windows) -> None:
    """Paint one cell of both pictures. `mirrored` is what its glass reflects, from 0 to 1."""
    extra = rng.integers(4) if rng.random() < style.extras else None
    width, sill = (14, style.sill + 10) if extra == 0 else (style.width, style.sill)
    left, right = (_CELL - width) // 2, (_CELL + width) // 2
    drips = 1 - np.linspace(0, 1, 11)[:, None] * rng.uniform(0.03, 0.25, width)
    day[sill - 11 : sill, left:right, :3] *= drips[..., None]
    day[sill - 3 : sill - 1, left - 1 : right + 1, :3] *= 0.65  # the sill's shadow
    day[sill - 1 : style.head, left:right] = (*style.frame, 0)
    area = np.s_[sill + 1 : style.head - 1, left + 1 : right - 1]
    glass = day[area][..., :3]
    _glazing(rng, glass, style, mirrored[area])
    if rng.random() < 0.38:
        night[area][..., :3] = np.array([1.0, 0.82, rng.uniform(0.45, 0.8)]) * rng.uniform(0.45, 0.9)
    for bar in np.linspace(0, glass.shape[1], style.panes + 1)[1:-1].astype(int):
        glass[:, bar], night[area][:, bar] = style.frame, 0
    glass[len(glass) * 3 // 5] = style.frame
    day[style.head - 5 : style.head, left:right, :3] *= 0.4  # the window is set back under its lintel
    day[sill + 1 : style.head, left : left + 2, :3] *= 0.6
    if extra == 1:
        paint = SIGN_COLOURS[rng.integers(len(SIGN_COLOURS))] * 0.4 + 0.14
        day[sill : style.head, left - 8 : left] = day[sill : style.head, right : right + 8] = (*paint, 0)
    elif extra == 2:
        day[sill : sill + 13, left - 3 : right + 3 : 2] = day[sill + 12, left - 3 : right + 3] = (0.1, 0.1, 0.1, 0)
    elif extra == 3:
        day[sill - 11 : sill - 1, right - 9 : right + 4, :3] *= 0.5
        day[sill - 9 : sill - 1, right - 9 : right + 3] = (0.66, 0.66, 0.64, 0)


def _shop(rng: Rng, day: np.ndarray, night: np.ndarray, mirrored: np.ndarray) -> None:
    paint = SIGN_COLOURS[rng.integers(len(SIGN_COLOURS))]
    day[:44, 6:-6] = (*(paint * 0.7 if rng.random() < 0.4 else np.full(3, rng.uniform(0.08, 0.4))), 0)
    inside = 0.05 + 0.2 * mirrored[6:42, 8:56, None] ** 2 * np.ones(3)
    for _ in range(rng.integers(3, 9)):  # goods and posters
        row, column, height, width = rng.integers((0, 0, 3, 2), (22, 42, 14, 8))
        inside[row : row + height, column : column + width] = rng.uniform(0.12, 0.55) * rng.uniform(0.8, 1.1, 3)
    inside[-8:] *= 0.4
    inside[:, :: rng.choice([12, 16, 24])] = rng.uniform(0.05, 0.45)
    shuttered = rng.random() < 0.15
    day[6:42, 8:56, :3] = 0.3 + 0.06 * (np.arange(36) % 2)[:, None, None] if shuttered else inside
    night[6:42, 8:56, :3] = (inside + 0.3) * (1.3, 1.15, 0.85) * (not shuttered)
    door = rng.choice([8, 26, 44])
    day[:38, door : door + 12, :3] = 0.05
    night[:38, door : door + 12] *= 0.4
    ink = lettering(rng, 12, 54)[..., None]
    if rng.random() < 0.75:
        day[44:56, 5:59] = (*paint, 0)
    day[44:56, 5:59, :3] += ink * ((0.1 if paint.mean() > 0.4 else 0.85) - day[44:56, 5:59, :3])
    night[44:56, 5:59, :3] = ink * (0.35 + 0.65 * paint / paint.max())


def paint_facade(rng: Rng, texture: Texture) -> tuple[np.ndarray, np.ndarray]:
    day, night = rgba(_wall(rng, texture)), np.zeros((SIZE, SIZE, 4))
    mirrored = (0.5 + 0.4 * noise(rng, 1.6, 3)).clip(0, 1)
    for row, column in np.ndindex(4, 4):
        cell = np.s_[row * _CELL : (row + 1) * _CELL, column * _CELL : (column + 1) * _CELL]
        if texture == Texture.SHOPS:
            _shop(rng, day[cell], night[cell], mirrored[cell])
        else:
            _window(rng, day[cell], night[cell], mirrored[cell], _WINDOWS[texture])
    if texture in _WINDOWS and _WINDOWS[texture].extras:
        day[:, :2] = (0.16, 0.16, 0.16, 0)  # a drainpipe
    return day, night
