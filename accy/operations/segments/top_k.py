"""The best few rows of each segment."""

import functools
import operator
from typing import SupportsIndex

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.placement import DeviceLike, accept_integer
from accy.lazy.folding import types_of
from accy.lazy.times import with_nat_last
from accy.model.schedule import Schedule
from accy.operations import answers
from accy.operations.declaration import operation
from accy.operations.filling import gathered_or_fill
from accy.operations.groups import Mode
from accy.operations.order.by_segments import bounds_of, in_segment_order
from accy.operations.order.keys import Keys, check_flag
from accy.operations.segments.rows import Rows, accept_rows
from accy.operations.skipping import skipping
from accy.program import building
from accy.program.building import INT64, elementwise
from accy.program.nodes import Node
from accy.program.rewriting import id_or_none
from accy.runtime.arrays import Array, HostArray
from accy.statistics.best_rows import best_few

_MOST_IN_ONE_PASS = 4  # An accumulator of more would cost more than a sort.


def _top_k_in_numpy(
    x: HostArray, k: int, largest: bool = True, **given: object
) -> tuple[HostArray, HostArray]:
    def row_at(place: int) -> HostArray:
        def find(rows: HostArray, axis: int) -> HostArray:
            order = answers.stable_order(rows, axis, largest)
            return np.asarray(order[min(place, len(rows) - 1)])

        counts = answers.reducing_segments(lambda own, _: np.full(own.shape[1:], len(own)), np.add)
        return np.where(counts(x, **given) > place, answers.finding_rows(find)(x, **given), -1)

    axis = operator.index(given.get("axis", 0))  # type: ignore[arg-type]
    rows = [row_at(place) for place in range(k)]
    fill = np.array(given.get("fill", np.nan if x.dtype.kind == "f" else 0), x.dtype)
    values = [np.where(each < 0, fill, np.take_along_axis(x, each, axis)) for each in rows]
    return np.stack(values, axis + 1), np.stack(rows, axis + 1)


@operation(_top_k_in_numpy, exports=False)
def segment_top_k(
    x: ArrayLike,
    offsets: ArrayLike = None,
    k: SupportsIndex | None = None,
    *,
    segment_ids: ArrayLike = None,
    num_segments: SupportsIndex | None = None,
    axis: SupportsIndex = 0,
    largest: bool = True,
    mode: Mode = "raise",
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> tuple[Array, Array]:
    """The first `k` of each segment's stable sort, and their int64 rows, as [segments, k].

    A segment with fewer is padded with the row -1, and with NaN, NaT or else 0.

    Parameters
    ----------
    x, offsets, segment_ids, num_segments, axis, mode, where, skipna, device, schedule
        As for `segment_sum`. The axis of `k` follows that of the segments.
    k
        At least 0. Up to 4, nothing is sorted.
    largest
        Whether the sort descends. A NaN or a NaT is greater than any other.

    Examples
    --------
    >>> values, rows = accy.segment_top_k([3, 9, 4, 7], [0, 3, 4], 2)
    >>> values.tolist(), rows.tolist()
    ([[9, 4], [7, 0]], [[1, 2], [3, -1]])
    """
    given = skipping(x, where, skipna, device, schedule)
    rows = accept_rows(given, offsets, segment_ids, num_segments, None, None, axis, mode)
    check_flag(largest, "largest")
    keys, count, along = (
        Keys.of(rows.x, largest),
        operator.index(accept_integer(k, "k", least=0)),
        rows.axis,
    )
    before, after = rows.x.shape[:along], rows.x.shape[along + 1 :]
    shape = *before, rows.groups.segments, count, *after
    places = building.iota(building.along(along + 1, count, len(shape)))
    if count == 0 or rows.x.size == 0:
        found = building.iota((), -1)
    elif count <= _MOST_IN_ONE_PASS and rows.dtype.char != "g":
        found = _by_reducing(rows, places, keys.descending)
    else:
        found = _by_sorting(rows, places, keys)
    best = building.broadcast(found, shape)
    values = gathered_or_fill(_with_axis_of_k(rows.x._node, along), best, along, None)
    return rows.x._with(values), rows.x._with(best)


def _with_axis_of_k(node: Node, axis: int) -> Node:
    return building.reshape(node, (*node.shape[: axis + 1], 1, *node.shape[axis + 1 :]))


def _by_reducing(rows: Rows, places: Node, largest: bool) -> Node:
    values, count = with_nat_last(rows.x._node), places.size
    label = rows.x._trace.label(f"{types_of(values.dtype)}_{count}", "any")
    elements = values, rows.row_numbers()
    fields, _ = rows.reduce(label, best_few(count, largest), elements, (INT64,) * count)
    first, *others = (_with_axis_of_k(each, rows.axis) for each in fields)

    def with_next(earlier: Node, numbered: tuple[int, Node]) -> Node:
        is_own = elementwise(np.equal, places, building.literal(numbered[0], INT64))
        return elementwise(np.where, is_own, numbered[1], earlier)

    return functools.reduce(with_next, enumerate(others, 1), first)


def _by_sorting(rows: Rows, places: Node, keys: Keys) -> Node:
    groups, axis, shape = rows.disjoint_groups(), rows.axis, rows.x.shape
    keys = keys._replace(node=in_segment_order(keys.node, groups, axis))
    (order,) = keys.sorted_along(axis, "indices", "segment_argsort", groups, main=True)
    if groups.order:
        order = building.take(groups.order, order, 0, "in range")
    if rows.is_kept:  # A second stable sort puts the rows that are skipped last.
        is_kept = building.gather(building.broadcast(rows.is_kept, shape), order, axis, "in range")
        (again,) = Keys(is_kept, True).sorted_along(axis, "indices", "segment_argsort", groups)
        order = building.gather(order, again, axis, "in range")
    begins = rows.along_axis(bounds_of(groups, shape[axis])[0])
    index = elementwise(np.add, _with_axis_of_k(begins, axis), places)
    best = building.gather(_with_axis_of_k(order, axis), index, axis, "clip")
    is_there = elementwise(np.less, places, _with_axis_of_k(rows.counts(), axis))
    return elementwise(id_or_none, is_there, best)
