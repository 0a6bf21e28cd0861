"""The job for a scan along an axis, with any arithmetic."""

import functools
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from accy.arguments.axis import lines_of
from accy.arguments.broadcasting import Shape, broadcast_shape
from accy.arguments.call import Call
from accy.arguments.dtypes import check_numeric
from accy.arguments.fill import accept_number
from accy.arguments.out import Out
from accy.expressions.access import Space, index, number, number_scalars, size
from accy.expressions.dtypes import name_of
from accy.expressions.tracing import Value, cast, freeze, inline, where
from accy.operations.framework import parts
from accy.operations.framework.arithmetic import Arithmetic
from accy.operations.framework.mapping import broadcast_to
from accy.operations.framework.operator import keeps_its_kind
from accy.operations.jobs.room import check_room
from accy.primitives.scan.axis import AxisScan
from accy.primitives.scan.flat import FlatScan
from accy.runtime.execution import Layout


class Walk(NamedTuple):
    exclusive: bool = False
    reverse: bool = False
    include_initial: bool = False


def accept_initial(
    call: Call, argument: str, value: Any, dtype: np.dtype[Any], shape: tuple[int, ...]
) -> Any:
    """A NumPy scalar of the dtype, or an array with a value for each line."""
    array = None if isinstance(value, int) else call.accept(value, argument)
    # For a chunker, an array may stand for one whose value is not yet known.
    is_unread = call.chunker and isinstance(value, np.ndarray)
    if array is None or (isinstance(array, np.ndarray) and not (array.ndim or is_unread)):
        return accept_number(value, dtype, argument)
    check_numeric(array.dtype, argument)
    if not keeps_its_kind(array.dtype, dtype):
        raise TypeError(
            f"{argument} is {array.dtype}, and the scan works in {dtype}; convert x with "
            f"astype(np.{np.result_type(array.dtype, dtype)}), and make any dtype= the same"
        )
    if broadcast_shape({argument: array.shape, "x less its axis": shape}) != shape:
        raise ValueError(
            f"{argument} has shape {array.shape}, and must broadcast to that of x less its axis, "
            f"{shape}; transpose it, or add or drop axes of extent 1"
        )
    return broadcast_to(call, array, shape)


def across(shape: Shape, axis: int | None) -> Shape:
    return () if axis is None else shape[:axis] + shape[axis + 1 :]


def result_shape(shape: Shape, axis: int | None, is_longer: bool) -> Shape:
    line = (lines_of(shape, axis)[1] + is_longer,)
    return line if axis is None else shape[:axis] + line + shape[axis + 1 :]


def scan_lines(
    name: str,
    call: Call,
    arithmetic: Arithmetic,
    arrays: Sequence[Any],
    axis: int | None,
    walk: Walk,
    starts: Sequence[Any] = (),
    out: Out | None = None,
    shape: Shape | None = None,  # If the arrays are broadcast.
) -> list[Any]:
    if call.chunker:
        return call.chunker.scan_lines(name, call, arithmetic, arrays, axis, walk, starts, out)
    given = arrays, axis, walk, starts, shape
    primitive, sizes, operands, layouts = job_for(name, arithmetic, *given)
    retry = arithmetic.retry(lambda safe: job_for(name, safe, *given)[0])
    check_room(call, operands, layouts, out)
    return call.finish(primitive, sizes, operands, layouts, arithmetic.samples, out, retry=retry)


