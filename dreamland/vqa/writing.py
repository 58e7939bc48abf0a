"""Writing a question set in its three forms, with a page to look it over."""

import json
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from dreamland.core import checks
from dreamland.core.formats import JsonObject
from dreamland.core.outputs import atomic, write_bytes, write_json
from dreamland.jobs.pages import Cards, Table, write_page
from dreamland.vqa.pictures import load_picture
from dreamland.vqa.records import LABELS, QUESTIONS, Question

OUTPUTS = (QUESTIONS, "meta.json", "train.jsonl", "test.jsonl", "report.html", "images/*", "worlds/*", "data/*")
_ROWS_PER_GROUP = 200
_ROWS_PER_FILE = 10_000
_EXAMPLES_PER_TYPE = 2  # in the report


def _labels(question: Question) -> dict[str, str]:
    return {name: getattr(question, name) for name in LABELS}


def _conversation(question: Question, out: Path, size: tuple[int, int]) -> JsonObject:
    """A line of InternVL's JSONL."""
    height, width = size
    return {
        "id": int(question.id),
        "image": question.image.relative_to(out).as_posix(),
        "conversations": [
            {"from": "human", "value": f"<image>\n{question.text}"},
            {"from": "gpt", "value": question.answer},
        ],
        "width": width,
        "height": height,
        **_labels(question),
    }


def _parquet_row(question: Question) -> JsonObject:
    return {
        "id": question.id,
        "question": question.text,
        "answer": question.answer,
        **_labels(question),
        "options": list(question.options.values()),
        "image": {"bytes": question.image.read_bytes(), "path": None},
    }


def _write_parquet(path: Path, questions: Sequence[Question]) -> None:
    arrow = checks.require("pyarrow", "vqa")
    parquet = checks.require("pyarrow.parquet", "vqa")
    columns = dict.fromkeys(("id", "question", "answer", *LABELS), arrow.string())
    columns["options"] = arrow.list_(arrow.string())
    columns["image"] = arrow.struct({"bytes": arrow.binary(), "path": arrow.string()})
    features = {"image": {"_type": "Image"}}  # so that `datasets` decodes that column
    schema = arrow.schema(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})
    # Dictionary encoding stores a picture once for all its questions, if the dictionary is allowed to hold it.
    with atomic(path) as scratch, parquet.ParquetWriter(scratch, schema, dictionary_pagesize_limit=2**29) as writer:
        for first in range(0, len(questions), _ROWS_PER_GROUP):
            rows = [_parquet_row(question) for question in questions[first : first + _ROWS_PER_GROUP]]
            writer.write_table(arrow.Table.from_pylist(rows, schema))


def _write_split(out: Path, split: str, questions: Sequence[Question], size: tuple[int, int]) -> None:
    lines = [json.dumps(_conversation(question, out, size)) + "\n" for question in questions]
    write_bytes(out / f"{split}.jsonl", "".join(lines).encode())
    if split == "train":
        dataset = {
            "root": ".",
            "annotation": "train.jsonl",
            "data_augment": False,
            "repeat_time": 1,
            "length": len(questions),
        }
        write_json(out / "meta.json", {"dreamland": dataset})
    starts = range(0, len(questions), _ROWS_PER_FILE)
    for number, first in enumerate(starts):
        name = f"{split}-{number:05d}-of-{len(starts):05d}.parquet"
        _write_parquet(out / "data" / name, questions[first : first + _ROWS_PER_FILE])


def _tally(values: Iterable[str]) -> str:
    return "; ".join(f"{value}: {count}" for value, count in sorted(Counter(values).items()))


def _type_row(type_name: str, questions: Sequence[Question]) -> list[str]:
    splits = Counter(question.split for question in questions)
    with_options = [question for question in questions if question.options]
    letters = _tally(question.answer for question in with_options)
    answers = _tally("marks" if "<" in question.answer_text else question.answer_text for question in with_options)
    return [type_name, str(splits["train"]), str(splits["test"]), letters, answers]


def _card(question: Question) -> tuple[np.ndarray, list[str]]:
    answer = question.answer
    if question.options:
        answer = f"({question.answer}) {question.answer_text}. {question.explanation}"
    return load_picture(question.image), [f"{question.id}: {question.type}", question.text, f"Answer: {answer}"]


def _write_report(path: Path, questions: Sequence[Question]) -> None:
    by_type = defaultdict(list)
    for question in questions:
        by_type[question.type].append(question)
    rng = np.random.default_rng(0)
    rows = []
    cards = []
    for type_name, of_type in sorted(by_type.items()):
        rows.append(_type_row(type_name, of_type))
        cards += [_card(of_type[index]) for index in rng.permutation(len(of_type))[:_EXAMPLES_PER_TYPE]]
    pictures = {question.image for question in questions}
    scenarios = {question.scenario for question in questions}
    summary = f"{len(questions)} questions about {len(pictures)} pictures from {len(scenarios)} scenarios."
    table = Table(["Type", "Train", "Test", "Letters", "Answers"], rows)
    write_page(path, "Question set", summary, table, Cards(cards))


def write_set(out: Path, questions: Sequence[Question], size: tuple[int, int], wanted: int) -> None:
    """Write all of a set but its pictures. `questions.json` comes last, so a folder that has it is whole.

    Args:
        out: The set's folder, which already holds the pictures.
        questions: All of them.
        size: The pictures' height and width.
        wanted: How many questions were asked for. It warns if there are fewer.
    """
    if not questions:
        raise ValueError("These scenes show nothing that such questions can be asked about.")
    if len(questions) < wanted:
        warnings.warn(f"These scenes give only {len(questions)} fair questions.", stacklevel=3)
    for split in ("train", "test"):
        in_split = [question for question in questions if question.split == split]
        if in_split:
            _write_split(out, split, in_split, size)
    _write_report(out / "report.html", questions)
    write_json(out / QUESTIONS, {question.id: question.record(out) for question in questions})
