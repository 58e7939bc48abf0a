"""`dreamland vqa study`: the Dreamland paper's comparison of tuning on simulated and on re-rendered frames."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dreamland.core.digests import model_files
from dreamland.core.folders import Contents, OutputFolder
from dreamland.core.formats import Format
from dreamland.core.outputs import read_json, write_json
from dreamland.datasets.label_pictures import find_labels
from dreamland.datasets.photos import find_photos
from dreamland.envs.job_options import input_files
from dreamland.jobs import intervals
from dreamland.jobs.pages import Table, write_page
from dreamland.jobs.pools import Pool
from dreamland.renderers.devices import resolve_device
from dreamland.renderers.generators import RendererChoice, names_large_model
from dreamland.vlm import Vlm, load_vlm
from dreamland.vqa import scoring
from dreamland.vqa.answering import Reply, answer
from dreamland.vqa.generate import Settings, generate
from dreamland.vqa.photos import generate_from_photos
from dreamland.vqa.question_types import QUESTION_TYPES, TEXT_DECIDES
from dreamland.vqa.reading import read_questions
from dreamland.vqa.records import QUESTIONS, Question
from dreamland.vqa.sources import Source
from dreamland.vqa.tuning import DEFAULT_TILES, Recipe, tune

FORMAT = Format("dreamland-vqa-study", 1, "a Dreamland VQA study")
MODELS = {"untuned": "Untuned", "sim": "Tuned on simulator frames", "mix": "Tuned with half re-rendered"}
TESTS = {"sim": "Simulator frames", "rerendered": "Re-rendered", "real": "Real photos"}
_MANIFEST = "job.json"
_OUTPUTS = ("sets/*", "adapters/*", "answers/*", "features/*", "study.json", "report.html")
_TRAINING_QUESTIONS_PER_PICTURE = 4
_TEST_QUESTIONS_PER_PICTURE = 10  # more, since a picture costs more to read than a question
_NOTE = "Per cent, by option likelihood, with 95% intervals over scenarios. Differences are paired by question."


@dataclass(frozen=True)
class Plan:
    """The study's question sets.

    Attributes:
        questions: In each training set.
        test: Questions in each simulated test set.
        real: Questions about the photos.
        photos: A folder of labelled photos. Without one, there is no test on real images.
        renderer: What re-renders the frames, as an env's option takes it.
        size: The pictures' height and width.
    """

    questions: int = 1000
    test: int = 500
    real: int = 160
    photos: Path | None = None
    renderer: RendererChoice = "realtime"
    size: tuple[int, int] = (288, 512)


class _Trial(NamedTuple):
    """One model's replies on one test, by question id."""

    seeing: dict[str, Reply]
    blind: dict[str, Reply]


_Trials = Mapping[str, Mapping[str, _Trial]]  # by model, and then by test


def _input_files(plan: Plan, recipe: Recipe, source: Source) -> Contents:
    contents = input_files(source.options | {"renderer": plan.renderer}) | {"model": model_files(recipe.model)}
    if plan.photos:
        contents["photos"] = []
        for photo in find_photos(plan.photos) + find_photos(plan.photos, held_out=True):
            labels = find_labels(photo)
            if labels:
                contents["photos"] += [photo, labels]
    return contents


def _question_sets(plan: Plan, source: Source, pool: Pool, folder: Path, device: str) -> dict[str, list[Question]]:
    """Generate the sets that the folder lacks, and read them all."""
    types = [name for name in QUESTION_TYPES if name != "identify_color"] if names_large_model(plan.renderer) else []
    training = Settings(
        plan.questions, test=0, size=plan.size, types=types, per_picture=_TRAINING_QUESTIONS_PER_PICTURE
    )
    testing = Settings(plan.test, test=1, size=plan.size, types=types, per_picture=_TEST_QUESTIONS_PER_PICTURE)
    simulated: dict[str, tuple[Settings, list[RendererChoice]]] = {
        "train-sim": (training, ["sim"]),
        "train-mix": (training, ["sim", plan.renderer]),
        "test-sim": (testing, ["sim"]),
        "test-rerendered": (testing, [plan.renderer]),
    }
    sets = {}
    for name, (settings, renderers) in simulated.items():
        if not (folder / name / QUESTIONS).exists():
            generate(folder / name, settings, source, pool, renderers, device)
        sets[name] = read_questions(folder / name)
    if plan.photos:
        if not (folder / "test-real" / QUESTIONS).exists():
            generate_from_photos(plan.photos, folder / "test-real", plan.real, plan.size, source.seed)
        sets["test-real"] = read_questions(folder / "test-real")
    return sets


