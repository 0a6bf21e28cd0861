"""An array that is resident on a Vulkan device."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, ClassVar, NoReturn, Protocol

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike, NDArray

from accy.expressions.dtypes import as_dtype
from accy.model.device import Gpu
from accy.vulkan.pool import Pool


class Owner(Protocol):
    """What an array needs of its back end."""

    @property
    def device(self) -> Gpu: ...

    def download(self, array: VulkanArray) -> NDArray[np.generic]: ...


class Methods(Protocol):
    """The array's methods that launch kernels.

    A back end may not import the operations, so `accy.operations` supplies these.
    """

    def apply(
        self, ufunc: np.ufunc, method: str, inputs: tuple[object, ...], options: dict[str, object]
    ) -> VulkanArray: ...
    def power(self, x: VulkanArray, exponent: float, out: VulkanArray | None) -> VulkanArray: ...
    def astype(self, x: VulkanArray, dtype: DTypeLike) -> VulkanArray: ...
    def copy(self, x: VulkanArray) -> VulkanArray: ...
    def transpose(self, x: VulkanArray) -> VulkanArray: ...
    def index(self, x: VulkanArray, key: object) -> VulkanArray: ...
    def pickled(self, x: VulkanArray) -> tuple[object, ...]: ...


class Lease:
    """A block of the pool, held while any array uses it. It keeps the back end and device alive."""

    __slots__ = ("__weakref__", "backend", "loan")

    def __init__(self, backend: Owner, pool: Pool, nbytes: int) -> None:
        self.backend, self.loan = backend, pool.lend(self, nbytes)


class VulkanArray(NDArrayOperatorsMixin):
    """A C-contiguous array on a Vulkan device, made by `accy.asarray` or by an operation.

    Python's operators, indexing and the NumPy ufuncs that `accy.fuse` takes all run on the device.
    `numpy.asarray` copies it to the host.

    Examples
    --------
    >>> x = accy.asarray([1, 2, 3], device="vulkan")
    >>> accy.to_numpy((2 * x + 1)[x > 1]).tolist()
    [5, 7]
    """

    _methods: ClassVar[Methods]

    def __init__(
        self,
        lease: Lease,
        shape: tuple[int, ...],
        dtype: np.dtype[np.generic],
        writeable: bool = True,
    ) -> None:
        self._lease, self._shape, self._dtype, self._writeable = lease, shape, dtype, writeable

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def nbytes(self) -> int:
        return self.size * self._dtype.itemsize

    @property
    def device(self) -> Gpu:
        return self._lease.backend.device

    @property
    def T(self) -> VulkanArray:
        """A read-only copy with the axes reversed."""
        return self._methods.transpose(self)._read_only()

    @property
    def real(self) -> VulkanArray:
        """The real parts, as a read-only copy; or the array itself, if it is not complex."""
        if self._dtype.kind != "c":
            return self
        return self.reshape(*self._shape, 1).view(np.finfo(self._dtype.name).dtype)[..., 0]

    def reshape(self, *shape: Any) -> VulkanArray:
        """The same memory in another shape, given as `numpy.ndarray.reshape` takes it."""
        no_memory = np.broadcast_to(np.empty((), np.uint8), (self.size,))
        return VulkanArray(
            self._lease, no_memory.reshape(*shape).shape, self._dtype, self._writeable
        )

    def view(self, dtype: DTypeLike | None = None) -> VulkanArray:
        """The same memory as another dtype. If that has another size, the last axis changes."""
        target, shape = as_dtype(self._dtype if dtype is None else dtype), self._shape
        if target.kind not in "biufc" or not target.isnative:
            raise TypeError(f"accy.VulkanArray.view: dtype must be a native number, not {target}")
        if target.itemsize != self._dtype.itemsize:
            if not shape or shape[-1] * self._dtype.itemsize % target.itemsize:
                raise ValueError(
                    f"accy.VulkanArray.view: the last axis of {shape} does not hold a whole number "
                    f"of {target}; reshape it, or pad it on the host"
                )
            shape = (*shape[:-1], shape[-1] * self._dtype.itemsize // target.itemsize)
        return VulkanArray(self._lease, shape, target, self._writeable)

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> VulkanArray:
        """The elements cast to a dtype. Without `copy`, the array itself if it has that dtype."""
        if self._dtype == as_dtype(dtype):
            return self.copy() if copy else self
        return self._methods.astype(self, dtype)

    def copy(self) -> VulkanArray:
        """A writeable copy on the same device."""
        return self._methods.copy(self)

    def item(self) -> Any:
        """The one element, read from the device as a Python number."""
        if self.size != 1:
            raise ValueError(
                f"accy.VulkanArray.item: an array of {self.size:,} elements is not one number or "
                "truth value; index it, reduce it with accy.min or accy.max, or use accy.to_numpy"
            )
        return np.asarray(self).item()

    def __getitem__(self, key: object) -> VulkanArray:
        """A read-only copy. It takes integers, slices, and one array of integers or a mask."""
        return self._methods.index(self, key)._read_only()

    def __setitem__(self, key: object, value: object) -> NoReturn:
        raise TypeError(
            "accy.VulkanArray: items cannot be assigned; make a new array with accy.where"
        )

    def __iter__(self) -> Iterator[VulkanArray]:
        return map(self.__getitem__, range(len(self)))

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("len() of a 0-d array")
        return self._shape[0]

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __pow__(self, exponent: object) -> Any:
        # For Python numbers, `**` differs from `numpy.power`.
        if type(exponent) is int or type(exponent) is float:
            return self._methods.power(self, exponent, None)
        return super().__pow__(exponent)

    def __ipow__(self, exponent: object) -> Any:
        if type(exponent) is int or type(exponent) is float:
            return self._methods.power(self, exponent, self)
        return super().__ipow__(exponent)

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, **options: object
    ) -> VulkanArray:
        return self._methods.apply(ufunc, method, inputs, options)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a VulkanArray reaches the host only as a copy; drop copy=False")
        return np.asarray(self._lease.backend.download(self), dtype)

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + self.nbytes  # Dask asks this, to know when to spill.

    def __reduce__(self) -> tuple[object, ...]:
        return self._methods.pickled(self)

    def __copy__(self) -> VulkanArray:
        return self.copy()

    def __deepcopy__(self, memo: object) -> VulkanArray:
        return self.copy()

    def __repr__(self) -> str:
        return f"VulkanArray(shape={self._shape}, dtype={self._dtype}, device='{self.device}')"

    def _read_only(self) -> VulkanArray:
        return VulkanArray(self._lease, self._shape, self._dtype, writeable=False)
