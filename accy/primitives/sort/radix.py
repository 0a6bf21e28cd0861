"""The passes of a stable radix sort, least significant digit first."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from accy.expressions.operators import COUNTING
from accy.model.derivation import Derivation, ceil_div, floor_div, maximum, minimum
from accy.model.device import ArtifactFormat, Target
from accy.model.schedule import Schedule
from accy.primitives.primitive import MAX_LENGTH
from accy.primitives.scan.counts import scan_counts
from accy.primitives.stages import Argument, Stages
from accy.primitives.tiles import (
    group_scan_bytes,
    is_serial,
    itemsize,
    launch_bounds,
    opaque,
    tile_of,
    with_resident,
)

DIGIT_BITS = 8
BINS = 1 << DIGIT_BITS

# An odd number of items avoids bank conflicts when each thread reads a run of shared memory.
_VULKAN = [Schedule("radix", 256, 15), Schedule("radix", 128, 15)]
# The tile is not a power of two, so neighbouring threads' tiles fall in different cache sets.
_SERIAL = Schedule("radix_serial", 16, 4112)
# This many groups fill a GPU. More would add work, as each ends with an atomic for every digit.
_COUNTING_GROUPS = 1024
# Up to this many keys, a count and its tag fit 32 bits, even with the last tile's empty slots.
_MOST_FOR_32_BITS = 2**30 - 2**16

# Adds a pass, given its number and the buffers that it reads and writes.
AddPass = Callable[[int, dict[str, Argument]], None]


class Digits(NamedTuple):
    """How a key is cut into digits: its low `bits` are split evenly among the passes.

    A float is first mapped to an integer of the same order.
    """

    bits: int
    flip: int = 0  # Each digit is compared with these bits flipped.
    top_flip: int = 0  # The bits that are flipped in the top digit instead.

    @property
    def passes(self) -> int:
        return max(-(-self.bits // DIGIT_BITS), 1)


def radix_schedules(gpu: Target, dtype: str, count: int) -> list[Schedule]:
    """The sort's schedules, the default first. The planner drops those past the device's limits."""
    tiled = _VULKAN
    if gpu.format is ArtifactFormat.CUDA_PTX:
        items = 16 if itemsize(dtype) <= 4 else 10  # As many as fit in shared memory.
        tiled = [Schedule("radix", threads, items) for threads in (384, 256)]
    in_one_tile = [schedule for schedule in reversed(tiled) if count <= tile_of(schedule)]
    serial = [_SERIAL] if gpu.software else []
    return [*dict.fromkeys([*in_one_tile, *serial, *with_resident(tiled, gpu, 1152)])]


def sort_by_low_bits(
    stages: Stages, keys: Argument, order: Argument, count: Derivation, bits: int, flag: Argument
) -> Argument:
    """Sorts 32-bit keys by their low `bits`, from 0 to 32, and returns them whole, in order.

    `order` gets where each came from. If `flag[0]` is 0, every stage but the scans of the counts
    exits at once, and nothing is written.
    """
    # This sort is not tuned, so its schedule must fit every device of its kind.
    schedule = _VULKAN[-1]
    if stages.is_cuda:
        schedule = radix_schedules(stages.gpu, "uint32", MAX_LENGTH)[0]
        if stages.gpu.family == "sm_90":  # There, a third block fits without spills.
            schedule = replace(schedule, resident=3)
    elif stages.gpu.software and not stages.is_at_most(count, tile_of(schedule)):
        schedule = _SERIAL
    in_order = stages.scratch(count)
    Radix(stages, schedule, "uint32", count, Digits(bits), flag).sort(keys, in_order, order)
    return in_order


@dataclass(frozen=True)
class Radix:
    """Adds a sort's stages to a pipeline."""

    stages: Stages
    schedule: Schedule
    dtype: str
    count: Derivation
    digits: Digits
    flag: Argument | None = None
    has_nat: bool = False

    def sort(
        self, x: Argument, y: Argument | None, order: Argument | None, given: Argument | None = None
    ) -> None:
        """Sorts x into `y`. `order` gets each key's position in x, or what `given` has there."""
        stages, tile, bits = self.stages, tile_of(self.schedule), opaque(self.dtype)
        x, tiles = x._replace(dtype=bits), ceil_div(self.count, tile)
        may_be_one = not (is_serial(self.schedule) or stages.gpu.exports or given)
        if may_be_one and stages.is_at_most(self.count, tile):
            stages.build.bound(self.count, tile)
            self.sort_in_tiles(x, y and y._replace(dtype=bits), order)
            return
        passes, quads = self.digits.passes, is_serial(self.schedule)
        keys = self._targets(y, bits, passes)
        indices = self._targets(order, "uint32", passes) if order else [None] * passes
        add_pass = self._by_look_back(x, tiles) if stages.is_cuda else self._by_scans(tiles)
        read = {"x": x} | ({"x_indices": given} if given else {})
        for number, y_keys, y_indices in zip(range(passes), keys, indices, strict=True):
            moved = {name: each.in_quads(quads) for name, each in read.items()}
            add_pass(number, moved | _written(y_keys, y_indices))
            read = {"x": y_keys or x} | ({"x_indices": y_indices} if y_indices else {})

    def sort_in_tiles(
        self,
        x: Argument,
        y: Argument | None,
        order: Argument | None,
        rows: Derivation | None = None,
    ) -> None:
        """Sorts in one launch.

        All of x must fit one tile. Or given `rows`, it sorts each line of that many elements, and a
        tile takes whole lines.
        """
        length = maximum(self.count if rows is None else rows, 1)
        span = floor_div(tile_of(self.schedule), length) * length
        buffers, groups = {"x": x} | _written(y, order), ceil_div(self.count, span)
        scalars = {"rows": length, "span": span}
        self._add("sort_tile", groups, buffers, scalars, IN_LINES=int(rows is not None))

    def _by_look_back(self, x: Argument, tiles: Derivation) -> AddPass:
        """Onesweep: one stage counts the digits of every pass, and each pass is then one stage."""
        stages, passes = self.stages, self.digits.passes
        counts = stages.scratch(passes * BINS, zeroed=True)
        groups = minimum(tiles, _COUNTING_GROUPS)
        self._add(
            "count_all_digits", groups, {"x": x, "counts": counts.updated()}, {}, PASSES=passes
        )
        is_narrow = not stages.gpu.exports and stages.is_at_most(self.count, _MOST_FOR_32_BITS)
        word = "uint32" if is_narrow else "uint64"
        # A ticket for each pass, and then a word for each digit in each tile, which passes share.
        status = stages.scratch(tiles * BINS + passes, word, zeroed=True).updated()
        shared = {"counts": counts, "tile_status": status}
        return lambda number, moved: self._add("onesweep", tiles, moved | shared, {"pass": number})

    def _by_scans(self, tiles: Derivation) -> AddPass:
        """No group may wait for another, so a pass counts, scans the counts, and scatters."""
        # There is a counter for each digit in each tile, ordered by digit and then by tile. So
        # their exclusive scan is where each tile's keys of each digit go. The scan runs even if the
        # flag skips the counting, so with a flag the counters start zeroed.
        stages, counters = self.stages, tiles * BINS
        counts = stages.scratch(counters, zeroed=self.flag is not None)
        prefixes = stages.scratch(counters)
        groups = ceil_div(tiles, self.schedule.threads) if is_serial(self.schedule) else tiles

        def add_pass(number: int, moved: dict[str, Argument]) -> None:
            counting = {"x": moved["x"], "counts": counts.written()}
            self._add("count_digits", groups, counting, {"pass": number})
            scan_counts(stages, counts, prefixes, counters, exclusive=True)
            self._add("scatter", groups, moved | {"prefixes": prefixes}, {"pass": number})

        return add_pass

    def _targets(self, last: Argument | None, dtype: str, passes: int) -> list[Argument | None]:
        """Each pass's output buffer, ending with `last`.

        Passes alternate between two buffers. `last` serves as one of them if its elements have the
        right size.
        """
        turns: list[Argument | None] = []
        if last and itemsize(last.dtype) == itemsize(dtype):
            turns = [last := last._replace(dtype=dtype)]
        spares = [
            self.stages.scratch(self.count, dtype) for _ in range(min(passes - 1, 2 - len(turns)))
        ]
        turns = [*spares, *turns]
        return [*(turns[later % 2] for later in reversed(range(passes - 1))), last]

    def _add(
        self,
        entry: str,
        groups: Derivation,
        buffers: dict[str, Argument],
        more: Mapping[str, Derivation],
        **constants: int,
    ) -> None:
        """Adds a stage with the extra scalars `more`.

        Each buffer `name` defines the macro HAS_name.
        """
        threads, serial = self.schedule.threads, is_serial(self.schedule)
        buffers = buffers | ({"flag": self.flag} if self.flag else {})
        constants |= {
            "ITEMS": self.schedule.items,
            "BINS": BINS,
            "KEY_BITS": 8 * itemsize(self.dtype),
            # Several blocks share a multiprocessor, so that some load while others rank.
            **({} if entry == "sort_tile" else launch_bounds(self.schedule, 768)),
            **{f"HAS_{name}": 1 for name in buffers},
        }
        if np.dtype(self.dtype).kind == "f":
            constants["FRACTION_BITS"] = np.finfo(self.dtype).nmant
        if self.has_nat:
            constants["TIME_KEYS"] = 1
        if self.dtype == "bool":
            constants["BOOL_KEYS"] = 1
        scalars = {"count": self.count, "passes": self.digits.passes, **self.digits._asdict()}
        self.stages.add(
            f"sort/radix{'_serial' if serial else ''}.{entry}",
            buffers,
            {**scalars, **more},
            groups=groups,
            threads=threads,
            constants=constants,
            shared_bytes=0 if serial else self._shared_bytes(entry),
            operator=None if serial else COUNTING,
        )

    def _shared_bytes(self, entry: str) -> int:
        stages, threads, tile = self.stages, self.schedule.threads, tile_of(self.schedule)
        if entry.startswith("count"):
            return 4 * BINS * (self.digits.passes if stages.is_cuda else 1)
        if stages.is_cuda:
            ranking = tile * (max(itemsize(self.dtype), 4) + 1) + threads // 32 * 4 * BINS + 16
        else:  # The subgroups' 16-bit counters and the tile use the same shared memory in turn.
            lanes = stages.fewest_lanes(threads)
            ranking = max(4 * tile, lanes and threads // lanes * 2 * BINS)
        return 4 * BINS + ranking + group_scan_bytes(stages, threads, 8, 4)


def _written(keys: Argument | None, indices: Argument | None) -> dict[str, Argument]:
    named = {"y": keys, "order" if indices and indices.dtype == "int64" else "y_indices": indices}
    return {name: each.written() for name, each in named.items() if each}
