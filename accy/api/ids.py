"""Checks `segment_ids` and `num_segments`, on the host or where the ids are resident."""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from accy.api.call import run_plan
from accy.api.dtypes import name_of
from accy.api.placement import accept_beside
from accy.errors import DeviceLimitExceeded
from accy.model.device import Device, Gpu
from accy.ops.problem import MAX_LENGTH
from accy.ops.segment import SegmentReduction
from accy.runtime import planner
from accy.runtime.devices import backend_of


@dataclass(slots=True)
class Ids:
    array: Any  # Resident; or else uint32, with `segments` for each id that is out of range.
    segments: int
    dropping: bool

    @property
    def dtype(self) -> str:
        return name_of(self.array.dtype)


def accept_ids(value: Any, rows: int, num_segments: Any, mode: object, device: Device) -> Ids:
    if not isinstance(mode, str) or mode not in ("raise", "drop"):
        raise ValueError(f"with segment_ids, mode must be 'raise' or 'drop', not {mode!r}")
    ids, home = accept_beside(value, "segment_ids", device)
    if ids.shape != (rows,):
        raise ValueError(
            f"segment_ids must be 1-D, with an id for each of the {rows:,} rows of x, not of shape "
            f"{ids.shape}; CSR offsets belong in offsets="
        )
    if ids.dtype.kind not in "iu":
        if home is not None or rows:  # NumPy makes [] float64.
            raise TypeError(
                f"segment_ids must be integers, not {ids.dtype}; convert it with "
                "segment_ids.astype(np.int64)"
            )
        ids = ids.astype(np.uint32)
    segments = _count(ids, home) if num_segments is None else _given_count(num_segments)
    if home is not None:
        return Ids(ids, segments, mode == "drop")
    if mode == "raise":
        check_range(ids, segments)
    keys = ids.astype(np.uint32)
    if mode == "drop":
        keys[(ids < 0) | (ids >= segments)] = segments
    return Ids(keys, segments, mode == "drop")


def check_range(ids: NDArray[Any], segments: int) -> None:
    if ids.size and (ids.min() < 0 or ids.max() >= segments):
        row = int(((ids < 0) | (ids >= segments)).argmax())
        raise ValueError(
            f"segment_ids[{row}] is {ids[row]}, but ids must be at least 0 and less than "
            f"num_segments = {segments}. To leave such rows out, pass mode='drop'"
        )


def _given_count(num_segments: Any) -> int:
    if isinstance(num_segments, bool) or not hasattr(num_segments, "__index__"):
        raise TypeError(f"num_segments must be an integer or None, not {num_segments!r}")
    count = operator.index(num_segments)
    if count < 0:
        raise ValueError(f"num_segments must be at least 0, not {count}")
    if count > MAX_LENGTH:
        raise DeviceLimitExceeded(
            f"num_segments is {count:,}, past the limit of {MAX_LENGTH:,}; number the segments "
            "densely, with numpy.unique(ids, return_inverse=True)"
        )
    return count


def _count(ids: Any, home: Gpu | None) -> int:
    """The largest id plus one."""
    if ids.size == 0:
        return 0
    if home is None:
        largest = int(ids.max())
    else:
        name = name_of(ids.dtype)
        plan = planner.plan(SegmentReduction("max", name, name, "uint32", ids.size, 1), home)
        (maxima,) = run_plan(plan, home, (ids, np.array([0, ids.size], np.uint32)))
        largest = int(backend_of(home).download(maxima)[0])
    if largest >= MAX_LENGTH:
        raise DeviceLimitExceeded(
            f"segment_ids holds {largest:,}, which is past the limit of {MAX_LENGTH:,} segments; "
            "pass num_segments= with mode='drop', or number the segments densely"
        )
    return max(largest + 1, 0)
