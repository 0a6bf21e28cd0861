"""The scans of 32-bit counts that sorts, selections and ids make on their way."""

from accy.expressions.operators import COUNTING, Monoid
from accy.model.derivation import Derivation
from accy.model.schedule import Schedule
from accy.primitives.scan.flat import add_flat_scan
from accy.primitives.stages import Argument, Stages, load_from, store_to

FEW_COUNTS = 2**13  # Up to this many counts are scanned in one launch.


def scan_counts(
    stages: Stages,
    counts: Argument,
    prefixes: Argument,
    length: Derivation,
    *,
    exclusive: bool,
    operator: Monoid = COUNTING,
) -> None:
    load, store = load_from(counts, operator, length), store_to(prefixes, operator, length)
    schedule = _schedule(stages, stages.is_at_most(length, FEW_COUNTS))
    add_flat_scan(stages, schedule, operator, load, store, length, int(exclusive))


def _schedule(stages: Stages, are_few: bool) -> Schedule:
    """The schedule for a scan of counts. It is not tuned, so it fits every device of its kind."""
    if stages.is_cuda:
        return Schedule("one_block" if are_few else "look_back", 256, 16)
    if are_few:
        return Schedule("one_block", 128, 4)
    if stages.gpu.software:
        return Schedule("reduce_then_scan_serial", 32, 2064)
    return Schedule("reduce_then_scan", 128, 16)
