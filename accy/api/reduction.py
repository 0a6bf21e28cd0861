"""Checks a segment reduction's arguments."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, SupportsIndex

from numpy.typing import DTypeLike, NDArray

from accy.api.by_id import CallById
from accy.api.call import Call, GpuCall, HostCall
from accy.api.dtypes import Dtype, problem_in, result_dtype
from accy.api.fill import accept_fill, as_words, fill_for_out
from accy.api.ids import Ids, accept_ids
from accy.api.offsets import Offsets, accept_offsets, accept_rows
from accy.api.out import accept_out, dtype_of
from accy.api.placement import DeviceLike, choose_device
from accy.host import segment as host
from accy.host import segment_ids as host_by_id
from accy.model.device import Gpu
from accy.ops.problem import Problem
from accy.ops.segment import SegmentReduction
from accy.ops.segment_ids import ById


def check_reduction(
    operator: str,
    x: Any,
    offsets: Any,
    segment_ids: Any,
    num_segments: SupportsIndex | None,
    dtype: DTypeLike | None,
    out: Any,
    mode: str,
    device: DeviceLike,
    schedule: object,
    fill: Any = None,
) -> Call:
    if (offsets is None) == (segment_ids is None):
        raise TypeError("give exactly one of offsets and segment_ids")
    if offsets is not None and num_segments is not None:
        raise TypeError("num_segments goes with segment_ids; leave it out when giving offsets")
    x, home = accept_rows(x)
    target = choose_device(device, home)
    marks: Offsets | Ids
    if offsets is None:
        marks = accept_ids(segment_ids, x.shape[0], num_segments, mode, target)
    else:
        marks = accept_offsets(offsets, x.shape[0], mode, target)
    shape, operands = (marks.segments, *x.shape[1:]), (x, marks.array)
    output = accept_out(out, shape, target, home)
    result = result_dtype(operator, x.dtype, dtype, dtype_of(output))
    if output is not None:
        fill = fill_for_out(fill, operator, result, output.array.dtype)
    fill = accept_fill(fill, operator, result)
    on_host = partial(host.reduce, operator, result, fill)
    if not isinstance(target, Gpu):
        if isinstance(marks, Ids):
            on_host = partial(host_by_id.reduce, operator, result, fill, marks.segments)
        return HostCall(on_host, operands, schedule, output)

    problem = partial(reduction_problem, operator, x.shape, x.dtype, result, fill=fill)
    call = partial(GpuCall, target, on_host=on_host, operands=operands, schedule=schedule)
    call = partial(call, shape=shape, dtype=result, out=output, operator=operator)
    if isinstance(marks, Offsets):
        by_offsets = problem(marks.dtype, marks.segments, marks.ordered)
        return call(by_offsets, check=marks.check, workloads=marks.workloads)
    problem = partial(problem, "uint32", marks.segments, ordered=True)
    by_id = partial(ById, software=target.software, ids_dtype=marks.dtype, dropping=marks.dropping)
    return CallById(call(problem(wrap=by_id)), marks, problem)


def reduction_problem(
    operator: str,
    shape: tuple[int, ...],
    dtype: Dtype,
    result: Dtype,
    offsets_dtype: str,
    segments: int,
    ordered: bool,
    fill: NDArray[Any] | None = None,
    wrap: Callable[[SegmentReduction], Problem] = lambda reduction: reduction,
) -> Problem:
    def make(source: str, target: str, parts: int) -> Problem:
        sizes = shape[0], segments, ordered, math.prod(shape[1:]) * parts
        return wrap(
            SegmentReduction(operator, source, target, offsets_dtype, *sizes, as_words(fill))
        )

    return problem_in(operator, dtype, result, make)
