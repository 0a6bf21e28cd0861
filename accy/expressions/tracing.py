"""Symbolic values, which record what NumPy is asked to do with them, under NumPy's own rules."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike, NDArray

from accy.expressions.dtypes import INDEX, as_dtype, extremes, name_of, numpy_dtype
from accy.expressions.expression import Expression, Step

PYTHON_NUMBERS = (bool, int, float, complex)
COMPARISONS: dict[np.ufunc, Callable[..., bool]] = {
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}
_MIRRORED: dict[np.ufunc, np.ufunc] = {np.greater: np.less, np.greater_equal: np.less_equal}
_LOGICAL: dict[np.ufunc, np.ufunc] = {
    np.logical_and: np.bitwise_and,
    np.logical_or: np.bitwise_or,
    np.logical_xor: np.bitwise_xor,
    np.logical_not: np.invert,
}
_FOR_INTEGERS: dict[np.ufunc, np.ufunc] = {np.fmin: np.minimum, np.fmax: np.maximum}
_FUNCTIONS = (
    *(np.minimum, np.maximum, np.isnan, np.isfinite, np.sqrt, np.exp, np.log, np.log1p),
    *(np.logaddexp, np.tanh, np.floor, np.ceil, np.trunc, np.rint, np.fmin, np.fmax, np.isinf),
    *(np.sign, np.signbit, np.copysign, np.fabs, np.square, np.reciprocal, np.hypot),
    *(np.expm1, np.exp2, np.log2, np.log10, np.sin, np.cos, np.tan, np.sinh, np.cosh),
    *(np.arcsin, np.arccos, np.arctan, np.arctan2, *_LOGICAL),
)
UFUNCS = frozenset(
    [
        *(np.add, np.subtract, np.multiply, np.divide, np.floor_divide, np.remainder, np.power),
        *(np.positive, np.negative, np.absolute, np.invert, np.left_shift, np.right_shift),
        *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, *COMPARISONS, *_FUNCTIONS),
    ]
)
SUPPORTED = (
    "+ - * / // % **, comparisons, & | ^ ~ << >>, abs, astype, and NumPy's where, "
    + ", ".join(function.__name__ for function in _FUNCTIONS)
)


def refuse(what: str, way_out: str = f"write it with {SUPPORTED}") -> NoReturn:
    raise TypeError(f"{what} cannot be compiled; {way_out}")


class Symbol(NDArrayOperatorsMixin):
    """It takes the part of NumPy that can be compiled, and refuses the rest."""

    __slots__ = ()

    def _call(self, function: Callable[..., object], operands: Sequence[object]) -> Self:
        """Of a ufunc, or of `numpy.where`."""
        raise NotImplementedError

    def _cast(self, dtype: str) -> Self:
        raise NotImplementedError

    def astype(self, dtype: DTypeLike) -> Self:
        target = as_dtype(dtype)
        if target.kind not in "biufc":
            refuse(f"astype({target})", "cast to a type of number")
        return self._cast(name_of(target))

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, **options: object
    ) -> object:
        if not options and method == "__call__" and ufunc in UFUNCS:
            return self._call(ufunc, inputs)
        name = f"numpy.{ufunc.__name__}"
        if ufunc not in UFUNCS or method != "__call__":
            refuse(name if method == "__call__" else f"{name}.{method}")
        if "out" in options:
            refuse("a change in place, by out= or by += and its like,", "write x = x + y")
        refuse(f"{name}(..., {next(iter(options))}=...)", "use astype and numpy.where")

    def __array_function__(
        self,
        function: Callable[..., object],
        types: object,
        given: Sequence[Any],
        options: Mapping[str, object],
    ) -> object:
        if function is np.where:
            if len(given) != 3:
                refuse("numpy.where without x and y", "write numpy.where(condition, x, y)")
            return self._call(np.where, given)
        if function is np.clip and not options:
            return clipped_between(*given)
        if function is np.astype:
            return self.astype(given[1])
        refuse(f"numpy.{function.__name__}")

    def __bool__(self) -> NoReturn:
        refuse(
            "`if` on a value (or and, or, not, min or max)",
            "use numpy.where(condition, x, y), & | ~ on bools, numpy.minimum or numpy.maximum",
        )

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        refuse("making a NumPy array or scalar of a value", "use value.astype(dtype)")

    def __float__(self) -> NoReturn:
        refuse(
            "float(), int(), round() or the math module on a value",
            "use NumPy's functions, or astype, which truncates as int() does and never rounds",
        )

    __int__ = __index__ = __complex__ = __round__ = __float__

    def __getitem__(self, key: object) -> Self:
        refuse("indexing or unpacking a value", "it is one element; pass more arrays instead")

    def __setitem__(self, key: object, value: object) -> NoReturn:
        refuse("a change in place, by assigning to items,", "write x = numpy.where(mask, y, x)")

    def __len__(self) -> int:
        refuse("len() of a value", "it is one element; pass the length as an argument")


def clipped_between(
    x: ArrayLike, least: ArrayLike | None = None, most: ArrayLike | None = None
) -> object:
    """As `numpy.clip`, which ignores a Python integer that is past the range of an integer `x`."""
    dtype = getattr(x, "dtype", None)
    if dtype is not None and dtype.kind in "iu":
        lowest, highest = extremes(dtype)
        least = None if type(least) is int and least <= lowest else least
        most = None if type(most) is int and most >= highest else most
    if least is None and most is None:
        return np.positive(x)
    if type(least) in PYTHON_NUMBERS and hasattr(x, "astype") and hasattr(most, "dtype"):
        # The number takes its dtype from both of the others.
        x = x.astype(np.result_type(dtype, most.dtype))  # type: ignore[union-attr]
    above = x if least is None else np.maximum(x, least)
    return above if most is None else np.minimum(above, most)


def _refuse_attribute(name: str, _: Symbol) -> NoReturn:
    refuse(f"the attribute .{name}")


# A `__getattr__` would slow down the reading of every other attribute.
for _name in dir(np.ndarray):
    if not (_name.startswith("_") or hasattr(Symbol, _name)):
        setattr(Symbol, _name, property(partial(_refuse_attribute, _name)))


class Value(Symbol):
    """An element of a known dtype: one step, and the values that it uses."""

    def __init__(self, op: str, type: str, *operands: Value, detail: Any = None) -> None:
        self.op, self.type, self.operands, self.detail = op, type, operands, detail

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self.type)

    def _call(self, function: Callable[..., object], operands: Sequence[object]) -> Value:
        if isinstance(function, np.ufunc):
            return _apply(function, [*map(_accept, operands)])
        return where(*operands)

    def _cast(self, dtype: str) -> Value:
        return cast(self, dtype)


def constant(number: object, dtype: str) -> Value:
    """Raises OverflowError for an integer that the dtype cannot hold, as NumPy does."""
    with np.errstate(over="ignore"):
        return Value("constant", dtype, detail=np.array(number, numpy_dtype(dtype)).tobytes())


def cast(operand: object, dtype: str) -> Value:
    if not isinstance(operand, Value):
        return constant(operand, dtype)
    return operand if operand.type == dtype else Value("astype", dtype, operand)


def where(condition: object, x: object, y: object) -> Value:
    choices = [_accept(x), _accept(y)]
    dtype = INDEX if _are_indices(choices) else common_type(map(_kind_of, choices))
    condition = cast(_accept(condition), "bool")
    return Value("where", dtype, condition, *(cast(choice, dtype) for choice in choices))


def parameter(dtype: str, position: int = 0) -> Value:
    return Value("parameter", dtype, detail=position)


def parameters(dtypes: Iterable[str]) -> list[Value]:
    return [parameter(dtype, position) for position, dtype in enumerate(dtypes)]


def freeze(results: Iterable[Value]) -> Expression:
    """The steps that lead to the results, with each repeated one kept once."""
    results, steps = list(results), dict[Step, int]()
    positions: dict[int, int] = {}  # By a value's id.
    for value in walk(results):
        operands = tuple(positions[id(each)] for each in value.operands)
        step = Step(value.op, value.type, operands, value.detail)
        positions[id(value)] = steps.setdefault(step, len(steps))
    return Expression(tuple(steps), tuple(positions[id(value)] for value in results))


def walk(results: Sequence[Value]) -> Iterator[Value]:
    """Every value that leads to the results, after those that it uses."""
    seen: set[int] = set()
    # A stack of our own, as a long function would overflow Python's.
    pending = [*reversed(results)]
    while pending:
        if missing := [each for each in pending[-1].operands if id(each) not in seen]:
            pending += reversed(missing)
        elif id(value := pending.pop()) not in seen:
            seen.add(id(value))
            yield value


def thaw(step: Step, operands: Sequence[Value]) -> Value:
    return Value(step.op, step.dtype, *operands, detail=step.detail)


def inline(expression: Expression, *arguments: Value) -> list[Value]:
    """The expression's results, with these values for its parameters."""
    return expression.interpret(
        lambda step, values: (
            arguments[step.detail] if step.op == "parameter" else thaw(step, values)
        )
    )


