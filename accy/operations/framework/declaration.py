"""Declares an operation, once. `explain`, `tune`, the command and the benchmarks find it here."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar

from accy.arguments import labels
from accy.arguments.advice import Given, Unadvised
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
    name = name or function.__qualname__
    prefix = f"accy.{name}: "

    def with_labels(*args: P.args, **kwargs: P.kwargs) -> R:
        if not any(map(labels.are_in, (*args, *kwargs.values()))):
            return function(*args, **kwargs)
        labels.check(name, given := _by_name(name, function, args, kwargs))
        labels.remember(result := function(*args, **kwargs), given)
        return result

    @functools.wraps(function)
    def named(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            run = with_labels if labels.may_be_among(args, kwargs) else function
            result = run(*args, **kwargs)
            if UNFINISHED.backends:
                UNFINISHED.finish()
            return result
        except (AccyError, *_PLAIN) as error:
            UNFINISHED.backends.clear()  # What it left runs with the device's next call.
            if isinstance(error, Unadvised):
                advised = error.advised(name, _by_name(name, function, args, kwargs))
                raise TypeError(prefix + advised) from None
            # Other subclasses, such as AxisError, build their messages in their own way.
            if isinstance(error, AccyError) or type(error) in _PLAIN:
                error.args = (prefix + re.sub(r"^accy\.[\w.]+: ", "", str(error)),)
            raise

    return named


def _by_name(
    name: str, function: Callable[..., object], args: tuple[object, ...], kwargs: Given
) -> Given:
    """A call's arguments, with their defaults. Those of a fused function are only numbered."""
    if name == "fuse":
        return {f"args[{k}]": each for k, each in enumerate(args)} | {**kwargs}
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    # The *args of `explain` are another operation's, which looks at them itself.
    named = (key for key, p in bound.signature.parameters.items() if p.kind != p.VAR_POSITIONAL)
    return {key: bound.arguments[key] for key in named if bound.arguments[key] is not None}


def public_in_pipelines(function: Callable[P, R]) -> Callable[P, R]:
    return public(function, f"pipelines.{function.__qualname__}")
