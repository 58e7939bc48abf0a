"""Choosing among drafts, and giving them options, so that the text of a question says nothing of its answer.

Questions whose answer is a class come in blocks. A block has one question for each of a few answers, and those answers
are the options of them all. So each option is as often right as any other beside it, however rare it is in the world.
Where the options are marks, the numbers are random, and so is the choice of distractors.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dreamland.vqa.kinds import KINDS
from dreamland.vqa.kinds.draft import Draft

MAX_OPTIONS = 4


class Choice(NamedTuple):
    kind: str
    view: int
    draft: Draft
    options: list[str]  # shuffled; none for free text


class _Stock:
    """One type's drafts. Each view gives it one question at most."""

    def __init__(self, drafts: Sequence[Iterable[Draft]], fewest: int, used: Counter, rng: np.random.Generator) -> None:
        self._fewest, self._used, self._rng, self._taken = fewest, used, rng, set[int]()
        self._shelves: dict[Hashable, dict[str, list[tuple[int, Draft]]]] = defaultdict(lambda: defaultdict(list))
        for view, own in enumerate(drafts):
            for draft in own:
                self._shelves[draft.context]["" if draft.distractors else draft.answer].append((view, draft))

    def _take(self, shelf: list[tuple[int, Draft]]) -> tuple[int, Draft] | None:
        while shelf:
            place = self._rng.integers(len(shelf))
            shelf[place], shelf[-1] = shelf[-1], shelf[place]
            view, draft = shelf.pop()
            if view not in self._taken:
                self._taken.add(view)
                return view, draft
        return None

    def _rarest(self, keys: Iterable[Hashable], what: str) -> list:
        return sorted(keys, key=lambda key: (self._used[what, key], self._rng.random()))

    def block(self) -> list[tuple[int, Draft, list[str]]]:
        """The next block, with the answers that were used least. It is empty when the stock has run out."""
        for context in self._rarest(self._shelves, "context"):
            shelves, found = self._shelves[context], list[tuple[int, Draft]]()
            for answer in self._rarest(shelves, "answer"):
                if len(found) < MAX_OPTIONS and (entry := self._take(shelves[answer])):
                    found.append(entry)
            drafts = [draft for _, draft in found]
            if drafts and (drafts[0].distractors or len(drafts) >= self._fewest):
                self._used["context", context] += 1
                if drafts[0].distractors:
                    wrong = drafts[0].distractors(self._rng)
                    return [(*found[0], [drafts[0].answer, *wrong] if wrong else [])]
                self._used.update(("answer", draft.answer) for draft in drafts)
                return [(*entry, [draft.answer for draft in drafts]) for entry in found]
            self._taken -= {view for view, _ in found}
            del self._shelves[context]
        return []


class Balancer:
    """Keeps types and answers level over any number of calls."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._counts, self._used = Counter[str](), defaultdict[str, Counter](Counter)

    def choose(self, drafts: Mapping[str, Sequence[Iterable[Draft]]], count: int) -> list[Choice]:
        """Up to `count` questions, from each type's drafts for each view."""
        stocks = {
            kind: _Stock(own, KINDS[kind].fewest_options, self._used[kind], self._rng) for kind, own in drafts.items()
        }
        chosen: list[Choice] = []
        while stocks and len(chosen) < count:
            kind = min(stocks, key=lambda kind: (self._counts[kind] / KINDS[kind].share, self._rng.random()))
            block = stocks[kind].block()
            if not block:
                del stocks[kind]
            for place in self._rng.permutation(len(block))[: count - len(chosen)]:
                view, draft, options = block[place]
                chosen.append(Choice(kind, view, draft, [options[n] for n in self._rng.permutation(len(options))]))
                self._counts[kind] += 1
        return sorted(chosen, key=lambda choice: choice.view)
