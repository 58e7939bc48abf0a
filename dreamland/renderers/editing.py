"""Scene editing: add, remove or move an actor in a generated frame, and draw again only what that changes."""

from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from scipy import ndimage

from dreamland.core import checks
from dreamland.renderers.captions import caption
from dreamland.renderers.pipeline import Pipeline
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import Shot
from dreamland.renderers.scenery.stage import Stage
from dreamland.world.actors import Actor, to_table
from dreamland.world.camera import Mount, Rig
from dreamland.world.episode import Episode
from dreamland.world.layers import Layers, to_numpy

_MARGIN = 1 / 60  # of the frame's height, around what changed


class Inpainter(Protocol):
    def inpaint(self, image: np.ndarray, mask: np.ndarray, text: str, seed: int) -> np.ndarray: ...


class EditableFrame:
    """One frame of an episode. Each edit returns the new image, which is the old one outside `mask`.

    Args:
        inpainter: blends the new part in, as `diffusion.FluxInpainter` does. Large generators need one to hide seams.
        stages: `DreamObservation`'s `renderer`, `cache`, `editor`, `preserve` and `device`.

    Attributes:
        image, layers: as they are now.
        actors: by id, without the ego.
        mask: the pixels that the last edit drew again: where the actor and its shadow were and are.
    """

    def __init__(
        self,
        episode: Episode,
        frame: int = 0,
        *,
        size: tuple[int, int] = (288, 512),
        camera: Mount | str = "front",
        inpainter: Inpainter | None = None,
        **stages: Any,
    ) -> None:
        frame = checks.integer("frame", frame, -len(episode.frames), len(episode.frames) - 1)
        self._ego, *others = episode.actors(frame)
        self.camera = Rig(camera, size).place(episode.frames[frame][0])[0]
        self._stage, self._renderer, self._pipeline = Stage.of(episode), CpuRenderer(1), Pipeline(**stages)
        self._seed, self._inpainter, self.actors = episode.seed, inpainter, {actor.id: actor for actor in others}
        self.layers = self._draw(self.actors)
        self.image, self.mask = self._generate(self.layers), np.zeros(size, bool)

    def _draw(self, actors: dict[int, Actor]) -> Layers:
        return self._renderer.draw([Shot(self._stage, to_table([self._ego, *actors.values()]), self.camera, rider=0)])[
            0
        ]

    def _generate(self, layers: Layers) -> np.ndarray:
        return np.array(to_numpy(self._pipeline(layers[None], [self._stage.prompt], [self._seed]))[0])

    def _find(self, number: int) -> Actor:
        if number not in self.actors:
            raise ValueError(f"There is no actor {number!r} to edit. Valid ids: {sorted(self.actors)}.")
        return self.actors[number]

    def add(self, actor: Actor) -> np.ndarray:
        if checks.integer("An actor's id", actor.id, 1, 2**24) in (self._ego.id, *self.actors):
            raise ValueError(f"The id {actor.id} is taken. {max([self._ego.id, *self.actors]) + 1} is free.")
        return self._apply(self.actors | {actor.id: actor}, actor)

    def remove(self, number: int) -> np.ndarray:
        gone = self._find(number)
        return self._apply({key: actor for key, actor in self.actors.items() if actor is not gone}, None)

    def move(self, number: int, position: tuple[float, float], heading: float | None = None) -> np.ndarray:
        """Put an actor at x, y in the world."""
        actor = self._find(number)
        x, y = position[:2]
        actor = replace(
            actor, position=(x, y, actor.position[2]), heading=actor.heading if heading is None else heading
        )
        return self._apply(self.actors | {number: actor}, actor)

    def _apply(self, actors: dict[int, Actor], subject: Actor | None) -> np.ndarray:
        layers, image = self._draw(actors), self.image
        changed = (layers.instance != self.layers.instance) | (layers.image != self.layers.image).any(axis=2)
        mask = ndimage.maximum_filter(changed, 2 * round(_MARGIN * len(changed)) + 1)
        if mask.any():
            image = np.where(mask[..., None], self._generate(layers), image)
        if mask.any() and self._inpainter:
            what = f"A {subject.kind.name.lower().replace('_', ' ')}." if subject else "An empty stretch of road."
            text = f"{what} {caption(self._stage.prompt, self._seed)}"
            image = np.where(mask[..., None], self._inpainter.inpaint(image, mask, text, self._seed), image)
        self.actors, self.layers, self.image, self.mask = actors, layers, image, mask
        return image
