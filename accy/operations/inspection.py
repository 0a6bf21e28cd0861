"""Functions that take a call apart: its plan, its candidate schedules, and the best of them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from accy.model.plan import Plan, in_sequence
from accy.model.schedule import Schedule
from accy.operations.framework.declaration import public
from accy.runtime import planner, tuner
from accy.runtime.inspection import DryRun, main_job
from accy.tuning.record import Record


@public
def explain(operation: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Plan:
    """The plan that `operation(*args, **kwargs)` would run. It prints as a table of stages.

    Nothing is launched, so offsets and indices on the call's device are not checked, and their
    checks are not listed. Only `segment_ids` with no `num_segments` are read, for their largest.

    Parameters
    ----------
    operation
        One of accy's operations, or a function from `fuse`.
    *args, **kwargs
        Its arguments.

    Examples
    --------
    >>> accy.explain(accy.cumsum, np.ones(100), device="vulkan").schedule.algorithm
    'one_block'
    """
    run = DryRun(_bound(operation, args, kwargs))
    chunks = run.main.chunks  # A streamed call may have planned some jobs before it met a limit.
    plans = [job.plan() for job in run.jobs if job.chunks or not chunks]
    plan = plans[0] if len(plans) == 1 else in_sequence(plans, run.main.plan())
    return replace(plan, chunks=chunks) if chunks else plan


@public
def schedules(operation: Callable[..., Any], /, *args: Any, **kwargs: Any) -> list[Schedule]:
    """The values that `operation(*args, **kwargs)` takes for `schedule=`, the default first.

    Parameters
    ----------
    operation, *args, **kwargs
        As for `explain`.

    Examples
    --------
    >>> x = accy.asarray([1, 2, 3], device="vulkan")
    >>> accy.to_numpy(accy.cumsum(x, schedule=accy.schedules(accy.cumsum, x)[-1]))
    array([1, 3, 6])
    """
    kwargs.pop("schedule", None)
    job = DryRun(_bound(operation, args, kwargs)).main
    return planner.schedules(job.primitive, job.sizes, job.target)


@public
def tune(operation: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Record:
    """Times the schedules for `operation(*args, **kwargs)`, and stores and returns the winner.

    Later calls of about this size on this kind of device use it, in any process. A candidate is
    timed only if its result is right.

    Parameters
    ----------
    operation, *args, **kwargs
        As for `explain`. Candidates run on data of accy's own, in the shape and dtype of `x`. Only
        your own arithmetic runs on your own data.

    Examples
    --------
    >>> accy.tune(accy.transpose, np.ones((3, 2), np.float32), device="vulkan").gain >= 1
    True
    """
    return tuner.tune(main_job(_bound(operation, args, kwargs)))


def _bound(operation: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[[], Any]:
    if not getattr(operation, "_is_inspectable", False):
        raise TypeError(
            "the first argument must be one of accy.cumsum, accy.sort and the other operations, or "
            f"a function from accy.fuse, not {operation!r}"
        )
    return partial(operation, *args, **kwargs)
