"""What OSM's tags mean here, as mappers type them."""

import re

Tags = dict[str, str]
STOREY = 3.0  # m
MAX_HEIGHT = 1000.0  # m
_NUMBER = r"(\d+(?:\.\d*)?|\.\d+)"
_FEET = re.compile(rf"{_NUMBER}\s*(?:'|′|’|ft\.?|feet|foot)\s*(?:{_NUMBER}\s*(?:\"|″|”|''|in\.?)?)?")
_METRES = re.compile(rf"{_NUMBER}\s*(?:m\.?|м|metres?|meters?|metros?)?")

LANES = {  # by `highway`, the largest kinds first: the usual number, both ways
    **dict.fromkeys(("motorway", "trunk", "primary"), 4),
    **dict.fromkeys(("secondary", "tertiary", "residential", "unclassified", "road", "busway"), 2),
    **dict.fromkeys(("service", "living_street"), 1),
    **{f"{name}_link": 1 for name in ("motorway", "trunk", "primary", "secondary", "tertiary")},
}
PATH_WIDTHS = {  # m, by `highway`
    "pedestrian": 6.0,
    "track": 3.0,
    **dict.fromkeys(("footway", "path", "cycleway", "steps", "bridleway"), 2.0),
}
WATERWAY_WIDTHS = {"river": 18.0, "canal": 10.0, "stream": 2.5}  # m
RAILWAYS = ("rail", "tram")  # kinds of `Road`
CANOPIES = ("roof", "canopy", "carport")  # values of `building` that have no walls
_AREAS = {
    "water": "natural=water natural=bay waterway=riverbank waterway=dock landuse=reservoir landuse=basin "
    "leisure=swimming_pool amenity=fountain",
    "forest": "natural=wood landuse=forest landuse=orchard",
    "grass": "landuse=grass landuse=meadow landuse=cemetery landuse=village_green landuse=recreation_ground "
    "leisure=park leisure=garden leisure=golf_course natural=grassland natural=wetland",
    "fields": "landuse=farmland landuse=flowerbed landuse=greenfield leisure=pitch",
    "scrub": "natural=scrub natural=shrubbery natural=heath landuse=allotments landuse=vineyard landuse=brownfield",
    "sand": "natural=sand natural=beach leisure=playground landuse=construction",
    "roads": "amenity=parking",
    "paths": "place=square man_made=pier railway=platform",
}
_AREA_OF = {tuple(pair.split("=")): kind for kind, pairs in _AREAS.items() for pair in pairs.split()}
_LAND_USES = {  # by `landuse`
    "residential": "gardens",
    **dict.fromkeys(("commercial", "retail", "industrial", "garages", "railway", "port", "depot"), "yards"),
}
_BARRIERS = {  # by `barrier`: its kind, and its usual height in metres
    "wall": ("wall", 1.8),
    "city_wall": ("wall", 6.0),
    "retaining_wall": ("wall", 1.0),
    "jersey_barrier": ("wall", 0.8),
    "fence": ("fence", 1.6),
    "guard_rail": ("fence", 0.8),
    "handrail": ("fence", 1.0),
    "hedge": ("hedge", 1.5),
}
_BARRIER_HEIGHTS = (0.3, 30.0)  # m, the least and the most
_GATES = ("gate", "entrance", "lift_gate", "swing_gate", "sliding_gate", "kissing_gate", "wicket_gate", "stile")
_SHOP_AMENITIES = ("restaurant", "cafe", "bar", "pub", "fast_food", "bank", "pharmacy", "ice_cream", "post_office")
_SPOTS = {
    ("natural", "shrub"): "bush",
    ("highway", "bus_stop"): "bus_stop",
    **{("barrier", value): "gate" for value in _GATES},
    ("natural", "tree"): "tree",
    ("highway", "street_lamp"): "lamp",
    ("highway", "crossing"): "crossing",
    ("highway", "traffic_signals"): "signal",
    ("highway", "stop"): "stop",
    ("highway", "give_way"): "give_way",
    ("highway", "mini_roundabout"): "mini_roundabout",
    ("amenity", "bench"): "bench",
    ("amenity", "waste_basket"): "bin",
}
LOW_BUILDINGS = {  # storeys, by `building`
    **dict.fromkeys(["garage", "garages", "shed", "hut", "kiosk", "carport", "roof", "service", "toilets"], 1),
    **dict.fromkeys(["house", "detached", "semidetached_house", "terrace", "retail", "industrial", "warehouse"], 2),
    "bungalow": 1,
}


def _alternatives(text: str | None) -> list[str]:
    """The values in "3;4", "3-4" or "3, 4". A comma between digits is a decimal one."""
    text = (text or "").lower().strip().lstrip("~≈ ")
    if text.startswith("-"):
        return []
    text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    return [value.strip() for value in re.split(r"[;,–-]", text)]


