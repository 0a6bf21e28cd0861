"""Devices, and moving arrays between them."""

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.dtypes import check_numeric
from accy.arguments.placement import DeviceLike, accept, as_array, named_device, names, ready_for
from accy.cpu.probe import CPU
from accy.lazy.accepting import check_device
from accy.lazy.array import Lazy
from accy.lazy.trace import ACTIVE, outside_any_trace
from accy.model.device import Device, Gpu
from accy.operations.declaration import public
from accy.runtime.arrays import Array, HostArray
from accy.runtime.devices import GPU_KINDS, backend_of, survey


@public
def devices() -> list[Device]:
    """The usable devices: the CPU, then CUDA's, then Vulkan's.

    The command `accy devices` also says why a back end is missing.

    Examples
    --------
    >>> accy.devices()[0].kind
    'cpu'
    """
    return [CPU, *(gpu for kind in GPU_KINDS for gpu in survey(kind)[0])]


@public
def asarray(x: ArrayLike, device: DeviceLike = None) -> Array:
    """`x` as an array resident on `device`: a NumPy, CuPy or Vulkan array.

    Parameters
    ----------
    x
        Any array that accy accepts. One that is already there is returned as it is.
    device
        With none, a resident array stays where it is, and any other goes to ACCY_DEVICE, or else
        the CPU.

    Examples
    --------
    >>> accy.asarray([1, 2, 3], device="vulkan").shape
    (3,)
    """
    if (trace := ACTIVE.get()) and trace.caller:  # The copy is one that nothing else can change.
        check_device(trace, device)
        return x if isinstance(x, Lazy) else Lazy(trace, trace.input(_copy_of(x, trace.device)))
    array, gpu = as_array(x, "x")
    if gpu is None or not (device is None or names(device, gpu)):
        check_numeric(array.dtype)
        target = named_device(device)
        if gpu is not None:
            array = backend_of(gpu).download(array)
        array = ready_for(target, array, "x")
        if isinstance(target, Gpu):
            return backend_of(target).upload(np.asarray(array), blocking=True)
    return array


def _copy_of(x: ArrayLike, device: Device) -> Array:
    array, gpu = accept(x, "x")
    check_numeric(array.dtype)
    return outside_any_trace(array.copy) if gpu in (None, device) else to_numpy(array)


@public
def to_numpy(x: ArrayLike) -> HostArray:
    """Any array that accy accepts, as NumPy.

    Parameters
    ----------
    x
        An array. One that is on a GPU is copied.

    Examples
    --------
    >>> accy.to_numpy(accy.asarray([1, 2], device="vulkan"))
    array([1, 2])
    """
    array, gpu = accept(x, "x")
    return np.asarray(array) if gpu is None else backend_of(gpu).download(array)
