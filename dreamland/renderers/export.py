"""Episodes as files to look at: `dreamland render` and `video`, and the demo's pictures."""

import io
import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from PIL import Image
from tqdm import tqdm

from dreamland.core import checks
from dreamland.core.outputs import claim, encoded, video_writer, write_bytes, write_image
from dreamland.jobs.pools import HERE, Pool
from dreamland.renderers import pictures
from dreamland.renderers.captions import caption
from dreamland.renderers.generators import build
from dreamland.renderers.raster.renderer import CpuRenderer
from dreamland.renderers.raster.shots import ego_shots
from dreamland.renderers.replay import Replay, replay
from dreamland.renderers.scenery.stage import Stage
from dreamland.world.camera import Rig
from dreamland.world.episode import Episode
from dreamland.world.layers import Layers

FORMAT, VERSION = "dreamland-render", 1


class _Filmer(Replay):
    """A `Worker` from frames' numbers to each camera's files, by suffix; or from None to its generator's print."""

    def __init__(self, episode: Episode, with_layers: bool, **options: Any) -> None:
        super().__init__(episode, **options)
        self._with_layers = with_layers

    def _files(self, view: Layers, image: np.ndarray) -> dict[str, bytes]:
        if not self._with_layers:
            return {".png": encoded(image)}
        np.savez_compressed(buffer := io.BytesIO(), depth=view.depth, semantic=view.semantic, instance=view.instance)
        return {".npz": buffer.getvalue(), ".png": encoded(image)}  # the picture last, since it marks a frame as done

    def __call__(self, frames: Sequence[int] | None) -> Any:
        if frames is None:
            return self.pipeline.fingerprint, self.batch
        return [
            [self._files(layers[n], image) for n, image in enumerate(images)] for layers, images in self.draw(frames)
        ]


def render_episode(
    source: Path,
    out: Path,
    size: tuple[int, int],
    cameras: Any,
    with_layers: bool = False,
    pool: Pool = HERE,
    **options: Any,
) -> Path:
    """Write each camera's frames as PNGs, then a video of them all. Frames that are there already are kept."""
    episode, names = Episode.load(source), Rig(cameras, size).names
    if not all(re.fullmatch(r"[\w-]+", name) for name in names):
        raise ValueError(f"Cameras' names become folders, so they may hold only letters, digits, - and _: {names}.")
    options |= {"size": size, "cameras": cameras}
    job = {"format": FORMAT, "version": VERSION, "layers": with_layers}
    job |= {"episode": xxhash.xxh3_128_hexdigest(source.read_bytes())}
    job |= {key: options.get(key) for key in ("size", "cameras", "prompt", "background")}
    paths = [[out / name / f"{frame:06d}.png" for name in names] for frame in range(len(episode.frames))]
    with pool.open(partial(_Filmer, episode, with_layers, **options), generator=True) as film:
        job["generator"], batch = next(film([None]))  # bad settings fail here, before they are recorded
        claim(out / "render.json", job, "*/[0-9]*.png", "video.mp4")
        missing = [frame for frame, row in enumerate(paths) if not all(path.exists() for path in row)]
        made = chain.from_iterable(film(missing[start : start + batch] for start in range(0, len(missing), batch)))
        done = len(paths) - len(missing)
        for frame, views in tqdm(zip(missing, made, strict=True), "Drawing", len(paths), initial=done, unit="frame"):
            for path, files in zip(paths[frame], views, strict=True):
                for suffix, content in files.items():
                    write_bytes(path.with_suffix(suffix), content)

    def sheet(row: list[Path]) -> np.ndarray:
        return pictures.tiled([np.asarray(Image.open(path)) for path in row])

    with video_writer(out / "video.mp4", sheet(paths[0]).shape[:2], 1 / episode.dt) as write:
        for row in paths:
            write(sheet(row))
    return out / "video.mp4"


def render_clip(
    source: Path,
    out: Path,
    size: tuple[int, int],
    start: int = 0,
    count: int | None = None,
    prompt: str | None = None,
    camera: Any = "front",
    device: str = "auto",
    **options: Any,
) -> Path:
    """Dreamland-Video: up to 121 frames, with the 3D editor's background, re-rendered as one clip into `out`."""
    from dreamland.renderers.diffusion.video import MAX_FRAMES, VideoGenerator

    episode = Episode.load(source)
    episode = replace(episode, prompt=episode.prompt if prompt is None else prompt, background="procedural")
    most = min(len(episode.frames) - checks.integer("start", start, 0, len(episode.frames) - 2), MAX_FRAMES)
    count = checks.integer("The number of frames", most if count is None else count, 2, most)
    if out.suffix.lower() != ".mp4" or out.exists():
        raise ValueError(f"{out} must be a new file that ends in .mp4.")
    stage, rig = Stage.of(episode), Rig(camera, size)
    generator = build(VideoGenerator, options, device)
    shots = [ego_shots(stage, table, rig)[0] for table in episode.frames[start : start + count]]
    with closing(CpuRenderer()) as renderer:
        frames = generator.generate(renderer.draw(shots), caption(episode.prompt, episode.seed), episode.seed)
    with video_writer(out, size, 1 / episode.dt) as write:
        for frame in frames:
            write(frame)
    return out


def write_comparison(episode: Episode, out: Path, size: tuple[int, int], **options: Any) -> None:
    """`demo.mp4` and `demo.png`: the bare simulator, the edited layers, their shading and the re-render."""
    bare = replay(episode, size=size, background="none", renderer="sim", device=options.get("device", "auto"))
    titles = ("Simulator", "Layers, with the edited background", "Shaded", "Re-rendered")
    best, still = -1, None
    with video_writer(out / "demo.mp4", (2 * size[0], 2 * size[1]), 1 / episode.dt) as write:
        frames = zip(bare, replay(episode, size=size, **options), strict=True)
        for (_, plain), (layers, images) in tqdm(frames, "Drawing", len(episode.frames), unit="frame"):
            panels = (plain[0], pictures.layers_picture(layers[0]), layers.image[0], images[0])
            sheet = pictures.tiled([pictures.captioned(*pair) for pair in zip(panels, titles, strict=True)], columns=2)
            write(sheet)
            # The still is the frame with the most to see: many actors, rather than one large one.
            interest = np.sqrt(np.minimum(np.bincount(layers.instance.ravel())[1:], layers.instance.size / 80)).sum()
            if interest > best:
                best, still = interest, sheet
    assert still is not None
    write_image(out / "demo.png", still)
