"""Fits a fold to complex numbers, which no kernel knows of, and reduces along whole axes."""

import math
from collections.abc import Sequence

import numpy as np

from accy.expressions.dtypes import Dtype, name_of, part_of
from accy.lazy.trace import Trace
from accy.primitives.tiles import tag
from accy.program import building
from accy.program.nodes import Label, Node
from accy.statistics.folds import PROD, Fold


def elements_of(fold: Fold, node: Node, result: Dtype) -> tuple[Node, ...]:
    """What the fold takes for a result of this dtype.

    A complex product takes the two parts as two operands. Any other complex fold works on each
    part apart, so those are one more axis.
    """
    if result == np.float16 and not np.can_cast(node.dtype, result):
        return (building.astype(node, result),)  # The accumulator would take it unrounded.
    if result.kind != "c":
        return (node,)
    return building.real_and_imaginary(node) if fold is PROD else (building.parts_of(node),)


def dtypes_of(fold: Fold, result: Dtype) -> tuple[Dtype, ...]:
    return (part_of(result),) * (2 if result.kind == "c" and fold is PROD else 1)


def result_of(fields: Sequence[Node], result: Dtype) -> Node:
    if len(fields) == 2:
        return building.pair(fields[0], fields[1], result)
    return building.reinterpret(fields[0], result)


def types_of(*dtypes: Dtype) -> str:
    """For a tuning key."""
    return tag(*[name_of(part_of(each)) for each in dtypes])


def label_for(trace: Trace, fold: Fold, source: Dtype, result: Dtype, name: str) -> Label:
    suffix = "_complex" if result.kind == "c" and fold is PROD else ""
    return trace.label(types_of(source, result) + suffix, fold.samples, name=name)


def fold_along(
    trace: Trace, fold: Fold, node: Node, axes: Sequence[int], result: Dtype, keepdims: bool
) -> Node:
    if fold.selects and not all(node.shape[each] for each in axes):
        raise ValueError(
            f"x of shape {node.shape} has no elements to take the {fold.name} of; check its size "
            "first"
        )
    elements = elements_of(fold, node, result)
    label = label_for(trace, fold, node.dtype, result, fold.name)
    folded = fold_elements(label, fold, elements, axes, result)
    kept = tuple(1 if axis in axes else extent for axis, extent in enumerate(node.shape))
    return building.reshape(folded, kept) if keepdims else folded


def fold_elements(
    label: Label, fold: Fold, elements: tuple[Node, ...], axes: Sequence[int], result: Dtype
) -> Node:
    shape = building.common_shape([each.shape for each in elements])
    if not math.prod(shape):  # Nothing is read, and the other extents may be past any limit.
        extents = tuple(min(n, 1) if axis in axes else n for axis, n in enumerate(shape))
        elements = tuple(
            building.broadcast(building.literal(0, e.dtype), extents) for e in elements
        )
    fields = building.reduce(label, fold, elements, dtypes_of(fold, result), tuple(sorted(axes)))
    return result_of(fields, result)
