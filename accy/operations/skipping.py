"""Takes in `where=` and `skipna=`, which together say which elements count."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from accy.arguments import nulls
from accy.arguments.array_like import ArrayLike
from accy.arguments.placement import DeviceLike
from accy.lazy.accepting import arrays_together, first_array, further_array
from accy.lazy.array import Lazy
from accy.lazy.nulls import WithNulls
from accy.lazy.times import is_nan
from accy.lazy.trace import active
from accy.program import building
from accy.program.nodes import Node
from accy.runtime.launching import Shape


class Skipping(NamedTuple):
    """An array, with what a call was told to skip of it."""

    values: Lazy
    skipna: bool = False
    is_null: Node | None = None  # For the nulls that are neither NaN nor NaT among the values.
    where: ArrayLike = None

    def is_present(self) -> Node | None:
        """Whether each element is kept by `skipna`; or None, if all are."""
        nans = is_nan(self.values._node) if self.skipna else None
        return all_of(*(building.elementwise(np.invert, e) for e in (nans, self.is_null) if e))

    def is_kept(self, axis_of_rows: int | None = None) -> Node | None:
        """The one mask that `where` and `skipna` make together; or None, if all are kept."""
        return all_of(self.is_present(), accept_mask(self.where, self.values.shape, axis_of_rows))


def skipping(
    x: ArrayLike, where: ArrayLike, skipna: object, device: DeviceLike, schedule: object
) -> Skipping:
    """Takes in the main argument, which decides where the call runs."""
    values, is_null = split_off_nulls(x, skipna, "x")
    return as_skipping(first_array(values, device, schedule), is_null, skipna)._replace(where=where)


def skipping_together(
    given: Mapping[str, object],
    skipna: object,
    device: DeviceLike,
    schedule: object,
    *,
    numbers: bool = True,
) -> tuple[list[Lazy], list[Node | None]]:
    """As `arrays_together`; and for each array, whether `skipna` keeps each of its elements."""
    apart = {name: split_off_nulls(each, skipna, name) for name, each in given.items()}
    values = {name: each for name, (each, _) in apart.items()}
    lazies = arrays_together(values, device, schedule, numbers=numbers)
    pairs = zip(lazies, apart.values(), strict=True)
    return lazies, [as_skipping(each, is_null, skipna).is_present() for each, (_, is_null) in pairs]


def split_off_nulls(value: ArrayLike, skipna: object, argument: str) -> tuple[object, object]:
    """An argument's values, and any mask of its nulls. Without `skipna`, they stay and raise."""
    if not isinstance(skipna, bool | np.bool_):
        raise TypeError(f"skipna must be True or False, not {skipna!r}")
    if isinstance(value, WithNulls):
        if not skipna:
            raise TypeError(f"{value.argument} has nulls; {nulls.BY_SKIPNA}")
        return value.values, value.is_null
    return active().split_off_nulls(value, argument) if skipna else (value, None)


def as_skipping(values: Lazy, is_null: object, skipna: object) -> Skipping:
    """From what `split_off_nulls` has given, once the values have been taken in."""
    mask = None if is_null is None else further_array(is_null, "nulls")._node
    return Skipping(values, bool(skipna), mask)


def accept_mask(where: ArrayLike, shape: Shape, axis_of_rows: int | None = None) -> Node | None:
    """The mask broadcasts as in NumPy. If there are rows, a 1-D one may have a value for each."""
    if where is None:
        return None
    mask = further_array(where, "where")._node
    if mask.dtype != bool and mask.size:
        raise TypeError(
            f"where must hold bools, not {mask.dtype}; pass a test, such as np.asarray(where) == 1"
        )
    own = (1,) * (len(shape) - len(mask.shape)) + mask.shape
    if axis_of_rows is not None and mask.shape == (rows := shape[axis_of_rows],):
        by_rows = building.along(axis_of_rows, rows, len(shape))
        if by_rows != own and rows == shape[-1]:
            raise ValueError(
                f"where could be for the {rows:,} rows of x, or for its last axis; pass "
                f"where.reshape({by_rows}) or where.reshape({own})"
            )
        own = by_rows
    if len(own) != len(shape) or any(a not in (1, b) for a, b in zip(own, shape, strict=True)):
        raise ValueError(
            f"where has shape {mask.shape}, and must broadcast to {shape}; transpose it, or give "
            "it axes of extent 1, as by [:, None]"
        )
    return building.reshape(building.astype(mask, building.BOOL), own)


def all_of(*masks: Node | None) -> Node | None:
    """None stands for a mask that is all true."""
    given = [each for each in masks if each]
    both = functools.partial(building.elementwise, np.bitwise_and)
    return functools.reduce(both, given) if given else None
