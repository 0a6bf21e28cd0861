"""Gets a CPU kernel ready for operands that are not C-contiguous."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from accy.cpu.backend import dense
from accy.cpu.calling import is_dense
from accy.cpu.probe import processor
from accy.expressions.dtypes import CARRIERS, name_of
from accy.primitives.primitive import Fused, Primitive, Sizes
from accy.primitives.tiles import opaque, tag
from accy.primitives.transpose.transpose import Transpose, simplest
from accy.primitives.views import as_view, reading_views
from accy.runtime import planner
from accy.runtime.arrays import HostArray
from accy.runtime.devices import cpu_backend

_MOST_COPIED_BYTES = 2**18  # To copy so small a view costs less than a kernel of its own.
_MOST_STREAMS = 64  # The cache can follow so many columns that lie apart, and no more.

Preparation = Callable[[HostArray], HostArray]


class Adapted(NamedTuple):
    primitive: Primitive
    sizes: Sizes
    preparations: list[Preparation]  # What to do to each operand first.


def adapted_to(arrays: Sequence[HostArray], primitive: Primitive, sizes: Sizes) -> Adapted:
    """A load or a store reads a view where it lies, if that is not slower than a copy."""
    sizes, views, preparations = {**primitive.derive(sizes)}, [], list[Preparation]()
    for operand, array in zip(primitive.operands, arrays, strict=True):
        is_loaded = isinstance(primitive, Fused) and operand not in primitive.own_operands
        if is_dense(array) or array.nbytes <= _MOST_COPIED_BYTES:
            preparations.append(dense)
        elif _is_a_wide_transpose(array):
            preparations.append(_transposed)
        elif is_loaded and (view := as_view(operand, array, sizes)):
            views.append(view[0])
            sizes |= view[1]
            preparations.append(np.asarray)
        else:
            preparations.append(dense)
    if views and isinstance(primitive, Fused):
        primitive = reading_views(primitive, tuple(views))
    return Adapted(primitive, sizes, preparations)


def _memory_order(array: HostArray) -> list[int]:
    return sorted(range(array.ndim), key=lambda axis: -array.strides[axis])


def _is_a_wide_transpose(array: HostArray) -> bool:
    """Whether each element of a row would cost a miss in the cache."""
    length, stride = [each for each in zip(array.shape, array.strides, strict=True) if each[0] > 1][
        -1
    ]
    is_permuted = name_of(array.dtype) in CARRIERS and is_dense(
        array.transpose(_memory_order(array))
    )
    return is_permuted and length > _MOST_STREAMS and stride >= 64


def _transposed(array: HostArray) -> HostArray:
    """A C-contiguous copy, by the kernel for transposes."""
    order, dtype = _memory_order(array), name_of(array.dtype)
    whole = array.transpose(order)
    extents, axes = simplest(whole.shape, np.argsort(order).tolist())
    primitive = Transpose("_".join(map(str, ["transpose", *axes])), tag(opaque(dtype)), dtype, axes)
    plan = planner.plan(primitive, dict(zip(primitive.scalars, extents, strict=True)), processor())
    return cpu_backend(processor()).run(plan, [whole])[0]
