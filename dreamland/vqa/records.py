"""One question, and its form in MetaVQA's JSON."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import xxhash

FORMAT, VERSION = "dreamland-questions", 1
MANIFEST, QUESTIONS = "dreamland.json", "questions.json"
UNKNOWN = "unknown"


@dataclass(frozen=True)
class Question:
    id: str
    text: str  # with its options
    options: Mapping[str, str]  # by letter; none for free text
    answer: str  # a letter, or the free text
    image: Path
    type: str = UNKNOWN
    domain: str = UNKNOWN  # "sim" or "real"
    renderer: str = ""
    split: str = ""  # "train", "test", or neither
    scenario: str = ""
    explanation: str = ""
    objects: Sequence[Any] = field(default_factory=list)  # actors' ids
    world: Sequence[str] = field(default_factory=list)  # the episode file
    frame: int = 0  # of that file

    @property
    def answer_text(self) -> str:
        return self.options[self.answer] if self.options else self.answer

    def labelled(self, **labels: Any) -> "Question":
        return replace(self, **labels)

    def record(self, folder: Path | None) -> dict[str, Any]:
        """Its image's path is relative to `folder`, or else is as it was found."""
        return {
            "question": self.text,
            "answer": self.answer,
            "explanation": self.explanation,
            "type": self.type,
            "objects": list(self.objects),
            "world": list(self.world),
            "obs": [(self.image.relative_to(folder) if folder else self.image).as_posix()],
            "options": dict(self.options),
            **{name: getattr(self, name) for name in ("domain", "renderer", "split", "scenario", "frame")},
        }


def by_picture(questions: Sequence[Question], most: int) -> list[list[Question]]:
    """Batches of even size, each of at most `most` questions about one picture."""
    groups: dict[Path, list[Question]] = {}
    for question in questions:
        groups.setdefault(question.image, []).append(question)
    return [own[first::parts] for own in groups.values() for parts in [-(-len(own) // most)] for first in range(parts)]


def fingerprint(questions: Sequence[Question]) -> str:
    """Changes with any text, answer or picture, but not when a set is moved."""
    pictures = {path: xxhash.xxh3_64_hexdigest(path.read_bytes()) for path in {q.image for q in questions}}
    return xxhash.xxh3_128_hexdigest(
        ascii([(q.id, q.text, q.answer_text, pictures[q.image]) for q in questions]).encode()
    )


def with_options(text: str, choices: Sequence[str]) -> tuple[str, dict[str, str]]:
    """A question with its options written out, and those by letter."""
    options = dict(zip(ascii_uppercase, choices, strict=False))
    listed = "; ".join(f"({letter}) {option}" for letter, option in options.items())
    return f"{text} Choose one: {listed}." if options else text, options


def inline_options(text: str) -> dict[str, str]:
    """The options that a question lists as "(A) this; (B) that", or on lines that start "A." or "A)"."""
    marks = list(re.finditer(r"\(([A-Z])\)|^ *([A-Z])[.)] ", text, re.MULTILINE))
    letters = "".join(mark[1] or mark[2] for mark in marks)
    first = letters.rfind("AB")
    if first < 0:
        return {}
    options, ends = {}, [*(mark.start() for mark in marks[1:]), len(text)]
    for wanted, letter, mark, end in zip(ascii_uppercase, letters[first:], marks[first:], ends[first:], strict=False):
        if letter != wanted:
            break
        options[letter] = re.split(r"\n|\. ", text[mark.end() : end].strip())[0].rstrip(" ;,.")
    return options
