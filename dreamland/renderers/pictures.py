"""Layers as pictures for people."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from dreamland.world.layers import Layers
from dreamland.world.semantics import PALETTE, SemanticClass


def layers_picture(layers: Layers) -> np.ndarray:
    """Classes as uint8 colours (H, W, 3), darker with depth."""
    shade = np.where(layers.semantic == SemanticClass.SKY, 1.0, 0.4 + 0.6 * np.exp(-layers.depth / 60))
    return (PALETTE[layers.semantic] * shade[..., None]).astype(np.uint8)


@lru_cache(16)
def _lettering(text: str, height: int, width: int, bottom: bool) -> tuple[Image.Image, tuple[int, int]]:
    """Outlined text with transparency, and its left and top in an image of that size. A video has it in every frame."""
    overlay = Image.new("RGBA", (width, height))
    ImageDraw.Draw(overlay).text(
        xy=(6, height - 4 if bottom else 4),
        text=text,
        fill="white",
        font=ImageFont.load_default(max(height // 16, 10)),
        anchor="ld" if bottom else "la",
        stroke_width=2,
        stroke_fill="black",
    )
    left, top, right, end = overlay.getbbox() or (0, 0, 1, 1)
    return overlay.crop((left, top, right, end)), (left, top)


def captioned(image: np.ndarray, text: str, bottom: bool = False) -> np.ndarray:
    """A copy of a uint8 image (H, W, 3) with text in its top left corner, or its bottom left one."""
    picture = Image.fromarray(image)
    letters, corner = _lettering(text, picture.height, picture.width, bottom)
    picture.paste(letters, corner, mask=letters)
    return np.asarray(picture)


def tiled(images: Sequence[np.ndarray] | np.ndarray, columns: int = 3) -> np.ndarray:
    """Images of one size as a grid, whose last row is filled up with black."""
    columns = min(columns, len(images))
    fillers = [np.zeros_like(images[0])] * (-len(images) % columns)
    cells = [*images, *fillers]
    return np.vstack([np.hstack(cells[start : start + columns]) for start in range(0, len(cells), columns)])
