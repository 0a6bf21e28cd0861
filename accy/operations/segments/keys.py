"""Numbers the distinct keys of some columns, in ascending order.

Several columns are the digits of one number, with the first as the most significant. A column of
integers in a small range is a digit as it is, and any other is first numbered by itself.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import numpy as np

from accy.arguments.keys import Column
from accy.expressions.dtypes import Dtype, name_of
from accy.lazy.accepting import further_array
from accy.lazy.array import Lazy
from accy.lazy.folding import fold_along
from accy.lazy.times import ticks_of
from accy.lazy.trace import active, outside_any_trace
from accy.operations.order.by_segments import id_dtype
from accy.operations.order.keys import Keys
from accy.operations.order.searching import unique
from accy.operations.skipping import Skipping, all_of
from accy.operations.transfers import to_numpy
from accy.primitives.segment.slots import FindSlots
from accy.program import building
from accy.program.building import INT64, elementwise
from accy.program.nodes import Label, Node
from accy.program.placing import placed
from accy.runtime.arrays import Array
from accy.runtime.launching import Layout
from accy.statistics.folds import MAX, MIN, SUM, Fold

_UINT32, _UINT64 = np.dtype(np.uint32), np.dtype(np.uint64)
_MOST_NUMBERS = 2**63
_FIRST_CAPACITY = 2**15  # Of a hash table. It grows fourfold, and past the rows a sort serves.
_REASON = "the number of distinct keys depends on them"


class Numbered(NamedTuple):
    ids: Node  # A row with a missing key has the id `segments`.
    segments: int
    keys: list[Array]  # For each column.
    covers: bool


class _Digit(NamedTuple):
    """Integers below `radix`, or if that is None, any real numbers."""

    values: Node
    radix: int | None
    decode: Callable[[Node], list[Node]]  # From some of the values to their columns' keys.


def numbered(columns: dict[str, Column]) -> Numbered:
    """Gives each row the id of its key. The columns have one length."""
    given = [_taken_in(column, name) for name, column in columns.items()]
    rows = len(given[0].values)
    is_present = all_of(*(each.is_present() for each in given))
    present = rows if is_present is None else _total(SUM, is_present, INT64)
    mask = None if present == rows else is_present
    nodes = [each.values._node for each in given]
    if not present:
        ids, count = building.broadcast(building.literal(0, id_dtype(0)), (rows,)), 0
        distinct = [building.sliced(each, 0, range(0)) for each in nodes]
    else:
        ids, radix, decode = _dense(_joined([*map(_digit_of, nodes)], mask), mask)
        count = cast(int, radix)
        distinct = decode(building.iota((count,)))
    trace = active()
    keys = trace.run(trace.prepare(tuple(distinct), is_final=True))
    named = zip(columns.values(), keys, strict=True)
    keys = [
        k if each.names is None else each.names[outside_any_trace(to_numpy, k)] for each, k in named
    ]
    return Numbered(ids, count, keys, present == rows)


def _taken_in(column: Column, name: str) -> Skipping:
    values = further_array(column.values, name)
    if column.ranks is None:
        is_null = None if column.is_null is None else further_array(column.is_null, name)._node
        return Skipping(values, True, is_null)
    ranks = building.take(further_array(column.ranks, name)._node, values._node, 0, "wrap")
    return Skipping(values._with(ranks), True, elementwise(np.less, ranks, building.iota(())))


def _digit_of(column: Node) -> _Digit:
    values = ticks_of(column)
    if values.dtype.kind == "b":  # Any byte but 0 is true.
        values = building.astype(values, np.dtype(np.uint8))
    if values.dtype.kind == "f":  # So that -0.0 has the bits of 0.0.
        zero = building.literal(0, values.dtype)
        values = elementwise(np.where, values, values, zero)
    restore = building.astype if column.dtype.kind == "b" else building.reinterpret
    return _Digit(values, None, lambda own: [restore(own, column.dtype)])


def _joined(digits: Sequence[_Digit], mask: Node | None) -> _Digit:
    if len(digits) == 1:
        return digits[0]
    whole, *others = (_from_zero(each, mask) for each in digits)
    for digit in others:
        if _radix(whole) * _radix(digit) >= _MOST_NUMBERS:
            whole, digit = _dense(whole, mask), _dense(digit, mask)
        whole = _followed_by(whole, digit)
    if _radix(whole) > 2**32:
        return whole
    return whole._replace(values=building.astype(whole.values, _UINT32))


def _radix(digit: _Digit) -> int:
    assert digit.radix is not None
    return digit.radix


def _from_zero(digit: _Digit, mask: Node | None) -> _Digit:
    values, dtype = digit.values, digit.values.dtype
    if dtype.kind == "f":
        return _dense(digit, mask)
    least, most = _extremes(values, mask)
    if most - least >= 2**32:
        return _dense(digit, mask)
    origin = building.astype(active().number(dtype.type(least)), INT64)  # A uint64 may wrap.

    def decode(own: Node) -> list[Node]:
        return digit.decode(building.astype(elementwise(np.add, own, origin), dtype))

    distances = elementwise(np.subtract, building.astype(values, INT64), origin)
    return _Digit(distances, most - least + 1, decode)


def _followed_by(high: _Digit, low: _Digit) -> _Digit:
    radix = active().number(np.int64(_radix(low)))

    def decode(own: Node) -> list[Node]:
        quotient, remainder = (elementwise(f, own, radix) for f in (np.floor_divide, np.remainder))
        return [*high.decode(quotient), *low.decode(remainder)]

    values = elementwise(np.add, elementwise(np.multiply, high.values, radix), low.values)
    return _Digit(values, _radix(high) * _radix(low), decode)


def _dense(digit: _Digit, mask: Node | None) -> _Digit:
    """Numbers the distinct values from 0. A row that is masked out gets their count."""
    trace, values = active(), digit.values
    if mask:  # Such a row borrows another's key, so as to add none.
        borrowed = fold_along(trace, MAX, values, [0], values.dtype, False, mask)
        values = elementwise(np.where, mask, values, borrowed)
    stored = _computed(values)
    distinct, ids = (trace.on_cpu and _by_hashing(stored)) or _by_sorting(stored)
    if mask:
        ids = elementwise(np.where, mask, ids, trace.number(ids.dtype.type(distinct.size)))

    def decode(own: Node) -> list[Node]:
        return digit.decode(building.take(distinct, own, 0, "in range"))

    return _Digit(ids, distinct.size, decode)


def _by_sorting(values: Node) -> tuple[Node, Node]:
    """The distinct values, and the place of each value among them."""
    found = cast(tuple[Lazy, Lazy], unique(Lazy(active(), values), return_inverse=True))
    return found[0]._node, building.astype(found[1]._node, id_dtype(found[0].size))


def _by_hashing(values: Node) -> tuple[Node, Node] | None:
    """As `_by_sorting`; or None, if too many are distinct."""
    trace, bits, capacity = active(), building.as_bits(values), _FIRST_CAPACITY
    primitive = FindSlots("find_slots", name_of(bits.dtype))
    while capacity <= min(values.size, 2**31):
        sizes = ("count", values.size), ("capacity", capacity)
        layouts = (
            Layout(values.shape, _UINT32),
            Layout((capacity + 1,), _UINT64),
            Layout((2,), _UINT32),
        )
        found = building.launch(primitive, sizes, (bits,), layouts, Label("find_slots"))
        slots, table, counts = trace.run(trace.prepare(found, is_final=False))
        filled, has_zero = np.asarray(counts).tolist()
        if filled <= capacity // 2:
            used = np.flatnonzero(np.append(np.asarray(table)[:-1] != 0, has_zero != 0))
            keys = building.take(trace.input(table), places := trace.input(used), 0, "in range")
            keys = building.reinterpret(building.astype(keys, bits.dtype), values.dtype)
            distinct, order = _computed_all(Keys(keys).sorted_along(0, "both", "sort"))
            ranks = building.astype(building.iota(order.shape), id_dtype(order.size))
            by_slot = placed(ranks, building.take(places, order, 0, "in range"), capacity + 1)
            return distinct, building.take(by_slot, trace.input(slots), 0, "in range")
        del slots, table
        capacity *= 4
    return None


def _computed(node: Node) -> Node:
    return _computed_all([node])[0]


def _computed_all(nodes: Sequence[Node]) -> list[Node]:
    holders = [Lazy(active(), each) for each in nodes]
    active().compute(holders, _REASON)
    return [each._node for each in holders]


def _total(fold: Fold, node: Node, dtype: Dtype) -> int:
    return int(active().peek(fold_along(active(), fold, node, [0], dtype, False)))


def _extremes(integers: Node, mask: Node | None) -> tuple[int, int]:
    trace, dtype = active(), integers.dtype
    both = (fold_along(trace, each, integers, [0], dtype, False, mask) for each in (MIN, MAX))
    least, most = (int(trace.peek(each)) for each in _computed_all([*both]))
    return least, most
