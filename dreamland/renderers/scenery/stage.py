"""A scene made ready to draw: dressed, lit, and packed into one array."""

import copy
import itertools
import weakref
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from dreamland.core import checks
from dreamland.renderers.raster._kernels import cpu_raster, host, layout
from dreamland.renderers.scenery import ground
from dreamland.renderers.scenery.atlas import extended_atlas, texture_atlas
from dreamland.renderers.scenery.background import edit_background
from dreamland.renderers.scenery.library import instances, model_library, pack_models
from dreamland.renderers.scenery.lighting import choose_lighting
from dreamland.renderers.scenery.places import LAWN, PLACES
from dreamland.renderers.scenery.prompts import episode_look, parse_prompt
from dreamland.world.episode import Episode
from dreamland.world.meshes import Model
from dreamland.world.scene import Scene
from dreamland.world.scenery import MAX_PICTURES

BACKGROUNDS = ("procedural", "none")
_SHADOW_TEXEL = 0.4  # m, unless the map is too large for that
_SHADOW_REACH = 70.0  # m around the route
_STROKE_CELL = 2.0  # m, likewise
_LAMP_CELL = 2.0
_MAX_SCENERY, MAX_TRIANGLES = 200_000, 2_000_000  # ids and offsets are 32-bit
_MAX_GRID, _MAX_CITY_GRID = 1536, 4096  # cells along a side
_CITY_LOOKS = 8  # stages that a city keeps
_IDS = itertools.count()
_LIVE: "weakref.WeakValueDictionary[int, Stage]" = weakref.WeakValueDictionary()


def _grid(
    points: np.ndarray, margin: float, cell: float, most: int = _MAX_GRID
) -> tuple[np.ndarray, float, tuple[int, int]]:
    """The origin, cells per metre, and rows and columns of a grid over points."""
    low, extent = points.min(0) - margin, np.ptp(points, axis=0) + 2 * margin
    density = 1 / max(cell, extent.max() / most)
    columns, rows = (np.ceil(extent * density / 4).astype(int) * 4).tolist()  # whole tiles
    return low.astype(np.float64), density, (rows, columns)


@dataclass(frozen=True, eq=False)
class Scenery:
    """All that stands still. Its own models are in the world's coordinates."""

    flat: Sequence[Model]  # the ground, which hides nothing and casts no shadow
    standing: Sequence[Model]
    props: np.ndarray  # instances of the library's models
    pictures: Sequence[np.ndarray] = ()  # textures from `Texture.OWN` on


