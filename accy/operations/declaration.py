"""Declares an operation, once. `explain`, `tune`, the front ends and the command find it here.

An operation's body builds a program on lazy arrays. Called on real arrays, it is a fused function
of one operation: its declaration starts a trace, builds the program, and runs it.
"""

import functools
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, ParamSpec, TypeVar

from accy.arguments import labels
from accy.arguments.advice import Given, Unadvised
from accy.errors import AccyError
from accy.lazy.array import Lazy, adopted
from accy.lazy.finishing import last_run, lazies_in, with_results
from accy.lazy.nulls import WithNulls
from accy.lazy.recalling import recalled
from accy.lazy.trace import ACTIVE, Trace, outside_any_trace
from accy.operations.repeats import REPEATS, key_of, remember
from accy.program.nodes import Label
from accy.vulkan.backend import UNFINISHED

P = ParamSpec("P")
R = TypeVar("R")

_PLAIN = (TypeError, ValueError, IndexError, OverflowError, NotImplementedError)
_LAZY = frozenset([Lazy, WithNulls])

# From a new trace and a call's arguments: what the call returns, with lazy arrays.
Builder = Callable[..., object]


class Operation(NamedTuple):
    function: Callable[..., object]
    # The same in plain NumPy, for `accy check`. It takes the function's arguments, by name.
    answer: Callable[..., object]
    rounds: bool  # Whether a float result may differ from that in its last bits.
    # Whether `accy export` can write its kernels out. It cannot if a pass's sizes depend on the
    # data, or on another pass's.
    exports: bool = True
    splits: bool = False  # Whether it needs no sort or search, and so can run in chunks.
    by_rows: bool = False  # Whether it takes ids, and yet its result has a value for each row.


OPERATIONS: dict[str, Operation] = {}


def operation(
    answer: Callable[..., object],
    *,
    rounds: bool = False,
    exports: bool = True,
    splits: bool = False,
    by_rows: bool = False,
    scalars: bool = False,
    creates: bool = False,
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """The names of the function's parameters tell the command what arguments to make for it."""

    def declare(body: Callable[P, R]) -> Callable[P, R]:
        declared = public(traced(body, scalars=scalars, creates=creates))
        OPERATIONS[body.__name__] = Operation(declared, answer, rounds, exports, splits, by_rows)
        return declared

    return declare


def traced(body: Callable[P, R], *, scalars: bool = False, creates: bool = False) -> Callable[P, R]:
    """Makes a function of real arrays from one of lazy arrays.

    With `scalars`, a NumPy result with no axes is a scalar. `creates` marks an operation that takes
    no array, so that a fused function records it all the same.
    """
    name, parameters = body.__name__, [*inspect.signature(body).parameters]

    def build(trace: Trace, /, *args: P.args, **kwargs: P.kwargs) -> R:
        trace.operation, trace.map_label = name, Label(name)
        return trace.build(body, *args, **kwargs)

    def within(trace: Trace, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if trace.front_end:
            return trace.front_end(body, args, kwargs)  # type: ignore[return-value]
        if not (_has_lazy((*args, *kwargs.values())) or (creates and trace.caller)):
            returned = outside_any_trace(call, *args, **kwargs)
            return adopted(trace, returned) if trace.caller else returned
        outer, trace.operation = trace.operation, name
        try:
            arguments = (*args, *kwargs.values())
            return recalled(
                trace, (body, *kwargs), arguments, functools.partial(body, *args, **kwargs)
            )
        finally:
            trace.operation = outer

    @functools.wraps(body)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if (outer := ACTIVE.get()) is not None:
            return within(outer, *args, **kwargs)
        arguments = [*args, *kwargs.values()]
        key = key_of(body, arguments, kwargs)
        if key and (repeat := REPEATS.get(key)) and (known := repeat.run(arguments)) is not None:
            return known  # type: ignore[return-value]
        built = build(trace := Trace(), *args, **kwargs)
        run = last_run(trace, lazies := lazies_in(trace, built))
        returned = with_results(trace, built, lazies, trace.run(run), scalars)
        if key:
            named = dict(zip(parameters, args, strict=False)) | kwargs
            remember(key, trace, run, named, returned, scalars)
        return returned

    return with_builder(call, build)


def with_builder(function: Callable[P, R], build: Builder) -> Callable[P, R]:
    """So that `explain`, `tune` and the front ends can build its program, and not run it."""
    vars(function)["_build"] = build
    return function


def builder_of(function: object) -> Builder:
    attributes = getattr(function, "__dict__", None)
    if not isinstance(attributes, Mapping) or "_build" not in attributes:
        raise TypeError(
            "the first argument must be one of accy.cumsum, accy.sort and the other operations, or "
            f"a function from accy.fuse, not {function!r}"
        )
    build: Builder = attributes["_build"]
    return build


def _has_lazy(values: tuple[object, ...]) -> bool:
    return any(
        isinstance(e, Lazy)
        or ((type(e) is tuple or type(e) is list) and not _LAZY.isdisjoint(map(type, e)))
        for e in values
    )


def public(function: Callable[P, R], name: str = "") -> Callable[P, R]:
    """A function that users call. Its errors name it, and it waits for its Vulkan work."""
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
            UNFINISHED.backends.clear()  # Work that is still queued runs with the next call.
            if isinstance(error, Unadvised):
                advised = error.advised(name, _by_name(name, function, args, kwargs))
                raise TypeError(prefix + advised) from None
            # Other subclasses, such as AxisError, build their messages in their own way.
            if isinstance(error, AccyError) or type(error) in _PLAIN:
                message = re.sub(r"^accy\.[\w.]+: ", "", str(error))
                if name != "fuse" or message == str(error):  # Its operations name themselves.
                    error.args = (prefix + message,)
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


def docstring_like(plain: Callable[..., object], parameters: Iterable[str], difference: str) -> str:
    """For a front end's form of an operation."""
    text = inspect.getdoc(plain) or ""
    summary, examples = text.partition("\n")[0], text.partition("Examples\n--------\n")[2]
    return (
        f"{summary}\n\nParameters\n----------\n{', '.join(parameters)}\n    As for "
        f"`accy.{plain.__name__}`, {difference}\n\nExamples\n--------\nThose of the plain "
        f"function:\n\n{examples}"
    )


def public_in_pipelines(function: Callable[P, R]) -> Callable[P, R]:
    return public(function, f"pipelines.{function.__qualname__}")
