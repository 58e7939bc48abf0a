"""The real-time trainer's data: simulator frames, and the pictures that they should pass for."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from tqdm import tqdm

from dreamland.datasets.photos import Picture, find_photos, read_photo
from dreamland.datasets.shards import Split
from dreamland.evaluation.features import Probe, ResNetFeatures
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import ego_shots
from dreamland.renderers.realtime.painting import nearness_of
from dreamland.renderers.realtime.weights_file import CLASS_OF_GROUP, GROUP_OF
from dreamland.renderers.scenery.stage import Stage
from dreamland.world.camera import Mount, Rig
from dreamland.world.layers import Layers
from dreamland.world.street import built_in_street

CROP = (112, 160)  # height, width

# A sample is one uint8 array (H, W, channels), so that its parts are cropped and mirrored together.
RGB = slice(0, 3)
CLASS = 3
NEARNESS = 4  # from 0 to 255; only in the simulator's frames
TEACHER_RGB = slice(5, 8)  # only in frames that have a teacher's render

_PHOTO_HEIGHTS = (160, 256)  # each photo is used at both
_SMALL_FRAME = (144, 256)
_LARGE_FRAME = (288, 512)
_SMALL_SHARE = 0.65  # of the simulator's frames
_PROMPT_SHARES = {"": 0.5, "overcast": 0.1, "random": 0.4}
_LABEL_MARGIN = 0.25  # unsure labels are left out: shaded trees taken for walls would teach blotchy walls
_FRAMES_A_STREET = 10
_MAX_RENDERS = 4000  # all are held in memory, at 2 MB each
_GROUP_OF_CLASS = np.array(GROUP_OF, np.uint8)


def _sample_of(layers: Layers) -> np.ndarray:
    nearness = nearness_of(torch.tensor(layers.depth, dtype=torch.float32)).mul(255).round().byte().numpy()
    return np.dstack([layers.image, layers.semantic, nearness])


def simulator_frames(streets: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Samples of the built-in street in many looks, ten from each of `streets`."""
    renderer = CpuRenderer(threads=1)
    frames = []
    for _ in range(streets):
        seed = int(rng.integers(2**31))
        episode = built_in_street(seed, _FRAMES_A_STREET, most_lanes=3, dt=rng.uniform(2.4, 3.2))
        prompt = str(rng.choice(list(_PROMPT_SHARES), p=list(_PROMPT_SHARES.values())))
        stage = Stage(episode.scene, prompt, episode.seed)
        for actors in episode.frames:
            size = _SMALL_FRAME if rng.random() < _SMALL_SHARE else _LARGE_FRAME
            mount = Mount(yaw=rng.normal(0, 0.25), pitch=rng.normal(0, 0.03), fov=math.radians(rng.uniform(55, 75)))
            layers = renderer.draw(ego_shots(stage, actors, Rig(mount, size)))[0]
            frames.append(_sample_of(layers))
    return frames


@dataclass(eq=False)
class Samples:
    """Everything that the trainer draws its crops from.

    Attributes:
        photos: What the network's pictures should pass for, with `RGB` and `CLASS`.
        frames: The simulator's, with `NEARNESS` as well. With a teacher they have `TEACHER_RGB` too.
    """

    photos: list[np.ndarray]
    frames: list[np.ndarray]

    @classmethod
    def prepare(
        cls, folder: Path, streets: int, features: ResNetFeatures, rng: np.random.Generator, without: Path | None = None
    ) -> "Samples":
        """Read a folder of photos, and draw the simulator's frames.

        Args:
            folder: As `find_photos` reads it.
            streets: How many built-in streets to draw.
            features: For the probe that labels photos which have no labels.
            rng: Draws the streets and their looks.
            without: A picture that may lie in the folder and is no photo, such as the run's own preview.
        """
        paths = [path for path in find_photos(folder) if without is None or path.resolve() != without.resolve()]
        if not paths:
            raise ValueError(
                f"{folder} has no photos to train on (JPEG, PNG, WebP, BMP, TIFF or PPM, outside val and test folders)."
            )
        photos = [read_photo(path, height) for path in tqdm(paths, "Reading") for height in _PHOTO_HEIGHTS]
        frames = simulator_frames(streets, rng)
        _label_the_rest(photos, frames, features)
        return cls(photos=[np.dstack([photo.image, CLASS_OF_GROUP[photo.groups]]) for photo in photos], frames=frames)

    @classmethod
    def from_teacher(cls, folder: Path, rng: np.random.Generator) -> "Samples":
        """Read a data set that has a `render` for each frame. The renders stand in for photos."""
        split = Split(folder, "train")
        frames = []
        for number in tqdm(rng.permutation(len(split))[:_MAX_RENDERS], "Reading"):
            batch = split.batch([number])
            if batch.renders is None:
                raise ValueError(f"{folder} has no teacher's renders. Make it with --renderer.")
            render = batch.renders[0]
            height, width, _ = render.shape
            least_height, least_width = CROP
            if height < least_height or width < least_width:
                raise ValueError(
                    f"{folder} has frames of {width}×{height}, and the least is {least_width}×{least_height}."
                )
            frame = np.dstack([_sample_of(batch.sim[0]), render])
            heights = {min(wanted, height) for wanted, _ in (_SMALL_FRAME, _LARGE_FRAME)}
            frames += [_shrunk(frame, smaller) for smaller in sorted(heights)]
        return cls(photos=[np.dstack([frame[..., TEACHER_RGB], frame[..., CLASS]]) for frame in frames], frames=frames)


def _label_the_rest(photos: list[Picture], frames: list[np.ndarray], features: ResNetFeatures) -> None:
    """Give the unlabelled photos the labels of a probe, which is fitted to some labelled ones and some frames."""
    labelled = [photo for photo in photos if photo.groups is not None]
    unlabelled = [photo for photo in photos if photo.groups is None]
    if not unlabelled:
        return
    drawn = [Picture(frame[..., RGB], _GROUP_OF_CLASS[frame[..., CLASS]]) for frame in frames[::8]]
    probe = Probe(features, labelled[::3] + drawn)
    for photo in unlabelled:
        photo.groups = probe.label(photo.image, _LABEL_MARGIN)


def _shrunk(frame: np.ndarray, height: int) -> np.ndarray:
    """A sample that has a teacher's render, at a new height, and no narrower than a crop."""
    old_height, old_width, _ = frame.shape
    _, least_width = CROP
    width = max(round(old_width * height / old_height), least_width)

    def resized(channels: slice | int, method: Image.Resampling) -> np.ndarray:
        return np.asarray(Image.fromarray(frame[..., channels]).resize((width, height), method))

    image = resized(RGB, Image.Resampling.BOX)
    semantic = resized(CLASS, Image.Resampling.NEAREST)
    nearness = resized(NEARNESS, Image.Resampling.NEAREST)
    render = resized(TEACHER_RGB, Image.Resampling.BOX)
    return np.dstack([image, semantic, nearness, render])


def crops(pictures: list[np.ndarray], count: int, rng: np.random.Generator) -> np.ndarray:
    """Random crops of samples, (count, *CROP, channels). About half of them are mirrored."""
    crop_height, crop_width = CROP
    batch = []
    for number in rng.integers(len(pictures), size=count):
        picture = pictures[number]
        height, width, _ = picture.shape
        top, left = rng.integers([height - crop_height + 1, width - crop_width + 1])
        direction = rng.choice([-1, 1])
        batch.append(picture[top : top + crop_height, left : left + crop_width][:, ::direction])
    return np.stack(batch)
