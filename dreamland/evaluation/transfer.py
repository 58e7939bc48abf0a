"""What frames teach about the real world: a segmenter learns from them alone, and is scored on real video."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from string import digits
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps
from tqdm import tqdm

from dreamland.core import checks
from dreamland.core.formats import JsonObject
from dreamland.datasets.drives import Drives
from dreamland.datasets.photos import find_labels, find_photos, read_photo
from dreamland.evaluation import metrics
from dreamland.evaluation.scoring import evenly_spaced
from dreamland.evaluation.segmenter import CLASSES, IGNORED, SIZE, Labelled, segment, taught
from dreamland.renderers.pipeline import Pipeline
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.realtime.weights_file import GROUP_NAMES, GROUP_OF
from dreamland.renderers.replay import episode_shots
from dreamland.renderers.scenery.stage import Stage
from dreamland.renderers.viewpoints import Viewpoints
from dreamland.world.camera import Rig
from dreamland.world.layers import to_numpy

SEEDS = 3
PHOTOS = "real photos"  # the row that all others are measured against
_MOST_FOLDS = 3
_CLASS_OF_GROUP = {
    "sky": "sky",
    "building": "building",
    "road": "road",
    "pavement": "pavement",
    "tree": "plants",
    "vehicle": "vehicle",
    "pedestrian": "person",
    "cyclist": "person",
}
_LABEL_OF_GROUP = np.array(
    [CLASSES.index(_CLASS_OF_GROUP[name]) if name in _CLASS_OF_GROUP else IGNORED for name in GROUP_NAMES], np.uint8
)
_LABEL_OF_CLASS = _LABEL_OF_GROUP[GROUP_OF]


class Fold(NamedTuple):
    """Photos to score on, and the rest, from which the segmenter that sets the standard learns."""

    test: list[Path]
    train: list[Path]


class DecodedFold(NamedTuple):
    """A `Fold` whose photos and labels have been read."""

    test: Labelled
    train: Labelled


def labelled_photos(folder: Path) -> list[Path]:
    """All the photos in a folder that have labels, held out or not."""
    return [path for path in find_photos(folder) + find_photos(folder, held_out=True) if find_labels(path)]


def _video_of(photo: Path) -> str:
    """Its name without the last number, wherever it lies: a `val` folder may continue a video of `train`.

    If its name is only a number, it is its folder's name.
    """
    return photo.stem.rstrip(digits).rstrip("_-. ") or photo.parent.name


def folds_of(folder: Path, videos: Collection[str] = ()) -> dict[str, Fold]:
    """Split labelled photos so that no video is both learnt from and scored on.

    Args:
        folder: As `find_photos` reads it. If it has only one video, the held-out photos are the test.
        videos: Those to score on; by default, all. More than three are dealt into three folds.

    Returns:
        The folds, by the names of their videos.
    """
    photos = labelled_photos(folder)
    by_video = defaultdict(list)
    for photo in photos:
        by_video[_video_of(photo)].append(photo)
    names = sorted({checks.choice("video", name, by_video) for name in videos} or by_video)
    if len(by_video) > 1:
        count = min(len(names), _MOST_FOLDS)
        hands = [names[first::count] for first in range(count)]
        tests = {_title(hand): {photo for name in hand for photo in by_video[name]} for hand in hands}
    else:
        tests = {"held-out photos": set(find_photos(folder, held_out=True))}
    folds = {
        title: Fold(test=[path for path in photos if path in test], train=[path for path in photos if path not in test])
        for title, test in tests.items()
    }
    if not all(fold.test and fold.train for fold in folds.values()):
        raise ValueError(
            f"The transfer score needs labelled photos (images/x.jpg, labels/x.png) in {folder}: of two videos or "
            "more, or of one with some held out."
        )
    return folds


def _title(videos: Sequence[str]) -> str:
    return videos[0] if len(videos) == 1 else f"{videos[0]} and {len(videos) - 1} more"


def read_labelled(photos: Sequence[Path]) -> Labelled:
    """Labelled photos, with their middles cropped and scaled to the segmenter's size."""
    pictures = [read_photo(path, SIZE) for path in tqdm(photos, "Reading", unit="photo")]
    images = np.stack([picture.image for picture in pictures])
    return Labelled(images, _LABEL_OF_GROUP[np.stack([np.asarray(picture.groups) for picture in pictures])])


