"""What the commands that drive envs need to know of `gym.make`'s options."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dreamland.core.digests import model_files
from dreamland.renderers.generators import NAMES
from dreamland.simulators.recordings.scenario_files import find_scenarios

EnvOptions = dict[str, Any]  # keywords of `gym.make`


def with_default_split(options: Mapping[str, Any], split: str, *, recorded_too: bool = False) -> EnvOptions:
    """The options with `split` ("train" or "test"), unless they choose the scenarios themselves.

    Recorded drives are split only if `recorded_too`, which suits a job that trains on some and scores on the rest.
    """
    if "start_seed" in options or ("scenarios" in options and not recorded_too):
        return dict(options)
    return {**options, "split": options.get("split", split)}


def input_files(options: Mapping[str, Any]) -> dict[str, list[Path]]:
    """The files that the options name, by what they are, as `OutputFolder.resume` takes them."""
    files = {"editor": model_files(options.get("editor"))}
    if options.get("renderer") not in NAMES:
        files["renderer"] = model_files(options.get("renderer"))
    if options.get("scenarios") is not None:
        files["recorded drives"] = find_scenarios(options["scenarios"])
    city = options.get("city")
    if isinstance(city, str | os.PathLike):
        # This file holds the digest of the city's arrays too.
        files["city"] = [path for path in (Path(city), Path(city) / "city.json") if path.is_file()]
    return files
