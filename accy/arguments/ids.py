"""Checks `segment_ids` and `num_segments`, and turns them into offsets and an order."""

import operator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from accy.arguments.call import Call
from accy.arguments.dtypes import check_integers
from accy.arguments.greatest import greatest, read_out
from accy.arguments.offsets import Grouping
from accy.arguments.placement import on_host
from accy.arguments.results import Array
from accy.errors import DeviceLimitExceeded
from accy.expressions.dtypes import name_of
from accy.expressions.tracing import Value, cast
from accy.model.device import Gpu
from accy.primitives.primitive import MAX_LENGTH, Sizes
from accy.primitives.segment.ids import STRAY, UNSORTED, FillEnds, FindEnds, GroupIds
from accy.primitives.segment.ids_on_cpu import Decreases, SortIds
from accy.runtime.devices import backend_of, gpu_of
from accy.runtime.execution import Layout, decide
from accy.runtime.planner import is_small


class Ids(NamedTuple):
    """Ids that have been accepted, and not yet sorted."""

    array: Any
    segments: int
    dropping: bool


def group_by_ids(call: Call, given: Ids, *, waiting: bool = False) -> Grouping:
    """Unless `waiting` or asked to check, this does not make a CUDA device wait."""
    ids, segments, dropping = given
    sizes = {"rows": ids.size, "segments": segments}
    if call.on_cpu:
        return _group_on_cpu(call, ids, sizes, covers=not dropping)
    if waiting or not dropping or call.gpu.kind != "cuda":
        look = partial(_look, call, call.gpu, ids, sizes, dropping)
        ids, ends = decide(look, assumed=(ids, None))
        if ends is not None:
            (offsets,) = call.step(FillEnds("fill_ends", "uint32"), sizes, {"ends": ends})
            return Grouping(offsets, covers=not dropping)
    grouped = call.step(GroupIds("group_ids", name_of(ids.dtype), dropping), sizes, {"ids": ids})
    return Grouping(*grouped, covers=not dropping)  # type: ignore[misc]


def _group_on_cpu(call: Call, ids: Any, sizes: Sizes, covers: bool) -> Grouping:
    dtype, segments = name_of(ids.dtype), sizes["segments"]
    look = partial(
        read_out, Decreases("ids", dtype), call.device, ids, count=ids.size, limit=segments
    )
    in_order = decide(lambda: not look()[0], assumed=False)
    shapes = [(segments + 1,), *[ids.shape] * (not in_order)]
    layouts = [Layout(shape, np.dtype(np.int64)) for shape in shapes]
    grouped = call.step(SortIds("sort_ids", dtype, in_order), sizes, {"ids": ids}, layouts)
    return Grouping(*grouped, covers=covers)  # type: ignore[misc]


def _look(call: Call, gpu: Gpu, ids: Any, sizes: Sizes, dropping: bool) -> tuple[Any, Any]:
    """The ids; and if they are found to be sorted, the ends of their runs."""
    backend = backend_of(gpu)
    ids = backend.upload(ids) if isinstance(ids, np.ndarray) else ids
    ends, flag = call.step(FindEnds("find_ends", name_of(ids.dtype)), sizes, {"ids": ids})
    (found,) = backend.download(flag)
    if found & STRAY and not dropping:
        _check_range(backend.download(ids), sizes["segments"])
    return ids, None if found & UNSORTED else ends


def accept_ids(call: Call, value: Any, rows: int, num_segments: Any, mode: object) -> Ids:
    """Ids to upload become uint32, with the number of segments for each that is out of range."""
    if not isinstance(mode, str) or mode not in ("raise", "drop"):
        raise ValueError(f"with segment_ids, mode must be 'raise' or 'drop', not {mode!r}")
    ids = call.accept(value, "segment_ids")
    if ids.shape != (rows,):
        raise ValueError(
            f"segment_ids must be 1-D, with an id for each of the {rows:,} rows of x, not of shape "
            f"{ids.shape}; CSR offsets belong in offsets="
        )
    is_resident = not isinstance(ids, np.ndarray)
    if rows or is_resident:  # NumPy makes [] float64.
        check_integers(ids.dtype, "segment_ids")
    segments = _count(call, ids) if num_segments is None else accept_count(num_segments)
    if is_resident:
        return Ids(ids, segments, mode == "drop")
    if call.on_cpu and rows:
        if mode == "raise":
            check_range(call, ids, segments)
        return Ids(ids, segments, mode == "drop")
    if mode == "raise":
        _check_range(ids, segments)
    keys = ids.astype(np.uint32)
    if mode == "drop":
        keys[(ids < 0) | (ids >= segments)] = segments
    return Ids(keys, segments, mode == "drop")


def check_range(call: Call, ids: Array, segments: int) -> None:
    def check() -> bool:
        if not are_in_range(call, ids, segments):
            gpu = gpu_of(ids)
            _check_range(
                np.asarray(ids) if gpu is None else backend_of(gpu).download(ids), segments
            )
        return True

    decide(check, assumed=True)


def are_in_range(call: Call, integers: Array, limit: int) -> bool:
    """Whether all are at least 0 and less than `limit`. It waits for a device that holds them."""
    if not integers.size:
        return True
    if isinstance(integers, np.ndarray) and (is_small(integers.size) or not call.on_cpu):
        return bool(integers.min() >= 0 and integers.max() < limit)
    limit = min(limit, np.iinfo(integers.dtype).max + 1)
    return greatest(integers, call.device, _as_unsigned) < limit


def _as_unsigned(id: Value) -> Value:
    """So a negative one is greater than any other."""
    return cast(id, f"uint{8 * id.dtype.itemsize}")


def _check_range(ids: NDArray[Any], segments: int) -> None:
    if ids.size and (ids.min() < 0 or ids.max() >= segments):
        row = int(((ids < 0) | (ids >= segments)).argmax())
        raise ValueError(
            f"segment_ids[{row}] is {ids[row]}, but ids must be at least 0 and less than "
            f"num_segments = {segments}. To leave such rows out, pass mode='drop'"
        )


def accept_count(num_segments: Any) -> int:
    num_segments = on_host(num_segments, "num_segments")
    if isinstance(num_segments, np.ndarray) and not num_segments.ndim:
        num_segments = num_segments.item()
    if isinstance(num_segments, bool | np.ndarray) or not hasattr(num_segments, "__index__"):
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


def _count(call: Call, ids: Any) -> int:
    """The largest id plus one."""
    if ids.size == 0:
        return 0
    is_resident = not isinstance(ids, np.ndarray)
    is_large = is_resident or (call.on_cpu and not is_small(ids.size))
    largest = decide(partial(greatest, ids, call.device) if is_large else lambda: int(ids.max()))
    if largest >= MAX_LENGTH:
        raise DeviceLimitExceeded(
            f"segment_ids holds {largest:,}, which is past the limit of {MAX_LENGTH:,} segments; "
            "pass num_segments= with mode='drop', or number the segments densely"
        )
    return max(largest + 1, 0)
