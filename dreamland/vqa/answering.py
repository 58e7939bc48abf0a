"""Putting questions to a model. Answers are kept as they come, so that a run can stop and resume."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logsumexp
from tqdm import tqdm

from dreamland.core import checks
from dreamland.datasets.photos import open_photo
from dreamland.jobs.pools import in_order
from dreamland.vlm import Vlm
from dreamland.vqa.records import Question, by_picture

METHODS = ("reply", "likelihood")
_BATCH = 8


def _likeliest(vlm: Any, questions: Sequence[Question], image: np.ndarray | None) -> list[str]:
    """An option's likelihood is that of replying with its words, or with its letter."""
    forms = [
        [(text, letter, f"{letter}.", f"Answer: {letter}") for letter, text in q.options.items()] for q in questions
    ]
    exchanges = [
        (q.text, reply) for q, options in zip(questions, forms, strict=True) for own in options for reply in own
    ]
    values = iter(vlm.likelihoods(exchanges, image))
    scores = [[logsumexp([next(values) for _ in own]) for own in options] for options in forms]
    return [list(q.options)[np.argmax(own)] for q, own in zip(questions, scores, strict=True)]


def _answered(log: Path) -> dict[str, str]:
    if not log.exists():
        return {}
    whole, ending, _ = log.read_bytes().rpartition(b"\n")
    with log.open("r+b") as file:
        file.truncate(len(whole + ending))  # a line that was cut off
    return {name: reply for line in whole.splitlines() for name, reply in json.loads(line).items()}


def answer(
    vlm: Vlm, questions: Sequence[Question], log: Path, method: str = "reply", blind: bool = False, threads: int = 1
) -> dict[str, str]:
    """Each question's reply, by id. A `blind` model gets no picture."""
    if checks.choice("method", method, METHODS) == "likelihood" and not hasattr(vlm, "likelihoods"):
        raise ValueError("Scoring by likelihood needs a local model.")
    replies = _answered(log)

    def ask(batch: Sequence[Question]) -> dict[str, str]:
        image = None if blind else np.asarray(open_photo(batch[0].image))
        if method == "likelihood":
            return dict(zip((q.id for q in batch), _likeliest(vlm, batch, image), strict=True))
        return {q.id: vlm.ask(q.text, [] if image is None else [image]) for q in batch}

    batches = by_picture([q for q in questions if q.id not in replies], _BATCH if method == "likelihood" else 1)
    title = "Answering with no picture" if blind else "Answering"
    log.parent.mkdir(parents=True, exist_ok=True)
    with (
        ThreadPoolExecutor(threads) as pool,
        tqdm(desc=title, total=len(questions), initial=len(replies), unit="question", mininterval=2) as bar,
    ):
        at_once = in_order(lambda batch: pool.submit(ask, batch), lambda future: future.result(), threads, batches)
        for new in at_once if threads > 1 else map(ask, batches):
            with log.open("a", encoding="utf-8") as file:
                print(json.dumps(new), file=file)
            replies |= new
            bar.update(len(new))
    return replies
