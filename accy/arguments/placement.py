"""Takes an argument in as an array, and decides where a call runs."""

import os
from typing import Any

import numpy as np

from accy.arguments import dlpack
from accy.model.device import Device, Gpu
from accy.runtime.devices import find, gpu_of, parse
from accy.runtime.reference import H100, MODEST_VULKAN_GPU

DeviceLike = Device | str | None


def accept(value: Any, argument: str) -> tuple[Any, Gpu | None]:
    """A resident array as it is, with its device; anything else as NumPy, in native byte order."""
    array, gpu = as_array(value, argument)
    if gpu is None and not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    return array, gpu


def as_array(value: Any, argument: str) -> tuple[Any, Gpu | None]:
    """An array in the same memory, if the value has any, and the device that it is resident on."""
    if type(value) is np.ndarray:
        return value, None
    gpu = gpu_of(value)
    if gpu is not None:
        if not value.dtype.isnative:
            raise TypeError(
                f"{argument} is byte-swapped, which a GPU does not read; pass {argument}.get()"
            )
        return value, gpu
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(
            f"{argument} is a masked array, whose mask would be ignored; "
            f"pass {argument}.filled(0) or {argument}.compressed()"
        )
    if hasattr(value, "__dlpack_device__") and not isinstance(value, np.ndarray):
        array = dlpack.view(value, argument)
        return array, gpu_of(array)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(
            f"{argument} is not an array ({error}); pass ragged data as one flat array, "
            "with offsets"
        ) from error
    if array.dtype == object and array.ndim == 0 and not isinstance(value, np.ndarray):
        kind = type(value).__name__  # NumPy has only wrapped it.
        raise TypeError(
            f"{argument} must hold numbers, and NumPy reads none from this {kind}; pass an array "
            "or a list, such as a sparse matrix's .data or .toarray()"
        )
    return array, None


def choose_device(requested: DeviceLike, gpu: Gpu | None, argument: str = "x") -> Device:
    """Where a call runs, given where its main argument is resident."""
    if gpu is None:
        return named_device(requested)
    if requested is not None and not names(requested, gpu):
        raise ValueError(
            f"{argument} is on {gpu}, but device={str(requested)!r}; leave device out, or move "
            f"{argument} with accy.asarray({argument}, device=...)"
        )
    return gpu


def named_device(requested: DeviceLike) -> Device:
    if requested is H100 or requested is MODEST_VULKAN_GPU:  # These are planned for, not found.
        return requested
    if requested is not None:
        return find(*parse(requested))
    try:
        return find(*parse(os.environ.get("ACCY_DEVICE") or "cpu"))
    except ValueError as error:
        raise ValueError(f"ACCY_DEVICE names an {error}") from None


def names(requested: Device | str, gpu: Gpu) -> bool:
    """Whether the request is met by an array that is already on `gpu`."""
    kind, index = parse(requested)
    return kind in ("auto", gpu.kind) and index in (None, gpu.index)
