"""Drawing the same moments with several renderers, and scoring each."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from dreamland.core import checks
from dreamland.datasets.drives import Drives
from dreamland.datasets.photos import find_photos, read_photo
from dreamland.evaluation import metrics
from dreamland.evaluation.panel import Panel
from dreamland.evaluation.readings import readings
from dreamland.jobs import intervals
from dreamland.renderers.pipeline import Pipeline
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import ego_shots
from dreamland.renderers.realtime.weights_file import GROUP_NAMES, GROUP_OF
from dreamland.renderers.scenery.atlas import flat_atlas
from dreamland.renderers.scenery.stage import Stage
from dreamland.world.camera import Rig
from dreamland.world.episode import Episode

FORMAT, VERSION = "dreamland-evaluation", 1
_GROUP_OF = np.array(GROUP_OF)
_PICTURES = 6


class Contender:
    """One way of drawing, and its tallies."""

    def __init__(self, pipeline: Pipeline, background: str | None = None, flat: bool = False) -> None:
        self._pipeline, self._background = pipeline, background
        self._renderer = CpuRenderer(1, flat_atlas() if flat else None)
        self.features: list[list[np.ndarray]] = []  # by episode
        self.pictures: list[np.ndarray] = []
        self._counts = np.zeros((len(GROUP_NAMES),) * 2, int)
        self._tallies: dict[str, list[Any]] = defaultdict(list)

    def watch(self, episode: Episode, steps: list[int], rig: Rig, panel: Panel) -> None:
        stage = Stage.of(replace(episode, background=self._background or episode.background))
        self.features.append([])
        for step in steps:
            before, now = (ego_shots(stage, table, rig)[0] for table in episode.frames[step - 1 : step + 1])
            batch = self._renderer.draw([before, now])
            earlier, image = self._pipeline(batch, [episode.prompt] * 2, [episode.seed] * 2)
            layers, (classes, depth) = batch[1], panel.reader.read(image)
            kept = layers.preserved()
            self.features[-1].append(panel.features.features(image))
            self._counts += metrics.confusion(
                _GROUP_OF[layers.semantic[kept]], _GROUP_OF[classes[kept]], len(GROUP_NAMES)
            )
            if kept.any():
                self._tallies["si_rmse"].append(metrics.si_rmse(depth[kept], layers.depth[kept]))
            warp = metrics.correspondence(before, batch[0], now, layers)
            self._tallies["flicker"].append(metrics.flicker(earlier, image, *warp))
            for name, right in readings(now, layers, image):
                self._tallies[name].append(bool(right))
        if len(self.pictures) < _PICTURES:
            self.pictures.append(image)
            again = self._pipeline(self._renderer.draw([now]), [episode.prompt], [episode.seed])[0]
            self._tallies["still"].append(np.abs(again.astype(int) - image).mean())

    def scores(self, real: np.ndarray) -> dict[str, Any]:
        own, by_class = np.concatenate(self.features), metrics.iou(self._counts)
        # Frames of one episode are alike, so the error comes from leaving out whole episodes.
        groups = np.array_split(np.arange(len(self.features)), min(len(self.features), 20))
        rests = [np.concatenate([f for n, f in enumerate(self.features) if n not in group]) for group in groups]
        error = np.sqrt(len(groups) - 1) * np.std([metrics.kid(rest, real) for rest in rests])
        return {
            "frames": len(own),
            "fid": metrics.fid(own, real),
            "kid": metrics.kid(own, real),
            "kid_error": float(error),
            "si_rmse": float(np.mean(self._tallies["si_rmse"])),
            "miou": float(np.mean(list(by_class.values()))),
            "iou": {GROUP_NAMES[number]: value for number, value in by_class.items()},
            "flicker": float(np.mean(self._tallies["flicker"])),
            "still_flicker": float(np.mean(self._tallies["still"])),
            **{
                name: {**intervals.rate(tally), "count": len(tally)} if (tally := self._tallies[name]) else None
                for name in ("lights", "colours")
            },
        }


def contenders(renderers: Mapping[str, Any], editor: Any, ablate: bool, device: str) -> dict[str, Contender]:
    """The flat-shaded and the shaded baselines, then each renderer, and if `ablate` each with no background."""
    plain = Pipeline("sim", device="cpu")
    pipelines = {"sim": plain} | {
        name: Pipeline(renderer, False, editor, device=device) for name, renderer in renderers.items() if name != "sim"
    }
    found = {"flat": Contender(plain, flat=True)} | {name: Contender(pipeline) for name, pipeline in pipelines.items()}
    for name, pipeline in pipelines.items() if ablate else ():
        unedited = Pipeline(pipeline.generator or "sim", False, device=device)
        found[f"{name}, no background editing"] = Contender(unedited, "none")
    return found


def held_out_photos(folder: Path) -> list[Path]:
    paths = find_photos(folder, held_out=True)
    if len(paths) < 2:
        raise ValueError(f"{folder} has too few held-out photos. Put some in a folder named val, or give ten or more.")
    return paths


def evaluate(
    drives: Drives, field: Mapping[str, Contender], panel: Panel, photos: list[Path], size: tuple[int, int], frames: int
) -> dict[str, Any]:
    """Score `frames` evenly spaced moments of each drive against real `photos`, cropped and scaled to the same size."""
    checks.integer("The number of episodes", len(drives), 2)
    checks.integer("frames", frames, 2)
    rig = Rig("front", size)
    real = np.stack([panel.features.features(read_photo(path, size).image) for path in tqdm(photos, "Photos")])
    for number in tqdm(range(len(drives)), "Judging", unit="episode"):
        episode = drives[number]
        if len(episode.frames) < 2:
            raise ValueError(f"The episode of {drives.names[number]} has one frame, and flicker needs two.")
        steps = np.linspace(1, len(episode.frames) - 1, 2 * frames + 1)[1::2].round().astype(int).tolist()
        for contender in field.values():
            contender.watch(episode, steps, rig, panel)
    return {
        "format": FORMAT,
        "version": VERSION,
        "judges": {"features": panel.features.name, "depth_and_classes": panel.reader.name},
        "photos": len(photos),
        "size": size,
        "scenarios": drives.names,
        "results": {name: contender.scores(real) for name, contender in field.items()},
    }
