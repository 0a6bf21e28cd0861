"""Segment reductions in NumPy. Rows come a block at a time, so gathered ones are never kept."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from accy.expressions.evaluation import Block, clipped
from accy.expressions.operators import Monoid
from accy.primitives.primitive import Fused, HostArrays, Sizes, block_shape, spans
from accy.primitives.scan.in_numpy import Fields, scan_pairwise


def reduce_segments(
    reduction: Fused,
    operator: Monoid,
    sizes: Sizes,
    operands: HostArrays,
    offsets: NDArray[Any],  # Within the rows.
    order: NDArray[Any] | None = None,
) -> list[NDArray[Any]]:
    arrays, width = reduction.flat_arrays(sizes, operands), reduction.width(sizes)
    starts, ordered = offsets, not (offsets[1:] < offsets[:-1]).any()
    if not ordered:  # Segments may overlap, so they are laid end to end, as if they were copied.
        offsets = np.append(0, np.maximum(np.diff(starts), 0).cumsum())
    begin, end = int(offsets[0]), int(offsets[-1])
    height, band = block_shape(end - begin, width)
    for columns in spans(0, width if offsets.size > 1 else 0, band):
        first, carry = 0, None  # The first segment that is not finished, and its aggregate so far.
        for part in spans(begin, end, height) or [slice(begin, begin)]:
            last = int(offsets.searchsorted(part.stop, "right")) - 1
            cuts = np.append(offsets[first : last + 1], part.stop) - part.start
            cuts[0] = 0
            rows: slice | NDArray[Any] = part
            if not ordered:
                shifts = (starts[first : last + 1] - offsets[first : last + 1]).repeat(
                    np.diff(cuts)
                )
                rows = np.arange(part.start, part.stop) + shifts
            rows = rows if order is None else order[rows]
            fields = Block(reduction.space, sizes, arrays, rows, columns).load(reduction.load)
            totals = _reduce_pieces(operator, fields, cuts)
            if carry and offsets[first] < part.start:
                joined = [*map(np.array, operator.apply(carry, [total[:1] for total in totals]))]
                for total, whole in zip(totals, joined, strict=True):
                    total[:1] = whole
            lengths = np.diff(offsets[first : last + 1])[:, None]
            finished = Block(reduction.result_space, sizes, arrays, slice(first, last), columns)
            finished.run(reduction.store, *(total[:-1] for total in totals), lengths)
            first, carry = last, [total[-1:] for total in totals]
    return [arrays[result.name] for result in reduction.results]


def reduce_at(operator: Monoid, x: NDArray[Any], offsets: NDArray[Any]) -> NDArray[Any]:
    """Of rows, by offsets that never decrease and are not negative."""
    starts = offsets[:-1].astype(np.intp, copy=False)
    if (
        operator.ufunc
        and offsets.item(-1) == len(x)
        and not np.count_nonzero(starts == offsets[1:])
    ):
        totals: NDArray[Any] = operator.ufunc.reduceat(x, starts, dtype=x.dtype)
        return totals
    cuts = clipped(offsets, len(x))
    return _reduce_pieces(operator, [x[: cuts[-1]]], cuts)[0]


def _reduce_pieces(operator: Monoid, fields: Fields, cuts: NDArray[Any]) -> Fields:
    """The aggregate of the rows between each cut and the next."""
    if operator.siblings:
        remaining = iter(fields)
        shares = ([next(remaining) for _ in each.fields] for each in operator.siblings)
        pairs = zip(operator.siblings, shares, strict=True)
        return [total for each, own in pairs for total in _reduce_pieces(each, own, cuts)]
    totals = [np.full((cuts.size - 1, fields[0].shape[1]), each) for each in operator.neutral]
    filled: Any = np.flatnonzero(cuts[1:] > cuts[:-1])
    if not filled.size:
        return totals
    if filled[-1] == filled.size - 1:
        filled = slice(filled.size)  # The usual case, and much faster to index by.
    if operator.ufunc:
        aggregates = [operator.ufunc.reduceat(f, cuts[filled], dtype=f.dtype) for f in fields]
    else:
        heads = np.zeros((cuts[-1], 1), bool)
        heads[cuts[filled]] = True
        aggregates = [each[cuts[1:][filled] - 1] for each in scan_pairwise(operator, fields, heads)]
    for total, aggregate in zip(totals, aggregates, strict=True):
        total[filled] = aggregate
    return totals
