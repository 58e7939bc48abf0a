"""A design: a description and a material for each asset, in a JSON file that users can edit."""

import re
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from PIL import ImageColor

from dreamland.cities.layout import ROOF_SHAPES
from dreamland.core import checks
from dreamland.core.outputs import PathLike, read_json
from dreamland.world.meshes import Texture

FORMAT, VERSION = "dreamland-design", 1
MAX_BYTES, MAX_DESCRIPTION = 64 * 2**20, 600
FACADES = {
    "brick": Texture.BRICK_FACADE,
    "plaster": Texture.PLASTER_FACADE,
    "stone": Texture.PLASTER_FACADE,
    "concrete": Texture.FLATS_FACADE,
    "metal": Texture.OFFICE_FACADE,
    "glass": Texture.GLASS_FACADE,
    "wood": Texture.SIDING_FACADE,
}
GROUND_TEXTURES = {  # and the metres that each covers
    "asphalt": (Texture.ASPHALT, 7.0),
    "paving": (Texture.PAVING, 4.5),
    "cobbles": (Texture.BRICKS, 3.5),
    "grass": (Texture.GRASS, 14.0),
    "gravel": (Texture.ASPHALT, 20.0),
    "water": (Texture.CONCRETE, 25.0),
}
GROUNDS = {  # the assets that are not buildings: their usual material and colour
    "roads": ("asphalt", "#78797d"),
    "sidewalks": ("paving", "#9e9994"),
    "paths": ("paving", "#ada599"),
    "rails": ("gravel", "#6e655c"),
    "water": ("water", "#3a5868"),
    "sand": ("gravel", "#c2b294"),
    "forest": ("grass", "#56633e"),
    "grass": ("grass", "#6b7d4a"),
    "ground": ("paving", "#a19c90"),
}


@dataclass(frozen=True)
class Style:
    asset: str
    description: str
    material: str
    colour: str  # of the walls or the ground, as #rrggbb
    roof: str = "flat"
    roof_colour: str = "#77777a"
    windows: bool = True
    shops: bool = False  # on the ground floor


def rgb(colour: str) -> tuple[float, float, float]:
    red, green, blue = bytes.fromhex(colour[1:])
    return red / 255, green / 255, blue / 255


def css_colour(text: str | None) -> str | None:
    """A CSS colour as #rrggbb, or None."""
    name = re.sub(r"[ _-]", "", (text or "").partition(";")[0].lower())
    try:
        values = ImageColor.getrgb(f"#{name}" if re.fullmatch(r"[0-9a-f]{6}", name) else name)[:3]
    except ValueError:
        return None
    return "#" + bytes(min(max(value, 0), 255) for value in values).hex()


def tagged_colour(text: str | None) -> str | None:
    """A mapper's colour, toned down to what paint looks like, since "red" is meant loosely."""
    if (colour := css_colour(text)) is None:
        return None
    values = bytes.fromhex(colour[1:])
    return "#" + bytes(round(0.58 * value + 0.27 * sum(values) / 3 + 28) for value in values).hex()


def checked(asset: str, given: Any, default: Style) -> Style:
    """A user's entry over a default."""
    if not isinstance(given, dict):
        raise ValueError(f"The entry for {asset} must be an object.")
    for key, value in given.items():
        checks.choice(f"key of {asset}:", key, [entry.name for entry in fields(Style)[1:]])
        if type(value) is not type(getattr(default, key)):
            raise ValueError(f"{key} of {asset} must be {'true or false' if key in ('windows', 'shops') else 'text'}.")
    values = asdict(default) | given
    for key, valid in (("material", GROUND_TEXTURES if asset in GROUNDS else FACADES), ("roof", ROOF_SHAPES)):
        values[key] = checks.choice(f"{key} of {asset}:", values[key].strip().lower(), valid)
    for key in ("colour", "roof_colour"):
        if (colour := css_colour(values[key])) is None:
            raise ValueError(f"{key} of {asset} must be #rrggbb or a CSS name, not {values[key]!r}.")
        values[key] = colour
    checks.integer(f"The length of {asset}'s description", len(values["description"]), 0, MAX_DESCRIPTION)
    return Style(**values)


@dataclass(frozen=True)
class Design:
    prompt: str
    street_trees: float  # the share of streets that are lined with them
    styles: dict[str, Style]  # by asset

    def to_json(self) -> dict[str, Any]:
        kept = slice(1, None), slice(1, 4)
        assets = {name: dict(list(asdict(style).items())[kept[name in GROUNDS]]) for name, style in self.styles.items()}
        return {
            "format": FORMAT,
            "version": VERSION,
            "prompt": self.prompt,
            "street_trees": self.street_trees,
            "assets": assets,
        }

    def edited(self, stored: dict[str, Any]) -> "Design":
        """This design with whatever a file's says."""
        styles = dict(self.styles)
        for name, given in stored["assets"].items():
            if name not in styles:
                raise ValueError(f"The design has the asset {name!r}, and this map has not. Is it another map's?")
            styles[name] = checked(name, given, styles[name])
        return Design(
            self.prompt, checks.number("street_trees", stored.get("street_trees", self.street_trees), 0, 1), styles
        )


def read_design(path: PathLike) -> dict[str, Any]:
    stored = read_json(Path(path), MAX_BYTES)
    if not isinstance(stored, dict) or stored.get("format") != FORMAT or not isinstance(stored.get("assets"), dict):
        raise ValueError(f"{path} is not a design. Start from the design.json that `dreamland city build` writes.")
    if stored.get("version") != VERSION:
        raise ValueError(f"{path} has version {stored.get('version')!r} and this release reads {VERSION}; upgrade.")
    for key in stored:
        checks.choice(f"key of {path}:", key, ("format", "version", "prompt", "street_trees", "assets"))
    return stored
