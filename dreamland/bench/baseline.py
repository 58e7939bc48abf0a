"""This release beside an earlier one's checkout. Each has a process of its own, and they take turns."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from typing import NamedTuple

import dreamland
from dreamland.bench.peers import start_worker
from dreamland.bench.results import Result, Rows, Skipped
from dreamland.bench.timing import two_cores
from dreamland.simulators.workers.process import WorkerProcess


class _Seconds(NamedTuple):
    now: list[float]
    earlier: list[float]


def _in_turns(now: WorkerProcess, earlier: WorkerProcess, calls: Sequence[tuple]) -> _Seconds:
    """Each call is a method's name and its arguments."""
    seconds = _Seconds([], [])
    for call in calls:
        seconds.now.append(now.call(*call))
        seconds.earlier.append(earlier.call(*call))
    return seconds


def against_release(checkout: Path, scenarios: Path | None, *, frames: int, rounds: int) -> Rows:
    """Time the generator, drawing, and the resets of recorded drives.

    Args:
        checkout: the folder that holds the earlier release's `dreamland` package.
        scenarios: a ScenarioNet folder or file. Without one, no resets are timed.
        frames: of each built-in street, in a round.
        rounds: how many turns each side has. The figures are medians.
    """
    with ExitStack() as stack:
        stack.enter_context(two_cores())
        now = stack.enter_context(closing(start_worker("any_release")))
        earlier = stack.enter_context(closing(start_worker("any_release")))
        now.call("open", str(Path(dreamland.__file__).parents[1]))
        peer = f"Dreamland {earlier.call('open', str(checkout.resolve()))}"
        with tempfile.TemporaryDirectory() as folder:
            earlier.call("save_streets", folder)
            _in_turns(now, earlier, [("load_streets", folder, frames), ("draw",), ("repaint",)])  # these compile

        for name, method, target in (("The generator at 256×144", "repaint", 2), ("Drawing at 64×64", "draw", 1.5)):
            seconds = _in_turns(now, earlier, [(method,)] * rounds)
            yield Result(name, 1 / median(seconds.now), "frames/CPU s", peer, 1 / median(seconds.earlier), target)

        name = "Recorded drives, reset"
        if scenarios is None:
            yield Skipped(f"{name}, beside {peer}", "it needs --scenarios")
            return
        numbers = now.call("open_drives", str(scenarios))
        earlier.call("open_drives", str(scenarios))
        seconds = _in_turns(now, earlier, [("reset", numbers[turn % len(numbers)]) for turn in range(rounds)])
        yield Result(name, 1000 * median(seconds.now), "ms", peer, 1000 * median(seconds.earlier), 0.5, at_most=True)
