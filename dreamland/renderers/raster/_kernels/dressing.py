"""Giving each actor a model that fits its box, and a colour. Its id and the stage's seed decide them."""

import numpy as np

from dreamland.core.compiling import kernel, shared
from dreamland.renderers.raster._kernels.pointers import Record
from dreamland.renderers.scenery import cast
from dreamland.renderers.scenery.cast import ActorModel
from dreamland.renderers.scenery.tables import INDICATES_LEFT, INDICATES_RIGHT, PARKED
from dreamland.world.actors import Indicator, LightState
from dreamland.world.semantics import SemanticClass


def _palette(colours: str) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(colours), np.uint8).reshape(-1, 3) / 255


def _by_share(palette: np.ndarray, shares: tuple[int, ...]) -> np.ndarray:
    """A palette with each colour as often as its share, so that an even draw from it gives those shares."""
    assert sum(shares) == _DRAWS
    return np.repeat(palette, shares, axis=0)


_DRAWS = 64
# sRGB from 0 to 1: three whites, two silvers, two greys, two blacks, two reds, two blues, green, yellow and orange.
CAR_PAINTS = _palette(
    "e4e4e2 dadcde e2e0d8 acb0b4 989ca0 686c72 44484e 1e2024 141416 a01c1c 74161c 224482 182c60 1e5632 d8ac28 b8561c"
)
# Black and other dark colours, then mid-tones, and then the few bright ones.
_CLOTHES = _palette(
    "141416 222226 38383c 1a2238 32382a 3c2c22 58202a 66686c 3c5474 8c785c b4a890 d4d4d0 8ca4bc a02828 c8b432 b46478"
)
_OF_CARS, _OF_VANS, _OF_BUSES, _OF_PEOPLE = range(4)
_COLOURS = np.array(
    [
        _by_share(CAR_PAINTS, (6, 5, 3, 5, 5, 5, 6, 7, 6, 3, 3, 3, 4, 1, 1, 1)),
        _by_share(CAR_PAINTS, (16, 14, 8, 5, 3, 2, 2, 2, 1, 3, 1, 2, 2, 1, 1, 1)),
        _by_share(CAR_PAINTS, (10, 8, 4, 4, 0, 0, 0, 0, 0, 10, 3, 9, 3, 6, 5, 2)),
        _by_share(_CLOTHES, (12, 10, 6, 7, 3, 3, 2, 4, 3, 2, 2, 4, 2, 2, 1, 1)),
    ]
)
_MODELS = {
    SemanticClass.TRUCK: ActorModel.TRUCK,
    SemanticClass.BUS: ActorModel.BUS,
    SemanticClass.MOTORCYCLE: ActorModel.MOTORCYCLE,
    SemanticClass.TRAFFIC_CONE: ActorModel.CONE,
    SemanticClass.BARRIER: ActorModel.BARRIER,
    SemanticClass.TRAFFIC_LIGHT: ActorModel.LIGHT,
    SemanticClass.ROBOT: ActorModel.ROBOT,
}
_MODEL_OF_KIND = np.array([_MODELS.get(kind, ActorModel.BLOCK) for kind in sorted(SemanticClass)])
# The styles that fit each sort of box, which are equally likely.
_LOW_CARS = np.array([ActorModel.SEDAN, ActorModel.SEDAN, ActorModel.COUPE, ActorModel.ESTATE])
_SHORT_CARS = np.array([ActorModel.HATCHBACK, ActorModel.HATCHBACK, ActorModel.CITY_CAR, ActorModel.CITY_CAR])
_MIDDLING_CARS = np.array([ActorModel.SEDAN, ActorModel.ESTATE, ActorModel.CROSSOVER, ActorModel.CROSSOVER])
_TALL_CARS = np.array([ActorModel.SUV, ActorModel.CROSSOVER, ActorModel.MINIVAN, ActorModel.SUV])
_LARGE_CARS = np.array([ActorModel.SUV, ActorModel.PICKUP, ActorModel.MINIVAN, ActorModel.PICKUP])
_STANDING = 0.3  # m/s; anyone slower stands
_PARKED = 0.1  # m/s; a slower vehicle that is under way shows its brake lights
_TWO_STEPS = 0.74  # m walked in them, for each metre of height
_PEDAL_TURN = 4.2  # m ridden in one
_BUILDS = np.linspace(0.88, 1.2, 8)  # people's girths, beside the usual one for their height


@shared
def _scrambled(number: int) -> int:
    number = (number ^ number >> 15) * 0x2C1B3C6D & 0x7FFFFFFF
    number = (number ^ number >> 12) * 0x297A2D39 & 0x7FFFFFFF
    return number ^ number >> 15


@shared
def _car_model(actor: Record, chance: int) -> int:
    style = chance & 3
    if actor.height > 2.0:
        return ActorModel.VAN.value
    if actor.length < 4.35:
        return _SHORT_CARS[style]
    if actor.height < 1.5:
        return _LOW_CARS[style]
    if actor.height < 1.66:
        return _MIDDLING_CARS[style]
    return _TALL_CARS[style] if actor.length < 4.9 else _LARGE_CARS[style]


