"""New arrays, made on their device."""

import operator
from collections.abc import Sequence
from typing import SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from accy.arguments.array_like import ArrayLike
from accy.arguments.dtypes import NUMBERS
from accy.arguments.placement import DeviceLike
from accy.expressions.dtypes import Dtype, as_dtype, part_of
from accy.lazy.accepting import arrays_together, placed_trace
from accy.lazy.array import Lazy
from accy.model.schedule import Schedule
from accy.operations.declaration import operation
from accy.program import building
from accy.program.nodes import Label
from accy.runtime.arrays import Array
from accy.runtime.launching import Shape

ShapeLike = SupportsIndex | Sequence[SupportsIndex]


@operation(np.zeros, creates=True)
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
    return _filled(shape, 0, as_dtype(dtype), device, schedule)


@operation(lambda shape, value, dtype=None: np.full(shape, value, dtype), creates=True)
def full(
    shape: ShapeLike,
    value: ArrayLike,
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
    return _filled(shape, value, dtype, device, schedule)


@operation(lambda n, dtype=None: np.arange(n, dtype=dtype), creates=True)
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
    counting = building.converted(building.iota((count,)), result)
    return Lazy(placed_trace(device, schedule), counting)


def _filled(
    shape: ShapeLike,
    value: ArrayLike,
    dtype: DTypeLike | None,
    device: DeviceLike,
    schedule: object,
) -> Array:
    extents, requested = _accept_shape(shape), None if dtype is None else _accept_dtype(dtype)
    if requested is not None and type(value) is int:
        value = np.array(value, requested)  # It raises, as NumPy does, if that cannot hold it.
    (x,) = arrays_together(
        {"value": np.array(value) if np.isscalar(value) else value}, device, schedule
    )
    trace, result = x._trace, x.dtype if requested is None else requested
    check_keeps_imaginary_parts(x.dtype, result)
    if building.common_shape([x.shape, extents]) != extents:
        raise ValueError(f"value has shape {x.shape}, which does not broadcast to {extents}")
    if not trace.caller:
        trace.from_host, trace.map_label = False, Label("full")
    node = x._node
    if result.kind == "c" and node.dtype.kind == "c":
        parts = building.astype(building.parts_of(node), part_of(result))
        return x._with(building.reinterpret(building.copy(parts, (*extents, 2)), result))
    if result.kind == "c":
        real, imaginary = building.real_and_imaginary(node)
        return x._with(building.pair(building.broadcast(real, extents), imaginary, result))
    return x._with(building.copy(building.astype(node, result), extents))


def check_keeps_imaginary_parts(source: Dtype, target: Dtype, argument: str = "dtype") -> None:
    if source.kind == "c" and target.kind != "c":
        raise TypeError(
            f"{argument} is {target}, which would drop imaginary parts; make it complex"
        )


def _accept_dtype(dtype: DTypeLike) -> Dtype:
    result = as_dtype(dtype)
    if result.kind not in NUMBERS:
        raise TypeError(f"dtype must be a type of number, not {result}")
    return result.newbyteorder("=")


def _accept_shape(shape: ShapeLike) -> Shape:
    try:
        extents = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    except TypeError:
        raise TypeError(f"shape must be an integer or a tuple of them, not {shape!r}") from None
    if min(extents, default=0) < 0:
        raise ValueError(f"shape cannot hold a negative extent, as {extents} does")
    return extents
