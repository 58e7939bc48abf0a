"""Writing a question set in its three forms, with a page to look it over."""

import json
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from dreamland.core import checks
from dreamland.core.outputs import atomic, write_bytes, write_json
from dreamland.jobs.pages import Cards, Table, write_page
from dreamland.vqa.records import QUESTIONS, Question

OUTPUTS = (QUESTIONS, "meta.json", "train.jsonl", "test.jsonl", "report.html", "images/*", "worlds/*", "data/*")
_LABELS = ("type", "domain", "renderer", "split", "scenario", "explanation")
_ROWS_A_GROUP, _ROWS_A_FILE, _SAMPLES = 200, 10_000, 2  # and of each type


def _conversation(question: Question, out: Path, size: tuple[int, int]) -> str:
    turns = [{"from": "human", "value": f"<image>\n{question.text}"}, {"from": "gpt", "value": question.answer}]
    line = {"id": int(question.id), "image": question.image.relative_to(out).as_posix(), "conversations": turns}
    return json.dumps(line | {"width": size[1], "height": size[0]} | {key: getattr(question, key) for key in _LABELS})


def _write_parquet(path: Path, questions: Sequence[Question]) -> None:
    arrow, parquet = checks.require("pyarrow", "vqa"), checks.require("pyarrow.parquet", "vqa")
    fields = dict.fromkeys(("id", "question", "answer", *_LABELS), arrow.string())
    fields |= {"options": arrow.list_(arrow.string())}
    fields |= {"image": arrow.struct({"bytes": arrow.binary(), "path": arrow.string()})}
    schema = arrow.schema(fields, {"huggingface": json.dumps({"info": {"features": {"image": {"_type": "Image"}}}})})
    # Dictionary encoding stores a picture once for all its questions, if the dictionary is allowed to hold it.
    with atomic(path) as scratch, parquet.ParquetWriter(scratch, schema, dictionary_pagesize_limit=2**29) as writer:
        for first in range(0, len(questions), _ROWS_A_GROUP):
            rows = [
                {"id": q.id, "question": q.text, "answer": q.answer, "options": list(q.options.values())}
                | {key: getattr(q, key) for key in _LABELS}
                | {"image": {"bytes": q.image.read_bytes(), "path": None}}
                for q in questions[first : first + _ROWS_A_GROUP]
            ]
            writer.write_table(arrow.Table.from_pylist(rows, schema))


def _write_report(path: Path, questions: Sequence[Question]) -> None:
    by_type, rows, cards, rng = defaultdict(list), [], [], np.random.default_rng(0)
    for question in questions:
        by_type[question.type].append(question)
    for kind, own in sorted(by_type.items()):
        splits, letters = Counter(q.split for q in own), Counter(q.answer for q in own if q.options)
        answers = Counter("marks" if "<" in q.answer_text else q.answer_text for q in own if q.options)
        tallies = ("; ".join(f"{key}: {n}" for key, n in sorted(tally.items())) for tally in (letters, answers))
        rows.append([kind, str(splits["train"]), str(splits["test"]), *tallies])
        for q in (own[number] for number in rng.permutation(len(own))[:_SAMPLES]):
            answer = f"({q.answer}) {q.answer_text}. {q.explanation}" if q.options else q.answer
            cards.append((np.asarray(Image.open(q.image)), [f"{q.id}: {kind}", q.text, f"Answer: {answer}"]))
    counts = [len({getattr(q, key) for q in questions}) for key in ("id", "image", "scenario")]
    summary = "{} questions about {} pictures from {} scenarios.".format(*counts)
    write_page(
        path, "Question set", summary, Table(["Type", "Train", "Test", "Letters", "Answers"], rows), Cards(cards)
    )


def write_set(out: Path, questions: Sequence[Question], size: tuple[int, int], wanted: int) -> None:
    """The images are already in `out`. `questions.json` comes last, so a folder that has it is whole."""
    if not questions:
        raise ValueError("These scenes show nothing that such questions can be asked about.")
    if len(questions) < wanted:
        warnings.warn(f"These scenes give only {len(questions)} fair questions.", stacklevel=3)
    for split in ("train", "test"):
        own = [question for question in questions if question.split == split]
        if own:
            write_bytes(out / f"{split}.jsonl", "".join(f"{_conversation(q, out, size)}\n" for q in own).encode())
        if own and split == "train":
            entry = {"root": ".", "annotation": "train.jsonl", "data_augment": False, "repeat_time": 1}
            write_json(out / "meta.json", {"dreamland": entry | {"length": len(own)}})
        starts = range(0, len(own), _ROWS_A_FILE)
        for number, first in enumerate(starts):
            name = f"{split}-{number:05d}-of-{len(starts):05d}.parquet"
            _write_parquet(out / "data" / name, own[first : first + _ROWS_A_FILE])
    _write_report(out / "report.html", questions)
    write_json(out / QUESTIONS, {question.id: question.record(out) for question in questions})
