"""A data set's files: a Parquet shard for each episode, which Hugging Face `datasets` reads. See docs/formats.md."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from dreamland.core import checks
from dreamland.core.outputs import encoded, read_json
from dreamland.world.camera import FAR, NEAR, Camera
from dreamland.world.layers import Layers

FORMAT, VERSION = "dreamland-dataset", 1
MANIFEST = "dreamland.json"
DEPTH_UNITS = 64  # to the metre, so that the far limit fits sixteen bits
_ROWS_A_GROUP = 8


def shard_path(folder: Path, split: str, number: int) -> Path:
    return folder / "data" / f"{split}-{number:06d}.parquet"


def png(array: np.ndarray) -> dict[str, Any]:
    """A picture as `datasets` stores one."""
    return {"bytes": encoded(array, compress_level=3), "path": None}


def layer_columns(layers: Layers, prefix: str = "") -> dict[str, Any]:
    depth = (layers.depth.clip(NEAR, FAR) * DEPTH_UNITS).round().astype(np.uint16)
    columns = {"image": layers.image, "depth": depth, "semantic": layers.semantic}
    if not prefix:
        checks.integer("An actor's id in a data set", int(layers.instance.max()), 0, 2**16 - 1)
        columns["instance"] = layers.instance.astype(np.uint16)
    return {prefix + name: png(array) for name, array in columns.items()}


def camera_columns(camera: Camera) -> dict[str, Any]:
    return {"intrinsics": camera.intrinsics.tolist(), "pose": camera.pose.tolist()}


def encode_shard(rows: list[dict[str, Any]]) -> bytes:
    datasets, arrow, parquet = (checks.require(name, "train") for name in ("datasets", "pyarrow", "pyarrow.parquet"))
    whole, matrix = datasets.Value("int64"), datasets.List(datasets.List(datasets.Value("float64")))
    kinds = {"frame": whole, "seed": whole, "time": datasets.Value("float64"), "intrinsics": matrix, "pose": matrix}
    kinds |= dict.fromkeys(("scenario", "camera", "prompt", "caption"), datasets.Value("string"))
    kinds |= {"removed": datasets.List(whole), "actors": matrix}
    features = datasets.Features({name: kinds.get(name, datasets.Image()) for name in rows[0]})
    parquet.write_table(arrow.Table.from_pylist(rows, features.arrow_schema), buffer := io.BytesIO(), _ROWS_A_GROUP)
    return buffer.getvalue()


@dataclass(frozen=True, eq=False)
class Batch:
    sim: Layers
    real: Layers | None  # the photo, and what models read in it
    renders: np.ndarray | None
    captions: list[str]

    @property
    def photos(self) -> np.ndarray:
        """The real frames, or else the renderer's."""
        photos = self.real.image if self.real else self.renders
        assert photos is not None
        return photos


class Split:
    """Random access to one split, which stays on disk."""

    def __init__(self, folder: Path, split: str) -> None:
        if not (folder / MANIFEST).is_file():
            raise FileNotFoundError(f"{folder} is not the output of `dreamland dataset`: it has no {MANIFEST}.")
        manifest = read_json(folder / MANIFEST)
        if not isinstance(manifest, dict) or (manifest.get("format"), manifest.get("version")) != (FORMAT, VERSION):
            raise ValueError(f"{folder / MANIFEST} is not a version {VERSION} data set. A later one needs an upgrade.")
        self._folder, self._parquet = folder, checks.require("pyarrow.parquet", "train")
        self._rows: list[tuple[Path, int, int]] = []  # shard, group, place
        for path in sorted((folder / "data").glob(f"{split}-*.parquet")):
            try:
                shard = self._parquet.read_metadata(path)
            except (OSError, ValueError) as error:
                raise ValueError(f"{path} is cut off or damaged. Delete it, and resume the data set.") from error
            self._columns = shard.schema.to_arrow_schema().names
            for group in range(shard.num_row_groups):
                self._rows += [(path, group, place) for place in range(shard.row_group(group).num_rows)]
        if not self._rows:
            raise ValueError(f"{folder} has no {split} samples. A data set needs two scenarios or more.")

    def __len__(self) -> int:
        return len(self._rows)

    def require_photos(self) -> None:
        if not {"real_image", "render"} & set(self._columns):
            raise ValueError(f"{self._folder} has no pictures to learn. Make it with --real or --renderer.")

    def batch(self, numbers: Iterable[int]) -> Batch:
        rows = []
        for number in numbers:
            path, group, place = self._rows[number]
            with self._parquet.ParquetFile(path) as shard:
                rows += shard.read_row_group(group).slice(place, 1).to_pylist()

        def pictures(name: str) -> np.ndarray:
            return np.stack([np.asarray(Image.open(io.BytesIO(row[name]["bytes"]))) for row in rows])

        def layers(prefix: str, instance: np.ndarray) -> Layers:
            depth = pictures(f"{prefix}depth").astype(np.float32) / DEPTH_UNITS
            return Layers(pictures(f"{prefix}image"), depth, pictures(f"{prefix}semantic"), instance)

        sim = layers("", pictures("instance").astype(np.int32))
        real = layers("real_", np.zeros_like(sim.instance)) if "real_image" in rows[0] else None
        return Batch(sim, real, pictures("render") if "render" in rows[0] else None, [row["caption"] for row in rows])
