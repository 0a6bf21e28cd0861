"""Scans in NumPy, a block at a time. An element is a list of arrays, one for each field."""

import math
from collections.abc import Callable
from functools import cache, partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from accy.expressions.casts import castable
from accy.expressions.evaluation import Block, evaluate
from accy.expressions.operators import Monoid
from accy.primitives.primitive import BLOCK, Fused, HostArrays, Sizes, block_shape, spans
from accy.tuning.key import bucket

Fields = list[NDArray[np.generic]]

_RUN = 512  # The most floats that are added one after another.
SHORT = 2048  # A whole line of up to this length is also added in one chain.


def between_casts(
    casts: list[list[str]], shape: tuple[int, ...], function: Callable[..., NDArray[np.generic]]
) -> Callable[..., Fields]:
    """`function`, between the casts that a plain load and store would make.

    This is the fast path for small calls, on which going block by block is many times slower.
    """
    loaded, stored = ([*map(np.dtype, each)] for each in casts)

    def run(x: NDArray[np.generic], *others: NDArray[np.generic]) -> Fields:
        x = x.reshape(shape)
        for dtype in loaded:
            x = (x if dtype.kind == "f" else castable(x, dtype)).astype(dtype)
        x = function(x, *others)
        for dtype in stored:
            x = (x if dtype.kind == "f" else castable(x, dtype)).astype(dtype)
        return [np.ascontiguousarray(x)]

    return run


def short_scan(
    scan: Fused, operator: Monoid, sizes: Sizes, length: int
) -> Callable[..., Fields] | None:
    """A short forward scan as one `ufunc.accumulate`, or None if that does not apply."""
    if not (scan.casts and operator.ufunc and 0 < length <= SHORT) or sizes["exclusive"]:
        return None
    shape = scan.rows(sizes) // length, length, scan.width(sizes)
    accumulate = partial(operator.ufunc.accumulate, axis=1, dtype=np.dtype(operator.fields[0]))
    return between_casts(scan.casts, shape, accumulate) if math.prod(shape) <= BLOCK else None


def short_segment_scan(scan: Fused, operator: Monoid, sizes: Sizes) -> Callable[..., Fields] | None:
    """A short forward scan within segments that cover the rows, or None if that does not apply.

    It is Sklansky's scan: each step combines the last prefix in the first half of a stretch with
    all of its second half, and doubles the stretches. In that order, rounding never makes a sum of
    non-negative values decrease.
    """
    ufunc, rows, width = operator.ufunc, scan.rows(sizes), scan.width(sizes)
    is_short = 0 < rows * width <= 4 * SHORT
    if not (scan.casts and isinstance(ufunc, np.ufunc) and is_short) or sizes["exclusive"]:
        return None

    def accumulate(x: NDArray[np.generic], offsets: NDArray[np.integer]) -> NDArray[np.generic]:
        starts = offsets.astype(np.intp, copy=False)
        lengths = starts[1:] - starts[:-1]
        firsts, steps = starts[:-1].repeat(lengths), int(lengths.max() - 1).bit_length()
        sources = _sklansky_sources(span)[:steps].take(places - firsts, 1)
        sources += firsts
        padded = np.empty((span + rows, width), x.dtype)
        padded[:rows], padded[span:] = x, operator.neutral[0]
        prefixes = padded[:rows]
        for earlier in sources:
            ufunc(padded.take(earlier, 0), prefixes, prefixes)
        return prefixes

    span, places = bucket(rows), np.arange(rows)
    return between_casts(scan.casts, (rows, width), accumulate)


@cache
def _sklansky_sources(span: int) -> NDArray[np.intp]:
    """For each step of Sklansky's scan, the position that each element is combined with.

    An element in the first half of its stretch gets `span`, where the identity is kept.
    """
    places, halves = np.arange(span), 1 << np.arange(span.bit_length() - 1)[:, None]
    return np.where(places & halves, (places & -halves) - 1, span)


def scan_lines(
    scan: Fused, operator: Monoid, sizes: Sizes, operands: HostArrays, length: int, reverse: bool
) -> list[NDArray[np.generic]]:
    """A scan down the rows that restarts every `length` rows."""
    arrays, width, step = scan.flat_arrays(sizes, operands), scan.width(sizes), -1 if reverse else 1
    height, band = block_shape(length, width)
    depth = BLOCK // (height * band) if height == length else 1  # Short lines are taken together.
    count = scan.rows(sizes) // length if length and width else 0
    for lines, columns in product(spans(0, count, depth), spans(0, width if count else 0, band)):
        carry = None
        for part in spans(0, length, height)[::step]:
            rows = slice(lines.start * length + part.start, (lines.stop - 1) * length + part.stop)
            block = Block(scan.space, sizes, arrays, rows, columns)
            shape = lines.stop - lines.start, part.stop - part.start, block.shape[1]
            fields = [f.reshape(shape).swapaxes(0, 1)[::step] for f in block.load(scan.load)]
            prefixes = _continue_scan(operator, fields, carry)
            results = _shifted(operator, prefixes, carry) if sizes["exclusive"] else prefixes
            block.run(scan.store, *(r[::step].swapaxes(0, 1).reshape(block.shape) for r in results))
            carry = [prefix[-1:] for prefix in prefixes]
    return [arrays[result.name] for result in scan.results]


