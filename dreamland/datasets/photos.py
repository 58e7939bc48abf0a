"""Folders of photos, with or without labels."""

import re
import warnings
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import digits

import numpy as np
from PIL import Image, ImageOps

from dreamland.datasets.label_pictures import find_labels, is_named_as_labels, looks_like_labels
from dreamland.renderers.realtime.weights_file import GROUPS

MAX_PIXELS = 64_000_000  # in one photo
MAX_PHOTOS = 20_000  # all are held in memory
SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".ppm")

_SIDECARS = (".txt", ".md", ".json", ".xml", ".csv", ".yaml", ".yml", ".ini", ".db")  # nobody expects these to be read
_HELD_OUT_FOLDER = re.compile(r"(val|valid|validation|test|testing)(\d*|[_ -]images)", re.IGNORECASE)


@dataclass(eq=False)
class Picture:
    image: np.ndarray  # uint8 (H, W, 3)
    groups: np.ndarray | None  # uint8 (H, W), numbers of `weights_file.GROUPS`


def find_photos(folder: Path, held_out: bool = False) -> list[Path]:
    """The photos at any depth that are for training, or else those that are `held_out` for judging.

    Folders with names such as val or test are held out, and so is the last fifth of every other sequence: the files of
    one folder whose names differ only in a last number. Label pictures are not photos. Warnings count what is left out.
    """
    if not folder.is_dir():
        raise FileNotFoundError(f"There is no folder of photos at {folder}.")
    candidates = []
    label_pictures = []
    unread = []
    for path in sorted(_files_within(folder)):
        if path.suffix.lower() not in SUFFIXES or not path.is_file():
            unread.append(path)
        elif is_named_as_labels(path.relative_to(folder)):
            label_pictures.append(path)
        else:
            candidates.append(path)

    chosen = _choose(folder, candidates, held_out)
    if len(chosen) > MAX_PHOTOS:
        raise ValueError(f"{folder} has {len(chosen)} photos, and the limit is {MAX_PHOTOS}.")
    unnamed_labels = {path for path in candidates if looks_like_labels(path, MAX_PIXELS)}
    photos = [path for path in candidates if path not in unnamed_labels]
    _warn_of_unread_files(folder, unread)
    _warn_of_unused_labels(folder, [*label_pictures, *sorted(unnamed_labels)], photos)
    return _choose(folder, photos, held_out)


def _files_within(root: Path) -> Iterator[Path]:
    """All that is neither hidden nor a folder, at any depth. Links are followed, and each folder is entered once."""
    seen = set(root.resolve().parents)  # a link to one of these would bring in the root's neighbours
    waiting = deque([root])
    while waiting:
        folder = waiting.popleft()
        if folder.resolve() in seen:
            continue
        seen.add(folder.resolve())
        for path in sorted(folder.iterdir()):
            if path.name.startswith("."):
                continue
            if not path.is_dir():
                yield path
            elif path.is_symlink():
                waiting.append(path)  # last, so that a folder that is here under its own name goes by that
            else:
                waiting.appendleft(path)


def _choose(folder: Path, photos: Sequence[Path], held_out: bool) -> list[Path]:
    """One side of the split that `find_photos` describes."""
    sequences = defaultdict(list)
    for path in photos:
        sequences[path.parent, path.stem.rstrip(digits)].append(path)
    chosen = []
    for (parent, _), paths in sequences.items():
        paths.sort(key=lambda path: len(path.stem))  # so 9 comes before 10
        if any(_HELD_OUT_FOLDER.fullmatch(name) for name in parent.relative_to(folder).parts):
            first_held_out = 0
        else:
            first_held_out = len(paths) - len(paths) // 5
        chosen += paths[first_held_out:] if held_out else paths[:first_held_out]
    return chosen


def _warn_of_unread_files(folder: Path, paths: Sequence[Path]) -> None:
    kinds: Counter[str] = Counter()
    for path in paths:
        if not path.exists():
            kinds["broken links"] += 1
        elif path.suffix.lower() not in _SIDECARS:
            kinds[path.suffix.lower() or "without a suffix"] += 1
    if kinds:
        counts = ", ".join(f"{kind}: {count}" for kind, count in kinds.most_common())
        warnings.warn(
            f"{kinds.total()} of the files in {folder} cannot be read as photos and are left out ({counts}). "
            "Photos are JPEG, PNG, WebP, BMP, TIFF or PPM files.",
            stacklevel=3,
        )


def _warn_of_unused_labels(folder: Path, label_pictures: Sequence[Path], photos: Sequence[Path]) -> None:
    if not label_pictures:
        return
    used = {labels.resolve() for labels in map(find_labels, photos) if labels}
    unused = [path for path in label_pictures if path.resolve() not in used]
    if unused:
        warnings.warn(
            f"{len(unused)} of the pictures in {folder} seem to be labels, masks or depth maps, and are left out, "
            f"such as {unused[0].relative_to(folder)}. To use labels with CamVid's values, put those of images/x.jpg "
            "in labels/x.png.",
            stacklevel=3,
        )


def open_picture(path: Path) -> Image.Image:
    """A picture in its own mode, turned upright.

    Raises:
        ValueError: It is broken, or has more than `MAX_PIXELS`.
    """
    try:
        with Image.open(path) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise ValueError(f"{path} has more than the limit of {MAX_PIXELS:,} pixels.")
            return ImageOps.exif_transpose(picture)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:  # Pillow calls a broken PNG that
        raise ValueError(f"Cannot read the picture {path}: {error}") from error


def open_photo(path: Path) -> Image.Image:
    """Like `open_picture`, as RGB."""
    photo = open_picture(path)
    if photo.mode.startswith(("I", "F")):
        raise ValueError(f"{path} has 16-bit or 32-bit grey values. Photos must have 8 bits a channel.")
    return photo.convert("RGB")


def read_photo(path: Path, size: int | tuple[int, int]) -> Picture:
    """A photo and its labels, if it has any.

    Args:
        path: The photo.
        size: The pixels to which its shorter side is scaled; or a (height, width), for its middle cropped and scaled.
    """
    photo = open_photo(path)
    if isinstance(size, int):
        height = round(photo.height * size / min(photo.size))
        width = round(photo.width * size / min(photo.size))
    else:
        height, width = size
    image = np.asarray(ImageOps.fit(photo, (width, height), Image.Resampling.LANCZOS))
    labels_path = find_labels(path)
    if labels_path is None:
        return Picture(image, groups=None)
    labels = _open_labels(labels_path, photo)
    return Picture(image, groups=np.asarray(ImageOps.fit(labels, (width, height), Image.Resampling.NEAREST)))


def _open_labels(path: Path, photo: Image.Image) -> Image.Image:
    """A photo's labels, as one channel of bytes."""
    labels = open_picture(path)
    if labels.size != photo.size:
        raise ValueError(f"{path} is {labels.width}×{labels.height}, and its photo is {photo.width}×{photo.height}.")
    if len(labels.getbands()) > 1:
        values = np.asarray(labels.convert("RGB"))
        if (values != values[..., :1]).any():
            raise ValueError(f"{path} is in colour. Labels are one channel of values below {len(GROUPS)}.")
        values = values[..., 0]
    else:
        values = np.asarray(labels)
    if values.max() >= len(GROUPS):
        raise ValueError(
            f"{path} has the value {values.max()}, and labels have CamVid's values, below {len(GROUPS)}. "
            "Convert the labels, or move them out of the folder to do without."
        )
    return Image.fromarray(values.astype(np.uint8))
