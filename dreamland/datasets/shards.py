"""A data set's files: a Parquet shard for each episode, which Hugging Face `datasets` reads. See docs/formats.md."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from dreamland.core import checks
from dreamland.core.formats import Format
from dreamland.core.outputs import frame_png
from dreamland.world.camera import FAR, NEAR, Camera
from dreamland.world.layers import Layers

FORMAT = Format("dreamland-dataset", 1, "the manifest of a data set")
MANIFEST = "dreamland.json"
SHARDS = "data/*.parquet"
DEPTH_UNITS = 64  # to the metre, so that the far limit fits sixteen bits
_ROWS_A_GROUP = 8
Row = dict[str, Any]  # a sample, or a part of one, by column


def shard_path(folder: Path, split: str, number: int) -> Path:
    return folder / "data" / f"{split}-{number:06d}.parquet"


def png(array: np.ndarray) -> dict[str, bytes | None]:
    """A picture as `datasets` stores one."""
    return {"bytes": frame_png(array), "path": None}


def _depth_png(metres: np.ndarray) -> dict[str, bytes | None]:
    return png((metres.clip(NEAR, FAR) * DEPTH_UNITS).round().astype(np.uint16))


def simulator_columns(layers: Layers) -> Row:
    """The columns of one frame's layers."""
    checks.integer("An actor's id in a data set", int(layers.instance.max()), 0, 2**16 - 1)
    return {
        "image": png(layers.image),
        "depth": _depth_png(layers.depth),
        "semantic": png(layers.semantic),
        "instance": png(layers.instance.astype(np.uint16)),
    }


def real_columns(layers: Layers) -> Row:
    """The columns of one photo, and of what models read in it."""
    return {
        "real_image": png(layers.image),
        "real_depth": _depth_png(layers.depth),
        "real_semantic": png(layers.semantic),
    }


def camera_columns(camera: Camera) -> Row:
    return {"intrinsics": camera.intrinsics.tolist(), "pose": camera.pose.tolist()}


def encode_shard(rows: list[Row]) -> bytes:
    """A Parquet file's bytes. Any column that is not named here is a picture."""
    datasets = checks.require("datasets", "train")
    arrow = checks.require("pyarrow", "train")
    parquet = checks.require("pyarrow.parquet", "train")
    integer = datasets.Value("int64")
    number = datasets.Value("float64")
    kinds = {
        **dict.fromkeys(("scenario", "camera", "prompt", "caption"), datasets.Value("string")),
        **dict.fromkeys(("intrinsics", "pose", "actors"), datasets.List(datasets.List(number))),
        "frame": integer,
        "seed": integer,
        "time": number,
        "removed": datasets.List(integer),
    }
    features = datasets.Features({name: kinds.get(name, datasets.Image()) for name in rows[0]})
    buffer = io.BytesIO()
    parquet.write_table(arrow.Table.from_pylist(rows, features.arrow_schema), buffer, row_group_size=_ROWS_A_GROUP)
    return buffer.getvalue()


@dataclass(frozen=True, eq=False)
class Batch:
    """N samples, decoded."""

    sim: Layers
    real: Layers | None  # the photos, and what models read in them
    renders: np.ndarray | None  # uint8 (N, H, W, 3)
    captions: list[str]

    @property
    def photos(self) -> np.ndarray:
        """The real frames, or else the renderer's."""
        photos = self.real.image if self.real else self.renders
        assert photos is not None
        return photos


class _Place(NamedTuple):
    shard: Path
    group: int
    row: int  # within the group


def _pictures(rows: list[Row], column: str) -> np.ndarray:
    return np.stack([np.asarray(Image.open(io.BytesIO(row[column]["bytes"]))) for row in rows])


def _layers(rows: list[Row], prefix: str, instance: np.ndarray) -> Layers:
    return Layers(
        image=_pictures(rows, f"{prefix}image"),
        depth=_pictures(rows, f"{prefix}depth").astype(np.float32) / DEPTH_UNITS,
        semantic=_pictures(rows, f"{prefix}semantic"),
        instance=instance,
    )


class Split:
    """Random access to the "train" or "validation" split of the data set in `folder`, which stays on disk.

    Attributes:
        files: Its shards.
    """

    def __init__(self, folder: Path, split: str) -> None:
        if not (folder / MANIFEST).is_file():
            raise FileNotFoundError(f"{folder} is not the output of `dreamland dataset`: it has no {MANIFEST}.")
        FORMAT.read(folder / MANIFEST)
        self._folder = folder
        self._parquet = checks.require("pyarrow.parquet", "train")
        self._places: list[_Place] = []
        self.files = sorted((folder / "data").glob(f"{split}-*.parquet"))
        for path in self.files:
            try:
                shard = self._parquet.read_metadata(path)
            except (OSError, ValueError) as error:
                raise ValueError(f"{path} is cut off or damaged. Delete it, and resume the data set.") from error
            self._columns = shard.schema.to_arrow_schema().names
            for group in range(shard.num_row_groups):
                self._places += [_Place(path, group, row) for row in range(shard.row_group(group).num_rows)]
        if not self._places:
            raise ValueError(f"{folder} has no {split} samples. A data set needs two scenarios or more.")

    def __len__(self) -> int:
        return len(self._places)

    def require_photos(self) -> None:
        """Raise `ValueError` unless the samples have real or re-rendered frames."""
        if not {"real_image", "render"} & set(self._columns):
            raise ValueError(f"{self._folder} has no pictures to learn. Make it with --real or --renderer.")

    def batch(self, numbers: Iterable[int]) -> Batch:
        """Read the samples with these numbers, from 0 to `len(self) - 1`."""
        rows = []
        for number in numbers:
            place = self._places[number]
            with self._parquet.ParquetFile(place.shard) as shard:
                rows += shard.read_row_group(place.group).slice(place.row, 1).to_pylist()
        instance = _pictures(rows, "instance").astype(np.int32)
        return Batch(
            sim=_layers(rows, "", instance),
            real=_layers(rows, "real_", np.zeros_like(instance)) if "real_image" in rows[0] else None,
            renders=_pictures(rows, "render") if "render" in rows[0] else None,
            captions=[row["caption"] for row in rows],
        )
