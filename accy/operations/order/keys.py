"""What the operations on order share: their keys, and sorting the lines of an array."""

import itertools
from typing import Literal, NamedTuple

import numpy as np

from accy.arguments.axis import lines_of
from accy.arguments.dtypes import check_held
from accy.expressions.dtypes import Dtype, name_of
from accy.lazy.array import Lazy
from accy.lazy.trace import active
from accy.primitives.segment.offsets import offsets_array
from accy.primitives.sort.segmented import LineSort
from accy.primitives.sort.sort import Sort
from accy.primitives.tiles import tag
from accy.program import building
from accy.program.building import INT64
from accy.program.nodes import Groups, Node
from accy.runtime.launching import Layout

Wanted = Literal["values", "indices", "both"]


class Keys(NamedTuple):
    """An array to be sorted. Times are sorted as int64, with NaT last."""

    node: Node
    descending: bool = False
    times: Dtype | None = None

    @classmethod
    def of(cls, x: Lazy, descending: object = False) -> "Keys":
        check_flag(descending, "descending")
        if x.dtype.kind in "mM":
            return cls(building.reinterpret(x._node, INT64), bool(descending), x.dtype)
        check_ordered(x)
        return cls(x._node, bool(descending))

    def restored(self, values: Node) -> Node:
        return values if self.times is None else building.reinterpret(values, self.times)

    def sorted_along(
        self,
        axis: int,
        wanted: Wanted,
        name: str,
        groups: Groups | None = None,
        *,
        main: bool = False,
    ) -> list[Node]:
        """The values come before the indices. A sort works on lines, so the axis is moved last."""
        node, trace, dtype = self.node, active(), name_of(self.node.dtype)
        outer, length, inner = lines_of(node.shape, axis) if node.size else (0, node.shape[axis], 1)
        shape = node.shape
        if inner != 1:
            node = building.permute(building.reshape(node, (outer, length, inner)), (0, 2, 1))
        gives = wanted != "indices", wanted != "values"
        operands: tuple[Node, ...] = (node,)
        form = name, tag(dtype), dtype, *gives, self.descending, self.times is not None
        sizes = {"lines": outer * inner, "rows": length, "count": node.size}
        primitive = Sort(*form) if outer * inner == 1 else LineSort(*form)
        if groups and groups.offsets:
            offsets = building.as_uploaded(groups.offsets, trace.on_cpu)
            primitive = LineSort(*form, offsets_array(name_of(offsets.dtype)))
            operands = node, offsets
            sizes["segments"] = groups.segments
        dtypes = itertools.compress((node.dtype, INT64), gives)
        layouts = tuple(Layout(node.shape, each) for each in dtypes)
        label = trace.label(tag(dtype), "any", name=name, main=main)
        results = building.launch(primitive, (*sizes.items(),), operands, layouts, label)
        if inner == 1:
            return [*results]
        return [building.reshape(building.permute(each, (0, 2, 1)), shape) for each in results]


def check_ordered(x: Lazy, argument: str = "x") -> None:
    if x.dtype.kind not in "biuf":
        key = "x.real" if x.dtype.kind == "c" else "np.unique(x, return_inverse=True)[1]"
        way_out = f"order it by a real key, such as {key}"
        if argument != "x":  # Keys that are made for a and for v apart would not compare.
            way_out = "use np.searchsorted"
        elif x.dtype.kind in "mM":
            way_out = "accy.argsort orders times, with descending=True for the latest first"
        raise TypeError(f"{argument} must hold real numbers or bools, not {x.dtype}; {way_out}")
    if not x._trace.on_cpu:
        check_held(x.dtype, argument)


def check_flag(value: object, argument: str) -> None:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{argument} must be True or False, not {value!r}")
