"""Segment reductions."""

from typing import Any, Literal, SupportsIndex

from numpy.typing import DTypeLike

from accy.api.naming import public
from accy.api.placement import DeviceLike
from accy.api.reduction import check_reduction
from accy.api.repeats import run
from accy.model.schedule import Schedule

Mode = Literal["raise", "clip", "drop"]


@public
def segment_sum(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    mode: Mode = "raise",
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Any:
    """The sum of each segment `x[offsets[i]:offsets[i + 1]]` along axis 0. An empty one is 0.

    With `mode="raise"`, the offsets must start at 0, never decrease, and end at `len(x)`.
    `mode="clip"` takes any offsets and clips them to the rows; on CUDA it does not synchronise.

    `segment_ids` instead gives each row's segment, in any order. `num_segments` defaults to the
    largest id plus one. An id out of range raises, or with `mode="drop"` its row is left out.

    The result is `out`, or else is where `x` is: a NumPy, CuPy or Vulkan array.
    """
    return run(
        check_reduction,
        "sum",
        x,
        offsets,
        segment_ids,
        num_segments,
        dtype,
        out,
        mode,
        device,
        schedule,
    )


@public
def segment_mean(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    mode: Mode = "raise",
    fill: complex | None = None,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Any:
    """The mean of each segment, as `segment_sum` gives the sum. An empty one is `fill`, or NaN."""
    return run(
        check_reduction,
        "mean",
        x,
        offsets,
        segment_ids,
        num_segments,
        dtype,
        out,
        mode,
        device,
        schedule,
        fill,
    )


@public
def segment_min(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: SupportsIndex | None = None,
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
    return run(
        check_reduction,
        "min",
        x,
        offsets,
        segment_ids,
        num_segments,
        dtype,
        out,
        mode,
        device,
        schedule,
        fill,
    )


@public
def segment_max(
    x: Any,
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: SupportsIndex | None = None,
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
    return run(
        check_reduction,
        "max",
        x,
        offsets,
        segment_ids,
        num_segments,
        dtype,
        out,
        mode,
        device,
        schedule,
        fill,
    )
