"""The default designer: a building's own tags first, then the instruction and the reference, then its type and size."""

import re
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from PIL import Image

from dreamland.cities.designing.styles import FACADES, GROUNDS, Design, Style, rgb, tagged_colour
from dreamland.cities.layout import ROOF_SHAPES, Building, Layout
from dreamland.cities.meshing.roofs import ALIASES, Frame
from dreamland.cities.sources.tags import LOW_BUILDINGS
from dreamland.renderers.scenery.prompts import parse_prompt

COLOURS = {
    "red": "#985a48",
    "brown": "#7d5f4c",
    "orange": "#d08d58",
    "ochre": "#d6aa6a",
    "yellow": "#dfc884",
    "beige": "#d2c3a5",
    "cream": "#ebe2cc",
    "white": "#f0efea",
    "grey": "#a3a4a6",
    "black": "#45464a",
    "blue": "#7f9cbc",
    "green": "#84a084",
    "pink": "#dcaaa2",
}
_PALETTES = {
    "brick": "red red brown beige",
    "plaster": "cream white beige yellow grey pink",
    "stone": "beige cream grey",
    "concrete": "grey white beige",
    "metal": "grey white beige black",
    "glass": "grey blue black",
    "wood": "white cream grey blue brown",
}
_SYNONYMS = {"gray": "grey", "bricks": "brick", "stucco": "plaster", "render": "plaster", "timber": "wood"}
_SYNONYMS |= {"wooden": "wood", "sandstone": "stone", "limestone": "stone", "marble": "stone", "steel": "metal"}
_SYNONYMS |= {"mirror": "glass", "terracotta": "orange", "cobbled": "cobbles", "cobblestone": "cobbles", "tan": "beige"}


class Mood(NamedTuple):
    materials: str = "brick plaster plaster concrete stone"
    colours: str = ""
    pitched: float = 0.4  # the share of low buildings
    roofs: str = "#7a5448 #55575e #6b5448 #48484c"
    trees: float = 0.3
    ground: tuple[str, str] | None = None


_OLD = Mood("brick plaster stone", pitched=0.9, roofs="#96563e #84503e #55575e")
_MODERN = Mood("glass concrete metal", pitched=0.0)
_LEAFY = Mood("wood plaster brick", pitched=0.9, trees=0.8, ground=GROUNDS["grass"])
_MOODS = {  # by word, or by the kind of place in `prompts.VOCABULARY`
    **dict.fromkeys(("old", "historic", "medieval", "victorian", "traditional"), _OLD),
    **dict.fromkeys(("modern", "futuristic", "business", "downtown", "japanese"), _MODERN),
    **dict.fromkeys(("leafy", "garden", "suburb", "countryside", "forest", "campus", "university"), _LEAFY),
    **dict.fromkeys(
        ("harbour", "harbor", "port", "industrial"), Mood("brick brick wood metal", pitched=0.7, trees=0.1)
    ),
    **dict.fromkeys(("colourful", "colorful", "pastel"), Mood("plaster", "pink yellow blue green orange cream", 0.8)),
    "british": Mood("brick", pitched=0.9, roofs="#4c4e55 #5a5c62"),
    "parisian": Mood("stone", "cream beige", 1.0, "#5d646e #6b727b", 0.6),
    "mediterranean": Mood("plaster", "ochre cream white orange", 0.8, "#b0664a #a35c42"),
    "desert": Mood("plaster concrete", "ochre beige cream", 0.0, trees=0.05, ground=GROUNDS["sand"]),
    "manhattan": Mood("brick brick glass stone", pitched=0.0),
}
KNOWN = ", ".join([*FACADES, "cobbles", *COLOURS, *_MOODS]) + ", and the places of renderers' prompts"
_BLANK = ("garage", "garages", "shed", "hut", "roof", "carport", "warehouse", "service", "silo", "storage_tank")
_SHOPS = ("retail", "commercial", "supermarket", "kiosk")
_SHADES = (0.86, 0.93, 1.0)
_FLAT_ROOFS = ("#77777a", "#8b8a86", "#62636a", "#9a9790")


def words_of(text: str) -> list[str]:
    return [_SYNONYMS.get(word, word) for word in re.findall(r"\w+", text.casefold())]


def named(text: str) -> tuple[list[str], list[str]]:
    """The materials and the colours of walls that a text names. A colour just before "roof" is not the walls'."""
    words = words_of(text)
    pairs = list(zip(words, [*words[1:], ""], strict=False))
    return [w for w in words if w in FACADES], [w for w, then in pairs if w in COLOURS and not then.startswith("roof")]


def unused_words(prompt: str) -> list[str]:
    known = {*_MOODS, *FACADES, *COLOURS, "cobbles", "roof", "roofs", "buildings", "houses", "walls", "streets"}
    return [word for word in parse_prompt(prompt)[1] if words_of(word)[0] not in known]


