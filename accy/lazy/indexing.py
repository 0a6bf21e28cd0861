"""NumPy's indexing, as views and gathers."""

import functools
import math
from collections.abc import Sequence
from types import EllipsisType

from accy.lazy.selection import checked_indices, compressed, positions_of
from accy.lazy.traced import Traced
from accy.program import building
from accy.program.nodes import Node

Item = int | slice | EllipsisType | Traced | None


def subscript(x: Traced, items: Sequence[Item]) -> Node:
    named, ellipses = sum(map(_axes_taken, items)), sum(each is ... for each in items)
    if ellipses > 1:
        raise IndexError("an index can have only one ellipsis")
    if named > (ndim := len(x._node.shape)):
        raise IndexError(f"there are too many indices for an array of {ndim} axes")
    node, axis = x._node, 0
    shape: list[int] = []  # After all but the arrays have applied.
    arrays: dict[int, Traced] = {}  # By their axes in that shape.
    for item in items if ellipses else [*items, ...]:
        taken = ndim - named if item is ... else _axes_taken(item)
        extents = node.shape[axis : axis + taken]
        if item is None or item is ...:
            shape += extents if item else [1]
        elif isinstance(item, Traced):
            if item.dtype == bool and item._node.shape != extents:
                raise IndexError(
                    f"the mask has shape {item._node.shape}, and the axes that it covers {extents}"
                )
            arrays[len(shape)] = item
            shape.append(math.prod(extents))
        elif isinstance(item, slice):
            # A whole axis is left alone, since `indices` would freeze a symbolic extent.
            if not (item.start is item.stop is item.step is None):
                node = building.sliced(node, axis, range(*item.indices(extents[0])))
            shape.append(node.shape[axis])
        elif -extents[0] <= item < extents[0]:
            node = building.sliced(node, axis, range(item % extents[0], item % extents[0] + 1))
        else:
            raise IndexError(f"index {item} is out of range for axis {axis}, of {extents[0]:,}")
        axis += taken
    node = building.reshape(node, tuple(shape))
    if not arrays:
        return node
    node, count = _picked(x._with(node), arrays)
    # NumPy puts the arrays' axes first if a slice parts them from each other, or from an integer.
    advanced = [k for k, item in enumerate(items) if isinstance(item, int | Traced)]
    if advanced[-1] - advanced[0] < len(advanced) or not (first := min(arrays)):
        return node
    own = range(first, first + count)
    return building.permute(node, (*own, *(k for k in range(len(node.shape)) if k not in own)))


def _axes_taken(item: Item) -> int:
    if item is None or item is ...:
        return 0
    return len(item._node.shape) if isinstance(item, Traced) and item.dtype == bool else 1


def _picked(x: Traced, arrays: dict[int, Traced]) -> tuple[Node, int]:
    """The indices' axes take the place of the first axis that they index. It also counts them."""
    trace, first = x._trace, min(arrays)
    if len(arrays) == 1 and (mask := arrays[first]).dtype == bool:
        return compressed(x, mask._with(building.reshape(mask._node, (mask._node.size,))), first), 1
    given = [e._with(positions_of(e)) if e.dtype == bool else e for e in arrays.values()]
    try:
        shape = building.common_shape([each._node.shape for each in given])
    except ValueError as error:
        raise IndexError(f"in an index, {error}") from None
    node, whole = x._node, x._node.shape
    for axis, each in zip(arrays, given, strict=True):
        indices = each._node if math.prod(shape) else building.broadcast(each._node, shape)
        indices, treatment = checked_indices(trace, indices, whole[axis], clipping=False)
        flat = building.along(first, math.prod(shape), len(whole))
        index = building.reshape(building.broadcast(indices, shape), flat)
        node = building.gather(node, index, axis, treatment)
    after = (extent for axis, extent in enumerate(whole) if axis > first and axis not in arrays)
    return building.reshape(node, (*whole[:first], *shape, *after)), len(shape)


@functools.lru_cache(256)
def shape_for(size: int, given: tuple[int, ...]) -> tuple[int, ...]:
    """The shape that `reshape` is asked for, with any -1 worked out."""
    known = math.prod(each for each in given if each >= 0)
    unknown = sum(each < 0 for each in given)
    shape = tuple(size // known if each < 0 and known else each for each in given)
    if unknown > 1 or min(shape, default=0) < 0 or math.prod(shape) != size:
        raise ValueError(f"cannot reshape array of size {size} into shape {given}")
    return shape
