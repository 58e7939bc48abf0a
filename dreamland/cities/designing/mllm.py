"""The MLLM designer. It is asked once for each kind of asset, as in the paper, and its replies are checked."""

import warnings
from collections import defaultdict
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from dreamland.cities.designing.rules import COLOURS, asset_rng, named, shaded, words_of
from dreamland.cities.designing.styles import FACADES, GROUND_TEXTURES, MAX_DESCRIPTION, Design, Style
from dreamland.cities.layout import Building, Layout
from dreamland.vlm import Vlm, ask_or_warn

_KINDS = {
    "house": "house detached semidetached_house terrace bungalow",
    "shop": "retail commercial supermarket kiosk",
    "warehouse": "industrial warehouse garage garages shed service",
    "church or temple": "church cathedral chapel mosque temple synagogue",
}
_KIND_OF = {tag: kind for kind, tags in _KINDS.items() for tag in tags.split()}


def _kind(building: Building) -> str:
    by_height = "low building" if building.height < 11 else "apartment block" if building.height < 36 else "tower"
    return _KIND_OF.get(building.tags.get("building", ""), by_height)


def tidy(reply: str) -> str:
    """A reply as one printable line, short enough for a description."""
    printable = "".join(character if character.isprintable() else " " for character in reply)
    return " ".join(printable.split())[:MAX_DESCRIPTION]


def restyled(style: Style, reply: str, tags: dict[str, str], rng: np.random.Generator) -> Style:
    """A style with what a reply names, except where the map itself says otherwise."""
    said = named(reply)
    style = replace(style, description=tidy(reply))
    if said.materials and "building:material" not in tags:
        style = replace(style, material=said.materials[0])
    if said.colours and "building:colour" not in tags:
        style = replace(style, colour=shaded(COLOURS[rng.choice(said.colours[:2])], rng))
    return style


def _is_usable(reply: str) -> bool:
    """It names a material or a colour, and does not just read the choices back."""
    said = named(reply)
    return bool(said.materials or said.colours) and len(set(said.materials)) <= 3 and len(set(said.colours)) <= 5


def _ask_about_walls(vlm: Vlm, kind: str, setting: str, pictures: list[np.ndarray]) -> str | None:
    """The first usable reply, to an open question or else to a choice."""
    for question in (
        f"Describe the walls of a typical {kind} in {setting}. Give their colour and material in one sentence.",
        f"What are the walls of a {kind} made of in {setting}? Choose one of: {', '.join(FACADES)}.",
    ):
        reply = ask_or_warn(vlm, question, pictures)
        if _is_usable(reply):
            return reply
    return None


def design_by_mllm(vlm: Vlm, layout: Layout, by_rules: Design, reference: np.ndarray | None, seed: int) -> Design:
    """Improve on the rules' design. A kind of asset with no usable reply keeps that, and is reported."""
    setting = f"a city like this: {by_rules.prompt}" if by_rules.prompt else "an ordinary city"
    pictures = []
    if reference is not None:
        setting += ", in the style of the picture"
        pictures.append(reference)
    by_kind = defaultdict(list)
    for building in layout.buildings:
        by_kind[_kind(building)].append(building)

    styles = dict(by_rules.styles)
    unanswered = []
    for kind, buildings in tqdm(sorted(by_kind.items()), "Designing", disable=None):
        reply = _ask_about_walls(vlm, kind, setting, pictures)
        if reply is None:
            unanswered.append(kind)
            continue
        for building in buildings:
            name = building.source_id
            styles[name] = restyled(styles[name], reply, building.tags, asset_rng(seed, name))
    for name in ("roads", "paths"):
        reply = ask_or_warn(vlm, f"Describe the surface of the {name} in {setting}, in one sentence.", pictures)
        materials = [word for word in words_of(reply) if word in GROUND_TEXTURES and word not in ("water", "grass")]
        if materials:
            styles[name] = replace(styles[name], description=tidy(reply), material=materials[0])
        else:
            unanswered.append(name)
    if unanswered:
        message = f"The designer's replies named no known material for: {', '.join(unanswered)}. Rules chose those."
        warnings.warn(message, stacklevel=2)
    return replace(by_rules, styles=styles)
