"""Functions that take a call apart: its plan, its candidate schedules, and the best of them."""

from collections.abc import Callable

from accy.lazy.dry_run import DryRun
from accy.model.plan import Plan
from accy.model.schedule import NUMPY, Schedule
from accy.operations.declaration import builder_of, public
from accy.runtime import tuner
from accy.tuning.record import Record


@public
def explain(operation: Callable[..., object], /, *args: object, **kwargs: object) -> Plan:
    """The plan that `operation(*args, **kwargs)` would run. It prints as a table of stages.

    Nothing is launched, so offsets and indices on the call's device are not checked, and their
    checks are not listed. Only `segment_ids` with no `num_segments` are read, for their largest,
    and whatever a fused function itself asks the values of.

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
    return dry_run(operation, *args, **kwargs).plan()


@public
def schedules(
    operation: Callable[..., object], /, *args: object, **kwargs: object
) -> list[Schedule]:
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
    run = dry_run(operation, *args, **kwargs)
    if not run.planned:  # A fused function of numbers alone launches nothing.
        return [NUMPY]
    return run.main_job().schedules()


@public
def tune(operation: Callable[..., object], /, *args: object, **kwargs: object) -> Record:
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
    run = DryRun(builder_of(operation), args, kwargs, assumes=False)
    return tuner.tune(run.main_job(), run.main_operands(), run.main_pass().label.samples)


def dry_run(operation: object, /, *args: object, **kwargs: object) -> DryRun:
    return DryRun(builder_of(operation), args, kwargs, assumes=True)
