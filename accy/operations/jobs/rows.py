"""The rows that a segment operation works on: x along an axis, perhaps gathered and weighted."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from accy.arguments.axis import one_axis
from accy.arguments.call import Call
from accy.arguments.dtypes import Dtype, check_computable, check_numeric, part_of
from accy.arguments.indices import IndexReader, accept_indices
from accy.arguments.offsets import Grouping
from accy.expressions.access import NamedArray, Space, clip, index, size
from accy.expressions.dtypes import INDEX, name_of
from accy.expressions.expression import Expression
from accy.expressions.folds import carried_as
from accy.expressions.scaled import multiply
from accy.expressions.tracing import Value, cast, freeze, inline
from accy.operations.framework import parts
from accy.operations.framework.arithmetic import Arithmetic
from accy.primitives.segment.offsets import offsets_array
from accy.runtime.execution import Check


class Reading(NamedTuple):
    """How to read rows, less their sizes, so that it can key a cache."""

    before: tuple[str, ...]  # The feature axes of x before its rows,
    after: tuple[str, ...]  # and after them.
    indices: IndexReader | None = None
    x: Dtype | None = None  # With weights, the dtypes of the two factors,
    weights: Dtype | None = None
    weighted: tuple[str, ...] = ()  # and the feature axes that the weights have.

    def axes(self, rows: str) -> tuple[str, ...]:
        return *self.before, rows, *self.after

    def space(self, arithmetic: Arithmetic) -> Space:
        return Space(("rows",), self.before + self.after + arithmetic.columns)

    def load(self, arithmetic: Arithmetic, order: str | None) -> Expression:
        """With an `order` of that dtype, each row is read from where that says."""
        at = through(order)
        axes, source, place = self.axes("rows"), at, cast(at.get("rows", index("rows")), INDEX)
        if self.indices:
            axes, source = self.axes("sources"), {"sources": self.indices.read("rows", **at)}
        if self.x is None or self.weights is None:
            return freeze(arithmetic.enter(arithmetic.read(axes, **source), place))
        is_whole = not (arithmetic.by_parts or arithmetic.in_pairs)
        x = parts.array_of("x", self.x, axes, not is_whole)
        weights = parts.array_of("weights", self.weights, ("rows", *self.weighted), not is_whole)
        dtype = _multiplied_in(part_of(arithmetic.sources[0]), part_of(arithmetic.results[0]))
        if arithmetic.in_pairs:
            factors = parts.pair(x, **source), parts.pair(weights, **at)
            return freeze(
                arithmetic.enter(multiply(*([cast(p, dtype) for p in f] for f in factors)))
            )
        row = parts.product(x, source, weights, at, dtype)
        if arithmetic.takes_wrapped:
            wrapped = parts.product(x, source, weights, at, "int64")
            return freeze(inline(arithmetic.accumulation.enter, row, wrapped))
        if arithmetic.by_parts and not (parts.is_complex(x) or parts.is_complex(weights)):
            row = parts.as_part(row)
        return freeze(arithmetic.enter([row], place, unrounded=True))


def _multiplied_in(factors: Dtype, result: Dtype) -> str:
    """A row and its weight are never multiplied in a narrower dtype than the result's."""
    if factors.kind in "iu" and result.kind in "iu":  # Both wrap, so only their widths matter.
        return name_of(result if result.itemsize > factors.itemsize else factors)
    return carried_as(name_of(np.result_type(factors, result) if result.kind == "f" else factors))


def through(order: str | None, axis: str = "rows") -> dict[str, Value]:
    """The index that reaches a row through an order of this dtype, if there is one."""
    return {axis: NamedArray("order", order, (axis,)).read()} if order else {}


def is_in_a_segment(offsets: str) -> Any:
    """Whether the element's row is, by offsets of this dtype."""
    edges = (offsets_array(offsets).read(edges=at) for at in (0, size("segments")))
    begin, end = (clip(edge, size("rows")) for edge in edges)
    return (index("rows") >= begin) & (index("rows") < end)


