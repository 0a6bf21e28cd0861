"""Starts every error's message with the name of the function that the user called."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from accy.errors import AccyError

P = ParamSpec("P")
R = TypeVar("R")

_PLAIN = (TypeError, ValueError, NotImplementedError)


def public(function: Callable[P, R], module: str = "accy") -> Callable[P, R]:
    @functools.wraps(function)
    def named(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except (AccyError, *_PLAIN) as error:
            # Other subclasses, such as AxisError, build their messages in their own way.
            if isinstance(error, AccyError) or type(error) in _PLAIN:
                error.args = (f"{module}.{function.__qualname__}: {error}",)
            raise

    return named


def public_in_pipelines(function: Callable[P, R]) -> Callable[P, R]:
    return public(function, "accy.pipelines")
