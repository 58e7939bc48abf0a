"""A `Pool` on Ray: simulators in CPU tasks, and generators in actors that each hold a GPU."""

import logging
import os
import socket
import sys
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dreamland.core import checks
from dreamland.core.errors import SimulatorError
from dreamland.jobs.pools import Pool, Reply, Start, Task, Workers, WorkerT, remote_workers, run_shard

if TYPE_CHECKING:
    import ray
    from ray.util.placement_group import PlacementGroup
else:
    ray = checks.require("ray", "ray")

_RETRIES = 5  # of a shard whose worker died
_TASK_OPTIONS: dict[str, Any] = {"num_cpus": 1, "max_retries": _RETRIES, "retry_exceptions": [SimulatorError]}
_GPU_WAIT = 3.0  # seconds, in which a job that has just ended gives its GPUs back


def _run_from(folder: str, job: str, start: Start, task: Task) -> Reply:
    """In the caller's folder, if this node has it, so that relative paths and the user's own modules are found."""
    with suppress(OSError):
        os.chdir(folder)
    if folder not in sys.path:
        sys.path.append(folder)
    if not ray.get_gpu_ids():
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Ray leaves other jobs' GPUs in sight
    return run_shard(job, start, task)


class _Generator:
    """An actor. With `all_cores`, torch may use its whole node, and not the one thread that Ray allows."""

    def __init__(self, all_cores: bool) -> None:
        if all_cores:
            os.environ.pop("OMP_NUM_THREADS", None)

    def run(self, folder: str, job: str, start: Start, task: Task) -> Reply:
        return _run_from(folder, job, start, task)


def _reply(reference: "ray.ObjectRef[Reply]") -> Reply:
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


def _count(resource: str) -> int:
    return int(ray.cluster_resources().get(resource, 0))


def _is_granted(group: "PlacementGroup") -> bool:
    return ray.util.placement_group_table(group)["state"] == "CREATED"


def _reserve_free_gpus(cleanup: ExitStack) -> list["PlacementGroup"]:
    """Ask for every GPU, and keep those that are granted, until `cleanup` closes.

    A count of the free ones would not do: it lags, adds up shares of different cards, and races with other jobs.
    """
    groups = [ray.util.placement_group([{"GPU": 1}]) for _ in range(_count("GPU"))]
    for group in groups:
        cleanup.callback(ray.util.remove_placement_group, group)
    deadline = time.monotonic() + _GPU_WAIT
    while not all(map(_is_granted, groups)) and time.monotonic() < deadline:
        time.sleep(0.05)
    granted = []
    for group in groups:
        if _is_granted(group):
            granted.append(group)
        else:
            ray.util.remove_placement_group(group)
    return granted


class RayPool(Pool):
    """Runs shards on the cluster at `address`.

    Args:
        address: HOST:PORT, or "auto".
        device: "auto" draws on the free GPUs, or on cores if none is free. "cuda" needs a free GPU. "cpu" takes none.
        large: whether the generator is a large model, which without a GPU is loaded once, and not on every core.
    """

    def __init__(self, address: str, device: str = "auto", large: bool = False) -> None:
        # Ray chooses the GPUs, and each actor sees its own as cuda:0.
        self._device = checks.choice("device for a Ray cluster", device, ("auto", "cpu", "cuda", "cuda:0"))
        self._large = large
        self._connects = not ray.is_initialized()
        if self._connects:
            _check_reachable(address)
            ray.init(address, logging_level=logging.WARNING, log_to_driver=False)

    def _gpus(self, cleanup: ExitStack) -> list["PlacementGroup"]:
        if self._device == "cpu":
            return []
        gpus = _reserve_free_gpus(cleanup)
        if gpus:
            return gpus
        total = _count("GPU")
        cause = f"every GPU of the cluster ({total}) is in use" if total else "the cluster has no GPU"
        if self._device != "auto":
            raise OSError(f"Cannot use device {self._device!r}: {cause}.")
        if total:
            warnings.warn(f"Drawing on the CPU, since {cause}.", stacklevel=1)
        return []

    def _start_actors(self, cleanup: ExitStack) -> list["ray.actor.ActorHandle"]:
        # They reserve no core, or on a small cluster they would starve the tasks that feed them.
        kind: Any = ray.remote(num_cpus=0, max_restarts=_RETRIES, max_task_retries=_RETRIES)(_Generator)
        gpus = self._gpus(cleanup)
        if gpus:
            places = map(ray.util.scheduling_strategies.PlacementGroupSchedulingStrategy, gpus)
            actors = [kind.options(num_gpus=1, scheduling_strategy=place).remote(False) for place in places]
        else:
            count = 1 if self._large else max(_count("CPU"), 1)
            actors = [kind.options(scheduling_strategy="SPREAD").remote(self._large) for _ in range(count)]
        for actor in actors:
            cleanup.callback(ray.kill, actor)
        return actors

    @contextmanager
    def open(self, start: Callable[[], WorkerT], generator: bool = False) -> Iterator[Workers[WorkerT]]:
        stored_start: ray.ObjectRef[Start] = ray.put(start)  # sent to each node once, and not with each shard
        job = (str(Path.cwd()), uuid.uuid4().hex, stored_start)
        if not generator:
            function = ray.remote(**_TASK_OPTIONS)(_run_from)
            yield remote_workers(partial(function.remote, *job), _reply, max(_count("CPU"), 1))
            return
        with ExitStack() as cleanup:
            actors = self._start_actors(cleanup)
            turns = cycle(actors)
            yield remote_workers(lambda task: next(turns).run.remote(*job, task), _reply, len(actors))

    def close(self) -> None:
        if self._connects:
            ray.shutdown()
