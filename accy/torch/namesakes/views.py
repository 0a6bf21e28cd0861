"""The functions whose results, in PyTorch, share their operands' memory."""

import math
from functools import partial

from accy.lazy.indexing import shape_for
from accy.program import building
from accy.program.rewriting import surrogate
from accy.runtime.launching import Shape
from accy.torch.dtypes import Typed
from accy.torch.namesakes.table import Kind, axis_of, namesake, require

_view = partial(namesake, Kind.VIEW)


def _listed(given: tuple[int | Shape, ...]) -> Shape:
    """PyTorch takes a shape as one argument, or as one for each axis."""
    sizes = given[0] if len(given) == 1 and isinstance(given[0], tuple) else given
    require(given and all(hasattr(each, "__index__") for each in sizes))
    return sizes  # type: ignore[return-value]


def _in_shape(x: Typed, shape: Shape) -> Typed:
    return x._replace(node=building.reshape(x.node, shape))


@_view()
def _reshape(x: Typed, *shape: int | Shape) -> Typed:
    require(min(sizes := _listed(shape), default=0) >= -1)
    return _in_shape(x, shape_for(x.node.size, sizes))


@_view()
def _unsqueeze(x: Typed, dim: int) -> Typed:
    axis, shape = axis_of(x, dim, extra=1), x.node.shape
    return _in_shape(x, (*shape[:axis], 1, *shape[axis:]))


@_view()
def _squeeze(x: Typed, dim: int | None = None) -> Typed:
    axes = range(len(x.node.shape)) if dim is None else [axis_of(x, dim)]
    return _in_shape(x, tuple(n for k, n in enumerate(x.node.shape) if k not in axes or n != 1))


@_view()
def _flatten(x: Typed, start_dim: int = 0, end_dim: int = -1) -> Typed:
    start, end, shape = axis_of(x, start_dim), axis_of(x, end_dim) + 1, x.node.shape
    require(start < end)
    return _in_shape(x, (*shape[:start], math.prod(shape[start:end]), *shape[end:]))


@_view()
def _unflatten(x: Typed, dim: int, sizes: Shape) -> Typed:
    axis, shape = axis_of(x, dim), x.node.shape
    require(sizes and min(sizes) >= -1)
    return _in_shape(x, (*shape[:axis], *shape_for(shape[axis], sizes), *shape[axis + 1 :]))


@_view()
def _expand(x: Typed, *size: int | Shape) -> Typed:
    sizes, own = _listed(size), x.node.shape
    require((extra := len(sizes) - len(own)) >= 0)
    shape = tuple(own[k - extra] if k >= extra and n == -1 else n for k, n in enumerate(sizes))
    require(min(shape, default=0) >= 0 and building.common_shape([own, shape]) == shape)
    return x._replace(node=building.broadcast(x.node, shape))


@_view()
def _permute(x: Typed, *dims: int | Shape) -> Typed:
    axes = tuple(axis_of(x, each) for each in _listed(dims))
    require(sorted(axes) == (unmoved := [*range(len(x.node.shape))]))
    return x if [*axes] == unmoved else x._replace(node=building.permute(x.node, axes))


@_view()
def _transpose(x: Typed, dim0: int, dim1: int) -> Typed:
    axes, first, second = [*range(len(x.node.shape))], axis_of(x, dim0), axis_of(x, dim1)
    axes[first], axes[second] = second, first
    return _permute(x, tuple(axes))


@_view()
def _t(x: Typed) -> Typed:
    require(len(x.node.shape) == 2)
    return _permute(x, 1, 0)


@_view()
def _contiguous(x: Typed) -> Typed:
    return x


@_view()
def _detach(x: Typed) -> Typed:
    return x._replace(node=surrogate(x.node))
