"""Reductions of floats along axes."""

from functools import partial

import numpy as np
import torch

from accy.lazy.folding import fold_along
from accy.lazy.trace import active
from accy.program import building
from accy.program.building import elementwise
from accy.program.nodes import Node
from accy.statistics.folds import MAX, MEAN, MIN, PROD, SUM, Fold
from accy.torch.dtypes import Typed
from accy.torch.namesakes.table import Kind, axis_of, namesake, require, rounded_to, working

_Dims = int | tuple[int, ...] | None

_reduction = partial(namesake, Kind.REDUCTION)


def _folded(fold: Fold, x: Typed, elements: Node, dim: _Dims, keepdim: bool) -> Node:
    dims = range(len(x.node.shape)) if dim in (None, ()) else dim if type(dim) is tuple else [dim]
    axes = {axis_of(x, each) for each in dims}
    require(0 < len(axes) == len(dims) and isinstance(keepdim, bool))
    return fold_along(active(), fold, elements, sorted(axes), elements.dtype, keepdim)


def _widened(x: Typed) -> Node:
    require(x.dtype.is_floating_point)
    return building.astype(x.node, working(x.dtype))


def _reduced(fold: Fold, x: Typed, dim: _Dims = None, keepdim: bool = False) -> Typed:
    return rounded_to(x.dtype, _folded(fold, x, _widened(x), dim, keepdim))


def _of_bools(fold: Fold, x: Typed, dim: _Dims = None, keepdim: bool = False) -> Typed:
    require(x.dtype == torch.bool and dim != ())
    return Typed(_folded(fold, x, x.node, dim, keepdim), torch.bool)


@_reduction()
def _vector_norm(x: Typed, ord: float = 2, dim: _Dims = None, keepdim: bool = False) -> Typed:
    require(not isinstance(ord, Typed) and ord in (1, 2))
    terms = elementwise(np.square if ord == 2 else np.absolute, _widened(x))
    total = _folded(SUM, x, terms, dim, keepdim)
    return rounded_to(x.dtype, elementwise(np.sqrt, total) if ord == 2 else total)


for _name, _fold in {"sum": SUM, "mean": MEAN, "prod": PROD, "amax": MAX, "amin": MIN}.items():
    _reduction(_name)(partial(_reduced, _fold))
_reduction("any")(partial(_of_bools, SUM))
_reduction("all")(partial(_of_bools, PROD))
