"""Chooses between two arrays, element by element."""

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.dtypes import check_numeric
from accy.arguments.fill import as_time
from accy.arguments.placement import DeviceLike
from accy.lazy.accepting import arrays_together, further_array, in_one_unit
from accy.lazy.functions import by_parts_if_complex
from accy.lazy.times import ticks_of
from accy.model.schedule import Schedule
from accy.operations.declaration import operation
from accy.operations.filling import value_or_fill
from accy.program import building
from accy.runtime.arrays import Array
from accy.runtime.devices import gpu_of


@operation(lambda condition, x, y: np.where(condition, x, y))
def where(
    condition: ArrayLike,
    x: ArrayLike,
    y: ArrayLike,
    *,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """`x` where `condition` holds, and `y` elsewhere, as `numpy.where`.

    Parameters
    ----------
    condition
        An array, which is uploaded if it is on the host and the others are not.
    x, y
        Numbers, times, or arrays of those in one place. All three are broadcast together.
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.where([True, False], [1, 2], 0)
    array([1, 0])
    """
    x, y = as_time(x), as_time(y)
    given = {"condition": condition, "x": x, "y": y}
    if any(map(gpu_of, (x, y))) and not gpu_of(condition):
        choices = arrays_together({"x": x, "y": y}, device, schedule, times=True)
        lazies = [further_array(condition, "condition"), *choices]
    else:
        lazies = arrays_together(given, device, schedule, times=True)
    check_numeric(lazies[0].dtype, "condition")
    if (kinds := {each.dtype.kind for each in lazies[1:]}) in ({"m"}, {"M"}):
        first, second = in_one_unit(*lazies[1:])
        return first._with(value_or_fill(lazies[0]._node, first._node, ticks_of(second._node)))
    if not kinds.isdisjoint("mM"):
        raise TypeError(
            f"x is {lazies[1].dtype}, and y is {lazies[2].dtype}; make both dates or both "
            "durations, with np.datetime64('NaT') or np.timedelta64('NaT') for no value"
        )
    # Unlike `numpy.where`, it raises for a Python integer that the dtype cannot hold.
    node = building.elementwise(np.where, *(each._node for each in lazies))
    return lazies[0]._with(by_parts_if_complex(node))
