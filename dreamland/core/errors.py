"""Errors of Dreamland's own. Bad input raises `ValueError` or `OSError`."""


class SimulatorError(RuntimeError):
    """A simulator failed or died. The next reset starts a new one."""


class UnknownOptionError(TypeError, ValueError):
    """An env was given a keyword that it does not take: bad input, which Python itself reports as a `TypeError`."""


class ModelError(OSError):
    """A published model is gated, missing or too large. The message says what to do."""
