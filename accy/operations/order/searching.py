"""Searching a sorted array, and finding the distinct values of any."""

import functools
from typing import Literal

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.dtypes import check_integers
from accy.arguments.fill import as_time
from accy.arguments.placement import DeviceLike
from accy.expressions.access import NamedArray, Space
from accy.expressions.dtypes import is_time, name_of
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, freeze, parameters
from accy.lazy.accepting import first_array, further_array, in_one_unit
from accy.lazy.array import Lazy
from accy.lazy.selection import positions_of
from accy.lazy.times import with_nat_last
from accy.lazy.trace import active
from accy.model.schedule import Schedule
from accy.operations.declaration import operation
from accy.operations.order.keys import Keys, Wanted, check_ordered
from accy.primitives.map.search import search
from accy.primitives.scan.flat import FlatScan
from accy.program import building
from accy.program.building import INT64
from accy.program.checks import NotNegative
from accy.program.nodes import Label, Node
from accy.runtime.arrays import Array
from accy.runtime.launching import Layout

_HEADS = NamedArray("heads", "bool", ("count",))
_ORDER = NamedArray("order", "int64", ("count",))
_ONE = building.literal(1, np.dtype(np.int8))
_STRAY_IN_SORTER = NotNegative("sorter has an index that is out of range; pass accy.argsort(a)")


@operation(lambda a, v, **options: np.searchsorted(a, v, **options), scalars=True)
def searchsorted(
    a: ArrayLike,
    v: ArrayLike,
    side: Literal["left", "right"] = "left",
    sorter: ArrayLike = None,
    *,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The int64 places in `a` before which each of `v` would keep it sorted, as in NumPy.

    Parameters
    ----------
    a
        1-D real numbers or times in the order of `sort`, which is not checked. The result is
        where it is.
    v
        Values of that kind, in any shape. Those on the host are uploaded. Signed and unsigned
        integers are compared exactly.
    side
        Whether to go before the elements that are equal, or after them.
    sorter
        The indices that put `a` in order, if it is not. One out of range is a ValueError.
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.searchsorted([1, 2, 2, 5], [2, 6]), accy.searchsorted([1, 2, 2, 5], [2], "right")
    (array([1, 4]), array([3]))
    """
    a, v = first_array(a, device, schedule, "a"), further_array(as_time(v), "v")
    if is_time(a.dtype) or is_time(v.dtype):
        if a.dtype.kind != v.dtype.kind:
            raise TypeError(
                f"a is {a.dtype}, and v is {v.dtype}; make both dates or both durations, as by "
                "np.asarray(v, 'datetime64[s]')"
            )
        a, v = (each._with(with_nat_last(each._node)) for each in in_one_unit(a, v))
    check_ordered(a, "a")
    check_ordered(v, "v")
    if a.ndim != 1:
        raise ValueError(
            f"a must be 1-D, not of shape {a.shape}; search each row on its own, or all of them as "
            "accy.sort(a.reshape(-1))"
        )
    if not isinstance(side, str) or side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    ordered = a._node if sorter is None else _through(sorter, a)
    return a._with(places_in(ordered, v._node, side, main=True))


def places_in(
    a: Node, v: Node, side: Literal["left", "right"] = "left", *, main: bool = False
) -> Node:
    primitive = search(name_of(a.dtype), name_of(v.dtype), side, a.size)
    label = active().label(primitive.types, "given", name="searchsorted", main=main)
    sizes = ("count", v.size), ("length", a.size)
    operands = tuple({"a": a, "v": v}[each.name] for each in primitive.operands)
    return building.launch(primitive, sizes, operands, (Layout(v.shape, INT64),), label)[0]


def _through(sorter: ArrayLike, a: Lazy) -> Node:
    order = further_array(sorter, "sorter")._node
    if order.shape != a.shape:
        raise ValueError(
            f"sorter has shape {order.shape}, and must have that of a, {a.shape}; pass "
            "accy.argsort(a)"
        )
    if not order.size:
        return a._node
    check_integers(order.dtype, "sorter")
    is_inside = building.astype(building.is_below(order, a.size), np.dtype(np.int8))
    a._trace.check(building.elementwise(np.subtract, is_inside, _ONE), _STRAY_IN_SORTER)
    return building.take(a._node, order, 0, "clip")


@operation(lambda x, **options: np.unique(x, **options), exports=False)
def unique(
    x: ArrayLike,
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
        Real numbers or times, which are flattened. The results are on its device.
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
    x = first_array(x, device, schedule)
    keys = Keys.of(x.ravel())
    wanted: Wanted = "both" if return_index or return_inverse else "values"
    ordered, *order = map(x._with, keys.sorted_along(0, wanted, "unique", main=True))
    heads = x._with(_heads(ordered._node))
    x._trace.compute([ordered, *order, heads], "the number of distinct values depends on them")
    starts = positions_of(heads, is_main=False)
    results = [keys.restored(building.take(ordered._node, starts, 0, "in range"))]
    if return_index:
        results.append(building.take(order[0]._node, starts, 0, "in range"))
    if return_inverse:
        results.append(building.reshape(_numbered(heads._node, order[0]._node), x.shape))
    if return_counts:
        following = building.iota(starts.shape, 1)
        stops = building.take(starts, following, 0, "in range")
        is_last = building.elementwise(np.equal, following, building.iota((), starts.size))
        stops = building.elementwise(np.where, is_last, building.iota((), x.size), stops)
        results.append(building.elementwise(np.subtract, stops, starts))
    return tuple(map(x._with, results)) if results[1:] else x._with(*results)


def ranks_of(node: Node) -> Node:
    """The inverse that `unique` gives for a 1-D array. No device has to wait for it."""
    ordered, order = Keys(node).sorted_along(0, "both", "unique")
    return _numbered(_heads(ordered), order)


def _heads(ordered: Node) -> Node:
    """Whether each element starts a run of equal ones."""
    before = building.take(ordered, building.iota(ordered.shape, -1), 0, "in range")
    return building.elementwise(_is_new, ordered, before, building.iota(ordered.shape))


def _is_new(own: Value, earlier: Value, place: Value) -> Value:
    # NaNs are last, so what follows one is another.
    is_new: Value = ((own != earlier) & ~np.isnan(earlier)) | (place == 0)
    return is_new


def _numbered(heads: Node, order: Node) -> Node:
    primitive, sizes = _numbering(heads.size >= 2**32), (("count", heads.size), ("exclusive", 0))
    return building.launch(primitive, sizes, (heads, order), (order.layout,), Label("inverse"))[0]


@functools.cache
def _numbering(is_long: bool) -> FlatScan:
    """Counts the heads so far, and stores that where the element came from."""
    counter = "uint64" if is_long else "uint32"
    (heads,), y = parameters([counter]), NamedArray("y", "int64", ("count",))
    load, store = freeze([cast(_HEADS.read(), counter)]), y.write(heads - 1, count=_ORDER.read())
    adding = Monoid.of_ufunc("sum", np.add, counter, 0)
    return FlatScan("inverse", counter, Space(("count",)), load, freeze([store]), adding)
