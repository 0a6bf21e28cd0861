"""Finds the greatest or the sum of some integers where they are, and reads back only that."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import NamedArray, Space
from accy.expressions.dtypes import name_of
from accy.expressions.folds import MAX, SUM, Fold
from accy.expressions.tracing import Value, freeze, parameters
from accy.model.device import Device
from accy.primitives.primitive import Primitive
from accy.primitives.segment.reduce import SegmentReduce
from accy.runtime.execution import Job, Launcher, launcher_for
from accy.tuning.records import RECORDS

Key = Callable[[Value], Value] | None

_KEPT = 256
_launchers: dict[object, Launcher] = {}


def greatest(array: Any, device: Device, key: Key = None) -> int:
    """The greatest `key(element)`."""
    return int(_reduce(MAX, array, device, key))


def total(array: Any, device: Device, key: Key) -> float:
    return float(_reduce(SUM, array, device, key))


def _reduce(fold: Fold, array: Any, device: Device, key: Key) -> Any:
    reduction = _reduction(fold, name_of(array.dtype), key)
    return read_out(reduction, device, array, length=array.size, segments=1).item()


def read_out(primitive: Primitive, device: Device, array: Any, **sizes: int) -> NDArray[Any]:
    """The result of a pass over one array, on the host. A repeated call checks its arrays so."""
    key = primitive, device, isinstance(array, np.ndarray), RECORDS.revision, *sizes.values()
    if (launcher := _launchers.get(key)) is None:
        if len(_launchers) >= _KEPT:
            _launchers.clear()
        job = Job(primitive, sizes, {primitive.operands[0].name: array}, device, download=True)
        launcher = _launchers[key] = launcher_for(job)
    result: NDArray[Any] = launcher.run([array], None)[0]
    return result


@functools.lru_cache(64)
def _reduction(fold: Fold, dtype: str, key: Key) -> SegmentReduce:
    element = NamedArray("x", dtype, ("length",)).read()
    value = key(element) if key else element
    operator = fold.accumulation(value.dtype, on_cpu=False).operator
    write = NamedArray("y", value.type, ("segments",)).write(*parameters(operator.fields))
    expressions = freeze([value]), freeze([write])
    return SegmentReduce("greatest", dtype, Space(("length",)), *expressions, operator, None)
