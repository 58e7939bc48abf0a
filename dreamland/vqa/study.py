"""`dreamland vqa study`: the Dreamland paper's comparison of tuning on simulated and on re-rendered frames."""

import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dreamland.core.digests import model_files
from dreamland.core.folders import OutputFolder
from dreamland.core.outputs import read_json, write_json
from dreamland.datasets.photos import find_labels, find_photos
from dreamland.envs.job_options import input_files
from dreamland.jobs import intervals
from dreamland.jobs.pages import Table, write_page
from dreamland.jobs.pools import Pool
from dreamland.renderers.generators import names_large_model
from dreamland.vlm import load_vlm
from dreamland.vqa import scoring
from dreamland.vqa.answering import answer
from dreamland.vqa.generate import Settings, generate
from dreamland.vqa.kinds import KINDS, TEXT_DECIDES
from dreamland.vqa.photos import generate_from_photos
from dreamland.vqa.reading import read_questions
from dreamland.vqa.records import QUESTIONS, Question
from dreamland.vqa.sources import Source
from dreamland.vqa.tuning import DEFAULT_TILES, Recipe, tune

FORMAT, VERSION = "dreamland-vqa-study", 1
MODELS = {"untuned": "Untuned", "sim": "Tuned on simulator frames", "mix": "Tuned with half re-rendered"}
TESTS = {"sim": "Simulator frames", "rerendered": "Re-rendered", "real": "Real photos"}
_OUTPUTS = ("sets/*", "adapters/*", "answers/*", "features/*", "study.json", "report.html")
_PER_PICTURE = 4  # in training; a test set has more, since a picture costs more to read than a question
_NOTE = "Per cent, by option likelihood, with 95% intervals over scenarios. Differences are paired by question."
Outcomes = Mapping[tuple[str, bool], Mapping[str, np.ndarray]]  # by model and blindness, and then by test


@dataclass(frozen=True)
class Plan:
    questions: int = 1000  # to train on
    test: int = 500
    real: int = 160
    photos: Path | None = None
    renderer: Any = "realtime"
    size: tuple[int, int] = (288, 512)


def _sets(plan: Plan, source: Source, pool: Pool, out: Path, device: str) -> dict[str, list[Question]]:
    types = [kind for kind in KINDS if kind != "identify_color"] if names_large_model(plan.renderer) else []
    training = Settings(plan.questions, 0, plan.size, types, _PER_PICTURE)
    testing = Settings(plan.test, 1, plan.size, types, 10)
    makers = {
        "train-sim": (training, ["sim"]),
        "train-mix": (training, ["sim", plan.renderer]),
        "test-sim": (testing, ["sim"]),
        "test-rerendered": (testing, [plan.renderer]),
    }
    for name, (settings, renderers) in makers.items():
        if not (out / name / QUESTIONS).exists():
            generate(out / name, settings, source, pool, renderers, device)
    if plan.photos and not (out / "test-real" / QUESTIONS).exists():
        generate_from_photos(plan.photos, out / "test-real", plan.real, plan.size, source.seed)
    return {name: read_questions(out / name) for name in [*makers, *["test-real"] * bool(plan.photos)]}


def _summarise(tests: Mapping[str, list[Question]], right: Outcomes) -> dict[str, Any]:
    groups = {name: list(map(scoring.scenario_of, questions)) for name, questions in tests.items()}
    rows: dict[str, Any] = {}
    for (model, blind), own in right.items():
        label = MODELS[model] + ", no image" * blind
        rows[label] = {test: intervals.grouped_rate(own[test].tolist(), groups[test]) for test in tests}
    for label, first, second in (
        ("Gain from tuning", ("sim", False), ("untuned", False)),
        ("Gain over no image", ("sim", False), ("sim", True)),
        ("Gain from re-rendering", ("mix", False), ("sim", False)),
    ):
        gaps = {test: right[first][test].astype(float) - right[second][test] for test in tests}
        rows[label] = {test: intervals.grouped_mean(gaps[test].tolist(), groups[test]) for test in tests}
    chance = {test: float(np.mean([1 / len(q.options) for q in questions])) for test, questions in tests.items()}
    rows["Chance"] = {test: {"mean": value, "low": None, "high": None} for test, value in chance.items()}
    return rows


def study(plan: Plan, recipe: Recipe, source: Source, pool: Pool, out: Path, device: str, **loading: Any) -> Table:
    """Every stage keeps its work in `out`, so a second call resumes."""
    if source.files or source.recorded:
        raise ValueError("The study drives procedural roads or a city, whose test scenarios are apart from training's.")
    job = {"format": FORMAT, "version": VERSION, **asdict(plan), "recipe": asdict(recipe), "source": asdict(source)}
    if plan.photos and not plan.photos.is_dir():
        raise FileNotFoundError(f"There is no folder of photos at {plan.photos}.")
    contents = input_files(source.options | {"renderer": plan.renderer}) | {"model": model_files(recipe.model)}
    if plan.photos:
        photos = find_photos(plan.photos) + find_photos(plan.photos, held_out=True)
        labelled = [(photo, find_labels(photo)) for photo in photos]
        contents["photos"] = [path for photo, labels in labelled if labels for path in (photo, labels)]
    with OutputFolder(out, "vqa study", _OUTPUTS) as folder:
        folder.resume(job, contents, manifest="job.json")
        return _compare(plan, recipe, source, pool, folder, device, **loading)


def _compare(
    plan: Plan, recipe: Recipe, source: Source, pool: Pool, folder: OutputFolder, device: str, **loading: Any
) -> Table:
    out = folder.path
    sets = _sets(plan, source, pool, out / "sets", device)
    tests = {name: sets[f"test-{name}"] for name in TESTS if f"test-{name}" in sets}
    scored = {name: [q for q in questions if q.type not in TEXT_DECIDES] for name, questions in tests.items()}
    loading |= {"features": out / "features"}
    seeing = {"tiles": recipe.tiles, "default_tiles": DEFAULT_TILES, "dtype": recipe.dtype}
    right: dict[tuple[str, bool], dict[str, np.ndarray]] = {}
    details: dict[str, dict] = {}
    for model, title in MODELS.items():
        print(title, file=sys.stderr)
        adapter = None if model == "untuned" else out / "adapters" / model
        if adapter:
            tune(sets[f"train-{model}"], adapter, recipe, device, **loading)
        vlm = load_vlm(recipe.model, None, adapter, device, **seeing, **loading)
        for name, questions in tests.items():
            seen = answer(vlm, questions, folder.log(out / "answers" / f"{model}-{name}.jsonl"), "likelihood")
            log = f"{model}-{'real' if name == 'real' else 'sim'}-no-image.jsonl"  # the two looks share their text
            blind = answer(vlm, questions, folder.log(out / "answers" / log), "likelihood", blind=True)
            for key, replies in (((model, False), seen), ((model, True), blind)):
                right.setdefault(key, {})[name] = np.array(scoring.outcomes(scored[name], replies))
            details[f"{title}; {TESTS[name].lower()}"] = scoring.score(questions, seen, blind)
        del vlm  # before the next one is loaded
    rows = _summarise(scored, right)
    write_json(out / "study.json", read_json(out / "job.json") | {"table": rows, "scores": details})
    headings = ["", *(f"{TESTS[name]} ({len(questions)})" for name, questions in scored.items())]
    table = Table(headings, [[label, *map(intervals.percent, own.values())] for label, own in rows.items()])
    parts: list[Any] = [block for title, scores in details.items() for block in (title, *scoring.tables(scores))]
    write_page(out / "report.html", f"Tuning {recipe.model}", _NOTE, table, *parts)
    return table
