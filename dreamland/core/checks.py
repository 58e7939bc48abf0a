"""Checks of users' input, each with a message that names the cause and the valid choices."""

import difflib
import importlib
import itertools
import math
import numbers
from collections.abc import Collection
from types import ModuleType
from typing import Any

_MAX_LISTED = 40


def choice(what: str, value: Any, valid: Collection[str]) -> str:
    """Return `value` if it is one of `valid`."""
    if isinstance(value, str) and value in valid:
        return value
    listed = ", ".join(itertools.islice(valid, _MAX_LISTED)) + ", ..." * (len(valid) > _MAX_LISTED)
    raise ValueError(f"Unknown {what} {value!r}.{suggestion(value, valid)} Valid choices: {listed}.")


def suggestion(value: Any, valid: Collection[str]) -> str:
    return "".join(f" Did you mean {name!r}?" for name in difflib.get_close_matches(str(value), valid, n=1))


def integer(what: str, value: Any, low: float = -math.inf, high: float = math.inf) -> int:
    """Return `value` as an int if it is a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise ValueError(f"{what} must be an integer{_range(low, high)}, not {value!r}.")
    return int(value)


def number(what: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as a float if it is finite and from `low` to `high`."""
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (real and math.isfinite(value) and low <= value <= high):
        raise ValueError(f"{what} must be a finite number{_range(low, high)}, not {value!r}.")
    return float(value)


def _range(low: float, high: float) -> str:
    if high < math.inf:
        return f" from {low} to {high}"
    return f" of at least {low}" if low > -math.inf else ""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name is None:  # the package is there, and says itself what is wrong with it
            raise
        raise ModuleNotFoundError(
            f"This needs {error.name}, from Dreamland's {extra!r} extra. In the checkout: pip install '.[{extra}]'",
            name=error.name,
        ) from error
