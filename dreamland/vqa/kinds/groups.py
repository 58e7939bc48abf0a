"""Questions that rank or list several things."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, pairwise, permutations
from typing import NamedTuple

from dreamland.vqa import measures
from dreamland.vqa.kinds.draft import Draft, among, listed, offset
from dreamland.vqa.kinds.single import FRONT_SECTORS
from dreamland.vqa.views import Thing, View

_BEARING_MARGIN = math.radians(2)


def _left_of(first: Thing, second: Thing) -> bool:
    """Both on the ground and in the picture, since a person could mean either."""
    margin = measures.side_margin(max(first.distance, second.distance))
    return first.box[1] - second.box[1] > margin and first.bearing - second.bearing > _BEARING_MARGIN


def _where(thing: Thing) -> str:
    return offset(*thing.box[:2])


class Ranking(NamedTuple):
    extreme: str
    order: str
    leads: Callable[[Thing, Thing], bool]  # by a plain margin
    measure: Callable[[Thing], str] = _where

    def _explain(self, things: Sequence[Thing]) -> str:
        return "; ".join(f"{thing} is {self.measure(thing)}" for thing in things) + "."

    def identify(self, view: View) -> Iterator[Draft]:
        for four in combinations(view.things, 4):
            for first in four:
                rest = [thing for thing in four if thing is not first]
                if all(self.leads(first, other) for other in rest):
                    things, wrong = [first, *rest], among(["{1}", "{2}", "{3}"])
                    yield Draft(f"Which of these is {self.extreme}?", "{0}", self._explain(things), things, None, wrong)

    def sort(self, view: View) -> Iterator[Draft]:
        right, *wrong = map(listed, permutations(range(4)))
        for four in combinations(view.things, 4):
            things = sorted(four, key=lambda thing: sum(self.leads(other, thing) for other in four))
            if all(self.leads(*pair) for pair in pairwise(things)):
                yield Draft(f"Which list goes {self.order}?", right, self._explain(things), things, None, among(wrong))


RANKINGS = {
    "closest": Ranking(
        "closest to us",
        "from the closest to us to the most distant",
        lambda first, second: measures.nearer(first.box, second.box),
        lambda thing: f"{thing.distance:.1f} m away",
    ),
    "leftmost": Ranking("farthest to the left", "from left to right", _left_of),
    "rightmost": Ranking("farthest to the right", "from right to left", lambda first, second: _left_of(second, first)),
    "frontmost": Ranking(
        "farthest ahead of us",
        "from the farthest ahead of us to the least far",
        lambda first, second: measures.nearer(second.box, first.box),
    ),
    "backmost": Ranking(
        "least far ahead of us",
        "from the least far ahead of us to the farthest",
        lambda first, second: measures.nearer(first.box, second.box),
    ),
}


def _lists(view: View, classes: Sequence[str | None], text: str, measure: Callable[[Thing], str]) -> Iterator[Draft]:
    """Every option names as many things as the answer does, in the order of their marks."""
    things = sorted(view.things, key=lambda thing: thing.mark)
    if None in classes or len(things) < 3:
        return
    by_thing = dict(zip(view.things, classes, strict=True))
    why = "; ".join(f"{thing} is {measure(thing)}" for thing in things) + "."
    for name in dict.fromkeys(classes):
        inside = tuple(number for number, thing in enumerate(things) if by_thing[thing] == name)
        if name and len(inside) < len(things):
            wrong = [listed(other) for other in combinations(range(len(things)), len(inside)) if other != inside]
            yield Draft(text.format(name), listed(inside), why, things, name, among(wrong))


def describe_sector(view: View) -> Iterator[Draft]:
    sectors = [measures.sector(thing.box, view.ego) for thing in view.things]
    names = [sector and FRONT_SECTORS.get(sector, "") for sector in sectors]
    return _lists(view, names, "Which marked objects are {}?", _where)


def describe_distance(view: View) -> Iterator[Draft]:
    bins = [measures.distance_bin(thing.distance, measures.depth_margin(thing.distance)) for thing in view.things]
    return _lists(view, bins, "For which marked objects is the distance from us {}?", RANKINGS["closest"].measure)


def describe_scenario(view: View) -> Iterator[Draft]:
    things = sorted(view.things, key=lambda thing: -thing.bearing)
    sentences = []
    for thing in things:
        sector, side = measures.sector(thing.box, view.ego), "on the left" if thing.box[1] > 0 else "on the right"
        noun = " ".join(filter(None, [thing.sighting.colour, thing.noun])) if thing.sighting.shows_type else "object"
        place = FRONT_SECTORS.get(sector, side) if sector else "ahead"
        sentences.append(
            f"{thing} is {'an' if noun[0] in 'aeiou' else 'a'} {noun} {place}, {thing.distance:.0f} m away."
        )
    if things:
        yield Draft(
            "Describe the marked objects, from left to right.", " ".join(sentences), "", things, None, lambda _: []
        )
