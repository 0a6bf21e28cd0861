"""Calls a fused function with lazy arrays, and runs what it did."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import FunctionType, NoneType
from typing import Any

import numpy as np

from accy.arguments.array_like import is_array
from accy.arguments.call import Call
from accy.arguments.dtypes import check_numeric
from accy.arguments.out import Out
from accy.arguments.placement import DeviceLike, named_device
from accy.arguments.results import Array
from accy.cuda.backend import is_cupy_array
from accy.expressions.dtypes import name_of
from accy.expressions.recording import DTYPES, NUMBER_TYPES, Lazy, Recorder, as_number, bits_of
from accy.expressions.tracing import PYTHON_NUMBERS, Symbol
from accy.expressions.translation import Function, Number
from accy.model.schedule import Schedule
from accy.operations.elementwise.program import Arguments, Program, program_of
from accy.operations.framework.repeats import remembered
from accy.runtime.execution import is_inspected
from accy.runtime.placeholder import Placeholder
from accy.vulkan.array import VulkanArray

_NEVER_ARRAYS = NUMBER_TYPES | {NoneType, str, type, FunctionType, np.ufunc}
_ACCEPTED = frozenset([np.ndarray, VulkanArray, Placeholder])
_NAMES = {dtype: name_of(dtype) for dtype in DTYPES}


def take_in(
    given: Mapping[str, object], device: DeviceLike, schedule: object
) -> tuple[Call, list[Any]]:
    """The arguments as arrays. Python numbers stay as they are, as they have no dtype yet."""
    others = {name: each for name, each in given.items() if type(each) not in PYTHON_NUMBERS}
    call, arrays = Call.on_all(others, device, schedule)
    accepted = dict(zip(others, arrays, strict=True))
    for name, array in accepted.items():
        check_numeric(array.dtype, name)
    return call, [*{**given, **accepted}.values()]


def traced_on_each_call(function: Callable[..., object], owner: object) -> Callable[..., Any]:
    """`owner` keys the cache of programs, and so which of their numbers are known to change."""

    def fused(
        *args: object, device: DeviceLike = None, schedule: Schedule | None = None, **named: object
    ) -> object:
        given: Arguments = (*args, *named.values()) if named else args
        call, traced = None, _with_lazy_arrays(given)
        if traced is None:
            if any(isinstance(each, Symbol) for each in given):
                return function(*args, **named)  # Another function is being traced, and calls this.
            places = [k for k, each in enumerate(given) if is_array(each)]
            call, given = _take_in_at(places, given, named, device, schedule)
            traced = _with_lazy_arrays(given)
        assert traced
        recorder, passed, arrays = traced
        if named:
            keywords = dict(zip(named, passed[len(args) :], strict=True))
            returned = function(*passed[: len(args)], **keywords)
        else:
            returned = function(*passed)

        is_one = type(returned) is Lazy
        lazy = [returned] if is_one else [e for e in _results_in(returned) if type(e) is Lazy]
        if not (lazy and arrays):
            if not is_inspected():
                named_device(device)
                # There is nothing to run. Any lazy result belongs to an enclosing trace.
                return _filled(returned, lazy)
            lazy = [*_results_in(returned)]  # `explain` needs a plan, even for numbers.
        program, numbers = program_of("fuse", owner, recorder.finish(lazy)), recorder.numbers
        if call:
            results = program.run(call, given, numbers)
        elif arrays:
            work = program, numbers, given, named
            results = remembered((program, bits_of(numbers)), arrays, device, schedule, _run, work)
        else:
            results = _run(program, numbers, given, named, device, schedule)
        return results[0] if is_one else _filled(returned, results)

    return fused


def call_step(
    name: str, function: Function, call: Call, arguments: Arguments, out: Out | None = None
) -> Array:
    """For a function of one step, and arguments from `take_in`."""
    traced = _with_lazy_arrays(arguments)
    assert traced
    recorder, operands, _ = traced
    program = program_of(name, None, recorder.finish([recorder.step(function, operands)]))
    return program.run(call, arguments, recorder.numbers, out)[0]


def _run(
    program: Program,
    numbers: Sequence[Number],
    given: Arguments,
    keywords: Iterable[str],
    device: DeviceLike,
    schedule: object,
) -> tuple[Array, ...]:
    places = [k for k in range(len(given)) if program.recording[0][k]]
    return program.run(*_take_in_at(places, given, keywords, device, schedule), numbers)


def _with_lazy_arrays(given: Arguments) -> tuple[Recorder, list[object], list[object]] | None:
    """A new recorder, the arguments to pass, and the arrays that were replaced among those.

    None, if an argument must first be converted by `take_in`. NumPy, CuPy and Vulkan arrays skip
    that step here, which a repeated call then never pays for.
    """
    passed: list[object] = []
    recorder, arrays = Recorder(), []
    for each in given:
        kind, dtype = type(each), None
        if kind in _NEVER_ARRAYS:
            pass
        elif kind in _ACCEPTED or is_cupy_array(kind):
            if not (dtype := _NAMES.get(each.dtype)):
                return None
            if kind is np.ndarray and not each.ndim:
                dtype = None  # It is a number.
        elif isinstance(each, Symbol) or is_array(each):
            return None
        if dtype:
            arrays.append(each)
            each = Lazy(recorder, len(passed), dtype)
        recorder.entries.append(dtype)
        passed.append(each)
    return recorder, passed, arrays


def _take_in_at(
    places: Sequence[int],
    given: Arguments,
    keywords: Iterable[str],
    device: DeviceLike,
    schedule: object,
) -> tuple[Call, list[object]]:
    """The last of the arguments were passed by the `keywords`."""
    names, accepted = [*keywords], [*given]
    first = len(given) - len(names)
    arrays = {f"argument {k}" if k < first else names[k - first]: given[k] for k in places}
    call, taken = take_in(arrays, device, schedule)
    for place, array in zip(places, taken, strict=True):
        accepted[place] = array
    return call, accepted


def _results_in(returned: object) -> tuple[object, ...]:
    if not isinstance(returned, tuple):
        return (returned,)
    if not returned:
        raise TypeError("the function returns an empty tuple; return a value, or several")
    return returned


def _filled(returned: object, arrays: Sequence[object]) -> object:
    """What the function returned, with these for its lazy arrays."""
    if isinstance(returned, tuple) and len(returned) == len(arrays):
        return tuple(arrays)
    remaining = iter(arrays)
    results = [next(remaining) if type(e) is Lazy else as_number(e) for e in _results_in(returned)]
    return tuple(results) if isinstance(returned, tuple) else results[0]