def as_scalar(operand: object) -> np.generic:
    """An operand that is neither symbolic nor a Python number, with the value that it has now."""
    if isinstance(operand, np.ndarray) and operand.dtype.kind in "OUST":
        refuse(f"an array of dtype {operand.dtype}", "use a number")
    if not isinstance(operand, np.generic | np.ndarray | int | float) or np.ndim(operand):
        kind = type(operand).__name__
        refuse(
            f"a captured {kind}",
            "pass an array as an argument, make it with accy.asarray, or use a number",
        )
    array = np.asarray(operand)
    if array.dtype.kind not in "biufc":
        refuse(f"a constant of dtype {array.dtype}", "use a number")
    scalar: np.generic = array.flat[0]
    return scalar


def common_type(kinds: Iterable[str | type]) -> str:
    """Each kind is the name of a dtype, or the type of a Python number."""
    samples = (numpy_dtype(kind) if isinstance(kind, str) else kind(1) for kind in kinds)
    return name_of(np.result_type(*samples))


def loop_types(ufunc: np.ufunc, kinds: Sequence[str | type]) -> list[str]:
    """The dtypes that NumPy casts such operands to, and then that of the result."""
    if ufunc in _LOGICAL:  # NumPy reads a Python integer as an int64 first, which may overflow.
        return [*("int64" if kind is int else "bool" for kind in kinds), "bool"]
    has_dtype = any(isinstance(kind, str) for kind in kinds)
    given = (k if has_dtype and k in (int, float, complex) else np.dtype(k) for k in kinds)
    return [name_of(dtype) for dtype in ufunc.resolve_dtypes((*given, None))]


