"""Turning drives into samples."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from dreamland.core import checks
from dreamland.core.outputs import claim, write_bytes
from dreamland.datasets import shards
from dreamland.datasets.drives import Drives
from dreamland.datasets.occlusion import OcclusionFilter
from dreamland.datasets.real import Reader, RealFrames
from dreamland.jobs.pools import HERE, Pool
from dreamland.renderers.captions import caption
from dreamland.renderers.pipeline import Pipeline
from dreamland.renderers.raster.renderer import make_renderer
from dreamland.renderers.raster.shots import ego_shots
from dreamland.renderers.scenery.stage import Stage
from dreamland.world.actors import to_matrix
from dreamland.world.camera import Rig
from dreamland.world.episode import Episode
from dreamland.world.layers import to_numpy

_VALIDATION_EVERY = 5  # scenarios, from the second on


@dataclass(frozen=True)
class Sampling:
    size: tuple[int, int] = (288, 512)
    cameras: Any = "front"
    hz: float = 2
    visible: float = 0.0  # actors with a smaller share in sight are taken out


class Collector:
    """A `Worker` from a scenario's name and its episode to a shard; or from None to all that decides the shards.

    Args:
        real: a folder with a `RealFrames` folder for each scenario, by its name.
        reader: makes, for a device, what finds the real frames' conditions.
        renderer, editor: as in `DreamObservation`; they make the `render` column.
    """

    def __init__(
        self,
        sampling: Sampling,
        real: Path | None = None,
        reader: Callable[[str], Reader] | None = None,
        renderer: Any = "sim",
        editor: Any = None,
        device: str = "auto",
    ) -> None:
        checks.number("hz", sampling.hz, 0.01)
        if checks.number("visible", sampling.visible, 0, 1) and real:
            raise ValueError("Real frames still show the actors that the filter takes out, so use one or the other.")
        if real and (reader is None or sampling.cameras != "front"):
            raise ValueError("Real frames need a reader, and bring their own camera.")
        self._rig, self._renderer = Rig(sampling.cameras, sampling.size), make_renderer(device)
        self._sampling, self._real, self._reader = sampling, real, reader(self._renderer.device) if reader else None
        self._pipeline = Pipeline(renderer, False, editor, device=device)

    def _steps(self, episode: Episode, real: RealFrames | None) -> list[int]:
        stride = 1 / (self._sampling.hz * episode.dt)
        if stride < 0.99 or abs(stride - round(stride)) > 0.02 * stride:
            raise ValueError(f"hz must divide the episodes' {1 / episode.dt:g} Hz, and {self._sampling.hz:g} does not.")
        if real is None:
            return list(range(0, len(episode.frames), round(stride)))
        # The first photo of each period, since a real camera need not start with the log.
        periods = {
            step // round(stride): step for step in sorted(real.paths, reverse=True) if step < len(episode.frames)
        }
        return sorted(periods.values())

    def rows(self, name: str, episode: Episode) -> Iterator[dict[str, Any]]:
        real = RealFrames(self._real / name) if self._real else None
        rig = Rig(real.mount(self._rig.size), self._rig.size) if real else self._rig
        stage, text = Stage.of(episode), (real.caption if real else "") or caption(episode.prompt, episode.seed)
        if real and not real.caption and not episode.prompt:
            text = "A dashcam photograph of a street."  # a drawn city and weather would not be the photo's
        clear = OcclusionFilter(self._renderer, stage, self._sampling.visible) if self._sampling.visible else None
        for step in self._steps(episode, real):
            table = episode.frames[step]
            for camera_name, whole in zip(rig.names, ego_shots(stage, table, rig), strict=True):
                shot = clear(whole) if clear else whole
                batch = self._renderer.draw([shot])
                layers = batch[0].numpy()
                row = {"scenario": name, "frame": step, "time": step * episode.dt, "camera": camera_name}
                row |= {
                    "prompt": episode.prompt,
                    "caption": text,
                    "seed": episode.seed,
                    "actors": to_matrix(shot.actors).tolist(),
                }
                row["removed"] = np.setdiff1d(table["id"], shot.actors["id"]).astype(int).tolist()
                row |= shards.camera_columns(shot.camera) | shards.layer_columns(layers)
                if not self._pipeline.is_identity:
                    row["render"] = shards.png(to_numpy(self._pipeline(batch, [episode.prompt], [episode.seed]))[0])
                if real and self._reader:
                    row |= shards.layer_columns(real.layers(step, layers, self._reader), "real_")
                yield row

    def __call__(self, item: tuple[str, Episode] | None) -> Any:
        if item is None:
            models = {"renderer": self._pipeline.fingerprint, "reader": self._reader and self._reader.name}
            return asdict(self._sampling) | models | {"real": self._real}
        if not (rows := list(self.rows(*item))):
            raise ValueError(f"No photo of {item[0]} is named by one of its steps.")
        return shards.encode_shard(rows)

    def close(self) -> None:
        self._renderer.close()
        self._pipeline.close()


def collect(drives: Drives, out: Path, sampling: Sampling, pool: Pool = HERE, **options: Any) -> dict[str, int]:
    """Write the shards that are missing. `options` are `Collector`'s. Returns the number of episodes in each split."""
    real, names = options.get("real"), drives.names
    chosen = [number for number, name in enumerate(names) if not real or (real / name).is_dir()]
    if not chosen:
        raise ValueError(f"{real} has no folder named as a scenario, such as {names[0]!r}.")
    if len(chosen) < len(drives):
        warnings.warn(f"{len(drives) - len(chosen)} scenarios have no folder in {real}.", stacklevel=2)
    job = {"format": shards.FORMAT, "version": shards.VERSION, "drives": drives.identity}
    if real or "scenarios" in drives.identity["options"]:  # type: ignore[operator]
        job["scenarios"] = [names[number] for number in chosen]  # a new file would shift the split
    validation = set(list(dict.fromkeys(names[number] for number in chosen))[1::_VALIDATION_EVERY])
    splits = {number: "validation" if names[number] in validation else "train" for number in chosen}
    missing = [number for number in chosen if not shards.shard_path(out, splits[number], number).exists()]
    with pool.open(lambda: drives) as drive, pool.open(partial(Collector, sampling, **options), True) as draw:
        job |= next(draw([None]))
        if (out / shards.MANIFEST).exists() or any(out.glob("data/*.parquet")):
            claim(out / shards.MANIFEST, job, "data/*.parquet")
        made = zip(missing, draw(zip((names[number] for number in missing), drive(missing), strict=True)), strict=True)
        for number, shard in tqdm(made, "Collecting", len(chosen), initial=len(chosen) - len(missing), unit="episode"):
            claim(out / shards.MANIFEST, job, "data/*.parquet")  # only now, so that bad settings leave no trace
            write_bytes(shards.shard_path(out, splits[number], number), shard)
    return {split: list(splits.values()).count(split) for split in ("train", "validation")}
