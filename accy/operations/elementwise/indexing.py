"""NumPy's indexing, on a device: a strided copy, and then perhaps one gather."""

import functools
import math
import operator
from typing import Any

from accy.arguments.call import Call
from accy.arguments.placement import accept
from accy.expressions.access import NamedArray, Space, index, size
from accy.expressions.tracing import freeze, parameters
from accy.operations.selection import compress, take
from accy.operations.transposes import transpose
from accy.primitives.map.map import Map
from accy.runtime.execution import Layout
from accy.vulkan.array import VulkanArray


def subscript(x: VulkanArray, key: Any) -> Any:
    items = [*map(_accept_item, key if isinstance(key, tuple) else (key,))]
    arrays = [k for k, item in enumerate(items) if hasattr(item, "dtype")]
    if len(arrays) > 1:
        raise IndexError(
            "only one array can index at a time; for the elements that NumPy would pair, pass "
            "accy.take(x, np.ravel_multi_index((rows, columns), x.shape))"
        )
    named, ellipses = sum(map(_axes_taken, items)), sum(item is ... for item in items)
    if named > x.ndim or ellipses > 1:
        raise IndexError(f"there are too many indices for an array of {x.ndim} axes")

    basic: list[int | slice | None] = []
    axis = 0  # Where the array applies, once the rest has.
    for item in items if ellipses else [*items, ...]:
        if item is ... or hasattr(item, "dtype"):
            axis = axis if item is ... else sum(type(each) is not int for each in basic)
            basic += [slice(None)] * (x.ndim - named if item is ... else _axes_taken(item))
        else:
            basic.append(item)
    is_whole = arrays and all(each == slice(None) for each in basic)
    sliced = x if is_whole else _slice(x, basic)
    if not arrays:
        return sliced
    array = items[arrays[0]]
    if array.dtype == bool:
        gathered, count = _mask(sliced, array, axis), 1
    else:
        gathered, count = take(sliced, array, axis), array.ndim
    # NumPy puts the array's axes first if a slice parts it from an integer.
    advanced = [k for k, item in enumerate(items) if type(item) is int or k == arrays[0]]
    if advanced[-1] - advanced[0] < len(advanced) or not axis:
        return gathered
    return transpose(
        gathered, [*range(axis, axis + count), *range(axis), *range(axis + count, gathered.ndim)]
    )


def _accept_item(item: Any) -> Any:
    if item is None or item is ... or isinstance(item, slice):
        return item
    array, gpu = accept(item, "an index") if type(item) is not int else (None, None)
    if array is None or (gpu is None and not array.ndim and array.dtype.kind in "iu"):
        return operator.index(item)
    if array.dtype.kind not in "biu" and (gpu or array.size):
        raise IndexError(
            f"an index must be an integer, a slice, a mask or integers, not {array.dtype}"
        )
    return array


def _axes_taken(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return int(item.ndim) if hasattr(item, "dtype") and item.dtype == bool else 1


def _mask(x: Any, mask: Any, axis: int) -> Any:
    before, covered, after = (
        x.shape[:axis],
        x.shape[axis : axis + mask.ndim],
        x.shape[axis + mask.ndim :],
    )
    if covered != mask.shape:
        raise IndexError(f"the mask has shape {mask.shape}, and the axes that it covers {covered}")
    return compress(mask.reshape(mask.size), x.reshape((*before, mask.size, *after)), axis)


def _slice(x: VulkanArray, items: list[int | slice | None]) -> Any:
    strides = (math.prod(x.shape[axis + 1 :]) for axis in range(x.ndim))
    axes, start, shape = enumerate(zip(x.shape, strides, strict=True)), 0, []
    walks: list[tuple[int, int]] = []  # An extent and a stride for each axis that moves.
    for item in items:
        if item is None:
            shape.append(1)
            continue
        axis, (extent, stride) = next(axes)
        if isinstance(item, int) and not -extent <= item < extent:
            raise IndexError(f"index {item} is out of range for axis {axis}, of {extent:,}")
        taken = range(extent)[item]
        if isinstance(taken, int):
            start += taken * stride
            continue
        start, step = start + taken.start * stride, taken.step * stride
        shape.append(len(taken))
        if walks and walks[-1][1] == len(taken) * step:
            walks[-1] = walks[-1][0] * len(taken), step
        elif len(taken) != 1:
            walks.append((len(taken), step))
    # Only the bits matter, and no kernel carries more than 64 at once.
    bits = min(8 * x.dtype.itemsize, 64)
    halves = 8 * x.dtype.itemsize // bits
    walks = [(extent, step * halves) for extent, step in walks] + [(2, 1)] * (halves == 2)
    # Indices wrap at 32 bits, so a step backwards is a large one forwards.
    sizes = {"elements": x.size * halves, "start": start * halves % 2**32}
    for k, (extent, step) in enumerate(walks):
        sizes |= {f"axis{k}": extent, f"step{k}": step % 2**32}
    primitive, layouts = _strided(f"uint{bits}", len(walks)), [Layout(tuple(shape), x.dtype)]
    return Call(x.device).step(primitive, sizes, {"x": x}, layouts)[0]


@functools.lru_cache(64)
def _strided(dtype: str, rank: int) -> Map:
    axes = tuple(f"axis{k}" for k in range(rank))
    place = sum((index(axis) * size(f"step{k}") for k, axis in enumerate(axes)), size("start"))
    read = NamedArray("x", dtype, ("elements",)).read(elements=place)
    write = NamedArray("y", dtype, axes).write(*parameters([dtype]))
    return Map("slice", dtype, Space(axes), freeze([read]), freeze([write]))