def nearest(integer: int, dtype: str) -> int:
    """Past a dtype's range, an integer compares with every value as it does with the nearest."""
    least, most = extremes(np.dtype(dtype))
    return int(min(max(integer, least), most))


def _is_weak(operand: object) -> bool:
    return type(operand) in PYTHON_NUMBERS


def _kind_of(operand: object) -> str | type:
    return name_of(operand.dtype) if isinstance(operand, Value) else type(operand)


def _accept(operand: object) -> object:
    """A value, or a Python number."""
    if isinstance(operand, Value) or _is_weak(operand):
        return operand
    scalar = as_scalar(operand)
    return constant(scalar, name_of(scalar.dtype))


def _are_indices(operands: Sequence[object]) -> bool:
    return {each.type for each in operands if isinstance(each, Value)} == {INDEX}


def _apply(ufunc: np.ufunc, operands: list[object]) -> Value:
    if _are_indices(operands):
        types = [INDEX] * ufunc.nin + ["bool" if ufunc in COMPARISONS else INDEX]
    else:
        types = loop_types(ufunc, [*map(_kind_of, operands)])
    *inputs, result = types
    if ufunc in COMPARISONS:
        return _compare(ufunc, operands, inputs)
    x, *others = map(cast, operands, inputs)
    if ufunc is np.power and type(operands[1]) in (int, float) and operands[1] == 2:
        return Value("multiply", result, x, x)  # NumPy squares exactly too.
    if (simpler := _in_simpler_steps(ufunc, x, others)) is not None:
        return simpler
    if ufunc is np.positive or (ufunc in (np.floor, np.ceil, np.trunc) and x.dtype.kind in "biu"):
        return x
    if ufunc in (np.isnan, np.isinf, np.isfinite) and x.dtype.kind in "biu":
        # A constant would not have the shape of x.
        return Value("equal" if ufunc is np.isfinite else "not_equal", "bool", x, x)
    if ufunc is np.invert and result == "bool":
        return Value("bitwise_xor", result, x, constant(True, result))
    return Value(ufunc.__name__, result, x, *others)


def _in_simpler_steps(ufunc: np.ufunc, x: Value, others: list[Value]) -> Value | None:
    """For a ufunc that is another one in all but its name, at this dtype."""
    kind = x.dtype.kind
    if ufunc in _LOGICAL:
        return _apply(_LOGICAL[ufunc], [cast(each, "bool") for each in (x, *others)])
    if ufunc in _FOR_INTEGERS and kind in "biu":
        return _apply(_FOR_INTEGERS[ufunc], [x, *others])
    if ufunc is np.fabs:
        return _apply(np.absolute, [x])
    if ufunc is np.square and kind != "c":
        return _apply(np.multiply, [x, x])
    if ufunc is np.reciprocal and kind == "f":
        return _apply(np.divide, [1, x])
    if ufunc is np.reciprocal and kind in "iu":
        with np.errstate(all="ignore"):  # NumPy casts an infinity, so this varies by processor.
            of_zero = np.reciprocal(x.dtype.type(0))
        return where(x == 0, of_zero, where(abs(x) == 1, x, 0))
    return None


def _compare(ufunc: np.ufunc, operands: list[object], types: list[str]) -> Value:
    """NumPy compares integers exactly, even where no one dtype holds both."""
    if ufunc in _MIRRORED:
        return _compare(_MIRRORED[ufunc], operands[::-1], types[::-1])
    for side, operand in enumerate(operands):
        if _is_weak(operand) and types[side].startswith(("int", "uint")):
            return _compare_with_any_integer(ufunc, operands, side, types[side])
    x, y = map(cast, operands, types)
    if x.type == y.type:
        return Value(ufunc.__name__, "bool", x, y)
    unsigned = Value(ufunc.__name__, "bool", cast(x, "uint64"), cast(y, "uint64"))
    signed, if_negative = (x, ufunc(-1, 0)) if x.type == "int64" else (y, ufunc(0, -1))
    return where(signed < 0, if_negative, unsigned)


def _compare_with_any_integer(
    ufunc: np.ufunc, operands: list[object], side: int, dtype: str
) -> Value:
    integer = operands[side]
    assert isinstance(integer, int)
    within, outside = operands.copy(), [edge := nearest(integer, dtype)] * 2
    within[side], outside[side] = constant(edge, dtype), integer
    compared = _compare(ufunc, within, [dtype, dtype])
    fits = edge == integer
    return compared if fits else where(fits, compared, COMPARISONS[ufunc](*outside))
