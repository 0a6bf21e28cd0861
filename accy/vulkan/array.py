"""An array that is resident on a Vulkan device."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from accy.model.device import Device

if TYPE_CHECKING:
    from accy.vulkan.backend import Lease


class VulkanArray:
    """A C-contiguous array on a Vulkan device, made by `accy.asarray` or by an operation.

    It has no arithmetic or comparisons. `numpy.asarray` copies it to the host.
    """

    __array_ufunc__ = None  # Or `ndarray + array` would download it behind the user's back.

    def __init__(self, lease: Lease, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._lease = lease
        self._shape = shape
        self._dtype = dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def device(self) -> Device:
        return self._lease.backend.device

    def reshape(self, *shape: Any) -> VulkanArray:
        """The same memory in another shape, given as `numpy.ndarray.reshape` takes it."""
        no_memory = np.broadcast_to(np.empty((), np.uint8), (self.size,))
        return VulkanArray(self._lease, no_memory.reshape(*shape).shape, self._dtype)

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("len() of a 0-d array")
        return self._shape[0]

    def __bool__(self) -> bool:
        raise TypeError("a VulkanArray has no truth value; use len(x), or accy.to_numpy(x)")

    def __eq__(self, other: object) -> NoReturn:
        # Python would compare identities, and `x != 0` would pass for a mask.
        raise TypeError("a VulkanArray has no comparisons; compare accy.to_numpy(x)")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a VulkanArray reaches the host only as a copy; drop copy=False")
        return np.asarray(self._lease.backend.download(self), dtype)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a VulkanArray cannot be pickled or copied; use accy.to_numpy(x)")

    def __repr__(self) -> str:
        return f"VulkanArray(shape={self._shape}, dtype={self._dtype}, device='{self.device}')"
