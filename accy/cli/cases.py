"""What `accy check` runs: each declared operation, on the inputs that its parameters call for.

Compiling takes most of the time. So of the operations that run the same kernels in the same way,
only the first that is declared is checked in depth.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import Parameter
from typing import NamedTuple

import numpy as np

import accy
from accy.cli import accuracy
from accy.cli.examples import Example, Unfilled, is_by_segments, map_arrays, parameters_of
from accy.model.device import Device
from accy.model.schedule import Schedule
from accy.operations.declaration import OPERATIONS, Operation
from accy.runtime.arrays import HostArray
from accy.runtime.reference import H100

_SUMMED = ("float16", "int32", "uint32", "int64", "bool", "float64", "complex64")
_MOVED = ("uint8", "float16", "float64", "complex128")


@dataclass(frozen=True, eq=False)
class Case:
    device: Device
    example: Example
    schedule: Schedule | None = None
    spoilt: bool = False  # With infinities and a NaN, which Vulkan lets a driver assume away.
    errors: Mapping[int, float] = field(default_factory=lambda: accuracy.OF_SUMS)

    def __str__(self) -> str:
        example = self.example
        options = [
            f" {name}" if isinstance(value, Unfilled | np.ndarray) else f" {name}={value}"
            for name, value in example.given.items()
        ]
        return (
            f"{self.device} {example.name} {example.dtype} {example.shape}{''.join(options)}, "
            f"{self.schedule or 'default'}{', with inf and NaN' * self.spoilt}"
        )

    def fault(self, seed: int) -> str | None:
        """Each case has a seed of its own: reused memory may hold an earlier right answer."""
        arguments = self.example.values(seed)
        if self.spoilt:
            x = arguments["x"]
            x.flat[[x.size // 40, x.size // 2, -9]] = np.inf, -np.inf, np.nan
        resident = map_arrays(partial(accy.asarray, device=self.device), arguments)
        returned = self.example.bind(resident, self.device)(schedule=self.schedule)
        return accuracy.fault_in(returned, self.example.operation, arguments, self.errors)


class _Input(NamedTuple):
    """It is for the operations that have all the parameters that it names."""

    shape: tuple[int, ...]
    given: Mapping[str, object] = {}
    dtypes: tuple[str, ...] = ()  # Besides float32. These get only their default schedules.
    every_schedule: bool = False
    for_operators: bool = False  # Whether it is also for the operations that take an operator.

    def suits(self, parameters: Mapping[str, Parameter]) -> bool:
        has_segments = not self.given.keys().isdisjoint(["offsets", "segment_ids"])
        return (
            self.given.keys() <= parameters.keys()
            and has_segments == is_by_segments(parameters)
            and (self.for_operators or "operator" not in parameters)
        )


def cases_for(device: Device) -> Iterator[Case]:
    deep, checked = [*_deep_inputs()], set[tuple[object, bool]]()
    for operation in OPERATIONS.values():
        kernels, parameters = _kernels_of(operation), parameters_of(operation)
        inputs, has_offsets = [_brief_input(operation)], is_by_segments(parameters)
        if (kernels, has_offsets) not in checked:
            inputs += [each for each in deep if each.suits(parameters)]
        if (kernels, True) in checked:  # Uneven segments are the harder test of a schedule.
            inputs = [each._replace(every_schedule=False) for each in inputs]
        checked.add((kernels, has_offsets))
        for each in inputs:
            yield from _cases_of(device, operation, each)
    fused = Operation(accy.fuse(fuse), fuse, rounds=True)
    for dtype in ("float32", "float64"):
        yield Case(device, Example(fused, (30_001,), dtype), errors=accuracy.OF_FUNCTIONS)


def fuse(x: HostArray) -> tuple[HostArray, ...]:
    """Each function that a driver approximates, or that accy writes itself for float64."""
    size = abs(x)
    growing = np.exp(32 * size), np.log1p(size), np.logaddexp(size, 4 * size), np.sqrt(size)
    # Each factor is a power of two, since a rounded argument would move the answer.
    circular = np.sin(8 * x), np.cos(size * 2.0**70), np.tan(8 * x), np.arctan(8 * x)
    inverse = np.arcsin(x / 2), np.arccos(x / 2), np.arctan2(x, 0.5 - size), np.hypot(x, 0.5)
    kin = np.expm1(x), np.exp2(32 * x), np.log2(size), np.log10(size), np.sinh(4 * x), np.cosh(x)
    return *growing, np.exp(-32 * size), np.log(size), np.tanh(4 * x), *circular, *inverse, *kin


def _cases_of(device: Device, operation: Operation, given: _Input) -> Iterator[Case]:
    parameters = parameters_of(operation)
    example = Example(operation, given.shape, "float32", given.given)
    others = [replace(example, dtype=dtype) for dtype in given.dtypes]
    if "operator" in parameters:  # Integers hide no wrong order in a tolerance.
        example, others = replace(example, dtype="int32"), [example] * (not given.for_operators)
    yield from (Case(device, other) for other in others if _is_taken(other))
    if not _is_taken(example):
        return
    schedules: list[Schedule] = []
    if given.every_schedule:
        call = example.bind(example.blanks(device), device)
        schedules = accy.schedules(call.func, *call.args, **call.keywords)
    yield from [Case(device, example, each) for each in schedules] or [Case(device, example)]
    if "x" in parameters and "minlength" not in parameters and example.dtype == "float32":
        yield Case(device, example, spoilt=True)


def _is_taken(example: Example) -> bool:
    """An operation need not take every dtype, or every number of axes."""
    try:
        example.dry_run(H100)
    except (TypeError, NotImplementedError):
        return False
    return True


def _kernels_of(operation: Operation) -> object:
    """What operations share if they differ only in the arithmetic inside their kernels."""
    brief, parameters = _brief_input(operation), parameters_of(operation)
    examples = (Example(operation, brief.shape, d, brief.given) for d in ("float32", "int64"))
    example = next(filter(_is_taken, examples), None)
    if example is None:
        raise TypeError(f"{operation.function.__name__} takes none of the example arguments")
    main = example.dry_run(H100).main_job()
    results = tuple(layout.dtype for layout in main.layouts)
    return main.primitive.family, results, "operator" in parameters


def _brief_input(operation: Operation) -> _Input:
    """The one that every operation gets. It is small, and so takes few kernels."""
    parameters = parameters_of(operation)
    given = {"offsets": np.array([0, 3, 3, 73, 1001]), "fill": 5}
    names = given.keys() & parameters.keys() if is_by_segments(parameters) else ()
    dtypes = ("int64", "float64") if operation.rounds else ("int64",)
    return _Input((1001,), {name: given[name] for name in given if name in names}, dtypes)


def _deep_inputs() -> Iterator[_Input]:
    random = np.random.default_rng(0)
    thorough = partial(_Input, every_schedule=True)
    yield thorough((30_001,), for_operators=True)
    for length, exclusive in [(1001, False), (16_383, True), (300_001, False), (300_032, True)]:
        yield thorough((length,), {"exclusive": exclusive}, _SUMMED, for_operators=length > 2**18)
    yield thorough((3, 30_001, 3), {"axis": 1, "reverse": True}, for_operators=True)
    yield thorough((201, 48), {"axis": 0})
    yield _Input((30_001,), {"descending": False}, ("int64",))
    yield _Input((300, 9), {"descending": True})

    zipf = random.zipf(1.8, 5000).clip(max=20_000) - 1
    reduced = {"segment_ids": None}  # Naming this leaves out the scans and sorts.
    short, long = np.array([0, 3, 3, 73]), np.cumsum([0, *zipf, 1_100_001, 2])
    yield thorough((73,), {"offsets": short, **reduced}, _SUMMED)
    yield thorough((int(long[-1]),), {"offsets": long, **reduced}, _SUMMED, for_operators=True)
    wild = random.integers(-1000, 31_000, 200)
    # Only the reductions, which are those that take indices, define offsets that decrease.
    yield thorough((30_000,), {"offsets": wild, "mode": "clip", "indices": None, **reduced})
    yield _Input((30_000,), {"offsets": np.sort(wild), "mode": "clip"})
    offsets = np.cumsum([0, *zipf[:1000], 9001, 2])
    rows = int(offsets[-1])
    yield thorough((rows, 3), {"offsets": offsets}, for_operators=True)
    yield _Input((rows,), {"offsets": offsets, "exclusive": False})
    yield _Input((2, rows, 2), {"offsets": offsets, "axis": 1, **reduced})
    indices, weights = random.integers(-500, 500, rows), Unfilled("numbers", (rows,), "float32")
    for shape in [(500,), (500, 3), (500, 24)]:
        yield _Input(shape, {"offsets": offsets, "indices": indices, "weights": weights})
    ids = random.integers(-1, 300, 30_001)
    # CUDA keeps a table of a few segments, and sorts the ids of many.
    for each, segments in [(ids, 300), (ids, 4000), (np.sort(ids[ids >= 0]), 4000)]:
        by_ids = {"segment_ids": each, "num_segments": segments, "mode": "drop"}
        yield _Input(each.shape, by_ids, for_operators=True)

    for shape, axes in [((259, 131), (1, 0)), ((7, 9, 11), (1, 0, 2)), ((70, 67, 3), (1, 0, 2))]:
        yield thorough(shape, {"axes": axes}, _MOVED)
    yield thorough((272, 144), {"axes": (1, 0)}, _MOVED)  # It moves as vectors.
    for shape, axes in [((5001, 3), (1, 0)), ((2, 5001), (1, 0)), ((67, 3, 65), (2, 1, 0))]:
        yield thorough(shape, {"axes": axes})
