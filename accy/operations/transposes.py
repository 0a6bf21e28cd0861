"""Transposes."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from accy.arguments.broadcasting import Shape
from accy.arguments.call import Call
from accy.arguments.dtypes import moved_as
from accy.arguments.out import Out
from accy.arguments.placement import DeviceLike
from accy.arguments.results import Array
from accy.model.schedule import Schedule
from accy.operations.framework.declaration import operation
from accy.primitives.transpose.transpose import Transpose, simplest
from accy.runtime.execution import Layout


@operation(lambda x, axes=None: np.transpose(x, axes))
def transpose(
    x: Any,
    axes: Sequence[int] | None = None,
    *,
    out: Any = None,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """`numpy.transpose(x, axes)`, as a new C-contiguous array with the same bits.

    Parameters
    ----------
    x
        A NumPy, CuPy or Vulkan array. The result is where it is.
    axes
        The axis of `x` for each of the result's. By default, they are reversed.
    out
        An array of the result's shape and dtype to fill and return.
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.transpose([[1, 2, 3], [4, 5, 6]]).tolist()
    [[1, 4], [2, 5], [3, 6]]
    """
    call, x = Call.on(x, device, schedule)
    order = permutation(axes, x.ndim)
    shape = tuple(x.shape[axis] for axis in order)
    output = call.accept_out(out, shape)
    if output and not np.can_cast(x.dtype, output.array.dtype, "equiv"):
        raise TypeError(f"out must have the dtype of x, {x.dtype}, not {output.array.dtype}")
    return permuted(call, x, x.shape, order, shape, output)


def permuted(
    call: Call, x: Any, seen_as: Shape, axes: Sequence[int], shape: Shape, out: Out | None = None
) -> Array:
    """Takes x to have the shape `seen_as`, and gives the result the other."""
    dtype, types = moved_as(x.dtype, call.on_cpu)
    extents, order = simplest(seen_as, axes)
    primitive = Transpose("_".join(map(str, ["transpose", *order])), types, dtype, order)
    sizes = dict(zip(primitive.scalars, extents, strict=True))
    return call.finish(primitive, sizes, {"x": x}, [Layout(shape, x.dtype)], "any", out)[0]


def permutation(axes: Any, ndim: int) -> tuple[int, ...]:
    if axes is None:
        return tuple(reversed(range(ndim)))
    try:
        given = [operator.index(axis) for axis in (axes if np.iterable(axes) else [axes])]
    except TypeError:
        raise TypeError(f"axes must be a sequence of integers or None, not {axes!r}") from None
    if len(given) == ndim:
        order = tuple(normalize_axis_index(axis, ndim, "accy.transpose") for axis in given)
        if len(set(order)) == ndim:
            return order
    raise ValueError(f"axes must name each of the {ndim} axes of x once, not {tuple(given)}")
