"""Procedural, tiling textures of natural and small things, as float RGBA (SIZE, SIZE, 4) with row 0 at the bottom."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from dreamland.renderers.scenery.tables import TEXTURE_SIZE as SIZE
from dreamland.world.meshes import Texture

Rng = np.random.Generator
V, U = (np.indices((SIZE, SIZE)) + 0.5) / SIZE
_SIGN_BYTES = bytes.fromhex("6e2022 1c3a30 1e2c50 1a1a1c d0cec6 b8b4a8 2a2a2e 38547c 9a7c3c")
SIGN_COLOURS = np.frombuffer(_SIGN_BYTES, np.uint8).reshape(-1, 3) / 255
_WORDS = "bakery cafe books hotel market deli salon bank florist pizza optics studio travel shoes sale offices to-let"


def noise(rng: Rng, slope: float, lowest: float = 1.0, stretch: float = 1.0) -> np.ndarray:
    """Tiling noise of unit variance, whose spectrum falls as frequency ** -slope from `lowest` cycles a tile."""
    rows, columns = np.fft.fftfreq(SIZE, 1 / SIZE)[:, None], np.fft.rfftfreq(SIZE, 1 / SIZE)
    frequency = np.hypot(rows * stretch, columns)
    spectrum = (
        np.fft.rfft2(rng.standard_normal((SIZE, SIZE))) * (frequency >= lowest) / np.maximum(frequency, 1) ** slope
    )
    field = np.fft.irfft2(spectrum)
    return field / field.std()


def rgba(shade: np.ndarray, colour: tuple[float, ...] = (1, 1, 1), alpha: np.ndarray | float = 1.0) -> np.ndarray:
    return np.dstack([shade[..., None] * colour, np.broadcast_to(alpha, shade.shape)])


def masonry(rng: Rng, rows: int, columns: int, spread: float, joint: float) -> np.ndarray:
    """Brightness about 1 of staggered blocks, with joints of brightness `joint`."""
    across = U * columns + 0.5 * (np.floor(V * rows) % 2)
    shade = 1 + spread * rng.standard_normal((rows, columns))[(V * rows).astype(int), across.astype(int) % columns]
    return np.where((V * rows % 1 < rows / SIZE) | (across % 1 < columns / SIZE), joint, shade)


def lettering(rng: Rng, height: int, width: int) -> np.ndarray:
    """The ink, from 0 to 1, of a word in the middle of a sign."""
    word = str(rng.choice(_WORDS.split()))
    picture, font = Image.new("L", (4 * width, 4 * height)), ImageFont.load_default(height * rng.uniform(2.2, 3.0))
    text = word.upper() if rng.random() < 0.5 else word.title()
    ImageDraw.Draw(picture).text((2 * width, 2 * height), text, 255, font, anchor="mm", stroke_width=1)
    return np.asarray(picture.reduce(4))[::-1] / 255


def _notices(rng: Rng) -> np.ndarray:
    """Four by four posters and information boards. None looks like a sign that a driver must obey."""
    picture, cell = np.ones((SIZE, SIZE, 4)), SIZE // 4
    for row, column in np.ndindex(4, 4):
        board = picture[row * cell : (row + 1) * cell, column * cell : (column + 1) * cell, :3]
        board[:] = 0.75
        for low, high in ((2, 22), (22, 42), (42, 62)):
            if low == 2 or rng.random() < 0.4:
                paint = SIGN_COLOURS[rng.integers(len(SIGN_COLOURS))] * 1.15
            board[low:high, 2:-2] = paint + lettering(rng, 20, 60)[..., None] * ((paint.mean() < 0.45) * 0.9 - paint)
    return picture


def _asphalt(rng: Rng) -> np.ndarray:
    cracks = (np.abs(noise(rng, 2.0, 2)) < 0.02) & (noise(rng, 2.5) > 0.6)
    return rgba(0.8 + 0.022 * noise(rng, 0.2) + 0.009 * noise(rng, 1.1, 3) - 0.13 * cracks)


def _mottle(rng: Rng) -> np.ndarray:
    """The ground's large stains, and the patches where it has been dug up."""
    shade = 0.5 + 0.09 * noise(rng, 1.6, 2)
    for _ in range(16):
        (u, v), (length, width) = rng.uniform(0.12, 0.88, 2), rng.permutation(rng.uniform((0.02, 0.01), (0.12, 0.03)))
        shade += rng.normal(-0.05, 0.15) * ((np.abs(U - u) < length) & (np.abs(V - v) < width))
    return rgba(shade)


def _grass(rng: Rng) -> np.ndarray:
    picture = rgba(0.78 + 0.085 * noise(rng, 0.55, 3))
    picture[..., 0] += 0.06 * noise(rng, 1.3, 2)
    return picture


