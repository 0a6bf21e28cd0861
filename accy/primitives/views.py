"""Adapts a primitive's load and store to NumPy views, so that the CPU reads them where they lie.

Only the addresses change. The kernel is otherwise the same, so it gives a clean copy's bits.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import NamedArray, Stride
from accy.expressions.expression import Expression
from accy.primitives.primitive import Fused, Sizes


def as_view(
    operand: NamedArray, array: NDArray[np.generic], sizes: Sizes
) -> tuple[NamedArray, dict[str, int]] | None:
    """The operand with the array's strides, and the scalars that those name.

    It is None if the array's elements are not the operand's, or its axes cut across the operand's.
    """
    extents, itemsize = [sizes[axis] for axis in operand.axes], array.itemsize
    is_aligned = array.flags.aligned and not any(each % itemsize for each in array.strides)
    if not is_aligned or math.prod(extents) != array.size:
        return None
    remaining, scalars = _merged_axes(array), dict[str, int]()
    strides: list[tuple[Stride, ...]] = []
    for extent in reversed(extents):
        parts: list[Stride] = []
        while extent > 1:
            length, step = remaining.pop()
            if max(length, extent) % (taken := min(length, extent)):
                return None
            remaining += [(length // taken, step * taken)] if taken < length else []
            name, extent = f"{operand.name}_{len(strides)}_{len(parts)}", extent // taken
            distance = f"{name}_distance" if abs(step) > 1 else ""
            parts.append(Stride(f"{name}_extent", distance, int(np.sign(step))))
            scalars |= {f"{name}_extent": taken, distance: abs(step)}
        strides.insert(0, tuple(parts))
    return operand._replace(strides=tuple(strides)), scalars


@functools.lru_cache(256)
def reading_views(primitive: Fused, views: tuple[NamedArray, ...]) -> Fused:
    return replace(
        primitive, load=_reading(primitive.load, views), store=_reading(primitive.store, views)
    )


def _merged_axes(array: NDArray[np.generic]) -> list[tuple[int, int]]:
    """Their lengths and their steps in elements. An axis that carries on from the last joins it."""
    axes: list[tuple[int, int]] = []
    for length, stride in zip(array.shape, array.strides, strict=True):
        step = stride // array.itemsize
        if axes and axes[-1][1] == length * step:
            axes[-1] = axes[-1][0] * length, step
        elif length > 1:
            axes.append((length, step))
    return axes


def _reading(expression: Expression, views: Sequence[NamedArray]) -> Expression:
    by_name = {each.name: each for each in views}
    steps = [
        step._replace(detail=(by_name.get(step.detail[0].name, step.detail[0]), step.detail[1]))
        if step.op == "read"
        else step
        for step in expression.steps
    ]
    return Expression(tuple(steps), expression.results)
