"""Runs what a call has built, and puts the arrays in the place of its lazy results."""

from typing import TypeVar

import numpy as np

from accy.arguments import tensors
from accy.lazy.array import Lazy, mapped_over
from accy.lazy.trace import Run, Trace
from accy.lazy.traced import refuse_kept_value
from accy.runtime.arrays import Array

T = TypeVar("T")


def lazies_in(trace: Trace, returned: object) -> list[Lazy]:
    """Each once, in order."""
    found: dict[int, Lazy] = {}
    if type(returned) is Lazy:
        found[id(returned)] = returned
    else:
        mapped_over(returned, Lazy, lambda each: found.setdefault(id(each), each))
    for each in found.values():
        if each._trace is not trace:
            refuse_kept_value()
    return [*found.values()]


def last_run(trace: Trace, lazies: list[Lazy]) -> Run:
    return trace.prepare(tuple([each._node for each in lazies]), is_final=True)


def with_results(
    trace: Trace, returned: T, lazies: list[Lazy], arrays: list[Array], scalars: bool
) -> T:
    """With `scalars`, a NumPy result with no axes is a scalar, as NumPy's own functions give."""
    results: list[object] = [*arrays]
    if trace.outs:
        results = [each.given for each in trace.outs]
        for each in filter(tensors.is_tensor, results):
            tensors.mark_written(each)
    elif scalars:
        results = [a[()] if type(a) is np.ndarray and not a.ndim else a for a in arrays]
    if type(returned) is Lazy:
        return results[0]  # type: ignore[return-value]
    by_id = dict(zip(map(id, lazies), results, strict=True))
    return mapped_over(returned, Lazy, lambda each: by_id[id(each)])
