"""A user's NumPy function, as one kernel."""

import functools
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from accy.arguments.broadcasting import broadcast_shape
from accy.arguments.dtypes import Dtype, check_numeric, part_of
from accy.arguments.placement import DeviceLike
from accy.arguments.results import Array
from accy.expressions import tracing
from accy.expressions.dtypes import name_of
from accy.expressions.tracing import PYTHON_NUMBERS, cast, freeze, parameters
from accy.model.schedule import Schedule
from accy.operations.elementwise.calling import call_step, take_in, traced_on_each_call
from accy.operations.framework.declaration import inspectable, operation, public
from accy.operations.framework.mapping import Mapping, apply


@public
def fuse(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles a NumPy function of arrays and numbers to one kernel, on any device.

    Parameters
    ----------
    function
        It may use `+ - * / // % **`, comparisons, `& | ^ ~ << >>`, `abs`, `astype`, and NumPy's
        `where`, `minimum`, `maximum`, `isnan`, `isfinite`, `sqrt`, `exp`, `log`, `log1p`,
        `logaddexp`, `tanh` and `floor`, and may return a tuple. It runs on every call, with lazy
        arrays in place of its array arguments. Every other argument is passed as it is.

    Returns
    -------
    A function that takes the same arguments, and also `device=` and `schedule=`, and gives what
    `function` gives. A new value of a number argument that is used directly compiles nothing, and
    any other number that changes compiles once more.

    Examples
    --------
    >>> step = accy.fuse(lambda x, p, alpha: x + alpha * p)
    >>> step(np.ones(2), np.array([2.0, 4.0]), 0.5)
    array([2., 3.])
    """
    if not callable(function):
        raise TypeError(f"function must be callable, not {function!r}")
    owner = _owner_of(function.__code__) if isinstance(function, FunctionType) else object()
    fused = functools.wraps(function)(traced_on_each_call(function, owner))
    return public(inspectable(fused), "fuse")


@functools.lru_cache(1024)
def _owner_of(code: CodeType) -> object:
    """A closure that is made and fused anew for each call is one function, whose numbers change."""
    return object()


@operation(lambda condition, x, y: np.where(condition, x, y))
def where(
    condition: Any, x: Any, y: Any, *, device: DeviceLike = None, schedule: Schedule | None = None
) -> Array:
    """`x` where `condition` holds, and `y` elsewhere, as `numpy.where`.

    Parameters
    ----------
    condition
        An array, which is uploaded if it is on the host and the others are not.
    x, y
        Numbers, or arrays in one place. All three are broadcast together.
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.where([True, False], [1, 2], 0)
    array([1, 0])
    """
    call, (x, y) = take_in({"x": x, "y": y}, device, schedule)
    if call.from_host:  # The condition may still be resident.
        call, arguments = take_in({"condition": condition, "x": x, "y": y}, device, schedule)
    else:
        arguments = [call.accept(condition, "condition"), x, y]
        check_numeric(arguments[0].dtype, "condition")
    dtype = np.result_type(*(each if _is_python(each) else each.dtype for each in (x, y)))
    if dtype.kind != "c":
        chosen = call_step("where", tracing.where, call, arguments)
        return np.asarray(chosen) if call.from_host else chosen
    arguments = [
        np.asarray(each, dtype if k else None) if _is_python(each) else each
        for k, each in enumerate(arguments)
    ]
    shape = broadcast_shape(
        dict(zip(("condition", "x", "y"), (a.shape for a in arguments), strict=True))
    )
    mapping = _where_by_parts(dtype, *(each.dtype for each in arguments))
    by_parts: Array = apply(call, mapping, arguments, shape)[0]
    return by_parts


@functools.lru_cache(64)
def _where_by_parts(result: Dtype, condition: Dtype, *choices: Dtype) -> Mapping:
    test, *values = parameters(map(name_of, [condition, *map(part_of, choices)]))
    chosen = tracing.where(test, *(cast(value, name_of(part_of(result))) for value in values))
    return Mapping("where", freeze([chosen]), (result,), by_parts=(1, 2))


def _is_python(argument: Any) -> bool:
    return type(argument) in PYTHON_NUMBERS
