"""Takes in `initial=`: what goes before the first element of each line, or of each segment."""

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.dtypes import check_numeric
from accy.arguments.fill import accept_number, as_time
from accy.expressions.dtypes import Dtype, is_time, part_of
from accy.expressions.tracing import Value, cast, where
from accy.lazy.accepting import check_fits, further_array
from accy.lazy.trace import active
from accy.operations.groups import segments_of_runs
from accy.operations.operator import keeps_its_kind
from accy.operations.order.by_segments import bounds_of, id_dtype
from accy.program import building
from accy.program.nodes import Groups, Label, Node
from accy.runtime.launching import Shape


def accept_initial(
    argument: str, value: object, dtype: Dtype, shape: Shape, axis: int, segments: int | None = None
) -> Node:
    """A number of the dtype, or an array that broadcasts against the first element of each line.

    If there are `segments`, it may instead have all the axes, with a row for each segment.
    """
    trace, across, value = active(), shape[:axis] + shape[axis + 1 :], as_time(value)
    if isinstance(value, int | float | complex | np.generic):
        return trace.number(accept_number(value, dtype, argument))
    start = further_array(value, argument)
    if not start.ndim and trace.is_on_host(start._node):
        return trace.number(accept_number(trace.peek(start._node), dtype, argument))
    _check_dtype(argument, start.dtype, start.ndim, dtype)
    own = (1,) * (len(across) - start.ndim) + start.shape
    if segments is not None and start.ndim == len(shape):
        wanted, meaning = building.resized(shape, axis, segments), "x, with a row for each segment"
        placed = own
    else:
        wanted, meaning, placed = across, "x less its axis", (*own[:axis], 1, *own[axis:])
    if len(own) > len(wanted) or any(a not in (1, b) for a, b in zip(own, wanted, strict=True)):
        raise ValueError(
            f"{argument} has shape {start.shape}, and must broadcast to that of {meaning}, "
            f"{wanted}; transpose it, or add or drop axes of extent 1"
        )
    check_fits(start, dtype, argument)
    return building.reshape(start._node, placed)


def _check_dtype(argument: str, own: Dtype, ndim: int, dtype: Dtype) -> None:
    if is_time(dtype):
        if own != dtype:
            raise TypeError(f"{argument} is {own}, and x is {dtype}; convert it with astype")
        return
    check_numeric(own, argument)
    is_one_real_number = not ndim and own.kind != "c"
    if not (is_one_real_number or keeps_its_kind(own, dtype)):
        raise TypeError(
            f"{argument} is {own}, and the scan works in {dtype}; convert x with "
            f"astype(np.{np.result_type(own, dtype)}), and make any dtype= the same"
        )


def at_first_rows(
    starts: list[Node], offsets: ArrayLike, groups: Groups, shape: Shape, axis: int, reverse: bool
) -> tuple[Node, list[Node]]:
    """A mask of each segment's first row, and the initial values that those rows get."""
    rows, segments = shape[axis], groups.segments
    begins, ends = bounds_of(groups, rows)
    firsts = building.elementwise(np.subtract, ends, building.iota((), 1)) if reverse else begins
    if groups.order and rows != 0:
        firsts = building.take(groups.order, firsts, 0, "clip")
    has_tables = any(each.shape and each.shape[axis] != 1 for each in starts)
    if has_tables:
        numbers = segments_of_runs(offsets) or building.iota((segments,))
        marks = building.astype(building.elementwise(_plus_one, numbers), id_dtype(segments))
    else:
        marks = building.broadcast(building.literal(1, np.dtype(np.uint8)), (segments,))
    spread = building.spread(Label("first_rows"), (firsts, marks), groups, 0, rows)
    mark = building.in_memory(building.elementwise(_if_first, building.iota((rows,)), *spread))
    mark = building.reshape(mark, building.along(axis, rows, len(shape)))

    def of_rows(start: Node) -> Node:
        if not start.shape or start.shape[axis] == 1:
            return start
        if segments == 0:
            return building.literal(0, part_of(start.dtype))
        return building.gather(start, building.elementwise(_less_one, mark), axis, "in range")

    return building.astype(mark, building.BOOL), [*map(of_rows, starts)]


def _if_first(row: Value, is_in_a_segment: Value, first: Value, mark: Value) -> Value:
    return where(is_in_a_segment & (row == first), mark, 0)


def _plus_one(segment: Value) -> Value:
    return cast(segment + 1, "int64")


def _less_one(mark: Value) -> Value:
    return cast(np.maximum(mark, 1) - 1, "uint32")
