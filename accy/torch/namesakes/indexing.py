"""Gathers, and the scatters that are segment reductions by 1-D ids."""

import numpy as np
import torch

from accy.expressions.tracing import Value, where
from accy.lazy.array import Lazy
from accy.lazy.trace import active
from accy.program import building
from accy.program.building import elementwise
from accy.program.checks import Positions
from accy.program.derivatives.rows import Rows, or_zero
from accy.program.nodes import Groups, Label, Node
from accy.program.rewriting import surrogate
from accy.statistics.folds import MAX, MIN, SUM, Fold
from accy.torch.dtypes import Typed
from accy.torch.namesakes.table import Kind, axis_of, namesake, require, rounded_to, working
from accy.torch.sizes import Size
from accy.torch.trace import TensorTrace

_INDEX_DTYPES = torch.int32, torch.int64


def _trace() -> TensorTrace:
    trace = active()
    assert isinstance(trace, TensorTrace)
    return trace


@namesake(Kind.VIEW)
def _sorted_ids(ids: Typed, offsets: Typed, order: Typed | None) -> Typed:
    """Gives the ids back, and tells the trace of their sort. Only `accelerate` records this."""
    _trace().sorts[ids.node] = Groups(offsets.node.size - 1, offsets.node, order and order.node)
    return ids


def _checked(index: Typed, extent: int) -> Node:
    require(isinstance(index, Typed) and index.dtype in _INDEX_DTYPES and extent != 0)
    if index.node not in _trace().sorts:
        _trace().check(index.node, Positions(extent))
    return index.node


@namesake(Kind.GATHER)
def _index_select(x: Typed, dim: int, index: Typed) -> Typed:
    places = _checked(index, x.node.shape[axis := axis_of(x, dim)])
    require(len(places.shape) == 1)
    return x._replace(node=building.take(x.node, places, axis, "in range"))


@namesake(Kind.GATHER)
def _embedding(index: Typed, weight: Typed) -> Typed:
    require(len(weight.node.shape) == 2)
    places = _checked(index, weight.node.shape[0])
    return weight._replace(node=building.take(weight.node, places, 0, "in range"))


@namesake(Kind.GATHER, "index")
@namesake(Kind.VIEW, "slice")
def _subscript(x: Typed, key: tuple[object, ...]) -> Typed:
    """Indexes as NumPy does, and refuses the keys that PyTorch treats differently."""
    tensors = [each for each in key if isinstance(each, Typed)]
    require(all(each.dtype in _INDEX_DTYPES and each.node.shape for each in tensors))
    require(not any(type(e) in (bool, tuple) or (tensors and hasattr(e, "__index__")) for e in key))
    require(all(e.step is None or e.step > 0 for e in key if isinstance(e, slice)))
    require(not _slices_by_a_symbol(x.node.shape, [each for each in key if each is not None]))
    items = tuple(Lazy(_trace(), each.node) if isinstance(each, Typed) else each for each in key)
    return x._replace(node=Lazy(_trace(), x.node)[items]._node)


def _slices_by_a_symbol(shape: tuple[int, ...], items: list[object]) -> bool:
    """Whether a slice's length depends on a dynamic size, which recording it would freeze."""
    ellipsis = next((k for k, each in enumerate(items) if each is ...), len(items))
    return any(
        isinstance(size, Size)
        for k, each in enumerate(items)
        if isinstance(each, slice) and each != slice(None)
        for size in (shape[k if k < ellipsis else k - len(items)], each.start, each.stop, each.step)
    )


def _rows(x: Typed, dim: int, index: Typed, source: Typed) -> tuple[Rows, Node, Node]:
    """The source's rows grouped by the index, then x and the source in the working dtype."""
    require(x.dtype.is_floating_point and isinstance(source, Typed) and x.dtype == source.dtype)
    segments, shape = x.node.shape[axis := axis_of(x, dim)], source.node.shape
    ids = _checked(index, segments)
    require(len(ids.shape) == 1 and shape == building.resized(x.node.shape, axis, ids.size))
    require(source.node.size != 0)
    start, elements = (building.astype(each.node, working(x.dtype)) for each in (x, source))
    # A GPU's sort must drop stray ids, or it would raise its own error before the check does.
    covers = _trace().on_cpu or ids in _trace().sorts
    return Rows(shape, axis, Groups(segments, ids=ids, covers=covers)), start, elements


def _reduced(rows: Rows, fold: Fold, elements: Node) -> Node:
    whole, label = building.broadcast(elements, rows.shape), Label(f"segment_{fold.name}")
    return building.reduce(label, fold, (whole,), (whole.dtype,), (rows.axis,), rows.groups)[0]


@namesake(Kind.SCATTER)
def _index_add(x: Typed, dim: int, index: Typed, source: Typed) -> Typed:
    rows, start, elements = _rows(x, dim, index, source)
    return rounded_to(x.dtype, elementwise(np.add, start, _reduced(rows, SUM, elements)))


@namesake(Kind.SCATTER)
def _index_reduce(
    x: Typed, dim: int, index: Typed, source: Typed, reduce: str, *, include_self: bool = True
) -> Typed:
    require(reduce in ("amax", "amin"))
    rows, start, elements = _rows(x, dim, index, source)
    fold, extreme = (MAX, np.maximum) if reduce == "amax" else (MIN, np.minimum)
    peak = _reduced(rows, fold, elements)
    counts_itself = building.literal(True, building.BOOL)
    if include_self:
        peak = elementwise(extreme, start, peak)
    else:
        counts_itself = elementwise(np.logical_not, rows.counts())
        peak = elementwise(np.where, counts_itself, start, peak)
    # PyTorch shares a gradient among the ties, and counts x as one even if it is not included.
    is_tied = elementwise(np.equal, elements, rows.spread(peak := surrogate(peak)))
    ties = surrogate(_reduced(rows, SUM, building.astype(is_tied, peak.dtype)))
    tied = _reduced(rows, SUM, elementwise(or_zero, is_tied, elements))
    shared = elementwise(_mean_of_ties, tied, ties, start, peak, counts_itself)
    return rounded_to(x.dtype, surrogate(peak, shared))


def _mean_of_ties(tied: Value, ties: Value, start: Value, peak: Value, counts: Value) -> Value:
    """The mean of the rows that tie for the peak. It stands in for the peak in derivatives."""
    is_tied = start == peak
    mean: Value = (tied + where(is_tied & counts, start, 0)) / where(is_tied, ties + 1, ties)
    return mean
