"""Functions that take a call apart: its plan, its candidate schedules, and the best of them."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from accy.api.call import Call
from accy.api.compress import check_compress, check_flatnonzero, compress, flatnonzero
from accy.api.naming import public
from accy.api.reduction import check_reduction
from accy.api.scan import (
    check_cumulative_sum,
    check_scan,
    cummax,
    cummin,
    cumprod,
    cumsum,
    cumulative_sum,
)
from accy.api.segment import segment_max, segment_mean, segment_min, segment_sum
from accy.api.segment_scan import check_segment_scan, segment_cumsum
from accy.api.sort import argsort, check_sort, sort
from accy.api.transpose import check_transpose, transpose
from accy.model.plan import Plan
from accy.model.schedule import Schedule
from accy.tuning.record import Record

_CHECKS: dict[Callable[..., Any], Callable[..., Call]] = {
    cumsum: partial(check_scan, "sum"),
    cumprod: partial(check_scan, "prod"),
    cummax: partial(check_scan, "max", dtype=None),
    cummin: partial(check_scan, "min", dtype=None),
    cumulative_sum: check_cumulative_sum,
    segment_sum: partial(check_reduction, "sum"),
    segment_mean: partial(check_reduction, "mean"),
    segment_min: partial(check_reduction, "min"),
    segment_max: partial(check_reduction, "max"),
    segment_cumsum: check_segment_scan,
    transpose: check_transpose,
    sort: partial(check_sort, "sort"),
    argsort: partial(check_sort, "argsort"),
    compress: check_compress,
    flatnonzero: check_flatnonzero,
}


@public
def explain(operation: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Plan:
    """The plan that `operation(*args, **kwargs)` would run. It prints as a table.

    Nothing is launched, so resident offsets are not checked, and their check is not listed. Only
    resident `segment_ids` with no `num_segments` are read, for their largest.
    """
    return _call(operation, args, kwargs).plan()


@public
def schedules(operation: Callable[..., Any], /, *args: Any, **kwargs: Any) -> list[Schedule]:
    """The values that `operation(*args, **kwargs)` takes for `schedule=`, the default first.

    The CPU has none.
    """
    return _call(operation, args, kwargs).schedules()


@public
def tune(operation: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Record:
    """Times the schedules for `operation(*args, **kwargs)`, and stores and returns the winner.

    Later calls of about this size on this kind of device use it, in any process. Candidates run on
    data of accy's own, in the shape and dtype of `x`, and are timed only if their result is right.
    """
    return _call(operation, args, kwargs).tune()


def _call(operation: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
    if not callable(operation) or operation not in _CHECKS:
        known = ", ".join(f"accy.{function.__name__}" for function in _CHECKS)
        raise TypeError(f"the first argument must be one of {known}, not {operation!r}")
    bound = inspect.signature(operation).bind(*args, **kwargs)
    bound.apply_defaults()
    return _CHECKS[operation](**bound.arguments)
