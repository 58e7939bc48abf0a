"""The real frames that match a recorded drive, and their conditions."""

from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from dreamland.core import checks
from dreamland.core.outputs import read_json
from dreamland.datasets.photos import SUFFIXES, open_photo
from dreamland.world.camera import FAR, NEAR, Mount
from dreamland.world.layers import Layers
from dreamland.world.semantics import SemanticClass

_MAX_CALIBRATION_BYTES = 2**20
_ANCHOR_RANGE = 60.0  # m
_FEWEST_ANCHORS = 30


class Reader(Protocol):
    name: str

    def read(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A picture's `SemanticClass` and its depth up to a scale, each (H, W)."""


class RealFrames:
    """One scenario's folder: a photo for some of its steps, named by the step, and `calibration.json`."""

    def __init__(self, folder: Path) -> None:
        self.paths: dict[int, Path] = {}
        for path in sorted(folder.iterdir()):
            if path.suffix.lower() in SUFFIXES and not path.name.startswith("."):
                if not path.stem.isdecimal() or int(path.stem) in self.paths:
                    raise ValueError(f"{path} must be named by its step, as in 000015.jpg, and be its only photo.")
                self.paths[int(path.stem)] = path
        if not self.paths:
            raise ValueError(f"{folder} has no photos.")
        self._file, self._size = folder / "calibration.json", open_photo(next(iter(self.paths.values()))).size
        self._calibration = read_json(self._file, _MAX_CALIBRATION_BYTES)
        if not isinstance(self._calibration, dict) or not all(self._calibration.get(k) for k in ("intrinsics", "pose")):
            raise ValueError(
                f"{self._file} needs `intrinsics` (3×3, in the photos' pixels) and `pose` (4×4, to the ego)."
            )
        for key in self._calibration:
            checks.choice(f"key in {self._file}:", key, ("intrinsics", "pose", "caption"))
        self.caption = str(self._calibration.get("caption") or "")

    def mount(self, size: tuple[int, int]) -> Mount:
        """The real camera, for frames of `size`."""
        try:
            given = Mount(intrinsics=self._calibration["intrinsics"], pose=self._calibration["pose"])
            intrinsics, pose = given.matrices(size)
        except ValueError as error:
            raise ValueError(f"{self._file}: {error}") from error
        return Mount(intrinsics=np.diag([size[1] / self._size[0], size[0] / self._size[1], 1]) @ intrinsics, pose=pose)

    def layers(self, step: int, sim: Layers, reader: Reader) -> Layers:
        photo = open_photo(self.paths[step])
        if photo.size != self._size:
            raise ValueError(f"{self.paths[step]} is not the size of the other photos, so the calibration cannot hold.")
        image = np.asarray(photo.resize(sim.depth.shape[::-1], Image.Resampling.LANCZOS))
        semantic, depth = reader.read(image)
        return Layers(image, metric_depth(depth, semantic, sim), semantic, np.zeros_like(sim.instance))


def metric_depth(estimate: np.ndarray, semantic: np.ndarray, sim: Layers) -> np.ndarray:
    """A model's depth in metres: its inverse is scaled and shifted to fit the simulator's preserved region."""
    anchors = sim.preserved() & (sim.depth < _ANCHOR_RANGE)
    if np.count_nonzero(anchors & (semantic == sim.semantic)) >= _FEWEST_ANCHORS:
        anchors &= semantic == sim.semantic
    if np.count_nonzero(anchors) < _FEWEST_ANCHORS:
        raise ValueError("The camera sees no road in the simulator, so depth has no scale. Check the calibration.")
    rows = np.column_stack([1 / estimate[anchors], np.ones(np.count_nonzero(anchors))])
    scale, shift = np.linalg.lstsq(rows, 1 / sim.depth[anchors])[0]
    depth = 1 / (scale / estimate + shift).clip(1 / FAR, 1 / NEAR)
    return np.where(semantic == SemanticClass.SKY, FAR, depth).astype(np.float32)
