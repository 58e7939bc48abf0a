"""Outlines and parts as buildings, each with a height."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.layout import Building
from dreamland.cities.sources import tags as tagging
from dreamland.cities.sources.tags import STOREY, Tags, is_set, tagged_height

FLAT_ROOF = {"roof:shape": "flat"}
HEADROOM = 4.0  # m under canopies and passages
_CANOPY_THICKNESS = 0.4  # m
_SAME_HEIGHT = 1.0  # m within which two tagged heights mean the same level
_KEPT_TAGS = ("building", "roof:", "name", "shop", "amenity", "tourism", "height", "min_height", "start_date")


class Outline(NamedTuple):
    """A building or a part, as it is mapped."""

    area: Geometry
    source_id: str
    tags: Tags


def _guessed_height(outline: Outline, usual: float) -> float:
    """By its type if that tells, and else about as tall as the map's `usual` height, if it is large enough."""
    chance = zlib.crc32(outline.source_id.encode()) / 2**32  # from 0 to 1, and the same in every run
    storeys = tagging.LOW_BUILDINGS.get(outline.tags.get("building", ""))
    if storeys is None:
        most_for_its_size = 1 + int(outline.area.area / 45)
        storeys = min(round(usual / STOREY * (0.7 + 0.6 * chance)), most_for_its_size)
    return max(storeys, 1) * STOREY + 0.5 + chance


def _building(outline: Outline, height: float) -> Building:
    """`height` is the tagged one, or else a guess."""
    tags = outline.tags
    underside = tagging.length(tags.get("min_height")) or STOREY * (tagging.count(tags.get("building:min_level")) or 0)
    is_a_bridge = tags.get("building", tags.get("building:part")) == "bridge" or is_set(tags, "bridge")
    if not underside and tagging.is_canopy(tags):
        height = max(tagged_height(tags) or 0, HEADROOM + _CANOPY_THICKNESS)
        underside = max(height - _CANOPY_THICKNESS - (tagging.length(tags.get("roof:height")) or 0), HEADROOM)
    elif not underside and is_a_bridge:
        underside = HEADROOM + 1
        height = max(tagged_height(tags) or 0, underside + STOREY)
    if height <= underside:  # then it was measured from there
        height += underside
    kept = {key: tags[key] for key in sorted(tags) if key.startswith(_KEPT_TAGS) and not key.startswith("name:")}
    return Building(outline.area, height, outline.source_id, min_height=underside, tags=kept)


def _covered_share(whole: Building, parts: Sequence[Building]) -> float:
    covered = whole.footprint & shapely.union_all([part.footprint for part in parts])
    return covered.area / whole.footprint.area


def bare_outline(whole: Building, parts: Sequence[Building]) -> Geometry:
    """What of a building's outline no part covers. It is empty if that is only slivers, or under a tenth."""
    bare = whole.footprint - shapely.union_all([part.footprint for part in parts])
    bare &= bare.buffer(-0.5, join_style="mitre").buffer(0.5, join_style="mitre")
    return bare if bare.area > 0.1 * whole.footprint.area else shapely.Polygon()


def _beside_the_parts(whole: Building, parts: Sequence[Building], guess: float) -> list[Building]:
    """The rest of the outline, such as a church's nave where only the tower is a part."""
    bare = bare_outline(whole, parts)
    if bare.is_empty:
        return []
    tallest = max(part.height for part in parts)
    tagged = tagged_height(whole.tags)
    covered = _covered_share(whole, parts)
    has_a_tower = tallest > whole.height + _SAME_HEIGHT
    has_a_low_wing = tallest < whole.height - _SAME_HEIGHT and covered < 0.5
    if tagged and (has_a_tower or has_a_low_wing):  # then the outline's height and roof are the rest's own
        return [replace(whole, footprint=bare)]
    height = min(part.height for part in parts)
    if covered < 0.25:  # a tower or a porch says nothing of the rest
        height = tagging.height_by_levels(whole.tags) or guess
    height = max(min(height, tagged or height), whole.min_height + STOREY)
    return [replace(whole, footprint=bare, height=height, tags=FLAT_ROOF)]


