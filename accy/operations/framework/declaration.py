"""Declares an operation, once. `explain`, `tune`, the command and the benchmarks find it here."""

import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar

from accy.errors import AccyError
from accy.operations.framework.repeats import remembering
from accy.vulkan.backend import UNFINISHED

P = ParamSpec("P")
R = TypeVar("R")

_PLAIN = (TypeError, ValueError, IndexError, OverflowError, NotImplementedError)


class Operation(NamedTuple):
    function: Callable[..., Any]
    # The same in plain NumPy, for `accy check`. It takes the function's arguments, by name.
    answer: Callable[..., Any]
    rounds: bool  # Whether a float result may differ from that in its last bits.
    exports: bool = True  # Not if it works out one job's sizes from another's, or from the data.


OPERATIONS: dict[str, Operation] = {}


def operation(
    answer: Callable[..., Any], *, rounds: bool = False, exports: bool = True
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """The names of the function's parameters tell the command what arguments to make for it."""

    def declare(function: Callable[P, R]) -> Callable[P, R]:
        declared = public(inspectable(functools.wraps(function)(remembering(function))))
        OPERATIONS[function.__name__] = Operation(declared, answer, rounds, exports)
        return declared

    return declare


def inspectable(function: Callable[P, R]) -> Callable[P, R]:
    """Marks a function whose only work is the jobs that it executes, so it can be explained."""
    vars(function)["_is_inspectable"] = True
    return function


def public(function: Callable[P, R], name: str = "") -> Callable[P, R]:
    """A function that users call. Its errors name it, and its work on Vulkan ends with it."""
    prefix = f"accy.{name or function.__qualname__}: "

    @functools.wraps(function)
    def named(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            result = function(*args, **kwargs)
            if UNFINISHED.backends:
                UNFINISHED.finish()
            return result
        except (AccyError, *_PLAIN) as error:
            UNFINISHED.backends.clear()  # What it left runs with the device's next call.
            # Other subclasses, such as AxisError, build their messages in their own way.
            if isinstance(error, AccyError) or type(error) in _PLAIN:
                error.args = (prefix + re.sub(r"^accy\.[\w.]+: ", "", str(error)),)
            raise

    return named


def public_in_pipelines(function: Callable[P, R]) -> Callable[P, R]:
    return public(function, f"pipelines.{function.__qualname__}")