def scan_segments(
    scan: Fused,
    operator: Monoid,
    sizes: Sizes,
    operands: HostArrays,
    heads: NDArray[np.bool_],
    reverse: bool,
) -> list[NDArray[np.generic]]:
    arrays, width, step = scan.flat_arrays(sizes, operands), scan.width(sizes), -1 if reverse else 1
    height, band = block_shape(heads.size, width)
    for columns in spans(0, width if heads.size else 0, band):
        carry = None
        for rows in spans(0, heads.size, height)[::step]:
            block, flags = (
                Block(scan.space, sizes, arrays, rows, columns),
                heads[rows][::step, None],
            )
            prefixes = scan_pairwise(operator, [f[::step] for f in block.load(scan.load)], flags)
            open_rows = int(flags.argmax()) if flags.any() else len(flags)
            if carry and open_rows:
                joined = operator.apply(carry, [prefix[:open_rows] for prefix in prefixes])
                for prefix, part in zip(prefixes, joined, strict=True):
                    prefix[:open_rows] = part
            results = prefixes
            if sizes["exclusive"]:
                results = _select(flags, operator.neutral, _shifted(operator, prefixes, carry))
            block.run(scan.store, *(result[::step] for result in results))
            carry = [prefix[-1:] for prefix in prefixes]
    return [arrays[result.name] for result in scan.results]


def scan_pairwise(
    operator: Monoid, fields: Fields, heads: NDArray[np.bool_] | None = None
) -> Fields:
    """An inclusive scan along axis 0. It scans the neighbouring pairs, and then fills in."""
    if operator.unflagged and fields[-1].all():  # None is the identity, so no flag can matter.
        return [*scan_pairwise(operator.unflagged, fields[:-1], heads), np.array(fields[-1])]

    def combine(earlier: Fields, later: slice) -> Fields:
        own = [field[later] for field in fields]
        combined = operator.apply([each[: len(own[0])] for each in earlier], own)
        combined = [c if np.ndim(c) else np.full_like(own[0], c, c.dtype) for c in combined]
        return combined if heads is None else _select(heads[later], own, combined)

    prefixes = [np.array(field) for field in fields]
    if len(fields[0]) > 1 and not (heads is not None and heads[1:].all()):
        pairs = combine([field[::2] for field in fields], np.s_[1::2])
        odd = scan_pairwise(operator, pairs, None if heads is None else heads[:-1:2] | heads[1::2])
        for prefix, odds, evens in zip(prefixes, odd, combine(odd, np.s_[2::2]), strict=True):
            prefix[1::2], prefix[2::2] = odds, evens
        if operator.is_monotone:
            _settle_pairs(operator, fields, heads, prefixes)
    return prefixes


def _settle_pairs(
    operator: Monoid, fields: Fields, heads: NDArray[np.bool_] | None, prefixes: Fields
) -> None:
    """Settles the first prefix of each pair against the second, as `Monoid.settle` describes.

    The two were added in different orders, so rounding could make the sum decrease between them.
    """
    firsts = [prefix[:-1:2] for prefix in prefixes]
    seconds = [each[1::2] for each in (*fields, *prefixes)]
    settled = evaluate(operator.settle, *firsts, *operator.neutral, *seconds)
    for first, values in zip(firsts, settled, strict=True):
        np.copyto(first, values, where=True if heads is None else ~heads[1::2])


def _select(flags: NDArray[np.bool_], if_set: Fields, if_clear: Fields) -> Fields:
    return [np.where(flags, x, y) for x, y in zip(if_set, if_clear, strict=True)]


def _shifted(operator: Monoid, prefixes: Fields, carry: Fields | None) -> Fields:
    """Exclusive prefixes from inclusive ones."""
    shifted = [np.empty_like(prefix) for prefix in prefixes]
    for target, first, prefix in zip(shifted, carry or operator.neutral, prefixes, strict=True):
        target[:1], target[1:] = first, prefix[:-1]
    return shifted


def _continue_scan(operator: Monoid, fields: Fields, carry: Fields | None) -> Fields:
    if operator.ufunc is None or len(fields) > 1:
        prefixes = scan_pairwise(operator, fields)
        if carry:
            for prefix, joined in zip(
                prefixes, [*map(np.array, operator.apply(carry, prefixes))], strict=True
            ):
                prefix[...] = joined
        return prefixes
    (values,) = fields
    if operator.ufunc is np.add and values.dtype.kind == "f":
        sums = _sum_in_runs(values)
        return [np.add(sums, carry[0], out=sums) if carry else sums]
    if carry:  # The carry joins the first element, so that a product takes its factors in order.
        values = np.array(values)
        values[:1] = operator.ufunc(carry[0], values[:1])
    return [operator.ufunc.accumulate(values, dtype=values.dtype, out=np.empty_like(values))]


def _sum_in_runs(values: NDArray[np.generic]) -> NDArray[np.generic]:
    """A cumulative sum in two levels, as one long chain would lose the promised accuracy."""
    sums, whole = np.empty_like(values), len(values) - len(values) % _RUN
    np.cumsum(values[whole:], axis=0, out=sums[whole:])
    if whole:
        runs = sums[:whole].reshape(-1, _RUN, *values.shape[1:])
        np.cumsum(values[:whole].reshape(runs.shape), axis=1, out=runs)
        earlier = runs[:, -1:].cumsum(axis=0)
        runs[1:] += earlier[:-1]
        sums[whole:] += earlier[-1]
    return sums
