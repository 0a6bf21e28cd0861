"""What `accy check` runs, and the NumPy answers that it holds the results to."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import accy
from accy.cli.answers import answer
from accy.model.device import Device
from accy.model.schedule import Schedule

# Compiling takes most of the time, so the other dtypes get their default schedules alone.
_EVERY_SCHEDULE = "float32"
# The other operations share the kernels of these.
_SHAPED = ("cumsum", "segment_sum", "transpose", "argsort", "compress")
_SUMMED = ("float32", "float16", "int32", "uint32", "int64", "bool", "float64", "complex64")
_MOVED = ("float32", "uint8", "float16", "float64", "complex128")


@dataclass(frozen=True, eq=False)
class Case:
    device: Device
    operation: str
    dtype: str
    shape: tuple[int, ...]
    schedule: Schedule | None
    options: dict[str, Any]
    marks: NDArray[Any] | None = field(default=None, repr=False)  # Offsets, ids or a mask.
    spoilt: bool = False  # With infinities and a NaN, which Vulkan lets a driver assume away.

    def __str__(self) -> str:
        return (
            f"{self.device} {self.operation} {self.dtype} {self.shape} {self.options or ''}, "
            f"{self.schedule or 'default'}{', with inf and NaN' * self.spoilt}"
        )

    @np.errstate(invalid="ignore")
    def fault(self, seed: int) -> str | None:
        """Each case has a seed of its own: reused memory may hold an earlier right answer."""
        x = _sample(self.shape, np.dtype(self.dtype), seed, self.operation == "cumprod")
        if self.spoilt:
            x.flat[[x.size // 40, x.size // 2, -9]] = np.inf, -np.inf, np.nan
        call = self._bind(getattr(accy, self.operation), accy.asarray(x, self.device))
        result = accy.to_numpy(call(schedule=self.schedule))
        rounds = x.dtype.kind in "fc" and self.operation.endswith(("sum", "prod", "mean"))
        wide = np.promote_types(x.dtype, np.longdouble)
        expected = self._answer(x.astype(wide) if rounds else x)
        if result.shape != expected.shape or result.dtype != (x if rounds else expected).dtype:
            return f"the result is {result.dtype} {result.shape}"
        right = (result == expected) | (np.isnan(result) & np.isnan(expected))
        if rounds:
            limits = np.finfo(x.dtype)
            promise = 1e-13 if limits.bits == 64 else 1e-5
            slack = promise * self._answer(np.abs(x.astype(wide)))
            if limits.bits == 16:
                slack += np.spacing(np.abs(result)).astype(wide) / 2  # It is rounded once.
            right |= np.isfinite(expected) & (np.abs(result - expected) <= slack)
        if right.all():
            return None
        at = int(right.argmin())
        return (
            f"{right.size - right.sum()} wrong; element {at} is {result.flat[at]}, "
            f"not {expected.flat[at]}"
        )

    def schedules(self) -> list[Schedule]:
        function = partial(accy.schedules, getattr(accy, self.operation))
        return list(self._bind(function, np.zeros(self.shape, self.dtype))())

    def _bind(self, function: Callable[..., Any], x: Any) -> Callable[..., Any]:
        function = partial(function, **self.options, device=self.device)
        if self.marks is None:
            return partial(function, x)
        marks = accy.asarray(self.marks, self.device)
        if "num_segments" in self.options:
            return partial(function, x, segment_ids=marks)
        return partial(function, *((marks, x) if self.operation == "compress" else (x, marks)))

    def _answer(self, x: NDArray[Any]) -> NDArray[Any]:
        return answer(self.operation, x, self.marks, **self.options)


def cases_for(device: Device) -> Iterator[Case]:
    for operation, dtype, shape, options, marks in _calls():
        case = Case(device, operation, dtype, shape, None, options, marks)
        shaped = operation in _SHAPED and "num_segments" not in options
        schedules = case.schedules() if shaped and dtype == _EVERY_SCHEDULE else []
        yield from [replace(case, schedule=schedule) for schedule in schedules] or [case]
        if dtype == "float32" and operation != "transpose":
            yield replace(case, spoilt=True)


def _calls() -> Iterator[tuple[str, str, tuple[int, ...], dict[str, Any], NDArray[Any] | None]]:
    random = np.random.default_rng(0)
    zipf = random.zipf(1.8, 5000).clip(max=20_000) - 1
    partitions = [np.cumsum([0, *lengths]) for lengths in ([3, 0, 70], [*zipf, 1_100_001, 2])]
    wild = random.integers(-1000, 31_000, 200)
    for dtype in _SUMMED:
        for length, exclusive in [(1001, False), (16_383, True), (300_001, False), (300_032, True)]:
            yield "cumsum", dtype, (length,), {"exclusive": exclusive}, None
        for offsets in partitions:
            yield "segment_sum", dtype, (int(offsets[-1]),), {}, offsets
    yield "segment_sum", _EVERY_SCHEDULE, (30_000,), {"mode": "clip"}, wild
    for shape, axis in [((3, 30_001, 3), 1), ((201, 48), 0)]:
        yield "cumsum", _EVERY_SCHEDULE, shape, {"axis": axis, "reverse": axis == 1}, None
    features = np.cumsum([0, *zipf[:1000], 9001, 2])
    yield "segment_sum", _EVERY_SCHEDULE, (int(features[-1]), 3), {}, features
    for dtype in ("float32", "int64"):
        yield "cumprod", dtype, (1001,), {}, None
        yield "cummax", dtype, (1001,), {}, None
        yield "cummin", dtype, (1001,), {}, None
        yield "segment_min", dtype, (73,), {"fill": 5}, partitions[0]
        yield "segment_max", dtype, (73,), {"fill": 5}, partitions[0]
    yield "segment_mean", "float64", (73,), {"fill": 0}, partitions[0]
    yield "segment_cumsum", "float32", (int(features[-1]),), {}, features
    yield "cumulative_sum", "int32", (1001,), {"include_initial": True}, None
    ids = random.integers(-1, 300, 30_001)
    for each in (ids, np.sort(ids[ids >= 0])):
        yield "segment_sum", "float32", each.shape, {"num_segments": 300, "mode": "drop"}, each
    yield "argsort", _EVERY_SCHEDULE, (30_001,), {}, None
    yield "sort", "int64", (30_001,), {}, None
    yield "compress", _EVERY_SCHEDULE, ids.shape, {}, ids % 2 == 0
    yield "flatnonzero", "bool", (30_001,), {}, None
    for dtype in _MOVED:
        yield "transpose", dtype, (259, 131), {"axes": (1, 0)}, None
        yield "transpose", dtype, (7, 9, 11), {"axes": (1, 0, 2)}, None
        yield "transpose", dtype, (70, 67, 3), {"axes": (1, 0, 2)}, None
    for shape, axes in [((5001, 3), (1, 0)), ((2, 5001), (1, 0)), ((67, 3, 65), (2, 1, 0))]:
        yield "transpose", _EVERY_SCHEDULE, shape, {"axes": axes}, None


def _sample(shape: tuple[int, ...], dtype: np.dtype[Any], seed: int, factors: bool) -> NDArray[Any]:
    """A product of `factors` neither vanishes nor overflows."""
    random = np.random.default_rng(seed)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return np.asarray(random.integers(limits.min, limits.max, shape, dtype) | factors)
    values = random.uniform(-1, 1.05, shape)
    if factors:
        values = np.sign(values) * np.exp(values / 10)
    if dtype.kind == "c":
        return (values + 1j * random.random(shape)).astype(dtype)
    return values > 0 if dtype.kind == "b" else values.astype(dtype)
