"""The table of namesakes, and what their builders share: PyTorch's promotion of dtypes."""

import functools
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from accy.expressions.dtypes import Dtype
from accy.lazy.trace import active
from accy.program import building
from accy.program.nodes import Node
from accy.torch.dtypes import Typed, computed_as

Operand = Typed | float
Builder = TypeVar("Builder", bound=Callable[..., Typed])

REFUSALS = TypeError, ValueError, IndexError, OverflowError


class Kind(Enum):
    ARITHMETIC = auto()  # Its ints are values. Those of every other kind are sizes or axes.
    CONSTANT = auto()
    VIEW = auto()  # In PyTorch, its result shares its operand's memory.
    REDUCTION = auto()
    GATHER = auto()
    SCATTER = auto()
    ACCY = auto()  # This is one of accy's own operations, and not a namesake.


class Namesake(NamedTuple):
    build: Callable[..., Typed]
    kind: Kind


NAMESAKES: dict[str, Namesake] = {}


def namesake(kind: Kind, *names: str) -> Callable[[Builder], Builder]:
    def declare(build: Builder) -> Builder:
        for name in names or [build.__name__.removeprefix("_")]:
            NAMESAKES[name] = Namesake(build, kind)
        return build

    return declare


def require(condition: object) -> None:
    """Leaves the call to PyTorch unless the condition holds. No user sees this error."""
    if not condition:
        raise TypeError("accy.torch.fuse does not record this call")


def promoted(*operands: Operand) -> torch.dtype:
    """The float dtype that PyTorch promotes the operands to. Tensors with axes outrank 0-d ones."""
    require(all(isinstance(each, Typed | int | float) for each in operands))
    floats = [each for each in operands if isinstance(each, Typed) and each.dtype.is_floating_point]
    require(floats)
    deciding = [each for each in floats if each.node.shape] or floats
    return functools.reduce(torch.promote_types, [each.dtype for each in deciding])


def working(dtype: torch.dtype) -> Dtype:
    """The dtype that a step computes in. As in PyTorch, that is float32 for narrower floats."""
    return np.promote_types(computed_as(dtype), np.float32)


def as_node(operand: Operand, dtype: Dtype) -> Node:
    if isinstance(operand, Typed):
        return building.astype(operand.node, dtype)
    with np.errstate(over="ignore"):
        return active().number(dtype.type(operand))


def rounded_to(dtype: torch.dtype, node: Node) -> Typed:
    return Typed(building.astype(node, computed_as(dtype)), dtype)


def axis_of(x: Typed, dim: object, extra: int = 0) -> int:
    rank = len(x.node.shape) + extra
    require(not isinstance(dim, bool))
    axis: int = dim.__index__() if hasattr(dim, "__index__") else rank
    require(-rank <= axis < rank)
    return axis % rank
