"""`dreamland vqa generate`: survey scenarios, choose balanced questions, and draw their pictures.

The questions do not depend on the renderer, the number of workers, or where a run was stopped.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from dreamland.core import checks
from dreamland.core.folders import OutputFolder
from dreamland.datasets.drives import DRIVE
from dreamland.jobs.pools import HERE, Pool, Workers
from dreamland.renderers.generators import RendererChoice, names_large_model
from dreamland.renderers.realtime.fingerprints import upgrade_fingerprints
from dreamland.vqa import records, writing
from dreamland.vqa.actions import Paths, city_car_paths, measure_paths
from dreamland.vqa.balance import Balancer, Selection
from dreamland.vqa.boxes_only import with_boxes_guesses
from dreamland.vqa.exhibits import Exhibit, Showing, read_exhibits, write_exhibits
from dreamland.vqa.painting import Painter, PictureOrder, draw_missing, write_orders
from dreamland.vqa.question_types import NEED_PATHS, QUESTION_TYPES, TRAINING_ONLY
from dreamland.vqa.records import Question
from dreamland.vqa.situations import Situation
from dreamland.vqa.sources import CITY_DRIVE, Source, Split
from dreamland.vqa.survey import Brief, Surveyor
from dreamland.vqa.wording import word_question
from dreamland.world.camera import check_size
from dreamland.world.episode import Episode

MAX_QUESTIONS = 2_000_000
_ROUND_QUESTIONS = 2000  # that are chosen at once, which bounds the memory
_ROUND_MOMENTS = 18  # at least, so that blocks can be filled
_SCENARIO_MOMENTS = 6  # at most, if there are enough scenarios
# A split is spread over this many scenarios before any gives a second moment. Other drives cost more than a city's.
_CITY_SCENARIOS = {"train": 30, "test": 60}
_OTHER_SCENARIOS = 20
# The share of the moments that gets each exhibit. Those of many pictures are kept few, so that questions share them.
# A moment whose theme is motion has a clip in any case.
_SHOWINGS = {Showing.MARKED: 1.0, Showing.PLAIN: 1.0, Showing.CLIP: 0.1, Showing.SURROUND: 0.2}


@dataclass(frozen=True)
class Settings:
    """What a question set holds.

    Attributes:
        questions: How many.
        test: The share of them that comes from test scenarios.
        size: The pictures' height and width.
        types: The names of the question types. By default, all.
        per_picture: Questions about one moment, on average.
        extras: The most bystanders that are added to a frame. With any, there are no questions about clips.
        exports: Whether the files for other trainers are written too.
    """

    questions: int = 1000
    test: float = 0.2
    size: tuple[int, int] = (288, 512)
    types: Sequence[str] = ()
    per_picture: int = 8
    extras: int = 0
    exports: bool = True

    def __post_init__(self) -> None:
        checks.integer("The number of questions", self.questions, 1, MAX_QUESTIONS)
        checks.number("The test share", self.test, 0, 1)
        checks.integer("For marks to be legible, the frame's shorter side", min(check_size(self.size)), 144)
        checks.integer("per_picture", self.per_picture, 1, len(QUESTION_TYPES))
        checks.integer("extras", self.extras, 0, 20)
        for name in self.types:
            checks.choice("question type", name, QUESTION_TYPES)


class _StoredExhibit(NamedTuple):
    """An exhibit, and where it comes from."""

    exhibit: Exhibit
    situation: Situation
    scenario: int  # an index into its split's drives
    episode_file: Path


def renderer_label(renderer: RendererChoice) -> str:
    """What a question's record calls its renderer."""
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
        if source.env_id == DRIVE and set(self._types) & set(NEED_PATHS):
            self._paths = measure_paths(source.options.get("python"))
        elif source.env_id == CITY_DRIVE:
            self._paths = city_car_paths()

    def add_split(self, pool: Pool, split_name: str, split: Split) -> Iterator[int]:
        """Make a split's questions, and yield how many each round added."""
        rng = np.random.default_rng([self._source.seed, 1 if split_name == "test" else 0])
        balancer = Balancer(rng)
        types = {name: QUESTION_TYPES[name] for name in self._types if split_name == "train" or name != TRAINING_ONLY}
        per_moment = min(self._settings.per_picture, max(len(types) // 2, 1))

        def moments_for(question_count: int) -> float:
            return max(question_count / per_moment, _ROUND_MOMENTS)

        remaining = split.question_count
        unused_scenarios = range(len(split.drives))
        brief = self._brief(split_name, split, moments_for(remaining), {own.showing for own in types.values()})
        with pool.open(partial(Surveyor, split, brief)) as surveyors:
            while remaining and unused_scenarios:
                scenario_count = math.ceil(moments_for(min(remaining, _ROUND_QUESTIONS)) / brief.moments)
                exhibits = self._survey(surveyors, split, split_name, unused_scenarios[:scenario_count])
                unused_scenarios = unused_scenarios[scenario_count:]

                drafts = {
                    name: [own.drafts(one.situation) if one.exhibit.showing == own.showing else () for one in exhibits]
                    for name, own in types.items()
                }
                wanted = min(remaining, _ROUND_QUESTIONS) if unused_scenarios else remaining
                selections = balancer.choose(drafts, wanted)
                if not selections:
                    return

                orders: dict[Path, dict[str, PictureOrder]] = defaultdict(dict)
                for selection in selections:
                    stored = exhibits[selection.situation]
                    for order in self._add_question(selection, stored, split, split_name, rng):
                        orders[stored.episode_file][order.name] = order
                self._draw({path: list(own.values()) for path, own in orders.items()}, split)
                remaining -= len(selections)
                yield len(selections)

    def _brief(self, split_name: str, split: Split, moment_count: float, showings: set[Showing]) -> Brief:
        spread = _CITY_SCENARIOS[split_name] if split.traffic_options else _OTHER_SCENARIOS
        moments = min(max(int(moment_count / spread), 1), _SCENARIO_MOMENTS)
        most_common = max((_SHOWINGS[showing] for showing in showings), default=1.0)
        return Brief(
            size=self._settings.size,
            moments=max(moments, math.ceil(moment_count / len(split.drives))),
            bystanders=self._settings.extras,
            showings={showing: share / most_common for showing, share in _SHOWINGS.items() if showing in showings},
        )

    def _survey(
        self, surveyors: Workers[Surveyor], split: Split, split_name: str, scenarios: range
    ) -> list[_StoredExhibit]:
        """The exhibits of some scenarios, which are indices into the split's drives."""
        paths = {scenario: self._folder.path / "worlds" / f"{split_name}-{scenario:06d}.npz" for scenario in scenarios}
        missing = [scenario for scenario in scenarios if not self._folder.has(paths[scenario].with_suffix(".json"))]
        surveys = surveyors(missing)
        stored = []
        for scenario, path in tqdm(paths.items(), "Driving", leave=False, unit="scenario"):
            if scenario in missing:
                episode, exhibits = next(surveys)
                episode.save(path)
                write_exhibits(path.with_suffix(".json"), exhibits)
            else:
                episode = Episode.load(path)
                exhibits = read_exhibits(path.with_suffix(".json"))
            city_file = self._folder.path / "worlds" / f"{split_name}-city.npz"
            if split.traffic_options and not self._folder.has(city_file):
                scene = replace(surveyors.ask(Surveyor.city), route=episode.scene.route)
                replace(episode, scene=scene, frames=episode.frames[:1]).save(city_file)
            stored += [
                _StoredExhibit(exhibit, self._situation(episode, exhibit), scenario, path) for exhibit in exhibits
            ]
        return stored

    def _situation(self, episode: Episode, exhibit: Exhibit) -> Situation:
        sightings = exhibit.sightings
        if self._repaints_cars:
            sightings = [sighting._replace(colour=None) for sighting in sightings]
        frames = [episode.frames[frame] for frame in sorted({view.frame for view in exhibit.views})]
        return Situation.of(frames, sightings, exhibit.numbers, self._paths, exhibit.facts)

    def _add_question(
        self, selection: Selection, stored: _StoredExhibit, split: Split, split_name: str, rng: np.random.Generator
    ) -> list[PictureOrder]:
        """Add a question to the set, and return the pictures that it needs."""
        exhibit = stored.exhibit
        name = f"{stored.episode_file.stem}-{exhibit.frame}"
        if exhibit.showing != Showing.MARKED:
            name += f"-{exhibit.showing}"
        image = self._folder.path / "images" / f"{name}.png"
        worded = word_question(selection, str(len(self.questions)), image, exhibit.views, rng)
        # The scenario shifts the turn, so that no renderer always gets the start of a drive.
        renderer = (exhibit.frame + stored.scenario) % len(self._renderers)
        world = [f"worlds/{stored.episode_file.name}"]
        if split.traffic_options:
            world.append(f"worlds/{split_name}-city.npz")
        question = worded.question.labelled(
            domain="sim",
            renderer=renderer_label(self._renderers[renderer]),
            split=split_name,
            scenario=split.drives.names[stored.scenario],
            world=world,
            frame=exhibit.frame,
        )
        self.questions.append(question)
        return [
            PictureOrder(f"images/{path.name}", view, renderer, worded.highlighted)
            for path, view in zip(question.images, worded.views, strict=True)
        ]

    def _draw(self, orders: dict[Path, list[PictureOrder]], split: Split) -> None:
        for episode_file, own in orders.items():
            write_orders(episode_file, own)
        draw_missing(self._painters, orders, split.traffic_options, self._folder, into=self._folder.path)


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
    for package in ("pyarrow", "sklearn"):
        checks.require(package, "vqa")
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
        pool.open(partial(Painter, renderers, settings.size, device), generator=device != "cpu") as painters,
    ):
        job["renderers"] = painters.ask(Painter.fingerprints)
        builder = _SetBuilder(settings, source, renderers, painters, folder)
        folder.resume(job, contents, manifest=records.MANIFEST, upgrade=upgrade_fingerprints)
        with tqdm(desc="Questions", total=settings.questions, unit="question") as progress:
            for name, split in splits.items():
                for count in builder.add_split(pool, name, split):
                    progress.update(count)
        questions = with_boxes_guesses(builder.questions, settings.size)
        writing.write_set(out, questions, settings.size, settings.questions, exports=settings.exports)
    return questions
