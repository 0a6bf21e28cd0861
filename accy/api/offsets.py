"""Checks CSR offsets, on the host or where they are resident."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from accy.api.dtypes import name_of
from accy.api.placement import accept
from accy.model.device import Device, Gpu
from accy.runtime.devices import backend_of
from accy.runtime.planner import plan_offsets_check


def accept_offsets(value: Any, device: Device) -> tuple[Any, Gpu | None]:
    offsets, home = accept(value, "offsets")
    if home is not None and home != device:
        raise ValueError(
            f"offsets is on {home}, but the call runs on {device}; put x and offsets on one "
            "device with accy.asarray(..., device=...)"
        )
    if offsets.ndim != 1 or offsets.size == 0:
        raise ValueError(
            f"offsets must be 1-D, with one more entry than there are segments, not of shape "
            f"{offsets.shape}; [0] gives no segments"
        )
    if offsets.dtype.kind not in "iu":
        raise TypeError(
            f"offsets must be integers, not {offsets.dtype}; convert it with "
            "offsets.astype(np.int64)"
        )
    return offsets, home


def check_on_host(offsets: NDArray[Any], rows: int) -> None:
    """Raises, naming the first bad position, unless the offsets partition the rows."""
    bad = offsets > rows
    bad[1:] |= offsets[1:] < offsets[:-1]
    bad[0] |= offsets[0] != 0
    bad[-1] |= offsets[-1] != rows
    position = int(bad.argmax())
    if bad[position]:
        raise ValueError(
            f"offsets[{position}] is {offsets[position]}, but offsets must start at 0, never "
            f"decrease, and end at len(x) = {rows}. If these are ids, one for each row, they "
            "belong in segment_ids=. To take any offsets, pass mode='clip'"
        )


def check_on_device(offsets: Any, rows: int, gpu: Gpu) -> None:
    backend = backend_of(gpu)
    plan = plan_offsets_check(name_of(offsets.dtype), rows, offsets.size - 1, gpu)
    (verdicts,) = backend.run(plan, [offsets], download=True)
    if np.count_nonzero(verdicts):
        check_on_host(backend.download(offsets), rows)


def clipped(offsets: NDArray[Any], rows: int) -> NDArray[Any]:
    return offsets.clip(0, min(rows, np.iinfo(offsets.dtype).max))
