"""Procedural, tiling textures of natural and small things, as float RGBA (SIZE, SIZE, 4) with row 0 at the bottom."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from dreamland.renderers.scenery.tables import TEXTURE_SIZE as SIZE
from dreamland.world.meshes import Texture

V, U = (np.indices((SIZE, SIZE)) + 0.5) / SIZE  # each texel's coordinates, from 0 to 1
_RADIUS = np.hypot(U - 0.5, V - 0.5)
_SIGN_BYTES = bytes.fromhex("6e2022 1c3a30 1e2c50 1a1a1c d0cec6 b8b4a8 2a2a2e 38547c 9a7c3c")
_SIGN_COLOURS = np.frombuffer(_SIGN_BYTES, np.uint8).reshape(-1, 3) / 255
_WORDS = "bakery cafe books hotel market deli salon bank florist pizza optics studio travel shoes sale offices to-let"


def noise(rng: Generator, slope: float, lowest: float = 1.0, stretch: float = 1.0) -> np.ndarray:
    """Tiling noise (SIZE, SIZE) of unit variance, drawn out along v by `stretch`.

    Its spectrum falls as frequency ** -slope, from `lowest` cycles a tile on.
    """
    along_v = np.fft.fftfreq(SIZE, 1 / SIZE)[:, None]
    along_u = np.fft.rfftfreq(SIZE, 1 / SIZE)
    frequency = np.hypot(along_v * stretch, along_u)
    white = np.fft.rfft2(rng.standard_normal((SIZE, SIZE)))
    field = np.fft.irfft2(np.where(frequency >= lowest, white, 0) / np.maximum(frequency, 1) ** slope)
    return field / field.std()


def rgba(shade: np.ndarray, alpha: np.ndarray | float = 1.0) -> np.ndarray:
    """A grey picture from its brightness (SIZE, SIZE)."""
    return np.dstack([shade, shade, shade, np.broadcast_to(alpha, shade.shape)])


def masonry(rng: Generator, rows: int, columns: int, spread: float, joint: float) -> np.ndarray:
    """The brightness of staggered blocks, which is 1 give or take `spread`, and is `joint` between them."""
    up = V * rows  # in blocks
    across = U * columns + 0.5 * (np.floor(up) % 2)
    blocks = 1 + spread * rng.standard_normal((rows, columns))
    is_joint = (up % 1 < rows / SIZE) | (across % 1 < columns / SIZE)
    return np.where(is_joint, joint, blocks[up.astype(int), across.astype(int) % columns])


def sign_colour(rng: Generator) -> np.ndarray:
    return _SIGN_COLOURS[rng.integers(len(_SIGN_COLOURS))]


def lettering(rng: Generator, height: int, width: int) -> np.ndarray:
    """The ink (height, width), from 0 to 1, of a word in the middle of a sign."""
    word = str(rng.choice(_WORDS.split()))
    picture = Image.new("L", (4 * width, 4 * height))  # drawn large, for smooth edges
    font = ImageFont.load_default(height * rng.uniform(2.2, 3.0))
    text = word.upper() if rng.random() < 0.5 else word.title()
    ImageDraw.Draw(picture).text((2 * width, 2 * height), text, fill=255, font=font, anchor="mm", stroke_width=1)
    return np.asarray(picture.reduce(4))[::-1] / 255


def _notices(rng: Generator) -> np.ndarray:
    """Four by four posters and information boards. None looks like a sign that a driver must obey."""
    picture = np.ones((SIZE, SIZE, 4))
    side = SIZE // 4
    for row, column in np.ndindex(4, 4):
        board = picture[row * side : (row + 1) * side, column * side : (column + 1) * side, :3]
        board[:] = 0.75
        for line, bottom in enumerate((2, 22, 42)):
            if line == 0 or rng.random() < 0.4:
                paint = sign_colour(rng) * 1.15
            ink = 0.9 if paint.mean() < 0.45 else 0.0
            board[bottom : bottom + 20, 2:-2] = paint + lettering(rng, height=20, width=60)[..., None] * (ink - paint)
    return picture


def _asphalt(rng: Generator) -> np.ndarray:
    is_cracked = (np.abs(noise(rng, slope=2.0, lowest=2)) < 0.02) & (noise(rng, slope=2.5) > 0.6)
    shade = 0.8 + 0.022 * noise(rng, slope=0.2) + 0.009 * noise(rng, slope=1.1, lowest=3)
    shade[is_cracked] -= 0.13
    return rgba(shade)


def _mottle(rng: Generator) -> np.ndarray:
    """The ground's large stains, and the patches where it has been dug up."""
    shade = 0.5 + 0.09 * noise(rng, slope=1.6, lowest=2)
    for _ in range(16):
        u, v = rng.uniform(0.12, 0.88, 2)
        half_u, half_v = rng.permutation(rng.uniform((0.02, 0.01), (0.12, 0.03)))
        shade[(np.abs(U - u) < half_u) & (np.abs(V - v) < half_v)] += rng.normal(-0.05, 0.15)
    return rgba(shade)


def _paving(rng: Generator) -> np.ndarray:
    slabs = masonry(rng, rows=8, columns=6, spread=0.035, joint=0.72)
    return rgba(0.82 * slabs + 0.025 * noise(rng, slope=0.8, lowest=2))


