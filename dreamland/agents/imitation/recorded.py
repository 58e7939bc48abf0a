"""Lessons from episodes that an env recorded. Each time that one is drawn, it has other scenery and another look."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from dreamland.agents.imitation.lessons import Lessons, at_a_steady_pace
from dreamland.agents.imitation.network import HINTS, MOTION_SIZE
from dreamland.agents.imitation.practice import ROAD_LOOKS
from dreamland.agents.imitation.segmenter import classes_in_cells
from dreamland.envs.job_options import EnvOptions
from dreamland.renderers.pipeline import Pipeline
from dreamland.renderers.raster.renderer import make_renderer
from dreamland.renderers.replay import episode_shots
from dreamland.renderers.scenery.stage import Stage
from dreamland.world.camera import Rig
from dreamland.world.episode import Episode

_FRAMES = 160  # that are drawn of an episode at a time; a short one's are repeated, since its ending has much to teach


def find_recordings(folder: Path) -> list[Path]:
    files = sorted(folder.rglob("*.npz"))
    if not files:
        raise FileNotFoundError(f"{folder} has no recorded episodes. An env writes them with record=FOLDER.")
    return files


class Recordings:
    """Draws lessons from the episodes in a folder.

    Args:
        options: An env's, of which `size`, `cameras`, `renderer`, `prompt` and `device` count.
    """

    def __init__(self, folder: Path, options: EnvOptions, rng: np.random.Generator) -> None:
        self._files = find_recordings(folder)
        self._rng = rng
        self._looks = [options["prompt"]] if "prompt" in options else ROAD_LOOKS
        self._rig = Rig(options["cameras"], options["size"])
        device = options.get("device", "auto")
        self._rasteriser = make_renderer(device)
        self._pipeline = Pipeline(options.get("renderer", "realtime"), device=device)
        self._unseen: list[int] = []  # files that have not been drawn in this round

    def draw_next(self) -> Lessons:
        """From some frames of the next episode. They all come in turn, in a random order."""
        self._unseen = self._unseen or self._rng.permutation(len(self._files)).tolist()
        path = self._files[self._unseen.pop()]
        episode = Episode.load(path)
        transitions = episode.transitions
        observations = {} if transitions is None else transitions.observations
        if transitions is None or "command" not in observations or observations["state"].shape[1] != MOTION_SIZE:
            raise ValueError(f"{path} lacks what a driver is told. Record with state='motion' and 'command'.")
        frames = np.resize(self._rng.permutation(len(episode.frames) - 1), _FRAMES)  # the last comes after the end
        episode = replace(episode, seed=int(self._rng.integers(2**31)), prompt=str(self._rng.choice(self._looks)))
        shots = episode_shots(Stage.of(episode), episode, self._rig)
        layers = self._rasteriser.draw([shots[frame][0] for frame in frames])
        images = self._pipeline(layers, [episode.prompt] * len(frames), [episode.seed] * len(frames))
        state = observations["state"][frames]
        return Lessons(
            image=torch.as_tensor(images),
            state=torch.from_numpy(state),
            command=torch.from_numpy(observations["command"][frames]),
            action=torch.from_numpy(at_a_steady_pace(transitions.expert_actions[frames], state)),
            hints=torch.full((len(frames), HINTS), math.nan),
            classes=classes_in_cells(torch.as_tensor(layers.semantic)),
        )

    def close(self) -> None:
        self._pipeline.close()
        self._rasteriser.close()
