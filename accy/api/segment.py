"""Segment reductions."""

from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from accy.api.arrays import to_numpy
from accy.api.call import Call, GpuCall, HostCall
from accy.api.dtypes import name_of, sum_dtype
from accy.api.naming import public
from accy.api.offsets import accept_offsets, check_on_device, check_on_host, clipped
from accy.api.placement import DeviceLike, accept, choose_device
from accy.host import segment as host
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.ops.segment import SegmentReduction


@public
def segment_sum(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    mode: Literal["raise", "clip"] = "raise",
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Any:
    """The sum of each segment `x[offsets[i]:offsets[i + 1]]` of a 1-D array. An empty one is 0.

    With `mode="raise"`, the offsets must start at 0, never decrease, and end at `len(x)`.
    `mode="clip"` takes any offsets and clips them to the rows; on CUDA it does not synchronise.
    Dtypes are as in `cumsum`. The result is where `x` is: a NumPy, CuPy or Vulkan array.

    Trailing axes, `segment_ids` and `out` raise NotImplementedError.
    """
    return check_segment_sum(
        x, offsets, segment_ids, num_segments, dtype, out, mode, device, schedule
    ).run()


def check_segment_sum(
    x: Any,
    offsets: Any,
    segment_ids: Any,
    num_segments: int | None,
    dtype: DTypeLike | None,
    out: Any,
    mode: str,
    device: DeviceLike,
    schedule: object,
) -> Call:
    _check_form(offsets, segment_ids, num_segments, out, mode)
    x, home = accept(x, "x")
    if x.ndim == 0:
        raise ValueError("x must have an axis to reduce along, and is 0-d; use x.reshape(1)")
    if x.ndim > 1:
        raise NotImplementedError(
            f"x of shape {x.shape} is not supported, as it must be 1-D; reduce each column apart"
        )
    target = choose_device(device, home)
    result = sum_dtype(x.dtype, dtype, target)
    offsets, offsets_home = accept_offsets(offsets, target)
    rows, ordered, check = x.size, mode == "raise", None

    if offsets_home is not None:
        check = partial(check_on_device, offsets, rows, offsets_home) if ordered else None
    elif ordered:
        check_on_host(offsets, rows)
    else:
        offsets = clipped(offsets, rows)
        ordered = not (offsets[1:] < offsets[:-1]).any()

    on_host = partial(host.segment_sum, result=result)
    if not isinstance(target, Gpu):
        return HostCall(on_host, (x, offsets), schedule)
    if offsets_home is None:
        offsets = offsets.astype(np.uint32)  # The planner refuses rows that would not fit.
    types = name_of(x.dtype), name_of(result), name_of(offsets.dtype)
    problem = SegmentReduction("sum", *types, rows, offsets.size - 1, ordered)
    workloads = partial(_workloads, offsets, rows)
    return GpuCall(target, problem, on_host, (x, offsets), schedule, check, workloads=workloads)


def _workloads(resident_or_not: Any, rows: int) -> list[tuple[NDArray[Any], ...]]:
    """A tuning key cannot see lengths, so a winner must suit Zipf's and one huge segment too."""
    offsets = clipped(to_numpy(resident_or_not), rows)
    zipf = np.append(0.0, np.random.default_rng(0).zipf(2, offsets.size - 1).cumsum())
    huge = np.arange(offsets.size) >= offsets.size / 2
    last = min(rows, np.iinfo(offsets.dtype).max)
    skewed = [(ends / max(ends[-1], 1) * last).astype(offsets.dtype) for ends in (zipf, huge)]
    return [(each,) for each in (offsets, *skewed)]


def _check_form(
    offsets: object, segment_ids: object, num_segments: object, out: object, mode: object
) -> None:
    if (offsets is None) == (segment_ids is None):
        raise TypeError("give exactly one of offsets and segment_ids")
    if segment_ids is not None:
        raise NotImplementedError(
            "segment_ids= is not supported; sort x by id, and pass offsets: 0, then the cumsum "
            "of each id's count"
        )
    if num_segments is not None:
        raise TypeError("num_segments goes with segment_ids; leave it out when giving offsets")
    if out is not None:
        raise NotImplementedError("out= is not supported; use the array that is returned")
    if not isinstance(mode, str) or mode not in ("raise", "clip"):
        raise ValueError(f"with offsets, mode must be 'raise' or 'clip', not {mode!r}")
