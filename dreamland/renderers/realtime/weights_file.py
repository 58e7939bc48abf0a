"""The real-time network's weights file, and the groups of classes that it has weights for. It needs no torch."""

import json
from pathlib import Path

import numpy as np
import safetensors.numpy

from dreamland.core.formats import Format
from dreamland.core.outputs import PathLike, write_bytes
from dreamland.renderers.realtime.description import INPUTS, network_steps, weight_shapes
from dreamland.world.semantics import SemanticClass

FORMAT = Format("dreamland-realtime", 2, "a file of weights from `dreamland train realtime`")
SHIPPED = Path(__file__).with_name("weights") / "realtime.safetensors"
MAX_BYTES = 256 * 2**20
_MAX_LEVELS = 8  # each one doubles the multiple to which frames are padded
WIDTHS = (16,)  # channels at half of the frame's size; further levels halve it again, and learn to paint blotches

# Photos are labelled more coarsely than the simulator. These are CamVid's eleven classes, and then all else.
GROUPS: list[list[SemanticClass]] = [
    [SemanticClass.SKY],
    [SemanticClass.BUILDING, SemanticClass.WALL],
    [SemanticClass.POLE, SemanticClass.TRAFFIC_CONE],
    [SemanticClass.ROAD, SemanticClass.LANE_MARKING, SemanticClass.CROSSWALK],
    [SemanticClass.SIDEWALK],
    [SemanticClass.VEGETATION],
    [SemanticClass.TRAFFIC_SIGN, SemanticClass.TRAFFIC_LIGHT],
    [SemanticClass.FENCE, SemanticClass.BARRIER],
    [SemanticClass.CAR, SemanticClass.TRUCK, SemanticClass.BUS, SemanticClass.ROBOT],
    [SemanticClass.PEDESTRIAN],
    [SemanticClass.BICYCLE, SemanticClass.MOTORCYCLE],
    [SemanticClass.TERRAIN, SemanticClass.WATER],
]
GROUP_NAMES = (
    "sky",
    "building",
    "pole",
    "road",
    "pavement",
    "tree",
    "sign",
    "fence",
    "vehicle",
    "pedestrian",
    "cyclist",
    "other",
)
GROUP_OF = [next(number for number, group in enumerate(GROUPS) if kind in group) for kind in SemanticClass]
CLASS_OF_GROUP = np.array([group[0] for group in GROUPS], np.uint8)  # the class that stands for each

Weights = dict[str, np.ndarray]  # float32, by the names of `description.weight_shapes`, and `VARIETY`
VARIETY = "variety"  # one number, as `looks.draw_looks` takes it


def widths_of(weights: Weights) -> tuple[int, ...]:
    """The channels at each level, as `description.network_steps` takes them."""
    widths = [len(weights["stem.bias"])]
    while f"down{len(widths) - 1}.bias" in weights:
        widths.append(len(weights[f"down{len(widths) - 1}.bias"]))
    return tuple(widths)


def write_weights(path: PathLike, weights: Weights) -> None:
    """Save weights as safetensors, with the format's header in the metadata."""
    tensors = {name: np.ascontiguousarray(array) for name, array in weights.items()}
    write_bytes(path, safetensors.numpy.save(tensors, {"dreamland": json.dumps(FORMAT.header())}))


def read_weights(path: PathLike) -> Weights:
    """Load what `write_weights` saved.

    Raises:
        ValueError: The file is too large, broken, of a later version, or not the network's.
    """
    if Path(path).stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB for real-time weights.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            header = FORMAT.check(json.loads(metadata.get("dreamland", "{}")))
            weights = {name: file.get_tensor(name).astype(np.float32) for name in file.keys()}  # noqa: SIM118
        if header["version"] == 1 and "stem.weight" in weights:
            weights = _from_version_1(weights)
        _check(weights)
    except (safetensors.SafetensorError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"Cannot read the real-time weights {path}: {error}") from error
    return weights


def _from_version_1(weights: Weights) -> Weights:
    """Weights that read no depth and have one look, in today's shapes. They paint the same pictures."""
    stem = np.insert(weights["stem.weight"], INPUTS - 1, 0, axis=1)
    return weights | {"stem.weight": stem, VARIETY: np.zeros(1, np.float32)}


def _check(weights: Weights) -> None:
    if not _has_the_networks_shapes(weights):
        raise ValueError("its tensors do not have the network's shapes.")
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise ValueError("some weights are not finite.")


def _has_the_networks_shapes(weights: Weights) -> bool:
    if "stem.bias" not in weights:
        return False
    widths = widths_of(weights)
    if 0 in widths or len(widths) > _MAX_LEVELS:
        return False
    shapes = {name: array.shape for name, array in weights.items()}
    return shapes == weight_shapes(network_steps(widths), class_groups=len(GROUPS)) | {VARIETY: (1,)}
