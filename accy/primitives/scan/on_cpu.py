"""Scans on the CPU: one pass, in which tiles hand a prefix along."""

from functools import partial

from accy.expressions.operators import Monoid
from accy.model.derivation import Derivation, ceil_div, maximum, minimum
from accy.model.schedule import Schedule
from accy.primitives.on_cpu import at_run_time
from accy.primitives.stages import Argument, Binding, Stages
from accy.tuning.key import bucket

_BAND, _NARROW_BAND = 512, 64  # The most columns in a tile.
_HELD_BYTES = 2**17
# The kernels keep their accumulators on a thread's stack, which has 2 MiB.
_MOST_FLAT_BYTES, _BAND_BYTES = 256, 2**18
# The fewest rows in a tile that hands on a prefix. The prefix is one row, and must cost little
# beside the tile.
_FEWEST_ROWS = 256
# A wide tile does not fit the cache, so its second read is slow. Up to this length, it takes whole
# lines, which need only one read.
_LONGEST_WIDE_LINE = 4096


def add_scan(
    stages: Stages,
    schedule: Schedule,
    operator: Monoid,
    load: Binding,
    store: Binding,
    *,
    rows: Derivation,
    width: Derivation = 1,
    lines: tuple[Derivation, Derivation] | None = None,
    reverse: bool = False,
    exclusive: Derivation = 0,
) -> None:
    """Adds a scan that restarts at each line, or at each offset if `lines` is None.

    `lines` is the number of lines and their length.
    """
    scalars = {"rows": rows, "width": width, "exclusive": stages.observe(int, exclusive)}
    buffers = {} if lines else {"offsets": stages.arrays["offsets"]}
    scalars["segments"] = lines[0] if lines else stages.sizes["segments"]
    band = width if isinstance(width, int) else min(_BAND, _BAND_BYTES // operator.nbytes)
    height: Derivation = at_run_time(schedule.items)
    is_flat = width == 1 and not operator.in_sequence and operator.nbytes <= _MOST_FLAT_BYTES
    is_chained = True
    if lines:
        scalars["period"] = lines[1]
    if not is_flat:
        height = maximum(ceil_div(height, minimum(width, _BAND)), _FEWEST_ROWS)
        holds = partial(_holds_lines, operator.in_sequence)
        if lines and stages.observe(holds, height, lines[1], width):
            height, is_chained = ceil_div(height, lines[1]) * lines[1], False
        is_chained = is_chained and not stages.is_at_most(ceil_div(rows, height), 1)
    if not isinstance(width, int):
        band = stages.observe(partial(_band, band, schedule.threads), ceil_div(rows, height), width)
    bands = ceil_div(width, band)
    buffers["prefixes"] = stages.accumulators(operator, width if is_chained else 0, zeroed=True)
    buffers["turns"] = stages.scratch(bands, "uint64", zeroed=True)
    kernel, threads, constants = "flat" if is_flat else "columns", schedule.threads, {}
    if is_flat and operator.is_monotone:
        # sums.cpp keeps a tile's prefixes on the stack, which limits the tile's height. A short
        # input is not worth a second thread.
        height = constants["HEIGHT"] = min(schedule.items, _HELD_BYTES // bucket(operator.nbytes))
        kernel, threads = "sums", 1 if stages.is_at_most(rows, schedule.items) else threads
    batch = (
        1 if is_chained else ceil_div(schedule.items, minimum(height, rows) * minimum(width, band))
    )
    stages.add(
        f"scan/{kernel}.scan",
        {name: each if name == "offsets" else each.updated() for name, each in buffers.items()},
        scalars | {"height": height, "batch": batch},
        groups=ceil_div(ceil_div(rows, height) * bands, batch),
        threads=threads,
        constants=constants
        | {
            "REVERSE": int(reverse),
            "BAND": band,
            "HAS_EDGES": int(not (lines and stages.is_at_most(lines[0], 1))),
            "IS_CHAINED": int(is_chained),
            "IN_SEQUENCE": int(operator.in_sequence),
        },
        operator=operator,
        functions=[
            load.as_load(),
            load.as_prefetch(),
            store.as_result_prefetch(),
            store.as_store(operator.fields),
        ],
    )


def scan_counts(
    stages: Stages, counts: Argument, prefixes: Argument, length: Derivation, *, exclusive: bool
) -> None:
    stages.add(
        "scan/counts.scan_counts",
        {"counts": counts, "prefixes": prefixes.written()},
        {"length": length},
        groups=1,
        threads=1,
        constants={"EXCLUSIVE": int(exclusive)},
    )


def _band(widest: int, threads: int, tiles: int, width: int) -> int:
    """It is narrower if threads would be idle. The bits do not depend on it."""
    is_enough = tiles * width >= threads * widest or width < 2 * _NARROW_BAND
    return widest if is_enough else min(widest, _NARROW_BAND)


def _holds_lines(in_sequence: bool, height: int, length: int, width: int) -> bool:
    """Whether a tile should be whole lines, so that it needs no prefix."""
    return in_sequence or length <= (_LONGEST_WIDE_LINE if width >= 256 else height)