def _rests_on(upper: Building, lower: Building) -> bool:
    meets = lower.min_height < upper.min_height and abs(lower.height - upper.min_height) <= _SAME_HEIGHT
    return meets and (lower.footprint & upper.footprint).area > 0


def _under_the_parts(whole: Building, parts: Sequence[Building]) -> list[Building]:
    """Walls under the parts that would float, where a mapper drew only a roof or a turret and left the outline as the
    body. Where most of the ground floor is in parts, or columns are, an open underside is meant."""
    raised = [part for part in parts if part.min_height > whole.min_height + _SAME_HEIGHT]
    grounded = [part for part in parts if part.min_height <= whole.min_height + _SAME_HEIGHT]
    if not raised or tagging.is_canopy(whole.tags) or _covered_share(whole, grounded) >= 0.5:
        return []
    taken = shapely.union_all([part.footprint for part in grounded])
    walls = []
    for part in sorted(raised, key=lambda part: part.min_height):
        is_a_canopy = tagging.is_canopy(part.tags) and part.min_height < 2 * HEADROOM
        is_beside_a_body = bool(grounded) or _covered_share(whole, [part]) < 0.5
        if not (is_a_canopy and is_beside_a_body) and not any(_rests_on(part, other) for other in parts):
            footprint = (part.footprint & whole.footprint) - taken
            if footprint.area > 1:
                walls.append(Building(footprint, part.min_height, part.source_id, whole.min_height, FLAT_ROOF))
        taken |= part.footprint
    return walls


def _with_parts(whole: Building, outlines: Sequence[Outline], guess: float) -> Building:
    parts = tuple(_building(outline, tagged_height(outline.tags) or whole.height) for outline in outlines)
    infill = (*_beside_the_parts(whole, parts, guess), *_under_the_parts(whole, parts))
    height = max(tagged_height(whole.tags) or 0, *(piece.height for piece in parts + infill))
    return replace(whole, height=height, parts=parts, infill=infill)


def _with_unique_ids(outlines: Sequence[Outline]) -> list[Outline]:
    """GeoJSON may repeat an id."""
    uses: Counter[str] = Counter()
    unique = []
    for outline in outlines:
        name = outline.source_id
        uses[name] += 1
        unique.append(outline if uses[name] == 1 else outline._replace(source_id=f"{name}#{uses[name]}"))
    return unique


def _usual_height(wholes: Sequence[Outline]) -> float:
    """Mappers tag the tall buildings first, so the median is capped."""
    heights = list(filter(None, (tagged_height(outline.tags) for outline in wholes)))
    return min(float(np.median(heights)), 21.0) if len(heights) >= 5 else 10.0


def buildings_of(outlines: Sequence[Outline]) -> tuple[Building, ...]:
    """A part goes to the smallest outline that holds most of it, and stands alone if none does."""
    outlines = _with_unique_ids(outlines)
    wholes = [outline for outline in outlines if is_set(outline.tags, "building")]
    tree = shapely.STRtree([outline.area for outline in wholes])
    parts_of: dict[int, list[Outline]] = defaultdict(list)
    alone = []
    for part in outlines:
        if is_set(part.tags, "building"):
            continue
        holders = [
            number for number in tree.query(part.area) if (wholes[number].area & part.area).area > 0.5 * part.area.area
        ]
        if holders:
            smallest = min(holders, key=lambda number: (wholes[number].area.area, number))
            parts_of[smallest].append(part)
        else:
            alone.append(part)
    usual = _usual_height(wholes)
    buildings = []
    for number, outline in enumerate(wholes + alone):
        guess = _guessed_height(outline, usual)
        building = _building(outline, tagged_height(outline.tags) or guess)
        buildings.append(_with_parts(building, parts_of[number], guess) if number in parts_of else building)
    return tuple(buildings)
