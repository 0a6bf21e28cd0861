"""Prefix sums."""

import operator
from functools import partial
from typing import Any

from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from accy.api.call import Call, GpuCall, HostCall
from accy.api.dtypes import name_of, sum_dtype
from accy.api.naming import public
from accy.api.placement import DeviceLike, accept, choose_device
from accy.host import scan as host
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.ops.scan import Scan


@public
def cumsum(
    x: Any,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Any:
    """The prefix sums of `x`, flattened, as `numpy.cumsum` gives them.

    Bools and integers sum as 64 bits, unless `dtype` names another 32-bit or 64-bit integer.
    With `exclusive`, the sums start from 0, and each element is left out of its own.
    The result is where `x` is: a NumPy, CuPy or Vulkan array.

    An axis of an array with several, `out` and `reverse` raise NotImplementedError.
    """
    return check_cumsum(x, axis, dtype, out, exclusive, reverse, device, schedule).run()


def check_cumsum(
    x: Any,
    axis: int | None,
    dtype: DTypeLike | None,
    out: Any,
    exclusive: bool,
    reverse: bool,
    device: DeviceLike,
    schedule: object,
) -> Call:
    x, home = accept(x, "x")
    if axis is not None:
        if isinstance(axis, bool) or not hasattr(axis, "__index__"):
            raise TypeError(f"axis must be an integer or None, not {axis!r}")
        normalize_axis_index(operator.index(axis), max(x.ndim, 1), "accy.cumsum")
        if x.ndim > 1:
            raise NotImplementedError(
                f"an axis of a {x.ndim}-D array is not supported; axis=None scans it flattened"
            )
    if out is not None:
        raise NotImplementedError("out= is not supported; use the array that is returned")
    if reverse:
        raise NotImplementedError("reverse=True is not supported; scan x[::-1] instead")
    target = choose_device(device, home)
    result = sum_dtype(x.dtype, dtype, target)
    on_host = partial(host.cumsum, result=result, exclusive=exclusive)
    if not isinstance(target, Gpu):
        return HostCall(on_host, (x,), schedule)
    problem = Scan("sum", name_of(x.dtype), name_of(result), x.size, bool(exclusive))
    return GpuCall(target, problem, on_host, (x,), schedule)
