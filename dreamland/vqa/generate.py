"""`dreamland vqa generate`: survey scenarios, choose balanced questions, and draw their pictures.

The questions do not depend on the renderer, the number of workers, or where a run was stopped.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from dreamland.core import checks
from dreamland.core.folders import OutputFolder
from dreamland.core.outputs import write_bytes
from dreamland.datasets.drives import DRIVE, Drives
from dreamland.jobs.pools import HERE, Pool, Workers
from dreamland.renderers.generators import RendererChoice, names_large_model
from dreamland.renderers.realtime.fingerprints import upgrade_fingerprints
from dreamland.vqa import records, writing
from dreamland.vqa.actions import Paths, city_car_paths, measure_paths
from dreamland.vqa.balance import Balancer, Selection
from dreamland.vqa.marks import MAX_MARKS
from dreamland.vqa.painting import Painter, PictureOrder
from dreamland.vqa.question_types import NEED_PATHS, QUESTION_TYPES, TRAINING_ONLY
from dreamland.vqa.records import Question
from dreamland.vqa.situations import Situation
from dreamland.vqa.sources import Source, Split
from dreamland.vqa.survey import MarkedFrame, Surveyor, read_marked_frames, write_marked_frames
from dreamland.vqa.wording import word_question
from dreamland.world.camera import check_size
from dreamland.world.episode import Episode

MAX_QUESTIONS = 2_000_000
_ROUND_QUESTIONS = 2000  # that are chosen at once, which bounds the memory
_ROUND_FRAMES = 18  # at least, so that blocks can be filled
_SCENARIO_FRAMES = 6  # if there are enough scenarios; otherwise more


@dataclass(frozen=True)
class Settings:
    """What a question set holds.

    Attributes:
        questions: How many.
        test: The share of them that comes from test scenarios.
        size: The pictures' height and width.
        types: The names of the question types. By default, all.
        per_picture: Questions, on average.
        extras: The bystanders that are added to each frame. By default 5, or none on recorded drives and in
            a city's traffic.
    """

    questions: int = 1000
    test: float = 0.2
    size: tuple[int, int] = (288, 512)
    types: Sequence[str] = ()
    per_picture: int = 8
    extras: int | None = None

    def __post_init__(self) -> None:
        checks.integer("The number of questions", self.questions, 1, MAX_QUESTIONS)
        checks.number("The test share", self.test, 0, 1)
        checks.integer("For marks to be legible, the frame's shorter side", min(check_size(self.size)), 144)
        checks.integer("per_picture", self.per_picture, 1, len(QUESTION_TYPES))
        checks.integer("extras", self.extras or 0, 0, 20)
        for name in self.types:
            checks.choice("question type", name, QUESTION_TYPES)


class _StoredFrame(NamedTuple):
    """A marked frame, and where it comes from."""

    marked: MarkedFrame
    scenario: str
    episode_file: Path
    number: int  # among that file's frames


def _renderer_label(renderer: RendererChoice) -> str:
    return renderer if isinstance(renderer, str) and "/" not in renderer else "custom"


class _SetBuilder:
    """Makes a set's questions and pictures, in rounds. It skips the driving and drawing that its folder already has."""

    def __init__(
        self,
        settings: Settings,
        source: Source,
        renderers: Sequence[RendererChoice],
        painters: Workers[Painter],
        folder: OutputFolder,
    ) -> None:
        self._settings = settings
        self._source = source
        self._renderers = renderers
        self._painters = painters
        self._folder = folder
        self.questions: list[Question] = []

        self._types = [name for name in QUESTION_TYPES if not settings.types or name in settings.types]
        self._repaints_cars = any(names_large_model(renderer) for renderer in renderers)
        if self._repaints_cars and "identify_color" in self._types:
            if settings.types:
                raise ValueError("A diffusion model repaints cars, so identify_color cannot be asked of its pictures.")
            self._types.remove("identify_color")
        self._paths: Paths = {}
        if source.env == DRIVE and set(self._types) & set(NEED_PATHS):
            self._paths = measure_paths(source.options.get("python"))
        elif source.is_city_traffic:
            self._paths = city_car_paths()
        default_bystanders = 0 if source.recorded or source.is_city_traffic else MAX_MARKS
        self._bystanders = default_bystanders if settings.extras is None else settings.extras

    def add_split(self, pool: Pool, split_name: str, split: Split) -> Iterator[int]:
        """Make a split's questions, and yield how many each round added."""
        rng = np.random.default_rng([self._source.seed, 1 if split_name == "test" else 0])
        balancer = Balancer(rng)
        types = [name for name in self._types if split_name == "train" or name != TRAINING_ONLY]
        per_picture = min(self._settings.per_picture, max(len(types) // 2, 1))

        def frames_for(question_count: int) -> float:
            return max(question_count / per_picture, _ROUND_FRAMES)

        remaining = split.question_count
        unused_scenarios = range(len(split.drives))
        scenario_frames = max(_SCENARIO_FRAMES, math.ceil(frames_for(remaining) / len(split.drives)))
        start_surveyor = partial(Surveyor, split.drives, self._settings.size, scenario_frames, self._bystanders)
        with pool.open(start_surveyor) as surveyors:
            while remaining and unused_scenarios:
                scenario_count = math.ceil(frames_for(min(remaining, _ROUND_QUESTIONS)) / scenario_frames)
                frames = self._survey(surveyors, split.drives, split_name, unused_scenarios[:scenario_count])
                unused_scenarios = unused_scenarios[scenario_count:]

                situations = [self._situation(frame.marked) for frame in frames]
                drafts = {name: [QUESTION_TYPES[name].drafts(situation) for situation in situations] for name in types}
                wanted = remaining
                if unused_scenarios:
                    wanted = min(remaining, max(_ROUND_QUESTIONS, len(frames) * per_picture))
                selections = balancer.choose(drafts, wanted)
                if not selections:
                    return

                orders: dict[Path, dict[str, PictureOrder]] = defaultdict(dict)
                for selection in selections:
                    frame = frames[selection.situation]
                    # The scenario shifts the turn, so that no renderer always gets the start of a drive.
                    renderer = (frame.number + selection.situation // scenario_frames) % len(self._renderers)
                    order = self._add_question(selection, frame, split_name, renderer, rng)
                    orders[frame.episode_file][order.name] = order
                self._draw(orders)
                remaining -= len(selections)
                yield len(selections)

    def _survey(
        self, surveyors: Workers[Surveyor], drives: Drives, split_name: str, scenarios: range
    ) -> list[_StoredFrame]:
        """The marked frames of some scenarios, which are indices into `drives`."""
        paths = {scenario: self._folder.path / "worlds" / f"{split_name}-{scenario:06d}.json" for scenario in scenarios}
        missing = [scenario for scenario in scenarios if not self._folder.has(paths[scenario])]
        results = tqdm(surveyors(missing), "Driving", total=len(missing), leave=False, unit="scenario")
        for scenario, (episode, marked_frames) in zip(missing, results, strict=True):
            episode.save(paths[scenario].with_suffix(".npz"))
            write_marked_frames(paths[scenario], marked_frames)
        return [
            _StoredFrame(marked, drives.names[scenario], episode_file=path.with_suffix(".npz"), number=number)
            for scenario, path in paths.items()
            for number, marked in enumerate(read_marked_frames(path))
        ]

    def _situation(self, frame: MarkedFrame) -> Situation:
        sightings = frame.sightings
        if self._repaints_cars:
            sightings = [sighting._replace(colour=None) for sighting in sightings]
        return Situation.of(frame.actors, sightings, frame.numbers, self._paths)

    def _add_question(
        self, selection: Selection, frame: _StoredFrame, split_name: str, renderer: int, rng: np.random.Generator
    ) -> PictureOrder:
        """Add a question to the set, and return the picture that it needs."""
        image = self._folder.path / "images" / f"{frame.episode_file.stem}-{frame.number}.png"
        worded = word_question(selection, str(len(self.questions)), image, frame.marked.marks, rng)
        question = worded.question.labelled(
            domain="sim",
            renderer=_renderer_label(self._renderers[renderer]),
            split=split_name,
            scenario=frame.scenario,
            world=[f"worlds/{frame.episode_file.name}"],
            frame=frame.number,
        )
        self.questions.append(question)
        return PictureOrder(f"images/{question.image.name}", frame.number, renderer, worded.marks, worded.highlighted)

    def _draw(self, orders: Mapping[Path, Mapping[str, PictureOrder]]) -> None:
        """Draw the pictures that are missing. The orders are by episode file, and then by name."""
        missing: dict[Path, list[PictureOrder]] = defaultdict(list)
        for episode_file, episode_orders in orders.items():
            for order in episode_orders.values():
                if not self._folder.has(self._folder.path / order.name):
                    missing[episode_file].append(order)
        items = ((Episode.load(episode_file), missing[episode_file]) for episode_file in missing)
        for files in tqdm(self._painters(items), "Drawing", total=len(missing), leave=False, unit="scenario"):
            for name, content in files.items():
                write_bytes(self._folder.path / name, content)


def generate(
    out: Path,
    settings: Settings,
    source: Source,
    pool: Pool = HERE,
    renderers: Sequence[RendererChoice] = ("sim",),
    device: str = "auto",
) -> list[Question]:
    """Write a question set, or finish it.

    Args:
        out: Its folder.
        settings: What it holds.
        source: Where its scenes come from.
        pool: Where scenarios are driven and drawn.
        renderers: Each as an env's `renderer` option takes it. They take turns.
        device: As an env's option.

    Returns:
        The questions, those for training first.
    """
    checks.require("pyarrow", "vqa")
    test_count = round(settings.questions * settings.test)
    splits = source.splits({"train": settings.questions - test_count, "test": test_count})
    job = records.FORMAT.header() | asdict(settings)
    job["drives"] = {name: split.drives.identity for name, split in splits.items()}
    if source.recorded:
        job["scenarios"] = {name: split.drives.names for name, split in splits.items()}
    contents = {
        f"{input_name} for {split_name}ing": files
        for split_name, split in splits.items()
        for input_name, files in split.drives.input_files().items()
    }
    with (
        OutputFolder(out, "vqa generate", writing.OUTPUTS, source.files) as folder,
        pool.open(partial(Painter, renderers, settings.size, device), generator=True) as painters,
    ):
        job["renderers"] = painters.ask(Painter.fingerprints)
        builder = _SetBuilder(settings, source, renderers, painters, folder)
        folder.resume(job, contents, manifest=records.MANIFEST, upgrade=upgrade_fingerprints)
        with tqdm(desc="Questions", total=settings.questions, unit="question") as progress:
            for name, split in splits.items():
                for count in builder.add_split(pool, name, split):
                    progress.update(count)
        writing.write_set(out, builder.questions, settings.size, settings.questions)
    return builder.questions
