"""Makes nodes. Each function states its kind's shape and dtype, and remembers what it has made."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from accy.expressions.dtypes import Dtype, name_of, part_of
from accy.expressions.tracing import PYTHON_NUMBERS, Value, constant
from accy.expressions.translation import Cast, Derivation, Function, result_type
from accy.primitives.primitive import MAX_LENGTH, Primitive
from accy.program.nodes import (
    Elementwise,
    Field,
    Gather,
    Groups,
    Input,
    Iota,
    Label,
    Launch,
    Narrowed,
    Narrowing,
    Node,
    Number,
    Pair,
    Permute,
    Reduce,
    Reinterpret,
    Reshape,
    Scan,
    SortedIds,
    Spread,
    Treatment,
    Walk,
    Window,
    Work,
    is_on_host,
)
from accy.runtime.launching import Layout, Shape
from accy.statistics.statistic import Statistic

BOOL, INT64 = np.dtype(bool), np.dtype(np.int64)

# A node that is forgotten is made again, and its program is then lowered again.
_remembered = functools.lru_cache(512)
_remembered_for_each_step = functools.lru_cache(2**14)


@_remembered
def input_at(slot: int, shape: Shape, dtype: Dtype, on_host: bool) -> Input:
    return Input(shape, dtype, (), slot, on_host)


@_remembered_for_each_step
def number_at(slot: int, kind: type) -> Node:
    return Number((), np.dtype(kind), (), slot, kind)


@_remembered
def iota(shape: Shape, start: int = 0, step: int = 1) -> Node:
    return Iota(shape, INT64, (), start, step)


def along(axis: int, extent: int, ndim: int) -> Shape:
    """The shape whose other axes have the extent 1."""
    return resized((1,) * ndim, axis, extent)


def resized(shape: Shape, axis: int, extent: int) -> Shape:
    return *shape[:axis], extent, *shape[axis + 1 :]


@_remembered_for_each_step
def elementwise(function: Function, *operands: Node) -> Node:
    kinds = (
        each.kind if type(each) is Number and each.kind in PYTHON_NUMBERS else name_of(each.dtype)
        for each in operands
    )
    dtype = np.dtype(result_type(function, *kinds))
    return Elementwise(common_shape([each.shape for each in operands]), dtype, operands, function)


def common_shape(shapes: Sequence[Shape]) -> Shape:
    distinct = {*shapes} - {()}
    if len(distinct) <= 1:
        return next(iter(distinct), ())
    ndim = max(map(len, distinct))
    columns = zip(*((1,) * (ndim - len(each)) + each for each in distinct), strict=True)
    extents = [[n for n in column if n != 1] or [1] for column in columns]
    if any(n != each[0] for each in extents for n in each):
        raise ValueError(
            f"the arrays do not broadcast together: they have shapes "
            f"{' and '.join(str(each) for each in shapes if each)}; transpose one, or give it axes "
            "of extent 1, as by [:, None]"
        )
    return tuple(each.pop() for each in extents)


def astype(node: Node, dtype: Dtype) -> Node:
    return node if node.dtype == dtype else elementwise(Cast(name_of(dtype)), node)


def broadcast(node: Node, shape: Shape) -> Node:
    return node if node.shape == shape else copy(node, shape)


@_remembered
def copy(node: Node, shape: Shape, tag: int = 0) -> Node:
    """Copies with different `tag`s are different nodes, and so are stored apart."""
    return Elementwise(shape, node.dtype, (node,), same)


def in_memory(node: Node) -> Node:
    """It is stored, for a reader that would be slow to work it out."""
    return elementwise(kept_apart, node)


def kept_apart(value: Value) -> Value:
    """Marks a node whose operand lowering must store."""
    return value


def same(value: Value) -> Value:
    """Marks a copy. Lowering knows this function by its identity."""
    return value


@_remembered
def literal(number: float, dtype: Dtype) -> Node:
    """A number that is always compiled in."""
    return elementwise(functools.partial(constant, number, name_of(dtype)))


@_remembered
def reshape(node: Node, shape: Shape) -> Node:
    if type(node) is Reshape:
        (node,) = node.operands
    return node if node.shape == shape else Reshape(shape, node.dtype, (node,))


@_remembered
def permute(node: Node, axes: tuple[int, ...]) -> Node:
    return Permute(tuple(node.shape[axis] for axis in axes), node.dtype, (node,), axes)


@_remembered
def gather(node: Node, index: Node, axis: int, treatment: Treatment) -> Node:
    shape = common_shape([resized(node.shape, axis, 1), index.shape])
    return Gather(shape, node.dtype, (index, node), axis, treatment)


def take(node: Node, indices: Node, axis: int, treatment: Treatment) -> Node:
    """As `numpy.take`."""
    index = reshape(indices, along(axis, indices.size, len(node.shape)))
    shape = *node.shape[:axis], *indices.shape, *node.shape[axis + 1 :]
    return reshape(gather(node, index, axis, treatment), shape)


def sliced(node: Node, axis: int, taken: range) -> Node:
    if len(taken) == node.shape[axis] and taken == range(len(taken)):
        return node
    start, step = taken.start if taken else 0, taken.step if len(taken) > 1 else 1
    index = iota(along(axis, len(taken), len(node.shape)), start, step)
    return gather(node, index, axis, "in range")


def only_rearranges(node: Node) -> bool:
    """Whether each of its elements is one of its last operand's."""
    is_copy = type(node) is Elementwise and node.function is same
    return is_copy or type(node) in (Reshape, Permute, Gather)


