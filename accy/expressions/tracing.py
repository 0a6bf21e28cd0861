"""Symbolic values, which record what NumPy is asked to do with them, under NumPy's own rules."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from accy.expressions.dtypes import INDEX, as_dtype, extremes, name_of, numpy_dtype
from accy.expressions.expression import Expression, Step

Node = TypeVar("Node", bound="Value | Number")

_COMPARISONS: dict[np.ufunc, Callable[[Any, Any], Any]] = {
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}
_MIRRORED: dict[np.ufunc, np.ufunc] = {np.greater: np.less, np.greater_equal: np.less_equal}
_FUNCTIONS = (
    *(np.minimum, np.maximum, np.isnan, np.isfinite, np.sqrt, np.exp, np.log, np.log1p),
    *(np.logaddexp, np.tanh, np.floor),
)
UFUNCS = frozenset(
    [
        *(np.add, np.subtract, np.multiply, np.divide, np.floor_divide, np.remainder, np.power),
        *(np.positive, np.negative, np.absolute, np.invert, np.left_shift, np.right_shift),
        *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, *_COMPARISONS, *_FUNCTIONS),
    ]
)
SUPPORTED = (
    "+ - * / // % **, comparisons, & | ^ ~ << >>, abs, astype, and NumPy's where, "
    + ", ".join(function.__name__ for function in _FUNCTIONS)
)


def _refuse(what: str, way_out: str = f"write it with {SUPPORTED}") -> NoReturn:
    raise TypeError(f"{what} cannot be compiled; {way_out}")


class Symbol(NDArrayOperatorsMixin):
    """What a traced function gets in place of an argument."""

    def astype(self, dtype: DTypeLike) -> Value:
        target = as_dtype(dtype)
        if target.kind not in "biufc":
            _refuse(f"astype({target})", "cast to a type of number")
        return cast(self, name_of(target))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name = f"numpy.{ufunc.__name__}"
        if ufunc not in UFUNCS or method != "__call__":
            _refuse(name if method == "__call__" else f"{name}.{method}")
        if "out" in options:
            _refuse("a change in place, by out= or by += and its like,", "write x = x + y")
        if options:
            _refuse(f"{name}(..., {next(iter(options))}=...)", "use astype and numpy.where")
        return _apply(ufunc, [*map(_accept, inputs)])

    def __array_function__(self, function: Any, types: Any, given: Any, options: Any) -> Any:
        if function is np.where:
            if len(given) != 3:
                _refuse("numpy.where without x and y", "write numpy.where(condition, x, y)")
            return where(*given)
        if function is np.astype:
            return self.astype(given[1])
        _refuse(f"numpy.{function.__name__}")

    def __bool__(self) -> NoReturn:
        _refuse(
            "`if` on a value (or and, or, not, min or max)",
            "use numpy.where(condition, x, y), & | ~ on bools, numpy.minimum or numpy.maximum",
        )

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        _refuse("making a NumPy array or scalar of a value", "use value.astype(dtype)")

    def __float__(self) -> NoReturn:
        _refuse(
            "float(), int(), round() or the math module on a value",
            "use NumPy's functions, or astype, which truncates as int() does and never rounds",
        )

    __int__ = __index__ = __complex__ = __round__ = __float__

    def __getitem__(self, _: object) -> NoReturn:
        _refuse("indexing or unpacking a value", "it is one element; pass more arrays instead")

    def __setitem__(self, key: object, value: object) -> NoReturn:
        _refuse("a change in place, by assigning to items,", "write x = numpy.where(mask, y, x)")

    def __len__(self) -> NoReturn:
        _refuse("len() of a value", "it is one element; pass the length as an argument")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        _refuse(f"the attribute .{name}")


class Value(Symbol):
    """An element of a known dtype: one step, and the values that it uses."""

    def __init__(self, op: str, type: str, *operands: Value, detail: Any = None) -> None:
        self.op, self.type, self.operands, self.detail = op, type, operands, detail

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self.type)


class Number(Symbol):
    """A Python number that is known only at run time.

    As in NumPy, it takes the dtype of the value that it meets. Until then its arithmetic is
    Python's, and is done on the host: it is a function of the numbers that are given, or if there
    are none, of a call's arguments. `pass_as` makes it a run-time argument of the kernel.
    """

    def __init__(
        self,
        kind: type,
        pass_as: Callable[[Number, str], Value],
        function: Callable[..., Any],
        *given: Any,
    ) -> None:
        self.kind, self.pass_as, self._function, self._given = kind, pass_as, function, given
        self.operands = tuple(each for each in given if isinstance(each, Number))

    def compute(self, arguments: Sequence[Any]) -> Any:
        values: dict[int, Any] = {}  # By a number's id.
        for number in walk([self]) if self.operands else [self]:
            given = [values.get(id(each), each) for each in number._given]
            values[id(number)] = number._function(*(given or [arguments]))
        return values[id(self)]


def _on_host(function: Callable[..., Any], *operands: Any) -> Any:
    """`function` of Python numbers, some of which may be known only at run time."""
    numbers = [each for each in operands if isinstance(each, Number)]
    if not numbers:
        return function(*operands)
    kind = type(function(*(_kind_of(each)(1) for each in operands)))
    return Number(kind, numbers[0].pass_as, function, *operands)


def _python_operator(name: str, reflected: bool) -> Callable[..., Any]:
    function = getattr(operator, f"__{name}__")
    as_numpy = getattr(Symbol, f"__{'r' * reflected}{name}__")

    def method(self: Number, *others: Any) -> Any:
        if not all(map(_is_weak, others)):
            return as_numpy(self, *others)
        return _on_host(function, *((*others, self) if reflected else (self, *others)))

    return method


for _name in ("neg", "pos", "abs", "invert", "eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Number, f"__{_name}__", _python_operator(_name, reflected=False))
for _name in (
    *("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"),
    *("and", "or", "xor", "lshift", "rshift"),
):
    setattr(Number, f"__{_name}__", _python_operator(_name, reflected=False))
    setattr(Number, f"__r{_name}__", _python_operator(_name, reflected=True))


def constant(number: Any, dtype: str) -> Value:
    """Raises OverflowError for an integer that the dtype cannot hold, as NumPy does."""
    with np.errstate(over="ignore"):
        return Value("constant", dtype, detail=np.array(number, numpy_dtype(dtype)).tobytes())


def cast(operand: Any, dtype: str) -> Value:
    if isinstance(operand, Number):
        return operand.pass_as(operand, dtype)
    if not isinstance(operand, Value):
        return constant(operand, dtype)
    return operand if operand.type == dtype else Value("astype", dtype, operand)


def as_value(operand: Any) -> Value:
    """A Python number gets the dtype that NumPy would give it on its own."""
    operand = _accept(operand)
    return cast(operand, _common_type([operand]))


def where(condition: Any, x: Any, y: Any) -> Value:
    choices = [_accept(x), _accept(y)]
    dtype = _common_type(choices)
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


def walk(results: Sequence[Node]) -> Iterator[Node]:
    """Every value that leads to the results, after those that it uses."""
    seen: set[int] = set()
    # A stack of our own, as a long function would overflow Python's.
    pending: list[Any] = [*reversed(results)]
    while pending:
        if missing := [each for each in pending[-1].operands if id(each) not in seen]:
            pending += reversed(missing)
        elif id(value := pending.pop()) not in seen:
            seen.add(id(value))
            yield value


def check_own(results: Sequence[Value], given: Sequence[Symbol]) -> None:
    """A parameter that a function kept from an earlier trace would pass for one of this trace's."""
    own = {*map(id, given)}
    if any(value.op == "parameter" and id(value) not in own for value in walk(results)):
        refuse_kept_value()


