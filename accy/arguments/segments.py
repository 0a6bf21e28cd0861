"""Segments that have been checked, and the numbers that go with ids."""

import numpy as np

from accy.arguments.placement import on_host
from accy.arguments.sizes import as_extent
from accy.errors import DeviceLimitExceeded
from accy.primitives.primitive import MAX_LENGTH
from accy.runtime.arrays import Array
from accy.runtime.devices import gpu_of


class Prepared:
    """Private copies of offsets and an order. Segment i has the rows `order[offsets[i]:...]`."""

    def __init__(
        self,
        offsets: Array,
        order: Array | None,
        rows: int | None,
        *,
        rising: bool,
        covers: bool,
        ids: Array | None = None,
    ) -> None:
        """With `rows` of None, the offsets are clipped to those of each call.

        The CPU may also keep `ids`, as reading rows in turn is quicker than through the order.
        """
        self._ids = ids
        self._offsets, self._order, self._rows, self._gpu = offsets, order, rows, gpu_of(offsets)
        self._rising, self._covers = rising, covers
        dtypes = offsets.dtype, order is None or order.dtype, ids is None
        self._traits = rows, self._gpu, offsets.size, dtypes, rising, covers


def check_one_way(offsets: object, segment_ids: object, num_segments: object) -> None:
    if (offsets is None) == (segment_ids is None):
        raise TypeError("give exactly one of offsets and segment_ids")
    if offsets is not None and num_segments is not None:
        raise TypeError("num_segments goes with segment_ids; leave it out when giving offsets")


def accept_count(num_segments: object) -> int:
    num_segments = on_host(num_segments, "num_segments")
    if isinstance(num_segments, np.ndarray) and not num_segments.ndim:
        num_segments = num_segments.item()
    if isinstance(num_segments, bool | np.ndarray) or not hasattr(num_segments, "__index__"):
        raise TypeError(f"num_segments must be an integer or None, not {num_segments!r}")
    count = as_extent(num_segments)
    if count < 0:
        raise ValueError(f"num_segments must be at least 0, not {count}")
    if count > MAX_LENGTH:
        raise DeviceLimitExceeded(
            f"num_segments is {count:,}, past the limit of {MAX_LENGTH:,}; number the segments "
            "densely, with numpy.unique(ids, return_inverse=True)"
        )
    return count