@_remembered
def reinterpret(node: Node, dtype: Dtype) -> Node:
    """For a reshape, a transpose or a gather it reinterprets the source, so they stay unstored."""
    if node.dtype == dtype:
        return node
    if node.dtype.itemsize < dtype.itemsize:
        return Reinterpret(node.shape[:-1], dtype, (node,))
    split = (2,) if node.dtype.itemsize > dtype.itemsize else ()
    shape = node.shape + split
    if type(node) is Reinterpret and node.operands[0].layout == (shape, dtype):
        return node.operands[0]
    if not only_rearranges(node) or dtype.kind not in "biufc":
        return Reinterpret(shape, dtype, (node,))
    moved = reinterpret(node.operands[-1], dtype)
    if type(node) is Permute:
        return permute(moved, (*node.axes, *range(len(node.shape), len(shape))))
    if type(node) is Gather:
        index = reshape(node.operands[0], node.operands[0].shape + (1,) * len(split))
        return gather(moved, index, node.axis, node.treatment)
    return reshape(moved, shape) if type(node) is Reshape else copy(moved, shape)


def as_bits(node: Node) -> Node:
    """For elements that are only moved. No kernel carries more than 64 bits at once."""
    is_held = node.dtype.kind in "biufc" and node.dtype.char not in "gG"
    return reinterpret(node, np.dtype(f"u{min(node.dtype.itemsize, 8)}")) if is_held else node


def parts_of(node: Node) -> Node:
    """A number's real and imaginary parts, along a new last axis."""
    if type(node) is Number and node.dtype.kind == "c":
        return elementwise(np.where, iota((2,)), *real_and_imaginary(node)[::-1])
    if node.dtype.kind == "c":
        return reinterpret(node, part_of(node.dtype))
    return elementwise(_real_or_zero, iota((2,)), reshape(node, (*node.shape, 1)))


def _real_or_zero(part: Value, real: Value) -> Value:
    return Value("where", real.type, part == 0, real, constant(0, real.type))


def real_and_imaginary(node: Node) -> tuple[Node, Node]:
    if node.dtype.kind != "c":
        return node, literal(0, node.dtype)
    if type(node) is Number:
        return _part_of_number(node, np.real), _part_of_number(node, np.imag)
    parts, last = parts_of(node), len(node.shape)
    real, imaginary = (reshape(sliced(parts, last, range(k, k + 1)), node.shape) for k in range(2))
    return real, imaginary


@_remembered
def _part_of_number(node: Number, part: Derivation) -> Node:
    return Number((), part_of(node.dtype), (), node.slot, part_of(node.dtype).type, part)


@_remembered
def pair(real: Node, imaginary: Node, dtype: Dtype) -> Node:
    return Pair(common_shape([real.shape, imaginary.shape]), dtype, (real, imaginary))


def converted(node: Node, dtype: Dtype) -> Node:
    """As `astype`, with complex numbers taken apart, as kernels need them."""
    if node.dtype == dtype or "c" not in (node.dtype.kind, dtype.kind):
        return astype(node, dtype)
    if dtype.kind == "b":
        return elementwise(np.bitwise_or, *(astype(p, BOOL) for p in real_and_imaginary(node)))
    if dtype.kind != "c":
        return astype(real_and_imaginary(node)[0], dtype)
    if node.dtype.kind != "c":
        return pair(*real_and_imaginary(node), dtype)
    return reinterpret(astype(parts_of(node), part_of(dtype)), dtype)


