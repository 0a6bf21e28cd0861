"""Takes in the three ways to give segments: offsets, ids, or what `accy.segments` has made."""

from typing import Literal

from accy.arguments.array_like import ArrayLike
from accy.arguments.dtypes import check_integers
from accy.arguments.segments import Part, Prepared, accept_count, plain_segments
from accy.errors import DeviceLimitExceeded
from accy.lazy.accepting import check_is_here, further_array
from accy.lazy.array import Lazy
from accy.lazy.trace import Trace, active
from accy.primitives.primitive import MAX_LENGTH
from accy.program import building
from accy.program.checks import Ids, Offsets, greatest, has_strays
from accy.program.nodes import Groups, Label, Node, is_on_host
from accy.program.rewriting import id_or_none
from accy.runtime.arrays import Integers

Mode = Literal["raise", "clip", "drop"]

_FEW = 2**15
_IN_ORDER: tuple[Part, ...] = "_offsets", "_order"


def groups_by_offsets(value: ArrayLike, rows: int, mode: object) -> Groups:
    """For results by rows. Prepared segments may come in another order; see `segments_of_runs`."""
    if (prepared := as_prepared(value, rows, mode)) is not None:
        if _has_runs(prepared):
            return Groups(prepared._count, active().part_of(prepared, "_run_offsets", "offsets"))
        return prepared_groups(prepared, "offsets")
    offsets, is_checked = accept_offsets(value, mode)._node, mode == "raise"
    if is_checked:
        active().check(offsets, Offsets(rows))
    return Groups(offsets.size - 1, offsets, rising=is_checked, covers=is_checked)


def segments_of_runs(value: ArrayLike) -> Node | None:
    """The segment that each of `groups_by_offsets` is; or None, if they are in their own order."""
    if isinstance(value, Prepared) and _has_runs(value):
        return active().part_of(value, "_run_ids", "offsets")
    return None


def _has_runs(prepared: Prepared) -> bool:
    return prepared._run_ids is not None and active().takes_cpu_shortcuts


def accept_offsets(value: ArrayLike, mode: object) -> Lazy:
    if not isinstance(mode, str) or mode not in ("raise", "clip"):
        raise ValueError(f"with offsets, mode must be 'raise' or 'clip', not {mode!r}")
    offsets = further_array(value, "offsets")
    if offsets.ndim != 1 or offsets.size == 0:
        raise ValueError(
            f"offsets must be 1-D, with one more entry than there are segments, not of shape "
            f"{offsets.shape}; [0] gives no segments"
        )
    check_integers(offsets.dtype, "offsets")
    return offsets


def as_prepared(value: ArrayLike, rows: int, mode: object) -> Prepared | None:
    """None, if it is not what `accy.segments` has made."""
    if not isinstance(value := plain_segments(value), Prepared):
        return None
    if not isinstance(mode, str) or mode not in ("raise", "clip", "drop"):
        raise ValueError(f"mode must be 'raise', 'clip' or 'drop', not {mode!r}")
    if value._rows not in (rows, None):
        raise ValueError(
            f"the segments were made for {value._rows:,} rows, and there are {rows:,}; make them "
            "again with accy.segments"
        )
    return value


def prepared_groups(prepared: Prepared, argument: str) -> Groups:
    trace = active()
    check_is_here(trace, prepared._gpu, "offsets")
    offsets, order = (trace.part_of(prepared, part, argument) for part in _IN_ORDER)
    return Groups(prepared._count, offsets, order, rising=prepared._rising, covers=prepared._covers)


def quickest_groups(prepared: Prepared, argument: str) -> Groups:
    """By their ids, if the CPU has kept those."""
    if prepared._ids is None or not active().on_cpu:
        return prepared_groups(prepared, argument)
    ids = active().part_of(prepared, "_ids", argument)
    return Groups(prepared._count, ids=ids, covers=prepared._covers)


def groups_by_ids(value: ArrayLike, rows: int, num_segments: object, mode: object) -> Groups:
    if not isinstance(mode, str) or mode not in ("raise", "drop"):
        raise ValueError(f"with segment_ids, mode must be 'raise' or 'drop', not {mode!r}")
    trace, ids = active(), further_array(value, "segment_ids")._node
    if ids.shape != (rows,):
        raise ValueError(
            f"segment_ids must be 1-D, with an id for each of the {rows:,} rows of x, not of shape "
            f"{ids.shape}; CSR offsets belong in offsets="
        )
    if not rows and is_on_host(ids):  # NumPy makes [] float64.
        ids = building.iota((0,))
    check_integers(ids.dtype, "segment_ids")
    segments = _count(trace, ids) if num_segments is None else accept_count(num_segments)
    if is_checked := mode == "raise" and not trace.drops_stray_ids:
        trace.check(ids, Ids(segments))
    return Groups(segments, ids=ids, covers=is_checked)


def _count(trace: Trace, ids: Node) -> int:
    """The largest id plus one."""
    largest = largest_of(trace, ids) if ids.size else -1
    if largest >= MAX_LENGTH:
        raise DeviceLimitExceeded(
            f"segment_ids holds {largest:,}, which is past the limit of {MAX_LENGTH:,} segments; "
            "pass num_segments= with mode='drop', or number the segments densely"
        )
    return max(largest + 1, 0)


def largest_of(trace: Trace, integers: Node, assumed: int | None = None) -> int:
    """There must be some. NumPy is quicker than a program for a few."""
    if trace.is_on_host(integers) and integers.size <= _FEW:
        return trace.measure(integers, _largest)
    return int(trace.peek(greatest(integers), assumed))


def _largest(integers: Integers) -> int:
    return int(integers.item(integers.argmax()))  # It is quicker than `max`.


def without_stray_indices(groups: Groups, indices: Node, sources: int) -> Groups:
    """The same segments, less each row whose index is not that of one of the `sources`."""
    trace = active()
    # Most indices are all in range, and looking is cheaper than rewriting the ids.
    if not indices.size or (
        trace.can_peek_freely(indices) and not trace.peek(has_strays(indices, sources), False)
    ):
        return groups
    if not groups.rising:
        raise ValueError(
            "mode='drop' cannot leave rows out of segments whose offsets may decrease; make them "
            "with accy.segments(segment_ids=..., mode='drop')"
        )
    return only_where(groups, building.is_below(indices, sources))


def only_where(groups: Groups, is_kept: Node) -> Groups:
    ids = building.elementwise(id_or_none, is_kept, groups.ids or ids_of(groups, is_kept.size))
    return Groups(groups.segments, ids=ids, covers=False)


def ids_of(groups: Groups, rows: int) -> Node:
    """Each row's segment as an int64, or -1 if it is in none."""
    if groups.ids:
        is_inside = building.is_below(groups.ids, groups.segments)
        return building.elementwise(id_or_none, is_inside, groups.ids)
    segments = building.iota((groups.segments,))
    return building.elementwise(
        id_or_none, *building.spread(Label("ids"), (segments,), groups, 0, rows)
    )
