"""A `Pool` on Ray: simulators in CPU tasks, and generators in actors that each hold a GPU."""

import logging
import os
import socket
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

from dreamland.core import checks
from dreamland.core.errors import SimulatorError
from dreamland.jobs.pools import Map, Pool, Start, in_order, run_shard

ray = checks.require("ray", "ray")
_RETRIES = 5  # of a shard whose worker died


def _run_from(folder: str, job: str, start: Start, item: Any) -> Any:
    """In the caller's folder, if this node has it, so that relative paths and the user's own modules are found."""
    with suppress(OSError):
        os.chdir(folder)
    if folder not in sys.path:
        sys.path.append(folder)
    return run_shard(job, start, item)


class _Generator:
    def run(self, folder: str, job: str, start: Start, item: Any) -> Any:
        return _run_from(folder, job, start, item)


def _result(reference: Any) -> Any:
    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error  # as it would be raised here
    except ray.exceptions.RayError as error:
        raise OSError(f"The cluster lost a shard. Run the job again to resume. {error}") from error


def _check_reachable(address: str) -> None:
    """Ray itself would retry for minutes."""
    host, _, port = address.removeprefix("ray://").rpartition(":")
    try:
        if address != "auto":
            socket.create_connection((host.strip("[]"), int(port)), 5).close()
    except (OSError, ValueError, OverflowError) as error:
        raise OSError(f"No Ray cluster answers at {address!r}. Give HOST:PORT, or auto. ({error})") from None


class RayPool(Pool):
    def __init__(self, address: str) -> None:
        self._connects = not ray.is_initialized()
        if self._connects:
            _check_reachable(address)
            ray.init(address, logging_level=logging.WARNING, log_to_driver=False)

    @contextmanager
    def open(self, start: Start, generator: bool = False) -> Iterator[Map]:
        cpus, gpus = (int(ray.cluster_resources().get(name, 0)) for name in ("CPU", "GPU"))
        shared = str(Path.cwd()), uuid.uuid4().hex, ray.put(start)
        if not generator:
            task = ray.remote(num_cpus=1, max_retries=_RETRIES, retry_exceptions=[SimulatorError])(_run_from)
            yield partial(in_order, partial(task.remote, *shared), _result, 2 * max(cpus, 1))
            return
        # They reserve no core, or on a small cluster they would starve the tasks that feed them.
        needs = {"num_cpus": 0, "num_gpus": min(gpus, 1), "scheduling_strategy": "SPREAD"}
        kind = ray.remote(**needs, max_restarts=_RETRIES, max_task_retries=_RETRIES)(_Generator)
        actors = [kind.remote() for _ in range(gpus or max(cpus, 1))]
        turns = cycle(actors)
        try:
            yield partial(in_order, lambda item: next(turns).run.remote(*shared, item), _result, 2 * len(actors))
        finally:
            for actor in actors:
                ray.kill(actor)

    def close(self) -> None:
        if self._connects:
            ray.shutdown()