def _tiles(rng: Generator) -> np.ndarray:
    tiles = masonry(rng, rows=16, columns=16, spread=0.07, joint=0.55)
    return rgba(0.85 * tiles + 0.05 * noise(rng, slope=1.3))


def _bricks(rng: Generator) -> np.ndarray:
    bricks = masonry(rng, rows=32, columns=12, spread=0.08, joint=1.1)
    return rgba(0.84 * bricks + 0.04 * noise(rng, slope=1.2))


def _grass(rng: Generator) -> np.ndarray:
    picture = rgba(0.78 + 0.085 * noise(rng, slope=0.55, lowest=3))
    picture[..., 0] += 0.06 * noise(rng, slope=1.3, lowest=2)  # dry patches
    return picture


def _leaves(rng: Generator) -> np.ndarray:
    clumps = noise(rng, slope=1.5, lowest=3)
    fine = noise(rng, slope=0.9, lowest=12)
    relief = clumps - np.roll(clumps, -9, axis=0)  # clumps are lit from above, and dark between
    density = 0.85 - (_RADIUS / 0.42) ** 2 + 0.5 * clumps + 0.3 * fine
    return rgba(0.62 + 0.1 * clumps + 0.12 * relief + 0.1 * fine, alpha=(density > 0.15) & (_RADIUS < 0.5))


class _Limb(NamedTuple):
    start: np.ndarray  # texels
    angle: float
    length: float
    width: float


def _twigs(rng: Generator) -> np.ndarray:
    """The crown of a tree in winter."""
    picture = Image.new("L", (SIZE, SIZE))
    limbs = [_Limb(start=np.array([SIZE / 2, 0]), angle=np.pi / 2, length=0.25 * SIZE, width=9.0)]
    for start, angle, length, width in limbs:  # which grows as they fork
        end = start + length * np.array([np.cos(angle), np.sin(angle)])
        ImageDraw.Draw(picture).line([*start, *end], fill=255, width=max(round(width), 1))
        if length <= 14:
            continue
        for turn in rng.normal((-0.6, 0, 0.6), 0.22):
            if rng.random() < 0.85:
                fork = start + (end - start) * (1 if abs(turn) < 0.4 else rng.uniform(0.55, 1))
                upwards = 0.9 * (angle + turn) + 0.05 * np.pi
                limbs.append(_Limb(fork, upwards, length * rng.uniform(0.66, 0.82), width * 0.62))
    return rgba(0.75 + 0.12 * noise(rng, slope=1.0, lowest=4), alpha=np.asarray(picture) > 0)


def _needles(rng: Generator) -> np.ndarray:
    """A whole conifer."""
    boughs = noise(rng, slope=1.4, lowest=5, stretch=0.5)
    fringe = noise(rng, slope=0.9, lowest=14)
    reach = 0.4 * (1 - V) ** 0.75 * (1 + 0.3 * boughs + 0.16 * fringe)
    alpha = (np.abs(U - 0.5) < np.minimum(reach, 0.49)) & (V + 0.03 * boughs > 0.05)
    return rgba(0.62 + 0.13 * boughs + 0.1 * fringe, alpha=alpha)


def _wheel(rng: Generator) -> np.ndarray:
    is_spoke = np.cos(5 * np.arctan2(V - 0.5, U - 0.5)) > -0.1
    is_metal = (_RADIUS < 0.31) & (is_spoke | (_RADIUS > 0.27) | (_RADIUS < 0.1))
    return rgba(np.where(is_metal, 0.72, 0.11))


def _stop_sign(rng: Generator) -> np.ndarray:
    picture = Image.new("RGBA", (SIZE, SIZE), "white")
    pen = ImageDraw.Draw(picture)
    pen.regular_polygon((SIZE / 2, SIZE / 2, SIZE * 0.46), n_sides=8, fill="#c4161c")
    pen.text((SIZE / 2, SIZE / 2), "STOP", "white", ImageFont.load_default(SIZE * 0.3), anchor="mm", stroke_width=3)
    return np.asarray(picture)[::-1] / 255


PAINTERS: dict[Texture, Callable[[Generator], np.ndarray]] = {
    Texture.PLAIN: lambda rng: np.ones((SIZE, SIZE, 4)),
    Texture.ASPHALT: _asphalt,
    Texture.MOTTLE: _mottle,
    Texture.PAVING: _paving,
    Texture.GRASS: _grass,
    Texture.CLOUDS: lambda rng: rgba(0.5 + 0.15 * noise(rng, slope=1.65, lowest=2)),
    Texture.LEAVES: _leaves,
    Texture.NEEDLES: _needles,
    Texture.CONCRETE: lambda rng: rgba(0.88 + 0.035 * noise(rng, slope=1.0, stretch=2.5)),
    Texture.TILES: _tiles,
    Texture.BRICKS: _bricks,
    Texture.WHEEL: _wheel,
    Texture.STOP: _stop_sign,
    Texture.NOTICES: _notices,
    Texture.TWIGS: _twigs,
    Texture.RAILING: lambda rng: rgba(np.ones_like(U), alpha=(U * 8 % 1 < 0.3) | (V % 0.5 > 0.44)),
    Texture.HEDGE: lambda rng: rgba(0.6 + 0.17 * noise(rng, slope=1.0, lowest=3)),
}