def read_folds(folds: Mapping[str, Fold]) -> dict[str, DecodedFold]:
    """A photo is decoded once, for all the folds."""
    paths = sorted({path for fold in folds.values() for path in fold.test + fold.train})
    row_of = {path: row for row, path in enumerate(paths)}
    everything = read_labelled(paths)

    def part(photos: list[Path]) -> Labelled:
        rows = [row_of[path] for path in photos]
        return Labelled(everything.images[rows], everything.labels[rows])

    return {name: DecodedFold(test=part(fold.test), train=part(fold.train)) for name, fold in folds.items()}


def _fitted(picture: np.ndarray, method: Image.Resampling) -> np.ndarray:
    """Cropped and scaled as a photo is."""
    height, width = SIZE
    return np.asarray(ImageOps.fit(Image.fromarray(picture), (width, height), method))


def draw_lessons(drives: Drives, pipelines: Mapping[str, Pipeline], rig: Rig, frames: int) -> dict[str, Labelled]:
    """The same `frames` evenly spaced moments of each drive, through each of the pipelines."""
    images: dict[str, list[np.ndarray]] = {name: [] for name in pipelines}
    classes = []
    with closing(CpuRenderer()) as renderer:
        for number in tqdm(range(len(drives)), "Drawing", unit="episode"):
            episode = drives[number]
            shots = episode_shots(Stage.of(episode), episode, rig)
            chosen = [shots[step][0] for step in evenly_spaced(0, len(episode.frames) - 1, frames)]
            layers = renderer.draw(chosen)
            classes += [_fitted(semantic, Image.Resampling.NEAREST) for semantic in layers.semantic]
            for name, pipeline in pipelines.items():
                painted = to_numpy(
                    pipeline(layers, [episode.prompt] * frames, [episode.seed] * frames, Viewpoints.of(chosen))
                )
                images[name] += [_fitted(image, Image.Resampling.LANCZOS) for image in painted]
    labels = _LABEL_OF_CLASS[np.stack(classes)]
    return {name: Labelled(np.stack(images[name]), labels) for name in pipelines}


def _ious(lessons: Labelled, tests: Sequence[Labelled], steps: int, seed: int, device: str) -> np.ndarray:
    """(tests, classes) for one segmenter. A class that a test does not show has NaN."""
    segmenter = taught(lessons, steps, seed, device)
    ious = np.full((len(tests), len(CLASSES)), np.nan)
    for row, test in zip(ious, tests, strict=True):
        known = test.labels != IGNORED
        read = segment(segmenter, test.images, device)
        for number, value in metrics.iou(metrics.confusion(test.labels[known], read[known], len(CLASSES))).items():
            row[number] = value
    return ious


def _summary(ious: np.ndarray, folds: Collection[str]) -> JsonObject:
    """Of an array (seeds, folds, classes)."""
    mious = np.nanmean(ious, axis=2)
    shown = np.flatnonzero(np.isfinite(ious).any(axis=(0, 1)))
    return {
        "miou": float(mious.mean()),
        "seeds": mious.mean(axis=1).tolist(),
        "folds": dict(zip(folds, mious.mean(axis=0).tolist(), strict=True)),
        "iou": {CLASSES[number]: float(np.nanmean(ious[..., number])) for number in shown},
    }


def transfer(lessons: Mapping[str, Labelled], folds: Mapping[str, DecodedFold], steps: int, device: str) -> JsonObject:
    """Score what each set of `lessons` teaches, beside what the photos themselves do, over `SEEDS` seeds.

    Returns:
        The steps, the number of photos in each fold, and `results` by name. Each has its mean IoU, overall and by seed,
        fold and class, and its `share` of the photos' own.
    """
    tests = [fold.test for fold in folds.values()]
    ious = {name: np.zeros((SEEDS, len(folds), len(CLASSES))) for name in (PHOTOS, *lessons)}
    with tqdm(desc="Teaching", total=SEEDS * (len(folds) + len(lessons)), unit="segmenter") as bar:
        for seed in range(SEEDS):
            for number, fold in enumerate(folds.values()):
                (ious[PHOTOS][seed, number],) = _ious(fold.train, [fold.test], steps, seed, device)
                bar.update()
            for name, frames in lessons.items():
                ious[name][seed] = _ious(frames, tests, steps, seed, device)
                bar.update()
    results = {name: _summary(values, folds) for name, values in ious.items()}
    standard = results[PHOTOS]["miou"]
    return {
        "steps": steps,
        "photos": {name: len(fold.test.images) for name, fold in folds.items()},
        "results": {name: result | {"share": result["miou"] / standard} for name, result in results.items()},
    }
