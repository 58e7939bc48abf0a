"""The scenarios that a question set is made from, split so that none is on both sides."""

import warnings
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dreamland.datasets.drives import DRIVE, Drives
from dreamland.simulators.recordings.scenario_files import find_scenarios

_TEST_EVERY = 5  # maps among episode files


@dataclass(frozen=True)
class Source:
    """An env with its options, or episode `files`."""

    env: str = DRIVE
    options: dict[str, Any] = field(default_factory=dict)
    steps: int = 100
    seed: int = 0
    files: Sequence[Path] = ()

    @property
    def recorded(self) -> bool:
        return "scenarios" in self.options

    def _drives(self, count: int, files: Sequence[Path], **options: str) -> Drives:
        with closing(Drives(count, self.options | options, self.env, self.steps, self.seed, files)) as drives:
            return drives

    def splits(self, counts: dict[str, int]) -> dict[str, tuple[Drives, int]]:
        """Enough scenarios for each split's number of questions, with that number. The splits are the env's own."""
        if taken := {"split", "start_seed"} & set(self.options):
            raise ValueError(f"The test share decides the scenarios, so leave out {' and '.join(sorted(taken))}.")
        counts = {split: count for split, count in counts.items() if count}
        total = sum(counts.values()) + 100  # more scenarios than can be needed
        maps = self._drives(1, self.files).names if self.files else []
        few = len(set(maps)) == 1 or (self.recorded and len(find_scenarios(self.options["scenarios"])) == 1)
        if few and len(counts) > 1:
            warnings.warn("One scenario cannot be split, so all its questions are for training.", stacklevel=2)
            counts = {"train": sum(counts.values())}
        if len(counts) == 1 and (self.files or self.recorded):
            return {split: (self._drives(total, self.files), count) for split, count in counts.items()}
        if not self.files:
            return {split: (self._drives(total, (), split=split), count) for split, count in counts.items()}
        held_out = sorted(set(maps))[::_TEST_EVERY]
        sides = ["test" if name in held_out else "train" for name in maps]
        return {
            split: (self._drives(total, [f for f, side in zip(self.files, sides, strict=True) if side == split]), count)
            for split, count in counts.items()
        }
