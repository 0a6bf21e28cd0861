"""The stages of the CPU's radix sort."""

from collections.abc import Mapping

from accy.model.derivation import Derivation, ceil_div, maximum, minimum
from accy.model.schedule import Schedule
from accy.primitives.scan.on_cpu import scan_counts
from accy.primitives.stages import Argument, Stages

_BINS = 2048
_MOST_TILES = 256  # Each tile reads every tile's range.
_WARM = 2**17  # The pairs that a thread has spare room of its own for.


def add_radix_sort(
    stages: Stages,
    schedule: Schedule,
    x: Argument,
    count: Derivation,
    constants: Mapping[str, int],
    limit: Derivation = 0,
    **results: Argument,
) -> None:
    """Its results are `y` or `order`, and perhaps the `keys`. There are fewer than 2^32 of each."""
    height = maximum(ceil_div(count, _MOST_TILES), 4 * schedule.items)
    tiles, words, warm = ceil_div(count, height), constants["KEY_BYTES"] // 4, minimum(count, _WARM)
    ranges, pairs = stages.scratch(2 * tiles, "uint64"), stages.scratch(count * words, "uint64")
    counts, prefixes = (stages.scratch(tiles * _BINS) for _ in range(2))
    spare = stages.scratch((count + warm * schedule.threads) * words, "uint64")

    def add(entry: str, groups: Derivation, **buffers: Argument) -> None:
        stages.add(
            f"sort/radix.{entry}",
            {"x": x, **buffers},
            {"count": count, "height": height, "limit": limit, "tiles": tiles, "warm": warm},
            groups=groups,
            threads=schedule.threads,
            constants={**constants, "BINS": _BINS},
        )

    add("find_ranges", tiles, ranges=ranges.written())
    add("count_digits", tiles, ranges=ranges, counts=counts.written())
    scan_counts(stages, schedule, counts, prefixes, tiles * _BINS, exclusive=True)
    add("scatter", tiles, ranges=ranges, prefixes=prefixes, pairs=pairs.written())
    written = {name: each.written() for name, each in {"spare": spare, **results}.items()}
    add("sort_buckets", _BINS, prefixes=prefixes, pairs=pairs.updated(), **written)
