"""A plan's scratch as one allocation, of which one memset clears all that must start zeroed."""

from __future__ import annotations

from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from accy.model.plan import Plan, PlannedBuffer

if TYPE_CHECKING:
    from cupy import ndarray
    from cupy.cuda import MemoryPointer

_ALIGNMENT = 256


class Layout(NamedTuple):
    buffers: tuple[PlannedBuffer, ...]
    offsets: list[int]
    zeroed_bytes: int  # The buffers that must start zeroed come first.
    nbytes: int
    # Whether the buffers are the plan's results. They are if it has no scratch and several zeroed
    # results, so that one memset clears them.
    holds_results: bool


def lay_out(plan: Plan) -> Layout:
    holds_results = not plan.intermediates and sum(each.zeroed for each in plan.results) > 1
    buffers = plan.results if holds_results else plan.intermediates
    offsets, ends = [0] * len(buffers), [0]
    for zeroed in (True, False):
        end = ends[-1]
        for position, buffer in enumerate(buffers):
            if buffer.zeroed == zeroed:
                offsets[position], end = end, end - (-buffer.nbytes // _ALIGNMENT) * _ALIGNMENT
        ends.append(end)
    return Layout(buffers, offsets, ends[1], ends[2], holds_results)


def allocate(cupy: ModuleType, layout: Layout) -> list[ndarray | MemoryPointer]:
    """The layout's buffers: arrays if they are results, and else pointers, which are cheaper."""
    whole = cupy.empty(layout.nbytes, np.uint8)
    if layout.zeroed_bytes:
        whole.data.memset_async(0, layout.zeroed_bytes)  # On the current stream.
    if not layout.holds_results:
        return [whole.data + offset for offset in layout.offsets]
    return [
        whole[offset : offset + buffer.nbytes].view(buffer.type)
        for buffer, offset in zip(layout.buffers, layout.offsets, strict=True)
    ]
