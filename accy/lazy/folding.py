"""Fits a fold to what no kernel knows of: complex numbers, times, and skipped elements."""

import math
from collections.abc import Sequence

import numpy as np

from accy.expressions.dtypes import Dtype, is_time, name_of, part_of
from accy.lazy.trace import Trace
from accy.primitives.tiles import tag
from accy.program import building
from accy.program.nodes import Label, Node
from accy.statistics.folds import PROD, SUM, Fold, with_fill
from accy.statistics.masks import masked
from accy.statistics.statistic import Statistic
from accy.statistics.times import of_times, state_of


def statistic_of(fold: Fold, result: Dtype) -> Fold:
    return of_times(fold) if is_time(result) else fold


def carried(node: Node, result: Dtype, *, as_operands: bool = False) -> tuple[Node, ...]:
    """In dtypes that kernels have. A complex number's parts are one more axis, or two operands."""
    if is_time(result):
        return (building.reinterpret(node, part_of(result)),)
    if result == np.float16 and not np.can_cast(node.dtype, result):
        return (building.astype(node, result),)  # The accumulator would take it unrounded.
    if result.kind != "c":
        return (node,)
    return building.real_and_imaginary(node) if as_operands else (building.parts_of(node),)


def elements_of(fold: Fold, node: Node, result: Dtype) -> tuple[Node, ...]:
    """What the fold takes for a result of this dtype. Only a product mixes a number's parts."""
    values = carried(node, result, as_operands=fold is PROD)
    return (*values, building.elementwise(state_of, *values)) if is_time(result) else values


def with_identities(
    fold: Fold, elements: tuple[Node, ...], result: Dtype, is_kept: Node | None
) -> tuple[Node, ...]:
    """The elements, with one that changes no total in place of each that is skipped."""
    if is_kept is None:
        return elements
    first, *others = elements
    first = building.astype(first, part_of(result)) if fold.selects else first
    neutral = [building.literal(fold.identity(part_of(result)), first.dtype)]
    neutral += [building.literal(0, each.dtype) for each in others]
    mask = beside_parts(is_kept, result) if fold is not PROD else is_kept
    pairs = zip((first, *others), neutral, strict=True)
    return tuple(building.elementwise(np.where, mask, *pair) for pair in pairs)


def for_a_reduction(
    fold: Fold,
    elements: tuple[Node, ...],
    result: Dtype,
    is_kept: Node | None,
    has_fill: bool = False,
) -> tuple[Statistic, tuple[Node, ...]]:
    """The statistic, and its elements. A sum or a product needs no mask, and so stays as fast."""
    statistic = with_fill(statistic_of(fold, result)) if has_fill else statistic_of(fold, result)
    if is_kept is None or fold in (SUM, PROD):
        return statistic, with_identities(fold, elements, result, is_kept)
    return masked(statistic), (*elements, beside_parts(is_kept, result))


def beside_parts(node: Node, result: Dtype) -> Node:
    """So that it broadcasts against the values of such a result."""
    return building.reshape(node, (*node.shape, 1)) if result.kind == "c" else node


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
    suffix = "_complex" if result.kind == "c" and fold is PROD else "_time" * is_time(result)
    samples = statistic_of(fold, result).samples
    return trace.label(types_of(source, result) + suffix, samples, name=name)


def fold_along(
    trace: Trace,
    fold: Fold,
    node: Node,
    axes: Sequence[int],
    result: Dtype,
    keepdims: bool,
    is_kept: Node | None = None,
) -> Node:
    if fold.selects and not all(node.shape[each] for each in axes):
        raise ValueError(
            f"x of shape {node.shape} has no elements to take the {fold.name} of; check its size "
            "first"
        )
    elements = elements_of(fold, node, result)
    label = label_for(trace, fold, node.dtype, result, fold.name)
    folded = fold_elements(label, fold, elements, axes, result, is_kept)
    kept = tuple(1 if axis in axes else extent for axis, extent in enumerate(node.shape))
    return building.reshape(folded, kept) if keepdims else folded


def fold_elements(
    label: Label,
    fold: Fold,
    elements: tuple[Node, ...],
    axes: Sequence[int],
    result: Dtype,
    is_kept: Node | None = None,
) -> Node:
    statistic, elements = for_a_reduction(fold, elements, result, is_kept)
    shape = building.common_shape([each.shape for each in elements])
    if not math.prod(shape):  # Nothing is read, and the other extents may be past any limit.
        extents = tuple(min(n, 1) if axis in axes else n for axis, n in enumerate(shape))
        elements = tuple(
            building.broadcast(building.literal(0, e.dtype), extents) for e in elements
        )
    dtypes = dtypes_of(fold, result)
    return result_of(building.reduce(label, statistic, elements, dtypes, (*sorted(axes),)), result)
