"""The models that every scene shares, built once in a process."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from dreamland.core import checks
from dreamland.renderers.raster._kernels import layout
from dreamland.world import meshes
from dreamland.world.meshes import Model, Texture
from dreamland.world.models import buildings, furniture, people, plants, vehicles
from dreamland.world.scenery import Props
from dreamland.world.semantics import SemanticClass

_BUILDINGS = {  # facade, range of storeys, shops, pitched roof
    "house": (Texture.SIDING_FACADE, (1, 2), False, True),
    "villa": (Texture.PLASTER_FACADE, (1, 2), False, True),
    "terrace": (Texture.BRICK_FACADE, (2, 3), False, True),
    "brick shop": (Texture.BRICK_FACADE, (1, 3), True, True),
    "old shop": (Texture.PLASTER_FACADE, (2, 4), True, True),
    "tenement": (Texture.BRICK_FACADE, (4, 7), True, False),
    "flats": (Texture.FLATS_FACADE, (3, 7), True, False),
    "office": (Texture.OFFICE_FACADE, (3, 10), True, False),
    "tower": (Texture.GLASS_FACADE, (8, 20), True, False),
}
_VARIANTS = 5  # of each kind of building


@dataclass(frozen=True, eq=False)
class Library:
    groups: dict[str, np.ndarray]  # the numbers of the models of each kind
    triangles: np.ndarray  # one mesh
    models: np.ndarray  # (models, MODEL_COLUMNS)
    bounds: np.ndarray  # (models, 2, 3): the lowest and the highest corner

    def mesh(self, model: int) -> np.ndarray:
        first, count = self.models[model, :2].astype(int)
        return self.triangles[first : first + count]


def _actor_models() -> list[Model]:
    """In the order of the `*_MODEL` numbers in `layout`."""
    shapes = (vehicles.COUPE, vehicles.SEDAN, vehicles.HATCHBACK, vehicles.SUV, vehicles.PICKUP, vehicles.VAN)
    return [
        *(vehicles.car(shape) for shape in shapes),
        vehicles.truck(),
        vehicles.bus(),
        people.rider(SemanticClass.BICYCLE),
        people.rider(SemanticClass.MOTORCYCLE),
        furniture.cone(),
        furniture.barrier(),
        furniture.traffic_light(),
        furniture.block(),
        vehicles.robot(),
        *(people.pedestrian(outfit, stride) for outfit in range(layout.OUTFITS) for stride in people.STRIDES),
    ]


def _buildings(number: int, facade: Texture, storeys: tuple[int, int], shops: bool, pitched: bool) -> list[Model]:
    heights = np.linspace(*storeys, _VARIANTS).round().astype(int)
    return [buildings.building(100 * number + i, facade, int(n), shops, pitched) for i, n in enumerate(heights)]


def pack_models(models: Sequence[Model], first: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """One mesh, and the table that finds each model in it, where the mesh will start at triangle `first`."""
    parts, rows = [np.empty((0, meshes.COLUMNS), np.float32)], []
    for model in models:
        both = [model.near] if model.far is None else [model.near, model.far]
        if max(len(mesh) for mesh in both) > layout.MAX_MODEL_TRIANGLES:
            raise ValueError(f"A model may have at most {layout.MAX_MODEL_TRIANGLES} triangles.")
        corners = meshes.corners_of(np.concatenate(both))
        low, high = corners.min((0, 1)), corners.max((0, 1))
        end = first + sum(len(mesh) for mesh in both)
        rows.append(
            (first, len(model.near), end - len(both[-1]), len(both[-1]), *(low + high) / 2, *(high - low) / 2 + 1e-3)
        )
        parts += both
        first = end
    return np.concatenate(parts), np.array(rows, np.float32).reshape(-1, layout.MODEL_COLUMNS)


@cache
def model_library() -> Library:
    kinds = {
        "actor": _actor_models(),
        "stop sign": [furniture.stop_sign()],
        "post": [furniture.post()],
        "arm": [furniture.arm()],
        "lamp": [furniture.street_lamp()],
        "utility pole": [furniture.utility_pole()],
        "notice": [furniture.notice_post(number) for number in range(16)],
        "clutter": furniture.clutter(),
        "bench": [furniture.bench()],
        "wall": [furniture.garden_wall()],
        "hedge": [plants.hedge()],
        "tree": [plants.broadleaf(seed) for seed in range(6)],
        "bare tree": [plants.bare_tree()],
        "conifer": [plants.conifer()],
        "bush": [plants.bush(seed) for seed in range(3)],
        "hill": [plants.hill(seed) for seed in range(3)],
        **{name: _buildings(number, *recipe) for number, (name, recipe) in enumerate(_BUILDINGS.items())},
    }
    models = [model for group in kinds.values() for model in group]
    numbers = np.split(np.arange(len(models)), np.cumsum([len(group) for group in kinds.values()])[:-1])
    triangles, table = pack_models(models)
    centre, extent = table[:, layout.CENTRE : layout.CENTRE + 3], table[:, layout.EXTENT : layout.EXTENT + 3]
    bounds = np.stack([centre - extent, centre + extent], axis=1, dtype=np.float64)
    return Library(dict(zip(kinds, numbers, strict=True)), triangles, table, bounds)


def instances(
    model: np.ndarray,
    position: np.ndarray,
    heading: np.ndarray | float = 0.0,
    scale: np.ndarray | float = 1.0,
    colour: np.ndarray | float = 1.0,
) -> np.ndarray:
    """An instance table from model numbers (N,) and positions (N, 2 or 3); the rest broadcast to (N,) or (N, 3)."""
    table = np.zeros((len(position), layout.INSTANCE_COLUMNS), np.float32)
    table[:, : position.shape[1]] = position
    table[:, layout.COS], table[:, layout.SIN], table[:, layout.MODEL] = np.cos(heading), np.sin(heading), model
    table[:, layout.SCALE : layout.SCALE + 3], table[:, layout.PAINT : layout.PAINT + 3] = scale, colour
    return table


def placed(props: Props) -> np.ndarray:
    """Props as an instance table."""
    groups, tables = model_library().groups, [np.empty((0, layout.INSTANCE_COLUMNS), np.float32)]
    for name, rows in props.items():
        group = groups[checks.choice("kind of prop", name, groups)]
        models = group[rows[:, 0].astype(int) % len(group)]
        tables.append(instances(models, rows[:, 1:3], rows[:, 3], rows[:, 4:7], rows[:, 7:]))
    return np.concatenate(tables)
