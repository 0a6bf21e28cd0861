"""Sorts."""

from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from accy.arguments.axis import axis_or_none
from accy.arguments.call import Call
from accy.arguments.dtypes import check_held
from accy.arguments.placement import DeviceLike
from accy.arguments.results import Array
from accy.expressions.dtypes import name_of
from accy.model.schedule import Schedule
from accy.operations.framework.declaration import operation
from accy.primitives.sort.sort import Sort
from accy.primitives.tiles import tag
from accy.runtime.execution import Layout


def _order(x: NDArray[Any], axis: int | None = -1, descending: bool = False) -> NDArray[Any]:
    if descending:  # Sorting from the end keeps equal elements in their order once it is reversed.
        return np.asarray(x.size - 1 - _order(x.reshape(-1)[::-1])[::-1])
    return np.argsort(x.reshape(-1), kind="stable")


@operation(lambda x, **options: x.reshape(-1)[_order(x, **options)])
def sort(
    x: Any,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    stable: bool | None = True,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """A stably sorted copy of `x`. Equal elements keep their order and their bits.

    Parameters
    ----------
    x
        Real numbers. It is 1-D, unless `axis` is None. The result is where it is.
    axis
        None flattens `x`.
    descending
        The order is NumPy's, in which NaNs come last and -0.0 equals 0.0. This reverses it.
    stable
        It is always stable, which serves a caller that does not ask for that too.
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.sort([3, 1, 2])
    array([1, 2, 3])
    """
    return _sort("sort", *Call.on(x, device, schedule), axis, descending, stable)


@operation(_order)
def argsort(
    x: Any,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    stable: bool | None = True,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The int64 indices that put `x` in the order of `sort`.

    Parameters
    ----------
    x, axis, descending, stable, device, schedule
        As for `sort`. The indices of equal elements increase, in both directions.

    Examples
    --------
    >>> accy.argsort([3, 1, 3], descending=True)
    array([0, 2, 1])
    """
    return _sort("argsort", *Call.on(x, device, schedule), axis, descending, stable)


def _sort(name: str, call: Call, x: Any, axis: Any, descending: bool, stable: object) -> Array:
    gives_indices = name == "argsort"
    if x.dtype.kind not in "biuf":
        key = "sort by a real key, such as x.real, or " * (x.dtype.kind == "c")
        raise TypeError(f"x must hold real numbers or bools, not {x.dtype}; {key}use numpy.{name}")
    if not isinstance(stable, bool | np.bool_ | None):
        raise TypeError(f"stable must be True, False or None, not {stable!r}")
    if not isinstance(descending, bool | np.bool_):
        raise TypeError(f"descending must be True or False, not {descending!r}")
    ndim = max(x.ndim, 1) if gives_indices else x.ndim  # As NumPy treats 0-d arrays.
    if axis_or_none(axis, ndim, name) is not None and ndim > 1:
        raise NotImplementedError(
            f"x of shape {x.shape} is not supported, as it must be 1-D; sort each row apart, or "
            "pass axis=None to sort it flattened"
        )
    if not call.on_cpu:
        check_held(x.dtype)
    dtype = name_of(x.dtype)
    primitive = Sort(name, tag(dtype), dtype, gives_indices, bool(descending))
    layout = Layout((x.size,), np.dtype(np.int64) if gives_indices else x.dtype)
    return call.finish(primitive, {"count": x.size}, {"x": x}, [layout], "any")[0]