def _leaves(rng: Rng) -> np.ndarray:
    clumps, fine = noise(rng, 1.5, 3), noise(rng, 0.9, 12)
    relief = clumps - np.roll(clumps, -9, axis=0)  # clumps are lit from above, and dark between
    radius = np.hypot(U - 0.5, V - 0.5)
    density = 0.85 - (radius / 0.42) ** 2 + 0.5 * clumps + 0.3 * fine
    return rgba(0.62 + 0.1 * clumps + 0.12 * relief + 0.1 * fine, alpha=(density > 0.15) & (radius < 0.5))


def _twigs(rng: Rng) -> np.ndarray:
    """The crown of a tree in winter."""
    picture = Image.new("L", (SIZE, SIZE))
    limbs = [(np.array([SIZE / 2, 0]), np.pi / 2, 0.25 * SIZE, 9.0)]  # start, angle, length, width
    for start, angle, length, width in limbs:
        end = start + length * np.array([np.cos(angle), np.sin(angle)])
        ImageDraw.Draw(picture).line([*start, *end], 255, max(round(width), 1))
        for turn in rng.normal((-0.6, 0, 0.6), 0.22) if length > 14 else ():
            if rng.random() < 0.85:
                fork = start + (end - start) * (1 if abs(turn) < 0.4 else rng.uniform(0.55, 1))
                limbs.append(
                    (fork, 0.9 * (angle + turn) + 0.05 * np.pi, length * rng.uniform(0.66, 0.82), width * 0.62)
                )
    return rgba(0.75 + 0.12 * noise(rng, 1.0, 4), alpha=np.asarray(picture) > 0)


def _needles(rng: Rng) -> np.ndarray:
    spread, boughs, fringe = np.abs(U - 0.5), noise(rng, 1.4, 5, stretch=0.5), noise(rng, 0.9, 14)
    reach = 0.4 * (1 - V) ** 0.75 * (1 + 0.3 * boughs + 0.16 * fringe)
    alpha = (spread < np.minimum(reach, 0.49)) & (V + 0.03 * boughs > 0.05)
    return rgba(0.62 + 0.13 * boughs + 0.1 * fringe, alpha=alpha)


def _wheel(rng: Rng) -> np.ndarray:
    radius, angle = 2 * np.hypot(U - 0.5, V - 0.5), np.arctan2(V - 0.5, U - 0.5)
    metal = (radius < 0.62) & ((np.cos(5 * angle) > -0.1) | (radius > 0.54) | (radius < 0.2))
    return rgba(np.where(metal, 0.72, 0.11))


def _stop(rng: Rng) -> np.ndarray:
    picture = Image.new("RGBA", (SIZE, SIZE), "white")
    pen = ImageDraw.Draw(picture)
    pen.regular_polygon((SIZE / 2, SIZE / 2, SIZE * 0.46), 8, fill="#c4161c")
    pen.text((SIZE / 2, SIZE / 2), "STOP", "white", ImageFont.load_default(SIZE * 0.3), anchor="mm", stroke_width=3)
    return np.asarray(picture)[::-1] / 255


PAINTERS: dict[Texture, Callable[[Rng], np.ndarray]] = {
    Texture.PLAIN: lambda rng: np.ones((SIZE, SIZE, 4)),
    Texture.ASPHALT: _asphalt,
    Texture.MOTTLE: _mottle,
    Texture.PAVING: lambda rng: rgba(0.82 * masonry(rng, 8, 6, 0.035, 0.72) + 0.025 * noise(rng, 0.8, 2)),
    Texture.GRASS: _grass,
    Texture.CLOUDS: lambda rng: rgba(0.5 + 0.15 * noise(rng, 1.65, 2)),
    Texture.LEAVES: _leaves,
    Texture.NEEDLES: _needles,
    Texture.CONCRETE: lambda rng: rgba(0.88 + 0.035 * noise(rng, 1.0, stretch=2.5)),
    Texture.TILES: lambda rng: rgba(0.85 * masonry(rng, 16, 16, 0.07, 0.55) + 0.05 * noise(rng, 1.3)),
    Texture.BRICKS: lambda rng: rgba(0.84 * masonry(rng, 32, 12, 0.08, 1.1) + 0.04 * noise(rng, 1.2)),
    Texture.WHEEL: _wheel,
    Texture.STOP: _stop,
    Texture.NOTICES: _notices,
    Texture.TWIGS: _twigs,
    Texture.RAILING: lambda rng: rgba(np.ones_like(U), alpha=(U * 8 % 1 < 0.3) | (V % 0.5 > 0.44)),
    Texture.HEDGE: lambda rng: rgba(0.6 + 0.17 * noise(rng, 1.0, 3)),
}
