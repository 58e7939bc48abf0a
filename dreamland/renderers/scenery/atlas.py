"""All textures in one array, filtered ahead of time. A texel is an int32 whose bytes are red, green, blue and alpha."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from dreamland.renderers.scenery.facades import FACADES, paint_facade
from dreamland.renderers.scenery.once import once
from dreamland.renderers.scenery.tables import RIPMAP_SIZE, TEXTURE_SIZE
from dreamland.renderers.scenery.textures import PAINTERS
from dreamland.world.meshes import Texture


def _halvings(picture: np.ndarray) -> np.ndarray:
    """Along its first axis, a picture and each of its halvings, each followed by its own first row."""
    levels = [picture]
    while len(levels[-1]) > 1:
        levels.append((levels[-1][::2] + levels[-1][1::2]) / 2)
    return np.concatenate([part for level in levels for part in (level, level[:1])])


def ripmap(picture: np.ndarray) -> np.ndarray:
    """Float RGBA (TEXTURE_SIZE, TEXTURE_SIZE, 4) as texels (RIPMAP_SIZE, RIPMAP_SIZE).

    It holds every pair of reductions along u and v. Unlike a mipmap, this keeps a facade's storeys sharp when it is
    seen from along the street.
    """
    by_columns = picture.astype(np.float32).clip(0, 1).swapaxes(0, 1)
    levels = _halvings(_halvings(by_columns).swapaxes(0, 1))
    return np.ascontiguousarray(levels * 255 + 0.5, np.uint8).view("<i4")[..., 0]


@once
def texture_atlas() -> np.ndarray:
    """The ripmap of each `Texture`: (textures, RIPMAP_SIZE, RIPMAP_SIZE)."""
    atlas = np.zeros((Texture.OWN, RIPMAP_SIZE, RIPMAP_SIZE), np.int32)
    for texture, painter in PAINTERS.items():
        atlas[texture] = ripmap(painter(np.random.default_rng(texture)))
    for texture in FACADES:
        day, night = paint_facade(np.random.default_rng(texture), texture)
        atlas[texture] = ripmap(day)
        atlas[texture + 1] = ripmap(night)
    return atlas


def _as_rgba(texels: np.ndarray) -> np.ndarray:
    return texels[..., None].view(np.uint8)


def texture_picture(texture: int) -> np.ndarray:
    """A built-in texture as uint8 RGBA (TEXTURE_SIZE, TEXTURE_SIZE, 4), with its top row first."""
    return _as_rgba(texture_atlas())[texture, :TEXTURE_SIZE, :TEXTURE_SIZE][::-1]


def extended_atlas(pictures: Sequence[np.ndarray]) -> np.ndarray:
    """The atlas, and from `Texture.OWN` on these uint8 pictures, scaled to its size."""
    atlas = np.empty((Texture.OWN + len(pictures), RIPMAP_SIZE, RIPMAP_SIZE), np.int32)
    atlas[: Texture.OWN] = texture_atlas()
    for texture, picture in enumerate(pictures, start=Texture.OWN):
        scaled = Image.fromarray(picture).convert("RGBA").resize((TEXTURE_SIZE, TEXTURE_SIZE), Image.Resampling.BOX)
        atlas[texture] = ripmap(np.asarray(scaled)[::-1] / 255)
    return atlas


def flat_atlas() -> np.ndarray:
    """The atlas with every texture in its mean colour, for comparisons. Cut-outs keep their holes."""
    atlas = texture_atlas().copy()
    texels = _as_rgba(atlas)
    texels[..., :3] = texels[:, -1:, -1:, :3]
    texels[min(FACADES) :, ..., 3] = 255
    return atlas