@shared
def _phase(actor: Record, cycle: float, poses: int) -> int:
    """Which of the poses that repeat every `cycle` metres an actor is in. Its place decides, so frames need no history.

    The way is measured along the nearest of eight fixed directions. Along the heading itself, the least turn would
    change it by metres far from the origin.
    """
    direction = np.floor(actor.heading * (4 / np.pi) + 0.5) * (np.pi / 4)
    way = actor.x * np.cos(direction) + actor.y * np.sin(direction)
    return int(np.floor(way / cycle * poses) + actor.id) % poses


@shared
def _walker_model(actor: Record, chance: int) -> int:
    outfit = chance % cast.WALKER_OUTFITS
    if abs(actor.speed) < _STANDING:
        pose = chance // cast.WALKER_OUTFITS % cast.STANDING_POSES
    else:
        pose = cast.STANDING_POSES + _phase(actor, _TWO_STEPS * max(actor.height, 0.5), cast.WALKING_POSES)
    return ActorModel.PEDESTRIAN.value + outfit * (cast.STANDING_POSES + cast.WALKING_POSES) + pose


@shared
def _cyclist_model(actor: Record, chance: int) -> int:
    pose = 0 if abs(actor.speed) < _STANDING else _phase(actor, _PEDAL_TURN, cast.PEDAL_POSES)
    return ActorModel.CYCLIST.value + chance % cast.CYCLIST_OUTFITS * cast.PEDAL_POSES + pose


@shared
def _model(actor: Record, chance: int) -> int:
    kind = int(actor.kind)
    if kind == SemanticClass.CAR:
        return _car_model(actor, chance)
    if kind == SemanticClass.PEDESTRIAN:
        return _walker_model(actor, chance)
    if kind == SemanticClass.BICYCLE:
        return _cyclist_model(actor, chance)
    return _MODEL_OF_KIND[kind]


@shared
def _palette_of(model: int) -> int:
    """Its row of `_COLOURS`."""
    if model >= ActorModel.CYCLIST.value:
        return _OF_PEOPLE
    if model == ActorModel.BUS.value:
        return _OF_BUSES
    return _OF_VANS if model == ActorModel.VAN.value or model == ActorModel.TRUCK.value else _OF_CARS


@shared
def _signal(actor: Record) -> float:
    """An actor's light, with the flags for its indicators and for being parked."""
    if actor.indicator != Indicator.OFF.value:
        return actor.light + (INDICATES_LEFT if actor.indicator == Indicator.LEFT.value else INDICATES_RIGHT)
    is_vehicle = actor.kind >= SemanticClass.CAR.value and actor.kind != SemanticClass.ROBOT.value
    if is_vehicle and actor.light == LightState.OFF.value and abs(actor.speed) < _PARKED:
        return PARKED
    return actor.light


@shared
def dress(actor: Record, seed: int, model_sizes: np.ndarray, instance: Record) -> None:
    """Fill in an actor's instance. `model_sizes` (models, 3) is `Library.actor_sizes`."""
    chance = _scrambled((int(actor.id) & 0xFFFFF) * 1021 + seed)
    model = _model(actor, chance >> 9)
    palette = _palette_of(model)
    position = (actor.x, actor.y, actor.z - actor.height / 2)
    size = (actor.length, actor.width, actor.height)
    for axis in range(3):
        instance.scale[axis] = max(size[axis], 0.01) / model_sizes[model, axis]
        instance.position[axis] = position[axis]
        instance.paint[axis] = _COLOURS[palette, chance % _DRAWS, axis]
    if model >= ActorModel.PEDESTRIAN.value:  # a person's box is often much wider than they are
        girth = instance.scale[2] * _BUILDS[chance >> 6 & 7]
        instance.scale[0] = min(instance.scale[0], girth)
        instance.scale[1] = min(instance.scale[1], girth)
    instance.cos = np.cos(actor.heading)
    instance.sin = np.sin(actor.heading)
    instance.model = model
    instance.actor = actor.id
    instance.signal = _signal(actor)
    instance.kind = actor.kind
    instance.padding = 0


@shared
def check_actor(actor: Record) -> None:
    """Refuse what would make the kernels read outside their tables."""
    pose = abs(actor.x) + abs(actor.y) + abs(actor.z) + abs(actor.heading)
    rest = abs(actor.length) + abs(actor.width) + abs(actor.height) + abs(actor.speed) + abs(actor.light)
    if not (pose + rest + abs(actor.id) < 1e15 and 0 <= actor.kind < len(_MODEL_OF_KIND)):
        raise ValueError("Actors must have finite poses and sizes, and a SemanticClass.")


@kernel
def dress_all(actors: np.ndarray, seed: int, model_sizes: np.ndarray, instances: np.ndarray) -> None:
    for row in range(len(actors)):
        check_actor(actors[row])
        dress(actors[row], seed, model_sizes, instances[row])