def job_for(
    name: str,
    arithmetic: Arithmetic,
    arrays: Sequence[Any],
    axis: int | None,
    walk: Walk,
    starts: Sequence[Any] = (),
    shape: Shape | None = None,  # If the arrays are broadcast.
) -> tuple[FlatScan | AxisScan, dict[str, Any], dict[str, Any], list[Layout]]:
    """The primitive, with its sizes, its operands and its results' layouts."""
    shape, walk = arrays[0].shape if shape is None else shape, Walk(*map(bool, walk))
    outer, length, inner = lines_of(shape, axis)
    # If each element is a line, they can be neighbours.
    if length == 1 and not walk.include_initial:
        outer, inner = outer * inner, 1
    sizes = {"outer": outer, "length": length, "inner": inner, "count": length, **parts.SIZES}
    sizes["exclusive"], operands = int(walk.exclusive), arithmetic.operands(arrays)
    for key, start in arithmetic.operands(starts, "initial").items():
        if isinstance(start, np.generic) and (arithmetic.by_parts or arithmetic.in_pairs):
            sizes |= parts.scalars_of(key, start)
        elif isinstance(start, np.generic):
            sizes |= number_scalars(key, start, name_of(start.dtype))
        else:
            operands[key] = start
    is_flat = outer == inner == 1 and not (
        walk.reverse or walk.include_initial or arithmetic.by_parts
    )
    kinds = tuple((start.dtype, isinstance(start, np.generic)) for start in starts)
    form = is_flat, walk.reverse, walk.include_initial, walk.include_initial and outer == 1
    layouts = arithmetic.layouts(result_shape(shape, axis, walk.include_initial))
    return _primitive(name, arithmetic, kinds, *form), sizes, operands, layouts


@functools.lru_cache(1024)
def _primitive(
    name: str,
    arithmetic: Arithmetic,
    starts: tuple[tuple[np.dtype[Any], bool], ...],  # A dtype, and whether it is one number.
    is_flat: bool,
    reverse: bool,
    include_initial: bool,
    is_one_line: bool,
) -> FlatScan | AxisScan:
    operator, totals = arithmetic.operator.for_scans(), arithmetic.totals()
    outer = () if is_one_line else ("outer",)  # One line needs no division to find its place.
    along = "count" if is_flat else "period" if include_initial else "length"
    rows, columns = ((along,), ()) if is_flat else ((*outer, along), ("inner",))
    if include_initial:
        fields = arithmetic.read((*outer, "length", "inner"), length=index(along) - 1)
        pairs = zip(inline(operator.identity), arithmetic.enter(fields), strict=True)
        fields = [where(index(along) == 0, *pair) for pair in pairs]
    else:
        fields = arithmetic.enter(arithmetic.read(rows + columns))
    if starts:  # It joins the first element, as the rest may overflow without it.
        named = arithmetic.operands(starts, "initial").items()
        read = (_start(arithmetic, rows[:-1] + columns, key, *kind) for key, kind in named)
        start = arithmetic.enter([*chain.from_iterable(read)])
        is_first = index(along) == (size(along) - 1 if reverse else 0)
        fields = [*map(partial(where, is_first), inline(operator.combine, *start, *fields), fields)]
        totals = [*map(partial(where, is_first & (size("exclusive") == 1)), start, totals)]
    if arithmetic.role == "carried":
        across_lines, row = rows[:-1] + columns, cast(index(along), "int64") - int(include_initial)
        results = arithmetic.leave(arithmetic.after_carry(totals, across_lines, True))
        results = arithmetic.before_next_chunk(results, across_lines, row, reverse)
    else:
        results = arithmetic.leave(totals)
    store = arithmetic.write(results, rows + columns)
    given = name, arithmetic.types, Space(rows, columns + arithmetic.columns), freeze(fields), store
    if is_flat:
        return FlatScan(*given, operator)
    return AxisScan(*given, operator, reverse, int(include_initial))


def _start(
    arithmetic: Arithmetic, axes: tuple[str, ...], name: str, dtype: np.dtype[Any], is_number: bool
) -> list[Value]:
    if not is_number:
        return arithmetic.read_one(name, dtype, axes)
    if arithmetic.in_pairs:
        return parts.number_pair(name, dtype)
    return [parts.number_part(name, dtype) if arithmetic.by_parts else number(name, name_of(dtype))]
