"""Building what a whole process shares."""

import functools
import threading
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def once(build: Callable[[], Result]) -> Callable[[], Result]:
    """Like `functools.cache`, but threads that ask at the same time wait for one result."""
    cached = functools.cache(build)
    lock = threading.Lock()

    @functools.wraps(build)
    def get() -> Result:
        with lock:
            return cached()

    return get
