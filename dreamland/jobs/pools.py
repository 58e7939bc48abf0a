"""Where a job's shards run: in this process, in several, or on a Ray cluster.

A shard takes a value and returns one, and only the caller writes files. So a shard that is run again repeats nothing,
and a cluster needs no shared disk for its output.
"""

import os
import signal
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, Protocol

import psutil

from dreamland.core import checks

_KEPT = 2  # workers that a process keeps open: those of two chained maps


class Worker(Protocol):
    """Holds what is slow to start, such as a simulator or a model. A result depends on its item alone."""

    def __call__(self, item: Any, /) -> Any: ...

    def close(self) -> None: ...


Start = Callable[[], Worker]  # must pickle
Map = Callable[[Iterable], Iterator]  # results in order; it takes items as it needs them, so maps can be chained
_workers: dict[str, Worker] = {}


def run_shard(job: str, start: Start, item: Any) -> Any:
    """What every process of a pool or a cluster runs."""
    worker = _workers[job] = _workers.pop(job) if job in _workers else start()
    for old in list(_workers)[:-_KEPT]:
        _workers.pop(old).close()
    return worker(item)


def in_order(submit: Callable[[Any], Any], wait: Callable[[Any], Any], ahead: int, items: Iterable) -> Iterator:
    """Keep `ahead` items under way, so that memory stays bounded however long the job is."""
    pending: deque = deque()
    for item in items:
        pending.append(submit(item))
        if len(pending) >= ahead:
            yield wait(pending.popleft())
    while pending:
        yield wait(pending.popleft())


class Pool:
    """Runs shards in this process."""

    @contextmanager
    def open(self, start: Start, generator: bool = False) -> Iterator[Map]:
        """`generator` marks work that re-renders frames, which belongs on a GPU if there is one."""
        with closing(start()) as worker:
            yield partial(map, worker)

    def close(self) -> None: ...


HERE = Pool()


def _follow(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends the pool

    def watch() -> None:
        try:
            process = psutil.Process(parent)
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class ProcessPool(Pool):
    """A `large` generator is loaded once, in this process, and not by each of the others."""

    def __init__(self, count: int, large: bool) -> None:
        import loky  # whose processes do not run the user's script again

        self._count, self._large, self._broken = count, large, loky.BrokenProcessPool
        env = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        # loky restarts a process that grows by 300 MB, which compiling the renderer or loading a city does.
        env["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e15"
        self._executor = loky.ProcessPoolExecutor(count, initializer=_follow, initargs=(os.getpid(),), env=env)

    @contextmanager
    def open(self, start: Start, generator: bool = False) -> Iterator[Map]:
        if generator and self._large:
            with HERE.open(start) as run:
                yield run
            return
        submit = partial(self._executor.submit, run_shard, uuid.uuid4().hex, start)
        try:
            yield partial(in_order, submit, lambda future: future.result(), 2 * self._count)
        except self._broken as error:
            raise OSError("A worker process was killed, perhaps for memory. Run the job again to resume.") from error

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)


def local_pool(workers: int, large: bool = False) -> Pool:
    return ProcessPool(workers, large) if checks.integer("workers", workers, 1, 1024) > 1 else HERE
