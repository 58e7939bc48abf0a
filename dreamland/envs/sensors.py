"""From the state of one or many episodes to their observations, in one call of the renderer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from gymnasium import spaces

from dreamland.envs.options import Options
from dreamland.envs.session import Run
from dreamland.renderers.raster.renderer import make_renderer
from dreamland.renderers.raster.shots import Shot
from dreamland.simulators.protocol import Simulator
from dreamland.world.camera import FAR, Rig, top_down_mount
from dreamland.world.layers import CHANNELS, Array, Layers
from dreamland.world.semantics import SemanticClass


@dataclass(frozen=True, eq=False)
class Capture:
    """What a generator needs to re-render a step: the layers of each episode in the first camera, then in the next."""

    layers: Layers
    keys: Sequence[str]  # where each camera's image lies in an observation
    prompts: Sequence[str]  # of each episode
    seeds: Sequence[int]


class Snapshot:
    """Some episodes as they are now. It is drawn when first looked at."""

    def __init__(self, sensors: "Sensors", runs: Sequence[Run]) -> None:
        self._sensors, self._runs, self._frames = sensors, runs, [run.frame for run in runs]

    @cached_property
    def _layers(self) -> Layers:
        shots = [
            [
                Shot(run.stage, frame.actors, camera, rider=0)
                for rig in self._sensors.rigs
                for camera in rig.place(frame.actors[0])
            ]
            for run, frame in zip(self._runs, self._frames, strict=True)
        ]
        return self._sensors.renderer.draw([shot for by_camera in zip(*shots, strict=True) for shot in by_camera])

    @property
    def capture(self) -> Capture:
        keys, tickets = [f"image{suffix}" for suffix in self._sensors.suffixes], [run.ticket for run in self._runs]
        return Capture(
            self._layers[: len(keys) * len(tickets)], keys, [t.prompt for t in tickets], [t.seed for t in tickets]
        )

    def observations(self) -> dict[str, Array]:
        """A batch, with pixels where the renderer left them."""
        channels, count = self._sensors.channels, len(self._runs)
        batch = {"state": np.array([frame.state for frame in self._frames])}
        if "lidar" in channels:
            batch["lidar"] = np.array([frame.lidar for frame in self._frames])
        for channel in CHANNELS:
            for number, suffix in enumerate(self._sensors.suffixes if channel in channels else ()):
                batch[channel + suffix] = getattr(self._layers, channel)[number * count : (number + 1) * count]
        if "top_down" in channels:
            batch["top_down"] = self._layers.image[-count:]
        return batch


class Sensors:
    def __init__(self, options: Options) -> None:
        self.channels, self.rig = options.channels, Rig(options.cameras, options.size)
        self.suffixes = ["", *(f"_{name}" for name in self.rig.names[1:])]
        self.rigs = [self.rig]
        if "top_down" in self.channels:
            self.rigs.append(Rig(top_down_mount(self.rig.size), self.rig.size))
        self.renderer = make_renderer(options.device)

    def space(self, simulator: Simulator) -> spaces.Dict:
        size = self.rig.size
        boxes = {
            "image": (255, (*size, 3), np.uint8),
            "depth": (FAR, size, np.float32),
            "semantic": (int(max(SemanticClass)), size, np.uint8),
            "instance": (2**24, size, np.int32),
            "top_down": (255, (*size, 3), np.uint8),
            "lidar": (1.0, (simulator.lidar_size,), np.float32),
            "state": (1.0, (simulator.state_size,), np.float32),
        }
        return spaces.Dict(
            {
                name + suffix: spaces.Box(0, *boxes[name])  # type: ignore[arg-type]
                for name in {*self.channels, "state"}
                for suffix in (self.suffixes if name in CHANNELS else [""])
            }
        )
