"""Segments, as the arguments of registered operations; and the way from them back to rows."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from accy.arguments.call import Call
from accy.arguments.greatest import greatest
from accy.arguments.ids import Ids, accept_ids, group_by_ids
from accy.arguments.offsets import Grouping
from accy.arguments.segments import Held
from accy.operations.segments import grouping
from accy.operations.segments.spreading import spread
from accy.runtime.devices import gpu_of
from accy.torch.arguments import accept, beside, resized
from accy.torch.bridge import Bridge
from accy.torch.registration import Gradients, Operation, ops, register, unknown_size

Mode = Literal["raise", "clip", "drop"]

_DECREASING = (
    "accy.torch: offsets that decrease have a gradient only in a reduction, on the CPU and outside "
    "torch.compile; list each segment's rows in indices=, with offsets that rise"
)


class Groups(NamedTuple):
    """Offsets or ids as they were given; or, once they are sorted, offsets and an order too."""

    offsets: Tensor | None
    order: Tensor | None
    ids: Tensor | None
    segments: int
    covers: bool | None  # Whether every row is in a segment; or None, if nothing is checked yet.
    mode: str

    def checked(self) -> "Groups":
        """For a backward pass. The forward one has checked them, so no device need wait again."""
        covers = self.mode == "raise" or None if self.covers is None else self.covers
        return self._replace(covers=covers, mode="drop" if self.offsets is None else "clip")

    def sorted(self) -> "Groups":
        """Of checked ones, for several calls."""
        if self.offsets is not None:
            return self
        offsets, order = ops.sort_groups(*self, False)
        return self._replace(offsets=offsets, order=order, covers=bool(self.covers))

    def apart(self, rows: int) -> "Groups":
        """Of checked ones, for a gradient that takes no row to be in two segments."""
        if (rises := self._rises(rows)) is not None:
            torch._assert_async(rises, _DECREASING)
        return self

    def unfolded(self, rows: int) -> tuple["Groups", "Groups | None"]:
        """The same; but where segments can be seen to overlap, each gets its own copy of a row.

        The second groups are then those of the copies, by the row that each is of.
        """
        rises = self._rises(rows)
        if rises is None or not is_readable(rises):
            return self.apart(rows), None
        if rises:
            return self, None
        assert self.offsets is not None
        counts = self.counts(rows)
        offsets = torch.cat([counts.new_zeros(1), counts.cumsum(0)])
        shifts = (self.offsets[:-1].long().clamp(0, rows) - offsets[:-1]).repeat_interleave(counts)
        copied = shifts + torch.arange(len(shifts), device=shifts.device)
        return Groups(offsets, None, None, self.segments, True, "clip"), Groups(
            None, None, copied, rows, True, "drop"
        )

    def _rises(self, rows: int) -> Tensor | None:
        """Whether the offsets never decrease; or None, if that is known."""
        if self.offsets is None or self.covers is not None:
            return None
        return (self.offsets.long().clamp(0, rows).diff() >= 0).all()

    def reduce(self, kind: str, x: Tensor, axis: int = 0) -> Tensor:
        return ops.segment_reduce(*self, kind, x, None, None, axis, None, None, 0.0)

    def spread(self, x: Tensor, rows: int, axis: int = 0) -> Tensor:
        return ops.spread(*self, x, rows, axis)

    def counts(self, rows: int) -> Tensor:
        if self.offsets is None:
            assert self.ids is not None
            return self.reduce("sum", torch.ones_like(self.ids, dtype=torch.bool))
        return self.offsets.long().clamp(0, rows).diff().clamp(min=0)

    def ids_of(self, rows: int) -> Tensor:
        """Each row's segment. That of a row in none is out of range."""
        if self.ids is not None:
            return self.ids
        assert self.offsets is not None
        return self.spread(torch.arange(1, self.segments + 1, device=self.offsets.device), rows) - 1

    def masked(self, x: Tensor, axis: int = 0) -> Tensor:
        """With zeros for the rows in no segment."""
        if self.covers:
            return x
        kept = self.spread(x.new_ones(self.segments, dtype=torch.bool), x.shape[axis])
        return torch.where(kept.reshape(resized([1] * x.dim(), axis, x.shape[axis])), x, 0)


NO_GROUPS = Groups(None, None, None, 0, True, "raise")  # For an operation along a whole axis.


