"""Segment reductions."""

import math
from functools import partial
from typing import Any, Literal

from numpy.typing import DTypeLike, NDArray

from accy.api.call import Call, GpuCall, HostCall
from accy.api.dtypes import Dtype, problem_in, result_dtype
from accy.api.fill import accept_fill, as_words
from accy.api.naming import public
from accy.api.offsets import accept_offsets, accept_rows
from accy.api.out import accept_out, dtype_of
from accy.api.placement import DeviceLike, choose_device
from accy.host import segment as host
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.ops.problem import Problem
from accy.ops.segment import SegmentReduction

Mode = Literal["raise", "clip"]


@public
def segment_sum(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    mode: Mode = "raise",
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Any:
    """The sum of each segment `x[offsets[i]:offsets[i + 1]]` along axis 0. An empty one is 0.

    With `mode="raise"`, the offsets must start at 0, never decrease, and end at `len(x)`.
    `mode="clip"` takes any offsets and clips them to the rows; on CUDA it does not synchronise.
    The result is `out`, or else is where `x` is: a NumPy, CuPy or Vulkan array.
    """
    return check_reduction(
        "sum", x, offsets, segment_ids, num_segments, dtype, out, mode, device, schedule
    ).run()


@public
def segment_mean(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    mode: Mode = "raise",
    fill: complex | None = None,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Any:
    """The mean of each segment, as `segment_sum` gives the sum. An empty one is `fill`, or NaN."""
    return check_reduction(
        "mean", x, offsets, segment_ids, num_segments, dtype, out, mode, device, schedule, fill
    ).run()


@public
def segment_min(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    mode: Mode = "raise",
    fill: complex | None = None,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Any:
    """The least of each segment, as `segment_sum` gives the sum. A NaN wins.

    An empty one is `fill`, or else inf or the dtype's greatest value.
    """
    return check_reduction(
        "min", x, offsets, segment_ids, num_segments, dtype, out, mode, device, schedule, fill
    ).run()


@public
def segment_max(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    mode: Mode = "raise",
    fill: complex | None = None,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Any:
    """The greatest of each segment, as `segment_sum` gives the sum. A NaN wins.

    An empty one is `fill`, or else -inf or the dtype's least value.
    """
    return check_reduction(
        "max", x, offsets, segment_ids, num_segments, dtype, out, mode, device, schedule, fill
    ).run()


def check_reduction(
    operator: str,
    x: Any,
    offsets: Any,
    segment_ids: Any,
    num_segments: int | None,
    dtype: DTypeLike | None,
    out: Any,
    mode: str,
    device: DeviceLike,
    schedule: object,
    fill: Any = None,
) -> Call:
    _check_form(offsets, segment_ids, num_segments)
    x, home = accept_rows(x)
    target = choose_device(device, home)
    offsets = accept_offsets(offsets, x.shape[0], mode, target)
    shape = offsets.segments, *x.shape[1:]
    output = accept_out(out, shape, target, home)
    result = result_dtype(operator, x.dtype, dtype, dtype_of(output))
    fill = accept_fill(fill, operator, result)
    on_host = partial(host.reduce, operator, result, fill)
    if not isinstance(target, Gpu):
        return HostCall(on_host, (x, offsets.array), schedule, output)
    problem = reduction_problem(
        operator, x.shape, x.dtype, result, offsets.dtype, offsets.segments, offsets.ordered, fill
    )
    return GpuCall(
        target,
        problem,
        on_host,
        (x, offsets.array),
        schedule,
        offsets.check_on_device,
        shape=shape,
        dtype=result,
        out=output,
        operator=operator,
        workloads=offsets.workloads,
    )


def reduction_problem(
    operator: str,
    shape: tuple[int, ...],
    dtype: Dtype,
    result: Dtype,
    offsets_dtype: str,
    segments: int,
    ordered: bool,
    fill: NDArray[Any] | None = None,
) -> Problem:
    def make(source: str, target: str, parts: int) -> Problem:
        sizes = shape[0], segments, ordered, math.prod(shape[1:]) * parts
        return SegmentReduction(operator, source, target, offsets_dtype, *sizes, as_words(fill))

    return problem_in(operator, dtype, result, make)


def _check_form(offsets: object, segment_ids: object, num_segments: object) -> None:
    if (offsets is None) == (segment_ids is None):
        raise TypeError("give exactly one of offsets and segment_ids")
    if segment_ids is not None:
        raise NotImplementedError(
            "segment_ids= is not supported; sort x by id, and pass offsets: 0, then the cumsum "
            "of each id's count"
        )
    if num_segments is not None:
        raise TypeError("num_segments goes with segment_ids; leave it out when giving offsets")
