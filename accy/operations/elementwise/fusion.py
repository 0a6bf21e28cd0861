"""A user's NumPy function, as one kernel."""

import functools
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from accy.arguments.broadcasting import Shape, broadcast_shape
from accy.arguments.call import Call
from accy.arguments.dtypes import Dtype, check_numeric, part_of
from accy.arguments.out import Out
from accy.arguments.placement import DeviceLike
from accy.arguments.results import Array, as_numpy_gives_it
from accy.expressions import tracing
from accy.expressions.access import number, number_scalars
from accy.expressions.dtypes import name_of
from accy.expressions.tracing import Number, Symbol, Value, as_value, cast, freeze, parameters
from accy.model.schedule import Schedule
from accy.operations.framework.declaration import inspectable, operation, public
from accy.operations.framework.mapping import Mapping, apply

_PYTHON_NUMBERS = (bool, int, float, complex)
_MOST_STEPS = 12_000

Kind = type | str  # A Python number's type, or the name of an array's dtype.


@public
def fuse(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles a NumPy function of arrays and numbers to one kernel, on any device.

    Parameters
    ----------
    function
        It may use `+ - * / // % **`, comparisons, `& | ^ ~ << >>`, `abs`, `astype`, and NumPy's
        `where`, `minimum`, `maximum`, `isnan`, `isfinite`, `sqrt`, `exp`, `log`, `log1p`,
        `logaddexp`, `tanh` and `floor`, and may return a tuple. It is called with symbolic values,
        once for each set of dtypes, and the numbers that it captures are frozen then.

    Returns
    -------
    A function that takes the same arguments, and also `device=` and `schedule=`. It broadcasts and
    promotes as NumPy does. A new value of a number or a 0-d array compiles nothing.

    Examples
    --------
    >>> step = accy.fuse(lambda x, p, alpha: x + alpha * p)
    >>> step(np.ones(2), np.array([2.0, 4.0]), 0.5)
    array([2., 3.])
    """
    if not callable(function):
        raise TypeError(f"function must be callable, not {function!r}")
    fusion = Fusion("fuse", function)

    @functools.wraps(function)
    def fused(
        *args: Any, device: DeviceLike = None, schedule: Schedule | None = None, **named: Any
    ) -> Any:
        if any(isinstance(each, Symbol) for each in (*args, *named.values())):
            return function(*args, **named)  # Another function is being traced, and calls this one.
        given = {f"argument {k}": each for k, each in enumerate(args)} | named
        return fusion.run(*take_in(given, device, schedule), keywords=tuple(named))

    return public(inspectable(fused), "fuse")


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
        chosen: Array = _WHERE.run(call, arguments)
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
    return type(argument) in _PYTHON_NUMBERS


def _in_dtype(python_number: Any, dtype: str) -> Any:
    """The type of a power of Python integers depends on their values, which a trace cannot see."""
    if type(python_number) is float and "int" in dtype:
        raise TypeError(
            f"a power of Python integers gave {python_number}, where the function works in "
            f"{dtype}; write its base as a float, as in 2.0 ** n"
        )
    return np.array(python_number, dtype)[()]


def take_in(given: dict[str, Any], device: DeviceLike, schedule: object) -> tuple[Call, list[Any]]:
    """The arguments as arrays. Python numbers stay as they are, as they have no dtype yet."""
    others = {name: each for name, each in given.items() if not _is_python(each)}
    call, arrays = Call.on_all(others, device, schedule)
    accepted = dict(zip(others, arrays, strict=True))
    for name, array in accepted.items():
        check_numeric(array.dtype, name)
    return call, [*(given | accepted).values()]


class Fusion:
    """A function, and what it did for each set of dtypes."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self._trace = functools.cache(functools.partial(_Trace, name, function))

    def run(
        self,
        call: Call,
        arguments: Sequence[Any],
        out: Out | None = None,
        keywords: tuple[str, ...] = (),
    ) -> Any:
        """The last of the arguments are passed by the `keywords`."""
        kinds: Any = tuple(
            type(each) if _is_python(each) else name_of(each.dtype) for each in arguments
        )
        return self._trace(kinds, keywords).run(call, arguments, out)


class _Trace:
    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        kinds: tuple[Kind, ...],
        keywords: tuple[str, ...],
    ) -> None:
        self._name, self._numbers = name, list[tuple[Number, str]]()
        self._is_finished = False
        symbols = [
            Value("parameter", kind, detail=k)
            if isinstance(kind, str)
            else Number(kind, self._pass, itemgetter(k))
            for k, kind in enumerate(kinds)
        ]
        first_named = len(symbols) - len(keywords)
        returned = function(
            *symbols[:first_named], **dict(zip(keywords, symbols[first_named:], strict=True))
        )
        self._gives_tuple = isinstance(returned, tuple)
        if self._gives_tuple and not returned:
            raise TypeError("the function returns an empty tuple; return a value, or several")
        self._results = [*map(as_value, returned if self._gives_tuple else [returned])]
        freeze(self._results).check_steps(
            _MOST_STEPS, "the function", "split it into several, and call those in turn"
        )
        self._uses = [sorted(freeze([each]).details("parameter")) for each in self._results]
        tracing.check_own(self._results, symbols)
        self._mapping = functools.cache(self._mapping_of)
        self._is_finished = True

    def run(self, call: Call, arguments: Sequence[Any], out: Out | None) -> Any:
        scalars: dict[str, Any] = {}
        with np.errstate(over="ignore"):
            for k, (each, dtype) in enumerate(self._numbers):
                value: Any = _in_dtype(each.compute(arguments), dtype)
                scalars |= number_scalars(f"number{k}", value, dtype)
        # As in NumPy, a result has the shape of the arguments that it uses.
        by_shape: dict[Shape, list[int]] = {}
        for position, used in enumerate(self._uses):
            shape = broadcast_shape({f"argument {k}": arguments[k].shape for k in used})
            if (
                out
                and broadcast_shape({"the result": shape, "out": out.array.shape})
                != out.array.shape
            ):
                raise ValueError(
                    f"out must have the result's shape, {shape}, not {out.array.shape}"
                )
            by_shape.setdefault(out.array.shape if out else shape, []).append(position)
        results: dict[int, Any] = {}
        for shape, positions in by_shape.items():
            mapping, used = self._mapping(tuple(positions), out.array.dtype if out else None)
            given = [each if k in used else None for k, each in enumerate(arguments)]
            results |= zip(positions, apply(call, mapping, given, shape, scalars, out), strict=True)
        ordered = tuple(as_numpy_gives_it(results[position]) for position in sorted(results))
        return ordered if self._gives_tuple else ordered[0]

    def _pass(self, python_number: Number, dtype: str) -> Value:
        if self._is_finished:
            tracing.refuse_kept_value()
        known = [
            k
            for k, each in enumerate(self._numbers)
            if each[0] is python_number and each[1] == dtype
        ]
        if not known:
            self._numbers.append((python_number, dtype))
        return number(f"number{known[0] if known else len(self._numbers) - 1}", dtype)

    def _mapping_of(
        self, positions: tuple[int, ...], out: Dtype | None
    ) -> tuple[Mapping, list[int]]:
        values = [self._results[position] for position in positions]
        if out is not None and not np.can_cast(values[0].dtype, out, "same_kind"):
            raise TypeError(
                f"the result is {values[0].dtype}, which cannot be written to {out} in place; "
                "write x = x + y, or convert with astype"
            )
        dtypes = tuple(value.dtype for value in values) if out is None else (out,)
        used = sorted({k for position in positions for k in self._uses[position]})
        return Mapping(self._name, freeze(values), dtypes), used


_WHERE = Fusion("where", tracing.where)
