"""Telling cities apart by their layouts and props, which decide where one can go."""

import json
import re

import numpy as np
import xxhash

from dreamland.cities.layout import Layout
from dreamland.world.scenery import Props

_NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:e-\d+)?)")
_STEP = 0.001  # m
_OFFSET = 1 / np.pi  # of a step, so that round numbers, which are common, never lie between two steps


def fingerprint(layout: Layout, props: Props) -> str:
    """To the millimetre, since NumPy's last bits differ between processors with AVX-512 and those without."""
    pieces = _NUMBER.split(json.dumps(layout.to_json()))
    words = pieces[::2]
    numbers = np.concatenate([np.array(pieces[1::2], float), *(rows.ravel() for rows in props.values())])
    steps = np.floor(numbers / _STEP + _OFFSET)
    return xxhash.xxh3_64_hexdigest(json.dumps(words).encode() + steps.tobytes())


def exact_fingerprint(layout: Layout, props: Props) -> str:
    """To the last bit, as earlier episode sets hold it."""
    prop_bytes = b"".join(rows.tobytes() for rows in props.values())
    return xxhash.xxh3_64_hexdigest(json.dumps(layout.to_json()).encode() + prop_bytes)
