"""The rows that a segment reduction works on: x along an axis, perhaps gathered and weighted."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from accy.arguments.array_like import ArrayLike
from accy.arguments.axis import one_axis
from accy.arguments.dtypes import check_numeric, check_real, result_dtype
from accy.arguments.fill import accept_number, fill_for_out
from accy.arguments.segments import check_one_way
from accy.expressions.dtypes import Dtype
from accy.lazy.accepting import check_fits, further_array, result_goes_to
from accy.lazy.array import Lazy
from accy.lazy.folding import dtypes_of, elements_of, label_for, result_of, types_of
from accy.lazy.selection import checked_indices
from accy.operations.groups import groups_by_ids, groups_by_offsets, kept_ids, without_stray_indices
from accy.operations.products import product_of
from accy.program import building
from accy.program.nodes import Groups, Label, Node, Reduce
from accy.program.passes import suits_tables
from accy.runtime.arrays import Array
from accy.statistics.folds import Fold, with_fill
from accy.statistics.statistic import Statistic


class Rows(NamedTuple):
    x: Lazy  # It has been gathered.
    weights: Node | None  # They broadcast against x.
    axis: int
    groups: Groups
    is_gathered: bool
    by_ids: Groups | None = None  # The same segments, for the CPU's tables.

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
        if type(fill) is Lazy and not trace.caller:  # A front end's, which may need a gradient.
            if building.common_shape([fill.shape, shape]) != shape:
                raise ValueError(f"fill has shape {fill.shape}, and must broadcast to {shape}")
            check_fits(fill, result, "fill")
            options = elements_of(fold, building.converted(fill._node, result), result)
        elif fill is not None:
            options = elements_of(fold, trace.number(accept_number(fill, result, "fill")), result)
        if self.weights is None:
            elements = elements_of(fold, self.x._node, result)
        else:
            elements = product_of(self.x._node, self.weights, result, fold)
        label = label_for(trace, fold, self.dtype, result, self._name)
        statistic = with_fill(fold) if options else fold
        fields, _ = self.reduce(label, statistic, elements, dtypes_of(fold, result), options)
        return self.x._with(result_of(fields, result))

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
        """The results, and the form of the segments that they were reduced by."""
        reduce = partial(building.reduce, label, statistic, elements, dtypes, (self.axis,))
        if self.by_ids:
            fields = reduce(self.by_ids, options)
            if isinstance(work := fields[0].operands[0], Reduce) and suits_tables(
                [work], self.by_ids
            ):
                return fields, self.by_ids
        return reduce(self.groups, options), self.groups

    @property
    def _name(self) -> str:
        """A gather may want another schedule, so it has tuning records of its own."""
        name = self.x._trace.operation
        return f"{name}_of_gathered" if self.is_gathered else name


def accept_rows(
    x: Lazy,
    offsets: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: object,
    indices: ArrayLike,
    weights: ArrayLike,
    axis: object,
    mode: object,
) -> Rows:
    check_one_way(offsets, segment_ids, num_segments)
    trace, along = x._trace, axis_of_rows(x, axis)
    sources, places = x.shape[along], None
    if indices is not None:
        places = further_array(indices, "indices")._node
        places, treatment = checked_indices(trace, places, sources, clipping=mode != "raise")
        if len(places.shape) != 1:
            raise ValueError(
                f"indices must be 1-D, with one for each row, not of shape {places.shape}; use "
                "indices.reshape(-1)"
            )
        x = x._with(building.take(x._node, places, along, treatment))
    factors = None if weights is None else _against(x, further_array(weights, "weights"), along)
    if segment_ids is None:
        groups = groups_by_offsets(offsets, x.shape[along], mode)
    else:
        groups = groups_by_ids(segment_ids, x.shape[along], num_segments, mode)
    if places and mode == "drop":
        return Rows(x, factors, along, without_stray_indices(groups, places, sources), True)
    return Rows(x, factors, along, groups, places is not None, kept_ids(offsets))


def axis_of_rows(x: Lazy, axis: object) -> int:
    check_numeric(x.dtype)
    if x.ndim == 0:
        raise ValueError("x must have an axis to cut into segments, and is 0-d; use x.reshape(1)")
    return one_axis(axis, x.ndim, x._trace.operation)


def _against(x: Lazy, weights: Lazy, axis: int) -> Node:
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
