"""The files that `dreamland train generator` and `train editor` write: a few weights, and the model that they fit."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from dreamland.core import checks
from dreamland.core.outputs import PathLike, atomic

VERSION = 1
MAX_BYTES = 8 * 2**30


@dataclass(frozen=True, eq=False)
class Adapter:
    stage: str  # "generator" or "editor"
    model: str  # the hub id or the folder of its base
    pixels: int  # in the frames that it was trained on
    weights: dict[str, np.ndarray]

    def save(self, path: PathLike) -> None:
        header = {"format": f"dreamland-{self.stage}", "version": VERSION, "model": self.model, "pixels": self.pixels}
        with atomic(path) as scratch:
            scratch.write_bytes(safetensors.numpy.save(self.weights, {"dreamland": json.dumps(header)}))

    @classmethod
    def load(cls, source: PathLike, stage: str) -> "Adapter":
        path = locate(source, stage)
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GiB.")
        if not is_adapter(path, stage):
            raise ValueError(f"{path} is cut off, or was not written by `dreamland train {stage}`.")
        header = _header(path)
        if header.get("version") != VERSION:
            raise ValueError(f"{path} has version {header.get('version')} and this release reads {VERSION}; upgrade.")
        weights = safetensors.numpy.load_file(path)
        if not weights or not all(np.isfinite(array).all() for array in weights.values()):
            raise ValueError(f"{path} has no weights, or some that are not finite.")
        return cls(
            stage, str(header.get("model")), checks.integer(f"{path}'s pixels", header.get("pixels"), 1), weights
        )

    def copy_into(self, parameters: Mapping[str, Any]) -> None:
        """Set torch parameters, which must be just the ones that were saved."""
        if {name: tuple(p.shape) for name, p in parameters.items()} != {n: w.shape for n, w in self.weights.items()}:
            raise ValueError(
                f"This {self.stage} does not fit the model that was loaded. It was trained on {self.model}."
            )
        for name, parameter in parameters.items():
            parameter.data.copy_(parameter.new_tensor(self.weights[name]))


def locate(source: PathLike, stage: str) -> Path:
    """The file, given it or the trainer's folder."""
    return Path(source) / f"{stage}.safetensors" if Path(source).is_dir() else Path(source)


def _header(path: Path) -> dict[str, Any]:
    with safetensors.safe_open(path, "numpy") as file:
        return dict(json.loads((file.metadata() or {}).get("dreamland", "{}")))


def is_adapter(source: PathLike, stage: str) -> bool:
    try:
        return _header(locate(source, stage)).get("format") == f"dreamland-{stage}"
    except (OSError, TypeError, ValueError, safetensors.SafetensorError):
        return False
