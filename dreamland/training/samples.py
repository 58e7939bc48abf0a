"""The real-time trainer's data: simulator frames, and the pictures that they should pass for."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from dreamland.datasets.photos import Picture, find_photos, read_photo
from dreamland.datasets.shards import Split
from dreamland.evaluation.features import Probe, ResNetFeatures
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import ego_shots
from dreamland.renderers.realtime.weights_file import GROUP_OF, GROUPS
from dreamland.renderers.scenery.stage import Stage
from dreamland.world.camera import Mount, Rig
from dreamland.world.street import built_in_street

CROP = (112, 160)  # height, width
_PHOTO_HEIGHTS = (160, 256)  # each photo is used at both
_FRAME_HEIGHTS = (144, 288)
_FRAMES_A_STREET = 10
_MAX_RENDERS = 4000  # all are held in memory, at 2 MB each
_CLASS_OF = np.array([group[0] for group in GROUPS], np.uint8)


def simulator_frames(streets: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Frames of the built-in street in many looks, as uint8 (H, W, 4): RGB and class."""
    renderer, frames = CpuRenderer(threads=1), []
    for _ in range(streets):
        episode = built_in_street(int(rng.integers(2**31)), _FRAMES_A_STREET, most_lanes=3, dt=rng.uniform(2.4, 3.2))
        stage = Stage(episode.scene, str(rng.choice(["", "overcast", "random"], p=[0.4, 0.15, 0.45])), episode.seed)
        for table in episode.frames:
            size = (144, 256) if rng.random() < 0.65 else (288, 512)
            mount = Mount(yaw=rng.normal(0, 0.25), pitch=rng.normal(0, 0.03), fov=math.radians(rng.uniform(55, 75)))
            layers = renderer.draw(ego_shots(stage, table, Rig(mount, size)))[0]
            frames.append(np.dstack([layers.image, layers.semantic]))
    return frames


@dataclass(eq=False)
class Samples:
    photos: list[np.ndarray]  # uint8 (H, W, 4): RGB and class
    frames: list[np.ndarray]  # likewise; with a teacher, its RGB for the frame follows

    @classmethod
    def prepare(cls, folder: Path, streets: int, features: ResNetFeatures, rng: np.random.Generator) -> "Samples":
        """Read a folder. A probe, fitted to its labelled photos and to simulator frames, labels the rest."""
        paths = find_photos(folder)
        if not paths:
            raise ValueError(
                f"{folder} has no photos to train on (JPEG, PNG, WebP or BMP, outside val and test folders)."
            )
        photos = [read_photo(path, height) for path in tqdm(paths, "Reading") for height in _PHOTO_HEIGHTS]
        frames = simulator_frames(streets, rng)
        unlabelled = [photo for photo in photos if photo.groups is None]
        if unlabelled:
            drawn = [Picture(f[..., :3], np.array(GROUP_OF, np.uint8)[f[..., 3]]) for f in frames[::8]]
            probe = Probe(features, [photo for photo in photos if photo.groups is not None][::3] + drawn)
            for photo in unlabelled:
                photo.groups = probe.label(photo.image)
        return cls([np.dstack([photo.image, _CLASS_OF[photo.groups]]) for photo in photos], frames)

    @classmethod
    def from_teacher(cls, folder: Path, rng: np.random.Generator) -> "Samples":
        """Read a data set that has a `render` for each frame."""
        split, pairs = Split(folder, "train"), []
        for number in tqdm(rng.permutation(len(split))[:_MAX_RENDERS], "Reading"):
            batch = split.batch([number])
            if batch.renders is None:
                raise ValueError(f"{folder} has no teacher's renders. Make it with --renderer.")
            height, width = batch.renders.shape[1:3]
            if height < CROP[0] or width < CROP[1]:
                raise ValueError(f"{folder} has frames of {width}×{height}, and the least is {CROP[1]}×{CROP[0]}.")
            pair = np.dstack([batch.sim.image[0], batch.sim.semantic[0], batch.renders[0]])
            pairs += [_shrunk(pair, size) for size in sorted({min(size, height) for size in _FRAME_HEIGHTS})]
        return cls([pair[..., [4, 5, 6, 3]] for pair in pairs], pairs)


def _shrunk(pair: np.ndarray, height: int) -> np.ndarray:
    size = (max(round(pair.shape[1] * height / len(pair)), CROP[1]), height)
    box, nearest = Image.Resampling.BOX, Image.Resampling.NEAREST
    parts = ((pair[..., :3], box), (pair[..., 3], nearest), (pair[..., 4:], box))
    return np.dstack([np.asarray(Image.fromarray(part).resize(size, method)) for part, method in parts])


def crops(pictures: list[np.ndarray], count: int, rng: np.random.Generator) -> np.ndarray:
    """Random crops (count, *CROP, channels), half of them mirrored."""
    batch = []
    for number in rng.integers(len(pictures), size=count):
        top, left = rng.integers(np.subtract(pictures[number].shape[:2], CROP) + 1)
        batch.append(pictures[number][top : top + CROP[0], left : left + CROP[1]][:, :: rng.choice([-1, 1])])
    return np.stack(batch)
