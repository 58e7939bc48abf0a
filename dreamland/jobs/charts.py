"""Charts as pictures, with no display and none of pyplot's global state."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from dreamland.core import checks

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@contextmanager
def chart(width: float, height: float) -> Iterator[tuple["Axes", Callable[[], np.ndarray]]]:
    """Yield axes, and a function that gives their RGB picture. Sizes are in hundreds of pixels."""
    figure = checks.require("matplotlib.figure", "nav").Figure((width, height), dpi=100, layout="constrained")
    canvas = checks.require("matplotlib.backends.backend_agg", "nav").FigureCanvasAgg(figure)

    def picture() -> np.ndarray:
        canvas.draw()
        return np.array(canvas.buffer_rgba())[..., :3]

    yield figure.subplots(), picture
