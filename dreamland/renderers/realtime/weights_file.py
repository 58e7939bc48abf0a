"""The real-time network's shape and its weights file, with no need of torch."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import safetensors.numpy

from dreamland.core.outputs import PathLike, atomic
from dreamland.world.semantics import SemanticClass as Kind

FORMAT, VERSION = "dreamland-realtime", 1
SHIPPED = Path(__file__).with_name("weights") / "realtime.safetensors"
MAX_BYTES = 256 * 2**20
STRIDE = 16  # a frame is padded to a multiple of this
WIDTHS = (16, 32, 48, 64)  # channels at a half, a quarter, an eighth and a sixteenth of the frame's size

# The head's five maps are a gain, a sharpening, a brightness and two of chroma. These bound them.
HEAD_SCALE, GAIN_RANGE, SHARPEN_RANGE = 0.25, (-0.6, 0.8), (-1.3, 1.0)
CHROMA_LIMIT = 0.03  # out of 1, in the preserved region

# Photos are labelled more coarsely than the simulator. These are CamVid's eleven classes, and then all else.
GROUPS: list[list[Kind]] = [
    [Kind.SKY],
    [Kind.BUILDING, Kind.WALL],
    [Kind.POLE, Kind.TRAFFIC_CONE],
    [Kind.ROAD, Kind.LANE_MARKING, Kind.CROSSWALK],
    [Kind.SIDEWALK],
    [Kind.VEGETATION],
    [Kind.TRAFFIC_SIGN, Kind.TRAFFIC_LIGHT],
    [Kind.FENCE, Kind.BARRIER],
    [Kind.CAR, Kind.TRUCK, Kind.BUS, Kind.ROBOT],
    [Kind.PEDESTRIAN],
    [Kind.BICYCLE, Kind.MOTORCYCLE],
    [Kind.TERRAIN, Kind.WATER],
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
GROUP_OF = [next(number for number, group in enumerate(GROUPS) if kind in group) for kind in Kind]

Weights = dict[str, np.ndarray]


def convolutions(widths: tuple[int, ...]) -> dict[str, tuple[int, int, int, int]]:
    """Each convolution's inputs, outputs, kernel size and stride, by name."""
    half, deepest = widths[0], widths[-1]
    layers = {"stem": (3, half, 4, 2), "middle": (deepest, deepest, 3, 1), "head": (half, 5, 1, 1)}
    for level, (fine, coarse) in enumerate(pairwise(widths)):
        layers |= {
            f"down{level}": (fine, coarse, 3, 2),
            f"narrow{level}": (coarse, fine, 1, 1),
            f"up{level}": (fine, fine, 3, 1),
        }
    return layers


def widths_of(weights: Weights) -> tuple[int, ...]:
    return tuple(len(weights[f"{name}.bias"]) for name in ("stem", "down0", "down1", "down2"))


def write_weights(path: PathLike, weights: Weights) -> None:
    header = json.dumps({"format": FORMAT, "version": VERSION})
    with atomic(path) as scratch:
        scratch.write_bytes(
            safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in weights.items()}, {"dreamland": header})
        )


def read_weights(path: PathLike) -> Weights:
    if Path(path).stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB for real-time weights.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get("dreamland", "{}"))
            if header.get("format") != FORMAT:
                raise ValueError("it was not written by `dreamland train realtime`")
            if header["version"] != VERSION:
                raise ValueError(
                    f"it has version {header['version']} and this release reads {VERSION}; upgrade Dreamland"
                )
            weights = {name: file.get_tensor(name).astype(np.float32) for name in file.keys()}  # noqa: SIM118
        _check(weights)
    except (safetensors.SafetensorError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"Cannot read the real-time weights {path}: {error}") from error
    return weights


def _check(weights: Weights) -> None:
    widths = widths_of(weights)
    shapes: dict[str, tuple[int, ...]] = {"classes.weight": (len(GROUPS), widths[0])}
    for name, (inputs, outputs, size, _) in convolutions(widths).items():
        shapes |= {f"{name}.weight": (outputs, inputs, size, size), f"{name}.bias": (outputs,)}
    if {name: array.shape for name, array in weights.items()} != shapes or any(not w or w % 16 for w in widths):
        raise ValueError("its tensors do not have the network's shapes")
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise ValueError("some weights are not finite")
