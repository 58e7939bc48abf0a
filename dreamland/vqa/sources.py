"""The scenarios that a question set is made from, split so that none is on both sides."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dreamland.datasets.drives import DRIVE, Drives
from dreamland.envs.job_options import EnvOptions
from dreamland.simulators.recordings.scenario_files import find_scenarios

_TEST_EVERY = 5  # maps among episode files
_SPARE_SCENARIOS = 100  # besides one for each question, which is more than can be needed


class Split(NamedTuple):
    """The training or the test part of a set."""

    drives: Drives
    question_count: int


@dataclass(frozen=True)
class Source:
    """Where a set's scenes come from.

    Attributes:
        env: The id of the env that the expert drives.
        options: That env's.
        steps: The most env steps in a scenario.
        seed: It varies looks, frames and questions, and not the scenarios.
        files: Episode files, which replace the env.
    """

    env: str = DRIVE
    options: EnvOptions = field(default_factory=dict)
    steps: int = 100
    seed: int = 0
    files: Sequence[Path] = ()

    @property
    def recorded(self) -> bool:
        """Whether the scenes are real drives' logs."""
        return "scenarios" in self.options

    @property
    def is_city_traffic(self) -> bool:
        return self.env == "DreamlandCityDrive-v0"

    def _drives(self, count: int, files: Sequence[Path] = (), **options: str) -> Drives:
        drives = Drives(count, self.options | options, env=self.env, steps=self.steps, seed=self.seed, files=files)
        with closing(drives):  # they open their env again where they are driven
            return drives

    def splits(self, question_counts: Mapping[str, int]) -> dict[str, Split]:
        """Enough scenarios for the number of questions in "train" and in "test". The splits are the env's own."""
        reserved = {"split", "start_seed"} & set(self.options)
        if reserved:
            raise ValueError(f"The test share decides the scenarios, so leave out {' and '.join(sorted(reserved))}.")
        counts = {name: count for name, count in question_counts.items() if count}
        scenario_count = sum(counts.values()) + _SPARE_SCENARIOS
        file_maps = self._drives(1, self.files).names if self.files else []
        is_one_log = self.recorded and len(find_scenarios(self.options["scenarios"])) == 1
        if len(counts) > 1 and (is_one_log or len(set(file_maps)) == 1):
            warnings.warn("One scenario cannot be split, so all its questions are for training.", stacklevel=2)
            counts = {"train": sum(counts.values())}

        test_maps = sorted(set(file_maps))[::_TEST_EVERY]
        file_splits = ["test" if name in test_maps else "train" for name in file_maps]
        splits = {}
        for name, count in counts.items():
            if len(counts) == 1 and (self.files or self.recorded):  # nothing needs to be held out
                drives = self._drives(scenario_count, self.files)
            elif self.files:
                files = [path for path, split in zip(self.files, file_splits, strict=True) if split == name]
                drives = self._drives(scenario_count, files)
            else:
                drives = self._drives(scenario_count, split=name)
            splits[name] = Split(drives, count)
        return splits