def length(text: str | None) -> float | None:
    """Metres; the largest, if there are several. None if it is no length, or an impossible one."""
    lengths = []
    for value in _alternatives(text):
        if feet := _FEET.fullmatch(value):
            lengths.append(0.3048 * float(feet[1]) + 0.0254 * float(feet[2] or 0))
        elif metres := _METRES.fullmatch(value):
            lengths.append(float(metres[1]))
    return max(lengths) if lengths and max(lengths) <= MAX_HEIGHT else None


def count(text: str | None, most: float = 200) -> float | None:
    """A number with no unit; the largest, if there are several. None if it is no number, or above `most`."""
    numbers = [float(value) for value in _alternatives(text) if re.fullmatch(_NUMBER, value)]
    return max(numbers) if numbers and max(numbers) <= most else None


def is_set(tags: Tags, key: str) -> bool:
    """Whether a tag is there, and says anything but no."""
    return any(value not in ("no", "false", "0", "") for value in tags.get(key, "").lower().split(";"))


def is_building(tags: Tags) -> bool:
    """Whether it is a building's outline or one of its parts."""
    return is_set(tags, "building") or is_set(tags, "building:part")


def is_canopy(tags: Tags) -> bool:
    return tags.get("building", tags.get("building:part")) in CANOPIES


def roof_height(tags: Tags) -> float:
    """Metres from the eaves to the top, or 0 if the tags do not say."""
    return length(tags.get("roof:height")) or STOREY * (count(tags.get("roof:levels")) or 0)


def height_by_levels(tags: Tags) -> float | None:
    """Metres to the top of the roof, if the storeys are counted. A house may have none but those in its roof."""
    levels = count(tags.get("building:levels"))
    if levels is None:
        return None
    return levels * STOREY + roof_height(tags) or None


def tagged_height(tags: Tags) -> float | None:
    """Metres to the top of the roof, if the tags say."""
    return length(tags.get("height")) or length(tags.get("building:height")) or height_by_levels(tags)


def is_underground(tags: Tags) -> bool:
    """Whether a building or a piece of ground lies below the street."""
    if "underground" in (tags.get("location"), tags.get("parking")):
        return True
    if not is_building(tags) and is_set(tags, "tunnel") and tags["tunnel"] != "building_passage":
        return True
    if tagged_height(tags):
        return False
    if tags.get("layer", "").startswith("-"):
        # On roads and rivers, a layer only says which of two is on top where they cross.
        return "highway" not in tags and "waterway" not in tags
    is_only_a_roof = is_canopy(tags) or tags.get("roof:shape", "flat") != "flat" or is_set(tags, "layer")
    return count(tags.get("building:levels")) == 0 and not is_only_a_roof


def is_hidden_water(tags: Tags) -> bool:
    """Whether water is in a tunnel, under a cover, indoors or on a roof. Open rivers often have a negative layer."""
    return (
        any(is_set(tags, key) for key in ("tunnel", "covered", "indoor"))
        or tags.get("location") in ("underground", "indoor", "roof", "rooftop")
        or tags.get("man_made") == "reservoir_covered"
    )


def road_kind(tags: Tags) -> str | None:
    """A `highway` that is drawn, "rail" or "tram". Of several, as in "residential;tertiary", the largest."""
    highways = tags.get("highway", "").split(";")
    for kind in (*LANES, *PATH_WIDTHS):
        if kind in highways:
            return kind
    railways = set(tags.get("railway", "").split(";"))
    if "tram" in railways or ("light_rail" in railways and is_set(tags, "embedded")):
        return "tram"
    return "rail" if railways & {"rail", "light_rail", "narrow_gauge", "spur"} else None


def area_kind(tags: Tags) -> str | None:
    """The kind of `Area` that it is, if any."""
    if tags.get("parking") in ("multi-storey", "rooftop"):
        return None
    return next((_AREA_OF[pair] for pair in sorted(tags.items()) if pair in _AREA_OF), None)


def land_use(tags: Tags) -> str | None:
    """The kind of `Area` that shows where nothing else is mapped on it, if any."""
    return _LAND_USES.get(tags.get("landuse", ""))


def barrier_form(tags: Tags) -> tuple[str, float] | None:
    """The kind of `Barrier` that it is and its height in metres, if it is one. Of several, the first that is known."""
    known = [value for value in map(str.strip, tags.get("barrier", "").split(";")) if value in _BARRIERS]
    if not known:
        return None
    kind, usual_height = _BARRIERS[known[0]]
    least, most = _BARRIER_HEIGHTS
    return kind, min(max(length(tags.get("height")) or usual_height, least), most)


def is_shop(tags: Tags) -> bool:
    """Whether it has a shop's front, as a café or a bank does too."""
    return is_set(tags, "shop") or tags.get("amenity") in _SHOP_AMENITIES


def spot_kind(tags: Tags) -> str | None:
    """The kind of `Spot` that it is, if any."""
    kind = next((kind for (key, value), kind in _SPOTS.items() if tags.get(key) == value), None)
    is_unmarked = tags.get("crossing") in ("unmarked", "no", "informal")
    return None if kind == "crossing" and is_unmarked else kind
