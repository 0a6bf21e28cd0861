"""Prefix scans."""

from functools import partial
from typing import Any, SupportsIndex

from numpy.typing import DTypeLike

from accy.api.axis import axis_or_none, lines_of
from accy.api.call import Call, GpuCall, HostCall
from accy.api.dtypes import Dtype, problem_in, result_dtype, spoils_identity
from accy.api.naming import public
from accy.api.out import accept_out, dtype_of
from accy.api.placement import DeviceLike, accept, choose_device
from accy.api.repeats import run
from accy.host import scan as host
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.ops.axis_scan import AxisScan
from accy.ops.problem import Problem
from accy.ops.scan import Scan


@public
def cumsum(
    x: Any,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Any:
    """The prefix sums of `x` along an axis, or of all of it flattened, as `numpy.cumsum`.

    With `exclusive`, the sums start from 0, and each element is left out of its own. With
    `reverse`, they run from the end: [1, 2, 3] gives [6, 5, 3].
    The result is `out`, or else is where `x` is: a NumPy, CuPy or Vulkan array.
    """
    return run(check_scan, "sum", x, axis, dtype, out, exclusive, reverse, device, schedule)


@public
def cumprod(
    x: Any,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Any:
    """The prefix products of `x`, as `numpy.cumprod`. The arguments are those of `cumsum`."""
    return run(check_scan, "prod", x, axis, dtype, out, exclusive, reverse, device, schedule)


@public
def cummax(
    x: Any,
    axis: SupportsIndex | None = None,
    out: Any = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Any:
    """The running maximum of `x`, in its dtype. A NaN spreads to all that follows.

    The arguments are those of `cumsum`. `exclusive` starts from -inf, or the dtype's least value.
    """
    return run(check_scan, "max", x, axis, None, out, exclusive, reverse, device, schedule)


@public
def cummin(
    x: Any,
    axis: SupportsIndex | None = None,
    out: Any = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Any:
    """The running minimum of `x`, as `cummax` gives the maximum."""
    return run(check_scan, "min", x, axis, None, out, exclusive, reverse, device, schedule)


@public
def cumulative_sum(
    x: Any,
    /,
    *,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    include_initial: bool = False,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Any:
    """`numpy.cumulative_sum`: `cumsum`, but an array of several axes must name one.

    `include_initial` puts a 0 first, which turns counts into CSR offsets.
    """
    return run(check_cumulative_sum, x, axis, dtype, out, include_initial, device, schedule)


def check_cumulative_sum(
    x: Any,
    axis: SupportsIndex | None,
    dtype: DTypeLike | None,
    out: Any,
    include_initial: bool,
    device: DeviceLike,
    schedule: object,
) -> Call:
    x, _ = accept(x, "x")
    if axis is None and x.ndim > 1:
        raise ValueError(f"x has {x.ndim} axes, so axis is needed; accy.cumsum flattens instead")
    return check_scan("sum", x, axis, dtype, out, False, False, device, schedule, include_initial)


def check_scan(
    operator: str,
    x: Any,
    axis: SupportsIndex | None,
    dtype: DTypeLike | None,
    out: Any,
    exclusive: bool,
    reverse: bool,
    device: DeviceLike,
    schedule: object,
    initial: bool | None = None,
) -> Call:
    x, home = accept(x, "x")
    name = f"cum{operator}" if initial is None else "cumulative_sum"
    axis = axis_or_none(axis, max(x.ndim, 1), name)
    lines, flags = lines_of(x.shape, axis), (bool(exclusive), bool(reverse), bool(initial))
    shape: tuple[int, ...] = (lines[1] + bool(initial),)
    if axis is not None:
        shape = (*x.shape[:axis], *shape, *x.shape[axis + 1 :])

    target = choose_device(device, home)
    output = accept_out(out, shape, target, home)
    result = result_dtype(operator, x.dtype, dtype, dtype_of(output))
    if exclusive and spoils_identity(operator, result, dtype_of(output)):
        raise TypeError(
            f"an exclusive scan starts from the identity of {result}, which out cannot hold; make "
            f"out {result}, or cast x first"
        )
    on_host = partial(host.scan, operator, lines, shape, result, *flags)
    if not isinstance(target, Gpu):
        return HostCall(on_host, (x,), schedule, output)
    problem = scan_problem(operator, x.dtype, result, lines, *flags)
    return GpuCall(
        target,
        problem,
        on_host,
        (x,),
        schedule,
        shape=shape,
        dtype=result,
        out=output,
        operator=operator,
    )


def scan_problem(
    operator: str,
    dtype: Dtype,
    result: Dtype,
    lines: tuple[int, int, int],
    exclusive: bool = False,
    reverse: bool = False,
    initial: bool = False,
) -> Problem:
    """`lines` is the array as (outer, length, inner)."""
    outer, length, inner = lines
    if length == 1 and not initial:  # Each element is a line, so they may as well be neighbours.
        outer, inner = outer * inner, 1

    def make(source: str, target: str, parts: int) -> Problem:
        if outer == inner == parts == 1 and not reverse and not initial:
            return Scan(operator, source, target, length, exclusive)
        return AxisScan(
            operator, source, target, outer, length, inner * parts, exclusive, reverse, initial
        )

    return problem_in(operator, dtype, result, make)
