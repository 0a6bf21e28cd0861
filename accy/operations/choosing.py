"""Chooses between two arrays, element by element."""

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.dtypes import check_numeric
from accy.arguments.placement import DeviceLike
from accy.lazy.accepting import arrays_together, further_array
from accy.lazy.functions import by_parts_if_complex
from accy.model.schedule import Schedule
from accy.operations.declaration import operation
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
        Numbers, or arrays in one place. All three are broadcast together.
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.where([True, False], [1, 2], 0)
    array([1, 0])
    """
    given = {"condition": condition, "x": x, "y": y}
    if any(map(gpu_of, (x, y))) and not gpu_of(condition):
        choices = arrays_together({"x": x, "y": y}, device, schedule)
        lazies = [further_array(condition, "condition"), *choices]
        check_numeric(lazies[0].dtype, "condition")
    else:
        lazies = arrays_together(given, device, schedule)
    # Unlike `numpy.where`, it raises for a Python integer that the dtype cannot hold.
    node = building.elementwise(np.where, *(each._node for each in lazies))
    return lazies[0]._with(by_parts_if_complex(node))
