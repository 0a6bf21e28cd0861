"""Finds the greatest of some resident integers, and reads only that from the device."""

import functools
from collections.abc import Callable
from typing import Any

from accy.expressions.access import NamedArray, Space
from accy.expressions.dtypes import name_of
from accy.expressions.folds import MAX
from accy.expressions.tracing import Value, freeze, parameters
from accy.model.device import Gpu
from accy.primitives.segment.reduce import SegmentReduce
from accy.runtime.execution import Job, execute

Key = Callable[[Value], Value] | None


def greatest(array: Any, gpu: Gpu, key: Key = None, **scalars: int) -> int:
    """The greatest `key(element)`, which may use the `scalars`."""
    sizes = {"length": array.size, "segments": 1, **scalars}
    job = Job(_reduction(name_of(array.dtype), key), sizes, {"x": array}, gpu, download=True)
    return int(execute(job)[0][0])


@functools.lru_cache(64)
def _reduction(dtype: str, key: Key) -> SegmentReduce:
    element = NamedArray("x", dtype, ("length",)).read()
    value = key(element) if key else element
    operator = MAX.accumulation(value.dtype, on_cpu=False).operator
    write = NamedArray("y", value.type, ("segments",)).write(*parameters(operator.fields))
    expressions = freeze([value]), freeze([write])
    return SegmentReduce("greatest", dtype, Space(("length",)), *expressions, operator, None)
