"""What the operations on order share: their keys, and sorting the lines of an array."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from accy.arguments.broadcasting import Shape
from accy.arguments.call import Call
from accy.arguments.dtypes import Dtype, check_held
from accy.arguments.offsets import Grouping
from accy.expressions.dtypes import name_of
from accy.operations.transposes import permuted
from accy.primitives.segment.offsets import offsets_array
from accy.primitives.sort.segmented import LineSort
from accy.primitives.sort.sort import Sort
from accy.primitives.tiles import tag
from accy.runtime.execution import Layout

Wanted = Literal["values", "indices", "both"]

INT64 = np.dtype(np.int64)


class Keys(NamedTuple):
    """How to order an array. Times are sorted as int64, with NaT last."""

    descending: bool = False
    times: Dtype | None = None

    @classmethod
    def of(cls, call: Call, x: Any, descending: object = False) -> tuple[Self, Any]:
        """Also the array as it is sorted. Only the host holds times."""
        check_flag(descending, "descending")
        if x.dtype.kind in "mM":
            return cls(bool(descending), x.dtype), x.view(INT64)
        check_ordered(call, x)
        return cls(bool(descending)), x

    def restore(self, values: Any) -> Any:
        is_timed = self.times is not None and isinstance(values, np.ndarray)
        return values.view(self.times) if is_timed else values


def check_ordered(call: Call, x: Any, argument: str = "x") -> None:
    if x.dtype.kind not in "biuf":
        key = "x.real" if x.dtype.kind == "c" else "np.unique(x, return_inverse=True)[1]"
        way_out = f"order it by a real key, such as {key}"
        if argument != "x":  # Keys that are made for a and for v apart would not compare.
            way_out = "use np.searchsorted"
        elif x.dtype.kind in "mM":
            way_out = "accy.argsort orders times, with descending=True for the latest first"
        raise TypeError(f"{argument} must hold real numbers or bools, not {x.dtype}; {way_out}")
    if not call.on_cpu:
        check_held(x.dtype, argument)


def check_flag(value: object, argument: str) -> None:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{argument} must be True or False, not {value!r}")


def sort_lines(
    call: Call,
    name: str,
    x: Any,
    keys: Keys,
    wanted: Wanted,
    lines: tuple[int, int],
    shape: Shape | None = None,
    grouping: Grouping | None = None,
) -> list[Any]:
    """Sorts x as so many lines of so many rows. The values come before the indices."""
    dtype, gives = name_of(x.dtype), (wanted != "indices", wanted != "values")
    form = name, tag(dtype), dtype, *gives, keys.descending, keys.times is not None
    sizes, operands = {"lines": lines[0], "rows": lines[1], "count": x.size}, {"x": x}
    primitive = Sort(*form) if lines[0] == 1 else LineSort(*form)
    if grouping:
        primitive = LineSort(*form, offsets_array(name_of(grouping.offsets.dtype)))
        sizes["segments"], operands["offsets"] = grouping.segments, grouping.offsets
    dtypes = [x.dtype] * gives[0] + [INT64] * gives[1]
    layouts = [Layout((x.size,) if shape is None else shape, each) for each in dtypes]
    checks = grouping.checks if grouping else ()
    return call.finish(primitive, sizes, operands, layouts, "any", None, checks)


def with_axis_last(call: Call, x: Any, outer: int, length: int, inner: int) -> Any:
    """A step before a sort, if the axis is not last already."""
    if inner == 1:
        return x
    return permuted(call.part(), x, (outer, length, inner), (0, 2, 1), (outer, inner, length))


def with_axis_back(
    call: Call, arrays: Sequence[Any], outer: int, length: int, inner: int, shape: Shape
) -> list[Any]:
    return [permuted(call, each, (outer, inner, length), (0, 2, 1), shape) for each in arrays]
