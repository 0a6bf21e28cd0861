"""Selection, by a mask or by indices."""

from typing import Literal, SupportsIndex

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.axis import axis_or_none, lines_of
from accy.arguments.dtypes import NUMBERS, check_numeric, moved_as
from accy.arguments.fill import default_fill
from accy.arguments.placement import DeviceLike
from accy.expressions.dtypes import is_time
from accy.lazy.accepting import first_array, further_array
from accy.lazy.array import Lazy
from accy.lazy.selection import checked_indices, compressed, positions_of
from accy.lazy.times import ticks_of
from accy.model.schedule import Schedule
from accy.operations.declaration import operation
from accy.operations.filling import gathered_or_fill
from accy.program import building
from accy.program.building import BOOL
from accy.program.nodes import Label, Node
from accy.runtime.arrays import Array, HostArray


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
        A NumPy, CuPy or Vulkan array. The result is on its device.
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
        Bools, or numbers of which any but zero is true. The result is on its device.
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
    mode: Literal["raise", "clip", "fill"] = "raise",
    fill: object = None,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The slices of `x` at `indices`, as `numpy.take`.

    Parameters
    ----------
    x
        A NumPy, CuPy or Vulkan array. The result is on its device.
    indices
        Integers of any shape. Those on the host are uploaded.
    axis
        The axis to take along. With None, `x` is flattened.
    mode
        With "raise", a negative index counts from the end, and one out of range is an IndexError.
        "clip" takes the nearest slice, so 0 for a negative index, and does not wait for the device.
        Nor does "fill", under which an index that is negative or too large gives `fill`.
    fill
        By default NaN, NaT, or else 0.
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.take([7, 8, 9], [2, 0, -1])
    array([9, 7, 9])
    """
    x = first_array(x, device, schedule)
    if not isinstance(mode, str) or mode not in ("raise", "clip", "fill"):
        raise ValueError(f"mode must be 'raise', 'clip' or 'fill', not {mode!r}")
    if fill is not None and mode != "fill":
        raise ValueError(f"fill has no use with mode={mode!r}; pass mode='fill'")
    trace, along = x._trace, axis_or_none(axis, max(x.ndim, 1), "take")
    x, along = x.ravel() if along is None or not x.ndim else x, along or 0
    source = ticks_of(x._node)
    trace.map_label = Label("take", moved_as(source.dtype, trace.on_cpu)[1], "any")
    places = further_array(indices, "indices")._node
    if mode == "fill":
        return x._with(_taken_or_fill(x, places, along, fill))
    places, treatment = checked_indices(trace, places, x.shape[along], clipping=mode == "clip")
    return x._with(building.reinterpret(building.take(source, places, along, treatment), x.dtype))


def _taken_or_fill(x: Lazy, places: Node, axis: int, fill: object) -> Node:
    places, _ = checked_indices(x._trace, places, 1, clipping=True)
    index = building.reshape(places, building.along(axis, places.size, x.ndim))
    if x.dtype.kind in NUMBERS or is_time(x.dtype):
        taken = gathered_or_fill(x._node, index, axis, fill)
    else:
        taken = _objects_or_fill(x, index, axis, default_fill(x.dtype) if fill is None else fill)
    return building.reshape(taken, (*x.shape[:axis], *places.shape, *x.shape[axis + 1 :]))


def _objects_or_fill(x: Lazy, index: Node, axis: int, fill: object) -> Node:
    """Strings and objects are only moved, so the fill joins them as one more slice."""
    is_held = x.dtype == object or (x.dtype.kind == "T" and isinstance(fill, str))
    dtype = (
        x.dtype if is_held else np.asarray(fill).dtype
    )  # A string may be longer than those of x.
    if dtype.kind != x.dtype.kind:
        raise TypeError(f"fill must be like the elements of x, which is {x.dtype}, not {fill!r}")
    blank = np.empty(building.resized(x.shape, axis, 1), dtype)
    blank.fill(fill)
    longer: HostArray = np.concatenate([x._trace.peek(x._node), blank], axis)
    choices = building.astype(index, building.INT64), building.iota((), x.shape[axis])
    own = building.elementwise(np.where, building.is_below(index, x.shape[axis]), *choices)
    return building.gather(
        x._trace.input(longer), x._trace.input(x._trace.peek(own)), axis, "in range"
    )


def _as_mask(mask: Lazy) -> Lazy:
    check_numeric(mask.dtype, "mask")
    return mask._with(building.converted(mask._node, BOOL))
