"""The passes of a stable radix sort, least significant digit first."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from accy.model.builder import PipelineBuilder
from accy.model.derivation import Derivation, Scalar, ceil_div
from accy.model.device import ArtifactFormat, Gpu
from accy.model.kernel import BufferParameter, Kernel
from accy.model.pipeline import Reference
from accy.model.schedule import Schedule
from accy.ops.counts import COUNTING, Tiling
from accy.ops.kernels import declare, group_scan_bytes, is_serial, itemsize, opaque, tag, tile_of

DIGIT_BITS = 8
BINS = 1 << DIGIT_BITS

# With an odd number of items, threads that each read a run of shared memory meet in no bank.
_VULKAN = [Schedule("radix", 256, 15), Schedule("radix", 128, 15)]
# The odd size keeps neighbouring threads' streams out of one another's cache sets.
_SERIAL = Schedule("radix_serial", 16, 4112)


class Digit(NamedTuple):
    """A pass sorts by `(key >> shift ^ flip) & mask`, where a float is first made an integer."""

    shift: int
    flip: int
    mask: int


def radix_schedules(device: Gpu, dtype: str = "uint32") -> list[Schedule]:
    """The default first. The planner leaves out those past the device's limits."""
    if device.format is ArtifactFormat.CUDA_PTX:
        items = 16 if itemsize(dtype) <= 4 else 10  # What shared memory holds.
        return [Schedule("radix", threads, items) for threads in (384, 256)]
    return [_SERIAL, *_VULKAN] if device.software else [*_VULKAN]


def safe_schedule(format: ArtifactFormat, software: bool) -> Schedule:
    """For 32-bit keys, where a sort is not what is tuned. It fits every device of its kind."""
    if format is ArtifactFormat.CUDA_PTX:
        return Schedule("radix", 384, 16)
    return _SERIAL if software else _VULKAN[-1]


