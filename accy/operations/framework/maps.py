"""The small maps that compositions put between their main jobs."""

from collections.abc import Mapping
from typing import Any

from accy.expressions.access import NamedArray, Space
from accy.expressions.tracing import Value, cast, freeze, parameters
from accy.primitives.map.map import Map


def filling(name: str, space: Space, results: Mapping[NamedArray, Value], **at: Any) -> Map:
    """Each result gets its value: at the element's own place, but for the indices `at`."""
    load = freeze(cast(value, array.dtype) for array, value in results.items())
    pairs = zip(results, parameters(load.dtypes), strict=True)
    return Map(name, load.digest, space, load, freeze(y.write(cell, **at) for y, cell in pairs))
