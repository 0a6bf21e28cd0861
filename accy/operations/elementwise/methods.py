"""The methods of a VulkanArray that launch kernels. Importing this gives them to the class."""

import functools
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from accy.arguments.call import Call
from accy.arguments.dtypes import NUMBERS
from accy.expressions.dtypes import as_dtype
from accy.expressions.tracing import SUPPORTED, UFUNCS, Symbol
from accy.operations.elementwise.calling import call_step, take_in
from accy.operations.elementwise.creation import check_keeps_imaginary_parts
from accy.operations.elementwise.indexing import subscript
from accy.operations.framework.declaration import public
from accy.operations.framework.mapping import apply, casting
from accy.operations.framework.repeats import remembering
from accy.operations.transfers import asarray, to_numpy
from accy.operations.transposes import transpose
from accy.vulkan.array import VulkanArray

_NUMBERS = (int, float, complex, np.number, np.bool_)


@functools.cache
def _on_the_device(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def run(*inputs: Any, out: Any) -> Any:
        given = {f"argument {k}": each for k, each in enumerate(inputs)}
        call, arguments = take_in(given, None if out is None else out.device, None)
        output = None if out is None else call.accept_out(out, out.shape)
        return call_step(name, function, call, arguments, output)

    return remembering(run)


class _Methods:
    @staticmethod
    @partial(public, name="VulkanArray")
    def apply(ufunc: np.ufunc, method: str, inputs: Any, options: Any) -> Any:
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
        return _on_the_device(ufunc.__name__, ufunc)(*inputs, out=out)

    @staticmethod
    @partial(public, name="VulkanArray")
    def power(x: VulkanArray, exponent: float, out: VulkanArray | None) -> Any:
        return _on_the_device("power", operator.pow)(x, exponent, out=out)

    @staticmethod
    @partial(public, name="VulkanArray.astype")
    def astype(x: VulkanArray, dtype: DTypeLike) -> Any:
        target = as_dtype(dtype).newbyteorder("=")
        if target.kind not in NUMBERS:
            raise TypeError(f"dtype must be a type of number, not {target}")
        check_keeps_imaginary_parts(x.dtype, target)
        return apply(Call(x.device), casting(x.dtype, target), [x], x.shape)[0]

    @staticmethod
    def copy(x: VulkanArray) -> Any:
        return transpose(x, tuple(range(x.ndim)))

    @staticmethod
    def pickled(x: VulkanArray) -> tuple[Any, ...]:
        return asarray, (to_numpy(x), str(x.device))

    transpose = staticmethod(transpose)
    index = staticmethod(public(subscript, "VulkanArray"))


VulkanArray._methods = _Methods()  # type: ignore[assignment]