def refuse_kept_value() -> NoReturn:
    _refuse("a value that was kept from another call", "pass it as an argument")


def thaw(step: Step, operands: Sequence[Value]) -> Value:
    return Value(step.op, step.dtype, *operands, detail=step.detail)


def inline(expression: Expression, *arguments: Value) -> list[Value]:
    """The expression's results, with these values for its parameters."""
    return expression.interpret(
        lambda step, values: (
            arguments[step.detail] if step.op == "parameter" else thaw(step, values)
        )
    )


def _is_weak(operand: Any) -> bool:
    return type(operand) in (bool, int, float, complex, Number)


def _kind_of(weak: Any) -> type:
    return weak.kind if isinstance(weak, Number) else type(weak)


def _accept(operand: Any) -> Any:
    """A value, or a Python number."""
    if isinstance(operand, Symbol) or _is_weak(operand):
        return operand
    if not isinstance(operand, np.generic | np.ndarray | int | float) or np.ndim(operand):
        kind = type(operand).__name__
        _refuse(f"a captured or returned {kind}", "pass an array as an argument, or use a number")
    dtype = np.asarray(operand).dtype
    if dtype.kind not in "biufc":
        _refuse(f"a constant of dtype {dtype}", "use a number")
    return constant(operand, name_of(dtype))


