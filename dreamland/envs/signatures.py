"""An env's keywords are written once, in its `Options`. This puts them where `help()` and editors look."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import TypeVar

from dreamland.envs.options import Options

Result = TypeVar("Result")


def with_options(function: Callable[..., Result], options: type[Options]) -> Callable[..., Result]:
    """`function`, with a signature in which the options, their types and their defaults replace its `**keywords`."""

    @wraps(function)
    def described(*arguments: object, **keywords: object) -> Result:
        return function(*arguments, **keywords)

    signature = inspect.signature(function)
    *parameters, _ = signature.parameters.values()
    taken = inspect.signature(options).parameters
    parameters += [taken[name] for name in options.names()]
    if options.settings_of is not None:
        parameters.append(inspect.Parameter("settings", inspect.Parameter.VAR_KEYWORD))
    described.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return described
