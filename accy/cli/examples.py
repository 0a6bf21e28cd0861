"""Example arguments for any declared operation, made from the names of its parameters.

The commands and the benchmarks share these, so none of them needs to know an operation by name.
"""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from accy.arguments.axis import axis_or_none, lines_of
from accy.lazy.dry_run import DryRun
from accy.model.device import Device
from accy.operations.declaration import Operation
from accy.operations.inspection import dry_run
from accy.operations.operator import Operator
from accy.runtime.arrays import HostArray
from accy.runtime.blank import Blank
from accy.runtime.reference import H100

ROWS_A_SEGMENT = 32  # Where no count of segments is given.

# This is h[t] = a[t] * h[t - 1] + b[t]. It does not commute, so rows in the wrong order show.
AFFINE = Operator(lambda p, q: (p[0] * q[0], p[1] * q[0] + q[1]), identity=(1, 0))

Arguments = dict[str, Any]  # By name.


class Unfilled(NamedTuple):
    """An array argument that has no values yet."""

    holds: Literal["numbers", "signs", "sorted", "offsets", "positions"]
    shape: tuple[int, ...]
    dtype: DTypeLike
    limit: int = 0  # Offsets end at this, and positions are below it.


@dataclass(frozen=True, eq=False)
class Example:
    """A call on data of this shape and dtype. What it needs and is not `given` is made up."""

    operation: Operation
    shape: tuple[int, ...]
    dtype: DTypeLike
    given: Mapping[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.operation.function.__name__

    def dry_run(self, device: Device) -> DryRun:
        call = self.bind(self.blanks(device), device)
        return dry_run(call.func, *call.args, **call.keywords)

    def blanks(self, device: Device) -> Arguments:
        return map_arrays(lambda a: Blank(a.shape, np.dtype(a.dtype), device), self._arguments)

    def values(self, seed: int = 0) -> Arguments:
        """The arguments, with NumPy arrays."""
        fill = partial(_fill, np.random.default_rng(seed), self._multiplies)
        return map_arrays(lambda a: fill(a) if isinstance(a, Unfilled) else a, self._arguments)

    def bind(self, arguments: Arguments, device: Device) -> partial[object]:
        bound = inspect.BoundArguments(inspect.signature(self.operation.function), arguments)
        return partial(self.operation.function, *bound.args, **bound.kwargs, device=device)

    @cached_property
    def _multiplies(self) -> bool:
        """Whether it takes products of many elements, which its main pass tells the tuner."""
        return self.dry_run(H100).main_pass().label.samples == "factors"

    @cached_property
    def _arguments(self) -> Arguments:
        parameters = parameters_of(self.operation)
        needed = [name for name, each in parameters.items() if each.default is each.empty]
        if is_by_segments(parameters) and "segment_ids" not in self.given:
            needed.append("offsets")
        needed += [name for name in ("k", "q") if name in parameters and name not in needed]
        if "dtype" in parameters and {"shape", "n"} & {*needed}:  # No array has the dtype.
            needed.append("dtype")
        if "include_initial" in parameters:  # Without it, this would be the plain scan again.
            needed.append("include_initial")
        return {name: self._make_up(name, needed) for name in needed} | {**self.given}

    def _make_up(self, name: str, needed: list[str]) -> object:
        length = length_of(self.operation, self.shape, self.given.get("axis"))
        size = math.prod(self.shape)
        match name:
            case "operator":
                return AFFINE
            case "x" if "operator" in needed:  # With signs for its fields, it never rounds.
                return (Unfilled("signs", self.shape, self.dtype),) * 2
            case "x" if "minlength" in parameters_of(self.operation):
                return Unfilled("positions", (size,), "int32", segments_for(size))
            case "repeats":
                return Unfilled(
                    "positions", (length if "axis" in self.given else size,), "int32", 3
                )
            case "a" if "v" in needed:
                return Unfilled("sorted", (size,), self.dtype)
            case "statistic":
                return "mean"
            case "q":
                return 0.25
            case "window":
                return 5
            case "k" if "offsets" in parameters_of(self.operation):
                return 2
            case "k":
                return min(5, self.shape[self.given.get("axis", -1)])
            case "mask" if "x" in needed:
                return Unfilled("numbers", (length,), bool)
            case "mask" | "condition":
                return Unfilled("numbers", self.shape, bool)
            case "offsets":
                return Unfilled("offsets", (segments_for(length) + 1,), "int32", length)
            case "indices":
                return Unfilled("positions", (length,), "int32", length)
            case "shape" | "dtype":
                return getattr(self, name)
            case "n":
                return size
            case "include_initial":
                return True
            case "value":
                return 3
            case _:
                return Unfilled("numbers", self.shape, self.dtype)


def parameters_of(operation: Operation) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(operation.function).parameters


def is_by_segments(parameters: Mapping[str, inspect.Parameter]) -> bool:
    """Offsets that go only by keyword are an option, as those of `linear_scan` are."""
    return "offsets" in parameters and parameters["offsets"].kind != inspect.Parameter.KEYWORD_ONLY


def usual_shape(operation: Operation, power: int) -> tuple[int, ...]:
    """That of 2**power elements: a matrix if the operation permutes axes, and otherwise flat."""
    if "axes" in parameters_of(operation):
        return 2 ** (power // 2), 2 ** -(-power // 2)
    return (2**power,)


def length_of(operation: Operation, shape: tuple[int, ...], axis: int | None) -> int:
    """The extent that offsets, indices or a mask run along. With no axis, it is the first."""
    return lines_of(shape, axis_or_none(axis or 0, len(shape), operation.function.__name__))[1]


def segments_for(rows: int) -> int:
    return -(-rows // ROWS_A_SEGMENT)


def map_arrays(change: Callable[..., object], arguments: Arguments) -> Arguments:
    """The arguments with each array changed, including those that are the fields of a tuple."""

    def changed(value: object) -> object:
        if type(value) is tuple:
            return tuple(map(changed, value))
        return change(value) if isinstance(value, Unfilled | np.ndarray) else value

    return {name: changed(value) for name, value in arguments.items()}


def _fill(random: np.random.Generator, as_factors: bool, unfilled: Unfilled) -> HostArray:
    """A product of numbers that are made `as_factors` neither vanishes nor overflows."""
    holds, shape, dtype = unfilled.holds, unfilled.shape, np.dtype(unfilled.dtype)
    if holds == "offsets":
        return np.linspace(0, unfilled.limit, shape[0]).astype(dtype)
    if holds == "positions":
        return random.integers(unfilled.limit, size=shape).astype(dtype)
    if holds == "sorted":
        return np.sort(_fill(random, False, unfilled._replace(holds="numbers")))
    if holds == "signs":
        return (2 * random.integers(2, size=shape, dtype=np.int8) - 1).astype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype.name)
        return np.asarray(random.integers(limits.min, limits.max, shape, dtype) | as_factors)
    values = random.uniform(-1, 1.05, shape)
    if as_factors:  # The logarithms make a random walk, whose steps shrink as it gets longer.
        values = np.sign(values) * np.exp(random.normal(0, 2, shape) / math.sqrt(values.size))
    if dtype.kind == "c":
        return (values + 1j * random.random(shape)).astype(dtype)
    return values > 0 if dtype.kind == "b" else values.astype(dtype)
