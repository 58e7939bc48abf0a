"""Which scenarios an env draws from."""

import math
import warnings
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from dreamland.core import checks
from dreamland.core.outputs import PathLike
from dreamland.simulators.recordings.recording import is_parked
from dreamland.simulators.recordings.scenario_files import find_scenarios

TRAIN_MAPS = range(100_000)
TEST_MAPS = range(100_000, 101_000)
_LAST_MAP = 2**31 - 1
_TEST_EVERY = 5  # one recorded drive in this many is for testing
_SAMPLE = 50  # drives, at most, that are read to count the parked ones


class Scenarios:
    """Procedural maps, routes or trips by their seeds, or the files under `source` by their places in name order.

    A drive whose ego is parked keeps its number and its split, and can be asked for, but seeds do not draw it.

    Args:
        source: a ScenarioNet folder or file, or None for procedural maps.
        split: "train", "test", or None for the training maps or all the files.
        start_seed: the first procedural map, in place of a split.
        num_scenarios: how many to keep, from the first.

    Attributes:
        files: every recorded drive, in any split, or None for procedural maps.
        numbers: the scenarios that were chosen.
    """

    def __init__(
        self, source: PathLike | None, split: str | None, start_seed: int | None, num_scenarios: int | None
    ) -> None:
        if split is not None:
            checks.choice("split", split, ("train", "test"))
        self.files: list[Path] | None = None if source is None else find_scenarios(source)
        self.numbers: Sequence[int] = TEST_MAPS if split == "test" else TRAIN_MAPS
        if self.files is not None:
            self.numbers = _split_drives(len(self.files), split)
            if not self.numbers:
                raise ValueError(f"{source} has one scenario, which is too few to split. Leave split out to use it.")
        if start_seed is not None:
            if split is not None or self.files is not None:
                raise ValueError(
                    "start_seed names procedural maps itself, so it goes with neither split nor scenarios."
                )
            self.numbers = range(checks.integer("start_seed", start_seed, 0, _LAST_MAP), _LAST_MAP + 1)
            if num_scenarios is None:
                num_scenarios = 1  # as in MetaDrive
        if num_scenarios is not None:
            self.numbers = self.numbers[: checks.integer("num_scenarios", num_scenarios, 1, len(self.numbers))]
        self._parked: dict[int, bool] = {}  # of the drives that have been read

    def draw(self, rng: np.random.Generator) -> int:
        """A random scenario whose ego is not parked, if there is any. The first call warns of how many are."""
        while True:
            number = self.numbers[int(rng.integers(len(self.numbers)))]
            if not self._left_out(number):
                return number

    @cached_property
    def drivable(self) -> Sequence[int]:
        """Those of `numbers` that seeds draw from. It reads every recorded drive among them."""
        if self.files is None:
            return self.numbers
        return [number for number in self.numbers if not self._left_out(number)]

    def find(self, scenario: object) -> int:
        """The number of the scenario that `reset`'s options ask for, by number or file name, in any split."""
        if self.files is None:
            return checks.integer("scenario", scenario, 0, _LAST_MAP)
        if isinstance(scenario, str):
            names = [path.name for path in self.files]
            return names.index(checks.choice("scenario", scenario, names))
        return checks.integer("scenario", scenario, 0, len(self.files) - 1)

    def _left_out(self, number: int) -> bool:
        return self.files is not None and self._leaves_out_parked and self._is_parked(number)

    def _is_parked(self, number: int) -> bool:
        assert self.files is not None
        if number not in self._parked:
            try:
                self._parked[number] = is_parked(self.files[number])
            except (OSError, ValueError):
                return False  # the reset that runs it says what is wrong
        return self._parked[number]

    @cached_property
    def _leaves_out_parked(self) -> bool:
        """False if nothing else would be left. Reports the count, from a sample if reading all would take long."""
        total = len(self.numbers)
        if all(self._is_parked(number) for number in self.numbers):
            warnings.warn(f"The ego is parked in every drive ({total}), so no episode can succeed.", stacklevel=1)
            return False
        sample = self.numbers[:: math.ceil(total / _SAMPLE)]
        parked = len([number for number in sample if self._is_parked(number)])
        if len(sample) == total:
            count = f"{parked} of {total} drives"
        else:
            count = f"about {round(total * parked / len(sample))} of {total} drives ({parked} of {len(sample)} read)"
        if parked:
            warnings.warn(f"Seeds leave out {count}, in which the ego is parked.", stacklevel=1)
        return True


def _split_drives(count: int, split: str | None) -> list[int]:
    """The last drive is for testing, and so is every fifth before it."""
    test = range(count - 1, -1, -_TEST_EVERY)
    if split == "test":
        return sorted(test)
    return [number for number in range(count) if split is None or number not in test]
