"""The pixel driver as a function from observation to action, and its file."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors

from dreamland.core import checks
from dreamland.core.formats import Format
from dreamland.core.outputs import PathLike, write_bytes
from dreamland.envs.job_options import EnvOptions
from dreamland.renderers.devices import resolve_device
from dreamland.simulators.commands import COMMAND_SIZE
from dreamland.world.camera import Rig
from dreamland.world.layers import Array

checks.require("torch", "rl")
import safetensors.torch  # noqa: E402
import torch  # noqa: E402

from dreamland.agents.imitation.network import MOTION_SIZE, DriverNetwork  # noqa: E402

FORMAT = Format("dreamland-driver", 1, "a pixel driver")
WEIGHTS = "driver.safetensors"  # in a run's folder
SHIPPED = Path(__file__).with_name("weights") / WEIGHTS
_MAX_BYTES = 256 * 2**20


class Driver:
    """Call it with an observation of either driving env, or with a vector env's batch. It remembers nothing.

    Attributes:
        options: The keywords of `gym.make` that give the observations that it needs.
    """

    def __init__(self, network: DriverNetwork, cameras: object = "front") -> None:
        self.network = network
        self.options: EnvOptions = {
            "channels": ["image", "command"],
            "state": "motion",
            "size": list(network.size),
            "cameras": cameras,
        }

    @property
    def device(self) -> torch.device:
        return self.network.pedal_edges.device

    def __call__(self, observation: Mapping[str, Array]) -> np.ndarray:
        """Steering and throttle, as float32 (2,), or (N, 2) for a batch. It takes arrays or tensors."""
        shapes = {"image": (*self.network.size, 3), "state": (MOTION_SIZE,), "command": (COMMAND_SIZE,)}
        inputs = {}
        for key, shape in shapes.items():
            value = observation.get(key) if isinstance(observation, Mapping) else None
            if value is None or tuple(value.shape[-len(shape) :]) != shape:
                raise ValueError(f"The driver needs {key!r} of shape {shape}. Make the env with **driver.options.")
            inputs[key] = torch.as_tensor(value, device=self.device).reshape(-1, *shape)
        if inputs["image"].dtype != torch.uint8:
            raise ValueError(f"The driver needs 'image' as uint8, not {observation['image'].dtype}.")
        self.network.eval()
        with torch.inference_mode():
            prediction = self.network(inputs["image"], inputs["state"].float(), inputs["command"].float())
            actions = self.network.actions(prediction)
        return actions.cpu().numpy().reshape(*observation["state"].shape[:-1], 2)

    def save(self, path: PathLike) -> None:
        """As safetensors in half precision, with the format's header and the camera in the metadata."""
        header = FORMAT.header() | {key: self.options[key] for key in ("size", "cameras")}
        tensors = {name: tensor.half().cpu().contiguous() for name, tensor in _weights(self.network).items()}
        write_bytes(path, safetensors.torch.save(tensors, {"dreamland": json.dumps(header)}))


def _weights(network: DriverNetwork) -> dict[str, torch.Tensor]:
    """Without batch normalisation's counts of batches, which nothing reads."""
    return {name: tensor for name, tensor in network.state_dict().items() if tensor.is_floating_point()}


def weights_file(source: PathLike) -> Path:
    """The file that `load_driver` reads."""
    if source == "driver":
        return SHIPPED
    path = Path(source) / WEIGHTS if Path(source).is_dir() else Path(source)
    if not path.is_file():
        raise FileNotFoundError(f"There is no {path}. Give 'driver', a DAgger run's folder, or its {WEIGHTS}.")
    return path


def _read(path: Path) -> Driver:
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"it is over the limit of {_MAX_BYTES >> 20} MiB")
    with safetensors.safe_open(path, "pt") as file:
        header = FORMAT.check(json.loads((file.metadata() or {}).get("dreamland", "null")))
    network = DriverNetwork(Rig(header["cameras"], header["size"]).size)
    tensors = safetensors.torch.load_file(path)
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError("some weights are not finite")
    network.load_state_dict(tensors)
    return Driver(network, header["cameras"])


def read_driver(source: PathLike, device: object) -> Driver:
    """See `dreamland.agents.load_driver`."""
    path = weights_file(source)
    try:
        driver = _read(path)
    except (safetensors.SafetensorError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"Cannot read the driver {path}: {str(error)[:300]}") from error
    driver.network.to(resolve_device(device))
    return driver
