"""From ids to their counts, and from counts to copies."""

import functools
import math
import operator
from functools import partial
from typing import Any, SupportsIndex

import numpy as np

from accy.arguments.axis import axis_or_none, lines_of
from accy.arguments.call import Call
from accy.arguments.dtypes import check_integers, check_numeric, moved_as
from accy.arguments.greatest import greatest, total
from accy.arguments.ids import Ids
from accy.arguments.placement import DeviceLike, on_host
from accy.arguments.results import Array
from accy.cpu.probe import CPU
from accy.errors import DeviceLimitExceeded
from accy.expressions.access import NamedArray, Space
from accy.expressions.dtypes import OPAQUE, name_of
from accy.expressions.folds import SUM
from accy.expressions.tracing import Value, cast, constant, freeze, parameters, where
from accy.model.device import Device
from accy.model.schedule import Schedule
from accy.operations.chunks.streaming import streams
from accy.operations.framework.arithmetic import Arithmetic, of_accumulation, of_fold
from accy.operations.framework.declaration import operation
from accy.operations.framework.mapping import converted
from accy.operations.framework.maps import filling
from accy.operations.jobs.lines import Walk, job_for
from accy.operations.jobs.reducing import reduce_rows
from accy.operations.jobs.rows import Rows
from accy.primitives.map.map import Map
from accy.primitives.primitive import MAX_LENGTH
from accy.primitives.segment.offsets import offsets_array
from accy.primitives.segment.spread import NO_LOAD, Spread
from accy.runtime.execution import Layout, decide

_INT64, _FLOAT64 = np.dtype(np.int64), np.dtype(np.float64)
_MOST_ROWS = 2**52  # The counts are summed in float64, which cannot wrap, and is exact so far.


