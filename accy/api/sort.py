"""Sorts."""

from functools import partial
from typing import Any, SupportsIndex

import numpy as np

from accy.api.axis import axis_or_none
from accy.api.call import Call, GpuCall, HostCall
from accy.api.dtypes import Dtype, check_held, name_of
from accy.api.naming import public
from accy.api.placement import DeviceLike, accept, choose_device
from accy.api.repeats import run
from accy.host import sort as host
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.ops.sort import Operation, Sort


@public
def sort(
    x: Any,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Any:
    """A sorted copy of `x`, which is 1-D, or is flattened by `axis=None`.

    The order is NumPy's: NaNs come last, or first if `descending`, and -0.0 equals 0.0. Equal
    elements keep their order and their bits. The result is where `x` is: a NumPy, CuPy or Vulkan
    array.
    """
    return run(check_sort, "sort", x, axis, descending, device, schedule)


@public
def argsort(
    x: Any,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Any:
    """The int64 indices that put `x` in the order of `sort`.

    Those of equal elements increase, in both directions.
    """
    return run(check_sort, "argsort", x, axis, descending, device, schedule)


def check_sort(
    operation: Operation,
    x: Any,
    axis: Any,
    descending: bool,
    device: DeviceLike,
    schedule: object,
) -> Call:
    x, home = accept(x, "x")
    _check_real(x.dtype)
    if not isinstance(descending, bool | np.bool_):
        raise TypeError(f"descending must be True or False, not {descending!r}")
    ndim = max(x.ndim, 1) if operation == "argsort" else x.ndim  # As NumPy treats 0-d arrays.
    if axis_or_none(axis, ndim, operation) is not None and ndim > 1:
        raise NotImplementedError(
            f"x of shape {x.shape} is not supported, as it must be 1-D; sort each row apart, or "
            "pass axis=None to sort it flattened"
        )
    target = choose_device(device, home)
    on_host = partial(host.sort if operation == "sort" else host.argsort, descending=descending)
    if not isinstance(target, Gpu):
        return HostCall(on_host, (x,), schedule)
    problem = sort_problem(operation, x.dtype, x.size, bool(descending))
    # A maximum's tuning sample has many distinct values, as a sort's needs.
    return GpuCall(target, problem, on_host, (x,), schedule, operator="max")


def sort_problem(operation: Operation, dtype: Dtype, length: int, descending: bool) -> Sort:
    _check_real(dtype)
    check_held(dtype)
    return Sort(operation, name_of(dtype), length, descending)


def _check_real(dtype: Dtype) -> None:
    if dtype.kind not in "biuf":
        raise TypeError(
            f"x must hold real numbers or bools, not {dtype}; sort by a real key, such as x.real "
            "or abs(x), or use numpy.sort"
        )