def reference_colours(image: np.ndarray) -> list[str]:
    """The commonest colours in the middle of a picture, without those of sky, leaves and deep shadow."""
    height, width = image.shape[:2]
    pixels = image[height // 6 : height - height // 4, width // 8 : width - width // 8].reshape(-1, 3)
    red, green, blue = pixels.T.astype(int)
    wall = (blue < red + 25) & (green < np.maximum(red, blue) + 12) & (pixels.max(axis=1) > 55)
    reduced = Image.fromarray((pixels[wall] if wall.mean() > 0.05 else pixels)[None]).quantize(4).convert("RGB")
    colours, counts = np.unique(np.asarray(reduced)[0], axis=0, return_counts=True)
    return ["#" + colour.tobytes().hex() for colour in colours[np.argsort(-counts)]]


def colour_name(colour: str) -> str:
    gaps = {name: np.outer(_SHADES, rgb(value)) - rgb(colour) for name, value in COLOURS.items()}
    return min(gaps, key=lambda name: np.square(gaps[name]).sum(axis=1).min())


def shaded(colour: str, rng: np.random.Generator) -> str:
    """One of three shades, since each colour becomes a texture of its own in glTF."""
    return "#" + bytes((np.array(rgb(colour)) * 255 * rng.choice(_SHADES)).round().astype(np.uint8)).hex()


def asset_rng(seed: int, asset: str, attempt: int = 0) -> np.random.Generator:
    """An asset's own stream, so that changing one leaves the others as they were."""
    return np.random.default_rng([seed, zlib.crc32(asset.encode()), attempt])


def _style(building: Building, prompt: str, mood: Mood, colours: Sequence[str], rng: np.random.Generator) -> Style:
    tags, kind = building.tags, building.tags.get("building", "yes")
    asked = named(tags.get("building:material", ""))[0] or (named(prompt)[0] if rng.random() < 0.85 else [])
    tall = ["glass", "metal", "concrete"] if building.height > 36 else []
    material = str(rng.choice(asked or tall or mood.materials.split()))
    usual = [COLOURS[name] for name in (mood.colours or _PALETTES[material]).split()]
    colour = tagged_colour(tags.get("building:colour")) or shaded(
        rng.choice(colours if colours and (asked or not named(prompt)[0]) else usual), rng
    )
    roof = tags.get("roof:shape", "").lower()
    roof = ALIASES.get(roof, roof)
    if roof not in ROOF_SHAPES:
        share = max(mood.pitched, 0.9 * (LOW_BUILDINGS.get(kind) == 2 and kind not in _SHOPS and mood.pitched > 0))
        plain = building.footprint.geom_type == "Polygon" and Frame.of(building.footprint).fits(building.footprint)
        pitched = (
            building.height < 28 and not building.min_height and building.footprint.area < 5000 and rng.random() < share
        )
        roof = ("gabled" if plain and rng.random() < 0.5 else "hipped") if pitched else "flat"
    asked_roofs = [COLOURS[w] for w in re.findall(r"(\w+) roof", " ".join(words_of(prompt))) if w in COLOURS]
    roof_colour = tagged_colour(tags.get("roof:colour")) or str(
        rng.choice(asked_roofs or (_FLAT_ROOFS if roof == "flat" else mood.roofs.split()))
    )
    shops = (
        kind in _SHOPS
        or "shop" in tags
        or (kind in ("yes", "apartments", "office", "hotel") and building.height > 9 and rng.random() < 0.5)
    )
    what = "building" if kind == "yes" else kind.replace("_", " ")[:40]
    description = (
        f"A {max(round(building.height / 3), 1)}-storey {colour_name(colour)} {material} {what} with a {roof} roof"
    )
    description += " and shops at street level" * shops + (f", {prompt[:300]}." if prompt else ".")
    return Style(building.source_id, description, material, colour, roof, roof_colour, kind not in _BLANK, shops)


def design_by_rules(layout: Layout, prompt: str, reference: np.ndarray | None, seed: int) -> Design:
    words = [*words_of(prompt), parse_prompt(prompt)[0].get("place")]
    moods = [_MOODS[word] for word in words if word in _MOODS] or [Mood()]
    colours = [COLOURS[name] for name in named(prompt)[1]] + ([] if reference is None else reference_colours(reference))
    built = sum(building.footprint.area for building in layout.buildings) / shapely.box(*layout.bounds).area
    unmapped = GROUNDS["ground"] if built > 0.11 else ("grass", "#7a8257")
    grounds = GROUNDS | {"ground": next((mood.ground for mood in moods if mood.ground), unmapped)}
    if "cobbles" in words:
        grounds["roads"] = ("cobbles", "#7d7872")
    styles = {name: Style(name, f"{name.title()} of {look[0]}.", *look) for name, look in grounds.items()}
    for building in layout.buildings:
        rng = asset_rng(seed, building.source_id)
        styles[building.source_id] = _style(building, prompt, moods[rng.integers(len(moods))], colours, rng)
    return Design(prompt, float(np.mean([mood.trees for mood in moods])), styles)
