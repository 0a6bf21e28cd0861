"""From segments back to their rows: each row gets a value that depends on its segment."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from accy.arguments.call import Call
from accy.arguments.ids import Ids
from accy.arguments.offsets import Grouping
from accy.expressions.access import NamedArray, Space, size
from accy.expressions.dtypes import INDEX, name_of
from accy.expressions.tracing import Value, cast, constant, freeze, parameter, where
from accy.operations.framework.maps import filling
from accy.operations.jobs.rows import structure_of, through
from accy.primitives.map.map import Map
from accy.primitives.segment.offsets import offsets_array
from accy.primitives.segment.spread import NO_LOAD, Spread
from accy.runtime.execution import Layout


class Membership(NamedTuple):
    """How a kernel finds a row's segment."""

    dtype: str  # Of the ids, or of the offsets.
    order: str | None
    by_ids: bool

    @classmethod
    def of(cls, grouping: Grouping | Ids) -> tuple[Self, dict[str, Any]]:
        """Also the operands that it reads."""
        if isinstance(grouping, Ids):
            return cls(name_of(grouping.array.dtype), None, True), {"ids": grouping.array}
        operands = {"offsets": grouping.offsets, "order": grouping.order}
        return cls(*structure_of(grouping), False), operands

    def spreading(
        self,
        name: str,
        space: Space,
        y: NamedArray,
        value_in: Callable[[Value], Any],
        none: int = 0,
    ) -> Map | Spread:
        """Writes `value_in(segment)` to each row of y; or `none`, if the row is in no segment."""

        def value(segment: Value, is_in_one: Any) -> Value:
            given = value_in(segment)
            return where(is_in_one, given, constant(none, given.type))

        if self.by_ids:
            id = NamedArray("ids", self.dtype, ("rows",)).read()
            return filling(name, space, {y: value(id, is_an_id(id))})
        segment = cast(parameter("uint32"), INDEX)
        write = y.write(value(segment, segment < size("segments")), **through(self.order))
        return Spread(name, y.dtype, space, NO_LOAD, freeze([write]), offsets_array(self.dtype))


def is_an_id(id: Value, axis: str = "segments") -> Any:
    return cast(id, "uint64") < cast(size(axis), "uint64")


def spread(call: Call, x: Any, grouping: Grouping | Ids, rows: int, axis: int) -> Any:
    """Each row gets its segment's slice of `x`, or zeros. It is the gradient of a segment sum."""
    outer, inner = (math.prod(each) for each in (x.shape[:axis], x.shape[axis + 1 :]))
    bits = min(8 * x.dtype.itemsize, 64)  # No kernel carries more at once.
    inner *= 8 * x.dtype.itemsize // bits
    membership, operands = Membership.of(grouping)
    primitive = _copying(membership, f"uint{bits}", outer != 1, inner != 1)
    sizes = {"outer": outer, "rows": rows, "inner": inner, "segments": grouping.segments}
    layouts = [Layout((*x.shape[:axis], rows, *x.shape[axis + 1 :]), x.dtype)]
    checks = () if isinstance(grouping, Ids) else grouping.checks
    return call.finish(primitive, sizes, operands | {"x": x}, layouts, "any", None, checks)[0]


@functools.lru_cache(256)
def _copying(membership: Membership, dtype: str, has_outer: bool, has_inner: bool) -> Map | Spread:
    outer, inner = ("outer",) * has_outer, ("inner",) * has_inner
    x = NamedArray("x", dtype, (*outer, "segments", *inner))
    y, space = NamedArray("y", dtype, (*outer, "rows", *inner)), Space(("rows",), outer + inner)
    return membership.spreading("spread", space, y, lambda segment: x.read(segments=segment))
