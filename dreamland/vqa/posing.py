"""Putting marks' numbers into a chosen draft."""

from pathlib import Path

import numpy as np

from dreamland.vqa.balance import Choice
from dreamland.vqa.marks import Mark
from dreamland.vqa.records import Question, with_options

_GROUNDING_NUMBERS = 50


def pose(
    choice: Choice, number: int, stem: Path, marks: list[Mark], rng: np.random.Generator
) -> tuple[Question, list[Mark], int | None]:
    """The question, the marks of its picture, and the number that is highlighted there, if any."""
    draft, shown, highlighted = choice.draft, {mark.number: mark.number for mark in marks}, None
    if choice.kind == "grounding":
        shown = dict(zip(shown, rng.permutation(_GROUNDING_NUMBERS).tolist(), strict=False))
        highlighted, stem = shown[draft.things[0].mark], stem.with_name(f"{stem.name}-grounding")
    cited = [f"<{shown[thing.mark]}>" for thing in draft.things]
    text, options = with_options(draft.text.format(*cited), [option.format(*cited) for option in choice.options])
    answer = list(options)[choice.options.index(draft.answer)] if options else draft.answer
    details = {"explanation": draft.explanation.format(*cited), "objects": [t.sighting.id for t in draft.things]}
    question = Question(str(number), text, options, answer, stem.with_suffix(".png"), choice.kind).labelled(**details)
    return question, [mark._replace(number=shown[mark.number]) for mark in marks], highlighted
