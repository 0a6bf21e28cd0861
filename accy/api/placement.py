"""Takes an argument in as an array, and decides where a call runs."""

import os
from typing import Any

import numpy as np

from accy.model.device import Device, Gpu
from accy.runtime.devices import find, home_of, parse

DeviceLike = Device | str | None

_DLPACK_HOST = (1, 3)  # kDLCPU, and kDLCUDAHost for pinned memory.


def accept(value: Any, argument: str) -> tuple[Any, Gpu | None]:
    """A resident array as it is, with its device; anything else as NumPy, in native byte order."""
    home = home_of(value)
    if home is not None:
        return value, home
    if type(value) is not np.ndarray:
        if isinstance(value, np.ma.MaskedArray):
            raise TypeError(
                f"{argument} is a masked array, whose mask would be ignored; "
                f"pass {argument}.filled(0) or {argument}.compressed()"
            )
        if hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] not in _DLPACK_HOST:
            raise NotImplementedError(
                f"{argument} is another library's GPU array; pass cupy.from_dlpack({argument})"
            )
        try:
            value = np.asarray(value)
        except ValueError as error:
            raise ValueError(
                f"{argument} is not an array ({error}); pass ragged data as one flat array, "
                "with offsets"
            ) from error
    return value if value.dtype.isnative else value.astype(value.dtype.newbyteorder("=")), None


def choose_device(requested: DeviceLike, home: Gpu | None) -> Device:
    """Where a call on x runs, given where x is resident."""
    if home is None:
        return named_device(requested)
    if requested is not None and not names(requested, home):
        raise ValueError(
            f"x is on {home}, but device={str(requested)!r}; leave device out, or move x with "
            "accy.asarray(x, device=...)"
        )
    return home


def named_device(requested: DeviceLike) -> Device:
    if requested is not None:
        return find(*parse(requested))
    try:
        return find(*parse(os.environ.get("ACCY_DEVICE") or "cpu"))
    except ValueError as error:
        raise ValueError(f"ACCY_DEVICE names an {error}") from None


def names(requested: Device | str, home: Gpu) -> bool:
    """Whether the request is met by an array that is already on `home`."""
    kind, index = parse(requested)
    return kind in ("auto", home.kind) and index in (None, home.index)
