"""Devices, and moving arrays between them."""

from typing import Any

from numpy.typing import NDArray

from accy.api.dtypes import check_numeric
from accy.api.naming import public
from accy.api.placement import DeviceLike, accept, named_device, names
from accy.model.device import CPU, Device, Gpu
from accy.runtime.devices import GPU_KINDS, backend_of, survey


@public
def devices() -> list[Device]:
    """The usable devices: the CPU, then CUDA's, then Vulkan's.

    The command `accy devices` also says why a back end is missing.
    """
    return [CPU, *(gpu for kind in GPU_KINDS for gpu in survey(kind)[0])]


@public
def asarray(x: Any, device: DeviceLike = None) -> Any:
    """`x` as an array resident on `device`: a NumPy, CuPy or Vulkan array.

    An array that is already there is returned as it is. With no device, a resident array stays
    where it is, and any other goes to ACCY_DEVICE, or else the CPU.
    """
    array, home = accept(x, "x")
    if home is not None and (device is None or names(device, home)):
        return array
    check_numeric(array.dtype)
    target = named_device(device)
    if home is not None:
        array = backend_of(home).download(array)
    return backend_of(target).upload(array, blocking=True) if isinstance(target, Gpu) else array


@public
def to_numpy(x: Any) -> NDArray[Any]:
    """Any array that accy accepts, as NumPy. One that is on a GPU is copied."""
    array, home = accept(x, "x")
    return array if home is None else backend_of(home).download(array)
