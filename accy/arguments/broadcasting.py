"""Names the axes of arrays that are broadcast together, so that a load can read each of them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

Shape = tuple[int, ...]


class NamedAxes(NamedTuple):
    sizes: dict[str, int]  # Every axis, in order.
    of_arrays: tuple[tuple[str, ...], ...]


def broadcast_shape(shapes: Mapping[str, Shape]) -> Shape:
    distinct = {*shapes.values()} - {()}
    if len(distinct) <= 1:
        return next(iter(distinct), ())
    try:
        return np.broadcast_shapes(*distinct)
    except ValueError:
        listed = ", ".join(f"{name} has shape {shape}" for name, shape in shapes.items())
        raise ValueError(
            f"the arrays do not broadcast together: {listed}; transpose one, or give it axes of "
            "extent 1, as by [:, None]"
        ) from None


def labels_of(shape: Shape, whole: Shape) -> list[int]:
    """The axes of `whole` along which an array of this shape varies."""
    first = len(whole) - len(shape)
    return [first + axis for axis, extent in enumerate(shape) if extent != 1]


def name_axes(extents: Mapping[int, int], arrays: Sequence[Sequence[int]]) -> NamedAxes:
    """As few axes as will do: neighbours are merged if every array has them together, or neither.

    `extents` gives each labelled axis in order. Each array lists its labels as it stores them.
    """
    sizes: dict[str, int] = {}
    names: dict[int, str] = {}
    previous = None
    for label, extent in extents.items():
        if extent == 1:
            continue
        if previous is not None and all(_go_together(previous, label, each) for each in arrays):
            sizes[names[previous]] *= extent
            names[label] = names[previous]
        else:
            names[label] = f"axis{len(sizes)}"
            sizes[names[label]] = extent
        previous = label
    of_arrays = (dict.fromkeys(names[label] for label in each if label in names) for each in arrays)
    return NamedAxes(sizes, tuple(map(tuple, of_arrays)))


def _go_together(first: int, second: int, labels: Sequence[int]) -> bool:
    if first in labels and second in labels:
        return labels.index(first) + 1 == labels.index(second)
    return first not in labels and second not in labels
