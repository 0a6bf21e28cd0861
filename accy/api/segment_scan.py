"""Prefix sums within segments."""

import math
from functools import partial
from typing import Any, Literal

from numpy.typing import DTypeLike

from accy.api.call import Call, GpuCall, HostCall
from accy.api.dtypes import Dtype, problem_in, result_dtype
from accy.api.naming import public
from accy.api.offsets import accept_offsets, accept_rows
from accy.api.out import accept_out, dtype_of
from accy.api.placement import DeviceLike, choose_device
from accy.api.repeats import run
from accy.host import segment_scan as host
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.ops.problem import Problem
from accy.ops.segment_scan import SegmentScan


@public
def segment_cumsum(
    x: Any,
    offsets: Any,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    dtype: DTypeLike | None = None,
    out: Any = None,
    mode: Literal["raise", "clip"] = "raise",
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Any:
    """`cumsum` along axis 0 of each segment `x[offsets[i]:offsets[i + 1]]`, in the shape of `x`.

    The modes are those of `segment_sum`. With `mode="clip"`, a row in no segment gives 0, and
    offsets that decrease give unspecified values.
    """
    return run(
        check_segment_scan, x, offsets, exclusive, reverse, dtype, out, mode, device, schedule
    )


def check_segment_scan(
    x: Any,
    offsets: Any,
    exclusive: bool,
    reverse: bool,
    dtype: DTypeLike | None,
    out: Any,
    mode: str,
    device: DeviceLike,
    schedule: object,
) -> Call:
    x, home = accept_rows(x)
    target = choose_device(device, home)
    offsets = accept_offsets(offsets, x.shape[0], mode, target)
    output = accept_out(out, x.shape, target, home)
    result = result_dtype("sum", x.dtype, dtype, dtype_of(output))
    flags = bool(exclusive), bool(reverse)
    on_host = partial(host.cumsum, result, *flags)
    if not isinstance(target, Gpu):
        return HostCall(on_host, (x, offsets.array), schedule, output)
    return GpuCall(
        target,
        segment_scan_problem(x.shape, x.dtype, result, offsets.dtype, offsets.segments, *flags),
        on_host,
        (x, offsets.array),
        schedule,
        offsets.check,
        shape=x.shape,
        dtype=result,
        out=output,
        workloads=lambda: offsets.workloads()[1:],  # The caller's may decrease, and have no answer.
    )


def segment_scan_problem(
    shape: tuple[int, ...],
    dtype: Dtype,
    result: Dtype,
    offsets_dtype: str,
    segments: int,
    exclusive: bool = False,
    reverse: bool = False,
) -> Problem:
    def make(source: str, target: str, parts: int) -> Problem:
        sizes = shape[0], segments, math.prod(shape[1:]) * parts
        return SegmentScan(source, target, offsets_dtype, *sizes, exclusive, reverse)

    return problem_in("sum", dtype, result, make)
