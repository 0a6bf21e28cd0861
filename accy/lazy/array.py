"""The lazy array that a fused function and an operation's body work on.

What it cannot record, it does on real arrays: the work so far is run, NumPy is called on the
values, and what that gives is a lazy array again.
"""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Literal, NoReturn, SupportsIndex, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from accy.arguments.axis import Axes, axes_of, permutation
from accy.arguments.dtypes import NUMBERS, result_dtype
from accy.arguments.fill import as_time
from accy.arguments.placement import as_array, in_native_order
from accy.arguments.sizes import as_extent
from accy.expressions import powers
from accy.expressions.dtypes import as_dtype, is_time
from accy.expressions.tracing import UFUNCS, as_scalar, clipped_between, refuse
from accy.expressions.translation import Function
from accy.lazy import indexing, times
from accy.lazy.folding import fold_along
from accy.lazy.recalling import recalled
from accy.lazy.trace import Trace, outside_any_trace
from accy.lazy.traced import Traced, holds_times, refuse_kept_value, step
from accy.model.foreign import Foreign
from accy.program import building
from accy.program.checks import NotNegative
from accy.program.nodes import Node, Number
from accy.runtime.arrays import Array, HostArray
from accy.runtime.devices import gpu_of
from accy.runtime.launching import Shape
from accy.statistics.folds import Fold

T = TypeVar("T")
K = TypeVar("K")
Casting = Literal["no", "equiv", "safe", "same_kind", "unsafe"]

_NEGATIVE_POWER = NotNegative("Integers to negative integer powers are not allowed.")
_FUNCTIONS_IN_PLACE = (np.copyto, np.put, np.putmask, np.place, np.put_along_axis, np.fill_diagonal)
_METHODS_IN_PLACE = ("fill", "partition", "put", "resize", "setfield", "setflags", "sort")

# The handlers that record NumPy's functions. If one gives None, NumPy computes the call.
RECORDED: dict[object, Callable[..., object]] = {}


