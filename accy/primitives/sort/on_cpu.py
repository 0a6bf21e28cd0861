"""The stages of the CPU's radix sort."""

from collections.abc import Mapping

from accy.expressions.access import NamedArray, Space, clip, index, size
from accy.expressions.operators import GREATEST_COUNT
from accy.expressions.tracing import freeze, where
from accy.model.derivation import Derivation, ceil_div, maximum, minimum
from accy.model.schedule import Schedule
from accy.primitives.map.map import add_cpu_map
from accy.primitives.on_cpu import at_run_time, shared_out
from accy.primitives.scan.on_cpu import add_scan, scan_counts
from accy.primitives.stages import Argument, Binding, Stages, load_from, store_to

BINS = 2048
# Each tile reads every tile's range of keys, so that cost grows as the square of this.
_MOST_TILES = 256
# Each thread has scratch for this many (key, index) pairs, and reuses it, so that it stays in the
# cache.
WARM = 2**17
_TINY = 16


def add_radix_sort(
    stages: Stages,
    schedule: Schedule,
    x: Argument,
    count: Derivation,
    constants: Mapping[str, int],
    limit: Derivation = 0,
    **results: Argument,
) -> None:
    """Adds a sort of fewer than 2^32 elements.

    `results` may have any of `y`, `order` and `keys`.
    """
    height = maximum(ceil_div(count, _MOST_TILES), 4 * schedule.items)
    tiles, words, warm = ceil_div(count, height), constants["KEY_BYTES"] // 4, minimum(count, WARM)
    ranges, pairs = stages.scratch(2 * tiles, "uint64"), stages.scratch(count * words, "uint64")
    counts, prefixes = (stages.scratch(tiles * BINS) for _ in range(2))
    spare = stages.scratch((count + warm * schedule.threads) * words, "uint64")

    def add(entry: str, groups: Derivation, **buffers: Argument) -> None:
        stages.add(
            f"sort/radix.{entry}",
            {"x": x, **buffers},
            {"count": count, "height": height, "limit": limit, "tiles": tiles, "warm": warm},
            groups=groups,
            threads=schedule.threads,
            constants={**constants, "BINS": BINS},
        )

    add("find_ranges", tiles, ranges=ranges.written())
    add("count_digits", tiles, ranges=ranges, counts=counts.written())
    scan_counts(stages, counts, prefixes, tiles * BINS, exclusive=True)
    add("scatter", tiles, ranges=ranges, prefixes=prefixes, pairs=pairs.written())
    written = {name: each.written() for name, each in {"spare": spare, **results}.items()}
    add("sort_buckets", BINS, prefixes=prefixes, pairs=pairs.updated(), **written)


def add_line_sort(
    stages: Stages,
    schedule: Schedule,
    x: Argument,
    offsets: NamedArray | None,
    constants: Mapping[str, int],
    results: Mapping[str, Argument],
) -> None:
    """Adds a segmented sort. A tile sorts the lines, or the pieces of lines, that begin in it."""
    count, rows, words = stages.sizes["count"], stages.sizes["rows"], constants["KEY_BYTES"] // 4
    buffers, warm = {"x": x}, minimum(rows, WARM)
    scalars = {"count": count, "rows": rows, "warm": warm, "height": at_run_time(schedule.items)}
    if offsets:
        scalars["pieces"] = stages.sizes["segments"] + 2
        buffers["cuts"] = _own_cuts(stages, schedule, offsets)
    # A piece that is too long for its thread's own scratch uses a second part, as large as the
    # input.
    long = 0 if stages.is_at_most(rows, WARM) else count
    room = stages.scratch((warm * schedule.threads + long) * (2 * words), "uint64")
    stages.add(
        "sort/lines.sort_lines",
        buffers | {name: each.written() for name, each in {"room": room, **results}.items()},
        scalars | {"workers": at_run_time(schedule.threads)},
        groups=ceil_div(count, schedule.items),
        threads=schedule.threads,
        constants={**constants, "BINS": BINS},
    )


def tiny_length(stages: Stages) -> int | None:
    """The length of the lines, if `add_tiny_line_sort` can take them."""
    return stages.observe(_if_tiny, stages.sizes["rows"])


def _if_tiny(rows: int) -> int | None:
    return rows if rows <= _TINY else None


def add_tiny_line_sort(
    stages: Stages,
    schedule: Schedule,
    x: Argument,
    rows: int,
    kept: Derivation,
    constants: Mapping[str, int],
    results: Mapping[str, Argument],
) -> None:
    lines = stages.sizes["lines"]
    items, threads = shared_out(stages, schedule, lines * rows)
    height = ceil_div(items, rows)
    stages.add(
        "sort/tiny_lines.sort_tiny_lines",
        {"x": x} | {name: each.written() for name, each in results.items()},
        {"lines": lines, "kept": kept, "height": height},
        groups=ceil_div(lines, height),
        threads=threads,
        constants={**constants, "BINS": BINS, "ROWS": rows},
    )


def _own_cuts(stages: Stages, schedule: Schedule, offsets: NamedArray) -> Argument:
    """Where a line is cut: at 0, at the offsets, and at its end.

    A running maximum keeps the cuts from decreasing, so that no two pieces overlap.
    """
    count, at = stages.sizes["segments"] + 3, index("cuts")
    edge = clip(offsets.read(edges=at - 1), size("rows"))
    cut = where(at == 0, 0, where(at > size("edges"), size("rows"), edge)).astype("uint32")
    copy, cuts, sizes = stages.scratch(count), stages.scratch(count), stages.sizes | {"cuts": count}
    load = Binding(freeze([cut]), Space(("cuts",)), stages.arrays, sizes, clamps=True)
    # The offsets are copied first, because a scan reads its input twice. If another thread changed
    # them between the reads, the cuts could decrease.
    add_cpu_map(stages, schedule, load, store_to(copy, GREATEST_COUNT, count))
    load, store = load_from(copy, GREATEST_COUNT, count), store_to(cuts, GREATEST_COUNT, count)
    add_scan(stages, schedule, GREATEST_COUNT, load, store, rows=count, lines=(1, count))
    return cuts
