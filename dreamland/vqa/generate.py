"""`dreamland vqa generate`: survey scenarios, choose balanced questions, and draw their pictures.

The questions do not depend on the renderer, the number of workers, or where a run was stopped.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from dreamland.core import checks
from dreamland.core.folders import OutputFolder
from dreamland.core.outputs import read_json, write_bytes, write_json
from dreamland.datasets.drives import DRIVE, Drives
from dreamland.jobs.pools import HERE, Map, Pool
from dreamland.renderers.generators import names_large_model
from dreamland.renderers.realtime.fingerprints import upgrade_fingerprints
from dreamland.vqa import records, writing
from dreamland.vqa.balance import Balancer, Choice
from dreamland.vqa.dynamics import measure_paths
from dreamland.vqa.kinds import KINDS, NEED_DYNAMICS, TRAINING_ONLY
from dreamland.vqa.marks import MAX_MARKS
from dreamland.vqa.painting import Painter, Picture
from dreamland.vqa.posing import pose
from dreamland.vqa.records import Question
from dreamland.vqa.sources import Source
from dreamland.vqa.survey import Still, Surveyor, still_marks
from dreamland.vqa.views import Paths, Sighting, View
from dreamland.world.actors import from_matrix
from dreamland.world.camera import check_size
from dreamland.world.episode import Episode

MAX_QUESTIONS = 2_000_000
_WAVE = 2000  # questions that are chosen at once, which bounds the memory
_FRAMES, _FEWEST_VIEWS = 6, 18  # from a scenario, if there are enough; in a wave, so that blocks can be filled


@dataclass(frozen=True)
class Settings:
    questions: int = 1000
    test: float = 0.2  # their share
    size: tuple[int, int] = (288, 512)
    types: Sequence[str] = ()  # by default, all
    per_picture: int = 8  # questions, on average
    extras: int | None = None  # by default 5, and none on recorded drives

    def __post_init__(self) -> None:
        checks.integer("The number of questions", self.questions, 1, MAX_QUESTIONS)
        checks.number("The test share", self.test, 0, 1)
        checks.integer("For marks to be legible, the frame's shorter side", min(check_size(self.size)), 144)
        checks.integer("per_picture", self.per_picture, 1, len(KINDS))
        checks.integer("extras", self.extras or 0, 0, 20)
        for kind in self.types:
            checks.choice("question type", kind, KINDS)


class Frame(NamedTuple):
    world: Path  # the episode's file
    scenario: str
    number: int
    still: Still


def _read_stills(path: Path) -> list[Still]:
    return [
        Still(from_matrix(table), [Sighting(*seen) for seen in sightings], numbers, plates)
        for table, sightings, numbers, plates in read_json(path)
    ]


class _Generation:
    def __init__(
        self, settings: Settings, source: Source, renderers: Sequence[Any], paint: Map, folder: OutputFolder
    ) -> None:
        self._settings, self._source, self._paint, self._out = settings, source, paint, folder.path
        self._folder = folder
        self._labels = [name if isinstance(name, str) and "/" not in name else "custom" for name in renderers]
        self._types = [kind for kind in KINDS if kind in (settings.types or KINDS)]
        if "identify_color" in self._types and any(map(names_large_model, renderers)):
            if settings.types:
                raise ValueError("A diffusion model repaints cars, so identify_color cannot be asked of its pictures.")
            self._types.remove("identify_color")
        self._plain = any(map(names_large_model, renderers))
        self._paths: Paths = {}
        if set(self._types) & set(NEED_DYNAMICS) and source.env == DRIVE:
            self._paths = measure_paths(source.options.get("python"))
        self.questions: list[Question] = []

    def _frames(self, survey: Map, drives: Drives, split: str, numbers: range) -> list[Frame]:
        paths = {number: self._out / "worlds" / f"{split}-{number:06d}.json" for number in numbers}
        missing = [number for number in numbers if not self._folder.has(paths[number])]
        surveyed = zip(missing, survey(missing), strict=True)
        for number, (episode, stills) in tqdm(surveyed, "Driving", len(missing), leave=False, unit="scenario"):
            episode.save(paths[number].with_suffix(".npz"))
            write_json(paths[number], [still._replace(table=still.table.tolist()) for still in stills])
        return [
            Frame(path.with_suffix(".npz"), drives.names[number], frame, still)
            for number, path in paths.items()
            for frame, still in enumerate(_read_stills(path))
        ]

    def _view(self, still: Still) -> View:
        sightings = [seen._replace(colour=None) if self._plain else seen for seen in still.sightings]
        return View.of(still.table, sightings, still.numbers, self._paths)

    def _add(self, choice: Choice, frame: Frame, split: str, renderer: int, rng: np.random.Generator) -> Picture:
        stem = self._out / "images" / f"{frame.world.stem}-{frame.number}"
        question, marks, highlighted = pose(choice, len(self.questions), stem, still_marks(frame.still), rng)
        labels = {"domain": "sim", "renderer": self._labels[renderer], "split": split, "scenario": frame.scenario}
        self.questions.append(question.labelled(world=[f"worlds/{frame.world.name}"], frame=frame.number, **labels))
        return Picture(f"images/{question.image.name}", frame.number, renderer, marks, highlighted)

    def _draw(self, pictures: dict[Path, dict[str, Picture]]) -> None:
        missing = {
            w: [p for p in own.values() if not self._folder.has(self._out / p.name)] for w, own in pictures.items()
        }
        items = ((Episode.load(world), own) for world, own in missing.items() if own)
        for files in tqdm(
            self._paint(items), "Drawing", sum(map(bool, missing.values())), leave=False, unit="scenario"
        ):
            for name, content in files.items():
                write_bytes(self._out / name, content)

    def waves(self, pool: Pool, split: str, drives: Drives, wanted: int) -> Iterator[int]:
        """Make a split's questions, and yield how many each wave added."""
        settings, rng = self._settings, np.random.default_rng([self._source.seed, split == "test"])
        types = [kind for kind in self._types if split == "train" or kind != TRAINING_ONLY]
        per_picture = min(settings.per_picture, max(len(types) // 2, 1))
        each = max(_FRAMES, math.ceil(max(wanted / per_picture, _FEWEST_VIEWS) / len(drives)))
        extras = settings.extras if settings.extras is not None else 0 if self._source.recorded else MAX_MARKS
        balancer, numbers = Balancer(rng), range(len(drives))
        with pool.open(partial(Surveyor, drives, settings.size, each, extras)) as survey:
            while wanted and numbers:
                count = math.ceil(max(min(wanted, _WAVE) / per_picture, _FEWEST_VIEWS) / each)
                frames, numbers = self._frames(survey, drives, split, numbers[:count]), numbers[count:]
                views = [self._view(frame.still) for frame in frames]
                drafts = {kind: [KINDS[kind].drafts(view) for view in views] for kind in types}
                share = min(wanted, max(_WAVE, len(views) * per_picture)) if numbers else wanted
                if not (chosen := balancer.choose(drafts, share)):
                    return
                pictures: dict[Path, dict[str, Picture]] = {}
                for choice in chosen:
                    frame = frames[choice.view]
                    # The scenario shifts the turn, so that no renderer always gets the start of a drive.
                    renderer = (frame.number + choice.view // each) % len(self._labels)
                    picture = self._add(choice, frame, split, renderer, rng)
                    pictures.setdefault(frame.world, {})[picture.name] = picture
                self._draw(pictures)
                wanted -= len(chosen)
                yield len(chosen)


def generate(
    out: Path,
    settings: Settings,
    source: Source,
    pool: Pool = HERE,
    renderers: Sequence[Any] = ("sim",),
    device: str = "auto",
) -> list[Question]:
    """Write a question set to `out`, or finish it. The `renderers` take turns."""
    checks.require("pyarrow", "vqa")
    tested = round(settings.questions * settings.test)
    splits = source.splits({"train": settings.questions - tested, "test": tested})
    job = {**records.FORMAT.header(), **asdict(settings)}
    job["drives"] = {split: drives.identity for split, (drives, _) in splits.items()}
    if source.recorded:
        job["scenarios"] = {split: drives.names for split, (drives, _) in splits.items()}
    contents = {
        f"{name} for {split}ing": files
        for split, (drives, _) in splits.items()
        for name, files in drives.input_files().items()
    }
    with (
        OutputFolder(out, "vqa generate", writing.OUTPUTS, source.files) as folder,
        pool.open(partial(Painter, renderers, settings.size, device), generator=True) as paint,
    ):
        job["renderers"] = next(paint([None]))
        generation = _Generation(settings, source, renderers, paint, folder)
        folder.resume(job, contents, manifest=records.MANIFEST, upgrade=upgrade_fingerprints)
        with tqdm(desc="Questions", total=settings.questions, unit="question") as bar:
            for split, (drives, wanted) in splits.items():
                for count in generation.waves(pool, split, drives, wanted):
                    bar.update(count)
        writing.write_set(out, generation.questions, settings.size, settings.questions)
    return generation.questions