def _trial(vlm: Vlm, model: str, test: str, questions: Sequence[Question], folder: OutputFolder) -> _Trial:
    text_source = "real" if test == "real" else "sim"  # the two simulated tests differ only in their pictures
    seeing_log = folder.log(folder.path / "answers" / f"{model}-{test}.jsonl")
    blind_log = folder.log(folder.path / "answers" / f"{model}-{text_source}-no-image.jsonl")
    return _Trial(
        seeing=answer(vlm, questions, seeing_log, "likelihood"),
        blind=answer(vlm, questions, blind_log, "likelihood", blind=True),
    )


def _column(questions: Sequence[Question], trials: Mapping[str, _Trial]) -> dict[str, intervals.Estimate]:
    """One test's figures, by their rows' labels. The trials are by model."""
    scenarios = [scoring.scenario_of(question) for question in questions]

    def accuracy(replies: Mapping[str, Reply]) -> intervals.Estimate:
        return intervals.grouped_rate(scoring.outcomes(questions, replies), scenarios)

    def gain(replies: Mapping[str, Reply], over: Mapping[str, Reply]) -> intervals.Estimate:
        differences = np.subtract(scoring.outcomes(questions, replies), scoring.outcomes(questions, over), dtype=float)
        return intervals.grouped_mean(differences.tolist(), scenarios)

    column = {}
    for model, title in MODELS.items():
        column[title] = accuracy(trials[model].seeing)
        column[f"{title}, no image"] = accuracy(trials[model].blind)
    column["Gain from tuning"] = gain(trials["sim"].seeing, over=trials["untuned"].seeing)
    column["Gain over no image"] = gain(trials["sim"].seeing, over=trials["sim"].blind)
    column["Gain from re-rendering"] = gain(trials["mix"].seeing, over=trials["sim"].seeing)
    column["Chance"] = {"mean": scoring.chance(questions), "low": None, "high": None}
    return column


def _report(out: Path, model_name: str, tests: Mapping[str, list[Question]], trials: _Trials) -> Table:
    """Write `study.json` and `report.html`, and return the main table."""
    headings = [""]
    rows: dict[str, dict[str, intervals.Estimate]] = {}  # by label, and then by test
    for test, questions in tests.items():
        scored = [question for question in questions if question.type not in TEXT_DECIDES]
        headings.append(f"{TESTS[test]} ({len(scored)})")
        for label, estimate in _column(scored, {model: trials[model][test] for model in MODELS}).items():
            rows.setdefault(label, {})[test] = estimate
    table = Table(headings, [[label, *map(intervals.percent, row.values())] for label, row in rows.items()])

    details = {
        f"{MODELS[model]}; {TESTS[test].lower()}": scoring.score(tests[test], trial.seeing, trial.blind)
        for model in MODELS
        for test, trial in trials[model].items()
    }
    blocks: list[str | Table] = [_NOTE, table]
    for title, scores in details.items():
        blocks += [title, *scoring.tables(scores)]
    write_json(out / "study.json", read_json(out / _MANIFEST) | {"table": rows, "scores": details})
    write_page(out / "report.html", f"Tuning {model_name}", *blocks)
    return table


def study(
    plan: Plan, recipe: Recipe, source: Source, pool: Pool, out: Path, device: str, trust_remote_code: bool = False
) -> Table:
    """Generate the sets, tune two adapters, and score them beside the untuned model. A second call resumes.

    Args:
        plan: The question sets.
        recipe: The model, and how both adapters are tuned.
        source: Procedural roads or a city.
        pool: Where scenarios are driven and drawn.
        out: The folder for all of the work.
        device: "auto", "cpu", "cuda" or "cuda:N". Each of the pool's workers resolves "auto" for itself.
        trust_remote_code: Whether code from the model's repository may run.

    Returns:
        The report's main table.
    """
    if source.files or source.recorded:
        raise ValueError("The study drives procedural roads or a city, whose test scenarios are apart from training's.")
    job = FORMAT.header() | asdict(plan) | {"recipe": asdict(recipe), "source": asdict(source)}
    contents = _input_files(plan, recipe, source)
    features = out / "features"
    with OutputFolder(out, "vqa study", _OUTPUTS) as folder:
        folder.resume(job, contents, manifest=_MANIFEST)
        sets = _question_sets(plan, source, pool, out / "sets", device)
        tests = {test: sets[f"test-{test}"] for test in TESTS if f"test-{test}" in sets}
        trials = {}
        for model, title in MODELS.items():
            print(title, file=sys.stderr)
            adapter = None
            if model != "untuned":
                adapter = out / "adapters" / model
                questions = sets[f"train-{model}"]
                tune(questions, adapter, recipe, device, trust_remote_code=trust_remote_code, features=features)
            vlm = load_vlm(
                recipe.model,
                adapter=adapter,
                device=resolve_device(device),
                dtype=recipe.dtype,
                tiles=recipe.tiles,
                default_tiles=DEFAULT_TILES,
                trust_remote_code=trust_remote_code,
                features=features,
            )
            trials[model] = {test: _trial(vlm, model, test, tests[test], folder) for test in tests}
            del vlm  # before the next one is loaded
        return _report(out, recipe.model, tests, trials)
