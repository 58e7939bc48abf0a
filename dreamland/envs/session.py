"""One env's stream of episodes, without its pixels."""

import copy
import time
import uuid
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from gymnasium.error import ClosedEnvironmentError, ResetNeeded

from dreamland.core import checks
from dreamland.core.errors import SimulatorError
from dreamland.envs.options import Options
from dreamland.renderers.scenery.prompts import parse_prompt
from dreamland.renderers.scenery.stage import Stage
from dreamland.simulators.protocol import Frame, Simulator
from dreamland.world.episode import Episode
from dreamland.world.layers import CHANNELS, to_numpy


class Ticket(NamedTuple):
    """All that decides an episode, besides its actions."""

    scenario: int
    seed: int
    prompt: str
    task: dict[str, Any]  # the rest of `reset`'s options


class Run:
    """An episode under way."""

    def __init__(self, simulator: Simulator, ticket: Ticket, options: Options) -> None:
        self.simulator, self.ticket = simulator, ticket
        scene, frame, self.schedule = simulator.reset(ticket.scenario, ticket.seed, **ticket.task)
        self.episode = Episode(scene, [], ticket.seed, ticket.prompt, options.background, simulator.dt)
        self.advance(frame)
        if any(channel in options.channels for channel in (*CHANNELS, "top_down")):
            self.stage  # noqa: B018 (built now, which may be ahead of time and in the background)

    @cached_property
    def stage(self) -> Stage:
        return Stage.of(self.episode)

    def advance(self, frame: Frame) -> None:
        frame.info.update(scenario=self.ticket.scenario, is_success=frame.info["arrive_dest"])
        self.frame = frame
        self.episode.frames.append(frame.actors)

    def cut_short(self, error: SimulatorError) -> None:
        """Truncate the episode where it stands."""
        info = self.frame.info | {"simulator_error": str(error)}
        self.frame = self.frame._replace(reward=0.0, terminated=False, truncated=True, info=info)


def normal_seed(seed: Any) -> int | None:
    """Any integer, as one that Gymnasium takes."""
    if seed is None:
        return None
    seed = checks.integer("seed", seed)
    return seed if seed >= 0 else seed % 2**64


def checked_action(action: Any, space: spaces.Space) -> Any:
    """An action as plain numbers. MetaDrive clips a continuous one to its bounds."""
    try:
        array = np.asarray(to_numpy(action.detach()) if hasattr(action, "detach") else action)
    except ValueError:
        array = np.empty(0)
    if isinstance(space, spaces.Box):
        if array.shape != space.shape or array.dtype.kind not in "fiu" or not np.isfinite(array).all():
            raise ValueError(
                f"An action must be 2 finite numbers, shape (2,): steering and throttle, -1 to 1. Not {action!r}."
            )
    elif array.dtype.kind not in "iu" or not space.contains(array.astype(np.int64)):
        raise ValueError(f"An action must be in {space}, not {action!r}.")
    return array.tolist()


class Session:
    """Starts episodes and steps them. With a `spare` simulator, the next episode is built while this one runs."""

    def __init__(self, options: Options, simulator: Simulator, spare: Simulator | None = None) -> None:
        self.options, self.simulator, self._spare = options, simulator, spare
        self._run: Run | None = None
        self._builder = ThreadPoolExecutor(1, "dreamland-prefetch")
        self._next: tuple[Ticket, Future[Run]] | None = None
        self._closed = False

    @property
    def run(self) -> Run:
        if self._run is None:
            self._check_open()
            raise ResetNeeded("The env has no episode under way. Call reset() first.")
        return self._run

    def _check_open(self) -> None:
        if self._closed:
            raise ClosedEnvironmentError("The env is closed. Make a new one.")

    def _ticket(self, rng: np.random.Generator, options: dict[str, Any]) -> Ticket:
        for name in options:
            checks.choice("reset option", name, ("scenario", "prompt", *self.options.reset_options))
        scenario, seed = self.options.pool.draw(rng), int(rng.integers(2**31))
        if "scenario" in options:
            scenario = self.options.pool.find(options["scenario"])
        prompt = options.get("prompt", self.options.prompt)
        parse_prompt(prompt)
        return Ticket(scenario, seed, prompt, {n: options[n] for n in self.options.reset_options if n in options})

    def reset(self, rng: np.random.Generator, options: dict[str, Any] | None = None) -> Run:
        self._check_open()
        ticket = self._ticket(rng, options or {})
        self._end()
        upcoming, self._next = self._next, None
        try:
            if upcoming and upcoming[0] == ticket:
                assert self._spare
                self._run = upcoming[1].result()
                self.simulator, self._spare = self._spare, self.simulator
            else:
                self._run = Run(self.simulator, ticket, self.options)
        except SimulatorError:  # its worker died or hung since the last episode, or else this fails again
            self._run = Run(self.simulator, ticket, self.options)
        if self._spare:
            ticket = self._ticket(copy.deepcopy(rng), {})
            self._next = ticket, self._builder.submit(Run, self._spare, ticket, self.options)
        return self._run

    def await_prefetch(self) -> None:
        if self._next:
            self._next[1].result()

    def begin_step(self, action: Any) -> None:
        """Send an action that `checked_action` has passed."""
        self.run.simulator.begin_step(action)

    def finish_step(self) -> Frame:
        run = self.run
        run.advance(run.simulator.finish_step())
        return run.frame

    def _end(self) -> None:
        if self._run and self.options.record is not None and len(self._run.episode.frames) > 1:
            name = f"{time.strftime('%Y%m%d-%H%M%S')}-scenario{self._run.ticket.scenario}-{uuid.uuid4().hex[:8]}.npz"
            self._run.episode.save(Path(self.options.record) / name)
        self._run = None

    def close(self) -> None:
        self._closed = True
        try:
            self._end()
        finally:
            self._builder.shutdown(cancel_futures=True)
            for simulator in filter(None, (self.simulator, self._spare)):
                simulator.close()
