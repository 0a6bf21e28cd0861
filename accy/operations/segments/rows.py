"""The rows that a segment reduction works on: x along an axis, perhaps gathered and weighted."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from accy.arguments.array_like import ArrayLike
from accy.arguments.axis import one_axis
from accy.arguments.dtypes import check_numbers_or_times, check_numeric, check_real, result_dtype
from accy.arguments.fill import fill_for_out
from accy.arguments.segments import Prepared, check_one_way
from accy.expressions.dtypes import Dtype
from accy.lazy.accepting import further_array, result_goes_to
from accy.lazy.array import Lazy
from accy.lazy.folding import (
    carried,
    dtypes_of,
    elements_of,
    for_a_reduction,
    label_for,
    result_of,
    types_of,
)
from accy.lazy.selection import checked_indices
from accy.operations.filling import accept_fill, value_or_fill
from accy.operations.groups import (
    as_prepared,
    groups_by_ids,
    groups_by_offsets,
    prepared_groups,
    quickest_groups,
    without_stray_indices,
)
from accy.operations.order.by_segments import bounds_of, by_offsets, counts_of
from accy.operations.products import product_of
from accy.operations.skipping import Skipping, all_of, as_skipping, split_off_nulls
from accy.program import building
from accy.program.building import INT64
from accy.program.checks import NotNegative
from accy.program.nodes import Groups, Label, Node, Reduce
from accy.program.passes import suits_tables
from accy.runtime.arrays import Array
from accy.statistics.folds import COUNT, Fold
from accy.statistics.masks import masked
from accy.statistics.statistic import Statistic

_OVERLAP = NotNegative(
    "offsets decrease, so segments overlap; list each segment's rows apart, with accy.take and "
    "offsets that rise"
)


class Rows(NamedTuple):
    x: Lazy  # It has been gathered.
    weights: Node | None  # They broadcast against x.
    axis: int
    groups: Groups
    is_gathered: bool
    is_kept: Node | None = None  # It broadcasts against x.
    prepared: Prepared | None = None  # The `Segments` that the groups came from, if any.

    @property
    def dtype(self) -> Dtype:
        if self.weights is None:
            return self.x.dtype
        return np.result_type(self.x.dtype, self.weights.dtype)

    def folded(
        self, fold: Fold, dtype: DTypeLike | None, out: ArrayLike, fill: object = None
    ) -> Array:
        trace = self.x._trace
        shape = building.resized(self.x.shape, self.axis, self.groups.segments)
        output = result_goes_to(out, shape)
        result, options = result_dtype(fold, self.dtype, dtype, output), tuple[Node, ...]()
        if output is not None:
            fill = fill_for_out(fill, fold, result, output)
        if fill is not None:
            options = carried(accept_fill(fill, result, shape), result)
        if self.weights is None:
            elements = elements_of(fold, self.x._node, result)
        else:
            elements = product_of(self.x._node, self.weights, result, fold)
        label = label_for(trace, fold, self.dtype, result, self._name)
        given = for_a_reduction(fold, elements, result, self.is_kept, bool(options))
        fields, _ = self._reduce(label, *given, dtypes_of(fold, result), options)
        return self.x._with(result_of(fields, result))

    def counts(self) -> Node:
        """The int64 number of rows that each segment keeps. It broadcasts against a result."""
        rows, trace = self.x.shape[self.axis], self.x._trace
        if self.is_kept is None and self.groups.offsets and trace.holds_whole_arrays:
            return self.along_axis(counts_of(self.groups, rows))
        counter = np.dtype(np.uint32 if rows < 2**32 else np.uint64)
        ones = building.broadcast(building.literal(1, counter), self.x.shape)
        label = trace.label(types_of(counter), "given", name="segment_count", main=False)
        return self.reduce(label, COUNT, (ones,), (INT64,))[0][0]

    def or_fill(self, result: Lazy, fill: object) -> Lazy:
        """With any fill that is given in place of an empty segment's result."""
        if fill is None:
            return result
        filler = accept_fill(fill, result.dtype, result.shape)
        is_taken = building.astype(self.counts(), building.BOOL)
        return result._with(value_or_fill(is_taken, result._node, filler))

    def along_axis(self, node: Node) -> Node:
        """For a 1-D node, with an element for each row or for each segment."""
        return building.reshape(node, building.along(self.axis, node.shape[0], self.x.ndim))

    def row_numbers(self) -> Node:
        """The rows' numbers, in the narrowest dtype that leaves a value to mean none."""
        row = self.along_axis(building.iota((count := self.x.shape[self.axis],)))
        return building.astype(row, np.dtype(np.uint32)) if count < 2**32 - 1 else row

    def elements(self, dtype: Dtype | None = None) -> tuple[Node, ...]:
        """Real rows. A product of integers might wrap, so it is made in any `dtype` given."""
        check_real(self.dtype)
        if self.weights is None:
            return (self.x._node,)
        return product_of(self.x._node, self.weights, self.dtype if dtype is None else dtype)

    def reduced(
        self,
        statistic: Statistic,
        elements: tuple[Node, ...] = (),
        options: tuple[Node, ...] = (),
        dtype: Dtype | None = None,
    ) -> Lazy:
        """By a statistic of real numbers. Its elements are the rows, unless others are given."""
        result = statistic.dtype(self.dtype)
        working = result if result.kind == "f" else self.dtype
        source = self.dtype if self.weights is None else working
        label = self.x._trace.label(types_of(source, working), statistic.samples, name=self._name)
        elements = elements or self.elements(working)
        dtypes = (result if dtype is None else dtype,)
        return self.x._with(*self.reduce(label, statistic, elements, dtypes, options)[0])

    def reduce(
        self,
        label: Label,
        statistic: Statistic,
        elements: tuple[Node, ...],
        dtypes: tuple[Dtype, ...],
        options: tuple[Node, ...] = (),
    ) -> tuple[tuple[Node, ...], Groups]:
        """The results of the rows that are kept, and the form of the segments that gave them."""
        if self.is_kept:
            statistic, elements = masked(statistic), (*elements, self.is_kept)
        return self._reduce(label, statistic, elements, dtypes, options)

    def disjoint_groups(self) -> Groups:
        """By offsets and any order, for work that needs each row to be in one segment at most."""
        if self.prepared is not None:
            groups = prepared_groups(self.prepared, "offsets")
        else:
            groups = by_offsets(self.groups)
        if not groups.rising:
            edges = bounds_of(groups, self.x.shape[self.axis])
            self.x._trace.check(building.elementwise(np.subtract, *edges[::-1]), _OVERLAP)
        return groups

    def _reduce(
        self,
        label: Label,
        statistic: Statistic,
        elements: tuple[Node, ...],
        dtypes: tuple[Dtype, ...],
        options: tuple[Node, ...],
    ) -> tuple[tuple[Node, ...], Groups]:
        reduce = partial(building.reduce, label, statistic, elements, dtypes, (self.axis,))
        fields, groups = reduce(self.groups, options), self.groups
        if (
            self.prepared is not None and groups.ids
        ):  # If the CPU cannot use tables, use their sort.
            (work,) = fields[0].operands
            if not (isinstance(work, Reduce) and suits_tables([work], groups)):
                fields = reduce(groups := prepared_groups(self.prepared, "offsets"), options)
        return fields, groups

    @property
    def _name(self) -> str:
        """A gather may want another schedule, so it has tuning records of its own."""
        name = self.x._trace.operation
        return f"{name}_of_gathered" if self.is_gathered else name


