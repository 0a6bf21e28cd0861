"""Makes a function of Dask arrays from an operation, whose own body builds the program."""

import inspect
from collections.abc import Callable
from typing import cast

import dask.array as da
import numpy as np

from accy.arguments.placement import DeviceLike
from accy.arguments.segments import Prepared
from accy.dask.arrays import DaskArrays
from accy.dask.graph import as_dask
from accy.dask.tasks import name_of
from accy.lazy.array import Lazy, mapped_over
from accy.lazy.trace import Trace
from accy.model.device import Gpu
from accy.operations.declaration import builder_of, docstring_like, public
from accy.program.nodes import Input, Node, storage_of
from accy.runtime.arrays import Array


class _DaskTrace(Trace):
    """Its inputs may be Dask arrays. Each worker finds its own device, so it is never placed."""

    holds_whole_arrays = False

    def as_array(self, value: object, argument: str) -> tuple[Array, Gpu | None]:
        if isinstance(value, da.Array):
            return cast(Array, as_dask(argument, value)), None
        return super().as_array(value, argument)[0], None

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
        _check_segments(given)
        device, bound = name_of(given.pop("device", None)), inspect.BoundArguments(whole, given)
        built = build(trace := _DaskTrace(), *bound.args, **bound.kwargs)
        arrays = DaskArrays(name, trace.inputs, trace.numbers, trace.checks, device)
        return mapped_over(built, Lazy, lambda each: arrays.array_of(each._node))

    difference = "on Dask arrays. The result is one too, and ids need `num_segments`."
    function.__doc__ = docstring_like(plain, signature.parameters, difference)
    function.__name__ = function.__qualname__ = name
    function.__module__, vars(function)["__signature__"] = "accy.dask", signature
    return public(function, f"dask.{name}")


def _check_segments(given: dict[str, object]) -> None:
    if isinstance(given.get("offsets"), Prepared):
        raise TypeError(
            "offsets must be an array here; pass segment_ids=offsets.ids, "
            "num_segments=len(offsets), mode='drop'. Their .offsets serve only if the rows are "
            "sorted by segment"
        )
    if given.get("segment_ids") is not None and given.get("num_segments") is None:
        raise TypeError("with segment_ids, the result's size must be known; pass num_segments=")
