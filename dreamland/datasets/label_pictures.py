"""Telling label pictures from photos, and finding a photo's labels, in the layouts that data sets come in."""

import re
from pathlib import Path, PurePath

from PIL import Image

# A folder's name says what it holds only if every word of it is in these lists, or is a number. So "train_labels" and
# "gtFine" hold labels, while "photos with labels" does not.
_LABEL = r"labels?|labell?ed approved|masks?|annot|annotations?|ann|gt|ground ?truth"
_TASK = r"segmentations?|semantics?|instances?|panoptic|depths?|disparity"  # these may name a whole data set too
_PHOTO = r"images?|imgs?|photos?|frames?|jpe?g|png|rgb"
_SPLIT = r"train|training|val|valid|validation|test|testing"
_FILLER = r"dir|full|fine|coarse|class|object|seg|colou?r|maps?|ids?|\d+"
_ANY_WORDS = rf"(?:(?:{_LABEL}|{_TASK}|{_PHOTO}|{_SPLIT}|{_FILLER}) )*"

_LABELS_FOLDER = re.compile(rf"{_ANY_WORDS}(?:{_LABEL}) {_ANY_WORDS}")
_TASK_FOLDER = re.compile(rf"{_ANY_WORDS}(?:{_TASK}) {_ANY_WORDS}")
_PHOTOS_FOLDER = re.compile(rf"{_ANY_WORDS}(?:{_PHOTO}) {_ANY_WORDS}")
_LABELS_FILE = re.compile(rf" (?:{_LABEL}|{_TASK}|seg) (?:(?:train|colou?r|maps?|ids?) )*$")

_MOST_CLASSES = 64  # a grey or palette photo has more values than this
_DEEPEST_PHOTO = 4  # folders, from the one that has its labels' folder beside it


def _words(name: str) -> str:
    """A name's words in lower case, each followed by a space: "gtFine" gives "gt fine "."""
    # Words part at a capital, and before the "annot" of "trainannot".
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z]|annot)|(?<=[A-Z])(?=[A-Z][a-z]|ANNOT)", " ", name)
    return "".join(f"{word} " for word in re.findall(r"\d+|[^\W\d_]+", spaced.lower()))


def is_named_as_labels(path: PurePath) -> bool:
    """Whether a picture's path, within the user's folder, marks it as labels, a mask or a depth map."""
    in_task_folder = False
    for folder in map(_words, path.parent.parts):
        if _LABELS_FOLDER.fullmatch(folder):
            return True
        if _TASK_FOLDER.fullmatch(folder):
            in_task_folder = True
        elif _PHOTOS_FOLDER.fullmatch(folder):
            in_task_folder = False
    if path.suffix.lower() in (".jpg", ".jpeg"):
        return False  # labels are not stored with loss, and "mustang_gt.jpg" is a photo
    return in_task_folder or bool(_LABELS_FILE.search(_words(path.stem)))


def looks_like_labels(path: Path, max_pixels: int) -> bool:
    """Whether a file is a PNG of one channel with few values. One that is broken or too large is left to its reader."""
    try:
        with Image.open(path, formats=["PNG"]) as picture:
            if picture.mode not in ("1", "L", "P") or picture.width * picture.height > max_pixels:
                return False
            return picture.getcolors(_MOST_CLASSES) is not None
    except (OSError, SyntaxError, Image.DecompressionBombError):
        return False


def find_labels(photo: Path) -> Path | None:
    """The PNG of a photo's labels, if it has one. Folders and suffixes may have capitals.

    It has the photo's name, and one folder on its path differs: `labels` for `images`, `train_labels` for `train` or
    `train_images`, or `trainannot` for `train`. Masks under other names seldom use CamVid's values, and are not read.
    """
    photo = photo.absolute()
    for folder in photo.parents[:-1][:_DEEPEST_PHOTO]:
        for name in _labels_folders(folder.name):
            for suffix in (".png", ".PNG"):
                path = folder.with_name(name) / photo.relative_to(folder).with_suffix(suffix)
                if path.is_file():
                    return path
    return None


def _labels_folders(name: str) -> list[str]:
    """What the folder may be called that holds the labels for the photos' folder `name`."""
    names = [f"{name}annot", f"{name}_labels"]
    for labels in ("labels", "Labels", "LABELS"):
        renamed = re.sub("images", labels, name, flags=re.IGNORECASE)
        if renamed != name:
            names.append(renamed)
    return names
