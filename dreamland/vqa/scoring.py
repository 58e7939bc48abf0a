"""`dreamland vqa eval`: accuracy beside chance and beside the same model with no picture."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dreamland.core.outputs import claim, write_json
from dreamland.jobs import intervals
from dreamland.jobs.pages import Table, write_page
from dreamland.vlm import Vlm
from dreamland.vqa.answering import answer
from dreamland.vqa.kinds import KINDS, TEXT_DECIDES
from dreamland.vqa.parsing import parse_answer
from dreamland.vqa.records import UNKNOWN, Question, fingerprint

FORMAT, VERSION = "dreamland-vqa-scores", 1
_NOTE = (
    "Per cent, with 95% intervals that allow for questions of one scenario going together. A reply that cannot be read "
    f"counts as wrong. The text alone decides {' and '.join(TEXT_DECIDES)}, so they count only in their own rows."
)


def scenario_of(question: Question) -> str:
    return question.scenario or str(question.image)


def outcomes(questions: Sequence[Question], replies: Mapping[str, str]) -> list[bool]:
    return [chosen(question, replies[question.id]) == question.answer for question in questions]


def chosen(question: Question, reply: str) -> str | None:
    return reply if reply in question.options else parse_answer(reply, question.options)


def _summary(questions: Sequence[Question], replies: Mapping[str, str], blind: Mapping[str, str] | None) -> dict:
    groups = list(map(scenario_of, questions))
    return {
        "questions": len(questions),
        "accuracy": intervals.grouped_rate(outcomes(questions, replies), groups),
        "no_image": blind and intervals.grouped_rate(outcomes(questions, blind), groups),
        "chance": float(np.mean([1 / len(question.options) for question in questions])),
        "unparsed": sum(chosen(question, replies[question.id]) is None for question in questions),
    }


def score(questions: Sequence[Question], replies: Mapping[str, str], blind: Mapping[str, str] | None = None) -> dict:
    """Summaries `overall`, and by `domain`, `supertype` and `type`."""
    groups: dict[str, dict[str, list]] = {key: defaultdict(list) for key in ("overall", "domain", "supertype", "type")}
    for q in questions:
        groups["type"][q.type].append(q)
        if q.type in TEXT_DECIDES:
            groups["overall"]["text decides"].append(q)
            continue
        groups["overall"]["all"].append(q)
        groups["domain"][q.domain if q.renderer in ("", q.domain) else f"{q.domain}, {q.renderer}"].append(q)
        groups["supertype"][KINDS[q.type].supertype if q.type in KINDS else UNKNOWN].append(q)
    return {key: {name: _summary(own[name], replies, blind) for name in sorted(own)} for key, own in groups.items()}


def tables(scores: Mapping[str, Mapping[str, Any]]) -> list[Table]:
    def row(name: str, own: Mapping[str, Any]) -> list[str]:
        rates = [intervals.percent(own[key]) if own[key] else "" for key in ("accuracy", "no_image")]
        return [name, str(own["questions"]), *rates, f"{100 * own['chance']:.1f}", str(own["unparsed"])]

    headings = ["Questions", "Accuracy", "No image", "Chance", "Unparsed"]
    return [Table([key.title(), *headings], [row(*pair) for pair in own.items()]) for key, own in scores.items()]


def evaluate(
    vlm: Vlm,
    questions: Sequence[Question],
    out: Path,
    method: str = "reply",
    baseline: bool = True,
    threads: int = 1,
) -> dict:
    """Write `scores.json`, `responses.json` and `report.html`. Free-text questions are not scored."""
    questions = [question for question in questions if question.options]
    if not questions:
        raise ValueError("None of these questions has options, so none can be scored.")
    job = {"format": FORMAT, "version": VERSION, "model": vlm.name, "method": method}
    identity = {"questions": fingerprint(questions), "settings": getattr(vlm, "settings", None)}
    claim(
        out / "parts" / "job.json", job | identity, "*.jsonl", "../scores.json", "../responses.json", "../report.html"
    )
    replies = answer(vlm, questions, out / "parts" / "replies.jsonl", method, threads=threads)
    blind = answer(vlm, questions, out / "parts" / "no-image.jsonl", method, True, threads) if baseline else None
    scores = score(questions, replies, blind)
    responses = {
        q.id: q.record(None) | {"model_response": replies[q.id], "final_choice": chosen(q, replies[q.id])}
        for q in questions
    }
    write_json(out / "responses.json", responses)
    write_json(out / "scores.json", job | {"scores": scores})
    write_page(out / "report.html", f"{vlm.name}, by {method}", _NOTE, *tables(scores))
    return scores
