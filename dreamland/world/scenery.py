"""What a scene brings of its own beyond a road map, and how that is stored in an archive of arrays."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from PIL import Image

from dreamland.core import checks
from dreamland.core.outputs import encoded
from dreamland.world import meshes
from dreamland.world.semantics import SemanticClass

MAX_COORDINATE = 1e5  # m; meshes are float32, which is good to a centimetre there
MAX_PICTURES = 1000  # each takes 1 MiB when drawn
MAX_PICTURE_SIDE = 8192
# Trees, lamps and the like, by their kind of model. A row is the variant, x, y, heading, scale (3) and colour (3).
Props = dict[str, np.ndarray]
PROP_COLUMNS = 10


@dataclass(frozen=True, eq=False)
class CityMeshes:
    bounds: np.ndarray  # (2, 2): the lowest and the highest corner
    flat: np.ndarray  # the ground, which hides nothing and casts no shadow
    standing: np.ndarray
    pictures: Sequence[np.ndarray] = ()  # textures from `Texture.OWN` on
    stages: dict[Any, Any] = field(default_factory=dict, repr=False)  # the renderer's, for all episodes here

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"stages": {}}  # larger than the city, and quicker to make than to send

    def arrays(self) -> dict[str, np.ndarray]:
        return {"bounds": self.bounds, "flat": self.flat, "standing": self.standing} | picture_arrays(self.pictures)

    @classmethod
    def read(cls, archive: Mapping[str, np.ndarray]) -> "CityMeshes":
        pictures = read_pictures(archive)
        bounds = read_table(archive, "bounds", 2)
        flat, standing = (read_table(archive, name, meshes.COLUMNS, np.float32) for name in ("flat", "standing"))
        check_mesh(meshes.join(flat, standing), len(pictures))
        return cls(bounds.reshape(2, 2), flat, standing, pictures)


def prop_rows(
    variant: ArrayLike, position: np.ndarray, heading: ArrayLike = 0.0, scale: ArrayLike = 1.0, colour: ArrayLike = 1.0
) -> np.ndarray:
    """From positions (N, 2); the rest broadcast to (N,) or (N, 3)."""
    rows = np.empty((len(position), PROP_COLUMNS))
    rows[:, 0] = variant
    rows[:, 1:3] = position
    rows[:, 3] = heading
    rows[:, 4:7] = scale
    rows[:, 7:] = colour
    return rows


def read_table(archive: Mapping[str, np.ndarray], name: str, columns: int, kind: DTypeLike = np.float64) -> np.ndarray:
    table = np.ascontiguousarray(archive[name], kind)
    if table.shape[1:] != (columns,) or not (np.abs(table) <= MAX_COORDINATE).all():
        raise ValueError(f"{name} must be {columns} columns of numbers within ±{MAX_COORDINATE:.0f}")
    return table


def check_mesh(mesh: np.ndarray, pictures: int) -> None:
    """The kernels check no index, so all that becomes one is checked here."""
    textured = np.isin(mesh[:, meshes.TEXTURE], range(meshes.Texture.OWN + pictures))
    if not (textured & np.isin(mesh[:, meshes.KIND], range(1, len(SemanticClass)))).all():
        raise ValueError("a triangle has an unknown texture or class")


def prop_arrays(props: Props) -> dict[str, np.ndarray]:
    return {f"props/{name}": rows for name, rows in props.items()}


def read_props(archive: Mapping[str, np.ndarray]) -> Props:
    return {key[6:]: read_table(archive, key, PROP_COLUMNS) for key in archive if key.startswith("props/")}


def picture_arrays(pictures: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    return {f"picture{n}": np.frombuffer(encoded(picture), np.uint8) for n, picture in enumerate(pictures)}


def read_pictures(archive: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    count = sum(key.startswith("picture") for key in archive)
    pictures = []
    for number in range(checks.integer("The number of pictures", count, 0, MAX_PICTURES)):
        with Image.open(io.BytesIO(archive[f"picture{number}"].tobytes()), formats=["png"]) as picture:
            checks.integer("A picture's side", max(picture.size), 1, MAX_PICTURE_SIDE)
            pictures.append(np.asarray(picture.convert("RGBA" if picture.mode == "RGBA" else "RGB")))
    return pictures