def _common_type(operands: Sequence[Any]) -> str:
    if _are_indices(operands):
        return INDEX
    samples = (each.dtype if isinstance(each, Value) else _kind_of(each)(1) for each in operands)
    return name_of(np.result_type(*samples))


def _are_indices(operands: Sequence[Any]) -> bool:
    return {each.type for each in operands if isinstance(each, Value)} == {INDEX}


def _apply(ufunc: np.ufunc, operands: list[Any]) -> Value:
    if _are_indices(operands):
        types = [INDEX] * ufunc.nin + ["bool" if ufunc in _COMPARISONS else INDEX]
    else:
        kinds = [each.dtype if isinstance(each, Value) else _kind_of(each) for each in operands]
        if all(map(_is_weak, operands)):
            kinds = [*map(np.dtype, kinds)]
        given = (np.dtype(bool) if kind is bool else kind for kind in kinds)
        types = [name_of(dtype) for dtype in ufunc.resolve_dtypes((*given, None))]
    *inputs, result = types
    if ufunc in _COMPARISONS:
        return _compare(ufunc, operands, inputs)
    x, *others = map(cast, operands, inputs)
    if ufunc is np.power and type(operands[1]) in (int, float) and operands[1] == 2:
        return Value("multiply", result, x, x)  # NumPy squares exactly too.
    if ufunc is np.positive or (ufunc is np.floor and x.dtype.kind in "biu"):
        return x
    if ufunc in (np.isnan, np.isfinite) and x.dtype.kind in "biu":
        # A constant would not have the shape of x.
        return Value("equal" if ufunc is np.isfinite else "not_equal", "bool", x, x)
    if ufunc is np.invert and result == "bool":
        return Value("bitwise_xor", result, x, constant(True, result))
    return Value(ufunc.__name__, result, x, *others)


def _compare(ufunc: np.ufunc, operands: list[Any], types: list[str]) -> Value:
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


def _compare_with_any_integer(ufunc: np.ufunc, operands: list[Any], side: int, dtype: str) -> Value:
    """Past the dtype's range, a number compares with every value as it does with the nearest."""
    (least, most), number = extremes(np.dtype(dtype)), operands[side]
    nearest = _on_host(lambda integer: min(max(integer, least), most), number)
    within, outside = operands.copy(), [nearest, nearest]
    within[side], outside[side] = cast(nearest, dtype), number
    compared = _compare(ufunc, within, [dtype, dtype])
    fits = nearest == number
    return compared if fits is True else where(fits, compared, _COMPARISONS[ufunc](*outside))
