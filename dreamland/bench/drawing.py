"""The renderer alone, on the built-in street or a recorded episode. It needs no simulator."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np

from dreamland.bench.opengl import OpenGl
from dreamland.bench.results import Result
from dreamland.renderers.pipeline import Pipeline
from dreamland.renderers.raster._kernels.cpu_raster import depth_and_ids
from dreamland.renderers.raster.flatten import flatten
from dreamland.renderers.raster.renderer import make_renderer
from dreamland.renderers.raster.shots import Shot, describe, ego_shots
from dreamland.renderers.scenery.atlas import texture_atlas
from dreamland.renderers.scenery.stage import Stage
from dreamland.world.camera import Rig
from dreamland.world.episode import Episode
from dreamland.world.street import built_in_street

SIZE, LARGE = (144, 256), (576, 1024)


def streets() -> list[Episode]:
    """One for each kind of place that an env shows by default."""
    return [built_in_street(seed, 300, place) for seed, place in enumerate(("town", "downtown", "suburb"))]


def driving_shots(episodes: list[Episode], count: int, size: tuple[int, int]) -> list[Shot]:
    rig, shots = Rig("front", size), []
    for episode, numbers in zip(episodes, np.array_split(np.arange(count), len(episodes)), strict=True):
        stage = Stage.of(episode)
        tables = [episode.frames[int(frame)] for frame in np.linspace(0, len(episode.frames) - 1, len(numbers))]
        shots += [ego_shots(stage, table, rig)[0] for table in tables]
    return shots


def _depth(shot: Shot) -> np.ndarray:
    (view,), actors, _ = describe([shot])
    return depth_and_ids(shot.stage.data, texture_atlas(), actors, view, *shot.camera.size)[0]


def against_opengl(episodes: list[Episode], frames: int) -> Iterator[Result]:
    peer, shots = OpenGl(SIZE), driving_shots(episodes, frames, SIZE)
    peer.draw(shots[0])
    drawn = [peer.draw(shot) for shot in shots]
    _depth(shots[0])
    start = time.process_time()
    depths = [_depth(shot) for shot in shots]
    seconds = time.process_time() - start
    yield Result(
        "Depth and ids", frames / seconds, "frames/CPU s", f"OpenGL, {peer.name}", frames / sum(s for _, s in drawn), 5
    )
    agreement = np.mean([np.isclose(ours, theirs, rtol=0.01) for ours, (theirs, _) in zip(depths, drawn, strict=True)])
    yield Result("Depths within 1% of OpenGL's", 100 * float(agreement), "%")


def _rate(function: Callable[[], object], frames: int, device: str, seconds: float) -> float:
    def finish() -> float:
        if device != "cpu":
            import torch

            torch.cuda.synchronize(device)
        return time.perf_counter()

    function()  # compiles, and uploads the stages
    start, calls = finish(), 0
    while time.perf_counter() - start < seconds:
        function()
        calls += 1
    return calls * frames / (finish() - start)


def throughput(episodes: list[Episode], device: str, seconds: float) -> Iterator[Result]:
    """From poses on the host to frames on the device. The targets are for an H100 or an H200."""
    on_gpu = device != "cpu"
    small, large = (
        driving_shots(episodes, count, size)
        for count, size in zip((896, 56) if on_gpu else (16, 4), (SIZE, LARGE), strict=True)
    )
    yield Result(
        "Triangles in the scene, on average",
        float(np.mean([len(flatten(shot)[0]) for shot in small[:: len(small) // 8]])),
        "",
    )
    runs = [("sim", small, 50_000), ("realtime", small, 10_000), ("realtime", large, 600)]
    with closing(make_renderer(device)) as renderer:
        for name, shots, target in runs:
            with closing(Pipeline(name, device=device)) as pipeline:

                def frames(shots: list[Shot] = shots, pipeline: Pipeline = pipeline) -> object:
                    return pipeline(renderer.draw(shots), [""] * len(shots), [0] * len(shots))

                height, width = shots[0].camera.size
                label = f"{'GPU' if on_gpu else 'CPU'}, {name}, {len(shots)} × {width}×{height}"
                yield Result(
                    label, _rate(frames, len(shots), device, seconds), "frames/s", target=target if on_gpu else None
                )
