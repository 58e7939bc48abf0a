"""A city's props, such as trees and lamps, grouped by the library's model that each one is."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dreamland.core import checks
from dreamland.renderers.scenery.library import model_library
from dreamland.world.scenery import Props

# Columns of a row of `Props`.
_VARIANT = 0
_POSITION = slice(1, 3)
_HEADING = 3
_SCALE = slice(4, 7)


class Placements(NamedTuple):
    """All the props of one model."""

    kind: str
    model: int  # its number in the library
    positions: np.ndarray  # (N, 2)
    headings: np.ndarray  # (N,)
    scales: np.ndarray  # (N, 3)


def placements(props: Props) -> Iterator[Placements]:
    groups = model_library().groups
    for kind, rows in props.items():
        variants = groups[checks.choice("kind of prop", kind, groups)]
        models = variants[rows[:, _VARIANT].astype(int) % len(variants)]
        for model in np.unique(models).tolist():
            chosen = rows[models == model]
            yield Placements(kind, model, chosen[:, _POSITION], chosen[:, _HEADING], chosen[:, _SCALE])
