"""Clocks, and the cores that they run on."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Stopwatch:
    """Adds up the time spent on some steps.

    Attributes:
        seconds: by the clock on the wall.
        cpu_seconds: of all of this process's threads.
    """

    steps: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0

    @contextmanager
    def timing(self, steps: int) -> Iterator[None]:
        """Count the block as that many steps."""
        start = time.perf_counter()
        cpu_start = time.process_time()
        yield
        self.cpu_seconds += time.process_time() - cpu_start
        self.seconds += time.perf_counter() - start
        self.steps += steps

    @property
    def steps_a_second(self) -> float:
        return self.steps / self.seconds

    @property
    def steps_a_cpu_second(self) -> float:
        return self.steps / self.cpu_seconds


@contextmanager
def two_cores() -> Iterator[None]:
    """Keep this thread, and the threads and processes that it starts, to two cores: the same for both sides."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:2])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
