"""Segments that have been checked, and the numbers that go with ids."""

from typing import Literal

import numpy as np

from accy.arguments.placement import on_host
from accy.arguments.sizes import as_extent
from accy.errors import DeviceLimitExceeded
from accy.primitives.primitive import MAX_LENGTH
from accy.runtime.arrays import Array
from accy.runtime.devices import gpu_of

Part = Literal["_offsets", "_order", "_ids", "_run_offsets", "_run_ids"]


class Prepared:
    """Private copies of offsets and an order. Segment i has the rows `order[offsets[i]:...]`.

    The CPU keeps unsorted ids instead, and sorts them when a call first needs that. Most reductions
    never do, as reading rows in turn is quicker than through an order. If each segment is one run
    of rows, it keeps those too, so that scans need no order either.
    """

    _labels: object = None  # Those of the ids or keys; see labels.py.

    def __init__(
        self,
        count: int,
        rows: int | None,
        *,
        in_order: tuple[Array, Array | None] | None = None,
        ids: Array | None = None,
        runs: tuple[Array, Array] | None = None,
        rising: bool = True,
        covers: bool,
    ) -> None:
        """`in_order` is the offsets and the order. With `rows` of None, each call clips those.

        `runs` is the offsets of the runs, and the segment that each is.
        """
        self._run_offsets, self._run_ids = runs and runs[0], runs and runs[1]
        self._count, self._rows, self._in_order, self._ids = count, rows, in_order, ids
        self._rising, self._covers, self._gpu = rising, covers, in_order and gpu_of(in_order[0])
        arrays = (ids,) if ids is not None or not in_order else in_order
        dtypes = tuple(each is None or each.dtype for each in arrays)
        self._traits = rows, self._gpu, count, dtypes, rising, covers, runs is None

    @property
    def _offsets(self) -> Array:
        return (self._in_order or self._sort())[0]

    @property
    def _order(self) -> Array | None:
        return (self._in_order or self._sort())[1]

    @property
    def _parts(self) -> tuple[Part, ...]:
        """Those that take no work."""
        own: tuple[Part, ...] = () if self._ids is None else ("_ids", "_run_offsets", "_run_ids")
        return ("_offsets", "_order", *own) if self._in_order else own

    def _sort(self) -> tuple[Array, Array | None]:
        raise NotImplementedError


class OfAFrontEnd:
    """Segments that hold another library's arrays."""

    def _plain(self) -> Prepared:
        raise NotImplementedError


def plain_segments(value: object) -> object:
    """Anything but a front end's Segments stays as it is."""
    return value._plain() if isinstance(value, OfAFrontEnd) else value


def check_one_way(offsets: object, segment_ids: object, num_segments: object) -> None:
    if isinstance(offsets, int | float) and segment_ids is not None:
        raise TypeError(
            f"offsets is {offsets}, and segment_ids is given too; name what follows x, as q= or k="
        )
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
