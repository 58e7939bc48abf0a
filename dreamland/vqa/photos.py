"""Test questions about real photos, from class labels such as CamVid's: the types that need no 3D."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from string import digits
from typing import NamedTuple

import numpy as np
import xxhash
from scipy import ndimage
from tqdm import tqdm

from dreamland.core import checks
from dreamland.core.folders import OutputFolder
from dreamland.core.outputs import write_image
from dreamland.datasets.photos import find_photos, read_photo
from dreamland.renderers.realtime.weights_file import GROUP_NAMES
from dreamland.vqa import marks, records, writing
from dreamland.vqa.balance import Balancer
from dreamland.vqa.kinds import single
from dreamland.vqa.kinds.draft import Draft, among
from dreamland.vqa.posing import pose
from dreamland.vqa.records import Question
from dreamland.vqa.views import Sighting, Thing, View

# Labels do not part touching objects, so a region counts only if it has one object's shape: a range of width over
# height, and the least share of its box that it fills. Nor do they tell cars from trucks.
_SHAPES = {"vehicle": (0.8, 2.2, 0.68), "pedestrian": (0.2, 0.55, 0.4), "cyclist": (0.25, 0.9, 0.35)}
_SMALLEST, _APART = 130, 0.03  # pixels of a frame 288 high; of the width, between centres
_READABLE, _CONTRAST = 500, 15  # pixels of a box, likewise; and their deviation, of 255
_STRETCH = 10  # photos in a row that count as one scenario
_PER_PICTURE = 2.5


class _Photo(NamedTuple):
    path: Path
    scenario: str
    view: View
    marks: list[marks.Mark]


def _regions(groups: np.ndarray) -> list[tuple[str, marks.Bounds]]:
    """The largest first."""
    found = []
    for noun, (narrowest, widest, fill) in _SHAPES.items():
        labels = ndimage.label(groups == GROUP_NAMES.index(noun), np.ones((3, 3)))[0]
        for number, (rows, columns) in enumerate(ndimage.find_objects(labels), start=1):
            region = labels[rows, columns] == number
            whole = columns.start > 0 and columns.stop < groups.shape[1] and rows.stop < len(groups)
            large = region.sum() >= _SMALLEST * (len(groups) / 288) ** 2
            if whole and large and narrowest <= region.shape[1] / len(region) <= widest and region.mean() >= fill:
                found.append((-region.sum(), noun, (columns.start, rows.start, columns.stop, rows.stop)))
    return [entry[1:] for entry in sorted(found)]


def _is_plain(image: np.ndarray, bounds: marks.Bounds) -> bool:
    """Whether a box is large enough, and has the contrast, for a person to tell what is in it."""
    patch = image[bounds[1] : bounds[3], bounds[0] : bounds[2]].mean(axis=2)
    return bool(patch.size >= _READABLE * (len(image) / 288) ** 2 and patch.std() >= _CONTRAST)


def _extreme(view: View, side: str, width: int) -> Iterator[Draft]:
    def centre(thing: Thing) -> float:
        return (thing.sighting.bounds[0] + thing.sighting.bounds[2]) / 2

    for group in combinations(view.things, min(max(len(view.things), 2), 4)):
        things = sorted(group, key=centre, reverse=side == "right")
        if abs(centre(things[0]) - centre(things[1])) > _APART * width:
            why = "; ".join(f"{thing} is {centre(thing):.0f} pixels from the left" for thing in things) + "."
            wrong = among([f"{{{number}}}" for number in range(1, len(things))])
            yield Draft(f"Which of these is farthest to the {side}?", "{0}", why, things, distractors=wrong)


def _survey(paths: Sequence[Path], size: tuple[int, int], rng: np.random.Generator) -> Iterator[_Photo]:
    for number, path in enumerate(tqdm(paths, "Reading", unit="photo")):
        picture = read_photo(path, size)
        regions = [] if picture.groups is None else _regions(picture.groups)
        plates = marks.choose([bounds for _, bounds in regions], size)
        numbers = dict(zip(plates, rng.permutation(10).tolist(), strict=False))
        seen = {n: Sighting(n + 1, regions[n][1], shows_type=_is_plain(picture.image, regions[n][1])) for n in plates}
        things = [Thing(seen[n], numbers[n], regions[n][0], np.empty(0)) for n in plates]
        if len(things) > 1:
            own = [marks.Mark(numbers[n], regions[n][1], plate) for n, plate in plates.items()]
            yield _Photo(path, f"{path.stem.rstrip(digits)}-{number // _STRETCH}", View(things, np.empty(0), {}), own)


def generate_from_photos(
    folder: Path, out: Path, count: int, size: tuple[int, int] = (288, 512), seed: int = 0
) -> list[Question]:
    """Write a test set of up to `count` questions. `images/x.jpg` has its labels in `labels/x.png`."""
    checks.require("pyarrow", "vqa")
    rng, paths = np.random.default_rng(checks.integer("seed", seed, 0)), find_photos(folder) + find_photos(folder, True)
    photos = list(_survey(sorted(paths), size, rng))
    if not photos:
        raise ValueError(f"No photo in {folder} has labels that show two vehicles, pedestrians or cyclists.")
    prints = " ".join(f"{xxhash.xxh3_64_hexdigest(photo.path.read_bytes())} {photo.marks}" for photo in photos)
    job = {**records.FORMAT.header(), "questions": count, "size": size, "seed": seed}
    job["photos"] = xxhash.xxh3_128_hexdigest(prints.encode())
    # Photos with more objects have more options and rarer classes.
    ranked = sorted(range(len(photos)), key=lambda n: (-min(len(photos[n].marks), 4), rng.random()))
    photos = [photos[number] for number in sorted(ranked[: max(round(count / _PER_PICTURE), 16)])]
    drafts = {
        "grounding": [single.grounding(photo.view) for photo in photos],
        "identify_type": [single.identify_type(photo.view) for photo in photos],
        **{f"identify_{side}most": [_extreme(p.view, side, size[1]) for p in photos] for side in ("left", "right")},
    }
    questions: list[Question] = []
    with OutputFolder(out, "vqa generate", writing.OUTPUTS, paths) as output:
        output.resume(job, manifest=records.MANIFEST)
        for choice in Balancer(rng).choose(drafts, count):
            photo = photos[choice.view]
            question, own, highlighted = pose(
                choice, len(questions), out / "images" / f"test-{choice.view:06d}", photo.marks, rng
            )
            if not output.has(question.image):
                write_image(question.image, marks.draw_marks(read_photo(photo.path, size).image, own, highlighted))
            questions.append(question.labelled(domain="real", split="test", scenario=photo.scenario))
        writing.write_set(out, questions, size, count)
    return questions
