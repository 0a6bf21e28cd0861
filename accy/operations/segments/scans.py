"""Prefix scans within segments."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from accy.arguments.array_like import ArrayLike
from accy.arguments.dtypes import result_dtype
from accy.arguments.placement import DeviceLike
from accy.lazy.accepting import result_goes_to
from accy.lazy.folding import (
    dtypes_of,
    elements_of,
    label_for,
    result_of,
    statistic_of,
    with_identities,
)
from accy.model.schedule import Schedule
from accy.operations import answers
from accy.operations.declaration import operation
from accy.operations.fields import combining
from accy.operations.filling import value_or_fill
from accy.operations.groups import groups_by_offsets
from accy.operations.initial import accept_initial, at_first_rows
from accy.operations.operator import Operator
from accy.operations.segments.rows import axis_of_rows
from accy.operations.skipping import skipping
from accy.program import building
from accy.program.nodes import Node, Walk
from accy.runtime.arrays import Array
from accy.statistics.folds import SUM


@operation(answers.scanning_segments(answers.scanning(np.add)), rounds=True, splits=True)
def segment_cumsum(
    x: ArrayLike,
    offsets: ArrayLike,
    *,
    axis: SupportsIndex = 0,
    exclusive: bool = False,
    reverse: bool = False,
    dtype: DTypeLike | None = None,
    out: ArrayLike = None,
    mode: Literal["raise", "clip"] = "raise",
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The prefix sums within each segment of the rows of `x`, in the shape of `x`.

    Parameters
    ----------
    x, offsets, axis, mode, where, skipna
        As for `segment_sum`. A row in no segment gives 0.
    exclusive, reverse, dtype, out, device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.segment_cumsum([1, 2, 3, 4], [0, 2, 4])
    array([1, 3, 3, 7])
    """
    given = skipping(x, where, skipna, device, schedule)
    x = given.values
    along, walk = axis_of_rows(x, axis), Walk(bool(exclusive), bool(reverse))
    groups = groups_by_offsets(offsets, x.shape[along], mode)
    result = result_dtype(SUM, x.dtype, dtype, result_goes_to(out, x.shape))
    label = label_for(x._trace, SUM, x.dtype, result, "segment_cumsum")
    elements = with_identities(SUM, elements_of(SUM, x._node, result), result, given.is_kept(along))
    statistic, dtypes = statistic_of(SUM, result), dtypes_of(SUM, result)
    fields = building.scan(label, statistic, elements, dtypes, along, walk, groups)
    return x._with(result_of(fields, result))


@operation(answers.segment_scan_with, rounds=True, splits=True)
def segment_scan(
    operator: Operator | np.ufunc,
    x: ArrayLike,
    offsets: ArrayLike,
    *,
    axis: SupportsIndex = 0,
    exclusive: bool = False,
    reverse: bool = False,
    initial: ArrayLike = None,
    mode: Literal["raise", "clip"] = "raise",
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array | tuple[Array, ...]:
    """The prefixes under your own operator, within each segment of the rows of `x`.

    Parameters
    ----------
    operator, x
        As for `scan`.
    offsets, axis, exclusive, reverse, mode, device, schedule
        As for `segment_cumsum`.
    initial
        What goes before each segment, in the form of `x`. It has a row for each segment, or
        broadcasts against `x` less its axis.

    Examples
    --------
    >>> accy.segment_scan(accy.Operator(np.maximum, identity=0), [2, 1, 1, 3], [0, 2, 4])
    array([2, 2, 1, 3])
    """
    own = combining(operator, x, device, schedule)
    along, walk = axis_of_rows(own.fields[0], axis), Walk(bool(exclusive), bool(reverse))
    groups = groups_by_offsets(offsets, own.fields[0].shape[along], mode)
    fields = [each._node for each in own.fields]

    def scanned(fields: Sequence[Node]) -> list[Node]:
        given = own.label(), own.statistic, own.elements(fields), own.work_dtypes
        return own.fields_of(building.scan(*given, along, walk, groups))

    if initial is None:
        return own.packed(scanned(fields))
    shape, pairs = (
        fields[0].shape,
        zip(own.unpack(initial, "initial").items(), own.dtypes, strict=True),
    )
    starts = [
        building.converted(accept_initial(*named, dtype, shape, along, groups.segments), dtype)
        for named, dtype in pairs
    ]
    is_first, starts = at_first_rows(starts, offsets, groups, shape, along, walk.reverse)
    at_first = partial(value_or_fill, is_first)
    # The start joins the first element, as the prefixes alone might overflow.
    fields = [*map(building.converted, fields, own.dtypes)]
    prefixes = scanned([*map(at_first, own.combined(starts, fields), fields)])
    return own.packed([*map(at_first, starts, prefixes)] if walk.exclusive else prefixes)
