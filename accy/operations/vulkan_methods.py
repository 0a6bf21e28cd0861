"""The methods of a VulkanArray that launch kernels. Importing this gives them to the class."""

import functools
import operator
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from accy.arguments.array_like import ArrayLike, is_array
from accy.arguments.dtypes import NUMBERS
from accy.expressions.dtypes import Dtype, as_dtype
from accy.expressions.tracing import SUPPORTED, UFUNCS, Symbol
from accy.lazy.accepting import arrays_together, first_array, further_array, result_goes_to
from accy.operations.creation import check_keeps_imaginary_parts
from accy.operations.declaration import public, traced
from accy.operations.transfers import asarray, to_numpy
from accy.operations.transposes import transpose
from accy.program import building
from accy.runtime.arrays import Array
from accy.runtime.devices import gpu_of
from accy.vulkan.array import VulkanArray

_NUMBERS = (int, float, complex, np.number, np.bool_)


@functools.cache
def _on_the_device(function: Callable[..., object]) -> Callable[..., object]:
    def arithmetic(a: ArrayLike, b: ArrayLike = None, out: VulkanArray | None = None) -> Array:
        given = {"a": a} if b is None else {"a": a, "b": b}
        operands = arrays_together(given, None if out is None else out.device, None)
        result = operands[0]._call(function, operands)
        if out is None:
            return result
        if not np.can_cast(result.dtype, out.dtype, "same_kind"):
            raise TypeError(
                f"the result is {result.dtype}, which cannot be written to {out.dtype} in place; "
                "write x = x + y, or convert with astype"
            )
        result_goes_to(out, shape := building.common_shape([result.shape, out.shape]))
        return result._with(building.broadcast(result._node, shape))

    return traced(arithmetic)


@traced
def astype(x: ArrayLike, dtype: Dtype) -> Array:
    return first_array(x, None, None).astype(dtype)


@traced
def index(x: ArrayLike, key: object) -> Array:
    def item(value: object) -> object:
        is_indices = gpu_of(value) or (is_array(value) and np.ndim(value))
        return further_array(value, "key") if is_indices else value

    array = first_array(x, None, None)
    return array[tuple(map(item, key)) if isinstance(key, tuple) else item(key)]


class _Methods:
    @staticmethod
    @partial(public, name="VulkanArray")
    def apply(
        ufunc: np.ufunc,
        method: str,
        inputs: Sequence[object],
        options: dict[str, tuple[object, ...]],
    ) -> object:
        if any(isinstance(each, Symbol) for each in inputs):
            return NotImplemented  # A traced function has captured it, and the tracer says so.
        (out,) = options.pop("out", (None,))[:1]
        if ufunc not in UFUNCS or method != "__call__" or options:
            called = f"numpy.{ufunc.__name__}{'' if method == '__call__' else f'.{method}'}"
            raise TypeError(
                f"{called}{f' with {next(iter(options))}=' if options else ''} does not run on the "
                f"device. These do: {SUPPORTED}, and accy's functions, such as accy.where and "
                "accy.sum. For any other, use accy.to_numpy(x)"
            )
        for each in inputs:
            is_number = isinstance(each, _NUMBERS) or (type(each) is np.ndarray and not each.ndim)
            if not (is_number or isinstance(each, VulkanArray)):
                raise TypeError(
                    f"arithmetic takes numbers and VulkanArrays, not {type(each).__name__}; upload "
                    "an array with accy.asarray(..., device=x.device)"
                )
        if not isinstance(out, VulkanArray | None):
            raise TypeError("out is on the host; pass a VulkanArray, or use accy.to_numpy(x)")
        return _on_the_device(ufunc)(*inputs, out=out)

    @staticmethod
    @partial(public, name="VulkanArray")
    def power(x: VulkanArray, exponent: float, out: VulkanArray | None) -> object:
        return _on_the_device(operator.pow)(x, exponent, out=out)

    @staticmethod
    @partial(public, name="VulkanArray.astype")
    def astype(x: VulkanArray, dtype: DTypeLike) -> object:
        target = as_dtype(dtype).newbyteorder("=")
        if target.kind not in NUMBERS:
            raise TypeError(f"dtype must be a type of number, not {target}")
        check_keeps_imaginary_parts(x.dtype, target)
        return astype(x, target)

    @staticmethod
    def copy(x: VulkanArray) -> object:
        return transpose(x, tuple(range(x.ndim)))

    @staticmethod
    def pickled(x: VulkanArray) -> tuple[object, ...]:
        return asarray, (to_numpy(x), str(x.device))

    transpose = staticmethod(transpose)
    index = staticmethod(public(index, "VulkanArray"))


VulkanArray._methods = _Methods()  # type: ignore[assignment]
