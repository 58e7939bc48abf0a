"""The files that the generator's and the editors' trainers write: a few weights, and the model that they fit."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import safetensors.numpy

from dreamland.core import checks
from dreamland.core.formats import Format, JsonObject
from dreamland.core.outputs import PathLike, atomic

if TYPE_CHECKING:
    from torch import Tensor

MAX_BYTES = 8 * 2**30
_FORMATS = {
    role: Format(f"dreamland-{role}", 1, f"an output of `dreamland train {role}`")
    for role in ("generator", "editor", "video-editor")
}


@dataclass(frozen=True, eq=False)
class Adapter:
    """The weights that training adds to a published model."""

    role: str  # "generator", "editor" or "video-editor"
    model: str  # the hub id or the folder of its base
    pixels: int  # in the frames that it was trained on
    weights: dict[str, np.ndarray]

    @property
    def rank(self) -> int:
        """Of its LoRA."""
        return next((len(array) for name, array in self.weights.items() if ".lora_A." in name), 1)

    def save(self, path: PathLike) -> None:
        header = _FORMATS[self.role].header() | {"model": self.model, "pixels": self.pixels}
        with atomic(path) as scratch:
            scratch.write_bytes(safetensors.numpy.save(self.weights, {"dreamland": json.dumps(header)}))

    @classmethod
    def load(cls, source: PathLike, role: str) -> "Adapter":
        """Read the adapter of that role, given its file or the trainer's folder."""
        path = locate(source, role)
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GiB.")
        if not is_adapter(path, role):
            raise ValueError(f"{path} is cut off, or was not written by `dreamland train {role}`.")
        header = _FORMATS[role].check(_header(path), path)
        weights = safetensors.numpy.load_file(path)
        if not weights or not all(np.isfinite(array).all() for array in weights.values()):
            raise ValueError(f"{path} has no weights, or some that are not finite.")
        pixels = checks.integer(f"{path}'s pixels", header.get("pixels"), 1)
        return cls(role=role, model=str(header.get("model")), pixels=pixels, weights=weights)

    def copy_into(self, parameters: Mapping[str, "Tensor"]) -> None:
        """Set torch parameters, which must be just the ones that were saved."""
        wanted_shapes = {name: tuple(parameter.shape) for name, parameter in parameters.items()}
        saved_shapes = {name: array.shape for name, array in self.weights.items()}
        if wanted_shapes != saved_shapes:
            raise ValueError(f"This {self.role} does not fit the loaded model. It was trained on {self.model}.")
        for name, parameter in parameters.items():
            parameter.data.copy_(parameter.new_tensor(self.weights[name]))


def file_name(role: str) -> str:
    """The name of the adapter's file in a trainer's folder."""
    return f"{role}.safetensors"


def locate(source: PathLike, role: str) -> Path:
    """The file, given it or the trainer's folder."""
    return Path(source) / file_name(role) if Path(source).is_dir() else Path(source)


def _header(path: Path) -> JsonObject:
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata() or {}
    return json.loads(metadata.get("dreamland", "{}"))


def is_adapter(source: PathLike, role: str) -> bool:
    """Whether `source` is, or holds, a whole file that says it is an adapter of that role."""
    try:
        return _FORMATS[role].matches(_header(locate(source, role)))
    except (OSError, TypeError, ValueError, safetensors.SafetensorError):
        return False
