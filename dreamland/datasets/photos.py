"""Folders of photos, with or without labels."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from string import digits

import numpy as np
from PIL import Image, ImageOps

from dreamland.renderers.realtime.weights_file import GROUPS

MAX_PIXELS = 64_000_000  # in one photo
MAX_PHOTOS = 20_000  # all are held in memory
SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp")
_HELD_OUT = {"val", "validation", "test"}


@dataclass(eq=False)
class Picture:
    image: np.ndarray  # uint8 (H, W, 3)
    groups: np.ndarray | None  # uint8 (H, W), numbers of `weights_file.GROUPS`


def find_photos(folder: Path, held_out: bool = False) -> list[Path]:
    """The photos at any depth that are for training, or else those that are `held_out` for judging.

    Folders named val, validation or test are held out, and so is the last fifth of every other sequence: the files of
    one folder whose names differ only in a last number.
    """
    if not folder.is_dir():
        raise FileNotFoundError(f"There is no folder of photos at {folder}.")
    found, sequences = [], defaultdict(list)
    for path in sorted(folder.rglob("*")):
        parts = {part.lower() for part in path.relative_to(folder).parts}
        if path.suffix.lower() in SUFFIXES and "labels" not in parts and not any(part[0] == "." for part in parts):
            sequences[path.parent, path.stem.rstrip(digits), bool(parts & _HELD_OUT)].append(path)
    for (*_, named), paths in sequences.items():
        paths.sort(key=lambda path: len(path.stem))  # so 9 comes before 10
        end = 0 if named else len(paths) - len(paths) // 5
        found += paths[end:] if held_out else paths[:end]
    if len(found) > MAX_PHOTOS:
        raise ValueError(f"{folder} has {len(found)} photos, and the limit is {MAX_PHOTOS}.")
    return found


def open_picture(path: Path) -> Image.Image:
    try:
        with Image.open(path) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise ValueError(f"{path} has more than the limit of {MAX_PIXELS:,} pixels.")
            return ImageOps.exif_transpose(picture)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:  # Pillow calls a broken PNG that
        raise ValueError(f"Cannot read the picture {path}: {error}") from error


def open_photo(path: Path) -> Image.Image:
    photo = open_picture(path)
    if photo.mode.startswith(("I", "F")):
        raise ValueError(f"{path} has 16-bit or 32-bit grey values. Photos must have 8 bits a channel.")
    return photo.convert("RGB")


def find_labels(photo: Path) -> Path | None:
    """`images/x.jpg` has its labels, if any, in `labels/x.png`. Folders and suffixes may have capitals."""
    if photo.parent.name.lower() != "images":
        return None
    folders = (photo.parent.with_name(name) for name in ("labels", "Labels", "LABELS"))
    paths = (folder / f"{photo.stem}{suffix}" for folder in folders for suffix in (".png", ".PNG"))
    return next((path for path in paths if path.exists()), None)


def read_photo(path: Path, size: int | tuple[int, int]) -> Picture:
    """A photo with its shorter side scaled to `size`, or its middle cropped and scaled to (height, width)."""
    photo = open_photo(path)
    if isinstance(size, int):
        size = (round(photo.height * size / min(photo.size)), round(photo.width * size / min(photo.size)))
    image = np.asarray(ImageOps.fit(photo, size[::-1], Image.Resampling.LANCZOS))
    if (label_path := find_labels(path)) is None:
        return Picture(image, None)
    labels = open_picture(label_path)
    values = np.asarray(labels)
    if labels.size != photo.size or values.ndim != 2 or values.max() >= len(GROUPS):
        raise ValueError(f"{label_path} must be the size of its photo, with one channel of values below {len(GROUPS)}.")
    return Picture(image, np.asarray(ImageOps.fit(labels, size[::-1], Image.Resampling.NEAREST), np.uint8))
