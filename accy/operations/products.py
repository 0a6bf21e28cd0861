"""The product of two arrays as the elements of a fold, for weights and dot products."""

import operator
from collections.abc import Sequence

import numpy as np

from accy.expressions.dtypes import Dtype, carried_as, name_of, part_of
from accy.expressions.tracing import Value, where
from accy.program import building
from accy.program.building import INT64
from accy.program.nodes import Node
from accy.statistics.folds import PROD, Fold
from accy.statistics.products import multiply


def product_of(
    x: Node, factor: Node, result: Dtype, fold: Fold | None = None, *, conjugate: bool = False
) -> tuple[Node, ...]:
    """It is never made in a narrower dtype than the result's, nor rounded to float16."""
    dtype = _multiplied_in(part_of(np.result_type(x.dtype, factor.dtype)), part_of(result))

    def multiplied(*factors: Node) -> Node:
        return building.elementwise(
            operator.mul, *(building.astype(each, dtype) for each in factors)
        )

    if result.kind != "c":
        return (multiplied(x, factor),)
    if fold is PROD:
        parts = [*building.real_and_imaginary(x), *building.real_and_imaginary(factor)]
        return tuple(_part_of_product(building.literal(k, INT64), parts, dtype) for k in range(2))
    if factor.dtype.kind != "c":
        is_real = x.dtype.kind != "c"
        return (
            building.parts_of(multiplied(x, factor))
            if is_real
            else multiplied(building.parts_of(x), _with_last_axis(factor)),
        )
    real, imaginary = map(_with_last_axis, building.real_and_imaginary(factor))
    imaginary = building.elementwise(np.negative, imaginary) if conjugate else imaginary
    if x.dtype.kind != "c":  # Its imaginary part is not multiplied, as 0 times an infinity is NaN.
        own = building.elementwise(np.where, building.iota((2,)), imaginary, real)
        return (multiplied(_with_last_axis(x), own),)
    parts = [*map(_with_last_axis, building.real_and_imaginary(x)), real, imaginary]
    return (_part_of_product(building.iota((2,)), parts, dtype),)


def _multiplied_in(factors: Dtype, result: Dtype) -> Dtype:
    if factors.kind in "iu" and result.kind in "iu":  # Both wrap, so only their widths matter.
        return result if result.itemsize > factors.itemsize else factors
    dtype = np.result_type(factors, result) if result.kind == "f" else factors
    return np.dtype(carried_as(name_of(dtype)))


def _with_last_axis(node: Node) -> Node:
    return building.reshape(node, (*node.shape, 1))


def _part_of_product(part: Node, parts: Sequence[Node], dtype: Dtype) -> Node:
    return building.elementwise(
        _complex_part, part, *(building.astype(each, dtype) for each in parts)
    )


def _complex_part(part: Value, *parts: Value) -> Value:
    return where(part == 0, *multiply([*parts[:2]], [*parts[2:]]))
