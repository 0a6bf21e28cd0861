"""Reductions along axes. Each is a segment reduction whose segments all have one length."""

import functools
import math
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from accy.arguments.axis import axes_of, one_axis
from accy.arguments.broadcasting import broadcast_shape, labels_of, name_axes
from accy.arguments.call import Call
from accy.arguments.dtypes import Dtype, check_numeric, part_of, result_dtype
from accy.arguments.placement import DeviceLike
from accy.arguments.results import Array, as_numpy_gives_it
from accy.expressions.access import Space
from accy.expressions.dtypes import name_of
from accy.expressions.folds import MAX, MIN, SUM, Fold, carried_as
from accy.expressions.tracing import freeze
from accy.model.schedule import Schedule
from accy.operations.framework import parts
from accy.operations.framework.arithmetic import Arithmetic, of_fold
from accy.operations.framework.declaration import operation
from accy.primitives.segment.reduce import SegmentReduce

Axes = SupportsIndex | tuple[SupportsIndex, ...] | None
_CORE = -1  # The label of the axis that a dot product runs along.


@operation(lambda x, **options: np.sum(x, **options), rounds=True)
def sum(
    x: Any,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The sum of `x`, as `numpy.sum`. That of a resident array stays there, even if it is 0-d.

    Parameters
    ----------
    x, dtype, device, schedule
        As for `cumsum`.
    axis
        One axis, a tuple of them, or None for all.
    keepdims
        Keep those axes, with the extent 1.

    Examples
    --------
    >>> accy.sum([[1, 2], [3, 4]], axis=0)
    array([4, 6])
    """
    return _fold(SUM, *Call.on(x, device, schedule), axis, dtype, keepdims)


@operation(lambda x, **options: np.min(x, **options))
def min(
    x: Any,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The least of `x`, as `numpy.min`. A NaN wins.

    Parameters
    ----------
    x, axis, keepdims, device, schedule
        As for `sum`. The axes must not be empty.

    Examples
    --------
    >>> accy.min([[1, 5], [3, 4]], axis=0)
    array([1, 4])
    """
    return _fold(MIN, *Call.on(x, device, schedule), axis, None, keepdims)


@operation(lambda x, **options: np.max(x, **options))
def max(
    x: Any,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The greatest of `x`, as `numpy.max`. A NaN wins.

    Parameters
    ----------
    x, axis, keepdims, device, schedule
        As for `sum`. The axes must not be empty.

    Examples
    --------
    >>> accy.max([[1, 5], [3, 4]], axis=1)
    array([5, 4])
    """
    return _fold(MAX, *Call.on(x, device, schedule), axis, None, keepdims)


@operation(lambda x, y, **options: np.vecdot(x, y, **options), rounds=True)
def vecdot(
    x: Any,
    y: Any,
    *,
    axis: SupportsIndex = -1,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The dot products of the vectors in `x` and `y`, as `numpy.vecdot`. No product is stored.

    Parameters
    ----------
    x, y
        Arrays in one place, whose other axes broadcast. A complex `x` is conjugated.
    axis
        The axis of each that holds its vectors.
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.vecdot([[1, 2], [3, 4]], [10, 1])
    array([12, 34])
    """
    call, arrays = Call.on_all({"x": x, "y": y}, device, schedule)
    cores, others = [], {}
    for name, array in zip("xy", arrays, strict=True):
        check_numeric(array.dtype, name)
        cores.append(core := one_axis(axis, array.ndim, "vecdot"))
        others[f"{name} less its axis"] = array.shape[:core] + array.shape[core + 1 :]
    length, other_length = (array.shape[core] for array, core in zip(arrays, cores, strict=True))
    if length != other_length:
        raise ValueError(
            f"the vectors of x have {length:,} elements, and those of y {other_length:,}; "
            "check axis="
        )
    shape, labels = broadcast_shape(others), []
    for own, core in zip(others.values(), cores, strict=True):
        place, kept = len(shape) - len(own) + core, labels_of(own, shape)
        labels.append([*(k for k in kept if k < place), _CORE, *(k for k in kept if k >= place)])
    place = len(shape) - (arrays[0].ndim - 1) + cores[0]
    axes = list(enumerate(shape))
    extents = dict([*axes[:place], (_CORE, length), *axes[place:]])
    dtype = np.result_type(*(array.dtype for array in arrays))
    return _reduce(
        "vecdot", call, of_fold(call, SUM, dtype, dtype), arrays, labels, extents, [_CORE], shape
    )


def _fold(
    fold: Fold, call: Call, x: Any, axis: Any, dtype: DTypeLike | None, keepdims: bool
) -> Array:
    arithmetic = of_fold(call, fold, x.dtype, result_dtype(fold, x.dtype, dtype, None))
    reduced, extents = axes_of(axis, x.ndim, fold.name), dict(enumerate(x.shape))
    if fold.selects and not all(extents[each] for each in reduced):
        raise ValueError(
            f"x of shape {x.shape} has no elements to take the {fold.name} of; check its size first"
        )
    shape = [1 if k in reduced else n for k, n in extents.items() if keepdims or k not in reduced]
    return _reduce(fold.name, call, arithmetic, [x], [[*extents]], extents, reduced, tuple(shape))


def _reduce(
    name: str,
    call: Call,
    arithmetic: Arithmetic,
    arrays: Sequence[Any],
    labels: Sequence[Sequence[int]],  # Each array's axes,
    extents: dict[int, int],  # and all of them, in order.
    reduced: Sequence[int],
    shape: tuple[int, ...],
) -> Array:
    if not all(extents[each] for each in reduced):  # The others may then be past any limit.
        extents = extents | {each: extents[each] and 1 for each in reduced}
    sizes, (*axes, kept) = name_axes(extents, [*labels, [k for k in extents if k not in reduced]])
    # The kept axes after the last reduced one are the columns, so that loads along them coalesce.
    ordered, along = [*sizes], [axis for axis in sizes if axis not in kept]
    columns = tuple(ordered[ordered.index(along[-1]) + 1 :]) if along else ()
    leading = [axis for axis in kept if axis not in columns]
    length, segments = (math.prod(sizes[axis] for axis in each) for each in (along, leading))
    sizes |= {"length": length, "segments": segments, **parts.SIZES}
    inputs = tuple((array.dtype, own) for array, own in zip(arrays, axes, strict=True))
    form = inputs, (*leading, *along), columns
    primitive = _primitive(name, arithmetic, *form)
    retry = arithmetic.retry(lambda safe: _primitive(name, safe, *form))
    job = primitive, sizes, arithmetic.operands(arrays), arithmetic.layouts(shape)
    (result,) = call.finish(*job, arithmetic.samples, retry=retry)
    reduction: Array = as_numpy_gives_it(result)
    return reduction


@functools.lru_cache(1024)
def _primitive(
    name: str,
    arithmetic: Arithmetic,
    inputs: tuple[tuple[Dtype, tuple[str, ...]], ...],  # One array, or the factors of a product.
    rows: tuple[str, ...],
    columns: tuple[str, ...],
) -> SegmentReduce:
    if len(inputs) == 1:
        fields = arithmetic.enter(arithmetic.read(inputs[0][1]))
    else:
        named = arithmetic.operands(inputs).items()
        x, y = (parts.array_of(key, dtype, axes, by_parts=True) for key, (dtype, axes) in named)
        dtype = carried_as(name_of(part_of(arithmetic.results[0])))
        product = parts.product(y, {}, x, {}, dtype, conjugate_b=True)
        fields = arithmetic.enter([product], unrounded=True)
    store = arithmetic.write(arithmetic.leave(arithmetic.totals()), ("segments", *columns))
    space = Space(rows, columns + arithmetic.columns)
    return SegmentReduce(
        name, arithmetic.types, space, freeze(fields), store, arithmetic.operator, None
    )