class Lazy(Traced):
    __slots__ = ()

    # The end of this file adds these, with the rest of a NumPy array's methods.
    item: Callable[[], complex]
    view: Callable[[DTypeLike], Lazy]

    @property
    def shape(self) -> Shape:
        return self._node.shape

    @property
    def ndim(self) -> int:
        return len(self._node.shape)

    @property
    def size(self) -> int:
        return self._node.size

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return building.nbytes(self._node)

    @property
    def device(self) -> object:
        return "cpu" if self._trace.from_host else self._trace.device

    @property
    def T(self) -> Lazy:
        return self.transpose()

    @property
    def real(self) -> Lazy:
        return self._with(building.real_and_imaginary(self._node)[0])

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[Lazy]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: object) -> Lazy:
        return recalled(self._trace, "indexing", (self, key), lambda: self._indexed(key))

    def reshape(self, *shape: SupportsIndex | Sequence[SupportsIndex], order: str = "C") -> Lazy:
        first = _as_tuple(shape[0]) if len(shape) == 1 else None
        given = first if isinstance(first, Sequence) else shape
        extents = indexing.shape_for(self.size, tuple(map(as_extent, given)))  # type: ignore[arg-type]
        if order == "F":
            return self.T.reshape(extents[::-1]).T
        if order != "C":
            refuse(f"reshape(order={order!r})", "a lazy array has no layout; use 'C' or 'F'")
        return self._with(building.reshape(self._node, extents))

    def ravel(self, order: str = "C") -> Lazy:
        is_flat = len(self._node.shape) == 1
        return self.copy() if is_flat else self.reshape(-1 if self.size else 0, order=order)

    flatten = ravel

    def transpose(self, *axes: object) -> Lazy:
        order = permutation(axes[0] if len(axes) == 1 else axes or None, self.ndim)
        is_still = order == tuple(range(self.ndim))
        return self._with(self._node if is_still else building.permute(self._node, order))

    def copy(self, order: str = "C") -> Lazy:
        return self._with(self._node)

    def astype(
        self,
        dtype: DTypeLike,
        order: str = "K",
        casting: Casting = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Lazy:
        if is_time(target := as_dtype(dtype)) or is_time(self.dtype):
            if target == self.dtype or (target == building.INT64 and casting == "unsafe"):
                return self._with(building.reinterpret(self._node, target))
            made = _method_on_values("astype", self, target, casting=casting)
            return made  # type: ignore[return-value]
        if target.kind not in NUMBERS:
            refuse(f"astype({target})", "cast to a type of number")
        if casting != "unsafe":
            np.empty(0, self.dtype).astype(target, casting=casting)  # It raises NumPy's own error.
        cast = building.astype if self._trace.on_cpu else building.converted
        return self._with(cast(self._node, target.newbyteorder("=")))

    def clip(self, min: ArrayLike | None = None, max: ArrayLike | None = None) -> object:
        return clipped_between(self, min, max)

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, **options: object
    ) -> object:
        if not options and method == "__call__":
            if any(map(holds_times, inputs)):
                if node := self._of_times(ufunc, inputs):
                    return self._with(node)
            elif ufunc in UFUNCS:
                return self._call(ufunc, inputs)
        if "out" in options or method == "at":
            _refuse_writing()
        if method == "__call__" and (made := _recorded(self, ufunc, inputs, options)) is not None:
            return made
        name = f"numpy.{ufunc.__name__}{'' if method == '__call__' else f'.{method}'}"
        return self._computed(name, getattr(ufunc, method), *inputs, **options)

    def __array_function__(
        self,
        function: Callable[..., object],
        types: object,
        args: Sequence[object],
        options: Mapping[str, object],
    ) -> object:
        if function in _FUNCTIONS_IN_PLACE or options.get("out") is not None:
            _refuse_writing()
        if (made := _recorded(self, function, args, options)) is not None:
            return made
        name = f"{function.__module__}.{function.__name__}"
        return self._computed(name, function, *args, **options)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> HostArray:
        (values,) = values_of([self], "numpy.asarray needs values")
        host = values.get() if hasattr(values, "get") else values
        return np.array(host, dtype, copy=copy)

    def __setitem__(self, key: object, value: object) -> NoReturn:
        _refuse_writing()

    def __copy__(self) -> Lazy:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Lazy:
        return self.copy()

    def __repr__(self) -> str:
        return f"<accy lazy array of {self.dtype}, {self.shape}>"

    def _fold(
        self,
        fold: Fold,
        axis: Axes,
        dtype: DTypeLike | None,
        keepdims: bool,
        is_kept: Node | None = None,
    ) -> Lazy:
        def build() -> Lazy:
            result = result_dtype(fold, self.dtype, dtype, None)
            axes = axes_of(_as_tuple(axis), self.ndim, fold.name)
            node = fold_along(self._trace, fold, self._node, axes, result, keepdims, is_kept)
            return self._with(node)

        return recalled(self._trace, (fold, is_kept), (self, axis, dtype, keepdims), build)

    def _indexed(self, key: object) -> Lazy:
        items = [*map(self._item, key if isinstance(key, tuple) else (key,))]
        taken = indexing.subscript(self._with(times.ticks_of(self._node)), items)
        return self._with(building.reinterpret(taken, self.dtype))

    def _of_times(self, ufunc: np.ufunc, inputs: Sequence[object]) -> Node | None:
        """None, if NumPy has to compute it."""
        if not all(map(holds_times, inputs)):
            return None
        return times.ufunc_of_times(ufunc, [*map(self._operand, inputs)])

    def _operand(self, value: object) -> Node:
        if holds_times(value) and not isinstance(value, Traced):
            time = np.asarray(as_time(value))
            ticks = self._trace.number(np.int64(time.view(np.int64)))
            return building.reinterpret(ticks, time.dtype)
        if isinstance(value, list | tuple | range):  # It is copied, so it cannot change.
            trace = self._trace
            return trace.as_one_step(
                lambda: trace.input(in_native_order(as_array(value, "a list")[0]))
            )
        return super()._operand(value)

    def _step(self, function: Function, operands: Sequence[Node]) -> Node:
        node = step(self._trace, function, operands)
        is_integer_power = function in powers.FUNCTIONS and node.dtype.kind == "i" and node.size
        if is_integer_power and operands[1].dtype.kind == "i" and type(operands[1]) is not Number:
            self._trace.check(operands[1], _NEGATIVE_POWER)
        return node

    def _item(self, item: Foreign) -> indexing.Item:
        if item is None or item is ... or type(item) is int or isinstance(item, slice):
            return item
        if isinstance(item, Traced | list | tuple | range):
            node = self._operand(item)
        elif np.ndim(item) or gpu_of(item):
            as_scalar(item)  # It refuses a captured array.
        elif isinstance(item, bool | np.bool_) or not hasattr(item, "__index__"):
            single: HostArray = np.array(item)
            node = self._trace.input(single)
        else:
            return operator.index(item)
        if node.dtype.kind not in "biu" and (node.size or isinstance(item, Traced)):
            raise IndexError(
                f"an index must be an integer, a slice, a mask or integers, not {node.dtype}"
            )
        return self._with(node)

    def _computed(
        self, name: str, function: Callable[..., object], *args: object, **options: object
    ) -> object:
        given, lazies = (args, options), list[Lazy]()
        mapped_over(given, Lazy, lazies.append)
        values = iter(values_of(lazies, f"{name} needs values"))
        real_args, real_options = mapped_over(given, Lazy, lambda _: next(values))
        return adopted(self._trace, outside_any_trace(function, *real_args, **real_options))