@dataclass
class Grouped(Operation):
    """An operation whose first arguments are `Groups`."""

    offsets: Tensor | None
    order: Tensor | None
    ids: Tensor | None
    segments: int
    covers: bool | None
    mode: str

    @property
    def groups(self) -> Groups:
        return Groups(self.offsets, self.order, self.ids, self.segments, self.covers, self.mode)

    def grouping(self, bridge: Bridge) -> Grouping | Ids:
        """The same for a job, once they have been checked."""
        if self.offsets is None:
            return Ids(bridge.bits(self.ids), self.segments, dropping=True)
        offsets, order = bridge.bits(self.offsets), bridge.bits(self.order)
        return Grouping(offsets, order, ordered=self.covers is not None)

    def keywords(self, bridge: Bridge) -> dict[str, Any]:
        """The same for a plain operation."""
        shared = {"mode": self.mode, "device": bridge.device}
        if self.offsets is None:
            return {"segment_ids": bridge.bits(self.ids), "num_segments": self.segments, **shared}
        offsets = bridge.bits(self.offsets)
        if self.covers is not None:
            checked = Grouping(offsets, bridge.bits(self.order), covers=self.covers)
            offsets = Held(checked, None, gpu_of(offsets))
        return {"offsets": offsets, **shared}


@register
@dataclass
class SortGroups(Grouped):
    may_omit: bool  # Whether the order is to be empty if the rows are in order.

    def run(self, bridge: Bridge) -> tuple[Tensor, Tensor]:
        if self.ids is None or self.mode == "raise" or self.may_omit:
            made = grouping.segments(**self.keywords(bridge))
            offsets, order = made.offsets, made._grouping.order
        else:  # That would wait for the device, to see whether the ids are sorted already.
            call, ids = Call.on(bridge.bits(self.ids), bridge.device, None)
            accepted = accept_ids(call, ids, ids.size, self.segments, self.mode)
            offsets, order = group_by_ids(call, accepted)[:2]
        offsets = bridge.tensor(offsets).long()
        if order is not None:
            return offsets, bridge.tensor(order).long()
        return offsets, torch.arange(0 if self.may_omit else self._rows, device=offsets.device)

    def fake(self) -> tuple[Tensor, Tensor]:
        given = self.offsets if self.ids is None else self.ids
        assert given is not None
        offsets, order = (
            given.new_empty(each, dtype=torch.int64) for each in (self.segments + 1, self._rows)
        )
        return offsets, order

    @property
    def _rows(self) -> Any:
        return 0 if self.ids is None else self.ids.shape[0]


@register
@dataclass
class PastGreatest(Operation):
    """A tensor with no elements, whose length is the greatest of some integers, plus one."""

    integers: Tensor

    def run(self, bridge: Bridge) -> Tensor:
        call, integers = Call.on(bridge.bits(self.integers), bridge.device, None)
        count = greatest(integers, call.device) + 1 if integers.size else 0
        return self.integers.new_empty(max(count, 0), 0)

    def fake(self) -> Tensor:
        return self.integers.new_empty(unknown_size("segments", "give the number of segments"), 0)


@register
@dataclass
class DenseIds(Operation):
    """Ids that group each line as the given ones do, and are less than its length or negative."""

    ids: Tensor
    axis: int

    def run(self, bridge: Bridge) -> Tensor:
        ids, axis = self.ids.long().contiguous(), self.axis
        call, integers = Call.on(bridge.bits(ids), bridge.device, None)
        if not integers.size or greatest(integers, call.device) < ids.shape[axis]:
            return ids.clone()
        order = ops.sort(*NO_GROUPS, "argsort", ids, axis, False)
        ordered = ids.gather(axis, order)
        rises = ordered.diff(1, axis, ordered.narrow(axis, 0, 1)) != 0
        ranks = ops.cumulate("sum", rises, None, axis, None, False, False, False, False)
        return torch.where(ids < 0, ids, torch.empty_like(ids).scatter_(axis, order, ranks))

    def fake(self) -> Tensor:
        return self.ids.new_empty(self.ids.shape, dtype=torch.int64)


@register
@dataclass
class Spread(Grouped):
    """Each row gets its segment's slice of x, or zeros. It checks nothing."""

    x: Tensor
    rows: int
    axis: int

    def run(self, bridge: Bridge) -> Tensor:
        call, x = Call.on(bridge.bits(self.x), bridge.device, None)
        groups: Grouping | Ids
        if self.ids is not None and (self.offsets is None or self.order is not None):
            groups = Ids(bridge.bits(self.ids), self.segments, dropping=True)
        else:
            groups = Grouping(bridge.bits(self.offsets), bridge.bits(self.order))
        return bridge.tensor(spread(call, x, groups, self.rows, self.axis), self.x.dtype)

    def fake(self) -> Tensor:
        return self.x.new_empty(resized(self.x.shape, self.axis, self.rows))

    def gradients(self, y: Any, g: Tensor, wanted: set[str]) -> Gradients:
        return {"x": self.groups.reduce("sum", g, self.axis)}

    def unread(self) -> tuple[str, ...]:
        return "x", "y"


