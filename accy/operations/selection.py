"""Selection, by a mask or by indices."""

import functools
from dataclasses import replace
from typing import Any, Literal, SupportsIndex

import numpy as np

from accy.arguments.axis import axis_or_none, lines_of
from accy.arguments.call import Call
from accy.arguments.dtypes import check_numeric, moved_as
from accy.arguments.indices import IndexReader, accept_indices
from accy.arguments.placement import DeviceLike
from accy.arguments.results import Array, as_numpy_gives_it
from accy.expressions.access import NamedArray, Space
from accy.expressions.dtypes import OPAQUE
from accy.expressions.tracing import freeze, parameters
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.operations.framework.declaration import operation
from accy.operations.framework.mapping import converted
from accy.primitives.compact.compact import Compact
from accy.primitives.map.map import Map
from accy.primitives.tiles import tag
from accy.runtime.devices import backend_of
from accy.runtime.execution import Job, Layout, decide, execute, is_inspected


@operation(lambda mask, x, axis=None: np.compress(mask, x, axis))
def compress(
    mask: Any,
    x: Any,
    axis: SupportsIndex | None = None,
    *,
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The slices of `x` where `mask` is true, as `numpy.compress`.

    On CUDA it waits for the device once, to learn the result's size.

    Parameters
    ----------
    mask
        A 1-D array of the axis's full length. Any number but zero is true.
    x
        A NumPy, CuPy or Vulkan array. The result is where it is.
    axis
        The axis to select along. With None, `x` is flattened.
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.compress([True, False, True], [7, 8, 9])
    array([7, 9])
    """
    call, x = Call.on(x, device, schedule)
    mask = _as_mask(call, call.accept(mask, "mask"))
    axis = axis_or_none(axis, max(x.ndim, 1), "compress")
    outer, length, inner = lines_of(x.shape, axis)
    if mask.shape != (length,):
        covered = "x, flattened" if axis is None else f"axis {axis} of x"
        raise ValueError(
            f"mask has shape {mask.shape}, but must be 1-D, with the {length:,} entries of "
            f"{covered}; check axis=, flatten the mask with mask.reshape(-1), or pad it with False"
        )
    if not x.size:  # The other extents may then be anything.
        outer, inner = 0, 1
    dtype, types = moved_as(x.dtype, call.on_cpu)
    primitive = Compact("compress", types, dtype, is_flat=outer == inner == 1)
    around = ((), ()) if axis is None else (x.shape[:axis], x.shape[axis + 1 :])
    sizes = {"outer": outer, "length": length, "inner": inner}
    return _select(call, primitive, sizes, {"x": x, "mask": mask}, around, x.dtype)


@operation(lambda mask: np.flatnonzero(mask))
def flatnonzero(mask: Any, *, device: DeviceLike = None, schedule: Schedule | None = None) -> Array:
    """The int64 positions where `mask`, flattened, is true.

    On CUDA it waits for the device once, to learn the result's size.

    Parameters
    ----------
    mask
        Bools, or numbers of which any but zero is true. The result is where it is.
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.flatnonzero([False, True, True])
    array([1, 2])
    """
    return positions_of(*Call.on(mask, device, schedule, "mask"))


def positions_of(call: Call, mask: Any) -> Array:
    primitive = Compact("flatnonzero", tag("bool", "int64"), None)
    sizes, operands = {"length": mask.size}, {"mask": _as_mask(call, mask)}
    return _select(call, primitive, sizes, operands, ((), ()), np.dtype(np.int64))


@operation(lambda x, indices, **options: np.take(x, indices, **options))
def take(
    x: Any,
    indices: Any,
    axis: SupportsIndex | None = None,
    *,
    mode: Literal["raise", "clip"] = "raise",
    device: DeviceLike = None,
    schedule: Schedule | None = None,
) -> Array:
    """The slices of `x` at `indices`, as `numpy.take`.

    Parameters
    ----------
    x
        A NumPy, CuPy or Vulkan array. The result is where it is.
    indices
        Integers of any shape. Those on the host are uploaded.
    axis
        The axis to take along. With None, `x` is flattened.
    mode
        With "raise", a negative index counts from the end, and one out of range is an IndexError.
        "clip" takes the nearest slice, so 0 for a negative index, and does not wait for the device.
    device, schedule
        As for `cumsum`.

    Examples
    --------
    >>> accy.take([7, 8, 9], [2, 0, -1])
    array([9, 7, 9])
    """
    call, x = Call.on(x, device, schedule)
    if not isinstance(mode, str) or mode not in ("raise", "clip"):
        raise ValueError(f"mode must be 'raise' or 'clip', not {mode!r}")
    axis = axis_or_none(axis, max(x.ndim, 1), "take")
    (outer, sources, inner), (dtype, types) = (
        lines_of(x.shape, axis),
        moved_as(x.dtype, call.on_cpu),
    )
    indices, reader, checks = accept_indices(call, indices, sources, clipping=mode == "clip")
    shape = (
        indices.shape if axis is None else (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    )
    if dtype != OPAQUE:  # Only the bits matter, and no kernel carries more than 64 at once.
        bits = min(8 * x.dtype.itemsize, 64)
        dtype, inner = f"uint{bits}", inner * 8 * x.dtype.itemsize // bits
    primitive = _gather(types, dtype, reader, has_outer=outer != 1, has_inner=inner != 1)
    sizes = {"outer": outer, "sources": sources, "count": indices.size, "inner": inner}
    operands, layouts = {"x": x, "indices": indices}, [Layout(shape, x.dtype)]
    taken: Array = as_numpy_gives_it(
        call.finish(primitive, sizes, operands, layouts, "any", None, checks)[0]
    )
    return taken


@functools.lru_cache(256)
def _gather(types: str, dtype: str, reader: IndexReader, has_outer: bool, has_inner: bool) -> Map:
    outer, inner = ("outer",) * has_outer, ("inner",) * has_inner
    read = NamedArray("x", dtype, (*outer, "sources", *inner)).read(sources=reader.read("count"))
    write = NamedArray("y", dtype, (*outer, "count", *inner)).write(*parameters([dtype]))
    return Map("take", types, Space((*outer, "count"), inner), freeze([read]), freeze([write]))


def _as_mask(call: Call, mask: Any) -> Any:
    if mask.dtype == bool:
        return mask
    if not isinstance(mask, np.ndarray) and mask.dtype.kind == "c":
        raise TypeError(f"a GPU takes no mask of {mask.dtype}; pass accy.to_numpy(mask)")
    check_numeric(mask.dtype, "mask")
    return converted(call, mask, np.dtype(bool))


def _select(
    call: Call,
    whole: Compact,
    sizes: dict[str, int],
    operands: dict[str, Any],
    around: tuple[tuple[int, ...], tuple[int, ...]],  # The result's axes on either side.
    dtype: np.dtype[Any],
) -> Array:
    def finish(primitive: Compact, kept: int, **more: int) -> Array:
        layout = Layout((*around[0], kept, *around[1]), dtype)
        return call.finish(primitive, sizes | {"kept": kept, **more}, operands, [layout], "any")[0]

    if not isinstance(gpu := call.device, Gpu):
        return finish(whole, decide(lambda: int(np.count_nonzero(operands["mask"]))))
    # Until the mask is read, plan for all of it, if that many positions would fit.
    room = min(sizes["length"], gpu.limits.buffer_bytes // 8)
    schedule = (
        Job(whole, sizes | {"kept": room}, operands, gpu, schedule=call.schedule).plan().schedule
    )

    def count() -> int:
        backend, mask = backend_of(gpu), operands["mask"]
        operands["mask"] = backend.upload(mask) if isinstance(mask, np.ndarray) else mask
        (ends,) = execute(Job(replace(whole, part="counting"), sizes, operands, gpu, (), schedule))
        operands["ends"] = ends
        return int(backend.download(ends)[-1]) if sizes["length"] else 0

    kept = decide(count, assumed=room)
    if is_inspected():  # A schedule shapes both halves, so they are explained and tuned as one.
        return finish(whole, kept)
    call.schedule = schedule
    return finish(replace(whole, part="moving"), kept, tiles=operands["ends"].size)
