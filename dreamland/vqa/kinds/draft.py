"""A question with its answer, before it has options."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from dreamland.vqa.views import Thing

YES_NO = {True: "yes", False: "no"}


class Draft(NamedTuple):
    """In `text`, `answer` and distractors, "{0}" stands for the mark of the first of `things`, and so on.

    Without `distractors`, the wrong options are the answers of other drafts with the same `context`. That must hold all
    in the text that could hint at the answer.
    """

    text: str
    answer: str
    explanation: str
    things: Sequence[Thing] = ()
    context: Hashable = None
    distractors: Callable[[np.random.Generator], list[str]] | None = None


def among(others: Sequence[str]) -> Callable[[np.random.Generator], list[str]]:
    """Up to three of `others` at random. They must be as likely as the answer to one who sees no picture."""
    return lambda rng: [others[number] for number in rng.permutation(len(others))[:3]]


def listed(numbers: Sequence[int]) -> str:
    return ", ".join(f"{{{number}}}" for number in numbers)


def offset(x: float, y: float) -> str:
    return f"{abs(x):.1f} m {'ahead' if x >= 0 else 'back'} and {abs(y):.1f} m to the {'left' if y >= 0 else 'right'}"
