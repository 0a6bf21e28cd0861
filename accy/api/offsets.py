"""Checks CSR offsets, on the host or where they are resident."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from accy.api.arrays import to_numpy
from accy.api.call import Check
from accy.api.dtypes import check_numeric, name_of
from accy.api.placement import accept, accept_beside
from accy.model.device import Device, Gpu
from accy.runtime.devices import backend_of
from accy.runtime.planner import plan_offsets_check


@dataclass(slots=True)
class Offsets:
    array: Any  # Resident; or else within the rows, and in the dtype to upload.
    rows: int
    ordered: bool  # Whether they never decrease, once `check` has passed.
    home: Gpu | None

    @property
    def segments(self) -> int:
        return int(self.array.size) - 1

    @property
    def dtype(self) -> str:
        return name_of(self.array.dtype)

    @property
    def check(self) -> Check | None:
        if self.home is None or not self.ordered:
            return None
        return partial(_check_on_device, self.home, self.dtype, self.rows)

    def workloads(self) -> list[tuple[NDArray[Any], ...]]:
        """A tuning key cannot see lengths: a winner must suit Zipf's and one huge segment too."""
        own = _clipped(to_numpy(self.array), self.rows)
        zipf = np.append(0.0, np.random.default_rng(0).zipf(2, own.size - 1).cumsum())
        huge = np.arange(own.size) >= own.size / 2
        last = min(self.rows, np.iinfo(own.dtype).max)
        skewed = [(ends / max(ends[-1], 1) * last).astype(own.dtype) for ends in (zipf, huge)]
        return [(each,) for each in (own, *skewed)]


def accept_rows(value: Any) -> tuple[Any, Gpu | None]:
    x, home = accept(value, "x")
    check_numeric(x.dtype)
    if x.ndim == 0:
        raise ValueError("x must have an axis to cut into segments, and is 0-d; use x.reshape(1)")
    return x, home


def accept_offsets(value: Any, rows: int, mode: object, device: Device) -> Offsets:
    if not isinstance(mode, str) or mode not in ("raise", "clip"):
        raise ValueError(f"with offsets, mode must be 'raise' or 'clip', not {mode!r}")
    offsets, home = accept_beside(value, "offsets", device)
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
    ordered = mode == "raise"
    if home is not None:
        return Offsets(offsets, rows, ordered, home)
    if ordered:
        _check(offsets, rows)
    else:
        offsets = _clipped(offsets, rows)
        ordered = not (offsets[1:] < offsets[:-1]).any()
    if isinstance(device, Gpu):
        offsets = offsets.astype(np.uint32)  # The planner refuses rows that would not fit.
    return Offsets(offsets, rows, ordered, None)


def _check_on_device(gpu: Gpu, dtype: str, rows: int, offsets: Any) -> None:
    backend, plan = backend_of(gpu), plan_offsets_check(dtype, rows, offsets.size - 1, gpu)
    (verdicts,) = backend.run(plan, [offsets], download=True)
    if np.count_nonzero(verdicts):
        _check(backend.download(offsets), rows)


def _check(offsets: NDArray[Any], rows: int) -> None:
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


def _clipped(offsets: NDArray[Any], rows: int) -> NDArray[Any]:
    return offsets.clip(0, min(rows, np.iinfo(offsets.dtype).max))
