"""Moving windows of chunked arrays, with no array of the blocks' offsets."""

import functools
from collections.abc import Sequence

import numpy as np

from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, freeze, inline, parameters, where
from accy.program import building
from accy.program.building import elementwise, iota
from accy.program.nodes import Label, Node, Walk
from accy.program.windows import Windows
from accy.statistics.statistic import Accumulator, Statistic, fixed


class FlaggedWindows(Windows):
    """A head flag marks each block, so that both scans go along the whole axis."""

    def within_blocks(
        self, label: Label, operator: Monoid, fields: Sequence[Node], walk: Walk
    ) -> Sequence[Node]:
        """A segment's last block may be short, but no window reads that one's suffixes."""
        shape = fields[0].shape
        rows, dtypes = shape[self.axis], tuple(map(np.dtype, operator.fields))
        _, begin = building.spread(Label("windows"), (self.begins,), self.groups, 0, rows)
        row = iota((rows,), int(walk.reverse))
        is_head = elementwise(_starts_a_block, row, begin, iota((), self.length))
        is_head = building.reshape(is_head, building.along(self.axis, rows, len(shape)))
        totals = building.scan(
            label, _restarting(operator), (*fields, is_head), dtypes, self.axis, walk
        )
        if not walk.exclusive:
            return totals
        identity = map(building.literal, operator.neutral, dtypes)
        pairs = zip(identity, totals, strict=True)
        return [elementwise(np.where, is_head, *pair) for pair in pairs]


def _starts_a_block(row: Value, begin: Value, length: Value) -> Value:
    starts: Value = (row - begin) % length == 0
    return starts


@functools.lru_cache(256)
def _restarting(operator: Monoid) -> Statistic:
    """It takes the operator's fields and a head flag, and gives the fields."""

    def combine(earlier: list[Value], later: list[Value]) -> list[Value]:
        joined = inline(operator.combine, *earlier[:-1], *later[:-1])
        pairs = zip(later[:-1], joined, strict=True)
        return [*(where(later[-1] != 0, *pair) for pair in pairs), earlier[-1] | later[-1]]

    fields, identity = [*operator.fields, "uint32"], [*operator.neutral, 0]
    flagged = Monoid.trace("restarting", fields, combine, identity, commutative=False)
    entering = Accumulator.by_casting(flagged, [*operator.fields, "bool"])
    return fixed(entering._replace(leave=freeze(parameters(fields)[:-1])))
