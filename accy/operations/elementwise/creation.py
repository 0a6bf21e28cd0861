"""New arrays, made on their device."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from accy.arguments.broadcasting import Shape, broadcast_shape
from accy.arguments.call import Call
from accy.arguments.dtypes import NUMBERS, Dtype, check_numeric, part_of
from accy.arguments.placement import DeviceLike, named_device
from accy.arguments.results import Array
from accy.expressions.access import index
from accy.expressions.casts import cast_array
from accy.expressions.dtypes import as_dtype, name_of
from accy.expressions.tracing import cast, constant, freeze
from accy.model.schedule import Schedule
from accy.operations.framework.declaration import operation
from accy.operations.framework.mapping import Mapping, apply, casting

ShapeLike = SupportsIndex | Sequence[SupportsIndex]


@operation(np.zeros)
def zeros(
    shape: ShapeLike,
    dtype: DTypeLike = float,
    *,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """An array of zeros, as `numpy.zeros`, resident on `device`.

    Parameters
    ----------
    shape, dtype
        The result's.
    device
        As for `asarray`.
    schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.zeros((2, 3), "float32", device="vulkan").shape
    (2, 3)
    """
    return full(shape, 0, as_dtype(dtype), device=device, schedule=schedule)


@operation(lambda shape, value, dtype=None: np.full(shape, value, dtype))
def full(
    shape: ShapeLike,
    value: Any,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """An array filled with `value`, as `numpy.full`, resident on `device`.

    Parameters
    ----------
    shape, device, schedule
        As for `zeros`.
    value
        A number, or an array that broadcasts to the shape. A resident one is not downloaded.
    dtype
        By default, that of `value`.

    Examples
    --------
    >>> accy.full(3, 0.5)
    array([0.5, 0.5, 0.5])
    """
    extents, requested = _accept_shape(shape), None if dtype is None else _accept_dtype(dtype)
    if requested is not None and type(value) is int:
        value = np.array(value, requested)  # It raises, as NumPy does, if that cannot hold it.
    call, array = Call.on(value, device, schedule, "value")
    check_numeric(array.dtype, "value")
    result = array.dtype if requested is None else requested
    check_keeps_imaginary_parts(array.dtype, result)
    if broadcast_shape({"value": array.shape, "the result": extents}) != extents:
        raise ValueError(f"value has shape {array.shape}, which does not broadcast to {extents}")
    if call.from_host:
        with np.errstate(all="ignore"):
            array = cast_array(array, result)
    call.from_host = False
    filled: Array = apply(call, casting(array.dtype, result), [array], extents)[0]
    return filled


@operation(lambda n, dtype=None: np.arange(n, dtype=dtype))
def arange(
    n: SupportsIndex,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """0, 1, ... up to `n`, as `numpy.arange`, resident on `device`.

    Parameters
    ----------
    n
        An integer.
    dtype
        By default, int64.
    device, schedule
        As for `zeros`.

    Examples
    --------
    >>> accy.arange(3)
    array([0, 1, 2])
    """
    if not hasattr(n, "__index__"):
        raise TypeError(f"n must be an integer, not {n!r}; scale an arange for other steps")
    count, result = max(operator.index(n), 0), _accept_dtype(np.int64 if dtype is None else dtype)
    if result.kind == "b" and count > 2:
        raise TypeError("bools count no further than two; use an integer dtype")
    counted: Array = apply(
        Call(named_device(device), schedule), _counting(result, count > 1), [], (count,)
    )[0]
    return counted


@functools.lru_cache(64)
def _counting(dtype: Dtype, has_an_axis: bool) -> Mapping:
    place = index("axis0") if has_an_axis else constant(0, "bool")
    return Mapping("arange", freeze([cast(place, name_of(part_of(dtype)))]), (dtype,))


def check_keeps_imaginary_parts(source: Dtype, target: Dtype) -> None:
    if source.kind == "c" and target.kind != "c":
        raise TypeError(f"dtype is {target}, which would drop imaginary parts; make it complex")


def _accept_dtype(dtype: DTypeLike) -> Dtype:
    result = as_dtype(dtype)
    if result.kind not in NUMBERS:
        raise TypeError(f"dtype must be a type of number, not {result}")
    return result.newbyteorder("=")


def _accept_shape(shape: Any) -> Shape:
    try:
        extents = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    except TypeError:
        raise TypeError(f"shape must be an integer or a tuple of them, not {shape!r}") from None
    if min(extents, default=0) < 0:
        raise ValueError(f"shape cannot hold a negative extent, as {extents} does")
    return extents