def sort_by_low_bits(
    build: PipelineBuilder,
    tiling: Tiling,
    keys: Reference,
    count: Derivation,
    bits: int,
    flag: Reference | None = None,
) -> tuple[Reference, Reference]:
    """Adds a stable sort of 32-bit keys by their low `bits`, from 0 to 32.

    Returns two uint32 intermediates: the whole keys in that order, and where each came from. If
    `flag[0]` is 0, all stages but the scans of the counts exit at once, and both hold rubbish.
    """
    passes = max(-(-bits // DIGIT_BITS), 1)
    edges = [bits * done // passes for done in range(passes + 1)]  # Narrow digits scatter less.
    digits = [Digit(low, 0, (1 << high - low) - 1) for low, high in pairwise(edges)]
    radix = Radix(build, tiling, "uint32", count, flag)
    sorted_keys, order = radix.pairs(keys, digits)
    assert order is not None
    return sorted_keys, order


@dataclass
class Radix:
    """Adds passes to a pipeline. Each counts the tiles' digits, scans the counts, and scatters."""

    build: PipelineBuilder
    tiling: Tiling
    dtype: str
    count: Derivation
    flag: Reference | None = None
    _counts: Reference = field(init=False)
    _bases: Reference = field(init=False)

    def __post_init__(self) -> None:
        # They are scanned even if the flag keeps them from being counted.
        self._counts = self.build.intermediate("uint32", self._counters, zeroed=bool(self.flag))
        self._bases = self.build.intermediate("uint32", self._counters)

    def sort(self, x: Reference, y: Reference, digits: list[Digit]) -> None:
        turns = [y, *self._spares(self._key, min(len(digits) - 1, 1))]
        for done, digit in enumerate(digits, 1):
            target = turns[(len(digits) - done) % 2]
            self._add_pass(digit, x=x, y=target)
            x = target

    def argsort(self, x: Reference, order: Reference, digits: list[Digit]) -> None:
        """The last pass moves no keys, and widens the indices to int64."""
        x, indices = self.pairs(x, digits[:-1])
        self._add_pass(digits[-1], x=x, x_indices=indices, order=order)

    def pairs(self, x: Reference, digits: list[Digit]) -> tuple[Reference, Reference | None]:
        """The keys, and their uint32 indices, which are None until a pass has moved them."""
        spares = min(len(digits), 2)
        turns = list(
            zip(self._spares(self._key, spares), self._spares("uint32", spares), strict=True)
        )
        x_indices = None
        for done, digit in enumerate(digits):
            y, y_indices = turns[done % 2]
            self._add_pass(digit, x=x, x_indices=x_indices, y=y, y_indices=y_indices)
            x, x_indices = y, y_indices
        return x, x_indices

    @property
    def _key(self) -> str:
        return opaque(self.dtype)

    @property
    def _counters(self) -> Derivation:
        """One for each digit in each tile, by digit first: their scan is then where each goes."""
        return self.tiling.tiles(self.count) * BINS

    def _spares(self, dtype: str, how_many: int) -> list[Reference]:
        return [self.build.intermediate(dtype, self.count) for _ in range(how_many)]

    def _add_pass(self, digit: Digit, x: Reference, **moved: Reference | None) -> None:
        self._add_stage("count_digits", digit, x=x, counts=self._counts)
        self.tiling.add_scan(self.build, self._counts, self._bases, self._counters, exclusive=True)
        self._add_stage("scatter", digit, x=x, bases=self._bases, **moved)

    def _add_stage(self, entry: str, digit: Digit, **buffers: Reference | None) -> None:
        given = {name: b for name, b in (buffers | {"flag": self.flag}).items() if b is not None}
        kernel = self._kernel(entry, list(given))
        self.build.stage(kernel, list(given.values()), [self.count, *digit])

    def _kernel(self, entry: str, buffers: list[str]) -> Kernel:
        """Specialised by the buffers that it is given: the source tests HAS_name."""
        schedule = self.tiling.schedule
        threads, items, serial = schedule.threads, schedule.items, is_serial(schedule)
        parameters = [
            BufferParameter("x", self._key, quads=serial, opaque=True),
            BufferParameter("x_indices", "uint32", quads=serial),
            BufferParameter("y", self._key, "write", opaque=True),
            BufferParameter("y_indices", "uint32", "write"),
            BufferParameter("order", "int64", "write"),
            BufferParameter("counts", "uint32", "write"),
            BufferParameter("bases", "uint32"),
            BufferParameter("flag", "uint32"),
        ]
        by_name = {parameter.name: parameter for parameter in parameters}
        optional = [name for name in buffers if name not in ("x", "counts", "bases")]
        constants = {
            "ITEMS": items,
            "BINS": BINS,
            "KEY_BITS": 8 * itemsize(self.dtype),
            "RESIDENT_BLOCKS": 768 // threads,  # Some load while others rank.
            **COUNTING,
            **{f"HAS_{name}": 1 for name in optional},
        }
        floating = np.dtype(self.dtype).kind == "f"
        if floating:
            constants["FRACTION_BITS"] = np.finfo(self.dtype).nmant
        kind = tag(self.dtype if floating else self._key)
        return declare(
            self.tiling.format,
            f"radix_serial.{entry}" if serial else f"radix.{entry}",
            "_".join([kind, f"{threads}x{items}", *optional]),
            [by_name[name] for name in buffers],
            ["count", *Digit._fields],
            groups=ceil_div(Scalar(0), threads * items),
            threads=threads,
            constants=constants,
            shared_bytes=0 if serial else self._shared_bytes(entry),
        )

    def _shared_bytes(self, entry: str) -> int:
        threads, tile = self.tiling.schedule.threads, tile_of(self.tiling.schedule)
        if entry == "count_digits":
            return 4 * BINS
        if self.tiling.format is ArtifactFormat.CUDA_PTX:
            ranking = tile * (max(itemsize(self.dtype), 4) + 1) + threads // 32 * 4 * BINS
        else:
            ranking = tile * 4
        return 4 * BINS + ranking + group_scan_bytes(self.tiling.format, threads, 8, 4)
