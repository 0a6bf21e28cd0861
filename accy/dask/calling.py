"""Makes a function of Dask arrays from an operation, whose own body builds the program."""

import inspect
from collections.abc import Callable
from typing import cast

import dask.array as da
import numpy as np

from accy.arguments.placement import DeviceLike
from accy.arguments.segments import plain_segments
from accy.dask import nulls
from accy.dask.arrays import DaskArrays
from accy.dask.call import Call
from accy.dask.graph import as_unknown
from accy.dask.sizes import Sizes
from accy.dask.tasks import name_of
from accy.lazy.array import Lazy, mapped_over
from accy.lazy.trace import Trace
from accy.model.device import Gpu
from accy.operations.declaration import builder_of, docstring_like, public
from accy.operations.segments.grouping import Segments
from accy.program.nodes import Input, Node, storage_of
from accy.runtime.arrays import Array

_COMPARING_ROWS = ("segment_first", "segment_last")  # No row's number reaches their results.


class _DaskTrace(Trace):
    """Its inputs may be Dask arrays. Each worker finds its own device, so it is never placed."""

    holds_whole_arrays = False

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self._sizes = sizes

    def as_array(self, value: object, argument: str) -> tuple[Array, Gpu | None]:
        if isinstance(value, da.Array):
            nulls.check_is_not_masked(argument, value)
            return cast(Array, self._sizes.accept(argument, value)), None
        return super().as_array(value, argument)[0], None

    def split_off_nulls(self, value: object, argument: str) -> tuple[object, object]:
        if isinstance(value, da.Array):
            return nulls.split_off_nulls(value)
        return super().split_off_nulls(value, argument)

    def place(self, gpu: Gpu | None, device: DeviceLike, schedule: object, argument: str) -> None:
        self.is_placed = True

    def is_on_host(self, node: Node) -> bool:
        base = storage_of(node)
        return type(base) is Input and isinstance(self.inputs[base.slot], np.ndarray)


def on_dask(plain: Callable[..., object]) -> Callable[..., object]:
    name, whole, build = plain.__name__, inspect.signature(plain), builder_of(plain)
    kept = [each for each in whole.parameters.values() if each.name not in ("out", "schedule")]
    signature = whole.replace(parameters=kept, return_annotation=da.Array)

    def function(*args: object, **kwargs: object) -> object:
        given = signature.bind(*args, **kwargs).arguments
        _accept_segments(given)
        device, bound = name_of(given.pop("device", None)), inspect.BoundArguments(whole, given)
        trace, results = _DaskTrace(sizes := Sizes(name)), list[Lazy]()
        with sizes.hiding_stand_ins():
            built = build(trace, *bound.args, **bound.kwargs)
        mapped_over(built, Lazy, results.append)
        sizes.check_are_not_needed([each._node for each in results], name in _COMPARING_ROWS)
        chunks = (own for each in trace.inputs if isinstance(each, da.Array) for own in each.chunks)
        call = Call(name, trace.numbers, device, tuple(chunks), sizes.lengths)
        arrays = DaskArrays(call, trace.inputs, trace.checks)
        return mapped_over(built, Lazy, lambda each: as_unknown(arrays.result(each._node)))

    difference = "on Dask arrays. The result is one too, and ids need `num_segments`."
    function.__doc__ = docstring_like(plain, signature.parameters, difference)
    function.__name__ = function.__qualname__ = name
    function.__module__, vars(function)["__signature__"] = "accy.dask", signature
    return public(function, f"dask.{name}")


def _accept_segments(given: dict[str, object]) -> None:
    if isinstance(groups := plain_segments(given.get("offsets")), Segments):
        given["offsets"] = groups.to("cpu")  # They go into the graph, for workers on any device.
    if given.get("segment_ids") is not None and given.get("num_segments") is None:
        raise TypeError("with segment_ids, the result's size must be known; pass num_segments=")
