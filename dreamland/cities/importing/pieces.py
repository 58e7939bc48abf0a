"""What the readers of 3D files give, and what they share."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from dreamland.core import checks
from dreamland.renderers.scenery.packing import MAX_TRIANGLES
from dreamland.world.scenery import MAX_PICTURE_SIDE, MAX_PICTURES

MAX_BYTES = 2**30  # of a file, which may unpack to twice as much


@dataclass(frozen=True, eq=False)
class Piece:
    """The triangles of one object that have one material."""

    owner: str  # the object's name, which no other object has
    names: tuple[str, ...]  # all that may tell what it is, such as its own name and its parent's; the nearest first
    corners: np.ndarray  # (N, 3, 3), float64, anticlockwise from the front
    colours: np.ndarray | None = None  # (N, 3), sRGB from 0 to 1; None if the file gives it no look at all
    picture: np.ndarray | None = None  # uint8 RGB, or RGBA for a cut-out
    uvs: np.ndarray | None = None  # (N, 3, 2), with v up; there if the picture is
    two_sided: bool = False


def check_triangle_count(count: int) -> None:
    if count > MAX_TRIANGLES:
        raise ValueError(f"it has more than the limit of {MAX_TRIANGLES:,} triangles")


def texture_array(image: Image.Image, cutout: bool, earlier_textures: int) -> np.ndarray:
    """Decode a texture, if it is within the limits."""
    checks.integer("The number of textures", earlier_textures + 1, 1, MAX_PICTURES)
    checks.integer("A texture's side", max(image.size), 1, MAX_PICTURE_SIDE)
    return np.asarray(image.convert("RGBA" if cutout else "RGB"))


class Neighbours:
    """The files that a model names. Only those in its folder, or below it, are read."""

    def __init__(self, model: Path) -> None:
        self._model = model
        self._resolver = checks.require("trimesh", "city").resolvers.FilePathResolver(str(model))
        self._missing: set[str] = set()

    def get(self, name: str) -> bytes:
        """Raises `FileNotFoundError`, which is remembered for `warn_of_missing`."""
        try:
            return self._resolver.get(name.replace("\\", "/"))
        except (OSError, ValueError):
            self._missing.add(name)
            raise FileNotFoundError(f"it needs {name}, which is not in its folder") from None

    __getitem__ = get  # trimesh asks in both ways

    def warn_of_missing(self) -> None:
        if self._missing:
            names = ", ".join(sorted(self._missing)[:5])
            message = f"{self._model} names files that are not in its folder, so some of it is plain: {names}."
            warnings.warn(message, stacklevel=4)
