"""The real-time network on one CPU core: direct convolutions with sixteen channels in the lanes.

It computes what `network.RealtimeNetwork` does, in half the time, with no thread pool to fight the simulators' workers.
A feature map is (rows + 2, columns + 1 + `_BLOCK`, channels): a border of zeros, wider on the right.
"""

import math
import threading

import numpy as np
from llvmlite import binding

from dreamland.core.compiling import hot_kernel, index, shared
from dreamland.renderers.raster._kernels import lanes
from dreamland.renderers.raster._kernels.cpu_raster import aligned
from dreamland.renderers.raster._kernels.generic import Value, anywhere, clamp, where
from dreamland.renderers.realtime import weights_file as W
from dreamland.world.semantics import SemanticClass

# Pixels of a row that are summed at once: enough to keep the multipliers busy, and few enough to stay in registers.
_BLOCK = 8 if binding.get_host_cpu_features().get("avx512f") else 6
_LIGHT, _CAR = int(SemanticClass.TRAFFIC_LIGHT), int(SemanticClass.CAR)


def _aligned(*shape: int) -> np.ndarray:
    return aligned(1, -(-math.prod(shape) // lanes.WIDTH), np.float32).ravel()[: math.prod(shape)].reshape(shape)


@shared
def _accumulate(sums: tuple, source: np.ndarray, at: int, step: int, weight: Value) -> tuple:
    return (
        sums[0] + weight * source[index(at)],
        sums[1] + weight * source[index(at) + step],
        sums[2] + weight * source[index(at) + 2 * step],
        sums[3] + weight * source[index(at) + 3 * step],
        sums[4] + weight * source[index(at) + 4 * step],
        sums[5] + weight * source[index(at) + 5 * step],
        sums[6] + weight * source[index(at) + 6 * step] if _BLOCK > 6 else sums[6],
        sums[7] + weight * source[index(at) + 7 * step] if _BLOCK > 6 else sums[7],
    )


@hot_kernel
def _convolve(
    source: np.ndarray,
    pitch: int,
    channels: int,
    weights: np.ndarray,
    bias: np.ndarray,
    stride: int,
    floor: float,
    out: np.ndarray,
) -> None:
    """`source` is a flat feature map with `pitch` floats a row; `weights` is (groups, size, size × channels, 16)."""
    groups, size, run = weights.shape[:3]
    columns, step = out.shape[1] - 1 - _BLOCK, index(stride * channels)
    origin = pitch + channels if size == 1 else 0  # larger kernels start on the border
    for row in range(out.shape[0] - 2):
        for group in range(groups):
            start = lanes.load(bias, group * lanes.WIDTH)
            for column in range(0, columns, _BLOCK):
                sums = (start, start, start, start, start, start, start, start)
                for line in range(size):
                    at, first = (
                        index(origin + (row * stride + line) * pitch + column * step),
                        (group * size + line) * run,
                    )
                    for tap in range(run):
                        sums = _accumulate(
                            sums, source, at + tap, step, lanes.load(weights, (first + tap) * lanes.WIDTH)
                        )
                at = ((row + 1) * out.shape[1] + column + 1) * out.shape[2] + group * lanes.WIDTH
                for pixel in range(_BLOCK):
                    if column + pixel < columns:
                        lanes.store(out, at + pixel * out.shape[2], max(sums[pixel], floor))


@hot_kernel
def _enter(image: np.ndarray, out: np.ndarray) -> None:
    """Bytes (H, 3W) as the stem's input."""
    for row in range(image.shape[0]):
        for column in range(image.shape[1]):
            out[row + 1, column + 3] = np.float32(image[row, column]) * np.float32(4 / 255) - np.float32(2)


@hot_kernel
def _add_classes(semantic: np.ndarray, classes: np.ndarray, features: np.ndarray) -> None:
    width = features.shape[2]
    for row in range(semantic.shape[0] // 2):
        for column in range(semantic.shape[1] // 2):
            at, kind = (
                ((row + 1) * features.shape[1] + column + 1) * width,
                min(semantic[2 * row, 2 * column], len(classes) - 1),
            )
            for channel in range(0, width, lanes.WIDTH):
                value = lanes.load(features, at + channel) + lanes.load(classes, np.int64(kind) * width + channel)
                lanes.store(features, at + channel, max(value, 0.0))


@shared
def _nearest_two(fine: int, coarse_size: int) -> tuple[int, int]:
    """The coarse pixels that weigh 3/4 and 1/4 in a pixel at twice the resolution."""
    return fine >> 1, clamp((fine >> 1) + 2 * (fine & 1) - 1, 0, coarse_size - 1)


@hot_kernel
def _add_doubled(coarse: np.ndarray, fine: np.ndarray) -> None:
    rows, columns, width = coarse.shape[0] - 2, coarse.shape[1] - 1 - _BLOCK, coarse.shape[2]
    for row in range(2 * rows):
        near, far = _nearest_two(row, rows)
        near, far = ((near + 1) * coarse.shape[1] + 1) * width, ((far + 1) * coarse.shape[1] + 1) * width
        for column in range(2 * columns):
            left, right = _nearest_two(column, columns)
            for channel in range(0, width, lanes.WIDTH):
                a, b, at = (
                    left * width + channel,
                    right * width + channel,
                    ((row + 1) * fine.shape[1] + column + 1) * width + channel,
                )
                value = 0.5625 * lanes.load(coarse, near + a) + 0.0625 * lanes.load(coarse, far + b)
                value += 0.1875 * (lanes.load(coarse, near + b) + lanes.load(coarse, far + a))
                lanes.store(fine, at, lanes.load(fine, at) + value)


@hot_kernel
def _bound(head: np.ndarray, preserved: np.ndarray, scratch: np.ndarray, maps: np.ndarray) -> None:
    """The head's output as `maps` (H / 2, 5, W): gain, sharpening and three offsets, doubled along the rows."""
    columns = preserved.shape[1] // 2
    for row in range(len(maps)):
        for column in range(columns):
            raw = head[row + 1, column + 1]
            limit = W.CHROMA_LIMIT if preserved[2 * row, 2 * column] else 1e9
            red, blue = clamp(raw[3] * W.HEAD_SCALE, -limit, limit), clamp(raw[4] * W.HEAD_SCALE, -limit, limit)
            scratch[0, column + 1] = 1 + clamp(raw[0] * W.HEAD_SCALE, W.GAIN_RANGE[0], W.GAIN_RANGE[1])
            scratch[1, column + 1] = clamp(raw[1] * (4 * W.HEAD_SCALE), W.SHARPEN_RANGE[0], W.SHARPEN_RANGE[1])
            brightness = raw[2] * W.HEAD_SCALE
            scratch[2, column + 1], scratch[4, column + 1] = brightness + red, brightness + blue
            scratch[3, column + 1] = brightness - 0.5 * (red + blue)
        for number in range(5):
            line, out = scratch[number], maps[row, number]
            line[0], line[columns + 1] = line[1], line[columns]
            for column in range(columns):
                middle = np.float32(0.75) * line[column + 1]
                out[2 * column] = middle + np.float32(0.25) * line[column]
                out[2 * column + 1] = middle + np.float32(0.25) * line[column + 2]


@shared
def _tent(planes: np.ndarray, at: int) -> Value:
    return lanes.load(planes, at - 1) + 2.0 * lanes.load(planes, at) + lanes.load(planes, at + 1)


@shared
def _between(maps: np.ndarray, near: int, far: int, offset: int) -> Value:
    return 0.75 * lanes.load(maps, near + offset) + 0.25 * lanes.load(maps, far + offset)


@hot_kernel
def _repaint(
    image: np.ndarray, semantic: np.ndarray, maps: np.ndarray, planes: np.ndarray, line: np.ndarray, out: np.ndarray
) -> None:
    """Apply the maps to `image` (H, 3W). `planes` (3, H, W + 2) and `line` (4, W) are scratch."""
    height, width = semantic.shape
    for row in range(height):
        for column in range(width):
            planes[0, row, column + 1] = image[row, 3 * column]
            planes[1, row, column + 1] = image[row, 3 * column + 1]
            planes[2, row, column + 1] = image[row, 3 * column + 2]
        for colour in range(3):
            planes[colour, row, 0], planes[colour, row, width + 1] = planes[colour, row, 1], planes[colour, row, width]
    for row in range(height):
        near, far = _nearest_two(row, len(maps))
        near, far = near * 5 * width, far * 5 * width
        above, below = -(width + 2) if row else 0, width + 2 if row < height - 1 else 0
        for column in range(width):
            line[3, column] = semantic[row, column]
        for column in range(0, width, lanes.WIDTH):
            gain, sharpen = _between(maps, near, far, column), _between(maps, near, far, width + column)
            shift = gain * 0.0
            for colour in range(3):
                at = (colour * height + row) * (width + 2) + column + 1
                value = lanes.load(planes, at)
                blurred = (_tent(planes, at + above) + 2.0 * _tent(planes, at) + _tent(planes, at + below)) * 0.0625
                offset = 255.0 * _between(maps, near, far, (2 + colour) * width + column)
                painted = (value + sharpen * (value - blurred)) * gain + offset
                shift = shift + (painted - value) * (1 / 3)
                lanes.store(line, colour * width + column, clamp(painted + 0.5, 0.0, 255.0))
            keeps_colour = lanes.load(line, 3 * width + column) >= _CAR
            for colour in range(3 if anywhere(keeps_colour) else 0):
                own = clamp(
                    lanes.load(planes, (colour * height + row) * (width + 2) + column + 1) + shift + 0.5, 0.0, 255.0
                )
                at = colour * width + column
                lanes.store(line, at, where(keeps_colour, own, lanes.load(line, at)))
        for column in range(width):
            out[row, 3 * column], out[row, 3 * column + 1], out[row, 3 * column + 2] = (
                line[0, column],
                line[1, column],
                line[2, column],
            )
        for column in range(width):
            if semantic[row, column] == _LIGHT:
                for at in range(3 * column, 3 * column + 3):
                    out[row, at] = image[row, at]


class _Scratch:
    """The feature maps for one size of frame."""

    def __init__(self, size: tuple[int, int], widths: tuple[int, ...]) -> None:
        self.size = height, width = size

        def features(level: int, channels: int) -> np.ndarray:
            # A spare row lets the last block of a row that has a stride read past its end.
            return _aligned((height >> level + 1) + 3, (width >> level + 1) + 1 + _BLOCK, channels)[:-1]

        self.entry = features(-1, 3)
        self.down = [features(level, channels) for level, channels in enumerate(widths)]
        self.up = [features(level, channels) for level, channels in enumerate(widths)]
        self.narrow = [features(level + 1, channels) for level, channels in enumerate(widths[:-1])]
        self.head = features(0, lanes.WIDTH)
        self.maps, self.half_line = _aligned(height // 2, 5, width), _aligned(5, width // 2 + 2)
        self.planes, self.line = _aligned(3, height, width + 2), np.zeros((4, width), np.int32)


class CpuNetwork:
    """Repaints one frame at a time, from any number of threads. The result does not depend on the batch."""

    def __init__(self, weights: W.Weights) -> None:
        self._widths = W.widths_of(weights)
        self._classes = weights["classes.weight"][W.GROUP_OF]
        self._layers = {}
        for name, (inputs, outputs, size, stride) in W.convolutions(self._widths).items():
            groups = -(-outputs // lanes.WIDTH)
            kernel, bias = np.zeros((groups * lanes.WIDTH, inputs, size, size)), _aligned(groups * lanes.WIDTH)
            kernel[:outputs], bias[:outputs] = weights[f"{name}.weight"], weights[f"{name}.bias"]
            packed = _aligned(groups, size, size * inputs, lanes.WIDTH)
            packed[:] = (
                kernel.reshape(groups, lanes.WIDTH, inputs, size, size).transpose(0, 3, 4, 2, 1).reshape(packed.shape)
            )
            self._layers[name] = packed, bias, stride, 0.0 if name.startswith(("down", "middle", "up")) else -1e30
        self._local = threading.local()

    def _apply(self, name: str, source: np.ndarray, out: np.ndarray) -> np.ndarray:
        _convolve(source.reshape(-1), source[0].size, source.shape[2], *self._layers[name], out)
        return out

    def __call__(self, image: np.ndarray, semantic: np.ndarray, preserved: np.ndarray, out: np.ndarray) -> None:
        """All are contiguous, with sides that are multiples of `STRIDE`."""
        height = len(image)
        if not hasattr(self._local, "scratch") or self._local.scratch.size != semantic.shape:
            self._local.scratch = _Scratch(semantic.shape, self._widths)
        scratch = self._local.scratch
        _enter(image.reshape(height, -1), scratch.entry.reshape(height + 2, -1))
        _add_classes(semantic, self._classes, self._apply("stem", scratch.entry, scratch.down[0]))
        for level in range(3):
            self._apply(f"down{level}", scratch.down[level], scratch.down[level + 1])
        self._apply("middle", scratch.down[3], scratch.up[3])
        for level in (2, 1, 0):
            _add_doubled(
                self._apply(f"narrow{level}", scratch.up[level + 1], scratch.narrow[level]), scratch.down[level]
            )
            self._apply(f"up{level}", scratch.down[level], scratch.up[level])
        _bound(self._apply("head", scratch.up[0], scratch.head), preserved, scratch.half_line, scratch.maps)
        _repaint(
            image.reshape(height, -1), semantic, scratch.maps, scratch.planes, scratch.line, out.reshape(height, -1)
        )
