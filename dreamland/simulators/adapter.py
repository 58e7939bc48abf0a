"""A `Simulator` made of engines that each run one env: MetaDrive's and MetaUrban's workers, and PyBullet."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple, Protocol

import numpy as np

from dreamland.core.errors import SimulatorError
from dreamland.renderers.devices import cpu_count
from dreamland.simulators.protocol import EpisodeRequest, Outcomes, SimulatorSpec
from dreamland.world.actors import stack_tables
from dreamland.world.scene import Scene

Action = list[float] | list[int] | int
InfoValue = bool | int | float | str


class Report(NamedTuple):
    """One env's actor table and its row of `Outcomes`."""

    actors: np.ndarray
    state: np.ndarray
    lidar: np.ndarray | None
    reward: float
    terminated: bool
    truncated: bool
    info: dict[str, InfoValue]
    command: np.ndarray | None = None


class Engine(Protocol):
    """The physics of one env.

    Attributes:
        report: of the last reset or step.
    """

    spec: SimulatorSpec
    report: Report

    def reset(self, request: EpisodeRequest) -> Scene:
        """Begin an episode, which depends on the request alone."""

    def begin_step(self, action: Action) -> None:
        """Start a step, so that several engines can work at once."""

    def finish_step(self) -> None: ...

    def situation(self) -> object:
        """What the spec's expert reads."""

    def close(self) -> None: ...


class _Slot:
    """One env's engine and, if there is one, the spare that builds its next episode."""

    def __init__(self, engine: Engine, spare: Engine | None = None) -> None:
        self.engine = engine
        self.spare = spare
        self._builder = ThreadPoolExecutor(1, "dreamland-prefetch")
        self._prefetched: tuple[EpisodeRequest, Future[Scene]] | None = None

    def prefetch(self, request: EpisodeRequest) -> Future[Scene]:
        assert self.spare is not None
        scene = self._builder.submit(self.spare.reset, request)
        self._prefetched = (request, scene)
        return scene

    def reset(self, request: EpisodeRequest) -> Scene:
        prefetched = self._prefetched
        self._prefetched = None
        try:
            if self.spare is None or prefetched is None or prefetched[0] != request:
                return self.engine.reset(request)
            scene = prefetched[1].result()
            self.engine, self.spare = self.spare, self.engine
            return scene
        except SimulatorError:  # its worker died or hung since the last episode, or else this fails again
            return self.engine.reset(request)

    def close(self) -> None:
        self._builder.shutdown(cancel_futures=True)
        self.engine.close()
        if self.spare is not None:
            self.spare.close()


def _start_engines(start: Callable[[], Engine], count: int) -> list[Engine]:
    with ExitStack() as on_failure:

        def start_one(_: int) -> Engine:
            engine = start()
            on_failure.callback(engine.close)
            return engine

        engines = [start_one(0)]  # alone, so that a bad setting fails at once
        with ThreadPoolExecutor(cpu_count()) as pool:
            engines += pool.map(start_one, range(1, count))
        on_failure.pop_all()
    return engines


class EngineBatch:
    """A `Simulator` with an engine for each env.

    Args:
        start: makes an engine.
        count: the number of envs.
        spares: give each env a second engine, so that `prefetch` can work.
    """

    def __init__(self, start: Callable[[], Engine], count: int, spares: bool = False) -> None:
        engines = _start_engines(start, 2 * count if spares else count)
        self.slots = [_Slot(*engines[env::count]) for env in range(count)]
        self.spec = engines[0].spec
        self.prefetches = spares
        self._info_dtype = self.spec.info_dtype

    def reset(self, envs: Sequence[int], requests: Sequence[EpisodeRequest]) -> list[Scene]:
        slots = [self.slots[env] for env in envs]
        if len(slots) == 1:
            return [slots[0].reset(requests[0])]
        with ThreadPoolExecutor(cpu_count()) as pool:
            return list(pool.map(_Slot.reset, slots, requests))

    def prefetch(self, env: int, request: EpisodeRequest) -> Future[Scene]:
        return self.slots[env].prefetch(request)

    def step(self, actions: np.ndarray, moving: np.ndarray) -> dict[int, SimulatorError]:
        engines = {env: self.slots[env].engine for env in moving.nonzero()[0].tolist()}
        failures = {}
        for env, engine in engines.items():
            try:
                engine.begin_step(actions[env].tolist())
            except SimulatorError as error:
                failures[env] = error
        for env, engine in engines.items():
            try:
                if env not in failures:
                    engine.finish_step()
            except SimulatorError as error:
                failures[env] = error
        for env in failures:
            engines[env].report = _cut_short(engines[env].report)
        return failures

    def outcomes(self) -> Outcomes:
        reports = [slot.engine.report for slot in self.slots]
        has_lidar = reports[0].lidar is not None
        has_command = reports[0].command is not None
        return Outcomes(
            state=np.array([report.state for report in reports], np.float32),
            lidar=np.array([report.lidar for report in reports], np.float32) if has_lidar else None,
            reward=np.array([report.reward for report in reports], np.float64),
            terminated=np.array([report.terminated for report in reports]),
            truncated=np.array([report.truncated for report in reports]),
            info=np.array([self._info_row(report.info) for report in reports], self._info_dtype),
            command=np.array([report.command for report in reports], np.float32) if has_command else None,
        )

    def _info_row(self, info: Mapping[str, InfoValue]) -> tuple:
        return tuple([info[key] for key in self.spec.info])

    def actors(self, envs: Sequence[int]) -> np.ndarray:
        return stack_tables([self.slots[env].engine.report.actors for env in envs])

    def situations(self) -> list[object]:
        return [slot.engine.situation() for slot in self.slots]

    def close(self) -> None:
        for slot in self.slots:
            slot.close()


def _cut_short(report: Report) -> Report:
    """The report of an episode that is truncated where it stood."""
    no_reward = {key: 0.0 for key in report.info if key.startswith("reward_")}
    return report._replace(reward=0.0, terminated=False, truncated=True, info=report.info | no_reward)
