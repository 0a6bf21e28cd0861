"""Reductions along axes. Each is a segment reduction whose segments all have one length."""

import builtins
from typing import SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from accy.arguments.array_like import ArrayLike
from accy.arguments.axis import Axes, one_axis
from accy.arguments.placement import DeviceLike
from accy.lazy.folding import fold_elements, label_for
from accy.lazy.trace import active
from accy.model.schedule import Schedule
from accy.operations.declaration import operation
from accy.operations.products import product_of
from accy.operations.skipping import accept_mask, all_of, skipping, skipping_together
from accy.program import building
from accy.program.nodes import Node
from accy.runtime.arrays import Array
from accy.statistics.folds import MAX, MIN, SUM


@operation(lambda x, **options: np.sum(x, **options), rounds=True, scalars=True, exports=False)
def sum(
    x: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The sum of `x`, as `numpy.sum`. That of a resident array stays there, even if it is 0-d.

    Parameters
    ----------
    x, dtype, where, skipna, device, schedule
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
    given = skipping(x, where, skipna, device, schedule)
    return given.values._fold(SUM, axis, dtype, keepdims, given.is_kept())


@operation(lambda x, **options: np.min(x, **options), scalars=True, exports=False)
def min(
    x: ArrayLike,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The least of `x`, as `numpy.min`. A NaN wins.

    If every element is skipped, it gives inf, or the dtype's greatest value. `from accy import *`
    leaves out `sum`, `min` and `max`.

    Parameters
    ----------
    x, axis, keepdims, where, skipna, device, schedule
        As for `sum`. The axes must not be empty.

    Examples
    --------
    >>> accy.min([[1, 5], [3, 4]], axis=0)
    array([1, 4])
    """
    given = skipping(x, where, skipna, device, schedule)
    return given.values._fold(MIN, axis, None, keepdims, given.is_kept())


@operation(lambda x, **options: np.max(x, **options), scalars=True, exports=False)
def max(
    x: ArrayLike,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    where: ArrayLike = None,
    skipna: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The greatest of `x`, as `numpy.max`. A NaN wins.

    If every element is skipped, it gives -inf, or the dtype's least value.

    Parameters
    ----------
    x, axis, keepdims, where, skipna, device, schedule
        As for `sum`. The axes must not be empty.

    Examples
    --------
    >>> accy.max([[1, 5], [3, 4]], axis=1)
    array([5, 4])
    """
    given = skipping(x, where, skipna, device, schedule)
    return given.values._fold(MAX, axis, None, keepdims, given.is_kept())


@operation(
    lambda x, y, **options: np.vecdot(x, y, **options), rounds=True, scalars=True, exports=False
)
def vecdot(
    x: ArrayLike,
    y: ArrayLike,
    *,
    axis: SupportsIndex = -1,
    where: ArrayLike = None,
    skipna: bool = False,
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
    where, skipna
        Which products count, as for `cumsum`. `where` broadcasts against them all.
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.vecdot([[1, 2], [3, 4]], [10, 1])
    array([12, 34])
    """
    given, is_present = skipping_together({"x": x, "y": y}, skipna, device, schedule, numbers=False)
    cores = [one_axis(axis, each.ndim, "vecdot") for each in given]
    length, other_length = (each.shape[core] for each, core in zip(given, cores, strict=True))
    if length != other_length:
        raise ValueError(
            f"the vectors of x have {length:,} elements, and those of y {other_length:,}; "
            "check axis="
        )
    # Both get their vectors where x has them, counted from the end, so x is read in its own order.
    from_end, ndim = cores[0] - given[0].ndim, builtins.max(each.ndim for each in given)

    def aligned(node: Node, core: int) -> Node:
        padded, moved = (1,) * (ndim - len(node.shape)) + node.shape, core + ndim - len(node.shape)
        order = [k for k in range(ndim) if k != moved]
        order.insert(ndim + from_end, moved)
        return given[0]._with(node).reshape(padded).transpose(order)._node

    first, second = (aligned(each._node, core) for each, core in zip(given, cores, strict=True))
    masks = (each and aligned(each, core) for each, core in zip(is_present, cores, strict=True))
    is_kept = all_of(*masks, accept_mask(where, building.common_shape([first.shape, second.shape])))
    dtype = np.result_type(*(each.dtype for each in given))
    elements = product_of(second, first, dtype, SUM, conjugate=True)
    label = label_for(active(), SUM, dtype, dtype, "vecdot")
    return given[0]._with(fold_elements(label, SUM, elements, [ndim + from_end], dtype, is_kept))
