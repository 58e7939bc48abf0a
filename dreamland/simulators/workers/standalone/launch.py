"""A worker's main program: `python launch.py SCRIPT [--poll]` serves the `Worker` class that SCRIPT defines."""

from __future__ import annotations

import importlib
import sys
from pathlib import Path

import wire


def _start() -> object:
    script = Path(sys.argv[1])
    sys.path.insert(0, str(script.parent))
    try:
        return importlib.import_module(script.stem).Worker()
    except ImportError as error:
        raise wire.MissingSimulator(str(error)) from error


if __name__ == "__main__":
    wire.serve(_start, poll="--poll" in sys.argv)