class Stage:
    """All that stays the same through an episode. The same arguments give the same stage.

    Given `scenery`, it draws that in place of the scene's own.

    Attributes:
        id: names it to a renderer, in this process, for as long as it lives.
        textures: the atlas.
        data: float32; every table that the kernels read, end to end.
        header: float64; the light, and where each table lies in `data`. `kernels.layout` names its entries.
        scenery: the instance table of all that stands still.
    """

    def __init__(
        self,
        scene: Scene,
        prompt: str = "",
        seed: int = 0,
        background: str = "procedural",
        scenery: Scenery | None = None,
    ) -> None:
        dressed = checks.choice("background", background, BACKGROUNDS) == "procedural"
        _, light_rng, place_rng = np.random.default_rng(seed).spawn(3)  # the first is the look's
        self.scene, self.prompt, self.seed = scene, prompt, seed
        self._register()
        self.look = episode_look(prompt, seed)
        self.header = np.zeros(layout.HEADER_COLUMNS)
        self._parts: list[np.ndarray] = []
        self._light(light_rng)

        self._most_cells = _MAX_GRID if scene.city is None else _MAX_CITY_GRID
        library, place = model_library(), PLACES[self.look.place]
        if scene.city is not None:
            flat, standing = ground.clusters(scene.city.flat), ground.clusters(scene.city.standing)
            scenery = Scenery(flat, standing, ground.fixtures(scene), scene.city.pictures)
        elif scenery is None:
            props = [ground.fixtures(scene), *([edit_background(scene, place, place_rng)] if dressed else [])]
            scenery = Scenery(ground.ground_models(scene, place.ground if dressed else LAWN), [], np.concatenate(props))
        checks.integer("The number of a scene's own textures", len(scenery.pictures), 0, MAX_PICTURES)
        self.textures = extended_atlas(scenery.pictures) if scenery.pictures else texture_atlas()
        own = [*scenery.flat, *scenery.standing]
        triangles, models = pack_models(own, first=len(library.triangles))
        placed = instances(len(library.models) + np.arange(len(own)), np.zeros((len(own), 2)))
        self.scenery = np.concatenate([placed, scenery.props])
        if len(self.scenery) > _MAX_SCENERY or len(triangles) > MAX_TRIANGLES:
            raise ValueError(
                f"The map is too large: the limits are {_MAX_SCENERY} objects and {MAX_TRIANGLES} triangles."
            )
        self._parts += [library.triangles, triangles]
        self._append(layout.MODELS_AT, library.models, models)
        self._append(layout.INSTANCES_AT, self.scenery)
        self.header[layout.INSTANCE_COUNT] = len(self.scenery)
        self.header[layout.FLAT_COUNT] = len(scenery.flat)
        self._paint()
        if self.header[layout.NIGHT]:
            self._lamps()
        self._shadows()

    def _register(self) -> None:
        self.id = next(_IDS)
        _LIVE[self.id] = self

    @staticmethod
    def by_id(number: int) -> "Stage":
        return _LIVE[int(number)]

    @classmethod
    def of(cls, episode: Episode) -> "Stage":
        """A city takes long to prepare, so its episodes share one look for a prompt, or a few for a random one."""
        city, prompt = episode.scene.city, episode.prompt
        if city is None:
            return cls(episode.scene, prompt, episode.seed, episode.background)
        key = prompt, episode.seed % _CITY_LOOKS * ("random" in parse_prompt(prompt)[0])
        stage = city.stages[key] = city.stages.pop(key, None) or cls(episode.scene, *key)
        for old in list(city.stages)[:-_CITY_LOOKS]:
            city.stages.pop(old, None)
        return stage

    def only(self, first: int, count: int) -> "Stage":
        """This stage with only some rows of its scenery. It shares all else."""
        part = copy.copy(self)
        part._register()
        part.header, part.scenery = self.header.copy(), self.scenery[first : first + count]
        part.header[layout.INSTANCES_AT] += first * layout.INSTANCE_COLUMNS
        part.header[[layout.INSTANCE_COUNT, layout.FLAT_COUNT]] = len(part.scenery), 0
        return part

    def _append(self, entry: int, *tables: np.ndarray) -> None:
        self.header[entry] = sum(part.size for part in self._parts)
        self._parts += tables

    def _describe(self, entry: int, origin: np.ndarray, density: float, shape: tuple[int, int]) -> None:
        self.header[entry + 1 : entry + layout.GRID_ENTRIES] = (*origin, density, *shape)

    def _light(self, rng: np.random.Generator) -> None:
        light = choose_lighting(self.look, rng)
        self.header[layout.SUN_DIRECTION : layout.CLOUD + 3] = np.concatenate(
            [light.sun_direction, light.sun, light.ambient, light.zenith, light.horizon, light.cloud]
        )
        self.header[layout.CLOUD_COVER : layout.PAINT_SEED + 1] = (
            *(light.cloud_cover, light.cloud_shift, light.haze, light.night, light.wet, light.snow),
            rng.integers(2**20),
        )
        self.header[layout.SHEAR : layout.SHEAR + 2] = light.sun_direction[:2] / light.sun_direction[2]

    def _paint(self) -> None:
        strokes = ground.paint_strokes(self.scene)
        ends = np.concatenate(
            [self.scene.extent[:1], strokes[:, :2], strokes[:, :2] + strokes[:, 2:4] * strokes[:, 4:5]]
        )
        origin, density, shape = _grid(ends, 8.0, _STROKE_CELL)
        starts, members = host.bin_strokes(strokes, *origin, density, *shape)
        self._describe(layout.STROKE_GRID, origin, density, shape)
        self._append(layout.STROKE_GRID, starts)
        self._append(layout.STROKES_AT, strokes[members])

    def _lamps(self) -> None:
        lamps = self.scenery[np.isin(self.scenery[:, layout.MODEL], model_library().groups["lamp"])]
        spots = lamps[:, :2] + 3 * lamps[:, layout.COS : layout.SIN + 1]  # they shine towards the road
        origin, density, shape = _grid(np.concatenate([self.scene.extent, spots]), 20.0, _LAMP_CELL)
        glow = np.zeros(shape, np.float32)
        glow[tuple(((spots - origin) * density + 0.5).astype(int).T[::-1])] = 1
        sigma = 5.5 * density
        self._describe(layout.LAMP_GRID, origin, density, shape)
        self._append(layout.LAMP_GRID, ndimage.gaussian_filter(glow, sigma) * np.float32(2 * np.pi * sigma**2))

    def _shadows(self) -> None:
        """Finish `data` with the height of the highest thing on the way from each ground point to the sun."""
        origin, density, shape = _grid(self.scene.extent, _SHADOW_REACH, _SHADOW_TEXEL, self._most_cells)
        if not self.header[layout.SUN]:
            shape = (0, 0)
        self._describe(layout.SHADOW_GRID, origin, density, shape)
        self._append(layout.SHADOW_GRID, np.empty(shape, np.float32))
        self.data = np.concatenate([part.ravel() for part in self._parts], dtype=np.float32)
        self._parts.clear()
        if self.header[layout.SUN]:
            heights = self.data[int(self.header[layout.SHADOW_GRID]) :].reshape(shape)
            cpu_raster.cast_shadows(self.data, self.textures, host.sun_view(self.header), heights)