def accept_rows(
    given: Lazy | Skipping,
    offsets: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: object,
    indices: ArrayLike,
    weights: ArrayLike,
    axis: object,
    mode: object,
) -> Rows:
    check_one_way(offsets, segment_ids, num_segments)
    given = given if isinstance(given, Skipping) else Skipping(given)
    along = axis_of_rows(given.values, axis)
    sources, places = given.values.shape[along], None
    if indices is not None:
        given, places = _gathered(given, indices, along, mode)
    x, is_kept, factors = given.values, given.is_kept(along), None
    if weights is not None:
        check_numeric(x.dtype)
        values, is_null = split_off_nulls(weights, given.skipna, "weights")
        own = as_skipping(further_array(values, "weights"), is_null, given.skipna)
        factors, is_present = _aligned_weights(x, own.values, along), own.is_present()
        is_kept = all_of(is_kept, is_present and _aligned_weights(x, x._with(is_present), along))
    if (prepared := as_prepared(offsets, x.shape[along], mode)) is not None:
        groups = quickest_groups(prepared, "offsets")
    elif segment_ids is None:
        groups = groups_by_offsets(offsets, x.shape[along], mode)
    else:
        groups = groups_by_ids(segment_ids, x.shape[along], num_segments, mode)
    if places and mode == "drop":
        fewer = without_stray_indices(groups, places, sources)
        groups, prepared = fewer, prepared if fewer is groups else None
    return Rows(x, factors, along, groups, places is not None, is_kept, prepared)


def axis_of_rows(x: Lazy, axis: object) -> int:
    check_numbers_or_times(x.dtype)
    if x.ndim == 0:
        raise ValueError("x must have an axis to cut into segments, and is 0-d; use x.reshape(1)")
    return one_axis(axis, x.ndim, x._trace.operation)


def _gathered(x: Skipping, indices: ArrayLike, axis: int, mode: object) -> tuple[Skipping, Node]:
    values, places = x.values, further_array(indices, "indices")._node
    places, treatment = checked_indices(
        values._trace, places, values.shape[axis], clipping=mode != "raise"
    )
    if len(places.shape) != 1:
        raise ValueError(
            f"indices must be 1-D, with one for each row, not of shape {places.shape}; use "
            "indices.reshape(-1)"
        )
    take = partial(building.take, indices=places, axis=axis, treatment=treatment)
    taken = values._with(take(values._node))
    return x._replace(values=taken, is_null=x.is_null and take(x.is_null)), places


def _aligned_weights(x: Lazy, weights: Lazy, axis: int) -> Node:
    """Weights have the rows' axis first, and then any of the leading axes of a row."""
    check_numeric(weights.dtype, "weights")
    shape, features = weights.shape, x.shape[:axis] + x.shape[axis + 1 :]
    while len(shape) > 1 and shape[-1] == 1:  # As in weights[:, None].
        shape = shape[:-1]
    if shape != (x.shape[axis], *features[: len(shape) - 1]):
        raise ValueError(
            f"weights must have a value for each of the {x.shape[axis]:,} rows, or also the "
            f"leading axes of a row, {features}, not shape {weights.shape}; put the "
            "rows' axis first, by a transpose or by dropping axes of extent 1"
        )
    padded = building.reshape(weights._node, shape + (1,) * (x.ndim - len(shape)))
    return (
        building.permute(padded, (*range(1, axis + 1), 0, *range(axis + 1, x.ndim)))
        if axis
        else padded
    )