def values_of(lazies: Sequence[Lazy], reason: str) -> list[Array]:
    """As the function would have them undecorated: CuPy arrays, or else read-only NumPy ones."""
    trace = lazies[0]._trace
    if trace.is_over or any(each._trace is not trace for each in lazies):
        refuse_kept_value()
    trace.cut(lazies, reason)
    if trace.device.kind == "cuda" and not trace.from_host:
        return [trace.array_of(each, reason) for each in lazies]
    arrays = [trace.on_host(each._node).view() for each in lazies]
    for each in arrays:
        each.flags.writeable = False
    return [*arrays]


def adopted(trace: Trace, returned: T) -> T:
    """What a call has just made, with a lazy array for each of its arrays of numbers or times."""

    def lazy(value: Foreign) -> object:
        is_array = type(value) is np.ndarray or gpu_of(value) is not None
        if not is_array or not (value.dtype.kind in NUMBERS or is_time(value.dtype)):
            return value
        return Lazy(trace, trace.input(in_native_order(value)))

    return mapped_over(returned, object, lazy)


def mapped_over(value: T, kind: type[K], change: Callable[[K], object]) -> T:
    """Tuples, lists and dicts like the given ones, with each leaf of this kind changed."""
    if isinstance(value, tuple | list):
        items = [mapped_over(each, kind, change) for each in value]
        return getattr(type(value), "_make", type(value))(items)
    if isinstance(value, dict):
        changed = copy.copy(value)
        changed.update({key: mapped_over(each, kind, change) for key, each in value.items()})
        return changed
    return change(value) if isinstance(value, kind) else value  # type: ignore[return-value]


def _recorded(
    lazy: Lazy, function: object, args: Sequence[object], options: Mapping[str, object]
) -> object:
    """None, if the call has to be computed."""
    if function not in RECORDED:
        return None
    return lazy._trace.as_one_step(partial(RECORDED[function], *args, **options))


def _as_tuple(value: T) -> T | tuple[int, ...]:
    """A shape or some axes become a lazy array, if they are an argument of the fused function."""
    return (*map(int, np.asarray(value)),) if isinstance(value, Lazy) and value.ndim else value


def _refuse_writing() -> NoReturn:
    refuse(
        "a change in place, by += and its like, by out= or by assigning to items,",
        "write x = x + y, or x = numpy.where(mask, y, x), or pass out= to the fused function",
    )


def _attribute(name: str, lazy: Lazy) -> object:
    if name in _METHODS_IN_PLACE:
        _refuse_writing()
    if callable(getattr(np.ndarray, name)):
        return partial(_method, name, lazy)
    return lazy._computed(f"the attribute .{name}", getattr, lazy, name)


def _method(name: str, lazy: Lazy, *args: object, **options: object) -> object:
    if options.get("out") is not None:
        _refuse_writing()
    if (made := _recorded(lazy, getattr(np, name, None), (lazy, *args), options)) is not None:
        return made
    return _method_on_values(name, lazy, *args, **options)


def _method_on_values(name: str, lazy: Lazy, *args: object, **options: object) -> object:
    def call(values: Array, *args: object, **options: object) -> object:
        return getattr(values, name)(*args, **options)

    return lazy._computed(f"the method .{name}", call, lazy, *args, **options)


def _as_python(function: Callable[..., object], name: str) -> Callable[..., object]:
    """A 0-d array stands for the NumPy scalar that the function has undecorated."""

    def method(lazy: Lazy, *args: object) -> object:
        (values,) = values_of([lazy], f"{name} needs values")
        return function(values[()] if isinstance(values, np.ndarray) else values, *args)

    return method


def _in_place(name: str) -> Callable[[Lazy, object], object]:
    """A 0-d array allows `+=`: without `fuse` it is a NumPy scalar, which `+=` replaces."""
    return lambda lazy, other: _refuse_writing() if lazy.shape else getattr(lazy, name)(other)


# A `__getattr__` would slow down the reading of every other attribute.
for _name in dir(np.ndarray):
    if not (_name.startswith("_") or _name in vars(Lazy) or _name == "dtype"):
        setattr(Lazy, _name, property(partial(_attribute, _name)))
for _function in (bool, int, float, complex, str, format, round, hash):
    _what = "`if`, `and`, `or` or `not`" if _function is bool else f"{_function.__name__}()"
    setattr(Lazy, f"__{_function.__name__}__", _as_python(_function, _what))
for _name, _what in [("index", "an index or a size"), ("contains", "`in`")]:
    setattr(Lazy, f"__{_name}__", _as_python(getattr(operator, _name), _what))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"):
    setattr(Lazy, f"__i{_name}__", _in_place(f"__{_name}__"))
for _name in ("lshift", "rshift"):
    setattr(Lazy, f"__i{_name}__", _in_place(f"__{_name}__"))
