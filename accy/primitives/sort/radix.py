"""The passes of a stable radix sort, least significant digit first."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from accy.expressions.operators import COUNTING
from accy.model.derivation import Derivation, ceil_div
from accy.model.device import ArtifactFormat, Target
from accy.model.schedule import Schedule
from accy.primitives.scan.counts import scan_counts
from accy.primitives.stages import Argument, Stages
from accy.primitives.tiles import group_scan_bytes, is_serial, itemsize, opaque, tile_of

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


def radix_schedules(gpu: Target, dtype: str = "uint32") -> list[Schedule]:
    """The default first. The planner leaves out those past the device's limits."""
    if gpu.format is ArtifactFormat.CUDA_PTX:
        items = 16 if itemsize(dtype) <= 4 else 10  # What shared memory holds.
        return [Schedule("radix", threads, items) for threads in (384, 256)]
    return [_SERIAL, *_VULKAN] if gpu.software else [*_VULKAN]


def sort_by_low_bits(
    stages: Stages, keys: Argument, order: Argument, count: Derivation, bits: int, flag: Argument
) -> Argument:
    """Sorts 32-bit keys by their low `bits`, from 0 to 32, and returns them whole, in order.

    `order` gets where each came from. If `flag[0]` is 0, every stage but the scans of the counts
    exits at once, and nothing is written.
    """
    passes = max(-(-bits // DIGIT_BITS), 1)
    edges = [bits * done // passes for done in range(passes + 1)]  # Narrow digits scatter less.
    digits = [Digit(low, 0, (1 << high - low) - 1) for low, high in pairwise(edges)]
    # This sort is not tuned, so its schedule must fit every device of its kind.
    is_vulkan_gpu = not (stages.is_cuda or stages.gpu.software)
    schedule = _VULKAN[-1] if is_vulkan_gpu else radix_schedules(stages.gpu)[0]
    in_order = stages.scratch(count)
    Radix(stages, schedule, "uint32", count, flag).sort(keys, digits, in_order, order)
    return in_order


class Radix:
    """Adds passes to a pipeline. Each counts the tiles' digits, scans the counts, and scatters."""

    def __init__(
        self,
        stages: Stages,
        schedule: Schedule,
        dtype: str,
        count: Derivation,
        flag: Argument | None = None,
    ) -> None:
        self.stages, self.schedule, self.dtype = stages, schedule, dtype
        self.count, self.flag = count, flag
        # There is a counter for each digit in each tile, by digit first. Their scan is then the
        # place where each goes. They are scanned even if the flag keeps them from being counted.
        self.counters = ceil_div(count, tile_of(schedule)) * BINS
        self.counts = stages.scratch(self.counters, zeroed=flag is not None)
        self.prefixes = stages.scratch(self.counters)

    def sort(
        self, x: Argument, digits: Sequence[Digit], y: Argument | None, order: Argument | None
    ) -> None:
        """`y` gets the keys, and `order` where each came from, as uint32 or int64."""
        keys = self._targets(y, opaque(self.dtype), len(digits))
        indices = self._targets(order, "uint32", len(digits)) if order else [None] * len(digits)
        x, x_indices, quads = x._replace(dtype=opaque(self.dtype)), None, is_serial(self.schedule)
        for digit, y_keys, y_indices in zip(digits, keys, indices, strict=True):
            self._add("count_digits", digit, x=x.in_quads(quads), counts=self.counts.written())
            scan_counts(self.stages, self.counts, self.prefixes, self.counters, exclusive=True)
            moved = {"x_indices": x_indices.in_quads(quads)} if x_indices else {}
            if y_keys:
                moved["y"] = y_keys.written()
            if y_indices:
                moved["order" if y_indices.dtype == "int64" else "y_indices"] = y_indices.written()
            self._add("scatter", digit, x=x.in_quads(quads), prefixes=self.prefixes, **moved)
            x, x_indices = y_keys or x, y_indices

    def _targets(self, last: Argument | None, dtype: str, passes: int) -> list[Argument | None]:
        """Passes write to two buffers in turn. `last` is one, if its elements are as wide."""
        turns: list[Argument | None] = []
        if last and itemsize(last.dtype) == itemsize(dtype):
            turns = [last := last._replace(dtype=dtype)]
        spares = [
            self.stages.scratch(self.count, dtype) for _ in range(min(passes - 1, 2 - len(turns)))
        ]
        turns = [*spares, *turns]
        return [*(turns[later % 2] for later in reversed(range(passes - 1))), last]

    def _add(self, entry: str, digit: Digit, **buffers: Argument) -> None:
        """The source tests HAS_name to learn which buffers it has."""
        threads, items, serial = (
            self.schedule.threads,
            self.schedule.items,
            is_serial(self.schedule),
        )
        buffers |= {"flag": self.flag} if self.flag else {}
        constants = {
            "ITEMS": items,
            "BINS": BINS,
            "KEY_BITS": 8 * itemsize(self.dtype),
            "RESIDENT_BLOCKS": 768 // threads,  # Some load while others rank.
            **{f"HAS_{name}": 1 for name in buffers},
        }
        if np.dtype(self.dtype).kind == "f":
            constants["FRACTION_BITS"] = np.finfo(self.dtype).nmant
        if self.dtype == "bool":
            constants["BOOL_KEYS"] = 1
        self.stages.add(
            f"sort/radix{'_serial' * serial}.{entry}",
            buffers,
            {"count": self.count, **digit._asdict()},
            groups=ceil_div(self.count, threads * items),
            threads=threads,
            constants=constants,
            shared_bytes=0 if serial else self._shared_bytes(entry),
            operator=None if serial else COUNTING,
        )

    def _shared_bytes(self, entry: str) -> int:
        threads, tile = self.schedule.threads, tile_of(self.schedule)
        if entry == "count_digits":
            return 4 * BINS
        if self.stages.is_cuda:
            ranking = tile * (max(itemsize(self.dtype), 4) + 1) + threads // 32 * 4 * BINS
        else:
            ranking = tile * 4
        return 4 * BINS + ranking + group_scan_bytes(self.stages, threads, 8, 4)
