"""Selection, by a mask or by indices."""

from typing import Literal, SupportsIndex

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.axis import axis_or_none, lines_of
from accy.arguments.dtypes import check_numeric, moved_as
from accy.arguments.placement import DeviceLike
from accy.lazy.accepting import first_array, further_array
from accy.lazy.array import Lazy
from accy.lazy.selection import checked_indices, compressed, positions_of
from accy.model.schedule import Schedule
from accy.operations.declaration import operation
from accy.program import building
from accy.program.building import BOOL
from accy.program.nodes import Label
from accy.runtime.arrays import Array


@operation(lambda mask, x, axis=None: np.compress(mask, x, axis))
def compress(
    mask: ArrayLike,
    x: ArrayLike,
    axis: SupportsIndex | None = None,
    *,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The slices of `x` where `mask` is true, as `numpy.compress`.

    On CUDA it waits for the device once, to learn the result's size.

    Parameters
    ----------
    mask
        A 1-D array of the axis's full length. Any number but zero is true.
    x
        A NumPy, CuPy or Vulkan array. The result is where it is.
    axis
        The axis to select along. With None, `x` is flattened.
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.compress([True, False, True], [7, 8, 9])
    array([7, 9])
    """
    x = first_array(x, device, schedule)
    mask = _as_mask(further_array(mask, "mask"))
    given = axis_or_none(axis, max(x.ndim, 1), "compress")
    length = lines_of(x.shape, given)[1]
    if mask.shape != (length,):
        covered = "x, flattened" if given is None else f"axis {given} of x"
        raise ValueError(
            f"mask has shape {mask.shape}, but must be 1-D, with the {length:,} entries of "
            f"{covered}; check axis=, flatten the mask with mask.reshape(-1), or pad it with False"
        )
    return x._with(compressed(x.ravel() if given is None or not x.ndim else x, mask, given or 0))


@operation(lambda mask: np.flatnonzero(mask))
def flatnonzero(
    mask: ArrayLike, *, device: DeviceLike = None, schedule: Schedule | None = None
) -> Array:
    """The int64 positions where `mask`, flattened, is true.

    On CUDA it waits for the device once, to learn the result's size.

    Parameters
    ----------
    mask
        Bools, or numbers of which any but zero is true. The result is where it is.
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.flatnonzero([False, True, True])
    array([1, 2])
    """
    mask = _as_mask(first_array(mask, device, schedule, "mask"))
    return mask._with(positions_of(mask))


@operation(lambda x, indices, **options: np.take(x, indices, **options), scalars=True)
def take(
    x: ArrayLike,
    indices: ArrayLike,
    axis: SupportsIndex | None = None,
    *,
    mode: Literal["raise", "clip"] = "raise",
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The slices of `x` at `indices`, as `numpy.take`.

    Parameters
    ----------
    x
        A NumPy, CuPy or Vulkan array. The result is where it is.
    indices
        Integers of any shape. Those on the host are uploaded.
    axis
        The axis to take along. With None, `x` is flattened.
    mode
        With "raise", a negative index counts from the end, and one out of range is an IndexError.
        "clip" takes the nearest slice, so 0 for a negative index, and does not wait for the device.
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.take([7, 8, 9], [2, 0, -1])
    array([9, 7, 9])
    """
    x = first_array(x, device, schedule)
    if not isinstance(mode, str) or mode not in ("raise", "clip"):
        raise ValueError(f"mode must be 'raise' or 'clip', not {mode!r}")
    trace, along = x._trace, axis_or_none(axis, max(x.ndim, 1), "take")
    trace.map_label = Label("take", moved_as(x.dtype, trace.on_cpu)[1], "any")
    x, along = x.ravel() if along is None or not x.ndim else x, along or 0
    places = further_array(indices, "indices")._node
    places, treatment = checked_indices(trace, places, x.shape[along], clipping=mode == "clip")
    return x._with(building.take(x._node, places, along, treatment))


def _as_mask(mask: Lazy) -> Lazy:
    check_numeric(mask.dtype, "mask")
    return mask._with(building.converted(mask._node, BOOL))
