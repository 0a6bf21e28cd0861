"""Transposes."""

from collections.abc import Sequence

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.axis import permutation
from accy.arguments.dtypes import moved_as
from accy.arguments.placement import DeviceLike
from accy.lazy.accepting import first_array, result_goes_to
from accy.model.schedule import Schedule
from accy.operations.declaration import operation
from accy.program import building
from accy.runtime.arrays import Array


@operation(lambda x, axes=None: np.transpose(x, axes))
def transpose(
    x: ArrayLike,
    axes: Sequence[int] | None = None,
    *,
    out: ArrayLike = None,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """`numpy.transpose(x, axes)`, as a new C-contiguous array with the same bits.

    Parameters
    ----------
    x
        A NumPy, CuPy or Vulkan array. The result is on its device.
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
    x = first_array(x, device, schedule)
    moved_as(x.dtype, x._trace.on_cpu)
    transposed = building.permute(x._node, permutation(axes, x.ndim))
    output = result_goes_to(out, transposed.shape)
    if output is not None and not np.can_cast(x.dtype, output, "equiv"):
        raise TypeError(f"out must have the dtype of x, {x.dtype}, not {output}")
    return x._with(transposed)
