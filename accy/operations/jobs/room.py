"""Decides, from fixed limits alone, that a call on host arrays is better made in chunks."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from accy.arguments.call import Call
from accy.arguments.out import Out
from accy.errors import TooLarge
from accy.runtime.execution import Layout

_LARGEST_COPY = 2**28  # In bytes, on the CPU.


def check_room(
    call: Call, operands: Mapping[str, Any], layouts: Sequence[Layout], out: Out | None
) -> None:
    """Its error makes the operation stream. A buffer's own limit is left to the planner."""
    if call.chunks or not call.from_host:
        return
    arrays = [each for each in operands.values() if isinstance(each, np.ndarray)]
    results = sum(math.prod(shape) * dtype.itemsize for shape, dtype in layouts)
    if not call.on_cpu:
        # The other half is for scratch, as in a sort of the ids, and for the driver.
        is_past = results + sum(each.nbytes for each in arrays) > call.gpu.memory_bytes // 2
    elif out is not None and results > _LARGEST_COPY:
        is_direct = out.array.flags.carray and out.array.dtype == layouts[0].dtype
        is_past = not is_direct or any(np.may_share_memory(out.array, each) for each in arrays)
    else:
        is_past = False
    if is_past:
        raise TooLarge(f"the arrays need more room than {call.device} has for one call")
