"""The stages that take one segment at a time, and so work on any offsets."""

from accy.model.derivation import Derivation, ceil_div
from accy.model.schedule import Schedule
from accy.primitives.segment.reduction import Reduction
from accy.primitives.stages import HELPER_THREADS, Argument, Binding, load_from

# The longest segment that a thread or a warp reduces row by row. Longer ones are put together
# from the aggregates of runs of rows, and of runs of those.
SHORT_ROWS = 4096
RUN = 1024

LANES = {"thread": 1, "warp": 32}
_LONG_SEGMENTS_A_THREAD = 4


def reduce_short(reduction: Reduction, schedule: Schedule, found_long: Argument | None) -> None:
    """Gives each column of each segment a thread or a warp.

    A segment of more than SHORT_ROWS rows is not reduced here, but sets the flag `found_long`.
    """
    lanes, threads = LANES[schedule.algorithm], schedule.threads
    reduction.add(
        "direct.reduce_short",
        {"flag": found_long.updated()} if found_long else {},
        [reduction.load.as_load(), reduction.storing()],
        groups=ceil_div(reduction.segments * reduction.width, threads // lanes),
        threads=threads,
        shared_bytes=threads * reduction.operator.nbytes,
        constants={
            "LANES": lanes,
            "SHORT_ROWS": SHORT_ROWS,
            "HAS_FLAG": int(found_long is not None),
            "WIDE": int(not reduction.is_flat),
        },
    )


def reduce_long(reduction: Reduction, flag: Argument, shortest: int) -> None:
    """Reduces every segment of at least `shortest` rows. The stages exit if the flag is clear."""
    runs, count = _reduce_runs(reduction, flag, reduction.load, reduction.rows)
    of_runs = load_from(
        runs, reduction.operator, count, None if reduction.is_flat else reduction.width
    )
    long_runs, _ = _reduce_runs(reduction, flag, of_runs, count)
    items, is_wide = _LONG_SEGMENTS_A_THREAD, int(not reduction.is_flat)
    reduction.add(
        "direct.reduce_long",
        {"flag": flag, "runs": runs, "long_runs": long_runs},
        [reduction.load.as_load(), reduction.storing()],
        groups=ceil_div(reduction.segments * reduction.width, HELPER_THREADS * items),
        constants={"ITEMS": items, "RUN": RUN, "SHORTEST": shortest, "WIDE": is_wide},
    )


def _reduce_runs(
    reduction: Reduction, flag: Argument, load: Binding, rows: Derivation
) -> tuple[Argument, Derivation]:
    """The aggregates of runs of rows, and how many runs there are."""
    runs, width = ceil_div(rows, RUN), reduction.width
    aggregates = reduction.stages.accumulators(reduction.operator, runs * width)
    reduction.stages.add(
        "segment/direct.reduce_runs",
        {"aggregates": aggregates.written(), "flag": flag},
        {"count": rows, "width": width},
        groups=ceil_div(runs * width, HELPER_THREADS),
        constants={"RUN": RUN, "WIDE": int(not reduction.is_flat)},
        operator=reduction.operator,
        functions=[load.as_load()],
    )
    return aggregates, runs
