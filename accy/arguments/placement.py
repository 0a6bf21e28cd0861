"""Takes an argument in as an array, and decides where a call runs."""

import os
from typing import SupportsIndex, TypeVar, cast

import numpy as np

from accy.arguments import dlpack, exact
from accy.arguments.libraries import is_arrow
from accy.arguments.sizes import SymbolicSize, as_extent
from accy.cpu.probe import CPU
from accy.errors import TooLarge
from accy.expressions.tracing import Symbol
from accy.model.device import Device, Gpu
from accy.model.foreign import Foreign
from accy.model.resolver import check_buffer
from accy.runtime.arrays import Array, HostArray
from accy.runtime.blank import Blank
from accy.runtime.devices import backend_of, find, gpu_of, parse
from accy.runtime.planner import check_length
from accy.runtime.reference import H100, MODEST_VULKAN_GPU

T = TypeVar("T")

DeviceLike = Device | str | object | None  # The object is a PyTorch or CuPy device.


def accept(value: object, argument: str) -> tuple[Array, Gpu | None]:
    """A resident array as it is, with its device; anything else as NumPy, in native byte order."""
    array, gpu = as_array(value, argument)
    return in_native_order(array), gpu


def in_native_order(array: Array) -> Array:
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def ready_for(device: Device, array: Array, argument: str) -> Array:
    """The array in native byte order. One too large for the device is refused before any copy."""
    if isinstance(device, Gpu) and isinstance(array, np.ndarray):
        try:
            check_length(array.size)
            check_buffer(array.dtype, array.size, device.limits)
        except TooLarge as error:
            raise TooLarge(f"{argument} is too large: {error}") from None
    return in_native_order(array)


def on_host(value: T, argument: str) -> T | HostArray:
    """A single number may be another library's array, or resident. Then this reads it."""
    if isinstance(value, Symbol):  # A fused function has computed it.
        return np.asarray(value)
    if type(value) is np.ndarray or not (gpu_of(value) or hasattr(value, "__dlpack__")):
        return value
    array, gpu = accept(value, argument)
    if array.ndim:
        raise TypeError(f"{argument} must be one number, not an array of shape {array.shape}")
    return np.asarray(array) if gpu is None else backend_of(gpu).download(array)


def accept_integer(value: SupportsIndex | None, argument: str, least: int | None = None) -> int:
    """A compiler's symbolic size stays one."""
    if not isinstance(value, SymbolicSize):
        value = on_host(value, argument)
        given = np.asarray(value)
        if value is None or given.ndim or not (type(value) is int or given.dtype.kind in "iu"):
            raise TypeError(f"{argument} must be an integer, not {value!r}")
    integer = as_extent(value)
    if least is not None and integer < least:
        raise ValueError(f"{argument} must be at least {least}, not {integer}")
    return integer


def as_array(value: Foreign, argument: str, *, written: bool = False) -> tuple[Array, Gpu | None]:
    """An array in the same memory, if the value has any, and the device that it is resident on."""
    if type(value) is np.ndarray:
        return value, None
    if type(value) is Blank:  # It stands for an array in a call that is only planned.
        return cast(Array, value), gpu_of(value)
    gpu = gpu_of(value)
    if gpu is not None:
        if not value.dtype.isnative:
            raise TypeError(
                f"{argument} is byte-swapped, which a GPU does not read; pass {argument}.get()"
            )
        return value, gpu
    # NumPy reads Arrow's arrays with no copy too, and also unpacks their bools.
    if hasattr(value, "__dlpack_device__") and not (
        isinstance(value, np.ndarray) or is_arrow(value)
    ):
        array = dlpack.view(value, argument, written=written)
        return array, gpu_of(array)
    return exact.read(value, argument), None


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
    if isinstance(requested, Gpu) and (requested.exports or requested in (H100, MODEST_VULKAN_GPU)):
        return requested  # These are planned for, not found.
    if requested is not None:
        return find(*parse(requested))
    if not (default := os.environ.get("ACCY_DEVICE")):
        return CPU
    try:
        return find(*parse(default))
    except ValueError as error:
        raise ValueError(f"ACCY_DEVICE names an {error}") from None


def names(requested: DeviceLike, gpu: Gpu) -> bool:
    """Whether the request is met by an array that is already on `gpu`."""
    kind, index = parse(requested)
    return kind in ("auto", gpu.kind) and index in (None, gpu.index)
