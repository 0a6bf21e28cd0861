"""What a primitive tells the planner. It holds no sizes, so one serves calls of every size."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import NamedArray, Space, arrays_of, scalars_of
from accy.expressions.dtypes import CARRIERS, OPAQUE, numpy_dtype
from accy.expressions.expression import Expression
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.primitives.stages import Stages

# Kernels count elements in 32 bits. This leaves room for the tiles that hang over the end.
MAX_LENGTH = 2**32 - 2**21

# The elements that NumPy takes at once, so that an expression's temporaries stay in the cache.
BLOCK = 2**16
_FEWEST_BLOCK_ROWS = 128  # NumPy pays for each column that it starts down.

_MOVED = ("complex64", "complex128")

Sizes = Mapping[str, Any]  # By name: a call's run-time scalars, and the extents derived from them.
HostArrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Primitive(ABC):
    family: ClassVar[str]
    cpu_algorithm: ClassVar[str]
    is_exportable: ClassVar[bool] = True  # Whether its pipeline serves any values of its scalars.

    # A tuning record is filed under these, so they never change for an operation.
    operation: str
    types: str

    @property
    @abstractmethod
    def scalars(self) -> tuple[str, ...]:
        """The names of the pipeline's scalars, in order. Exports keep to this order."""

    @property
    @abstractmethod
    def operands(self) -> tuple[NamedArray, ...]: ...

    def derive(self, scalars: Sizes) -> Sizes:
        """Adds the extents that follow from the scalars, which may be numbers or derivations."""
        return scalars

    @abstractmethod
    def extents(self, sizes: Sizes) -> tuple[int, ...]:
        """The sizes that decide which schedule is best."""

    def size(self, sizes: Sizes) -> int:
        """The most that a kernel has to count to."""
        return math.prod(self.extents(sizes))

    # A pass that only GPUs need has the next two, and one that only the CPU needs has the rest.

    def candidates(self, sizes: Sizes, gpu: Gpu) -> list[Schedule]:
        """Every schedule that is right for these sizes, the default first."""
        raise NotImplementedError

    def add_stages(self, stages: Stages, schedule: Schedule) -> None:
        """Declares the results, and the stages that fill them."""
        raise NotImplementedError

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        raise NotImplementedError

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[Any]]:
        """The results, from NumPy arrays."""
        raise NotImplementedError

    def numpy_function(self, sizes: Sizes) -> Callable[..., list[NDArray[Any]]]:
        """`in_numpy` for these sizes, which takes the operands in their order."""
        names = [operand.name for operand in self.operands]
        return lambda *arrays: self.in_numpy(sizes, dict(zip(names, arrays, strict=True)))

    @cached_property
    def is_compilable(self) -> bool:
        """Whether kernels have all its dtypes."""
        return all(
            operand.dtype in CARRIERS or operand.dtype in _MOVED for operand in self.operands
        )

    def is_empty(self, sizes: Sizes) -> bool:
        axes = (axis for operand in self.operands for axis in operand.axes)
        return 0 in self.extents(sizes) or not all(map(sizes.get, axes))

    def suits_cpu_kernels(self, sizes: Sizes) -> bool:
        """They take no empty array, as it has no element to clamp an index to."""
        return self.is_compilable and not self.is_empty(sizes)

    def is_faster_in_numpy(self, sizes: Sizes, threads: int) -> bool:
        return False


@dataclass(frozen=True)
class Fused(Primitive):
    """A primitive that loads its elements through one expression, and stores through another."""

    space: Space
    load: Expression  # Its results are the fields of an element.
    store: Expression  # Its parameters are the fields of a result.

    @property
    def own_scalars(self) -> tuple[str, ...]:
        return ()

    @property
    def own_operands(self) -> tuple[NamedArray, ...]:
        return ()

    @property
    def result_space(self) -> Space:
        """The space that the store works through."""
        return self.space

    @cached_property
    def scalars(self) -> tuple[str, ...]:
        axes = *self.space.rows, *self.space.columns, *self.result_space.rows
        own = dict.fromkeys([*self.own_scalars, *axes], 1)
        named = own | dict.fromkeys(scalars_of(self.load, self.store), 1)
        derived = self.derive(dict.fromkeys(self.own_scalars, 1)).keys() - {*self.own_scalars}
        return tuple(name for name in named if name not in derived)

    @cached_property
    def operands(self) -> tuple[NamedArray, ...]:
        loaded, stored = arrays_of("read", self.load), arrays_of("read", self.store)
        return tuple(dict.fromkeys([*loaded, *self.own_operands, *stored]))

    @cached_property
    def results(self) -> list[NamedArray]:
        return arrays_of("write", self.store)

    @cached_property
    def is_compilable(self) -> bool:
        return all(step.dtype in CARRIERS for step in self.load.steps + self.store.steps)

    @cached_property
    def casts(self) -> list[list[str]] | None:
        """If the load and the store only cast their own elements: the dtypes that each casts to."""
        steps = self.load.steps, self.store.steps
        ops = [[step.op for step in each if step.op != "astype"] for each in steps]
        if ops != [["read"], ["parameter", "write"]]:
            return None
        ends = (self.operands[0], self.space), (self.results[0], self.result_space)
        if any(array.axes != space.rows + space.columns for array, space in ends):
            return None
        return [[step.dtype for step in each if step.op == "astype"] for each in steps]

    def rows(self, sizes: Sizes) -> int:
        return math.prod(map(sizes.__getitem__, self.space.rows))

    def width(self, sizes: Sizes) -> int:
        return math.prod(map(sizes.__getitem__, self.space.columns))

    def flat_arrays(self, sizes: Sizes, operands: HostArrays, make: Any = np.empty) -> HostArrays:
        """The operands as the expressions see them, and new results."""
        arrays = {}
        for array in self.operands:
            flat = operands[array.name].reshape(-1)
            # A complex number may be seen as its parts, and a float as its bits.
            is_seen_as_it_is = array.dtype == OPAQUE or flat.dtype == array.dtype
            arrays[array.name] = (
                flat if is_seen_as_it_is else flat[:, None].view(array.dtype).ravel()
            )
        for array in self.results:
            dtype = operands["x"].dtype if array.dtype == OPAQUE else numpy_dtype(array.dtype)
            arrays[array.name] = make(math.prod(sizes[axis] for axis in array.axes), dtype)
        return arrays


def block_shape(rows: int, width: int) -> tuple[int, int]:
    """The rows and columns that NumPy takes at once, going down the columns."""
    height = max(min(rows, max(BLOCK // max(width, 1), _FEWEST_BLOCK_ROWS)), 1)
    return height, max(min(width, BLOCK // height), 1)


def spans(start: int, stop: int, step: int) -> list[slice]:
    return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]
