"""NumPy's functions that a lazy array records. Importing this gives them to the class."""

import inspect
from collections.abc import Callable

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import ArrayLike

from accy.arguments.axis import Axes
from accy.expressions.dtypes import Dtype, part_of
from accy.expressions.tracing import clipped_between
from accy.lazy import times
from accy.lazy.array import RECORDED, Lazy
from accy.lazy.traced import holds_times
from accy.program import building
from accy.program.nodes import Node, Number
from accy.statistics.folds import MAX, MEAN, MIN, PROD, SUM, Fold

_Bound = ArrayLike | None


def records(*functions: Callable[..., object]) -> Callable[[Callable[..., object]], None]:
    """The handler gets only calls that fit its parameters, and have a lazy positional argument."""

    def declare(recording: Callable[..., object]) -> None:
        parameters = inspect.signature(recording).parameters.values()
        names = {each.name for each in parameters if each.kind is not each.POSITIONAL_ONLY}
        positions = sum(each.kind is not each.KEYWORD_ONLY for each in parameters)

        def record(*args: object, **options: object) -> object:
            fits = len(args) <= positions and options.keys() <= names
            has_lazy = Lazy in map(type, args)
            return recording(*args, **options) if fits and has_lazy else None

        RECORDED.update(dict.fromkeys(functions, record))

    return declare


def _adding(fold: Fold) -> Callable[..., object]:
    return lambda a, axis=None, dtype=None, *, keepdims=False: a._fold(fold, axis, dtype, keepdims)


def _selecting(fold: Fold) -> Callable[..., object]:
    def record(a: Lazy, axis: Axes = None, *, keepdims: bool = False) -> Lazy | None:
        return None if a.dtype.kind == "c" else a._fold(fold, axis, None, keepdims)

    return record


def _of_bools(fold: Fold) -> Callable[..., object]:
    return lambda a, axis=None, *, keepdims=False: a.astype(bool)._fold(fold, axis, bool, keepdims)


records(np.sum)(_adding(SUM))
records(np.prod)(_adding(PROD))
records(np.mean)(_adding(MEAN))
records(np.min, np.amin)(_selecting(MIN))
records(np.max, np.amax)(_selecting(MAX))
records(np.any)(_of_bools(SUM))
records(np.all)(_of_bools(PROD))
records(np.astype)(lambda x, dtype, /, *, copy=True: x.astype(dtype))
for _name in ("ravel", "copy"):
    records(getattr(np, _name))(getattr(Lazy, _name))
for _name in ("shape", "ndim", "size", "real"):
    records(getattr(np, _name))(lambda x, /, *, name=_name: getattr(x, name))


@records(np.where)
def _where(condition: object, x: object = None, y: object = None, /) -> object:
    given = condition, x, y
    if x is None or y is None:
        return None
    lazy = next(each for each in given if type(each) is Lazy)
    if any(map(holds_times, given)):
        are_times = holds_times(x) and holds_times(y) and not holds_times(condition)
        node = between_times(*map(lazy._operand, given)) if are_times else None
        return node and lazy._with(node)
    return lazy._with(by_parts_if_complex(lazy._step(np.where, [*map(lazy._operand, given)])))


def between_times(condition: Node, x: Node, y: Node) -> Node | None:
    """`numpy.where`; or None, if their units have no fixed ratio."""
    dtype = np.result_type(x.dtype, y.dtype)
    if not all(times.have_a_fixed_ratio(each.dtype, dtype) for each in (x, y)):
        return None
    ticks = (times.ticks_of(times.in_unit(each, dtype)) for each in (x, y))
    return building.reinterpret(building.elementwise(np.where, condition, *ticks), dtype)


def by_parts_if_complex(choice: Node) -> Node:
    """For a node of `numpy.where`. A kernel chooses between complex numbers a part at a time."""
    condition, *choices = choice.operands
    if choice.dtype.kind != "c" or condition.dtype.kind == "c":
        return choice
    parts = (_parts_in(part_of(choice.dtype), each) for each in choices)
    # A reshape would make a Python integer an int64, which may not hold it.
    each_part = building.reshape(condition, (*condition.shape, 1)) if condition.shape else condition
    return building.reinterpret(building.elementwise(np.where, each_part, *parts), choice.dtype)


def _parts_in(dtype: Dtype, node: Node) -> Node:
    if type(node) is Number and node.kind is int:  # It may be too large for any integer dtype.
        return building.elementwise(np.where, building.iota((2,)), building.literal(0, dtype), node)
    return building.astype(building.parts_of(node), dtype)


@records(np.clip)
def _clip(
    a: ArrayLike,
    a_min: _Bound = None,
    a_max: _Bound = None,
    *,
    min: _Bound = None,
    max: _Bound = None,
) -> object:
    return clipped_between(a, min if a_min is None else a_min, max if a_max is None else a_max)


@records(np.reshape)
def _reshape(a: Lazy, /, shape: tuple[int, ...], order: str = "C") -> object:
    return a.reshape(shape, order=order) if type(a) is Lazy else None


@records(np.transpose)
def _transpose(a: Lazy, axes: object = None) -> object:
    return a.transpose(axes)


@records(np.swapaxes)
def _swapaxes(a: Lazy, axis1: int, axis2: int) -> object:
    order = [*range(a.ndim)]
    first, second = normalize_axis_tuple((axis1, axis2), a.ndim, allow_duplicate=True)
    order[first], order[second] = second, first
    return a.transpose(order)


@records(np.expand_dims)
def _expand_dims(a: Lazy, axis: int) -> object:
    return a.reshape(np.expand_dims(np.broadcast_to(0, a.shape), axis).shape)


@records(np.squeeze)
def _squeeze(a: Lazy, axis: int | None = None) -> object:
    return a.reshape(np.broadcast_to(0, a.shape).squeeze(axis).shape)


@records(np.broadcast_to)
def _broadcast_to(array: Lazy, shape: tuple[int, ...]) -> object:
    whole = np.broadcast_to(np.broadcast_to(0, array.shape), shape).shape
    return array._with(building.broadcast(array._node, whole))


@records(np.diff)
def _diff(a: Lazy, *, axis: int = -1) -> object:
    if not a.ndim or a.dtype == bool:
        return None
    before = (slice(None),) * normalize_axis_index(axis, a.ndim)
    return a[*before, 1:] - a[*before, :-1]


def _filled(value: int) -> Callable[..., object]:
    def like(a: Lazy, dtype: np.dtype[np.generic] | None = None) -> object:
        if (own := a.dtype if dtype is None else np.dtype(dtype)).kind not in "biufc":
            return None
        number = building.literal(value, own)
        return a._with(building.broadcast(number, a.shape))

    return like


records(np.zeros_like)(_filled(0))
records(np.ones_like)(_filled(1))
