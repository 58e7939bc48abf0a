"""What each kind of place is made of."""

from dataclasses import dataclass, replace

from dreamland.world.meshes import Role, Surface, Texture
from dreamland.world.semantics import SemanticClass

Colours = tuple[tuple[float, float, float], ...]
BRICK: Colours = ((0.56, 0.38, 0.32), (0.5, 0.37, 0.33), (0.63, 0.5, 0.41), (0.7, 0.63, 0.53), (0.42, 0.35, 0.32))
FOLIAGE: Colours = ((0.4, 0.5, 0.27), (0.33, 0.43, 0.27), (0.48, 0.55, 0.3), (0.28, 0.37, 0.25), (0.5, 0.5, 0.31))
_STONE: Colours = ((0.92, 0.87, 0.76), (0.86, 0.82, 0.74), (0.95, 0.92, 0.85), (0.8, 0.76, 0.68))
_CONCRETE: Colours = ((0.82, 0.82, 0.8), (0.66, 0.67, 0.68), (0.92, 0.9, 0.86), (0.74, 0.69, 0.62), (0.52, 0.52, 0.54))
_PASTEL: Colours = (*_STONE, (0.68, 0.7, 0.72), (0.66, 0.63, 0.57), (0.84, 0.76, 0.64), (0.96, 0.96, 0.94))
_OCHRE: Colours = ((0.95, 0.78, 0.52), (0.9, 0.64, 0.48), (0.97, 0.92, 0.8), (0.93, 0.82, 0.64))

LAWN = Surface(SemanticClass.TERRAIN, (0.42, 0.48, 0.29), Texture.GRASS, tile=6.0, role=Role.GROUND)
_PAVED = Surface(SemanticClass.TERRAIN, (0.56, 0.55, 0.53), Texture.PAVING, tile=6.0, role=Role.GROUND)
_SAND = LAWN.but(colour=(0.9, 0.76, 0.56))


@dataclass(frozen=True)
class Place:
    buildings: tuple[str, ...]  # groups of the model library, equally likely
    walls: Colours  # of buildings that are not brick
    ground: Surface
    setback: tuple[float, float]  # m from the road's edge to the front walls
    gap: tuple[float, float]  # m between neighbours
    street_trees: float  # the share of places along the road that have one
    trees: float  # per hectare, in the open
    conifers: float = 0.0  # their share of the trees
    gardens: float = 0.0  # the share of the frontage with a hedge or a wall
    poles: tuple[str, ...] = ("lamp",)
    hills: bool = False  # on the horizon, in place of a skyline
    clutter: float = 0.7  # the share of places along the pavement with a notice, a bin or the like


_TOWN = Place(
    buildings=("brick shop", "old shop", "terrace", "flats"),
    walls=_PASTEL,
    ground=_PAVED,
    setback=(5.0, 7.0),
    gap=(0.1, 4.0),
    street_trees=0.5,
    trees=14,
)
_DOWNTOWN = Place(
    buildings=("tenement", "flats", "office", "tower"),
    walls=_CONCRETE,
    ground=_PAVED,
    setback=(6.0, 8.5),
    gap=(0.1, 3.0),
    street_trees=0.4,
    trees=4,
)
_SUBURB = Place(
    buildings=("house", "villa", "terrace"),
    walls=_PASTEL,
    ground=LAWN,
    setback=(9.0, 13.0),
    gap=(3, 8),
    street_trees=0.8,
    trees=34,
    conifers=0.15,
    gardens=0.6,
    hills=True,
    clutter=0.3,
)
_COUNTRY = replace(
    _SUBURB, setback=(12, 25), gap=(60, 200), street_trees=0.3, trees=14, poles=("utility pole",), clutter=0.08
)
PLACES = {
    "town": _TOWN,
    "downtown": _DOWNTOWN,
    "suburb": _SUBURB,
    "countryside": _COUNTRY,
    "forest": replace(_COUNTRY, gap=(300, 600), street_trees=0.9, trees=110, conifers=0.6, gardens=0.0),
    "desert": replace(_COUNTRY, buildings=("villa",), walls=_OCHRE, ground=_SAND, street_trees=0, trees=0, gardens=0),
    "japanese": replace(_DOWNTOWN, buildings=("flats", "office"), setback=(4, 5), poles=("lamp", "utility pole")),
    "british": replace(_TOWN, buildings=("terrace", "terrace", "brick shop"), ground=LAWN, gardens=0.5),
    "parisian": replace(
        _TOWN, buildings=("old shop",), walls=_STONE, setback=(7, 7.3), gap=(0.05, 0.2), street_trees=0.8
    ),
    "mediterranean": replace(_TOWN, buildings=("old shop", "villa"), walls=_OCHRE, conifers=0.4, hills=True),
    "manhattan": replace(_DOWNTOWN, buildings=("tenement", "tenement", "tower", "office"), gap=(0.05, 0.5)),
}
