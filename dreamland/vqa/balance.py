"""Choosing among drafts, and giving them options, so that the text of a question says nothing of its answer.

Questions whose answer is a class come in blocks. A block has one question for each of a few answers, and those answers
are the options of them all. So each option is as often right as any other beside it, however rare it is in the world.
Where the options are marks, the numbers are random, and so is the choice of distractors.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from dreamland.vqa.question_types import QUESTION_TYPES
from dreamland.vqa.question_types.draft import MAX_OPTIONS, Draft

_ANY_ANSWER = ""  # the group of the drafts that bring their own distractors, and so need no block
_Key = TypeVar("_Key", bound=Hashable)
_Item = TypeVar("_Item")


class Selection(NamedTuple):
    """A draft that is to be asked, with its options."""

    type: str
    situation: int  # the index of the one that it is about
    draft: Draft
    options: list[str]  # none for free text


class _Candidate(NamedTuple):
    situation: int
    draft: Draft


@dataclass
class _Usage:
    """How much of one type has been chosen so far."""

    questions: int = 0
    contexts: Counter[Hashable] = field(default_factory=Counter)
    answers: Counter[str] = field(default_factory=Counter)


class _Stock:
    """One type's drafts that are still to be had. Each situation gives it one question at most."""

    def __init__(
        self, type_name: str, drafts: Sequence[Iterable[Draft]], usage: _Usage, rng: np.random.Generator
    ) -> None:
        self._type = type_name
        self._usage = usage
        self._rng = rng
        self._used_situations: set[int] = set()
        # By context, and then by answer.
        self._candidates: dict[Hashable, dict[str, list[_Candidate]]] = defaultdict(lambda: defaultdict(list))
        for situation, its_drafts in enumerate(drafts):
            for draft in its_drafts:
                answer = _ANY_ANSWER if draft.distractors else draft.answer
                self._candidates[draft.context][answer].append(_Candidate(situation, draft))

    def _take(self, candidates: list[_Candidate]) -> _Candidate | None:
        """Remove candidates at random, until one is about a situation that has not been used."""
        while candidates:
            index = self._rng.integers(len(candidates))
            candidate = candidates[index]
            candidates[index] = candidates[-1]
            candidates.pop()
            if candidate.situation not in self._used_situations:
                self._used_situations.add(candidate.situation)
                return candidate
        return None

    def _rarest_first(self, keys: Iterable[_Key], counts: Mapping[_Key, int]) -> list[_Key]:
        return sorted(keys, key=lambda key: (counts[key], self._rng.random()))

    def _block_in(self, context: Hashable) -> list[Selection]:
        taken: list[_Candidate] = []
        for answer in self._rarest_first(self._candidates[context], self._usage.answers):
            candidate = self._take(self._candidates[context][answer])
            if candidate is not None:
                taken.append(candidate)
            if len(taken) == MAX_OPTIONS:
                break
        if not taken:
            return []
        situation, draft = taken[0]
        if draft.distractors:
            wrong_options = draft.distractors(self._rng)
            options = [draft.answer, *wrong_options] if wrong_options else []
            return [Selection(self._type, situation, draft, options)]
        if len(taken) < QUESTION_TYPES[self._type].fewest_options:
            self._used_situations -= {candidate.situation for candidate in taken}
            return []
        answers = [candidate.draft.answer for candidate in taken]
        self._usage.answers.update(answers)
        return [Selection(self._type, situation, draft, answers) for situation, draft in taken]

    def next_block(self) -> list[Selection]:
        """A block with the context and the answers that were used least. It is empty when the stock has run out."""
        for context in self._rarest_first(self._candidates, self._usage.contexts):
            block = self._block_in(context)
            if block:
                self._usage.contexts[context] += 1
                return block
            del self._candidates[context]
        return []


class Balancer:
    """Keeps types and answers level over any number of calls."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._usage: dict[str, _Usage] = defaultdict(_Usage)  # by type

    def _fullness(self, type_name: str) -> float:
        return self._usage[type_name].questions / QUESTION_TYPES[type_name].share

    def _shuffled(self, items: Sequence[_Item]) -> list[_Item]:
        return [items[index] for index in self._rng.permutation(len(items))]

    def choose(self, drafts: Mapping[str, Sequence[Iterable[Draft]]], count: int) -> list[Selection]:
        """Choose questions, and shuffle the options of each.

        Args:
            drafts: By type, the drafts for each situation.
            count: The most that are chosen.

        Returns:
            The questions in the order of their situations.
        """
        stocks = {name: _Stock(name, drafts[name], self._usage[name], self._rng) for name in drafts}
        chosen: list[Selection] = []
        while stocks and len(chosen) < count:
            type_name = min(stocks, key=lambda name: (self._fullness(name), self._rng.random()))
            block = stocks[type_name].next_block()
            if not block:
                del stocks[type_name]
            for selection in self._shuffled(block)[: count - len(chosen)]:
                chosen.append(selection._replace(options=self._shuffled(selection.options)))
                self._usage[type_name].questions += 1
        return sorted(chosen, key=lambda selection: selection.situation)
