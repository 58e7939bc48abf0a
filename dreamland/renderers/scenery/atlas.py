"""All textures in one array, filtered ahead of time."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image

from dreamland.renderers.raster._kernels.layout import TEXTURE_SIZE
from dreamland.renderers.scenery.facades import FACADES, paint_facade
from dreamland.renderers.scenery.textures import PAINTERS
from dreamland.world.meshes import Texture


def _halvings(picture: np.ndarray) -> np.ndarray:
    """A picture followed, along its first axis, by each of its halvings and a row of padding."""
    levels = [picture]
    while len(levels[-1]) > 1:
        levels.append((levels[-1][::2] + levels[-1][1::2]) / 2)
    return np.concatenate([*levels, levels[-1]])


def ripmap(picture: np.ndarray) -> np.ndarray:
    """Float RGBA (S, S, 4) as packed bytes (2S, 2S), at every pair of reductions along u and v.

    Unlike a mipmap, this keeps a facade's storeys sharp when it is seen from along the street.
    """
    levels = _halvings(_halvings(picture.astype(np.float32).clip(0, 1).swapaxes(0, 1)).swapaxes(0, 1))
    return np.ascontiguousarray(levels * 255 + 0.5, np.uint8).view("<i4")[..., 0]


@cache
def texture_atlas() -> np.ndarray:
    """The ripmap of each `Texture` in turn, flat."""
    atlas = np.zeros((Texture.OWN, 2 * TEXTURE_SIZE, 2 * TEXTURE_SIZE), np.int32)
    for texture, painter in PAINTERS.items():
        atlas[texture] = ripmap(painter(np.random.default_rng(texture)))
    for texture in FACADES:
        atlas[texture : texture + 2] = [ripmap(p) for p in paint_facade(np.random.default_rng(texture), texture)]
    return atlas.ravel()


def texture_picture(texture: int) -> np.ndarray:
    """A built-in texture as uint8 RGBA, with its top row first."""
    whole = texture_atlas().view(np.uint8).reshape(-1, 2 * TEXTURE_SIZE, 2 * TEXTURE_SIZE, 4)
    return whole[texture, TEXTURE_SIZE - 1 :: -1, :TEXTURE_SIZE]


def extended_atlas(pictures: Sequence[np.ndarray]) -> np.ndarray:
    """The atlas, and from `Texture.OWN` on these uint8 pictures, scaled to its size."""
    scaled = (Image.fromarray(p).convert("RGBA").resize((TEXTURE_SIZE,) * 2, Image.Resampling.BOX) for p in pictures)
    return np.concatenate([texture_atlas(), *(ripmap(np.asarray(picture)[::-1] / 255).ravel() for picture in scaled)])


def flat_atlas() -> np.ndarray:
    """The atlas with every texture in its mean colour, for comparisons. Cut-outs keep their holes."""
    texels = texture_atlas().view(np.uint8).reshape(-1, (2 * TEXTURE_SIZE) ** 2, 4).copy()
    texels[..., :3] = texels[:, -1:, :3]
    texels[min(FACADES) :, :, 3] = 255
    return texels.view(np.int32).ravel()