class Segments:
    """What `accy.torch.segments` makes. It stands wherever offsets do, and has a `len()`.

    Each attribute is a new int64 tensor, as for `accy.Segments`.
    """

    def __init__(self, groups: Groups, rows: int | None) -> None:
        self._groups, self._rows = groups, rows

    def __len__(self) -> int:
        return self._groups.segments

    def __repr__(self) -> str:
        return f"<accy.torch.Segments: {len(self):,} on {self._offsets.device}>"

    @property
    def offsets(self) -> Tensor:
        """Where each segment starts among the rows in `order`, and where the last one ends."""
        return self._offsets.clone()

    @property
    def counts(self) -> Tensor:
        """The number of rows in each segment."""
        return self._offsets.diff().clamp(min=0)

    @property
    def order(self) -> Tensor:
        """The stable order of the rows by their ids, with those in no segment last."""
        if self._groups.order is None:
            return torch.arange(self._row_count, device=self._offsets.device)
        return self._groups.order.clone()

    @property
    def ids(self) -> Tensor:
        """Each row's segment, or -1 if it is in none."""
        return self._groups._replace(ids=None).ids_of(self._row_count)

    @property
    def _row_count(self) -> int:
        if self._rows is not None:
            return self._rows
        rows: int = ops.past_greatest(self._offsets.clamp(min=0)).shape[0] - 1
        return rows

    @property
    def _offsets(self) -> Tensor:
        return self._groups.offsets


def segments(
    offsets: Any = None,
    *,
    segment_ids: Any = None,
    num_segments: int | None = None,
    mode: Mode = "raise",
) -> Segments:
    """Checks and sorts segments once, so that later calls and their gradients need do neither.

    Parameters
    ----------
    offsets, segment_ids, num_segments, mode
        As for `accy.segments`, with a tensor. The result serves that tensor's device.

    Examples
    --------
    >>> accy.torch.segments(segment_ids=torch.tensor([1, 0, 1])).counts
    tensor([1, 2])
    """
    _check_one_way("segments", offsets, segment_ids, num_segments)
    if isinstance(offsets, Segments):
        return offsets
    argument = "segment_ids" if offsets is None else "offsets"
    given = accept("segments", segment_ids if offsets is None else offsets, argument)
    groups = accept_groups("segments", given, None, offsets, segment_ids, num_segments, mode)
    has_values = _has_values(given)
    own, order = ops.sort_groups(*groups, has_values)
    if offsets is None:
        order = None if has_values and not order.shape[0] else order
        held = Groups(own, order, given.clone(), groups.segments, mode == "raise", mode)
        return Segments(held, given.shape[0])
    if has_values and mode == "raise":
        return Segments(groups._replace(offsets=own, covers=True), int(own[-1]))
    return Segments(groups._replace(offsets=own), None)  # Each call checks or clips these again.


def accept_groups(
    function: str,
    x: Tensor,
    rows: int | None,
    offsets: Any,
    ids: Any,
    count: Any,
    mode: str,
    renumbers: bool = False,
) -> Groups:
    """It `renumbers` ids for a result that has no slice for each, so that none sets the memory."""
    _check_one_way(function, offsets, ids, count)
    if isinstance(offsets, Segments):
        if offsets._rows is not None and offsets._rows != rows:
            raise ValueError(
                f"accy.torch.{function}: the segments were made for {offsets._rows} rows, and "
                f"there are {rows}; make them again with accy.torch.segments"
            )
        held = offsets._groups
        return held if held.covers is None else held._replace(mode=mode)
    argument, given = ("segment_ids", ids) if offsets is None else ("offsets", offsets)
    given = beside(function, x, argument, given, torch.int64)
    if given.dim() != 1 or given.is_floating_point() or given.is_complex():
        raise (TypeError if given.dim() == 1 else ValueError)(
            f"accy.torch.{function}: {argument} must be 1-D integers, not {given.dtype} of shape "
            f"{tuple(given.shape)}; pass {argument}.long().reshape(-1)"
        )
    if offsets is not None:
        return Groups(given, None, None, given.shape[0] - 1, None, mode)
    if count is None:
        count = ops.past_greatest(given).shape[0]
        if renumbers and not (_has_values(given) and count <= len(given)):
            given = ops.dense_ids(given, 0)
            count = ops.past_greatest(given).shape[0]
    return Groups(None, None, given, int(count) if isinstance(count, Tensor) else count, None, mode)


def _check_one_way(function: str, offsets: Any, ids: Any, count: Any) -> None:
    if (offsets is None) == (ids is None) or (offsets is not None and count is not None):
        raise TypeError(
            f"accy.torch.{function}: give either offsets, or segment_ids and perhaps num_segments"
        )


def is_readable(tensor: Tensor) -> bool:
    """Whether Python may branch on its values, and need wait for no device."""
    return tensor.is_cpu and _has_values(tensor)


def _has_values(tensor: Tensor) -> bool:
    """Whether Python may branch on its values, with nothing that would record only one branch."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or tensor.is_meta:
        return False
    return type(tensor) is Tensor and not torch._C._len_torch_dispatch_stack()