class Rows:
    def __init__(
        self,
        name: str,
        call: Call,
        arrays: Sequence[Any],
        axis: Any,
        indices: Any = None,
        weights: Any = None,
        *,
        clipping: bool = False,
    ) -> None:
        """`arrays` are the fields of x. `clipping` is for the indices."""
        x = arrays[0]
        check_numeric(x.dtype)
        if x.ndim == 0:
            raise ValueError(
                "x must have an axis to cut into segments, and is 0-d; use x.reshape(1)"
            )
        self.axis = one_axis(axis, x.ndim, name)
        self._features = x.shape[: self.axis] + x.shape[self.axis + 1 :]
        self.count, self.dtype = x.shape[self.axis], x.dtype
        self._sizes = {"sources": self.count, "width": 1, **parts.SIZES}
        self._operands, self.arrays = dict[str, Any](), arrays
        self.clips_indices = clipping
        self.checks: list[tuple[str, Check]] = []
        reader = None if indices is None else self._take(call, indices, clipping)
        weighted = 0 if weights is None else self._weigh(call, weights)

        # Neighbouring feature axes count as one, unless the rows or the weights' end part them.
        ends, bounds = dict[str, int](), sorted({0, self.axis, weighted, len(self._features)})
        for start, stop in pairwise(bounds):
            if (extent := math.prod(self._features[start:stop])) != 1:
                label = f"width{len(ends) or ''}"
                ends[label], self._sizes[label] = stop, extent
        before = tuple(label for label, stop in ends.items() if stop <= self.axis)
        self.reading = Reading(before, tuple(ends)[len(before) :], reader)
        if weights is not None:
            self.reading = self.reading._replace(
                x=x.dtype,
                weights=self._operands["weights"].dtype,
                weighted=tuple(label for label, stop in ends.items() if stop <= weighted),
            )

    @property
    def indices(self) -> Any:
        return self._operands.get("indices")

    @property
    def weights(self) -> Any:
        return self._operands.get("weights")

    def shape(self, rows: int) -> tuple[int, ...]:
        """That of x, with so many rows."""
        return *self._features[: self.axis], rows, *self._features[self.axis :]

    def place(self, call: Call) -> None:
        """For a call that reads x in several jobs."""
        self.arrays = [*map(call.place, self.arrays)]

    def sizes(self, segments: int) -> dict[str, Any]:
        return self._sizes | {"rows": self.count, "segments": segments}

    def operands(self, arithmetic: Arithmetic) -> dict[str, Any]:
        return arithmetic.operands(self.arrays) | self._operands

    def _take(self, call: Call, value: Any, clipping: bool) -> IndexReader:
        indices, reader, self.checks = accept_indices(call, value, self.count, clipping=clipping)
        if indices.ndim != 1:
            raise ValueError(
                f"indices must be 1-D, with one for each row, not of shape {indices.shape}; use "
                "indices.reshape(-1)"
            )
        self._operands["indices"], self.count = indices, indices.size
        return reader

    def _weigh(self, call: Call, value: Any) -> int:
        """Returns how many feature axes the weights have."""
        self._operands["weights"] = weights = call.accept(value, "weights")
        check_numeric(weights.dtype, "weights")
        shape = weights.shape
        while len(shape) > 1 and shape[-1] == 1:  # As in weights[:, None].
            shape = shape[:-1]
        if shape != (self.count, *self._features[: len(shape) - 1]):
            raise ValueError(
                f"weights must have a value for each of the {self.count:,} rows, or also the "
                f"leading axes of a row, {self._features}, not shape {weights.shape}; put the "
                "rows' axis first, by a transpose or by dropping axes of extent 1"
            )
        if not call.on_cpu:
            check_computable(name_of(part_of(weights.dtype)))
        self.dtype = np.result_type(self.dtype, weights.dtype)
        return len(shape) - 1


def structure_of(grouping: Grouping) -> tuple[str, str | None]:
    """The dtypes of the offsets and the order."""
    order = grouping.order
    return name_of(grouping.offsets.dtype), None if order is None else name_of(order.dtype)
