"""Searching a sorted array, and finding the distinct values of any."""

import functools
from typing import Any, Literal

import numpy as np

from accy.arguments.call import Call
from accy.arguments.placement import DeviceLike
from accy.arguments.results import Array, as_numpy_gives_it
from accy.expressions.access import NamedArray, Space, index, size
from accy.expressions.dtypes import name_of
from accy.expressions.operators import Monoid
from accy.expressions.tracing import cast, freeze, parameters, where
from accy.model.schedule import Schedule
from accy.operations.framework.declaration import operation
from accy.operations.framework.maps import filling
from accy.operations.order.lines import INT64, Keys, check_ordered, sort_lines
from accy.operations.selection import positions_of
from accy.primitives.map.map import Map
from accy.primitives.map.search import search
from accy.primitives.scan.flat import FlatScan
from accy.runtime.execution import Layout

_HEADS = NamedArray("heads", "bool", ("count",))
_ORDER = NamedArray("order", "int64", ("count",))


@operation(lambda a, v, side="left": np.searchsorted(a, v, side))
def searchsorted(
    a: Any,
    v: Any,
    side: Literal["left", "right"] = "left",
    *,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The int64 places in `a` before which each of `v` would keep it sorted, as in NumPy.

    Parameters
    ----------
    a
        1-D real numbers in the order of `sort`, which is not checked. The result is where it is.
    v
        Real numbers of any shape. Those on the host are uploaded. Signed and unsigned integers
        are compared exactly.
    side
        Whether to go before the elements that are equal, or after them.
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.searchsorted([1, 2, 2, 5], [2, 6]), accy.searchsorted([1, 2, 2, 5], [2], "right")
    (array([1, 4]), array([3]))
    """
    call, a = Call.on(a, device, schedule, "a")
    v = call.accept(v, "v")
    check_ordered(call, a, "a")
    check_ordered(call, v, "v")
    if a.ndim != 1:
        raise ValueError(
            f"a must be 1-D, not of shape {a.shape}; search each row on its own, or all of them as "
            "accy.sort(a.reshape(-1))"
        )
    if not isinstance(side, str) or side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    primitive = search(name_of(a.dtype), name_of(v.dtype), side, a.size)
    sizes, layouts = {"count": v.size, "length": a.size}, [Layout(v.shape, INT64)]
    places: Array = as_numpy_gives_it(
        call.finish(primitive, sizes, {"a": a, "v": v}, layouts, "given")[0]
    )
    return places


@operation(lambda x, **options: np.unique(x, **options), exports=False)
def unique(
    x: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array | tuple[Array, ...]:
    """The distinct elements of `x`, in order, as `numpy.unique`. All NaNs are one value.

    On CUDA it waits for the device once, to learn the result's size.

    Parameters
    ----------
    x
        Real numbers or times, which are flattened. The results are where it is.
    return_index
        Also give the first place of each in `x`.
    return_inverse
        Also give the place in the result of each element, in the shape of `x`.
    return_counts
        Also give how often each occurs.
    device, schedule
        As for `sort`.

    Examples
    --------
    >>> accy.unique([7, 3, 7], return_inverse=True, return_counts=True)
    (array([3, 7]), array([1, 0, 1]), array([1, 2]))
    """
    call, x = Call.on(x, device, schedule)
    keys, x = Keys.of(call, x)
    dtype, last = name_of(x.dtype), call.part(last=True)
    wanted: Any = "both" if return_index or return_inverse else "values"
    ordered = sort_lines(call.part(main=True), "unique", x, keys, wanted, (1, x.size))
    operands, sizes = dict(zip(("x", "order"), ordered, strict=False)), {"count": x.size}
    (operands["heads"],) = call.step(_heads(dtype), sizes, operands)
    operands["starts"] = starts = positions_of(call.part(), operands["heads"])
    sizes |= {"kept": starts.size, "exclusive": 0}

    primitive = _of_each_run(dtype, bool(return_index), bool(return_counts))
    dtypes = [x.dtype, *[INT64] * (len(primitive.results) - 1)]
    layouts = [Layout((starts.size,), each) for each in dtypes]
    values, *others = last.finish(primitive, sizes, operands, layouts, "given")
    if return_inverse:
        numbering = _numbering(x.size >= 2**32)
        (inverse,) = last.finish(numbering, sizes, operands, [Layout(x.shape, INT64)], "given")
        others.insert(bool(return_index), inverse)
    distinct: Array = keys.restore(values)
    return (distinct, *others) if others else distinct


def ranks_of(call: Call, x: Array) -> Array:
    """The inverse that `unique` gives for a 1-D array, as a step. No device has to wait for it."""
    ordered = sort_lines(call.part(), "unique", x, Keys(), "both", (1, x.size))
    operands = dict(zip(("x", "order"), ordered, strict=True))
    sizes = {"count": x.size, "exclusive": 0}
    (operands["heads"],) = call.step(_heads(name_of(x.dtype)), sizes, operands)
    ranks: Array = call.step(_numbering(x.size >= 2**32), sizes, operands)[0]
    return ranks


@functools.cache
def _heads(dtype: str) -> Map:
    x = NamedArray("x", dtype, ("count",))
    own, earlier = x.read(), x.read(count=index("count") - 1)
    # NaNs are last, so what follows one is another.
    is_new = (own != earlier) & ~np.isnan(earlier) if "float" in dtype else own != earlier
    return filling("heads", Space(("count",)), {_HEADS: is_new | (index("count") == 0)})


@functools.cache
def _of_each_run(dtype: str, gives_index: bool, gives_counts: bool) -> Map:
    starts, following = NamedArray("starts", "int64", ("kept",)), index("kept") + 1
    start, end = starts.read(), cast(size("count"), "int64")
    value = NamedArray("x", dtype, ("count",)).read(count=start)
    results = {NamedArray("y", dtype, ("kept",)): value}
    if gives_index:
        results[NamedArray("firsts", "int64", ("kept",))] = _ORDER.read(count=start)
    if gives_counts:
        stop = where(following < size("kept"), starts.read(kept=following), end)
        results[NamedArray("counts", "int64", ("kept",))] = stop - start
    return filling("unique", Space(("kept",)), results)


@functools.cache
def _numbering(is_long: bool) -> FlatScan:
    """Counts the heads so far, and stores that where the element came from."""
    counter = "uint64" if is_long else "uint32"
    (heads,), y = parameters([counter]), NamedArray("y", "int64", ("count",))
    load, store = freeze([cast(_HEADS.read(), counter)]), y.write(heads - 1, count=_ORDER.read())
    adding = Monoid.of_ufunc("sum", np.add, counter, 0)
    return FlatScan("inverse", counter, Space(("count",)), load, freeze([store]), adding)
