"""Which scenarios an env draws from."""

from pathlib import Path
from typing import Any

import numpy as np

from dreamland.core import checks
from dreamland.core.outputs import PathLike
from dreamland.simulators.recordings.scenario_files import find_scenarios

TRAIN_MAPS, TEST_MAPS = range(100_000), range(100_000, 101_000)
_LAST_MAP = 2**31 - 1
_TEST_EVERY = 5  # one recorded drive in this many is for testing


class Scenarios:
    """MetaDrive's procedural maps by their seeds, or the files under `source` by their places in name order."""

    def __init__(
        self, source: PathLike | None, split: str | None, start_seed: int | None, num_scenarios: int | None
    ) -> None:
        if split is not None:
            checks.choice("split", split, ("train", "test"))
        self.files: list[Path] | None = None if source is None else find_scenarios(source)
        self.numbers: range | list[int] = TEST_MAPS if split == "test" else TRAIN_MAPS
        if self.files is not None:
            last = len(self.files) - 1
            self.numbers = [
                n for n in range(last + 1) if split is None or ((last - n) % _TEST_EVERY == 0) == (split == "test")
            ]
            if not self.numbers:
                raise ValueError(f"{source} has one scenario, which is too few to split. Leave split out to use it.")
        if start_seed is not None:
            if split is not None or self.files is not None:
                raise ValueError(
                    "start_seed names procedural maps itself, so it goes with neither split nor scenarios."
                )
            self.numbers = range(checks.integer("start_seed", start_seed, 0, _LAST_MAP), _LAST_MAP + 1)
            num_scenarios = 1 if num_scenarios is None else num_scenarios  # as in MetaDrive
        if num_scenarios is not None:
            self.numbers = self.numbers[: checks.integer("num_scenarios", num_scenarios, 1, len(self.numbers))]

    def draw(self, rng: np.random.Generator) -> int:
        return self.numbers[int(rng.integers(len(self.numbers)))]

    def find(self, scenario: Any) -> int:
        """The number of the scenario that `reset`'s options ask for, in any split."""
        if self.files is None:
            return checks.integer("scenario", scenario, 0, _LAST_MAP)
        if isinstance(scenario, str):
            names = [path.name for path in self.files]
            return names.index(checks.choice("scenario", scenario, names))
        return checks.integer("scenario", scenario, 0, len(self.files) - 1)
