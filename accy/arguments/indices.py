"""Checks the indices of a gather, on the host or where they are resident."""

from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from accy.arguments.call import Call
from accy.arguments.dtypes import check_integers
from accy.arguments.greatest import greatest
from accy.expressions.access import NamedArray, clip, size
from accy.expressions.dtypes import INDEX, name_of
from accy.expressions.tracing import Value, cast, where
from accy.model.device import Device, Gpu
from accy.runtime.devices import backend_of
from accy.runtime.execution import Check
from accy.runtime.planner import is_small


class IndexReader(NamedTuple):
    """How a load turns the indices into places along the axis `sources`."""

    dtype: str
    treatment: Literal["in range", "wrap", "clip"]

    def read(self, axis: str, **at: Value) -> Value:
        given = NamedArray("indices", self.dtype, (axis,)).read(**at)
        if self.treatment == "clip":
            return clip(given, size("sources") - 1)
        place = cast(given, INDEX)
        return (
            where(given < 0, place + size("sources"), place) if self.treatment == "wrap" else place
        )


class Indices(NamedTuple):
    array: Any
    reader: IndexReader
    checks: list[tuple[str, Check]]


def accept_indices(call: Call, value: Any, sources: int, *, clipping: bool) -> Indices:
    """Unless `clipping`, a negative index counts from the end, and one out of range raises."""
    indices = call.accept(value, "indices")
    on_host = isinstance(indices, np.ndarray)
    if on_host and not indices.size:  # NumPy makes [] float64.
        indices = indices.astype(np.intp)
    check_integers(indices.dtype, "indices")
    if indices.size and not sources:
        raise IndexError("x has nothing along the axis for indices to take; pass empty indices")
    if on_host and not call.on_cpu:
        # The planner refuses an x that would need more bits.
        indices = _in_range(indices, sources, clipping).astype(np.uint32)
        return Indices(indices, IndexReader(name_of(indices.dtype), "in range"), [])
    dtype = name_of(indices.dtype)
    if clipping:
        return Indices(indices, IndexReader(dtype, "clip"), [])
    reader = IndexReader(dtype, "wrap" if indices.dtype.kind == "i" else "in range")
    return Indices(indices, reader, [("indices", partial(_check_on_device, call.device, sources))])


def _in_range(indices: NDArray[Any], sources: int, clipping: bool) -> NDArray[Any]:
    least, most = (int(indices.min()), int(indices.max())) if indices.size else (0, -1)
    if least >= 0 and most < sources:
        return indices
    if clipping:
        return np.asarray(indices.clip(0, min(sources - 1, np.iinfo(indices.dtype).max)))
    if least < -sources or most >= sources:
        position = np.argwhere(np.atleast_1d((indices < -sources) | (indices >= sources)))[0]
        raise IndexError(
            f"indices{position.tolist()} is {np.atleast_1d(indices)[*position]}, which is out of "
            f"range for an axis of {sources:,}; to take the nearest instead, pass "
            f"np.clip(accy.to_numpy(indices), {-sources if least < 0 else 0}, {sources - 1}), "
            "or if none counts from the end, mode='clip'"
        )
    return np.asarray(indices.astype(np.intp) % sources)


def _check_on_device(device: Device, sources: int, indices: Any) -> None:
    is_for_numpy = not isinstance(device, Gpu) and is_small(indices.size)
    if is_for_numpy or (indices.size and greatest(indices, device, _reach) >= sources):
        host = backend_of(device).download(indices) if isinstance(device, Gpu) else indices
        _in_range(host, sources, clipping=False)


def _reach(index: Value) -> Value:
    """How far it is from the end that it counts from."""
    return where(index < 0, ~index, index)
