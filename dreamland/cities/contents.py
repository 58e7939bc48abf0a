"""What a built city consists of, and the scene that the renderer draws of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely

from dreamland.cities import fingerprints
from dreamland.cities.lanes.storage import no_lanes
from dreamland.cities.layout import Layout
from dreamland.cities.sources.coast import open_sea
from dreamland.core.formats import JsonObject
from dreamland.renderers.scenery.places import LAWN
from dreamland.renderers.scenery.stage import Stage
from dreamland.world import meshes
from dreamland.world.lanes import Lanes
from dreamland.world.meshes import Texture
from dreamland.world.scene import Marking, Scene
from dreamland.world.scenery import CityMeshes, Props

_SURROUNDINGS = 30_000.0  # m of open land around the city
_LAND = LAWN.but(tile=45.0)  # large, so that no pattern shows from the air
_LOOK = [meshes.TEXTURE, meshes.KIND, meshes.GLOSS, *range(meshes.COLOUR, meshes.COLOUR + 3)]  # columns of a mesh
_ALWAYS_STANDING = ("building", "walls", "fences", "hedges")
_FLAT_BELOW = 1.0  # m; ground that stays lower hides nothing and casts no shadow


@dataclass(frozen=True, eq=False)
class Asset:
    """A building, or all of one kind of ground or barrier."""

    id: str
    kind: str  # "building", or the name of the ground, such as "roads"
    mesh: np.ndarray  # in the city's frame
    picture: np.ndarray | None = None  # uint8 RGB or RGBA, for the triangles whose texture is `Texture.OWN`

    @property
    def bounds(self) -> np.ndarray:
        """(2, 3): the lowest and the highest corner."""
        corners = meshes.corners_of(self.mesh)
        return np.array([corners.min((0, 1)), corners.max((0, 1))], float)

    @property
    def centre(self) -> np.ndarray:
        return self.bounds.mean(axis=0)


def distinct_pictures(assets: Sequence[Asset]) -> tuple[list[np.ndarray], list[int | None]]:
    """The different pictures that some assets have, and which of them is each asset's."""
    pictures = {id(asset.picture): asset.picture for asset in assets if asset.picture is not None}
    numbers = {identity: number for number, identity in enumerate(pictures)}
    return list(pictures.values()), [numbers.get(id(asset.picture)) for asset in assets]


def numbered_pictures(assets: Sequence[Asset]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The assets' different pictures, and their meshes with each picture's own texture number."""
    pictures, numbers = distinct_pictures(assets)
    numbered = []
    for asset, number in zip(assets, numbers, strict=True):
        mesh = asset.mesh
        if number is not None:
            mesh = mesh.copy()
            mesh[mesh[:, meshes.TEXTURE] == Texture.OWN, meshes.TEXTURE] += number
        numbered.append(mesh)
    return pictures, numbered


@dataclass(frozen=True, eq=False)
class Contents:
    """All that is in a city. Its exports and its free space are made from this, and `City` adds those."""

    layout: Layout
    assets: tuple[Asset, ...]
    props: Props = field(default_factory=dict)
    markings: tuple[Marking, ...] = ()
    crossings: shapely.Geometry = field(default_factory=shapely.MultiPolygon)
    design: JsonObject | None = None  # as in design.json; an imported city has none
    record: JsonObject = field(default_factory=dict)  # how it was built
    lanes: Lanes = field(default_factory=no_lanes)  # empty where there is no usable road
    stop_signs: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # as in `Scene`
    masts: np.ndarray = field(default_factory=lambda: np.empty((0, 5)))  # likewise
    # Those that robots meet, as in `space.kerbside`. With None, they meet no masts or signs either.
    parked_cars: np.ndarray | None = None

    @property
    def is_imported(self) -> bool:
        return self.design is None

    def _land(self) -> np.ndarray:
        crop = shapely.box(*self.layout.bounds)
        land = crop.buffer(_SURROUNDINGS, join_style="mitre")
        if self.is_imported:  # it may have no ground, so the land goes on beneath it
            return meshes.slab(land, -0.3, _LAND)
        water = next((asset.mesh for asset in self.assets if asset.kind == "water"), None)
        if water is None:
            return meshes.slab(land - crop, 0, _LAND)
        sea = open_sea(self.layout, _SURROUNDINGS) & (land - crop)
        waves = meshes.slab(sea, 0, _LAND)
        waves[:, _LOOK] = water[0, _LOOK]
        return meshes.join(meshes.slab(land - crop - sea, 0, _LAND), waves)

    @cached_property
    def scene(self) -> Scene:
        """For the renderer. Its route is only a diagonal."""
        pictures, asset_meshes = numbered_pictures(self.assets)
        flat = [self._land()]
        standing = [np.empty((0, meshes.COLUMNS), np.float32)]
        for asset, mesh in zip(self.assets, asset_meshes, strict=True):
            is_flat = asset.kind not in _ALWAYS_STANDING and meshes.corners_of(mesh)[..., 2].max() < _FLAT_BELOW
            (flat if is_flat else standing).append(mesh)
        corners = np.reshape(self.layout.bounds, (2, 2))
        return Scene(
            road=shapely.Polygon(),
            route=corners,
            crosswalks=self.crossings,
            markings=self.markings,
            stop_signs=self.stop_signs,
            masts=self.masts,
            props=self.props,
            city=CityMeshes(corners, meshes.join(*flat), meshes.join(*standing), pictures),
        )

    @cached_property
    def fingerprint(self) -> str:
        """Of its layout and its props, which decide where one can go. Episode sets store it."""
        return fingerprints.fingerprint(self.layout, self.props)

    def stage(self, prompt: str = "sunny", seed: int = 0) -> Stage:
        """The city ready to draw, in the prompt's time of day and weather."""
        return Stage(self.scene, prompt, seed)