@operation(lambda x, **options: np.bincount(x, **options), rounds=True, exports=False)
@streams
def bincount(
    x: Any,
    weights: Any = None,
    minlength: SupportsIndex = 0,
    *,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """How often each number from 0 up occurs in `x`, as `numpy.bincount`.

    On CUDA it waits for the device once, to learn the result's size.

    Parameters
    ----------
    x
        1-D integers that are not negative. The result is where it is.
    weights
        What each element adds, in place of 1. The result is then float64, and not int64.
    minlength
        The fewest counts to give.
    device, schedule
        As for `segment_sum`.

    Examples
    --------
    >>> accy.bincount([2, 0, 2]), accy.bincount([2, 0, 2], weights=[1, 2, 0.5])
    (array([1, 0, 2]), array([2. , 0. , 1.5]))
    """
    call, x = Call.on(x, device, schedule)
    if x.ndim != 1:
        raise ValueError(f"x must be 1-D, not of shape {x.shape}; use x.reshape(-1)")
    fewest, values = _accept_count(minlength, "minlength"), None
    if weights is not None:
        check_numeric((values := call.accept(weights, "weights")).dtype, "weights")
        if values.dtype.kind == "c" or values.shape != x.shape:
            raise (TypeError if values.shape == x.shape else ValueError)(
                f"weights must be real, with the shape of x, {x.shape}, and are {values.dtype} of "
                f"shape {values.shape}; flatten them as x was, or count weights.real and "
                "weights.imag apart"
            )
    ids = call.place(_as_counts(call, x, "x"))
    # The CPU chooses its algorithm by the number of counts, so there a dry run must read it too.
    assumed = None if call.on_cpu else x.size
    most = decide(partial(greatest, ids, call.device, _magnitude), assumed) if x.size else -1
    if most >= 2**63:
        raise ValueError(
            "x holds a negative number; to count from the least, pass x.astype(np.int64) - "
            "accy.min(x), or to leave them out, x[x >= 0], with the same rows of any weights"
        )
    if max(most + 1, fewest) > MAX_LENGTH:
        raise DeviceLimitExceeded(
            f"there would be over {MAX_LENGTH:,} counts; count the distinct values, by "
            "accy.bincount(accy.unique(x, return_inverse=True)[1], weights)"
        )
    arithmetic = _counting(ids.dtype, call.on_cpu, ids.size >= 2**32)
    if values is not None:
        arithmetic = of_fold(call, SUM, values.dtype, _FLOAT64)
    rows = Rows("bincount", call, [ids if values is None else values], 0)
    # The ids are in range, and to say that strays may be dropped spares a second check.
    return reduce_rows("bincount", call, arithmetic, rows, Ids(ids, max(most + 1, fewest), True))[0]


@operation(lambda x, repeats, axis=None: np.repeat(x, repeats, axis), exports=False)
def repeat(
    x: Any,
    repeats: Any,
    axis: SupportsIndex | None = None,
    *,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """Each slice of `x` so many times over, as `numpy.repeat`.

    If `repeats` is resident, on CUDA it waits for the device once, to learn the result's size.

    Parameters
    ----------
    x
        A NumPy, CuPy or Vulkan array. The result is where it is.
    repeats
        A count, or one for each slice. Those on the host are uploaded.
    axis
        The axis to repeat along. With None, `x` is flattened.
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.repeat([7, 8, 9], [0, 2, 1])
    array([8, 8, 9])
    """
    call, x = Call.on(x, device, schedule)
    axis = axis_or_none(axis, max(x.ndim, 1), "repeat")
    (outer, length, inner), (dtype, _) = lines_of(x.shape, axis), moved_as(x.dtype, call.on_cpu)
    if dtype != OPAQUE:  # Only the bits matter, and no kernel carries more than 64 at once.
        bits = min(8 * x.dtype.itemsize, 64)
        dtype, inner = f"uint{bits}", inner * 8 * x.dtype.itemsize // bits
    counts = _as_counts(call, call.accept(repeats, "repeats"), "repeats")
    if counts.shape not in ((), (1,), (length,)):
        raise ValueError(
            f"repeats has shape {counts.shape}, and must be one count, or one for each of the "
            f"{length:,} slices of x; check axis=, or use repeats.reshape(-1)"
        )
    summed = _sum_of(counts, call.device)
    if math.isnan(summed):
        raise ValueError("repeats holds a negative count; pass np.maximum(repeats, 0)")
    rows = int(summed) * (length if counts.size == 1 else 1)
    if rows > _MOST_ROWS or counts.size > MAX_LENGTH:
        raise DeviceLimitExceeded(f"{length:,} slices are too many to repeat to {rows:,}")
    shape = (rows,) if axis is None else (*x.shape[:axis], rows, *x.shape[axis + 1 :])
    sizes = {"outer": outer, "segments": length, "rows": rows, "times": int(summed), "inner": inner}
    form, operands = (dtype, ("outer",) * (outer != 1), ("inner",) * (inner != 1)), {"x": x}
    primitive: Map | Spread = _evenly(*form)
    if counts.size != 1:
        offsets = np.dtype(np.uint32 if rows < 2**32 else np.uint64)
        summing, walk = of_fold(call, SUM, counts.dtype, offsets), Walk(include_initial=True)
        (operands["offsets"],) = call.step(*job_for("cumsum", summing, [counts], None, walk))
        primitive = _by_offsets(*form, name_of(offsets))
    return call.finish(primitive, sizes, operands, [Layout(shape, x.dtype)], "any")[0]


def _accept_count(value: Any, argument: str) -> int:
    value = on_host(value, argument)
    if np.ndim(value) or np.asarray(value).dtype.kind not in "iu":
        raise TypeError(f"{argument} must be an integer, not {value!r}")
    if value < 0:
        raise ValueError(f"{argument} must be at least 0, not {value}")
    return operator.index(value)


def _as_counts(call: Call, array: Any, argument: str) -> Any:
    if isinstance(array, np.ndarray) and not array.size:  # NumPy makes [] float64.
        return array.astype(np.uint8)
    if array.dtype == bool:
        return converted(call, array, np.dtype(np.uint8))
    check_integers(array.dtype, argument)
    return array


def _sum_of(counts: Any, device: Device) -> float:
    """NaN, if any is negative. Counts on the host are checked there, so that no GPU has to wait."""
    if not counts.size:
        return 0
    if isinstance(counts, np.ndarray):
        return decide(partial(total, counts, CPU, _unless_negative))
    return decide(partial(total, counts, device, _unless_negative), assumed=float(counts.size))


def _unless_negative(count: Value) -> Value:
    return where(count < 0, np.nan, cast(count, "float64"))


def _magnitude(id: Value) -> Value:
    """A negative one is at least 2^63, and no other is."""
    return cast(np.minimum(id, 2**62) if id.type == "uint64" else id, "uint64")


@functools.cache
def _counting(ids: np.dtype[Any], on_cpu: bool, is_long: bool) -> Arithmetic:
    counter = np.dtype(np.uint64 if is_long else np.uint32)
    ones = SUM.accumulation(counter, on_cpu)._replace(enter=freeze([constant(1, name_of(counter))]))
    return of_accumulation(ones, (ids,), ids, (_INT64,), on_cpu)


@functools.lru_cache(256)
def _evenly(dtype: str, outer: tuple[str, ...], inner: tuple[str, ...]) -> Map:
    x = NamedArray("x", dtype, (*outer, "segments", *inner))
    y = NamedArray("y", dtype, (*outer, "segments", "times", *inner))
    return filling("repeat", Space(y.axes[:-1], y.axes[-1:]), {y: x.read()})


@functools.lru_cache(256)
def _by_offsets(dtype: str, outer: tuple[str, ...], inner: tuple[str, ...], offsets: str) -> Spread:
    (segment,), x = parameters(["uint32"]), NamedArray("x", dtype, (*outer, "segments", *inner))
    store = freeze(
        [NamedArray("y", dtype, (*outer, "rows", *inner)).write(x.read(segments=segment))]
    )
    space = Space(("rows",), outer + inner)
    return Spread("repeat", dtype, space, NO_LOAD, store, offsets_array(offsets))
