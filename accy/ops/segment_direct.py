"""The stages of segment.cu and segment.comp, which take a segment at a time, from any offsets."""

from accy.model.derivation import Derivation, ceil_div
from accy.model.schedule import Schedule
from accy.ops.kernels import HELPER_THREADS
from accy.ops.segment_stages import Segments
from accy.ops.stages import Argument

# The longest segment that a thread or a warp reduces row by row. Longer ones are put together
# from the totals of runs of rows, and of runs of those.
SHORT_ROWS = 4096
RUN = 1024

LANES = {"thread": 1, "warp": 32}
_LONG_SEGMENTS_A_THREAD = 4


def reduce_short(segments: Segments, schedule: Schedule, found_long: Argument | None) -> None:
    """A thread or a warp for each column of each segment. One that is too long is only flagged."""
    lanes, threads, wide = LANES[schedule.algorithm], schedule.threads, segments.known.width != 1
    flag = [found_long] if found_long else []
    segments.add(
        "segment.reduce_short",
        f"{schedule.algorithm}_{threads}{'_wide' * wide}{'_flagging' * len(flag)}",
        [segments.x, segments.offsets, segments.y, *flag],
        groups=lambda _, count, width: ceil_div(count * width, threads // lanes),
        threads=threads,
        shared_bytes=threads * segments.stages.arithmetic.nbytes,
        constants={
            "LANES": lanes,
            "SHORT_ROWS": SHORT_ROWS,
            "HAS_FLAG": len(flag),
            "WIDE": int(wide),
        },
    )


def reduce_long(segments: Segments, flag: Argument, shortest: int) -> None:
    """If the flag is set: every segment of at least `shortest` rows."""
    flag, wide = flag.read_as("flag"), segments.known.width != 1
    runs = _total_runs(segments, flag, segments.x, segments.rows)
    long_runs = _total_runs(segments, flag, runs, ceil_div(segments.rows, RUN))
    totals = [runs.read_as("runs"), long_runs.read_as("long_runs")]
    items = _LONG_SEGMENTS_A_THREAD
    segments.add(
        "segment.reduce_long",
        f"from_{shortest}{'_wide' * wide}",
        [segments.x, segments.offsets, segments.y, flag, *totals],
        groups=lambda _, count, width: ceil_div(count * width, HELPER_THREADS * items),
        constants={"ITEMS": items, "RUN": RUN, "SHORTEST": shortest, "WIDE": int(wide)},
    )


def _total_runs(segments: Segments, flag: Argument, x: Argument, rows: Derivation) -> Argument:
    stages, wide = segments.stages, segments.known.width != 1
    totals = stages.partials("totals", ceil_div(rows, RUN) * segments.width)
    stages.add(
        "segment.total_runs",
        stages.variant(x, totals) + "_wide" * wide,
        [x.read_as("x"), totals, flag],
        {"count": rows, "width": segments.width},
        groups=lambda count, width: ceil_div(ceil_div(count, RUN) * width, HELPER_THREADS),
        constants={"RUN": RUN, "WIDE": int(wide)},
    )
    return totals
