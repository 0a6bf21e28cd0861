"""Finds the runs of equal keys on the host, so that rows which are grouped cost one quick pass."""

from collections.abc import Sequence

import numpy as np

from accy.arguments.keys import Column
from accy.lazy.array import Lazy
from accy.lazy.selection import positions_of
from accy.lazy.trace import Trace, active
from accy.operations.skipping import all_of
from accy.program import building
from accy.runtime.arrays import HostArray, Integers

_SAMPLE = 2**12  # The rows that are looked at first.
_SHORTEST_RUNS = 8  # The least average length at which looking for runs pays.


def edges_of_runs(columns: Sequence[Column]) -> Integers | None:
    """As offsets; or None, if the runs are short. Neighbouring runs may yet have equal keys."""
    given = (each for column in columns for each in (column.values, column.is_null))
    arrays = [np.asarray(e).view(f"u{e.dtype.itemsize}") for e in given if e is not None]
    if (rows := len(arrays[0])) <= _SAMPLE:
        return None
    sample = [each[(rows - _SAMPLE) // 2 :][:_SAMPLE] for each in arrays]
    if sum(np.count_nonzero(each[1:] != each[:-1]) for each in sample) * _SHORTEST_RUNS > _SAMPLE:
        return None
    lasts = Trace().build(_last_rows, arrays)
    return np.concatenate([[0], lasts + 1, [rows]]) if len(lasts) * _SHORTEST_RUNS < rows else None


def _last_rows(arrays: Sequence[HostArray]) -> HostArray:
    trace = active()
    pairs = ((trace.input(each[1:]), trace.input(each[:-1])) for each in arrays)
    goes_on = all_of(*(building.elementwise(np.equal, *pair) for pair in pairs))
    assert goes_on
    lasts = positions_of(Lazy(trace, building.elementwise(np.invert, goes_on)))
    return trace.peek(lasts)
