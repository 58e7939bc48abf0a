"""Questions about one thing."""

import math
from collections.abc import Iterator

from dreamland.vqa import measures
from dreamland.vqa.kinds.draft import Draft, among, offset
from dreamland.vqa.views import View

FRONT_SECTORS = {(1, 1): "ahead on the left", (1, 0): "straight ahead", (1, -1): "ahead on the right"}
_LOOKS = math.radians(35)
_SECTORS = FRONT_SECTORS | {(0, 1): "alongside on the left", (0, -1): "alongside on the right"}


def identify_color(view: View) -> Iterator[Draft]:
    for thing in view.things:
        if colour := thing.sighting.colour:
            yield Draft(
                "What colour is the paint of the car {0}?",
                colour,
                f"{thing} is a {thing.noun}, painted {colour}.",
                [thing],
            )


def identify_type(view: View) -> Iterator[Draft]:
    for thing in view.things:
        if thing.sighting.shows_type:
            yield Draft("What is {0}?", thing.noun, f"{thing} is a {thing.noun}.", [thing])


def identify_distance(view: View) -> Iterator[Draft]:
    for thing in view.things:
        if answer := measures.distance_bin(thing.distance, measures.depth_margin(thing.distance)):
            why = f"The centre of {thing} is {thing.distance:.1f} m from ours."
            yield Draft("How far from us is {0}?", answer, why, [thing])


def identify_position(view: View) -> Iterator[Draft]:
    for thing in view.things:
        sector = measures.sector(thing.box, view.ego)
        if sector in _SECTORS:
            path = "clear of" if sector[1] else "at least partly in"
            why = f"{thing} is {offset(*thing.box[:2])}, {path} the strip that we would cover by going straight."
            yield Draft("Where is {0}, from where we are?", _SECTORS[sector], why, [thing])


def identify_heading(view: View) -> Iterator[Draft]:
    for thing in view.movers:
        sector, turn = measures.heading_sector(thing.box[2]), math.degrees(math.remainder(thing.box[2], math.tau))
        # Towards the picture's edge a thing looks more turned than it is, and must still look most like its answer.
        if sector is not None and measures.turn_between(thing.box[2] - thing.bearing, sector * math.pi / 4) < _LOOKS:
            why = f"{thing} is turned {abs(turn):.0f}° to the {'left' if turn >= 0 else 'right'} of our own heading."
            yield Draft("Which way does {0} face?", measures.HEADINGS[sector], why, [thing], context=sector % 2)


def grounding(view: View) -> Iterator[Draft]:
    """Its picture has numbers of its own, and a box on the first of `things` alone."""
    for thing in view.things if len(view.things) > 1 else ():
        others = [other for other in view.things if other is not thing]
        why = f"The white box is around the {thing.noun}, whose number is {{0}}."
        wrong = among([f"{{{number + 1}}}" for number in range(len(others))])
        yield Draft("Which number marks the object in the white box?", "{0}", why, [thing, *others], distractors=wrong)
