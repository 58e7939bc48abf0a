"""One frame's way through the network, in one call that does not hold Python's lock."""

import numpy as np

from dreamland.core.compiling import hot_kernel
from dreamland.renderers.realtime._kernels.convolution import convolve
from dreamland.renderers.realtime._kernels.doubling import add_doubled
from dreamland.renderers.realtime._kernels.layout import ADD_DOUBLED, Program, Workspace
from dreamland.renderers.realtime._kernels.maps import measure_range
from dreamland.renderers.realtime._kernels.painting import paint_frame, read_frame


@hot_kernel
def repaint_frame(
    program: Program, space: Workspace, image: np.ndarray, semantic: np.ndarray, preserved: np.ndarray, out: np.ndarray
) -> None:
    """`image` and `out` are (H, 3W), and `semantic` and `preserved` (H, W). All are contiguous uint8."""
    read_frame(image, space.values, space.maps[0])
    for number, step in enumerate(program.steps):
        measure_range(space.values, space.maps[number])
        if step["kind"] == ADD_DOUBLED:
            add_doubled(step, space, space.maps[number + 1])
        else:
            convolve(program, step, semantic, space, space.maps[number + 1])
    paint_frame(image, semantic, preserved, space, out)
