"""Checks CSR offsets, on the host or where they are resident."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from accy.arguments.call import Call
from accy.arguments.dtypes import check_integers
from accy.arguments.greatest import read_out
from accy.expressions.dtypes import name_of
from accy.model.device import Device, Gpu
from accy.primitives.segment.ids_on_cpu import Decreases
from accy.primitives.segment.offsets import CheckOffsets
from accy.runtime.devices import backend_of
from accy.runtime.execution import Check
from accy.runtime.planner import is_small


class Grouping(NamedTuple):
    """Segment i has the rows `order[offsets[i]:offsets[i + 1]]`."""

    offsets: Any
    order: Any = None  # None if the rows are in order.
    ordered: bool = True  # Whether the offsets never decrease, once the checks have passed.
    covers: bool = True  # Whether every row is in a segment.
    checks: Sequence[tuple[str, Check]] = ()

    @property
    def segments(self) -> int:
        return int(self.offsets.size) - 1


def as_offsets(call: Call, value: Any, mode: object) -> Any:
    if not isinstance(mode, str) or mode not in ("raise", "clip"):
        raise ValueError(f"with offsets, mode must be 'raise' or 'clip', not {mode!r}")
    offsets = call.accept(value, "offsets")
    if offsets.ndim != 1 or offsets.size == 0:
        raise ValueError(
            f"offsets must be 1-D, with one more entry than there are segments, not of shape "
            f"{offsets.shape}; [0] gives no segments"
        )
    check_integers(offsets.dtype, "offsets")
    return offsets


def group_by_offsets(call: Call, value: Any, rows: int, mode: object) -> Grouping:
    offsets, is_checked = as_offsets(call, value, mode), mode == "raise"
    if call.on_cpu or not isinstance(offsets, np.ndarray):
        check = partial(_check_on_cpu if call.on_cpu else _check_on_gpu, call.device, rows)
        return Grouping(offsets, None, is_checked, is_checked, [("offsets", check)] * is_checked)
    if is_checked:
        _check(offsets, rows)
    else:
        offsets = offsets.clip(0, min(rows, np.iinfo(offsets.dtype).max))
    ordered = is_checked or not decreases(offsets, rows)
    # Rows that would not fit have been refused.
    return Grouping(offsets.astype(np.uint32), None, ordered, is_checked)


def decreases(offsets: NDArray[Any], rows: int) -> bool:
    """Once they are clipped. It takes little memory, as they may be in a file."""
    most, step = min(rows, np.iinfo(offsets.dtype).max), 2**20
    parts = (offsets[k : k + step + 1].clip(0, most) for k in range(0, offsets.size, step))
    return any((part[1:] < part[:-1]).any() for part in parts)


def _check_on_gpu(gpu: Device, rows: int, offsets: Any) -> None:
    check = CheckOffsets("check_offsets", name_of(offsets.dtype))
    if np.count_nonzero(read_out(check, gpu, offsets, rows=rows, segments=offsets.size - 1)):
        assert isinstance(gpu, Gpu)
        _check(backend_of(gpu).download(offsets), rows)


def _check_on_cpu(cpu: Device, rows: int, offsets: NDArray[Any]) -> None:
    if is_small(offsets.size):
        has_fault = np.count_nonzero(offsets[1:] < offsets[:-1])
    else:
        check = Decreases("check_offsets", name_of(offsets.dtype))
        (has_fault,) = read_out(check, cpu, offsets, count=offsets.size, limit=rows + 1)
    if has_fault or offsets.item(0) or offsets.item(-1) != rows:
        _check(offsets, rows)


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
            f"decrease, and end at len(x) = {rows}. {' '.join(_ways_out(offsets, rows))}"
        )


def _ways_out(offsets: NDArray[Any], rows: int) -> list[str]:
    """One for each thing that such numbers could be meant as."""
    first, last, ways = int(offsets[0]), int(offsets[-1]), []
    in_order, as_list = not (offsets[1:] < offsets[:-1]).any(), "accy.to_numpy(offsets).tolist()"
    if in_order and first > 0 and rows in (last - first, last):
        ways.append(
            f"If x holds only the rows from {first} on, as flatten() gives of a slice of an Arrow "
            f"list array, pass accy.to_numpy(offsets) - {first}."
        )
    elif in_order and last > rows:
        ways.append(
            "If x is flatten() of an Arrow list array, whose null lists may span rows, pass "
            "accy.cumulative_sum(lists.value_lengths().fill_null(0), include_initial=True)."
        )
    if in_order and first == 0 and last < rows:
        ways.append(f"If they are only the segments' starts, pass [*{as_list}, {rows}].")
    if in_order and first > 0 and last == rows:
        ways.append(f"If they are only the segments' ends, pass [0, *{as_list}].")
    if offsets.min() >= 0 and offsets.sum() == rows:
        ways.append("If they are lengths, pass accy.cumulative_sum(offsets, include_initial=True).")
    ways.append("If they are ids, one for each row, they belong in segment_ids=.")
    if in_order and first >= 0 and last <= rows:  # Clipping any others would change segments.
        ways.append(
            "Only if x has rows that are in no segment, pass mode='clip' to leave them out."
        )
    elif not in_order:
        ways.append("Only if the segments are meant to overlap, reduce them with mode='clip'.")
    return ways
