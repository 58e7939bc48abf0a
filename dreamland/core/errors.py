"""Errors of Dreamland's own. Bad input raises `ValueError` or `OSError`."""

from pathlib import Path


class SimulatorError(RuntimeError):
    """A simulator failed or died. The next reset starts a new one."""


class UnknownOptionError(TypeError, ValueError):
    """An env was given a keyword that it does not take: bad input, which Python itself reports as a `TypeError`."""


class ModelError(OSError):
    """A published model is gated, missing or too large. The message says what to do."""


class InTheWayError(ValueError):
    """Writing an output would destroy the file at `path`, which is an input or someone else's."""

    def __init__(self, message: str, path: Path) -> None:
        super().__init__(message)
        self.path = path

    def __reduce__(self) -> tuple[type, tuple[str, Path]]:
        return InTheWayError, (str(self), self.path)  # a trainer's first process sends it to the others
