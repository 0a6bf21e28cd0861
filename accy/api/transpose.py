"""Transposes."""

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from accy.api.call import Call, GpuCall, HostCall
from accy.api.dtypes import check_held, name_of
from accy.api.naming import public
from accy.api.out import accept_out
from accy.api.placement import DeviceLike, accept, choose_device
from accy.api.repeats import run
from accy.host import transpose as host
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.ops.transpose import Transpose


@public
def transpose(
    x: Any,
    axes: Sequence[int] | None = None,
    *,
    out: Any = None,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Any:
    """`numpy.transpose(x, axes)`, as a new C-contiguous array. With no axes, they are reversed.

    The result is `out`, which has the dtype of `x`, or else is where `x` is: a NumPy, CuPy or
    Vulkan array.
    """
    return run(check_transpose, x, axes, out, device, schedule)


def check_transpose(x: Any, axes: Any, out: Any, device: DeviceLike, schedule: object) -> Call:
    x, home = accept(x, "x")
    order = permutation(axes, x.ndim)
    target = choose_device(device, home)
    shape = tuple(x.shape[axis] for axis in order)
    output = accept_out(out, shape, target, home)
    if output and not np.can_cast(x.dtype, output.array.dtype, "equiv"):
        raise TypeError(f"out must have the dtype of x, {x.dtype}, not {output.array.dtype}")
    on_host = partial(host.transpose, axes=order)
    if not isinstance(target, Gpu):
        return HostCall(on_host, (x,), schedule, output)
    problem = transpose_problem(x.shape, x.dtype, order)
    return GpuCall(target, problem, on_host, (x,), schedule, shape=shape, out=output)


def transpose_problem(shape: Sequence[int], dtype: np.dtype[Any], axes: Sequence[int]) -> Transpose:
    check_held(dtype)
    return Transpose.simplest(name_of(dtype), shape, axes)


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
