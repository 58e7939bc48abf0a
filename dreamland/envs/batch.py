"""N envs as arrays. Seeding, stepping and auto-reset are here, for the vector env and for the single one alike."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode

from dreamland.core import checks
from dreamland.core.errors import SimulatorError
from dreamland.envs.cameras import EGO_ROW
from dreamland.envs.episodes import Bookmark, Episodes, ResetOptions
from dreamland.envs.noise import with_noise
from dreamland.envs.options import Options
from dreamland.envs.sensors import Capture, Sensors
from dreamland.envs.snapshots import Before, Snapshot
from dreamland.simulators.protocol import Outcomes
from dreamland.simulators.workers.process import UnknownSetting
from dreamland.world.layers import Array

Observations = dict[str, Array]


class Endings(NamedTuple):
    """The episodes that ended in a step which also began their successors."""

    envs: np.ndarray  # (K,)
    info: np.ndarray  # (N,); the rows of `envs` count
    scenarios: np.ndarray  # (N,), likewise


class Step(NamedTuple):
    """What a reset or a step gives. The observations have N rows, and then the last one of each of the K endings."""

    observations: Observations
    outcomes: Outcomes
    failures: dict[int, SimulatorError]
    endings: Endings | None = None


def normal_seed(seed: object) -> int | None:
    """Any integer, as one that Gymnasium takes."""
    if seed is None:
        return None
    number = checks.integer("seed", seed)
    return number if number >= 0 else number % 2**64


class Batch:
    """Steps every env in one call of the simulator, and draws them in one of the renderer.

    Args:
        options: what the envs share.
        count: the number of envs.
        autoreset: when an env whose episode has ended starts its next.
        prefetch: let the simulator build next episodes in the background.
        keeps_frames: as in `Episodes`.

    Attributes:
        ended: (N,) whether each env's episode is over.
        restarts_ended: with next-step auto-reset, set this to False, and an ended env sits out all steps until a reset.
    """

    def __init__(
        self, options: Options, count: int, *, autoreset: AutoresetMode, prefetch: bool, keeps_frames: bool
    ) -> None:
        self.options = options
        self.sensors = Sensors(options)
        try:
            self.simulator = options.start_simulator(count, prefetch)
        except UnknownSetting as error:
            raise options.unknown(error.name, error.valid_names) from None
        self.episodes = Episodes(options, self.simulator, count, keeps_frames)
        self.cameras = self.episodes.cameras
        self.ended = np.zeros(count, bool)
        self.restarts_ended = True
        self._all = np.arange(count)
        self._autoreset = autoreset
        self._has_pixels = options.has_pixels
        self._follows_actors = self.episodes.keeps_frames or not self.cameras.is_fixed
        self._controls: np.ndarray | None = None  # (N, 2), of the last step, if logs are kept
        self._tables: np.ndarray | None = None  # every env's actors, if they have been listed since they last changed
        self._before: Before | None = None  # the last step, if `flow` is a channel
        self._capture: Capture | None = None

    def reset(self, envs: Sequence[int], options: Sequence[ResetOptions]) -> Step:
        """Begin an episode in each of `envs`, with options that `Episodes.check_options` has passed."""
        self._start(np.array(envs, np.int64), options)
        self.ended[envs] = False
        self.episodes.check_under_way()
        outcomes = self.simulator.outcomes()
        return Step(self._observations(outcomes), outcomes, failures={})

    def restore(self, episodes: Bookmark, ended: np.ndarray) -> None:
        """Go back to an earlier moment, to which the simulator has been set."""
        self._forget_views()
        self._before = None
        self.episodes.restore(episodes)
        self.ended = ended.copy()

    def step(self, actions: np.ndarray) -> Step:
        """Apply checked actions (N, ...)."""
        self.episodes.check_under_way()
        spec = self.simulator.spec
        if "flow" in self.options.channels:
            poses = self.cameras.poses(self._all, self._actors()[:, EGO_ROW])
            self._before = Before(self._actors(), poses, seconds=np.full(len(self._all), -spec.dt))
        self._forget_views()
        restarting = self.ended if self._autoreset == AutoresetMode.NEXT_STEP else np.zeros_like(self.ended)
        stepped = ~restarting
        if any(self.options.noise_deviations):
            times = self.episodes.steps * spec.dt
            actions = with_noise(spec.actions, actions, self.options.noise_deviations, self.episodes.seeds, times)
        if self.options.keeps_logs:
            self._controls = spec.actions.decode(actions)
        failures = self.simulator.step(actions, stepped)
        if failures:
            stepped[list(failures)] = False
        self.episodes.steps += stepped
        if self.restarts_ended and restarting.any():
            self._start(restarting.nonzero()[0])
        outcomes = self.simulator.outcomes()
        self.ended = outcomes.terminated | outcomes.truncated
        if self._autoreset == AutoresetMode.SAME_STEP and self.ended.any():
            return self._restart_now(outcomes, stepped, failures)
        if self._follows_actors:
            self._note_step(self._all, self._actors(), stepped)
        return Step(self._observations(outcomes), outcomes, failures)

    def _restart_now(self, last: Outcomes, stepped: np.ndarray, failures: dict[int, SimulatorError]) -> Step:
        """Begin the ended envs' next episodes. Their last frames are drawn in the same batch as all others."""
        ended = self.ended.nonzero()[0]
        endings = Endings(ended, last.info, self.episodes.scenarios.copy())
        last_snapshot = None
        if self._follows_actors or self._has_pixels:
            last_tables = self.simulator.actors(ended.tolist())
            self._note_step(ended, last_tables, stepped[ended])
        if self._has_pixels:
            last_snapshot = self._snapshot_of(ended, last_tables)
        self._start(ended)
        if self._follows_actors:
            self._note_step(self._all, self._actors(), stepped & ~self.ended)
        self.ended[:] = False
        now = self.simulator.outcomes()
        observations = self._observations(now, last_snapshot)
        for key, array in _measured_channels(last).items():
            observations[key] = np.concatenate([observations[key], array[ended]])
        outcomes = now._replace(reward=last.reward, terminated=last.terminated, truncated=last.truncated)
        return Step(observations, outcomes, failures, endings)

    def _start(self, envs: np.ndarray, options: Sequence[ResetOptions] | None = None) -> None:
        self._forget_views()
        self.episodes.start(envs.tolist(), options)
        if self._before is not None:
            self._before.seconds[envs] = 0.0
        if not self._follows_actors or not len(envs):
            return
        tables = self.simulator.actors(envs.tolist())
        if not self.cameras.is_fixed:
            self.cameras.begin(envs, [self.episodes.seeds[env] for env in envs], tables[:, EGO_ROW])
        if self.episodes.keeps_frames:
            self.episodes.note_frames(envs, tables, np.zeros((len(envs), 2)) if self.options.keeps_logs else None)

    def _note_step(self, envs: np.ndarray, tables: np.ndarray, stepped: np.ndarray) -> None:
        """Follow those of `envs` that have `stepped`. Each of `envs` has an entry in both arrays."""
        moved = envs[stepped]
        if not self.cameras.is_fixed:
            self.cameras.suspension.follow(moved, tables[stepped, EGO_ROW])
        if self.episodes.keeps_frames:
            controls = None if self._controls is None else self._controls[moved]
            self.episodes.note_frames(moved, tables if len(moved) == len(envs) else tables[stepped], controls)

    def _forget_views(self) -> None:
        self._tables = None
        self._capture = None

    def _actors(self) -> np.ndarray:
        """Every env's actor table."""
        if self._tables is None:
            self._tables = self.simulator.actors(range(len(self._all)))
        return self._tables

    def _snapshot(self) -> Snapshot:
        episodes = self.episodes
        actors = self._actors()
        stages, stage_ids = episodes.stages()
        return Snapshot(
            stages=stages,
            stage_ids=stage_ids,
            actors=actors,
            prompts=episodes.prompts.copy(),
            seeds=episodes.seeds.copy(),
            times=episodes.steps * self.simulator.spec.dt,
            intrinsics=self.cameras.intrinsics.copy(),
            poses=self.cameras.poses(self._all, actors[:, EGO_ROW]),
            routes=None if episodes.routes is None else episodes.routes.points,
            before=self._before,
        )

    def _snapshot_of(self, envs: np.ndarray, actors: np.ndarray) -> Snapshot:
        stages = [self.episodes.stage(env) for env in envs.tolist()]
        return Snapshot(
            stages=stages,
            stage_ids=np.array([stage.id for stage in stages]),
            actors=actors,
            prompts=[self.episodes.prompts[env] for env in envs],
            seeds=[self.episodes.seeds[env] for env in envs],
            times=self.episodes.steps[envs] * self.simulator.spec.dt,
            intrinsics=self.cameras.intrinsics[:, envs],
            poses=self.cameras.poses(envs, actors[:, EGO_ROW]),
            routes=None if self.episodes.routes is None else self.episodes.routes.points[envs],
            before=None if self._before is None else self._before.of(envs),
        )

    @property
    def capture(self) -> Capture:
        """The current frames. They are drawn when first asked for."""
        self.episodes.check_under_way()
        if self._capture is None:
            self._capture = self.sensors.draw(self._snapshot())
        return self._capture

    def capture_of(self, envs: np.ndarray) -> Capture:
        """The current frames of these envs alone, drawn anew."""
        self.episodes.check_under_way()
        return self.sensors.draw(self._snapshot_of(envs, self.simulator.actors(envs.tolist())))

    def _observations(self, outcomes: Outcomes, endings: Snapshot | None = None) -> Observations:
        """Of every env and, in the pixel channels, then of the episodes that have just ended."""
        observations: Observations = _measured_channels(outcomes)
        if not self._has_pixels:
            return observations
        snapshot = self._snapshot() if endings is None else self._snapshot().joined(endings)
        if self.sensors.needs_cameras:
            self._capture = self.sensors.draw(snapshot)
        return observations | self.sensors.pixel_channels(snapshot, self._capture)

    def close(self) -> None:
        with ExitStack() as stack:
            stack.callback(self.sensors.close)
            stack.callback(self.simulator.close)
            self.episodes.close()


def _measured_channels(outcomes: Outcomes) -> dict[str, np.ndarray]:
    """Those that the simulator gives, and that need no drawing."""
    channels = {"state": outcomes.state, "lidar": outcomes.lidar, "command": outcomes.command}
    return {name: array for name, array in channels.items() if array is not None}
