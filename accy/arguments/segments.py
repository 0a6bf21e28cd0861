"""Checks the three ways to give segments: offsets, ids, or what `accy.segments` has made."""

from typing import Any

from accy.arguments.call import Call
from accy.arguments.ids import Ids, accept_ids
from accy.arguments.offsets import Grouping, group_by_offsets
from accy.model.device import Device, Gpu
from accy.runtime.devices import backend_of
from accy.runtime.execution import decide


class Held:
    """Private copies of offsets and an order, which have been checked once."""

    def __init__(self, grouping: Grouping, rows: int | None, gpu: Gpu | None) -> None:
        """With `rows` of None, the offsets are clipped to those of each call."""
        self._grouping, self._rows, self._gpu = grouping, rows, gpu
        offsets, order, ordered, covers, _ = grouping
        dtypes = offsets.dtype, order is None or order.dtype
        self._traits = rows, gpu, offsets.size, dtypes, ordered, covers
        self._placed: dict[Device, Grouping] = {}  # Arrays on the host are uploaded only once.

    def _for_call(self, call: Call, rows: int) -> Grouping:
        if self._rows not in (rows, None):
            raise ValueError(
                f"the segments were made for {self._rows:,} rows, and there are {rows:,}; make "
                "them again with accy.segments"
            )
        if self._gpu is not None and call.chunker:
            offsets, order = (
                a if a is None else call.accept(a, "offsets") for a in self._grouping[:2]
            )
            return self._grouping._replace(offsets=offsets, order=order)
        if self._gpu is not None:
            call.accept(self._grouping.offsets, "offsets")
        if self._gpu is not None or not isinstance(gpu := call.device, Gpu):
            return self._grouping
        return self._placed.get(gpu) or decide(lambda: self._upload(gpu), assumed=self._grouping)

    def _upload(self, gpu: Gpu) -> Grouping:
        offsets, order = (
            array
            if array is None
            else backend_of(gpu).upload(array.astype("uint32"), blocking=True)
            for array in self._grouping[:2]
        )
        self._placed[gpu] = self._grouping._replace(offsets=offsets, order=order)
        return self._placed[gpu]


def check_one_way(offsets: Any, segment_ids: Any, num_segments: Any) -> None:
    if (offsets is None) == (segment_ids is None):
        raise TypeError("give exactly one of offsets and segment_ids")
    if offsets is not None and num_segments is not None:
        raise TypeError("num_segments goes with segment_ids; leave it out when giving offsets")


def accept_segments(
    call: Call,
    rows: int,
    mode: object,
    offsets: Any,
    segment_ids: Any,
    num_segments: Any,
) -> Grouping | Ids:
    if segment_ids is not None:
        return accept_ids(call, segment_ids, rows, num_segments, mode)
    return group(call, rows, mode, offsets)


def group(call: Call, rows: int, mode: object, offsets: Any) -> Grouping:
    if not isinstance(offsets, Held):
        return group_by_offsets(call, offsets, rows, mode)
    if not isinstance(mode, str) or mode not in ("raise", "clip", "drop"):
        raise ValueError(f"mode must be 'raise', 'clip' or 'drop', not {mode!r}")
    return offsets._for_call(call, rows)