@_remembered
def reduce(
    label: Label,
    statistic: Statistic,
    elements: tuple[Node, ...],
    dtypes: tuple[Dtype, ...],
    axes: tuple[int, ...],
    groups: Groups | None = None,
    options: tuple[Node, ...] = (),
) -> tuple[Node, ...]:
    extents = common_shape([each.shape for each in elements])
    if groups:
        shape = resized(extents, axes[0], groups.segments)
    else:
        shape = tuple(extent for axis, extent in enumerate(extents) if axis not in axes)
    operands = *elements, *options, *(groups.nodes if groups else ())
    work = _work(shape, dtypes, operands, label)
    return _fields(Reduce(*work, statistic, elements, extents, groups, axes, options))


@_remembered
def scan(
    label: Label,
    statistic: Statistic,
    elements: tuple[Node, ...],
    dtypes: tuple[Dtype, ...],
    axis: int,
    walk: Walk,
    groups: Groups | None = None,
    starts: tuple[Node, ...] = (),
) -> tuple[Node, ...]:
    extents = common_shape([each.shape for each in elements])
    shape = resized(extents, axis, extents[axis] + walk.include_initial)
    work = _work(shape, dtypes, (*elements, *starts, *(groups.nodes if groups else ())), label)
    return _fields(Scan(*work, statistic, elements, extents, groups, axis, walk, starts))


@_remembered
def window(
    label: Label,
    statistic: Statistic,
    elements: tuple[Node, ...],
    dtypes: tuple[Dtype, ...],
    axis: int,
    length: int,
    groups: Groups,
    options: tuple[Node, ...],
) -> tuple[Node, ...]:
    extents = common_shape([each.shape for each in elements])
    work = _work(extents, dtypes, (*elements, *options, *groups.nodes), label)
    return _fields(Window(*work, statistic, elements, extents, groups, axis, length, options))


@_remembered
def spread(
    label: Label, tables: tuple[Node, ...], groups: Groups, axis: int, rows: int
) -> tuple[Node, ...]:
    """Whether each row is in a segment, and then its segment's slice of each table."""
    if groups.ids:
        ids = reshape(groups.ids, along(axis, rows, len(tables[0].shape)))
        is_inside = literal(True, BOOL) if groups.covers else is_below(ids, groups.segments)
        return is_inside, *(gather(each, ids, axis, "in range") for each in tables)
    shape = resized(common_shape([each.shape for each in tables]), axis, rows)
    work = _work(shape, (BOOL, *(each.dtype for each in tables)), tables + groups.nodes, label)
    return _fields(Spread(*work, tables, groups, axis))


def is_below(integers: Node, limit: int) -> Node:
    """Whether each is at least 0, and less than the limit."""
    unsigned = (astype(each, np.dtype(np.uint64)) for each in (integers, iota((), limit)))
    return elementwise(np.less, *unsigned)  # A negative one wraps.


@_remembered
def launch(
    primitive: Primitive,
    sizes: tuple[tuple[str, int], ...],
    operands: tuple[Node, ...],
    layouts: tuple[Layout, ...],
    label: Label,
) -> tuple[Node, ...]:
    return _fields(Launch(*layouts[0], operands, label, layouts, primitive, sizes))


@_remembered
def sorted_by_ids(groups: Groups, on_cpu: bool, waits: bool = False) -> Groups:
    assert groups.ids
    dtype, operands = np.dtype(np.int64 if on_cpu else np.uint32), (groups.ids,)
    both: list[Node] = []
    for shape in (groups.segments + 1,), groups.ids.shape:
        both.append(SortedIds(shape, dtype, operands, groups, waits, both))
    return Groups(groups.segments, both[0], both[1], covers=groups.covers)


@_remembered
def narrowed(node: Node, narrowing: Narrowing, limit: int) -> Node:
    """It is flat, so that every reshape of an array shares one upload."""
    if type(node) is Reshape:
        return narrowed(node.operands[0], narrowing, limit)
    return Narrowed((node.size,), np.dtype(np.uint32), (node,), narrowing, limit)


def as_uploaded(node: Node, on_cpu: bool) -> Node:
    """Offsets or an order, in the dtype that a kernel gets them in."""
    return node if on_cpu or not is_on_host(node) else narrowed(node, "clip", MAX_LENGTH + 1)


def _work(
    shape: Shape, dtypes: tuple[Dtype, ...], operands: tuple[Node, ...], label: Label
) -> tuple[Shape, Dtype, tuple[Node, ...], Label, tuple[Layout, ...]]:
    return shape, dtypes[0], operands, label, tuple(Layout(shape, each) for each in dtypes)


def _fields(work: Work) -> tuple[Node, ...]:
    return tuple(Field(*layout, (work,), k) for k, layout in enumerate(work.layouts))


def nbytes(node: Node) -> int:
    return math.prod(node.shape) * node.dtype.itemsize
